"""Small numerical routines that several learners use."""

from collections.abc import Callable
from typing import Any

import numpy as np

from splkit._jit.threads import Team
from splkit._typing import Matrix

_CACHED_CELLS, _WIDE = 2**17, 2**12  # Wider rows still go 32 at a time, to fill the engine's tiles.


def softmax(logits: Matrix, axis: int = 1) -> Matrix:
    """Normalise logits into probabilities, none of which is zero or denormal."""
    odds = np.exp(np.maximum(logits - logits.max(axis=axis, keepdims=True), -600))
    return odds / odds.sum(axis=axis, keepdims=True)


def bisect(too_high: Callable[[Any], Any], low: Any, high: Any, halvings: int) -> Any:
    """Return where ``too_high`` turns true, or the nearer end. Arrays search element by element."""
    for _ in range(halvings):
        middle = (low + high) / 2
        over = too_high(middle)
        low, high = np.where(over, low, middle), np.where(over, middle, high)
    return (low + high) / 2


def batches(n_rows: int, width: int, cells: int = 2**22) -> list[slice]:
    """Cut rows that each need ``width`` cells of scratch space into runs that need ``cells``."""
    step = max(cells // width, 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def in_parts(task: Callable[[slice], Any], shape: tuple[int, ...], team: Team) -> Any:
    """Stack the results for slices of a matrix's rows, each small enough to stay in cache."""
    return np.concatenate(team.map(task, batches(shape[0], min(shape[1], _WIDE), _CACHED_CELLS)))
