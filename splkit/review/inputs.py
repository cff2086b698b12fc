"""Read what a user hands to a review: the first labels in any of their forms, and answers."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any

import numpy as np

from splkit._estimator.inputs import is_frame, library, require_shape
from splkit._estimator.labels import as_labels
from splkit._estimator.messages import brief
from splkit._estimator.sparse import is_scipy_sparse
from splkit._typing import Indexes, Labels, Mask
from splkit.data.cells import plain_name, read_cell
from splkit.data.labels import names_a_class
from splkit.data.tables import Table, read_frame
from splkit.ensemble.annotators import Ballots
from splkit.review.ledger import Ledger, joined_classes
from splkit.review.names import RowNames

GIVEN = "given"
"""The annotator's name of labels that came as one vector."""


def take_columns(table: Table, y: Any, groups: Any) -> tuple[Table, Any, Any]:
    """Return the table, ``y`` and ``groups``, after moving out the columns that those two name."""
    names, taken = table.names or (), list[int]()

    def take(argument: str, name: Any) -> Any:
        if name not in names:
            raise ValueError(f"{argument} is {brief(name)}, but X has no column of that name.")
        taken.extend(table.find([name]))
        return table.series(taken[-1])

    if isinstance(y, str | int):
        y = take("y", y)
    elif isinstance(y, list) and 0 < len(y) != len(table) and all(x in names for x in y):
        y = {name: take("y", name) for name in y}
    groups = take("groups", groups) if isinstance(groups, str | int) else groups
    if not taken:
        return table, y, groups
    kept = [place for place in range(len(names)) if place not in taken]
    rest = replace(
        table,
        shape=(len(table), len(kept)),
        names=tuple(names[place] for place in kept),
        series=lambda at: table.series(kept[at]),
        matrix=None if table.matrix is None else np.asarray(table.matrix).take(kept, axis=1),
    )
    require_shape(rest.shape)
    return rest, y, groups


def first_ledger(y: Any, n_rows: int, classes: Any, unlabeled: Any) -> Ledger:
    """Begin a ledger with no labels, a vector of them, or a column for each annotator."""
    names: Labels = np.empty(0, object)
    if classes is not None:
        declared = as_labels(list(classes), name="classes")
        if not has_answer(declared, unlabeled).all():
            raise ValueError(
                f"classes holds a mark of a missing label: {brief(declared.tolist())}."
            )
        names = joined_classes(names, declared, "classes")[0]
    columns, codes, cast = _annotators(y), np.empty(0, np.int64), [np.empty(0, np.int64)]
    for column in columns.values():
        labels = as_labels(column, n_rows)
        cast.append(np.flatnonzero(has_answer(labels, unlabeled)))
        n_known = len(names)
        names, places = joined_classes(names, labels[cast[-1]], "y")
        codes = np.append(places[codes], places[n_known:])
    is_full = len(columns) > 1 and len(codes) == len(columns) * n_rows
    if is_full and names.tolist() == [0, 1] and (codes.reshape(-1, n_rows).sum(axis=0) == 1).all():
        raise ValueError("y is one-hot, but its columns would be read as annotators. Pass labels.")
    voters = np.repeat(np.arange(len(columns)), [len(rows) for rows in cast[1:]])
    return Ledger.begin(n_rows, names, tuple(columns), Ballots(np.concatenate(cast), voters, codes))


def has_answer(labels: Labels, unlabeled: Any) -> Mask:
    """Find the labels that name a class. An empty cell of a spreadsheet does not."""
    return names_a_class(labels, "" if unlabeled is None else unlabeled)


