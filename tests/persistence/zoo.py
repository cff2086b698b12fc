"""Small fitted models that between them use every field of the format, and what they do."""

import copy
import functools
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from splkit import SVC, ESPLClassifier, LapRLSClassifier, MKDPDClassifier, SPLClassifier
from splkit.exceptions import ConvergenceWarning
from splkit.self_paced import AdaptiveMixtureWeighting, HardWeighting, LogarithmicWeighting
from tests.strategies import blobs

X, y = blobs(48, 4, 3)
NAMES = np.array(["10", "2", "żółw"])[y]
FEW = np.where(np.arange(len(y)) < 12, y, -1)
FRAME = pd.DataFrame(X, columns=["a", "größe", "3", ""])
TABLE = pd.DataFrame(
    {
        "amount": np.where(np.arange(48) % 7, X[:, 0], np.nan),
        ("code", 1): np.array(["02139", "żółw", None])[(y + (X[:, 3] > 1)) % 3],
        2: X[:, 1] > 0,
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta((200 * X[:, 2]).round(), "D"),
        "note": [f"note {row}" for row in range(48)],
    }
)
MIXED_UNITS = X * [1, 100, 0.01, 1]
NARROW = sparse.csr_matrix(np.where(X > 0, X, 0).astype(np.float32))
WIDE = sparse.hstack([NARROW, sparse.eye(len(X), 800)], format="csr")
PIXELS = blobs(48, 40, 3)[0]
GRAPH = np.exp(-((X[:, None] - X) ** 2).sum(axis=2)) * (y[:, None] != 2 - y)
NO_CLASS_1 = {"sample_weight": (y != 1) * 1.5}
INNER = ESPLClassifier(n_stages=1, C=1.0, gamma=0.3)

CASES = {
    "svc": (SVC(probability=True, class_weight={"10": 2, "żółw": 0.5}), FRAME, NAMES),
    "svc-binary": (SVC(np.inf, probability=True, warm_start=True), X, y == 0),
    "svc-linear": (SVC(kernel="linear", class_weight={0: 3, np.int8(2): 2.0}), X + 50, y),
    "svc-poly": (SVC(kernel="poly", coef0=1, decision_function_shape="ovo"), X, y),
    "svc-sigmoid": (SVC(kernel="sigmoid", gamma=np.float32(0.1), break_ties=False), X, y),
    "svc-precomputed": (SVC(kernel="precomputed", probability=True), X @ X.T, y),
    "svc-narrow": (SVC(), sparse.coo_array(NARROW), y),
    "svc-narrow-linear": (SVC(kernel="linear"), NARROW, y),
    "svc-wide": (SVC(), WIDE, y),
    "svc-wide-linear": (SVC(kernel="linear"), WIDE, y),
    "svc-weightless-class": (SVC(probability=True), X, y, NO_CLASS_1),
    "svc-no-support": (SVC(max_iter=0), WIDE, y),
    "svc-generator": (SVC(probability=True, random_state=np.random.default_rng(3)), X, y),
    "spl": (SPLClassifier(regularizer=HardWeighting(), n_stages=2), FRAME, NAMES),
    "spl-one-stage": (SPLClassifier(n_stages=0, scaling=None), X, y == 0),
    "spl-nested": (SPLClassifier(INNER, LogarithmicWeighting(0.3), n_stages=1), X, NAMES),
    "espl": (ESPLClassifier(random_state=np.random.RandomState(1)), np.c_[X, 0 * y], NAMES),
    "espl-table": (
        ESPLClassifier(n_stages=1, unlabeled="?"),
        TABLE,
        np.where(np.arange(48) % 8, NAMES, "?"),
    ),
    "espl-wide": (ESPLClassifier(n_stages=2), WIDE, y),
    "spl-half-scaled": (SPLClassifier(n_stages=1), WIDE[:, :600], y),
    "espl-weightless-class": (ESPLClassifier(n_stages=2), X, y, NO_CLASS_1),
    "espl-paper": (ESPLClassifier.paper(n_stages=2), X, NAMES),
    "espl-linear": (ESPLClassifier(SVC(kernel="linear"), AdaptiveMixtureWeighting(3)), PIXELS, y),
    "espl-nested": (ESPLClassifier(INNER, n_stages=1, final_estimator=INNER), X, y == 0),
    "espl-stacked": (ESPLClassifier(n_stages=1, final_estimator=LapRLSClassifier()), X, y),
    "laprls": (LapRLSClassifier(class_prior=np.array([1, 2, 1]), metric="cosine"), FRAME, FEW),
    "laprls-graph": (LapRLSClassifier(sigma=2), 0 * X, FEW, {"graph": GRAPH}),
    "mkdpd": (MKDPDClassifier(class_prior={0: 1, 1: 2, 2: 1}), MIXED_UNITS, FEW),
    "mkdpd-table": (MKDPDClassifier(), TABLE, FEW),
    "mkdpd-pixels": (MKDPDClassifier(unlabeled=np.nan), PIXELS, np.where(FEW < 0, np.nan, y)),
    "mkdpd-repeats": (MKDPDClassifier(solver="sparse", class_prior=(1, 1, 2)), X.round(), FEW),
    "mkdpd-paper": (MKDPDClassifier.paper(unlabeled="?"), X, np.where(FEW < 0, "?", NAMES)),
    "mkdpd-sparse": (
        MKDPDClassifier(),
        sparse.hstack([X, sparse.eye(len(X), 600)], format="csr"),
        FEW,
        {"sample_weight": 1.0 + y, "groups": np.arange(len(X)) // 2},
    ),
    "mkdpd-graph": (MKDPDClassifier(), X, FEW, {"graph": sparse.csr_array(GRAPH)}),
}


class Specimen(NamedTuple):
    model: Any
    queries: Any


@functools.cache
def specimen(name):
    """Return a fitted model, which no test may change, and both its own rows and new ones."""
    model, rows, labels, *options = CASES[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = copy.deepcopy(model).fit(rows, labels, **dict(*options))
    if rows is TABLE:
        return Specimen(model, pd.concat([rows, rows.assign(amount=np.nan).iloc[:, ::-1]]))
    if sparse.issparse(rows):
        return Specimen(model, sparse.vstack([rows, 0.9 * rows]))
    return Specimen(model, np.vstack([rows, 0.9 * rows]))


def behaviour(model, queries):
    """Return every way in which a model can predict, by name."""
    if not hasattr(model, "relabel"):
        return predictions(model, queries)
    ways = [way for way in model._WAYS_OUT_OF_SAMPLE if way != "relearn" or not model._own_graph]
    return {
        f"{way} {name}": result
        for way in ways
        for name, result in predictions(
            copy.copy(model).set_params(out_of_sample=way), queries
        ).items()
    }


def predictions(model, queries):
    names = ("predict", "decision_function", "predict_proba", "staged_predict")
    return {
        name: np.array([*getattr(model, name)(queries)]) for name in names if hasattr(model, name)
    }


def public_state(model):
    """Return the parameters and the public fitted attributes."""
    names = [name for name in dir(model) if name[0] != "_" and name[-1] == "_"]
    return model.get_params(deep=False) | {
        name: getattr(model, name) for name in names if hasattr(model, name)
    }
