"""Which windows of a dataset's recordings become its segments."""

from collections import Counter, defaultdict
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from eegframe.datasets.contents import Event, is_housekeeping
from eegframe.datasets.hashes import recall, remember
from eegframe.datasets.intake import Entry, Intake
from eegframe.datasets.lookalikes import lookalikes
from eegframe.datasets.scan import Scan, read_each
from eegframe.datasets.signal import Recording, read_unclipped
from eegframe.datasets.windows import Windows, reject_unusable, tile
from eegframe.errors import InputError, listing, suggest
from eegframe.identity import digest
from eegframe.spec.datasets import Dataset, Segments

_NO_EVENTS = "They hold no events. `labels.file` reads a companion file, and `labels.column` a column of its table."


def choose_segments(
    intake: Intake,
    scans: dict[Entry, Scan],
    recordings: dict[Entry, Recording],
    dataset: Dataset,
    cache: Path,
    title: str | None,
) -> dict[Entry, Windows]:
    """Return all windows, rejected ones too. Recordings and participants that keep too few are left out."""
    windows = {}
    for entry, trials in _trials(intake, scans, dataset).items():
        windows[entry] = tile(trials, dataset.segments, scans[entry].sfreq, entry.name)
        if dataset.labels and dataset.labels.field:  # the recording is one trial, whatever breaks it has
            windows[entry].trial[:] = 0
            windows[entry].keep_first(dataset.segments.max_per_event)
        rows = [row for row in recordings[entry].recipe["rows"] if row is not None]
        reject_unusable(windows[entry], scans[entry], rows, dataset)
    if dataset.quality:
        _reject_large(intake, windows, recordings, dataset, cache, title)
    if dataset.segments.max_per_label:
        _limit_per_label(windows, dataset.segments.max_per_label)
    totals: Counter[str] = Counter()
    for entry, found in windows.items():
        totals[entry.participant] += int(found.kept.sum())
    for entry, found in windows.items():
        reasons = Counter(found.reason[~found.kept])
        if found.n_merged:
            intake.record("segment", "merged", "repeats another event's segment", entry, count=found.n_merged)
        for reason, count in reasons.items():
            intake.record("segment", "excluded", reason, entry, count=count)
        if not found.kept.any():
            why = f"every segment is rejected: {listing(reasons)}" if reasons else "it has none of `labels.events`"
            intake.exclude(entry, why)
        elif (total := totals[entry.participant]) < dataset.min_segments:
            intake.exclude(entry, f"the participant has {total} segments, fewer than `min_segments`")
    kept = {label for entry in intake.included() for label in windows[entry].label[windows[entry].kept]}
    if lost := sorted({label for found in windows.values() for label in found.label} - kept):
        intake.notes.append(f"No segment is left with the label {listing(lost)}.")
    return windows


def _trials(intake: Intake, scans: dict[Entry, Scan], dataset: Dataset) -> dict[Entry, list[Event]]:
    """Each recording's trials, named by their labels."""
    labels = dataset.labels
    if labels and labels.field:
        values = {entry: entry.fields[labels.field] for entry in intake.included()}
        return {
            entry: _stretches(scans[entry], dataset.segments, labels.map[value] if labels.map else value)
            for entry, value in values.items()
        }
    events = {entry: entry.events or scans[entry].events for entry in intake.included()}
    present = sorted({event.name for found in events.values() for event in found})
    own = {name: name for name in present if dataset.source == "simulated" or not is_housekeeping(name)}
    wanted = labels.events if labels and labels.events else own
    for name in wanted:
        if name not in present:
            hint = suggest(name, present) if present else _NO_EVENTS
            raise InputError(f"`labels.events`: no recording has an event {name!r}. {hint}")
    for name, twin in lookalikes(sorted(set(present) - set(wanted)), wanted):
        intake.notes.append(f"Events named {name!r} are not used. If they mean {twin!r}, add them to `labels.events`.")
    return {
        entry: [event._replace(name=wanted[event.name]) for event in found if event.name in wanted]
        for entry, found in events.items()
    }


def _stretches(scan: Scan, section: Segments, label: str) -> list[Event]:
    """The continuous parts of a recording within the crop. If none holds a segment, the first shows why."""
    start, stop = section.crop or (0.0, None)
    edges = np.clip(np.divide([0, *scan.breaks, scan.n_times], scan.sfreq), start, stop).tolist()
    parts = [Event(first, last - first, label) for first, last in pairwise(edges)]
    return [part for part in parts if part.duration > section.length - 0.5 / scan.sfreq] or parts[:1]


def _reject_large(
    intake: Intake,
    windows: dict[Entry, Windows],
    recordings: dict[Entry, Recording],
    dataset: Dataset,
    cache: Path,
    title: str | None,
) -> None:
    """This takes a second pass over the signal, since it depends on the channels and the prefilter."""
    assert dataset.quality is not None
    length, paths, jobs = dataset.segments.length, {}, []
    for entry, found in windows.items():
        recipe, onsets = recordings[entry].recipe, found.onset[found.kept].tolist()
        paths[entry] = cache / "amplitudes" / f"{digest(recordings[entry].content_id, onsets, length)}.json"
        if recall(paths[entry]) is None:
            jobs.append((recipe["source"], partial(_measure_clipping, recipe, onsets, length, paths[entry])))
    read_each(jobs, title and f"Checking amplitudes in {title}")
    beyond = f"beyond {dataset.quality.clip:g} µV"
    for entry, found in windows.items():
        shares = np.zeros(len(found.onset))
        shares[found.kept] = recall(paths[entry])
        limit = dataset.quality.max_fraction
        found.reject(shares > limit, f"{beyond} for over {100 * limit:g}% of its time")
        if n_clipped := int((shares[found.kept] > 0).sum()):
            intake.record("segment", "clipped", beyond, entry, count=n_clipped)


def _measure_clipping(recipe: dict[str, Any], onsets: list[float], length: float, path: Path) -> None:
    """Remember the share of each window's samples at which some channel is clipped."""
    signal = read_unclipped(recipe)
    beyond = (signal.microvolts.max(axis=0) > recipe["clip"]) | (signal.microvolts.min(axis=0) < -recipe["clip"])
    n_times = max(round(length * signal.sfreq), 1)
    starts = [max(round(onset * signal.sfreq), 0) for onset in onsets]
    remember(path, [int(beyond[start : start + n_times].sum()) / n_times for start in starts])


def _limit_per_label(windows: dict[Entry, Windows], limit: int) -> None:
    taken: dict[tuple[str, str], int] = defaultdict(int)
    for entry, found in windows.items():
        for label in set(found.label):
            mine = found.kept & (found.label == label)
            found.reject(mine & (mine.cumsum() + taken[entry.participant, label] > limit), "over `max_per_label`")
            taken[entry.participant, label] += int(mine.sum())
