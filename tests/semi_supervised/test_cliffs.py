"""One more row, column or label, wherever the computation switches, changes the answer little."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_circles, make_moons

from splkit.semi_supervised import LapRLSClassifier, MKDPDClassifier
from tests.semi_supervised.datasets import hide, moons, word_counts
from tests.strategies import blobs

ROW, COLUMN, LABEL = (1, 0, 0), (0, 1, 0), (0, 0, 1)


@pytest.mark.parametrize(
    ("size", "step"),
    [
        ((100, 5, 30), ROW),  # Each row gains a neighbour.
        ((120, 10, 30), ROW),  # Multigrid starts.
        ((192, 5, 30), ROW),  # The broad Gaussians take a sample of the rows.
        ((1000, 5, 30), ROW),  # So do the members' weights.
        ((300, 30, 30), COLUMN),  # A second graph joins.
        ((300, 100, 30), COLUMN),  # Axes are dropped.
        ((200, 512, 30), COLUMN),  # Sparse rows stay sparse.
        ((400, 5, 200), LABEL),  # The Laplace kernel takes a sample of the labels.
        ((700, 5, 384), LABEL),  # The graph is solved by class.
    ],
    ids=str,
)
@settings(max_examples=2)
@given(seed=st.integers(0, 1000))
def test_no_size_is_a_cliff(size, step, seed):
    n_rows, n_columns, _ = size
    X, y = blobs(n_rows + 101, n_columns + 1, 3, separation=3 + n_columns / 60, seed=seed)
    X[:, -1] = np.random.default_rng(seed).normal(size=len(X))

    def chances(count, width, n_labels):
        rows = sparse.csr_array(X[:, :width])
        partial = np.where(np.arange(count) < n_labels, y[:count], -1)
        return MKDPDClassifier().fit(rows[:count], partial).predict_proba(rows[-100:])

    assert np.abs(chances(*size) - chances(*np.add(size, step))).mean() < 0.05


@pytest.mark.parametrize("make", [LapRLSClassifier, MKDPDClassifier.paper])
@settings(max_examples=2)
@given(seed=st.integers(0, 1000))
def test_the_first_row_that_is_no_centre_changes_little(make, seed):
    X, y = blobs(1001, 8, 3, separation=2, seed=seed)
    partial = np.append(hide(y[:1000], 5, seed), -1)
    whole, sampled = (make().fit_predict(X[:n], partial[:n])[:1000] for n in (1000, 1001))
    assert np.mean(whole != sampled) < 0.02


@pytest.mark.parametrize("kind", [MKDPDClassifier, LapRLSClassifier])
def test_the_first_sparse_column_that_is_dropped_changes_little(kind):
    counts, y = word_counts(150, 4097)
    counts[np.arange(4097) % 150, np.arange(4097)] += 1  # Every word is used.
    whole, narrowed = (
        kind().fit(sparse.csr_array(counts[:, :n]), hide(y, 5)).label_distributions_
        for n in (4096, 4097)
    )
    assert np.abs(whole - narrowed).mean() < 0.05


def test_the_papers_method_carries_ten_labels_across_many_rows():
    X, y = moons(20_000, noise=0.1)
    assert np.mean(MKDPDClassifier.paper().fit_predict(X, hide(y, 5)) == y) > 0.9


@pytest.mark.parametrize("n_columns", [30, 31, 300])
def test_classes_along_one_line_are_kept_at_any_width(n_columns):
    y = np.arange(300) % 6
    X = np.random.default_rng(0).normal(size=(300, n_columns)) + 2 * y[:, None]
    assert MKDPDClassifier().fit(X, np.where(np.arange(300) < 30, y, -1)).score(X, y) > 0.97


@pytest.mark.parametrize(("n_rows", "least"), [(40, 0.95), (80, 0.98)])
@pytest.mark.parametrize(
    ("make", "options"),
    [(make_moons, {"noise": 0.07}), (make_circles, {"noise": 0.04, "factor": 0.5})],
)
def test_among_few_rows_the_graph_does_not_bridge_the_classes(make, options, n_rows, least):
    draws = [make(n_rows, random_state=seed, **options) for seed in range(10)]
    assert np.mean([MKDPDClassifier().fit_predict(X, hide(y, 2)) == y for X, y in draws]) > least
