"""Estimate how many of a few labels are wrong, and how sure the model may be of the true class.

Many wrong labels under a sure model explain the labels about as well as few under an unsure one.
The likeliest fit lies at the unsure end, where its probabilities describe the given labels and not
the true classes. So we average over both unknowns instead, on a grid.
"""

import numpy as np

from splkit._estimator.numerics import softmax
from splkit._typing import Matrix, Vector
from splkit.data.labels import Votes
from splkit.ensemble.label_model import LabelModel

_SAMPLED_VOTES = 2000
# The two unknowns are the logarithm of a factor on the logits, and the share of the labels that
# were replaced by a random class. The second grid is densest near zero, and so is its prior.
_LOG_FACTORS, _REPLACED = np.linspace(-1, 2, 25)[:, None], np.linspace(0.04, 0.8, 20) ** 2
_RATE_DECAY = 2.0
# Wrong labels flatten the members' scores, so the more there are, the larger the factor must be.
_CLEAN_FACTOR, _FLATTENING, _DEVIATION = 0.5, 2.5, 0.4


def averaged(model: LabelModel, held_out: Matrix, votes: Votes, usual: Vector) -> LabelModel:
    """Return the likeliest ``model`` with the posterior means of its slope and its rate of slips.

    The other arguments are those that it was fitted to. The result blames slips alone for wrong
    labels, because to assume doubtful calls as well would count the classes' overlap as mistakes.
    """
    factor, rate = _factor_and_rate(
        model.logits(held_out), votes, usual.sum() / model.weights.sum()
    )
    slips = np.where(np.eye(votes.n_classes), 1 - rate, rate / (votes.n_classes - 1))
    return model._replace(weights=factor * model.weights, slips=slips, skill=0.0)


def _factor_and_rate(logits: Matrix, votes: Votes, usual: float) -> tuple[float, float]:
    """Average over the grid. The factor ``usual`` would give the logits their prior slope."""
    sample = slice(None, None, len(logits) // _SAMPLED_VOTES + 1)
    logits, codes, weights = logits[sample], votes.codes[sample], votes.weights[sample]
    rates = _REPLACED * (1 - 1 / votes.n_classes)

    def log_likelihoods(factor: Vector) -> Vector:
        right = softmax(factor * logits)[np.arange(len(codes)), codes, None]
        return weights @ np.log((1 - _REPLACED) * right + _REPLACED / votes.n_classes)

    expected = np.log(usual * _CLEAN_FACTOR) - _FLATTENING * np.log(1 - _REPLACED)
    log_prior = -(((_LOG_FACTORS - expected) / _DEVIATION) ** 2) / 2 - _RATE_DECAY * rates
    logs = log_prior + np.array([*map(log_likelihoods, np.exp(_LOG_FACTORS))])
    posterior = softmax(logs.reshape(1, -1)).reshape(logs.shape)
    return float(np.exp(np.sum(posterior * _LOG_FACTORS))), float(np.sum(posterior * rates))
