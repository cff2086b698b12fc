"""Fitted functions: scores on the training points, and a way to extend them to new ones."""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from splkit._jit.search import Neighbors
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Vector
from splkit.data.scaling import Lens, in_parts
from splkit.geometry.expansion import Expansion
from splkit.graph.neighbors import affinities


class Problem(NamedTuple):
    """The labelled nodes, and for each a row of targets with a column per class."""

    nodes: Indexes
    targets: Matrix


@dataclass(frozen=True)
class Scorer:
    """A function known at the training points. Elsewhere it is the average of the nearest."""

    scores: Matrix
    left_out: Matrix
    """The scores of labelled nodes when their labels are hidden. NaN where that was not tried."""

    def extend(self, points: Matrix, near: Neighbors, team: Team) -> Matrix:
        """Score new points, given their neighbours among the training points."""
        weights = affinities(near)
        weights[near.squared[:, 0] == 0, 1:] = 0
        weights /= weights.sum(axis=1, keepdims=True)
        scores = np.zeros((len(points), self.scores.shape[1]))
        for column, nodes in zip(weights.T, near.nearest.T, strict=True):
            scores += column[:, None] * self.scores[nodes]
        return scores

    def copying(self, nodes: Indexes) -> "Scorer":
        """Return the function in which training point ``i`` has the scores of ``nodes[i]``."""
        return replace(self, scores=self.scores[nodes])


@dataclass(frozen=True)
class KernelScorer(Scorer):
    """A sum of Gaussians. Where they do not reach, it is the nearest training point's score."""

    expansion: Expansion
    reach: Vector
    """How far from each training point the sum can be trusted."""

    def extend(self, points: Matrix, near: Neighbors, team: Team) -> Matrix:
        nearest, distances = near.nearest[:, 0], np.sqrt(near.squared[:, 0])
        stranded = (distances >= self.reach[nearest]) | (distances == 0)
        return np.where(stranded[:, None], self.scores[nearest], self.expansion(points, team))

    def copying(self, nodes: Indexes) -> "KernelScorer":
        own = nodes == np.arange(len(nodes))
        return replace(self, scores=self.scores[nodes], reach=np.where(own, self.reach, 0))

    def widened(self, factors: Vector) -> Scorer:
        """Multiply the width at each training point, and keep the coefficients."""
        gammas = cast(Vector, self.expansion.gammas) / factors[: len(self.expansion.centres)] ** 2
        return replace(self, expansion=replace(self.expansion, gammas=gammas))


@dataclass(frozen=True)
class Ramps:
    """Features that each follow one column from ``low`` to ``high``, and lie flat outside."""

    columns: Indexes
    low: Vector
    high: Vector

    def __call__(self, points: Matrix, team: Team | None = None) -> Matrix:
        ramps = points.take(self.columns, axis=1)
        return np.minimum(np.maximum(ramps, self.low, out=ramps), self.high, out=ramps)


@dataclass(frozen=True)
class AmbientScorer(Scorer):
    """The function ``expansion(chart(point))``. It owes the graph nothing, and holds anywhere."""

    chart: Lens | Ramps
    expansion: Expansion

    @classmethod
    def on(
        cls, points: Matrix, left_out: Matrix, chart: Lens | Ramps, expansion: Expansion, team: Team
    ) -> "AmbientScorer":
        """Return the function, with its scores on the training ``points``."""
        return cls(_composed(chart, expansion, points, team), left_out, chart, expansion)

    def extend(self, points: Matrix, near: Neighbors, team: Team) -> Matrix:
        return _composed(self.chart, self.expansion, points, team)

    def copying(self, nodes: Indexes) -> "AmbientScorer":
        return self


def _composed(chart: Lens | Ramps, expansion: Expansion, points: Matrix, team: Team) -> Matrix:
    shape = len(points), max(expansion.centres.shape)
    return in_parts(lambda part: expansion(chart(points[part], Team()), Team()), shape, team)
