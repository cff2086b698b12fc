"""The training set of a self-paced fit."""

from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.sparse import Features
from splkit._typing import Indexes, Labels, Vector


class Sample(NamedTuple):
    """The observations in ``X``, sorted by class, each with the total weight of its copies."""

    X: Features
    index: Indexes  # type: ignore[assignment]
    codes: Indexes
    mass: Vector
    classes: Labels

    @property
    def shares(self) -> Vector:
        """The mass, scaled to a mean of 1: however heavy a row is, it is one observation."""
        return self.mass / self.mass.mean()

    def take(self, rows: Any) -> "Sample":
        """Return some of the rows, by their places or by a mask."""
        return self._replace(index=self.index[rows], codes=self.codes[rows], mass=self.mass[rows])

    def totals(self, values: Vector | None = None) -> Any:
        """Sum a value per row over each class. By default, count the rows."""
        return np.bincount(self.codes, values, len(self.classes))
