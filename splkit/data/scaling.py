"""The one scaler of numeric rows, and the ways to fit one. None of them reads the labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, cast

import numpy as np

from splkit._estimator.inputs import LARGEST, NARROW
from splkit._estimator.numerics import batches
from splkit._estimator.sparse import Csr, Features, densified
from splkit._estimator.stored import FINITE, Shape, Within, require, stored
from splkit._jit.threads import Team
from splkit._typing import Mask, Matrix, Vector
from splkit.geometry.axes import principal_axes
from splkit.geometry.distinct import moments
from splkit.geometry.expansion import Expansion, linear_map
from splkit.geometry.scaling import (
    column_scales,
    deviations,
    has_mixed_units,
    trimmed_moments,
    without_outliers,
)

METRICS = ("auto", "euclidean", "cosine")
SCALINGS = ("robust", "standard")

_CACHED_CELLS, _WIDE = 2**15, 2**10
_SAMPLED_ROWS = 3000
DENOISED_WIDTH, _WHITENED_WIDTH = 30, 100
_BEND = 5.0  # ``Scaler.bend`` for rows on a single axis, in standard deviations along it.
_SAMPLED_CELLS = 6_000_000
_INDICATOR_SCALE = 0.7  # Two levels then lie about two standard deviations apart.
# Sparse rows are standardised in full up to the first of these, as arrays are, and from the second
# on they stay sparse.
_ZEROS_PER_ROW = (NARROW, 1.5 * NARROW)
_SPARSE_SLACK = 8.0  # The factor by which a rare column's values may differ from the typical size.
_MOST_AXES, _LONGEST_AXIS = 256, 1e3  # In a file. Each axis costs a column for every row.


@stored("scaler")
@dataclass(frozen=True)
class Scaler:
    """Shift, divide, take asinh, project, shift again and normalise. Each step is optional.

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
    offset: Annotated[
        Vector | None, Shape(lambda it: it.n_features if it.axes is None else len(it.axes))
    ] = None
    bend: Annotated[float, Within(0, FINITE)] = 0.0
    """Normalising divides by ``√(length² + bend²)``, so rows much shorter keep their lengths."""
    knee: Annotated[float, Within(1, LARGEST)] = 1.0
    """Compressing takes ``knee · asinh(x / knee)``, so values much smaller stay as they are."""

    def __call__(self, X: Features, team: Team | None = None, may_overwrite: bool = False) -> Any:
        """Return the scaled rows, as an array unless ``keeps_sparse(X)``."""
        if isinstance(X, Csr) and self.keeps_sparse(X):
            scales = None if self.scales is None else self.scales[X.columns]
            return replace(X, values=self._divided(X.values, scales))
        steps = self.origin, self.scales, self.axes
        if all(step is None for step in steps) and not (self.compress or self.normalise):
            return X
        parts = batches(len(X), min(X.shape[1], _WIDE), _CACHED_CELLS)
        if len(parts) <= 1:
            return self._map(densified(X))
        is_free = may_overwrite and isinstance(X, np.ndarray) and self.axes is None
        scaled: Any = X if is_free else np.empty((len(X), self.width(X.shape[1])))
        (team or Team()).map(
            lambda rows: np.copyto(scaled[rows], self._map(densified(X[rows]))), parts
        )
        return scaled

    def points(self, X: Features, team: Team | None = None) -> Matrix:
        """Return the scaled rows as an array."""
        return densified(self(X, team))

    def by_column(self) -> "Scaler":
        """Return the steps that come before any projection."""
        if self.axes is None:
            return self
        return replace(self, axes=None, offset=None, normalise=False, bend=0.0)

    def keeps_sparse(self, X: Features) -> bool:
        """Say whether the rows are sparse, and each of their zeros stays a zero."""
        shifts = self.origin is not None and self.origin.any()
        return isinstance(X, Csr) and not shifts and self.axes is None and not self.normalise

    def width(self, n_features: int) -> int:
        """Return how many columns the scaled rows have."""
        return n_features if self.axes is None else len(self.axes)

    def undo(self, points: Matrix) -> Matrix:
        """Return rows that give these points, or nearly. Points of length 1 cannot be undone."""
        if self.normalise:
            room = 1 - np.sum(points**2, axis=-1, keepdims=True)
            points = self.bend * points / np.sqrt(np.maximum(room, 1e-4))
        points = points if self.offset is None else points + self.offset
        points = points if self.axes is None else points @ np.linalg.pinv(self.axes).T
        rows = self.knee * np.sinh(points / self.knee) if self.compress else points
        rows = rows if self.scales is None else rows * self.scales
        return rows if self.origin is None else rows + self.origin

    def _map(self, X: Matrix) -> Matrix:
        X = self._divided(X if self.origin is None else X - self.origin, self.scales)
        if self.axes is not None:
            X = self._projection(X, Team())
        if self.offset is not None:
            X = X - self.offset
        if self.normalise:
            lengths = np.hypot(np.linalg.norm(X, axis=1, keepdims=True), self.bend)
            X = X / np.where(lengths > 0, lengths, 1)
        return X

    def _divided(self, values: Matrix, scales: Vector | None) -> Matrix:
        if scales is not None:
            with np.errstate(over="ignore"):
                values = values / scales
            values.clip(-self.bound, self.bound, out=values)
        if self.compress and self.knee != 1:
            return self.knee * np.arcsinh(values / self.knee)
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
    """Return the scaler that standardises the weighted rows, unless they are wide and sparse.

    Standardising those would fill their zeros, and let the rarest words outweigh the common ones.
    Between narrow sparse rows and wide ones, one rule gives way to the other by degrees.
    """
    if scaling is None:
        return None
    if not isinstance(X, Csr):
        return _standardiser(scaling, X, mass, indicators)
    scales, n_zeros = _sparse_scales(X, mass), X.width - len(X.values) / len(X)
    if not (share := float(np.interp(n_zeros, _ZEROS_PER_ROW, (1, 0)))):
        return Scaler(None, scales, bound=LARGEST)
    dense = _standardiser(scaling, densified(X), mass, indicators)
    scales = cast(Vector, dense.scales) ** share * scales ** (1 - share)
    return replace(dense, scales=scales, knee=1 / share)


