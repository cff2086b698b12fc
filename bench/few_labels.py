"""Errors and times of MKDPD beside other learners from few labels, and of its neighbour search."""

import argparse
import functools
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from bench import data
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
from bench.hidden_labels import draws, error, keep_labels, moons
from splkit.geometry import nearest_neighbors
from splkit.geometry.scaling import column_scales
from splkit.semi_supervised import LapRLSClassifier, MKDPDClassifier

SPREADING, SVC = peer("sklearn.semi_supervised", "LabelSpreading"), peer("sklearn.svm", "SVC")
LABELS_PER_CLASS = (1, 3, 5, 10)
ROWS, NEW_ROWS, SMALLEST_CLASS = 2500, 1000, 20
PEERS = ("Spreading", "SVC", "Laplace", "reweighted", "Poisson")
# The graph was designed while looking at these. The members' weights were tuned on all the sets.
SEEN = (
    *("coil20", "g50c", "isolet1", "mnist", "two_moons", "usps", "usps_imbalanced", "yaleb"),
    *("banana", "ijcnn1", "letter", "magic", "phoneme", "satimage", "shuttle", "spambase"),
)

Learner = Callable[[np.ndarray], np.ndarray]


def sets(options: argparse.Namespace) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    folders = ("ssl", "svm") if options.data else ("ssl",)
    return itertools.chain.from_iterable(data.tables(options, folder) for folder in folders)


def split(X: np.ndarray, y: np.ndarray, n_rows: int, n_new: int = 0) -> tuple[np.ndarray, ...]:
    """Return training and new rows, without repeats (which break the peers) or tiny classes."""
    X, y = X[: n_rows + n_new], y[: n_rows + n_new]
    first = np.sort(np.unique(X, axis=0, return_index=True)[1])
    training = first < len(y) * n_rows / (n_rows + n_new)
    common = np.bincount(y[first[training]], minlength=y.max() + 1) >= SMALLEST_CLASS
    codes, kept = np.cumsum(common)[y] - 1, common[y[first]]
    old, new = first[training & kept], first[~training & kept]
    return X[old], codes[old], X[new], codes[new]


def scaled(X: np.ndarray) -> np.ndarray:
    """Give the peers the scaling that MKDPD gives itself."""
    scales = column_scales(X, "auto")
    return X if scales is None else X / scales


def spreading(n_neighbors: int = 7) -> object:
    return SPREADING("knn", n_neighbors=n_neighbors, alpha=0.99, max_iter=100_000, n_jobs=-1)


def graph_learners(X: np.ndarray, prior: np.ndarray) -> dict[str, Learner]:
    """Return GraphLearning's learners on its usual 10-neighbour graph, if it is installed."""
    ssl, weights = peer("graphlearning", "ssl"), peer("graphlearning", "weightmatrix")
    if ssl is None:
        return {}
    from scipy.sparse import eye

    distances, index = nearest_neighbors(X, 11, queries=X)
    # A faint chain through the rows: on a graph in pieces, reweighting never returns.
    chain = 1e-7 * eye(len(X), k=1)
    W = (weights.knn(None, 10, knn_data=(index, distances)) + chain + chain.T).tocsr()
    # Shares of whole rows: MBO would spend seconds chasing any others.
    prior = np.diff(np.round(np.cumsum(prior) * len(X)), prepend=0) / len(X)
    models = {
        "Laplace": ssl.laplace(W),
        "reweighted": ssl.laplace(W, reweighting="poisson"),
        "Poisson": ssl.poisson(W, solver="gradient_descent"),
        "MBO": ssl.poisson_mbo(W, prior, solver="gradient_descent"),
    }

    def learn(model: object, partial: np.ndarray) -> np.ndarray:
        return model.fit_predict(np.flatnonzero(partial >= 0), partial[partial >= 0])

    return {name: functools.partial(learn, model) for name, model in models.items()}


def peers(X: np.ndarray, n_classes: int) -> dict[str, Learner]:
    """Return the peers that are installed. Like MKDPD, none is told the classes' sizes."""
    learners = graph_learners(X, np.full(n_classes, 1 / n_classes))
    if SVC is not None:
        learners["Spreading"] = lambda partial: spreading(10).fit(X, partial).transduction_
        learners["SVC"] = lambda partial: (
            SVC(C=10).fit(X[partial >= 0], partial[partial >= 0]).predict(X)
        )
    return learners


