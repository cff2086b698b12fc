"""Folds of the training rows, and their scores from runs that did not see them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from splkit._estimator.folds import stratified_folds
from splkit._jit.threads import Team
from splkit._typing import Indexes, Matrix, Vector
from splkit.geometry.distinct import Distinct
from splkit.self_paced.learner import Learner, rough_scores
from splkit.self_paced.pace import Pace
from splkit.self_paced.sample import Sample

Result = TypeVar("Result")

_FEWEST_TO_SPARE = 3
_WORTH_THREADS = 1000  # Rows. Smaller runs are mostly Python, which threads only slow.


class Split(NamedTuple):
    """A sample to train on, and the rows of ``X`` that it leaves out."""

    training: Sample
    held: Indexes

    def scores(self, learner: Learner, pace: Pace, team: Team) -> Matrix:
        """Run the pace on the training rows, and return each stage's scores of the rest."""
        run = learner.start(self.training)
        for _ in pace.stages(run, self.training):
            team.checkpoint()
        return rough_scores(run.models(), self.training.X[self.held], team)


class Training(NamedTuple):
    """A fit's validated input: the merged sample, and a class code and a weight per given row."""

    sample: Sample
    distinct: Distinct
    codes: Indexes
    weights: Vector
    random: np.random.Generator
    team: Team

    def splits(self, n_folds: int) -> list[Split]:
        """Deal the rows into stratified folds. A class too small to spare a row is never left out.

        Copies are dealt one by one: where values are discrete, new rows repeat old ones too.
        """
        members, codes = self.distinct.members, self.codes[self.distinct.members]
        folds = stratified_folds(codes, n_folds, self.random)
        folds[np.bincount(codes)[codes] < _FEWEST_TO_SPARE] = -1
        splits = []
        for fold in np.unique(folds[folds >= 0]):
            held, weights = members[folds == fold], self.weights.copy()
            weights[held] = 0
            splits.append(Split(self.sample.reweighted(self.distinct.total(weights)), held))
        return splits

    def together(self, learner: Learner, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        """Do some runs of a learner, side by side where that pays."""
        threaded = learner.releases_gil and len(self.sample.index) >= _WORTH_THREADS
        return self.team.map(lambda job: job(), jobs, None if threaded else 1)
