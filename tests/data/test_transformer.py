"""The transformer reads each column by its type, in whatever form the table comes."""

import dataclasses
import datetime as dt
import io
import subprocess
import sys
import tracemalloc
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from splkit._estimator.inputs import take_rows
from splkit._estimator.sparse import Csr, densified
from splkit.data.transformer import Transformer
from tests.data import oracles
from tests.data.forms import NAMED, NAMELESS, customers, each_named, records, tables
from tests.strategies import generators

CUSTOMERS, _ = customers(150)
FITTED = Transformer.fit(CUSTOMERS)
ROW = records(CUSTOMERS)[0]


def features(X, rows=None):
    return Transformer.fit(X, rows)(X)


def beside_x(values, name="c"):
    """Return a table whose rows are all distinct."""
    return {"x": np.arange(len(values)), name: values}


def stored(part):
    """Return a transformer's fields, which must be plain data."""
    if dataclasses.is_dataclass(part):
        return [stored(getattr(part, field.name)) for field in dataclasses.fields(part)]
    if type(part) is tuple:
        return list(map(stored, part))
    if isinstance(part, np.ndarray):
        assert part.dtype != object
        return part.tolist()
    assert type(part) in (str, bytes, int, float, bool, type(None))
    return part


@given(tables())
def test_it_agrees_with_the_oracle(columns):
    transformer, (expected, sources, n_indicators) = (
        Transformer.fit(columns),
        oracles.transform(columns),
    )
    assert_allclose(transformer(columns), expected, rtol=1e-15, atol=1e-9)
    if transformer.sources is None:
        assert (sources, n_indicators) == (list(range(len(columns))), 0)
    else:
        assert transformer.sources.tolist() == sources
        n_others = len(sources) - n_indicators
        assert transformer.indicators.tolist() == [False] * n_others + [True] * n_indicators


@given(tables())
def test_every_form_gives_the_same_numbers(columns):
    transformer = Transformer.fit(columns)
    expected = transformer(columns)
    for name, form in (NAMED | NAMELESS).items():
        X = form(columns)
        assert_array_equal(features(X), expected, name)
        assert_array_equal(transformer(X), expected, name)
        assert_array_equal(
            transformer(take_rows(X, np.array([-1 % len(expected), 0]))), expected[[-1, 0]], name
        )
        if name in NAMED:
            assert stored(Transformer.fit(X)) == stored(transformer), name
    assert_array_equal(transformer(records(columns)[-1]), expected[-1:])


@given(tables(), generators)
def test_order_repeats_and_rows_without_weight_change_nothing(columns, random):
    columns["second"] = random.normal(size=len(columns["x"])).tolist()
    kept = np.union1d(np.flatnonzero(random.random(len(columns["x"])) < 0.6), [0])
    shuffled = random.permutation(kept.repeat(random.integers(1, 4, len(kept))))
    for form in dict, pd.DataFrame:
        copies = form(take_rows(columns, shuffled))
        assert stored(Transformer.fit(form(columns), kept)) == stored(Transformer.fit(copies))


def test_sampled_medians_depend_on_neither_form_nor_order():
    X = np.random.default_rng(0).normal(size=(5000, 3))
    forms = [X, X[::-1], np.tile(X, (2, 1)), pa.table(list(X.T), list("abc"))]
    medians = [Transformer.fit(form).medians for form in forms]
    assert_array_equal(medians, [medians[0]] * 4)
    assert_allclose(medians[0], np.median(X, axis=0), atol=0.1)


def test_plain_numbers_pass_through_without_a_copy():
    X = np.c_[np.random.default_rng(0).normal(size=(20, 600)), np.ones(20)]
    transformer = Transformer.fit(X)
    assert transformer(X) is X
    assert Transformer(601)(X) is X
    assert transformer.encoders is transformer.sources is transformer.indicators is None


