"""Fit the label model to held-out scores, and judge every given label by it.

Many slips under a sure model, and none under an unsure one, can explain the labels about equally
well. So both are fitted. The sure one ranks the labels and places the boundary better where labels
are wrong, and the unsure one tempers its claims where classes only overlap.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.messages import warn
from splkit._typing import Indexes, Matrix, Vector
from splkit.data.labels import Votes
from splkit.ensemble.label_model import LabelModel, Prior, fit_label_model

_UNSURE = Prior(slope=1.5, bias=1.5, rate=0, confusion=0, usual_rate=-5)
# The log-odds of the sure model: where the two fit alike, for each nat by which it fits better,
# and for each unit by which its purity exceeds the usual.
_ODDS, _ODDS_PER_NAT, _ODDS_PER_PURITY, _USUAL_PURITY = 2.5, 1.5, 12.0, 0.55
# In nats: what a model must gain on the classes' shares to beat chance, and what it takes to tell.
_CHANCE_GAIN, _LEAST_ENTROPY = 3.0, 30.0
_FIDELITIES, _GAINS = (0.1, 0.3), (_CHANCE_GAIN, 50.0)
_LEAST_SLOPE = 1e-3


class Audit(NamedTuple):
    """How to weigh the members, and what the label model makes of each row."""

    weights: Vector
    bias: Vector
    slope: float
    """The factor on the logits that makes them no surer than the evidence allows."""
    shares: Vector
    """The share of the rows that truly belong to each class."""
    mislabel_proba: Vector
    suggested: Indexes
    noise_rate: float
    confusion: Matrix
    """``confusion[i, j]`` is the expected share of true class ``i`` that is labelled ``j``."""


def audit(
    scores: Matrix,
    usual: Matrix,
    codes: Indexes,
    weights: Vector,
    places: Indexes,
    groups: Indexes,
    lies_among: Callable[[Indexes, Indexes], Vector] | None = None,
) -> Audit:
    """Judge the labels ``codes``, of which -1 is none, by scores that did not see them.

    ``scores`` has shape (members, rows, classes). ``usual`` has a row for each member, with its
    prior weights in the sure model and the unsure one. ``places`` is the observation that each row
    became, or -1, and ``groups`` is each observation's group.

    Hiding a class's only group hides the class, so its labels look wrong wherever they lie. They
    are doubted only as far as ``lies_among(rows, observations)`` finds them among the others.
    """
    n_classes = scores.shape[2]
    votes = Votes.pooled(places, codes, n_classes, weights)
    is_testable = Votes.pooled(groups[votes.rows], votes.codes, n_classes).totals() > 1
    tested, row_of = votes.take(is_testable[votes.codes]), np.empty(len(places) + 1, np.int64)
    row_of[places] = np.arange(len(places))
    held_out = scores[:, row_of[tested.rows]]
    sure = fit_label_model(held_out, tested, usual[:, 0], Prior())
    unsure = fit_label_model(held_out, tested, usual[:, 1], _UNSURE)
    odds = _ODDS + _ODDS_PER_NAT * (unsure.loss - sure.loss)
    belief = _belief(sure, unsure, odds, tested)

    posterior = sure.posterior(scores, codes)
    caution = _caution(posterior, unsure.posterior(scores, codes), codes, weights)
    kept, rows = np.full(len(codes), belief + (1 - belief) * caution), np.flatnonzero(codes >= 0)
    if lies_among and len(alone := rows[~is_testable[codes[rows]]]):
        kept[alone] = lies_among(alone, np.unique(tested.rows)) if len(tested.rows) else 0
    posterior[rows] *= kept[rows, None]
    posterior[rows, codes[rows]] += 1 - kept[rows]

    model = _between(unsure, sure, _sigmoid(odds))
    # The sure model's logits are several times larger, so its due in them is the belief squared.
    slope = _slope(model.logits(held_out), _between(unsure, sure, belief**2).logits(held_out))
    sizes = votes.totals(votes.counts)
    sizes = np.where(is_testable, sizes[is_testable].sum() * model.shares, sizes + 1)
    verdicts = _verdicts(posterior, codes, weights)
    return Audit(model.weights, model.bias, slope, sizes / sizes.sum(), *verdicts)


def _belief(sure: LabelModel, unsure: LabelModel, odds: float, votes: Votes) -> float:
    """Return the belief that the sure model's slips are real. Warn if neither beats chance."""
    shares = votes.totals(votes.counts)[votes.codes] / len(votes.codes)
    entropy = -float(votes.counts @ np.log(shares))
    gain = entropy - min(unsure.loss, sure.loss + 1)  # Slips have more freedom to fit noise.
    if gain < _CHANCE_GAIN and entropy > _LEAST_ENTROPY:
        warn(
            UserWarning(
                "The labels are predicted no better than by chance. The likeliest cause is that y "
                "is out of step with the rows: check that both were sorted and filtered alike."
            )
        )
    # Slips show only under rows that the model is sure of, in two classes at least. Without such
    # rows, a minority that overlaps the majority would be taken for slips of the majority.
    odds += _ODDS_PER_PURITY * (np.sort(sure.purity)[-2] - _USUAL_PURITY)
    # Labels that slip almost at random would fit any scores, so they need far more evidence.
    fidelity = (sure.slips.trace() - 1) / (votes.n_classes - 1)
    support = max(np.interp(fidelity, _FIDELITIES, [0, 1]), np.interp(gain, _GAINS, [0, 1]))
    return _sigmoid(odds) * float(support)


def _caution(sure: Matrix, unsure: Matrix, codes: Indexes, weights: Vector) -> float:
    """Return the least share, in any class, of one posterior's errors that the other grants."""
    rows = np.flatnonzero(codes >= 0)
    claimed, granted = (
        np.bincount(codes[rows], weights[rows] * (1 - each[rows, codes[rows]]))
        for each in (sure, unsure)
    )
    is_more = claimed > np.maximum(granted, 0)
    return float(np.min(np.maximum(granted[is_more], 0) / claimed[is_more], initial=1))


def _slope(logits: Matrix, wanted: Matrix) -> float:
    """Return the factor that brings logits nearest to the wanted ones, and keeps their order."""
    logits = logits - logits.mean(axis=1, keepdims=True)
    size = float(np.sum(logits**2))
    return max(float(np.sum(logits * wanted)) / size, _LEAST_SLOPE) if size else 1.0


def _verdicts(
    posterior: Matrix, codes: Indexes, weights: Vector
) -> tuple[Vector, Indexes, float, Matrix]:
    """Return the chances of being wrong, the suggestions, the noise rate and the confusions."""
    rows, n_classes = np.flatnonzero(codes >= 0), posterior.shape[1]
    joint = np.zeros((n_classes, n_classes))
    np.add.at(joint.T, codes[rows], weights[rows, None] * posterior[rows])
    joint[np.diag_indices(n_classes)] += ~joint.any(axis=1)
    is_given = codes[:, None] == np.arange(n_classes)
    wrong = np.minimum(np.where(is_given, 0, posterior).sum(axis=1), 1) * (codes >= 0)
    suggested = np.where(is_given, -1, posterior).argmax(axis=1)
    rate = float(np.average(wrong[rows], weights=weights[rows]))
    return wrong, suggested, rate, joint / joint.sum(axis=1, keepdims=True)


def _between(one: LabelModel, other: LabelModel, part: float) -> LabelModel:
    fields: list[Any] = [one, other]
    return LabelModel._make(a + part * (b - a) for a, b in zip(*fields, strict=True))


def _sigmoid(odds: float) -> float:
    return float(1 + np.tanh(odds / 2)) / 2
