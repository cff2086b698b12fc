"""Ridge regression with exact held-out scores, which every least-squares member reduces to.

A penalty ``aᵀGa`` with ``G = F Fᵀ`` becomes ``|w|²`` for ``w = Fᵀa``. The labelled rows' basis
values ``SK`` then become the features ``Φ = SKF⁻ᵀ``.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.numerics import batches
from splkit._typing import Indexes, Matrix, Reals, Vector
from splkit.members.base import Targets
from splkit.members.streaming import blocks, weighted_gram

_FREEDOM = 0.5  # The intercept's prior variance, over the features'. Few labels say little of it.
_LEAST_SHARE = 1e-30  # Of a row's error that is left in its residual.
_GROUPED_CELLS = 2**20
_PROBED_ROWS, _MOST_GAIN = 64, 50.0
# The strength is chosen on a sample of rows. With more classes, each row says more.
_SAMPLED_SCORES, _FEWEST_SAMPLED, _MOST_SAMPLED = 30_000, 400, 3000


class Strength(NamedTuple):
    """The objective ``|Φw + b − T|² + λ (|w|² + b² / freedom)``."""

    weight: float = 1.0
    """λ."""
    freedom: float = 0.0
    """The prior variance of the intercept ``b``. At 0 there is no intercept."""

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
    strength: float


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

    The *basis* is ``Q`` or ``AV``. The features are read a block at a time and never copied whole,
    so they may be anything that has a ``shape`` and a ``dtype`` and can be indexed by rows. They
    must not change while the path is in use.

    With a ``whitener``, the penalty is that of the features times it. That product is never formed,
    and the weights that come back are those of the features as they were given.
    """

    def __init__(
        self,
        features: Any,
        freedom: float,
        weights: Vector | None = None,
        groups: Indexes | None = None,
        whitener: Matrix | None = None,
    ) -> None:
        n_rows, width = features.shape
        self._features, self._is_wide, root = features, n_rows <= width, np.sqrt(freedom)
        self._dtype = np.float64 if self._is_wide else features.dtype
        self._roots = np.sqrt(np.ones(n_rows) if weights is None else weights)[:, None]
        self._groups = np.arange(n_rows) if groups is None else groups
        self._blocks = blocks(features)

        def whitened(matrix: Matrix) -> Matrix:
            slopes = matrix[:, :-1] if whitener is None else matrix[:, :-1] @ whitener
            return np.column_stack([slopes, root * matrix[:, -1]])

        if self._is_wide:
            design = whitened(np.column_stack([features[:], np.ones(n_rows)]) * self._roots)
            values, self._vectors = np.linalg.eigh(design @ design.T)
            back = design.T @ self._vectors
        else:
            precision = self._dtype if whitener is None else _precision(features, whitener)
            gram = weighted_gram(features, self._roots[:, 0] ** 2, precision)
            values, back = np.linalg.eigh(whitened(whitened(gram).T))
        # This turns coordinates in the basis into weights and an intercept.
        slopes = back[:-1] if whitener is None else whitener @ back[:-1]
        self._back = np.vstack([slopes, root * back[-1]])
        self._values = np.maximum(values, 0)
        self._diagonals: dict[float, Vector] = {}
        self._samples: dict[int, tuple[Indexes, Reals]] = {}

    def solve(self, targets: Matrix, strengths: Iterable[float]) -> Ridge:
        """Return the solution at the strength whose held-out squared error is least.

        The first call with some strengths finds the rows' leverages. Later ones cost two products
        of the features with the targets.
        """
        strengths, roots = [*map(float, strengths)], self._roots.astype(self._dtype)
        weighted = np.multiply(targets, roots, dtype=self._dtype)
        projected = self._projected(weighted)
        strength = self._best(weighted, projected, strengths)
        if strength not in self._diagonals:
            self._find_diagonals(strengths)

        errors = self._residuals(weighted, projected, strength)
        grouped = [(rows, errors[rows]) for rows in self._grouped]
        errors /= self._diagonals[strength][:, None]
        for rows, residuals in grouped:
            basis = self._basis(rows.ravel()).reshape(*rows.shape, -1)
            errors[rows] = _group_errors(basis, self._factors(strength), self._identity, residuals)
        errors /= roots
        weights = self._back @ (projected / (self._values + strength)[:, None])
        held_out = np.subtract(
            targets, errors, out=errors if errors.dtype == targets.dtype else None
        )
        return Ridge(weights[:-1], weights[-1], held_out, strength)

    def _best(self, weighted: Reals, projected: Reals, strengths: list[float]) -> float:
        if len(strengths) == 1:
            return strengths[0]
        size = np.clip(_SAMPLED_SCORES // weighted.shape[1], _FEWEST_SAMPLED, _MOST_SAMPLED)
        rows, basis = self._sample(int(size))
        own, grouped = self._identity * weighted[rows], _by_size(self._groups[rows])
        squares = basis**2

        def error(strength: float) -> float:
            factors = self._factors(strength)
            residuals = own + basis @ (factors[:, None] * projected)
            errors = residuals / self._diagonal(squares, factors)[:, None]
            for some in grouped:
                errors[some] = _group_errors(basis[some], factors, self._identity, residuals[some])
            return float(np.sum(errors**2))

        return min(strengths, key=error)

    def _sample(self, size: int) -> tuple[Indexes, Reals]:
        """Return whole groups that hold about ``size`` rows, and their basis."""
        if size not in self._samples:
            sizes = np.bincount(self._groups)
            order = np.random.default_rng(0).permutation(len(sizes))
            is_drawn = np.empty(len(sizes), bool)
            is_drawn[order] = np.cumsum(sizes[order]) - sizes[order] < size
            rows = np.flatnonzero(is_drawn[self._groups])
            self._samples[size] = rows, self._basis(rows)
        return self._samples[size]

    def _find_diagonals(self, strengths: list[float]) -> None:
        """Keep the diagonal of ``I − H`` at each strength. Many cost hardly more than one."""
        factors = np.column_stack([self._factors(strength) for strength in strengths])
        diagonals = np.empty((len(self._roots), len(strengths)), self._dtype)
        is_left = np.ones(len(diagonals), bool)
        for rows, basis in self._samples.values():
            diagonals[rows], is_left[rows] = self._diagonal(basis**2, factors), False
        left = np.flatnonzero(is_left)
        for rows in filter(len, (left[block] for block in self._blocks)):
            diagonals[rows] = self._diagonal(self._basis(rows) ** 2, factors)
        self._diagonals.update(zip(strengths, diagonals.T, strict=True))

    def _diagonal(self, squares: Reals, factors: Reals) -> Reals:
        least = _LEAST_SHARE if self._is_wide else float(np.finfo(self._dtype).eps)
        return np.maximum(self._identity + squares @ factors, least)

    def _projected(self, weighted: Reals) -> Reals:
        """Return ``basisᵀ weighted``."""
        if self._is_wide:
            return self._vectors.T @ weighted
        sums = np.zeros((len(self._back), weighted.shape[1]))
        for rows in self._blocks:
            block = weighted[rows] * self._roots[rows].astype(self._dtype)
            sums[:-1] += (block.T @ self._features[rows]).T
            sums[-1] += block.sum(axis=0, dtype=np.float64)
        return (self._back.T @ sums).astype(self._dtype)

    def _residuals(self, weighted: Reals, projected: Reals, strength: float) -> Reals:
        """Return ``(I − H) weighted``, which may overwrite ``weighted``."""
        coordinates = self._factors(strength)[:, None] * projected
        if self._is_wide:
            return self._vectors @ coordinates
        weights = (self._back @ coordinates).astype(self._dtype)
        for rows in self._blocks:
            weighted[rows] += self._outputs(rows, weights)
        return weighted

    def _basis(self, rows: slice | Indexes) -> Reals:
        return self._vectors[rows] if self._is_wide else self._outputs(rows, self._rounded_back)

    def _outputs(self, rows: slice | Indexes, weights: Reals) -> Reals:
        outputs = self._features[rows] @ weights[:-1]
        outputs += weights[-1]
        outputs *= self._roots[rows].astype(self._dtype)
        return outputs

    def _factors(self, strength: float) -> Reals:
        """Return ``f`` such that ``I − H = identity · I + basis diag(f) basisᵀ``."""
        return ((strength if self._is_wide else -1) / (self._values + strength)).astype(self._dtype)

    @property
    def _identity(self) -> float:
        return float(not self._is_wide)

    @cached_property
    def _rounded_back(self) -> Reals:
        return self._back.astype(self._dtype)

    @cached_property
    def _grouped(self) -> list[Indexes]:
        """The groups of several rows, in blocks with a group in each line."""
        return [
            rows[some]
            for rows in _by_size(self._groups)
            for some in batches(len(rows), rows.shape[1] * len(self._values), _GROUPED_CELLS)
        ]


def _precision(features: Any, whitener: Matrix) -> Any:
    """Return float32, unless whitening would magnify its errors in a Gram matrix too much."""
    some = features[:_PROBED_ROWS]
    gain = np.mean(whitener**2) * len(whitener) * np.sum(some**2)
    return np.float32 if gain < _MOST_GAIN * np.sum((some @ whitener) ** 2) else np.float64


def _by_size(groups: Indexes) -> list[Indexes]:
    """Return a matrix of rows for each size of group above one, with a group in each line."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes[sizes > 1])]


def _group_errors(basis: Reals, factors: Reals, identity: float, residuals: Reals) -> Matrix:
    """Solve ``(identity · I + basis diag(factors) basisᵀ) x = residuals`` for each group."""
    basis = basis.astype(np.float64)
    size, rank, across = basis.shape[1], basis.shape[2], basis.swapaxes(1, 2)
    if size <= rank:
        return np.linalg.solve(identity * np.eye(size) + (basis * factors) @ across, residuals)
    inner = np.diag(1 / factors) + across @ basis  # Woodbury's identity.
    return residuals - basis @ np.linalg.solve(inner, across @ residuals)
