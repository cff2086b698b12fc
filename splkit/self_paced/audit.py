"""Judge the training labels."""

import numpy as np

from splkit._estimator.numerics import bisect, softmax
from splkit._typing import Indexes, Matrix, Vector
from splkit.self_paced.held_out import Training
from splkit.self_paced.learner import Models, rough_scores
from splkit.self_paced.noise import NoiseModel

_TRUST_IN_FULL_RUN = 0.6
_LARGEST_SHIFT, _HALVINGS = 12.0, 12


def audit(
    model: NoiseModel, models: Models, held_out: Matrix, training: Training
) -> tuple[Vector, Indexes]:
    """Return the chance that each given row's label is wrong, and its likeliest other class.

    The run on all the rows sharpens the ranking, but each row's own label has pulled it. So the
    sample's ``held_out`` scores alone decide how many labels are wrong.
    """
    # Later stages have dropped the hard rows and are too sure of that: the first gets half the say.
    weights = model.weights / 2
    weights[0] += weights.sum()
    model, sample, places = model._replace(weights=weights), training.sample, training.places

    fair = model.logits(held_out)
    full = rough_scores(models.blend(weights), sample.X, training.team)[0] + model.bias[:, None]
    # A row with no weight was in no run, so the full one is fair to it.
    mixed = np.where(
        places < 0, full, _TRUST_IN_FULL_RUN * full + (1 - _TRUST_IN_FULL_RUN) * fair[:, places]
    )
    odds, suggested = _odds_against(model, mixed, training.codes)

    def rate(odds: Vector) -> float:
        return float(np.average(odds / (1 + odds), weights=sample.mass))

    expected, sampled = rate(_odds_against(model, fair, sample.codes)[0]), odds[sample.index]
    shift = bisect(
        lambda by: rate(sampled * np.exp(by)) > expected, -_LARGEST_SHIFT, _LARGEST_SHIFT, _HALVINGS
    )
    odds *= np.where(training.codes < 0, 0, np.exp(shift))  # A class with no weight is not judged.
    return odds / (1 + odds), suggested


def _odds_against(model: NoiseModel, logits: Matrix, codes: Indexes) -> tuple[Vector, Indexes]:
    posterior = model.posterior(softmax(logits, axis=0), codes)
    given = codes, np.arange(len(codes))
    own = posterior[given]
    posterior[given] = 0
    return posterior.sum(axis=0) / own, posterior.argmax(axis=0)
