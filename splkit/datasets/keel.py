"""Read the data sets of the KEEL repository."""

import contextlib
import csv
import math
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from splkit._estimator.messages import brief
from splkit._machine import require_memory
from splkit._typing import Labels, Matrix

_MISSING = {"?", "<null>", ""}
_NAME = r"""'[^']*'|"[^"]*"|[^\s{,]+"""
_ATTRIBUTE = re.compile(
    rf"({_NAME})\s*(?:\{{(.*)\}}|\s(real|integer|numeric)\s*(?:\[.*\])?)?", re.IGNORECASE
)
_FOLD_FILE = re.compile(r"(.*?)-?(\d+)(tra|tst)\.dat", re.IGNORECASE)


class KeelData(NamedTuple):
    """The contents of a KEEL file, as ``read_keel`` returns them.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_features)
        The inputs. A nominal attribute becomes a 0/1 column per value. Missing values are NaN.
    y : ndarray of shape (n_rows,) or None
        The output, as numbers or class names. A name that is missing or "unlabeled" is None. If
        the file has no output, ``y`` itself is None.
    feature_names : list of str
        The name of each column of ``X``.

    Examples
    --------
    >>> import numpy as np
    >>> from splkit.datasets import KeelData
    >>> X, y, names = KeelData(np.array([[1.5]]), np.array(["yes"]), ["size"])
    >>> names
    ['size']
    """

    X: Matrix
    y: Labels | None
    feature_names: list[str]


class Fold(NamedTuple):
    """One split into training and test rows. ``splkit.evaluation.compare`` takes a list of these.

    Attributes
    ----------
    X_train, X_test : array of shape (n_rows, n_features)
        The rows of each part.
    y_train, y_test : array of shape (n_rows,)
        Their labels.

    Examples
    --------
    >>> from splkit import SVC
    >>> from splkit.datasets import Fold
    >>> fold = Fold([[0], [1]], ["no", "yes"], [[0.9]], ["yes"])
    >>> SVC().fit(fold.X_train, fold.y_train).score(fold.X_test, fold.y_test)
    1.0
    """

    X_train: Any
    y_train: Any
    X_test: Any
    y_test: Any


def read_keel(path: str | os.PathLike[str]) -> KeelData:
    r"""Read a data set in the ``.dat`` format of the KEEL repository.

    Parameters
    ----------
    path : str or path-like
        A text file in UTF-8.

    Returns
    -------
    KeelData
        The named tuple ``(X, y, feature_names)``.

    Raises
    ------
    ValueError
        If the file is malformed. The message names the file and the line.

    See Also
    --------
    read_keel_folds : Read a data set that is already split into folds.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from splkit.datasets import read_keel
    >>> lines = ["@attribute size real", "@attribute ripe {no, yes}", "@data", "1.5, yes"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "fruit.dat")
    ...     _ = path.write_text("\n".join(lines))
    ...     data = read_keel(path)
    >>> data.X.tolist(), data.y.tolist(), data.feature_names
    ([[1.5]], ['yes'], ['size'])
    """
    table = _read_table(path)
    return table.contents([table])


def read_keel_folds(folder: str | os.PathLike[str], *, series: str | None = None) -> list[Fold]:
    r"""Read a folder of KEEL folds, with names like ``iris-5-1tra.dat`` and ``iris-5-1tst.dat``.

    Parameters
    ----------
    folder : str or path-like
        It holds a training file and a test file for each fold.
    series : str or None, default None
        If the folder holds several series of folds, the one to read. It is named by what comes
        before the fold's number, such as ``"iris-5"`` or ``"iris-10dobscv"``.

    Returns
    -------
    list of Fold
        The folds in order, ready for ``splkit.evaluation.compare``.

    See Also
    --------
    read_keel : Read one file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from splkit.datasets import read_keel_folds
    >>> lines = ["@attribute size real", "@attribute ripe {no, yes}", "@data", "1.5, yes"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("fruit-1tra.dat", "fruit-1tst.dat"):
    ...         _ = pathlib.Path(folder, name).write_text("\n".join(lines))
    ...     folds = read_keel_folds(folder)
    >>> len(folds), folds[0].y_test.tolist()
    (1, ['yes'])
    """
    found: dict[str, dict[tuple[int, str], Path]] = {}
    for path in sorted(Path(folder).iterdir()):
        if (match := _FOLD_FILE.fullmatch(path.name)) and not path.name.startswith("."):
            found.setdefault(match[1].lower(), {})[int(match[2]), match[3].lower()] = path
    if not found:
        raise ValueError(f"{folder} holds no series of *tra.dat and *tst.dat files.")
    if series is None and len(found) > 1:
        raise ValueError(f"{folder} holds several series. Pass series= one of {brief([*found])}.")
    files = found[next(iter(found)) if series is None else _spelling(str(series), found, "series")]

    folds, numbers = [], [number for number, _ in files]
    for number in range(min(1, *numbers), max(numbers) + 1):
        paths = [files[number, part] for part in ("tra", "tst") if (number, part) in files]
        if len(paths) < 2:
            raise ValueError(f"{folder} lacks the tra or the tst file of fold {number}.")
        tables = [_read_table(path) for path in paths]
        training, test = (table.contents(tables) for table in tables)
        if training.feature_names != test.feature_names:
            raise ValueError(f"{paths[0]} and {paths[1]} declare different attributes.")
        folds.append(Fold(training.X, training.y, test.X, test.y))
    return folds


