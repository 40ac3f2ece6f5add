"""Measure how well copies are found across datasets: `python -m benchmarks.shared_people DATA`, for docs/intake.md.

DATA is the folder of public recordings. The rule was settled on the first 12 people of `eegmmidb-19ch`, who are left
out here. Each other recording is compared with changed copies of all of them.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.signal import butter, resample_poly, sosfilt, sosfiltfilt

from benchmarks.alerts import REAL, loaded
from eegframe.datasets.read.copies import shared_signal
from eegframe.datasets.read.site_landmarks import site_landmarks
from eegframe.datasets.signal.recipes import read_signal

SETTLED = {f"S{number:03}" for number in range(1, 13)}
NEW_RATE = 128
rng = np.random.default_rng(0)


def excerpt(signal: np.ndarray, sfreq: int, seconds: int) -> np.ndarray:
    start = rng.integers(signal.shape[1] - seconds * sfreq)
    return signal[:, start : start + seconds * sfreq]


def epochs(signal: np.ndarray, sfreq: int) -> np.ndarray:
    parts = [signal[:, start : start + 2 * sfreq] for start in range(0, signal.shape[1], 4 * sfreq)]
    return np.hstack([part - part.mean(axis=1, keepdims=True) for part in parts])


def band(sfreq: int, low: float, high: float) -> np.ndarray:
    return butter(4, [low, high], "bandpass", fs=sfreq, output="sos")


CHANGES: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "whole": lambda signal, _: signal,
    "20 s excerpt": lambda signal, sfreq: excerpt(signal, sfreq, 20),
    "10 s excerpt": lambda signal, sfreq: excerpt(signal, sfreq, 10),
    "2 s epochs": epochs,
    "zero-phase 1-30 Hz": lambda signal, sfreq: sosfiltfilt(band(sfreq, 1, 30), signal),
    "zero-phase 8-30 Hz": lambda signal, sfreq: sosfiltfilt(band(sfreq, 8, 30), signal),
    "causal 1-30 Hz": lambda signal, sfreq: sosfilt(band(sfreq, 1, 30), signal),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, signals = parser.parse_args().data, []
    with tempfile.TemporaryDirectory() as cache:
        for name in ("eegmmidb-19ch", "eegmat"):
            cohort, _ = loaded(Path(cache), root=data / name, **REAL[name])
            unseen = [each for each in cohort.recordings if each.participant not in SETTLED]
            signals += [(read_signal(each.recipe).microvolts, round(each.sfreq)) for each in unseen]
    for n_channels in (19, 2):
        picks = np.sort(rng.choice(19, n_channels, replace=False))
        own = [(signal[picks], sfreq) for signal, sfreq in signals]
        start = time.process_time()
        originals = [site_landmarks(signal, sfreq) for signal, sfreq in own]
        print(f"{len(own)} recordings, {n_channels} channels: {time.process_time() - start:.1f} s")
        for name, change in CHANGES.items():
            copies = [resample_poly(change(signal, sfreq), NEW_RATE, sfreq, axis=1) for signal, sfreq in own]
            pairs = shared_signal(originals + [site_landmarks(copy, NEW_RATE) for copy in copies])
            n_found = sum(other - one == len(own) for one, other, *_ in pairs)
            print(f"  {name:20} found {n_found}, false pairs {len(pairs) - n_found}", flush=True)


if __name__ == "__main__":
    main()
