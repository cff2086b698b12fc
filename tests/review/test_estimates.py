"""The noise rate and the accuracy: their bias, and how often their intervals hold the truth."""

import numpy as np
import pytest
from scipy.stats import binomtest

from splkit import Review
from splkit._jit.threads import Team
from splkit.datasets import flip_labels
from splkit.review.estimates import _blind_test, score_interval
from tests.review.worlds import OVERLAPPING, blobs, real_table, work


def test_the_intervals_cover_the_truth():
    covered = []
    for seed in range(20):
        X, truth = blobs(1300, 3, seed, apart=2.0 + seed % 3)
        given = flip_labels(truth[:300], 0.1 + seed % 4 / 10, seed)
        checked, fresh = Review(X[:300], given), Review(X[:300])
        work(checked, truth, 2)
        work(fresh, truth, 2)
        pairs = [
            (each.accuracy, each.model.score(X[300:], truth[300:])) for each in (checked, fresh)
        ]
        pairs.append((checked.noise_rate, np.mean(given != truth[:300])))
        covered.append([found.low <= value <= found.high for found, value in pairs])
    assert (np.mean(covered, axis=0) >= 0.85).all()


def test_the_intervals_narrow_and_the_noise_rate_ends_exact():
    X, truth = blobs(400, apart=2.0)
    given = flip_labels(truth, 0.2)
    review = Review(X, given)
    work(review, truth, 10, 40)
    history = review.history()
    for name in ("noise_rate", "accuracy"):
        widths = history[f"{name}_high"] - history[f"{name}_low"]
        assert widths[0] > widths[5] > widths[10]
        assert history[name][-1] == getattr(review, name).value
    assert review.noise_rate == pytest.approx([np.mean(given != truth)] * 3)


def test_copies_do_not_narrow_the_accuracys_interval():
    X, truth = blobs(40, apart=2.0)
    widths = []
    for rows in (np.arange(40), np.tile(np.arange(40), 20)):
        review = Review(X[rows])
        review.tell(np.arange(len(rows)), truth[rows])
        widths.append(review.accuracy.high - review.accuracy.low)
    assert widths[1] == pytest.approx(widths[0], rel=0.3)


def test_no_noise_rate_is_ruled_out_before_a_check():
    X, truth = blobs()
    found = Review(X, flip_labels(truth, 0.2)).noise_rate
    assert found == pytest.approx((0.2, 0, 1), abs=0.03)


@pytest.mark.parametrize("share", [0.1, 0.25, 0.4])
def test_the_intervals_allow_for_errors_that_a_rule_hides(share):
    covered = []
    for seed in range(10):
        X, truth = blobs(400, seed=seed)
        given = np.where(X[:, 5] > np.quantile(X[:, 5], 1 - 1.5 * share), 0, truth)
        review = Review(X, given)
        work(review, truth, 1, 60)
        _, low, high = review.noise_rate
        is_modest = review.accuracy.low <= review.model.score(*blobs(1000, seed=100 + seed))
        covered.append([low <= np.mean(given != truth) <= high, is_modest])
        assert high - low < 0.75
    assert (np.mean(covered, axis=0) >= 0.9).all()


def test_right_labels_are_shown_to_be_right():
    X, truth = blobs(1000, apart=1.5)
    review = Review(X, truth)
    work(review, truth, 2, 100)
    assert review.noise_rate.low == 0
    assert review.noise_rate.value < 0.01
    assert review.noise_rate.high < 0.12


@pytest.mark.parametrize(("n_wrong", "count"), [(0, 10), (1, 1), (3, 20), (17, 20)])
@pytest.mark.parametrize("chance", [0.01, 0.5])
def test_the_score_interval_of_equal_chances_is_wilsons(n_wrong, count, chance):
    outcomes = 1.0 * (np.arange(count) < n_wrong)
    moves = score_interval(np.full(count, chance), outcomes, np.ones(count), 10**9)
    found = chance + moves * np.where(moves > 0, 1 - chance, chance)
    assert found == pytest.approx(binomtest(n_wrong, count).proportion_ci(0.9, "wilson"), abs=1e-4)


def test_the_accuracy_is_not_flattered_by_labels_that_the_model_has_judged():
    errors = []
    for seed in range(12):
        X, truth = blobs(1400, 3, seed, apart=1.5 + seed % 3 / 2)
        review = Review(X[:400], flip_labels(truth[:400], 0.2, seed))
        errors.append(review.accuracy.value - review.model.score(X[400:], truth[400:]))
    assert np.mean(errors) == pytest.approx(0, abs=0.025)


def test_the_model_is_tested_on_checks_that_it_has_not_learnt_from():
    X, truth = blobs(apart=1.5)
    review, sample = Review(X, flip_labels(truth, 0.3)), np.arange(20)
    work(review, truth, 2)
    found = []
    for answers in (truth, (truth + 1) % 3, (truth + 2) % 3):
        review.tell(sample, answers[sample])
        found.append(_blind_test(review._project, *review._believe(), sample, Team()))
    believed, outcomes = np.swapaxes(found, 0, 1)
    assert (believed == believed[0]).all()
    assert (outcomes.sum(axis=0) == 1).all()  # One guess for each row, so one answer matches it.


def test_the_accuracy_is_not_flattered_by_rows_that_the_model_chose():
    errors = []
    for X, truth in map(real_table, OVERLAPPING):
        for seed in range(12):
            pool, test = np.split(np.random.default_rng(seed).permutation(len(X))[:900], [400])
            review = Review(X.iloc[pool].reset_index(drop=True))
            work(review, truth[pool], 2)
            errors.append(review.accuracy.value - review.model.score(X.iloc[test], truth[test]))
    assert np.mean(errors) == pytest.approx(0, abs=0.03)
