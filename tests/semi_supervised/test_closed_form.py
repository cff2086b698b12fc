"""The analytic solutions, as properties that hold for any rows and labels."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from splkit._estimator.numerics import softmax
from splkit._jit.threads import Team
from splkit.data.labels import Votes
from splkit.data.scaling import Scaler
from splkit.geometry import gram_matrix
from splkit.graph.neighbors import NeighborLists, TrainingRows, binary_graph
from splkit.members import kernel
from splkit.members.additive import AdditiveMember
from splkit.members.base import Targets
from splkit.members.broad import BroadMember
from splkit.members.cholesky import Cholesky
from splkit.members.ridge import Strength, solve_ridge
from splkit.semi_supervised import LapRLSClassifier, MKDPDClassifier
from tests.semi_supervised import oracles
from tests.semi_supervised.datasets import any_rows, few_labels
from tests.strategies import generators

some = settings(max_examples=50)


def function_of(model):
    """Return the fitted scores of the training rows, before any offsets."""
    return model._ensemble(model._rows.values[model._places], Team())


def coefficients_of(model):
    return model._ensemble.functions[0].gaussians.coefficients.T[model._places]


def penalties_of(model, X, y):
    """Fit, and return each matrix ``G`` that the fit factorised, as it was before any jitter."""
    with mock.patch.object(kernel, "_factorise", wraps=kernel._factorise) as factorise:
        model.fit(X, y)
    lowers = (np.tril(call.args[0]) for call in factorise.call_args_list)
    return [lower + np.tril(lower, -1).T for lower in lowers]


@some
@given(any_rows(), st.floats(1e-4, 1), st.floats(0, 10))
def test_the_inner_product_is_positive_definite(problem, ambient, intrinsic):
    paper = MKDPDClassifier.paper(gamma_ambient=ambient, gamma_intrinsic=intrinsic)
    for model, ridge in (paper, ambient), (MKDPDClassifier(), 1e-8):
        assert min(np.linalg.eigvalsh(G)[0] for G in penalties_of(model, *problem)) > 0.999 * ridge


def test_jitter_mends_rounding_but_not_an_indefinite_matrix():
    singular = np.ones((50, 50))
    kernel._factorise(singular - 1e-12 * np.eye(50), Team())
    with pytest.raises(ValueError, match="not positive definite"):
        kernel._factorise(singular - 1e-5 * np.eye(50), Team())


@some
@given(few_labels(), generators)
def test_the_objective_is_convex_and_least_at_the_closed_form(problem, random):
    (X, y), model = problem, MKDPDClassifier.paper()
    (G,), places = penalties_of(model, X, y), model._places
    fitted = oracles.Quadratic(gram_matrix(X, sigma=model.sigma_), G[np.ix_(places, places)], y)
    design = fitted.basis[y >= 0]
    assert np.linalg.eigvalsh(design.T @ design + fitted.penalty)[0] > 0  # Half the Hessian.

    best = coefficients_of(model)
    rival = best + random.normal(size=best.shape) * 10 ** random.uniform(-4, 1)
    assert fitted.value(best) - 1e-12 <= fitted.value(rival)
    assert fitted.value(rival) == pytest.approx(oracles.paper_system(X, y).value(rival), rel=1e-9)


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


@some
@given(any_rows(), st.booleans())
def test_the_default_is_its_members_mean_under_the_stated_weights(problem, scale):
    X, y = problem
    model, team = MKDPDClassifier(scale=scale).fit(X, y), Team()
    targets = Targets.of(Votes.pooled(model._places, y, len(model.classes_)))
    fits = [member.fit(targets, team) for member in model._members]
    for fit in fits:
        assert_allclose(fit.function(model._rows.values, team), fit.scores, atol=1e-12)

    weights = model._ensemble.weights
    if weights[1:].any():  # Unless a gap in the graph has decided.
        assert_allclose(weights, oracles.ensemble_weights(fits, targets), rtol=1e-9)
    slope, offsets = model._calibration
    scores = np.tensordot(weights, [fit.scores for fit in fits], 1)[model._places]
    assert_allclose(model.predict_proba(X), softmax(slope * (scores + offsets)), atol=1e-9)
    assert_allclose(model.predict_proba(X), model.label_distributions_, atol=1e-9)


@some
@given(few_labels())
def test_the_defaults_first_member_equals_least_squares_on_the_scaled_rows(problem):
    X, y = problem
    model = MKDPDClassifier(scale=True, n_neighbors=20).fit(X, y)
    points = np.arcsinh(2 * (X - np.median(X, axis=0)) / X.std(axis=0))
    expected = oracles.bending_system(points, y, 20, 0.03, 0.7, 1e-8).scores()
    assert_allclose(model._ensemble.functions[0](X, Team()), expected, atol=1e-6)


def scores_of(member, y):
    return member.fit(Targets.of(Votes.pooled(np.arange(len(y)), y, y.max() + 1)), Team()).scores


@some
@given(few_labels(), generators)
def test_the_broad_model_equals_kernel_regression(problem, random):
    X, y = problem
    density = random.uniform(0.5, 2, len(X))
    K = oracles.gaussians(X, X, np.sqrt(X.var(axis=0).sum()) / density)
    left, singular, _ = np.linalg.svd(K - K.mean(axis=0))
    expected = oracles.kernel_regression((left * singular) @ left.T, y)
    graph = NeighborLists.of(X, Scaler(), 1, Team()).joined(TrainingRows(X), binary_graph)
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
