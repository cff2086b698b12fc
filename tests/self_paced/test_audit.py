"""What ESPL says of the training labels, on data whose true labels are known."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from splkit import ESPLClassifier, SPLClassifier, find_label_issues
from splkit.datasets import flip_labels
from splkit.self_paced.issues import worst_first
from tests.estimator.estimators import AT_CHANCE
from tests.strategies import blobs

rng = np.random.default_rng
CANCER, WINE = load_breast_cancer(return_X_y=True), load_wine(return_X_y=True)


def recall_and_precision(X, given, truth, **options):
    hits = (given != truth)[find_label_issues(X, given, **options)["row"]]
    return hits.sum() / np.sum(given != truth), hits.sum() / max(len(hits), 1)


def test_confusions_between_classes_are_found_and_reported():
    X, y = (each[:1000] for each in load_digits(return_X_y=True))
    confusion = 0.7 * np.eye(10) + 0.3 * np.roll(np.eye(10), 1, axis=1)
    given = flip_labels(y, confusion)
    model = ESPLClassifier().fit(X, given)
    assert_allclose(model.confusion_matrix_, confusion, atol=0.08)
    assert_allclose(model.confusion_matrix_.sum(axis=1), 1)
    assert np.mean((model.mislabel_proba_ > 0.5) == (given != y)) > 0.97


@pytest.mark.parametrize("rate", [0.25, [[0.9, 0.1, 0], [0, 0.7, 0.3], [0.2, 0, 0.8]]], ids=str)
def test_the_chance_of_being_wrong_is_a_probability(rate):
    X, y = blobs(3000, n_classes=3, separation=2.5)
    given = flip_labels(y, rate)
    model, wrong = ESPLClassifier().fit(X, given), given != y
    assert model.noise_rate_ == pytest.approx(wrong.mean(), abs=0.04)
    bands = np.digitize(model.mislabel_proba_, [0.1, 0.9])
    claimed, found = (
        np.bincount(bands, each) / np.bincount(bands) for each in (model.mislabel_proba_, wrong)
    )
    assert_allclose(claimed[[0, 2]], found[[0, 2]], atol=0.03)
    # In between lie the doubtful calls that people make and that random flips do not.
    assert found[1] < claimed[1] < found[1] + 0.3


def test_probabilities_are_of_the_true_class_and_not_of_the_label():
    X, y = blobs(3000, separation=6)
    model = ESPLClassifier().fit(X[:1000], flip_labels(y[:1000], 0.3))
    assert model.predict_proba(X[1000:])[np.arange(2000), y[1000:]].mean() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_minority_that_overlaps_the_majority_is_not_accused(seed):
    y = 1 * (rng(seed).random(2000) < 0.1)
    X = rng(seed + 9).normal(size=(2000, 3)) + 0.5 * y[:, None]
    model = ESPLClassifier(balance=0).fit(X, y)
    assert y[worst_first(model.mislabel_proba_, None)].sum() < 0.25 * y.sum()
    assert np.mean(model.mislabel_proba_ > 0.9) < 0.005
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)


def test_majority_rows_that_stray_into_a_minority_rank_below_its_false_members():
    random = rng(0)
    y = 1 * (random.random(6000) < 0.15)
    looks_rare = random.random(6000) < np.where(y, 0.5, 0.06)
    X = random.normal(size=(6000, 3)) + 2 * looks_rare[:, None]
    given = flip_labels(y, [[0.92, 0.08], [0.1, 0.9]])
    top = find_label_issues(X, given, threshold=0)["row"][:200]
    assert np.mean((given != y)[top]) > 0.4


@pytest.mark.parametrize("seed", range(3))
def test_flips_are_listed_though_the_features_are_weak(seed):
    y = 1 * (rng(seed).random(2000) < 0.2)
    X = rng(seed + 9).normal(size=(2000, 3)) + 0.7 * y[:, None]
    assert min(recall_and_precision(X, flip_labels(y, 0.2), y)) > 0.4


@pytest.mark.parametrize("data", [CANCER, WINE], ids=["cancer", "wine"])
def test_labels_out_of_step_draw_a_warning_and_no_certainty(data):
    with pytest.warns(UserWarning, match="out of step") as caught:
        model = ESPLClassifier().fit(data[0], rng(0).permutation(data[1]))
    assert [each.filename for each in caught] == [__file__]
    assert model.mislabel_proba_.max() < 0.9


@pytest.mark.parametrize(("copies", "jitter"), [(2, 0), (9, 0), (4, 1e-6), (4, 0.1), (30, 0.01)])
def test_copies_and_near_copies_do_not_confirm_a_label(copies, jitter):
    X, y = (each[:200] for each in CANCER)
    rows = np.append(np.arange(200).repeat(copies), 0)
    noise = jitter * X.std(axis=0) * rng(0).normal(size=(len(rows), X.shape[1]))
    assert min(recall_and_precision(X[rows] + noise, flip_labels(y, 0.15)[rows], y[rows])) > 0.7


def test_correcting_one_near_copy_does_not_hide_the_others():
    X, y = blobs(200, 8, separation=4)
    rows, given = np.arange(200).repeat(5), flip_labels(y, 0.15).repeat(5)
    given[::5] = y
    X = X[rows] + 0.01 * rng(0).normal(size=(1000, 8))
    assert min(recall_and_precision(X, given, y[rows])) > 0.85


@pytest.mark.parametrize("seed", range(4))
def test_a_groups_labels_are_not_many_observations(seed):
    groups = np.arange(60).repeat(10)
    X = rng(seed).normal(size=(60, 5))[groups] + 0.3 * rng(9).normal(size=(600, 5))
    with pytest.warns(UserWarning, match="no better than by chance"):
        model = ESPLClassifier().fit(X, rng(seed + 5).integers(2, size=60)[groups], groups=groups)
    assert model.mislabel_proba_.max() < 0.9


def test_one_heavy_row_does_not_sway_the_other_verdicts():
    X, y = blobs(300, separation=4)
    given, weights = flip_labels(y, 0.12), np.where(np.arange(300) == 0, 30, 1)
    given[0] = 1 - y[0]
    assert min(recall_and_precision(X, given, y, sample_weight=weights)) > 0.85


@pytest.mark.filterwarnings(AT_CHANCE)
def test_a_few_random_labels_seldom_get_certainty():
    fits = (
        ESPLClassifier().fit(rng(seed).normal(size=(60, 6)), rng(seed + 50).integers(2, size=60))
        for seed in range(10)
    )
    assert sum(each.mislabel_proba_.max() > 0.9 for each in fits) <= 1


def test_ordered_classes_that_overlap_are_not_taken_for_confusions():
    X = rng(0).normal(size=(2000, 4))
    y = np.digitize(X[:, 0] + X[:, 1] + 1.4 * rng(1).normal(size=2000), [-3, -0.5, 1.5, 3.5])
    assert np.mean(ESPLClassifier().fit(X, y).mislabel_proba_ > 0.9) < 0.005


def test_a_row_that_looks_like_no_class_in_particular_is_doubted_less():
    y = np.arange(800) % 100
    X = 0.6 * rng(0).normal(size=(100, 30))[y] + rng(1).normal(size=(800, 30))
    assert len(find_label_issues(X, y)["row"]) < 0.2 * len(y)


def test_near_copies_are_found_in_sparse_text():
    y, topics = np.arange(200) % 2, rng(0).dirichlet(np.full(1500, 0.02), 2)
    counts = np.array([rng(row).multinomial(80, topics[c]) for row, c in enumerate(y)]).repeat(3, 0)
    counts[np.arange(600), rng(1).integers(1500, size=600)] += 1
    given = flip_labels(y, 0.2).repeat(3)
    assert min(recall_and_precision(sp.csr_array(counts), given, y.repeat(3))) > 0.9


def test_small_tight_classes_are_not_taken_for_copies():
    y = np.arange(300) % 30
    X = rng(0).normal(size=(30, 10))[y] + 0.03 * rng(1).normal(size=(300, 10))
    assert min(recall_and_precision(X, flip_labels(y, 0.05), y)) > 0.95


def test_a_group_that_shares_a_mistake_is_held_out_whole():
    y, groups = np.arange(120) % 2, np.arange(120).repeat(8)
    X = (rng(1).normal(size=(120, 8)) + 1.4 * y[:, None])[groups] + 0.6 * rng(2).normal(
        size=(960, 8)
    )
    given, names = flip_labels(y, 0.15)[groups], [f"subject {each}" for each in groups]
    with_groups = recall_and_precision(X, given, y[groups], groups=names)[0]
    assert with_groups > max(0.7, recall_and_precision(X, given, y[groups])[0] + 0.1)


@pytest.mark.parametrize(
    ("groups", "cause"),
    [([1, 2], "groups has 2"), ([7] * 178, "only one group"), ([1, "a"] * 89, "groups mixes")],
)
def test_bad_groups_are_named(groups, cause):
    with pytest.raises(ValueError, match=cause):
        ESPLClassifier().fit(*WINE, groups=groups)


@pytest.mark.parametrize("n_copies", [7, 8, 9, 40])
def test_discrete_rows_are_judged_one_by_one_at_any_count(n_copies):
    X = np.tile(np.indices((2, 2, 2, 2)).reshape(4, -1).T, (n_copies, 1))
    y = X[:, :2].sum(axis=1) % 2
    assert min(recall_and_precision(X, flip_labels(y, 0.1), y)) > 0.9


@pytest.mark.parametrize("rows", [[3], [3, 20], [3, 20, 41]], ids=len)
def test_a_tiny_class_is_listed_only_if_it_lies_inside_another(rows):
    y = np.array(["north", "south", "west"], dtype=object)[WINE[1]]
    y[rows] = "North "
    issues = find_label_issues(WINE[0], y)
    assert set(rows) <= set(issues["row"][issues["suggested_label"] == "north"])
    apart = WINE[0].copy()
    apart[rows] += 20 * WINE[0].std(axis=0)
    assert not set(rows) & set(find_label_issues(apart, y)["row"])


def test_few_rows_of_many_columns_do_not_collapse_to_one_class():
    y, new = np.repeat([0, 1], [40, 20]), np.arange(200) % 2
    X, X_new = (
        rng(len(t)).normal(size=(len(t), 2000)) + np.outer(t, np.arange(2000) < 50)
        for t in (y, new)
    )
    assert ESPLClassifier().fit(X, y).score(X_new, new) > 0.85


@pytest.mark.parametrize("kind", [SPLClassifier, ESPLClassifier])
@pytest.mark.parametrize(
    ("gap", "marker"), [(None, None), (np.nan, None), (pd.NA, None), ("?", "?")]
)
def test_a_row_with_no_label_equals_a_removed_row(kind, gap, marker):
    (X, y), hidden = WINE, np.arange(178) % 4 == 0
    names = np.array(["a", "b", "c"], dtype=object)[y]
    model = kind(unlabeled=marker).fit(X, np.where(hidden, gap, names))
    assert_array_equal(
        model.decision_function(X), kind().fit(X[~hidden], names[~hidden]).decision_function(X)
    )
    assert model.score(X, np.where(hidden, gap, names)) == model.score(X[~hidden], names[~hidden])
    if kind is ESPLClassifier:
        assert not model.mislabel_proba_[hidden].any()
        assert np.mean(model.suggested_labels_[hidden] == names[hidden]) > 0.9


def test_minus_one_beside_zero_must_be_explained():
    X, y = WINE[0], np.where(np.arange(178) % 4, WINE[1], -1)
    with pytest.raises(ValueError, match="unlabeled=-1"):
        find_label_issues(X, y)
    assert set(find_label_issues(X, y, threshold=0, unlabeled=-1)["given_label"]) == {0, 1, 2}
    assert len(find_label_issues(X, WINE[1] - 1, threshold=0, unlabeled=None)["row"]) == 178
    assert len(find_label_issues(X, 2 * (WINE[1] > 0) - 1, threshold=0)["row"]) == 178


def test_a_pandas_frames_index_names_the_suspects():
    frame = pd.DataFrame(WINE[0], index=[f"cask {row}" for row in range(178)])
    issues = find_label_issues(frame, flip_labels(WINE[1], 0.1))
    assert len(issues["row"])
    assert list(issues["index"]) == [f"cask {row}" for row in issues["row"]]


def test_the_default_list_has_the_best_expected_f1_and_a_threshold_is_kept():
    proba = rng(0).beta(0.2, 0.2, 300)
    lists = [np.flatnonzero(proba >= each) for each in proba[proba >= 0.35]]
    best = max(lists, key=lambda rows: 2 * proba[rows].sum() / (len(rows) + proba.sum()))
    assert sorted(worst_first(proba, None)) == best.tolist()
    assert sorted(worst_first(proba, 0.1)) == np.flatnonzero(proba >= 0.1).tolist()
    assert not len(worst_first(proba / 3, None))


class TestOwnProbabilities:
    X, y = blobs(600, n_classes=3, separation=3.5)
    given = flip_labels(y, 0.2)
    proba = cross_val_predict(LogisticRegression(), X, given, method="predict_proba")

    def test_they_judge_alone(self):
        assert min(recall_and_precision(None, self.given, self.y, pred_probs=self.proba)) > 0.9

    def test_they_count_beside_features_that_say_nothing(self):
        noise = rng(0).normal(size=self.X.shape)
        assert min(recall_and_precision(noise, self.given, self.y, pred_probs=self.proba)) > 0.9

    @pytest.mark.filterwarnings(AT_CHANCE, "ignore:The columns of pred_probs")
    def test_useless_ones_do_no_harm_and_alone_claim_nothing(self):
        useless = rng(0).permutation(self.proba)
        assert min(recall_and_precision(self.X, self.given, self.y, pred_probs=useless)) > 0.9
        assert not len(find_label_issues(None, self.given, pred_probs=useless)["row"])

    def test_columns_in_the_wrong_order_draw_a_warning(self):
        with pytest.warns(UserWarning, match=r"those of \[1, 0, 2\]"):
            find_label_issues(None, self.given, pred_probs=self.proba[:, [1, 0, 2]])

    def test_numbers_name_their_classes_whatever_their_type(self):
        given = np.where(np.arange(600) > 0, self.given, np.nan)
        frame = pd.DataFrame(self.proba)[[2, 0, 1]]
        assert min(recall_and_precision(None, given, self.y, pred_probs=frame)) > 0.9

    def test_a_frames_columns_are_matched_to_the_classes_by_name(self):
        names = np.array(["ant", "bee", "cat"])
        frame = pd.DataFrame(self.proba, columns=names)[["cat", "ant", "bee"]]
        by_name, by_place = (
            find_label_issues(None, names[self.given], pred_probs=each)
            for each in (frame, self.proba)
        )
        assert_array_equal(by_name["row"], by_place["row"])
        with pytest.raises(ValueError, match=r"no column for the classes \['cat'\]"):
            find_label_issues(
                None, names[self.given], pred_probs=frame.rename(columns={"cat": "Cat"})
            )

    @pytest.mark.parametrize(
        ("change", "cause"),
        [
            (lambda proba: proba[1:], r"shape \(599, 3\)"),
            (lambda proba: proba[:, :2], r"a column for each of \[0, 1, 2\]"),
            (np.log, "take the softmax"),
            (lambda proba: proba / 2, "sum to 1, but row 0"),
            (lambda proba: np.where(np.arange(600)[:, None] == 7, np.nan, proba), "row 7"),
            (lambda _: None, "pass pred_probs"),
        ],
    )
    def test_bad_ones_are_named(self, change, cause):
        with pytest.raises(ValueError, match=cause):
            find_label_issues(None, self.given, pred_probs=change(self.proba))
