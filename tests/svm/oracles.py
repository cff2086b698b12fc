"""The optimality conditions of a fitted SVC, worked out from its public attributes alone."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from tests.oracles import kernel_matrix


class PairDual(NamedTuple):
    K: np.ndarray
    signs: np.ndarray
    beta: np.ndarray
    costs: np.ndarray

    @property
    def residual(self):
        return self.signs - self.K @ self.beta

    @property
    def gap(self):
        may_rise = self.beta < np.maximum(self.signs * self.costs, 0)
        may_fall = self.beta > np.minimum(self.signs * self.costs, 0)
        return self.residual[may_rise].max() - self.residual[may_fall].min()

    @property
    def objective(self):
        return self.beta @ self.K @ self.beta / 2 - self.signs @ self.beta


def gram(model, X, Z):
    return kernel_matrix(X, Z, model.kernel, model.gamma_, model.coef0, model.degree)


def pair_duals(model, X, y, weights=1.0):
    """Yield each pair's dual, for labels that are 0, 1, 2, ..."""
    coefficients = np.zeros((len(model.classes_) - 1, len(y)))
    coefficients[:, model.support_] = model.dual_coef_
    costs = weights * (model.C * model.class_weight_)[y]
    for i, j in combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero((y == i) | (y == j))
        positive = j if len(model.classes_) == 2 else i
        beta = coefficients[np.where(y[rows] == i, j - 1, i), rows]
        signs = np.where(y[rows] == positive, 1.0, -1.0)
        yield PairDual(gram(model, X[rows], X[rows]), signs, beta, costs[rows])


def assert_optimal(model, X, y, weights=1.0):
    for dual, gap, objective in zip(
        pair_duals(model, X, y, weights), model.kkt_gap_, model.dual_objective_, strict=True
    ):
        alpha = dual.signs * dual.beta
        assert ((alpha >= 0) & (alpha <= dual.costs)).all(), "a variable is outside its box"
        assert abs(dual.beta.sum()) <= 1e-10 * max(alpha.sum(), 1), "the variables do not sum to 0"
        assert dual.gap <= model.tol, "the KKT conditions fail"
        assert abs(max(dual.gap, 0) - gap) <= 0.1 * model.tol, "the reported gap is not the gap"
        np.testing.assert_allclose(objective, dual.objective, rtol=1e-4)
