"""Inputs on which other tools fail without a word, in every estimator that they can reach.

Those that only one family can meet are beside that family's tests.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris, load_wine

from splkit import SVC, ESPLClassifier, SPLClassifier, find_label_issues
from splkit.exceptions import ConvergenceWarning
from tests.estimator.estimators import (
    ALL,
    AT_CHANCE,
    SUPERVISED,
    each_estimator,
    each_supervised,
    labels_for,
)
from tests.strategies import blobs

IRIS = load_iris(return_X_y=True)
WEIGHTS = np.random.default_rng(0).integers(4, size=150)

each_self_paced = pytest.mark.parametrize("kind", [SPLClassifier, ESPLClassifier])


def with_probabilities(kind):
    return SVC(probability=True) if kind is SVC else kind()


def assert_outputs_agree(model, X):
    scores, predicted = model.decision_function(X), model.predict(X)
    assert np.isfinite(scores).all()
    assert_array_equal(scores.argmax(axis=1) if scores.ndim == 2 else scores > 0, predicted)
    if not isinstance(model, SPLClassifier):
        proba = model.predict_proba(X)
        assert_allclose(proba.sum(axis=1), 1)
        assert_array_equal(proba.argmax(axis=1), predicted)


@each_supervised
@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_weighted_zero_stays_in_classes_and_is_never_predicted(kind, absent):
    X, y = IRIS
    model = with_probabilities(kind).fit(X, y, y != absent)
    assert model.classes_.tolist() == [0, 1, 2]
    assert_array_equal(model.predict(X), kind().fit(X[y != absent], y[y != absent]).predict(X))
    assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))
    if kind is not SPLClassifier:
        assert not model.predict_proba(X)[:, absent].any()


def test_support_names_the_callers_rows_under_weights():
    X, y = IRIS
    model = SVC(kernel="linear").fit(X, y, WEIGHTS)
    assert_array_equal(X[model.support_], model.support_vectors_)
    assert WEIGHTS[model.support_].all()
    assert SVC(kernel="precomputed").fit(X @ X.T, y, WEIGHTS).score(X @ X.T, y) > 0.96


@each_self_paced
def test_stages_name_the_callers_rows_under_weights(kind):
    assert_array_equal(kind().fit(*IRIS, WEIGHTS).stages_[0].selected, np.flatnonzero(WEIGHTS))


def test_label_issues_name_the_callers_rows_under_weights():
    X, y = IRIS
    wrong = [np.flatnonzero(weight == WEIGHTS)[3] for weight in (0, 1, 3)]
    issues = find_label_issues(X, np.where(np.isin(np.arange(150), wrong), 2, y), WEIGHTS)
    assert set(issues["row"][:3]) == set(wrong)


@each_supervised
def test_a_far_row_of_weight_zero_moves_no_statistic(kind):
    X, y = IRIS
    ignoring = kind().fit(np.vstack([X, [1000] * 4]), np.append(y, 0), np.arange(151) < 150)
    assert_array_equal(ignoring.decision_function(X), kind().fit(X, y).decision_function(X))


@each_estimator
@pytest.mark.parametrize("weight", [-1, np.nan])
def test_score_names_the_row_of_a_bad_weight(kind, weight):
    with pytest.raises(ValueError, match="row 7"):
        kind().fit(*IRIS).score(*IRIS, np.where(np.arange(150) == 7, weight, 1))


@each_estimator
@pytest.mark.parametrize("n_classes", [2, 3, 26])
@pytest.mark.filterwarnings(AT_CHANCE)
def test_outputs_agree_with_two_rows_per_class(kind, n_classes):
    X, y = blobs(500, 3, n_classes, separation=1)
    assert_outputs_agree(with_probabilities(kind).fit(X[: 2 * n_classes], y[: 2 * n_classes]), X)


@each_estimator
@pytest.mark.parametrize("scale", [1, 1e-100])
def test_a_query_far_from_all_data_has_sound_outputs(kind, scale):
    X, y = blobs(90, 2, 3)
    far = np.multiply.outer([1e3, 1e30, 1e149], [[1, 0], [-1, 1]]).reshape(-1, 2)
    assert_outputs_agree(with_probabilities(kind).fit(scale * X, labels_for(kind, y)), far)


def test_tied_votes_go_to_the_larger_margin():
    X, y = blobs(520, 3, 26)
    queries = blobs(2000, 3, seed=1)[0]
    model = SVC(decision_function_shape="ovo").fit(X, y)
    decisions, sides = (
        model.decision_function(queries),
        np.eye(26)[np.array(np.triu_indices(26, 1))],
    )
    votes = (decisions >= 0) @ sides[0] + (decisions < 0) @ sides[1]
    margins = np.where(
        votes == votes.max(axis=1)[:, None], decisions @ (sides[0] - sides[1]), -np.inf
    )
    assert (margins.argmax(axis=1) != votes.argmax(axis=1)).sum() > 10
    assert_array_equal(model.predict(queries), margins.argmax(axis=1))


@each_self_paced
def test_among_many_classes_the_first_is_not_favoured(kind):
    X, y = blobs(520, 3, 26)
    queries, settings = blobs(2000, 3, seed=1)[0], {"estimator": SVC(tol=1e-6), "n_stages": 0}
    if kind is ESPLClassifier:
        settings["n_folds"] = None
    forwards, backwards = (kind(**settings).fit(X, each).predict(queries) for each in (y, 25 - y))
    assert np.mean(forwards == 25 - backwards) > 0.999


@each_self_paced
@pytest.mark.filterwarnings(AT_CHANCE)
def test_a_base_svm_on_a_badly_scaled_column_ends_and_names_it(kind, monkeypatch):
    monkeypatch.setattr("splkit.svm.solver._PATIENCE", 50)
    X, y = blobs(60, separation=0.5)
    X[:, 2] *= 1e6
    with pytest.warns(ConvergenceWarning, match="badly scaled column 2"):
        kind(SVC(1e4, kernel="linear"), scaling=None).fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        *(kind() for kind in ALL),
        *(kind(SVC(kernel="poly", gamma=1), scaling=None) for kind in SUPERVISED[1:]),
    ],
    ids=repr,
)
def test_two_rows_that_share_a_large_column_are_told_apart(model):
    X = [[1e5, 1], [1e5, 2]]
    assert model.fit(X, [0, 1]).predict(X).tolist() == [0, 1]


@each_self_paced
def test_mixed_units_score_as_scaled_ones_and_pixels_lose_nothing(kind):
    def score(model, X, y):
        return model.fit(X[::2], y[::2]).score(X[1::2], y[1::2])

    X, y = load_wine(return_X_y=True)
    assert score(kind(), X, y) >= score(SVC(), (X - X.mean(axis=0)) / X.std(axis=0), y) - 0.025
    assert score(SVC(), X, y) < 0.8  # It keeps scikit-learn's meaning.
    pixels = load_digits(return_X_y=True)
    assert score(kind(), *pixels) >= score(SVC(), *pixels) - 0.01


@each_estimator
@pytest.mark.parametrize("scale", [1e-100, 100, 1e100])
def test_kernel_widths_come_from_the_data(kind, scale):
    X, y = blobs(150, 16, 3, separation=5)
    assert kind().fit(scale * X, labels_for(kind, y)).score(scale * X, y) > 0.98


@each_supervised
def test_minus_one_is_an_ordinary_class(kind):
    X, y = blobs(60, separation=4)
    assert_array_equal(kind().fit(X, 2 * y - 1).predict(X), 2 * y - 1)


@each_estimator
def test_fifteen_copies_of_a_row_do_no_harm(kind):
    X, y = blobs(150, n_classes=3, separation=4)
    rows = np.append(np.arange(150), [0] * 14 + [149] * 14)
    once, copied = (kind().fit(X[at], labels_for(kind, y)[at]) for at in (slice(None), rows))
    assert_array_equal(copied.predict(X), once.predict(X))


@each_self_paced
def test_a_clean_minority_survives_every_stage(kind):
    X, y = blobs(4000, separation=1.7)
    X, y = (each[(y == 0) | (np.arange(4000) < 440)] for each in (X, y))
    model = kind().fit(X, y)
    assert min(np.mean(stage.weights[y == 1] > 0) for stage in model.stages_) > 0.8
    assert model.score(X[y == 1], y[y == 1]) >= SVC().fit(X, y).score(X[y == 1], y[y == 1])
