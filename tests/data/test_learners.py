"""Every learner, and what is built on them, takes raw tables."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_moons

from splkit import SVC, ESPLClassifier, MKDPDClassifier, SPLClassifier, find_label_issues
from splkit._estimator.inputs import take_rows
from splkit.evaluation import compare
from splkit.exceptions import ConvergenceWarning
from tests.data.forms import customers, records
from tests.estimator.estimators import each_tabular, labels_for, outputs
from tests.strategies import blobs

(COLUMNS, y), (NEW, y_new) = customers(200), customers(200, seed=1)
FORMS = [pd.DataFrame, pl.DataFrame, pa.table, dict, records]


@each_tabular
def test_a_model_of_one_library_predicts_from_any(kind):
    model = kind().fit(pd.DataFrame(COLUMNS), labels_for(kind, y))
    assert model.score(NEW, y_new) > 0.85
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (6, list(COLUMNS))
    types = ["ignored", "category", "number", "date", "boolean", "ignored"]
    assert model.column_types_ == dict(zip(COLUMNS, types, strict=True))
    assert not hasattr(kind(), "column_types_")
    for form in FORMS:
        twin = pickle.loads(pickle.dumps(kind().fit(form(COLUMNS), labels_for(kind, y))))
        assert_array_equal(outputs(twin, form(NEW)), outputs(model, NEW))
    assert_array_equal(model.predict(records(NEW)[3]), model.predict(NEW)[3:4])


@each_tabular
def test_thousands_of_levels_do_no_harm(kind):
    X, labels = make_moons(2000, noise=0.25, random_state=0)
    plain = pd.DataFrame(X)
    coded = plain.assign(code=np.random.default_rng(0).integers(3000, size=2000).astype(str))
    without, beside = (
        kind().fit(each[:1000], labels_for(kind, labels[:1000])).score(each[1000:], labels[1000:])
        for each in (plain, coded)
    )
    assert beside > without - 0.01


@pytest.mark.parametrize("kind", [SPLClassifier, ESPLClassifier])
def test_a_weight_equals_copies_of_a_raw_row(kind):
    weights = np.arange(200) % 3
    rows = np.arange(200).repeat(weights)
    weighted, copied = (
        kind().fit(COLUMNS, y, weights),
        kind().fit(take_rows(COLUMNS, rows), y[rows]),
    )
    assert_array_equal(outputs(weighted, NEW), outputs(copied, NEW))
    assert_array_equal(list(weighted.staged_predict(records(NEW)))[-1], copied.predict(NEW))


def test_relearning_reads_new_rows_as_it_read_the_old():
    model = MKDPDClassifier(out_of_sample="relearn").fit(COLUMNS, labels_for(MKDPDClassifier, y))
    assert model.score(records(NEW), y_new) > 0.85


def test_wrong_labels_are_found_in_an_arrow_table():
    wrong = np.flatnonzero(np.array(COLUMNS["plan"]) == "plus")[:3]
    given = pa.array(np.where(np.isin(np.arange(200), wrong), "stay", np.array(["stay", "go"])[y]))
    issues = find_label_issues(pa.table(COLUMNS), given)
    assert set(wrong) <= set(issues["row"][issues["given_label"] == "stay"])


def test_compare_gives_the_same_scores_for_every_form():
    data = {str(form): (form(COLUMNS), y) for form in FORMS}
    scores = [compare({"SPL": SPLClassifier()}, {name: data[name]}, cv=2).scores for name in data]
    assert len({each["accuracy"].item() for each in scores}) == 1


def test_a_kernel_function_is_given_arrow_tables():
    X, labels = blobs(40, 2)
    table = pa.table(list(X.T), ["a", "b"])
    model = SVC(kernel=lambda left, right: np.outer(left["a"], right["a"])).fit(table, labels)
    assert_array_equal(
        model.predict(table), SVC(kernel="linear").fit(X[:, :1], labels).predict(X[:, :1])
    )


def test_a_warning_names_the_callers_column():
    model = SPLClassifier(SVC(kernel="linear", max_iter=1), scaling=None)
    with pytest.warns(ConvergenceWarning, match="badly scaled column 'joined'"):
        model.fit(COLUMNS, y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("call", [ESPLClassifier().fit, MKDPDClassifier().fit, find_label_issues])
def test_labels_that_are_still_a_column_of_x_are_refused(frame, call):
    X, y = blobs(60)
    table = frame({"a": X[:, 0], "b": X[:, 1], "kind": np.array(["ant", "bee"])[y].tolist()})
    with pytest.raises(ValueError, match="X holds the labels, in its column 'kind'"):
        call(table, table["kind"])
    with pytest.raises(ValueError, match="pass the column itself"):
        call(table, "kind")


def test_a_series_or_a_list_of_texts_is_told_how_to_become_a_table():
    with pytest.raises(ValueError, match="Texts must be embedded"):
        ESPLClassifier().fit(["refund me", "reset my password"], [0, 1])
