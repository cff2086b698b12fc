"""The one scaler of numeric rows, and the ways to fit one. None of them reads the labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, cast

import numpy as np

from splkit._estimator.inputs import LARGEST
from splkit._estimator.numerics import in_parts
from splkit._estimator.sparse import Csr, Features, densified
from splkit._estimator.stored import FINITE, Shape, Within, require, stored
from splkit._jit.threads import Team
from splkit._typing import Mask, Matrix, Vector
from splkit.geometry.axes import principal_axes
from splkit.geometry.distinct import moments
from splkit.geometry.expansion import Expansion, linear_map
from splkit.geometry.scaling import column_scales, tame_moments

METRICS = ("auto", "euclidean", "cosine")
SCALINGS = ("robust", "standard")

_SAMPLED_ROWS = 3000
_DENOISED_WIDTH, _WHITENED_WIDTH = 30, 100
_WIDEST_TABLE = 100  # In columns that are not indicators.
_LEAST_SPREAD = 0.03  # Whitening magnifies no axis by much more than its inverse.
_INDICATOR_SCALE = 0.7
_FEWEST_SHARING = 10  # Columns.
_MOST_AXES, _LONGEST_AXIS = 256, 1e3  # In a file. Each axis costs a column for every row.


@stored("scaler")
@dataclass(frozen=True)
class Scaler:
    """Shift, divide, take asinh, project and normalise, in that order. Each step is optional.

    The asinh leaves values near the origin alone and makes far ones logarithmic, so that no
    heavy tail or rare value outweighs the other columns in a distance.
    """

    origin: Annotated[Vector | None, Shape("n_features")] = None
    scales: Annotated[Vector | None, Shape("n_features"), Within(1 / FINITE, np.inf)] = None
    compress: bool = False
    axes: Annotated[
        Matrix | None, Shape(None, "n_features"), Within(-_LONGEST_AXIS, _LONGEST_AXIS)
    ] = None
    normalise: bool = False
    bound: Annotated[float, Within(1, LARGEST)] = 1e140
    """Quotients are clipped to this size. The default leaves room to project and square them."""

    def __call__(self, X: Features, team: Team | None = None) -> Any:
        """Return the scaled rows, as an array unless ``keeps_sparse(X)``."""
        if isinstance(X, Csr) and self.keeps_sparse(X):
            scales = None if self.scales is None else self.scales[X.columns]
            return replace(X, values=self._divided(X.values, scales))
        steps = self.origin, self.scales, self.axes
        if all(step is None for step in steps) and not (self.compress or self.normalise):
            return X
        return in_parts(lambda rows: self._map(densified(X[rows])), X.shape, team or Team())

    def keeps_sparse(self, X: Features) -> bool:
        """Say whether the rows are sparse, and each of their zeros stays a zero."""
        shifts = self.origin is not None and self.origin.any()
        return isinstance(X, Csr) and not shifts and self.axes is None and not self.normalise

    def width(self, n_features: int) -> int:
        """Return how many columns the scaled rows have."""
        return n_features if self.axes is None else len(self.axes)

    def undo(self, points: Matrix) -> Matrix:
        """Return the rows that give these points, if it neither projects nor normalises."""
        rows = np.sinh(points) if self.compress else points
        rows = rows if self.scales is None else rows * self.scales
        return rows if self.origin is None else rows + self.origin

    def _map(self, X: Matrix) -> Matrix:
        X = self._divided(X if self.origin is None else X - self.origin, self.scales)
        if self.axes is not None:
            X = self._projection(X, Team())
        if self.normalise:
            lengths = np.linalg.norm(X, axis=1, keepdims=True)
            X = X / np.where(lengths > 0, lengths, 1)
        return X

    def _divided(self, values: Matrix, scales: Vector | None) -> Matrix:
        if scales is not None:
            with np.errstate(over="ignore"):
                values = np.clip(values / scales, -self.bound, self.bound)
        return np.arcsinh(values) if self.compress else values

    @cached_property
    def _projection(self) -> Expansion:
        return linear_map(cast(Matrix, self.axes).T)

    def _check_loaded(self) -> None:
        if self.axes is not None:
            most = min(self.axes.shape[1], _MOST_AXES)
            require(0 < len(self.axes) <= most, "axes", f"number from 1 to {most}")


def standard_scaler(
    scaling: str | None, X: Features, mass: Vector, indicators: Mask | None = None
) -> Scaler | None:
    """Return the scaler of the weighted rows. Wide sparse data keeps its zeros."""
    if scaling is None:
        return None
    index = np.arange(len(X))
    if scaling == "robust" and not isinstance(X, Csr):
        mean, variance = tame_moments(X, index, mass)
    else:
        mean, variance = moments(X, index, mass)
    # A column that never varied says nothing, whatever it holds later.
    varies = variance > (1e-14 * mean) ** 2
    deviation = np.where(varies, np.sqrt(variance), np.inf)
    if indicators is not None:  # Standardising would make the rarest level the loudest.
        deviation[indicators] = _INDICATOR_SCALE
    if not isinstance(X, Csr):
        return Scaler(mean, deviation, scaling == "robust", bound=LARGEST)

    # Text and indicators need no scaling. We know them by a variance that many columns share.
    shares = variance / (variance.max() or 1)
    if shares.sum() ** 2 >= _FEWEST_SHARING * np.sum(shares**2):
        return None
    # A rare column is measured by the values that it has, or scaling would make it dominate.
    filled = moments(replace(X, values=np.ones(len(X.values))), index, mass)[0]
    return Scaler(None, deviation / np.sqrt(np.where(varies, filled, 1)), bound=LARGEST)


def metric_scaler(X: Matrix, scale: bool | str, metric: str) -> Scaler:
    """Return the scaler for the distance that a user named."""
    return Scaler(scales=column_scales(X, scale), normalise=metric == "cosine")


def learnt_scalers(X: Matrix, scale: bool | str, team: Team) -> list[Scaler]:
    """Return one scaler for a table, which tames outliers if its units are mixed; or else two.

    The two denoise wide rows: one keeps the strongest axes, and one half whitens many more.
    """
    sample, scales = X[:_SAMPLED_ROWS], column_scales(X, scale)
    if scales is None and X.shape[1] <= _DENOISED_WIDTH:
        return [Scaler()]
    if scales is not None and _count_amounts(sample) <= _WIDEST_TABLE:
        return [Scaler(np.median(sample, axis=0), scales / 2, compress=True)]
    origin = sample.mean(axis=0)
    axes, spreads = principal_axes(Scaler(origin, scales)(sample, team), _WHITENED_WIDTH)
    angular = len(spreads) > _DENOISED_WIDTH
    return [
        Scaler(origin, scales, axes=each.T.copy(), normalise=angular)
        for each in (axes[:, :_DENOISED_WIDTH], axes / np.sqrt(spreads))
    ]


def whitening(points: Matrix) -> Scaler:
    """Return the scaler that makes the points' spread about equal in every direction."""
    origin = points[:_SAMPLED_ROWS].mean(axis=0)
    axes, spreads = principal_axes(points[:_SAMPLED_ROWS] - origin, _WHITENED_WIDTH)
    return Scaler(origin, axes=(axes / np.hypot(spreads, _LEAST_SPREAD)).T.copy())


def _count_amounts(X: Matrix) -> int:
    """Count the columns that take more than two values."""
    return int(np.count_nonzero(((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)))
