"""The cores and the memory that this process may use."""

import ctypes
import functools
import math
import mmap
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")


def usable_cores() -> int:
    """Count the cores that affinity, a container's quota and thread variables leave us."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    # OpenMP takes a count for each level of nesting, outermost first.
    names = "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"
    settings = (os.environ.get(name, "").split(",")[0].strip() for name in names)
    limits = (int(setting) for setting in settings if setting.isdecimal() and int(setting))
    return math.ceil(min(cores, _cgroup_cores(), *limits))


def usable_memory() -> float:
    """Return the bytes that the machine, a container's limit and ``ulimit`` leave us."""
    return min(_physical_memory(), _cgroup_memory(), _spare_address_space())


def require_memory(n_bytes: float, cause: str) -> None:
    """Refuse a job that cannot fit. ``cause`` says what makes it large, and what to do."""
    if n_bytes > (usable := usable_memory()):
        raise ValueError(
            f"This needs about {n_bytes / 1e9:,.1f} GB of memory, but the process may use "
            f"{usable / 1e9:,.1f} GB. {cause}"
        )


def _physical_memory() -> int:
    if sys.platform == "win32":
        # MEMORYSTATUSEX is eight words long. The first holds its size, and the second the total.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return status[1]
    return os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE


def _spare_address_space() -> float:
    """Return what ``ulimit -v`` leaves. Loaded libraries alone may take a gigabyte of it."""
    if sys.platform != "linux":
        return math.inf
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return math.inf
    return limit - sum(_numbers(_PROCESS, ["statm"])[:1]) * mmap.PAGESIZE


@functools.cache
def _cgroup_cores() -> float:
    """Return the tightest quota, in cores. Version 2 spells no quota "max", and version 1 -1."""
    files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    quotas = (_numbers(group, files) for group in _cgroups("cpu"))
    return min((quota[0] / quota[1] for quota in quotas if len(quota) == 2), default=math.inf)


@functools.cache
def _cgroup_memory() -> float:
    files = "memory.max", "memory.limit_in_bytes"
    limits = (limit for group in _cgroups("memory") for limit in _numbers(group, files))
    return min(limits, default=math.inf)


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield the folder of our control group and of each above it, whose limits bind us too."""
    paths = {}
    for line in _read(_PROCESS / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _read(_PROCESS / "mountinfo").splitlines():
        _, _, _, root, mount, *_, kind, _, options = line.split(" ")
        if kind in paths and (kind == "cgroup2" or controller in options.split(",")):
            # A container mounts only its own branch of the tree.
            inside = paths[kind].is_relative_to(root)
            own = paths[kind].relative_to(root) if inside else PurePosixPath()
            yield from (Path(mount, group) for group in (own, *own.parents))


def _numbers(folder: Path, files: Iterable[str]) -> list[int]:
    words = (word for name in files for word in _read(folder / name).split())
    return [int(word) for word in words if word.isdecimal()]


def _read(path: Path) -> str:
    """Return one of the Linux kernel's files, or nothing if this system does not show it."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
