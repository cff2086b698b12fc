"""Choose the rows that are most worth a person's time.

An answer may mend its own row's label, which is all that checking a label does. It also tells of
the unlabelled rows that lie nearer to it than to any labelled row. That second part is *coverage*
by Gaussians, with each row weighted by the model's doubt of it, as in uncertainty herding.
"""

import numpy as np

from splkit._estimator.numerics import batches
from splkit._typing import Indexes, Mask, Reals, Vector
from splkit.review.learner import Beliefs

_DRAWN = 0.1  # The share of a batch that is drawn at random, for the estimates.
_CANDIDATES = 1000  # The unlabelled rows that are compared at once.
_PICKS = 200  # A larger batch is chosen in parts of this size, each from new candidates.
# The gammas of two Gaussians, for points whose mean squared distance is 1. The first says how far
# an answer informs other rows, and the second which rows are so alike that one answer is enough.
_COVERING, _ALIKE = 3.0, 20.0


def next_rows(
    points: Reals, beliefs: Beliefs, is_open: Mask, order: Indexes, n_answers: int, count: int
) -> Indexes:
    """Return up to ``count`` open rows: the worthiest, and then the next few in the random order.

    The random rows are counted over all the answers so far, so small batches get their share too.
    """
    count = min(count, int(is_open.sum()))
    need, is_labelled = needs(beliefs), beliefs.codes >= 0
    n_drawn = round((n_answers + count) * _DRAWN) - round(n_answers * _DRAWN)
    chosen, is_open = order[is_open[order]][:n_drawn], is_open.copy()
    # The rows with the largest lots are a random sample, drawn in proportion to need.
    lots = need / np.random.default_rng(n_answers).exponential(size=len(need))
    while len(chosen) < count:
        is_open[chosen] = False
        checks = _largest(need, np.flatnonzero(is_open & is_labelled), 2 * _PICKS)
        unlabelled = _largest(lots, np.flatnonzero(is_open & ~is_labelled), _CANDIDATES)
        rows = np.append(unlabelled, checks)
        answered = np.append(np.flatnonzero(is_labelled), chosen)
        covered = coverage(points[unlabelled], points, answered)
        picks = herd(points[rows], need[rows], covered, min(_PICKS, count - len(chosen)))
        chosen = np.append(chosen, rows[picks])
    return np.roll(chosen, -n_drawn)


def needs(beliefs: Beliefs) -> Vector:
    """Return twice the chance that a row's label is wrong; or, with none, 1 less the margin.

    Either is about twice the chance that the answer is not the one expected.
    """
    proba, codes = beliefs.proba, beliefs.codes
    if proba.shape[1] < 2:
        return np.where(codes < 0, 1.0, 0.0)
    need, rows = 2 * (1 - proba[np.arange(len(codes)), codes]), np.flatnonzero(codes < 0)
    top = np.partition(proba[rows], -2, axis=1)
    need[rows] = 1 - top[:, -1] + top[:, -2]
    return need


def coverage(candidates: Reals, points: Reals, answered: Indexes) -> Reals:
    """Return the Gaussian of each candidate's distance to the nearest answered point."""
    nearest = np.full(len(candidates), np.inf, np.float32)
    for some in batches(len(answered), len(candidates), 2**20) if len(candidates) else ():
        np.minimum(nearest, _squared(points[answered[some]], candidates).min(axis=0), out=nearest)
    return np.exp(-_COVERING * nearest)


def herd(points: Reals, need: Vector, covered: Reals, count: int) -> list[int]:
    """Pick the worthiest point, update the others as if it were answered, and repeat.

    The first points are unlabelled, and ``covered`` has an entry for each of those.
    """
    squared, covered, doubts = _squared(points, points), covered.copy(), need[: len(covered)]
    reach = np.exp(-_COVERING * squared[: len(covered)])
    gains = doubts @ np.maximum(reach - covered[:, None], 0)
    own, picks = need + 1e-9, list[int]()
    for _ in range(count):
        worth = own + np.maximum(gains, 0)
        worth[picks] = -1
        picks.append(pick := int(worth.argmax()))
        # A row that is nearly the same would get the same answer.
        own *= 1 - 0.999 * np.exp(-_ALIKE * squared[pick])
        nearer = np.flatnonzero(reach[:, pick] > covered)
        before, after = covered[nearer, None], reach[nearer, pick, None]
        gains -= doubts[nearer] @ (np.clip(reach[nearer], before, after) - before)
        covered[nearer] = after[:, 0]
    return picks


def _largest(values: Vector, rows: Indexes, count: int) -> Indexes:
    return rows if len(rows) <= count else rows[np.argpartition(-values[rows], count)[:count]]


def _squared(first: Reals, second: Reals) -> Reals:
    """Return the squared distances, roughly, with a row for each point of ``first``."""
    squared = first @ (-2 * second.T)
    squared += np.einsum("ij,ij->i", first, first)[:, None]
    squared += np.einsum("ij,ij->i", second, second)
    return np.maximum(squared, 0, out=squared)
