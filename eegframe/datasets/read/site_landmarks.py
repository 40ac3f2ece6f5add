"""A fingerprint of a recording that survives resampling, for finding its copies among channels of known sites.

The scan's `landmarks` need no channel names, but count in samples. These count in seconds and hertz, and place each
anchor between samples, so the two copies may have any rates and start at any instant.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eegframe.datasets.read.copies import Landmarks, encode_landmarks

VERSION = 1
_SECONDS = 1.0  # of a shape
_HERTZ = np.arange(2, 34)  # below mains, and within what most filters and rates keep
_SMOOTHING = 0.02  # seconds; the anchors are the peaks of the waves around 11 Hz
_N_TRACES = 4
_MAX_ANCHORS = 600  # of each trace


def site_landmarks(microvolts: np.ndarray, sfreq: float) -> Landmarks:
    """Return the fingerprint of a signal (n_channels, n_times), for `shared_signal` among those of the same sites."""
    traces, width = _traces(microvolts), round(_SECONDS * sfreq)
    if sfreq < 2 * _HERTZ[-1] - 2 or traces.shape[1] < 2 * width:
        return ""
    rows, samples, polarity = _peaks(traces, sfreq, width)
    starts = np.rint(samples).astype(int)
    windows = sliding_window_view(traces, width, axis=1)[rows, starts]
    windows = windows - windows.mean(axis=1, keepdims=True)
    late, times = (starts - samples)[:, None] / sfreq, np.arange(width) / sfreq
    tapered = polarity[:, None] * windows * np.sin(np.pi * (times + late) / _SECONDS) ** 2
    spectra = tapered @ np.exp(-2j * np.pi * times[:, None] * _HERTZ) * np.exp(-2j * np.pi * late * _HERTZ)
    return encode_landmarks(windows.astype(np.float32), spectra.astype(np.complex64), samples / sfreq)


def _traces(microvolts: np.ndarray) -> np.ndarray:
    """Return a few differences between channels, which are the same under any reference; or the only channel."""
    rows = np.linspace(0, len(microvolts) - 1, min(len(microvolts), 2 * _N_TRACES)).round().astype(int)
    traces, half = microvolts[rows].astype(float), len(rows) // 2
    return traces[:-half] - traces[half:] if half else traces


def _peaks(traces: np.ndarray, sfreq: float, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, the fractional sample and the sign of each peak that is the largest of its neighbourhood.

    A long recording has wider neighbourhoods, so its peaks are some of those of any excerpt.
    """
    from scipy.ndimage import maximum_filter1d
    from scipy.signal import oaconvolve

    reach = round(5 * _SMOOTHING * sfreq)
    lags = np.arange(-reach, reach + 1) / (_SMOOTHING * sfreq)
    wavelet = (1 - lags**2) * np.exp(-(lags**2) / 2)
    waves = oaconvolve(traces, wavelet[None] - wavelet.mean(), "same", axes=1)
    sizes = np.abs(waves)
    is_peak = sizes == maximum_filter1d(sizes, max(width, traces.shape[1] // _MAX_ANCHORS), axis=1)
    is_peak[:, 1:] &= sizes[:, 1:] > sizes[:, :-1]  # a flat stretch has none
    is_peak[:, :reach] = is_peak[:, -width - 1 :] = False
    rows, samples = np.nonzero(is_peak)
    before, top, after = (sizes[rows, samples + step] for step in (-1, 0, 1))
    vertex = (after - before) / (2 * (2 * top - before - after))  # of the parabola through the three
    return rows, samples + vertex, np.sign(waves[rows, samples])
