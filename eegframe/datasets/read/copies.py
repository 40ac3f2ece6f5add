"""Find signal that two recordings share, wherever it lies in each and whatever its gain, offset and channel order.

This works like audio fingerprinting. Each channel is cut into blocks, and the steepest point of a block is an anchor,
which a copy is likely to pick too. The phases of the spectrum after an anchor are hashed to 64 bits, its `shape`.
Phases weigh all frequencies alike, so a rhythm or mains hum that two recordings have in common fixes only a few bits.
"""

import base64
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy import fft
from numpy.lib.stride_tricks import sliding_window_view

Landmarks = str
"""A recording's anchors, as base64 of `_MARK` records."""

_MARK = np.dtype([("shape", "<u8"), ("millisecond", "<u4")])
_SHAPE_SECONDS = 0.75
_BINS = slice(2, 34)  # 2.7 to 44 Hz, with two bits for each
_END_SECONDS = 8.0
_MAX_ANCHORS = 3000
_CACHED_SAMPLES = 2**15
_MAX_CONCENTRATION = 4.5  # noise under the taper has about 3
_MAX_TONAL_BINS = 13
_MAX_WRONG_BITS = 6
_MAX_COPIES = 16
_MOMENTS_AT_ONE_SHIFT = 3
_MOMENTS_AT_ANY_SHIFT = 8


