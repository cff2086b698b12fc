"""Every estimator takes data as users hold it, and names what is wrong with the rest."""

import datetime
import enum
import functools
import tempfile
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from splkit import SVC
from splkit.exceptions import NotFittedError
from tests.estimator.estimators import SUPERVISED, each_estimator, each_supervised
from tests.strategies import blobs

X, y = blobs(60, 3)
X = (4 * X).round()
FRAME = pd.DataFrame(X, columns=["age", "mass", "height"])
POLARS = pl.DataFrame(X, list(FRAME))
ARROW = pa.table(list(X.T), list(FRAME))
NAMES = np.array(["no", "yes"])[y].tolist()


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def memory_mapped(array):
    with tempfile.TemporaryFile() as file:
        array.tofile(file)
        return np.memmap(file, array.dtype, "r", shape=array.shape)


def unaligned(array):
    return np.frombuffer(bytearray(1) + array.tobytes(), offset=1).reshape(array.shape)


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
    "memory-mapped": memory_mapped,
    "unaligned": unaligned,
    "long double": lambda X: X.astype(np.longdouble),
    "pandas": pd.DataFrame,
    "mixed pandas": lambda X: pd.DataFrame(X).astype({0: "Float32", 1: "Sparse[int]", 2: "int8"}),
    "Polars": pl.DataFrame,
    "mixed Polars": lambda X: POLARS.cast({"age": pl.Int8, "mass": pl.Decimal(9, 1)}),
    "Arrow": lambda X: ARROW,
    "Arrow batch": lambda X: ARROW.to_batches()[0],
    "nullable pandas": lambda X: pd.DataFrame(X).astype("Int64"),
    "sparse": sp.csc_array,
    "sparse integers": lambda X: sp.coo_matrix(X.astype(np.int16)),
    "sparse dictionary": sp.dok_array,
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
        y.astype(np.uint64) + np.uint64(2**64 - 2),
        y.astype(np.int8),
        np.array(NAMES, "S"),
        y.astype("M8[D]"),
        pd.Series(NAMES, dtype="category"),
        pd.Series(NAMES, dtype="string", index=np.arange(60)[::-1]),
        pl.Series(NAMES),
        pl.Series(NAMES, dtype=pl.Categorical),
        pl.Series(y, dtype=pl.UInt8),
        pa.array(NAMES).dictionary_encode(),
        pa.chunked_array([y[:9], y[9:]]),
    ],
    ids=lambda labels: f"{type(labels).__name__} of {getattr(labels, 'dtype', 'int')}",
)
def test_labels_come_back_as_they_were_given(kind, labels):
    expected = np.unique(np.asarray(labels))[kind().fit(X, y).predict(X)]
    assert_array_equal(kind().fit(X, labels).predict(X), expected, strict=True)


@each_estimator
@pytest.mark.parametrize(
    "series", [functools.partial(pd.Series, dtype="Int64"), pl.Series, pa.array]
)
def test_nullable_integer_labels_stay_integers(kind, series):
    labels = (y + 2**60).tolist()
    if kind not in SUPERVISED:
        labels[20:] = [None] * 40
    assert kind().fit(X, series(labels)).classes_.tolist() == [2**60, 2**60 + 1]


@each_supervised
@pytest.mark.parametrize(
    "form", [list, read_only, memory_mapped, pd.Series, pl.Series, pa.array, np.int8]
)
def test_any_form_of_the_same_weights_gives_the_same_model(kind, form):
    weights = np.arange(60.0) % 4
    models = (kind().fit(X, y, each) for each in (weights, form(weights)))
    assert_array_equal(*(model.decision_function(X) for model in models))


