"""Cut a recording's trials into windows, and reject those that cannot be used."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from eegframe.datasets.lookalikes import caseless
from eegframe.datasets.read.contents import Event, marks_bad_span
from eegframe.datasets.read.scan import Scan
from eegframe.errors import InputError
from eegframe.spec.datasets import Dataset, Segments

MAX_PER_RECORDING = 1_000_000
JITTER = 0.01  # overlap allowed between trials, as a share of a segment: a stimulus may come a screen frame early
MIXED, REPEATED = "reaches into a trial of another label", "repeats signal of an earlier trial"


@dataclass
class Windows:
    """A recording's candidate segments, by onset. Each array is (n_windows,); `reason` is None for those kept."""

    onset: np.ndarray
    trial: np.ndarray
    trial_end: np.ndarray
    label: np.ndarray
    reason: np.ndarray
    n_merged: int

    @property
    def kept(self) -> np.ndarray:
        return ~self.reason.astype(bool)

    def reject(self, which: np.ndarray, reason: str) -> None:
        """Mark windows as rejected. One that is rejected already keeps its first reason."""
        self.reason[which & self.kept] = reason

    def keep_first(self, count: int | None) -> None:
        self.onset, self.trial, self.trial_end = self.onset[:count], self.trial[:count], self.trial_end[:count]
        self.label, self.reason = self.label[:count], self.reason[:count]


def cut_windows(trials: Sequence[Event], section: Segments, sfreq: float, recording: str) -> Windows:
    """Cut each trial into as many windows as fit, and at least one. A trial's `name` is its label.

    Files round their times, so windows that start at the same sample are merged.
    """
    trials = sorted(trials, key=lambda trial: (round(trial.onset * sfreq), -trial.duration))
    stride = section.stride or section.length
    starts, durations = np.array([trial[:2] for trial in trials], dtype=float).reshape(-1, 2).T
    counts = np.floor((durations - section.offset - section.length + 0.5 / sfreq) / stride) + 1
    counts = counts.clip(1, section.max_per_event)
    if counts.sum() > MAX_PER_RECORDING:
        raise InputError(
            f"{recording} would give {counts.sum():,.0f} segments, and the limit is {MAX_PER_RECORDING:,}. "
            "Lengthen `segments.stride`, or set `segments.max_per_event`."
        )
    event = np.repeat(np.arange(len(trials)), counts.astype(int))
    step = np.arange(len(event)) - np.searchsorted(event, event)
    onset = np.round(starts[event] + section.offset + step * stride, 6) + 0.0
    label = np.array([trial.name for trial in trials], dtype=object)[event]
    _, first, copy_of = np.unique(np.floor(onset * sfreq + 0.5 + 1e-6), return_index=True, return_inverse=True)
    for place in np.flatnonzero(label != label[first][copy_of])[:1]:
        raise InputError(
            f"{recording}: the segment at {onset[place]:g} s is labelled both {label[first][copy_of][place]!r} and "
            f"{label[place]!r}. Check that durations are in seconds, or leave one event out of `labels.events`."
        )
    trial = np.unique(event[first], return_inverse=True)[1]
    ends = (starts + durations.clip(0))[event[first]]
    return Windows(onset[first], trial, ends, label[first], np.full(len(first), None), len(onset) - len(first))


def reject_unusable(windows: Windows, trials: Sequence[Event], scan: Scan, rows: list[int], dataset: Dataset) -> None:
    """Reject windows that leave the recording or the crop, or touch a break, a bad span, a dropout or another trial."""
    section, slack = dataset.segments, 0.5 / scan.sfreq
    start, stop = windows.onset + slack, windows.onset + section.length - slack

    overlaps = partial(_overlaps, start, stop)
    windows.reject(start < 0, "starts before the recording")
    windows.reject(stop > scan.duration, "cut off by the end of the recording")
    if section.crop:
        windows.reject((start < section.crop[0]) | (stop > (section.crop[1] or np.inf)), "outside `segments.crop`")
    windows.reject(overlaps([(sample / scan.sfreq,) * 2 for sample in scan.breaks]), "spans a break in the recording")
    labelling = set(map(caseless, (dataset.labels and dataset.labels.events) or {}))
    bad = [event for event in scan.events if marks_bad_span(event) and caseless(event.name) not in labelling]
    windows.reject(
        overlaps([(event.onset, event.onset + event.duration) for event in bad]), "overlaps a span marked bad"
    )
    windows.reject(overlaps(_dropouts(scan, rows)), "overlaps a span in which all channels are flat")
    if section.overlap == "reject":
        slack = max(slack, JITTER * section.length)
        windows.reject(_mixed(windows, trials, section.length, slack), MIXED)
        if dataset.split.by == "trial":
            windows.reject(_repeated(windows, scan, section.length - slack), REPEATED)


def _overlaps(start: np.ndarray, stop: np.ndarray, spans: Sequence[tuple[float, float]] | np.ndarray) -> np.ndarray:
    firsts, lasts = np.sort(np.array(spans, dtype=float).reshape(-1, 2), axis=0).T
    return np.searchsorted(firsts, stop) > np.searchsorted(lasts, start, side="right")


def _mixed(windows: Windows, trials: Sequence[Event], length: float, slack: float) -> np.ndarray:
    """Mark windows that overlap a trial of another label, or that start after a later trial of another label began."""
    mixed = np.zeros(len(windows.onset), bool)
    codes = {name: code for code, name in enumerate({trial.name for trial in trials})}  # a regression has thousands
    of_trials = np.array([codes[trial.name] for trial in trials])
    of_windows = np.array([codes[label] for label in windows.label])
    all_spans = np.array([(trial.onset, trial.onset + trial.duration) for trial in trials])
    for code in codes.values():
        spans, mine = all_spans[of_trials != code], of_windows == code
        start, ended, onsets = windows.onset[mine], windows.trial_end[mine], np.sort(spans[:, 0])
        passed = np.searchsorted(onsets, start + slack) > np.searchsorted(onsets, ended - slack)
        mixed[mine] = _overlaps(start + slack, start + length - slack, spans) | (passed & (start > ended))
    return mixed


def _repeated(windows: Windows, scan: Scan, length: float) -> np.ndarray:
    """Mark windows whose signal is also in an earlier trial, including where stored epochs overlap."""
    starts, counts = np.reshape(scan.repeats, (-1, 2)).T / scan.sfreq
    shifts = np.append(0, counts.cumsum())[np.searchsorted(starts, windows.onset + 0.5 / scan.sfreq)]
    times, repeated = windows.onset - shifts, np.zeros(len(windows.onset), bool)
    end, owner = -np.inf, -1
    for place in sorted(np.flatnonzero(windows.kept), key=lambda place: times[place]):
        repeated[place] = times[place] < end and windows.trial[place] != owner
        if not repeated[place]:
            end, owner = times[place] + length, windows.trial[place]
    return repeated


def _dropouts(scan: Scan, rows: list[int]) -> list[tuple[float, float]]:
    if not all(scan.traces[row].flat for row in rows):
        return []
    runs = [run for row in rows for run in scan.traces[row].flat]
    times, steps = np.array(sorted(edge for start, stop in runs for edge in ((start, 1), (stop, -1)))).T
    return [(times[at] / scan.sfreq, times[at + 1] / scan.sfreq) for at in np.flatnonzero(steps.cumsum() == len(rows))]
