"""The training set of a self-paced fit, and the scaling of its columns."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.inputs import LARGEST
from splkit._estimator.sparse import Csr, Features, densified
from splkit._typing import Indexes, Labels, Matrix, Vector
from splkit.geometry.distinct import moments
from splkit.geometry.scaling import tame_moments

SCALINGS = ("robust", "standard")
_FEWEST_HEARD = 10  # Columns.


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
        if isinstance(X, Csr) and self.keeps_sparse(X):
            return replace(X, values=self._divided(X.values, self.deviation[X.columns]))
        return self._divided(densified(X) - self.mean, self.deviation)

    def keeps_sparse(self, X: Features) -> bool:
        return isinstance(X, Csr) and not self.mean.any()

    def _divided(self, values: Matrix, deviations: Vector) -> Matrix:
        with np.errstate(over="ignore"):
            scaled = values / deviations
        np.clip(scaled, -LARGEST, LARGEST, out=scaled)
        return np.arcsinh(scaled, out=scaled) if self.compress else scaled


def fit_scaler(scaling: str | None, X: Features, index: Indexes, mass: Vector) -> Scaler | None:
    """Return the scaler of the weighted rows ``X[index]``. Wide sparse data keeps its zeros."""
    if scaling is None:
        return None
    if scaling == "robust" and not isinstance(X, Csr):
        mean, variance = tame_moments(X, index, mass)
    else:
        mean, variance = moments(X, index, mass)
    # A column that never varied says nothing, whatever it holds later.
    varies = variance > (1e-14 * mean) ** 2
    deviation = np.where(varies, np.sqrt(variance), np.inf)
    if not isinstance(X, Csr):
        return Scaler(mean, deviation, scaling == "robust")

    # Text and indicators share a unit, and their variance is spread over many columns.
    loudness = variance / (variance.max() or 1)
    if loudness.sum() ** 2 >= _FEWEST_HEARD * np.sum(loudness**2):
        return None
    # A rare column is measured by the values that it has, or it would become the loudest.
    filled = moments(replace(X, values=np.ones(len(X.values))), index, mass)[0]
    return Scaler(np.zeros(X.width), deviation / np.sqrt(np.where(varies, filled, 1)), False)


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
