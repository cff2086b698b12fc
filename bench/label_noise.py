"""ESPL against an SVM, a grid-searched SVM and cleanlab, with training labels flipped."""

import argparse
import warnings
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from bench import data, folds
from bench.harness import (
    Row,
    geometric_mean,
    in_fresh_process,
    main,
    peer,
    ratio,
    timed,
    with_summary,
)
from bench.measures import average_precision, list_f1, listed
from splkit import SVC, ESPLClassifier, SPLClassifier
from splkit.datasets import Fold, flip_labels
from splkit.evaluation import accuracy, macro_f1

SKLEARN, GRID = peer("sklearn.svm", "SVC"), peer("sklearn.model_selection", "GridSearchCV")
CLEANLAB = peer("cleanlab.classification", "CleanLearning")
RATES = (0, 0.2, 0.3)

Method = Callable[[np.ndarray, np.ndarray], tuple[Any, np.ndarray | None, np.ndarray | None]]
"""Fits a model, and gives each training row's suspicion and its list of suspects, if it has any."""


def plain(model: Any) -> Method:
    def method(X: np.ndarray, y: np.ndarray) -> Any:
        proba = getattr(model.fit(X, y), "mislabel_proba_", None)
        return model, proba, None if proba is None else listed(proba)

    return method


def grid_search(X: np.ndarray, y: np.ndarray) -> tuple[Any, None, None]:
    # splkit's SVC gives the same models as scikit-learn's, and the search ends twenty times sooner.
    grid = {"C": [0.1, 1, 10, 100], "gamma": np.array([0.1, 1, 10]) / X.shape[1]}
    return GRID(SVC(), grid, cv=3, scoring="f1_macro").fit(X, y), None, None


def cleanlab(X: np.ndarray, y: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    classes, codes = np.unique(y, return_inverse=True)
    svc = SKLEARN(probability=True, random_state=0)
    folds = int(np.clip(np.bincount(codes).min(), 2, 5))
    model = CLEANLAB(svc, seed=0, cv_n_folds=folds, find_label_issues_kwargs={"n_jobs": 1})
    # cleanlab refuses a class with fewer rows than folds, so such rows are kept from it.
    usable = np.bincount(codes)[codes] >= folds
    classes, codes = np.unique(y[usable], return_inverse=True)
    suspicion, suspects = np.zeros(len(y)), np.zeros(len(y), bool)
    issues = model.fit(X[usable], codes).get_label_issues()
    suspicion[usable], suspects[usable] = 1 - issues["label_quality"], issues["is_label_issue"]
    fitted = SimpleNamespace(predict=lambda queries: classes[model.predict(queries)])
    return fitted, suspicion, suspects


def scores(method: Method, fold: Fold, rate: float, seed: int) -> list[float]:
    n, noisy = len(fold.y_train), flip_labels(fold.y_train, rate, seed)
    X = data.standardised(np.vstack([fold.X_train, fold.X_test]), n)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The peers warn of small classes and of deprecations.
        model, suspicion, suspects = method(X[:n], noisy)
        predicted = model.predict(X[n:])
    wrong = noisy != fold.y_train
    found = average_precision(wrong, suspicion), list_f1(wrong, suspects)
    return [macro_f1(fold.y_test, predicted), accuracy(fold.y_test, predicted), *found]


def contest(options: argparse.Namespace, methods: dict[str, Method | None]) -> Iterator[Row]:
    collections = {"tables": folds.holdouts(options)}
    if options.data:
        collections |= {f"keel/{name}": folds.keel(options, name) for name in ("paper", "extra")}
    for collection, sets in collections.items():
        for rate in RATES if sets else ():
            means = {
                name: method and _mean_scores(method, sets.values(), rate)
                for name, method in methods.items()
            }
            for column, metric in enumerate(
                ["macro-F1", "accuracy", "precision", "list F1"][: 4 if rate else 2]
            ):
                cells = {
                    name: mean and ("" if np.isnan(mean[column]) else mean[column])
                    for name, mean in means.items()
                }
                yield {
                    "sets": f"{collection} ({len(sets)})",
                    "flips": rate,
                    "mean score": metric,
                } | cells


def _mean_scores(method: Method, sets: Iterable[list[Fold]], rate: float) -> list[float]:
    per_set = [
        np.mean(
            [scores(method, fold, rate, 10 * number + k) for k, fold in enumerate(splits)], axis=0
        )
        for number, splits in enumerate(sets)
    ]
    return np.mean(per_set, axis=0).tolist()


def peers(options: argparse.Namespace) -> Iterable[Row]:
    """Scores on clean test labels. Precision is the average precision on the flipped rows."""
    methods = {
        "ESPL": plain(ESPLClassifier()),
        "SVC": SKLEARN and plain(SKLEARN()),
        "grid SVC": GRID and grid_search,
        "cleanlab": CLEANLAB and cleanlab,
    }
    return contest(options, methods)


def ablation(options: argparse.Namespace) -> Iterable[Row]:
    """The tuned, class-weighted SVM; with pacing; with the ridge models and label model; all."""
    models = {
        "neither": SPLClassifier(n_stages=0),
        "pacing": SPLClassifier(),
        "stacking": ESPLClassifier(n_stages=0),
        "both": ESPLClassifier(),
    }
    return contest(options, {name: plain(model) for name, model in models.items()})


def speed(options: argparse.Namespace) -> Iterable[Row]:
    """With 20% flips: a default ESPL fit in scikit-learn SVC fits, and its predict in our SVC's."""

    def row(name: str, X: np.ndarray, y: np.ndarray) -> Row:
        X, y, espl = data.standardised(X), flip_labels(y, 0.2), ESPLClassifier()
        fit, svc = timed(lambda: espl.fit(X, y), runs=3), SVC().fit(X, y)
        return {
            "set": f"{name} {len(y)}",
            "fit s": fit,
            "sklearn fits": SKLEARN and fit / timed(lambda: SKLEARN().fit(X, y), runs=3),
            "SVC predicts": ratio(
                timed(lambda: espl.predict(X), runs=3), timed(lambda: svc.predict(X), runs=3)
            ),
        }

    sets = data.tables(options, "svm")
    rows = (row(name, X[:n], y[:n]) for name, X, y in sets for n in (4000, 10_000) if n <= len(y))
    return with_summary(rows, geometric_mean=geometric_mean, most=max)


def memory(_: argparse.Namespace) -> Iterator[Row]:
    """Peak resident memory of a fresh process that fits 50,000 x 20 rows with 20% flips."""
    for n_classes in (2, 10):
        fit = (
            f"X, y = data.clusters(50_000, 20, {n_classes}); "
            "splkit.ESPLClassifier().fit(X, splkit.datasets.flip_labels(y, 0.2))"
        )
        yield {"classes": n_classes} | in_fresh_process(fit)


def warm_up() -> None:
    for n_classes in (2, 3):
        X, y = data.clusters(4000, 4, n_classes)
        ESPLClassifier().fit(X, y).predict(X)
        SVC().fit(X, y).predict(X)


if __name__ == "__main__":
    main(
        __doc__,
        {section.__name__: section for section in (peers, ablation, speed, memory)},
        warm_up,
    )
