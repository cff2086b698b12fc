"""The half of a review that labels change: from votes and answers to each row's true class.

1. The members are fitted to what the votes agree on, and each row's leading label is audited.
2. The other votes are added, by what is learnt of each annotator.
3. The final answers correct that belief on the rows that were not checked.
4. The members are fitted again, to the corrected belief, and weighed.
"""

from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.numerics import softmax
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Vector
from splkit.data.labels import Votes, groups_per_class
from splkit.ensemble.annotators import Ballots, by_agreement, consensus
from splkit.ensemble.audit import audit
from splkit.ensemble.label_model import LabelModel, Prior, fit_label_model
from splkit.ensemble.weights import weighted_sum
from splkit.members.base import Function, Targets
from splkit.members.outside import OutsideScores
from splkit.review.corrections import caution, corrected
from splkit.review.ledger import Standing
from splkit.review.members import Prepared

# The log-odds that a unit of the members' mean score is worth before the labels are seen: in the
# audit's two models, and then once the labels are corrected. More classes need steeper odds.
_AUDIT_WEIGHT, _FINAL_WEIGHT, _CLASSES_POWER = np.array([11.0, 3.9]), 2.0, 0.5
_FINAL_PRIOR = Prior(slope=0.7, member=0.7, bias=0.25, rate=0, confusion=0, usual_rate=-4.5)
_WEIGHING_ROWS = 3000
_HALF_SUPPORT = 2  # With this many other labels in its class, a label is doubted half as much.


class Beliefs(NamedTuple):
    """What a review believes of every row."""

    proba: Matrix
    """The chances of the true class, given everything."""
    unchecked: Matrix
    """The same, but with the row's own final answer held out."""
    predicted: Matrix
    """The same by the model alone, with all the row's own labels held out."""
    codes: Indexes
    """The final answer; or else the label with the most votes; or else -1."""
    best: Indexes
    """The likeliest class, unless that is not clearly likelier than the row's own label."""
    functions: list[Function]
    model: LabelModel | None
    """The members' weights, once there are labels of more than one class."""


class _Judged(NamedTuple):
    inputs: tuple[Any, ...]
    lead: Indexes
    agreed: Matrix
    proba: Matrix


