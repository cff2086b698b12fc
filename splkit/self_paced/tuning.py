"""Choose the default SVM's kernel width, ``C`` and centres on a sample of the rows."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from splkit._estimator.progress import Progress
from splkit._estimator.sparse import Features, ranges
from splkit._jit.threads import Team
from splkit._typing import Indexes, Mask, Vector
from splkit.data.labels import Votes
from splkit.members.base import Targets
from splkit.members.nystrom import enough_centres
from splkit.members.reduced_svm import Design, ReducedSvm
from splkit.members.stages import margins
from splkit.self_paced.member import run_without
from splkit.self_paced.pace import Pace
from splkit.svm.settings import scale_gamma

Point = tuple[int, int]
"""How many steps ``gamma`` and ``C`` lie above where the search starts."""

_FIRST_GAMMA, _FIRST_C = 0.5, 1.0  # gamma is in units of its "scale" value.
_STEP = 3.0
_FARTHEST = 6
_LEAPS = [(2, 0), (4, 0)]  # Much narrower kernels, for a model that has learnt nothing.
_CLUELESS = 0.85  # Of the error rate of always guessing the commonest class.
_NEEDED_GAIN = 35.0  # In rows, and times the square of the error rate.
_FOLDS, _ENOUGH_HELD_OUT = 3, 1400
_SAMPLED_SHARE, _FEWEST_SAMPLED, _MOST_SAMPLED = 0.25, 2250, 20_000
_TRIAL_CENTRES, _MOST_CENTRES, _CENTRES_PER_ROOT = 200, 1600, 16


def tuned_svm(
    X: Features,
    targets: Targets,
    votes: Votes,
    pace: Pace,
    C: float | None,
    gamma: float | None,
    random: np.random.Generator,
    report: Progress,
    team: Team,
) -> ReducedSvm:
    """Return the RBF SVM whose first stage does best on held-out rows. Given settings stay.

    Trials use a few centres and the first rows, so the rows must be in a random order.
    """
    usual_gamma = _FIRST_GAMMA * scale_gamma(X, targets.rows, targets.weights)
    weights, order = pace.balanced(votes, votes.weights), _centres_in_order(targets)
    class_weights = votes.totals(weights) / votes.totals(votes.weights)
    unit = float(votes.weights.mean())
    n_sampled = int(np.clip(_SAMPLED_SHARE * len(X), _FEWEST_SAMPLED, _MOST_SAMPLED))
    sample = votes._replace(weights=weights).take(is_sampled := votes.rows < n_sampled)
    unbalanced, unpaced = votes.take(is_sampled), replace(pace, n_stages=0)
    folds = _enough_folds(targets.folds(_FOLDS, random), sample)
    parts = [sample.take(fold[sample.rows]) for fold in folds]

    def settings(point: Point) -> tuple[float, float]:
        return gamma or usual_gamma * _STEP ** point[0], C or _FIRST_C * _STEP ** point[1] / unit

    @functools.lru_cache(2)
    def design(gamma: float) -> Design:
        centres = X[
            order[: min(max(enough_centres(_TRIAL_CENTRES, X), votes.n_classes), _MOST_CENTRES)]
        ]
        return Design(X[:n_sampled], unbalanced, class_weights, centres, gamma, team)

    @functools.cache
    def margins_at(point: Point) -> Vector:
        trial_gamma, trial_C = settings(point)
        learner = ReducedSvm(design(trial_gamma), trial_C)
        report(f"trying {learner}", 0)
        scorers = [run_without(learner, unpaced, unbalanced, x, team, Progress()) for x in folds]
        pairs = zip(scorers, parts, strict=True)
        return np.concatenate([margins(scorer(part.rows)[0], part.codes) for scorer, part in pairs])

    best = (0, 0)
    if moves := [move for move, given in (((1, 0), gamma), ((0, 1), C)) if given is None]:
        held = np.concatenate([part.weights for part in parts])
        guessing = 1 - np.sum([x.totals(x.weights) for x in parts], axis=0).max() / held.sum()
        best = _climb(margins_at, held / held.mean(), moves, guessing)
    gamma, C = settings(best)
    count = _count_centres(X, votes.n_classes, C * unit * gamma / usual_gamma)
    report(f"computing the kernel on {count:,} centres", 0.3)
    return ReducedSvm(Design(X, votes, class_weights, X[order[:count]], gamma, team), C)


def _enough_folds(folds: list[Mask], sample: Votes) -> list[Mask]:
    """Return the first few folds that hold out enough of a sample's votes."""
    enough = _ENOUGH_HELD_OUT / min(sample.n_classes - 1, 2)  # More classes make a row say more.
    folds = [fold for fold in folds if fold[sample.rows].any()]
    sizes = np.cumsum([np.count_nonzero(fold[sample.rows]) for fold in folds])
    return folds[: 1 + np.searchsorted(sizes, enough)]


def _count_centres(X: Features, n_classes: int, flexibility: float) -> int:
    """Give more centres to a model that can use them: one with a large ``C`` or ``gamma``."""
    wanted = enough_centres(2 * _TRIAL_CENTRES * max(flexibility / _STEP, 1) ** (1 / 3), X)
    wanted = min(wanted, round(_CENTRES_PER_ROOT * math.sqrt(len(X))))
    return min(max(wanted, 2 * n_classes), _MOST_CENTRES, len(X))


def _centres_in_order(targets: Targets) -> Indexes:
    """Order the rows so that the first few hold each class as the square root of its size."""
    codes = targets.shares.argmax(axis=1)
    by_class, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    ranks = np.empty(len(codes))
    ranks[by_class] = ranges(np.zeros_like(sizes), sizes)
    return np.argsort(ranks / np.sqrt(sizes[codes]), kind="stable")


def _climb(
    margins_at: Callable[[Point], Vector],
    weights: Vector,
    moves: list[Point],
    guessing: float,
) -> Point:
    """Walk from a smooth model to more flexible ones, while held-out margins clearly improve.

    The score is a smooth accuracy. Being bounded and odd in the margin, it ranks models alike
    whether or not labels are flipped at random. Flips do make it noisier, so a step must gain a
    standard error, and a further few rows' worth where the error rate is high.
    """
    here, known = (0, 0), dict[Point, Vector]()

    def error(point: Point) -> float:
        return float(np.average(known[point] < 0, weights=weights))

    def better(moves: list[Point]) -> Point | None:
        ahead = [(here[0] + in_gamma, here[1] + in_C) for in_gamma, in_C in moves]
        ahead = [point for point in ahead if max(point) <= _FARTHEST]
        known.update({point: margins_at(point) for point in (here, *ahead)})
        gains = {point: _least_gain(known[here], known[point], weights) for point in ahead}
        needed = _NEEDED_GAIN * min(map(error, known)) ** 2
        return max(
            (point for point in ahead if gains[point] > needed), key=gains.__getitem__, default=None
        )

    while True:
        step = better(moves)
        # Fine structure shows no slope from afar. A model that has learned nothing looks further.
        if step is None and (1, 0) in moves and error(here) > _CLUELESS * guessing:
            step = better(_LEAPS)
        if step is None:
            return here
        here = step


def _least_gain(before: Vector, after: Vector, weights: Vector) -> float:
    gains = weights * (np.tanh(2 * after) - np.tanh(2 * before)) / 2
    return float(gains.sum() - gains.std() * math.sqrt(len(gains)))
