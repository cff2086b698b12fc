"""Ensemble self-paced learning: every stage of a run, stacked."""

import functools
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import only_if, require_classifier
from splkit._estimator.numerics import softmax
from splkit._estimator.sparse import Features
from splkit._estimator.stored import SHARE, Given, RowLabels, Shape, Within, require, stored
from splkit._typing import Labels, Matrix, Vector
from splkit.self_paced.audit import audit
from splkit.self_paced.base import SelfPaced
from splkit.self_paced.held_out import Split, Training
from splkit.self_paced.learner import rough_scores
from splkit.self_paced.noise import LARGEST_FACTOR, NoiseModel, fit_each_prefix, fit_temperature
from splkit.self_paced.other_learner import by_class
from splkit.self_paced.stacking import STACK_METHODS, Stack, fit_stacks
from splkit.svm import SVC

# Heavier class weights let a flipped minority outvote the majority around it, so past this
# balance only the threshold moves.
_HEAVIEST_BALANCE = 0.5


@stored("ESPLClassifier")
class ESPLClassifier(SelfPaced):
    """A classifier for labels that are wrong or imbalanced, which needs no tuning.

    A base learner is refitted in stages, each weighing the rows by how easy the earlier ones
    found them (Liu et al. 2022). A second level, which allows for flipped labels, learns from
    held-out rows how to combine the stages.

    Parameters
    ----------
    estimator : classifier or None
        The base learner: anything whose ``fit`` takes ``sample_weight`` and that has
        ``decision_function`` or ``predict_proba``. None is an RBF SVM, tuned on the training rows.
    regularizer : {"adaptive", "hard", "linear", "logarithmic", "mixture"} or object
        Turns losses into weights. An object needs a method ``weights(losses, age)``.
    balance : float from 0 to 1
        0 aims at the best accuracy, and 1 at the best balanced accuracy. A ``final_estimator`` sets
        its own threshold, so give it a ``class_weight`` to go past 0.5.
    C, gamma : float or None
        Settings of the default SVM, on the scaled features. None chooses them.
    scaling : {"robust", "standard"} or None
        "standard" gives each column mean 0 and variance 1. "robust" leaves wild values out of
        those, and compresses the tails. Sparse input with over 512 columns is only divided, and
        only if a few columns would drown the rest.
    n_stages : int
        The number of stages after the first, which weighs all rows alike.
    pace : {"shared", "per_class"}
        One age for all rows, from their mean margins so far; or an age for each class, from the
        last stage's margins.
    final_estimator : classifier or None
        The second level. None is the flip-aware softmax.
    stack_method : {"scores", "labels"}
        Which of the stages' outputs a ``final_estimator`` is given.
    n_folds : int or None
        The folds for the second level's held-out scores. None uses the training scores.
    random_state : int, Generator, RandomState or None
        Draws the folds. None is a fixed seed.
    verbose : bool
        Whether to print progress.
    n_jobs : int or None
        The number of threads. None means every core that the process may use.

    Attributes
    ----------
    mislabel_proba_ : ndarray of shape (n_samples,)
        The chance that each training row's label is wrong.
    suggested_labels_ : ndarray of shape (n_samples,)
        Each training row's likeliest class other than its label.
    noise_rate_ : float
        The expected share of wrong labels. Classes that overlap raise it too.
    stages_ : list of Stage
        Each stage's ``age``, ``beta``, ``weights`` and ``selected`` rows.
    C_, gamma_ : float
        The default SVM's settings.
    """

    _levels: Annotated[list[NoiseModel], Shape("n_stages"), Given(n_classes="n_weighted")]
    _temperature: Annotated[float, Within(0, LARGEST_FACTOR)]
    _stacks: Annotated[list[Stack] | None, Shape("n_stages")]
    mislabel_proba_: Annotated[Vector, Shape("n_rows"), SHARE]
    suggested_labels_: RowLabels
    noise_rate_: Annotated[float, Within(0, np.inf)]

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
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @classmethod
    def paper(cls, **params: Any) -> "ESPLClassifier":
        """Return the published method: linear SVMs, stacked on their training predictions."""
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "ESPLClassifier":
        """Fit to rows ``X`` and labels ``y``, some of which may be wrong."""
        balance = parameters.number("balance", self.balance, 0, 1)
        pace = self._schedule(min(balance, _HEAVIEST_BALANCE))
        method = parameters.choice("stack_method", self.stack_method, STACK_METHODS)
        n_folds = None if self.n_folds is None else parameters.integer("n_folds", self.n_folds, 2)
        if self.final_estimator is not None:
            require_classifier("final_estimator", self.final_estimator)

        with self._fitting() as team:
            training = self._prepare(X, y, sample_weight, team)
            # Drawn before tuning draws its own, so that passing C_ and gamma_ repeats this fit.
            splits = training.splits(n_folds) if n_folds else []
            learner = self._learner(training, pace)

            def hold_out(fold: int) -> Matrix:
                self._report(f"holding out fold {fold + 1} of {len(splits)}")
                return splits[fold].scores(learner, pace, team)

            jobs: list[Any] = [functools.partial(self._run, learner, pace, training)]
            jobs += [functools.partial(hold_out, fold) for fold in range(len(splits))]
            run, *held_out = training.together(learner, jobs)
            self._keep(run)

            self._report("stacking the stages")
            sample, scores = training.sample, self._fair_scores(training, splits, held_out)
            levels = list(fit_each_prefix(scores, sample.codes, sample.shares))
            self._levels = [level.tilted(balance) for level in levels]
            self._blend = self._models.blend(levels[-1].weights)
            self._temperature = fit_temperature(
                levels[-1].logits(scores), sample.codes, sample.shares
            )
            self._stacks = None
            if self.final_estimator is not None:
                self._stacks = fit_stacks(self.final_estimator, method, scores, sample)

            self.mislabel_proba_, suggested = audit(levels[-1], self._models, scores, training)
            self.suggested_labels_ = self._labels(suggested)
            self.noise_rate_ = float(
                np.average(self.mislabel_proba_[sample.index], weights=sample.mass)
            )
        return self

    def predict(self, X: Any) -> Labels:
        """Return the class of each row of ``X``."""
        queries = self._new_features(X)
        if self._stacks:
            return self._stacks[-1].call("predict", self._scores(self._models, queries))
        return self._predict(self._blend, queries, self._levels[-1].bias)

    @only_if(lambda self: self._offers("decision_function"), "final_estimator has none")
    def decision_function(self, X: Any) -> Matrix:
        """Return a score for each class; or, with two classes, one that favours ``classes_[1]``."""
        queries = self._new_features(X)
        if not self._stacks:
            return self._decisions(self._logits(queries))
        scores = self._stacks[-1].call("decision_function", self._scores(self._models, queries))
        return self._decisions(by_class(scores))

    @only_if(lambda self: self._offers("predict_proba"), "final_estimator has none")
    def predict_proba(self, X: Any) -> Matrix:
        """Return class probabilities, which ``balance`` tilts towards the rare classes."""
        queries = self._new_features(X)
        if self._stacks:
            return self._widened(
                self._stacks[-1].call("predict_proba", self._scores(self._models, queries)), 0.0
            )
        return self._widened(softmax(self._logits(queries).T), 0.0)

    def staged_predict(self, X: Any) -> Iterator[Labels]:
        """Yield the predictions of the first stage, of the first two stacked, and so on."""
        queries = self._new_features(X)
        if self._stacks:
            scores = self._scores(self._models, queries)
            return (stack.call("predict", scores) for stack in self._stacks)
        return (
            self._predict(self._models.blend(level.weights), queries, level.bias)
            for level in self._levels
        )

    def _check_loaded(self) -> None:
        super()._check_loaded()
        counts, n_classes = [*range(1, len(self.stages_) + 1)], len(self._weighted_classes)
        require([len(each.weights) for each in self._levels] == counts, "levels", "grow by a stage")
        require(len(self.mislabel_proba_) == len(self.stages_[0].weights), "stages", "fit the rows")
        require(self._stacks or self.final_estimator is None, "final_estimator", "be fitted")
        if self._stacks:
            require([each.n_stages for each in self._stacks] == counts, "stacks", "grow by a stage")
            for each in self._stacks:
                self._check_nested(
                    each.classifier, each.n_stages * (n_classes if n_classes > 2 else 1)
                )
            for name in filter(self._offers, ("decision_function", "predict_proba")):
                require(hasattr(self._stacks[-1].classifier, name), "stacks", f"offer {name}")
        self._blend = self._models.blend(self._levels[-1].weights)

    def _offers(self, method: str) -> bool:
        return self.final_estimator is None or hasattr(self.final_estimator, method)

    def _logits(self, queries: Features) -> Matrix:
        scores = self._scores(self._blend, queries)[0]
        with np.errstate(under="ignore"):
            return self._temperature * (scores + self._levels[-1].bias[:, None])

    def _fair_scores(
        self, training: Training, splits: list[Split], held_out: list[Matrix]
    ) -> Matrix:
        """Return the stages' scores of the sample: from the run that left a row out, if any did."""
        X, index, _, _, classes = training.sample
        scores = np.empty((len(self.stages_), len(classes), len(index)))
        seen = np.ones(len(index), dtype=bool)
        for split, part in zip(splits, held_out, strict=True):
            scores[:, :, split.held], seen[split.held] = part, False
        if seen.any():
            scores[:, :, seen] = rough_scores(self._models, X[index[seen]], training.team)
        return scores
