"""A self-paced run as a member of an ensemble, with scores from runs that did not see a row."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from splkit._jit.threads import Team
from splkit._typing import Mask, Matrix
from splkit.members.base import Fit, Targets
from splkit.members.stages import Learner, Run
from splkit.self_paced.pace import Pace, Stage

Result = TypeVar("Result")

_WORTH_THREADS = 1000  # Rows. Smaller runs are mostly Python, which threads only slow.


class PacedMember:
    """Every stage of a base learner's run. After ``fit``, it has that ``run`` and its ``stages``.

    Each of the ``folds`` costs another run. With none, the training scores stand in.
    """

    def __init__(
        self, learner: Learner, pace: Pace, folds: list[Mask], report: Callable[[str], None]
    ) -> None:
        self._learner, self._pace, self._folds, self._report = learner, pace, folds, report

    def run_all(self, targets: Targets) -> None:
        """Run the pace on all the rows."""
        self.run: Run = self._learner.start(votes := targets.votes())
        self.stages: list[Stage] = []
        for number, stage in enumerate(self._pace.stages(self.run, votes)):
            self.stages.append(stage)
            self._report(f"stage {number}: {len(stage.selected):,} labels selected")

    def fit(self, targets: Targets, team: Team) -> Fit:
        learner, folds = self._learner, self._folds

        def hold_out(number: int) -> Matrix:
            self._report(f"holding out fold {number + 1} of {len(folds)}")
            return held_out_scores(learner, self._pace, targets, folds[number], team)

        jobs: list[Any] = [functools.partial(self.run_all, targets)]
        jobs += [functools.partial(hold_out, number) for number in range(len(folds))]
        _, *parts = together(learner, jobs, targets, team)
        function = self.run.stages()
        if not folds:
            return Fit(function, learner.scores(function, targets.rows, team))
        held_out = np.empty((len(self.stages), *targets.shares.shape))
        for fold, part in zip(folds, parts, strict=True):
            held_out[:, fold] = part
        return Fit(function, held_out)


def held_out_scores(
    learner: Learner, pace: Pace, targets: Targets, held: Mask, team: Team
) -> Matrix:
    """Run the pace without the ``held`` rows, and return each stage's scores of them."""
    votes = targets.take(~held).votes()
    if np.count_nonzero(present := votes.totals()) < 2:
        shape = pace.n_stages + 1, int(held.sum()), votes.n_classes
        return np.broadcast_to(1.0 * (present > 0), shape)  # A lone class wins by a full margin.
    run = learner.start(votes)
    for _ in pace.stages(run, votes):
        team.checkpoint()
    return learner.scores(run.stages(), targets.rows[held], team)


def together(
    learner: Learner, jobs: Sequence[Callable[[], Result]], targets: Targets, team: Team
) -> list[Result]:
    """Do some runs of a learner, side by side where that pays."""
    threaded = learner.releases_gil and len(targets.rows) >= _WORTH_THREADS
    return team.map(lambda job: job(), jobs, None if threaded else 1)
