"""The label model: from the members' held-out scores and the votes to the true classes.

A row's true class has the probabilities ``P = softmax(Σ_m weights[m] · scores[m] + bias)``. Its
label can then be wrong in two ways:

- A *slip* hits any row, however clear: class ``i`` is labelled ``j`` with chance ``slips[i, j]``.
- A *doubtful call* hits a row that looks like another class.

The labels show slips, as a floor of disagreement under the rows that the model is sure of. They
cannot tell a doubtful call from classes that truly overlap, so that part is an assumption.
"""

from typing import NamedTuple

import numpy as np

from splkit._estimator.numerics import minimise, softmax
from splkit._typing import Indexes, Matrix, Vector
from splkit.data.labels import Votes

_DOUBT = 0.5
_HALF_SKILL = 0.06  # A model that explains this share of the labels' variance gets half the say.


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

    def logits(self, scores: Matrix) -> Matrix:
        """Return the true class's logits, from scores of shape (members, rows, classes)."""
        return np.einsum("m,mnk->nk", self.weights, scores) + self.bias

    def posterior(self, scores: Matrix, codes: Indexes) -> Matrix:
        """Return the probabilities of each row's true class, given also its label, if it has one.

        The assumption: if the classes were of equal size and the model gave the label's class the
        chance ``1 − a``, the label is a doubtful call with a chance of ``a² / 2``. That fades as
        the model's skill falls to nothing.
        """
        proba, rows = softmax(self.logits(scores)), np.flatnonzero(codes >= 0)
        given = np.arange(len(rows)), codes[rows]
        rivals = proba[rows] / self.shares
        rivals /= rivals.sum(axis=1, keepdims=True)
        rivals[given] = 0
        trust = _DOUBT * self.skill / (self.skill + _HALF_SKILL)
        doubts = trust * rivals.sum(axis=1, keepdims=True) * rivals

        joint = proba[rows] * self.slips.T[codes[rows]]
        joint /= joint.sum(axis=1, keepdims=True)
        doubts *= joint[given][:, None]
        doubts[given] = -doubts.sum(axis=1)
        proba[rows] = joint + doubts
        return proba


def fit_label_model(scores: Matrix, votes: Votes, usual: Vector, prior: Prior) -> LabelModel:
    """Return the likeliest model, given the held-out ``scores`` of each vote's row.

    A vote's weight is the number of observations that it counts as.
    ``usual`` is the median of each member's weight under the prior. Weights are positive, because
    hiding a label biases a score against it, and a negative weight would read the label from that.
    """
    objective = Objective(scores, votes, usual, prior)
    # Slips also explain classes that overlap. Starting from many finds them where they are real.
    start = np.zeros(objective.size)
    start[1] = 1
    weights, bias, slips = objective.unpack(point := minimise(objective, start))
    proba, truth, likelihoods = objective.infer(weights, bias, slips)

    counts, total = objective.counts, max(objective.counts.sum(), 1)
    shares = (truth @ counts + 1) / (total + votes.n_classes)  # An empty class has no logarithm.
    purity = proba**2 @ counts / np.maximum(proba @ counts, 1e-300)
    labels = slips.T @ proba
    mean = labels @ counts / total
    labels -= mean[:, None]
    skill = float((labels**2).sum(axis=0) @ counts / total / max(1 - mean @ mean, 1e-12))
    uneven = point[2 + len(usual) + votes.n_classes :]
    loss = float(uneven @ uneven / 2 - counts @ np.log(likelihoods))
    return LabelModel(weights, bias, slips, shares, purity, skill, loss)


class Objective:
    """The negative log-posterior of the parameters, each measured in its prior's deviations.

    A point holds the slope, the rate, and then the members', the biases' and the slips' parts.
    Inside, matrices have a row for each class, which NumPy reduces much faster.
    """

    def __init__(self, scores: Matrix, votes: Votes, usual: Vector, prior: Prior) -> None:
        self._usual, self._prior, self._codes = usual, prior, votes.codes
        self._n_classes = k = votes.n_classes
        self._scores = scores.swapaxes(1, 2).reshape(len(usual), -1)
        self._cells = (k * np.arange(k)[:, None] + votes.codes).ravel()
        self.counts = votes.weights
        self.size = 2 + len(usual) + k + (k * k if prior.confusion else 0)

    def unpack(self, point: Vector) -> tuple[Vector, Vector, Matrix]:
        """Return the weights, the bias and the slips."""
        prior, k = self._prior, self._n_classes
        (slope, rate), members, bias, slips = np.split(
            point, 2 + np.cumsum([0, len(self._usual), k])
        )
        weights = self._usual * np.exp(prior.slope * slope + prior.member * members)
        odds = prior.usual_rate - np.log(k - 1) + prior.rate * rate
        odds += prior.confusion * slips.reshape(k, k) if prior.confusion else 0
        return weights, prior.bias * bias, softmax(odds * (1 - np.eye(k)))

    def infer(self, weights: Vector, bias: Vector, slips: Matrix) -> tuple[Matrix, Matrix, Vector]:
        """Return the true class's chances before and after the label, and the label's own."""
        logits = np.einsum("m,mc->c", weights, self._scores).reshape(self._n_classes, -1)
        proba = softmax(logits + bias[:, None], axis=0)
        joint = proba * slips[:, self._codes]
        likelihoods = joint.sum(axis=0)
        return proba, joint / likelihoods, likelihoods

    def __call__(self, point: Vector) -> tuple[float, Vector]:
        prior, k = self._prior, self._n_classes
        weights, bias, slips = self.unpack(point)
        proba, truth, likelihoods = self.infer(weights, bias, slips)
        errors = (proba - truth) * self.counts
        by_weight = weights * np.einsum("mc,c->m", self._scores, errors.ravel())
        tally = np.bincount(self._cells, (truth * self.counts).ravel(), k * k).reshape(k, k)
        by_odds = (tally.sum(axis=1, keepdims=True) * slips - tally) * (1 - np.eye(k))
        gradient = [
            [prior.slope * by_weight.sum(), prior.rate * by_odds.sum()],
            prior.member * by_weight,
            prior.bias * errors.sum(axis=1),
            prior.confusion * by_odds.ravel(),
        ]
        value = point @ point / 2 - np.sum(self.counts * np.log(likelihoods))
        return float(value), point + np.concatenate(gradient)[: self.size]
