"""The code behind each runner of the task table. It is imported on first use, as most of it needs PyTorch."""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import NamedTuple

from eegframe.executor.batch import Context, Outcome, Task

GPU_STACK = 32


class Runner(NamedTuple):
    """A function in this package, and the most tasks that it takes at once.

    Small networks gain little from threads, so they keep to one, and their results never depend on the workers.
    `stack` is how many of a batch's tasks a GPU trains as one model, if it does.
    """

    function: str
    on_cpu: int
    on_gpu: int
    threaded: bool = True
    stack: int | None = None


RUNNERS = {
    "prepare": Runner("preparing:prepare_recording", 64, 64),
    "embed": Runner("embedding:embed_recording", 256, 256),
    "probe": Runner("probing:fit", 512, 512),
    "train": Runner("training:fit", 1, 1),
    "train_small": Runner("training:fit_stacked", 1, 128, threaded=False, stack=GPU_STACK),
    "tune": Runner("training:tune", 64, 64),
    "score_probe": Runner("probing:score", 512, 512),
    "score_network": Runner("training:score", 64, 64),
    "score_small": Runner("training:score", 64, 64, threaded=False),
    "compare": Runner("comparing:compare_montages", 16, 16),
}


def run_batch(runner: str, tasks: list[Task], context: Context) -> Iterator[Outcome]:
    """Run tasks of one batch key, and yield an outcome for each as it ends."""
    yield from resolve_name(f"{__package__}.{RUNNERS[runner].function}")(tasks, context)


def batch_limit(runner: str, device: str) -> int:
    return RUNNERS[runner].on_gpu if device.startswith("cuda") else RUNNERS[runner].on_cpu
