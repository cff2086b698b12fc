"""The fast parts of a review, beside slow and plain versions of them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator

from splkit._estimator.progress import Progress
from splkit._jit.threads import Team
from splkit.data.labels import Votes
from splkit.members.base import Targets
from splkit.members.smoothing import Smoother
from splkit.review import ReviewClassifier, choosing
from splkit.review.corrections import corrected
from splkit.review.inputs import first_ledger
from splkit.review.members import prepare
from tests.review.worlds import blobs


def squared(first, second):
    return ((first[:, None] - second) ** 2).sum(axis=2)


@pytest.mark.parametrize("seed", range(5))
def test_herding_picks_what_recomputing_every_gain_would(seed):
    random = np.random.default_rng(seed)
    points, need = random.normal(size=(70, 3)) / 2.5, random.random(60)
    covered = choosing.coverage(points[:45], points, np.arange(60, 70))
    picks = []
    for _ in range(12):
        answered = points[[*picks, *range(60, 70)]]
        before = np.exp(-choosing._COVERING * squared(points[:45], answered).min(axis=1))
        after = np.exp(-choosing._COVERING * squared(points[:60], points[:45]))
        fresh = 1 - 0.999 * np.exp(-choosing._ALIKE * squared(points[:60], points[picks]))
        worth = need * fresh.prod(axis=1) + np.maximum(after - before, 0) @ need[:45]
        worth[picks] = -1
        picks.append(worth.argmax())
    assert choosing.herd(points[:60], need, covered, 12) == picks


def test_the_smoother_averages_over_the_nearest_landmarks():
    landmarks, points = np.split(np.random.default_rng(0).normal(size=(230, 4)), [200])

    def blend(rows, smoothed):
        return 0.3 * rows + 0.7 * smoothed[squared(rows, landmarks).argsort()[:, :10]].mean(axis=1)

    smoothed = blend(landmarks, blend(landmarks, blend(landmarks, landmarks)))
    assert np.allclose(Smoother(landmarks)(points, Team()), blend(points, smoothed))


def test_a_members_function_gives_the_scores_of_its_kept_features():
    X, truth = blobs(120)
    for member in prepare(X, None, None, Progress(), Team()).members:
        for rows in (np.arange(60), np.arange(0, 120, 2)):
            fit = member.fit(Targets.of(Votes.pooled(rows, truth[rows], 3)), Team())
            others = np.setdiff1d(np.arange(120), rows)
            assert np.allclose(fit.function(X[others], Team()), fit.scores[others], atol=2e-3)


def test_a_checked_rows_correction_does_not_see_its_own_answer(monkeypatch):
    monkeypatch.setattr("splkit.review.corrections._SCALES", [1.0])
    random, rows = np.random.default_rng(0), np.arange(30)
    belief, features = random.dirichlet([1, 1, 1], 30), random.normal(size=(30, 5)) / 2
    lead, known = random.integers(3, size=(2, 30))
    found = corrected(belief, lead, known, rows, features, rows)
    other = corrected(belief, lead, (known + (rows == 0)) % 3, rows, features, rows)
    assert (found[0] == other[0]).all()
    assert not np.allclose(found[1], other[1])


def test_checks_in_one_class_temper_the_doubt_of_the_others():
    rows, lead = np.arange(90), np.arange(90) % 3
    belief = 0.3 + 0.1 * (lead[:, None] == np.arange(3))
    # Without features, only a slope that the classes share can reach those that have no check.
    found = corrected(belief, lead, np.where(lead == 0, 0, -1), rows, np.empty((90, 0)), rows)
    assert (found[lead == 1, 1] > 1.5 * found[lead == 1, 2]).all()


ENTRIES = st.tuples(
    st.integers(0, 3), st.sampled_from(["b", "ab", "c", None]), st.sampled_from([None, "x", 0])
)


@given(st.lists(ENTRIES, max_size=12))
def test_the_ledger_stands_as_a_dict_of_the_last_answers_would(entries):
    ledger, last = first_ledger([["b"], [None], [None], [None]], 4, None, None), {(0, 0): "b"}
    for row, answer, annotator in entries:
        answered = np.array([answer is not None])
        ledger = ledger.told(np.array([row]), np.array([answer]), answered, annotator)
        last[row, annotator] = answer or last.get((row, annotator))
    classes, _, votes, final = ledger.standing
    found = {
        (row, ledger.annotators[by]): classes[code] for row, by, code in zip(*votes, strict=True)
    }
    found |= {(row, None): classes[code] for row, code in enumerate(final) if code >= 0}
    assert found == {key: answer for key, answer in last.items() if answer}
    assert classes.tolist() == sorted({"b", *found.values()})


def test_the_classifier_alone_learns_from_votes():
    X, truth = blobs()
    votes = np.where(np.random.default_rng(0).random((300, 3)) < 0.3, truth[:, None], -1)
    assert ReviewClassifier(unlabeled=-1).fit(X, votes).score(X, truth) > 0.97


@pytest.mark.filterwarnings("ignore")
def test_the_classifier_passes_scikit_learns_checks():
    expected = {"check_supervised_y_2d": "A column of labels is one annotator's, and no mistake."}
    check_estimator(ReviewClassifier(), expected_failed_checks=expected)