@pytest.mark.parametrize("gap", [None, np.nan, np.inf, -np.inf, 1e150, 10**400, pd.NA, pd.NaT])
def test_a_gap_is_the_median_and_is_marked_if_training_had_any(gap):
    assert features([[1], [gap], [1], [2], [9]]).tolist() == [
        [1, 0],
        [2, 1],
        [1, 0],
        [2, 0],
        [9, 0],
    ]
    assert Transformer.fit([[1], [2], [9]])([[gap], [5]]).tolist() == [[2], [5]]


@pytest.mark.parametrize("dtype", [int, float, bool, "M8[D]", "m8[ms]", str, object])
def test_a_masked_cell_is_a_gap(dtype):
    X = np.ma.array(np.c_[np.arange(6) % 3, np.arange(6) % 2], mask=np.arange(12) == 3).astype(
        dtype
    )
    assert_array_equal(features(X), features(X.tolist()))
    assert Transformer.fit(X).flagged.tolist() == [1]


def test_a_structured_array_has_named_columns():
    X = np.array([(1, "a"), (2, "a"), (3, "b"), (4, "b")], [("n", int), ("c", "U1")])
    assert Transformer.fit(X)({"c": "b", "n": 7}).tolist() == [[7, 1]]


def test_the_identity_refuses_a_gap_that_it_cannot_fill():
    with pytest.raises(ValueError, match="gap in column 'b'"):
        Transformer(2, ["a", "b"])({"b": None, "a": 1})


def test_sparse_input_stays_sparse_if_it_is_wide():
    X = sp.csr_array(([1, np.nan, 3, np.inf], ([0, 0, 1, 2], [0, 1, 2, 1])), (4, 10**9))
    tracemalloc.start()
    wide = features(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6
    assert (wide.values.tolist(), wide.columns.tolist()) == ([1, 3], [0, 2])
    assert wide.offsets.tolist() == [0, 1, 2, 2, 2]
    assert_array_equal(features(X[:, :3]), features(X[:, :3].toarray()))


@pytest.mark.parametrize("has_gap", [False, True])
def test_sparse_rows_are_read_like_dense_ones_after_a_dense_fit(has_gap):
    X = np.random.default_rng(0).normal(size=(9, 600))
    X[0, 5] = np.nan if has_gap else 0
    transformer, queries = Transformer.fit(X), np.where(X > 2, np.nan, X * (X > 1))
    assert isinstance(transformer(sp.csr_array(queries)), Csr) != has_gap
    assert_array_equal(densified(transformer(sp.csr_array(queries))), transformer(queries))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["02139", "94305"] * 2, "category"),
        (["2020-01-01", "2021-01-01"] * 2, "category"),
        ([349249, "A/5"] * 2, "category"),
        (pd.Categorical([1, 2] * 2), "category"),
        (pd.cut([1, 9] * 2, 2), "category"),
        (pa.array([1, 2] * 2).dictionary_encode(), "category"),
        (pl.Series(["b", "a"] * 60, dtype=pl.Enum(["c", "b", "a"])), "category"),
        (pd.Series([1, 2.5, None, True], dtype=object), "number"),
        (pd.Series([True, None, False]), "boolean"),
        (pd.Series([True, None, False], dtype="boolean"), "boolean"),
        (np.arange(4).astype("M8[M]"), "date"),
        (list(np.arange(4).astype("m8[ns]")), "duration"),
        ([7] * 4, "number"),
        (["same"] * 4, "ignored"),
        (["a", "b", None, None], "ignored"),
        ([uuid.UUID(int=each) for each in range(4)], "ignored"),
        (np.full(4, np.nan), "ignored"),
        (pd.Series([None] * 4, dtype=pd.CategoricalDtype(["a"])), "ignored"),
    ],
)
def test_the_declared_type_decides(values, kind):
    transformer = Transformer.fit(beside_x(values))
    assert transformer.column_types == {"x": "number", "c": kind}
    stored(transformer)


@pytest.mark.parametrize("form", [dict, pd.DataFrame])
def test_an_integer_is_an_identifier_only_by_both_name_and_values(form):
    def kind(name, values):
        return Transformer.fit(form(beside_x(values, name))).column_types[name]

    ids = ["id", "ID", "user_id", "userId", "CustomerID", "Loan ID", "index", "Unnamed: 0", ""]
    assert {kind(name, [4, 9, None, 2]) for name in ids} == {"ignored"}
    assert {kind(name, [4, 9, 2]) for name in ["paid", "PAID", "idle", "price_index", 0]} == {
        "number"
    }
    assert kind("store_id", [4, 9, 4]) == kind("index", [0.4, 0.9, 0.2]) == "number"


