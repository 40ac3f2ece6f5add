"""A tiny study, and executors that can be caught in the middle of it."""

import signal
import time
from functools import cache

from polars.testing import assert_frame_equal

import eegframe
from benchmarks.kills import SPEC, results
from tests.support.studies import simulated_spec

TINY = SPEC
PROBES = SPEC | {"models": {"bandpower": {}}, "grids": {"probes": SPEC["grids"]["probes"]}}

KILLER = """
import ctypes, os, resource, signal, sys
from torch import nn

class Killer(nn.Module):
    def __init__(self, n_channels, n_classes):
        super().__init__()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        print("its last words")
        {statement}
"""

_reference_results = cache(results)


def assert_same_results(store, reference):
    """Rounding may differ, since embeddings and probes may have been batched otherwise."""
    for found, expected in zip(results(store), _reference_results(reference), strict=True):
        assert_frame_equal(found, expected, rel_tol=1e-5, abs_tol=1e-5)


def statuses(store):
    """The number of tasks by stage and status."""
    rows = eegframe.sql("SELECT stage, status, count(*) FROM tasks GROUP BY ALL", store).iter_rows()
    return {(stage, status): count for stage, status, count in rows}


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def killer_study(folder, statement):
    """Plan one training of a model that kills its process, ahead of a healthy model's."""
    (folder / "killer.py").write_text(KILLER.format(statement=statement))
    models = {"killer": {"architecture": "classifier:Killer", "code": str(folder / "killer.py")}, "tcn": {}}
    grid = {"measure": "train", "training": {"max_batches": 2, "batch_size": 4}}
    eegframe.plan(simulated_spec({"g": grid}, models, n_participants=4), folder / "store", progress=False)
    return folder / "store"


def execute_as_a_program(store):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits that it is ignored
    try:
        raise SystemExit(0 if eegframe.execute(store, workers=1, progress=False).ok else 1)
    except KeyboardInterrupt:
        raise SystemExit(130) from None
