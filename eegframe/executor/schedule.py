"""Which batch a worker runs next. Workers meet only through the store, so any number may share it, on any hosts."""

import time
from collections.abc import Callable, Generator, Iterator
from enum import IntEnum

import numpy as np

from eegframe.executor.graph import Graph
from eegframe.executor.recorder import Recorder
from eegframe.store.ledger import Ledger

# Scores whose fits have ended do not wait longer than this for the rest of their batch.
SCORING_INTERVAL = 120.0


class State(IntEnum):
    DONE = 0
    UNCOMMITTED = 1
    PENDING = 2
    BLOCKED = 3
    FAILED = 4


class Schedule:
    """One worker's way through the wanted tasks.

    Parameters
    ----------
    retry
        The attempts whose failures came before this run. Any other failure stands.
    limit
        The most tasks in a batch, given its runner.
    on_change
        Called whenever `states` may have changed.

    Attributes
    ----------
    early
        Whether the last batch was taken ahead of its turn, while other workers are still at earlier steps.
    """

    def __init__(
        self,
        graph: Graph,
        wanted: np.ndarray,
        ledger: Ledger,
        recorder: Recorder,
        retry: frozenset[str],
        limit: Callable[[str], int],
        on_change: Callable[[np.ndarray], None],
    ) -> None:
        self._graph, self._ledger, self._recorder = graph, ledger, recorder
        self._retry, self._limit, self._on_change = retry, limit, on_change
        self.states = np.where(wanted, State.PENDING, State.BLOCKED).astype(np.int8)
        self.early = False
        self._note([*ledger.done, *ledger.failed])
        self._step = -1

    def ended(self, task_id: str, *, failed: bool) -> None:
        self.states[self._graph.index[task_id]] = State.FAILED if failed else State.UNCOMMITTED
        self._on_change(self.states)

    def _note(self, task_ids: list[str]) -> None:
        for task_id in task_ids:
            if (task := self._graph.index.get(task_id)) is None:
                continue
            if task_id in self._ledger.done:
                self.states[task] = State.DONE
            elif self._ledger.failed[task_id].attempt not in self._retry and self.states[task] != State.UNCOMMITTED:
                self.states[task] = State.FAILED
        self._on_change(self.states)

    def _commit(self) -> None:
        self._recorder.commit()
        self._note(self._ledger.refresh())

    def _pending(self, tasks: np.ndarray) -> np.ndarray:
        return tasks[self.states[tasks] == State.PENDING]

    def batches(self) -> Iterator[np.ndarray]:
        """Yield claimed batches until every wanted task has ended, here or elsewhere, or is blocked."""
        groups = self._graph.groups(np.flatnonzero(self.states == State.PENDING))
        scoring = [group for group in groups if self._graph.stage[group[0]] == "score"]
        scored, pause = time.monotonic(), 0.0
        while groups:
            started, busy = time.monotonic(), False
            for group in groups:
                while (batch := self._claim(group)) is not None:
                    busy = True
                    yield batch
                    if self._graph.stage[group[0]] == "fit" and time.monotonic() - scored > SCORING_INTERVAL:
                        scored = yield from self._score_early(scoring)
            groups = [group for group in groups if len(self._pending(group))]
            self._commit()
            pause = 0.0 if busy or not groups else min(1.0, max(0.01, 1.2 * pause, 3 * (time.monotonic() - started)))
            time.sleep(pause)

    def _score_early(self, groups: list[np.ndarray]) -> Generator[np.ndarray, None, float]:
        """Score the fits that have ended, so that a long run can be reported on as it goes."""
        started, self.early = time.monotonic(), True
        for group in groups:
            while (batch := self._claim(group)) is not None:
                yield batch
        self.early = False
        # Partial batches repeat some reading, so keep them to a twentieth of the time.
        return started + 20 * (time.monotonic() - started)

    def _ready(self, group: np.ndarray) -> np.ndarray:
        """Return what can run now. A group waits to be whole, since its tasks are far cheaper together."""
        tasks = self._pending(group)
        if not len(tasks):
            return tasks
        places, parents = self._graph.edges(tasks)
        worst = np.zeros(len(tasks), np.int8)
        np.maximum.at(worst, places, self.states[parents])
        self.states[tasks[worst >= State.BLOCKED]] = State.BLOCKED
        if State.PENDING.value in worst and not self.early:
            return tasks[:0]
        if State.UNCOMMITTED.value in worst:
            self._commit()
        return tasks[worst <= State.UNCOMMITTED]

    def _claim(self, group: np.ndarray) -> np.ndarray | None:
        graph, first = self._graph, group[0]
        ready = self._ready(group)
        while len(ready):
            held = self._recorder.claimant.held_by_others(graph.batch_key[first])
            # After the claims: whoever has released one has committed its tasks before.
            self._note(self._ledger.refresh())
            free = [task for task in self._pending(ready).tolist() if graph.ids[task] not in held]
            if not free:
                break
            if graph.step[first] != self._step:  # others may be waiting for the step that this worker leaves
                self._step = graph.step[first]
                self._recorder.commit()
            batch = free[: self._limit(graph.runner[first])]
            if self._recorder.begin(graph.batch_key[first], [graph.ids[task] for task in batch]):
                return np.array(batch)
            ready = ready[ready != batch[0]]
        return None