def _annotators(y: Any) -> dict[Any, Any]:
    """Return each annotator's column of labels, by name."""
    if y is None:
        return {}
    if is_frame(y):
        table = read_frame(y)
        if len(set(names := table.names or ())) < len(names):
            raise ValueError("y has two columns of one name. Give each annotator their own.")
        return {name: table.series(place) for place, name in enumerate(names)}
    if isinstance(y, Mapping):
        return {as_annotator(name): column for name, column in y.items()}
    if library(y) or is_scipy_sparse(y):
        return {GIVEN: y}
    labels = y if isinstance(y, np.ndarray) else np.array(y, dtype=object)
    if labels.ndim != 2:
        return {GIVEN: y}
    return {n: each if labels is y else each.tolist() for n, each in enumerate(labels.T)}


def aligned(values: Any, index: Any, name: str) -> Any:
    """Put a pandas object in the order of an index, if it has the same labels in another order."""
    if index is None or library(values) != "pandas" or not hasattr(values, "loc"):
        return values
    own = values.index
    if not (len(own) == len(index) and own.is_unique and own.isin(index).all()):
        return values
    if own.tolist() == [*range(len(own))] != list(index):
        raise ValueError(
            f"{name} is numbered 0, 1, 2 and so on, and the rows have those names in another "
            f"order. Pass {name}.to_numpy() to pair them by position, or put {name} in the rows' "
            "order with .loc to pair them by name."
        )
    return values.loc[index]


def read_answers(
    rows: Any, answers: Any, names: RowNames, unlabeled: Any
) -> tuple[Indexes, Labels, Mask]:
    """Return the positions of some rows, their answers, and which of those name a class."""
    if isinstance(rows, Set) or isinstance(answers, Set | Mapping):
        raise TypeError("rows and answers must be sequences, in the same order.")
    if is_frame(answers):
        raise TypeError("answers is a table. Pass the column that holds the answers.")
    listed = _as_list(rows)
    if any(isinstance(row, bool | np.bool_) for row in listed):
        raise TypeError("rows must be the rows' names, not a mask.")
    positions = names.find(listed)
    is_one_sheet = library(rows) == library(answers) == "pandas" and hasattr(rows, "loc")
    if names.index is not None and not (is_one_sheet and rows.index.equals(answers.index)):
        answers = aligned(answers, listed, "answers")
    if len(values := _as_list(answers)) != len(positions):
        raise ValueError(f"There are {len(positions):,} rows but {len(values):,} answers.")
    if not values:
        return positions, np.empty(0, object), np.empty(0, bool)
    labels = as_labels(values, name="answers")
    answered, first = has_answer(labels, unlabeled), dict[int, Any]()
    said = [label if is_said else None for label, is_said in zip(labels, answered, strict=True)]
    for row, position, label in zip(listed, positions, said, strict=True):
        if first.setdefault(position, label) != label:
            raise ValueError(
                f"Row {brief(plain_name(row))} is given two different answers at once."
            )
    return positions, labels, answered


def refuse_respellings(before: Labels, after: Labels) -> None:
    """Refuse a new class that is blank, or is another class but for letter case and spaces."""
    old = set(before.tolist())
    kept = ["", *(name for name in after.tolist() if name in old)]
    spellings = {name.strip().casefold(): name for name in kept if isinstance(name, str)}
    for name in (x for x in after.tolist() if isinstance(x, str) and x not in old):
        if (other := spellings.setdefault(name.strip().casefold(), name)) != name:
            raise ValueError(
                f"The answer {brief(name)} differs from {brief(other)} only in letter case or "
                "spaces. Spell them alike; or, if both are classes, name them in Review's classes."
            )


def as_annotator(name: Any) -> Any:
    """Return an annotator's name in a type that a file can hold."""
    if name is None:
        return None
    if read_cell(name)[0] not in ("text", "number") and type(name) is not tuple:
        raise TypeError(f"annotator must be a name, a number or None; got {brief(name)}.")
    return plain_name(name)


def _as_list(values: Any) -> list[Any]:
    """Return several values as a list, and one value as a list of it."""
    if hasattr(values, "to_pylist"):
        return values.to_pylist()
    is_one = isinstance(values, str | bytes) or not np.iterable(values)
    return [values] if is_one else list(values)
