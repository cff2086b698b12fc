"""The theory of self-paced learning, as properties of all five regularisers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from splkit import SVC
from splkit.self_paced import (
    AdaptiveMixtureWeighting,
    HardWeighting,
    LinearWeighting,
    LogarithmicWeighting,
    MixtureWeighting,
)
from tests.strategies import any_labelled_rows, vectors
from tests.svm.oracles import pair_duals

fractions = st.floats(0.02, 0.98)
FAMILIES = {
    "hard": st.builds(HardWeighting),
    "linear": st.builds(LinearWeighting),
    "logarithmic": st.builds(LogarithmicWeighting, fractions),
    "mixture": st.builds(MixtureWeighting, fractions),
    "adaptive": st.builds(AdaptiveMixtureWeighting, st.floats(1.01, 20), fractions),
}
ages = st.floats(0.1, 5)
losses = arrays(float, 8, elements=st.floats(0, 6))
weights = arrays(float, 8, elements=st.floats(0, 1))
ROUNDING = 1e-9


def for_every_regularizer(*strategies):
    """Run a property on each family, so that none escapes by the luck of the draw."""

    def decorate(check):
        @pytest.mark.parametrize("family", FAMILIES)
        @given(data=st.data())
        def test(family, data):
            check(data.draw(FAMILIES[family]), *map(data.draw, strategies))

        return test

    return decorate


@for_every_regularizer(weights, weights, fractions, ages)
def test_penalty_is_convex(regularizer, a, b, t, age):
    chord = t * regularizer.penalty(a, age) + (1 - t) * regularizer.penalty(b, age)
    assert regularizer.penalty(np.minimum(t * a + (1 - t) * b, 1), age) <= chord + ROUNDING


@for_every_regularizer(st.floats(0, 1.5), ages)
def test_closed_form_beats_every_weight_on_a_grid(regularizer, share_of_age, age):
    loss = share_of_age * age

    def objective(weight):
        return weight * loss + regularizer.penalty(weight, age)

    best_rival = min(map(objective, np.linspace(0, 1, 41)))
    assert objective(regularizer.weights(loss, age)) <= best_rival + ROUNDING


@for_every_regularizer(losses, ages)
def test_weights_fall_from_one_at_no_loss_to_zero_at_the_age(regularizer, losses, age):
    ascending = np.sort([0, *losses, age])
    weights = regularizer.weights(ascending, age)
    assert weights[0] == 1
    assert (np.diff(weights) <= ROUNDING).all()
    assert (weights[ascending >= age] == 0).all()


@for_every_regularizer(losses, ages, ages)
def test_weights_rise_with_the_age(regularizer, losses, age, more):
    assert (
        regularizer.weights(losses, age + more) >= regularizer.weights(losses, age) - ROUNDING
    ).all()


@for_every_regularizer(st.floats(0, 6), ages)
def test_latent_loss_is_the_integral_of_the_weights(regularizer, loss, age):
    # The weights fall, so the integral lies between the sums over left and right ends.
    grid, step = np.linspace(0, loss, 2001, retstep=True)
    weights = regularizer.weights(grid, age)
    latent = regularizer.latent_loss(loss, age)
    assert step * weights[1:].sum() - ROUNDING <= latent <= step * weights[:-1].sum() + ROUNDING


@for_every_regularizer(losses, losses, ages)
def test_surrogate_majorises_the_latent_loss(regularizer, now, later, age):
    surrogate = regularizer.latent_loss(now, age) + regularizer.weights(now, age) * (later - now)
    assert (regularizer.latent_loss(later, age) <= surrogate + ROUNDING).all()


@for_every_regularizer(any_labelled_rows(max_rows=40), vectors(40, 0.05, 1.0), st.floats(2.5, 5))
def test_alternating_steps_never_raise_the_objective(regularizer, data, start, age):
    X, y = data
    weights, history = start[: len(y)], []
    while len(history) < 6 and len(set(y[weights > 0])) == 2:
        svm = SVC(gamma=0.5, tol=1e-9).fit(X, y, weights)
        (dual,) = pair_duals(svm, X, y)
        norm = dual.beta @ dual.K @ dual.beta / 2
        hinge = np.maximum(1 - dual.signs * svm.decision_function(X), 0)
        for each in (weights, weights := regularizer.weights(hinge, age)):
            history.append(norm + each @ hinge + regularizer.penalty(each, age))
    assert (np.diff(history) <= 1e-6).all()


@pytest.mark.parametrize(
    ("regularizer", "age", "published"),
    [
        (LinearWeighting(), 0.8, lambda L: 1 - L / 0.8),
        (LogarithmicWeighting(zeta=0.2), 0.8, lambda L: np.log(L + 0.2) / np.log(0.2)),
        (MixtureWeighting(plateau=0.25), 0.8, lambda L: 0.8 * 0.2 / 0.6 * (1 / L - 1 / 0.8)),
        (AdaptiveMixtureWeighting(beta=3), 1.2, lambda L: ((1 + 0.2 - L) / 1) ** (1 / 2)),
    ],
    ids=["Eq. 3", "Eq. 5", "Eq. 7", "Eq. 17"],
)
def test_weights_are_those_of_the_paper(regularizer, age, published):
    losses = np.array([[0.3, 0.4], [0.5, 0.7]])
    assert_allclose(regularizer.weights(losses, age), published(losses))


def test_beta_falls_towards_one_as_rows_are_selected():
    betas = [AdaptiveMixtureWeighting().paced(n, 100).beta for n in (1, 67, 100)]
    assert betas[0] > 100
    assert betas[1] == pytest.approx(3**0.5)  # Two thirds of a right angle.
    assert 1 < betas[2] < 1.01


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: LinearWeighting().weights([0.1, -1], 1), "row 1 is -1"),
        (lambda: LinearWeighting().weights([np.nan], 1), "row 0 is nan"),
        (lambda: LinearWeighting().weights([1], 0), "age must be"),
        (lambda: LinearWeighting().penalty([1.5], 1), "between 0 and 1"),
        (lambda: AdaptiveMixtureWeighting(beta=1), "beta must be above 1"),
        (lambda: AdaptiveMixtureWeighting().paced(11, 10), "n_selected"),
        (lambda: MixtureWeighting(plateau=1), "plateau must"),
        (lambda: LogarithmicWeighting(zeta=0), "zeta must"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
