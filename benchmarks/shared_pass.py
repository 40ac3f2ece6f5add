"""SingLEM's embeddings under 13 montages against those under one: with `full_average` they share one pass."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import eegframe
from benchmarks.recordings import Recordings
from benchmarks.timing import Row, Size, best_of

CASES = {"small": Recordings(4, 8, 64, 250), "large": Recordings(4, 24, 64, 250)}
COUNTS = list(range(12, 60, 4))
REPEATS = 2


def _execute(stage: str, store: Path) -> None:
    summary = eegframe.execute(store, where=f"stage = '{stage}'", device="cpu", workers=1, progress=False)
    if not (summary.ok and summary.ran):
        raise RuntimeError(summary)


def rows(size: Size) -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        dataset = CASES[size].write(Path(scratch, "recordings")) | {"reference": "full_average"}
        contenders = {}
        for side, montages in {"one": ["full"], "all": ["full", "even"]}.items():
            spec = {
                "name": "shared",
                "datasets": {"cued": dataset},
                "models": {"singlem": {"weights": "random"}},
                "montages": {"even": {"sample": COUNTS}},
                "grids": {
                    "own": {"measure": "probe", "dataset": "cued", "model": "singlem", "train_montage": montages}
                },
            }
            prepared = Path(scratch, side)
            eegframe.plan(spec, prepared, progress=False)
            _execute("prepare", prepared)
            stores = [shutil.copytree(prepared, Path(scratch, f"{side}{turn}")) for turn in range(REPEATS)]
            contenders[side] = partial(next, map(partial(_execute, "embed"), stores))
        times = best_of(contenders, REPEATS)
    work = f"SingLEM over {1 + len(COUNTS)} montages"
    yield Row(work, str(CASES[size]), "its own full montage alone", times["one"], times["all"], 1.2, "lower")
