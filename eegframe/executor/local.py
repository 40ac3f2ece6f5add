"""Running tasks on this machine: in this process, and in more where that pays."""

import numpy as np

from eegframe.executor.graph import Graph
from eegframe.executor.machine import default_workers, survey
from eegframe.executor.progress import Display
from eegframe.executor.team import Team, exit_on_sigterm
from eegframe.executor.worker import Orders, Worker
from eegframe.store.ledger import Ledger

_SECONDS_WORTH_A_PROCESS = 2.0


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
    pending = wanted & ~graph.mask(ledger.done)
    if not pending.any():
        return
    worthwhile = min(workers or 1 + int(graph.cost[pending].sum() / _SECONDS_WORTH_A_PROCESS), int(pending.sum()))
    # From the whole plan, so that a run and its resumption share the cores out alike.
    on_cpu = workers or default_workers(graph.cost.sum())
    with exit_on_sigterm(), Team() as team:
        team.grow_to(min(on_cpu, worthwhile) - 1)  # now, so that all import PyTorch at the same time
        machine = survey(device, workers, on_cpu)
        orders = Orders(ledger.store, graph.plans, wanted, retry, machine, job_log)
        team.set_to_work(orders, min(machine.n_workers, worthwhile) - 1)
        with Display(graph, pending, progress) as display:
            Worker(orders, graph, ledger, display.update).work()