def test_the_commonest_levels_get_indicators_and_the_rest_get_zeros():
    levels = [f"level {number}" for number in range(3000)]
    transformer = Transformer.fit(beside_x(levels + levels[-50:] * 99))
    assert_array_equal(transformer(beside_x(levels[-50:]))[:, 1:], np.eye(50, 48))
    assert not transformer(beside_x([levels[0], "unseen", None]))[:, 1:].any()


@pytest.mark.parametrize(("n_levels", "n_kept"), [(48, 48), (49, 48), (96, 1), (3000, 1)])
def test_a_rare_level_is_kept_only_among_few(n_levels, n_kept):
    values = ["usual"] * 2000 + [str(number) for number in range(n_levels - 1)] * 2
    assert len(Transformer.fit(beside_x(values)).encoders[1].levels) == n_kept


@pytest.mark.parametrize("value", [0.5, dt.date(2001, 2, 3)])
def test_text_among_amounts_or_dates_is_named(value):
    with pytest.raises(ValueError, match=r"column 'c' .* 'n/a'"):
        Transformer.fit(beside_x([value, "n/a", value]))


def test_a_table_of_one_category_is_not_taken_for_identifiers():
    assert features([["a"], ["b"], ["c"]] * 2)[:3].tolist() == np.eye(3).tolist()


@pytest.mark.parametrize("X", [{"id": [1, 2], "note": ["a", "b"]}, np.full((3, 2), np.nan)])
def test_a_table_with_nothing_to_learn_from_is_refused(X):
    with pytest.raises(ValueError, match="no column to learn from"):
        Transformer.fit(X)


@pytest.mark.parametrize(
    ("step", "count", "days"),
    [("h", 20, []), ("h", 72, [1]), ("D", 90, [7]), ("W", 99, [365.2425]), ("YS", 30, [7])],
)
def test_a_cycle_is_kept_if_the_dates_vary_in_it_and_outlast_it(step, count, days):
    dates = pd.Series(pd.date_range("2001", periods=count, freq=step, tz="Europe/Paris"))
    assert Transformer.fit({"c": dates}).encoders[0].periods == tuple(86_400 * d for d in days)


def test_a_time_is_the_same_in_any_unit_and_zone():
    times = pd.Series(pd.date_range("1969-12-01 00:00:00.123", periods=99, freq="17h"))
    tokyo = times.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    for values in [times.dt.as_unit("ms"), times.dt.as_unit("ns"), tokyo, tokyo.tolist()]:
        assert_array_equal(features({"c": values}), features({"c": times}))
    for values in [pl.from_pandas(tokyo), pa.array(tokyo), list(times.to_numpy())]:
        assert_array_equal(features({"c": values}), features({"c": times}))


def test_what_reading_a_csv_file_does_to_types_is_undone():
    types = {"floor": "category", "n": int, "flag": bool, "text": str}
    frame = pd.DataFrame(
        {"floor": [1, 2, 3] * 2, "n": range(6), "flag": True, "text": list("aabbcc")}
    )
    transformer = Transformer.fit(frame.astype(types))
    text = b"floor,n,flag,text\n2,,False,\n,,,\n"
    for read in pd.read_csv, pl.read_csv:
        expected = [[2.5, 0, 0, 1, 0, 0, 0, 0], [2.5, 1, 0, 0, 0, 0, 0, 0]]
        assert transformer(read(io.BytesIO(text))).tolist() == expected


