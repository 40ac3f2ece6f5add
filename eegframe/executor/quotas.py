"""The cores and memory that this process may use: the machine's, or less in a container or a Slurm job."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def count_cores() -> int:
    """Return the physical cores, or fewer if the CPU affinity, a quota or OMP_NUM_THREADS says so."""
    allowed = os.cpu_count() or 1
    if sys.platform == "linux":
        allowed = len(os.sched_getaffinity(0))
    limits = [allowed, psutil.cpu_count(logical=False), _variable("OMP_NUM_THREADS"), _variable("SLURM_CPUS_ON_NODE")]
    quotas = [*_group_limits("", "cpu.max"), *_group_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min(filter(None, [*limits, *(math.ceil(quota / period) for quota, period in quotas)]))


def memory_bytes() -> int:
    megabytes = _variable("SLURM_MEM_PER_NODE") or _variable("SLURM_MEM_PER_CPU") * _variable("SLURM_CPUS_ON_NODE")
    quotas = [*_group_limits("", "memory.max"), *_group_limits("memory", "memory.limit_in_bytes")]
    return min(filter(None, [psutil.virtual_memory().total, megabytes << 20, *(quota for (quota,) in quotas)]))


def _variable(name: str) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else 0


def _group_limits(controller: str, *files: str) -> Iterator[list[int]]:
    """Yield the numbers in these files, for this process's control group and those above it that set a limit.

    `controller` is "" for version 2 of control groups. No limit is written as `max` or -1.
    """
    for line in _OWN_GROUPS.read_text(encoding="utf-8").splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents) if controller in controllers.split(",") else ():
            with suppress(OSError):  # a container sees only the top
                words = [word for file in files for word in (_GROUPS / controller / folder / file).read_bytes().split()]
                if all(map(bytes.isdigit, words)):
                    yield list(map(int, words))
