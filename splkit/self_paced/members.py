"""The two ridge models that stand beside ESPL's stages, and every member's prior weight."""

import numpy as np

from splkit._estimator.progress import Progress
from splkit._jit.threads import Team
from splkit._typing import Mask, Matrix
from splkit.ensemble.weights import stacked
from splkit.members.base import Fit, LazyScores
from splkit.members.kernel_ridge import ADDITIVE, INTERACTING, RelevantRidge, learn_relevance
from splkit.self_paced.base import Training
from splkit.self_paced.pace import Pace

# The log-odds that a unit of a member's score is worth before the labels are seen: first in the
# audit's sure model, and then in its unsure one.
_ADDITIVE_WEIGHT = _LAPLACE_WEIGHT = np.array([2.75, 1.3])
_STAGES_WEIGHT = np.array([5.5, 1.3])


def prior_weights(has_ridges: bool, n_stages: int) -> Matrix:
    """Return a row for each ridge model, if any, and then for each stage."""
    ridges = [_ADDITIVE_WEIGHT, _LAPLACE_WEIGHT] if has_ridges else []
    return np.array(ridges + [_STAGES_WEIGHT / n_stages] * n_stages)


def fit_ridges(
    training: Training, halves: list[Mask], pace: Pace, report: Progress, team: Team
) -> list[Fit]:
    """Fit the additive model, and the Laplace kernel with the classes balanced."""
    X, targets, votes = training.X, training.targets, training.votes
    report("weighing the columns", 0)
    relevances = [learn_relevance(X, targets, half, team) for half in halves]
    report("fitting the additive model", 0.05)
    additive = RelevantRidge(X, ADDITIVE, relevances).fit(targets, team)
    report("fitting the Laplace kernel", 0.4)
    weights = np.bincount(votes.rows, pace.balanced(votes, votes.weights)).astype(np.float64)
    balanced = targets._replace(weights=weights)
    return [additive, RelevantRidge(X, INTERACTING, relevances).fit(balanced, team)]


def joined(ridges: list[Fit], stages: LazyScores) -> LazyScores:
    """Stack the held-out scores of the ridge models and of the stages."""
    n_stages, n_rows, n_classes = stages.shape
    return LazyScores(
        lambda rows: stacked([*(each.held_out[rows] for each in ridges), stages[:, rows]]),
        (len(ridges) + n_stages, n_rows, n_classes),
    )
