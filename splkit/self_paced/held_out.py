"""Folds of the training rows, and their scores from runs that did not see them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from splkit._estimator.folds import stratified_folds
from splkit._estimator.sparse import Features
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Vector
from splkit.geometry.distinct import Distinct, distinct_rows
from splkit.self_paced.learner import Learner, rough_scores
from splkit.self_paced.pace import Pace
from splkit.self_paced.sample import Sample

Result = TypeVar("Result")

_FEWEST_TO_SPARE = 3
_DISCRETE_COPIES = 8
_WORTH_THREADS = 1000  # Rows. Smaller runs are mostly Python, which threads only slow.


def observations(X: Features, kept: Indexes, codes: Indexes) -> tuple[Distinct, Indexes]:
    """Group rows into independent observations, and name the leader whose fold each one joins.

    Copies, as oversampling makes them, are one observation: a fold must not be tested on a label
    that it trained on. But where all rows repeat often and unevenly, the features are discrete.
    Then each row is labelled on its own, and new rows will repeat the old ones too.
    """
    distinct = distinct_rows(X, kept, codes)
    if len(kept) >= _DISCRETE_COPIES * len(distinct.starts) and np.ptp(distinct.counts):
        return distinct._replace(starts=np.arange(len(kept))), np.arange(len(kept))
    places = distinct_rows(X, distinct.index).runs(len(X))[distinct.index]
    return distinct, np.unique(places, return_index=True)[1][places]


class Split(NamedTuple):
    """A sample, and the places in it of the rows to leave out."""

    sample: Sample
    held: Indexes

    def scores(self, learner: Learner, pace: Pace, team: Team) -> Matrix:
        """Run the pace without the held rows, and return each stage's scores of them."""
        rest = self.sample.take(np.delete(np.arange(len(self.sample.index)), self.held))
        run = learner.start(rest)
        for _ in pace.stages(run, rest):
            team.checkpoint()
        return rough_scores(run.models(), rest.X[self.sample.index[self.held]], team)


class Training(NamedTuple):
    """A fit's validated input."""

    sample: Sample
    leaders: Indexes
    """For each row of the sample, the first with the same features."""
    codes: Indexes
    """Each given row's class, or -1 if that has no weight."""
    places: Indexes
    """Each given row's place in the sample, or -1 if it has no weight."""
    class_weight: Vector
    """What the user's own SVC multiplies ``C`` by, for each of the sample's classes."""
    random: np.random.Generator
    team: Team

    def splits(self, n_folds: int) -> list[Split]:
        """Deal the rows into stratified folds. A class too small to spare a row is in none."""
        sample = self.sample
        folds = stratified_folds(sample.codes, n_folds, self.random)[self.leaders]
        folds[sample.totals()[sample.codes] < _FEWEST_TO_SPARE] = -1
        splits = (
            Split(sample, np.flatnonzero(folds == fold)) for fold in np.unique(folds[folds >= 0])
        )
        return [
            split for split in splits if len(np.unique(np.delete(sample.codes, split.held))) > 1
        ]

    def together(self, learner: Learner, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        """Do some runs of a learner, side by side where that pays."""
        threaded = learner.releases_gil and len(self.sample.index) >= _WORTH_THREADS
        return self.team.map(lambda job: job(), jobs, None if threaded else 1)
