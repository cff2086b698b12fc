"""Principal axes, roughly: near enough to sketch or denoise rows, at a fraction of the cost."""

import numpy as np

from splkit._typing import Matrix, Vector

_PASSES = 2
_LEAST_VARIANCE = 1e-9  # As a share of the first axis's.


def leading_span(centred: Matrix, count: int) -> Matrix:
    """Return up to ``count`` orthonormal columns that hold most of the rows' variance."""
    if centred.shape[1] <= count:
        return np.eye(centred.shape[1])
    centred = _rescaled(centred)
    span = centred[:count].T
    for _ in range(_PASSES):
        span = np.linalg.qr(centred.T @ (centred @ span))[0]
    return np.ascontiguousarray(span)


def principal_axes(centred: Matrix, count: int) -> tuple[Matrix, Vector]:
    """Return up to ``count`` leading axes, and the spread along each as a share of the first's."""
    span = leading_span(centred, count + count // 5)  # The last few converge slowly.
    reduced = _rescaled(centred @ span)
    variances, axes = np.linalg.eigh(reduced.T @ reduced)
    if variances[-1] <= 0:
        return span[:, :1], np.ones(1)
    kept = np.flatnonzero(variances > _LEAST_VARIANCE * variances[-1])[::-1][:count]
    return span @ axes[:, kept], np.sqrt(variances[kept] / variances[-1])


def _rescaled(matrix: Matrix) -> Matrix:
    """Rescale, so that products neither overflow nor vanish."""
    return matrix / (np.abs(matrix).max() or 1)
