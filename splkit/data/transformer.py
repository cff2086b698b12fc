"""The one fitted map from a user's rows to finite numbers."""

import functools
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple, cast

import numpy as np

from splkit._estimator.inputs import LARGEST, is_tame, require_width
from splkit._estimator.messages import brief
from splkit._estimator.sparse import Csr, Features, densified
from splkit._estimator.stored import Below, Shape, require, stored
from splkit._machine import require_memory
from splkit._typing import Indexes, Mask, Matrix, Vector
from splkit.data.columns import NUMBER, Encoder, angles, full_encoder, names_identifier
from splkit.data.tables import Table, read_column, read_table
from splkit.geometry.distinct import distinct_rows

_MOST_SPARSE_COLUMNS = 4096
_SAMPLED_ROWS = 1001  # For medians that no training row needs.
# Among a few columns, a row of zeros is an ordinary point. Among many, it is an empty document.
_FEW_COLUMNS, _MANY_COLUMNS = 8, 32


class Rows(NamedTuple):
    """Rows as a transformer has read them."""

    features: Features
    emptiness: Vector
    """From 0 to 1 for each row. It is 1 if the row is all gaps, or is wide and all zeros."""


class _Layout(NamedTuple):
    """Where the output comes from. The cells are the numbers, and then the categories' codes."""

    used: list[int]
    """The input column of each cell."""
    n_numbers: int
    dates: Indexes
    """The cell of each cycle."""
    periods: Vector
    flagged: Indexes
    """The cells whose gaps have an indicator."""
    starts: Indexes
    """The output column of each category's first level."""
    sources: Indexes


