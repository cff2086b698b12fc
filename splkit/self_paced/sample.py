"""The training set of a self-paced fit, and the scaling of its columns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.inputs import LARGEST
from splkit._estimator.sparse import Csr, Features, densified
from splkit._typing import Indexes, Labels, Vector
from splkit.geometry.distinct import moments

SCALINGS = ("robust", "standard")


@dataclass(frozen=True)
class Scaler:
    """Standardises the columns and, if ``compress``, takes the inverse hyperbolic sine.

    That leaves values near the mean alone and makes far ones logarithmic, so that no heavy
    tail or rare value outweighs the other columns in a distance.
    """

    mean: Vector
    deviation: Vector
    compress: bool

    def __call__(self, X: Features) -> Features:
        with np.errstate(over="ignore"):
            scaled = (densified(X) - self.mean) / self.deviation
        np.clip(scaled, -LARGEST, LARGEST, out=scaled)
        return np.arcsinh(scaled, out=scaled) if self.compress else scaled


def fit_scaler(scaling: str | None, X: Features, index: Indexes, mass: Vector) -> Scaler | None:
    """Return the scaler of the weighted rows ``X[index]``. Wide sparse data keeps its zeros."""
    if scaling is None or isinstance(X, Csr):
        return None
    mean, variance = moments(X, index, mass)
    # A column that never varied says nothing, whatever it holds later.
    varies = variance > (1e-14 * mean) ** 2
    return Scaler(mean, np.where(varies, np.sqrt(variance), np.inf), scaling == "robust")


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
