"""The tables of a review: its suspects, its confusions and its annotators."""

from typing import Any

import numpy as np

from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Reals, Vector
from splkit.ensemble.annotators import Ballots, summed
from splkit.geometry.neighbors import NeighborIndex
from splkit.review.display import Columns
from splkit.review.learner import Beliefs
from splkit.review.ledger import Ledger, Standing
from splkit.review.names import RowNames

_SIMILAR_ROWS = 3
_FEWEST_CONFUSED = 0.5  # Expected labels.
_NAMED_CONFUSIONS = 3


def mislabel_proba(beliefs: Beliefs) -> Vector:
    """Return the chance that each row's label is wrong, or 0 where it has none."""
    rows, wrong = np.flatnonzero(beliefs.codes >= 0), np.zeros(len(beliefs.codes))
    wrong[rows] = np.clip(1 - beliefs.proba[rows, beliefs.codes[rows]], 0, 1)
    return wrong


def suspects(
    rows: Indexes, standing: Standing, beliefs: Beliefs, names: RowNames, points: Reals, team: Team
) -> Columns:
    """Describe some labelled rows, each with the nearest rows that carry its suggested label."""
    given, rivals = beliefs.codes[rows], beliefs.proba[rows]
    rivals[np.arange(len(rows)), given] = -1
    suggested = rivals.argmax(axis=1) if len(rows) else given
    similar = np.fromiter(([] for _ in rows), object, len(rows))
    for code in np.unique(suggested) if points.shape[1] else ():
        # A row whose own label is in doubt would be a poor witness.
        carriers = np.flatnonzero((beliefs.codes == code) & (beliefs.proba[:, code] > 0.5))
        if count := min(_SIMILAR_ROWS, len(carriers)):
            places = np.flatnonzero(suggested == code)
            found = NeighborIndex(points[carriers].astype(float)).search(
                count, team, points[rows[places]].astype(float)
            )
            for place, nearest in zip(places, found.nearest, strict=True):
                similar[place] = names.listed(carriers[nearest])
    return Columns(
        row=names[rows],
        given_label=standing.classes[given],
        suggested_label=standing.classes[suggested],
        probability=mislabel_proba(beliefs)[rows],
        similar_rows=similar,
    )


def confusions(votes: Ballots, standing: Standing, proba: Matrix) -> Columns:
    """List the pairs of classes that some votes confuse, commonest first."""
    classes, final, k = standing.classes, standing.final, len(standing.classes)
    expected = summed(proba[votes.rows], votes.codes, k).T if k else np.empty((0, 0))
    checked, seen = np.zeros((k, k), np.int64), votes.take(final[votes.rows] >= 0)
    np.add.at(checked, (final[seen.rows], seen.codes), 1)
    true, given = np.nonzero((expected >= _FEWEST_CONFUSED) & ~np.eye(k, dtype=bool))
    order = np.argsort(-expected[true, given], kind="stable")
    true, given = true[order], given[order]
    return Columns(
        true_label=classes[true],
        given_label=classes[given],
        count=expected[true, given],
        share=expected[true, given] / expected.sum(axis=1)[true],
        checked=checked[true, given],
    )


def annotators(names: tuple[Any, ...], standing: Standing, proba: Matrix) -> Columns:
    """Describe each annotator who has a vote. An accuracy is the mean chance of being right."""
    votes = standing.votes.take(np.argsort(standing.votes.voters, kind="stable"))
    voters, starts, counts = np.unique(votes.voters, return_index=True, return_counts=True)
    each = [votes.take(start + np.arange(n)) for start, n in zip(starts, counts, strict=True)]

    def commonest(own: Ballots) -> str:
        found = confusions(own, standing, proba)
        pairs = zip(found["true_label"][:_NAMED_CONFUSIONS], found["given_label"], strict=False)
        return ", ".join(f"{true} as {given}" for true, given in pairs)

    return Columns(
        annotator=np.fromiter((names[voter] for voter in voters), object, len(voters)),
        votes=counts,
        checked=np.array([np.sum(standing.final[own.rows] >= 0) for own in each], np.int64),
        accuracy=np.array([proba[own.rows, own.codes].mean() for own in each]),
        confusions=np.array([*map(commonest, each)], object),
    )


def answers(ledger: Ledger, names: RowNames) -> Columns:
    """List what was told. A pass has no answer, and a final answer has no annotator."""
    told = slice(ledger.n_given, None)
    return Columns(
        row=names[ledger.rows[told]],
        answer=np.fromiter([*ledger.names.tolist(), None], object)[ledger.codes[told]],
        annotator=np.fromiter([*ledger.annotators, None], object)[ledger.voters[told]],
    )
