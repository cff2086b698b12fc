"""The default second level: a softmax of the stages' scores, seen through label flips.

A row's true class is ``softmax(Σ_s weights[s] · scores[s] + bias)``. Its given label is then
drawn from the true class's row of a flip matrix. Both parts are fitted together, by EM.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np

from splkit._estimator.inputs import LARGEST
from splkit._estimator.numerics import bisect, softmax
from splkit._estimator.stored import UNCHECKED, Shape, Within, require, stored
from splkit._typing import Indexes, Matrix, Vector

# Stages are nearly collinear and noisy labels say little, so each part has a prior.
_SLOPE = 6.0  # Log-odds per unit of margin, shared evenly among the stages.
_WEIGHT_PRIOR = 1 / 3
_BIAS_PRIOR = 4.0
_PSEUDO_ROWS = 50.0  # Each class's flips are shrunk towards the pooled rate by this many rows.
_FIRST_RATE, _RATE_RANGE = 0.1, (1e-4, 0.49)
# Stopping early is a prior too: left to converge, EM may explain flips as overlap.
_FIRST_ROUNDS, _ROUNDS = 6, 2
_SHARPEST, _HALVINGS = 1.5, 7
LARGEST_FACTOR = 1e6  # In a file, of those that multiply a score in turn. Fitted ones are near 1.


@stored("noise model")
class NoiseModel(NamedTuple):
    """A fitted second level."""

    weights: Annotated[Vector, Shape(None), Within(-LARGEST_FACTOR, LARGEST_FACTOR)]
    bias: Annotated[Vector, Shape("n_classes")]
    flips: Annotated[Matrix, Shape("n_classes", "n_classes"), UNCHECKED]
    """``flips[i, j]`` is the chance that a row of class ``i`` is labelled ``j``."""
    prior: Annotated[Vector, Shape("n_classes"), UNCHECKED]
    """The share of the rows that truly belong to each class."""

    def logits(self, scores: Matrix) -> Matrix:
        """Return the true class's logits, a row per class, from the stages' scores."""
        return np.einsum("s,skn->kn", self.weights, scores) + self.bias[:, None]

    def tilted(self, balance: float) -> "NoiseModel":
        """Return the model for classes of more even size: at a balance of 1, of equal size."""
        return self._replace(bias=self.bias - balance * np.log(self.prior))

    def posterior(self, proba: Matrix, codes: Indexes) -> Matrix:
        """Return the true class's probabilities, given also the label."""
        joint = proba * self.flips[:, codes]
        return joint / joint.sum(axis=0)

    def _check_loaded(self) -> None:
        require(np.abs(self.weights).max() > 1 / LARGEST, "weights", "not all be zero")


def fit_each_prefix(scores: Matrix, codes: Indexes, mass: Vector) -> Iterator[NoiseModel]:
    """Yield the model of the first stage, of the first two, and so on. Each starts the next."""
    n_classes = scores.shape[1]
    flips, prior = _even_flips(_FIRST_RATE, n_classes), np.full(n_classes, 1 / n_classes)
    model = NoiseModel(np.array([_SLOPE]), np.zeros(n_classes), flips, prior)
    for n_stages in range(1, len(scores) + 1):
        if n_stages > 1:
            weights = np.append(model.weights * (n_stages - 1), model.weights.sum()) / n_stages
            model = model._replace(weights=weights)
        for _ in range(_FIRST_ROUNDS if n_stages == 1 else _ROUNDS):
            model = _improve(model, scores[:n_stages], codes, mass)
        yield model


def fit_temperature(logits: Matrix, codes: Indexes, mass: Vector) -> float:
    """Return the factor on held-out logits that best predicts the labels as they were given.

    The model explains classes that overlap as flips too, which would make it far too sure.
    """
    own = logits[codes, np.arange(len(codes))]

    def too_sure(factor: float) -> bool:
        expected = (softmax(factor * logits, axis=0) * logits).sum(axis=0)
        return bool(np.sum(mass * (expected - own)) > 0)

    return float(bisect(too_sure, 0.0, _SHARPEST, _HALVINGS))


def _improve(model: NoiseModel, scores: Matrix, codes: Indexes, mass: Vector) -> NoiseModel:
    """Take one round of EM, with a single Newton step for the softmax."""
    n_stages, n_classes, _ = scores.shape
    proba = softmax(model.logits(scores), axis=0)
    truth = model.posterior(proba, codes) * mass

    counts = np.array([np.bincount(codes, row, n_classes) for row in truth])
    rate = float(np.clip(1 - counts.trace() / mass.sum(), *_RATE_RANGE))
    # With many classes, a free flip matrix mostly learns which classes overlap.
    counts += _PSEUDO_ROWS * (n_classes - 1) ** 2 * _even_flips(rate, n_classes)

    now = np.concatenate([model.weights, model.bias])
    expected = np.repeat([_SLOPE / n_stages, 0.0], [n_stages, n_classes])
    strength = np.repeat([_WEIGHT_PRIOR * n_stages, _BIAS_PRIOR], [n_stages, n_classes])
    gradient, hessian = _derivatives(scores, proba, truth, mass)
    step = np.linalg.solve(hessian + np.diag(strength), gradient + strength * (now - expected))
    now -= step / max(1, np.abs(step).max())  # Far from the optimum, a full step overshoots.
    flips = counts / counts.sum(axis=1, keepdims=True)
    return NoiseModel(now[:n_stages], now[n_stages:], flips, _shares(truth.sum(axis=1), mass))


def _derivatives(
    scores: Matrix, proba: Matrix, truth: Matrix, mass: Vector
) -> tuple[Vector, Matrix]:
    """Differentiate the cross-entropy from ``truth`` to ``proba`` by the weights and the bias."""
    n_stages, predicted = len(scores), proba * mass
    flat, weighted = scores.reshape(n_stages, -1), scores * predicted
    errors = predicted - truth
    gradient = np.concatenate([flat @ errors.ravel(), errors.sum(axis=1)])
    # The Hessian is the covariance, under proba, of each stage's score and each class's indicator.
    means, cross = np.vstack([weighted.sum(axis=1), predicted]), weighted.sum(axis=2)
    hessian = -(means / mass) @ means.T
    hessian[:n_stages, :n_stages] += weighted.reshape(n_stages, -1) @ flat.T
    hessian[:n_stages, n_stages:] += cross
    hessian[n_stages:, :n_stages] += cross.T
    hessian[n_stages:, n_stages:] += np.diag(predicted.sum(axis=1))
    return gradient, hessian


def _even_flips(rate: float, n_classes: int) -> Matrix:
    return np.where(np.eye(n_classes, dtype=bool), 1 - rate, rate / (n_classes - 1))


def _shares(totals: Vector, mass: Vector) -> Vector:
    """Return each class's share, as if it had one more row: an empty one would tilt without end."""
    totals = totals + mass.mean()
    return totals / totals.sum()
