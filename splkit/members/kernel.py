"""The analytic solution: a Gaussian on each centre, and a penalty that is factorised once."""

from dataclasses import replace

import numpy as np

from splkit._estimator.numerics import batches
from splkit._jit.threads import Team
from splkit._typing import Matrix, Vector
from splkit.geometry.density import gaussians
from splkit.graph.laplacian import Operator, by_blocks
from splkit.members.base import KernelScorer, Problem
from splkit.members.cholesky import Cholesky
from splkit.members.ridge import Strength, solve_ridge

_PANEL = 64
_REACH = 2.0  # In widths. Beyond it a Gaussian has faded, and says nothing about the class.


class KernelSpace:
    """Functions ``f = Ka + b`` under the penalty ``aᵀGa``, with ``G = Kᵀ roughness K + ambient``.

    The centres are the first ``n_centres`` points, and ``K[i, j]`` has the width of centre ``j``.
    ``ambient`` is ``ridge · I + native · K``, taken among the centres. Given ``mass``, ``Ka`` is
    held to ``massᵀKa = 0`` and ``smoothing`` sets the penalty's weight; otherwise ``b`` is zero
    and the weight is 1.
    """

    def __init__(
        self,
        points: Matrix,
        widths: Vector,
        n_centres: int,
        roughness: Operator,
        team: Team,
        *,
        ridge: float = 0.0,
        native: float = 0.0,
        mass: Vector | None = None,
        smoothing: float = 1.0,
    ) -> None:
        self.points, self.widths, self._smoothing = points, widths, smoothing
        self._basis = gaussians(points[:n_centres], widths[:n_centres])
        gram = self._basis(points, team)
        # Fewer centres need larger coefficients to make the same function.
        ridge *= n_centres / len(points)
        self._factor = _factorise(penalty_matrix(gram, roughness, ridge, native, team), team)
        self._mean = None
        if mass is not None:
            mean = self._factor.forward((mass @ gram)[:, None])[:, 0]
            self._mean = mean / np.linalg.norm(mean)

    def fit(self, problem: Problem, team: Team) -> KernelScorer:
        """Return the function that minimises the squared error on the labels plus the penalty."""
        features = self._factor.forward(self._basis(self.points[problem.nodes], team).T).T
        strength = Strength()
        if self._mean is not None:
            features -= np.outer(features @ self._mean, self._mean)
            strength = Strength.relative(self._smoothing, features)
        weights, intercept, left_out = solve_ridge(features, problem.targets, strength)
        coefficients = np.ascontiguousarray(self._factor.backward(weights).T)
        function = replace(self._basis, coefficients=coefficients, intercept=intercept)
        return KernelScorer(function(self.points, team), left_out, function, _REACH * self.widths)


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
    """Gaussians that overlap are dependent to within rounding: add the least that mends that."""
    jitter = max(np.finfo(float).eps * np.abs(matrix.diagonal()).sum(), np.finfo(float).tiny)
    while True:
        attempt = np.empty_like(matrix)
        for rows in batches(*matrix.shape):
            team.checkpoint()
            attempt[rows] = matrix[rows]
        attempt.flat[:: len(matrix) + 1] += jitter
        try:
            return Cholesky(attempt, team)
        except np.linalg.LinAlgError:
            if not np.isfinite(jitter := 100 * jitter):
                raise
