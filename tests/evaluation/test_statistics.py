"""Metrics and tests equal those of scikit-learn and SciPy."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn import metrics

from splkit.evaluation import (
    accuracy,
    critical_difference,
    f_measure,
    friedman,
    g_mean,
    macro_f1,
    ranks,
)
from tests.strategies import generators


@given(st.integers(2, 4), generators)
def test_metrics_equal_scikit_learns(n_classes, random):
    true, predicted = np.arange(31) % n_classes, random.integers(n_classes, size=31)
    each_f1 = metrics.f1_score(true, predicted, average=None)
    assert accuracy(true, predicted) == pytest.approx(metrics.accuracy_score(true, predicted))
    assert macro_f1(true, predicted) == pytest.approx(each_f1.mean())
    assert f_measure(true, predicted, positive=0) == pytest.approx(each_f1[0])
    assert f_measure(true, predicted) == pytest.approx(
        each_f1[1] if n_classes == 2 else each_f1.mean()
    )
    recalls = metrics.recall_score(true, predicted, average=None)
    assert g_mean(true, predicted) == pytest.approx(recalls.prod() ** (1 / n_classes))


def test_f_measure_is_of_the_rarer_class():
    assert f_measure(["ill", "well", "well", "well"], ["well"] * 4) == 0


@pytest.mark.parametrize(
    ("true", "predicted", "cause"),
    [([0, 1], [0], "same length"), ([0, 1], ["0", "1"], "text"), ([0, None], [0, 1], "unlabelled")],
)
def test_labels_that_cannot_be_compared_are_refused(true, predicted, cause):
    with pytest.raises(ValueError, match=cause):
        accuracy(true, predicted)


def count_orders(items):
    counts = Counter(items).values()
    return math.factorial(sum(counts)) // math.prod(map(math.factorial, counts))


def count_shuffles(scores):
    return math.prod(map(count_orders, scores))


@given(st.integers(2, 40), st.integers(3, 8), st.floats(0, 2), st.sampled_from([0, 8]), generators)
def test_friedman_equals_scipys_with_and_without_ties(n_sets, k, trend, decimals, random):
    scores = (random.normal(size=(n_sets, k)) + trend * np.arange(k)).round(decimals)
    assert_array_equal(ranks(scores), stats.rankdata(-scores, axis=1))
    assume(np.ptp(ranks(scores), axis=0).any())
    chi_squared = stats.friedmanchisquare(*scores.T).statistic
    statistic = (n_sets - 1) * chi_squared / (n_sets * (k - 1) - chi_squared)
    p_value = stats.f.sf(statistic, k - 1, (k - 1) * (n_sets - 1))
    p_value = max(p_value, count_orders(map(tuple, ranks(scores).T)) / count_shuffles(scores))
    assert friedman(scores) == pytest.approx(
        (chi_squared, statistic, p_value), rel=1e-7, abs=1e-300 if chi_squared > 1e-9 else 1e-6
    )


def enumerated_p_value(scores):
    """Return the share of all shuffles of the rows whose rank sums are at least as spread."""
    table = stats.rankdata(scores, axis=1)
    shuffles = np.array(list(itertools.product(*map(itertools.permutations, table))))
    return np.mean((shuffles.sum(axis=1) ** 2).sum(axis=1) >= (table.sum(axis=0) ** 2).sum())


@given(st.lists(st.integers(0, 3), min_size=2, max_size=4), st.integers(2, 3))
def test_friedman_is_exact_when_all_data_sets_agree(row, n_sets):
    assert friedman([row] * n_sets).p_value == pytest.approx(enumerated_p_value([row] * n_sets))


def test_a_data_set_on_which_all_tie_adds_no_evidence():
    scores = [[1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]
    assert friedman(scores).p_value == pytest.approx(enumerated_p_value(scores))


def test_friedman_at_its_extremes():
    assert friedman([[1, 2], [1, 3]]) == pytest.approx((2, np.inf, 0.5))
    assert friedman([[1, 1], [2, 2]]) == (0, 0, 1)
    with pytest.raises(ValueError, match="at least 2 data sets"):
        friedman([[1, 2]])


@pytest.mark.parametrize("k", [2, 4, 5, 30])
@pytest.mark.parametrize("alpha", [0.1, 0.05, 0.001])
def test_critical_difference_equals_scipys(k, alpha):
    q = stats.studentized_range.ppf(1 - alpha, k, np.inf) / np.sqrt(2)
    assert critical_difference(k, 32, alpha) == pytest.approx(q * np.sqrt(k * (k + 1) / (6 * 32)))


def test_large_signed_and_unsigned_labels_are_not_merged():
    labels = 2**62 + np.arange(2)
    assert accuracy(labels.astype(np.uint64), labels[[0, 0]]) == 0.5
