"""One more row or column, where the scaler or the search for copies switches, changes little."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from splkit import ESPLClassifier, MKDPDClassifier
from splkit._estimator.inputs import NARROW, as_features
from splkit.data.nearby import CELL
from splkit.data.scaling import SCALINGS, standard_scaler

seeds = st.integers(0, 1000)


def near_copies(n_rows, n_columns, copies, seed):
    """Return rows, labels, and which are wrong. The copies of a row share its mistake."""
    random, sources = np.random.default_rng(seed), np.arange(n_rows) // copies
    y, is_wrong = sources % 2, sources % 7 == 3
    X = random.normal(size=(n_rows, n_columns))[sources]
    X[:, :3] += 4 * y[:, None]
    return X + 0.003 * random.normal(size=X.shape), y ^ is_wrong, is_wrong


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "copies"),
    [
        (20, 5, 2),  # A full list of neighbours becomes possible.
        (63, 5, 2),  # The spacing is measured on a sample.
        (100, 5, 5),  # There are more clumps than a list has neighbours.
        (CELL, 5, 4),  # The search becomes approximate.
        (200, 32, 4),  # The columns are sketched.
    ],
)
@settings(max_examples=2)
@given(seed=seeds)
def test_near_copies_cannot_vouch_for_a_mistake_at_any_size(n_rows, n_columns, copies, seed):
    X, y, is_wrong = near_copies(n_rows + 1, n_columns + 1, copies, seed)
    for rows, columns in ((n_rows, n_columns), (n_rows + 1, n_columns + 1)):
        chances = ESPLClassifier().fit(X[:rows, :columns], y[:rows]).mislabel_proba_
        assert chances[is_wrong[:rows]].mean() > 0.4 > chances[~is_wrong[:rows]].mean()


@pytest.mark.parametrize("n_rows", [30, 63, 64])
def test_near_copies_share_a_node_of_a_small_graph(n_rows):
    X, y, _ = near_copies(n_rows, 5, 2, seed=0)
    proba = MKDPDClassifier().fit(X, np.where(np.arange(n_rows) < 6, y, -1)).label_distributions_
    assert (proba[: n_rows - 1 : 2] == proba[1::2]).all()


def test_a_few_tight_clusters_are_not_taken_for_copies():
    random, clusters = np.random.default_rng(0), np.arange(60) % 6
    X = np.column_stack(np.divmod(clusters, 3)) + 0.05 * random.normal(size=(60, 2))
    y = clusters % 2
    y[0] = 1
    assert np.flatnonzero(ESPLClassifier().fit(X, y).mislabel_proba_ > 0.5).tolist() == [0]


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("width", [NARROW, 640, 787, 788])
@settings(max_examples=3)
@given(seed=seeds)
def test_one_more_sparse_column_hardly_moves_the_scaled_rows(scaling, width, seed):
    random = np.random.default_rng(seed)
    words = sp.random(60, 500, 0.03, random_state=seed).toarray()
    cells = np.hstack([words, random.normal(3, 1, (60, 5)) * [1e-3, 1, 10, 1e3, 1e5]])

    def distances(width):
        X = as_features(sp.csr_array(np.pad(cells, [(0, 0), (0, width - 505)])))
        return pdist(standard_scaler(scaling, X, np.ones(60)).points(X))

    assert_allclose(distances(width + 1), distances(width), rtol=0.02)


@pytest.mark.parametrize("n_amounts", [1, 9, 12, 40])
def test_no_number_of_large_amounts_drowns_the_indicators_of_sparse_rows(n_amounts):
    random = np.random.default_rng(0)
    levels, towns = random.integers(4, size=400), random.integers(1000, size=400)
    amounts = random.normal(0, 1e4, (400, n_amounts))
    X = sp.csr_array(np.hstack([amounts, np.eye(4)[levels], np.eye(1000)[towns]]))
    model = ESPLClassifier().fit(X[:300], levels[:300] % 2)
    assert model.score(X[300:], levels[300:] % 2) > 0.9
