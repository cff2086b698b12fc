"""Every estimator takes data as users hold it, and names what is wrong with the rest."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from splkit.exceptions import NotFittedError
from tests.estimator.estimators import each_estimator, each_supervised
from tests.strategies import blobs

X, y = blobs(60, 3)
X = (4 * X).round()
FRAME = pd.DataFrame(X, columns=["age", "mass", "height"])


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def with_cell(array, place, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[place] = value
    return array


FORMS = {
    "list": np.ndarray.tolist,
    "int8": lambda X: X.astype(np.int8),
    "float16": lambda X: X.astype(np.float16),
    "big-endian": lambda X: X.astype(">f8"),
    "objects": lambda X: X.astype(object),
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "pandas": pd.DataFrame,
    "nullable pandas": lambda X: pd.DataFrame(X).astype("Int64"),
    "sparse": sp.csc_array,
}


@each_estimator
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form_of_the_same_numbers_gives_the_same_model(kind, form):
    assert_array_equal(
        kind().fit(form(X), y).decision_function(form(X)), kind().fit(X, y).decision_function(X)
    )


@each_estimator
@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "yes"])[y],
        y == 1,
        y + 5.0,
        (y + 7).tolist(),
        pd.Series(np.array(["a", "b"])[y], dtype="category"),
    ],
    ids=["text", "bool", "float", "list", "categorical"],
)
def test_labels_come_back_as_they_were_given(kind, labels):
    expected = np.unique(np.asarray(labels))[kind().fit(X, y).predict(X)]
    assert_array_equal(kind().fit(X, labels).predict(X), expected, strict=True)


@each_estimator
def test_the_callers_arrays_are_neither_changed_nor_kept(kind):
    rows, labels = X.copy(), y.copy()
    model = kind().fit(rows, labels)
    scores = model.decision_function(rows)
    assert_array_equal(rows, X)
    assert_array_equal(labels, y)
    rows[:], labels[:] = 0, 0
    assert_array_equal(model.decision_function(X), scores)


@each_estimator
@pytest.mark.parametrize(
    ("rows", "labels", "cause"),
    [
        (with_cell(X, (5, 1), np.nan), y, "NaN at row 5, column 1"),
        (with_cell(X, (5, 2), -np.inf), y, "infinity at row 5, column 2"),
        (with_cell(X, (5, 2), 1e200), y, "too large to square"),
        (FRAME.assign(mass="heavy"), y, "column 'mass' of X holds 'heavy'"),
        (FRAME.astype("Int64").mask(X[0, 0] == FRAME), y, "row 0, column 'age'"),
        (FRAME.assign(age=pd.Timestamp(0)), y, "column 'age'"),
        (np.ma.masked_greater(X, 0), y, "masked"),
        (X.astype("m8[s]"), y, "durations"),
        (X + 1j, y, "Complex"),
        (X[:, 0], y, "must be 2-D"),
        (X[:0], y[:0], "0 sample"),
        ([[1, 2], [3]], [0, 1], "differ in length"),
        (X, y[1:], "60 rows but y has 59"),
        (X, np.c_[y, y], "1d array"),
        (X, 0 * y, "one class"),
        (X, y + 0.5, "continuous"),
        (X, with_cell(y, 3, "one"), "mixes labels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_named_and_leaves_the_last_fit_alone(kind, rows, labels, cause):
    model = kind().fit(X, y)
    scores = model.decision_function(X)
    with pytest.raises((ValueError, TypeError), match=cause):
        model.fit(rows, labels)
    assert_array_equal(model.decision_function(X), scores)


@each_supervised
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (with_cell(np.ones(60), 4, -1.0), "row 4 is -1"),
        (with_cell(np.ones(60), 4, np.nan), "row 4 is nan"),
        (np.ones(59), "60 rows"),
        (np.zeros(60), "zero"),
        (y, "one class"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_weights_are_named(kind, weights, cause):
    with pytest.raises(ValueError, match=cause):
        kind().fit(X, y, weights)


@each_supervised
@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_label_is_named(kind, missing):
    with pytest.raises(ValueError, match="row 59"):
        kind().fit(X, [*np.array(["a", "b"])[y[:-1]].tolist(), missing])


@each_estimator
def test_predict_checks_that_it_is_fitted_and_the_columns(kind):
    with pytest.raises(NotFittedError, match="Call fit first"):
        kind().predict(X)
    model = kind().fit(FRAME, y)
    with pytest.raises(ValueError, match="expecting 3 features"):
        model.predict(X[:, :2])
    with pytest.raises(ValueError, match="same order"):
        model.predict(FRAME[["mass", "age", "height"]])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@each_supervised
def test_score_refuses_labels_that_could_never_match(kind):
    with pytest.raises(ValueError, match="text"):
        kind().fit(X, y).score(X, y.astype(str))
