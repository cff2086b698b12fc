"""Ensemble self-paced learning: every stage of a run, stacked."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple, cast

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import only_if, require_classifier
from splkit._estimator.inputs import take_rows
from splkit._estimator.numerics import softmax
from splkit._estimator.stored import IF_SET, SHARE, Given, RowLabels, Shape, Within, require, stored
from splkit._jit.threads import Team
from splkit._typing import Indexes, Labels, Matrix, Vector
from splkit.data.transformer import Rows
from splkit.ensemble.audit import Audit, audit
from splkit.ensemble.calibration import Calibration
from splkit.ensemble.support import Support, faded_logits
from splkit.ensemble.weights import Ensemble, Weights, weighted_sum
from splkit.members.base import LazyScores
from splkit.members.estimator import by_class
from splkit.members.kernel_ridge import (
    KernelSums,
)
from splkit.members.outside import OutsideScores
from splkit.members.reduced_svm import ReducedStages
from splkit.members.stages import Stages
from splkit.self_paced.base import SelfPaced, Training
from splkit.self_paced.member import PacedMember
from splkit.self_paced.members import fit_ridges, joined, prior_weights
from splkit.self_paced.pace import Pace
from splkit.self_paced.stacking import STACK_METHODS, Stack, fit_stacks
from splkit.svm import SVC

# Heavier class weights let a flipped minority outvote the majority around it, so past this
# balance only the threshold moves.
_HEAVIEST_BALANCE = 0.5
_TILT_CURVE = 0.6  # F-measure is best at a tilt of about two thirds, which a balance of 0.5 gives.


@stored("earlier stack")
class _EarlierStack(NamedTuple):
    """The ensemble's weights and offsets as they stand after one of the earlier stages."""

    weights: Weights
    offsets: Annotated[Vector, Shape("n_classes")]


