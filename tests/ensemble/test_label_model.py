"""The label model, on labels drawn from its own assumptions."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.special import softmax

from splkit._estimator.numerics import minimise
from splkit.data.labels import Votes
from splkit.ensemble.label_model import Objective, Prior, fit_label_model, sample_votes
from tests.strategies import generators

some = settings(max_examples=30)


@st.composite
def problems(draw):
    """Draw some members' scores, and a vote for each row."""
    n_members, n_rows, n_classes = (draw(st.integers(*ends)) for ends in ((1, 3), (1, 12), (2, 4)))
    scores = draw(arrays(float, (n_members, n_rows, n_classes), elements=st.floats(-2, 2)))
    codes = np.sort(draw(arrays(int, n_rows, elements=st.integers(0, n_classes - 1))))
    weights = draw(arrays(float, n_rows, elements=st.floats(0.1, 5)))
    return scores, Votes(np.arange(n_rows), codes, weights, n_classes)


def drawn(chances, random):
    return (random.random(len(chances))[:, None] > chances.cumsum(axis=1)).sum(axis=1)


@some
@given(problems(), st.sampled_from([Prior(), Prior(confusion=0, rate=0)]), generators)
def test_the_objective_is_the_log_posterior_and_its_gradient(problem, prior, random):
    scores, votes = problem
    rates = random.uniform(0.1, 1, votes.n_classes)
    objective = Objective(scores, votes, np.ones(len(scores)), prior, rates)
    point = random.normal(size=objective.size)
    weights, bias, slips = objective.unpack(point)
    labels = softmax(np.tensordot(weights, scores, 1) + bias, axis=1) @ slips * rates
    labels /= labels.sum(axis=1, keepdims=True)
    likelihood = votes.weights @ np.log(labels[votes.rows, votes.codes])
    value, gradient = objective(point)
    assert_allclose(value, point @ point / 2 - likelihood)
    steps = 1e-5 * np.eye(len(point))
    slopes = [(objective(point + step)[0] - objective(point - step)[0]) / 2e-5 for step in steps]
    assert_allclose(gradient, slopes, atol=1e-5)


@some
@given(problems())
def test_the_posterior_is_bayes_rule_and_then_the_doubtful_calls(problem):
    scores, votes = problem
    model = fit_label_model(scores, votes, np.ones(len(scores)), Prior())
    posterior, proba = model.posterior(scores, votes.codes), softmax(model.logits(scores), axis=1)
    assert posterior.min() >= 0
    assert_allclose(posterior.sum(axis=1), 1)
    assert_allclose(model.posterior(scores, -np.ones_like(votes.codes)), proba)
    for row, label in enumerate(votes.codes):
        looks = proba[row] * model.slips[:, label] / (proba[row] @ model.slips[:, label])
        strays = 4 * (1 - model.purity) ** 2 * np.maximum(model.shares[label] / model.shares - 1, 0)
        no_slip = 1 - np.delete(looks / (1 + strays / (votes.n_classes - 1)), label).sum()
        even = proba[row] / model.shares
        doubt = (1 - even[label] / even.sum()) ** 2 / 2 * model.skill / (model.skill + 0.06)
        rivals = np.delete(even, label)
        doubt /= np.hypot(1, (rivals.sum() ** 2 / (rivals @ rivals) - 1) / 10)
        assert_allclose(posterior[row, label], no_slip * (1 - doubt), atol=1e-12)


def test_uneven_slips_and_the_useful_member_are_recovered():
    random, n = np.random.default_rng(0), 20_000
    scores = random.normal(size=(2, n, 3))
    slips = np.array([[0.95, 0.05, 0], [0, 0.7, 0.3], [0.1, 0.1, 0.8]])
    truth = drawn(softmax(5 * scores[0] + [1, 0, 0], axis=1), random)
    votes = Votes.pooled(np.arange(n), drawn(slips[truth], random), 3)
    model = fit_label_model(scores[:, votes.rows], votes, np.full(2, 3.0), Prior())
    assert_allclose(model.slips, slips, atol=0.02)
    assert_allclose(model.shares, np.bincount(truth) / n, atol=0.01)
    assert_allclose(model.weights, [5, 0], atol=0.4)


def test_a_sample_keeps_a_rare_class_whole_and_gives_the_fit_to_all_the_votes():
    random, n = np.random.default_rng(0), 40_000
    scores = random.normal(size=(1, n, 3))
    truth = drawn(softmax(3 * scores[0] + [3, 0, -7], axis=1), random)
    slips = np.array([[0.9, 0.1, 0], [0.2, 0.8, 0], [0, 0, 1]])
    votes = Votes.pooled(np.arange(n), drawn(slips[truth], random), 3)
    kept, rates = sample_votes(votes)
    assert len(set(kept)) == len(kept) < n / 2
    assert_allclose(votes.take(kept).totals(), rates * votes.totals())
    assert rates[2] == 1

    problem = scores[:, votes.rows], votes, np.full(1, 3.0), Prior(bias=3, confusion=2)
    sampled, whole = fit_label_model(*problem), fit_label_model(*problem, np.ones(3))
    assert_allclose(sampled.slips[:2], whole.slips[:2], atol=0.02)
    assert_allclose(sampled.shares, whole.shares, rtol=0.1)
    assert_allclose(sampled.weights, whole.weights, rtol=0.1)


@some
@given(st.integers(1, 30), generators)
def test_the_descent_ends_where_scipys_does(size, random):
    design, start = random.normal(size=(40, size)) * random.uniform(0.1, 10, size), np.zeros(size)

    def objective(point):
        margins = design @ point - 1
        value = point @ point / 2 + np.logaddexp(0, -margins).sum()
        return value, point - design.T @ (1 - np.tanh(margins / 2)) / 2

    least = optimize.minimize(objective, start, jac=True).fun
    assert objective(minimise(objective, start))[0] < least + 0.1
