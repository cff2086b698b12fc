"""MKDPD beside other learners on embeddings and raw tables, with few labels, some of them wrong."""

import argparse
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from bench import data
from bench.few_labels import SMALLEST_CLASS, graph_learners, split, warm_up
from bench.harness import Row, main, peer
from bench.hidden_labels import error, keep_labels, sample_labels
from splkit.data.transformer import Transformer
from splkit.semi_supervised import MKDPDClassifier

LOGISTIC = peer("sklearn.linear_model", "LogisticRegression")
FOREST, AUC = (
    peer("sklearn.ensemble", "RandomForestClassifier"),
    peer("sklearn.metrics", "roc_auc_score"),
)
# No default was tuned on these.
HELD_BACK = (
    *("banking77", "img_flowers", "reuters8", "sst2"),
    *("bank_marketing", "credit_g", "hr_attrition", "wine_quality"),
)
EMBEDDING_ROWS, TABLE_ROWS = 5000, 2000

Learner = Callable[[np.ndarray], np.ndarray]
"""From partial labels to every row's scores."""
Case = tuple[str, Any, np.ndarray, dict[str, list[np.ndarray]]]


def peers(Z: np.ndarray, n_classes: int, C: float) -> dict[str, Learner]:
    def on_graph(learn: Callable[[np.ndarray], np.ndarray], partial: np.ndarray) -> np.ndarray:
        return np.eye(n_classes)[learn(partial)]

    def supervised(model: Any, partial: np.ndarray) -> np.ndarray:
        return model.fit(Z[partial >= 0], partial[partial >= 0]).predict_proba(Z)

    def centroid(partial: np.ndarray) -> np.ndarray:
        means = np.array([Z[partial == code].mean(axis=0) for code in range(n_classes)])
        scores = Z @ means.T - (means**2).sum(axis=1) / 2
        return scores - scores.mean(axis=1, keepdims=True)

    # Equal rows would give GraphLearning edges of NaN.
    shaken = Z + 1e-6 * np.random.default_rng(0).normal(size=Z.shape)
    graphs = graph_learners(shaken, np.full(n_classes, 1 / n_classes))
    return {
        name: functools.partial(on_graph, graphs[name])
        for name in ("Poisson", "reweighted")
        if name in graphs
    } | {
        "logistic": functools.partial(supervised, LOGISTIC(C=C, max_iter=500)),
        "centroid": centroid,
        "forest": functools.partial(supervised, FOREST(random_state=0)),
    }


def embedding_cases(options: argparse.Namespace) -> Iterator[tuple[Case, dict[str, Learner]]]:
    for name, X, y in data.tables(options, "embeddings"):
        X, y, *_ = split(X, y, EMBEDDING_ROWS)
        k = y.max() + 1
        seeds = range(8 if k == 2 else 4 if k <= 20 else 1)  # Few labels in all vary the most.
        settings = {
            "2 a class": [keep_labels(y, 2, seed) for seed in seeds],
            "5 a class": [keep_labels(y, 5, seed) for seed in seeds],
            "random": [sample_labels(y, 10 * k, seed) for seed in seeds],
            "a fifth wrong": [sample_labels(y, 10 * k, seed, 0.2) for seed in seeds],
        }
        yield (name, X, y, settings), peers(X / np.linalg.norm(X, axis=1, keepdims=True), k, 30)


def table_cases(options: argparse.Namespace) -> Iterator[tuple[Case, dict[str, Learner]]]:
    for name, frame, y in data.frames(options):
        frame, y = frame[:TABLE_ROWS], y[:TABLE_ROWS]
        common = np.bincount(y)[y] >= SMALLEST_CLASS
        frame, y = frame[common], np.unique(y[common], return_inverse=True)[1]
        settings = {
            "30 random": [sample_labels(y, 30, seed) for seed in range(10)],
            "100 random": [sample_labels(y, 100, seed) for seed in range(10)],
            "5 a class": [keep_labels(y, 5, seed) for seed in range(4)],
            "100, a fifth wrong": [sample_labels(y, 100, seed, 0.2) for seed in range(4)],
        }
        transformer = Transformer.fit(frame)
        Z, indicators = transformer(frame), transformer.indicators
        Z = np.where(False if indicators is None else indicators, Z, data.standardised(Z))
        yield (name, frame, y, settings), peers(Z, y.max() + 1, 1)


def measure(learn: Learner, y: np.ndarray, partial: np.ndarray) -> list[float]:
    """Return the error, the mean AUC of each class against the rest, and the overconfidence."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        scores, y = learn(partial)[partial < 0], y[partial < 0]
    wrong = error(scores.argmax(axis=1), y)
    auc = np.mean([AUC(y == code, scores[:, code]) for code in np.unique(y)])
    gap = 100 * scores.max(axis=1).mean() - (100 - wrong)
    return [wrong, auc, gap, abs(gap)]


def compare(cases: Iterable[tuple[Case, dict[str, Learner]]]) -> Iterable[Row]:
    """Yield a row for each set, and then for each setting of the tuned and the held-back sets."""

    def row(label: str, results: np.ndarray) -> Row:
        errors, aucs, gaps, sizes = results.T
        return (
            {"set": label}
            | dict(zip(names, errors.tolist(), strict=True))
            | {
                "over best": errors[0] / errors[1:].min(),
                "AUC": aucs[0],
                "best AUC": aucs[1:].max(),
            }
            | {"confidence - accuracy": gaps[0], "in size": sizes[0]}
        )

    found: dict[str, list[np.ndarray]] = {"tuned": [], "held back": []}
    for (name, X, y, settings), others in cases:
        model = MKDPDClassifier().fit(X, keep_labels(y, 1))
        learners = {"MKDPD": lambda each, it=model: it.relabel(each).label_distributions_} | others
        names = list(learners)
        results = np.array(
            [
                [
                    np.mean([measure(learn, y, each) for each in trials], 0)
                    for learn in learners.values()
                ]
                for trials in settings.values()
            ]
        )
        found["held back" if name in HELD_BACK else "tuned"].append(results)
        yield row(name + "*" * (name in HELD_BACK), results.mean(axis=0))
    for kind, results in found.items():
        if results:
            means = np.mean(results, axis=0)
            yield from (
                row(f"{kind}: {label}", each) for label, each in zip(settings, means, strict=True)
            )
            yield row(f"{kind}: mean", means.mean(axis=0))


def embeddings(options: argparse.Namespace) -> Iterable[Row]:
    """Error % on unlabelled embeddings. "random" is ten labels a class in all; * is held back."""
    return compare(embedding_cases(options))


def tables(options: argparse.Namespace) -> Iterable[Row]:
    """Error % and AUC on the unlabelled rows of raw tables; * is held back."""
    return compare(table_cases(options))


if __name__ == "__main__":
    main(__doc__, {section.__name__: section for section in (embeddings, tables)}, warm_up)
