"""Fit the label model to held-out scores, and judge every given label by it."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from splkit._typing import Indexes, Matrix, Vector
from splkit.data.labels import Votes
from splkit.ensemble.label_model import LabelModel, Prior, fit_label_model

_LEAST_EVIDENCE, _FEWEST_TO_TELL = 3.0, 50


class Audit(NamedTuple):
    """The label model, and what it makes of each row."""

    model: LabelModel
    mislabel_proba: Vector
    suggested: Indexes
    noise_rate: float
    confusion: Matrix
    """``confusion[i, j]`` is the expected share of true class ``i`` that is labelled ``j``."""
    shares: Vector
    """The share of the rows that truly belong to each class."""


def audit(
    scores: Matrix,
    usual: Vector,
    codes: Indexes,
    weights: Vector,
    places: Indexes,
    groups: Indexes,
    lies_among: Callable[[Indexes, Indexes], Vector] | None = None,
) -> Audit:
    """Judge the labels ``codes``, of which -1 is none, by scores that did not see them.

    ``scores`` has shape (members, rows, classes), and ``usual`` is each member's prior weight.
    ``places`` is the observation that each row became, and ``groups`` is each observation's group.

    Hiding a class's only group hides the class, so its labels look wrong wherever they lie. They
    are doubted only as far as ``lies_among(rows, observations)`` finds them among the others.
    """
    n_classes = scores.shape[2]
    votes = Votes.pooled(places, codes, n_classes, weights)
    is_testable = Votes.pooled(groups[votes.rows], votes.codes, n_classes).totals() > 1
    tested, voters = votes.take(is_testable[votes.codes]), np.empty(len(places) + 1, np.int64)
    voters[places] = np.arange(len(places))
    model = fit_label_model(scores[:, voters[tested.rows]], tested, usual, Prior())
    if model.evidence < _LEAST_EVIDENCE and len(tested.rows) >= _FEWEST_TO_TELL:
        warnings.warn(
            "The labels are predicted no better than by chance. The likeliest cause is that y is "
            "out of step with the rows: check that both were sorted and filtered alike.",
            UserWarning,
            stacklevel=4,
        )

    posterior, rows = model.posterior(scores, codes), np.flatnonzero(codes >= 0)
    if lies_among and len(alone := rows[~is_testable[codes[rows]]]):
        among = lies_among(alone, np.unique(tested.rows)) if len(tested.rows) else 0.0 * alone
        posterior[alone] *= among[:, None]
        posterior[alone, codes[alone]] += 1 - among

    counts = np.zeros((n_classes, n_classes))
    np.add.at(counts.T, codes[rows], weights[rows, None] * posterior[rows])
    counts *= len(votes.rows) / counts.sum()
    rate, totals = 1 - counts.trace() / len(votes.rows), counts.sum(axis=1)
    counts[np.diag_indices(n_classes)] += totals == 0
    posterior[rows, codes[rows]] = 0
    wrong = np.where(codes >= 0, np.minimum(posterior.sum(axis=1), 1), 0)
    posterior[rows, codes[rows]] = -1
    confusion = counts / counts.sum(axis=1, keepdims=True)
    shares = (totals + 1) / (totals + 1).sum()  # An empty class would have no logarithm.
    return Audit(model, wrong, posterior.argmax(axis=1), max(float(rate), 0.0), confusion, shares)
