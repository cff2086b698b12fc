from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.semi_supervised import LabelSpreading

from splkit import SVC, MKDPDClassifier
from splkit.evaluation import accuracy, compare, f_measure
from tests.strategies import blobs

ESTIMATORS = {"svc": SVC(), "guess": DummyClassifier()}
DATASETS = {f"blobs {seed}": blobs(60, seed=seed) for seed in range(5)}


def test_the_better_classifier_ranks_first_everywhere():
    result = compare(ESTIMATORS, DATASETS)
    assert list(result.scores) == ["accuracy", "f_measure", "g_mean"]
    assert_allclose(result.scores["accuracy"][:, 1], 0.5)
    assert result.ranks["accuracy"].tolist() == [1, 2]
    assert result.friedman["accuracy"].p_value == pytest.approx(2**-4)
    assert result.critical_difference() < 1
    assert "guess  mean 0.5000  rank 2.00" in str(result)
    assert not hasattr(ESTIMATORS["svc"], "classes_")


def test_given_folds_are_used_as_they_are():
    X, y = blobs(100, separation=1)
    folds = [(X[:50], y[:50], X[50:], y[50:]), (X[50:], y[50:], X[:50], y[:50])]
    result = compare({"svc": SVC()}, {"blobs": folds}, metrics={"hits": accuracy})
    expected = np.mean([SVC().fit(*fold[:2]).score(*fold[2:]) for fold in folds])
    assert_allclose(result.scores["hits"], [[expected]])


def test_no_test_row_reaches_a_fit():
    noise = blobs(400, separation=0)
    assert compare({"1-NN": KNeighborsClassifier(1)}, {"noise": noise}).scores["accuracy"] < 0.6


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, sp.coo_matrix, np.ndarray.tolist])
def test_any_container_and_any_executor_give_the_same_scores(form):
    with ThreadPoolExecutor(2) as executor:
        result = compare(
            ESTIMATORS, {name: (form(X), y) for name, (X, y) in DATASETS.items()}, executor=executor
        )
    assert_array_equal(result.scores["g_mean"], compare(ESTIMATORS, DATASETS).scores["g_mean"])


def test_unlabelled_rows_are_not_scored_as_errors():
    X, y = blobs(300, separation=4)
    few = np.where(np.arange(300) < 30, y, -1)
    unnamed = np.where(few < 0, None, y)
    datasets = {"whole": (X, few), "split": [(X[:200], unnamed[:200], X[200:], y[200:])]}
    assert compare({"mkdpd": MKDPDClassifier()}, datasets).scores["accuracy"].min() > 0.95


@pytest.mark.parametrize("marker", [-1, 9, None])
def test_a_wrapped_learner_scores_as_a_bare_one_whatever_marks_no_label(marker):
    X, y = blobs(120, separation=4)
    bare = MKDPDClassifier(unlabeled=marker)
    search = GridSearchCV(make_pipeline(bare), {}, cv=KFold(2, shuffle=True, random_state=0))
    models = {"bare": bare, "piped": make_pipeline(make_pipeline(bare)), "searched": search}
    result = compare(models, {"few": (X, np.where(np.arange(120) < 40, y, marker))}, cv=2)
    assert_array_equal(list(result.scores.values()), 1)


def test_minus_one_is_skipped_only_for_a_model_that_makes_no_class_of_it():
    X, y = blobs(120, separation=4)
    chosen = GridSearchCV(Pipeline([("model", SVC())]), {"model": [MKDPDClassifier()]}, cv=2)
    models = {"spreading": LabelSpreading(gamma=1), "chosen": chosen, "guess": DummyClassifier()}
    result = compare(models, {"few": (X, np.where(np.arange(120) < 40, y, -1))}, cv=2)
    assert_allclose(result.scores["accuracy"], [[1, 1, 2 / 3]])


def test_the_f_measure_is_of_the_rarer_class_beside_unlabelled_rows():
    X, y = blobs(200, separation=0.5)
    few = np.where(np.arange(200) < np.where(y, 60, 140), y, -1)
    predicted = MKDPDClassifier().fit(X[::3], few[::3]).predict(X)
    result = compare({"mkdpd": MKDPDClassifier()}, {"few": [(X[::3], few[::3], X, few)]})
    expected = f_measure(y[few >= 0], predicted[few >= 0], positive=1)
    assert_allclose(result.scores["f_measure"], expected)


def test_a_failure_names_its_data_set_fold_and_estimator():
    X, y = blobs(60)
    folds = [(X, y, X, y), (X, 0 * y, X, y)]
    with pytest.raises(ValueError, match="Data set 'odd', fold 2, 'svc': y has only one class"):
        compare(ESTIMATORS, DATASETS | {"odd": folds})
    with pytest.raises(ValueError, match="Data set 'odd': X has 60 rows but y has 59"):
        compare(ESTIMATORS, DATASETS | {"odd": (X, y[1:])})
    with pytest.raises(RuntimeError, match="'blobs 0', fold 1, 'svc': ZeroDivisionError"):
        compare(ESTIMATORS, DATASETS, metrics={"broken": lambda *_: 1 / 0})


def test_a_malformed_data_set_is_named():
    with pytest.raises(ValueError, match="Data set 'bare': It must be"):
        compare(ESTIMATORS, {"bare": np.zeros((5, 2))})
