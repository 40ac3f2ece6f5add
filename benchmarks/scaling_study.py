"""The whole TCN scaling grid, from EDF files to test AUROC. Neither side stops early, so their batches are equal."""

from collections.abc import Iterator
from functools import partial
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch.utils.data import TensorDataset

from benchmarks.baselines.scaling_script import BATCH_SIZE, SFREQ, trained
from benchmarks.processes import study_rows
from benchmarks.recordings import Recordings
from benchmarks.timing import THREAD_COUNTS, Row, Size, fastest, threads

# Every draw fills a batch.
CASES: dict[Size, tuple[Recordings, dict[str, Any], int]] = {
    "small": (Recordings(16, 40, 19, 250, 2), {"n_participants": [4, 8], "n_segments": [20, 40], "seed": [0]}, 40),
    "large": (Recordings(32, 40, 19, 250, 2), {"n_participants": [4, 8, 16], "n_segments": [20, 40], "seed": [0]}, 60),
}


def rows(size: Size) -> Iterator[Row]:
    return compare(*CASES[size])


def compare(recordings: Recordings, axes: dict[str, Any], n_batches: int) -> Iterator[Row]:
    schedule = {"max_batches": n_batches, "evaluate_every": n_batches // 2}
    batch = TensorDataset(
        torch.randn(BATCH_SIZE, recordings.n_channels, recordings.length * SFREQ), torch.arange(BATCH_SIZE) % 2
    )
    trial = partial(trained, batch, batch, n_batches=3, evaluate_every=3)
    count = fastest({count: threads(count)(trial) for count in THREAD_COUNTS})
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "recordings")
        training = {**schedule, "batch_size": BATCH_SIZE, "patience": n_batches}
        spec = {
            "name": "scaling",
            "datasets": {"cued": recordings.write(folder)},
            "models": {"tcn": {}},
            "grids": {"scaling": {"measure": "train", "dataset": "cued", "model": "tcn", "training": training, **axes}},
        }
        settings = {"folder": str(folder), "length": recordings.length, "threads": count, **schedule, **axes}
        described = f"{recordings}; {prod(map(len, axes.values()))} cells of {n_batches} batches"
        script, baseline = "benchmarks.baselines.scaling_script", f"DataLoader loop over braindecode, threads: {count}"
        yield from study_rows("TCN scaling grid", described, 2, spec, script, settings, baseline)
