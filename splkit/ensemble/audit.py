"""Fit the label model to held-out scores, and judge every given label by it."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from splkit._typing import Indexes, Matrix, Vector
from splkit.data.labels import Votes
from splkit.ensemble.label_model import LabelModel, Prior, fit_label_model

# Many slips under a sure model and few under an unsure one can explain the labels about equally
# well, so both are fitted. These are the second's priors, and the odds between the two.
_OVERLAP, _OVERLAP_SLOPE = Prior(slope=1.5, bias=1.5, rate=0, confusion=0, usual_rate=-5), 0.36
_ODDS_OF_SLIPS, _ODDS_PER_NAT = 2.5, 1.5
# In nats: what a model must gain on the classes' shares to beat chance, and what it takes to tell.
_CHANCE_GAIN, _LEAST_ENTROPY = 3.0, 30.0


class Audit(NamedTuple):
    """The members' weights and bias, and what the label model makes of each row."""

    weights: Vector
    bias: Vector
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
    sure, unsure, belief = _fit_both(scores[:, voters[tested.rows]], tested, usual)

    # The model with slips ranks the labels better, and the other only tempers its claims.
    rows = np.flatnonzero(codes >= 0)
    given = rows, codes[rows]
    posterior, cautious = sure.posterior(scores, codes), unsure.posterior(scores, codes)
    claimed, least = (weights[rows] @ (1 - each[given]) for each in (posterior, cautious))
    kept = np.full(len(codes), belief + (1 - belief) * (least / claimed if claimed > least else 1))
    if lies_among and len(alone := rows[~is_testable[codes[rows]]]):
        kept[alone] = lies_among(alone, np.unique(tested.rows)) if len(tested.rows) else 0
    posterior[rows] *= kept[rows, None]
    posterior[given] += 1 - kept[rows]

    joint = np.zeros((n_classes, n_classes))
    np.add.at(joint.T, codes[rows], weights[rows, None] * posterior[rows])
    rate = max(1 - float(joint.trace() / joint.sum()), 0.0)
    joint[np.diag_indices(n_classes)] += ~joint.any(axis=1)
    posterior[given] = 0
    wrong = np.where(codes >= 0, np.minimum(posterior.sum(axis=1), 1), 0)
    posterior[given] = -1

    sizes = votes.totals(votes.counts)
    shares = belief * sure.shares + (1 - belief) * unsure.shares
    sizes[is_testable] = sizes[is_testable].sum() * shares[is_testable]
    sizes += ~is_testable
    # The sure model's logits are several times larger, so its part in them is the belief squared.
    part = belief**2
    return Audit(
        weights=part * sure.weights + (1 - part) * unsure.weights,
        bias=part * sure.bias + (1 - part) * unsure.bias,
        mislabel_proba=wrong,
        suggested=posterior.argmax(axis=1),
        noise_rate=rate,
        confusion=joint / joint.sum(axis=1, keepdims=True),
        shares=sizes / sizes.sum(),
    )


def _fit_both(scores: Matrix, votes: Votes, usual: Vector) -> tuple[LabelModel, LabelModel, float]:
    """Return the model with slips, the one without, and the belief in the first."""
    sure = fit_label_model(scores, votes, usual, Prior())
    unsure = fit_label_model(scores, votes, _OVERLAP_SLOPE * usual, _OVERLAP)
    totals = votes.totals(votes.counts)
    entropy = -float(votes.counts @ np.log(totals[votes.codes] / len(votes.codes)))
    gain = entropy - min(unsure.loss, sure.loss + 1)  # The slips have more freedom to fit noise.
    if gain < _CHANCE_GAIN and entropy > _LEAST_ENTROPY:
        warnings.warn(
            "The labels are predicted no better than by chance. The likeliest cause is that y is "
            "out of step with the rows: check that both were sorted and filtered alike.",
            UserWarning,
            stacklevel=5,
        )
    odds = _ODDS_OF_SLIPS + _ODDS_PER_NAT * (unsure.loss - sure.loss)
    # Scores that predict nothing show no floor, so they are no evidence of slips.
    return sure, unsure, float((1 + np.tanh(odds / 2)) / 2 * np.clip(gain / 2 + 0.25, 0, 1))
