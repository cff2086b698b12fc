"""Move each row towards its neighbours, which draws clusters tighter before any label is seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from splkit._estimator.stored import Shape, require, stored
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix
from splkit.geometry.neighbors import NeighborIndex

_NEIGHBORS = 10
_MOST_SHARE = 0.05  # Of the landmarks. More neighbours would smooth a small data set into a point.
_NEIGHBORS_SHARE, _SWEEPS = 0.7, 3


@stored("smoother")
@dataclass(frozen=True)
class Smoother:
    """The map ``x → (1 − α) x + α · mean(smoothed[nearest landmarks of x])``.

    The landmarks are a sample of the rows, so time grows only in proportion to the rows mapped.
    """

    landmarks: Annotated[Matrix, Shape("n_landmarks", "n_features")]

    def __call__(self, points: Matrix, team: Team) -> Matrix:
        index, smoothed = self._prepared
        return _blended(points, smoothed, index.search(self._n_neighbors, team, points).nearest)

    @property
    def _n_neighbors(self) -> int:
        return min(_NEIGHBORS, 1 + int(_MOST_SHARE * len(self.landmarks)))

    @cached_property
    def _prepared(self) -> tuple[NeighborIndex, Matrix]:
        index, smoothed = NeighborIndex(self.landmarks), self.landmarks
        nearest = index.search(self._n_neighbors, Team(), self.landmarks).nearest
        for _ in range(_SWEEPS):
            smoothed = _blended(self.landmarks, smoothed, nearest)
        return index, smoothed

    def _check_loaded(self) -> None:
        require(len(self.landmarks), "landmarks", "not be empty")


def _blended(points: Matrix, smoothed: Matrix, nearest: Indexes) -> Matrix:
    total = np.zeros(points.shape)
    for column in nearest.T:
        total += smoothed[column]
    return (1 - _NEIGHBORS_SHARE) * points + _NEIGHBORS_SHARE / nearest.shape[1] * total
