"""The training rows' Gram matrix, which is never formed: its products, in two precisions."""

import math
from functools import cached_property

import numpy as np

from splkit._estimator.sparse import Csr, Features
from splkit._jit.layout import DENSE, TABLE, Rows
from splkit._jit.sums import combine_rows, fill_products
from splkit._jit.threads import Team
from splkit._jit.tiles import LINEAR, POLY, RBF, Kernel
from splkit._typing import Indexes, Vector
from splkit.geometry.basis import Basis
from splkit.geometry.encoding import Encoding, encode, middle

_LARGEST_ENTRY = 1e100  # The solver squares sums of entries.
_SINGLE_RANGE = (1e-20, 1e20)


class Gram:
    """The kernel between the rows ``index`` of ``X``. With no kernel, ``X`` holds its values."""

    def __init__(self, X: Features, index: Indexes, kernel: Kernel | None) -> None:
        self._X, self._index = X, index
        self.kernel = kernel or Kernel(LINEAR)
        if kernel is None:
            self.encoding = Encoding(TABLE)
            self.double = self.encoding.rows(X)
        else:
            # Because Σβ = 0, moving the origin changes nothing but a linear model's intercept.
            self.encoding, self.double = encode(X, index, kernel, kernel.kind in (LINEAR, RBF))
        if not self._magnitudes[index].max() < _LARGEST_ENTRY:
            raise ValueError(
                "The kernel's values overflow. Scale the features, or lower gamma or degree."
            )

    @cached_property
    def single(self) -> Rows | None:
        """The rows in float32, or None if that cannot hold them."""
        rows, X = self.double, self._X
        if rows.layout == TABLE:
            return None
        if rows.layout == DENSE and self.kernel.kind == RBF and not isinstance(X, Csr):
            rows = Encoding(DENSE, middle(X, self._index)).rows(X, np.float32)
        else:
            with np.errstate(over="ignore", under="ignore"):
                rows = rows._replace(
                    values=rows.values.astype(np.float32), norms=self._norms.astype(np.float32)
                )
        low, high = _SINGLE_RANGE
        in_range = low < rows.norms[self._index].max() < high and low < self.kernel.gamma < high
        return rows if in_range else None

    @cached_property
    def diagonal(self) -> Vector:
        """Each row's kernel with itself."""
        kernel = self.kernel
        if kernel.kind == RBF:
            return np.ones(len(self._X))
        if kernel.kind == LINEAR:
            return self._norms
        with np.errstate(over="ignore"):
            inner = kernel.gamma * self._norms + kernel.coef0
            return inner**kernel.degree if kernel.kind == POLY else np.tanh(inner)

    def roughness(self, rows: Rows, index: Indexes) -> Vector:
        """Return ``r`` such that rounding moves ``K[i, j]`` by less than about ``r[i] * r[j]``."""
        terms = math.sqrt(len(rows.values) / len(rows.norms) + 1)
        if self.kernel.kind == RBF:
            units = 4 + terms * self.kernel.gamma * rows.norms[index].astype(np.float64)
        else:
            units = (2 + terms) * max(self.kernel.degree, 1) * self._magnitudes[index]
        return np.sqrt(units * float(np.finfo(rows.values.dtype).eps))

    def product(
        self, rows: Rows, index: Indexes, sources: Indexes, weights: Vector, team: Team
    ) -> Vector:
        """Return ``K[index][:, sources] @ weights``, at the precision of ``rows``."""
        products = np.zeros(len(index))
        if self.kernel.kind == LINEAR and rows.layout != TABLE:
            fill_products(self.double, index, self.combined(sources, weights), products)
        elif len(index) and len(sources):
            basis = Basis(self.kernel, rows, sources)
            basis.add_sums(rows, index, basis.weights(weights[None]), products[:, None], team)
        return products

    def combined(self, sources: Indexes, weights: Vector) -> Vector:
        """Return the weighted sum of some rows, measured from the encoding's origin."""
        vector = np.zeros(self.double.width)
        combine_rows(self.double, sources, weights, vector)
        return vector

    @cached_property
    def _norms(self) -> Vector:
        """Each row's product with itself."""
        rows = self.double
        if rows.layout not in (DENSE, TABLE):
            return rows.norms
        matrix = rows.values.reshape(-1, rows.width)
        return (
            matrix.diagonal().copy()
            if rows.layout == TABLE
            else np.einsum("ij,ij->i", matrix, matrix)
        )

    @cached_property
    def _magnitudes(self) -> Vector:
        """``m`` such that no step in computing ``K[i, j]`` passes ``sqrt(m[i] * m[j])``."""
        kernel = self.kernel
        if kernel.kind in (LINEAR, RBF):
            return np.abs(self.diagonal)
        with np.errstate(over="ignore"):
            return (kernel.gamma * self._norms + abs(kernel.coef0)) ** kernel.degree
