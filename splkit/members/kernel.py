"""The analytic solution: a Gaussian on each centre, and a penalty that is factorised once."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, cast

import numpy as np

from splkit._estimator.numerics import batches
from splkit._estimator.sparse import Features
from splkit._estimator.stored import Shape, Within, require, stored
from splkit._jit.threads import Team
from splkit._jit.tiles import RBF, Kernel
from splkit._typing import Matrix, Vector
from splkit.geometry.density import gaussians
from splkit.geometry.expansion import STEEPEST, Expansion
from splkit.graph.laplacian import Operator, by_blocks
from splkit.graph.neighbors import NeighborGraph, ScaledRows
from splkit.members.base import Fit, Scores, Targets
from splkit.members.cholesky import Cholesky
from splkit.members.graph import GraphFunction
from splkit.members.ridge import Strength, solve_ridge

_PANEL = 64
_JITTERS = (1, 1e2, 1e4, 1e6, 1e8)  # In rounding errors of the trace. Hard inputs need the third.
_REACH = 2.0  # In widths. Beyond it a Gaussian has faded, and says nothing about the class.


@stored("gaussian sum")
class GaussianSum(NamedTuple):
    """A sum of Gaussians. Its centres are the first training points, which the graph holds."""

    gammas: Annotated[Vector, Shape("n_centres"), Within(0, STEEPEST)]
    coefficients: Annotated[Scores, Shape("n_classes", "n_centres")]
    intercept: Annotated[Scores, Shape("n_classes")]

    def on(self, points: Matrix) -> Expansion:
        centres = points[: len(self.gammas)]
        return Expansion(Kernel(RBF), centres, self.coefficients, self.intercept, self.gammas)

    def check(self, graph: ScaledRows) -> None:
        require(0 < len(self.gammas) <= len(graph.rows), "gammas", "belong to the first few rows")


@stored("local gaussians")
@dataclass(frozen=True)
class LocalGaussians(GraphFunction):
    """Gaussians on a graph's first points. A row beyond their reach copies its nearest point."""

    reach: Annotated[Vector, Shape("n_points"), Within(0, np.inf)]
    """How far from each point the sum can be trusted."""
    gaussians: GaussianSum

    def __call__(self, X: Features, team: Team) -> Matrix:
        points, near = self.graph.locate(X, team)
        nearest, distances = near.nearest[:, 0], np.sqrt(near.squared[:, 0])
        copied = (distances >= self.reach[nearest]) | (distances == 0)
        return np.where(copied[:, None], self.scores[nearest], self.expansion(points, team))

    @cached_property
    def expansion(self) -> Expansion:
        return self.gaussians.on(self.graph.points)

    def _check_loaded(self) -> None:
        self.gaussians.check(self.graph)


class KernelMember:
    """Functions ``f = Ka`` under the penalty ``aᵀGa``, with ``G = Kᵀ roughness K + ambient``.

    The centres are the first ``n_centres`` points, and ``K[i, j]`` has the width of centre ``j``.
    ``ambient`` is ``ridge · I + native · K``, taken among the centres, so ``native`` weighs the
    kernel's own norm. ``roughness`` acts on the graph's nodes.
    """

    def __init__(
        self,
        graph: NeighborGraph,
        widths: Vector,
        n_centres: int,
        roughness: Operator,
        team: Team,
        *,
        ridge: float = 0.0,
        native: float = 0.0,
    ) -> None:
        self._graph, self._widths = graph, widths
        points, roughness = graph.points, graph.on_points(roughness)
        self._basis = gaussians(points[:n_centres], widths[:n_centres])
        gram = self._basis(points, team)
        self._factor = _factorise(penalty_matrix(gram, roughness, ridge, native, team), team)

    def fit(self, targets: Targets, team: Team) -> Fit:
        """Solve by least squares. A row with no path to a label copies the nearest row with one."""
        graph, points = self._graph, self._graph.points
        features = self._factor.forward(self._basis(points[targets.rows], team).T).T
        weights, intercept, held_out, _ = solve_ridge(
            features, targets.centred, Strength(), targets
        )
        coefficients = np.ascontiguousarray(self._factor.backward(weights).T)
        total = GaussianSum(cast(Vector, self._basis.gammas), coefficients, intercept)
        sources = graph.nearest_reached(targets.rows, team)
        scores = total.on(points)(points, team)[sources]
        reach = np.where(sources == np.arange(len(points)), _REACH * self._widths, 0)
        return Fit(LocalGaussians(scores, graph.scaled, reach, total), held_out, scores)


def penalty_matrix(
    gram: Matrix, roughness: Operator, ridge: float, native: float, team: Team
) -> Matrix:
    """Return ``G``. Only its lower triangle is filled in."""
    size = gram.shape[1]
    matrix = np.zeros((size, size))
    for panel in batches(size, 1, _PANEL):
        rough = by_blocks(roughness, gram[:, panel], team, np.float64)
        # By rows, so that fresh memory is touched a little at a time and Ctrl-C is heard.
        done = slice(panel.stop)
        matrix[panel, done] = rough.T @ gram[:, done] + native * gram[:size][panel, done]
    matrix.flat[:: size + 1] += ridge
    return matrix


def _factorise(matrix: Matrix, team: Team) -> Cholesky:
    """Factorise a penalty, adding to its diagonal no more than rounding could have taken away.

    Gaussians that overlap are dependent to within rounding, so some jitter is always needed.
    """
    rounding = max(np.finfo(float).eps * np.abs(matrix.diagonal()).sum(), np.finfo(float).tiny)
    for jitter in _JITTERS:
        attempt = np.empty_like(matrix)
        for rows in batches(*matrix.shape):
            team.checkpoint()
            attempt[rows] = matrix[rows]
        attempt.flat[:: len(matrix) + 1] += jitter * rounding
        with contextlib.suppress(np.linalg.LinAlgError):
            return Cholesky(attempt, team)
    raise ValueError("The penalty is not positive definite. Rescale X, or use wider Gaussians.")
