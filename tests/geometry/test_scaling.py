"""Which data is scaled, and by what."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

from splkit.geometry.scaling import column_scales, has_mixed_units, trimmed_moments


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_tables_have_mixed_units(load):
    assert has_mixed_units(load().data)


def test_pixels_embeddings_and_indicators_do_not():
    random, pixels = np.random.default_rng(0), load_digits().data
    assert not has_mixed_units(pixels)
    assert not has_mixed_units(pixels + 0.01 * random.normal(size=pixels.shape))
    assert not has_mixed_units(random.normal(size=(500, 64)) * random.uniform(0.5, 2, 64))
    assert not has_mixed_units(1.0 * (random.random((500, 20)) < np.logspace(-2, -0.3, 20)))
    assert not has_mixed_units(np.ones((5, 3)))


def test_scales_are_deviations_and_leave_constant_columns():
    X = np.array([[0.1, 0, 0], [0.1, 1, 500], [0.1, 3, 900]])
    assert_allclose(column_scales(X, "auto"), [1, *X.std(axis=0)[1:]])
    assert column_scales(X, False) is None


def test_wild_values_are_left_out_but_rare_indicators_are_not():
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=1000), np.arange(1000) < 5])
    X[7, 0], weights = 1e4, random.uniform(1, 2, 1000)
    mean, variance = trimmed_moments(X, np.arange(1000), weights)
    for column, rows in enumerate([np.arange(1000) != 7, slice(None)]):
        assert_allclose(mean[column], np.average(X[rows, column], weights=weights[rows]))
        assert_allclose(variance[column], np.cov(X[rows, column], aweights=weights[rows], ddof=0))
