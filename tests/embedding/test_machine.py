"""The cores and memory that a process may use, read from imitations of each kind of system."""

import ctypes
import os
import sys
from types import SimpleNamespace

import pytest

from splkit import _machine
from splkit._jit.threads import Team
from splkit._machine import require_memory, usable_cores, usable_memory
from tests.embedding.processes import run_python

GIB = 2**30
VERSION_1 = ["/ {}/cpu rw - cgroup cgroup rw,cpu,cpuacct", "/ {}/mem rw - cgroup cgroup rw,memory"]
VERSION_2 = ["/ {} rw shared:4 - cgroup2 cgroup2 rw"]


def version_1(group, quota=200_000, memory=GIB):
    return {
        f"cpu/{group}/cpu.cfs_quota_us": quota,
        f"cpu/{group}/cpu.cfs_period_us": 100_000,
        f"mem/{group}/memory.limit_in_bytes": memory,
    }


def version_2(group, quota=200_000, memory=GIB):
    return {f"{group}/cpu.max": f"{quota} 100000", f"{group}/memory.max": memory}


# Each allows two cores and a gibibyte. It lists our groups, the mounts, and the files in those.
SYSTEMS = {
    "version 2, in a container": ("0::/", VERSION_2, version_2(".")),
    "version 2, a service": ("0::/a/b:c", VERSION_2, version_2("a/b:c") | version_2("z", 1, 1)),
    "version 2, limited from above": (
        "0::/a/b/c",
        VERSION_2,
        version_2("a") | version_2("a/b", 800_000, 8 * GIB) | version_2("a/b/c", "max", "max"),
    ),
    "version 2, a core and a half": ("0::/", VERSION_2, version_2(".", 150_000)),
    "version 1, beside an empty version 2": (
        "5:cpuset:/z\n4:cpu,cpuacct:/a\n3:memory:/a/b\n0::/",
        VERSION_1 + VERSION_2,
        version_1("a") | version_1(".", -1, 2**63 - 4096) | version_1("z", 1, 1),
    ),
    "version 1, inside a container's branch": (
        "4:cpu,cpuacct:/docker/1f/job\n3:memory:/docker/1f/job",
        ["/docker/1f" + mount[1:] for mount in VERSION_1],
        version_1("job"),
    ),
}


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A machine of 64 cores and 256 GiB, whose files about the process are in a folder."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(_machine, "_physical_memory", lambda: 256 * GIB)
    monkeypatch.setattr(_machine, "_spare_address_space", lambda: 256 * GIB)
    monkeypatch.setattr(_machine, "_PROCESS", tmp_path)
    for name in ("_cgroup_cores", "_cgroup_memory"):
        monkeypatch.setattr(_machine, name, getattr(_machine, name).__wrapped__)
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file names")
@pytest.mark.parametrize(("groups", "mounts", "files"), SYSTEMS.values(), ids=SYSTEMS)
def test_a_control_groups_limits_are_found(host, groups, mounts, files):
    assert (usable_cores(), usable_memory()) == (64, 256 * GIB)
    (host / "cgroup").write_text(groups + "\n")
    mounts = ["/ / rw - ext4 /dev/vda rw", *(mount.format(host / "fs") for mount in mounts)]
    (host / "mountinfo").write_text("".join(f"36 27 0:32 {mount}\n" for mount in mounts))
    for name, value in files.items():
        (host / "fs" / name).parent.mkdir(parents=True, exist_ok=True)
        (host / "fs" / name).write_text(f"{value}\n")
    assert (Team(None).size, usable_memory()) == (2, GIB)


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
@pytest.mark.parametrize(
    ("setting", "cores"),
    [("1", 1), ("1 ", 1), ("4,2", 4), (" 3 , 1", 3), ("99", 64), ("", 64), ("0", 64), ("x", 64)],
)
def test_a_thread_limit_is_honoured(host, variable, setting, cores, monkeypatch):
    monkeypatch.setenv(variable, setting)
    assert usable_cores() == Team(None).size == cores


def test_windows_is_asked_for_its_memory(monkeypatch):
    class Status(ctypes.Structure):
        _fields_ = (
            ("length", ctypes.c_uint32),
            ("load", ctypes.c_uint32),
            ("total_physical", ctypes.c_uint64),
            ("others", ctypes.c_uint64 * 6),
        )

    def fill(buffer):
        status = Status.from_buffer(buffer)
        assert status.length == ctypes.sizeof(Status)
        status.total_physical = 96 * GIB

    windll = SimpleNamespace(kernel32=SimpleNamespace(GlobalMemoryStatusEx=fill))
    monkeypatch.setattr(ctypes, "windll", windll, raising=False)
    monkeypatch.setattr(_machine, "sys", SimpleNamespace(platform="win32"))
    assert _machine._physical_memory() == 96 * GIB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_what_ulimit_leaves_can_be_allocated_and_no_more():
    program = """
        import mmap, resource
        from splkit._machine import usable_memory

        with open("/proc/self/statm") as sizes:
            limit = int(sizes.read().split()[0]) * mmap.PAGESIZE + 2**28
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        for share in (0.9, 1.1):
            try:
                mmap.mmap(-1, int(share * usable_memory())).close()
                print("fits")
            except OSError:
                print("fails")
    """
    assert run_python(program).split() == ["fits", "fails"]


def test_a_refusal_gives_both_sizes_and_the_cause(host):
    require_memory(256 * GIB, "It just fits.")
    with pytest.raises(ValueError, match=r"1,200.0 GB of memory, .* 274.9 GB\. Use fewer rows\."):
        require_memory(1.2e12, "Use fewer rows.")
