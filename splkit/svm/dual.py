"""The SVM dual in signed form, with a box per sample.

With ``β_i = y_i α_i``::

    minimise  ½ βᵀKβ − yᵀβ    subject to  Σβ = 0,  β_i between 0 and y_i · cost_i

The residual ``F = y − Kβ`` is the negative gradient. ``β`` is optimal when no variable that may
rise has a larger residual than one that may fall. The largest such excess is the KKT gap.
"""

from typing import NamedTuple

import numpy as np

from splkit._jit.optimality import survey
from splkit._jit.smo import Dual
from splkit._typing import Indexes, Matrix, Vector

__all__ = ["Certificate", "Dual", "certificates", "certify", "cold", "feasible_start", "take"]


class Certificate(NamedTuple):
    """What the residual says of a dual."""

    gap: float
    intercept: float
    objective: float


def cold(index: Indexes, signs: Vector, costs: Vector) -> Dual:
    """Return the dual at ``β = 0``."""
    ends = signs * costs
    return Dual(
        index, signs, np.minimum(ends, 0), np.maximum(ends, 0), np.zeros(len(index)), signs.copy()
    )


def take(dual: Dual, part: Indexes | slice) -> Dual:
    """Return some of the variables. A slice shares memory with the whole."""
    return Dual(*[array[part] for array in dual])


def certificates(dual: Dual, bounds: Indexes) -> Matrix:
    """Return the fields of a ``Certificate`` for each of several duals laid end to end."""
    findings = np.empty((len(bounds) - 1, len(Certificate._fields)))
    survey(dual, bounds, findings)
    return findings


def certify(dual: Dual) -> Certificate:
    """Return one dual's KKT gap, intercept and objective."""
    return Certificate(*certificates(dual, np.array([0, len(dual.index)]))[0].tolist())


def feasible_start(dual: Dual, guess: Vector) -> Vector:
    """Return a feasible ``β`` near a guess, changing as few variables as it can.

    Clipping to the boxes breaks ``Σβ = 0``. The heavier class sheds the excess, first from its
    free variables, whose residuals are the most nearly indifferent to it.
    """
    beta = np.clip(guess, dual.lower, dual.upper)
    excess = beta.sum()
    heavy = np.flatnonzero(beta * excess > 0)
    sizes = np.abs(beta[heavy])
    order = np.argsort(sizes / (dual.upper - dual.lower)[heavy], kind="stable")
    heavy, sizes = heavy[order], sizes[order]
    beta[heavy] = np.sign(excess) * np.clip(np.cumsum(sizes) - abs(excess), 0, sizes)
    return beta
