"""From scores to probabilities: one slope, and an offset for each class that sets its size.

Labels are often drawn to a quota, so their counts say nothing of the classes' sizes. Their
places do. If the model gives class ``c`` the share ``π_c`` of all rows, then a row drawn from
that class is ``x`` with probability ``p(c | x) / (n π_c)``. That likelihood, taken on held-out
scores, favours a model that makes a class no larger than its labels need.
"""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from splkit._estimator.inputs import LARGEST
from splkit._estimator.numerics import softmax
from splkit._estimator.stored import Shape, Within, stored
from splkit._typing import Indexes, Matrix, Vector

_SAMPLED_ROWS = 2000
_USUAL_SLOPE = 6.0  # On scores of unit spread.
_STRETCH_DEVIATION, _OFFSET_DEVIATION = 0.5, 2.0
_LEAST_DEVIATION = 0.01
_MOST_STEPS = 100


@stored("calibration")
class Calibration(NamedTuple):
    """Probabilities are ``softmax(slope * (scores + offsets))``."""

    slope: Annotated[float, Within(0, LARGEST)]
    offsets: Annotated[Vector, Shape("n_classes")]


def calibrate(
    scores: Matrix, held_out: Matrix, truth: Matrix, belief: Vector | None
) -> Calibration:
    """Fit to the ``scores`` of all rows, and the ``held_out`` scores of some with known ``truth``.

    ``belief`` is a Dirichlet prior on the classes' shares. Without one, the offsets are zero.
    """
    usual = _USUAL_SLOPE / (float(np.sqrt(scores.var(axis=0).sum())) or 1.0)
    slope = usual * _fit_stretch(usual * held_out, truth)
    if belief is None:
        return Calibration(slope, np.zeros(scores.shape[1]))
    rows = scores[:: len(scores) // _SAMPLED_ROWS + 1]
    return Calibration(slope, _fit_offsets(slope * rows, slope * held_out, truth, belief) / slope)


def crowding(classes: Indexes, n_classes: int, radii: Vector) -> Vector:
    """Guess the classes' sizes, with mean 1: where rows lie closer together, there are more.

    The more classes there are, the likelier it is that one is merely compact, so the less is
    read into it.
    """
    logs = np.log(radii)
    standard = (logs - logs.mean()) / max(logs.std(), _LEAST_DEVIATION)
    sparseness = np.bincount(classes, standard, n_classes) / (
        np.bincount(classes, None, n_classes) + 1
    )
    sizes = np.exp(-2 * np.clip(sparseness, -2, 2) / n_classes)
    return sizes / sizes.mean()


def _fit_stretch(logits: Matrix, truth: Matrix) -> float:
    """Return the likeliest multiplier of the logits, under a log-normal prior."""

    def objective(point: Vector) -> tuple[float, Vector]:
        stretched = np.exp(point) * logits
        chances, pull = softmax(stretched), point / _STRETCH_DEVIATION**2
        value = pull @ point / 2 - np.sum(truth * np.log(chances))
        return float(value), pull + np.sum((chances - truth) * stretched)

    return float(np.exp(_minimise(objective, np.zeros(1))[0]))


def _fit_offsets(rows: Matrix, labelled: Matrix, truth: Matrix, belief: Vector) -> Vector:
    """Return the likeliest shifts of the logits, under ``belief`` and a pull towards zero."""
    exponents = truth.sum(axis=0) - belief

    def objective(offsets: Vector) -> tuple[float, Vector]:
        chances, fitted = softmax(rows + offsets), softmax(labelled + offsets)
        shares, pull = chances.mean(axis=0), offsets / _OFFSET_DEVIATION**2
        value = exponents @ np.log(shares) - np.sum(truth * np.log(fitted)) + pull @ offsets / 2
        rates = exponents / shares
        through_shares = (chances * (rates - (chances @ rates)[:, None])).mean(axis=0)
        return value, through_shares + (fitted - truth).sum(axis=0) + pull

    return _minimise(objective, np.zeros(len(belief)))


def _minimise(objective: Callable[[Vector], tuple[float, Vector]], point: Vector) -> Vector:
    """BFGS with backtracking."""
    value, gradient = objective(point)
    inverse = np.eye(len(point))
    for number in range(_MOST_STEPS):
        step = -inverse @ gradient
        if -step @ gradient < 1e-4:
            break
        step /= max(1.0, np.abs(step).max())
        while (trial := objective(point + step))[0] > value + 1e-4 * (step @ gradient):
            step /= 2
        change = trial[1] - gradient
        point, (value, gradient) = point + step, trial
        if (curvature := step @ change) > 0:
            if number == 0:
                inverse *= curvature / (change @ change)
            mixer = np.eye(len(point)) - np.outer(step, change) / curvature
            inverse = mixer @ inverse @ mixer.T + np.outer(step, step) / curvature
    return point
