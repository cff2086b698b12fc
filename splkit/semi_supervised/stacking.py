"""Weigh the members that were fitted to a few labels, calibrate them, and judge each label."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from splkit._typing import Indexes, Matrix, Vector
from splkit.data.groups import least_group
from splkit.data.labels import Votes, groups_per_class
from splkit.ensemble.calibration import Calibration, fit_offsets, size_belief
from splkit.ensemble.label_model import LabelModel, Prior, fit_label_model
from splkit.ensemble.weights import Ensemble, weighted_sum
from splkit.members.base import Fit, Targets
from splkit.members.graph import NeighborMean
from splkit.self_paced.pace import checked_weights
from splkit.semi_supervised.slips import averaged

# A few labels cannot estimate a confusion matrix, so all wrong labels share one rate. The label
# model gets no class offsets either, because ``combine`` estimates the class sizes afterwards.
_PRIOR = Prior(slope=0.3, member=1.0, bias=0, confusion=0, usual_rate=-4.0)
_SAMPLED_ROWS = 1000
_WEIGHT_RANGE = (1e-8, 1e4)  # At the upper end a label is already fitted exactly.
_MOST_EVIDENCE = 3.0
# Pacing: the regulariser's age, the least weight, and how many other labels of its class it takes
# for half of a label's loss to count.
_AGE, _LEAST_PACE, _HALF_SUPPORT = 3.0, 0.01, 4
_KNOWN_PRIOR = 1000.0  # The pseudo-count of a user's class prior, per label.
# Beyond the usual novelty, the graph's scores shrink by this power of it.
_USUAL_NOVELTY, _SHRINKING = 1.5, 0.5
# A member's prior weight falls as a power of its blur. The power halves at these labels per class.
_LEAST_BLUR, _BLUR_POWER, _FADING_LABELS = 0.01, 1.7, 10
# Its logarithm falls by this for each standard error that it trails the best, up to a limit.
_EVIDENCE_POWER, _MOST_BEHIND = 1.5, 3.0
# The weights' sum grows as a power of the classes, and falls as one of the scores' spread and blur.
_USUAL_SLOPE, _CLASSES_POWER, _SPREAD_POWER = 1.2, 0.9, 0.3


class FewLabels(Targets):
    """Targets whose weights are measured against the median label's.

    Against the mean, one heavy label would leave all the others too light to resist the penalty.
    """

    __slots__ = ()

    @classmethod
    def by_point(
        cls,
        points: Indexes,
        codes: Indexes,
        weights: Vector,
        groups: Indexes | None,
        n_classes: int,
    ) -> "FewLabels":
        """Gather labels by their rows' points. Copies of a row share one vote and one group."""
        least = None if groups is None else least_group(points, groups, points.max() + 1)
        votes = Votes.pooled(points, codes, n_classes, weights / np.bincount(points)[points])
        return cast(FewLabels, cls.of(votes, least))

    @property
    def relative_weights(self) -> Vector:
        return np.clip(self.weights / np.median(self.weights), *_WEIGHT_RANGE)

    @property
    def evidence(self) -> Vector:
        """How many observations each label is worth when the ensemble is weighed and calibrated."""
        return np.minimum(self.relative_weights, _MOST_EVIDENCE)


class Stack(NamedTuple):
    """The label model, and the members' held-out scores that it was fitted to."""

    model: LabelModel
    """The likeliest model, which weighs the members and places the boundaries."""
    judge: LabelModel
    """The same with its slope and slips averaged, which gives the true classes' probabilities."""
    held_out: Matrix
    """Of shape (members, labelled rows, classes)."""
    n_others: Vector
    """For each labelled row, how many other groups have its class."""

    def posterior(self, places: Indexes, codes: Indexes) -> Matrix:
        """Return the true class's probabilities at the labelled rows ``places``, given labels."""
        return self.judge.posterior(self.held_out[:, places], codes)

    def pace(self, regularizer: Any, places: Indexes, codes: Indexes) -> Vector:
        """Return the labels' self-paced weights, which fall for a likely random mistake.

        A label that is only ambiguous keeps its weight, because it lies near the class boundary
        that is still to be learnt.
        """
        chances = self.model._replace(skill=0.0).posterior(self.held_out[:, places], codes)
        # If a class has few labels, a surprising one may simply be the only label in its cluster.
        support = self.n_others[places] / (self.n_others[places] + _HALF_SUPPORT)
        losses = -support * np.log(chances[np.arange(len(codes)), codes])
        weights = checked_weights(regularizer.weights(losses, _AGE), len(codes))
        return np.maximum(weights, _LEAST_PACE)


def stack(fits: list[Fit], trust: Vector, targets: FewLabels) -> Stack:
    """Weigh the members. ``trust`` holds their relative weights before any data is seen."""
    votes = targets._replace(rows=np.arange(len(targets.rows)), weights=targets.evidence).votes()
    n_groups = groups_per_class(targets.groups[votes.rows], votes.codes, votes.n_classes)
    n_others = n_groups[targets.shares.argmax(axis=1)] - 1.0
    tested = n_others > 0
    # Holding out a class's only group would remove the class, so such labels are trusted.
    held_out = np.array(
        [np.where(tested[:, None], fit.held_out, fit.scores[targets.rows]) for fit in fits]
    )
    votes = votes.take(tested[votes.rows])
    # Rescale the weights so that the votes count as one observation each, on average.
    votes = votes._replace(weights=votes.weights * len(votes.rows) / (votes.weights.sum() or 1))
    # Clusters are measured on unlabelled rows where possible. Every member fits the labelled rows
    # tightly, so those would look clustered under any of them.
    rows = np.argsort(np.isin(np.arange(len(fits[0].scores)), targets.rows), kind="stable")
    scores = np.array([fit.scores[rows[:_SAMPLED_ROWS]] for fit in fits])
    usual = usual_weights(scores, held_out[:, votes.rows], votes, trust)
    model = fit_label_model(held_out[:, votes.rows], votes, usual, _PRIOR)
    return Stack(model, averaged(model, held_out[:, votes.rows], votes, usual), held_out, n_others)


