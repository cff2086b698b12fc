"""How SPL and ESPL cope with the columns' units."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine, make_moons

from splkit import SVC, ESPLClassifier, SPLClassifier
from tests.estimator.estimators import AT_CHANCE

both = pytest.mark.parametrize("kind", [SPLClassifier, ESPLClassifier])


@both
def test_the_units_of_a_column_do_not_matter(kind):
    X, y = make_moons(600, noise=0.2, random_state=0)
    raw = np.column_stack([X * [1e5, 1e-3] + 1e3, np.full(600, 0.1)])
    assert np.mean(kind().fit(raw, y).predict(raw) == kind().fit(X, y).predict(X)) > 0.98


def test_scaling_does_not_lose_on_pixels():
    X, y = load_digits(return_X_y=True)
    scaled, raw = (
        model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for model in (ESPLClassifier(), SVC())
    )
    assert scaled >= raw - 0.005


@both
@pytest.mark.parametrize("width", [600, 1000])
def test_mixed_units_are_scaled_in_wide_sparse_data_too(kind, width):
    X, y = load_wine(return_X_y=True)
    towns = np.eye(width)[np.random.default_rng(0).integers(width, size=len(y))]
    wide = sp.csr_matrix(np.hstack([X, towns]))
    model = kind().fit(wide[::2], y[::2])
    assert model.score(wide[1::2], y[1::2]) > 0.93
    assert_allclose(
        model.decision_function(wide.toarray()), model.decision_function(wide), atol=1e-9
    )


@pytest.mark.filterwarnings(AT_CHANCE)
def test_wide_sparse_data_of_one_unit_is_left_alone():
    X, y = sp.random(80, 1000, 0.03, "csr", random_state=0), np.arange(80) % 2
    X.data = (1 + X.data) / 2
    scaled, raw = (ESPLClassifier(scaling=each).fit(X, y) for each in ("robust", None))
    assert_array_equal(scaled.decision_function(X), raw.decision_function(X))


@both
def test_a_row_of_placeholders_does_not_flatten_the_columns(kind):
    X, y = load_wine(return_X_y=True)

    def score(model):
        """Average over both halves, as one row of a half is worth over a point."""
        scores = []
        for own, other in (
            (slice(0, None, 2), slice(1, None, 2)),
            (slice(1, None, 2), slice(0, None, 2)),
        ):
            model.fit(np.vstack([X[own], np.full(13, -99999)]), np.append(y[own], 1))
            scores.append(model.score(X[other], y[other]))
        return np.mean(scores)

    assert score(kind()) > 0.95
    assert score(SPLClassifier(scaling="standard")) < 0.8
