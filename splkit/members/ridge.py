"""The closed form that every model here reduces to: ridge regression on whitened features.

A penalty ``aᵀGa`` with ``G = F Fᵀ`` becomes ``|w|²`` for ``w = Fᵀa``. The labelled rows' basis
values ``SK`` then become the features ``Φ = SKF⁻ᵀ``.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from splkit._typing import Indexes, Matrix, Reals, Vector
from splkit.members.base import Targets

_FREEDOM = 0.5  # The intercept's prior variance, over the features'. Few labels say little of it.
_LEAST_SHARE = 1e-30  # Of a row's error that is left in its residual.


class Strength(NamedTuple):
    """The objective ``|Φw + b − T|² + λ (|w|² + b² / freedom)``. No freedom means no ``b``."""

    weight: float = 1.0
    """λ."""
    freedom: float = 0.0

    @classmethod
    def relative(cls, smoothing: float, features: Matrix) -> "Strength":
        """Measure both terms against the variance of the features, whose scale is arbitrary."""
        size = np.einsum("ij,ij", features, features) / len(features)
        centre = features.mean(axis=0)
        variance = max(size - centre @ centre, 1e-10 * size) or 1.0
        return cls(smoothing * variance, _FREEDOM * variance)


class Ridge(NamedTuple):
    """A solution, with a column for each class."""

    weights: Matrix
    intercept: Vector
    held_out: Matrix
    """What each labelled row would have scored, had its group's labels been hidden."""


def solve_ridge(features: Matrix, values: Matrix, strength: Strength, targets: Targets) -> Ridge:
    """Minimise the objective at one strength, with the weights and groups of ``targets``."""
    path = RidgePath(features, strength.freedom, targets.relative_weights, targets.groups)
    return path.solve(values, [strength.weight])


class RidgePath:
    """One eigendecomposition, of the smaller Gram matrix, that serves every target and strength.

    Hiding a group ``G`` turns its residuals ``r`` into ``((I − H)[G, G])⁻¹ r``, where ``H`` is the
    hat matrix. With ``A`` the weighted features::

        I − H = Q diag(λ / (e + λ)) Qᵀ             if AAᵀ = Q diag(e) Qᵀ
        I − H = I − AV diag(1 / (e + λ)) (AV)ᵀ     if AᵀA = V diag(e) Vᵀ
    """

    def __init__(
        self,
        features: Reals,
        freedom: float,
        weights: Vector | None = None,
        groups: Indexes | None = None,
    ) -> None:
        n_rows, width = features.shape
        self._is_wide, self._root = n_rows <= width, np.sqrt(freedom)
        self._roots = np.sqrt(np.ones(n_rows) if weights is None else weights)[:, None]
        design = np.empty((n_rows, width + 1), np.float64 if self._is_wide else features.dtype)
        design[:, :-1], design[:, -1] = features, self._root
        design *= self._roots.astype(design.dtype)
        gram = design @ design.T if self._is_wide else design.T @ design
        values, vectors = np.linalg.eigh(gram.astype(np.float64))
        self._values = np.maximum(values, 0)
        self._basis = vectors if self._is_wide else design @ vectors.astype(design.dtype)
        self._back = design.T if self._is_wide else vectors
        self._groups = [] if groups is None else _by_size(groups)

    def solve(self, targets: Matrix, strengths: Iterable[float]) -> Ridge:
        """Return the solution at the strength whose held-out squared error is least."""
        basis, weighted = self._basis, (targets * self._roots).astype(self._basis.dtype)
        squares, projected = basis**2, basis.T @ weighted

        def attempt(strength: float) -> tuple[Matrix, Matrix]:
            inverse = 1 / (self._values + strength)
            factors = (strength * inverse if self._is_wide else -inverse).astype(basis.dtype)
            identity = float(not self._is_wide)
            residuals = identity * weighted + basis @ (factors[:, None] * projected)
            errors = residuals / np.maximum(identity + squares @ factors, _LEAST_SHARE)[:, None]
            for rows in self._groups:
                errors[rows] = _hidden(basis[rows], factors, identity, residuals[rows])
            return errors, residuals / strength if self._is_wide else inverse[:, None] * projected

        errors, solution = min(map(attempt, strengths), key=lambda each: np.sum(each[0] ** 2))
        weights = self._back @ solution
        return Ridge(weights[:-1], self._root * weights[-1], targets - errors / self._roots)


def _by_size(groups: Indexes) -> list[Indexes]:
    """Return a matrix of rows for each size of group above one, with a group in each line."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes[sizes > 1])]


def _hidden(basis: Reals, factors: Reals, identity: float, residuals: Reals) -> Matrix:
    """Solve ``(identity · I + basis diag(factors) basisᵀ) x = residuals`` for each group."""
    basis = basis.astype(np.float64)
    size, rank, across = basis.shape[1], basis.shape[2], basis.swapaxes(1, 2)
    if size <= rank:
        return np.linalg.solve(identity * np.eye(size) + (basis * factors) @ across, residuals)
    inner = np.diag(1 / factors) + across @ basis  # Woodbury's identity.
    return residuals - basis @ np.linalg.solve(inner, across @ residuals)
