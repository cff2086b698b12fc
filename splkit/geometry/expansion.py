"""The one predictor: centres, coefficients and an intercept."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.numerics import batches
from splkit._estimator.sparse import Csr, Features, ranges
from splkit._jit.lanes import lane_count
from splkit._jit.layout import TABLE, WIDE, Rows
from splkit._jit.sums import Weights
from splkit._jit.threads import Team
from splkit._jit.tiles import POLY, RBF, Kernel
from splkit._typing import Indexes, Matrix, Vector
from splkit.geometry.basis import Basis
from splkit.geometry.encoding import Encoding, encode
from splkit.geometry.precision import centred, fits_single, rbf_roughness

_WORTH_ESTIMATING = 60e3  # Nanoseconds.
_LARGEST_SINGLE = 1e20


@dataclass(frozen=True)
class Groups:
    """Consecutive runs of centres. Coefficient row ``k`` of run ``g`` feeds ``targets[g, k]``."""

    sizes: Indexes
    targets: Indexes


class _Packed(NamedTuple):
    encoding: Encoding
    basis: Basis
    weights: Weights | None
    fragility: float = 0.0
    """In float32, what a row's roughness is multiplied by to bound its error."""


@dataclass(frozen=True)
class Expansion:
    """The function ``f(x) = Σ_j coefficients[:, j] k(x, centres[j]) + intercept``, in float64."""

    kernel: Kernel
    centres: Any
    """Features; or, as a 1-D array, column numbers in a matrix of precomputed kernel values."""
    coefficients: Matrix | None
    """None makes each centre an output of its own, as the weight vectors of linear models are."""
    intercept: Vector
    gammas: Vector | None = None
    """An RBF scale for each centre, in place of the kernel's."""
    groups: Groups | None = None

    def __call__(self, X: Features, team: Team) -> Matrix:
        """Return a row of outputs for each row of ``X``."""
        return self._evaluate(self._double, X, team)[0]

    def estimate(self, X: Features, team: Team) -> tuple[Matrix, Vector | None]:
        """Return the outputs twice as fast, with a bound on the error of each row's.

        Where float32 is unsafe or would not pay, the outputs are exact and the bound is None.
        """
        worthwhile = len(X) * self._double.basis.cost_per_row > _WORTH_ESTIMATING
        return self._evaluate((self._single if worthwhile else None) or self._double, X, team)

    def _evaluate(self, packed: _Packed, X: Features, team: Team) -> tuple[Matrix, Vector | None]:
        encoding, basis, weights, fragility = packed
        outputs = np.empty((len(X), len(self.intercept)))
        errors = np.empty(len(X)) if fragility else None
        # Encoding may copy or densify, and Ctrl-C waits while fresh memory is filled.
        stays_sparse = encoding.layout == WIDE and isinstance(X, Csr)
        for part in batches(len(X), max(1 if stays_sparse else X.shape[1], outputs.shape[1])):
            rows = encoding.rows(X[part], basis.centres.norms.dtype)
            index, outputs[part] = np.arange(len(rows.norms)), self.intercept
            if weights is None:
                outputs[part] += basis.gram(rows, index, team)
            else:
                basis.add_sums(rows, index, weights, outputs[part], team)
            if errors is not None:
                errors[part] = fragility * rbf_roughness(self._steepest.gamma, rows)
        if self.kernel.kind == POLY and not np.isfinite(outputs).all():
            raise ValueError("The polynomial kernel overflows: some rows of X are far too large.")
        return outputs, errors

    @cached_property
    def _double(self) -> _Packed:
        if len(self.centres.shape) == 1:
            return self._pack(Encoding(TABLE), Encoding(TABLE).rows(np.zeros((0, 1))), self.centres)
        index = np.arange(len(self.centres))
        movable = self.kernel.kind == RBF
        return self._pack(*encode(self.centres, index, self._steepest, movable), index)

    @cached_property
    def _single(self) -> _Packed | None:
        if self.kernel.kind != RBF or self.coefficients is None:
            return None
        index, gamma = np.arange(len(self.centres)), self._steepest.gamma
        encoding = centred(self._double.encoding, self.centres, index)
        rows = encoding.rows(self.centres, np.float32)
        if not fits_single(gamma, rows, index) or np.abs(self.coefficients).max() > _LARGEST_SINGLE:
            return None
        terms = np.abs(self.coefficients) * rbf_roughness(gamma, rows)
        groups = self.groups or Groups(np.array([len(index)]), np.arange(len(terms))[None])
        targets = np.repeat(groups.targets, groups.sizes, axis=0).T
        fragility = np.bincount(targets.ravel(), terms.ravel()).max()
        return self._pack(encoding, rows, index)._replace(fragility=float(fragility))

    @property
    def _steepest(self) -> Kernel:
        return self.kernel if self.gammas is None else self.kernel._replace(gamma=self.gammas.max())

    def _pack(self, encoding: Encoding, rows: Rows, index: Indexes) -> _Packed:
        if self.coefficients is None or self.groups is None:
            basis = Basis(self.kernel, rows, index, self.gammas)
            weights = None if self.coefficients is None else basis.weights(self.coefficients)
            return _Packed(encoding, basis, weights)

        # Each group starts on a lane boundary, with blanks between.
        sizes = self.groups.sizes
        bounds = np.append(0, np.cumsum(sizes + -sizes % lane_count(rows.values)))
        places = ranges(bounds[:-1], sizes)
        spaced, coefficients = (
            np.full(bounds[-1], -1),
            np.zeros((len(self.coefficients), bounds[-1])),
        )
        spaced[places], coefficients[:, places] = index, self.coefficients
        basis = Basis(self.kernel, rows, spaced)
        return _Packed(encoding, basis, basis.weights(coefficients, bounds, self.groups.targets))

    def __getstate__(self) -> dict[str, Any]:
        # The packed forms depend on the processor's vector width.
        return {each.name: getattr(self, each.name) for each in fields(self)}
