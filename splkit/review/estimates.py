"""The noise rate and the model's accuracy, with intervals that chosen rows do not bias.

The rows that a review asks for are the hard ones, so their answers are no fair sample. The rows
therefore have a fixed random order, and each batch takes a few from its front. All the rows before
the first unanswered one are then a simple random sample. An estimate is the mean of the review's
own chances, moved by how far those chances miss on that sample.
"""

from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.numerics import bisect
from splkit._jit.threads import Team
from splkit._typing import Indexes, Mask, Matrix, Vector
from splkit.review.learner import Beliefs, Learner
from splkit.review.ledger import Standing
from splkit.review.project import Project
from splkit.review.reports import mislabel_proba

_DEVIATIONS = 1.645  # Of a normal distribution, either side of the mean, that hold 90% of it.
# The priors on how far a mean of chances is off. Unlabelled rows are judged by the model's
# confidence, and labelled ones by the belief. These deviations are over that of one outcome.
_BELIEF_ERROR, _CONFIDENCE_ERROR = 0.13, 0.35
# Both flatter the model. Its confidence is calibrated on rows that it chose, and on real data is
# too high by this much in log-odds. The belief is built on the model's scores, so it sides with the
# model too often, by this share of its doubt of the labels.
_CONFIDENCE_EXCESS, _BELIEF_EXCESS = 0.3, 0.15
# The deviation of the share of errors that the features hide, and the checks that halve its square.
_HIDDEN_ERROR, _HALVING_CHECKS = 0.25, 10
_LEAST_VARIANCE = 0.02  # Of one outcome.
_PRIOR_ROWS = 20  # The weight of the expected variance against that of the sample.
_FEW_LABELS = 5  # Over the number of labels, this is added to an outcome's variance.


class Estimate(NamedTuple):
    """A share, with a 90% interval from ``low`` to ``high``.

    ``value`` is NaN while nothing is known.

    Examples
    --------
    >>> from splkit.review import Estimate
    >>> print(Estimate(0.2, 0.15, 0.25))
    20.0% (90% interval 15.0% to 25.0%)
    """

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if np.isnan(self.value):
            return "not known"
        return f"{self.value:.1%} (90% interval {self.low:.1%} to {self.high:.1%})"


UNKNOWN = Estimate(float("nan"), 0.0, 1.0)


def noise_rate(project: Project, beliefs: Beliefs) -> Estimate:
    """Estimate the share of the labels first given that are wrong.

    The review's own chances can be far off, as when a rule made the errors. So the interval holds
    both the rates that they suggest and every rate that the random sample does not rule out.
    """
    standing, order = project.ledger.standing, project.order
    given, is_final = standing.given, standing.final >= 0
    if not len(given.rows):
        return UNKNOWN
    counts = np.bincount(given.rows, minlength=len(order))

    def share_wrong(proba: Matrix) -> Vector:
        wrong = np.bincount(given.rows, 1 - proba[given.rows, given.codes], len(order))
        return np.clip(wrong / np.maximum(counts, 1), 0, 1)

    wrong, expected = share_wrong(beliefs.proba), share_wrong(beliefs.unchecked)
    found = float(counts[is_final] @ wrong[is_final]) / len(given.rows)
    if not (unchecked := counts * ~is_final / len(given.rows)).any():
        return Estimate(found, found, found)
    believed = np.average(wrong, weights=unchecked)
    sample = _random_sample(order[counts[order] > 0], is_final, project.ledger.passed())
    usual = _variance(float(expected[counts > 0].mean()))
    prior = 0, _belief_variance(usual, standing)
    shift, variance = _shift((wrong - expected)[sample], usual, *prior)
    rate, reach = believed + shift, _DEVIATIONS * np.sqrt(variance)
    n_unchecked = int(np.count_nonzero(unchecked))
    moves = score_interval(expected[sample], wrong[sample], counts[sample], n_unchecked)
    low, high = _moved(believed, moves)
    rates = np.clip([rate, min(low, rate - reach), max(high, rate + reach)], 0, 1)
    return Estimate(*np.minimum(found + unchecked.sum() * rates, 1).tolist())