def _standardiser(scaling: str, X: Matrix, mass: Vector, indicators: Mask | None) -> Scaler:
    is_robust = scaling == "robust"
    mean, variance = (trimmed_moments if is_robust else moments)(X, np.arange(len(X)), mass)
    scales = _varying_deviations(mean, variance)
    if indicators is not None:  # Standardising would give the rarest level the most weight.
        scales[indicators] = _INDICATOR_SCALE
    return Scaler(mean, scales, is_robust, bound=LARGEST)


def _sparse_scales(X: Csr, mass: Vector) -> Vector:
    """Return the divisors that bring each column's non-zero values near a typical column's size.

    Words and indicators share a unit, so a column that is mostly zeros may keep its own size,
    within limits. A full column is an amount in a unit of its own, and gets just the typical size.
    """
    index = np.arange(len(X))
    scales = _varying_deviations(*moments(X, index, mass))
    if (varies := np.isfinite(scales)).any():
        filled = moments(replace(X, values=np.ones(len(X.values))), index, mass)[0][varies]
        sizes, slack = scales[varies] / np.sqrt(filled), _SPARSE_SLACK ** (1 - filled)
        typical = float(np.median(sizes))
        wanted = np.clip(sizes, typical / slack, typical * slack) / max(typical, 1)
        with np.errstate(over="ignore"):
            scales[varies] = sizes / wanted
    return scales


def _varying_deviations(mean: Vector, variance: Vector) -> Vector:
    """Return infinity for a column that never varied: it says nothing, whatever it holds later."""
    return np.where(variance > (1e-14 * mean) ** 2, np.sqrt(variance), np.inf)


def metric_scaler(X: Features, scale: bool | str, metric: str, indicators: Mask | None) -> Scaler:
    """Return the scaler for the distance that a user named."""
    X = _sample(X) if isinstance(X, Csr) else X
    scales = column_scales(X, scale)
    if scales is not None and indicators is not None:
        scales[indicators] = 0.5  # The deviation of an even split.
    return Scaler(scales=scales, normalise=metric == "cosine")


def learnt_scalers(
    X: Features, scale: bool | str, indicators: Mask | None, team: Team
) -> list[Scaler]:
    """Return scalers onto the rows' strongest axes, if they have more, and onto many half whitened.

    Columns of mixed units are scaled and compressed first. Among many axes a row's direction tells
    more than its length, so the more of them share the variance, the nearer lengths are drawn to 1.
    """
    sample = without_outliers(_sample(X))
    columns = Scaler(sample.mean(axis=0))
    if isinstance(scale, str):
        scale = (indicators is not None and bool(indicators.any())) or has_mixed_units(sample)
    if scale:
        # A column that is mostly one value, such as a word's count, is measured by its others.
        origin = np.median(sample, axis=0)
        filled = np.mean(sample != origin, axis=0)
        scales = deviations(sample) / np.sqrt(np.where(filled > 0, filled, 1)) / 2
        if indicators is not None:
            scales[indicators] = 1
        columns = Scaler(origin, scales, compress=True)
    sample = columns(sample, team)
    mean = sample.mean(axis=0)
    axes, spreads = principal_axes(sample - mean, _WHITENED_WIDTH)
    first = float(np.std((sample - mean) @ axes[:, 0]))

    def onto(axes: Matrix, spreads: Vector) -> Scaler:
        bend = _BEND * first / float(np.linalg.norm(spreads))
        return replace(columns, axes=axes.T.copy(), normalise=True, offset=mean @ axes, bend=bend)

    # Whitening would give the rarest level the most weight, so indicators are spared it.
    on_amounts = 1 if indicators is None else (axes[~indicators] ** 2).sum(axis=0)
    gains = spreads ** (-on_amounts / 2)
    whitened = onto(axes * gains, spreads * gains)
    if len(spreads) <= DENOISED_WIDTH:
        return [whitened]
    return [onto(axes[:, :DENOISED_WIDTH], spreads[:DENOISED_WIDTH]), whitened]


def _sample(X: Features) -> Matrix:
    return densified(X[: min(_SAMPLED_ROWS, _SAMPLED_CELLS // X.shape[1] + _WHITENED_WIDTH)])
