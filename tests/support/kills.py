"""Kill executors at random moments, and check that the results are those of an undisturbed run.

Two executors share a store while a reader queries it. Whenever the study is finished, its results are compared, and it
starts afresh. Commits, merges and saves are made far more frequent than usual, so that many kills land in them.
"""

import os
import random
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import eegframe
from eegframe.executor import local, worker
from eegframe.executor.graph import Graph
from eegframe.executor.machine import Machine
from eegframe.executor.messages import Orders
from eegframe.measures import network_tasks
from eegframe.store import merging
from eegframe.store.files import unique_name
from eegframe.store.store import Store
from tests.support.executors import TINY, results
from tests.support.forks import start

# A cell that is done must have all its rows, once, and any other cell none.
ROWS_PER_CELL = """
    SELECT cell_id, status = 'done' AS done, count(row.cell_id) AS n_rows
    FROM cells LEFT JOIN (
        SELECT cell_id FROM scores UNION ALL SELECT cell_id FROM predictions UNION ALL SELECT cell_id FROM similarities
    ) AS row USING (cell_id)
    GROUP BY ALL
"""


@dataclass
class Tally:
    kills: int = 0
    studies: int = 0
    queries: int = 0


def work_here(graph: Graph, pending: np.ndarray, store: Store, *, retry: frozenset[str], **_: object) -> None:
    """Stand in for `run_locally` with one worker in this process, so that a kill takes the whole executor at once."""

    def nothing_withheld(seconds: float) -> list[int]:
        time.sleep(seconds)
        return []

    machine = Machine(1, 1, (), "cpu")
    orders = Orders(store, graph.plans, pending, retry, machine, Path.cwd(), None, unique_name())
    worker.Worker(orders, lambda message: None, nothing_withheld).work()


def executor(store: Path) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    local.run_locally = work_here
    worker.COMMIT_INTERVAL, network_tasks.SAVE_EVERY = 0.01, 0.0
    merging.MOST_SMALL_BATCHES, merging.LEFT_UNMERGED, merging.RETIREMENT_SECONDS = 5, 1, 0.5
    summary = eegframe.execute(store, device="cpu", workers=1, progress=False)
    sys.exit(None if summary.ok else str(summary))


def read_until(stop: threading.Event, store: Path, n_rows: dict[str, int]) -> int:
    """Query the store over and over, and return how often."""
    n_queries = 0
    while not stop.wait(0.1):
        for cell, done, found in eegframe.sql(ROWS_PER_CELL, store).iter_rows():
            assert found == (n_rows[cell] if done else 0), f"cell {cell} (done: {done}) has {found} of {n_rows[cell]}"
        n_queries += 1
    return n_queries


def disturb(store: Path, most_kills: int, longest_pause: float, rng: random.Random) -> int:
    """Keep two executors at work, killing one now and then, until one has finished. Return the number of kills."""
    processes, kills = [start(executor, store), start(executor, store)], 0
    try:
        while kills < most_kills:
            time.sleep(rng.uniform(0, longest_pause))
            if not all(process.is_alive() for process in processes):
                break
            victim = processes.pop(rng.randrange(2))
            victim.kill()
            victim.join()
            kills += victim.exitcode != 0
            processes.append(start(executor, store))
        for process in processes:
            process.join()
            assert process.exitcode == 0, f"an executor ended with status {process.exitcode}"
    finally:
        for process in processes:
            process.kill()
    return kills


def survive(folder: Path, n_kills: int, seed: int) -> Tally:
    """Raise AssertionError unless every query and every finished study agree with an undisturbed run."""
    planned, clean, rng, tally = folder / "planned", folder / "clean", random.Random(seed), Tally()
    eegframe.plan(TINY, planned, progress=False)
    process = start(executor, shutil.copytree(planned, clean))
    started = time.monotonic()
    process.join()
    assert process.exitcode == 0
    longest_pause = (time.monotonic() - started) / 5
    expected = results(clean)
    n_rows = dict(eegframe.sql(ROWS_PER_CELL, clean).select(pl.col("cell_id", "n_rows")).iter_rows())
    while tally.kills < n_kills:
        store, stop = shutil.copytree(planned, folder / f"disturbed{tally.studies}"), threading.Event()
        with ThreadPoolExecutor(1) as pool:
            reader = pool.submit(read_until, stop, store, n_rows)
            try:
                tally.kills += disturb(store, n_kills - tally.kills, longest_pause, rng)
            finally:
                stop.set()
            tally.queries += reader.result()
        eegframe.clean(store).apply()
        assert eegframe.execute(store, progress=False).ran == 0
        for found, frame in zip(results(store), expected, strict=True):
            assert_frame_equal(found, frame, rel_tol=1e-6, abs_tol=1e-6)
        tally.studies += 1
    return tally
