"""Smooth functions that ignore the graph. They win where classes overlap, as in most tables.

The unlabelled rows still shape them, by placing their centres and knots and setting their mean.
"""

from dataclasses import replace

import numpy as np

from splkit._jit.threads import Team
from splkit._typing import Matrix, Vector
from splkit.data.scaling import Lens, linear_map
from splkit.geometry.density import gaussians, widths_from
from splkit.geometry.scaling import deviations
from splkit.members.base import AmbientScorer, Problem, Ramps
from splkit.members.ridge import Ridge, Strength, solve_ridge

_SMOOTHING = 0.3
_CENTRES, _SAMPLED_ROWS = 192, 1000
_LEAST_EIGENVALUE = 1e-9  # As a share of the largest.
_RAMPS_PER_COLUMN = 8


class BroadSpace:
    """Functions ``Ka + b`` under the penalty ``aᵀ(KᵀK)^½ a``.

    The Gaussians sit on a sample of the points, seen through ``lens``, and at typical density
    are as wide as the whole cloud. If widths were equal, the penalty would be the kernel's norm.
    """

    def __init__(self, points: Matrix, lens: Lens, density: Vector, team: Team) -> None:
        self._points, self._lens = points, lens
        sample = lens(points[:_SAMPLED_ROWS], team)
        widths = widths_from(density[:_CENTRES], float(np.sqrt(sample.var(axis=0).sum())) or 1.0)
        self._basis = gaussians(sample[:_CENTRES], widths)
        gram = self._basis(sample, team)
        self._mean = gram.mean(axis=0)
        gram -= self._mean
        values, vectors = np.linalg.eigh(gram.T @ gram)
        self._whitener = vectors / (np.abs(values) + (_LEAST_EIGENVALUE * values[-1] or 1)) ** 0.25
        # Not BLAS, whose threads can stall for a tenth of a second while ours hold the cores.
        self._whiten = linear_map(self._whitener)

    def fit(self, problem: Problem, team: Team) -> AmbientScorer:
        """Return the function that minimises the squared error on the labels plus the penalty."""
        gram = self._basis(self._lens(self._points[problem.nodes], team), team)
        weights, intercept, left_out = _solve(self._whiten(gram - self._mean, team), problem)
        coefficients = np.einsum("jc,ij->ci", weights, self._whitener, order="C")
        function = replace(
            self._basis, coefficients=coefficients, intercept=intercept - coefficients @ self._mean
        )
        return AmbientScorer.on(self._points, left_out, self._lens, function, team)


class AdditiveSpace:
    """Sums of a broken line for each column, under the penalty ``Σ ∫ slope²``."""

    def __init__(self, points: Matrix) -> None:
        sample = np.sort(points[:_SAMPLED_ROWS], axis=0)
        knots = sample[np.linspace(0, len(sample) - 1, _RAMPS_PER_COLUMN + 1).astype(int)]
        rising = knots[1:] > knots[:-1]
        self._points = points
        self._ramps = Ramps(np.nonzero(rising)[1], knots[:-1][rising], knots[1:][rising])
        self._mean = self._ramps(sample).mean(axis=0)
        # Each column is measured in its own deviations.
        units = deviations(sample)[self._ramps.columns]
        self._roots = np.sqrt(self._ramps.high - self._ramps.low) * np.sqrt(units)

    def fit(self, problem: Problem, team: Team) -> AmbientScorer:
        """Return the function that minimises the squared error on the labels plus the penalty."""
        features = (self._ramps(self._points[problem.nodes]) - self._mean) / self._roots
        weights, intercept, left_out = _solve(features, problem)
        slopes = weights / self._roots[:, None]
        function = linear_map(slopes, intercept - self._mean @ slopes)
        return AmbientScorer.on(self._points, left_out, self._ramps, function, team)


def _solve(features: Matrix, problem: Problem) -> Ridge:
    return solve_ridge(features, problem.targets, Strength.relative(_SMOOTHING, features))
