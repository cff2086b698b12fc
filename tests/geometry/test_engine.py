"""The compiled kernel engine equals NumPy, in every layout and both precisions."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from splkit._estimator.sparse import Csr
from splkit._jit.layout import DENSE, SPARSE, WIDE
from splkit._jit.sums import Runs, add_block_sums
from splkit._jit.threads import Team
from splkit._jit.tiles import RBF, Kernel
from splkit.geometry.basis import Basis
from splkit.geometry.encoding import Encoding
from splkit.geometry.expansion import Expansion, Groups
from splkit.geometry.precision import rbf_roughness
from splkit.svm.settings import KINDS
from tests.oracles import kernel_matrix
from tests.strategies import generators, matrices

sizes = st.integers(1, 300)


def sums(kernel, rows, index, centres, coefficients):
    basis, outputs = Basis(kernel, rows, centres), np.zeros((len(index), len(coefficients)))
    basis.add_sums(rows, index, basis.weights(coefficients), outputs, Team())
    return outputs


@pytest.mark.parametrize("layout", [DENSE, SPARSE, WIDE], ids=["dense", "sparse", "wide"])
@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-12), (np.float32, 1e-4)])
@given(st.sampled_from(list(KINDS)), sizes, sizes, st.integers(1, 12), generators, st.data())
def test_gram_and_sums_equal_the_oracle(
    layout, dtype, error, name, n_rows, n_centres, width, random, data
):
    X = data.draw(matrices(50, width)) * (random.random((50, width)) < 0.6)
    index, centres = random.integers(50, size=n_rows), random.integers(50, size=n_centres)
    rows = Encoding(layout).rows(Csr.from_scipy(sp.csr_matrix(X)) if layout == WIDE else X, dtype)
    kernel, coefficients = (
        Kernel(KINDS[name], 0.3, -0.5, 3),
        random.normal(size=(2, n_centres)) / n_centres,
    )
    expected = kernel_matrix(X[index], X[centres], name, 0.3, -0.5, 3)
    assert_allclose(Basis(kernel, rows, centres).gram(rows, index, Team()), expected, error, error)
    assert_allclose(
        sums(kernel, rows, index, centres, coefficients), expected @ coefficients.T, error, error
    )


@pytest.mark.parametrize("layout", [DENSE, SPARSE, WIDE], ids=["dense", "sparse", "wide"])
@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(0, 150)), min_size=1, max_size=4), generators
)
def test_each_run_of_targets_sums_over_its_own_sources(layout, lengths, random):
    X = random.normal(size=(50, 6)) * (random.random((50, 6)) < 0.6)
    rows = Encoding(layout).rows(Csr.from_scipy(sp.csr_matrix(X)) if layout == WIDE else X)
    runs = [np.repeat(np.arange(len(each)), each) for each in zip(*lengths, strict=True)]
    targets, sources = (
        Runs(random.integers(50, size=len(run)), run.searchsorted(np.arange(len(lengths) + 1)))
        for run in runs
    )
    weights, found = random.normal(size=len(sources.index)), np.zeros((len(targets.index), 1))
    add_block_sums(Kernel(RBF), rows, targets, sources, weights, found)
    blocks = kernel_matrix(X, X)[np.ix_(targets.index, sources.index)] * np.equal.outer(*runs)
    assert_allclose(found[:, 0], blocks @ weights, atol=1e-12)


@given(st.integers(1, 100), st.floats(0, 1), generators)
def test_sparse_rows_hold_the_cells_that_differ_from_the_origin(width, share, random):
    origin = random.normal(size=width)
    X = origin + random.normal(size=(7, width)) * (random.random((7, width)) < share)
    rows, expected = Encoding(SPARSE, origin).rows(X), sp.csr_matrix(X - origin)
    assert_array_equal(rows.offsets, expected.indptr)
    assert_array_equal(rows.columns, expected.indices)
    assert_array_equal(rows.values, expected.data)


@pytest.mark.parametrize(("dtype", "reach"), [(np.float64, 600), (np.float32, 50)])
def test_the_exponential_is_right_to_rounding_and_never_denormal(dtype, reach):
    X = np.sqrt(np.linspace(0, 3 * reach, 9001))[:, None].astype(dtype).astype(float)
    rows, index = Encoding(DENSE).rows(X, dtype), np.arange(len(X))
    values = Basis(Kernel(RBF), rows, index[:1]).gram(rows, index, Team())[:, 0]
    exponents, near = X[:, 0] ** 2, slice(3000)
    errors = np.abs(values[near] / np.exp(-exponents[near]) - 1)
    assert (errors <= 2 * np.finfo(dtype).eps * (1 + exponents[near])).all()
    assert values[0] == 1
    assert ((values == 0) | (values > 1e6 * np.finfo(dtype).tiny)).all()


def assert_within_roughness(X, gamma, factor):
    rows, index = Encoding(DENSE).rows(X, np.float32), np.arange(len(X))
    values = Basis(Kernel(RBF, gamma), rows, index).gram(rows, index, Team())
    errors, roughness = (
        np.abs(values - kernel_matrix(X, X, gamma=gamma)),
        rbf_roughness(gamma, rows),
    )
    assert (errors <= factor * np.outer(roughness, roughness)).all()


@given(st.integers(1, 200), st.floats(0, 30), st.floats(0.01, 3), generators)
def test_roughness_bounds_the_error_of_float32(width, offset, gamma, random):
    assert_within_roughness((random.normal(size=(60, width)) + offset) / np.sqrt(width), gamma, 2)


@given(st.integers(1, 200), st.floats(0, 30), st.floats(0.01, 3), st.data())
def test_equal_cells_round_alike_and_add_at_most_the_root_of_the_width(width, offset, gamma, data):
    X = (data.draw(matrices(20, width)) + offset) / np.sqrt(width)
    assert_within_roughness(X, gamma, 2 * np.sqrt(width))


@given(st.lists(st.integers(0, 150), min_size=2, max_size=4).filter(any), generators, st.data())
def test_each_group_of_centres_feeds_its_own_outputs(group_sizes, random, data):
    centres, X = data.draw(matrices(sum(group_sizes), 3)), data.draw(matrices(9, 3))
    coefficients, intercept = random.normal(size=(2, len(centres))), random.normal(size=5)
    targets = random.integers(5, size=(len(group_sizes), 2))
    mixing = np.zeros((len(centres), 5))
    for centre, group in enumerate(np.repeat(np.arange(len(group_sizes)), group_sizes)):
        np.add.at(mixing[centre], targets[group], coefficients[:, centre])
    expansion = Expansion(
        Kernel(RBF), centres, coefficients, intercept, groups=Groups(np.array(group_sizes), targets)
    )
    assert_allclose(
        expansion(X, Team()), kernel_matrix(X, centres) @ mixing + intercept, atol=1e-12
    )


@pytest.mark.parametrize("spread", [0, 30, 1e5])
def test_an_estimate_is_within_its_bound(spread):
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 5)) + spread * random.integers(2, size=(1000, 1))
    expansion = Expansion(Kernel(RBF, 0.2), X, 10 * random.normal(size=(2, 1000)), np.ones(2))
    estimate, errors = expansion.estimate(X, Team())
    assert (np.abs(estimate - expansion(X, Team())) <= errors[:, None]).all()


@pytest.mark.parametrize("width", [100, 2000])
def test_an_estimate_is_within_its_bound_where_equal_cells_round_alike(width):
    random, centres = np.random.default_rng(0), np.zeros((64, width))
    centres[:24] = random.uniform(1, 1.02, (24, 1))
    X = np.ones(width) * random.uniform(1, 1.02, (2000, 1))
    expansion = Expansion(Kernel(RBF, 10 / width), centres, np.eye(64)[:24], np.zeros(24))
    estimate, errors = expansion.estimate(X, Team())
    assert (np.abs(estimate - expansion(X, Team())) <= errors[:, None]).all()
