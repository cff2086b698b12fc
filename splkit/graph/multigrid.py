"""Solve a shifted Laplacian's systems in time proportional to its number of edges.

Blocks here are float32, which is ample for solutions that are wanted to three or four digits.
"""

import numpy as np

from splkit._jit.graphs import add_dots, add_scaled, sweep_down, sweep_up
from splkit._jit.threads import Team
from splkit._typing import Reals
from splkit.graph.laplacian import Laplacian, Operator, blank_block, merged, sources

_MOST_STEPS = 100
_LARGEST_INVERTED = 120


class Multigrid:
    """A Laplacian, and ever coarser ones in which each node merges with its strongest neighbour.

    A sweep over the edges removes the rough part of an error, and the next level the smooth part.
    Merging never crosses a bottleneck while a stronger edge remains, so a cluster that is nearly
    cut off, which is what stalls plain iteration, ends up as one node and is solved for exactly.
    If ``dense``, the whole matrix is inverted at once.
    """

    def __init__(self, laplacian: Laplacian, dense: bool = False) -> None:
        self.laplacian, self._smoother = laplacian, laplacian.smoother()
        graph, groups = laplacian.graph, self._smoother.groups
        self._coarser: Multigrid | None = None
        self._inverse: Reals | None = None
        if dense or len(groups) <= _LARGEST_INVERTED:
            matrix = np.diag(1 / self._smoother.inverse_diagonal)
            matrix[sources(graph), graph.targets] = -graph.weights
            self._inverse = np.linalg.inv(matrix).astype(np.float32)
        elif len(graph.targets):
            coarse, shift = merged(graph, groups), np.bincount(groups, laplacian.shift)
            self._coarser = Multigrid(Laplacian(coarse, shift.astype(np.float64)))
            # Two visits to the next level keep the work linear only if it is much smaller.
            self._visits = 2 if 3 * len(coarse.targets) < len(graph.targets) else 1

    def solve(self, block: Reals, tolerance: float, team: Team) -> Reals:
        """Return the Laplacian's inverse times a block."""
        return conjugate_gradients(self.laplacian, self._cycle, block, tolerance, team)

    def _cycle(self, right: Reals) -> Reals:
        """Return a rough solution."""
        if self._inverse is not None:
            return self._inverse @ right
        if self._coarser is None:  # There are no edges.
            return (right * self._smoother.inverse_diagonal[:, None]).astype(np.float32)
        guess = blank_block(len(right), np.float32)
        coarse = blank_block(len(self._coarser.laplacian.shift), np.float32)
        coarse[:] = 0
        sweep_down(self._smoother, right, guess, coarse)
        sweep_up(self._smoother, right, guess, self._coarser.approximate(coarse, self._visits))
        return guess

    def approximate(self, right: Reals, steps: int) -> Reals:
        """Return the solution after only a few steps."""
        if self._coarser is None:
            return self._cycle(right)
        return conjugate_gradients(self.laplacian, self._cycle, right, 0.0, Team(), steps)


def conjugate_gradients(
    operator: Operator,
    precondition: Operator,
    right: Reals,
    tolerance: float,
    team: Team,
    most_steps: int = _MOST_STEPS,
) -> Reals:
    """Solve ``operator(x) = right`` for a block, with a preconditioner that may be inexact.

    It stops when a step moves every column by under ``tolerance`` of its size, in energy norm.
    """
    solution, residual = (blank_block(len(right), np.float32) for _ in range(2))
    solution[:], residual[:] = 0, right
    energy, last = np.zeros(right.shape[1]), None
    for _ in range(most_steps):
        team.checkpoint()
        direction = precondition(residual)
        if last is not None:
            earlier, image, curvature = last
            add_scaled(direction, -_dots(direction, image) / curvature, earlier)
        image = operator(direction)
        curvature, slope = _dots(direction, image), _dots(direction, residual)
        curvature[curvature <= 0] = np.inf  # A column of zeros stays as it is.
        length = slope / curvature
        add_scaled(solution, length, direction)
        energy += length * slope
        if (length * slope <= tolerance**2 * energy).all():
            break
        add_scaled(residual, -length, image)
        last = direction, image, curvature
    return solution


def _dots(one: Reals, other: Reals) -> Reals:
    dots = np.zeros(one.shape[1], np.float32)
    add_dots(one, other, dots)
    return dots
