"""The object that users hold: it asks, is told, and reports."""

from dataclasses import replace
from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.calls import public_call
from splkit._estimator.messages import brief, shorten
from splkit._estimator.stored import stored_as
from splkit._typing import Indexes, Labels, Matrix, Vector
from splkit.review import estimates, reports
from splkit.review.choosing import next_rows
from splkit.review.classifier import ReviewClassifier
from splkit.review.display import Columns, summary_html, summary_text
from splkit.review.estimates import Estimate
from splkit.review.inputs import as_annotator
from splkit.review.learner import Beliefs, Learner
from splkit.review.ledger import Standing
from splkit.review.project import Project
from splkit.self_paced.issues import worst_first

_SUMMARY_ROWS, _HISTORY_STEPS = 5, 10


@stored_as(Project)
class Review:
    """Find which labels to check and which rows to label next, and learn from each answer.

    Call ``ask`` for a batch of rows, have a person label them, and ``tell`` the answers. Stop when
    ``noise_rate`` or ``accuracy`` is good enough, and take ``labels`` or ``model``. Nothing is
    random: the same labels and answers give the same results. ``splkit.save`` keeps a review.

    Rows are named by their index labels if ``X`` is a pandas frame, and otherwise by position.
    Tables are returned as the kind of frame that ``X`` is, or else as a dict of columns.

    Parameters
    ----------
    X : data frame, array or sparse matrix of shape (n_samples, n_features), or None
        A frame may hold text, categories, dates and gaps. Of a sparse matrix, the 4,096 columns
        that the most rows use are kept. None judges by ``pred_probs`` alone.
    y : array, data frame, column name or None, default None
        The labels so far, any of which may be wrong: a vector with gaps, a matrix of shape
        (n_samples, n_annotators), or the name of the column of ``X`` that holds them. A list of
        names picks a column for each annotator.
    classes : array or None, default None
        Classes that exist even if no row has them yet. Answers may add others.
    groups : array of shape (n_samples,), column name or None, default None
        Each row's subject, document or source. A label is judged without the others of its group,
        which may share its mistake. Copies and near-copies are found without this.
    pred_probs : array or data frame of shape (n_samples, n_classes) or None, default None
        Your own model's out-of-sample probabilities. The columns are named by class, or are in the
        order of ``classes``, or else in sorted order.
    unlabeled : object, optional
        A label that means none, as None, NaN, NA and "" always do. If labels are whole numbers
        with -1 among them, pass -1 if that marks a gap, or None if it is a class.
    verbose : bool, default False
        Whether to show progress while the rows are prepared, which is the only long step.
    n_jobs : int or None, default None
        The number of threads. None means every core that the process may use.

    See Also
    --------
    find_label_issues : List the suspect labels once, with no rounds.
    splkit.plot.confusions, splkit.plot.estimates : Draw a review.

    Examples
    --------
    >>> import numpy as np, splkit
    >>> truth = np.repeat(["cat", "dog"], 50)
    >>> X = np.random.default_rng(0).normal(size=(100, 2)) + 6 * (truth == "dog")[:, None]
    >>> y = truth.copy()
    >>> y[7] = "dog"
    >>> review = splkit.Review(X, y)
    >>> rows = review.ask(1)
    >>> rows.tolist()
    [7]
    >>> review.tell(rows, truth[rows])
    >>> bool((review.labels == truth).all())
    True
    """

    _project: Project
    _learner: Learner | None
    _beliefs: Beliefs | None

    def __init__(
        self,
        X: Any,
        y: Any = None,
        *,
        classes: Any = None,
        groups: Any = None,
        pred_probs: Any = None,
        unlabeled: Any = ...,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        project = Project.read(
            X, y, classes, groups, pred_probs, unlabeled=unlabeled, verbose=verbose, n_jobs=n_jobs
        )
        self.__setstate__(project)
        self._believe()

    def ask(self, n: int = 20, annotator: Any = None) -> Labels:
        """Return the rows that are most worth a person's time: unlabelled, or in doubt.

        A tenth of them are drawn at random, which keeps the estimates honest. Asking
        changes nothing, so the same rows come back until they are told.

        Parameters
        ----------
        n : int, default 20
            How many rows. There are fewer only if no more are left.
        annotator : str, int or None, default None
            Who will answer. The rows that they have answered are left out, as final ones are.

        Returns
        -------
        ndarray of shape (n,)
            The rows' names, to use as ``X.loc[rows]`` for a pandas frame and otherwise ``X[rows]``.
        """
        count, project = parameters.integer("n", n, 0), self._project
        is_open = project.ledger.open_to(as_annotator(annotator))
        learner, beliefs = self._believe()
        with np.errstate(under="ignore"):
            rows = next_rows(
                learner.prepared.points,
                beliefs,
                is_open,
                project.order,
                project.ledger.n_answers,
                count,
            )
        return project.names[rows]

    def tell(self, rows: Any, answers: Any, annotator: Any = None) -> None:
        """Record answers. If any row or answer is refused, none is recorded.

        Parameters
        ----------
        rows : array of shape (n,), or one row's name
            Any rows, whether or not they were asked for. Telling a row again corrects its answer.
        answers : array of shape (n,), or one label
            Their classes, which may be new. A gap passes a row, which is then not asked of this
            annotator again. It never removes an earlier answer.
        annotator : str, int or None, default None
            None makes the answers final. With a name they are votes, which may be wrong.
        """
        self._project, self._beliefs = self._project.told(rows, answers, annotator), None

    def suspects(self, n: int | None = None) -> Any:
        """Return a table of the labels that are likeliest to be wrong, worst first.

        Parameters
        ----------
        n : int or None, default None
            How many rows. None picks the list with the best expected F1. No final row is listed.

        Returns
        -------
        table
            ``row``, ``given_label``, ``suggested_label``, the ``probability`` that the given label
            is wrong, and ``similar_rows``: the nearest rows that carry the suggested label.
        """
        return self._framed(self._suspects(n if n is None else parameters.integer("n", n, 0)))

    @property
    def classes(self) -> Labels:
        """The classes so far, sorted."""
        return self._standing.classes.copy()

    @property
    def labels(self) -> Labels:
        """Every row's best label, which is its final answer if it has one.

        An unlabelled row gets its likeliest class. An unchecked label is changed only if another
        class is clearly likelier: 2.5 times at first, and less as checks show that the review's
        doubts were too mild. Until a class is known, each is None.
        """
        best = self._believe()[1].best
        return self.classes[best] if len(self.classes) else np.full(len(best), None)

    @property
    def proba(self) -> Matrix:
        """The probabilities of every row's true class, of shape (n_samples, n_classes)."""
        return self._believe()[1].proba.copy()

    @property
    def mislabel_proba(self) -> Vector:
        """The chance that each row's label is wrong. It is 0 for a final row or an unlabelled one.

        A row with several votes has the label that most of them give.
        """
        return reports.mislabel_proba(self._believe()[1])

    @property
    def is_final(self) -> Any:
        """Whether each row has a final answer."""
        return self._standing.final >= 0

    @property
    def noise_rate(self) -> Estimate:
        """The share of the labels in ``y`` that are wrong, with a 90% interval.

        Only final answers narrow the interval, so at first it runs from 0 to 1.
        """
        return estimates.noise_rate(self._project, self._believe()[1])

    @property
    def accuracy(self) -> Estimate:
        """The accuracy of ``model`` on new rows, with a 90% interval."""
        learner, beliefs = self._believe()
        with public_call(self._project.n_jobs) as team:
            return estimates.accuracy(self._project, learner, beliefs, team)

    @property
    def confusions(self) -> Any:
        """A table of the classes that the labels and votes confuse, commonest first.

        An expected ``count`` of labels say ``given_label`` of a row whose class is ``true_label``.
        That is a ``share`` of the class's labels, and final answers have ``checked`` so many.
        """
        return self._framed(self._confusions())

    def confusions_of(self, annotator: Any) -> Any:
        """Return the table ``confusions`` for one annotator's votes."""
        names, name = self._project.ledger.annotators, as_annotator(annotator)
        if name not in names:
            raise ValueError(f"There is no annotator {brief(name)}, only {brief(list(names))}.")
        return self._framed(self._confusions(names.index(name)))

    @property
    def annotators(self) -> Any:
        """A table of each annotator's ``votes``, ``accuracy`` and commonest ``confusions``.

        Labels that came as one vector are those of the annotator "given".
        """
        return self._framed(self._annotators())

    @property
    def answers(self) -> Any:
        """A table of all that was told, in order: each ``row``, ``answer`` and ``annotator``."""
        return self._framed(reports.answers(self._project.ledger, self._project.names))

    @property
    def model(self) -> ReviewClassifier:
        """A classifier for new rows, fitted to all that is known now. Later answers leave it be."""
        project = self._project
        model = ReviewClassifier(unlabeled=project.unlabeled, n_jobs=project.n_jobs)
        with np.errstate(under="ignore"):
            return model._take_over(project, *self._believe())

    def history(self) -> Any:
        """Return a table of both estimates as they stood after up to eleven numbers of answers."""
        project, (learner, _) = self._project, self._believe()
        counts = np.unique(np.linspace(0, project.ledger.n_answers, _HISTORY_STEPS + 1).astype(int))
        found = []
        with public_call(project.n_jobs) as team:
            for past in (replace(project, ledger=project.ledger.after(n)) for n in counts):
                beliefs = past.beliefs(learner, team)
                accuracy = estimates.accuracy(past, learner, beliefs, team)
                found.append((*estimates.noise_rate(past, beliefs), *accuracy))
        names = (f"{x}{end}" for x in ("noise_rate", "accuracy") for end in ("", "_low", "_high"))
        return self._framed(
            Columns(answers=counts, **dict(zip(names, np.transpose(found), strict=True)))
        )

    def __repr__(self) -> str:
        return summary_text(*self._summary())

    def _repr_html_(self) -> str:
        return summary_html(*self._summary())

    def __getstate__(self) -> Project:
        return self._project

    def __setstate__(self, project: Project) -> None:
        self._project, self._learner, self._beliefs = project, None, None

    @property
    def _standing(self) -> Standing:
        return self._project.ledger.standing

    def _believe(self) -> tuple[Learner, Beliefs]:
        """Bring the beliefs up to date. If that is interrupted, no answer is lost."""
        if self._learner is None or self._beliefs is None:
            with public_call(self._project.n_jobs) as team:
                self._learner = self._learner or self._project.learner(team)
                self._beliefs = self._project.beliefs(self._learner, team)
        return self._learner, self._beliefs

    def _framed(self, columns: Columns) -> Any:
        return columns.as_frame(self._project.frames)

    def _doubted(self, count: int | None) -> Indexes:
        """Return the labelled rows that are not final, worst first."""
        codes, final = self._believe()[1].codes, self._standing.final
        rows = np.flatnonzero((codes >= 0) & (final < 0) & (len(self._standing.classes) > 1))
        return rows[worst_first(self.mislabel_proba[rows], None if count is None else 0)[:count]]

    def _suspects(self, count: int | None) -> Columns:
        (learner, beliefs), names = self._believe(), self._project.names
        with public_call(self._project.n_jobs) as team:
            rows, points = self._doubted(count), learner.prepared.points
            return reports.suspects(rows, self._standing, beliefs, names, points, team)

    def _confusions(self, voter: int | None = None) -> Columns:
        votes = self._standing.votes
        votes = votes if voter is None else votes.take(votes.voters == voter)
        return reports.confusions(votes, self._standing, self._believe()[1].proba)

    def _annotators(self) -> Columns:
        names = self._project.ledger.annotators
        return reports.annotators(names, self._standing, self._believe()[1].proba)

    def _summary(self) -> tuple[dict[str, str], dict[str, Columns]]:
        codes, classes = self._believe()[1].codes, self.classes
        n_suspects = len(self._doubted(None))
        listed = f": {', '.join(map(str, classes))}" if len(classes) else ""
        facts = {
            "Review": f"{len(codes):,} rows: {np.sum(codes >= 0):,} labelled, "
            f"{self.is_final.sum():,} final, {n_suspects:,} suspect",
            "Classes": shorten(f"{len(classes):,}{listed}", 160),
            "Noise rate": str(self.noise_rate),
            "Accuracy": str(self.accuracy),
        }
        tables = {
            "Worst suspects": self._suspects(min(n_suspects, _SUMMARY_ROWS)),
            "Commonest confusions": self._confusions().take(slice(_SUMMARY_ROWS)),
        }
        if (annotators := self._annotators()).n_rows > 1:
            worst = np.argsort(annotators["accuracy"], kind="stable")[:_SUMMARY_ROWS]
            tables["Least accurate annotators"] = annotators.take(worst)
        return facts, {title: table for title, table in tables.items() if table.n_rows}
