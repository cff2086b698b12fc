"""Whatever an estimator is given, the result is a sound model or a clear error."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from splkit import (
    SVC,
    ESPLClassifier,
    LapRLSClassifier,
    MKDPDClassifier,
    SPLClassifier,
    find_label_issues,
)
from tests.data.forms import NAMED, tables
from tests.estimator.estimators import SUPERVISED, each_estimator, each_tabular
from tests.fuzz import odd
from tests.strategies import blobs

SIZES = [1, 0.01, 100, 1e-9, 1e9, 1e-300, 1e300]
SELF_PACED = {
    "estimator": [SVC(kernel="linear"), SVC(kernel="poly")],
    "regularizer": ["hard", "linear", "logarithmic", "mixture"],
    "balance": [0, 1],
    "C": SIZES,
    "gamma": SIZES,
    "scaling": ["standard", None],
    "n_stages": [0, 1],
    "pace": ["per_class"],
    "random_state": [1, np.random.RandomState(0)],
}
MANIFOLD = {
    "out_of_sample": ["semilearn", "relearn"],
    "class_prior": [[1, 1], [1e-300, 1], {0: 1, 1: 3}],
    "metric": ["euclidean", "cosine"],
    "scale": [True, False],
    "n_neighbors": [1, 2, 1000],
    "gamma_ambient": SIZES,
    "gamma_intrinsic": [0, *SIZES],
    "solver": ["dense", "sparse"],
    "unlabeled": [None, 0, "a"],
}
OPTIONS = {
    SVC: {
        "C": [*SIZES, np.inf],
        "kernel": ["linear", "poly", "sigmoid", "precomputed"],
        "degree": [0, 1, 50],
        "gamma": ["auto", 0, *SIZES],
        "coef0": [-1, 100],
        "shrinking": [False],
        "probability": [True],
        "tol": SIZES,
        "cache_size": SIZES,
        "class_weight": ["balanced", {0: 0}, {1: 1e300}],
        "max_iter": [0, 1],
        "decision_function_shape": ["ovr"],
        "break_ties": [True],
        "random_state": [1],
        "warm_start": [True],
    },
    SPLClassifier: SELF_PACED,
    ESPLClassifier: SELF_PACED
    | {
        "final_estimator": [SVC(), SVC(probability=True)],
        "stack_method": ["labels"],
        "n_folds": [None, 2, 50],
    },
    LapRLSClassifier: MANIFOLD | {"sigma": SIZES},
    MKDPDClassifier: MANIFOLD
    | {
        "density": ["count"],
        "density_neighbors": [1, 1000],
        "width": SIZES,
        "penalty": ["stretching"],
        "smoothing": SIZES,
    },
}

shapes = st.tuples(st.sampled_from([12, 1, 2, 3, 5, 40, 150]), st.sampled_from([2, 1, 5, 40, 600]))


@pytest.fixture(autouse=True, scope="module")
def _give_up_early():
    """A hopeless dual would take seconds, and ESPL solves dozens."""
    with mock.patch("splkit.svm.solver._PATIENCE", 5):
        yield


def assert_sound(model, queries):
    predicted, scores = model.predict(queries), model.decision_function(queries)
    assert (scores < np.inf).all()  # A class with no weight scores minus infinity.
    assert len(predicted) == len(scores)
    winners = 1 * (scores > 0) if scores.ndim == 1 else scores.argmax(axis=1)
    assert (model.classes_[winners] == predicted).all()
    if hasattr(model, "predict_proba"):
        proba = model.predict_proba(queries)
        assert (proba >= 0).all()
        assert_allclose(proba.sum(axis=1), 1)
        assert (proba[np.arange(len(proba)), winners] == proba.max(axis=1)).all()


@each_estimator
@given(shapes, st.data())
def test_an_estimator_is_sound_or_refuses(kind, shape, data):
    settings = data.draw(odd.settings_from(OPTIONS[kind] | {"n_jobs": [1, 3, -1, -99]}))
    X, y = data.draw(odd.matrices(*shape)), data.draw(odd.labels(shape[0], kind not in SUPERVISED))
    weights = [data.draw(odd.weights(shape[0]))] if kind in SUPERVISED else []
    queries = data.draw(odd.matrices(4, shape[1]))
    model = kind(**settings)
    with odd.works_or_is_refused():
        model.fit(X, y, *weights)
    if hasattr(model, "classes_"):
        with odd.works():
            assert_sound(model, X)
            assert 0 <= model.score(X, y, *weights) <= 1
        with odd.works_or_is_refused():
            assert_sound(model, queries)


@each_tabular
@given(tables(), st.data())
def test_any_table_of_distinct_rows_gives_a_sound_model(kind, columns, data):
    columns = {name: values * 2 for name, values in columns.items()}
    columns["x"] = list(range(len(columns["x"])))
    form, other = (data.draw(st.sampled_from(list(NAMED.values()))) for _ in range(2))
    with odd.works():
        model = kind().fit(form(columns), np.arange(len(columns["x"])) % 2)
        assert_sound(model, other(columns))
        assert_sound(model, dict.fromkeys(columns))
    with odd.works_or_is_refused():
        assert_sound(model, {name: data.draw(odd.junk) for name in columns})


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in OPTIONS for name in kind().get_params()]
)
def test_junk_in_any_parameter_is_harmless_or_refused(kind, name):
    X, y = blobs(12, 2, 3)
    for value in [getattr(kind(), name), *odd.JUNK]:
        with odd.works_or_is_refused(least_share=0):
            assert_sound(kind(**{name: value}).fit(X, y), X)


@given(shapes, st.data())
def test_label_issues_are_sound_or_refused(shape, data):
    settings = data.draw(odd.settings_from({"threshold": [0, 1], "classifier": [None]}))
    X, y = data.draw(odd.matrices(*shape)), data.draw(odd.labels(shape[0]))
    weights = data.draw(odd.weights(shape[0]))
    with odd.works_or_is_refused():
        issues = find_label_issues(X, y, weights, **{"threshold": 0} | settings)
        assert ((issues["probability"] >= 0) & (issues["probability"] <= 1)).all()
        listed = issues["probability"] > 0
        assert (issues["given_label"] != issues["suggested_label"])[listed].all()
