"""The one predictor: centres, coefficients and an intercept."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.numerics import batches
from splkit._estimator.sparse import Csr, Features, ranges
from splkit._estimator.stored import FINITE, Below, Shape, Via, Within, require, stored
from splkit._jit.lanes import lane_count
from splkit._jit.layout import TABLE, WIDE, Rows
from splkit._jit.sums import Weights
from splkit._jit.threads import Team
from splkit._jit.tiles import LAPLACE, LINEAR, MANHATTAN, POLY, RBF, SIGMOID, Kernel
from splkit._typing import Indexes, Matrix, Vector
from splkit.geometry.basis import Basis
from splkit.geometry.encoding import Encoding, encode
from splkit.geometry.precision import centred, fits_single, rbf_roughness

KINDS = {"linear": LINEAR, "poly": POLY, "rbf": RBF, "sigmoid": SIGMOID}
"""The kernels that an SVM takes."""
_STORED_KINDS = KINDS | {"laplace": LAPLACE, "manhattan": MANHATTAN}
HIGHEST_DEGREE = 1000  # The engine multiplies that many times, deaf to Ctrl-C.
STEEPEST = 1e305  # The engine multiplies gamma by a constant, and infinity times zero is NaN.

_WORTH_ESTIMATING = 60e3  # Nanoseconds.
_LARGEST_SINGLE = 1e20


@stored("kernel")
class _NamedKernel(NamedTuple):
    name: str
    gamma: Annotated[float, Within(0, STEEPEST)]
    coef0: Annotated[float, Within(-STEEPEST, STEEPEST)]
    degree: Annotated[int, Within(0, HIGHEST_DEGREE)]


BY_NAME = Via(
    _NamedKernel,
    lambda it, _: _NamedKernel({v: k for k, v in _STORED_KINDS.items()}[it.kind], *it[1:]),
    lambda it, _: Kernel(
        _STORED_KINDS[parameters.choice("kernel", it.name, _STORED_KINDS)], *it[1:]
    ),
)
"""How a file holds a ``Kernel``."""
# A linear model's centres are its slopes, which are as steep as the rows' units are small.
_ANY_FEATURES = Via(Annotated[Features, Within(-FINITE, FINITE)])


@stored("groups")
@dataclass(frozen=True)
class Groups:
    """Consecutive runs of centres. Coefficient row ``k`` of run ``g`` feeds ``targets[g, k]``."""

    sizes: Annotated[Indexes, Shape("n_groups"), Below(lambda it: it.n_centres + 1)]
    targets: Annotated[Indexes, Shape("n_groups", "n_sums"), Below("n_outputs")]


class _Packed(NamedTuple):
    encoding: Encoding
    basis: Basis
    weights: Weights | None
    error_factor: float = 0.0
    """In float32, what a row's roughness is multiplied by to bound its error."""


@stored("expansion")
@dataclass(frozen=True)
class Expansion:
    """The function ``f(x) = Σ_j coefficients[:, j] k(x, centres[j]) + intercept``, in float64."""

    kernel: Annotated[Kernel, BY_NAME]
    centres: Annotated[Any, _ANY_FEATURES, Shape("n_centres", "n_features")]
    """Features; or, as a 1-D array, column numbers in a matrix of precomputed kernel values."""
    coefficients: Annotated[Matrix | None, Shape("n_sums", "n_centres")]
    """None makes each centre an output of its own, as the weight vectors of linear models are."""
    intercept: Annotated[Vector, Shape("n_outputs")]
    gammas: Annotated[Vector | None, Shape("n_centres"), Within(0, STEEPEST)] = None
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
        encoding, basis, weights, error_factor = packed
        outputs = np.empty((len(X), len(self.intercept)))
        errors = np.empty(len(X)) if error_factor else None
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
                errors[part] = error_factor * self._roughness(rows)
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
        terms = np.abs(self.coefficients) * self._roughness(rows)
        groups = self.groups or Groups(np.array([len(index)]), np.arange(len(terms))[None])
        targets = np.repeat(groups.targets, groups.sizes, axis=0).T
        error_factor = np.bincount(targets.ravel(), terms.ravel()).max()
        return self._pack(encoding, rows, index)._replace(error_factor=float(error_factor))

    def _roughness(self, rows: Rows) -> Vector:
        return rbf_roughness(self._steepest.gamma, rows, worst_case=True)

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
        spaced = np.full(bounds[-1], -1)
        coefficients = np.zeros((len(self.coefficients), bounds[-1]))
        spaced[places], coefficients[:, places] = index, self.coefficients
        basis = Basis(self.kernel, rows, spaced)
        return _Packed(encoding, basis, basis.weights(coefficients, bounds, self.groups.targets))

    def _check_loaded(self) -> None:
        sums = self.centres if self.coefficients is None else self.coefficients
        if self.groups is None:
            require(len(sums) == len(self.intercept), "intercept", "have one entry for each output")
        else:
            require(self.coefficients is not None, "groups", "come with coefficients")
            require(self.groups.sizes.sum() == len(self.centres), "groups", "count the centres")
        require(self.gammas is None or len(self.gammas), "gammas", "not be empty")


def linear_map(matrix: Matrix, intercept: Any = 0.0) -> Expansion:
    """Return ``x @ matrix + intercept``. Unlike BLAS, it gives a row the same bits in any batch."""
    outputs = np.ascontiguousarray(matrix.T)
    return Expansion(Kernel(LINEAR), outputs, None, np.zeros(len(outputs)) + intercept)
