"""Choose the default SVM's kernel width and ``C`` from the training rows."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from splkit._jit.tiles import RBF, Kernel
from splkit._typing import Vector
from splkit.self_paced.held_out import Training
from splkit.self_paced.learner import margins
from splkit.self_paced.pace import Pace
from splkit.self_paced.svm_learner import SvmLearner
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
    training: Training,
    pace: Pace,
    C: float | None,
    gamma: float | None,
    report: Callable[[str], None],
) -> SvmLearner:
    """Return the RBF SVM whose first stage does best on held-out rows. Given settings stay."""
    (X, index, codes, mass, classes), team = training.sample, training.team
    first_gamma = gamma or _FIRST_GAMMA * scale_gamma(X, index, mass)

    @functools.lru_cache(2)
    def solver(steps: int) -> Solver:
        gram = Gram(X, index, Kernel(RBF, first_gamma * _STEP**steps))
        gram.tabulate(team)
        return Solver(gram, team, _TOL, certified=False)

    def learner(point: Point) -> SvmLearner:
        price = C or _FIRST_C * _STEP ** point[1] / mass.mean()
        return SvmLearner(solver(point[0]), np.full(len(classes), price))

    moves = [move for move, given in (((1, 0), gamma), ((0, 1), C)) if given is None]
    if not (splits := training.splits(_FOLDS) if moves else []):
        return learner((0, 0))
    enough = _ENOUGH_HELD_OUT / min(len(classes) - 1, 2)  # More classes make a row say more.
    splits = splits[: math.ceil(enough / len(splits[0].held))]
    held, unpaced = np.concatenate([split.held for split in splits]), replace(pace, n_stages=0)

    def margins_at(points: list[Point]) -> list[Vector]:
        learners = [learner(point) for point in points]
        for each in learners:
            report(f"trying {each}")
        jobs = [
            functools.partial(split.scores, each, unpaced, team)
            for each in learners
            for split in splits
        ]
        scores = np.concatenate(training.together(learners[0], jobs), axis=2)[0]
        return [margins(each, codes[held]) for each in np.hsplit(scores, len(points))]

    weights = pace.balanced(training.sample, mass)[held]
    weights /= weights.mean()
    guessing = 1 - np.bincount(codes[held], weights).max() / len(held)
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
