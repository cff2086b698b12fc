"""From scores to probabilities: one slope, and an offset for each class that sets its size.

Labels are often drawn to a quota, so their counts say nothing of the classes' sizes. Their
places do. If the model gives class ``c`` the share ``π_c`` of all rows, then a row drawn from
that class is ``x`` with probability ``p(c | x) / (n π_c)``. That likelihood, taken on held-out
scores, favours a model that makes a class no larger than its labels need.
"""

from typing import Annotated, NamedTuple

import numpy as np

from splkit._estimator.inputs import LARGEST
from splkit._estimator.numerics import minimise, softmax
from splkit._estimator.stored import Shape, Within, stored
from splkit._typing import Indexes, Matrix, Vector
from splkit.data.labels import Votes
from splkit.ensemble.label_model import Prior, fit_label_model

_SAMPLED_ROWS = 2000
_USUAL_SLOPE = 6.0  # On scores of unit spread.
_SLOPE_ALONE = Prior(slope=0.5, member=0, bias=0, rate=0, confusion=0, usual_rate=-30)
_OFFSET_DEVIATION = 2.0
_LEAST_DEVIATION = 0.01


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
    codes, places = np.nonzero(truth.T)
    votes = Votes(places, codes, truth[places, codes], scores.shape[1])
    (slope,) = fit_label_model(held_out[None, places], votes, np.array([usual]), _SLOPE_ALONE)[0]
    if belief is None:
        return Calibration(float(slope), np.zeros(scores.shape[1]))
    rows = scores[:: len(scores) // _SAMPLED_ROWS + 1]
    offsets = _fit_offsets(slope * rows, slope * held_out, truth, belief)
    return Calibration(float(slope), offsets / slope)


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

    return minimise(objective, np.zeros(len(belief)))