def combine(
    fits: list[Fit],
    stacked: Stack,
    targets: FewLabels,
    prior: Vector | None,
    guesses_sizes: bool,
    places: Indexes,
) -> tuple[Ensemble, Calibration, Matrix]:
    """Return the ensemble, its calibration, and its scores of the training points.

    ``places`` is the point that each row is, since a known ``prior`` counts the repeats too.
    """
    slope = float(stacked.model.weights.sum())
    weights, counts = stacked.model.weights / slope, targets.evidence @ targets.shares
    scores = weighted_sum(weights, (fit.scores for fit in fits))
    ensemble, tested = Ensemble([fit.function for fit in fits], weights), stacked.n_others > 0
    labelled = weighted_sum(weights, stacked.held_out[:, tested])
    truth = (targets.evidence[:, None] * targets.shares)[tested]

    offsets = np.zeros(len(counts))
    if guesses_sizes and prior is None:
        offsets = fit_offsets(slope * scores, slope * labelled, truth, size_belief(counts)) / slope
    for main in (fit for fit in fits if fit.novelty is not None):
        # Far from every label, the scores shrink in proportion to the graph members' weight. A
        # class that the prior names, but that has no label, becomes likelier there.
        on_graph = weights[[isinstance(fit.function, NeighborMean) for fit in fits]].sum()
        strangeness = np.log(np.maximum(main.novelty / _USUAL_NOVELTY, 1))[:, None]
        change = (np.exp(-_SHRINKING * on_graph * strangeness) - 1) * (scores + offsets)
        if prior is not None:
            change += strangeness * (counts == 0) / slope
        scores, ensemble = (
            scores + change,
            _merged(ensemble, cast(NeighborMean, main.function), change),
        )
    judged = float(stacked.judge.weights.sum())
    # Under a flatter slope, a known prior needs larger offsets, which cost the small classes rows.
    slope = judged if prior is None else max(slope, judged)
    if prior is not None:
        # The points are in a scrambled order, which makes any stride through them a fair sample.
        logits, belief = slope * scores[np.sort(places)], _KNOWN_PRIOR * counts.sum() * prior
        offsets = fit_offsets(logits, slope * labelled, truth, belief) / slope
    return ensemble, Calibration(slope, offsets), scores + offsets


def _merged(ensemble: Ensemble, main: NeighborMean, change: Matrix) -> Ensemble:
    """Sum the main graph's members and ``change``, so that a prediction searches it once."""
    functions, weights = [], []
    for function, weight in zip(ensemble.functions, ensemble.weights, strict=True):
        if isinstance(function, NeighborMean) and function.graph is main.graph:
            change = change + weight * function.scores
        else:
            functions.append(function)
            weights.append(weight)
    return Ensemble([*functions, replace(main, scores=change)], np.append(weights, 1))


def usual_weights(scores: Matrix, held_out: Matrix, votes: Votes, trust: Vector) -> Vector:
    """Return the label model's prior on the members' weights.

    With few labels the fit stays close to its prior, so the prior itself must rank the members.
    It favours those whose held-out scores correlate with the labels, and those whose ``scores``
    form tight clusters.
    """
    n_labels, n_classes = len(votes.codes), votes.n_classes
    roots = np.sqrt(votes.weights)[:, None]
    labels = (np.eye(n_classes)[votes.codes] - 1 / n_classes) * roots
    held_out = (held_out - held_out.mean(axis=2, keepdims=True)) * roots
    norms = np.sqrt(np.sum(held_out**2, axis=(1, 2)) * np.sum(labels**2))
    correlations = np.einsum("mnk,nk->m", held_out, labels) / np.where(norms > 0, norms, 1)
    # Fisher's statistic: by how many standard errors each correlation lies above zero.
    evidence = np.sqrt(n_labels) * np.arctanh(np.clip(correlations, -0.99, 0.99))
    power = _BLUR_POWER / (1 + n_labels / n_classes / _FADING_LABELS)
    weights = trust * np.exp(_EVIDENCE_POWER * np.maximum(evidence - evidence.max(), -_MOST_BEHIND))
    weights /= np.array([*map(blur, scores)]) ** power
    weights /= weights.sum()
    mean = np.tensordot(weights, scores, 1)
    spread = float(np.sqrt(mean.var(axis=0).sum())) or 1.0
    return (
        weights
        * _USUAL_SLOPE
        * (n_classes / 2) ** _CLASSES_POWER
        / (spread * blur(mean)) ** _SPREAD_POWER
    )


def blur(scores: Matrix) -> float:
    """Return the share of the scores' variance that lies within the predicted classes.

    It is near zero for a function that has found clusters, and it needs no labels.
    """
    centred = scores - scores.mean(axis=0)
    members = scores.argmax(axis=1) == np.arange(scores.shape[1])[:, None]
    between = ((members @ centred) ** 2).sum(axis=1) @ (1 / np.maximum(members.sum(axis=1), 1))
    return _LEAST_BLUR + 1 - between / (np.sum(centred**2) or 1)
