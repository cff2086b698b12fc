"""ESPL on raw tables beside the tree ensembles and logistic regression, clean and with noise."""

import argparse
import functools
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from bench import data
from bench.harness import Row, geometric_mean, main, peer, timed, with_summary
from bench.measures import average_precision, mean_auc
from splkit import ESPLClassifier
from splkit.datasets import flip_labels
from splkit.evaluation import macro_f1
from splkit.members import kernel_ridge
from splkit.self_paced import members

HELD_BACK = ("bank_marketing", "credit_g", "hr_attrition", "stackoverflow", "wine_quality")
"""These had no part in choosing the members or their constants. Nor did the bundled tables."""
TRAINING_ROWS, TEST_ROWS, SEEDS, FOLDS = 2000, 5000, 2, 5
MEASURES = ("clean AUC", "clean F1", "noisy AUC", "noisy F1", "ranking AP")


class Split(NamedTuple):
    X: Any
    given: np.ndarray
    truth: np.ndarray
    X_test: Any
    y_test: np.ndarray


class Outcome(NamedTuple):
    proba: np.ndarray
    predicted: np.ndarray
    suspicions: list[np.ndarray]
    """The ways in which the method can rank the training labels, if any are wrong."""


def class_noise(y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return a confusion matrix in which each class loses 10% to 35% of its rows to two others.

    Flows into a class are then scaled down to half its size, so that none is swamped.
    """
    sizes = np.bincount(y)
    flows = np.zeros((len(sizes), len(sizes)))
    for own, size in enumerate(sizes):
        others = random.permutation(np.delete(np.arange(len(sizes)), own))[:2]
        flows[own, others] = random.uniform(0.1, 0.35) * size * random.dirichlet([1] * len(others))
    flows *= np.minimum(1, sizes / 2 / np.maximum(flows.sum(axis=0), 1e-9))
    return (flows + np.diag(sizes - flows.sum(axis=1))) / sizes[:, None]


def split(name: str, X: Any, y: np.ndarray, seed: int, noisy: bool) -> Split:
    random = np.random.default_rng([seed, zlib.crc32(name.encode())])
    order, n = random.permutation(len(y)), min(TRAINING_ROWS, len(y) * 2 // 3)
    train, test = order[:n], order[n : n + TEST_ROWS]
    given = flip_labels(y[train], class_noise(y[train], random), random) if noisy else y[train]
    return Split(X.iloc[train], given, y[train], X.iloc[test], y[test])


def ours(case: Split, **settings: Any) -> Outcome:
    model = ESPLClassifier(**settings).fit(case.X, case.given)
    proba = model.predict_proba(case.X_test)
    return Outcome(proba, model.predict(case.X_test), [model.mislabel_proba_])


def theirs(build: Callable[[Any], Any], case: Split) -> Outcome:
    """Fit a peer. To predict, its probabilities are divided by √(class share), to suit macro-F1."""
    X, given, roots = case.X, case.given, np.sqrt(np.bincount(case.given))
    proba, suspicions = build(X).fit(X, given).predict_proba(case.X_test), []
    if (given != case.truth).any():
        folds = peer("sklearn.model_selection", "StratifiedKFold")(
            FOLDS, shuffle=True, random_state=0
        )
        held_out, rows = np.empty((len(given), len(roots))), np.arange(len(given))
        for train, test in folds.split(rows, given):
            held_out[test] = build(X).fit(X.iloc[train], given[train]).predict_proba(X.iloc[test])
        for each in (held_out, held_out / roots):
            suspicions.append(1 - each[rows, given] / each.sum(axis=1))
    return Outcome(proba, (proba / roots).argmax(axis=1), suspicions)


def peers() -> dict[str, Callable[[Any], Any]]:
    """Return a builder for each peer that is installed, with the input that suits it best."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

    def texts(X: Any) -> list[str]:
        return [name for name in X if X[name].dtype.kind not in "biuf"]

    def as_text(X: Any) -> Any:
        return X.assign(
            **{name: X[name].astype(object).fillna("").astype(str) for name in texts(X)}
        )

    def encoded(X: Any, model: Any) -> Any:
        levels = OneHotEncoder(
            handle_unknown="infrequent_if_exist", min_frequency=5, max_categories=50
        )
        numbers = make_pipeline(
            SimpleImputer(strategy="median", add_indicator=True), StandardScaler()
        )
        columns = make_column_transformer((levels, texts(X)), remainder=numbers, sparse_threshold=0)
        return make_pipeline(FunctionTransformer(as_text), columns, model)

    def catboost(X: Any) -> Any:
        model = boosters["CatBoost"](
            300, cat_features=texts(X), verbose=0, allow_writing_files=False
        )
        return make_pipeline(FunctionTransformer(as_text), model)

    def lightgbm(X: Any) -> Any:
        def as_categories(rows: Any) -> Any:
            rows = rows.astype(dict.fromkeys(texts(X), "category"))
            return rows.set_axis(range(rows.shape[1]), axis=1)

        # Its defaults overfit 2,000 rows, so it gets slow learning and small trees. At this size,
        # one thread is its fastest.
        model = boosters["LightGBM"](
            n_estimators=200,
            learning_rate=0.03,
            num_leaves=15,
            colsample_bytree=0.6,
            n_jobs=1,
            verbose=-1,
        )
        return make_pipeline(FunctionTransformer(as_categories), model)

    def forest(X: Any) -> Any:
        return encoded(X, RandomForestClassifier(300, min_samples_leaf=3, random_state=0))

    def logistic(X: Any) -> Any:
        Cs = [0.003, 0.03, 0.3, 3]
        return encoded(X, LogisticRegressionCV(Cs=Cs, cv=3, scoring="neg_log_loss", max_iter=300))

    boosters = {
        "CatBoost": peer("catboost", "CatBoostClassifier"),
        "LightGBM": peer("lightgbm", "LGBMClassifier"),
    }
    builders = {"CatBoost": catboost, "LightGBM": lightgbm, "forest": forest, "logistic": logistic}
    return {name: build for name, build in builders.items() if boosters.get(name, True)}


def measure(method: Callable[[Split], Outcome], name: str, X: Any, y: np.ndarray) -> np.ndarray:
    """Return the mean AUC and macro-F1, clean and noisy, and the precision of each ranking."""
    results = []
    for seed in range(SEEDS):
        results.append([])
        for noisy in (False, True):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # The peers warn of deprecations.
                proba, predicted, suspicions = method(case := split(name, X, y, seed, noisy))
            results[-1] += [mean_auc(case.y_test, proba), macro_f1(case.y_test, predicted)]
        results[-1] += [average_precision(case.given != case.truth, each) for each in suspicions]
    return np.mean(results, axis=0)


def parts(names: list[str], held_back: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield all the names, those that guided the defaults, and those that were held back."""
    seen, unseen = ([name for name in names if (name in held_back) == back] for back in (0, 1))
    for part, some in (("all", names), ("guided the defaults", seen), ("held back", unseen)):
        if some:
            yield f"{part} ({len(some)})", some


def summaries(scores: dict[str, dict[str, np.ndarray]]) -> Iterator[Row]:
    """Yield each method's means. Of its rankings, the one with the best mean counts."""
    for part, names in parts(list(next(iter(scores.values()))), [*HELD_BACK, *data.BUNDLED_TABLES]):
        for method, by_table in scores.items():
            means = np.mean([by_table[name] for name in names], axis=0)
            cells = dict(zip(MEASURES, [*means[:4], means[4:].max()], strict=True))
            yield {"tables": part, "method": method} | cells


@functools.cache
def contest(folder: Any, sets: Any) -> dict[str, dict[str, np.ndarray]]:
    methods = {"ESPL": ours} | {name: functools.partial(theirs, x) for name, x in peers().items()}
    tables = list(data.frames(argparse.Namespace(data=folder, sets=sets)))
    return {
        label: {table[0]: measure(method, *table) for table in tables}
        for label, method in methods.items()
    }


def means(options: argparse.Namespace) -> Iterable[Row]:
    """Means on clean test labels. AP is that of the ranking of the wrong training labels."""
    return summaries(contest(options.data, options.sets and tuple(options.sets)))


def each(options: argparse.Namespace) -> Iterator[Row]:
    """ESPL's AUC on each table, and its lead over the peer that is best there."""
    scores = dict(contest(options.data, options.sets and tuple(options.sets)))
    for name, own in scores.pop("ESPL").items():
        row: Row = {"table": name + " (held back)" * (name in HELD_BACK)}
        for label, column in (("clean", 0), ("noisy", 2)):
            best, rival = max((by_table[name][column], peer) for peer, by_table in scores.items())
            row |= {label: own[column], f"{label} lead": own[column] - best, f"{label} best": rival}
        yield row


def ablation(options: argparse.Namespace) -> Iterable[Row]:
    """The same measures of ESPL, with one part taken away."""

    def without(weight: str) -> Any:
        return mock.patch.object(members, weight, np.full(2, 1e-9))

    def even(additive: Any) -> np.ndarray:
        return np.ones(additive.centres.shape[1])

    variants = {
        "everything": (mock.MagicMock(), {}),
        "no pacing": (mock.MagicMock(), {"n_stages": 0}),
        "no SVM": (without("_STAGES_WEIGHT"), {}),
        "no additive model": (without("_ADDITIVE_WEIGHT"), {}),
        "no Laplace kernel": (without("_LAPLACE_WEIGHT"), {}),
        "no relevance": (mock.patch.object(kernel_ridge, "squared_slopes", even), {}),
    }
    scores, tables = {}, list(data.frames(options))
    for label, (change, settings) in variants.items():
        with change:
            method = functools.partial(ours, **settings)
            scores[label] = {table[0]: measure(method, *table) for table in tables}
    return (row for row in summaries(scores) if row["tables"].startswith("all"))


def speed(options: argparse.Namespace) -> Iterable[Row]:
    """Seconds to fit up to 2,000 raw rows, and how many times longer each peer takes."""

    def row(name: str, X: Any, y: np.ndarray) -> Row:
        X, y, *_ = split(name, X, y, 0, noisy=False)
        own, builders = timed(lambda: ESPLClassifier().fit(X, y), runs=3), peers()
        return {"table": name, "ESPL s": own} | {
            label: timed(functools.partial(builders[label](X).fit, X, y), runs=3) / own
            for label in ("CatBoost", "LightGBM", "forest")
            if label in builders
        }

    rows = (row(*table) for table in data.frames(options))
    return with_summary(rows, geometric_mean=geometric_mean, least=min)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (means, each, ablation, speed)}
    main(__doc__, sections, functools.partial(ESPLClassifier().fit, *data.clusters(2000, 4)))