def accuracy(project: Project, learner: Learner, beliefs: Beliefs, team: Team) -> Estimate:
    """Estimate the model's accuracy on new rows, from its held-out predictions of these."""
    if beliefs.model is None:
        return UNKNOWN
    standing, order, passed = project.ledger.standing, project.order, project.ledger.passed()
    is_labelled, is_final = beliefs.codes >= 0, standing.final >= 0
    guess = np.arange(len(order)), beliefs.predicted.argmax(axis=1)
    right, confidence = beliefs.proba[guess], beliefs.predicted[guess]
    count, groups = int(is_labelled.sum()), learner.prepared.groups

    # Labelled rows test the model's confidence, and final answers test the belief in those labels.
    # The first rows that are chosen are easy ones, so while labels are few the mean is in doubt.
    usual = min(_variance(float(confidence.mean())) + _FEW_LABELS / count, _variance(0.5))
    sample = _random_sample(order, is_labelled, passed)
    prior = -_CONFIDENCE_EXCESS * usual, _CONFIDENCE_ERROR**2 * usual
    first = _shift((right - confidence)[sample], usual, *prior)
    sample = _random_sample(order[is_labelled[order]], is_final, passed)
    believed, outcomes = _blind_test(project, learner, beliefs, sample, team)
    n_unchecked = max(count - int(is_final.sum()), 1)
    doubt = mislabel_proba(beliefs).sum() / n_unchecked
    prior = -_BELIEF_EXCESS * doubt, _belief_variance(usual, standing)
    second = _shift(outcomes - believed, usual, *prior)
    shares = np.array([1 - is_labelled.mean(), 1 - is_final.sum() / count])
    shifts, variances = np.transpose([first, second])
    value = float(np.clip(right.mean() + shares @ shifts, 0, 1))
    # New rows differ from these by chance, and a group's rows may all be right or wrong together.
    # Held-out predictions share their training rows, for which we allow as much again.
    sizes = np.bincount(groups) / len(groups)
    scatter = 2 * _variance(value) * sizes @ sizes
    above = _DEVIATIONS * np.sqrt(shares**2 @ variances + scatter)
    # The model repeats the errors that the features hide, and only the sample can rule those out.
    move = score_interval(believed, outcomes, np.ones(len(sample)), n_unchecked)[0]
    hidden = _share_given(standing) * max(shifts[1] + right.mean() - _moved(right.mean(), move), 0)
    variances[1] = max(variances[1], (hidden / _DEVIATIONS) ** 2)
    below = _DEVIATIONS * np.sqrt(shares**2 @ variances + scatter)
    return Estimate(*np.clip([value, value - below, value + above], 0, 1).tolist())


def _blind_test(
    project: Project, learner: Learner, beliefs: Beliefs, sample: Indexes, team: Team
) -> tuple[Vector, Vector]:
    """Return the belief that the model is right on each of some checked rows, and whether it is.

    A check corrects the labels around its row, and the model would read the answer back from
    those. So the model is fitted again without these checks.
    """
    hidden = np.intersect1d(sample, project.ledger.standing.votes.rows)
    blind = project.beliefs(learner, team, hidden) if len(hidden) else beliefs
    guess = sample, blind.predicted[sample].argmax(axis=1)
    return blind.unchecked[guess], beliefs.proba[guess]


def score_interval(chances: Vector, outcomes: Vector, weights: Any, n_others: int) -> Vector:
    """Return the least and the greatest move of some ``chances`` that their outcomes allow.

    A move is allowed if it leaves the weighted sum of the outcomes within 1.645 deviations of its
    mean. For equal chances, that is Wilson's interval. It is widened to hold the share among
    ``n_others`` further rows, whose outcomes vary too.
    """
    reach = _DEVIATIONS * np.sqrt(1 + len(chances) / n_others) * np.array([-1, 1])

    def too_high(moves: Vector) -> Mask:
        moved = _moved(chances, moves[:, None])
        excess, deviation = (moved - outcomes) @ weights, np.sqrt(moved * (1 - moved) @ weights**2)
        return excess > reach * deviation

    if not len(chances):
        return np.array([-1.0, 1.0])
    # Rounding lets the search end on -1 or 1 exactly, where no label is wrong or all are.
    return bisect(too_high, np.full(2, -1.0), np.full(2, 1.0), 24).round(6)


def _moved(chances: Any, move: Any) -> Any:
    """Move chances a share of the way to 1, or to 0 if that share is negative."""
    return chances + move * np.where(move > 0, 1 - chances, chances)


def _random_sample(order: Indexes, is_answered: Mask, passed: Mask) -> Indexes:
    """Return the answered rows that come before the first that is neither answered nor passed."""
    front = order[: np.argmin(np.append((is_answered | passed)[order], False))]
    return front[is_answered[front]]


def _belief_variance(usual: float, standing: Standing) -> float:
    """Return how far off the mean belief in some labels may be, before the sample tests it.

    Labels that came with the data may have errors that the features predict, as a rule's do. Those
    stay hidden until some checks have shown them.
    """
    unseen = 1 / (1 + int(np.sum(standing.final >= 0)) / _HALVING_CHECKS)
    return _BELIEF_ERROR**2 * usual + _share_given(standing) * unseen * _HIDDEN_ERROR**2


def _share_given(standing: Standing) -> float:
    """Return the share of the votes that came with the data."""
    return min(len(standing.given.rows) / max(len(standing.votes.rows), 1), 1)


def _shift(misses: Vector, usual: float, mean: float, variance: float) -> tuple[float, float]:
    """Return the posterior mean and variance of how far some chances fall short on average.

    ``mean`` and ``variance`` are those of the prior, and ``usual`` is the variance of one miss.
    """
    noise = (float(misses @ misses) + _PRIOR_ROWS * usual) / (len(misses) + _PRIOR_ROWS)
    posterior = 1 / (1 / variance + len(misses) / noise)
    return posterior * (mean / variance + float(misses.sum()) / noise), posterior


def _variance(share: float) -> float:
    return max(share * (1 - share), _LEAST_VARIANCE)
