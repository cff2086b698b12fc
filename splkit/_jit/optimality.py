"""How near SVM duals are to their optima."""

import numpy as np

from splkit._jit.policy import compiled
from splkit._jit.smo import Dual
from splkit._typing import Indexes, Matrix


@compiled
def survey(dual: Dual, bounds: Indexes, findings: Matrix) -> None:
    """Write the KKT gap, intercept and objective of each ``dual[bounds[b]:bounds[b + 1]]``.

    The gap is the largest residual that may rise less the smallest that may fall, or zero. The
    intercept is the mean residual of the free variables, or else the middle of those two.
    """
    for b in range(len(findings)):
        top, bottom, free_sum, n_free, objective = -np.inf, np.inf, 0.0, 0, 0.0
        for k in range(bounds[b], bounds[b + 1]):
            residual, beta = dual.residual[k], dual.beta[k]
            may_rise, may_fall = beta < dual.upper[k], beta > dual.lower[k]
            top = max(top, residual if may_rise else -np.inf)
            bottom = min(bottom, residual if may_fall else np.inf)
            free_sum += residual if may_rise and may_fall else 0.0
            n_free += may_rise and may_fall
            objective -= beta * (dual.signs[k] + residual) / 2
        if n_free:
            intercept = free_sum / n_free
        elif top > -np.inf and bottom < np.inf:
            intercept = (top + bottom) / 2
        else:  # A class has no weight: lean to the other, if that has any.
            intercept = 1.0 if top > -np.inf else -1.0 if bottom < np.inf else 0.0
        findings[b, 0], findings[b, 1], findings[b, 2] = (
            max(top - bottom, 0.0),
            intercept,
            objective,
        )