@each_supervised
def test_a_wide_sparse_query_is_never_held_densely(kind):
    model = kind().fit(*blobs(12, 4000))
    queries = sp.random(10_000, 4000, 1e-4, "csr", random_state=np.random.default_rng(0))
    expected = model.predict(queries[-600:].toarray())  # Compiling allocates too.
    tracemalloc.start()
    predicted = model.predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(predicted[-600:], expected)
    assert peak < 8 * np.prod(queries.shape) / 2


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
        (POLARS.lazy(), y, "LazyFrame"),
        (FRAME.assign(mass=[[1]] * 60), y, "column 'mass'"),
        (with_cell(X + 0.5, (5, 1), "?"), y, r"column 1 .* '\?'"),
        (sp.csr_array((60, 2**32)), y, "4,294,967,296 columns"),
        (X + 1j, y, "Complex"),
        (X[:, 0], y, "must be 2-D"),
        (X[:0], y[:0], "0 sample"),
        ([[1, 2], [3]], [0, 1], "differ in length"),
        (X, y[1:], "60 rows but y has 59"),
        (X, np.c_[y, y], "1d array"),
        (X, 0 * y, "one class"),
        (X, y + 0.5, "continuous"),
        (X, with_cell(y, 3, "one"), "mixes labels"),
        (X, pd.Series([(label,) * 2 for label in y]), "sequences"),
        (X, [[0, 1], *y[1:]], "sequences"),
        (X, [frozenset([label]) for label in y], "no order"),
        (X, np.array(list(enum.Enum("Answer", "no yes")))[y], "no order"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_named_and_leaves_the_last_fit_alone(kind, rows, labels, cause):
    model = kind().fit(X, y)
    scores = model.decision_function(X)
    with pytest.raises((ValueError, TypeError), match=cause):
        model.fit(rows, labels)
    assert_array_equal(model.decision_function(X), scores)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (with_cell(X, (5, 1), np.nan), "NaN at row 5, column 1"),
        (with_cell(X, (5, 2), -np.inf), "infinity at row 5, column 2"),
        (with_cell(X, (5, 2), 1e200), "too large to square"),
        (FRAME.assign(mass="heavy"), "column 'mass' of X holds 'heavy'"),
        (FRAME.astype("Int64").mask(X[0, 0] == FRAME), "row 0, column 'age'"),
        (FRAME.assign(age=pd.Timestamp(0)), "column 'age'"),
        (FRAME.assign(mass=pd.Categorical(NAMES)), "column 'mass' of X holds 'no'"),
        (POLARS.with_columns(mass=pl.lit("heavy")), "column 'mass' of X holds 'heavy'"),
        (POLARS.with_columns(mass=pl.Series(NAMES, dtype=pl.Categorical)), "'mass' of X holds"),
        (POLARS.with_columns(mass=pl.col("mass").shift(-1)), "row 59, column 'mass'"),
        (POLARS.with_columns(age=datetime.date(2000, 1, 1)), "column 'age'"),
        (POLARS.with_columns(age=datetime.datetime(2000, 1, 1)), "column 'age'"),
        (POLARS.with_columns(age=datetime.timedelta(1)), "column 'age'"),
        (with_cell(X, (5, 1), 10**400), "too large"),
        (np.ma.masked_greater(X, 0), "masked"),
        (X.astype("m8[s]"), "durations"),
        (FRAME.assign(mass="02139"), "column 'mass' of X holds '02139'"),
        (POLARS.with_columns(mass=pl.lit("02139")), "column 'mass' of X holds '02139'"),
        (ARROW.set_column(1, "mass", [["02139"] * 60]), "column 'mass' of X holds '02139'"),
        (ARROW.set_column(0, "age", [y.astype("m8[s]")]), "column 'age' holds dates"),
        (ARROW.set_column(1, "mass", [[None, *X[1:, 1]]]), "row 0, column 'mass'"),
        (with_cell(X, (5, 1), "7").tolist(), "row 5, column 1 of X holds '7'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_svc_names_what_is_not_a_number(rows, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        SVC().fit(rows, y)
    with pytest.raises((ValueError, TypeError), match=cause):
        SVC().fit(X, y).predict(rows)


def test_svc_reads_a_categorical_of_numbers_as_numbers():
    scores = (SVC().fit(rows, y).decision_function(X) for rows in (X, FRAME.astype("category")))
    assert_array_equal(*scores)


@each_supervised
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (with_cell(np.ones(60), 4, -1.0), "row 4 is -1"),
        (with_cell(np.ones(60), 4, np.nan), "row 4 is nan"),
        (np.ones(59), "60 rows"),
        (np.zeros(60), "zero"),
        (with_cell(np.ones(60), 4, 1e300), "at row 4, is 1e.300"),
        (np.full(60, 1e-300), "Rescale"),
        (y, "one class"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_weights_are_named(kind, weights, cause):
    with pytest.raises(ValueError, match=cause):
        kind().fit(X, y, weights)


@each_estimator
def test_a_masked_label_is_a_missing_one(kind):
    labels = np.ma.array(np.append(y[:-1], 2), mask=np.arange(60) == 59)
    if kind is SVC:
        with pytest.raises(ValueError, match="row 59"):
            kind().fit(X, labels)
    else:
        assert kind().fit(X, labels).classes_.tolist() == [0, 1]


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_an_svc_names_a_missing_label(missing):
    with pytest.raises(ValueError, match="row 59"):
        SVC().fit(X, [*np.array(["a", "b"])[y[:-1]].tolist(), missing])


@each_estimator
@pytest.mark.parametrize("frame", [FRAME, POLARS, ARROW], ids=["pandas", "Polars", "Arrow"])
def test_predict_checks_that_it_is_fitted_and_the_columns(kind, frame):
    with pytest.raises(NotFittedError, match="Call fit first"):
        kind().predict(X)
    model = kind().fit(frame, y)
    assert_array_equal(model.predict(FRAME), model.predict(POLARS))
    with pytest.raises(ValueError, match="expecting 3 features"):
        model.predict(X[:, :2])
    assert model.feature_names_in_.tolist() == list(FRAME)
    order = ["mass", "age", "height"]
    reordered = frame.select(order) if frame is ARROW else frame[order]
    if kind is SVC:
        with pytest.raises(ValueError, match="same order"):
            model.predict(reordered)
    else:
        assert_array_equal(model.decision_function(reordered), model.decision_function(X))
    with pytest.raises(ValueError, match="now missing:\n- age" if kind is SVC else "column 'age'"):
        model.predict(FRAME.rename(columns={"age": 0}))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@each_supervised
def test_score_refuses_labels_that_could_never_match(kind):
    with pytest.raises(ValueError, match="text"):
        kind().fit(X, y).score(X, y.astype(str))


@each_estimator
def test_an_error_stays_short_however_long_the_columns_names(kind):
    questions = [f"{'How far do you agree? ' * 50}{number}" for number in range(12)]
    rows, labels = blobs(30, 6)
    model = kind().fit(pd.DataFrame(rows, columns=questions[:6]), labels)
    for frame in (
        pd.DataFrame(rows, columns=questions[6:]),
        pd.DataFrame([["no opinion " * 200] * 6], columns=questions[:6]),
    ):
        with pytest.raises((ValueError, TypeError), match="How far") as caught:
            model.predict(frame)
        assert len(str(caught.value)) < 1000
