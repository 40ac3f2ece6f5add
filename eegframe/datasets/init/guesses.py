"""Guess what a researcher wants to predict: which events or which field, in segments of what length."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np

from eegframe.datasets.audit import Entry
from eegframe.datasets.init.public import eegmmidb_task
from eegframe.datasets.init.survey import Survey
from eegframe.datasets.intake.numeric_targets import are_measurements, as_number
from eegframe.datasets.read.contents import Event, is_bad_or_break
from eegframe.datasets.read.events import EVENT_TABLES, read_events
from eegframe.datasets.read.scan import Scan
from eegframe.errors import InputError
from eegframe.text_tables import is_missing, read_table

SHORTEST_SEGMENT, LONGEST_SEGMENT = 0.5, 4.0
SLEEP_EPOCH = 30
MAX_CLASSES = 6
MIN_PER_CLASS = 4  # participants or trials, to fill four folds
_MAX_TRIED = 3  # numeric fields
MIN_PARTICIPANTS = 12  # with fewer, one model per participant says more than one trained on a handful of others

_NO_CLASSES = (
    r".*(response|press|button).*|rt",  # what the participant did
    r".*(sync|movement time|unknown|\?$).*|\+[\d.]+",  # what the equipment or a scorer noted
    r"768|1023|cell|sess|bgin|trsp",  # GDF's and E-Prime's marks around a trial
)
_NO_CLASS = re.compile("|".join(_NO_CLASSES), re.IGNORECASE)
_NO_NAMES = re.compile("onset|duration|sample|time|latency|file|hed|channel|^trial$", re.IGNORECASE)
_NO_TARGET = re.compile(r"(^|[\W_])(id|no|nr|number|code|serial|run|session|visit|field\d*)$|date|year$", re.IGNORECASE)
_LIKELY_TARGET = re.compile(r"(^|[\W_])age|score", re.IGNORECASE)
_BACKGROUND = re.compile(r"sex|gender|hand|site|run|session", re.IGNORECASE)  # a poorer label than a measurement

Guess = dict[str, Any]
EventsByRecording = dict[Entry, list[Event]]


def guess_labels(found: Survey, origin: str | None) -> Iterator[Guess]:
    """Yield guesses of `labels`, `segments` and `split`, the likeliest first. The last has no classes or split."""
    stretches = [_longest_stretch(scan) for scan in found.scans.values()]
    if (longest := max(stretches)) < SHORTEST_SEGMENT:
        raise InputError(
            f"{found.entries[0].name}: the longest stretch of signal lasts {longest:.2g} s, and a segment needs "
            f"{SHORTEST_SEGMENT} s. Use the continuous recordings, or longer epochs."
        )
    own = found.events()
    if origin == "eegmmidb" and (known := eegmmidb_task(found.entries)):
        yield known | _segments_and_split(found, own, ["T1", "T2"])
    for column, events in _event_variants(found, own):
        if len(names := _classes(found, events)) >= 2:
            labels = {"events": {name: name for name in names}} | ({"column": column} if column else {})
            yield _selection(found, events, names) | {"labels": labels} | _segments_and_split(found, events, names)
    length = _rounded(median_low(stretches))
    for labels in _field_labels(found):
        yield {"labels": labels, "segments": {"length": length}, "split": {"by": "participant"}}
    yield {"labels": {"field": "participant"}, "segments": {"length": length}}


def label_fields(found: Survey) -> dict[str, Counter[str]]:
    """Return the fields with few enough values to be labels, and the count of each value."""
    fields = found.fields()
    return {name: values for name, values in fields.items() if 2 <= len(values) <= MAX_CLASSES and name != "acq_time"}


def numeric_fields(found: Survey) -> dict[str, list[float]]:
    """Return the fields that measure the participants, with their values. Names such as `age` come first."""
    fields = {}
    for name in sorted(found.fields(), key=lambda name: not _LIKELY_TARGET.search(name)):
        cells = [cell for _, cell in {(e.participant, e.fields.get(name)) for e in found.entries} if cell]
        values = sorted(number for number in map(as_number, cells) if number is not None)
        counts_rows = values == list(range(1, len(values) + 1))
        if values and are_measurements(cells) and not (counts_rows or _NO_TARGET.search(name)):
            fields[name] = values
    return fields


def subgroup_fields(found: Survey) -> list[str]:
    """Return the fields that have few values, and one for each participant."""
    values = {name: {(e.participant, e.fields.get(name)) for e in found.entries} for name in label_fields(found)}
    return [name for name, pairs in values.items() if len(pairs) == len(found.participants())]


def _event_variants(found: Survey, own: EventsByRecording) -> Iterator[tuple[str | None, EventsByRecording]]:
    """Yield the events under their default names, then as named by each other column of their tables."""
    yield None, own
    tables = {entry: Path(entry.source.get("events", "")) for entry in own}
    tables = {entry: path for entry, path in tables.items() if path.suffix.lower() in EVENT_TABLES}
    sizes = {entry: (scan.sfreq, scan.n_times) for entry, scan in found.scans.items()}
    headers = read_table(next(iter(tables.values())), allow_empty=True).columns if tables else []
    for header in sorted(headers, key=lambda header: header.lower() != "value"):
        if not _NO_NAMES.search(header):
            with suppress(InputError):  # not every table has the column
                yield header, {entry: read_events(path, header, *sizes[entry]).events for entry, path in tables.items()}


def _counts(events: EventsByRecording) -> Counter[tuple[str, str]]:
    return Counter((entry.participant, event.name) for entry, own in events.items() for event in own)


def _classes(found: Survey, events: EventsByRecording) -> list[str]:
    """Guess the class events: the most common ones of which at least half of the participants have several."""
    counts, people = _counts(events), found.sampled()
    totals = Counter(event.name for own in events.values() for event in own)
    names = [
        name
        for name, _ in totals.most_common()
        if not (is_bad_or_break(name) or is_missing(name) or _NO_CLASS.fullmatch(name))
        and 2 * sum(counts[person, name] >= MIN_PER_CLASS for person in people) >= len(people)
    ]
    if len(stimuli := [name for name in names if not (name.isdigit() and int(name) % 256 == 0)]) >= 2:
        names = stimuli  # the others come from a response box on the high trigger lines
    while not _is_sleep(events, names) and _is_fixation(events, totals, names):
        names.pop(0)
    return sorted(names[:MAX_CLASSES])


def _is_fixation(events: EventsByRecording, totals: Counter[str], names: list[str]) -> bool:
    """Whether the most common event comes once per trial of the rarer ones, as a fixation cross or a rest does."""
    rarer = {name for name in names[1:] if 1.6 * totals[name] <= totals[names[0]]}
    if len(rarer) < 2:
        return False
    orders = ([event.name for event in sorted(own) if event.name in (names[0], *rarer)] for own in events.values())
    return sum(one == next_ == names[0] for order in orders for one, next_ in pairwise(order)) < 0.1 * totals[names[0]]


def _is_sleep(events: EventsByRecording, names: list[str]) -> bool:
    durations = np.array([event.duration for own in events.values() for event in own if event.name in names])
    return bool(len(durations) and (durations >= SLEEP_EPOCH).all() and (durations % SLEEP_EPOCH == 0).mean() > 0.9)


def _splits_within(found: Survey) -> bool:
    return len(found.participants()) < MIN_PARTICIPANTS


def _selection(found: Survey, events: EventsByRecording, names: list[str]) -> Guess:
    """For a split within participants, return a `select` of those who have several trials of every label."""
    counts, people = _counts(events), found.sampled()
    complete = [person for person in people if all(counts[person, name] >= MIN_PER_CLASS for name in names)]
    is_needed = _splits_within(found) and found.is_whole and 0 < len(complete) < len(people)
    return {"select": {"participant": complete}} if is_needed else {}


def _segments_and_split(found: Survey, events: EventsByRecording, names: list[str]) -> Guess:
    """Guess `segments` and `split`. The length fits nine in ten trials before they end, or the next trial or a gap."""
    rooms: list[float] = []
    for entry, own in events.items():
        scan, trials = found.scans[entry], sorted(event for event in own if event.name in names)
        gaps = np.divide(scan.breaks, scan.sfreq)
        edges = np.sort([*(trial.onset for trial in trials), *gaps, scan.duration, np.inf])
        for onset, duration, _ in trials:
            room = edges[np.searchsorted(edges, onset + 1 / scan.sfreq)] - onset
            rooms.append(min(room, duration if duration >= SHORTEST_SEGMENT else np.inf) + 0.5 / scan.sfreq)
    room = float(np.quantile(rooms, 0.1, method="nearest"))
    segments: dict[str, Any] = {"length": SLEEP_EPOCH if _is_sleep(events, names) else _rounded(room)}
    if room < SHORTEST_SEGMENT:  # trials then share signal, so only a split by participant keeps it apart
        return {"segments": segments | {"overlap": "keep"}, "split": {"by": "participant"}}
    return {"segments": segments, "split": {"by": "trial" if _splits_within(found) else "participant"}}


def _rounded(seconds: float) -> float:
    """Round a segment length down to whole seconds or, below one second, to twentieths."""
    return int(min(seconds, LONGEST_SEGMENT)) or max(int(20 * seconds) / 20, SHORTEST_SEGMENT)


def _field_labels(found: Survey) -> list[Guess]:
    """Guess `labels` among the fields: classes and then a number, unless the classes are only such as sex or site."""
    measured = [name for name, values in numeric_fields(found).items() if len(values) >= 2 * MIN_PER_CLASS]
    guesses: list[Guess] = [{"field": name, "kind": "regression"} for name in measured[:_MAX_TRIED]]
    if field := _label_field(found):
        classes = {"field": field, "map": {value: value for value in sorted(found.fields()[field])}}
        guesses.insert(len(guesses) if _BACKGROUND.search(field) else 0, classes)
    return guesses


def _label_field(found: Survey) -> str | None:
    """Guess the label field. Prefer names such as `group` or `diagnosis`, and avoid `sex` and then `run`."""
    fields = label_fields(found)
    people = {(name, entry.fields.get(name), entry.participant) for name in fields for entry in found.entries}
    sizes = Counter((name, value) for name, value, _ in people)
    usable = [name for name, values in fields.items() if all(sizes[name, value] >= MIN_PER_CLASS for value in values)]
    likely = re.compile("condition|task|group|diagnos|label|class", re.IGNORECASE)

    def merit(name: str) -> tuple[bool, ...]:
        return bool(likely.search(name)), not _BACKGROUND.search(name), name not in ("run", "session")

    return max(usable, key=merit, default=None)


def _longest_stretch(scan: Scan) -> float:
    return float(np.diff([0, *scan.breaks, scan.n_times]).max() + 0.5) / scan.sfreq