def landmarks(microvolts: np.ndarray, sfreq: float) -> Landmarks:
    """Return the fingerprint of a finite signal (n_channels, n_times), for `shared_signal`."""
    width, lag = max(round(_SHAPE_SECONDS * sfreq), 2 * _BINS.stop), max(round(sfreq / 100), 1)
    if not len(microvolts) or microvolts.shape[1] <= width + 2 * lag:
        return ""
    rows, samples = _anchors(microvolts[:, : lag - width], sfreq, lag)
    windows = sliding_window_view(microvolts, width, axis=1)[rows, samples]
    windows = (windows - windows[:, [width // 2]]).astype(np.float32)
    polarity = np.sign(windows[:, [0]] - windows[:, [lag]])  # gives an inverted copy the same bits
    spectra = polarity * fft.rfft(windows * np.hanning(width + 1)[:-1].astype(np.float32))[:, _BINS]
    return encode_landmarks(windows, spectra, samples / sfreq)


def encode_landmarks(windows: np.ndarray, spectra: np.ndarray, seconds: np.ndarray) -> Landmarks:
    """Hash the distinctive anchors, given each one's signal, its 32 complex64 Fourier coefficients and its time."""
    marks = np.empty(len(windows), _MARK)
    marks["shape"] = np.packbits(spectra.view(np.float32) > 0).view(">u8")
    marks["millisecond"] = np.rint(1000 * seconds)
    marks = marks[_is_distinctive(windows, spectra)]
    return base64.b64encode(marks[~_recurs(marks)].tobytes()).decode()


def shared_signal(recordings: Sequence[Landmarks]) -> list[tuple[int, int, float, float]]:
    """List the pairs of recordings that share signal: both indices, and a time in each at which they match.

    Where more than 17 recordings share one stretch, each is paired with some of the others and not with all.
    """
    parts = [np.frombuffer(base64.b64decode(text), _MARK) for text in recordings]
    if len(parts) < 2:
        return []
    shapes, times = (np.concatenate([part[name] for part in parts]) for name in ("shape", "millisecond"))
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    first, second = _similar_pairs(shapes)
    pairs = owners[first] * len(parts) + owners[second]
    order = np.argsort(pairs, kind="stable")
    order = order[(owners[first] != owners[second])[order]]
    found = []
    for pair, start, count in zip(*np.unique(pairs[order], return_index=True, return_counts=True), strict=True):
        matches = order[start : start + count]
        if count >= _MOMENTS_AT_ONE_SHIFT and (seconds := _confirmed(times[first[matches]], times[second[matches]])):
            found.append((*divmod(int(pair), len(parts)), *seconds))
    return found


def _anchors(microvolts: np.ndarray, sfreq: float, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and the sample of the steepest point in each block of each channel."""
    n_channels, n_times = microvolts.shape
    last, seconds = n_times - 2 * lag, n_times / sfreq
    # The square root keeps a night's landmarks small, at the price of missing short excerpts from its middle.
    n_blocks = int(min(min(22 * seconds**0.5, _MAX_ANCHORS) / n_channels, seconds)) + 1
    # Two cuts of one recording overlap at their ends, so the ends get short blocks however long the rest are.
    end = min(round(_END_SECONDS * sfreq), last // 3)
    ends = np.linspace(0, end, max(min(64 // n_channels, 8), 1) + 1)
    edges = np.unique(np.concatenate([ends, np.linspace(end, last - end, n_blocks + 1), last - ends]).astype(int))
    samples = []
    for start, stop in pairwise(edges.tolist()):
        n_rows = _CACHED_SAMPLES // (stop - start) + 1
        for row in range(0, n_channels, n_rows):
            block = microvolts[row : row + n_rows, start : stop + 2 * lag].astype(np.float32, order="C")
            steps = np.abs(block.ravel()[lag:] - block.ravel()[:-lag])
            # Taking the smaller of two successive steps ignores the single jump where two epochs were joined.
            np.minimum(steps[lag:], steps[:-lag], out=block.ravel()[: -2 * lag])
            block[:, -2 * lag :] = 0
            samples.append(block.argmax(axis=1) + (start + lag))
    return np.tile(np.arange(n_channels), len(edges) - 1), np.concatenate(samples)


def _is_distinctive(windows: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """Mark the windows of noise-like signal. Flat stretches, sines, square waves and spikes match any recording."""
    sizes = np.abs(spectra)
    # Between its harmonics a calibration wave has only rounding noise, which is the same in every recording.
    bends = np.abs(np.diff(windows[:, :24], 2))
    resolution = np.where(bends > 1e-4 * bends.max(axis=1, keepdims=True), bends, np.inf).min(axis=1)
    above_rounding = np.sort(sizes)[:, sizes.shape[1] // 2] > 0.045 * resolution * windows.shape[1]
    # After whitening, noise is spread over the window, while an edge or a spike is concentrated in one instant.
    phases = spectra / (sizes + 1e-30)
    spread = (np.abs(fft.ifft(phases, norm="ortho")) ** 4).mean(axis=1) < _MAX_CONCENTRATION
    # All the bins that one steady sine fills have the same phase or its opposite.
    toneless = np.abs(np.vecdot(phases[:, 1:] ** 2, phases[:, :-1] ** 2)) < _MAX_TONAL_BINS
    return above_rounding & spread & toneless


def _recurs(marks: np.ndarray) -> np.ndarray:
    """Mark the shapes that occur again at another time in the same recording, as those of a periodic wave do."""
    shapes, times = marks["shape"].copy(), marks["millisecond"].astype(int)
    similar = np.bitwise_count(shapes[:, None] ^ shapes) <= _MAX_WRONG_BITS + 4
    one, other = np.divmod(np.flatnonzero(similar), len(marks))
    return np.bincount(one, np.abs(times[one] - times[other]) > 50, len(marks)) > 0


def _similar_pairs(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and the higher index of pairs of shapes that differ in few bits.

    Sorting puts shapes with equal leading bits side by side. It is done at four rotations, as any bit may differ.
    """
    n_bits = len(shapes).bit_length()
    indices, found = np.arange(len(shapes), dtype=np.uint64), []
    for _ in range(4):
        shapes = shapes << 16 | shapes >> 48
        order = (np.sort(shapes >> n_bits << n_bits | indices) & (2**n_bits - 1)).astype(np.int64)
        ranked = shapes[order]
        places = np.flatnonzero(np.bitwise_count(ranked[1:] ^ ranked[:-1]) <= _MAX_WRONG_BITS)
        for distance in range(1, _MAX_COPIES + 1):
            places = places[places + distance < len(ranked)]
            places = places[np.bitwise_count(ranked[places] ^ ranked[places + distance]) <= _MAX_WRONG_BITS]
            one, other = order[places], order[places + distance]
            found.append(np.minimum(one, other) << n_bits | np.maximum(one, other))
    return np.divmod(np.unique(np.concatenate(found)), 2**n_bits)


def _confirmed(first: np.ndarray, second: np.ndarray) -> tuple[float, float] | None:
    """If the matching anchors (in milliseconds) are enough to prove a copy, return the seconds of one match."""

    def n_moments(among: np.ndarray | slice) -> int:
        # Neighbouring channels look alike, so matches whose windows overlap are one piece of evidence.
        counts = []
        for times in (first, second):
            count, free = 0, 0.0
            for time in sorted(times[among].tolist()):
                if time >= free:
                    count, free = count + 1, time + 1000 * _SHAPE_SECONDS
            counts.append(count)
        return min(counts)

    shifts = second.astype(int) - first
    ranked = np.sort(shifts)
    commonest = ranked[(np.searchsorted(ranked, ranked + 2, "right") - np.arange(len(ranked))).argmax()]
    agreeing = np.flatnonzero((shifts >= commonest) & (shifts <= commonest + 2))
    # Each epoch of an epoched copy has its own shift.
    if n_moments(agreeing) < _MOMENTS_AT_ONE_SHIFT and n_moments(slice(None)) < _MOMENTS_AT_ANY_SHIFT:
        return None
    earliest = agreeing[first[agreeing].argmin()]
    return int(first[earliest]) / 1000, int(second[earliest]) / 1000
