"""Kernel ridge that keeps every row's kernel features, so that a refit takes milliseconds."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from splkit._estimator.numerics import batches
from splkit._estimator.progress import Progress
from splkit._estimator.sparse import Features
from splkit._estimator.stored import Given, require, stored
from splkit._jit.threads import Team
from splkit._jit.tiles import Kernel
from splkit._typing import Indexes, Matrix
from splkit.data.scaling import Scaler
from splkit.geometry.expansion import Expansion
from splkit.members.base import Fit, Function, Targets
from splkit.members.nystrom import Nystrom
from splkit.members.ridge import RidgePath
from splkit.members.smoothing import Smoother
from splkit.members.streaming import Streamed

_STRENGTHS = 30 / 3.0 ** np.arange(6)  # The features have a mean squared length of 1.
_FREEDOM = 0.1  # The intercept's prior variance.
_CELLS_AT_ONCE = 2**21


@stored("view")
@dataclass(frozen=True)
class View:
    """The rows as one kernel sees them: scaled, perhaps smoothed, and scaled again."""

    first: Scaler
    smoother: Annotated[Smoother | None, Given(n_features=lambda it: it.first.width(it.n_features))]
    last: Annotated[Scaler, Given(n_features=lambda it: it.first.width(it.n_features))]

    def __call__(self, X: Features, team: Team) -> Features:
        if self.smoother is None:
            return self.last(self.first(X, team), team)
        return self.last(self.smoother(self.first.points(X, team), team), team)

    def _check_loaded(self) -> None:
        require(self.last.axes is None, "last", "keep the columns")


@stored("viewed expansion")
@dataclass(frozen=True)
class ViewedExpansion(Function):
    """A sum of kernels on a view of the rows."""

    view: View
    expansion: Annotated[
        Expansion,
        Given(n_outputs="n_classes", n_features=lambda it: it.view.first.width(it.n_features)),
    ]

    def __call__(self, X: Features, team: Team) -> Matrix:
        return self.expansion(self.view(X, team), team)


class PreparedRidge:
    """Ridge regression on ``features``: kernel values less their mean over the centres, whitened.

    They are scaled so that the rows' mean squared length is 1.
    """

    def __init__(
        self,
        X: Features,
        view: View,
        kernel: Kernel,
        centres: Indexes,
        report: Progress,
        team: Team,
    ) -> None:
        self._view, self._nystrom = view, Nystrom(kernel, view(X[centres], team), team)
        self.features = np.empty((len(X), len(centres)), np.float32)
        squares = 0.0
        for rows in batches(len(X), max(len(centres), X.shape[1]), _CELLS_AT_ONCE):
            report("computing kernel features", rows.start / len(X))
            self.features[rows] = block = self._nystrom(view(X[rows], team), team)
            squares += float(np.einsum("ij,ij", block, block))
        self._unit = float(np.sqrt(squares / len(X))) or 1.0
        self.features /= self._unit
        self._last: tuple[Indexes, RidgePath] | None = None

    def fit(self, targets: Targets, team: Team) -> Fit:
        """Fit at the strength that leave-one-out prefers.

        The factorisation is kept while the labelled rows stay the same, so their weights and
        groups must depend on nothing else.
        """
        if self._last is None or not np.array_equal(self._last[0], targets.rows):
            # A part of the rows is copied only a block at a time.
            some = Streamed(self.features.__getitem__, targets.rows, self.features.shape[1])
            features = self.features if len(targets.rows) == len(self.features) else some
            path = RidgePath(features, _FREEDOM, targets.weights, targets.groups)
            self._last = targets.rows, path
        team.checkpoint()
        ridge = self._last[1].solve(targets.centred, _STRENGTHS)
        expansion = self._nystrom.expansion(ridge.weights / self._unit, ridge.intercept)
        scores = np.empty((len(self.features), targets.shares.shape[1]))
        if len(targets.rows) < len(scores):
            scores[:] = self.features @ ridge.weights.astype(np.float32) + ridge.intercept
        scores[targets.rows] = ridge.held_out
        return Fit(ViewedExpansion(self._view, expansion), ridge.held_out, scores)
