"""A count at which a review starts to sample its rows or columns does not change its answers."""

import numpy as np
import pytest
from scipy import sparse

from splkit import Review
from splkit.datasets import flip_labels
from tests.review.worlds import blobs


@pytest.mark.parametrize(
    "limit",
    [
        "members._LANDMARKS",
        "members._SMOOTHED_CENTRES",
        "members._LAPLACE_CENTRES",
        "members._ADDITIVE_CENTRES",
        "learner._WEIGHING_ROWS",
    ],
)
def test_one_row_over_a_limit_changes_little(limit, monkeypatch):
    X, truth = blobs(200, apart=2.5)
    found = []
    for count in (200, 199):
        monkeypatch.setattr(f"splkit.review.{limit}", count)
        review = Review(X, flip_labels(truth, 0.2))
        found.append(np.vstack([review.proba, review.model.predict_proba(X)]))
    assert np.abs(found[0] - found[1]).mean() < 0.01


def test_a_few_candidates_over_the_limit_leave_the_batch_as_good(monkeypatch):
    X, truth = blobs(300, 10, apart=8.0, width=10)
    batches = []
    for count in (300, 290):
        monkeypatch.setattr("splkit.review.choosing._CANDIDATES", count)
        batches.append(Review(X).ask(11))
    assert len(set(truth[batches[0]])) == len(set(truth[batches[1]])) == 10
    assert len(np.intersect1d(*batches)) >= 8


def test_a_batch_that_is_chosen_in_parts_is_the_same(monkeypatch):
    X, truth = blobs(apart=2.5)
    review = Review(X, flip_labels(truth, 0.2))
    whole = review.ask(41)
    monkeypatch.setattr("splkit.review.choosing._PICKS", 36)
    assert len(np.intersect1d(review.ask(41), whole)) >= 40


def test_one_sparse_column_over_the_limit_changes_little(monkeypatch):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=200)
    counts = random.poisson(0.1 + 0.3 * (np.arange(60) % 6 == truth[:, None]))
    found = []
    for count in (60, 59):
        monkeypatch.setattr("splkit.data.transformer._MOST_SPARSE_COLUMNS", count)
        found.append(Review(sparse.csr_array(counts), flip_labels(truth, 0.1)).proba)
    assert np.abs(found[0] - found[1]).mean() < 0.02
