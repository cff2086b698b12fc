"""Pool several annotators' votes, learning how far to trust each of them on each class.

This is Dawid and Skene's model, with two changes. The members' opinion of each row replaces the
classes' shares as its prior. And an annotator is described by the true classes behind each of
their labels, not by the labels that each class gets. Where rows are dealt out at random the two are
the same. But a rule that votes for only one class gives every class the same label, so only the
first description shows what its vote says.
"""

from typing import NamedTuple

import numpy as np

from splkit._estimator.numerics import softmax
from splkit._typing import Indexes, Mask, Matrix, Vector

_AGREEMENT_ROUNDS, _ROUNDS = 30, 4
# An annotator's accuracy is shrunk towards everyone's, and the classes behind each of their labels
# towards what that accuracy implies. These are the strengths of the two, in votes.
_PRIOR_VOTES, _PRIOR_LABELS = 10.0, 20.0
# The members clearly contradict a label above this doubt, and do so wrongly on this share of rows.
_CLEAR, _FALSE_ALARMS = 0.7, 0.01
_DOMINANCE_POWER = 3
_TINY = 1e-9


class Ballots(NamedTuple):
    """Annotator ``voters[i]`` gave row ``rows[i]`` the class ``codes[i]``.

    Adding these up over the annotators gives the ``Votes`` that the members learn from.
    """

    rows: Indexes
    voters: Indexes
    codes: Indexes

    def take(self, kept: Mask | Indexes) -> "Ballots":
        """Return some of the votes."""
        return Ballots._make(each[kept] for each in self)


def by_agreement(ballots: Ballots, cast: Matrix) -> Matrix:
    """Return each row's class probabilities from the votes alone. Every row must have a vote.

    They are the votes' shares ``cast``, unless a dominant annotator is among the voters. Then each
    voter counts as far as they agree with the others.
    """
    if len(ballots.rows) == len(cast):
        return cast  # Each vote is alone on its row, so none has any dominance.
    votes, posterior = _Evidence(ballots, cast.shape), cast
    for _ in range(_AGREEMENT_ROUNDS):
        prior = np.log(posterior.mean(axis=0) + _TINY)
        posterior = softmax(prior + votes.logs(posterior[ballots.rows]))
    dominance = np.zeros(len(cast))
    np.maximum.at(dominance, ballots.rows, _dominance(ballots))
    return cast + dominance[:, None] * (posterior - cast)


def consensus(
    judged: Matrix, lead: Indexes, agreed: Matrix, ballots: Ballots, known: Indexes
) -> Matrix:
    """Return each row's class probabilities, given its features and all its votes.

    ``judged`` holds them given the features and only the row's ``lead`` label, and ``agreed`` given
    only the votes. ``known`` is a row's true class, or -1. It teaches who is right, but is kept out
    of that row's own result, which can then be compared with it.
    """
    rows, is_known = np.arange(len(lead)), known[:, None] >= 0
    if len(ballots.rows) == len(rows) and not np.ptp(ballots.voters):
        return judged  # The rounds below would leave it so.
    truth = known[:, None] == np.arange(judged.shape[1])
    # ``judged`` already counts the leading label. Dividing that out leaves the members' opinion.
    leads = _Evidence(Ballots(rows, np.zeros_like(rows), lead), judged.shape)
    prior = np.log(judged + _TINY) - leads.logs(np.where(is_known, truth, judged))

    by_peers = _dominance(ballots)[:, None]
    by_votes = np.where(is_known, truth, agreed)[ballots.rows]
    votes, posterior = _Evidence(ballots, judged.shape), judged
    for _ in range(_ROUNDS):
        by_all = np.where(is_known, truth, posterior)[ballots.rows]
        posterior = softmax(prior + votes.logs(by_all + by_peers * (by_votes - by_all)))
    return posterior + _shared_errors(judged, posterior, lead) * (judged - posterior)


def _dominance(ballots: Ballots) -> Vector:
    """Return how far each vote should be judged by the row's other votes, and not by the members.

    The members learn the mistakes of an annotator who labelled most of the rows, such as a rule,
    and would then confirm them.
    """
    counts = np.bincount(ballots.rows)
    coverage = np.bincount(ballots.voters)[ballots.voters] / len(counts)
    return coverage**_DOMINANCE_POWER * (counts[ballots.rows] > 1)


def _shared_errors(judged: Matrix, pooled: Matrix, lead: Indexes) -> float:
    """Estimate how far the annotators err together, so that their agreement proves nothing.

    Where the members clearly contradict a label, independent annotators would disagree too.
    """
    alone, together = (1 - each[np.arange(len(lead)), lead] for each in (judged, pooled))
    is_clear = alone > _CLEAR
    unexplained = (alone - together)[is_clear].sum() - _FALSE_ALARMS * len(lead)
    return max(float(unexplained), 0) / (float(alone[is_clear].sum()) or 1)


def summed(values: Matrix, places: Indexes, count: int) -> Matrix:
    """Add each row of ``values`` to its place among ``count`` rows."""
    return np.column_stack([np.bincount(places, column, count) for column in values.T])


class _Evidence:
    """The votes, sorted into *kinds*: one for each label that each annotator has used."""

    def __init__(self, ballots: Ballots, shape: tuple[int, ...]) -> None:
        self._rows, (self._n_rows, k) = ballots.rows, shape
        keys, self._kinds = np.unique(ballots.voters * k + ballots.codes, return_inverse=True)
        self._voters, self._codes = np.divmod(keys, k)

    def logs(self, truth: Matrix) -> Matrix:
        """Return each row's log-likelihood of its votes. ``truth`` has a row for each vote."""
        k, own = truth.shape[1], (np.arange(len(self._codes)), self._codes)
        behind = summed(truth, self._kinds, len(self._codes))
        counts, shares = behind.sum(axis=1), (behind.sum(axis=0) + 1) / (len(self._rows) + k)

        # The usual classes behind each label, moved by how much more often its annotator is right.
        pooled = summed(behind, self._codes, k) + (np.eye(k) + shares) / 2
        usual = (pooled / pooled.sum(axis=1, keepdims=True))[self._codes]
        right, expected, total = (
            np.bincount(self._voters, each) for each in (behind[own], usual[own] * counts, counts)
        )
        mean = (expected + 0.5) / (total + 1)
        accuracy = (right + 0.5 + _PRIOR_VOTES * mean) / (total + 1 + _PRIOR_VOTES)
        usual[own] *= (accuracy / (1 - accuracy) * (1 - mean) / mean)[self._voters]
        usual /= usual.sum(axis=1, keepdims=True)

        ratios = (behind + _PRIOR_LABELS * usual) / (counts + _PRIOR_LABELS)[:, None] / shares
        return summed(np.log(ratios)[self._kinds], self._rows, self._n_rows)
