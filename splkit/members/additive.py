"""The additive model: a broken line for each column, with knots at its quantiles."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from splkit._estimator.numerics import in_parts
from splkit._estimator.stored import SHARED, Below, Given, Shape, require, stored
from splkit._jit.threads import Team
from splkit._jit.tiles import LINEAR
from splkit._typing import Indexes, Matrix, Vector
from splkit.data.scaling import Scaler
from splkit.geometry.expansion import Expansion, linear_map
from splkit.geometry.scaling import deviations
from splkit.members.base import LARGEST_SCORE, Fit, Function, Targets
from splkit.members.ridge import SMOOTHING, Strength, solve_ridge

_SAMPLED_ROWS = 1000
_RAMPS_PER_COLUMN = 8


@stored("ramps")
class Ramps(NamedTuple):
    """Features that each follow one column from ``low`` to ``high``, and lie flat outside."""

    columns: Annotated[Indexes, Shape("n_ramps"), Below("n_features")]
    low: Annotated[Vector, Shape("n_ramps")]
    high: Annotated[Vector, Shape("n_ramps")]

    def __call__(self, points: Matrix) -> Matrix:
        ramps = points.take(self.columns, axis=1)
        return np.minimum(np.maximum(ramps, self.low, out=ramps), self.high, out=ramps)


@stored("broken lines")
@dataclass(frozen=True)
class BrokenLines(Function):
    """A linear function of ramps on the scaled columns."""

    scaler: Annotated[Scaler, SHARED]
    ramps: Annotated[Ramps, Given(n_features=lambda it: it.scaler.width(it.n_features))]
    line: Annotated[
        Expansion, Given(n_features=lambda it: len(it.ramps.low), n_outputs="n_classes")
    ]

    def __call__(self, X: Matrix, team: Team) -> Matrix:
        return self.at(self.scaler(X, team), team)

    def at(self, points: Matrix, team: Team) -> Matrix:
        shape = len(points), max(self.line.centres.shape)
        return in_parts(lambda rows: self.line(self.ramps(points[rows]), Team()), shape, team)

    def _check_loaded(self) -> None:
        line, ends = self.line, np.maximum(np.abs(self.ramps.low), np.abs(self.ramps.high))
        is_linear = line.kernel.kind == LINEAR and line.coefficients is None
        require(is_linear and isinstance(line.centres, np.ndarray), "line", "be a dense linear map")
        require(len(ends), "ramps", "not be empty")
        require((np.abs(line.centres) * ends).max() <= LARGEST_SCORE, "line", "give sane scores")


class AdditiveMember:
    """Sums of a broken line for each column of ``points``, under the penalty ``Σ ∫ slope²``.

    ``scaler`` is what made the points of the rows, and is applied to new rows too.
    """

    def __init__(self, points: Matrix, scaler: Scaler) -> None:
        sample = np.sort(points[:_SAMPLED_ROWS], axis=0)
        knots = sample[np.linspace(0, len(sample) - 1, _RAMPS_PER_COLUMN + 1).astype(int)]
        rising = knots[1:] > knots[:-1]
        self._points, self._scaler = points, scaler
        self._ramps = Ramps(np.nonzero(rising)[1], knots[:-1][rising], knots[1:][rising])
        self._mean = self._ramps(sample).mean(axis=0)
        # Each column is measured in its own deviations.
        units = deviations(sample)[self._ramps.columns]
        self._roots = np.sqrt(self._ramps.high - self._ramps.low) * np.sqrt(units)

    def fit(self, targets: Targets, team: Team) -> Fit:
        """Return the function that minimises the squared error on the labels plus the penalty."""
        features = (self._ramps(self._points[targets.rows]) - self._mean) / self._roots
        strength = Strength.relative(SMOOTHING, features)
        weights, intercept, held_out = solve_ridge(features, targets.centred, strength)
        slopes = weights / self._roots[:, None]
        line = linear_map(slopes, intercept - self._mean @ slopes)
        function = BrokenLines(self._scaler, self._ramps, line)
        return Fit(function, held_out, function.at(self._points, team))
