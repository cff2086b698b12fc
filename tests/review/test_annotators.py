"""Votes by several people and rules."""

import numpy as np
import pandas as pd
import pytest

from splkit import Review
from splkit.datasets import flip_labels
from tests.review.worlds import blobs, work


def crowd(rates, n_rows=600):
    X, truth = blobs(n_rows, apart=1.5)
    votes = [flip_labels(truth, rate, seed) for seed, rate in enumerate(rates, 1)]
    return X, truth, np.column_stack(votes)


def test_each_annotators_accuracy_is_found_and_the_careful_one_outvotes_the_careless():
    X, truth, votes = crowd([0.05, 0.5, 0.5, 0.3])
    review = Review(X, pd.DataFrame(votes, columns=[*"abcd"]))
    table = review.annotators
    assert table["annotator"].tolist() == [*"abcd"]
    assert table["accuracy"] == pytest.approx((votes == truth[:, None]).mean(axis=0), abs=0.05)
    assert np.mean(review.labels == truth) > 0.93
    assert review.noise_rate.value == pytest.approx(np.mean(votes != truth[:, None]), abs=0.03)


def test_one_annotators_confusion_is_named():
    X, truth, votes = crowd([0.1, 0.1, 0.0])
    votes[(truth == 2) & (np.arange(600) % 2 == 0), 2] = 0
    review = Review(X, votes)
    own = review.confusions_of(2)
    assert (own["true_label"][0], own["given_label"][0]) == (2, 0)
    assert own["share"][0] == pytest.approx(0.5, abs=0.1)
    assert review.annotators["confusions"][2].startswith("2 as 0")
    with pytest.raises(ValueError, match="no annotator 'ann'"):
        review.confusions_of("ann")


def test_rules_that_vote_for_one_class_each_are_not_ignored():
    errors, classes = np.zeros(2), np.arange(9) % 3
    for seed in range(4):
        X, truth = blobs(900, seed=seed, apart=1.0)
        fires = np.random.default_rng(100 + seed).random((900, 9))
        votes = np.where(fires < np.where(truth[:, None] == classes, 0.4, 0.03), classes, -1)
        majority = (votes[:, :, None] == np.arange(3)).sum(axis=1).argmax(axis=1)
        found = Review(X, votes, unlabeled=-1).labels, majority
        errors += [np.sum((each != truth)[(votes >= 0).any(axis=1)]) for each in found]
    assert errors[0] < 0.9 * errors[1]


def test_people_with_three_votes_each_beat_the_majority():
    X, truth, votes = crowd([0.3] * 3, 300)
    spread = np.full((300, 300), np.nan)
    for slot in range(3):
        spread[np.arange(300), (np.arange(300) + slot) % 300] = votes[:, slot]
    majority = (votes[:, :, None] == np.arange(3)).sum(axis=1).argmax(axis=1)
    assert np.mean(Review(X, spread).labels != truth) < 0.85 * np.mean(majority != truth)


def test_one_more_annotator_with_one_vote_changes_little():
    X, truth, votes = crowd([0.2])
    review = Review(X, votes)
    work(review, truth, 2)
    before = review.proba
    review.tell([0], truth[:1], "newcomer")
    assert np.abs(review.proba - before)[1:].max() < 0.05


def test_a_vote_may_be_outvoted_but_a_final_answer_stands():
    X, truth = blobs(apart=8.0)
    review, wrong = Review(X, flip_labels(truth, 0.1)), (truth[0] + 1) % 3
    review.tell(0, wrong, "ann")
    assert review.labels[0] == truth[0]
    assert 0 not in review.ask(300, "ann")
    assert 0 in review.ask(300, "bob")
    review.tell(0, wrong)
    assert review.labels[0] == wrong
    assert review.proba[0, wrong] == 1
    assert 0 not in review.ask(300, "bob")


def test_copies_of_one_annotator_do_not_hide_their_errors():
    X, truth = blobs(600)
    review = Review(X, np.tile(flip_labels(truth, 0.2)[:, None], 3))
    assert np.mean(review.labels == truth) > 0.95
    assert review.noise_rate.value == pytest.approx(0.2, abs=0.05)


def test_a_rule_that_labels_every_row_does_not_outvote_better_people():
    X, truth, votes = crowd([0.1, 0.25, 0.4], 1500)
    votes[np.random.default_rng(0).random(votes.shape) < 0.4] = -1
    rule = np.where(X[:, 0] > np.quantile(X[:, 0], 0.6), 0, np.where(X[:, 3] > 0, 1, 2))
    review = Review(X, np.c_[votes, rule], unlabeled=-1)
    assert review.annotators["accuracy"][3] == pytest.approx(np.mean(rule == truth), abs=0.12)
    two_against = (votes[:, 0] >= 0) & (votes[:, 0] == votes[:, 1]) & (votes[:, 0] != rule)
    assert np.mean((review.labels == votes[:, 0])[two_against]) > 0.9
