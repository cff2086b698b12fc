"""The label model: from the members' held-out scores and the votes to the true classes.

A row's true class has the probabilities ``P = softmax(Σ_m weights[m] · scores[m] + bias)``. Its
label can then be wrong in two ways:

- A *slip* hits any row, however clear: class ``i`` is labelled ``j`` with chance ``slips[i, j]``.
- A *doubtful call* hits a row that looks like another class.

The labels show slips, as a floor of disagreement under the rows that the model is sure of. They
cannot tell a doubtful call from classes that truly overlap, nor how much of the floor overlap
makes, so those two parts are assumptions.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from splkit._estimator.numerics import minimise, softmax
from splkit._estimator.sparse import ranges
from splkit._typing import Indexes, Matrix, Reals, Vector
from splkit.data.labels import Votes

_DOUBT, _MANY_RIVALS, _OVERLAP = 0.5, 10, 4.0
_HALF_SKILL = 0.06  # A model that explains this share of the labels' variance gets half the say.
# The model has few parameters, so a sample of the votes fixes them: this many scores of a member,
# or this many votes of a class if that is more.
_SAMPLED_SCORES, _FEWEST_SAMPLED = 40_000, 12
_SEEN_SLIPS = 0.05  # A guess at the share of the votes that show a slip. It only steers the search.
_LEAST_LOGIT = -50.0  # Below the greatest. Float32 must not turn denormal.


class Prior(NamedTuple):
    """Normal priors, as their deviations. A deviation of 0 fixes what it stands for."""

    slope: float = 0.45
    """Of the logarithm of a factor on all the members' usual weights."""
    member: float = 1.0
    """Of the logarithm of a factor on one member's."""
    bias: float = 0.25
    rate: float = 1.0
    """Of the log-odds of a slip, about ``usual_rate``."""
    confusion: float = 0.65
    """Of how far the log-odds of one kind of slip depart from that."""
    usual_rate: float = -3.0


class LabelModel(NamedTuple):
    """A fitted label model."""

    weights: Vector
    bias: Vector
    slips: Matrix
    shares: Vector
    """The share of the rows that truly belong to each class."""
    purity: Vector
    """For each class, the mean probability that the model gives it among its own rows."""
    skill: float
    """The share of the labels' variance that the model explains."""
    loss: float
    """The negative log-likelihood of the labels, plus what the prior charges for uneven slips."""

    def logits(self, scores: Reals) -> Matrix:
        """Return the true class's logits, from scores of shape (members, rows, classes)."""
        return np.einsum("m,mnk->nk", self.weights, scores) + self.bias

    def overlaps(self) -> Matrix:
        """Return the share of each of the ``slips`` that is put down to overlap, not to error.

        A few stray rows of a large class are many among the rows of a small one. They set a floor
        of disagreement there, as slips do, and more so the less pure the small class is.
        """
        excess = np.maximum(self.shares / self.shares[:, None] - 1, 0) / (len(self.shares) - 1)
        odds = _OVERLAP * (1 - self.purity[:, None]) ** 2 * excess
        return odds / (1 + odds)

    def posterior(self, scores: Matrix, codes: Indexes) -> Matrix:
        """Return the probabilities of each row's true class, given also its label, if it has one.

        The assumption: if the classes were of equal size and the model gave the label's class the
        chance ``1 − a``, the label is a doubtful call with a chance of ``a² / 2``. That fades as
        the model's skill falls to nothing, and as ``a`` is spread over so many other classes that
        the row looks like none of them.
        """
        # With a row for each class, NumPy reduces much faster.
        proba = softmax(np.ascontiguousarray(self.logits(scores).T), axis=0)
        given, is_labelled = (codes, np.arange(len(codes))), codes >= 0
        joint = proba * self.slips.take(codes, axis=1)
        joint /= joint.sum(axis=0)
        overlap = joint * self.overlaps().take(codes, axis=1)
        joint -= overlap
        joint[given] += overlap.sum(axis=0)

        rivals = proba / self.shares[:, None]
        total = rivals.sum(axis=0)
        rivals[given] = 0
        lost = rivals.sum(axis=0) / total
        n_rivals = (lost * total) ** 2 / np.maximum(np.einsum("kn,kn->n", rivals, rivals), 1e-300)
        doubted = _DOUBT * self.skill / (self.skill + _HALF_SKILL) * lost * joint[given]
        doubted /= np.hypot(1, (n_rivals - 1) / _MANY_RIVALS)
        rivals *= doubted / total
        joint += rivals
        joint[given] -= doubted * lost
        return (joint if is_labelled.all() else np.where(is_labelled, joint, proba)).T


