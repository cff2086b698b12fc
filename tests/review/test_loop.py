"""What a review achieves: it finds errors, covers the data, and knows how good it is."""

import numpy as np
import pytest
from scipy import sparse

from splkit import Review
from splkit.datasets import flip_labels
from tests.review.worlds import OVERLAPPING, blobs, real_table, state, work


def chosen(asked):
    """Leave out the two random rows that end each batch of 20."""
    return asked.reshape(-1, 20)[:, :18]


def test_checking_finds_the_wrong_labels_and_never_asks_twice():
    X, truth = blobs(600)
    given = flip_labels(truth, 0.15)
    review = Review(X, given)
    asked = work(review, truth, 4)
    assert len(set(asked)) == 80
    assert np.mean((given != truth)[chosen(asked)]) > 0.97
    assert not set(asked) & {*review.suspects(600)["row"], *review.ask(600)}
    assert np.mean(review.labels == truth) > 0.99
    assert (review.mislabel_proba[asked] == 0).all()


def test_a_few_answers_expose_a_rule_that_is_wrong_on_a_whole_cluster():
    X, clusters = blobs(800, 4, apart=6.0)
    truth = np.array([0, 1, 1, 0])[clusters]
    given = np.where(clusters == 3, 1, truth)
    review = Review(X, given)
    assert np.mean(review.labels[clusters == 3] == 0) < 0.1
    rows = np.flatnonzero(clusters == 3)[:4]
    review.tell(rows, truth[rows])
    assert np.mean(clusters[work(review, truth, 1)] == 3) > 0.7
    assert np.mean(review.labels == truth) > 0.95
    assert review.model.score(X, truth) > 0.95
    assert review.confusions["true_label"][0] == 0


def test_reporting_only_errors_does_not_make_every_label_look_wrong():
    X, truth = blobs(600, apart=2.5)
    given = flip_labels(truth, 0.1)
    review = Review(X, given)
    before = np.mean(review.labels != truth)
    wrong = np.flatnonzero(given != truth)
    missed = wrong[np.argsort(review.mislabel_proba[wrong])[:10]]
    review.tell(missed, truth[missed])
    assert np.mean(review.labels != truth) < before + 0.02


