"""The arithmetic that a network runs in."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def computing_at(precision: str, device: str | torch.device) -> Iterator[None]:
    """Run networks in `float32`, `tf32` or `bfloat16`, with cuDNN's repeatable algorithms.

    `float32` turns TF32 off, which PyTorch leaves on in cuDNN. `tf32` equals `float32` on a CPU. `bfloat16` is
    autocast: weights stay in float32.
    """
    products = {"float32": "ieee", "tf32": "tf32", "bfloat16": "ieee"}[precision]
    cudnn = torch.backends.cudnn
    backends = (torch.backends.cuda.matmul, cudnn.conv, cudnn.rnn)  # type: ignore[attr-defined]
    settings = [(cudnn, "deterministic", True), *((backend, "fp32_precision", products) for backend in backends)]
    before = [(owner, name, getattr(owner, name)) for owner, name, _ in settings]
    try:
        for setting in settings:
            setattr(*setting)
        # Autocast's cache would keep each weight's first value, however training changes it.
        with torch.autocast(torch.device(device).type, torch.bfloat16, precision == "bfloat16", cache_enabled=False):
            yield
    finally:
        for setting in before:
            setattr(*setting)
