"""From scores to probabilities: one slope, and an offset for each class that sets its size.

Users often label a fixed number of rows per class, so the label counts say nothing of the class
sizes. Where the labelled rows lie does. If the model gives class ``c`` the share ``π_c`` of all
``n`` rows, then a row drawn from that class is ``x`` with probability ``p(c | x) / (n π_c)``. We
maximise that likelihood on held-out scores. It rewards a class for covering its labelled rows, and
charges it for every other row that it covers.
"""

from typing import Annotated, NamedTuple

import numpy as np

from splkit._estimator.inputs import LARGEST
from splkit._estimator.numerics import minimise, softmax
from splkit._estimator.stored import Shape, Within, stored
from splkit._typing import Matrix, Vector

_SAMPLED_ROWS = 2000
_OFFSET_DEVIATION = 0.8
_PSEUDO_LABELS = 2.5
_HALF_UNEVEN = 0.3  # The unevenness at which the label counts get half their weight.


@stored("calibration")
class Calibration(NamedTuple):
    """Probabilities are ``softmax(slope * (scores + offsets))``."""

    slope: Annotated[float, Within(0, LARGEST)]
    offsets: Annotated[Vector, Shape("n_classes")]


def size_belief(counts: Vector) -> Vector:
    """Return a Dirichlet prior on the classes' shares, from the counts of their labels.

    Counts that are more even than random draws would be were probably chosen, and are ignored.
    """
    unevenness = counts.var(ddof=1) / counts.mean()  # It is 1 for draws from equal classes.
    return _PSEUDO_LABELS + counts * unevenness**2 / (unevenness**2 + _HALF_UNEVEN**2)


def fit_offsets(logits: Matrix, labelled: Matrix, truth: Matrix, belief: Vector) -> Vector:
    """Return the likeliest offset of each class's ``logits``, under a zero-mean normal prior.

    ``labelled`` is the held-out logits of the labelled rows, and ``truth`` is their weighted votes
    for each class. ``belief`` is a Dirichlet prior on the classes' shares.
    """
    rows = logits[:: len(logits) // _SAMPLED_ROWS + 1]
    counts, weights = truth.sum(axis=0), truth.sum(axis=1)
    exponents = counts - belief

    def objective(offsets: Vector) -> tuple[float, Vector]:
        chances, fitted = softmax(rows + offsets), softmax(labelled + offsets)
        shares, pull = chances.mean(axis=0), offsets / _OFFSET_DEVIATION**2
        value = exponents @ np.log(shares) - np.sum(truth * np.log(fitted)) + pull @ offsets / 2
        rates = exponents / shares
        through_shares = (chances * (rates - (chances @ rates)[:, None])).mean(axis=0)
        return value, through_shares + weights @ fitted - counts + pull

    return minimise(objective, np.zeros(len(belief)))
