"""The forms that labels, rows and answers come in, and the refusal of the others."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from splkit import Review
from tests.review.worlds import blobs, pets, state, work


def test_a_pandas_frame_names_its_rows_and_its_label_column():
    frame, truth = pets()
    review = Review(frame, "kind")
    rows = work(review, truth, 1)
    assert (frame.loc[rows, "kind"] != truth[rows]).mean() > 0.8
    table = review.suspects(5)
    assert table["given_label"].tolist() == frame.loc[table["row"], "kind"].tolist()
    assert table["probability"].is_monotonic_decreasing
    for label, similar in zip(table["suggested_label"], table["similar_rows"], strict=True):
        carried = frame["kind"].mask(review.is_final, truth)
        assert carried[similar].tolist() == [label] * 3
    assert "kind" not in review.model.column_types_
    assert review.model.score(frame, truth) > 0.95


def test_the_similar_rows_are_the_nearest():
    X = np.append(np.linspace(0, 1, 40), np.linspace(3, 4, 40))[:, None]
    y = np.repeat([0, 1], 40)
    X[60], y[60] = X[10] + 0.001, 1
    table = Review(X, y).suspects(1)
    assert (table["row"][0], table["similar_rows"][0]) == (60, [10, 11, 9])


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_tables_come_back_in_the_callers_kind_of_frame(convert):
    frame, truth = pets()
    frame = frame.reset_index(drop=True)
    review, usual = Review(own := convert(frame), "kind"), Review(frame, "kind")
    assert review.ask().tolist() == usual.ask().tolist()
    review.tell([0, 1], [truth.iloc[0], None], 7)
    review.tell([2], [truth.iloc[2]])
    tables = review.suspects(), review.suspects(0), review.confusions, review.annotators
    assert {type(each) for each in (*tables, review.answers, review.history())} == {type(own)}


def test_a_series_in_another_order_is_matched_by_its_index():
    frame, truth = pets()
    X, y = frame.drop(columns="kind"), frame["kind"]
    review = Review(X, y[::-1])
    assert state(review) == state(Review(frame, "kind"))
    rows = review.ask()
    review.tell(rows, truth[rows].sort_values())
    assert review.answers["answer"].tolist() == truth[rows].tolist()


@pytest.mark.parametrize(
    ("rows", "answers", "annotator", "message"),
    [
        (["pet 1", "pet 999"], ["cat", "cat"], None, "no row 'pet 999'.*index"),
        ([0], ["cat"], None, "no row 0"),
        (["pet 1", "pet 2"], ["cat"], None, "2 rows but 1 answers"),
        (["pet 1", "pet 1"], ["cat", "dog"], None, "two different answers"),
        (["pet 1"], [3], None, "cannot be classes beside"),
        (["pet 1"], [["cat", "dog"]], None, "1d array"),
        ([True, False], ["cat", "dog"], None, "not a mask"),
        ({"pet 1", "pet 2"}, ["cat", "dog"], None, "same order"),
        (["pet 1"], ["cat"], ["ann"], "annotator must be"),
    ],
)
def test_a_refused_answer_changes_nothing(rows, answers, annotator, message):
    review = Review(pets(60)[0], "kind")
    before = state(review)
    with pytest.raises((ValueError, TypeError), match=message):
        review.tell(rows, answers, annotator)
    assert state(review) == before


@pytest.mark.parametrize("row", [-1, 40, 1.5, "3", None])
def test_a_position_must_be_one(row):
    with pytest.raises(ValueError, match="from 0 to 39"):
        Review(*blobs(40)).tell([row], [0])


def test_a_corrected_answer_leaves_no_trace_of_its_typo():
    frame, _ = pets()
    review, clean = Review(frame, "kind"), Review(frame, "kind")
    review.tell("pet 3", "cta")
    assert review.classes.tolist() == ["cat", "cta", "dog"]
    assert review.labels[3] == "cta"
    review.tell("pet 3", "cat")
    clean.tell("pet 3", "cat")
    assert review.classes.tolist() == ["cat", "dog"]
    assert (review.proba == clean.proba).all()
    assert review.answers["answer"].tolist() == ["cta", "cat"]


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, ""])
def test_a_gap_passes_a_row_and_removes_no_answer(gap):
    review = Review(pets(60)[0], "kind")
    review.tell("pet 3", "cat")
    before = review.proba
    review.tell(["pet 3", "pet 4"], [gap, gap])
    assert (review.proba == before).all()
    assert "pet 4" not in review.ask(60)


def test_a_sheet_of_answers_is_read_line_by_line():
    X, truth = blobs(40)
    review = Review(pd.DataFrame(X))
    sheet = pd.DataFrame({"row": (rows := review.ask(40)), "answer": truth[rows]})
    with pytest.raises(ValueError, match="pair them by position"):
        review.tell(rows, sheet["answer"])
    with pytest.raises(ValueError, match="pair them by position"):
        Review(pd.DataFrame(X).sort_values(0), pd.Series(truth))
    review.tell(sheet["row"], sheet["answer"])
    assert (review.labels == truth).all()


def test_annotators_and_groups_may_be_columns():
    frame = pets(60)[0]
    frame = frame.assign(other=frame["kind"].where(np.arange(60) % 2 == 0), home=np.arange(60) // 2)
    named = Review(frame, ["kind", "other"], groups="home")
    apart = Review(frame.iloc[:, :3], frame[["kind", "other"]], groups=frame["home"])
    assert state(named) == state(apart)


def test_an_answer_of_minus_one_must_be_explained():
    X, truth = blobs(40)
    with pytest.raises(ValueError, match="unlabeled=-1"):
        Review(X, truth).tell([0], [-1])


def test_labels_that_could_not_be_saved_are_refused_at_the_start():
    X, _ = blobs(40)
    with pytest.raises(TypeError, match=r"astype\(str\)"):
        Review(X, pd.cut(X[:, 0], 2))


@pytest.mark.parametrize("n_rows", [2, 30])
def test_a_review_is_usable_before_it_has_two_classes(n_rows):
    review = Review(blobs(n_rows)[0])
    assert review.labels.tolist() == [None] * n_rows
    for _ in range(2):
        assert np.isnan([review.accuracy.value, review.noise_rate.value]).all()
        assert not len(review.suspects(5)["row"])
        assert "not known" in repr(review)
        with pytest.raises(ValueError, match="more than one class"):
            _ = review.model
        review.tell(review.ask(1), ["a"] * len(review.ask(1)), "ann")
    assert review.labels.tolist() == ["a"] * n_rows


def test_declared_classes_exist_without_labels():
    X, truth = blobs()
    review = Review(X, classes=[5, 0, 1, 2])
    assert (review.proba == 0.25).all()
    work(review, truth, 2, annotator="ann")
    assert review.model.classes_.tolist() == [0, 1, 2, 5]
    assert review.proba[:, 3].mean() < 0.05


def test_later_changes_to_the_callers_arrays_do_not_reach_the_review():
    X, truth = blobs(60)
    review = Review(X, truth)
    before = review.model.predict_proba(X)
    rows, X[:], review.proba[:], review.classes[:] = X.copy(), 0, 0, 0
    revived = pickle.loads(pickle.dumps(review))
    assert (revived.model.predict_proba(rows) == before).all()
    assert state(revived) == state(review)


def test_bad_arguments_are_refused_with_the_mend():
    frame, _ = pets(40)
    X, truth = blobs(40)
    for arguments, options, message in [
        ((frame.iloc[[0, 1, 1]], "kind"), {}, "reset_index"),
        ((frame, "knid"), {}, "no column of that name"),
        ((X, truth[1:]), {}, "40 rows but y has 39"),
        ((X, X[:, 0]), {}, "continuous"),
        ((X, truth - 1), {}, "unlabeled=-1"),
        ((X, np.full(40, -1)), {}, "unlabeled=-1"),
        ((X, truth), {"classes": ["a"]}, "one type"),
        ((X[:1],), {}, "one sample"),
        ((X, np.eye(3)[truth]), {}, "one-hot"),
        ((None, truth), {}, "pass pred_probs"),
        ((X,), {"pred_probs": np.full((40, 2), 0.5)}, "Pass classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            Review(*arguments, **options)
    assert Review(X, truth - 1, unlabeled=None).classes.tolist() == [-1, 0, 1]
    assert Review(X, truth - 1, unlabeled=-1).classes.tolist() == [0, 1]


def test_users_text_stays_text_in_the_summaries():
    frame, _ = pets()
    hostile = "<img src=x onerror=alert(1)>\x1b[2J"
    frame.index = frame.index + hostile
    review = Review(frame.drop(columns="kind"), frame["kind"] + hostile)
    review.tell(frame.index[:5], frame["kind"][:5] + hostile, hostile)
    page = review._repr_html_()
    assert "<img" not in page
    assert page.count("&lt;img") > 15
    assert "\x1b" not in repr(review)
    assert {"Worst suspects", "Least accurate annotators"} <= set(repr(review).splitlines())


def test_progress_is_shown_only_when_asked_for(capsys):
    Review(*blobs(40))
    assert not capsys.readouterr().out
    Review(*blobs(40), verbose=True)
    assert "kernel features" in capsys.readouterr().out


def test_what_a_spreadsheet_does_to_answers_is_named_and_nothing_is_recorded():
    frame, _ = pets()
    review, rows = Review(frame, "kind"), frame.index[:2]
    for answers in (["Dog", "cat"], ["dog ", "cat"], [" ", "cat"], ["fox", "Fox"]):
        with pytest.raises(ValueError, match="only in letter case or spaces"):
            review.tell(rows, answers)
    with pytest.raises(TypeError, match="answers is a table"):
        review.tell(rows, frame.loc[rows, ["kind"]])
    assert not len(review.answers)
    review.tell(rows[:1], ["Fox"])
    review.tell(rows[:1], ["fox"])  # A correction leaves only one spelling.
    assert review.classes.tolist() == ["cat", "dog", "fox"]


def test_labels_that_are_still_a_column_of_x_are_refused():
    frame, _ = pets()
    with pytest.raises(ValueError, match="X holds the labels"):
        Review(frame, frame["kind"])
