"""Class probabilities from one-vs-one decisions.

Each pair's log-odds has its decision's sign, and a size of ``slope · |decision| + jump``, with its
own slope and jump on each side. Platt's sigmoid would move even odds off the decision boundary.
"""

import numpy as np

from splkit._estimator.folds import stratified_folds
from splkit._estimator.numerics import bisect
from splkit._typing import Indexes, Mask, Matrix, Vector
from splkit.svm.dual import cold, signed_decisions
from splkit.svm.pairs import Problem, members, pairs, pairs_of_each_class
from splkit.svm.solver import Solver

_FOLDS = 5
_LEAST_SLOPE, _MOST_SLOPE = 1e-2, 1e3  # Always positive, so that the odds agree with the decision.
_JUMPS = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 4])[:, None]
_HALVINGS = 10
_EDGE = 1e-9


def fit_curves(
    solver: Solver,
    problem: Problem,
    coefficients: Matrix,
    weights: Vector,
    random: np.random.Generator,
) -> Matrix:
    """Return each pair's slope and jump, for negative and for positive decisions."""
    n_classes = len(problem.sizes)
    n_pairs = len(pairs(n_classes)[0])
    weights = weights / min(weights.mean(), 1)  # However light a row is, it is an observation.
    folds = stratified_folds(np.repeat(np.arange(n_classes), problem.sizes), _FOLDS, random)

    def fit_pair(number: int) -> list[tuple[float, float]]:
        solver.report(f"calibrating pair {number + 1} of {n_pairs}")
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
            _curve(decisions[side], targets[side], mass[side])
            for side in (decisions < 0, decisions >= 0)
        ]

    return np.array(solver.team.map(fit_pair, range(n_pairs)))


def probabilities(decisions: Matrix, curves: Matrix, winners: Indexes, present: Mask) -> Matrix:
    """Couple the pairs' odds into probabilities under which each winner is the likeliest class.

    The coupling is that of Price et al. (1995): ``p_i ∝ 1 / (1 + Σ_j odds of j against i)``.
    """
    n_classes = len(present)
    (low_slope, low_jump), (high_slope, high_jump) = curves.transpose(1, 2, 0)
    log_odds = np.where(
        decisions < 0, low_slope * decisions - low_jump, high_slope * decisions + high_jump
    )
    np.clip(log_odds, -300, 300, out=log_odds)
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


def _curve(decisions: Vector, targets: Vector, weights: Vector) -> tuple[float, float]:
    """Return the slope and jump of least log loss, for decisions that all have the same sign."""
    if not len(decisions):
        return 1.0, 0.0
    sizes, right = np.abs(decisions), np.where(decisions < 0, 1 - targets, targets)

    def too_steep(log_slopes: Matrix) -> Mask:
        proba = (1 + np.tanh((np.exp(log_slopes) * sizes + _JUMPS) / 2)) / 2
        return np.sum(weights * sizes * (proba - right), axis=1, keepdims=True) > 0

    slopes = np.exp(bisect(too_steep, np.log(_LEAST_SLOPE), np.log(_MOST_SLOPE), _HALVINGS))
    log_odds = slopes * sizes + _JUMPS
    best = np.sum(weights * (np.logaddexp(0, log_odds) - right * log_odds), axis=1).argmin()
    return slopes[best, 0], _JUMPS[best, 0]
