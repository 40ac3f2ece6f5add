"""Cut a dataset's recordings into windows, and choose those that become its segments."""

from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from eegframe.datasets.audit import Entry, Intake
from eegframe.datasets.intake.recordings import Recording
from eegframe.datasets.intake.trials import find_trials
from eegframe.datasets.intake.windows import MIXED, REPEATED, Windows, cut_windows, reject_unusable
from eegframe.datasets.read.hashes import recall, remember
from eegframe.datasets.read.scan import Scan, read_each
from eegframe.datasets.signal.recipes import SignalRecipe, read_unclipped
from eegframe.errors import InputError, listing
from eegframe.identity import digest
from eegframe.spec.datasets import Dataset


def choose_segments(
    intake: Intake,
    scans: dict[Entry, Scan],
    recordings: dict[Entry, Recording],
    dataset: Dataset,
    cache: Path,
    title: str | None,
) -> dict[Entry, Windows]:
    """Return each recording's windows, rejected ones too. Exclude recordings and participants with too few."""
    windows = {}
    for entry, trials in find_trials(intake, scans, dataset).items():
        windows[entry] = cut_windows(trials, dataset.segments, scans[entry].sfreq, entry.name)
        if dataset.labels and dataset.labels.field:  # the recording is one trial, whatever breaks it has
            windows[entry].trial[:] = 0
            windows[entry].keep_first(dataset.segments.max_per_event)
        rows = [row for row in recordings[entry].recipe["rows"] if row is not None]
        reject_unusable(windows[entry], trials, scans[entry], rows, dataset)
    if dataset.quality:
        _reject_clipped(intake, windows, recordings, dataset, cache, title)
    if dataset.segments.max_per_label:
        by_label = not dataset.is_regression or bool(dataset.labels and dataset.labels.field)
        _limit_per_label(windows, dataset.segments.max_per_label, by_label)
    no_trial = "no trial with a number" if dataset.is_regression else "none of `labels.events`"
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
            why = f"every segment is rejected: {listing(reasons)}" if reasons else f"it has {no_trial}"
            intake.exclude(entry, why)
        elif (total := totals[entry.participant]) < dataset.min_segments:
            intake.exclude(entry, f"the participant has {total} segments, fewer than `min_segments`")
    _note_rejections(intake, windows, no_trial)
    kept = {label for entry in intake.included() for label in windows[entry].label[windows[entry].kept]}
    lost = sorted({label for found in windows.values() for label in found.label} - kept)
    if lost and not dataset.is_regression:
        intake.notes.append(f"No segment is left with the label {listing(lost)}.")
    return windows


def _note_rejections(intake: Intake, windows: dict[Entry, Windows], no_trial: str) -> None:
    reasons = Counter(reason for found in windows.values() for reason in found.reason.tolist())
    if n_overlapping := reasons[MIXED] + reasons[REPEATED]:
        text = (
            f"{n_overlapping:,} of {reasons.total():,} segments are rejected because each "
            f"{MIXED if reasons[MIXED] else REPEATED}. Shorten `segments.length` or, if the design has trials that "
            "overlap, set `segments.overlap: keep`."
        )
        if not reasons[None]:
            raise InputError(text)
        intake.notes.append(text)
    if without_events := [entry.name for entry, found in windows.items() if not len(found.onset)]:
        intake.notes.append(f"Left out for having {no_trial}: {listing(without_events, 4)}.")


def _reject_clipped(
    intake: Intake,
    windows: dict[Entry, Windows],
    recordings: dict[Entry, Recording],
    dataset: Dataset,
    cache: Path,
    title: str | None,
) -> None:
    """Reject windows that are clipped for too long. This reads the signal again, with its final channels and filter."""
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


def _measure_clipping(recipe: SignalRecipe, onsets: list[float], length: float, path: Path) -> None:
    """Write to `path` the fraction of each window's samples at which some channel is clipped."""
    signal = read_unclipped(recipe)
    beyond = np.maximum(signal.microvolts.max(axis=0), -signal.microvolts.min(axis=0)) > recipe["clip"]
    n_times = max(round(length * signal.sfreq), 1)
    starts = [max(round(onset * signal.sfreq), 0) for onset in onsets]
    remember(path, [int(beyond[start : start + n_times].sum()) / n_times for start in starts])


def _limit_per_label(windows: dict[Entry, Windows], limit: int, by_label: bool) -> None:
    """Keep each participant's first segments: of each label or, where each trial has its own number, of them all."""
    taken: Counter[tuple[str, str]] = Counter()
    for entry, found in windows.items():
        labels = found.label if by_label else np.full(len(found.label), "")
        for label in set(labels):
            mine = found.kept & (labels == label)
            found.reject(mine & (mine.cumsum() + taken[entry.participant, label] > limit), "over `max_per_label`")
            taken[entry.participant, label] += int(mine.sum())
