"""The classifier that a review trains."""

from typing import Annotated, Any

import numpy as np

from splkit._estimator.numerics import softmax
from splkit._estimator.stored import Shape, Within, stored
from splkit._typing import Labels, Matrix, Vector
from splkit.data.base import TableClassifier
from splkit.data.tables import read_table
from splkit.ensemble.support import Support, faded_logits
from splkit.ensemble.weights import Ensemble
from splkit.review.learner import Beliefs, Learner
from splkit.review.project import Project


@stored("ReviewClassifier")
class ReviewClassifier(TableClassifier):
    """The classifier that a ``Review`` trains, and returns as its ``model``.

    It averages three kernel ridge models, fitted to labels that a label model has corrected. Call
    ``fit`` to train one on several annotators' votes, with no review.

    Parameters
    ----------
    unlabeled : object, default None
        A label that marks a row as having none, as None, NaN and NA always do.
    verbose : bool, default False
        Whether to show progress.
    n_jobs : int or None, default None
        The number of threads. None means every core that the process may use.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    column_types_ : dict
        How each column was read.

    See Also
    --------
    Review : Check labels and add new ones, in rounds.
    ESPLClassifier : The classifier for labels that nobody will check.

    Examples
    --------
    >>> from splkit.review import ReviewClassifier
    >>> X = [[0.0], [0.1], [0.2], [1.0], [1.1], [1.2]]
    >>> votes = [["a", "a"], ["a", None], ["a", "a"], ["b", "b"], [None, "b"], ["b", "b"]]
    >>> ReviewClassifier().fit(X, votes).predict([[0.05], [1.05]]).tolist()
    ['a', 'b']
    """

    _ensemble: Ensemble
    _bias: Annotated[Vector, Shape("n_classes")]
    _shares: Annotated[Vector, Shape("n_classes"), Within(1e-300, 1)]
    _support: Support

    def __init__(
        self, *, unlabeled: Any = None, verbose: bool = False, n_jobs: int | None = None
    ) -> None:
        self.unlabeled = unlabeled
        self.verbose = verbose
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> "ReviewClassifier":
        """Fit to labels that may be wrong or missing.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)
            A frame may hold text, categories, dates and gaps.
        y : array or data frame of shape (n_samples,) or (n_samples, n_annotators)
            The labels, or each annotator's votes.
        groups : array of shape (n_samples,) or None, default None
            Each row's subject, document or source. A label is judged without its group's others.
        """
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        table = read_table(X)
        with self._fitting() as team:
            project = Project.read(
                table,
                y,
                groups=groups,
                unlabeled=self.unlabeled,
                verbose=self.verbose,
                n_jobs=self.n_jobs,
            )
            learner = project.learner(team)
            return self._take_over(project, learner, project.beliefs(learner, team))

    def predict(self, X: Any) -> Labels:
        """Return the class of each row of ``X``."""
        codes = self._logits(X).argmax(axis=1)
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> Matrix:
        """Return the probabilities of each row's true class, in the order of ``classes_``."""
        with np.errstate(under="ignore"):
            return softmax(self._logits(X))

    def _take_over(
        self, project: Project, learner: Learner, beliefs: Beliefs
    ) -> "ReviewClassifier":
        """Become the model that a review has fitted."""
        transformer, support = project.transformer, learner.prepared.support
        if transformer is None or support is None:
            raise ValueError("This review has no X, so it has no model for new rows.")
        if (model := beliefs.model) is None:
            raise ValueError("A model needs labels of more than one class, and there are none yet.")
        self._transformer, self._support = transformer, support
        self._remember_columns(transformer.width, transformer.names)
        self._ensemble = Ensemble(beliefs.functions, model.weights)
        self._bias, self._shares = model.bias, model.shares
        self.classes_ = project.ledger.standing.classes.copy()
        return self

    def _logits(self, X: Any) -> Matrix:
        rows = self._new_rows(X)
        with self._team() as team:

            def logits(part: slice) -> Matrix:
                return self._ensemble(rows.features[part], team) + self._bias

            return faded_logits(logits, rows, self._support, self._shares, team)
