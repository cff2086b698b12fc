"""Reproduce the experiments of the ESPL paper (Liu et al. 2022) on KEEL's folds."""

import argparse
import csv
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from bench import data, folds
from bench.harness import Row, main, peer, with_summary
from splkit import ESPLClassifier, SPLClassifier
from splkit.evaluation import Comparison, accuracy, compare, f_measure, g_mean

METRICS = {"accuracy": accuracy, "f_measure": f_measure, "g_mean": g_mean}
WEIGHTINGS = ("hard", "linear", "logarithmic", "mixture", "adaptive")
BASELINES = {
    "decision_tree": (
        "sklearn.tree",
        "DecisionTreeClassifier",
        {"criterion": "entropy", "random_state": 0},
    ),
    "lda": ("sklearn.discriminant_analysis", "LinearDiscriminantAnalysis", {}),
    "adaboost": ("sklearn.ensemble", "AdaBoostClassifier", {"random_state": 0}),
}


class Study:
    """The paper's experiments on one collection of data sets. Each method is a section."""

    def __init__(self) -> None:
        self._done: dict[str, Comparison] = {}

    def table_2(self, options: argparse.Namespace) -> Iterable[Row]:
        """Accuracy. The tree is CART with entropy, where the paper's is C4.5."""
        return self._table(options, "accuracy")

    def table_3(self, options: argparse.Namespace) -> Iterable[Row]:
        """F-measure of the minority class."""
        return self._table(options, "f_measure")

    def table_4(self, options: argparse.Namespace) -> Iterable[Row]:
        """G-mean."""
        return self._table(options, "g_mean")

    def ranks(self, options: argparse.Namespace) -> Iterable[Row]:
        """Mean ranks in those tables, with the Friedman and Nemenyi tests."""
        return _tests(self._classifiers(options))

    def weightings(self, options: argparse.Namespace) -> Iterable[Row]:
        """paper() with each regulariser: mean scores and ranks, and the same tests."""
        estimators = {name: ESPLClassifier.paper(regularizer=name) for name in WEIGHTINGS}
        return _tests(compare(estimators, _datasets(options)))

    def stages(self, options: argparse.Namespace) -> Iterator[Row]:
        """Each stage alone (SPL) against the stack so far (ESPL), with the paper's settings."""
        stacked = ESPLClassifier.paper()
        shared = stacked.get_params(deep=False).keys() & SPLClassifier().get_params().keys()
        models = {
            "SPL": SPLClassifier(**{name: getattr(stacked, name) for name in shared}),
            "ESPL": stacked,
        }
        splits = [fold for each in _datasets(options).values() for fold in each]
        curves = {
            name: np.mean([_curve(model, *fold) for fold in splits], axis=0)
            for name, model in models.items()
        }
        for stage in range(stacked.n_stages + 1):
            yield {"stage": stage} | {
                f"{name} {metric}": curve[stage, column]
                for column, metric in enumerate(METRICS)
                for name, curve in curves.items()
            }

    def _classifiers(self, options: argparse.Namespace) -> Comparison:
        if "classifiers" not in self._done:
            estimators = {
                name: kind(**settings)
                for name, (module, attribute, settings) in BASELINES.items()
                if (kind := peer(module, attribute))
            }
            estimators |= {"paper()": ESPLClassifier.paper(), "default": ESPLClassifier()}
            self._done["classifiers"] = compare(estimators, _datasets(options))
        return self._done["classifiers"]

    def _table(self, options: argparse.Namespace, metric: str) -> Iterable[Row]:
        result, published = self._classifiers(options), _published(options)
        rows = (
            {"set": name}
            | dict.fromkeys(BASELINES)
            | dict(zip(result.estimators, scores.tolist(), strict=True))
            | {
                f"published {method}": published.get((name, metric, method))
                for method in (*BASELINES, "espl")
            }
            for name, scores in zip(result.datasets, result.scores[metric], strict=True)
        )
        return with_summary(rows, mean=np.mean)


def _datasets(options: argparse.Namespace) -> dict[str, Any]:
    return folds.keel(options, "paper") if options.data else folds.holdouts(options)


def _published(options: argparse.Namespace) -> dict[tuple[str, str, str], float]:
    path = options.data and options.data / "keel" / "paper_tables.csv"
    rows = csv.DictReader(path.read_text().splitlines()) if path and path.exists() else ()
    return {
        (row["dataset"], row["metric"], method): float(row[method])
        for row in rows
        for method in (*BASELINES, "espl")
    }


def _tests(result: Comparison) -> Iterator[Row]:
    for metric, ranks in result.ranks.items():
        means = result.scores[metric].mean(axis=0)
        cells = (f"{mean:.4f} #{rank:.2f}" for mean, rank in zip(means, ranks, strict=True))
        tests = {
            "Friedman p": result.friedman[metric].p_value,
            "critical difference": result.critical_difference(),
        }
        yield {"mean #rank": metric} | dict(zip(result.estimators, cells, strict=True)) | tests


def _curve(model: Any, X: Any, y: Any, X_test: Any, y_test: Any) -> list[list[float]]:
    stages = model.fit(X, y).staged_predict(X_test)
    return [[metric(y_test, predicted) for metric in METRICS.values()] for predicted in stages]


if __name__ == "__main__":
    study = Study()
    names = ("table_2", "table_3", "table_4", "ranks", "weightings", "stages")
    warm_up = functools.partial(ESPLClassifier().fit, *data.clusters(200, 4))
    main(__doc__, {name: getattr(study, name) for name in names}, warm_up)
