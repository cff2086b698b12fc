"""Which solver a problem's size calls for, and when it is too large for the analytic one."""

from splkit._machine import require_memory

SOLVERS = ("auto", "dense", "sparse")
MOST_CENTRES = 1000
"""Up to this many rows, each is a centre: the dense solver."""

_FEWEST_CENTRES, _MOST_CELLS = 256, 80_000_000


def count_centres(solver: str, n_rows: int) -> int:
    """Return how many rows get a Gaussian: all, or a sample that fits in memory."""
    if solver == "dense":
        return n_rows
    return min(n_rows, MOST_CENTRES, max(_FEWEST_CENTRES, _MOST_CELLS // n_rows))


def require_room(n_rows: int, n_matrices: int) -> None:
    """Refuse to build square matrices that would not fit in memory."""
    require_memory(
        8 * n_matrices * n_rows**2,
        f"solver='dense' forms square matrices of all {n_rows:,} distinct rows. "
        "Use solver='sparse', which forms none.",
    )
