"""The one predictor: centres, coefficients and an intercept."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from splkit._estimator.sparse import Features, ranges
from splkit._jit.lanes import lane_count
from splkit._jit.layout import TABLE, WIDE
from splkit._jit.sums import Weights
from splkit._jit.threads import Team
from splkit._jit.tiles import RBF, Kernel
from splkit._typing import Indexes, Matrix, Vector
from splkit.geometry.basis import Basis
from splkit.geometry.encoding import Encoding, encode

_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Groups:
    """Consecutive runs of centres. Coefficient row ``k`` of run ``g`` feeds ``targets[g, k]``."""

    sizes: Indexes
    targets: Indexes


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
        encoding, basis, weights = self._packed
        outputs = np.empty((len(X), len(self.intercept)))
        outputs[:] = self.intercept
        # Encoding may copy or densify, so it takes a bounded number of rows at a time.
        sparse = encoding.layout == WIDE and not isinstance(X, np.ndarray)
        step = len(X) if sparse else max(_CELLS_AT_ONCE // X.shape[1], 1)
        for start in range(0, len(X), step):
            part = outputs[start : start + step]
            rows, index = encoding.rows(X[start : start + step]), np.arange(len(part))
            if weights is None:
                part += basis.gram(rows, index, team)
            elif basis.count:
                basis.add_sums(rows, index, weights, part, team)
        return outputs

    @cached_property
    def _packed(self) -> tuple[Encoding, Basis, Weights | None]:
        index = np.arange(len(self.centres))
        if len(self.centres.shape) == 1:
            encoding, index = Encoding(TABLE), self.centres
            rows = encoding.rows(np.zeros((0, 1)))
        else:
            steepest = self.kernel.gamma if self.gammas is None else float(self.gammas.max())
            kernel = self.kernel._replace(gamma=steepest)
            encoding, rows = encode(self.centres, index, kernel, movable=kernel.kind == RBF)
        if self.coefficients is None or self.groups is None:
            basis = Basis(self.kernel, rows, index, self.gammas)
            return (
                encoding,
                basis,
                None if self.coefficients is None else basis.weights(self.coefficients),
            )

        # Each group starts on a lane boundary, with blanks between.
        sizes = self.groups.sizes
        bounds = np.append(0, np.cumsum(sizes + -sizes % lane_count(self.intercept)))
        places = ranges(bounds[:-1], sizes)
        spaced, coefficients = (
            np.full(bounds[-1], -1),
            np.zeros((len(self.coefficients), bounds[-1])),
        )
        spaced[places], coefficients[:, places] = index, self.coefficients
        basis = Basis(self.kernel, rows, spaced)
        return encoding, basis, basis.weights(coefficients, bounds, self.groups.targets)

    def __getstate__(self) -> dict[str, Any]:
        # The packed form depends on the processor's vector width.
        return {name: value for name, value in vars(self).items() if name != "_packed"}
