"""Kernel ridge on the labelled rows' own columns, each weighted by its relevance to the labels.

It wins on tables, where most columns are noise and so the nearest rows are seldom alike.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from splkit._estimator.numerics import in_parts
from splkit._estimator.sparse import Features, densified
from splkit._estimator.stored import SHARED, Shape, require, stored
from splkit._jit.threads import Team
from splkit._jit.tiles import LAPLACE
from splkit._typing import Matrix, Vector
from splkit.data.scaling import Scaler
from splkit.members.base import Fit, Function, Targets
from splkit.members.kernel_ridge import KernelRidge, KernelSums

_CENTRES, _FOLDS = 200, 3
_SMOOTHINGS = (1.5, 0.4, 0.1)
# A column's weight is this power of its relevance plus a floor, so that no column is dropped.
_FLOOR, _POWER = 0.5, 0.8
_HEAVIEST = 3.0


@stored("scaled kernel sums")
@dataclass(frozen=True)
class ScaledSums(Function):
    """Kernel sums on rows that are scaled, and then clipped to the training rows' range.

    Without the clipping, the sums would decay to their intercept beyond that range, and so favour
    the same class in every direction.
    """

    scaler: Annotated[Scaler, SHARED]
    sums: KernelSums
    limits: Annotated[Matrix, Shape(2, "n_features")]
    """The least and the greatest value of each scaled column."""

    def __call__(self, X: Features, team: Team) -> Matrix:
        def scores(rows: slice) -> Matrix:
            return self.sums(np.clip(self.scaler(densified(X[rows])), *self.limits), Team())

        return in_parts(scores, X.shape, team)

    def _check_loaded(self) -> None:
        require(self.scaler.axes is None, "scaler", "keep the columns")


class ColumnsMember:
    """A Laplace kernel on the rows as ``scaler`` maps them."""

    def __init__(self, rows: Features, scaler: Scaler, team: Team) -> None:
        self._rows, self._scaler = rows, scaler
        self._limits = _limits(
            in_parts(lambda part: _limits(scaler(densified(rows[part]))), rows.shape, team)
        )

    def fit(self, targets: Targets, team: Team) -> Fit:
        """Fit to all the labels. A held-out score comes from relevance that did not see its row."""
        X = self._scaler(densified(self._rows[targets.rows]), team)
        # Relevance and the penalty are means over the labels, which no one label may dominate.
        weights = np.minimum(targets.relative_weights, _HEAVIEST)
        own = targets._replace(rows=np.arange(len(X)), weights=weights)

        def solve(seen: Targets) -> tuple[KernelSums, Matrix]:
            ridge = KernelRidge(X, LAPLACE, 0, _CENTRES, relevance(X, seen), team)
            expansion, held_out = ridge.solve(own, team, _SMOOTHINGS)
            return KernelSums([ridge.scaler], [expansion]), held_out

        sums, held_out = solve(own)
        for fold in own.folds(_FOLDS, np.random.default_rng(0)):
            if not fold.all():
                held_out[fold] = solve(own.take(~fold))[1][fold]
        function = ScaledSums(self._scaler, sums, self._limits)
        return Fit(function, held_out, function(self._rows, team))


def relevance(X: Matrix, targets: Targets) -> Vector:
    """Weigh each column by its squared correlation with the labels, over what chance would give."""
    weights = targets.relative_weights
    columns, labels = (
        (each - weights @ each / weights.sum()) * np.sqrt(weights)[:, None]
        for each in (X[targets.rows] - X[targets.rows[0]], targets.shares)
    )
    columns /= np.maximum(np.abs(columns).max(axis=0), 1e-300)
    chance = (columns**2).sum(axis=0) * (labels**2).sum() / len(labels)
    ratios = ((labels.T @ columns) ** 2).sum(axis=0) / np.where(chance > 0, chance, 1)
    return ((ratios + _FLOOR) / (ratios.max() + _FLOOR)) ** _POWER


def _limits(X: Matrix) -> Matrix:
    return np.array([X.min(axis=0), X.max(axis=0)])