def mean_error(learn: Learner | None, y: np.ndarray, trials: list[np.ndarray]) -> float | None:
    if learn is None:
        return None
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return float(np.mean([error(learn(partial), y, partial) for partial in trials]))


def ours(model: MKDPDClassifier, X: np.ndarray, y: np.ndarray) -> Learner:
    model.fit(X, keep_labels(y, 1))
    return lambda partial: model.relabel(partial).transduction_


def against_peers(options: argparse.Namespace, seen: bool) -> Iterable[Row]:
    def row(name: str, X: np.ndarray, y: np.ndarray, X_new: np.ndarray, y_new: np.ndarray) -> Row:
        # With two classes, a draw has few labels in all, and its error varies far more.
        trials, model = draws(y, LABELS_PER_CLASS, 12 if y.max() == 1 else 3), MKDPDClassifier()
        errors = {"set": name, "MKDPD": mean_error(ours(model, X, y), y, trials)}
        errors["new rows"] = float(
            np.mean([error(model.relabel(each).predict(X_new), y_new) for each in trials])
        )
        learners = peers(scaled(X), y.max() + 1)
        return errors | {each: mean_error(learners.get(each), y, trials) for each in PEERS}

    chosen = (each for each in sets(options) if (each[0] in SEEN) == seen)
    rows = (row(name, *split(X, y, ROWS, NEW_ROWS)) for name, X, y in chosen)
    last = None
    for last in with_summary(rows, mean=np.mean):
        yield last
    if last:
        ratios = {name: last[name] and last["MKDPD"] / last[name] for name in PEERS}
        yield {"set": "MKDPD's mean over theirs", "MKDPD": "", "new rows": ""} | ratios


def seen(options: argparse.Namespace) -> Iterable[Row]:
    """Error % at 1, 3, 5 and 10 labels per class, on the sets that the graph was designed on."""
    return against_peers(options, seen=True)


def unseen(options: argparse.Namespace) -> Iterable[Row]:
    """Error % at 1, 3, 5 and 10 labels per class, on the other sets."""
    return against_peers(options, seen=False)


