"""A tiny study, and executors that can be caught in the middle of it."""

import signal
import time
from functools import cache

from polars.testing import assert_frame_equal

import eegframe
from benchmarks.kills import SPEC, results
from eegframe.executor.stages import runners, training

TINY = SPEC
PROBES = SPEC | {"models": {"bandpower": {}}, "grids": {"probes": SPEC["grids"]["probes"]}}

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


def stall_in(runner, store, flag):
    """Execute, but hang in the first batch of `runner`, after creating `flag`."""
    run_batch = runners.run_batch

    def stalling(name, tasks, context):
        if name == runner:
            flag.touch()
            time.sleep(600)
        return run_batch(name, tasks, context)

    runners.run_batch = stalling
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits that it is ignored
    try:
        eegframe.execute(store, workers=1, progress=False)
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def stall_after_saves(n_saves, store, flag):
    """Execute, but hang in a training once it has saved its state so often."""
    train, saves = training.train, []

    def stalling(*arguments, save, **options):
        def counting(*state):
            save(*state)
            saves.append(None)
            if len(saves) == n_saves:
                flag.touch()
                time.sleep(600)

        return train(*arguments, save=counting, **options)

    training.train, training.SAVE_EVERY = stalling, 0.0
    eegframe.execute(store, workers=1, progress=False)
