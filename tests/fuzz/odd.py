"""Odd arrays and parameters, and what counts as a clear refusal of them."""

import contextlib
import dis
import inspect
import warnings
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse as sp
from hypothesis import strategies as st

from splkit.exceptions import ConvergenceWarning, DataConversionWarning
from tests.strategies import generators

EXTREMES = [5e-324, 1e-300, 1e-160, 1e-40, 1e-9, 1e9, 1e40, 1e149, 1e160, 1e308]
JUNK = [
    *[None, True, "", "auto", "1", b"1", 1j, Decimal(1), Fraction(1, 2), object()],
    *[0, -1, 1, 2, 0.5, 2**63, 10**400, np.nan, np.inf, -np.inf, pd.NA, *EXTREMES],
    *[np.float16(2), np.float32(0.5), np.int8(2), np.uint64(2), np.array(2), np.datetime64(0, "s")],
    *[[], [[]], (1, 2), [[1], [1, 2]], {}, {0: 1}, {0, 1}, np.ones(2), np.ones((2, 2, 2))],
    *["long" * 300, list(range(400)), dict.fromkeys(range(400), 1)],
]
junk = st.sampled_from(JUNK)

OUTCOMES = defaultdict(list)
"""For each use of ``works_or_is_refused`` in the running test, whether each input worked."""


@contextlib.contextmanager
def works():
    """Allow no floating-point error, and no warning but splkit's own."""
    with warnings.catch_warnings(), np.errstate(all="raise"):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", DataConversionWarning)
        warnings.filterwarnings("ignore", "The labels are predicted no better than by chance")
        yield


def works_or_is_refused(least_share=0.1):
    """Also allow a short ValueError or TypeError, if a ``raise`` in splkit is where it began.

    Over a whole test, some inputs, and at least ``least_share`` of them, must be accepted.
    """
    return _recording(OUTCOMES[inspect.currentframe().f_back.f_lineno, least_share])


@contextlib.contextmanager
def _recording(worked):
    with works():
        try:
            yield
        except (ValueError, TypeError) as error:
            last = error.__traceback__
            while last.tb_next:
                last = last.tb_next
            deliberate = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
            ours = last.tb_frame.f_globals["__name__"].startswith("splkit.")
            if not (deliberate and ours and len(str(error)) < 1000):
                raise
            worked.append(False)
        else:
            worked.append(True)


def seldom(rare, usual, one_in=8):
    """Draw mostly what is usual, so that one oddity at a time gets past the checks of the rest."""
    return st.sampled_from([usual] * (one_in - 1) + [rare]).flatmap(lambda chosen: chosen)


@st.composite
def spoiled(draw, array):
    """An array with a cell of junk, or of the wrong shape; or junk in its place."""
    cells = array.astype(object)
    if cells.size:
        cells[np.unravel_index(draw(st.integers(0, cells.size - 1)), cells.shape)] = draw(junk)
    reshaped = [array[1:], array[:0], array[..., None], array.T, array.ravel(), iter(array)]
    return draw(st.sampled_from([cells, cells.tolist()]) | st.sampled_from(reshaped) | junk)


@st.composite
def numbers(draw, n_rows, n_columns):
    """Finite rows that may repeat, be constant or mostly zero, and have any scale or offset."""
    random = draw(generators)
    X = random.normal(size=(n_rows, n_columns))
    X = draw(
        st.sampled_from([X, X.round(), X * (X > 1), X[random.integers(3, size=n_rows) % n_rows]])
    )
    for _ in range(draw(st.integers(0, 2))):
        part = draw(st.sampled_from([np.s_[:], np.s_[0], np.s_[:, 0], np.s_[0, 0], np.s_[::2]]))
        operation = draw(st.sampled_from([np.multiply, np.add]))
        with np.errstate(all="ignore"):
            X[part] = operation(X[part], draw(st.sampled_from([0, *EXTREMES[:-2]])))
    return X


def _cast(dtype):
    def cast(X):
        with np.errstate(all="ignore"):
            return X.astype(dtype)

    return cast


def matrices(n_rows, n_columns):
    """Such rows in any container, now and then spoiled."""
    forms = [np.asarray, np.asfortranarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame]
    forms += [lambda X: pa.table(pd.DataFrame(X).rename(columns="column_{}".format))]
    forms += [sp.csr_matrix, sp.coo_array, *map(_cast, ["f4", "?", "g", "O"])]

    def held(X):
        return seldom(spoiled(X), st.sampled_from(forms).map(lambda form: form(X)), 12)

    return numbers(n_rows, n_columns).flatmap(held)


@st.composite
def labels(draw, n_rows, unlabelled=False):
    """Labels of any kind, in classes of any sizes."""
    names = [[0, 1, 2, 3], list("abcd"), [2.0, -7.0, 1e300, 0.0], [False, True] * 2]
    names += [[2**64 - 1, 2**64 - 2, 0, 1], [b"a", b"b"] * 2, np.arange(4).astype("M8[D]")]
    random, n_classes = draw(generators), draw(st.integers(2, 4))
    codes = random.choice(n_classes, n_rows, p=random.dirichlet(np.full(n_classes, 2)))
    codes[:2] = np.arange(2)[:n_rows]
    y = np.array(draw(st.sampled_from(names)))[codes]
    if unlabelled and draw(st.booleans()):
        y = y.astype(object)
        y[draw(st.integers(2, 8)) :] = draw(st.sampled_from([-1, None, np.nan]))
    return draw(seldom(spoiled(y), st.sampled_from([y, y.tolist(), pd.Series(y)]), 12))


@st.composite
def weights(draw, n_rows):
    """No weights, or some that may be zero, tiny, huge or far apart."""
    random, size = draw(generators), draw(st.sampled_from([0, 1, *EXTREMES]))
    chosen = random.random(n_rows) < draw(st.sampled_from([0.1, 0.5, 1]))
    values = np.where(chosen, size, 1.0)
    return draw(seldom(spoiled(values), st.sampled_from([None, values]), 12))


@st.composite
def settings_from(draw, options):
    """A few of the parameters, each with one of its listed values; or now and then with junk."""
    names = draw(st.lists(st.sampled_from(list(options)), max_size=4, unique=True))
    return {name: draw(seldom(junk, st.sampled_from(options[name]), 5)) for name in names}
