"""Reading, filtering, cutting and splitting with MNE and NumPy."""

from collections.abc import Iterator
from pathlib import Path

import mne
import numpy as np


def read_recordings(folder: str) -> Iterator[mne.io.BaseRaw]:
    mne.set_log_level("error")
    return (mne.io.read_raw_edf(path, preload=True) for path in sorted(Path(folder).glob("*.edf")))


def filtered(raw: mne.io.BaseRaw, sfreq: float, band: tuple[float, float]) -> np.ndarray:
    """Return microvolts (n_channels, n_times). Resampling comes first, so that the filter has fewer samples."""
    resampled = raw.copy().resample(sfreq, npad="auto", method="polyphase")
    return resampled.filter(band[0], band[1] if band[1] < sfreq / 2 else None).get_data(units="uV").astype(np.float32)


def segments_of(signal: np.ndarray, raw: mne.io.BaseRaw, sfreq: float, length: float) -> np.ndarray:
    """Return one segment (n_channels, n_times) from each cue."""
    starts = np.round(raw.annotations.onset * sfreq).astype(int)
    return np.stack([signal[:, start : start + round(length * sfreq)] for start in starts])


def labels_of(raw: mne.io.BaseRaw) -> np.ndarray:
    return (raw.annotations.description == "right").astype(np.int64)


def split_participants(n_participants: int, seed: int) -> list[np.ndarray]:
    """Return the participants of train, validation and test, as 2:1:1."""
    order = np.random.default_rng(seed).permutation(n_participants)
    return np.split(order, [n_participants // 2, n_participants * 3 // 4])