@pytest.mark.parametrize("name", OVERLAPPING)
def test_relabelling_does_no_harm_where_the_classes_overlap(name):
    X, truth = real_table(name)
    assert np.mean(Review(X, truth).labels != truth) < 0.003
    harm = []
    for seed in range(3):
        given = flip_labels(truth, 0.2, seed)
        review = Review(X, given)
        work(review, truth, 4, len(X) // 40)
        only_checked = np.where(review.is_final, truth, given)
        harm.append(np.mean(review.labels != truth) - np.mean(only_checked != truth))
    assert np.mean(harm) < 0.002


def test_a_label_is_changed_only_for_a_clearly_likelier_class():
    X, truth = blobs(600, apart=2.0)
    given = flip_labels(truth, 0.2)
    review = Review(X, given)
    odds = review.proba.max(axis=1) / review.proba[np.arange(600), given]
    assert ((odds > 1) & (odds < 2.5)).any()
    assert (review.labels == np.where(odds > 2.5, review.proba.argmax(axis=1), given)).all()


def test_one_slip_in_the_answers_does_not_spread():
    X, truth = blobs(600)
    review = Review(X, flip_labels(truth, 0.1))
    before, surest = review.labels, review.mislabel_proba.argmin()
    review.tell(surest, (truth[surest] + 1) % 3)
    assert np.sum(review.labels != before) <= 3


def test_a_cold_start_covers_the_clusters():
    X, truth = blobs(600, 10, apart=8.0, width=10)
    assert len(set(truth[Review(X).ask(10)])) == 10


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_that_nobody_has_named_is_found(seed):
    X, truth = blobs(1000, 2, seed, apart=6.0)
    X[:15, 4] += 8
    truth[:15] = 2
    review = Review(X, np.where((np.arange(1000) >= 900), truth, np.nan))
    work(review, truth, 1, 10)
    assert review.classes.tolist() == [0, 1, 2]


def test_chosen_labels_teach_more_than_random_ones():
    errors = np.zeros(2)
    for seed in range(8):
        X, truth = blobs(600, 6, seed, apart=3.5)
        picked, drawn = Review(X), Review(X, np.where(np.arange(600) < 40, truth, np.nan))
        work(picked, truth, 4, 10)
        errors += [np.mean(each.labels != truth) for each in (picked, drawn)]
    assert errors[0] < 0.85 * errors[1]


def test_ask_weighs_a_check_against_a_new_label():
    X, truth = blobs(600, apart=6.0)
    given = np.where(np.arange(600) < 400, truth, np.nan)
    given[:5] = (truth[:5] + 1) % 3
    X[-40:, 5] += 10  # No label lies near these.
    rows = Review(X, given).ask(12)
    assert set(range(5)) <= set(rows)
    assert (rows >= 560).any()


def test_a_batch_takes_one_of_many_copies():
    X, truth = blobs(300)
    given = flip_labels(truth, 0.2)
    wrong = np.flatnonzero(given != truth)
    rows = np.append(np.arange(300), np.repeat(wrong[:10], 20))
    assert len(set(rows[Review(X[rows], given[rows]).ask(19)])) == 19


def test_a_large_batch_has_every_open_row_once():
    X, truth = blobs(450)
    review = Review(X, np.where(np.arange(450) % 2, truth, np.nan))
    review.tell([0, 1], truth[:2])
    assert sorted(review.ask(1000)) == [*range(2, 450)]
    assert not len(review.ask(0))


def test_the_probabilities_are_calibrated():
    claimed, right = [], []
    for seed in range(4):
        X, truth = blobs(600, seed=seed, apart=2.0)
        review = Review(X, np.where(np.arange(600) < 300, flip_labels(truth, 0.2, seed), np.nan))
        work(review, truth, 3)
        assert np.allclose(review.proba.sum(axis=1), 1)
        claimed.append(review.proba.max(axis=1))
        right.append(review.labels == truth)
    claimed, right = np.concatenate(claimed), np.concatenate(right)
    for part in np.array_split(np.argsort(claimed), 4):
        assert claimed[part].mean() == pytest.approx(right[part].mean(), abs=0.08)


def test_only_the_standing_answers_matter():
    X, truth = blobs()
    given = flip_labels(truth, 0.2)
    stepwise, at_once = Review(X, given), Review(X, given)
    rows = work(stepwise, truth, 3)
    at_once.tell(rows, truth[rows])
    assert state(stepwise) == state(at_once)


def test_sparse_text_is_reviewed():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=300)
    words = random.integers(5000, size=(300, 20))
    words[:, :8] = 2 * (words[:, :8] % 20) + truth[:, None]
    X = sparse.csr_array((np.ones(words.size), (np.repeat(np.arange(300), 20), words.ravel())))
    review = Review(X)
    work(review, truth, 2)
    assert review.model.score(X, truth) > 0.95


def test_a_group_does_not_vouch_for_its_own_mistake():
    X, truth = blobs(60, 2, width=40)
    groups = np.repeat(np.arange(60), 6)
    X = X[groups] + 0.8 * np.random.default_rng(1).normal(size=(360, 40))
    wrong = groups < 5
    given = truth[groups] ^ wrong
    apart, together = (Review(X, given, groups=each).mislabel_proba for each in (None, groups))
    assert together[wrong].mean() > max(0.5, apart[wrong].mean())


def test_probabilities_alone_are_enough_to_review_by():
    X, truth = blobs()
    proba = np.exp(2 * X[:, :3]) / np.exp(2 * X[:, :3]).sum(axis=1, keepdims=True)
    given = flip_labels(truth, 0.2)
    review = Review(None, given, pred_probs=proba)
    asked = work(review, truth, 2)
    assert np.mean((given != truth)[chosen(asked)]) > 0.97
    review.tell([0], [7])
    assert review.labels[0] == 7
    assert review.suspects(2)["similar_rows"].tolist() == [[], []]
    with pytest.raises(ValueError, match="has no X"):
        _ = review.model


def test_probabilities_help_where_the_features_say_nothing():
    X, truth = blobs()
    proba = 0.1 + 0.7 * np.eye(3)[truth]
    review = Review(X[:, 3:], classes=[2, 0, 1], pred_probs=proba[:, [2, 0, 1]])
    assert (review.labels == truth).all()
    work(review, truth, 2)
    assert np.mean(review.labels == truth) > 0.95
    # The model has only the features to go by, and the estimate is of the model.
    assert review.accuracy.low < review.model.score(X[:, 3:], truth) < 0.7


def test_labels_that_are_out_of_step_with_the_rows_are_warned_of():
    X, truth = blobs()
    with pytest.warns(UserWarning, match="out of step"):
        Review(X, np.roll(truth, 1))
