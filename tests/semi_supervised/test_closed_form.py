"""The analytic solutions, as properties that hold for any rows and labels."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from splkit._jit.threads import Team
from splkit.data.labels import Votes
from splkit.data.scaling import Scaler
from splkit.geometry import gram_matrix
from splkit.graph.neighbors import NeighborLists, TrainingRows, binary_graph
from splkit.members import kernel, means
from splkit.members.base import Targets
from splkit.members.broad import BroadMember
from splkit.members.cholesky import Cholesky
from splkit.members.columns import relevance
from splkit.members.ridge import RidgePath
from splkit.semi_supervised import LapRLSClassifier, MKDPDClassifier
from tests.oracles import squared_distances
from tests.semi_supervised import oracles
from tests.semi_supervised.datasets import any_rows, few_labels, targets_of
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
    assert np.linalg.eigvalsh(*penalties_of(paper, *problem))[0] > 0.999 * ambient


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
@given(few_labels(), generators)
def test_weighted_labels_give_weighted_least_squares(problem, random):
    (X, y), weights = problem, random.uniform(0.1, 10, len(problem[1]))
    model = MKDPDClassifier.paper().fit(X, y, sample_weight=weights)
    assert_allclose(
        function_of(model), oracles.paper_system(X, y).scores(weights[y >= 0]), atol=1e-6
    )


@some
@given(any_rows(), st.booleans())
def test_the_default_predicts_its_training_rows_as_it_fitted_them(problem, scale):
    X, y = problem
    model = MKDPDClassifier(scale=scale).fit(X, y)
    # Rows that differ only in a wild cell fall on one point.
    apart = np.all([each.neighbors.squared[model._places, 0] > 0 for each in model._graphs], axis=0)
    apart &= (model._rows.values[model._places] == X).all(axis=1)  # So do near-duplicates.
    assert_allclose(model.predict_proba(X)[apart], model.label_distributions_[apart], atol=1e-9)


@some
@given(few_labels())
def test_new_rows_take_their_neighbours_scores_through_the_gaussians_of_sigma(problem):
    (X, y), new = problem, problem[0] + 0.3
    model = MKDPDClassifier(metric="euclidean", scale=False, n_neighbors=20, width=0.5).fit(X, y)
    assert_allclose(model.sigma_**2, 0.5**2 * oracles.neighbor_lists(X, 20)[1])
    function = model._ensemble.functions[-1]
    K = oracles.gaussians(new, X, model.sigma_)
    K *= squared_distances(new, X).argsort().argsort() < 20
    expected = K @ function.scores[model._places] / K.sum(axis=1, keepdims=True)
    assert_allclose(function(new, Team()), expected, atol=1e-9)


@settings(max_examples=15)
@given(few_labels(), generators)
def test_class_means_are_of_smoothed_rows_and_hold_out_whole_groups(problem, random):
    (X, y), groups = problem, random.integers(6, size=len(problem[1]))
    model = MKDPDClassifier(metric="euclidean", scale=False, n_neighbors=20).fit(X, y)
    features = means.smoothed(model._graphs[0], Team())[model._places]
    assert_allclose(features, oracles.smoothed(X, 20, 0.5, 3), atol=1e-5)

    # With no step of self-training and hardly any say for it, the means are the labels' own.
    member, targets = model._members[0][1], targets_of(model, y, groups=groups)
    with mock.patch.multiple(means, _STEPS=1, _UNLABELLED_WEIGHT=1e-6):
        held_out = member.fit(targets, Team()).held_out
    rows = member._features[targets.rows]
    for row, group in enumerate(targets.groups):
        others = targets.shares * (targets.groups != group)[:, None]
        if others.any(axis=0).all():
            scores = -squared_distances(rows[[row]], others.T @ rows / others.sum(axis=0)[:, None])
            assert_allclose(held_out[row], (scores[0] - scores.mean()) / 2, atol=1e-4)


@given(generators)
def test_a_columns_relevance_follows_its_correlation_with_two_classes(random):
    X, y = random.normal(size=(30, 4)) * [1, 1e-9, 1e9, 1], np.arange(30) % 2
    ratios = 30 * np.corrcoef(y, X.T)[0, 1:] ** 2 + 0.5
    found = relevance(X, Targets.of(Votes.pooled(np.arange(30), y, 2)))
    assert_allclose(found, (ratios / ratios.max()) ** 0.8)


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
    assert_allclose(scores_of(BroadMember(graph, density, Team()), y), expected, atol=2e-3)


@given(generators, st.integers(2, 12), st.integers(1, 12), st.sampled_from([0, 0.5]))
def test_held_out_scores_equal_refitting_without_the_label(random, n_labels, width, freedom):
    features, targets = random.normal(size=(n_labels, width)), random.normal(size=(n_labels, 3))
    weights, intercept, *_ = RidgePath(features[1:], freedom).solve(targets[1:], [0.3])
    held_out = RidgePath(features, freedom).solve(targets, [0.3]).held_out
    assert_allclose(held_out[0], features[0] @ weights + intercept, atol=1e-9)


@some
@given(generators, st.integers(1, 300))
def test_the_factor_solves_both_triangles(random, size):
    root, right = random.normal(size=(size, size + 5)), random.normal(size=(size, 2))
    lower, factor = np.linalg.cholesky(root @ root.T), Cholesky(np.tril(root @ root.T), Team())
    assert_allclose(lower @ factor.forward(right), right, atol=1e-9)
    assert_allclose(lower.T @ factor.backward(right), right, atol=1e-9)
