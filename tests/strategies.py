"""Data for tests. Hypothesis draws the shape and a seed; NumPy fills in the numbers."""

import numpy as np
from hypothesis import strategies as st

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def blobs(n_rows, n_columns=4, n_classes=2, separation=2.0, seed=0):
    """Overlapping Gaussian classes of equal size."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(n_classes, n_columns))
    centres -= centres.mean(axis=0)
    centres *= separation / np.linalg.norm(centres, axis=1).mean()
    y = np.arange(n_rows) % n_classes
    return centres[y] + random.normal(size=(n_rows, n_columns)), y


@st.composite
def labelled_rows(draw, max_rows=80, max_classes=2):
    """Rows and labels, with at least two rows of every class."""
    n_classes = draw(st.integers(2, max_classes))
    n_rows = draw(st.integers(2 * n_classes, max_rows))
    separation, seed = draw(st.floats(0, 3)), draw(st.integers(0, 2**32 - 1))
    return blobs(n_rows, draw(st.integers(1, 6)), n_classes, separation, seed)
