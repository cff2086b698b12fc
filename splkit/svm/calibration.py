"""Class probabilities from one-vs-one decisions.

Each pair's log-odds is its decision times a slope, with one slope for each sign. Platt's sigmoid
has an intercept instead, which moves the point of even odds off the decision boundary.
"""

import numpy as np

from splkit._estimator.folds import stratified_folds
from splkit._typing import Indexes, Mask, Matrix, Vector
from splkit.svm.dual import cold, signed_decisions
from splkit.svm.pairs import Problem, members, pairs, pairs_of_each_class
from splkit.svm.solver import Solver

_FOLDS = 5
_SLOPES = (1e-2, 1e3)  # Always positive, so that the odds agree with the decision.
_BISECTIONS = 24
_EDGE = 1e-9


def fit_slopes(
    solver: Solver,
    problem: Problem,
    coefficients: Matrix,
    weights: Vector,
    random: np.random.Generator,
) -> Matrix:
    """Return each pair's slopes, for negative and for positive decisions, from held-out rows."""
    n_classes = len(problem.sizes)
    folds = stratified_folds(np.repeat(np.arange(n_classes), problem.sizes), _FOLDS, random)

    def fit_pair(number: int) -> list[float]:
        places, signs = members(problem.sizes, np.array([number]))
        rows = places[1]
        decisions = _held_out_decisions(
            solver,
            problem.index[rows],
            signs,
            problem.costs[rows],
            folds[rows],
            coefficients[places],
        )
        targets, mass = _smoothed_targets(signs > 0, weights[rows]), weights[rows]
        return [
            _slope(decisions[side], targets[side], mass[side])
            for side in (decisions < 0, decisions >= 0)
        ]

    return np.array(solver.team.map(fit_pair, range(len(pairs(n_classes)[0]))))


def probabilities(decisions: Matrix, slopes: Matrix, winners: Indexes, present: Mask) -> Matrix:
    """Couple the pairs' odds into probabilities under which each winner is the likeliest class.

    The coupling is that of Price et al. (1995): ``p_i ∝ 1 / (1 + Σ_j odds of j against i)``.
    """
    n_classes = len(present)
    log_odds = np.clip(decisions * np.where(decisions < 0, slopes[:, 0], slopes[:, 1]), -300, 300)
    proba = np.zeros((len(decisions), n_classes))
    for own in np.flatnonzero(present):
        others = np.delete(np.arange(n_classes), own)
        against = log_odds[:, pairs_of_each_class(n_classes)[own]] * np.where(others < own, 1, -1)
        proba[:, own] = 1 / (1 + np.exp(against[:, present[others]]).sum(axis=1))
    return _favour(proba / proba.sum(axis=1, keepdims=True), winners)


def _favour(proba: Matrix, winners: Indexes) -> Matrix:
    """Where a winner is not strictly the likeliest, level it with those above, and just past."""
    for row in np.flatnonzero(proba.argmax(axis=1) != winners):
        shares, winner = proba[row], winners[row]
        rivals = np.sort(np.delete(shares, winner))[::-1]
        level = np.max((shares[winner] + np.cumsum(rivals)) / np.arange(2, len(shares) + 1))
        np.minimum(shares, level, out=shares)
        shares[winner] = level + _EDGE
        shares /= shares.sum()
    return proba


def _held_out_decisions(
    solver: Solver, index: Indexes, signs: Vector, costs: Vector, folds: Indexes, beta: Vector
) -> Vector:
    """Refit without each fold in turn. A row with no box still has a residual, so a decision."""
    decisions, bounds = np.empty(len(index)), np.array([0, len(index)])
    for fold in np.unique(folds):
        held = folds == fold
        dual = cold(index, signs, np.where(held, 0, costs))
        solver.solve(dual, bounds, beta)
        decisions[held] = (signs * signed_decisions(dual, bounds))[held]
    return decisions


def _smoothed_targets(positive: Mask, weights: Vector) -> Vector:
    """Platt's targets, which keep the slopes finite on separable data."""
    return np.where(
        positive, 1 - 1 / (weights[positive].sum() + 2), 1 / (weights[~positive].sum() + 2)
    )


def _slope(decisions: Vector, targets: Vector, weights: Vector) -> float:
    """Minimise the log loss, which is convex in the slope, by bisection."""
    if not len(decisions):
        return 1.0
    low, high = _SLOPES
    for _ in range(_BISECTIONS):
        slope = (low * high) ** 0.5
        proba = (1 + np.tanh(slope * decisions / 2)) / 2
        too_steep = np.sum(weights * decisions * (proba - targets)) > 0
        low, high = (low, slope) if too_steep else (slope, high)
    return slope
