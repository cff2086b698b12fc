"""Cross-validate several classifiers on several data sets."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from splkit._estimator import parameters
from splkit._estimator.base import clone, require_classifier
from splkit._estimator.folds import stratified_folds
from splkit._estimator.inputs import as_array, take_rows
from splkit._estimator.labels import UNLABELLED, as_labels, encode, is_missing, sort_classes
from splkit._estimator.messages import brief
from splkit._typing import Indexes, Labels, Mask, Matrix, Vector
from splkit.data.labels import is_labelled
from splkit.data.tables import read_table
from splkit.datasets import Fold, KeelData
from splkit.evaluation import ranking
from splkit.evaluation.metrics import accuracy, f_measure, g_mean, minority

Metric = Callable[[Any, Any], float]


@dataclass(frozen=True)
class Comparison:
    """The result of ``compare``. Printing it gives a summary.

    Attributes
    ----------
    estimators, datasets : list of str
        Their names, in the order that they were given.
    scores : dict of ndarray of shape (n_datasets, n_estimators)
        For each metric, the mean score over the folds.
    ranks : dict of ndarray of shape (n_estimators,)
        For each metric, the estimators' mean ranks, where 1 is best.
    friedman : dict of Friedman
        For each metric, the test of whether the mean ranks differ at all.

    See Also
    --------
    splkit.plot.critical_difference : Draw a comparison.

    Examples
    --------
    >>> import numpy as np
    >>> from splkit.evaluation import Comparison
    >>> scores = {"accuracy": np.array([[0.9, 0.8], [0.7, 0.6]])}
    >>> Comparison(["SVM", "tree"], ["iris", "wine"], scores).ranks
    {'accuracy': array([1., 2.])}
    """

    estimators: list[str]
    datasets: list[str]
    scores: dict[str, Matrix]

    @property
    def ranks(self) -> dict[str, Vector]:
        """Each estimator's mean rank, where 1 is best."""
        return {metric: ranking.ranks(table).mean(axis=0) for metric, table in self.scores.items()}

    @property
    def friedman(self) -> dict[str, ranking.Friedman]:
        """The test of whether the mean ranks differ at all."""
        return {metric: ranking.friedman(table) for metric, table in self.scores.items()}

    def critical_difference(self, alpha: float = 0.05) -> float:
        """Return how far apart two mean ranks must be to differ significantly.

        Parameters
        ----------
        alpha : float, default 0.05
            The significance level of Nemenyi's test.

        Returns
        -------
        float
        """
        return ranking.critical_difference(len(self.estimators), len(self.datasets), alpha)

    def __str__(self) -> str:
        lines, width = [], max(map(len, self.estimators))
        testable = min(len(self.estimators), len(self.datasets)) > 1
        for metric, ranks in self.ranks.items():
            test = f" (Friedman p = {self.friedman[metric].p_value:.2g})" if testable else ""
            lines.append(metric + test)
            means = self.scores[metric].mean(axis=0)
            for name, score, rank in zip(self.estimators, means, ranks, strict=True):
                lines.append(f"  {name:{width}}  mean {score:.4f}  rank {rank:.2f}")
        if testable:
            lines.append(f"critical difference of ranks at 5%: {self.critical_difference():.2f}")
        return "\n".join(lines)


def compare(
    estimators: Mapping[str, Any],
    datasets: Mapping[str, Any],
    *,
    metrics: Mapping[str, Metric] | None = None,
    cv: int = 5,
    random_state: Any = None,
    executor: Executor | None = None,
) -> Comparison:
    """Cross-validate several classifiers on several data sets.

    A copy of every estimator is fitted on every fold. Unlabelled rows are not scored: those with
    None or NaN, and those with a marker, such as -1, that the estimator reads as no label.

    Parameters
    ----------
    estimators : dict
        Anything with ``fit`` and ``predict``, by name.
    datasets : dict
        By name, either ``(X, y)``, or a list of ``(X_train, y_train, X_test, y_test)`` such as
        ``splkit.datasets.read_keel_folds`` returns.
    metrics : dict or None, default None
        By name, functions of ``(y_true, y_pred)`` for which higher is better. None means accuracy,
        G-mean, and the F-measure of the class that is rarer in the whole data set.
    cv : int, default 5
        The number of stratified folds that ``(X, y)`` is split into.
    random_state : int, Generator, RandomState or None, default None
        The seed of those folds. None is a fixed seed.
    executor : concurrent.futures.Executor or None, default None
        What runs the fits. None runs them in this process, one at a time.

    Returns
    -------
    Comparison
        The mean scores, with their ranks and significance tests.

    Raises
    ------
    ValueError, TypeError, RuntimeError
        If a fit or a metric fails. The message names the data set, the fold and the estimator.

    See Also
    --------
    splkit.plot.critical_difference : Draw the result.

    Examples
    --------
    >>> from sklearn.datasets import load_iris, load_wine
    >>> from splkit import SVC
    >>> from splkit.evaluation import compare
    >>> models = {"rbf": SVC(), "linear": SVC(kernel="linear")}
    >>> data = {"iris": load_iris(return_X_y=True), "wine": load_wine(return_X_y=True)}
    >>> compare(models, data).ranks["accuracy"]
    array([2., 1.])
    """
    _check_arguments(estimators, datasets, metrics, executor)
    cv, random = parameters.integer("cv", cv, 2), parameters.generator(random_state)
    splits, tallies = [], []
    for name, data in datasets.items():
        with _errors_naming(f"Data set {name!r}"):
            splits.append(_folds(data, cv, random))
            tallies.append(None if metrics else _tally(splits[-1][0]))
    jobs = [
        (estimator, fold, metrics, tally, f"Data set {name!r}, fold {number}, {label!r}")
        for name, folds, tally in zip(datasets, splits, tallies, strict=True)
        for label, estimator in estimators.items()
        for number, fold in enumerate(folds, 1)
    ]
    results = (executor.map if executor else map)(_score, *zip(*jobs, strict=True))
    means = np.array(
        [
            [np.mean(list(itertools.islice(results, len(folds))), axis=0) for _ in estimators]
            for folds in splits
        ]
    )
    names = metrics or _default_metrics(None)
    scores = {metric: means[:, :, number] for number, metric in enumerate(names)}
    return Comparison(list(map(str, estimators)), list(map(str, datasets)), scores)


