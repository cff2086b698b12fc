import numpy as np
import pytest
from numpy.testing import assert_array_equal

from splkit.datasets import flip_labels, read_keel, read_keel_folds

CLEAN = """\
@relation shop
@attribute size real [0.0, 9.0]
@attribute colour {red, dark blue}
@attribute kind {cheap, dear}
@inputs size, colour
@outputs kind
@data
1.5, red, cheap
?, dark blue, dear
8.0E-1, ?, cheap
"""
X = [[1.5, 1, 0], [np.nan, 0, 1], [0.8, np.nan, np.nan]]

SPELLINGS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "blank rows and comments": "% note\n# note\n" + CLEAN.replace("\n", " \n\n") + ",,\n% end",
    "keywords in capitals": CLEAN.replace("@attribute", "@ATTRIBUTE")
    .replace("@data", "@Data")
    .replace("real", "REAL"),
    "values in capitals": CLEAN.replace("1.5, red, cheap", "1.5, Red, CHEAP"),
    "no spaces": CLEAN.replace(" [", "[").replace(" {", "{").replace(", ", ","),
    "tabs": CLEAN.replace("@attribute ", "@attribute\t").replace(", ", ",\t"),
    "single quotes": CLEAN.replace("size", "'size'").replace("dark blue", "'dark blue'"),
    "double quotes": CLEAN.replace("size", '"size"').replace("dark blue", '"dark blue"'),
    "singular keywords": CLEAN.replace("@inputs", "@input").replace("@outputs", "@output"),
    "no outputs": CLEAN.replace("@outputs kind\n", ""),
    "no roles": CLEAN.replace("@inputs size, colour\n@outputs kind\n", ""),
    "repeats": CLEAN.replace("size, colour", "size, colour, size").replace("{red", "{red, red"),
    "null": CLEAN.replace("?", "<null>"),
    "spare commas": CLEAN.replace("size, colour", "size,, colour,")
    .replace("@outputs kind", "@outputs kind ,")
    .replace("blue}", "blue, }"),
    "classes not listed": CLEAN.replace(" {cheap, dear}", ""),
    "an empty list of classes": CLEAN.replace("{cheap, dear}", "{}"),
}


@pytest.fixture
def write(tmp_path):
    def write(text, name="shop.dat"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_reads_like_the_clean_file(write, text):
    data = read_keel(write(text))
    assert_array_equal(data.X, X)
    assert data.y.tolist() == ["cheap", "dear", "cheap"]
    assert data.feature_names == ["size", "colour=red", "colour=dark blue"]


def test_flips_follow_a_confusion_matrix():
    y, confusion = np.arange(9000) % 3, np.array([[1, 0, 0], [0.3, 0.7, 0], [0.1, 0.3, 0.6]])
    counts = np.bincount(3 * y + flip_labels(y, confusion), minlength=9).reshape(3, 3)
    np.testing.assert_allclose(counts / 3000, confusion, atol=0.015)
    assert not counts[confusion == 0].any()
    for bad, cause in ((confusion[:2], "shape"), (confusion.T, "sum to 1")):
        with pytest.raises(ValueError, match=cause):
            flip_labels(y, bad)


def test_unlabelled_rows_have_none(write):
    data = read_keel(
        write(CLEAN.replace("red, cheap", "red, unlabeled").replace("?, cheap", "?, ?"))
    )
    assert data.y.tolist() == [None, "dear", None]


def test_the_output_may_be_numeric_or_absent(write):
    roles = "@inputs size, colour\n@outputs kind"
    assert_array_equal(
        read_keel(write(CLEAN.replace(roles, "@outputs size"))).y, [1.5, np.nan, 0.8]
    )
    assert read_keel(write(CLEAN.replace(roles, "@inputs size, colour, kind"))).y is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.5, red", "1,5, red", "line 8: expected 3 comma-separated values; got 4"),
        ("1.5", "big", "line 8: attribute 'size' needs a number; got 'big'"),
        ("1.5", "1e999", "line 8: attribute 'size' needs a number"),
        ("1.5", "1_5", "line 8: attribute 'size' needs a number"),
        ("?, dark blue", "?, green", "line 9: attribute 'colour' takes one of"),
        ("size real", "size complex", "line 2: expected a name"),
        ("@attribute kind", "@attribute size", "line 4: attribute 'size' is declared twice"),
        ("@outputs kind", "@outputs sort", "line 6: @outputs takes one of"),
        (
            "@outputs kind",
            "@outputs kind, size",
            "line 7: expected some inputs and at most one output",
        ),
        ("@data\n", "", "line 7: expected @relation"),
        (CLEAN, "", "line 1: the file ends before"),
    ],
)
def test_an_error_names_the_file_and_line(write, old, new, message):
    with pytest.raises(ValueError, match=f"shop.dat, {message}"):
        read_keel(write(CLEAN.replace(old, new)))


