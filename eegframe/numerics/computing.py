"""Set the floating-point precision that PyTorch computes at, and recognise a device that is full."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch

from eegframe.errors import InputError

_BACKENDS: Any = torch.backends
_MATMUL_LEVELS = {"tf32": "high", "bf16": "medium"}


class _Switches(NamedTuple):
    """PyTorch's global precision settings.

    It has two interfaces to them. Setting `fp32_precision` makes the older getters raise, and networks still call
    those, if only through `cudnn.flags`. The older setters keep both in step. So this reads the newer, which never
    raise, and writes the older.
    """

    deterministic: bool
    cpu_matmul: str
    cuda_fallback: str  # for operations that the two flags below do not cover
    tf32_matmul: bool
    tf32_cudnn: bool

    @classmethod
    def current(cls) -> _Switches:
        cudnn = _BACKENDS.cudnn
        cpu_matmul = _MATMUL_LEVELS.get(_BACKENDS.mkldnn.matmul.fp32_precision, "highest")
        tf32 = (each.fp32_precision == "tf32" for each in (_BACKENDS.cuda.matmul, cudnn.conv))
        return cls(cudnn.deterministic, cpu_matmul, cudnn.fp32_precision, *tf32)

    def apply(self) -> None:
        cudnn = _BACKENDS.cudnn
        with warnings.catch_warnings(action="ignore"):  # PyTorch 2.9 recommends the newer interface
            cudnn.deterministic, cudnn.fp32_precision = self.deterministic, self.cuda_fallback
            torch.set_float32_matmul_precision(self.cpu_matmul)
            if self.cpu_matmul == "highest":  # the other levels have turned TF32 on already
                _BACKENDS.cuda.matmul.allow_tf32 = self.tf32_matmul
            cudnn.allow_tf32 = self.tf32_cudnn


@contextmanager
def computing_at(precision: str, device: str | torch.device) -> Iterator[None]:
    """Run networks in `float32`, `tf32` or `bfloat16`, with cuDNN's repeatable algorithms.

    `float32` turns TF32 off, which PyTorch leaves on in cuDNN. `tf32` equals `float32` on a CPU. `bfloat16` is
    autocast: weights stay in float32.
    """
    before, tf32 = _Switches.current(), precision == "tf32"
    try:
        _Switches(True, "highest", "ieee", tf32, tf32).apply()
        # Autocast's cache would keep each weight's first value, however training changes it.
        with torch.autocast(torch.device(device).type, torch.bfloat16, precision == "bfloat16", cache_enabled=False):
            yield
    finally:
        before.apply()


# PyTorch raises its own class only for its allocator. The CUDA runtime and libraries allocate for themselves too.
_MESSAGES = ("CUDA error: out of memory", "_ALLOC_FAILED")


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or any(text in str(error) for text in _MESSAGES)


def chosen_device(asked: str) -> str:
    """Return `cpu` or `cuda` for work in this process. `auto` takes a GPU if there is one."""
    if asked not in ("auto", "cpu", "cuda"):
        raise InputError(f"There is no device {asked!r}. Choose from: auto, cpu, cuda.")
    has_gpu = asked != "cpu" and torch.cuda.is_available()
    if asked == "cuda" and not has_gpu:
        raise InputError("PyTorch finds no GPU. Use `--device cpu`.")
    return "cuda" if has_gpu else "cpu"