def _check_arguments(estimators: Any, datasets: Any, metrics: Any, executor: Any) -> None:
    parameters.by_name("datasets", datasets)
    for name, estimator in parameters.by_name("estimators", estimators).items():
        require_classifier(f"estimators[{name!r}]", estimator)
    if metrics is not None and not all(
        map(callable, parameters.by_name("metrics", metrics).values())
    ):
        raise TypeError("Each of the metrics must be a function of y_true and y_pred.")
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor; got {brief(executor)}. "
            "For Dask, pass client.get_executor()."
        )


@contextlib.contextmanager
def _errors_naming(place: str) -> Iterator[None]:
    """Add where an error arose to its message, which is all that a remote worker passes back."""
    try:
        yield
    except (ValueError, TypeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{place}: {error}") from error
    except Exception as error:
        raise RuntimeError(f"{place}: {error!r}") from error


def _score(
    estimator: Any,
    fold: Callable[[], Fold],
    metrics: Mapping[str, Metric] | None,
    tally: Any,
    place: str,
) -> list[float]:
    with _errors_naming(place):
        X_train, y_train, X_test, y_test = fold()
        model = clone(estimator)
        model.fit(X_train, y_train)
        predicted, markers = model.predict(X_test), _markers(model, y_train)
        if metrics is None:
            labels, counts = tally
            is_class = _labelled(labels, markers)
            metrics = _default_metrics(minority(labels[is_class], counts[is_class]))
        true = as_labels(y_test, len(predicted))
        if not (labelled := _labelled(true, markers)).all():
            y_test, predicted = true[labelled], np.asarray(predicted)[labelled]
        return [metric(y_test, predicted) for metric in metrics.values()]


def _markers(model: Any, y_train: Any) -> list[Any]:
    """Return the labels that mean "no label" to a fitted model, however deeply it is wrapped."""
    params = model.get_params() if hasattr(model, "get_params") else {}
    markers = [value for name, value in params.items() if name.split("__")[-1] == "unlabeled"]
    # scikit-learn's semi-supervised learners have no such parameter, but make no class of -1.
    declined = UNLABELLED not in list(getattr(model, "classes_", [UNLABELLED]))
    if declined and UNLABELLED in set(np.ravel(y_train).tolist()):
        markers.append(UNLABELLED)
    return markers


def _labelled(labels: Labels, markers: list[Any]) -> Mask:
    return np.all([is_labelled(labels, marker) for marker in (None, *markers)], axis=0)


def _folds(data: Any, cv: int, random: np.random.Generator) -> list[Callable[[], Fold]]:
    """Return a function that builds each fold, so that its copy of the data is short-lived."""
    if (
        isinstance(data, list)
        and data
        and all(isinstance(fold, tuple) and len(fold) == 4 for fold in data)
    ):
        return [functools.partial(Fold, *fold) for fold in data]
    data = data[:2] if isinstance(data, KeelData) else data
    if not isinstance(data, Sequence) or len(data) != 2:
        raise ValueError("It must be (X, y), or a list of (X_train, y_train, X_test, y_test).")
    X, y = data
    X = X if isinstance(X, Mapping) or hasattr(X, "shape") else as_array(X, "X")
    if not (shape := read_table(X).shape if isinstance(X, Mapping) else X.shape):
        raise ValueError(f"X must have a row per sample; got {brief(X)}.")
    labels = as_labels(y, shape[0])
    if cv > len(labels):
        raise ValueError(f"It has {len(labels)} rows, too few for cv={cv}.")
    codes, present = np.full(len(labels), UNLABELLED), is_labelled(labels, None)
    codes[present] = encode(labels[present])[1]
    folds = stratified_folds(codes, cv, random)
    return [functools.partial(_split, X, labels, folds, fold) for fold in range(cv)]


def _split(X: Any, y: Any, folds: Indexes, fold: int) -> Fold:
    training, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
    return Fold(take_rows(X, training), y[training], take_rows(X, test), y[test])


def _tally(fold: Callable[[], Fold]) -> tuple[Labels, Indexes]:
    """Return the distinct labels of a whole data set, and how many rows have each."""
    _, y_train, _, y_test = fold()
    labels = np.concatenate([as_labels(y_train), as_labels(y_test)])
    distinct, codes = sort_classes(labels[~is_missing(labels)])
    return distinct, np.bincount(codes)


def _default_metrics(positive: Any) -> dict[str, Metric]:
    return {
        "accuracy": accuracy,
        "f_measure": functools.partial(f_measure, positive=positive),
        "g_mean": g_mean,
    }