def test_another_encoding_is_refused_by_name(tmp_path):
    (path := tmp_path / "shop.dat").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(ValueError, match=r"shop\.dat is not UTF-8"):
        read_keel(path)


def test_folds_come_in_numeric_order(write, tmp_path):
    for fold in range(1, 12):
        write(CLEAN.replace("1.5", str(fold)), f"shop-10-{fold}tra.dat")
        write(CLEAN.replace("1.5", str(-fold)), f"shop-10-{fold}TST.DAT")
    firsts = [(fold.X_train[0, 0], fold.X_test[0, 0]) for fold in read_keel_folds(tmp_path)]
    assert firsts == [(fold, -fold) for fold in range(1, 12)]
    for path in tmp_path.glob("shop-10-3*"):
        path.unlink()
    with pytest.raises(ValueError, match="of fold 3"):
        read_keel_folds(tmp_path)


def test_a_folder_that_is_not_a_series_of_pairs_is_refused(write, tmp_path):
    with pytest.raises(ValueError, match="no series"):
        read_keel_folds(tmp_path)
    write(CLEAN, "shop-5-1tra.dat")
    with pytest.raises(ValueError, match="tst file of fold 1"):
        read_keel_folds(tmp_path)
    write(CLEAN.replace("size", "mass"), "shop-5-1tst.dat")
    with pytest.raises(ValueError, match="different attributes"):
        read_keel_folds(tmp_path)


def test_one_of_several_series_is_chosen_by_name(write, tmp_path):
    sizes = {"shop-1": 1, "shop-10": 2, "Shop-10dobscv": 3}
    for series, size in sizes.items():
        for end in ("1tra", "1tst", "2tra", "2tst"):
            write(CLEAN.replace("1.5", str(size)), f"{series}-{end}.dat")
    write(CLEAN, "shop-incomplete-3tra.dat")
    for series, size in sizes.items():
        assert [fold.X_test[0, 0] for fold in read_keel_folds(tmp_path, series=series)] == [
            size
        ] * 2
    for series in (None, "shop"):
        with pytest.raises(ValueError, match=r"series.* one of \[.*'shop-10dobscv'"):
            read_keel_folds(tmp_path, series=series)


def test_values_that_are_not_listed_get_the_same_columns_in_both_files_of_a_fold(write, tmp_path):
    text = CLEAN.replace(" {red, dark blue}", "")
    names = read_keel(write(text, "shop-1tra.dat")).feature_names
    assert names == ["size", "colour=dark blue", "colour=red"]
    write(text.replace("red", "green"), "shop-1tst.dat")
    (fold,) = read_keel_folds(tmp_path)
    assert_array_equal(fold.X_train[:, 1:], [[0, 0, 1], [1, 0, 0], [np.nan] * 3])
    assert_array_equal(fold.X_test[:, 1:], [[0, 1, 0], [1, 0, 0], [np.nan] * 3])


@pytest.mark.parametrize("old", ["size real", "@relation", "@outputs kind", "1.5", "1.5, red"])
def test_an_error_stays_short_however_long_the_line(write, old):
    text = CLEAN.replace(old, old + "x" * 5000).replace("{red", "{red, " + "y" * 5000)
    with pytest.raises(ValueError, match=r"(?s)\A.{,999}\Z"):
        read_keel(write(text))


def test_flips_hit_the_asked_share_of_each_class():
    y = np.repeat(["a", "b", "c"], [100, 50, 10])
    for rate, expected in ((0.2, [20, 10, 2]), ({"b": 0.5}, [0, 25, 0])):
        flipped = flip_labels(y, rate)
        assert [np.sum((flipped != y) & (y == label)) for label in "abc"] == expected
        assert_array_equal(flipped, flip_labels(y, rate))
    assert set(flip_labels(y, 1)[y == "a"]) == {"b", "c"}
    assert (flip_labels(y, 0.2, random_state=1) != flip_labels(y, 0.2)).any()


def test_many_small_classes_still_get_their_flips():
    y = np.repeat(np.arange(50), 5)
    assert np.sum(flip_labels(y, 0.1) != y) == 25


@pytest.mark.parametrize(("rate", "cause"), [(20, "from 0 to 1"), ({2: 0.1}, "not among")])
def test_a_bad_rate_is_named(rate, cause):
    with pytest.raises(ValueError, match=cause):
        flip_labels([0, 1], rate)
