"""Tell a table of mixed units, which needs scaling, from pixels, which scaling would harm."""

import numpy as np

from splkit._typing import Matrix, Vector
from splkit.geometry.distinct import moments

_NARROW_SHARE = 0.1
_WIDEST_RATIO = 8.0
_NEAR_LIMIT, _MANY = 0.9, 32


def has_mixed_units(X: Matrix) -> bool:
    """Say whether a tenth of the columns span under an eighth of what the widest spans.

    Ranges tell what deviations cannot: a pixel near the border is seldom lit, but is then as
    bright as any other. Standardising would make it the loudest column.
    """
    ranges = np.ptp(X, axis=0)
    ranges = np.sort(ranges[ranges > 0])
    # Where many columns reach one limit, they share a sensor, and the quiet ones hold only noise.
    if not len(ranges) or np.sum(ranges > _NEAR_LIMIT * ranges[-1]) > max(len(ranges) / 2, _MANY):
        return False
    return bool(ranges[-1] > _WIDEST_RATIO * ranges[int(_NARROW_SHARE * len(ranges))])


def column_scales(X: Matrix, scale: bool | str) -> Vector | None:
    """Return what to divide the columns by, or None to leave them. ``scale`` may be "auto"."""
    wanted = has_mixed_units(X) if isinstance(scale, str) else scale
    return deviations(X) if wanted else None


def deviations(X: Matrix) -> Vector:
    """Return each column's standard deviation, or 1 if it is constant."""
    spreads = np.sqrt(moments(X, np.arange(len(X)), np.ones(len(X)))[1])
    return np.where((np.ptp(X, axis=0) > 0) & (spreads > 0), spreads, 1.0)
