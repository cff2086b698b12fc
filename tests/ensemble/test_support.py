"""Rows far from the training data lose confidence first, and their class only much farther out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from splkit import ESPLClassifier, LapRLSClassifier, MKDPDClassifier, load, save
from splkit._estimator.numerics import softmax
from splkit._estimator.sparse import Csr
from splkit._jit.threads import Team
from splkit.ensemble.support import Support
from tests.estimator.estimators import labels_for
from tests.semi_supervised.datasets import word_counts
from tests.strategies import blobs

each_learner = pytest.mark.parametrize("kind", [MKDPDClassifier, LapRLSClassifier, ESPLClassifier])
SHARES = np.array([0.9, 0.09, 0.01])


@each_learner
@pytest.mark.parametrize("n_ones", [100, 20])
def test_a_row_beyond_a_class_on_a_line_keeps_that_class(kind, n_ones):
    y = np.random.default_rng(0).permutation(np.repeat([0, 1], [100, n_ones]))
    X = y[:, None] + 0.1 * np.random.default_rng(0).normal(size=(len(y), 1))
    model = kind().fit(X, labels_for(kind, y))
    assert_array_equal(model.predict([[-1], [2]]), [0, 1])
    inside, beyond, remote = model.predict_proba([[1], [2], [1000]])[:, 1]
    assert 0.55 < beyond < min(inside, 0.9)
    assert remote == pytest.approx(y.mean(), abs=0.1)


@each_learner
def test_rows_scaled_by_three_keep_the_models_classes(kind, monkeypatch):
    X, y = blobs(400, 3, 3, separation=3)
    X, y = (each[(y == 0) | (np.arange(400) < 150)] for each in (X, y))
    model = kind().fit(X[::2], labels_for(kind, y[::2]))
    predicted, chances = model.predict(3 * X), model.predict_proba(3 * X)
    monkeypatch.setattr(Support, "faded", lambda _, logits, *rest: logits)
    assert_array_equal(predicted, model.predict(3 * X))
    assert_array_equal(predicted, chances.argmax(axis=1))
    assert chances.max(axis=1).mean() < model.predict_proba(3 * X).max(axis=1).mean() - 0.05


@pytest.mark.parametrize("form", [np.asarray, lambda X: Csr.from_scipy(sparse.csr_array(X))])
def test_confidence_falls_without_a_jump_on_the_way_out(form):
    X = np.random.default_rng(0).normal(size=(300, 20))
    support, steps = Support.fit(form(X), None, Team()), np.geomspace(1, 100, 2000)
    logits = np.tile([0.0, 1.0, 4.0], (len(steps), 1))
    chances = softmax(support.faded(logits, SHARES, form(np.outer(steps, X[0])), Team()))
    assert_allclose(chances[[0, -1]], [softmax(logits)[0], SHARES])
    assert (chances[steps < 8].argmax(axis=1) == 2).all()
    assert chances[steps > 8, 2].max() < 0.75
    assert np.abs(np.diff(chances, axis=0)).max() < 0.01


def test_unfamiliar_rows_on_either_side_of_a_boundary_get_like_probabilities():
    X = np.random.default_rng(0).normal(size=(300, 20))
    logits = np.array([[1e-6, 0, -3], [0, 1e-6, -3]])
    faded = Support.fit(X, None, Team()).faded(logits, SHARES, 5 * X[[0, 0]], Team())
    assert_array_equal(faded.argmax(axis=1), [0, 1])
    assert_allclose(*softmax(faded), atol=1e-6)


def test_a_stack_of_logits_fades_as_each_does_alone():
    X, stack = (np.random.default_rng(0).normal(size=shape) for shape in ((50, 2), (4, 50, 3)))
    support = Support.fit(X, None, Team())
    alone = [support.faded(logits, SHARES, 5 * X, Team()) for logits in stack]
    assert_array_equal(support.faded(stack, SHARES, 5 * X, Team()), alone)


@pytest.mark.parametrize("kind", [MKDPDClassifier, LapRLSClassifier])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("nothing", [0, np.nan])
def test_an_empty_row_gets_the_classes_shares(kind, form, nothing):
    X, y = word_counts(200)
    model = kind().fit(form(X), labels_for(kind, y))
    chances = model.predict_proba(form(np.vstack([np.full(X.shape[1], nothing), X[0]])))
    assert_allclose(chances[0], model.class_prior_)
    assert_allclose(chances[1], model.label_distributions_[0])


@pytest.mark.parametrize("kind", [MKDPDClassifier, LapRLSClassifier])
@pytest.mark.parametrize("way", ["unlearn", "relearn"])
def test_empty_training_rows_get_the_shares_until_one_has_a_label(kind, way, tmp_path):
    X, y = word_counts(200)
    X[-20:], partial = 0, labels_for(kind, y)
    save(kind(out_of_sample=way).fit(X, partial), tmp_path / "model")
    model = load(tmp_path / "model")
    assert_allclose(model.label_distributions_[-1], model.class_prior_)
    assert_allclose(model.predict_proba(X[-1:])[0], model.class_prior_)
    partial[-1] = rarest = model.class_prior_.argmin()
    assert model.relabel(partial).predict(X[-1:]) == rarest


@pytest.mark.parametrize("kind", [MKDPDClassifier, LapRLSClassifier])
def test_empty_rows_that_have_a_label_keep_it(kind):
    X, y = word_counts(200)
    X[y == 2] = 0
    assert kind().fit(X, labels_for(kind, y)).predict_proba(X[y == 2])[0, 2] > 0.5


def test_a_given_graph_places_empty_rows():
    X, y = word_counts(90)
    X[60:] = 0
    found = MKDPDClassifier().fit_predict(X, labels_for(MKDPDClassifier, y), y[:, None] == y)
    assert_array_equal(found, y)


def test_among_few_columns_a_row_of_zeros_is_a_point_and_a_row_of_gaps_is_not():
    X, y = blobs(200, 3, 3, separation=8)
    model = MKDPDClassifier().fit(X - X[y == 1].mean(axis=0), labels_for(MKDPDClassifier, y))
    zeros, gaps = model.predict_proba([[0, 0, 0], [None, None, None]])
    assert zeros[1] > 0.9
    assert_allclose(gaps, model.class_prior_)
