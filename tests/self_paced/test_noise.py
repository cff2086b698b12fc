"""The second level, on scores drawn from its own model."""

from functools import partial

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

from splkit.self_paced.noise import _derivatives, fit_each_prefix
from tests.strategies import generators

softmax = partial(special.softmax, axis=0)


@given(st.integers(1, 3), st.integers(2, 4), generators)
def test_derivatives_equal_finite_differences(n_stages, n_classes, random):
    scores, mass = random.normal(size=(n_stages, n_classes, 7)), random.uniform(0.5, 2, 7)
    truth, point = (
        mass * softmax(random.normal(size=(n_classes, 7))),
        random.normal(size=n_stages + n_classes),
    )

    def proba(at):
        return softmax(np.tensordot(at[:n_stages], scores, 1) + at[n_stages:, None])

    def slopes(function):
        return [
            (function(point + step) - function(point - step)) / 2e-5
            for step in 1e-5 * np.eye(len(point))
        ]

    gradient, hessian = _derivatives(scores, proba(point), truth, mass)
    assert_allclose(gradient, slopes(lambda at: -np.sum(truth * np.log(proba(at)))), atol=1e-6)
    assert_allclose(
        hessian, slopes(lambda at: _derivatives(scores, proba(at), truth, mass)[0]), atol=1e-6
    )


def test_uneven_flips_and_the_useful_stage_are_recovered():
    random, n = np.random.default_rng(0), 20_000
    useful, useless = random.normal(size=(2, 2, n))
    true = 1 * (random.random(n) < softmax(5 * useful + [[4], [0]])[1])
    given = np.where(random.random(n) < np.where(true, 0.3, 0.05), 1 - true, true)
    *_, model = fit_each_prefix(
        np.array([useful, *[useful, useless] * 2, useful]), given, np.ones(n)
    )
    assert_allclose(model.flips, [[0.95, 0.05], [0.3, 0.7]], atol=0.05)
    assert_allclose(model.prior, np.bincount(true) / n, atol=0.02)
    assert abs(model.weights[[2, 4]].sum()) < 0.2 * model.weights.sum()
