"""ESPL on raw tables, with its own members and with learners that prepare their own rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from splkit import ESPLClassifier, SPLClassifier
from splkit.datasets import flip_labels
from tests.strategies import blobs


def loans(n_rows, seed=0):
    """Return a table whose class follows a threshold, a category, a gap and their interaction."""
    random = np.random.default_rng(seed)
    income, job = random.lognormal(10, 1, n_rows), random.choice(["cook", "nurse", "pilot"], n_rows)
    age = np.where(random.random(n_rows) < 0.2, np.nan, random.uniform(20, 70, n_rows))
    y = 1 * (((income < 15_000) & (job != "pilot")) | np.isnan(age))
    return pd.DataFrame({"income": income, "job": job, "age": age}), y


(X, y), (X_new, y_new) = loans(600), loans(1000, seed=1)


def test_a_table_with_wrong_labels_is_learnt_better_than_by_a_forest():
    given, forest = (
        flip_labels(y, 0.2),
        RandomForestClassifier(50, min_samples_leaf=3, random_state=0),
    )
    theirs = forest.fit(pd.get_dummies(X), given).predict_proba(pd.get_dummies(X_new))[:, 1]
    model = ESPLClassifier().fit(X, given)
    assert roc_auc_score(y_new, model.predict_proba(X_new)[:, 1]) > roc_auc_score(y_new, theirs)
    assert model.score(X_new, y_new) > 0.93


def test_ids_text_many_levels_and_wild_cells_do_no_harm():
    def cluttered(table, seed):
        random, n = np.random.default_rng(seed), len(table)
        return table.assign(
            customer_id=random.permutation(n) + seed * n,
            note=[f"call {seed} {row}" for row in range(n)],
            town=random.integers(30, size=n).astype(str),
            street=random.integers(300, size=n).astype(str),
            constant=1.0,
            height=np.where(random.random(n) < 0.05, -9999, random.normal(size=n)),
        )

    plain = ESPLClassifier().fit(X, y).score(X_new, y_new)
    assert ESPLClassifier().fit(cluttered(X, 2), y).score(cluttered(X_new, 3), y_new) > plain - 0.01


def test_a_date_may_come_as_iso_text_to_predict():
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=200)})
    model = ESPLClassifier().fit(table, table.day.dt.month > 3)
    rows = [{"day": "2020-02-01"}, {"day": "2020-06-01T00:00:00Z"}]
    assert_array_equal(model.predict_proba(rows), model.predict_proba(table.iloc[[31, 152]]))
    with pytest.raises(ValueError, match="read as dates"):
        model.predict({"day": "soon"})


def test_categories_that_determine_one_another_are_still_read():
    codes = np.arange(300) % 10
    table = pd.DataFrame({"code": codes.astype(str), "name": [f"land {each}" for each in codes]})
    assert ESPLClassifier().fit(table, codes % 3).score(table, codes % 3) == 1


@pytest.mark.parametrize("balance", [0, 1])
@pytest.mark.parametrize("width", [2, 40])
def test_rows_far_from_all_training_rows_get_the_classes_shares(balance, width):
    rows, labels = blobs(600, width, 3, separation=6)
    rows, labels = (each[(labels > 0) | (np.arange(600) < 150)] for each in (rows, labels))
    model = ESPLClassifier(balance=balance).fit(rows, labels)
    garbage = 1e3 * np.random.default_rng(0).choice([-1, 1], (50, width))
    shares = np.tile(np.bincount(labels) / len(labels), (50, 1))
    assert_allclose(model.predict_proba(garbage), shares, atol=0.01)
    assert model.predict_proba(rows).max(axis=1).min() > 0.7


def by_name():
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    columns = make_column_transformer((OneHotEncoder(), ["job"]), (numbers, ["income", "age"]))
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize(
    ("learner", "sees_names"),
    [
        (by_name(), True),
        (HistGradientBoostingClassifier(max_iter=20, max_depth=3), True),
        (make_pipeline(StandardScaler(), LogisticRegression()), False),
        (RandomForestClassifier(10, max_depth=4, random_state=0), False),
        (LogisticRegression(), False),
    ],
    ids=["columns by name", "takes categories", "numeric pipeline", "takes only gaps", "plain"],
)
def test_a_learner_gets_the_raw_table_if_it_can_read_it(learner, sees_names):
    model = ESPLClassifier(learner, n_stages=1, n_folds=2).fit(X.astype({"job": "category"}), y)
    assert hasattr(model._fitted_stages().fitted[0], "feature_names_in_") == sees_names
    assert model.score(X_new, y_new) > 0.85
    expected = model.predict_proba(X_new[:5])
    for form in (X_new[:5].iloc[:, ::-1], X_new[:5].to_dict("records"), pl.from_pandas(X_new[:5])):
        assert_allclose(model.predict_proba(form), expected)


@pytest.mark.parametrize("kind", [SPLClassifier, ESPLClassifier])
def test_rows_that_differ_only_in_a_column_that_the_learner_reads_stay_apart(kind):
    labels = np.arange(120) % 2
    notes = [f"{['late', 'paid'][label]} invoice{row}" for row, label in enumerate(labels)]
    table = pd.DataFrame({"note": notes, "amount": np.arange(120) // 2 * 1.5})
    words = make_column_transformer((CountVectorizer(), "note"))
    model = kind(make_pipeline(words, LogisticRegression()), n_stages=1).fit(table, labels)
    assert_array_equal(model.predict(table.assign(amount=1e6)), labels)


def test_a_pipelines_own_error_is_the_one_that_is_raised():
    with pytest.raises(ValueError, match="of the dataframe"):
        ESPLClassifier(by_name()).fit(X.rename(columns={"job": "work"}), y)
    with pytest.raises(TypeError, match=r"KNeighborsClassifier\.fit has no sample_weight"):
        ESPLClassifier(make_pipeline(StandardScaler(), KNeighborsClassifier())).fit(X, y)


def test_a_row_of_gaps_gets_the_classes_shares():
    y = np.arange(300) % 3 // 2
    X = np.random.default_rng(0).normal(size=(300, 4)) + 6 * y[:, None]
    proba = ESPLClassifier().fit(X, y).predict_proba([[np.nan] * 4, [0] * 4])
    assert proba[0] == pytest.approx([2 / 3, 1 / 3], abs=0.01)
    assert proba[1, 0] > 0.9
