"""More workers on this machine.

Each is a fresh interpreter that runs this module. Unlike with `multiprocessing`, the caller's script is not run again,
so it needs no main guard. A worker stops when its standard input closes, so none outlives the process that started it.
"""

import gc
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import IO, Self

from eegframe.errors import InputError
from eegframe.executor.graph import Graph
from eegframe.executor.worker import Orders, Worker
from eegframe.store.files import writing_to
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


class Team:
    """Workers beside this process, for as long as the `with` block lasts."""

    def __init__(self) -> None:
        self._processes: list[tuple[subprocess.Popen[bytes], IO[bytes]]] = []

    def __enter__(self) -> Self:
        return self

    def grow_to(self, count: int) -> None:
        """Start workers, which import PyTorch while they wait for orders."""
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        command = [sys.executable, "-P", "-m", __name__]
        while len(self._processes) < count:
            # In a group of its own it does not hear Ctrl-C, which this process passes on by closing the pipe.
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2, env=environment, process_group=0)
            assert process.stdin is not None
            self._processes.append((process, process.stdin))

    def set_to_work(self, orders: Orders, count: int) -> None:
        """Give orders to `count` workers, and send any others away."""
        self.grow_to(count)
        for number, (_, pipe) in enumerate(self._processes, start=1):
            with suppress(BrokenPipeError):
                if number > count:
                    pipe.close()
                    continue
                pickle.dump((orders, number), pipe)
                pipe.flush()

    def __exit__(self, *_: object) -> None:
        for _process, pipe in self._processes:
            with suppress(BrokenPipeError):
                pipe.close()
        for process, _pipe in self._processes:
            if process.wait() == -signal.SIGKILL:
                logging.getLogger("eegframe").warning(
                    "A worker was killed and its tasks were left to the others. If memory ran out, lower --workers."
                )


def _serve() -> None:
    received: SimpleQueue[tuple[Orders, int]] = SimpleQueue()
    workers: list[Worker] = []

    def listen() -> None:
        try:
            with os.fdopen(0, "rb", closefd=False) as pipe:
                received.put(pickle.load(pipe))
                pipe.read()
            for worker in workers:
                worker.recorder.lock.acquire()  # for good: the other thread must claim nothing more
                worker.recorder.close()
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    gc.set_threshold(100_000)  # as in the `eegframe` program
    import torch  # noqa: F401  (before it claims work that would wait for this)

    orders, number = received.get()
    if gpus := orders.machine.gpus:  # CUDA reads this on first use
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[number % len(gpus)]
    # The parent meets a full disk too, and reports it.
    with suppress(InputError), writing_to(orders.store.root), exit_on_sigterm():
        workers.append(Worker(orders, Graph(orders.plans), Ledger(orders.store)))
        workers[0].work()
    os._exit(0)  # the parent is waiting, and PyTorch is slow to unload


if __name__ == "__main__":
    _serve()
