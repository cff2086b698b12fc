"""Rows with most of their labels hidden."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from splkit.data.labels import Votes
from splkit.semi_supervised.stacking import FewLabels
from tests.strategies import blobs, generators


def hide(y, per_class, seed=0):
    """Keep some labels of each class, and mark the rest -1."""
    random, partial = np.random.default_rng(seed), np.full(len(y), -1)
    for label in np.unique(y):
        partial[random.choice(np.flatnonzero(y == label), per_class, replace=False)] = label
    return partial


def targets_of(model, y, weights=None, groups=None):
    """Return labels as a fitted model's members take them. No two rows may be equal."""
    votes = Votes.pooled(model._places, y, y.max() + 1, weights)
    return FewLabels.of(votes, None if groups is None else groups[np.argsort(model._places)])


def moons(n_rows, noise=0.06, seed=0):
    random, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    angles = random.uniform(0, np.pi, n_rows)
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    X[y == 1] = [1, 0.5] - X[y == 1]
    return X + noise * random.normal(size=X.shape), y


@st.composite
def overlapping_blobs(draw):
    """Overlapping classes, so that the graph is connected, with a few labels each."""
    n_rows, n_columns = draw(st.integers(25, 150)), draw(st.integers(3, 6))
    seed = draw(st.integers(0, 2**32 - 1))
    X, y = blobs(n_rows, n_columns, draw(st.integers(2, 4)), draw(st.floats(0, 1.5)), seed)
    return X, hide(y, draw(st.integers(1, 5)), seed)


@st.composite
def any_rows(draw, narrowest=1, widest=40):
    """Rows whose every cell Hypothesis chooses, and labels that need not agree with them."""
    shape = draw(st.integers(25, 60)), draw(st.integers(narrowest, widest))
    n_classes = draw(st.integers(2, 4))
    X = draw(arrays(float, shape, elements=st.floats(-4, 4, width=16)))
    y = draw(arrays(int, len(X), elements=st.integers(-1, n_classes - 1), fill=st.just(-1)))
    y[:n_classes], X[0, 0] = range(n_classes), X[1, 0] + 1  # Every class, and two different rows.
    return X, y


@st.composite
def untied_rows(draw):
    """Such rows, shaken: the oracles neither merge repeats nor break ties between neighbours."""
    X, y = draw(any_rows(3, 12))
    return X + draw(generators).normal(size=X.shape), y


def few_labels():
    return overlapping_blobs() | untied_rows()


def word_counts(n_rows, n_words=300, seed=0):
    """Documents of very different lengths on three topics, whose words follow Zipf's law."""
    random, y = np.random.default_rng(seed), np.arange(n_rows) % 3
    topics = random.gamma(0.5, size=(3, n_words)) + 0.3
    topics /= np.arange(5, n_words + 5)
    lengths = np.ceil(10 + random.lognormal(3.5, 1, n_rows)).astype(int)
    return random.multinomial(lengths, (topics / topics.sum(axis=1)[:, None])[y]).astype(float), y
