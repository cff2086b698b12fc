"""From scores to probabilities: one slope, and an offset for each class that sets its size.

Labels are often drawn to a quota, so their counts say nothing of the classes' sizes. Their
places do. If the model gives class ``c`` the share ``π_c`` of all rows, then a row drawn from
that class is ``x`` with probability ``p(c | x) / (n π_c)``. That likelihood, taken on left-out
scores, favours a model that makes a class no larger than its labels need.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from splkit._typing import Matrix, Vector

_SAMPLED_ROWS = 2000
_USUAL_SLOPE, _SLOPE_DEVIATION = 4.0, 0.5  # On scores of unit spread; in the logarithm.
_MOST_STEPS = 100


class Calibration(NamedTuple):
    """Probabilities are ``softmax(slope * (scores + offsets))``."""

    slope: float
    offsets: Vector


def softmax(logits: Matrix) -> Matrix:
    powers = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -700))
    return powers / powers.sum(axis=1, keepdims=True)


def calibrate(
    scores: Matrix, left_out: Matrix, truth: Matrix, belief: Vector | None
) -> Calibration:
    """Fit to the ``scores`` of all rows, and the ``left_out`` scores of some with known ``truth``.

    ``belief`` is a Dirichlet prior on the classes' shares. Without one, the offsets are zero.
    """
    spread = float(np.sqrt(scores.var(axis=0).sum())) or 1.0
    centre = np.zeros(scores.shape[1]) if belief is None else scores.mean(axis=0)
    rows = (scores[:: len(scores) // _SAMPLED_ROWS + 1] - centre) / spread
    left_out = (left_out - centre) / spread

    def objective(point: Vector) -> tuple[float, Vector]:
        slope, offsets = _USUAL_SLOPE * np.exp(np.clip(point[0], -20, 20)), point[1:]
        fitted = softmax(slope * left_out + offsets)
        value = point[0] ** 2 / (2 * _SLOPE_DEVIATION**2) - np.sum(truth * np.log(fitted))
        on_slope, on_offsets = np.sum((fitted - truth) * left_out), np.zeros(len(offsets))
        if belief is not None:
            chances = softmax(slope * rows + offsets)
            shares, exponents = chances.mean(axis=0), truth.sum(axis=0) - belief
            value += exponents @ np.log(shares)
            rates = exponents / shares / len(rows)
            pulls = chances * (rates - (chances @ rates)[:, None])
            on_slope += np.sum(pulls * rows)
            on_offsets = pulls.sum(axis=0) + (fitted - truth).sum(axis=0)
        return value, np.append(slope * on_slope + point[0] / _SLOPE_DEVIATION**2, on_offsets)

    best = _minimise(objective, np.zeros(1 + scores.shape[1]))
    slope = _USUAL_SLOPE * float(np.exp(best[0])) / spread
    return Calibration(slope, best[1:] / slope - centre)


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
