"""One table, as a dict of lists, in each of the forms that users hold it in."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import strategies as st


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def chunked(columns):
    table = pa.table(columns)
    return pa.concat_tables([table.slice(0, 1), table.slice(1)])


def categorical_pandas(columns):
    frame = pd.DataFrame(columns)
    return frame.astype({name: "category" for name in frame if _is_text(columns[name])})


def dictionary_arrow(columns):
    def coded(values):
        return pa.chunked_array(
            [pa.array(part, "string").dictionary_encode() for part in (values[:1], values[1:])]
        )

    return pa.table({name: coded(v) if _is_text(v) else v for name, v in columns.items()})


def _is_text(values):
    return any(isinstance(value, str) for value in values)


FRAMES = {
    "pandas": pd.DataFrame,
    "pandas of objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "nullable pandas": lambda columns: pd.DataFrame({k: pd.array(v) for k, v in columns.items()}),
    "pandas over Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "categorical pandas": categorical_pandas,
    "Polars": pl.DataFrame,
    "categorical Polars": lambda columns: pl.DataFrame(columns).cast({pl.String: pl.Categorical}),
    "Arrow": chunked,
    "Arrow batch": pa.record_batch,
    "dictionary Arrow": dictionary_arrow,
}
NAMED = FRAMES | {
    "columns": dict,
    "series": lambda columns: {name: pl.Series(values) for name, values in columns.items()},
    "records": records,
}
NAMELESS = {
    "lists": lambda columns: [list(row.values()) for row in records(columns)],
    "objects": lambda columns: pd.DataFrame(columns, dtype=object).to_numpy(),
}

each_frame = pytest.mark.parametrize("form", FRAMES.values(), ids=FRAMES)
each_named = pytest.mark.parametrize("form", NAMED.values(), ids=NAMED)

_TIMES = st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2100, 1, 1))
_VALUES = [
    st.floats(),
    st.integers(-(2**62), 2**62),
    st.integers(-(10**9), 10**9).map(lambda cents: Decimal(cents).scaleb(-2)),
    st.booleans(),
    st.sampled_from(["02139", "2139", "", "nan", "é", "a", "A"]),
    st.sampled_from([b"a", b"b"]),
    _TIMES,
    _TIMES.map(lambda time: time.replace(tzinfo=dt.timezone(dt.timedelta(hours=-5)))),
    _TIMES.map(dt.datetime.date),
    _TIMES.map(dt.datetime.time),
    st.timedeltas(dt.timedelta(-9999), dt.timedelta(9999)),
]


@st.composite
def tables(draw):
    """Columns of every type, with repeats and gaps. The first is always of use."""
    n_rows = draw(st.sampled_from([12, 1, 2, 5, 130]))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    columns = {"x": random.integers(9, size=n_rows).tolist()}
    for number in range(draw(st.integers(1, 4))):
        pool = draw(st.lists(draw(st.sampled_from(_VALUES)), min_size=1, max_size=6))
        pool += [None] * draw(st.integers(0, 1))
        columns[f"c{number}"] = [pool[place] for place in random.integers(len(pool), size=n_rows)]
    return columns


def customers(n_rows, seed=0):
    """A table with gaps and useless columns, and labels that hang on its text and a number."""
    random = np.random.default_rng(seed)
    plan, spend = random.choice(["basic", "plus", "pro"], n_rows), random.normal(size=n_rows)
    days = random.integers(900, size=n_rows).tolist()
    columns = {
        "id": list(range(n_rows)),
        "plan": plan.tolist(),
        "spend": [None if row % 11 == 3 else each for row, each in enumerate(spend.tolist())],
        "joined": [dt.datetime(2020, 1, 1) + dt.timedelta(day) for day in days],
        "active": (random.random(n_rows) < 0.5).tolist(),
        "note": [f"note {seed} {row}" for row in range(n_rows)],
    }
    return columns, 1 * ((plan == "plus") | (spend > 1.5))
