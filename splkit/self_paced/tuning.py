"""Choose the default SVM's kernel width and ``C`` from the training rows."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from splkit._estimator.sparse import Features
from splkit._jit.threads import Team
from splkit._jit.tiles import RBF, Kernel
from splkit._typing import Vector
from splkit.members.base import Targets
from splkit.members.stages import margins
from splkit.members.svm import SvmLearner
from splkit.self_paced.member import held_out_scores, together
from splkit.self_paced.pace import Pace
from splkit.svm.gram import Gram
from splkit.svm.settings import scale_gamma
from splkit.svm.solver import Solver

Point = tuple[int, int]
"""How many steps ``gamma`` and ``C`` lie above where the search starts."""

_FIRST_GAMMA, _FIRST_C = 0.5, 1.0  # gamma is in units of its "scale" value.
_STEP = 3.0
_FARTHEST = 6
_LEAPS = [(2, 0), (4, 0)]
_CLUELESS = 0.85  # Of the error rate of always guessing the commonest class.
_DOUBT = 35.0
_FOLDS, _ENOUGH_HELD_OUT = 5, 1500
_TOL = 0.05  # Stages are averaged, so each may be rough.


def tuned_svm(
    X: Features,
    targets: Targets,
    pace: Pace,
    C: float | None,
    gamma: float | None,
    random: np.random.Generator,
    report: Callable[[str], None],
    team: Team,
) -> SvmLearner:
    """Return the RBF SVM whose first stage does best on held-out rows. Given settings stay."""
    votes = targets.votes()
    first_gamma = gamma or _FIRST_GAMMA * scale_gamma(X, targets.rows, targets.weights)

    @functools.lru_cache(2)
    def solver(steps: int) -> Solver:
        gram = Gram(X, targets.rows, Kernel(RBF, first_gamma * _STEP**steps))
        gram.tabulate(team)
        return Solver(gram, team, _TOL, certified=False)

    def learner(point: Point) -> SvmLearner:
        cost = C or _FIRST_C * _STEP ** point[1] / votes.weights.mean()
        return SvmLearner(X, solver(point[0]), np.full(votes.n_classes, cost))

    if not (moves := [move for move, given in (((1, 0), gamma), ((0, 1), C)) if given is None]):
        return learner((0, 0))
    folds, unpaced = targets.folds(_FOLDS, random), replace(pace, n_stages=0)
    enough = _ENOUGH_HELD_OUT / min(votes.n_classes - 1, 2)  # More classes make a row say more.
    folds = folds[: math.ceil(enough / np.count_nonzero(folds[0]))]
    places = np.full(len(X), -1)
    held = np.concatenate([targets.rows[fold] for fold in folds])
    places[held] = np.arange(len(held))
    tried = votes.take(is_tried := places[votes.rows] >= 0)

    def margins_at(points: list[Point]) -> list[Vector]:
        learners = [learner(point) for point in points]
        for each in learners:
            report(f"trying {each}")
        jobs = [
            functools.partial(held_out_scores, each, unpaced, targets, fold, team)
            for each in learners
            for fold in folds
        ]
        scores = np.concatenate(together(learners[0], jobs, targets, team), axis=1)[0]
        parts = np.split(scores, len(points))
        return [margins(each[places[tried.rows]], tried.codes) for each in parts]

    weights = pace.balanced(votes, votes.weights)[is_tried]
    weights /= weights.mean()
    guessing = 1 - tried.totals(weights).max() / len(weights)
    return learner(_climb(margins_at, weights, moves, guessing))


def _climb(
    margins_at: Callable[[list[Point]], list[Vector]],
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
        ahead = [(here[0] + narrower, here[1] + dearer) for narrower, dearer in moves]
        ahead = [point for point in ahead if max(point) <= _FARTHEST]
        if unknown := [point for point in (here, *ahead) if point not in known]:
            known.update(zip(unknown, margins_at(unknown), strict=True))
        gains = {point: _least_gain(known[here], known[point], weights) for point in ahead}
        doubt = _DOUBT * min(map(error, known)) ** 2
        return max(
            (point for point in ahead if gains[point] > doubt), key=gains.__getitem__, default=None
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
