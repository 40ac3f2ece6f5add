"""Find each recording's trials: the events that the spec labels, or the whole recording labelled by a field."""

from collections import Counter
from functools import reduce
from itertools import pairwise
from operator import and_

import numpy as np

from eegframe.datasets.audit import Entry, Intake
from eegframe.datasets.intake.numeric_targets import read_numbers
from eegframe.datasets.lookalikes import caseless, clean_name, lookalikes, match_names
from eegframe.datasets.read.contents import Event, is_bad_or_break
from eegframe.datasets.read.scan import Scan
from eegframe.errors import InputError, suggest
from eegframe.spec.datasets import Dataset, Segments

_NO_EVENTS = "They hold no events. `labels.file` reads a companion file, and `labels.column` a column of its table."
_NAME_THE_NUMBERS = "Say where the numbers are: in `labels.field`, or in `labels.column` of an events table."


def find_trials(intake: Intake, scans: dict[Entry, Scan], dataset: Dataset) -> dict[Entry, list[Event]]:
    """Return each recording's trials, named by their labels."""
    labels, entries = dataset.labels, intake.included()
    if labels and labels.field:
        values = {entry: entry.fields[labels.field] for entry in entries}
        names = labels.map
        if dataset.is_regression:
            places = {value: entry.name for entry, value in reversed(values.items())}
            names = read_numbers(places, f"its {labels.field}", "Correct it, or write n/a to leave the recording out.")
        return {
            entry: _stretches(scans[entry], dataset.segments, names[value] if names else value)
            for entry, value in values.items()
        }
    labelled = (labels and labels.events) or {}
    if codes := [int(name) for name in labelled if name.isdigit()]:
        _refuse_stuck_lines(intake, scans, codes, dataset.bad_files)
        entries = intake.included()
    events = {entry: entry.events or scans[entry].events for entry in entries}
    counts = Counter(event.name for found in events.values() for event in found)
    marks, simulated = set(map(caseless, dataset.breaks or [])), dataset.source == "simulated"
    own = [name for name in counts if simulated or not (is_bad_or_break(name) or caseless(name) in marks)]
    echoes = {name for entry in entries for name in scans[entry].echoes}
    own = [name for name in own if name not in echoes]
    if labelled:
        wanted = _labels_by_name(intake, labelled, [{event.name for event in found} for found in events.values()])
        for name in labelled:
            if caseless(name) not in map(caseless, wanted):
                raise InputError(f"`labels.events`: no recording has an event {name!r}. {_hint(name, counts, scans)}")
    elif dataset.is_regression:
        places = {event.name: entry.name for entry, found in reversed(events.items()) for event in found}
        wanted = read_numbers({name: places[name] for name in own}, "an event's name", _NAME_THE_NUMBERS)
    else:
        wanted = {name: name for name in own}
    intake.unused_events = {name: count for name, count in counts.most_common() if name not in wanted and name in own}
    return {
        entry: [event._replace(name=wanted[event.name]) for event in found if event.name in wanted]
        for entry, found in events.items()
    }


def _refuse_stuck_lines(intake: Intake, scans: dict[Entry, Scan], codes: list[int], bad_files: str) -> None:
    """Refuse recordings in which a trigger line that a labelled code needs is stuck high, unless it is in all."""
    stuck = {entry: scans[entry].stuck_lines for entry in intake.included()}
    everywhere = reduce(and_, stuck.values())
    faults = {
        entry: InputError(
            f"{entry.name}: its trigger channel rests at {lines}, unlike other recordings, so codes that differ only "
            "in those lines cannot be told apart. Give its events in `labels.file`.",
            "bad_files",
            "exclude",
        )
        for entry, lines in stuck.items()
        if any(code & lines & ~everywhere for code in codes)
    }
    intake.refuse(faults, bad_files)
    if everywhere:
        intake.notes.append(f"The trigger channel rests at {everywhere}, which is taken out of every code.")


def _labels_by_name(intake: Intake, labels: dict[str, str], recordings: list[set[str]]) -> dict[str, str]:
    """Map each event name to its label. Case is ignored unless one recording has both spellings, as `a` and `A`."""
    labels = {clean_name(name): label for name, label in labels.items()}
    present = sorted(set().union(*recordings))
    keys = {
        name: key
        for name, key in match_names(present, labels).items()
        if name == key or not any({name, key} <= names for names in recordings)
    }
    intake.notes += [f"Events named {name!r} are taken for {key!r}." for name, key in keys.items() if name != key]
    for name, twin in lookalikes([name for name in present if name not in keys], labels):
        intake.notes.append(f"Events named {name!r} are not used. If they mean {twin!r}, add them to `labels.events`.")
    return {name: labels[key] for name, key in keys.items()}


def _hint(name: str, present: Counter[str], scans: dict[Entry, Scan]) -> str:
    """Suggest existing event names for a missing one, with the readers' remarks on the files."""
    parts = [suggest(name, sorted(present)) if present else _NO_EVENTS]
    if present and any(entry.source.get("events", "").endswith((".tsv", ".csv")) for entry in scans):
        parts.append("`labels.column` reads another column of the events table.")
    remarks = {remark: entry.name for entry, scan in scans.items() for remark in scan.remarks}
    return " ".join(parts + [f"{recording}: {remark}" for remark, recording in remarks.items()][:2])


def _stretches(scan: Scan, section: Segments, label: str) -> list[Event]:
    """Return the continuous parts within the crop that can hold a segment, or else the first, to be rejected later."""
    start, stop = section.crop or (0.0, None)
    edges = np.clip(np.divide([0, *scan.breaks, scan.n_times], scan.sfreq), start, stop).tolist()
    parts = [Event(first, last - first, label) for first, last in pairwise(edges)]
    return [part for part in parts if part.duration > section.length - 0.5 / scan.sfreq] or parts[:1]
