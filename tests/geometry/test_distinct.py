import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from splkit._estimator.sparse import Csr
from splkit.geometry import distinct as module
from splkit.geometry.distinct import distinct_rows, moments
from tests.strategies import matrices, vectors

forms = pytest.mark.parametrize(
    "form", [np.asarray, lambda X: Csr.from_scipy(sp.csr_matrix(X))], ids=["dense", "sparse"]
)


@forms
@given(matrices(60, 3), vectors(60, 0, 2))
def test_rows_share_a_run_exactly_when_they_and_their_classes_are_equal(form, X, codes):
    distinct = distinct_rows(form(X), np.arange(60), codes)
    runs = distinct.runs(60)
    equal = (X[:, None] == X).all(axis=2) & (codes[:, None] == codes)
    assert_array_equal(runs[:, None] == runs, equal)
    assert (np.diff(codes[distinct.index]) >= 0).all()
    assert_array_equal(distinct.total(np.ones(60))[runs], equal.sum(axis=1))


@forms
def test_rows_whose_hashes_collide_are_not_merged(form, monkeypatch):
    monkeypatch.setattr(module, "fill_hashes", lambda rows, index, hashes: hashes.fill(0))
    X = np.array([[1.0, 0], [0, 1], [0, 2], [1, 2]])
    assert len(distinct_rows(form(X), np.arange(4)).index) == 4


@forms
@given(matrices(20, 4), vectors(17, 1, 3))
def test_moments_are_those_of_the_repeated_rows(form, X, counts):
    index = np.arange(3, 20)
    mean, variance = moments(form(X), index, counts.astype(float))
    repeated = np.repeat(X[index], counts, axis=0)
    assert_allclose(mean, repeated.mean(axis=0), atol=1e-14)
    assert_allclose(variance, repeated.var(axis=0), atol=1e-14)
