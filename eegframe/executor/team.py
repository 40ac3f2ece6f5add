"""More workers on this machine.

Each is a fresh interpreter that runs this module. Unlike with `multiprocessing`, the caller's script is not run again,
so it needs no main guard. A worker stops when its standard input closes, so none outlives the process that started it.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from eegframe.errors import InputError
from eegframe.executor.graph import Graph
from eegframe.executor.worker import Orders, Worker
from eegframe.store.files import delete, unique_name, writing_to
from eegframe.store.ledger import Ledger


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Let a scheduler's SIGTERM unwind the stack, so that what is finished is committed."""
    ours = threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if ours:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def more_workers(orders: Orders, count: int) -> Iterator[None]:
    """Run `count` workers beside this process for as long as the block lasts."""
    processes: list[subprocess.Popen[bytes]] = []
    try:
        for number in range(1, count + 1):
            processes.append(_start(orders, number))
        yield
    finally:
        for process in processes:
            assert process.stdin is not None
            with suppress(BrokenPipeError):
                process.stdin.close()
        for process in processes:
            if process.wait() == -signal.SIGKILL:
                logging.getLogger("eegframe").warning(
                    "A worker was killed and its tasks were left to the others. If memory ran out, lower --workers."
                )


def _start(orders: Orders, number: int) -> subprocess.Popen[bytes]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    if gpus := orders.machine.gpus:
        environment["CUDA_VISIBLE_DEVICES"] = gpus[number % len(gpus)]
    # A file, because writing large orders to the pipe would wait for the new interpreter to start.
    path = orders.store.staging / unique_name()
    path.write_bytes(pickle.dumps(orders))
    # In a group of its own, it does not hear Ctrl-C, which this process passes on by closing the pipe.
    command = [sys.executable, "-P", "-m", __name__, str(path)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2, env=environment, process_group=0)


def _serve(orders: Orders) -> None:
    workers: list[Worker] = []

    def stop_with_the_parent() -> None:
        os.read(0, 1)
        try:
            for worker in workers:
                worker.recorder.lock.acquire()  # for good: the other thread must claim nothing more
                worker.recorder.close()
        finally:
            os._exit(0)

    threading.Thread(target=stop_with_the_parent, daemon=True).start()
    import torch  # noqa: F401  (before it claims work that would wait for this)

    # The parent meets a full disk too, and reports it.
    with suppress(InputError), writing_to(orders.store.root), exit_on_sigterm():
        workers.append(Worker(orders, Graph(orders.plans), Ledger(orders.store)))
        workers[0].work()
    os._exit(0)  # the parent is waiting, and PyTorch is slow to unload


if __name__ == "__main__":
    pickled = Path(sys.argv[1]).read_bytes()
    delete(Path(sys.argv[1]))
    _serve(pickle.loads(pickled))
