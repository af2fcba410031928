"""The cores and memory that this process may use, inside a container too."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_ROOT = Path("/")


def usable_cores(root: Path = _ROOT) -> int:
    """The cores in the process's affinity mask, capped by its control groups' CPU quotas."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [cores or 1]
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        limits = _cgroup_numbers(root, "cpu", files)
        quotas += [math.ceil(quota / period) for quota, period in limits if quota > 0]
    return min(quotas)


def free_memory(root: Path = _ROOT) -> int:
    """Bytes that the process and its children can still take."""
    free = [int(psutil.virtual_memory().available)]
    # A group's usage counts the page cache, which gives way, so our own memory stands in for it.
    own = psutil.Process().memory_info().rss
    for files in (["memory.max"], ["memory.limit_in_bytes"]):
        free += [limit - own for (limit,) in _cgroup_numbers(root, "memory", files)]
    return max(min(free), 0)


def _cgroup_numbers(root: Path, controller: str, files: list[str]) -> Iterator[list[int]]:
    """The numbers in these files, for each group round the process that sets a limit in them."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            mount, group = root / "sys/fs/cgroup" / controllers, Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # No limit reads "max".
                    text = " ".join((mount / folder / file).read_text() for file in files)
                    yield [int(word) for word in text.split()]
