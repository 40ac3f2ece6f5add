"""Faults to plant in workers, which are processes of their own. The fixture `in_workers` sends them there.

Each takes a `pytest.MonkeyPatch` first, and lasts for one request of the supervisor. An argument `where` picks
batches: it is a stage of the `tasks` view, or a set of task ids.
"""

import errno
import itertools
import json
import os
import pickle
import signal
import time
from pathlib import Path

import pytest

SITE = """
import sys
if "eegframe.executor.serving" in sys.orig_argv[-1]:
    from tests.support.faults import obey
    obey(__file__ + ".faults")
"""


def obey(path):
    """Make this worker plant the faults that the file lists at the time of each request."""
    from eegframe.executor.serving import Server

    def answer(server, request, answer=Server.answer):
        with pytest.MonkeyPatch.context() as patch:
            for fault, arguments in pickle.loads(Path(path).read_bytes()):
                fault(patch, *arguments)
            answer(server, request)

    Server.answer = answer


def note(path, value):
    with path.open("a") as file:
        file.write(json.dumps(value) + "\n")


def notes(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def setting(patch, name, value):
    patch.setattr(name, value)


def around_batches(patch, wrapper, where=None):
    """Pass the tasks of batches, and the outcomes that they are yet to give, through `wrapper`."""
    from eegframe.executor import worker

    def wrapped(tasks, context, run_batch=worker.run_batch):
        outcomes = run_batch(tasks, context)
        picked = (
            where.intersection(t.identity for t in tasks) if isinstance(where, set) else where in (None, tasks[0].STAGE)
        )
        return wrapper(tasks, outcomes) if picked else outcomes

    patch.setattr(worker, "run_batch", wrapped)


def record_batches(patch, path):
    def recording(tasks, outcomes):
        note(path, [tasks[0].STAGE, [task.identity for task in tasks]])
        return outcomes

    around_batches(patch, recording)


def record_process(patch, path):
    def recording(tasks, outcomes):
        note(path, {"pid": os.getpid(), "folder": str(Path.cwd()), "variable": os.environ.get("PLANTED")})
        return outcomes

    around_batches(patch, recording)


def sabotage(patch, where, replacement):
    around_batches(patch, lambda tasks, outcomes: replacement(outcomes), where)


def raise_after_one(outcomes):
    yield next(outcomes)
    raise ZeroDivisionError("planted")


def fall_silent(outcomes):
    yield next(outcomes)


def give_bad_rows(outcomes):
    from eegframe.tasks.task import Outcome

    yield next(outcomes)
    yield from (Outcome(outcome.task, {"fits": {"chosen_c": ["planted"]}}) for outcome in outcomes)


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def die(*_, **__):
    os.kill(os.getpid(), signal.SIGKILL)


def die_with(patch, task_id):
    """Kill the worker in any batch that holds this task, before any of its tasks has ended."""
    around_batches(patch, die, {task_id})


def die_in_company(patch, where, store):
    """Kill the worker in these batches if another worker is running, as when they share too little memory."""
    from eegframe.store.claims import live_workers
    from eegframe.store.store import Store

    def crowded(tasks, outcomes):
        return die() if len(live_workers(Store(store))) > 1 else outcomes

    around_batches(patch, crowded, where)


def wait_for_company(patch, flags, count):
    """Hold each worker's batches until so many workers have begun one."""

    def patient(tasks, outcomes):
        (flags / str(os.getpid())).touch()
        deadline = time.monotonic() + 90
        while len(list(flags.iterdir())) < count and time.monotonic() < deadline:
            time.sleep(0.05)
        return outcomes

    around_batches(patch, patient)


def _stall(flag):
    """Hang, and write this process's id to `flag`. Only the first worker to come here does."""
    if not flag.exists():
        flag.with_suffix(".draft").write_text(str(os.getpid()))
        flag.with_suffix(".draft").rename(flag)
        time.sleep(600)


def stall_in(patch, where, flag):
    """Hang in the first of these batches."""
    around_batches(patch, lambda tasks, outcomes: _stall(flag) or outcomes, where)


def after_each_save(patch, action):
    """Make trainings save their state as often as they can, and call `action` each time."""
    from eegframe.numerics.training import trainer

    def watching(*arguments, save, train=trainer.train, **options):
        def saving(*state):
            save(*state)
            action()

        return train(*arguments, save=saving, **options)

    patch.setattr(trainer, "train", watching)
    patch.setattr("eegframe.measures.network_tasks.SAVE_EVERY", 0.0)


def stall_after_saves(patch, n_saves, flag):
    """Hang in a training once it has saved its state so often."""
    saves = itertools.count(1)
    after_each_save(patch, lambda: next(saves) == n_saves and _stall(flag))


def record_resumptions(patch, path):
    from eegframe.numerics.training import trainer

    def watching(build, signal, jobs, train=trainer.train, **options):
        for job in jobs:
            note(path, job.resume is not None)
        return train(build, signal, jobs, **options)

    patch.setattr(trainer, "train", watching)


def keep_training_signal(patch, path):
    """Save the signal that a training is given, and build no network."""
    import numpy as np

    from eegframe.numerics.training import runs, trainer
    from eegframe.tasks.task import Outcome

    def train(build, signal, jobs, **keys):
        np.save(path, signal.take(np.arange(signal.starts[-1])))
        return [(0, runs.Trained({}, 0, 0.0, [], 1))]

    patch.setattr(trainer, "train", train)
    around_batches(patch, lambda tasks, outcomes: map(Outcome, tasks), "score")
