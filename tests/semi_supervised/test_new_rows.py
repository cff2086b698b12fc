"""Unlearning, semilearning and relearning."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from splkit.semi_supervised import LapRLSClassifier, MKDPDClassifier
from tests.semi_supervised import oracles
from tests.semi_supervised.datasets import hide, moons
from tests.strategies import blobs

either_solver = pytest.mark.parametrize("solver", ["dense", "sparse"])


@either_solver
@pytest.mark.parametrize("make", [MKDPDClassifier, MKDPDClassifier.paper])
@pytest.mark.parametrize("way", ["unlearn", "semilearn", "relearn"])
def test_every_way_labels_new_rows_and_leaves_the_model_alone(way, make, solver):
    X, y = moons(600)
    model = make(out_of_sample=way, solver=solver).fit(X[:400], hide(y[:400], 10))
    before = pickle.dumps(model)
    assert model.score(X[400:], y[400:]) > 0.97
    assert model.predict(X[400:401]) == y[400]
    assert pickle.dumps(model) == before


@either_solver
def test_unlearning_treats_each_row_alone_and_agrees_with_the_transduction(solver):
    X, y = blobs(400, 40, 3)
    model = MKDPDClassifier(solver=solver).fit(X[:300], hide(y[:300], 5))
    assert_array_equal(model.predict_proba(X)[350:353], model.predict_proba(X[350:353]))
    assert_allclose(model.predict_proba(X[:300]), model.label_distributions_)


@either_solver
@pytest.mark.parametrize("kind", [MKDPDClassifier, LapRLSClassifier])
def test_relearning_is_a_fit_with_the_new_rows_unlabelled(kind, solver):
    X, y = blobs(300, 5, 3)
    partial = np.append(hide(y[:200], 4), np.full(100, -1))
    model = kind(out_of_sample="relearn", solver=solver).fit(X[:200], partial[:200])
    whole = kind(solver=solver).fit(X, partial)
    assert_array_equal(model.predict_proba(X[200:]), whole.label_distributions_[200:])


def test_the_papers_semilearning_keeps_the_scores_and_recounts_the_neighbours():
    X, y = blobs(150, 3, 3)
    model = MKDPDClassifier.paper().fit(X[:100], hide(y[:100], 3))
    known, guesses = np.split(model.decision_function(X), [100])
    A = oracles.neighbor_lists(X, 6)[0] * oracles.gaussians(X, X, oracles.paper_widths(X)).T
    W = (A + A.T)[100:]
    mass = np.diag(W.sum(axis=1))
    expected = np.linalg.solve(1.03 * mass - W[:, 100:], W[:, :100] @ known + 0.03 * mass @ guesses)
    model.set_params(out_of_sample="semilearn")
    assert_allclose(model.decision_function(X[100:]), expected, atol=1e-3)


@pytest.mark.parametrize("make", [MKDPDClassifier, MKDPDClassifier.paper])
def test_semilearning_gains_from_a_batch_larger_than_the_training_set(make):
    X, y = load_digits(return_X_y=True)
    model, gains = make(), []
    for seed in range(3):
        model.set_params(out_of_sample="unlearn").fit(X[:300], hide(y[:300], 3, seed))
        alone = model.score(X[300:], y[300:])
        gains.append(model.set_params(out_of_sample="semilearn").score(X[300:], y[300:]) - alone)
    assert np.mean(gains) > 0.01
