"""Densities, widths and the Gram matrix that they shape."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from splkit.geometry import gram_matrix, kernel_widths, knn_density, nearest_neighbors
from tests.oracles import squared_distances
from tests.strategies import any_labelled_rows, matrices, vectors

rows = any_labelled_rows().map(lambda drawn: drawn[0])
rules = st.sampled_from(["distance", "count"])


@given(rows, st.data())
def test_each_column_of_the_gram_matrix_has_its_centres_width(X, data):
    centres, sigma = data.draw(matrices(70, X.shape[1])), data.draw(vectors(70, 0.2, 3.0))
    expected = np.exp(-squared_distances(X, centres) / (2 * sigma**2))
    assert_allclose(gram_matrix(X, centres, sigma=sigma), expected, atol=1e-14)


@given(rows, st.integers(1, 3))
def test_distance_density_is_the_inverse_radius(X, k):
    radii = np.sqrt(np.sort(squared_distances(X, X))[:, k])
    # A radius counts as at least a thousandth of the median of those that are not zero.
    radii = np.maximum(radii, np.median(radii[radii > 0]) / 1000 if radii.any() else 1)
    assert_allclose(knn_density(X, k), np.median(radii) / radii)


@given(rows, st.integers(1, 3))
def test_count_density_is_the_degree_in_the_neighbour_graph(X, k):
    lists = np.zeros((len(X), len(X)), bool)
    np.put_along_axis(lists, nearest_neighbors(X, k)[1], True, axis=1)
    degrees = (lists | lists.T).sum(axis=1)
    assert_allclose(knn_density(X, k, rule="count"), degrees / degrees.mean())


@given(rows, rules, st.floats(0.1, 10))
def test_widths_fall_as_density_rises(X, rule, typical):
    density = knn_density(X, 3, rule=rule)
    widths = kernel_widths(density, typical)
    assert (np.diff(widths[np.argsort(density)]) <= 0).all()
    assert_allclose(widths * density, typical)


@given(rows, st.floats(0.1, 10), st.floats(0.1, 10))
def test_constant_density_gives_one_width_and_a_symmetric_kernel(X, level, typical):
    gram = gram_matrix(X, sigma=kernel_widths(np.full(len(X), level), typical))
    assert_array_equal(gram, gram.T)
    assert_allclose(gram, gram_matrix(X, sigma=typical / level), atol=1e-14)


@pytest.mark.parametrize("n_copies", [15, 40])
def test_repeated_rows_have_a_finite_density(n_copies):
    X = np.random.default_rng(0).normal(size=(40, 2))
    X[:n_copies] = 0
    density = knn_density(X, 10)
    assert np.isfinite(density).all()
    assert density[0] == density.max()


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="sigma has 2 values, but there are 3 centres"):
        gram_matrix(np.eye(3), sigma=[1, 2])
    with pytest.raises(ValueError, match="density must be positive and finite, but row 1 is 0"):
        kernel_widths([1, 0])
    with pytest.raises(ValueError, match="rule must be one of"):
        knn_density(np.eye(3), 1, rule="parzen")
