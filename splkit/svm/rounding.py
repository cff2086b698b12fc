"""The solver's precision: when float32 will do, and how its result is checked in float64."""

import math

import numpy as np

from splkit._jit.layout import Rows
from splkit._jit.optimality import fill_violations
from splkit._jit.threads import Team
from splkit._typing import Vector
from splkit.svm.dual import Dual, certify
from splkit.svm.gram import Gram

_NEGLIGIBLE = 0.01  # Of tol.
_FINEST_SINGLE_TOL = 1e-4
_ROUGHEST_ENTRY = 0.05  # Relative to the kernel's diagonal.
_ROUGHEST_TERM = 1e-3  # One variable's share of a residual's error.


def fastest_rows(gram: Gram, dual: Dual, tol: float) -> Rows:
    """Return the rows in float32, unless float64 would have to redo most of the descent."""
    single = gram.single if tol >= _FINEST_SINGLE_TOL else None
    if single is None:
        return gram.double
    errors = gram.roughness(single, dual.index) ** 2
    sizes = np.maximum(np.abs(gram.diagonal[dual.index]), 1)
    n_rough = np.count_nonzero(errors * (dual.upper - dual.lower) > _ROUGHEST_TERM)
    smooth = (errors < _ROUGHEST_ENTRY * sizes).all() and n_rough <= len(errors) / 4
    return single if smooth else gram.double


def needs_no_check(gram: Gram, dual: Dual, size: int, steps: int, tol: float) -> bool:
    """Say whether so many float64 steps on blocks of this size are sure to leave true residuals."""
    roughest = gram.roughness(gram.double, dual.index).max(initial=0)
    heaviest = (dual.upper - dual.lower).max(initial=0)
    return bool(roughest**2 * (1 + heaviest * size) * math.sqrt(steps) < _NEGLIGIBLE * tol)


def noise_bound(gram: Gram, rows: Rows, dual: Dual, sizes: Vector, steps: int) -> Vector:
    """Bound each residual's rounding error, with much to spare, if ``|β|`` reached ``sizes``."""
    roughness, drift = gram.roughness(rows, dual.index), math.sqrt(100 + steps)
    from_kernel = roughness * (roughness * sizes).sum()
    from_updates = float(np.finfo(rows.values.dtype).eps) * drift * (4 + np.abs(dual.residual))
    # Each step also rounds β, which is float64: that only shows beside float64 kernel values.
    return from_updates + from_kernel * (drift if rows is gram.double else 1)


def verified_gap(gram: Gram, dual: Dual, noise: Vector, tol: float, team: Team) -> float:
    """Recompute in float64 each residual that could set the gap, and return that gap."""
    while True:
        gap, intercept, _ = certify(dual)
        if noise.max() < _NEGLIGIBLE * tol and gap < (1 - 2 * _NEGLIGIBLE) * tol:
            return gap
        violations = np.empty(len(noise))
        fill_violations(dual, intercept, violations)
        doubtful = np.flatnonzero((violations + noise > -gap) & (noise > 0))
        if not len(doubtful):
            return gap
        sums = gram.product(gram.double, dual.index[doubtful], dual.index, dual.beta, team)
        exact = dual.signs[doubtful] - sums
        if (np.abs(exact - dual.residual[doubtful]) > noise[doubtful] / 2).any():
            # The bound has failed, so no other row can be trusted either.
            noise[noise > 0] = np.finfo(float).max
        dual.residual[doubtful], noise[doubtful] = exact, 0