@each_named
@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("spend", "1.5", "'spend' is read as numbers, but holds the text '1.5'"),
        ("plan", 2139, "'plan' is read as text, but holds a number"),
        ("joined", "last May", "'joined' is read as dates, but holds the text"),
        ("joined", 5, "'joined' is read as dates, but holds a number"),
        ("spend", dt.timedelta(1), "'spend' is read as numbers, but holds a duration"),
    ],
)
def test_a_column_whose_type_has_changed_is_named(form, name, value, cause):
    with pytest.raises(ValueError, match=cause):
        FITTED(form(CUSTOMERS | {name: [value] * 150}))


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table, dict, records])
@pytest.mark.parametrize("value", [[1, 2], {"a": 1}])
def test_a_nested_column_is_named_unless_it_is_extra(form, value):
    X = form(CUSTOMERS | {"tags": [value] * 150})
    with pytest.raises(TypeError, match="column 'tags' holds"):
        Transformer.fit(X)
    assert_array_equal(FITTED(X), FITTED(CUSTOMERS))


def test_a_nested_cell_in_a_list_of_rows_is_named():
    with pytest.raises(TypeError, match="column 1 holds"):
        Transformer.fit([[1, [2, 3]], [4, [5]]])


@each_named
def test_columns_are_matched_by_name(form):
    needed = {name: CUSTOMERS[name] for name in ["active", "joined", "spend", "plan"]}
    assert_array_equal(FITTED(form({"extra": CUSTOMERS["id"]} | needed)), FITTED(CUSTOMERS))
    del needed["spend"]
    with pytest.raises(ValueError, match="lacks column 'spend'"):
        FITTED(form(needed))


@pytest.mark.parametrize(
    "names",
    [[2, 0, 1], [("a", 1), ("a", 2), ("b", 1)], [0.5, "a", None], pd.date_range("2001", periods=3)],
)
def test_names_may_be_of_any_type(names):
    X = np.arange(12.0).reshape(4, 3)
    frame = pd.DataFrame(X, columns=names)
    transformer = Transformer.fit(frame)
    stored(transformer)
    for rows in X, frame.iloc[:, ::-1], frame.iloc[:, ::-1].to_dict("records"):
        assert_array_equal(transformer(rows), X)


def test_a_name_that_is_used_may_not_repeat():
    frame = pd.DataFrame(np.eye(3), columns=list("aba"))
    with pytest.raises(ValueError, match="column 'a' more than once"):
        Transformer.fit(frame)
    with pytest.raises(ValueError, match="column 'a' more than once"):
        Transformer.fit({"a": [1, 2]})(frame)
    assert Transformer.fit({"b": [1, 2]})(frame).tolist() == [[0], [1], [0]]


def test_after_a_nameless_fit_frames_go_by_position_and_dicts_by_key():
    transformer = Transformer.fit(np.eye(2))
    assert transformer(pd.DataFrame({"b": [1], "a": [2]})).tolist() == [[1, 2]]
    assert transformer({1: 2, 0: 1}).tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="lacks columns 0, 1"):
        transformer({"b": 1, "a": 2})


def test_a_key_that_only_some_rows_lack_is_a_gap():
    partial = {name: value for name, value in ROW.items() if name != "spend"}
    assert_array_equal(FITTED([partial, ROW]), FITTED([ROW | {"spend": None}, ROW]))


def test_columns_of_different_lengths_are_named():
    with pytest.raises(ValueError, match="2 rows, unlike column 'b'"):
        Transformer.fit({"a": [1, 2], "b": [1]})


@pytest.mark.parametrize(
    ("module", "frame"), [("polars", "DataFrame"), ("pyarrow", "table"), ("pandas", "DataFrame")]
)
def test_each_library_works_without_the_others(module, frame):
    script = f"""
import datetime as dt, sys
class Absent:
    def find_spec(name, *_):
        if name in {{"pandas", "polars", "pyarrow"}} - {{"{module}"}}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
import {module}
from splkit.data.frames import conform
from splkit.data.transformer import Transformer
pools = ["a", "b"], [1, None], [True, None], [dt.date(2001, 2, 3), None], [dt.timedelta(1), None]
columns = {{"x": list(range(200))}} | {{str(pool): pool * 100 for pool in pools}}
X = {module}.{frame}(columns)
for rows in X, conform(columns, X):
    assert (Transformer.fit(X)(rows) == Transformer.fit(columns)(columns)).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
