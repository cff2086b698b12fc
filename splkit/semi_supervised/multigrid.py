"""Solve a shifted Laplacian's systems in time proportional to its number of edges."""

import numpy as np

from splkit._jit.graphs import add_scaled, fill_dots, sweep_down, sweep_up
from splkit._jit.threads import Team
from splkit._typing import Matrix, Vector
from splkit.semi_supervised.laplacian import (
    BLOCK_WIDTH,
    Laplacian,
    Operator,
    blank_block,
    components,
    merged,
    sources,
)

_MOST_STEPS = 500
_LARGEST_INVERTED = 200


class Multigrid:
    """A Laplacian, and ever coarser ones in which each node merges with its strongest neighbour.

    A sweep over the edges removes the rough part of an error, and the next level the smooth part.
    Merging never crosses a bottleneck while a stronger edge remains, so a cluster that is nearly
    cut off, which is what stalls plain iteration, ends up as one node and is solved for exactly.
    """

    def __init__(self, laplacian: Laplacian) -> None:
        self.laplacian = laplacian
        graph, n_nodes = laplacian.graph, len(laplacian.shift)
        self._coarser: Multigrid | None = None
        self._inverse: Matrix | None = None
        if n_nodes <= _LARGEST_INVERTED:
            matrix = np.diag(laplacian.diagonal)
            matrix[sources(graph), graph.targets] = -graph.weights
            self._inverse = np.linalg.inv(matrix)
        elif len(graph.targets):
            self._groups = components(graph, strongest_only=True)
            coarse = merged(graph, self._groups)
            self._coarser = Multigrid(Laplacian(coarse, np.bincount(self._groups, laplacian.shift)))
            # Two visits to the next level keep the work linear only if it is much smaller.
            self._visits = 2 if 3 * len(coarse.targets) < len(graph.targets) else 1

    def solve(self, block: Matrix, tolerance: float, team: Team) -> Matrix:
        """Return the Laplacian's inverse times a block."""
        return conjugate_gradients(self.laplacian, self._cycle, block, tolerance, team)

    def _cycle(self, right: Matrix) -> Matrix:
        """Return a rough solution."""
        graph, diagonal = self.laplacian.graph, self.laplacian.diagonal
        if self._coarser is None:
            return right / diagonal[:, None] if self._inverse is None else self._inverse @ right
        guess, coarse = blank_block(len(right)), blank_block(len(self._coarser.laplacian.shift))
        coarse[:] = 0
        sweep_down(graph, diagonal, self._groups, right, guess, coarse)
        coarse = self._coarser._approximate(coarse, self._visits)
        sweep_up(graph, diagonal, self._groups, right, guess, coarse)
        return guess

    def _approximate(self, right: Matrix, steps: int) -> Matrix:
        if self._coarser is None:
            return self._cycle(right)
        return conjugate_gradients(self.laplacian, self._cycle, right, 0.0, Team(), steps)


def conjugate_gradients(
    operator: Operator,
    precondition: Operator,
    right: Matrix,
    tolerance: float,
    team: Team,
    most_steps: int = _MOST_STEPS,
) -> Matrix:
    """Solve ``operator(x) = right`` for a block, with a preconditioner that may be inexact.

    It stops when a step moves every column by under ``tolerance`` of its size, in energy norm.
    """
    solution, residual = blank_block(len(right)), blank_block(len(right))
    solution[:], residual[:] = 0, right
    energy, last = np.zeros(BLOCK_WIDTH), None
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


def _dots(one: Matrix, other: Matrix) -> Vector:
    dots = np.empty(BLOCK_WIDTH)
    fill_dots(one, other, dots)
    return dots
