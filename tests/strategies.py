"""Data for tests. Gaussian blobs are the typical case, and Hypothesis draws the awkward ones."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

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


widths = st.integers(1, 6) | st.sampled_from([17, 33, 70])


@st.composite
def matrices(draw, n_rows, n_columns, bound=4):
    """Cells that Hypothesis chooses and can shrink: ties, zeros, tiny values and repeated rows.

    It cannot choose thousands one by one, so the rest of a large matrix is a constant or noise.
    """
    cells = draw(st.sampled_from([st.floats(-bound, bound), st.integers(-2, 2).map(float)]))
    each = st.nothing() if n_rows * n_columns <= 60 else None
    X = draw(arrays(float, (n_rows, n_columns), elements=cells, fill=each))
    if each is None and draw(st.booleans()):
        values, counts = np.unique(X, return_counts=True)
        noise = draw(generators).normal(size=X.shape).round(draw(st.sampled_from([0, 17])))
        X = np.where(values[counts.argmax()] == X, noise, X)
    return X


def vectors(size, low, high):
    """Numbers between two bounds, which are whole if the bounds are."""
    cells = st.integers(low, high) if isinstance(high, int) else st.floats(low, high)
    return arrays(type(high), size, elements=cells)


@st.composite
def any_labelled_rows(draw, max_rows=80, max_classes=2):
    """Blobs, or any rows with any labels: a class may have one row, and equal rows may disagree."""
    if draw(st.integers(0, 3)) == 3:
        return draw(labelled_rows(max_rows, max_classes))
    n_classes = draw(st.integers(2, max_classes))
    n_rows = draw(st.integers(4, 12) | st.integers(4, max_rows))
    y = draw(arrays(int, n_rows, elements=st.integers(0, n_classes - 1), fill=st.nothing()))
    y[:n_classes] = np.arange(n_classes)
    return draw(matrices(n_rows, draw(widths))), y
