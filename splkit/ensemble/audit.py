"""Fit the label model to held-out scores, and judge every given label by it.

A *sure* model has steep probabilities and many slips. An *unsure* one has flat probabilities and
no slips. They can explain the labels about equally well, so both are fitted. The sure one ranks the
labels and places the boundary better where labels are wrong, and the unsure one tempers its claims
where classes only overlap.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.messages import warn
from splkit._estimator.numerics import batches
from splkit._typing import Indexes, Matrix, Reals, Vector
from splkit.data.labels import Votes, groups_per_class
from splkit.ensemble.label_model import LabelModel, Prior, fit_label_model, sample_votes

_UNSURE = Prior(slope=1.5, bias=1.5, rate=0, confusion=0, usual_rate=-5)
# The log-odds of the sure model where the two fit alike, and for each unit by which it fits better.
# The first pair places the boundary between the classes, and the second is the belief in slips.
_ODDS, _ODDS_PER_NAT = 2.8, 0.6
_BELIEF, _BELIEF_PER_ERROR = 1.8, 6.0
_BELIEF_PER_PURITY, _USUAL_PURITY = 5.0, 0.55
# In nats: what a model must gain on the classes' shares to beat chance, and what it takes to tell.
_CHANCE_GAIN, _LEAST_ENTROPY = 3.0, 30.0
_FAINT_FIDELITIES, _CLEAR_GAIN = (0.1, 0.3), 50.0
_HEAVIEST_VOTE = 4.0  # Times the median of its class.
_LEAST_SLOPE = 1e-3
_CACHED_CELLS, _WIDE = 2**16, 2**7  # With more classes, a block still has enough rows for BLAS.
_AT_CHANCE = (
    "The labels are predicted no better than by chance. The likeliest cause is that y is out of "
    "step with the rows: check that both were sorted and filtered alike."
)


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
    scores: Any,
    usual: Matrix,
    codes: Indexes,
    weights: Vector,
    places: Indexes,
    groups: Indexes,
    lies_among: Callable[[Indexes, Indexes], Vector] | None = None,
    warns: bool = True,
) -> Audit:
    """Judge the labels ``codes``, of which -1 is none, by scores that did not see them.

    ``scores`` has shape (members, rows, classes), and is only ever read as ``scores[:, rows]``.
    ``usual`` has a row for each member, with its prior weights in the sure model and the unsure
    one. ``places`` is the observation that each row became, or -1, and ``groups`` is each
    observation's group.

    Hiding a class's only group hides the class, so its labels look wrong wherever they lie. They
    are doubted only as far as ``lies_among(rows, observations)`` finds them among the others.

    If it ``warns``, it does so of labels that the scores predict no better than chance.
    """
    n_classes = scores.shape[2]
    votes = Votes.pooled(places, codes, n_classes, weights)
    is_testable = groups_per_class(groups[votes.rows], votes.codes, n_classes) > 1
    tested = _as_evidence(votes.take(is_testable[votes.codes]), groups)
    drawn, rates = sample_votes(tested)
    sample, first_row = tested.take(drawn), np.empty(places.max() + 2, np.int64)
    first_row[places[::-1]] = np.arange(len(places))[::-1]  # Of each observation.
    held_out = np.asarray(scores[:, first_row[sample.rows]], np.float32)
    sure = fit_label_model(held_out, sample, usual[:, 0], Prior(), rates)
    unsure = fit_label_model(held_out, sample, usual[:, 1], _UNSURE, rates)
    least_loss = min(unsure.loss, _loss_if_linear(sure.logits(held_out), sample, rates))
    belief = _belief(sure, least_loss, sample, warns)

    rows = np.flatnonzero(codes >= 0)
    chances, rivals = _verdicts(sure, unsure, scores, codes)
    claimed, cautious = chances[:, rows]
    # The chances are those of the two models' mixture, handed out in the sure model's order.
    order, wrong = np.argsort(claimed), np.empty(len(rows))
    mixed = np.sort(belief * claimed + (1 - belief) * cautious)
    wrong[order] = np.interp(claimed[order], claimed[order], mixed)
    if lies_among and (alone := ~is_testable[codes[rows]]).any():
        wrong[alone] = claimed[alone] * (
            lies_among(rows[alone], np.unique(tested.rows)) if len(tested.rows) else 0
        )
    wrong = np.bincount(rows, wrong, len(codes)).astype(np.float64)

    model = _between(unsure, sure, _sigmoid(_ODDS + _ODDS_PER_NAT * (unsure.loss - sure.loss)))
    # The sure model's logits are several times the other's, so mixing the logits by the belief
    # itself would be too sure. Its square comes close to mixing the probabilities.
    slope = _slope(model.logits(held_out), _between(unsure, sure, belief**2).logits(held_out))
    sizes = votes.totals(votes.weights) / votes.weights.mean()
    sizes = np.where(is_testable, sizes[is_testable].sum() * model.shares, sizes + 1)
    return Audit(
        model.weights,
        model.bias,
        slope,
        sizes / sizes.sum(),
        wrong,
        rivals.argmax(axis=1),
        float(np.average(wrong[rows], weights=weights[rows])),
        _confusion(rivals, wrong, codes, weights),
    )


def _verdicts(
    sure: LabelModel, unsure: LabelModel, scores: Any, codes: Indexes
) -> tuple[Matrix, Reals]:
    """Return each model's chance that each label is wrong, and the sure one's chances if it is."""
    n_classes = scores.shape[2]
    chances, rivals = np.empty((2, len(codes))), np.empty((len(codes), n_classes), np.float32)
    for rows in batches(len(codes), min(n_classes, _WIDE), _CACHED_CELLS):
        block, labels = scores[:, rows], codes[rows]
        labelled = np.flatnonzero(labels >= 0)
        for chance, model in ((chances[1], unsure), (chances[0], sure)):
            posterior = model.posterior(block, labels)
            posterior[labelled, labels[labelled]] = 0
            chance[rows] = posterior.sum(axis=1)
        rivals[rows] = posterior / chances[0, rows, None]
    return np.minimum(chances, 1), rivals


def _as_evidence(votes: Votes, groups: Indexes) -> Votes:
    """Weigh each vote by the independent observations that it is worth: about one, or less.

    A heavy vote was still cast only once, and the votes of a group repeat one another as far as
    they agree more often than any two votes do.
    """
    if not len(votes.rows):
        return votes
    classes = np.split(votes.weights, np.flatnonzero(np.diff(votes.codes)) + 1)
    weights = np.concatenate([np.minimum(x, _HEAVIEST_VOTE * np.median(x)) for x in classes])
    sizes = np.bincount(own := groups[votes.rows])
    alike = Votes.pooled(own, votes.codes, votes.n_classes).weights
    by_chance = float(np.sum((votes.totals() / len(own)) ** 2))
    agreement = float(alike @ (alike - 1)) / max(int(sizes @ (sizes - 1)), 1)
    correlation = max(agreement - by_chance, 0) / max(1 - by_chance, 1e-12)
    return votes._replace(
        weights=weights / weights.mean() / (1 + correlation**2 * (sizes[own] - 1))
    )


def _loss_if_linear(logits: Matrix, votes: Votes, rates: Vector) -> float:
    """Return the loss with no slips, if the logits may also be linear in the probabilities.

    A ridge model's scores are. Slips between neighbouring classes can mimic that curve, so they
    must fit better than it does to be believed.
    """
    if not len(votes.rows):
        return 0.0
    labels, weights = np.eye(votes.n_classes)[votes.codes], votes.weights / rates[votes.codes]
    weights /= weights.sum()
    shares, centred = np.maximum(weights @ labels, 1e-9), logits - weights @ logits
    centred -= centred.mean(axis=1, keepdims=True)
    roots = rates[votes.codes, None] ** -0.5
    ratios = 4 + 4 * _slope(roots * centred, roots * labels) * centred / shares
    softplus = np.maximum(ratios, 0) + np.log1p(np.exp(-np.minimum(np.abs(ratios), 50)))
    scores = np.array([logits, np.log(shares * (softplus / 4 + 1e-3))], np.float32)
    return fit_label_model(scores, votes, np.array([0.3, 0.5]), _UNSURE, rates).loss


def _belief(sure: LabelModel, loss_without: float, votes: Votes, warns: bool) -> float:
    """Return the belief that the sure model's slips are real. Warn if no model beats chance."""
    shares = votes.totals(votes.weights)[votes.codes] / votes.weights.sum()
    entropy = -float(votes.weights @ np.log(shares))
    gain = entropy - min(loss_without, sure.loss + 1)  # Slips have more freedom to fit noise.
    if warns and gain < _CHANCE_GAIN and entropy > _LEAST_ENTROPY:
        warn(UserWarning(_AT_CHANCE))
    # Neither model is the true one, so the gap between their losses is no likelihood ratio. It is
    # measured against its own noise, which grows as the root of the number of votes.
    gap = (loss_without - sure.loss) / max(votes.weights.sum(), 1) ** 0.5
    odds = _BELIEF + _BELIEF_PER_ERROR * gap
    # Slips show only under rows that the model is sure of, in two classes at least. Without such
    # rows, a minority that overlaps the majority would be taken for slips of the majority.
    odds -= _BELIEF_PER_PURITY * max(_USUAL_PURITY - np.sort(sure.purity)[-2], 0)
    # Labels that slip almost at random would fit any scores, so they need a far greater gain.
    fidelity = (sure.slips.trace() - 1) / (votes.n_classes - 1)
    needed = np.interp(fidelity, _FAINT_FIDELITIES, [_CLEAR_GAIN, _CHANCE_GAIN])
    return _sigmoid(odds) * float(np.interp(gain, [-1, needed], [0, 1]))


