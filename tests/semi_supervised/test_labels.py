"""Labels that are wrong, weighted, grouped or missing for a class, and honest probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from splkit.ensemble.calibration import fit_offsets, size_belief
from splkit.semi_supervised import LapRLSClassifier, MKDPDClassifier
from tests.semi_supervised.datasets import hide
from tests.strategies import blobs

X, y = (each[:900] for each in load_digits(return_X_y=True))


def spoilt(seed):
    partial = hide(y, 10, seed)
    random = np.random.default_rng(seed)
    wrong = random.choice(np.flatnonzero(partial >= 0), 20, replace=False)
    partial[wrong] = (y[wrong] + random.integers(1, 10, 20)) % 10
    return partial, wrong


@pytest.fixture(scope="module")
def model():
    return MKDPDClassifier().fit(X, hide(y, 1))


def test_wrong_labels_are_found_counted_and_returned_unchanged(model):
    claims, truths = [], []
    for partial, wrong in map(spoilt, range(3)):
        model.relabel(partial)
        assert_array_equal(model.transduction_[partial >= 0], partial[partial >= 0])
        assert not model.mislabel_proba_[partial < 0].any()
        assert (model.suggested_labels_ != partial).all()
        assert np.mean(model.suggested_labels_[wrong] == y[wrong]) >= 0.8
        assert model.noise_rate_ == pytest.approx(0.2, abs=0.07)
        claims.append(model.mislabel_proba_[partial >= 0])
        truths.append((partial != y)[partial >= 0])
    assert np.mean((np.array(claims) - truths) ** 2) < 0.4 * 0.2 * 0.8  # A constant's Brier score.
    assert model.relabel(hide(y, 10)).noise_rate_ < 0.05


def test_pacing_unlearns_the_wrong_labels(model):
    partial, wrong = spoilt(0)
    paced, plain = model.relabel(partial), MKDPDClassifier(regularizer=None).fit(X, partial)
    assert paced.score(X[wrong], y[wrong]) > plain.score(X[wrong], y[wrong]) + 0.1
    assert paced.score(X, y) > plain.score(X, y)


def test_confidence_is_near_accuracy(model):
    gaps = []
    for partial in [hide(y, count, seed) for count in (1, 3, 10) for seed in range(3)]:
        chances = model.relabel(partial).label_distributions_[partial < 0]
        gaps.append(chances.max(axis=1).mean() - np.mean(chances.argmax(axis=1) == y[partial < 0]))
    assert np.mean(np.abs(gaps)) < 0.07


def two_clouds(separation, wrong):
    """Return the mean overconfidence and noise rate, when a share of 200 labels is flipped."""
    rows, truth = blobs(800, 5, 2, separation)
    model, found = MKDPDClassifier().fit(rows, hide(truth, 1)), []
    for seed in range(6):
        partial = hide(truth, 100, seed)
        flipped = np.random.default_rng(seed).permutation(np.flatnonzero(partial >= 0))
        partial[flipped[: int(200 * wrong)]] ^= 1
        chances = model.relabel(partial).label_distributions_[partial < 0]
        accuracy = np.mean(chances.argmax(axis=1) == truth[partial < 0])
        found.append([chances.max(axis=1).mean() - accuracy, model.noise_rate_])
    return np.mean(found, axis=0)


@pytest.mark.parametrize(("separation", "wrong"), [(3, 0.2), (3, 0), (2, 0)])
def test_wrong_labels_and_overlapping_classes_are_told_apart(separation, wrong):
    overconfidence, noise_rate = two_clouds(separation, wrong)
    assert overconfidence == pytest.approx(0, abs=0.08)
    assert noise_rate == pytest.approx(wrong, abs=0.05)


def test_labels_that_the_rows_cannot_predict_give_little_confidence():
    rows, truth = blobs(600, 5, 2, separation=0)
    chances = MKDPDClassifier().fit(rows, hide(truth, 100)).label_distributions_
    assert np.median(chances.max(axis=1)) < 0.62


def test_rows_of_a_class_with_no_label_are_unsure(model):
    claims = [
        model.relabel(np.where(y == unnamed, -1, hide(y, 5))).label_distributions_.max(axis=1)
        for unnamed in range(0, 10, 2)
    ]
    unnamed = y == np.arange(0, 10, 2)[:, None]
    assert np.mean(np.array(claims)[unnamed]) < 0.6 < 0.8 < np.mean(np.array(claims)[~unnamed])


def test_a_prior_may_name_a_class_with_no_label():
    model = MKDPDClassifier(class_prior=dict.fromkeys(range(10), 1))
    model.fit(X, np.where(y == 4, -1, hide(y, 5)))
    assert_array_equal(model.classes_, range(10))
    assert_allclose(model.class_prior_, 0.1, atol=0.01)
    assert np.mean(model.predict(X[y == 4] + 0.1) == 4) > 0.7


@pytest.mark.parametrize(
    ("labels", "key", "message"),
    [
        ([0, 1, -1], -1, "marks a row with no label"),
        ([0, 1, np.nan], np.nan, "marks a row with no label"),
        (["a", "b", None], None, "marks a row with no label"),
        (["a", "b", ""], "", "marks a row with no label"),
        (["a", "b", "-1"], "-1", "marks a row with no label"),
        ([0, 1, -1], "other", "cannot be classes"),
    ],
)
def test_a_prior_may_not_name_what_is_no_class(labels, key, message):
    with pytest.raises(ValueError, match=f"class_prior has the key.*{message}"):
        MKDPDClassifier(class_prior=dict.fromkeys([*labels[:2], key], 1)).fit(np.eye(3), labels)


def test_a_prior_may_name_minus_one_if_that_is_no_marker():
    model = MKDPDClassifier(class_prior={-1: 1, 0: 1, 1: 1}, unlabeled=None)
    assert_array_equal(model.fit(np.eye(3), [0, 1, None]).classes_, [-1, 0, 1])


@pytest.mark.parametrize("kind", [MKDPDClassifier, LapRLSClassifier])
def test_a_weight_of_zero_hides_a_label_and_the_weights_unit_does_not_matter(kind):
    rows, truth = blobs(200, 4, 3)
    partial, weights = hide(truth, 6), 1.0 * (np.arange(200) % 4 > 0)
    hidden = kind().fit(rows, np.where(weights > 0, partial, -1))
    weighted = kind().fit(rows, partial, sample_weight=64 * weights)
    assert_allclose(weighted.label_distributions_, hidden.label_distributions_)


@pytest.mark.parametrize("make", [MKDPDClassifier, MKDPDClassifier.paper, LapRLSClassifier])
@pytest.mark.parametrize("heavy", [1e2, 1e6, 1e12])
def test_one_heavy_label_does_not_silence_the_others(make, heavy):
    rows, truth = blobs(300, 5, 3, separation=3)
    model = make().fit(rows, partial := hide(truth, 5))
    plain = model.score(rows, truth)
    model.relabel(partial, sample_weight=np.where(np.arange(300) == partial.argmax(), heavy, 1))
    assert model.score(rows, truth) > plain - 0.04


@pytest.mark.parametrize("kind", [MKDPDClassifier, LapRLSClassifier])
@pytest.mark.parametrize("gap", [np.nan, None])
def test_only_a_labelled_row_needs_a_weight(kind, gap):
    rows, truth = blobs(60, 4, 3)
    partial, weights = hide(truth, 4), 1.0 + truth
    whole = kind().fit(rows, partial, sample_weight=weights)
    gappy = kind().fit(rows, partial, sample_weight=np.where(partial < 0, gap, weights))
    assert_array_equal(gappy.label_distributions_, whole.label_distributions_)
    with pytest.raises(ValueError, match=f"sample_weight.*row {np.argmax(partial == 1)}"):
        gappy.relabel(partial, sample_weight=np.where(partial == 1, gap, weights))


def test_a_group_cannot_vouch_for_its_own_mistake():
    rows, truth = blobs(300, 10, 2, separation=4)
    twins = rows[0] + 0.5 * np.random.default_rng(0).normal(size=(6, 10))
    rows, partial = np.vstack([rows, twins]), np.append(hide(truth, 15), [1 - truth[0]] * 6)
    model = MKDPDClassifier().fit(rows, partial)
    alone = model.mislabel_proba_[300:].mean()
    model.relabel(partial, groups=np.minimum(np.arange(306), 300))
    assert model.mislabel_proba_[300:].mean() > alone + 0.2


def test_a_weighted_label_moves_the_offsets_as_its_copies_do():
    logits, codes = 2 * np.random.default_rng(0).normal(size=(100, 3)), np.arange(12) % 3
    truth, counts, belief = np.eye(3)[codes], 1 + codes, np.full(3, 2.5)
    weighted = fit_offsets(logits, logits[:12], counts[:, None] * truth, belief)
    copies = np.arange(12).repeat(counts)
    assert_allclose(weighted, fit_offsets(logits, logits[copies], truth[copies], belief))


def test_one_more_label_moves_the_belief_in_the_classes_sizes_a_little():
    beliefs = np.array([size_belief(np.array([count, 5.0])) for count in range(5, 60)])
    shares = beliefs[:, 0] / beliefs.sum(axis=1)
    assert 0 <= np.diff(shares).min() <= np.diff(shares).max() < 0.05
    assert shares[-1] > 0.85


def test_labels_chosen_in_one_region_are_not_taken_for_a_random_sample():
    rows, truth = blobs(1000, 4, separation=3)
    partial = hide(truth, 5)
    partial[np.flatnonzero(truth == 1)[:45]] = 1
    assert MKDPDClassifier().fit(rows, partial).class_prior_[1] == pytest.approx(0.5, abs=0.1)
