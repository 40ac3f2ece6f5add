"""Find each recording's trials: the events that the spec labels, or the whole recording labelled by a field."""

from collections import Counter
from collections.abc import Container
from functools import reduce
from itertools import pairwise
from operator import and_

import numpy as np

from eegframe.datasets.audit import Entry, Intake
from eegframe.datasets.intake.numeric_targets import are_measurements, check_codes, read_numbers
from eegframe.datasets.lookalikes import caseless, clean_name, lookalikes, match_names
from eegframe.datasets.read.contents import Event, is_bad_or_break
from eegframe.datasets.read.events import type_and_cell
from eegframe.datasets.read.scan import Scan
from eegframe.errors import InputError, suggest
from eegframe.spec.datasets import Dataset, Labels, Segments
from eegframe.text_tables import is_missing

_NO_EVENTS = "They hold no events. `labels.file` reads a companion file, and `labels.column` a column of its table."
_NAME_THE_SOURCE = "Say where the target is: in `labels.field`, or in `labels.column` of an events table."


def find_trials(intake: Intake, scans: dict[Entry, Scan], dataset: Dataset) -> dict[Entry, list[Event]]:
    """Return each recording's trials, named by their labels. Under regression a label is the text of a number."""
    labels = dataset.labels or Labels(kind="classes")
    if labels.field:
        values, names = {entry: entry.fields[labels.field] for entry in intake.included()}, labels.map
        if dataset.is_regression:
            places = {value: entry.name for entry, value in values.items()}
            names = read_numbers(places, f"its {labels.field}", "Correct it, or write n/a to leave the recording out.")
        return {
            entry: _stretches(scans[entry], dataset.segments, names[value] if names else value)
            for entry, value in values.items()
        }
    if codes := [int(name) for name in labels.events or {} if name.isdigit()]:
        _refuse_stuck_lines(intake, scans, codes, dataset.bad_files)
    everything = {entry: entry.events or scans[entry].events for entry in intake.included()}
    events = {entry: [event for event in found if not type_and_cell(event)] for entry, found in everything.items()}
    counts = Counter(event.name for found in events.values() for event in found)
    marks, simulated = set(map(caseless, dataset.breaks or [])), dataset.source == "simulated"
    own = [name for name in counts if simulated or not (is_bad_or_break(name) or caseless(name) in marks)]
    echoes = {name for entry in events for name in scans[entry].echoes}
    own = [name for name in own if name not in echoes]
    if labels.events:
        wanted = _labels_by_name(intake, labels.events, [{event.name for event in found} for found in events.values()])
        for name in labels.events:
            if caseless(name) not in map(caseless, wanted):
                raise InputError(f"`labels.events`: no recording has an event {name!r}. {_hint(name, counts, scans)}")
    else:
        wanted = {name: name for name in own if not (labels.column and is_missing(name))}
    intake.unused_events = {name: count for name, count in counts.most_common() if name not in wanted and name in own}
    if dataset.is_regression and labels.column:
        return _numbered_rows(intake, everything, labels.column, wanted if labels.events else None)
    trials = {
        entry: [event._replace(name=wanted[event.name]) for event in found if event.name in wanted]
        for entry, found in events.items()
    }
    if not wanted:
        raise InputError(f"`labels` takes every event for a trial, but no recording has one. {_NAME_THE_SOURCE}")
    if dataset.is_regression:
        return _as_numbers(intake, trials, "an event's name", _NAME_THE_SOURCE)
    if labels.column and not (labels.events or labels.kind):
        check_codes([trial.name for found in trials.values() for trial in found], labels.column)
    return trials


def _numbered_rows(
    intake: Intake, events: dict[Entry, list[Event]], column: str, types: Container[str] | None
) -> dict[Entry, list[Event]]:
    """Return the rows of the events tables that have one of `types`, if given, and a number in `column`."""
    trials: dict[Entry, list[Event]] = {entry: [] for entry in events}
    for entry, found in events.items():
        for event in found:
            if (row := type_and_cell(event)) and (types is None or row[0] in types):
                trials[entry].append(event._replace(name=row[1]))
    return _as_numbers(intake, trials, f"a row's {column}", "Correct it, or write n/a to leave the trial out.")


def _as_numbers(intake: Intake, trials: dict[Entry, list[Event]], what: str, remedy: str) -> dict[Entry, list[Event]]:
    """Spell each trial's name as a number, and leave out those that have none. `what` says where the names stood."""
    places = {trial.name: entry.name for entry, found in trials.items() for trial in found}
    numbers = read_numbers({name: place for name, place in places.items() if not is_missing(name)}, what, remedy)
    if not numbers:
        raise InputError(f"{what} is missing in every trial. Check `labels`.")
    kept = {
        entry: [trial._replace(name=numbers[trial.name]) for trial in found if trial.name in numbers]
        for entry, found in trials.items()
    }
    lost = {entry: count for entry in trials if (count := len(trials[entry]) - len(kept[entry]))}
    for entry, count in lost.items():
        intake.record("trial", "excluded", f"{what} is missing", entry, count=count)
    if lost:
        n_trials = sum(map(len, trials.values()))
        intake.notes.append(f"{sum(lost.values()):,} of {n_trials:,} trials are left out because {what} is missing.")
    return kept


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
    if are_measurements([found for found in present.elements() if not is_missing(found)]):
        parts.append("To predict these numbers, add `kind: regression` to `labels`.")
    elif present and any(entry.source.get("events", "").endswith((".tsv", ".csv")) for entry in scans):
        parts.append("`labels.column` reads another column of the events table.")
    remarks = {remark: entry.name for entry, scan in scans.items() for remark in scan.remarks}
    return " ".join(parts + [f"{recording}: {remark}" for remark, recording in remarks.items()][:2])


def _stretches(scan: Scan, section: Segments, label: str) -> list[Event]:
    """Return the continuous parts within the crop that can hold a segment, or else the first, to be rejected later."""
    start, stop = section.crop or (0.0, None)
    edges = np.clip(np.divide([0, *scan.breaks, scan.n_times], scan.sfreq), start, stop).tolist()
    parts = [Event(first, last - first, label) for first, last in pairwise(edges)]
    return [part for part in parts if part.duration > section.length - 0.5 / scan.sfreq] or parts[:1]
