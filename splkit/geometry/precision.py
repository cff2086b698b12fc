"""Single precision for the RBF kernel: when it may be used, and how far off it can be."""

import math

import numpy as np

from splkit._estimator.sparse import Csr, Features
from splkit._jit.layout import DENSE, Rows
from splkit._typing import Indexes, Vector
from splkit.geometry.encoding import Encoding, middle

_SINGLE_RANGE = (1e-20, 1e20)


def centred(encoding: Encoding, X: Features, index: Indexes) -> Encoding:
    """Return an encoding under which expanded distances between ``X[index]`` cancel least."""
    if encoding.layout != DENSE or isinstance(X, Csr):
        return encoding
    return Encoding(DENSE, middle(X, index))


def fits_single(gamma: float, rows: Rows, index: Indexes) -> bool:
    """Say whether float32 has the range for ``rows[index]`` and their kernel's scale."""
    low, high = _SINGLE_RANGE
    return bool(low < rows.norms[index].max() < high and low < gamma < high)


def rounding(rows: Rows) -> tuple[float, float]:
    """Return the relative error of one operation, and of a sum over a row's features."""
    unit = float(np.finfo(rows.values.dtype).eps)
    return unit, unit * math.sqrt(len(rows.values) / len(rows.norms) + 1)


def rbf_roughness(gamma: float, rows: Rows, worst_case: bool = False) -> Vector:
    """Return ``r`` such that rounding moves ``k(x, z)`` by less than about ``r(x) r(z)``.

    The exponent's error grows with the rows' squared lengths. Those are alike wherever the
    kernel is large enough to matter. A sum's roundings are taken to be independent, which suits a
    result that is checked afterwards. Equal cells round alike, and ``worst_case`` allows for that.
    """
    operation, usual = rounding(rows)
    summation = operation * (np.diff(rows.offsets) / 2 + 1) if worst_case else usual
    return np.sqrt(4 * operation + summation * gamma * rows.norms.astype(np.float64))
