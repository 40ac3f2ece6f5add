"""Filter and resample a whole recording, then cut it into segments."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from eegframe.datasets.signal.filtering import Preprocessing, Stretch

MOMENT_SAMPLES = 2048  # converted to float64 at a time


@dataclass(frozen=True, eq=False)
class Signal:
    """A recording, (n_channels, n_times) in µV. `breaks` are the first samples after gaps; no filter crosses them."""

    microvolts: np.ndarray
    sfreq: float
    breaks: tuple[int, ...] = ()

    def bounds(self) -> np.ndarray:
        """Return the first sample of each continuous stretch, followed by the signal's length."""
        return np.unique([0, *self.breaks, self.microvolts.shape[1]])

    def stretches(self) -> list[Stretch]:
        return [Stretch(self.microvolts[:, start:stop], self.sfreq) for start, stop in pairwise(self.bounds())]


@dataclass(frozen=True, eq=False)
class Prepared:
    """A recording's segments under one preprocessing, before channels are picked or re-referenced."""

    segments: np.ndarray
    """(n_segments, n_channels, n_times) float32, µV."""
    mean: np.ndarray
    covariance: np.ndarray
    """(n_channels, n_channels), over the whole recording like `mean`, with `ddof=0`."""

    def moments(self) -> np.ndarray:
        """Return the means, and below them the covariance."""
        return np.vstack([self.mean, self.covariance])


def preprocess(signal: Signal, preprocessing: Preprocessing) -> Signal:
    """Filter and resample a whole recording. If neither is needed, return it unchanged."""
    if preprocessing.at(signal.sfreq)[0] == Preprocessing(signal.sfreq):
        return signal
    bounds = np.rint(signal.bounds() * (preprocessing.sfreq / signal.sfreq)).astype(int)
    parts = [
        stretch.preprocess(preprocessing, n_times)
        for stretch, n_times in zip(signal.stretches(), np.diff(bounds), strict=True)
    ]
    microvolts = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
    return Signal(microvolts, preprocessing.sfreq, tuple(bounds[1:-1].tolist()))


def prepare(
    signal: Signal, onsets_s: Sequence[float] | np.ndarray, length_s: float, preprocessings: Iterable[Preprocessing]
) -> Iterator[Prepared]:
    """Filter, resample and segment a recording under each preprocessing in turn. They share one FFT.

    A segment starts at the sample nearest its onset, and has round(length_s * sfreq) samples whatever the
    recording's own rate.
    """
    bounds, stretches = signal.bounds(), signal.stretches()
    onsets = np.asarray(onsets_s, float)
    owners = np.clip(np.searchsorted(bounds, np.rint(onsets * signal.sfreq), side="right") - 1, 0, len(stretches) - 1)
    offsets, durations = onsets - bounds[owners] / signal.sfreq, np.diff(bounds) / signal.sfreq
    # The tolerance allows for onsets and lengths that were each rounded to a sample.
    outside = (offsets < -1 / signal.sfreq) | (offsets + length_s > durations[owners] + 1.5 / signal.sfreq)
    if outside.any():
        raise ValueError(f"the {length_s:g} s segment at {onsets[outside][0]:g} s leaves the continuous signal")
    for preprocessing in preprocessings:
        n_times = round(length_s * preprocessing.sfreq)
        segments = np.empty((len(onsets), len(signal.microvolts), n_times), np.float32)
        moments = _Moments(len(signal.microvolts))
        for index, (stretch, duration) in enumerate(zip(stretches, durations, strict=True)):
            places = np.flatnonzero(owners == index)
            n_whole = round(duration * preprocessing.sfreq)
            filtered = stretch.preprocess(preprocessing, max(n_whole, n_times if len(places) else 0))
            moments.add(filtered[:, :n_whole])
            starts = np.clip(np.rint(offsets[places] * preprocessing.sfreq), 0, filtered.shape[1] - n_times)
            for place, start in zip(places, starts.astype(int), strict=True):
                segments[place] = filtered[:, start : start + n_times]
            del filtered
        yield Prepared(segments, *moments.result())


class _Moments:
    """Running mean and covariance, in float64 because re-referencing can cancel most of the channels' variance."""

    def __init__(self, n_channels: int) -> None:
        self.count, self.sums, self.products = 0, np.zeros(n_channels), np.zeros((n_channels, n_channels))

    def add(self, microvolts: np.ndarray) -> None:
        for start in range(0, microvolts.shape[1], MOMENT_SAMPLES):
            block = microvolts[:, start : start + MOMENT_SAMPLES].astype(np.float64)
            self.count += block.shape[1]
            self.sums += block.sum(axis=1)
            self.products += block @ block.T

    def result(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self.sums / self.count
        return mean, self.products / self.count - np.outer(mean, mean)