def _read_table(path: str | os.PathLike[str]) -> "_Table":
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: {error}") from error
    table = _Table()
    for number, line in enumerate(lines, 1):
        try:
            table.read(line.strip())
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    if not table.rows:
        raise ValueError(f"{path}, line {len(lines)}: the file ends before any row of @data.")
    if all(table.attributes[name] == {} for name in table.inputs):
        raise ValueError(f"{path}: no input has a type or a value.")
    return table


@dataclass
class _Table:
    """A KEEL file, as far as it has been read."""

    attributes: dict[str, dict[str, int] | None] = field(default_factory=dict)
    """Each attribute's nominal values with their places, or None if it is numeric."""
    unlisted: set[str] = field(default_factory=set)
    """The nominal attributes that declare no values, and so take any."""
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    rows: list[list[float]] | None = None
    """A nominal value is held as its place among its attribute's values."""

    def read(self, line: str) -> None:
        if not line.strip(", \t") or line.startswith("%"):
            return
        if self.rows is not None:
            self.rows.append(self._row(_fields(line)))
        elif not line.startswith("#"):
            keyword, rest = (*line.split(maxsplit=1), "")[:2]
            self._declare(keyword.lower(), rest)

    def _declare(self, keyword: str, rest: str) -> None:
        if keyword == "@attribute":
            if not (match := _ATTRIBUTE.fullmatch(rest)):
                raise ValueError(
                    f"expected a name, then real, integer or {{values}}; got {brief(rest)}."
                )
            if (name := match[1].strip("'\"")) in self.attributes:
                raise ValueError(f"attribute {brief(name)} is declared twice.")
            places = {value: place for place, value in enumerate(_listed(match[2] or ""))}
            self.attributes[name] = None if match[3] else places
            if not (match[3] or places):
                self.unlisted.add(name)
        elif keyword in ("@input", "@inputs"):
            self.inputs += [_spelling(name, self.attributes, "@inputs") for name in _listed(rest)]
        elif keyword in ("@output", "@outputs"):
            self.outputs += [_spelling(name, self.attributes, "@outputs") for name in _listed(rest)]
        elif keyword == "@data":
            self._settle_roles()
            self.rows = []
        elif keyword != "@relation":
            raise ValueError(
                f"expected @relation, @attribute, @inputs, @outputs or @data; got {brief(keyword)}."
            )

    def _settle_roles(self) -> None:
        if not self.outputs:
            self.outputs = [name for name in self.attributes if name not in self.inputs][-1:]
        self.outputs, inputs = _once(self.outputs), _once(self.inputs or self.attributes)
        self.inputs = [name for name in inputs if name not in self.outputs]
        if not self.inputs or len(self.outputs) > 1:
            raise ValueError(
                f"expected some inputs and at most one output; got outputs {brief(self.outputs)}."
            )

    def _row(self, cells: list[str]) -> list[float]:
        if len(cells) != len(self.attributes):
            raise ValueError(
                f"expected {len(self.attributes)} comma-separated values; got {len(cells)}."
            )
        return [self._value(cell, name) for cell, name in zip(cells, self.attributes, strict=True)]

    def _value(self, cell: str, name: str) -> float:
        values = self.attributes[name]
        if cell.lower() in _MISSING or (cell.lower() == "unlabeled" and name in self.outputs):
            return math.nan
        if values is not None:
            if name in self.unlisted:
                return values.setdefault(cell, len(values))
            return values[_spelling(cell, values, f"attribute {brief(name)}")]
        with contextlib.suppress(ValueError):
            if "_" not in cell and not math.isinf(number := float(cell)):  # Python reads 1_0 as 10.
                return number
        raise ValueError(f"attribute {brief(name)} needs a number; got {brief(cell)}.")

    def contents(self, together: list["_Table"]) -> KeelData:
        """Return the arrays. Tables that are read together get the same columns."""
        columns = dict(zip(self.attributes, np.array(self.rows, dtype=float).T, strict=True))
        features, names = [], []
        for name in self.inputs:
            column, places = columns[name][:, None], self.attributes[name]
            if places is None:
                features.append(column)
                names.append(name)
                continue
            values = list(places)
            if name in self.unlisted:
                values = sorted(
                    {each for table in together for each in table.attributes.get(name) or ()}
                )
            require_memory(
                16 * len(column) * len(values),
                f"Attribute {brief(name)} becomes {len(values):,} columns, one for each value.",
            )
            matches = column == [places.get(value, -1) for value in values]
            features.append(np.where(np.isnan(column), np.nan, matches))
            names += [f"{name}={value}" for value in values]
        y = None
        if self.outputs:
            y, places = columns[self.outputs[0]], self.attributes[self.outputs[0]]
            if places is not None:
                classes = list(places)
                y = np.array([None if math.isnan(place) else classes[int(place)] for place in y])
        return KeelData(np.hstack(features), y, names)


def _fields(text: str) -> list[str]:
    quote = "'" if re.search(r"(^|,)\s*'", text) else '"'
    return [
        cell.strip() for cell in next(csv.reader([text], skipinitialspace=True, quotechar=quote))
    ] or [""]


def _listed(text: str) -> list[str]:
    """Return the words of a list in the header, where KEEL overlooks a spare comma."""
    return _once(filter(None, _fields(text)))


def _once(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(words))


def _spelling(word: str, declared: Collection[str], where: str) -> str:
    """Return the declared word that this one is, in the same letter case or else in any."""
    matches = (
        [word] if word in declared else [each for each in declared if each.lower() == word.lower()]
    )
    if len(matches) != 1:
        raise ValueError(f"{where} takes one of {brief([*declared])}; got {brief(word)}.")
    return matches[0]