def many(options: argparse.Namespace) -> Iterable[Row]:
    """Error % on half of 4,000 rows, given a random 100, 400 or 1,500 labels in the other half."""

    def row(name: str, X: np.ndarray, y: np.ndarray, *_: np.ndarray) -> Row:
        learners = {"MKDPD": ours(MKDPDClassifier(), X, y)} | peers(scaled(X), y.max() + 1)
        last, errors = slice(len(y) // 2, None), {"set": name}
        for count, label in itertools.product((100, 400, 1500), ("MKDPD", "SVC")):
            learn, partial = learners.get(label), np.where(np.arange(len(y)) < count, y, -1)
            errors[f"{label} {count}"] = learn and error(learn(partial)[last], y[last])
        return errors

    rows = (row(name, *split(X, y, 4000)) for name, X, y in sets(options) if len(y) >= 4000)
    return with_summary(rows, mean=np.mean)


def priors(options: argparse.Namespace) -> Iterable[Row]:
    """Error % beside PoissonMBO, which is slow, so on one draw; "told" knows the classes' sizes."""

    def row(name: str, X: np.ndarray, y: np.ndarray, *_: np.ndarray) -> Row:
        trials, shares = draws(y, LABELS_PER_CLASS, 1), np.bincount(y) / len(y)
        learners = {
            "MKDPD": ours(MKDPDClassifier(), X, y),
            "MBO": peers(scaled(X), len(shares)).get("MBO"),
            "MKDPD told": ours(MKDPDClassifier(class_prior=shares), X, y),
            "MBO told": graph_learners(scaled(X), shares).get("MBO"),
        }
        return {"set": name} | {key: mean_error(each, y, trials) for key, each in learners.items()}

    rows = (row(name, *split(X, y, ROWS, NEW_ROWS)) for name, X, y in sets(options))
    return with_summary(rows, mean=np.mean)


def solvers(options: argparse.Namespace) -> Iterable[Row]:
    """Error % of LapRLS's analytic and large-data solvers, on 5,000 rows."""

    def row(name: str, X: np.ndarray, y: np.ndarray, *_: np.ndarray) -> Row:
        trials = draws(y, LABELS_PER_CLASS, 2)
        return {"set": name} | {
            solver: mean_error(ours(LapRLSClassifier(solver=solver), X, y), y, trials)
            for solver in ("dense", "sparse")
        }

    rows = (row(name, *split(X, y, 5000)) for name, X, y in sets(options) if len(y) >= 5000)
    return with_summary(rows, mean=np.mean)


def neighbors(options: argparse.Namespace) -> Iterable[Row]:
    """Seconds for every row's 20 exact neighbours, and the fastest peer's time over ours."""
    flat, tree = peer("faiss", "IndexFlatL2"), peer("scipy.spatial", "cKDTree")
    sklearn = peer("sklearn.neighbors", "NearestNeighbors")

    def with_faiss(X: np.ndarray) -> None:
        index = flat(X.shape[1])
        index.add(X)
        index.search(X, 21)

    def row(name: str, X: np.ndarray) -> Row:
        single = X.astype(np.float32)
        times = {
            "faiss": flat and timed(lambda: with_faiss(single)),
            "sklearn": sklearn
            and timed(lambda: sklearn(n_neighbors=20, n_jobs=-1).fit(X).kneighbors()),
            # Beyond a few dozen features a k-d tree takes minutes.
            "cKDTree": timed(lambda: tree(X).query(X, 21, workers=-1))
            if tree and X.shape[1] <= 32
            else None,
        }
        seconds = timed(lambda: nearest_neighbors(X, 20))
        fastest = min(filter(None, times.values()), default=None)
        label = "{} {}x{}".format(name, *X.shape)
        return {"set": label, "splkit": seconds} | times | {"x": ratio(fastest, seconds)}

    named = ("usps", "mnist", "letter", "shuttle")
    chosen = (
        each for each in sets(options) if options.sets or not options.data or each[0] in named
    )
    rows = (row(name, X[:20_000] if X.shape[1] > 100 else X) for name, X, _ in chosen)
    return with_summary(rows, geometric_mean=geometric_mean, least=min)


def speed(options: argparse.Namespace) -> Iterable[Row]:
    """Seconds for a whole fit at 5 labels per class; "x" is LabelSpreading's time over ours."""

    def row(name: str, X: np.ndarray, y: np.ndarray) -> Row:
        partial, model, Z = keep_labels(y, 5), MKDPDClassifier(), scaled(X)
        seconds = timed(lambda: model.fit(X, partial), runs=3)
        others = itertools.cycle(draws(y, [5], 2)[::-1])  # The same rows again would cost less.
        theirs = SPREADING and timed(lambda: spreading().fit(Z, partial), runs=3)
        return {
            "set": "{} {}x{}".format(name, *X.shape),
            "fit": seconds,
            "relabel": timed(lambda: model.relabel(next(others)), runs=3),
            "Spreading": theirs,
            "x": ratio(theirs, seconds),
        }

    for name, X, y in sets(options):
        yield from (row(name, X[:n], y[:n]) for n in (5000, 20_000) if len(y) >= n)


def scaling(_: argparse.Namespace) -> Iterable[Row]:
    """Seconds and peak memory of a fit to two moons bent into 16 columns; error % of 5 draws."""
    for kind, per_class in itertools.product((MKDPDClassifier, LapRLSClassifier), (5, 2500)):
        for n_rows in (20_000, 200_000):
            X, y = moons(n_rows, 16)
            model, partial = kind(), keep_labels(y, per_class)
            seconds = timed(functools.partial(model.fit, X, partial), runs=3)
            memory = in_fresh_process(
                "from bench.hidden_labels import keep_labels, moons\n"
                f"from {kind.__module__} import {kind.__name__} as Model\n"
                f"X, y = moons({n_rows}, 16); Model().fit(X, keep_labels(y, {per_class}))"
            )
            yield {
                "model": kind.__name__,
                "rows": n_rows,
                "labels": 2 * per_class,
                "seconds": seconds,
                "peak MB": memory["peak MB"],
                "error %": mean_error(ours(model, X, y), y, draws(y, [per_class], 5)),
            }


def warm_up() -> None:
    X, y = moons(1200, 16)
    MKDPDClassifier().fit(X, keep_labels(y, 5)).predict(X)


if __name__ == "__main__":
    # Once faiss has run, scikit-learn's search takes twice as long, so that section is last.
    sections = (seen, unseen, many, priors, solvers, speed, scaling, neighbors)
    main(__doc__, {section.__name__: section for section in sections}, warm_up)