def _slope(logits: Matrix, wanted: Matrix) -> float:
    """Return the factor that brings logits nearest to the wanted ones, and keeps their order."""
    logits = logits - logits.mean(axis=1, keepdims=True)
    size = float(np.sum(logits**2))
    return max(float(np.sum(logits * wanted)) / size, _LEAST_SLOPE) if size else 1.0


def _confusion(rivals: Reals, wrong: Vector, codes: Indexes, weights: Vector) -> Matrix:
    n_classes, order = rivals.shape[1], np.argsort(codes)
    _, *classes = np.split(order, np.searchsorted(codes[order], np.arange(n_classes)))
    joint = np.column_stack([(weights[rows] * wrong[rows]) @ rivals[rows] for rows in classes])
    joint += np.diag([weights[rows] @ (1 - wrong[rows]) for rows in classes])
    joint[np.diag_indices(n_classes)] += ~joint.any(axis=1)
    return joint / joint.sum(axis=1, keepdims=True)


def _between(one: LabelModel, other: LabelModel, part: float) -> LabelModel:
    fields: list[Any] = [one, other]
    return LabelModel._make(a + part * (b - a) for a, b in zip(*fields, strict=True))


def _sigmoid(odds: float) -> float:
    return float(1 + np.tanh(odds / 2)) / 2
