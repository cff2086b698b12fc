"""Maps of the rows under which Euclidean distance may mean more. They are fitted without labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from splkit._estimator.numerics import batches
from splkit._jit.threads import Team
from splkit._jit.tiles import LINEAR, Kernel
from splkit._typing import Matrix, Vector
from splkit.geometry.axes import principal_axes
from splkit.geometry.expansion import Expansion
from splkit.geometry.scaling import column_scales

METRICS = ("auto", "euclidean", "cosine")

_SAMPLED_ROWS = 3000
_CACHED_CELLS, _WIDE = 2**17, 2**12  # Wider rows still go 32 at a time, to fill the engine's tiles.
_DENOISED_WIDTH, _WHITENED_WIDTH = 30, 100
_WIDEST_TABLE = 100  # In columns that are not indicators.
_LEAST_SPREAD = 0.03  # Whitening magnifies no axis by much more than its inverse.
_FARTHEST = 1e140


@dataclass(frozen=True)
class Lens:
    """Shift, scale, compress, project and normalise, in that order. Each step is optional."""

    origin: Vector | None = None
    scales: Vector | None = None
    compress: bool = False
    projection: Expansion | None = None
    """The engine's, since BLAS would give a row different bits in different batches."""
    normalise: bool = False

    def __call__(self, X: Matrix, team: Team) -> Matrix:
        if self.origin is None and self.scales is None and not self.normalise:
            return X
        return in_parts(lambda part: self._map(X[part]), X.shape, team)

    def undo(self, points: Matrix) -> Matrix:
        """Return the rows that give these points, if the lens neither projects nor normalises."""
        rows = np.sinh(points) if self.compress else points
        rows = rows if self.scales is None else rows * self.scales
        return rows if self.origin is None else rows + self.origin

    def _map(self, X: Matrix) -> Matrix:
        if self.origin is not None:
            X = X - self.origin
        if self.scales is not None:
            with np.errstate(over="ignore"):
                X = np.clip(X / self.scales, -_FARTHEST, _FARTHEST)
        if self.compress:
            X = np.arcsinh(X)
        if self.projection is not None:
            X = self.projection(X, Team())
        if self.normalise:
            lengths = np.linalg.norm(X, axis=1, keepdims=True)
            X = X / np.where(lengths > 0, lengths, 1)
        return X


def in_parts(task: Callable[[slice], Any], shape: tuple[int, ...], team: Team) -> Any:
    """Stack the results for slices of a matrix's rows, each small enough to stay in cache."""
    return np.concatenate(team.map(task, batches(shape[0], min(shape[1], _WIDE), _CACHED_CELLS)))


def plain_lens(X: Matrix, scale: bool | str, metric: str) -> Lens:
    """Return the lens for the distance that a user named."""
    return Lens(scales=column_scales(X, scale), normalise=metric == "cosine")


def learnt_lenses(X: Matrix, scale: bool | str, team: Team) -> list[Lens]:
    """Return one lens for a table, which tames outliers if units are mixed; or else two.

    Those denoise many columns: one keeps the strongest axes, and one half whitens many more.
    """
    sample, scales = X[:_SAMPLED_ROWS], column_scales(X, scale)
    if scales is None and X.shape[1] <= _DENOISED_WIDTH:
        return [Lens()]
    if scales is not None and _count_amounts(sample) <= _WIDEST_TABLE:
        return [Lens(np.median(sample, axis=0), scales / 2, compress=True)]
    origin = sample.mean(axis=0)
    axes, spreads = principal_axes(Lens(origin, scales)(sample, team), _WHITENED_WIDTH)
    angular = len(spreads) > _DENOISED_WIDTH
    return [
        Lens(origin, scales, projection=linear_map(each), normalise=angular)
        for each in (axes[:, :_DENOISED_WIDTH], axes / np.sqrt(spreads))
    ]


def whitening(points: Matrix) -> Lens:
    """Return the lens that makes the points' spread about equal in every direction."""
    origin = points[:_SAMPLED_ROWS].mean(axis=0)
    axes, spreads = principal_axes(points[:_SAMPLED_ROWS] - origin, _WHITENED_WIDTH)
    return Lens(origin, projection=linear_map(axes / np.hypot(spreads, _LEAST_SPREAD)))


def linear_map(matrix: Matrix, intercept: Any = 0.0) -> Expansion:
    """Return the function ``x @ matrix + intercept``."""
    outputs = np.ascontiguousarray(matrix.T)
    return Expansion(Kernel(LINEAR), outputs, None, np.zeros(len(outputs)) + intercept)


def _count_amounts(X: Matrix) -> int:
    """Count the columns that take more than two values."""
    return int(np.count_nonzero(((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)))
