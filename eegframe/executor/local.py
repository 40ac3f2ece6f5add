"""Running tasks on this machine: in this process, and in more where that pays."""

import numpy as np

from eegframe.executor.graph import Graph
from eegframe.executor.machine import survey
from eegframe.executor.progress import Display
from eegframe.executor.team import exit_on_sigterm, more_workers
from eegframe.executor.worker import Orders, Worker
from eegframe.store.ledger import Ledger

_SECONDS_WORTH_A_PROCESS = 3.0


def run_locally(
    graph: Graph,
    wanted: np.ndarray,
    ledger: Ledger,
    *,
    retry: frozenset[str],
    device: str,
    workers: int | None,
    progress: bool = True,
    job_log: str | None = None,
) -> None:
    """Run the wanted tasks that are not done. `Orders` explains the arguments."""
    todo = wanted & ~graph.mask(ledger.done)
    if not todo.any():
        return
    # From the whole plan, so that a run and its resumption share the cores out alike.
    machine = survey(device, workers, graph.cost.sum())
    orders = Orders(ledger.store, graph.plans, wanted, retry, machine, job_log)
    worthwhile = workers or 1 + int(graph.cost[todo].sum() / _SECONDS_WORTH_A_PROCESS)
    n_workers = min(machine.n_workers, worthwhile, int(todo.sum()))
    with exit_on_sigterm(), more_workers(orders, n_workers - 1), Display(graph, todo, progress) as display:
        Worker(orders, graph, ledger, display.update).work()
