"""The MKDPD paper's protocols, as far as public copies of its data allow, in % of errors."""

import argparse
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bench import data
from bench.harness import Row, main, timed
from bench.hidden_labels import draws, error, keep_labels, moons
from splkit.semi_supervised import LapRLSClassifier, MKDPDClassifier

MODELS = {
    "LapRLS": functools.partial(LapRLSClassifier, metric="euclidean"),
    "paper": MKDPDClassifier.paper,
    "default": MKDPDClassifier,
}
DRAWS = 10


class Split(NamedTuple):
    """Training rows, and new rows if the protocol has any."""

    X: np.ndarray
    y: np.ndarray
    X_new: np.ndarray
    y_new: np.ndarray

    def of_classes(self, classes: Iterable[int]) -> "Split":
        old, new = np.isin(self.y, classes), np.isin(self.y_new, classes)
        return Split(self.X[old], self.y[old], self.X_new[new], self.y_new[new])

    def pairs(self) -> Iterator["Split"]:
        return map(self.of_classes, itertools.combinations(np.unique(self.y), 2))


def split(X: np.ndarray, y: np.ndarray, training: np.ndarray) -> Split:
    return Split(X[training].astype(float), y[training], X[~training].astype(float), y[~training])


def first_of_each(y: np.ndarray, count: int) -> np.ndarray:
    """Mark the first rows of each class."""
    return np.cumsum(y[:, None] == np.unique(y), axis=0)[y[:, None] == np.unique(y)] <= count


def archives(options: argparse.Namespace, *names: str) -> Iterator[tuple[str, dict]]:
    """Yield the sets of these names, with labels that are never -1."""
    for name, arrays in data.archives(options, "ssl"):
        if name in names:
            yield name, arrays | {"y": np.unique(arrays["y"], return_inverse=True)[1]}


def compare(label: str, trials: Iterable[tuple[Split, list[np.ndarray]]]) -> Row:
    """Return each model's mean error on the unlabelled rows, and on the new ones."""
    errors = {f"{name}{rows}": [] for rows in ("", " new") for name in MODELS}
    for (X, y, X_new, y_new), partials in trials:
        for name, make in MODELS.items():
            model = make().fit(X, partials[0])
            for partial in partials:
                errors[name].append(error(model.relabel(partial).transduction_, y, partial))
                if len(y_new):
                    errors[f"{name} new"].append(error(model.predict(X_new), y_new))
    return {"protocol": label} | {
        name: float(np.mean(values)) if values else None for name, values in errors.items()
    }


def at_rate(splits: Iterable[Split], per_class: int, repeats: int = DRAWS) -> Iterator[tuple]:
    return ((each, draws(each.y, [per_class], repeats)) for each in splits)


def moon_splits(options: argparse.Namespace, count: int) -> Iterator[Split]:
    """Draw 100 training rows from each moon, and leave the rest as new."""
    stored = (arrays for _, arrays in archives(options, "two_moons"))
    arrays = next(stored, None) or dict(zip("Xy", moons(400), strict=True))
    for seed in range(count):
        yield split(arrays["X"], arrays["y"], keep_labels(arrays["y"], 100, seed) >= 0)


def digit_splits(options: argparse.Namespace) -> Iterator[tuple[str, Split]]:
    """Train on 400 rows of each digit. New rows are the test set if one is marked, or the rest."""
    for name, arrays in archives(options, "usps", "mnist", "digits"):
        X, y = arrays["X"], arrays["y"]
        test = arrays.get("test", np.zeros(len(y))).astype(bool)
        training = np.zeros(len(y), bool)
        training[~test] = first_of_each(y[~test], 100 if name == "digits" else 400)
        used = training | (test if test.any() else True)
        yield name, split(X[used], y[used], training[used])


def two_moons(options: argparse.Namespace) -> Iterable[Row]:
    """One label on each moon, over 30 draws of the training rows."""
    yield compare("two moons", at_rate(moon_splits(options, 30), 1, 1))


def digits(options: argparse.Namespace) -> Iterable[Row]:
    """The 45 pairs at one label each (three draws, to save time), and all ten classes."""
    for name, whole in digit_splits(options):
        yield compare(f"{name} 45 pairs", at_rate(whole.pairs(), 1, 3))
        for per_class in (1, 3, 5):
            yield compare(f"{name} 10 classes, {per_class}", at_rate([whole], per_class))


def isolet(options: argparse.Namespace) -> Iterable[Row]:
    """Whole speakers are labelled. ISOLET5, the paper's new rows, is not among the data."""
    for _, arrays in archives(options, "isolet1"):
        X, y, speaker = arrays["X"], arrays["y"], arrays["speaker"]
        speakers, random = np.unique(speaker), np.random.default_rng(0)
        halves = split(X, y // 13, np.ones(len(y), bool))
        partials = [np.where(speaker == each, halves.y, -1) for each in speakers]
        yield compare("A-M or N-Z, 1 speaker", [(halves, partials)])
        for count in (1, 3, 5):
            chosen = (random.choice(speakers, count, replace=False) for _ in range(DRAWS))
            partials = [np.where(np.isin(speaker, each), y, -1) for each in chosen]
            yield compare(f"26 letters, {count} speakers", [(halves._replace(y=y), partials)])


def faces(options: argparse.Namespace) -> Iterable[Row]:
    """The first eight people, with half of the images new: the 28 pairs, and all eight."""
    for name, arrays in archives(options, "yaleb", "pie"):
        X, y = arrays["X"][arrays["y"] < 8], arrays["y"][arrays["y"] < 8]
        whole = split(X, y, keep_labels(y, np.bincount(y).min() // 2) >= 0)
        for per_class in (3, 7):
            yield compare(f"{name} 28 pairs, {per_class}", at_rate(whole.pairs(), per_class))
            yield compare(f"{name} 8 people, {per_class}", at_rate([whole], per_class))


def new_rows(options: argparse.Namespace) -> Iterable[Row]:
    """The three ways to label new rows, and their milliseconds. Digits have 3 labels each."""
    problems = {"two moons": list(at_rate(moon_splits(options, 30), 1, 1))}
    problems |= {name: list(at_rate([whole], 3, 3)) for name, whole in digit_splits(options)}
    for (label, trials), (name, make) in itertools.product(problems.items(), MODELS.items()):
        fits = [(make().fit(each.X, p), each) for each, partials in trials for p in partials]
        row: Row = {"protocol": f"{label}, {name}"}
        for way in ("unlearn", "semilearn", "relearn"):
            row[way] = row[f"{way} ms"] = None
            if (name, way) != ("LapRLS", "semilearn"):
                errors = []
                for model, each in fits:
                    predict = functools.partial(
                        model.set_params(out_of_sample=way).predict, each.X_new
                    )
                    errors.append(error(predict(), each.y_new))
                row[way], row[f"{way} ms"] = float(np.mean(errors)), 1e3 * timed(predict, runs=2)
        yield row


def warm_up() -> None:
    X, y = moons(1200)
    MKDPDClassifier().fit(X, keep_labels(y, 5)).predict(X)


if __name__ == "__main__":
    sections = (two_moons, digits, isolet, faces, new_rows)
    main(__doc__, {section.__name__: section for section in sections}, warm_up)
