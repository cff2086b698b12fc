"""Rows with most of their labels hidden."""

import numpy as np
from hypothesis import strategies as st

from tests.strategies import blobs


def hide(y, per_class, seed=0):
    """Keep some labels of each class, and mark the rest -1."""
    random, partial = np.random.default_rng(seed), np.full(len(y), -1)
    for label in np.unique(y):
        partial[random.choice(np.flatnonzero(y == label), per_class, replace=False)] = label
    return partial


def moons(n_rows, noise=0.06, seed=0):
    random, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    angles = random.uniform(0, np.pi, n_rows)
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    X[y == 1] = [1, 0.5] - X[y == 1]
    return X + noise * random.normal(size=X.shape), y


@st.composite
def few_labels(draw):
    """Overlapping classes, so that the graph is connected, with a few labels each."""
    n_rows, n_columns = draw(st.integers(25, 150)), draw(st.integers(3, 6))
    seed = draw(st.integers(0, 2**32 - 1))
    X, y = blobs(n_rows, n_columns, draw(st.integers(2, 4)), draw(st.floats(0, 1.5)), seed)
    return X, hide(y, draw(st.integers(1, 5)), seed)