class Learner:
    """Computes beliefs. They depend only on the labels as they stand, never on earlier calls."""

    def __init__(self, prepared: Prepared, order: Indexes) -> None:
        self.prepared, self._ranks = prepared, np.argsort(order)
        self._judged: _Judged | None = None

    def beliefs(self, standing: Standing, outside: OutsideScores | None, team: Team) -> Beliefs:
        """Return the beliefs that follow from the labels, by the module's four steps."""
        votes, final, k = standing.votes, standing.final, len(standing.classes)
        is_final, codes = final >= 0, final.copy()
        if k < 2 or not (len(votes.rows) or is_final.any()):
            blank = np.full((len(final), k), 1 / max(k, 1))
            proba = blank if outside is None else outside.scores[0]
            codes[votes.rows] = votes.codes
            best = proba.argmax(axis=1) if k else codes
            return Beliefs(proba, proba, proba, codes, best, [], None)

        targets = self._targets(standing)
        rows, shares = targets.rows, targets.shares.copy()
        favour = np.ones(shares.shape)  # A factor for the classes that a row's votes name.
        if len(votes.rows):
            # Rows that were asked for are hard on purpose, and may well be predicted no better
            # than by chance. So only the labels that came with the data can raise that warning.
            is_first = len(votes.rows) == len(standing.given.rows) and not is_final.any()
            has_vote = np.bincount(votes.rows, minlength=len(final)) > 0
            voted, places = np.flatnonzero(has_vote), np.flatnonzero(has_vote[rows])
            ballots, known = votes._replace(rows=np.cumsum(has_vote)[votes.rows] - 1), final[voted]
            _, lead, agreed, judged = self._judge(targets, ballots, places, outside, is_first, team)
            belief = consensus(judged[places], lead[places], agreed, ballots, known)
            shares[places] = corrected(
                belief, lead[places], known, targets.groups[places], self.prepared.features, voted
            )
            favour += caution(belief, lead[places], known) * targets.shares
            codes[rows] = np.where(is_final[rows], final[rows], _commonest(targets.shares, shares))
        unchecked = shares.copy()
        shares[is_final[rows]] = final[is_final, None] == np.arange(k)

        targets = targets._replace(shares=shares)
        fits = [member.fit(targets, team) for member in self.prepared.members]
        scores = [fit.scores for fit in fits]
        usual = _FINAL_WEIGHT * k**_CLASSES_POWER * self.prepared.trust
        weighed = [self._weigh(scores, usual, targets)] if fits else []
        # The caller's probabilities count for these rows, but the model for new ones lacks them.
        if outside is not None:
            usual = np.append(usual, outside.usual[:, 1])
            weighed.append(self._weigh([*scores, *outside.scores], usual, targets))
        (model, predicted), (_, informed) = weighed[0], weighed[-1]
        proba, before, best = informed.copy(), informed.copy(), informed.argmax(axis=1)
        proba[rows], before[rows] = shares, unchecked
        best[rows] = (shares * favour).argmax(axis=1)
        return Beliefs(proba, before, predicted, codes, best, [fit.function for fit in fits], model)

    def _weigh(
        self, scores: list[Matrix], usual: Vector, targets: Targets
    ) -> tuple[LabelModel, Matrix]:
        """Weigh members by their held-out scores on a sample, and return every row's chances."""
        sample = np.argsort(self._ranks[targets.rows])[:_WEIGHING_ROWS]
        shares, k = targets.shares[sample], targets.shares.shape[1]
        # To save time, only each row's two likeliest classes count as its labels.
        likeliest = np.argpartition(-shares, 1, axis=1)[:, :2]
        weights = np.take_along_axis(shares, likeliest, axis=1) * targets.weights[sample, None]
        votes = Votes.pooled(np.repeat(sample, 2), likeliest.ravel(), k, weights.ravel())
        # If a class has only one group, holding that out leaves nothing to predict it from.
        n_groups = groups_per_class(targets.groups, targets.shares.argmax(axis=1), k)
        votes = votes.take((votes.weights > 0) & (n_groups[votes.codes] > 1))
        held_out = np.array([each[targets.rows[votes.rows]] for each in scores])
        model = fit_label_model(held_out, votes, usual, _FINAL_PRIOR)
        return model, softmax(weighted_sum(model.weights, scores) + model.bias)

    def _targets(self, standing: Standing) -> Targets:
        """Return the labelled rows, with their votes or else their final answers."""
        votes, final, k = standing.votes, standing.final, len(standing.classes)
        unvoted = np.flatnonzero((final >= 0) & (np.bincount(votes.rows, None, len(final)) == 0))
        labels = np.append(votes.rows, unvoted), np.append(votes.codes, final[unvoted])
        targets = Targets.of(Votes.pooled(*labels, k), self.prepared.groups)
        copies = self.prepared.copies[targets.rows]
        return targets._replace(weights=1 / np.bincount(copies)[copies])

    def _judge(
        self,
        targets: Targets,
        ballots: Ballots,
        places: Indexes,
        outside: OutsideScores | None,
        is_first: bool,
        team: Team,
    ) -> _Judged:
        """Audit each row's leading label. Checking a label leaves this step as it was.

        The rows of the ``ballots`` are at ``places`` among the targets.
        """
        inputs = (*targets, *ballots)
        if self._judged and all(map(np.array_equal, self._judged.inputs, inputs)):
            return self._judged
        shares = targets.shares.copy()
        shares[places] = agreed = by_agreement(ballots, shares[places])
        targets = targets._replace(shares=shares)
        scores = [member.fit(targets, team).held_out for member in self.prepared.members]
        usual = [share * _AUDIT_WEIGHT for share in self.prepared.trust]
        if outside is not None:
            scores, usual = [*scores, *outside.scores[:, targets.rows]], [*usual, *outside.usual]
        stack, rows = np.array(scores), np.arange(len(targets.rows))
        # A tie between votes is broken at random. If the members broke it, they would then be
        # judged against their own guess, and seem more accurate than they are.
        lots = (self._ranks[targets.rows, None] + np.arange(stack.shape[2])) % stack.shape[2]
        lead = _commonest(targets.shares, lots)
        labels = lead, targets.weights, rows, targets.groups
        found = audit(stack, np.array(usual), *labels, warns=is_first)
        logits = np.einsum("m,mnk->nk", found.weights, stack) + found.bias
        logits[rows, lead] = -np.inf
        # In a class with few labels, an odd one may just be the first of its cluster.
        others = groups_per_class(targets.groups, lead, stack.shape[2])[lead] - 1
        wrong = found.mislabel_proba * others / (others + _HALF_SUPPORT)
        proba = softmax(logits) * wrong[:, None]
        proba[rows, lead] = 1 - wrong
        self._judged = _Judged(inputs, lead, agreed, proba)
        return self._judged


def _commonest(shares: Matrix, preferences: Matrix) -> Indexes:
    """Return the class with the most votes in each row. The preferred one wins a tie."""
    return np.where(shares == shares.max(axis=1, keepdims=True), preferences, -1).argmax(axis=1)
