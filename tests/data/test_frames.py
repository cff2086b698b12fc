"""Rows are rebuilt as the frame that another library's estimator was fitted to."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from splkit._estimator.inputs import take_rows
from splkit.data.frames import conform
from splkit.data.tables import read_column
from tests.data.forms import NAMED, NAMELESS, customers, each_frame, records

COLUMNS, _ = customers(12)


def empty(frame):
    return take_rows(frame, np.arange(0))


def assert_same(frame, expected):
    if isinstance(expected, pd.DataFrame):
        assert_frame_equal(frame.fillna(-1), expected.fillna(-1))
    elif isinstance(expected, pl.DataFrame):
        assert (frame.schema, frame.rows()) == (expected.schema, expected.rows())
    else:
        assert (frame.schema, frame.to_pylist()) == (expected.schema, expected.to_pylist())


@each_frame
def test_rows_in_any_form_become_the_training_frame(form):
    frame = form(COLUMNS)
    shuffled = {"extra": COLUMNS["id"]} | dict(reversed(COLUMNS.items()))
    others = [*(each(shuffled) for each in NAMED.values()), NAMELESS["lists"](COLUMNS)]
    for X in others:
        assert_same(conform(X, empty(frame)), frame)
    assert_same(conform(records(shuffled)[0], empty(frame)), take_rows(frame, np.arange(1)))


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("values", [[1.5, 2], [None, 1], [1e30, 1]])
def test_a_number_that_the_type_cannot_hold_is_not_changed(form, values):
    frame = conform({"n": values, "flag": values}, empty(form({"n": [1], "flag": [True]})))
    for name in "n", "flag":
        assert_array_equal(read_column(frame[name]).values, np.array(values, float))


def test_a_categorical_keeps_its_codes_and_an_unseen_level_is_a_gap():
    template = empty(pd.DataFrame({("a", 0): pd.Categorical([3], categories=[3, 1, 2])}))
    for values in [2.0, None, 9.0], pd.Series(pd.Categorical([2, None, 9]), index=[5, 5, 0]):
        assert conform({("a", 0): values}, template)["a", 0].cat.codes.tolist() == [2, -1, -1]
    assert conform({("a", 0): pd.Series([1, 2, 3], dtype="category")}, template)[
        "a", 0
    ].cat.codes.tolist() == [1, 2, 0]
    template = pl.DataFrame(schema={"a": pl.Enum(["y", "x"])})
    assert conform({"a": ["x", "new"]}, template)["a"].to_physical().to_list() == [1, None]


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_missing_or_mistyped_column_is_named(form):
    template = empty(form({"a": [1], "b": [1.0]}))
    with pytest.raises(ValueError, match="lacks column 'b'"):
        conform({"a": 1}, template)
    with pytest.raises(ValueError, match=r"column 'b' .* '02139'"):
        conform({"a": 1, "b": "02139"}, template)
    with pytest.raises(ValueError, match="expecting 2 features"):
        conform([[1]], template)


def test_rows_are_left_alone_if_training_had_no_frame():
    X = np.eye(2)
    assert conform(X, empty(X)) is X