def sample_size(n_classes: int) -> int:
    """Return the most votes that a label model is fitted to."""
    return max(_SAMPLED_SCORES // n_classes, _FEWEST_SAMPLED * n_classes)


def sample_votes(votes: Votes) -> tuple[Indexes, Vector]:
    """Return a bounded sample of the votes, by class, and the share of each class that it holds.

    Only the commonest classes are thinned, so a rare one keeps all of its evidence.
    """
    k, counts = votes.n_classes, votes.totals()
    ordered, size = np.sort(counts), sample_size(k)
    most = np.max((size - np.cumsum(ordered) + ordered) // np.arange(k, 0, -1))
    kept = np.minimum(counts, most)
    codes, ranks = np.repeat(np.arange(k), kept), ranges(np.zeros(k, np.int64), kept)
    places = (np.cumsum(counts) - counts)[codes] + ranks * counts[codes] // kept[codes]
    rates = np.where(counts > 0, kept / np.maximum(counts, 1), 1)
    return np.argsort(votes.codes, kind="stable")[places], rates


def fit_label_model(
    scores: Reals, votes: Votes, usual: Vector, prior: Prior, rates: Vector | None = None
) -> LabelModel:
    """Return the likeliest model, given the held-out ``scores`` of each vote's row.

    A vote's weight is the number of observations that it counts as.
    ``usual`` is the median of each member's weight under the prior. Weights are positive, because
    hiding a label biases a score against it, and a negative weight would read the label from that.

    The fit and its ``loss`` are those of ``sample_votes``, in the precision of the scores. If the
    votes are that sample already, pass its ``rates``.
    """
    if rates is None:
        drawn, rates = sample_votes(votes)
        scores, votes = scores[:, drawn], votes.take(drawn)
    objective = Objective(scores, votes, usual, prior, rates)
    # Slips also explain classes that overlap. Starting from many finds them where they are real.
    start = np.zeros(objective.size)
    start[1] = 1
    point = minimise(objective, start, objective.preconditioner(start))
    weights, bias, slips = objective.unpack(point)
    proba = objective.odds(weights, bias).astype(np.float64)
    proba /= proba.sum(axis=0)
    truth = proba * slips.take(votes.codes, axis=1)

    counts = votes.weights / rates[votes.codes]
    total = max(counts.sum(), 1)
    # An empty class has no logarithm.
    shares = (truth @ (counts / truth.sum(axis=0)) + 1) / (total + votes.n_classes)
    purity = proba**2 @ counts / np.maximum(proba @ counts, 1e-300)
    labels = slips.T @ proba
    mean = labels @ counts / total
    labels -= mean[:, None]
    skill = float((labels**2).sum(axis=0) @ counts / total / max(1 - mean @ mean, 1e-12))
    even = point[: 2 + len(usual) + votes.n_classes]
    loss = float(objective(point)[0] - even @ even / 2)
    return LabelModel(weights, bias, slips, shares, purity, skill, loss)


class Objective:
    """The negative log-posterior of the parameters, each measured in its prior's deviations.

    A point holds the slope, the rate, and then the members', the biases' and the slips' parts.
    Votes were sampled at their classes' ``rates``, so a label's chance is that given that its vote
    was sampled. Inside, matrices have a row for each class, which NumPy reduces much faster.
    """

    def __init__(
        self, scores: Reals, votes: Votes, usual: Vector, prior: Prior, rates: Vector
    ) -> None:
        self._usual, self._prior, self._rates = usual, prior, rates
        self._n_classes = k = votes.n_classes
        self._scores = np.ascontiguousarray(scores.swapaxes(1, 2))
        self._counts, self._sizes = votes.weights, votes.totals()
        self._present = np.flatnonzero(self._sizes)
        self._starts = (np.cumsum(self._sizes) - self._sizes)[self._present]
        self._constant = votes.weights @ np.log(rates[votes.codes])
        self._others = 1 - np.eye(k)
        self.size = 2 + len(usual) + k + (k * k if prior.confusion else 0)

    def unpack(self, point: Vector) -> tuple[Vector, Vector, Matrix]:
        """Return the weights, the bias and the slips."""
        prior, k, end = self._prior, self._n_classes, 2 + len(self._usual)
        weights = self._usual * np.exp(prior.slope * point[0] + prior.member * point[2:end])
        odds = prior.usual_rate - math.log(k - 1) + prior.rate * point[1]
        odds += prior.confusion * point[end + k :].reshape(k, k) if prior.confusion else 0
        slips = np.exp(odds * self._others)
        return weights, prior.bias * point[end : end + k], slips / slips.sum(axis=1, keepdims=True)

    def odds(self, weights: Vector, bias: Vector) -> Reals:
        """Return the true class's chances before the label, up to a factor for each row."""
        dtype = self._scores.dtype
        logits = (weights.astype(dtype) @ self._flat).reshape(self._n_classes, -1)
        logits += bias.astype(dtype)[:, None]
        logits -= logits.max(axis=0)
        return np.exp(np.maximum(logits, _LEAST_LOGIT, out=logits), out=logits)

    def __call__(self, point: Vector) -> tuple[float, Vector]:
        prior, dtype = self._prior, self._scores.dtype
        weights, bias, slips = self.unpack(point)
        odds, sampled = self.odds(weights, bias), slips @ self._rates
        truth = np.repeat(slips.astype(dtype), self._sizes, axis=1)
        truth *= odds
        own, total = truth.sum(axis=0), sampled.astype(dtype) @ odds
        truth *= (self._counts / own).astype(dtype)
        odds *= (self._counts / total).astype(dtype)

        tally = np.zeros(slips.shape)
        tally[:, self._present] = np.add.reduceat(truth, self._starts, axis=1)
        excess = odds.sum(axis=1)[:, None] * self._rates * slips - tally
        by_bias = excess.sum(axis=1)
        by_odds = (excess - by_bias[:, None] * slips) * self._others
        odds *= sampled.astype(dtype)[:, None]
        odds -= truth
        by_weight = weights * (self._flat @ odds.ravel())
        gradient = [
            [prior.slope * by_weight.sum(), prior.rate * by_odds.sum()],
            prior.member * by_weight,
            prior.bias * by_bias,
            prior.confusion * by_odds.ravel(),
        ]
        value = point @ point / 2 - self._counts @ np.log(own / total) - self._constant
        return float(value), point + np.concatenate(gradient)[: self.size]

    def preconditioner(self, point: Vector) -> Callable[[Vector], Vector]:
        """Return a rough inverse of the Hessian, in which the members are taken together.

        Their scores are much alike, so the labels fix their sum far better than its parts.
        """
        prior, k, end = self._prior, self._n_classes, 2 + len(self._usual)
        weights, bias, slips = self.unpack(point)
        proba = self.odds(weights, bias)
        proba /= proba.sum(axis=0)
        truth = proba * np.repeat(slips.astype(proba.dtype), self._sizes, axis=1)
        errors = truth / truth.sum(axis=0) - proba
        slopes = weights[:, None] * np.einsum("mkn,kn->mn", self._scores, errors)
        slopes = np.vstack([prior.slope * slopes.sum(axis=0), 0 * slopes[0], prior.member * slopes])
        values, vectors = np.linalg.eigh((slopes * self._counts) @ slopes.T)
        inverse = vectors / (1 + np.maximum(values, 0)) @ vectors.T

        slipped = _SEEN_SLIPS * self._counts.sum()
        inverse[1, 1] = 1 / (1 + prior.rate**2 * slipped)
        curvatures = np.full(self.size - end, 1 + prior.confusion**2 * slipped / (k * k - k))
        curvatures[:k] = 1 + prior.bias**2 * (errors**2 @ self._counts)
        return lambda step: np.concatenate([inverse @ step[:end], step[end:] / curvatures])

    @property
    def _flat(self) -> Reals:
        return self._scores.reshape(len(self._scores), -1)
