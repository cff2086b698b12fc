"""Small numerical routines that several learners use."""

from collections.abc import Callable
from typing import Any

import numpy as np

from splkit._jit.threads import Team
from splkit._typing import Matrix, Vector

_CACHED_CELLS, _WIDE = 2**17, 2**12  # Wider rows still go 32 at a time, to fill the engine's tiles.
_MOST_STEPS, _REMEMBERED_STEPS = 200, 12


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


def minimise(
    objective: Callable[[Vector], tuple[float, Vector]],
    point: Vector,
    precondition: Callable[[Vector], Vector] = np.positive,
) -> Vector:
    """Descend from ``point`` by L-BFGS. The objective returns its value and its gradient.

    The objective is a negative log-probability, so the tolerance is absolute: the search ends when
    a step promises to gain under 0.001, plus a millionth for each parameter.

    ``precondition`` multiplies by a guess at the inverse Hessian, which saves steps.
    """
    value, gradient = objective(point)
    history: list[tuple[Vector, Vector, float]] = []
    for _ in range(_MOST_STEPS):
        step, parts = -gradient, []
        for moved, change, curvature in reversed(history):
            parts.append(moved @ step / curvature)
            step = step - parts[-1] * change
        step = precondition(step)
        if history:
            step *= history[-1][2] / (history[-1][1] @ precondition(history[-1][1]))
        for (moved, change, curvature), part in zip(history, reversed(parts), strict=True):
            step += (part - change @ step / curvature) * moved
        if not -step @ gradient > 1e-3 + 1e-6 * len(point):
            break
        step /= max(1.0, np.abs(step).max())
        while (trial := objective(point + step))[0] > value + 1e-4 * (step @ gradient):
            step /= 2
        if (curvature := float(step @ (trial[1] - gradient))) > 0:
            history = [*history[1 - _REMEMBERED_STEPS :], (step, trial[1] - gradient, curvature)]
        point, (value, gradient) = point + step, trial
    return point


def batches(n_rows: int, width: int, cells: int = 2**22) -> list[slice]:
    """Cut rows that each need ``width`` cells of scratch space into runs that need ``cells``."""
    step = max(cells // width, 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def in_parts(task: Callable[[slice], Any], shape: tuple[int, ...], team: Team) -> Any:
    """Stack the results for slices of a matrix's rows, each small enough to stay in cache."""
    return np.concatenate(team.map(task, batches(shape[0], min(shape[1], _WIDE), _CACHED_CELLS)))
