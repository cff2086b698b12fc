"""Statistics of columns that outliers cannot distort, and whether the columns need scaling."""

import numpy as np

from splkit._typing import Indexes, Matrix, Vector
from splkit.geometry.distinct import moments

_NARROW_SHARE, _WIDEST_RATIO = 0.1, 8.0
_NEAR_LIMIT, _MANY = 0.9, 32
_SAMPLED_ROWS = 256
# An outlier lies this many times a column's usual range beyond it. That range leaves out a share
# of the rows at each end: ``_TAIL`` for moments, and only ``_RARE`` where cells are replaced.
_WILD, _TAIL, _RARE = 30.0, 0.1, 0.02


def has_mixed_units(X: Matrix) -> bool:
    """Say whether a tenth of the columns span under an eighth of what the widest spans.

    Ranges tell what deviations cannot: a pixel near the border is seldom lit, but is then as
    bright as any other. Standardising would let it outweigh the other pixels.
    """
    least, most = X.min(axis=0), X.max(axis=0)
    low, high = _fences(X, np.arange(len(X)))
    # A row of placeholders, such as -9999, would give all the columns one range.
    if np.mean((least < low) | (most > high)) > 0.5:
        tame = X[np.mean((low > X) | (high < X), axis=1) <= 0.5]
        least, most = (tame.min(axis=0), tame.max(axis=0)) if len(tame) else (least, most)
    ranges = np.sort((most - least)[most > least])
    # Where many columns reach one limit, they share a sensor, and the quiet ones hold only noise.
    if not len(ranges) or np.sum(ranges > _NEAR_LIMIT * ranges[-1]) > max(len(ranges) / 2, _MANY):
        return False
    return bool(ranges[-1] > _WIDEST_RATIO * ranges[int(_NARROW_SHARE * len(ranges))])


def column_scales(X: Matrix, scale: bool | str) -> Vector | None:
    """Return what to divide the columns by, or None to leave them. ``scale`` may be "auto"."""
    wanted = has_mixed_units(X) if isinstance(scale, str) else scale
    return deviations(X) if wanted else None


def deviations(X: Matrix) -> Vector:
    """Return each column's standard deviation without its outliers, or 1 if it is constant."""
    spreads = np.sqrt(trimmed_moments(X, np.arange(len(X)), np.ones(len(X)))[1])
    return np.where((np.ptp(X, axis=0) > 0) & (spreads > 0), spreads, 1.0)


def trimmed_moments(X: Matrix, index: Indexes, weights: Vector) -> tuple[Vector, Vector]:
    """Like ``moments``, but without outliers: one would flatten the rest of its column."""
    (mean, variance), (low, high) = moments(X, index, weights), _fences(X, index)
    for column in np.flatnonzero((X.min(axis=0) < low) | (X.max(axis=0) > high)):
        values = X[index, column]
        tame = np.flatnonzero((low[column] <= values) & (values <= high[column]))
        if len(tame) < len(values):
            (mean[column],), (variance[column],) = moments(values[:, None], tame, weights[tame])
    return mean, variance


def without_outliers(X: Matrix) -> Matrix:
    """Return the rows with each outlying cell at its column's median.

    A column that is mostly one value has no spread to judge by, so it borrows the widest.
    """
    sample = np.sort(X[:: len(X) // _SAMPLED_ROWS + 1], axis=0)
    tail = int(np.ceil(_RARE * len(sample)))
    low, middle, high = sample[[tail, len(sample) // 2, -1 - tail]]
    reach = _WILD * np.where(high > low, high - low, max(np.max(high - low), 0) or np.inf)
    return np.where((low - reach > X) | (high + reach < X), middle, X)


def _fences(X: Matrix, index: Indexes) -> tuple[Vector, Vector]:
    """Return the limits beyond which a value is an outlier. A nearly constant column has none."""
    sample = np.sort(X[index[:: len(index) // _SAMPLED_ROWS + 1]], axis=0)
    tail = int(_TAIL * len(sample))
    low, high = sample[tail], sample[-1 - tail]
    reach = np.where(high > low, _WILD * (high - low), np.inf)
    return low - reach, high + reach
