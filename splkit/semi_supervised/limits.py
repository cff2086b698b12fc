"""Which solver a problem's size calls for, and when it is too large for the analytic one."""

import os
from pathlib import Path

SOLVERS = ("auto", "dense", "sparse")
MOST_CENTRES = 1000
"""Up to this many rows, each is a centre: the dense solver."""

_FEWEST_CENTRES, _MOST_CELLS = 256, 80_000_000
_ASSUMED_BYTES = 8e9


def is_dense(solver: str, n_rows: int) -> bool:
    return solver == "dense" or (solver == "auto" and n_rows <= MOST_CENTRES)


def count_centres(solver: str, n_rows: int) -> int:
    """Return how many rows get a Gaussian: all, or a sample that fits in memory."""
    if is_dense(solver, n_rows):
        return n_rows
    return min(n_rows, MOST_CENTRES, max(_FEWEST_CENTRES, _MOST_CELLS // n_rows))


def require_room(n_rows: int, n_matrices: int) -> None:
    """Refuse to build square matrices that would not fit in memory."""
    needed, room = 8 * n_matrices * n_rows**2, _memory()
    if needed > room:
        raise ValueError(
            f"solver='dense' needs about {needed / 1e9:,.0f} GB for {n_rows:,} distinct rows, and "
            f"there are {room / 1e9:.0f} GB. Use solver='sparse', which forms no n × n matrix."
        )


def _memory() -> float:
    """Return the bytes that the machine has or, in a container, that it allows."""
    try:
        machine = float(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    except (AttributeError, ValueError, OSError):
        machine = _ASSUMED_BYTES
    try:
        return min(machine, float(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):  # No control group, or a limit of "max".
        return machine
