"""How near a row lies to the training rows. Far from them, a model must be less sure."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from splkit._estimator.numerics import batches, in_parts
from splkit._estimator.sparse import Csr, Features
from splkit._estimator.stored import FINITE, Shape, Within, require, stored
from splkit._jit.threads import Team
from splkit._jit.tiles import MANHATTAN, Kernel
from splkit._typing import Mask, Matrix, Vector
from splkit.data.scaling import Scaler, standard_scaler
from splkit.data.transformer import Rows
from splkit.geometry.expansion import Expansion

_LANDMARKS, _MOST_OUTLIERS, _OUTLIER_SHARE = 192, 64, 0.05
_MARGIN = 0.25  # Of the typical distance between two rows.
_WILDEST = 10.0  # In standard deviations, so that one extreme cell cannot make a row unfamiliar.
_LEAST_CONFIDENCE = 0.15  # The share of its logits that an unfamiliar row keeps.
_REMOTE = 10.0  # In Manhattan lengths of a typical scaled row.
_LEAST_CELLS = 256  # The scratch space that predicting one row needs.


@stored("support")
@dataclass(frozen=True)
class Support:
    """Landmark rows, such that every training row is within Manhattan ``radius`` of one."""

    scaler: Scaler
    landmarks: Annotated[Features, Shape(None, "n_features")]
    radius: Annotated[float, Within(1 / FINITE, FINITE)]

    @classmethod
    def fit(cls, X: Features, indicators: Mask | None, team: Team) -> "Support":
        """Choose landmarks among distinct rows, which must be in a random order."""
        scaler = standard_scaler("robust", X, np.ones(len(X)), indicators) or Scaler()
        scaler = replace(scaler, bound=_WILDEST)
        first = cls(scaler, scaler(X[:_LANDMARKS]), 1.0)
        among, distances = first._distances(first.landmarks, team), first._nearest(X, team)
        others = np.where(among > 0, among, np.inf).min(axis=1)
        distances[: len(others)] = np.where(others < np.inf, others, 0)
        n_outliers = min(int(_OUTLIER_SHARE * len(X)), _MOST_OUTLIERS)
        radius = np.sort(distances)[-1 - n_outliers] + _MARGIN * np.median(among)
        kept = np.flatnonzero((np.arange(len(X)) < _LANDMARKS) | (distances > radius))
        return cls(scaler, scaler(X[kept]), float(radius) or 1.0)

    def familiarity(self, X: Features, team: Team) -> Vector:
        """Return 1 for a row within the radius of a landmark, falling to 0 at twice that."""
        return np.clip(2 - self._nearest(X, team) / self.radius, 0, 1) ** 2

    def faded(self, logits: Matrix, shares: Vector, X: Features, team: Team) -> Matrix:
        """Make the logits of unfamiliar rows less confident.

        An unfamiliar row keeps its likeliest class, while the other classes gain on it as far as
        their ``shares`` allow. Only a row on another scale than the data gets the shares alone.
        """
        familiarity = self.familiarity(X, team)
        rows, faded = np.flatnonzero(familiarity < 1), logits.copy()
        if len(rows):
            own, prior = logits[..., rows, :], np.log(shares)
            # No class overtakes the likeliest, and a part of the row's own logits breaks the tie.
            level = np.maximum(own, prior - prior.max() + own.max(axis=-1, keepdims=True))
            unsure = mixed(own, level, np.full(len(rows), _LEAST_CONFIDENCE))
            unfamiliar = mixed(prior, unsure, self._remoteness(X[rows], team))
            faded[..., rows, :] = mixed(own, unfamiliar, familiarity[rows])
        return faded

    def _remoteness(self, X: Features, team: Team) -> Vector:
        """Return 0 up to ``_REMOTE`` times a typical row's length, rising to 1 at twice that."""
        linear = replace(self.scaler, compress=False, bound=Scaler.bound)
        lengths = in_parts(lambda rows: _lengths(linear(X[rows])), X.shape, team)
        limit = _REMOTE * (float(_lengths(self.landmarks).mean()) or 1.0)
        return np.clip(lengths, limit, 2 * limit) / limit - 1

    def _nearest(self, X: Features, team: Team) -> Vector:
        def nearest(rows: slice) -> Vector:
            return self._distances(self.scaler(X[rows]), Team()).min(axis=1)

        return in_parts(nearest, (len(X), max(self.landmarks.shape)), team)

    @cached_property
    def _distances(self) -> Expansion:
        return Expansion(Kernel(MANHATTAN), self.landmarks, None, np.zeros(len(self.landmarks)))

    def _check_loaded(self) -> None:
        require(len(self.landmarks), "landmarks", "not be empty")
        require(self.scaler.axes is None, "scaler", "keep the columns")


def faded_logits(
    logits_of: Callable[[slice], Matrix],
    rows: Rows,
    support: Support | None,
    shares: Vector,
    team: Team,
) -> Matrix:
    """Compute new rows' logits a batch at a time, and fade those that the data cannot back.

    A row far from the ``support`` loses confidence, and an empty one gets the classes' ``shares``.
    """
    X, emptiness = rows

    def faded(part: slice) -> Matrix:
        if support is None:
            return logits_of(part)
        logits = support.faded(logits_of(part), shares, X[part], team)
        return mixed(np.log(shares), logits, emptiness[part]) if emptiness[part].any() else logits

    parts = batches(len(X), max(X.shape[1], len(shares), _LEAST_CELLS))
    return np.concatenate([*map(faded, parts)])


def _lengths(X: Features) -> Vector:
    if isinstance(X, Csr):
        return np.bincount(X.owners(), np.abs(X.values), len(X)).astype(float)
    return np.abs(X).sum(axis=1)


def mixed(first: Matrix, second: Matrix, share: Vector) -> Matrix:
    """Take each row's ``share`` from ``first``, and the rest from ``second``."""
    return share[:, None] * first + (1 - share[:, None]) * second
