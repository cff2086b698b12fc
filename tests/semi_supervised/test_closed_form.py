"""The analytic solutions, as properties that hold for any rows and labels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from splkit._jit.threads import Team
from splkit.data.scaling import Scaler
from splkit.geometry import gram_matrix, kernel_widths, knn_density
from splkit.graph.neighbors import NeighborLists, binary_graph
from splkit.members.additive import AdditiveMember
from splkit.members.base import Targets
from splkit.members.broad import BroadMember
from splkit.members.cholesky import Cholesky
from splkit.members.kernel import penalty_matrix
from splkit.members.ridge import Strength, solve_ridge
from splkit.semi_supervised import LapRLSClassifier, MKDPDClassifier
from tests.semi_supervised import oracles
from tests.semi_supervised.datasets import few_labels
from tests.strategies import generators

some = settings(max_examples=25)


def function_of(model):
    """Return the fitted scores of the training rows, before any offsets."""
    return model._ensemble(model._rows[model._places], Team())


def coefficients_of(model):
    return model._ensemble.functions[0].gaussians.coefficients.T[model._places]


@some
@given(few_labels(), st.floats(1e-3, 1))
def test_the_inner_product_is_positive_definite(problem, epsilon):
    X, _ = problem
    K = gram_matrix(X, sigma=kernel_widths(knn_density(X, 10, rule="count")))
    M = penalty_matrix(K, lambda block: block, epsilon, 0.0, Team())
    assert_allclose(np.tril(M), np.tril(K.T @ K + epsilon * np.eye(len(X))), atol=1e-12)
    assert np.linalg.eigvalsh(M, "L").min() > 0.999 * epsilon


@some
@given(few_labels(), generators, st.floats(0, 1))
def test_the_objective_is_convex_and_least_at_the_closed_form(problem, random, share):
    objective = oracles.paper_system(*problem).value
    best = coefficients_of(MKDPDClassifier.paper().fit(*problem))
    rival = best + random.normal(size=best.shape) * 10 ** random.uniform(-4, 1)
    between = objective(share * rival + (1 - share) * best)
    chord = share * objective(rival) + (1 - share) * objective(best)
    assert objective(best) - 1e-12 <= between <= chord * (1 + 1e-9)


@some
@given(few_labels())
def test_the_closed_form_is_stationary(problem):
    model = MKDPDClassifier.paper().fit(*problem)
    assert_allclose(oracles.paper_system(*problem).gradient(coefficients_of(model)), 0, atol=1e-8)


@some
@given(few_labels(), generators)
def test_the_paper_model_equals_least_squares_on_any_row(problem, random):
    X, y = problem
    model, new = MKDPDClassifier.paper().fit(X, y), X + 0.1 * random.normal(size=X.shape)
    widths = oracles.paper_widths(X)
    expected = oracles.gaussians(new, X, widths) @ oracles.paper_system(X, y).least_squares()
    expected = expected[:, 1] - expected[:, 0] if y.max() == 1 else expected
    assert_allclose(model.sigma_, widths)
    assert_allclose(model.decision_function(new), expected, atol=1e-7)


@some
@given(few_labels(), st.floats(0.5, 2), st.floats(1e-3, 1), st.floats(0, 10))
def test_laprls_equals_least_squares(problem, sigma, ambient, intrinsic):
    model = LapRLSClassifier(sigma=sigma, gamma_ambient=ambient, gamma_intrinsic=intrinsic)
    expected = oracles.laprls_system(*problem, sigma, ambient, intrinsic).scores()
    assert_allclose(function_of(model.fit(*problem)), expected, atol=1e-5)


@some
@pytest.mark.parametrize(("width", "ridge", "smoothing"), [(0.7, 1e-8, 0.03), (3, 1e-3, 0.3)])
@given(problem=few_labels())
def test_the_bending_model_equals_least_squares(width, ridge, smoothing, problem):
    model = MKDPDClassifier(metric="euclidean", n_neighbors=20, width=width).fit(*problem)
    expected = oracles.bending_system(*problem, 20, smoothing, width, ridge).scores()
    assert_allclose(function_of(model), expected, atol=1e-6)
    assert_allclose(model.sigma_**2, width**2 * oracles.neighbor_lists(problem[0], 20)[1])


def scores_of(member, y):
    return member.fit(Targets.of(np.arange(len(y)), y, y.max() + 1), Team()).scores


@some
@given(few_labels(), generators)
def test_the_broad_model_equals_kernel_regression(problem, random):
    X, y = problem
    density = random.uniform(0.5, 2, len(X))
    K = oracles.gaussians(X, X, np.sqrt(X.var(axis=0).sum()) / density)
    left, singular, _ = np.linalg.svd(K - K.mean(axis=0))
    expected = oracles.kernel_regression((left * singular) @ left.T, y)
    graph = NeighborLists.of(X, Scaler(), 1, Team()).joined(X, binary_graph)
    assert_allclose(
        scores_of(BroadMember(graph, Scaler(), density, Team()), y), expected, atol=2e-3
    )


@some
@given(few_labels(), generators)
def test_the_additive_model_equals_regression_on_manhattan_distance(problem, random):
    # With a few values to a column, each is a knot, and the broken lines can be any function.
    X, y = problem
    X = (X.argsort(axis=0) * 3 // len(X)) ** 2 * 10.0 ** random.uniform(-3, 3, X.shape[1])
    distances = np.abs((X[:, None] - X) / X.std(axis=0)).sum(axis=2)
    centring = np.eye(len(X)) - 1 / len(X)
    expected = oracles.kernel_regression(-centring @ distances @ centring, y)
    assert_allclose(scores_of(AdditiveMember(X, Scaler()), y), expected, atol=1e-7)


@given(generators, st.integers(2, 12), st.integers(1, 12), st.sampled_from([0, 0.5]))
def test_held_out_scores_equal_refitting_without_the_label(random, n_labels, width, freedom):
    features, targets = random.normal(size=(n_labels, width)), random.normal(size=(n_labels, 3))
    strength = Strength(0.3, freedom)
    weights, intercept, _ = solve_ridge(features[1:], targets[1:], strength)
    held_out = solve_ridge(features, targets, strength).held_out
    assert_allclose(held_out[0], features[0] @ weights + intercept, atol=1e-9)


@some
@given(generators, st.integers(1, 300))
def test_the_factor_solves_both_triangles(random, size):
    root, right = random.normal(size=(size, size + 5)), random.normal(size=(size, 2))
    lower, factor = np.linalg.cholesky(root @ root.T), Cholesky(np.tril(root @ root.T), Team())
    assert_allclose(lower @ factor.forward(right), right, atol=1e-9)
    assert_allclose(lower.T @ factor.backward(right), right, atol=1e-9)
