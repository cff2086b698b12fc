"""Inputs on which graph learners commonly fail without a word."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.model_selection import KFold, cross_val_score

from splkit.semi_supervised import LapRLSClassifier, MKDPDClassifier
from splkit.semi_supervised.distances import resembles_text
from tests.semi_supervised.datasets import hide, moons, word_counts
from tests.strategies import blobs


@pytest.fixture(params=["default", "sparse", "LapRLS"])
def model(request):
    if request.param == "LapRLS":
        return LapRLSClassifier()
    return MKDPDClassifier(solver="sparse" if request.param == "sparse" else "auto")


def accuracy(model, X, y, per_class, draws=1):
    fits = (model.fit_predict(X, hide(y, per_class, seed)) for seed in range(draws))
    return np.mean([predicted[: len(y)] == y for predicted in fits])


def test_mixed_units_score_as_scaled_ones_do(model):
    X, y = load_wine(return_X_y=True)
    raw, scaled = (accuracy(model, each, y, 3, 5) for each in (X, X / X.std(axis=0)))
    assert raw > max(0.85, scaled - 0.02)


def test_pixels_are_not_taken_for_mixed_units():
    X, y = load_digits(return_X_y=True)
    as_pixels, as_table = (
        accuracy(MKDPDClassifier(scale=each), X, y, 3, 4) for each in ("auto", True)
    )
    assert as_pixels > max(0.9, as_table)


@pytest.mark.parametrize(("factor", "offset"), [(1e100, 0), (1e-100, 0), (1, 1e8)])
def test_widths_come_from_the_data(model, factor, offset):
    X, y = moons(300)
    assert accuracy(model, X * factor + offset, y, 3) > 0.98


def test_score_skips_unlabelled_rows(model):
    X, y = moons(600)
    assert cross_val_score(model, X, hide(y, 30), cv=KFold(3)).min() > 0.9


@pytest.mark.parametrize("distance", [30, 1e6, 1e140])
def test_a_far_row_gets_the_classes_shares(model, distance):
    X, y = moons(300)
    chances = model.fit(X, hide(y, 3)).predict_proba([[distance, 0], [-distance, 0]])
    assert_allclose(chances, [model.class_prior_] * 2)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_three_predictions_agree_with_two_rows_per_class(model, n_classes):
    X, y = blobs(200, 3, n_classes, separation=1)
    model.fit(X[: 2 * n_classes], y[: 2 * n_classes])
    scores = model.decision_function(X)
    assert_array_equal(model.predict(X), scores > 0 if n_classes == 2 else scores.argmax(axis=1))
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))


@pytest.mark.parametrize("marker", [-1, "-1", "nan", "", None, np.nan, pd.NA])
@pytest.mark.parametrize("container", [list, pd.Series])
def test_class_names_mix_with_any_marker(marker, container):
    X, y = moons(200)
    names = np.array(["cat", "dog"])
    labels = container([marker if code < 0 else str(names[code]) for code in hide(y, 3)])
    model = MKDPDClassifier().fit(X, labels)
    assert_array_equal(model.classes_, names)
    assert np.mean(model.transduction_ == names[y]) > 0.98
    assert model.score(X, labels) == 1


def test_labels_of_minus_and_plus_one_never_lose_a_class(model):
    X, y = moons(200)
    signs = np.where(hide(y, 3) < 0, np.nan, 2 * y - 1)
    with pytest.raises(ValueError, match="pass unlabeled=None"):
        model.fit(X, signs)
    assert model.set_params(unlabeled=None).fit(X, signs).score(X, 2 * y - 1) > 0.98


def test_copies_of_a_row_count_as_one(model):
    X, y = blobs(200, 4, 3)
    partial = hide(y, 3)
    copies = np.append(np.arange(200), np.repeat([partial.argmax(), partial.argmin()], 15))
    once = model.fit(X, partial).label_distributions_
    assert_array_equal(model.fit(X[copies], partial[copies]).label_distributions_, once[copies])


def test_copies_with_different_labels_go_with_the_majority(model):
    X, y = moons(200)
    X, partial = np.vstack([X, [[5, 5]] * 3]), np.append(hide(y, 3), [1, 0, 1])
    assert_array_equal(model.fit(X, partial).predict([[5, 5]]), 1)


@pytest.mark.parametrize(("n_clumps", "size"), [(300, 4), (100, 12), (20, 60)])
def test_clumps_of_near_duplicates_do_no_harm(n_clumps, size):
    X, y = (each[:600] for each in load_digits(return_X_y=True))
    clumps = np.repeat(X[:n_clumps], size, axis=0)
    clumps += 0.02 * np.random.default_rng(0).normal(size=clumps.shape)
    model, draws = MKDPDClassifier(), 5
    clean = accuracy(model, X, y, 2, draws)
    partials = (np.append(hide(y, 2, seed), [-1] * len(clumps)) for seed in range(draws))
    fits = np.array([model.fit_predict(np.vstack([X, clumps]), each) for each in partials])
    assert np.mean(fits[:, :600] == y) > clean - 0.01
    assert_array_equal(fits[:, 600:], np.repeat(fits[:, :n_clumps], size, axis=1))


def test_a_cluster_with_no_label_is_reported_and_follows_the_nearest_data(model):
    X, y = moons(300)
    island = [6, 0] + 0.2 * np.random.default_rng(0).normal(size=(40, 2))
    model.set_params(scale=False).fit(np.vstack([X, island]), np.append(hide(y, 10), [-1] * 40))
    assert_array_equal(np.flatnonzero(model.unreached_), np.arange(300, 340))
    assert np.mean(model.transduction_[:300] == y) > 0.98
    assert_array_equal(model.transduction_[300:], 1)
    assert_array_equal(model.predict(island + 0.01), 1)


@pytest.mark.parametrize("per_class", [1, 5])
@pytest.mark.parametrize("n_columns", [2, 20])
def test_equal_label_counts_do_not_force_equal_classes(per_class, n_columns):
    X, y = blobs(2000, n_columns, separation=3.5)
    kept = (y == 0) | (np.arange(len(y)) < 200)
    assert accuracy(MKDPDClassifier(), X[kept], y[kept], per_class, 5) > 0.95


def test_constant_and_single_columns(model):
    X, y = blobs(200, 1, separation=4)
    assert accuracy(model, X, y, 3) > 0.98
    assert accuracy(model, np.column_stack([X, np.full(200, 7.0)]), y, 3) > 0.98


@pytest.mark.parametrize("n_categories", [30, 150])
def test_a_tables_categories_are_not_taken_for_its_classes(n_categories):
    random = np.random.default_rng(0)
    amounts, groups = random.normal(size=2000), random.integers(n_categories, size=2000)
    X, y = np.column_stack([np.eye(n_categories)[groups], 30 * amounts]), 1 * (amounts > 0)
    model = MKDPDClassifier().fit(X, np.where(np.arange(2000) < 300, y, -1))
    assert np.mean(model.transduction_ == y) > 0.9


def test_rows_that_differ_in_an_amount_are_not_near_duplicates():
    random = np.random.default_rng(0)
    amounts = random.normal(size=3000)
    X, y = np.column_stack([random.integers(2, size=(3000, 7)), 30 * amounts]), 1 * (amounts > 0)
    model = MKDPDClassifier().fit(X, np.where(np.arange(3000) < 200, y, -1))
    assert np.mean(model.predict(X) == model.transduction_) > 0.995
    assert np.mean(model.transduction_ == y) > 0.97


def test_a_class_with_few_labels_is_not_swallowed():
    X, y = make_blobs(600, 10, centers=4, cluster_std=2.5, random_state=2)
    partial = hide(y, 20)
    partial[np.flatnonzero(partial == 0)[2:]] = -1
    assert np.mean(MKDPDClassifier().fit_predict(X, partial) == y) > 0.95


def test_a_row_of_placeholders_does_no_harm(model):
    X, y = load_wine(return_X_y=True)
    partial = np.append(hide(y, 5), -1)
    clean = np.mean(model.fit_predict(X, partial[:-1]) == y)
    spoilt = model.fit_predict(np.vstack([X, np.full(13, -99999)]), partial)
    assert np.mean(spoilt[:-1] == y) > clean - 0.02


@pytest.mark.parametrize("wild", [np.s_[-1], np.s_[-5:, 20], np.s_[-1, 0]], ids=str)
def test_wild_rows_and_cells_do_not_bend_the_projections(wild):
    X, y = (each[:600] for each in load_digits(return_X_y=True))
    partial, spoilt = np.where(np.arange(600) < 30, y, -1), X.copy()
    spoilt[wild] = 9999999
    clean, found = (MKDPDClassifier().fit_predict(each, partial) for each in (X, spoilt))
    assert np.mean(clean == found) > 0.95


def documents(n_rows, width):
    """Return raw counts of words, which are spread over ``width`` columns, and the topics."""
    random, y = np.random.default_rng(0), np.arange(n_rows) % 3
    topics = random.dirichlet(np.full(600, 0.05), 4)
    counts = sparse.csr_array(random.multinomial(40 + y[::-1], (topics[y] + topics[3]) / 2))
    parts = counts.data, counts.indices * (width // 600), counts.indptr
    return sparse.csr_array(parts, (n_rows, width)), y


@pytest.mark.parametrize("way", ["unlearn", "relearn"])
def test_sparse_counts_of_any_width_are_accepted(model, way):
    X, y = documents(240, 2**30)
    model.set_params(out_of_sample=way).fit(X[:180], hide(y[:180], 5))
    assert model.score(X[180:], y[180:]) > 0.9


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_empty", [0, 20])
def test_documents_of_any_length_need_no_settings(model, form, n_empty):
    X, y = word_counts(400, 1000)
    model.fit(form(np.pad(X, ((0, n_empty), (0, 0)))), np.append(hide(y, 5), np.full(n_empty, -1)))
    assert np.mean(model.transduction_[:400] == y) > 0.85


def test_dummy_variables_beside_an_amount_are_not_taken_for_text():
    X, y = word_counts(400)
    assert resembles_text(X)
    assert not resembles_text(np.column_stack([X > 0, 1000 * (1 + y)]))


def test_the_rarest_sparse_columns_are_dropped_and_dense_rows_are_read_alike(monkeypatch):
    monkeypatch.setattr("splkit.data.transformer._MOST_SPARSE_COLUMNS", 50)
    X, y = documents(150, 600)
    dense, partial = X.toarray(), hide(y, 5)
    kept = np.sort(np.argsort(-(dense > 0).sum(axis=0), kind="stable")[:50])
    model, narrow = (
        MKDPDClassifier().fit(X, partial),
        MKDPDClassifier().fit(dense[:, kept], partial),
    )
    assert_allclose(model.predict_proba(dense), model.predict_proba(X), atol=1e-9)
    assert_allclose(model.predict_proba(X), narrow.predict_proba(dense[:, kept]), atol=1e-3)


def test_noise_categories_do_little_harm():
    X, y = blobs(600, 3, separation=2.5)
    random, frame = np.random.default_rng(0), pd.DataFrame(X, columns=[*"xyz"])
    noisy = frame.assign(**{name: random.integers(12, size=600).astype(str) for name in "abcd"})
    clean, spoilt = (accuracy(MKDPDClassifier(), each, y, 15, 3) for each in (frame, noisy))
    assert spoilt > clean - 0.04


def test_a_prior_does_not_depend_on_the_order_of_the_classes_or_of_the_rows():
    X, y = blobs(3000, 4, separation=3)  # The classes take turns.
    names = np.array(["rare", "usual"])[y]
    labels, prior = np.where(hide(y, 5) < 0, None, names), pd.Series({"usual": 0.6, "rare": 0.4})
    model = MKDPDClassifier(class_prior=prior).fit(X, labels)
    assert_allclose(model.class_prior_, [0.4, 0.6], atol=0.02)
