"""SVC as a scikit-learn user meets it."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score

from splkit import SVC
from splkit.exceptions import NotFittedError
from tests.oracles import kernel_matrix
from tests.strategies import blobs

IRIS = load_iris(return_X_y=True)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"gamma": "auto", "class_weight": "balanced"},
        {"gamma": 0.1, "class_weight": {0: 3}, "C": 5},
        {"kernel": "linear"},
        {"kernel": "poly", "degree": 2, "coef0": 1},
        {"kernel": "sigmoid", "gamma": 0.02},
        {"decision_function_shape": "ovo", "break_ties": False},
    ],
    ids=str,
)
def test_gives_the_model_that_scikit_learn_does(settings, n_classes):
    X, y = blobs(203, n_classes=n_classes)
    settings = {"tol": 1e-7, "break_ties": True, **settings}
    ours, theirs = SVC(**settings).fit(X, y), svm.SVC(**settings).fit(X, y)
    for name in ("support_", "n_support_", "support_vectors_", "classes_", "class_weight_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), name)
    for name in ("dual_coef_", "intercept_", *(["coef_"] if hasattr(theirs, "coef_") else [])):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=5e-3, err_msg=name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    queries = 2 * blobs(300, seed=1)[0]
    assert_allclose(ours.decision_function(queries), theirs.decision_function(queries), atol=1e-3)
    assert_array_equal(ours.predict(queries), theirs.predict(queries))


def test_coef_exists_only_for_the_linear_kernel():
    assert not hasattr(SVC().fit(*IRIS), "coef_")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_precomputed_and_callable_kernels_equal_the_built_in(n_classes):
    X, y = blobs(150, n_classes=n_classes)
    weights = np.arange(len(y)) % 4
    built_in = SVC(gamma=1.0, tol=1e-9).fit(X, y, weights)
    for kernel, rows in (("precomputed", kernel_matrix(X, X)), (kernel_matrix, X)):
        model = SVC(kernel=kernel, tol=1e-9).fit(rows, y, weights)
        assert_array_equal(model.support_, built_in.support_)
        assert_allclose(
            model.decision_function(rows[:40]), built_in.decision_function(X[:40]), atol=1e-7
        )


def test_large_precomputed_kernel_is_solved_in_blocks():
    X, y = blobs(700)
    model = SVC(kernel="precomputed", cache_size=0.1, tol=1e-8).fit(K := kernel_matrix(X, X), y)
    assert_allclose(
        model.decision_function(K),
        SVC(gamma=1.0, tol=1e-8).fit(X, y).decision_function(X),
        atol=1e-6,
    )


def test_cross_validation_slices_a_precomputed_kernel():
    X, y = IRIS
    assert cross_val_score(SVC(kernel="precomputed"), X @ X.T, y).mean() > 0.95


def test_callable_kernel_takes_samples_that_are_not_numbers():
    def shared_letters(left, right):
        return [[len(set(a) & set(b)) for b in right] for a in left]

    model = SVC(kernel=shared_letters).fit(["abc", "abd", "xyz", "xyw"], [0, 0, 1, 1])
    assert model.predict(["cab", "zy"]).tolist() == [0, 1]


@pytest.mark.parametrize("width", [40, 2000])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sparse_equals_dense(width, kernel, n_classes):
    X = sp.random(900, width, density=8 / width, format="coo", random_state=0)
    dense = X.toarray()
    y = np.argmax([dense[:, k::n_classes].sum(axis=1) for k in range(n_classes)], axis=0)
    settings = {"kernel": kernel, "tol": 1e-8, "cache_size": 0.5}
    from_sparse, from_dense = SVC(**settings).fit(X, y), SVC(**settings).fit(dense, y)
    expected = from_dense.decision_function(dense)
    for model in (from_sparse, from_dense):
        for rows in (X.tocsc(), dense):
            assert_allclose(model.decision_function(rows), expected, atol=1e-6)
            assert_array_equal(model.predict(rows), from_dense.predict(dense))
    assert_array_equal(from_sparse.support_vectors_.toarray(), dense[from_sparse.support_])
    if kernel == "linear":
        assert_allclose(from_sparse.coef_.toarray(), from_dense.coef_, atol=1e-6)


def test_a_sparse_matrix_with_unsorted_repeated_entries_is_summed_and_left_alone():
    X = sp.csr_matrix(([1, 2, 3, 4], [2, 0, 2, 1], [0, 3, 4]), (2, 3))
    model = SVC().fit(X, [0, 1])
    assert (X.data.tolist(), X.indices.tolist()) == ([1, 2, 3, 4], [2, 0, 2, 1])
    assert model.gamma_ == pytest.approx(SVC().fit([[2, 0, 4], [0, 4, 0]], [0, 1]).gamma_)


def test_wide_sparse_input_is_never_held_densely():
    random = np.random.default_rng(0)
    y = np.arange(1000) % 2
    columns = 2 * random.zipf(1.3, (1000, 20)) % 50_000 + y[:, None]
    X = sp.csr_matrix(
        (np.ones(columns.size), columns.ravel(), 20 * np.arange(1001)), (1000, 50_000)
    )
    SVC().fit(X, y).score(X, y)  # Compiling allocates too.
    tracemalloc.start()
    score = SVC().fit(X, y).score(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > 0.99
    assert peak < 8 * np.prod(X.shape) / 10


@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_with_no_weight_is_kept_and_never_predicted(absent):
    X, y = IRIS
    model = SVC(class_weight={absent: 0}, probability=True).fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2]
    assert_array_equal(model.predict(X), SVC().fit(X[y != absent], y[y != absent]).predict(X))
    assert not model.predict_proba(X)[:, absent].any()


@pytest.mark.parametrize(("n_rows", "n_classes"), [(4, 2), (6, 3), (5, 5), (400, 2), (400, 8)])
def test_labels_scores_and_probabilities_agree(n_rows, n_classes):
    X, y = blobs(n_rows, 2, n_classes, separation=1)
    model = SVC(probability=True).fit(X, y)
    queries = np.vstack([2 * blobs(2000, 2, seed=1)[0], [[1e9, 1e9]]])
    proba, scores, predicted = (
        model.predict_proba(queries),
        model.decision_function(queries),
        model.predict(queries),
    )
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(proba.argmax(axis=1), predicted)
    assert_array_equal(scores.argmax(axis=1) if n_classes > 2 else scores > 0, predicted)
    assert_allclose(np.exp(model.predict_log_proba(queries)), proba)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_nearly_as_good_as_the_true_ones(n_classes):
    X, y = blobs(6000, 3, n_classes, separation=1.5)
    means = np.array([X[y == each].mean(axis=0) for each in range(n_classes)])
    truth = kernel_matrix(X[1000:], means, gamma=0.5)
    model = SVC(probability=True, gamma=0.02).fit(X[:1000], y[:1000])
    best = log_loss(y[1000:], truth / truth.sum(axis=1, keepdims=True))
    assert log_loss(y[1000:], model.predict_proba(X[1000:])) < best + 0.02


def test_the_scale_of_the_weights_does_not_flatten_the_probabilities():
    X, y = blobs(200)
    plain, light = (SVC(C, probability=True).fit(X, y, np.full(200, 1 / C)) for C in (1, 256))
    assert_allclose(light.predict_proba(X), plain.predict_proba(X))


def test_class_weights_leave_the_unlikely_side_calibrated():
    X, y = blobs(8000, separation=1)
    X, y = (each[(y == 0) | (np.arange(8000) < 500)] for each in (X, y))
    model = SVC(class_weight="balanced", probability=True).fit(X[::3], y[::3])
    negative = model.predict(X) == 0
    assert model.predict_proba(X)[negative, 1].mean() == pytest.approx(
        y[negative].mean(), abs=0.012
    )


def test_takes_scikit_learns_own_parameters_and_a_hard_margin():
    X, y = blobs(100)
    model = SVC(**svm.SVC(C=np.inf).get_params()).fit(X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() > 1 - model.tol
    assert not hasattr(model, "predict_proba")


def test_a_kernel_function_gets_the_data_in_its_own_form():
    X, y = blobs(40)
    table, ids = kernel_matrix(X, X), pd.DataFrame({"id": np.arange(40)}, index=np.arange(40)[::-1])
    model = SVC(kernel=lambda a, b: table[np.ix_(a["id"], b["id"])]).fit(ids, y)
    assert_array_equal(model.predict(ids), SVC(gamma=1.0).fit(X, y).predict(X))


def test_a_query_that_overflows_the_kernel_is_refused():
    with pytest.raises(ValueError, match="overflows"):
        SVC(kernel="poly").fit(*IRIS).predict([[1e120] * 4])


def test_probabilities_must_be_asked_for_before_the_fit():
    model = SVC().fit(*IRIS)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=True"):
        model.set_params(probability=True).predict_proba(IRIS[0])


@pytest.mark.parametrize("kernels", [("rbf", kernel_matrix), (kernel_matrix, "rbf")])
def test_a_kernel_function_cannot_come_or_go_after_the_fit(kernels):
    model = SVC(kernel=kernels[0]).fit(*IRIS).set_params(kernel=kernels[1])
    with pytest.raises(NotFittedError, match="kernel has changed"):
        model.predict(IRIS[0])


def test_predict_is_exact_on_the_decision_boundary():
    X, y = blobs(2000, separation=1)
    model = SVC(C=100).fit(X, y)
    low, high = X[model.predict(X) == 0][:500], X[model.predict(X) == 1][:500]
    for _ in range(30):
        middle = (low + high) / 2
        above = (model.decision_function(middle) > 0)[:, None]
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    assert not model.predict(low).any()
    assert model.predict(high).all()


@pytest.mark.parametrize("n_classes", [2, 5])
def test_any_n_jobs_and_any_batch_give_the_same_bits(n_classes):
    X, y = blobs(6000, n_classes=n_classes)
    one, three = (SVC(n_jobs=n_jobs, decision_function_shape="ovo").fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(one.dual_coef_, three.dual_coef_)
    assert_array_equal(one.decision_function(X), three.decision_function(X))
    assert_array_equal(one.decision_function(X[7:8]), one.decision_function(X)[7:8])
    assert_array_equal(
        pickle.loads(pickle.dumps(one)).decision_function(X), one.decision_function(X)
    )


def test_prints_only_when_asked(capsys):
    SVC().fit(*blobs(3000))
    assert capsys.readouterr().out == ""
    SVC(verbose=True).fit(*blobs(3000))
    assert "KKT gap" in capsys.readouterr().out
    SVC(verbose=1, probability=True).fit(*blobs(1500, n_classes=12))
    assert {"solved batch 2 of 2", "calibrating pair 66 of 66"} < {
        *capsys.readouterr().out.split("\n")
    }


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"C": 0}, "C must be"),
        ({"C": np.nan}, "C must be"),
        ({"C": "1"}, "C must be"),
        ({"tol": np.nan}, "tol must be"),
        ({"gamma": -1}, "gamma must be"),
        ({"gamma": "big"}, "gamma must be"),
        ({"kernel": "gaussian"}, "kernel must be"),
        ({"degree": 2.5}, "degree must be"),
        ({"max_iter": -2}, "max_iter must be"),
        ({"n_jobs": 0}, "n_jobs must"),
        ({"probability": "yes"}, "probability must be"),
        ({"class_weight": "even"}, "class_weight must be"),
        ({"class_weight": {"0": 2}}, "not among the classes"),
        ({"class_weight": {0: -1}}, r"class_weight\[0\]"),
        ({"class_weight": {0: 0, 1: 0}}, "two classes"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": lambda X, Z: X}, "returned shape"),
        ({"kernel": "poly", "degree": 200, "gamma": 10}, "overflow"),
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        SVC(**settings).fit(*IRIS)
