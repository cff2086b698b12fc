"""Maps of the rows under which Euclidean distance may mean more. They are fitted without labels."""

from dataclasses import dataclass, replace

import numpy as np

from splkit._jit.threads import Team
from splkit._jit.tiles import LINEAR, Kernel
from splkit._typing import Matrix, Vector
from splkit.geometry.expansion import Expansion

METRICS = ("auto", "euclidean", "cosine")

_SAMPLED_ROWS, _CELLS_AT_ONCE = 3000, 2**21
_COARSE_WIDTH, _DENOISED_WIDTH, _WHITENED_WIDTH = 20, 50, 100
_NARROWEST_ANGULAR = 31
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
        parts = np.array_split(X, min(X.size // _CELLS_AT_ONCE + 1, len(X)))
        return np.concatenate([self._map(part, team) for part in parts])

    def _map(self, X: Matrix, team: Team) -> Matrix:
        if self.origin is not None:
            X = X - self.origin
        if self.scales is not None:
            with np.errstate(over="ignore"):
                X = np.clip(X / self.scales, -_FARTHEST, _FARTHEST)
        if self.compress:
            X = np.arcsinh(X)
        if self.projection is not None:
            X = self.projection(X, team)
        if self.normalise:
            lengths = np.linalg.norm(X, axis=1, keepdims=True)
            X = X / np.where(lengths > 0, lengths, 1)
        return X


def plain_lens(metric: str, scales: Vector | None) -> Lens:
    """Return the lens for the distance that a user named."""
    return Lens(scales=scales, normalise=metric == "cosine")


def learnt_lenses(X: Matrix, scales: Vector | None, team: Team) -> list[Lens]:
    """Return a denoising lens, a half-whitening one and, for a table, one that tames outliers."""
    sample = X[:_SAMPLED_ROWS]
    origin = sample.mean(axis=0)
    axes, spreads = _principal_axes(Lens(origin, scales)(sample, team))
    angular = len(spreads) >= _NARROWEST_ANGULAR
    lenses = [
        Lens(origin, scales, projection=_onto(axes[:, :_DENOISED_WIDTH]), normalise=angular),
        Lens(origin, scales, projection=_onto(axes / np.sqrt(spreads)), normalise=angular),
    ]
    if scales is not None:
        lenses.append(Lens(np.median(sample, axis=0), scales / 2, compress=True))
    elif len(spreads) > _COARSE_WIDTH:
        lenses.append(replace(lenses[0], projection=_onto(axes[:, :_COARSE_WIDTH])))
    return lenses


def _principal_axes(centred: Matrix) -> tuple[Matrix, Vector]:
    """Return the leading axes, and the spread along each as a share of the first's."""
    centred = centred / (np.abs(centred).max() or 1)
    span = np.eye(centred.shape[1], min(centred.shape[1], _WHITENED_WIDTH + 20))
    if span.shape[1] < len(span):
        span = centred[: span.shape[1]].T
        for _ in range(2):
            span = np.linalg.qr(centred.T @ (centred @ span))[0]
    reduced = centred @ span
    variances, axes = np.linalg.eigh(reduced.T @ reduced)
    if variances[-1] <= 0:
        return span[:, :1], np.ones(1)
    kept = np.flatnonzero(variances > 1e-9 * variances[-1])[::-1][:_WHITENED_WIDTH]
    return span @ axes[:, kept], np.sqrt(variances[kept] / variances[-1])


def _onto(axes: Matrix) -> Expansion:
    return Expansion(Kernel(LINEAR), np.ascontiguousarray(axes.T), None, np.zeros(axes.shape[1]))