@stored("ESPLClassifier")
class ESPLClassifier(SelfPaced):
    """A classifier for labels that are wrong or imbalanced, which needs no tuning.

    A base learner is refitted in stages, each weighing the rows by how easy the earlier ones
    found them (Liu et al. 2022). By default that is an SVM, and two kernel ridge models that learn
    which columns matter stand beside it. A label model then learns from held-out rows how to
    weigh them all, and which labels are wrong. The default's time and memory grow in proportion
    to the rows.

    Parameters
    ----------
    estimator : classifier, Pipeline or None, default None
        The base learner: anything whose ``fit`` takes ``sample_weight`` and that has
        ``decision_function`` or ``predict_proba``. None is an RBF SVM on up to 1,600 sampled
        centres, tuned on the training rows, with the ridge models beside it. A Pipeline, or a
        learner that accepts gaps, gets the rows as you gave them, unless it refuses them.
    regularizer : str or object, default "adaptive"
        Turns losses into weights: "adaptive", "hard", "linear", "logarithmic", "mixture", or an
        object with a method ``weights(losses, age)``.
    balance : float from 0 to 1, default 0.5
        0 aims at the best accuracy, and 1 at the best balanced accuracy. A ``final_estimator`` sets
        its own threshold, so give it a ``class_weight`` to go past 0.5.
    C, gamma : float or None, default None
        Settings of the default SVM, on the scaled features. None chooses them.
    scaling : {"robust", "standard"} or None, default "robust"
        "standard" gives each column mean 0 and variance 1. "robust" leaves wild values out of
        those, and compresses the tails. Sparse input with over about 800 columns keeps its zeros:
        its columns are only divided, to bring their values to like sizes.
    n_stages : int, default 5
        The number of stages after the first, which weighs all rows alike.
    pace : {"shared", "per_class"}, default "shared"
        One age for all rows, from their mean margins so far; or an age for each class, from the
        last stage's margins.
    final_estimator : classifier or None, default None
        The second level. None is the label model.
    stack_method : {"scores", "labels"}, default "scores"
        Which of the members' outputs a ``final_estimator`` is given.
    n_folds : int or None, default 3
        The folds for the stages' held-out scores. None uses their training scores.
    unlabeled : object, default None
        A label that marks a row as having none, as None, NaN and NA always do. Such rows are not
        learnt from, but get a suggested label.
    random_state : int, Generator, RandomState or None, default None
        Draws the folds. None is a fixed seed.
    verbose : bool, default False
        Whether to show a line with the step, the share done and the time left.
    n_jobs : int or None, default None
        The number of threads. None means every core that the process may use.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    mislabel_proba_ : ndarray of shape (n_samples,)
        The chance that each training row's label is wrong. It is 0 where there is no label.
    suggested_labels_ : ndarray of shape (n_samples,)
        Each training row's likeliest class other than its label.
    noise_rate_ : float
        The expected share of wrong labels. Classes that overlap raise it a little.
    confusion_matrix_ : ndarray of shape (n_classes, n_classes)
        The expected share of each true class (a row) that was given each label (a column).
    column_types_ : dict
        How each column was read.
    stages_ : list of Stage
        Each stage's ``age``, ``beta``, ``weights`` and ``selected`` rows.
    C_, gamma_ : float
        The default SVM's settings. Passing them as ``C`` and ``gamma`` repeats the fit.

    See Also
    --------
    find_label_issues : Lists the suspect rows, and skips the work that only prediction needs.
    SPLClassifier : The last stage alone.
    MKDPDClassifier : Learns from rows that have no label, too.

    References
    ----------
    Liu, Wang, Bai, Yang, Yang and Zhou, "Ensemble Self-Paced Learning Based on Adaptive Mixture
    Weighting", Electronics 11(19), 3154, 2022.

    Examples
    --------
    >>> import numpy as np
    >>> from splkit import ESPLClassifier
    >>> y = np.arange(200) % 2
    >>> X = np.random.default_rng(0).normal(size=(200, 3)) + 4 * y[:, None]
    >>> y[7] = 0  # A wrong label.
    >>> model = ESPLClassifier().fit(X, y)
    >>> int(model.mislabel_proba_.argmax())
    7
    >>> model.predict([[0, 0, 0], [4, 4, 4]]).tolist()
    [0, 1]
    """

    _ensemble: Annotated[Ensemble, Given(n_classes="n_weighted")]
    """The ridge models, if any, and then the stages."""
    _calibration: Annotated[Calibration, Given(n_classes="n_weighted")]
    _earlier: Annotated[
        list[_EarlierStack],
        Shape(lambda it: it.n_stages - 1),
        Given(n_classes="n_weighted", n_weights=lambda it: len(it._ensemble.weights)),
    ]
    _support: Support | None
    _shares: Annotated[Vector | None, Shape("n_weighted"), Within(1e-300, 1)]
    _stacks: Annotated[list[Stack] | None, Shape("n_stages")]
    mislabel_proba_: Annotated[Vector, Shape("n_rows"), SHARE]
    suggested_labels_: RowLabels
    noise_rate_: Annotated[float, Within(0, np.inf)]
    confusion_matrix_: Annotated[Matrix, Shape("n_classes", "n_classes"), SHARE, IF_SET]

    def __init__(
        self,
        estimator: Any = None,
        regularizer: Any = "adaptive",
        *,
        balance: float = 0.5,
        C: float | None = None,
        gamma: float | None = None,
        scaling: str | None = "robust",
        n_stages: int = 5,
        pace: str = "shared",
        final_estimator: Any = None,
        stack_method: str = "scores",
        n_folds: int | None = 3,
        unlabeled: Any = None,
        random_state: Any = None,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.regularizer = regularizer
        self.balance = balance
        self.C = C
        self.gamma = gamma
        self.scaling = scaling
        self.n_stages = n_stages
        self.pace = pace
        self.final_estimator = final_estimator
        self.stack_method = stack_method
        self.n_folds = n_folds
        self.unlabeled = unlabeled
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @classmethod
    def paper(cls, **params: Any) -> "ESPLClassifier":
        """Return the published method: linear SVMs, stacked on their training predictions.

        Parameters
        ----------
        **params
            Parameters of the class, which replace the paper's.
        """
        published = cls(
            SVC(kernel="linear"),
            balance=0.0,
            scaling="standard",
            n_stages=10,
            pace="per_class",
            final_estimator=SVC(kernel="linear"),
            stack_method="labels",
            n_folds=None,
        )
        return published.set_params(**params)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> "ESPLClassifier":
        """Fit to rows whose labels may be wrong or missing.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_samples, n_features)
            A frame may hold text, categories, dates and gaps.
        y : array of shape (n_samples,)
            The labels. None, NaN, NA and ``unlabeled`` mark a row that has none.
        sample_weight : array of shape (n_samples,) or None, default None
            Each row's weight. A weight of 0 removes the row.
        groups : array of shape (n_samples,) or None, default None
            Each row's subject, document or source. A label is judged without the others of its
            group, which may share its mistake. Copies and near-copies are found without this.

        Returns
        -------
        self
        """
        with self._fitting() as team:
            training, held_out, found = self._judge(X, y, sample_weight, groups, team)
            self._keep_weights(found)
            # Only the learner knows which columns of raw rows it reads, so which rows are far.
            self._support = None if training.raw is not None else self._cover(training, team)
            self._stacks = None
            if self.final_estimator is not None:
                self._stacks = fit_stacks(
                    self.final_estimator,
                    self.stack_method,
                    held_out[:, :],
                    len(self.stages_),
                    training.votes,
                    self.classes_[self._weighted_classes],
                )
        return self

    def predict(self, X: Any) -> Labels:
        """Return the class of each row of ``X``."""
        self._require_fitted()
        if self._stacks:
            return self._stacked("predict", X)
        return self._labels(self._logits(X).argmax(axis=1))

    @only_if(lambda self: self._offers("decision_function"), "final_estimator has none")
    def decision_function(self, X: Any) -> Matrix:
        """Return a score for each class; or, with two classes, one that favours ``classes_[1]``."""
        self._require_fitted()
        if self._stacks:
            return self._decisions(by_class(self._stacked("decision_function", X)))
        return self._decisions(self._logits(X))

    @only_if(lambda self: self._offers("predict_proba"), "final_estimator has none")
    def predict_proba(self, X: Any) -> Matrix:
        """Return the probabilities of the true class, which ``balance`` tilts towards rare ones.

        A row that is far from all the training rows gets less confident probabilities.
        """
        self._require_fitted()
        if self._stacks:
            return self._widened(self._stacked("predict_proba", X), 0.0)
        with np.errstate(under="ignore"):
            return self._widened(softmax(self._logits(X)), 0.0)

    def staged_predict(self, X: Any) -> Iterator[Labels]:
        """Yield the predictions of the first stage, of the first two stacked, and so on."""

        def predict(rows: Any, read: Rows, team: Team) -> Labels:
            outputs = self._ensemble.outputs(rows, team)
            if self._stacks:
                return np.column_stack([each.call("predict", outputs) for each in self._stacks])
            levels = [*self._earlier, (self._ensemble.weights, self._calibration.offsets)]
            scores = (weighted_sum(weights, outputs) + by for weights, by in levels)
            codes = [self._calibrated(each, read, team).argmax(axis=1) for each in scores]
            return self._labels(np.column_stack(codes))

        return iter(self._in_parts(X, predict).T)

    # Fitting

    def _judge(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        team: Team,
        outside: OutsideScores | None = None,
        will_predict: bool = True,
    ) -> tuple[Training, LazyScores, Audit]:
        """Fit the members and judge the labels, which is all that ``find_label_issues`` needs."""
        balance = parameters.number("balance", self.balance, 0, 1)
        pace = self._schedule(min(balance, _HEAVIEST_BALANCE))
        parameters.choice("stack_method", self.stack_method, STACK_METHODS)
        if self.n_folds is not None:
            parameters.integer("n_folds", self.n_folds, 2)
        if self.final_estimator is not None:
            require_classifier("final_estimator", self.final_estimator)

        training = self._prepare(X, y, sample_weight, groups, team)
        # A label with no weight is in no fold, so only a fit to all the rows can judge it.
        has_weightless = bool((training.codes[training.observations.places < 0] >= 0).any())
        fits_all = will_predict or not self.n_folds or has_weightless
        held_out = self._fit_members(training, pace, fits_all, team)
        self._report("stacking the stages", 0.93)
        found = self._audit(X, training, held_out, outside, fits_all, team)
        self._keep_verdicts(found)
        return training, held_out, found

    def _fit_members(
        self, training: Training, pace: Pace, fits_all: bool, team: Team
    ) -> LazyScores:
        """Return the held-out scores of the ridge models, if any, and then of the stages."""
        targets, random, report = training.targets, training.random, self._report.part(0.08, 0.93)
        # Drawn before tuning draws its own, so that passing C_ and gamma_ repeats this fit.
        folds = targets.folds(self.n_folds, random) if self.n_folds else []
        halves, ridges = targets.folds(2, random), []
        if self.estimator is None:
            ridges = fit_ridges(training, halves, pace, report.part(0, 0.35), team)
            report = report.part(0.35, 1)
        learner = self._learner(training, pace, report.part(0, 0.2), team)
        paced, report = PacedMember(learner, pace, folds), report.part(0.2 if ridges else 0, 1)
        held_out = joined(ridges, paced.held_out(training.votes, fits_all, report, team))
        if fits_all:
            self._record(paced, training)
            functions = [*(fit.function for fit in ridges), paced.function]
            self._ensemble = Ensemble(functions, np.ones(held_out.shape[0]))
        return held_out

    def _audit(
        self,
        X: Any,
        training: Training,
        held_out: LazyScores,
        outside: OutsideScores | None,
        fits_all: bool,
        team: Team,
    ) -> Audit:
        places = training.observations.places
        usual = prior_weights(self.estimator is None, self.n_stages + 1)
        usual = usual if outside is None else np.vstack([usual, outside.usual])

        def scores_of(rows: Indexes) -> Matrix:
            scores = held_out[:, np.maximum(places[rows], 0)]
            if fits_all and (unseen := places[rows] < 0).any():  # Any fit is fair to these.
                scores[:, unseen] = self._outputs(take_rows(X, rows[unseen]))
            if outside is None:
                return scores
            return np.concatenate([scores, outside.scores[:, rows][:, :, self._weighted_classes]])

        def lies_among(rows: Indexes, others: Indexes) -> Vector:
            return self._cover(training, team, others).familiarity(training.features[rows], team)

        scores = LazyScores(scores_of, (len(usual), len(places), held_out.shape[2]))
        labels = training.codes, training.weights
        return audit(scores, usual, *labels, places, training.targets.groups, lies_among)

    def _cover(self, training: Training, team: Team, observations: Any = slice(None)) -> Support:
        rows = training.features[training.observations.rows[observations]]
        return Support.fit(rows, self._transformer.indicators, team)

    def _keep_weights(self, found: Audit) -> None:
        """Keep the weights that the label model gave the members."""
        weights, n_stages = found.weights[: len(self._ensemble.weights)], len(self.stages_)
        offsets = found.bias - float(self.balance) ** _TILT_CURVE * np.log(found.shares)
        self._ensemble = Ensemble(self._ensemble.functions, weights)
        self._calibration, self._shares = Calibration(found.slope, offsets), found.shares
        ridges, stages = weights[:-n_stages], weights[-n_stages:]
        earlier = np.tri(n_stages - 1, n_stages) * stages
        earlier *= stages.sum() / earlier.sum(axis=1, keepdims=True)
        self._earlier = [_EarlierStack(np.append(ridges, each), offsets) for each in earlier]
        self._merge_stages()

    def _keep_verdicts(self, found: Audit) -> None:
        self.mislabel_proba_, self.noise_rate_ = found.mislabel_proba, found.noise_rate
        self.suggested_labels_ = self._labels(found.suggested)
        self.confusion_matrix_ = np.eye(len(self.classes_))
        self.confusion_matrix_[self._weighted_classes] = self._widened(found.confusion, 0.0)

    def _merge_stages(self) -> None:
        """Sum the default SVM's stages beforehand, so that a prediction evaluates only one."""
        *ridges, stages = self._ensemble.functions
        own, paced = np.split(self._ensemble.weights, [len(ridges)])
        self._predictor = self._ensemble
        if isinstance(stages, ReducedStages):
            self._predictor = Ensemble([*ridges, stages.summed(paced)], np.append(own, 1))

    # Storing

    def _check_loaded(self) -> None:
        *ridges, run = self._ensemble.functions
        is_ordered = Stages in type(run).__mro__ and all(isinstance(x, KernelSums) for x in ridges)
        require(is_ordered, "functions", "be ridge models and then stages")
        super()._check_loaded()
        self._merge_stages()
        require(len(self.mislabel_proba_) == len(self.stages_[0].weights), "stages", "fit the rows")
        require(self._support is None or self._shares is not None, "support", "come with shares")
        require(self._stacks or self.final_estimator is None, "final_estimator", "be fitted")
        n_classes = len(self._weighted_classes)
        for count, stack in enumerate(self._stacks or [], len(ridges) + 1):
            require(stack.n_outputs == count, "stacks", "grow by a stage")
            self._check_nested(stack.classifier, count * (n_classes if n_classes > 2 else 1))
            for name in filter(self._offers, ("decision_function", "predict_proba")):
                require(hasattr(stack.classifier, name), "stacks", f"offer {name}")

    # Predicting

    def _fitted_stages(self) -> Stages:
        return cast(Stages, self._ensemble.functions[-1])

    def _offers(self, method: str) -> bool:
        return self.final_estimator is None or hasattr(self.final_estimator, method)

    def _outputs(self, X: Any) -> Matrix:
        def by_row(rows: Any, _: Rows, team: Team) -> Matrix:
            return self._ensemble.outputs(rows, team).swapaxes(0, 1)

        return self._in_parts(X, by_row).swapaxes(0, 1)

    def _stacked(self, method: str, X: Any) -> Any:
        return cast(list[Stack], self._stacks)[-1].call(method, self._outputs(X))

    def _logits(self, X: Any) -> Matrix:
        def logits(rows: Any, read: Rows, team: Team) -> Matrix:
            scores = self._predictor(rows, team) + self._calibration.offsets
            return self._calibrated(scores, read, team)

        return self._in_parts(X, logits)

    def _calibrated(self, scores: Matrix, read: Rows, team: Team) -> Matrix:
        logits = self._calibration.slope * scores
        if self._shares is None:
            return logits
        return faded_logits(logits.__getitem__, read, self._support, self._shares, team)
