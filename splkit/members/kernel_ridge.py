"""Kernel ridge regression on Manhattan distances, with a learnt weight for each column.

Like a tree, such a kernel follows the columns' own axes, which suits tables. Minus the distance,
as a kernel, gives an *additive* model: a sum of one piecewise linear function of each column. The
*Laplace* kernel, ``exp(−distance)``, adds their interactions.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from splkit._estimator.sparse import Csr, Features
from splkit._estimator.stored import Given, Shape, Within, require, stored
from splkit._jit.threads import Team
from splkit._jit.tiles import LAPLACE, MANHATTAN, Kernel
from splkit._typing import Mask, Matrix, Vector
from splkit.data.scaling import Scaler
from splkit.geometry.encoding import middle
from splkit.geometry.expansion import Expansion
from splkit.members.base import Fit, Function, Targets
from splkit.members.nystrom import Nystrom, enough_centres
from splkit.members.ridge import RidgePath
from splkit.members.streaming import mapped, take

_STRENGTHS = 2 / 3.0 ** np.arange(11)  # As shares of the features' summed squares.
_INTERCEPT_VARIANCE = 30.0  # Under the prior, over that of the rest of the function.
_FARTHEST = 1e3  # In typical distances.
_SAMPLED_ROWS, _VARIANCE_ROWS = 64, 512
_RELEVANCE_CENTRES, _RELEVANCE_ROWS, _LEAST_RELEVANCE = 200, 1500, 1e-3
_MOST_COMBINATIONS = 16


class KernelChoice(NamedTuple):
    """The kernel of one member, its number of centres, and how it weighs the columns."""

    kind: int
    n_centres: int
    power: float
    """Columns are weighted by their relevance to this power."""


ADDITIVE, INTERACTING = KernelChoice(MANHATTAN, 200, 1.0), KernelChoice(LAPLACE, 300, 0.7)


@stored("kernel sums")
@dataclass(frozen=True)
class KernelSums(Function):
    """The mean of some expansions, each on its own scaling of the rows."""

    scalers: Annotated[list[Scaler], Shape("n_terms"), Within(1, 8)]
    expansions: Annotated[list[Expansion], Shape("n_terms"), Given(n_outputs="n_classes")]

    def __call__(self, X: Features, team: Team) -> Matrix:
        pairs = zip(self.scalers, self.expansions, strict=True)
        terms = [expansion(scaler(X, team), team) for scaler, expansion in pairs]
        return np.add.reduce(terms) / len(terms)

    def _check_loaded(self) -> None:
        require(all(each.axes is None for each in self.scalers), "scalers", "keep the columns")


class KernelRidge:
    """Ridge regression on kernel features, at the strength that leave-one-out prefers.

    The centres are consecutive rows from ``first`` on, so the rows must be in a random order.
    """

    def __init__(
        self, X: Features, kind: int, first: int, n_centres: int, relevance: Vector, team: Team
    ) -> None:
        self.scaler = unit_scaler(X, relevance, team)
        centres = (first + np.arange(min(n_centres, len(X)))) % len(X)
        scaler, nystrom = self.scaler, Nystrom(Kernel(kind), self.scaler(X[centres]), team)
        self._values = mapped(lambda rows: nystrom.columns(scaler(rows), team), X, len(centres))
        self._nystrom = nystrom

    def solve(
        self, targets: Targets, team: Team, smoothings: tuple[float, ...] = ()
    ) -> tuple[Expansion, Matrix]:
        """Return the function of the scaled rows that fits best, and its held-out scores.

        ``smoothings`` replace the usual strengths, and are in units of the features' variance.
        """
        values, weights = take(self._values, targets.rows), targets.relative_weights
        whitener, some = self._nystrom.whitener, slice(_VARIANCE_ROWS)
        features = values[some] @ whitener.astype(np.float32)
        variance = float(np.average((features**2).sum(axis=1), weights=weights[some])) or 1.0
        path = RidgePath(values, _INTERCEPT_VARIANCE * variance, weights, targets.groups, whitener)
        team.checkpoint()
        strengths = np.array(smoothings) if smoothings else len(weights) * _STRENGTHS
        centred = np.subtract(targets.shares, 1 / targets.shares.shape[1], dtype=np.float32)
        ridge = path.solve(centred, variance * strengths)
        return self._nystrom.columns.expansion(ridge.weights.T, ridge.intercept), ridge.held_out


class Relevance(NamedTuple):
    """Column weights from 0 to 1, and the labelled rows that had no say in them."""

    columns: Vector
    unseen: Mask


class RelevantRidge:
    """The mean of one kernel ridge for each estimate of the columns' relevance.

    Relevance is learnt from labels. With many columns it would make even random labels look
    predictable, so a row's held-out scores come from the estimate that did not see it.
    """

    def __init__(self, X: Features, choice: KernelChoice, relevances: list[Relevance]) -> None:
        self._X, self._choice, self._relevances = X, choice, relevances

    def fit(self, targets: Targets, team: Team) -> Fit:
        kind, n_centres, power = self._choice
        held_out = np.empty(targets.shares.shape, np.float32)
        n_centres, scalers, expansions = enough_centres(n_centres, self._X), [], []
        for number, (columns, unseen) in enumerate(self._relevances):
            ridge = KernelRidge(self._X, kind, number * n_centres, n_centres, columns**power, team)
            expansion, scores = ridge.solve(targets, team)
            scalers.append(ridge.scaler)
            expansions.append(expansion)
            np.copyto(held_out, scores, where=unseen[:, None])
            del ridge, scores  # Both are large, and the next are about to be made.
        return Fit(KernelSums(scalers, expansions), held_out)


def learn_relevance(X: Features, targets: Targets, unseen: Mask, team: Team) -> Relevance:
    """Weigh each column by the mean squared slope of an additive model fitted to the seen rows."""
    even = np.ones(X.shape[1])
    if unseen.all():
        return Relevance(even, unseen)
    seen = targets.take(np.flatnonzero(~unseen)[:_RELEVANCE_ROWS])
    ridge = KernelRidge(
        X[seen.rows], MANHATTAN, 0, enough_centres(_RELEVANCE_CENTRES, X), even, team
    )
    additive, _ = ridge.solve(seen._replace(rows=np.arange(len(seen.rows))), team)
    slopes = squared_slopes(additive)
    return Relevance(slopes / (slopes.max() or 1) + _LEAST_RELEVANCE, unseen)


def squared_slopes(additive: Expansion) -> Vector:
    """Return each column's squared slope, summed over the classes, as a mean over its range.

    Walking in towards zero from either end of a column, the slope changes by twice the coefficient
    of each centre that is passed. A column that is zero in every centre gets the others' mean.
    """
    centres, width = additive.centres, additive.centres.shape[1]
    centres = centres if isinstance(centres, Csr) else Csr.from_dense(centres)
    owners, columns, values = centres.owners(), centres.columns, centres.values
    if not len(values):
        return np.ones(width)
    sides = 2 * columns.astype(np.int64) + (values > 0)
    order = np.argsort(sides - np.abs(values) / (2 * np.abs(values).max()))
    owners, columns, sides = owners[order], columns[order], sides[order]
    sizes = np.abs(values[order])
    gaps = sizes - np.append(np.where(sides[1:] == sides[:-1], sizes[1:], 0), 0)
    starts, squares = np.searchsorted(sides, sides), np.zeros(len(sides))
    for coefficients in _leading(np.asarray(additive.coefficients)):
        steps = 2 * coefficients[owners]
        passed = np.cumsum(steps)
        squares += (passed - (passed - steps)[starts]) ** 2
    ranges, sums = np.bincount(columns, gaps, width), np.bincount(columns, gaps * squares, width)
    slopes = sums / np.where(ranges > 0, ranges, 1)
    return np.where(ranges > 0, slopes, slopes[ranges > 0].mean())


def _leading(coefficients: Matrix) -> Matrix:
    """Rotate many classes' coefficients into the few combinations that hold most of their size."""
    axes = np.linalg.eigh(coefficients @ coefficients.T)[1]
    return axes[:, -_MOST_COMBINATIONS:].T @ coefficients


def unit_scaler(X: Features, relevance: Vector, team: Team) -> Scaler:
    """Return the scaler that weighs the columns, and makes the typical distance between rows 1."""
    origin = None if isinstance(X, Csr) else middle(X, np.arange(len(X)))
    sample = Scaler(origin, 1 / relevance)(X[:_SAMPLED_ROWS])
    distances = Expansion(Kernel(MANHATTAN), sample, None, np.zeros(len(sample)))(sample, team)
    typical = np.median(distances[distances > 0]) if distances.any() else 1.0
    return Scaler(origin, typical / relevance, bound=_FARTHEST)