@stored("transformer")
@dataclass(frozen=True, eq=False)
class Transformer:
    """Turns rows in any form into ``Features``.

    The output has the numbers, booleans and times, unscaled and in their order; the sines and then
    the cosines of the dates' cycles; the indicators of gaps; and the indicators of levels.
    """

    width: Annotated[int, Shape("n_columns")]
    names: Annotated[tuple[Any, ...] | None, Shape("n_columns")] = None
    encoders: Annotated[tuple[Encoder, ...] | None, Shape("n_columns")] = None
    """One for each input column, or None if all of them are numbers."""
    medians: Annotated[Vector | None, Shape(None)] = None
    """What fills a gap in each number, or one value for them all. None refuses gaps."""
    flagged: Annotated[Indexes, Shape(None), Below("n_columns")] = field(
        default_factory=lambda: np.empty(0, np.int64)
    )
    """The input columns that had gaps in training."""
    kept: Annotated[Indexes | None, Shape(None), Below("n_columns")] = None
    """The columns of sparse rows that ``narrowed`` chose."""
    knows_empty: bool = True
    """Whether an empty row is like any other, because the model could learn from one."""

    @classmethod
    def fit(cls, X: Any, rows: Indexes | None = None) -> "Transformer":
        """Fit to some rows, or all. Neither their order nor their repeats change the result."""
        table = read_table(X)
        width, names = table.shape[1], table.names
        table.find(names or ())
        if isinstance(table.matrix, Csr):
            return cls(width, medians=np.zeros(1))
        rows = np.arange(len(table)) if rows is None else rows
        if (
            table.matrix is None
            or not is_tame(table.matrix)
            or any(map(names_identifier, names or ()))
        ):
            encoders, cells = _fit_columns(table, rows)
        else:
            encoders = [full_encoder(read_column(table.series(0)))] * width
            cells = table.matrix[distinct_rows(table.matrix, rows).index[:_SAMPLED_ROWS]]
        kinds = np.array([each.kind for each in encoders])
        if (kinds == "ignored").all():
            raise ValueError(
                "X has no column to learn from: each is empty, constant text, an identifier, or "
                "text in which no value is common. Turn free text into numbers first."
            )
        medians = _medians(cells[:, (kinds != "ignored") & (kinds != "category")])
        flagged = np.flatnonzero(np.isinf(cells).any(axis=0) & (kinds != "ignored"))
        return cls(
            width, names, None if (kinds == "number").all() else tuple(encoders), medians, flagged
        )

    def __call__(self, X: Any, owner: str = "Transformer") -> Features:
        """Return finite features, which may share memory with ``X``. Errors name ``owner``."""
        return self._selected(self._features(self._cells(read_table(X), owner)))

    def read(self, X: Any, owner: str = "Transformer") -> Rows:
        """Return the features, and find the empty rows unless the model knows what those mean."""
        cells = self._cells(read_table(X), owner)
        features = self._selected(self._features(cells))
        return Rows(
            features, np.zeros(len(features)) if self.knows_empty else _emptiness(cells, features)
        )

    def _selected(self, features: Features) -> Features:
        if self.kept is None:
            return features
        return (
            features.select(self.kept)
            if isinstance(features, Csr)
            else features[:, self.kept].copy()
        )

    def narrowed(self, features: Csr) -> "Transformer":
        """Keep only the columns that the most rows of these features use."""
        columns, counts = np.unique(features.columns, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_SPARSE_COLUMNS]
        kept = np.sort(columns[commonest]).astype(np.int64)
        return replace(self, kept=kept if len(kept) else np.zeros(1, np.int64))

    def _features(self, cells: Features) -> Features:
        if isinstance(cells, Csr) and self._keeps_columns:
            if is_tame(cells.values):
                return cells
            values = self._filled(cells.values, cells.columns)
            kept = np.append(0, np.cumsum(values != 0))
            return Csr(
                values[values != 0], cells.columns[values != 0], kept[cells.offsets], self.width
            )
        cells = densified(cells)
        if self._keeps_columns:
            return cells if is_tame(cells) else self._filled(cells, np.arange(self.width))
        return self._expanded(cells)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of columns in and out."""
        if self.kept is not None:
            return self.width, len(self.kept)
        return self.width, self.width if self._keeps_columns else len(self._layout.sources)

    @property
    def column_types(self) -> dict[Any, str]:
        """How each column is read, by its name or else its position."""
        return {self._name(place): self._encoder(place).kind for place in range(self.width)}

    @property
    def sources(self) -> Indexes | None:
        """The input column of each output column, or None if they are the same columns."""
        return None if self._keeps_columns else self._layout.sources

    @property
    def indicators(self) -> Mask | None:
        """Which output columns mark a gap or a level. It is None whenever ``sources`` is."""
        if self._keeps_columns:
            return None
        layout = self._layout
        return np.arange(len(layout.sources)) >= layout.n_numbers + 2 * len(layout.dates)

    def name_source(self, column: int) -> str:
        """Refer to the input column behind an output column, as its owner would."""
        source = column if self.sources is None else int(self.sources[column])
        return f"column {brief(self._name(source))}"

    def _check_loaded(self) -> None:
        hash(self.names)
        if self.kept is not None:
            is_sound = self._keeps_columns and len(self.kept) and (np.diff(self.kept) > 0).all()
            require(is_sound, "kept", "be plain columns, in order")
        n_medians = 0 if self.medians is None else len(self.medians)
        if self._keeps_columns:
            require(self.medians is None or n_medians, "medians", "not be empty")
            return
        require(self.encoders or n_medians == self.width, "medians", "be one for each number")
        require(self.medians is not None, "medians", "be there")
        require(n_medians == self._layout.n_numbers, "medians", "be one for each number")
        require(np.isin(self.flagged, self._layout.used).all(), "flagged", "be columns in use")
        require(self._layout.used, "encoders", "not all be ignored")

    def _name(self, place: int) -> Any:
        return place if self.names is None else self.names[place]

    def _encoder(self, place: int) -> Encoder:
        return NUMBER if self.encoders is None else self.encoders[place]

    @functools.cached_property
    def _is_numeric(self) -> bool:
        return all(each.kind in ("number", "boolean") for each in self.encoders or ())

    @property
    def _keeps_columns(self) -> bool:
        return self._is_numeric and not len(self.flagged)

    @functools.cached_property
    def _layout(self) -> _Layout:
        encoders = self.encoders or (NUMBER,) * self.width
        kinds = np.array([each.kind for each in encoders])
        numbers = np.flatnonzero((kinds != "ignored") & (kinds != "category"))
        categories = np.flatnonzero(kinds == "category")
        used, cell = np.append(numbers, categories), np.zeros(self.width, np.int64)
        cell[used] = np.arange(len(used))
        dates = np.repeat(np.arange(self.width), [len(each.periods) for each in encoders])
        periods = np.array([period for each in encoders for period in each.periods])
        levels = np.repeat(np.arange(self.width), [len(each.levels) for each in encoders])
        sources = np.concatenate([numbers, dates, dates, self.flagged, levels])
        starts = len(sources) - len(levels) + np.searchsorted(levels, categories)
        return _Layout(
            used.tolist(), len(numbers), cell[dates], periods, cell[self.flagged], starts, sources
        )

    def _cells(self, table: Table, owner: str) -> Features:
        """Return one float for each row of each column that is used, gaps included."""
        by_name = table.names is not None and table.names != self.names
        by_name = by_name and (self.names is not None or not table.ordered)
        if not by_name:
            require_width(table.shape[1], self.width, owner)
            if self._is_numeric and table.matrix is not None:
                return table.matrix
        used = self._layout.used
        places = table.find([self._name(place) for place in used]) if by_name else used
        cells = np.empty((len(used), len(table)))
        for cell, (own, place) in enumerate(zip(used, places, strict=True)):
            cells[cell] = self._encoder(own)(read_column(table.series(place)), self._name(own))
        return np.ascontiguousarray(cells.T)

    def _filled(self, numbers: Any, columns: Any) -> Any:
        known = np.abs(numbers) < LARGEST
        if self.medians is None:
            column = np.broadcast_to(columns, known.shape)[~known][0]
            raise ValueError(
                f"X has a gap in {self.name_source(int(column))}, and this model was saved without "
                "the medians that fill gaps. Fill it, or fit the model again."
            )
        return np.where(known, numbers, self.medians.take(columns, mode="clip"))

    def _expanded(self, cells: Matrix) -> Matrix:
        _, n_numbers, dates, periods, flagged, starts, sources = self._layout
        numbers = self._filled(cells[:, :n_numbers], np.arange(n_numbers))
        blocks = [numbers]
        if len(dates):
            # Rounding keeps a scaler from magnifying the error in a sine that should be zero.
            turns = angles(numbers[:, dates], periods)
            blocks += [np.sin(turns).round(12), np.cos(turns).round(12)]
        blocks.append(~(np.abs(cells[:, flagged]) < LARGEST))
        require_memory(
            8 * len(cells) * len(sources),
            f"The {len(cells):,} rows of X become {len(sources):,} features. Drop some categories.",
        )
        features = np.zeros((len(cells), len(sources)))
        np.concatenate(blocks, axis=1, out=features[:, : n_numbers + 2 * len(dates) + len(flagged)])
        codes = cells[:, n_numbers:]
        rows, categories = np.nonzero(codes >= 0)
        features[rows, starts[categories] + codes[rows, categories].astype(np.int64)] = 1
        return features


def fit_transformer(
    X: Any, rows: Indexes | None = None, narrow: bool = False
) -> tuple[Transformer, Rows]:
    """Fit a transformer to some rows, or all, and read all of them.

    With ``narrow``, it keeps only the most used columns of a sparse matrix.
    """
    table = read_table(X)
    transformer = Transformer.fit(table, rows)
    if narrow and isinstance(table.matrix, Csr):
        transformer = transformer.narrowed(cast(Csr, transformer(table)))
    read = replace(transformer, knows_empty=False).read(table)
    seen = read.emptiness if rows is None else read.emptiness[rows]
    return replace(transformer, knows_empty=bool(seen.any())), read


def _emptiness(cells: Features, features: Features) -> Vector:
    """Find the rows that hold nothing. Filling its gaps would make such a row look typical."""
    if isinstance(cells, Csr):
        gaps = ~(np.abs(cells.values) < LARGEST)
        only_gaps = np.bincount(cells.owners()[gaps], minlength=len(cells)) == cells.width
    else:
        only_gaps = ~(np.abs(cells[:, 0]) < LARGEST)
        only_gaps[only_gaps] = ~(np.abs(cells[only_gaps]) < LARGEST).any(axis=1)
    if isinstance(features, Csr):
        only_zeros = np.diff(features.offsets) == 0
    else:
        only_zeros = features[:, 0] == 0
        only_zeros[only_zeros] = ~features[only_zeros].any(axis=1)
    breadth = np.interp(cells.shape[1], (_FEW_COLUMNS, _MANY_COLUMNS), (0, 1))
    return np.maximum(only_gaps, breadth * only_zeros)


def _fit_columns(table: Table, rows: Indexes) -> tuple[list[Encoder], Matrix]:
    """Return each column's encoder, and the cells of the distinct rows with infinity for a gap."""
    names = table.names or range(table.shape[1])
    encoders, cells = [], np.empty((len(names), len(rows)))
    for place, name in enumerate(names):
        column = read_column(table.series(place)).take(rows)
        encoders.append(full_encoder(column))
        cells[place] = encoders[-1](column, name)
    cells[~(np.abs(cells) < LARGEST)] = np.inf
    cells = np.ascontiguousarray(cells.T)
    index = distinct_rows(cells, np.arange(len(rows))).index
    # Where only categories vary and rows repeat, a common level may fill just one distinct row.
    varying = np.flatnonzero((cells != cells[0]).any(axis=0))
    is_discrete = len(rows) >= 2 * len(index) and all(encoders[at].levels for at in varying)
    cells = cells[index]
    encoders = [
        encoder.narrowed(column, name, 1 if is_discrete else 2)
        for encoder, column, name in zip(encoders, cells.T, names, strict=True)
    ]
    # As in a block of numbers, so that the form of the input does not change the medians.
    is_plain = all(each.kind in ("number", "boolean") for each in encoders) and is_tame(cells)
    return encoders, cells[:_SAMPLED_ROWS] if is_plain else cells


def _medians(cells: Matrix) -> Vector:
    ordered, columns = np.sort(cells.T, axis=1), np.arange(cells.shape[1])
    counts = np.isfinite(ordered).sum(axis=1)
    return (ordered[columns, (counts - 1) // 2] + ordered[columns, counts // 2]) / 2
