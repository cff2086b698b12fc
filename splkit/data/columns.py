"""Decide how to read each column, and turn it into one float a row."""

import contextlib
import functools
import heapq
import math
import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Literal

import numpy as np

from splkit._estimator.inputs import LARGEST
from splkit._estimator.messages import brief
from splkit._estimator.stored import Within, require, stored
from splkit._typing import Indexes, Vector
from splkit.data.cells import read_cell
from splkit.data.tables import Column

_MOST_LEVELS = 48
_LEAST_SHARE = 0.005  # Of the rows, for a level in a column that has very many.
_DAY = 86_400.0
_CYCLES = (365.2425 * _DAY, 7 * _DAY, _DAY)
_LEAST_SPREAD = 0.01  # A circular variance. Leap days and summer time cause less than this.
_NUMERIC = ("boolean", "number")
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid|guid)|id[\W_].*|index|idx|row[\W_]?(id|n[or]|num|number|names?)"
    r"|unnamed: \d+|level_0|__index_level_\d+__|)|.*[a-z\d]I[dD]"
)


@stored("encoder")
@dataclass(frozen=True)
class Encoder:
    """How one column is read."""

    kind: Literal["number", "boolean", "date", "duration", "category", "ignored"]
    accepts: tuple[str, ...] = ()
    """The kinds of value that the column may hold, besides gaps."""
    levels: tuple[Any, ...] = ()
    """The values of a category that have an indicator."""
    periods: tuple[Annotated[float, Within(1, LARGEST)], ...] = ()
    """The cycles of a date that have a sine and a cosine, in seconds."""

    def __call__(self, column: Column, name: Any) -> Any:
        """Return each row's number, or its place among the levels or -1. A gap is not finite."""
        values, codes = column.values, column.codes
        if isinstance(values, list):
            cells = [self._cell(*read_cell(value), value, name) for value in values]
        elif self.kind != "category" and column.kind in self.accepts:
            return values
        else:
            distinct, codes = np.unique(values, return_inverse=True)
            kinds = np.where(np.abs(distinct) < LARGEST, str(column.kind), "gap").tolist()
            pairs = zip(kinds, distinct.tolist(), strict=True)
            cells = [self._cell(kind, value, value, name) for kind, value in pairs]
        return cells if codes is None else np.array(cells, np.float64)[codes]

    def narrowed(self, cells: Vector, name: Any, fewest: int) -> "Encoder":
        """Keep what the distinct rows' cells show to be of use. A level needs ``fewest`` rows."""
        known = cells[np.abs(cells) < LARGEST]
        if not len(known):
            return IGNORED
        if self.kind == "category":
            levels = self._common_levels(known.astype(np.int64), fewest, len(known) < len(cells))
            return replace(self, levels=levels) if levels else IGNORED
        if self.kind == "date":
            return replace(self, periods=tuple(p for p in _CYCLES if _goes_round(known, p)))
        may_count = self.kind == "number" and names_identifier(name) and not (known % 1).any()
        return IGNORED if may_count and len(np.unique(known)) == len(known) else self

    def _check_loaded(self) -> None:
        require(bool(self.levels) == (self.kind == "category"), "levels", "be a category's")
        require(len(self._places) == len(self.levels), "levels", "be distinct")
        require(not self.periods or self.kind == "date", "periods", "be a date's")
        allowed = {*_NUMERIC, "text", "date", "duration"} if self.levels else {self.kind, *_NUMERIC}
        require(set(self.accepts) <= allowed, "accepts", "suit the kind")
        require(self.accepts or self.kind == "ignored", "accepts", "not be empty")

    @functools.cached_property
    def _places(self) -> dict[Any, int]:
        return {level: place for place, level in enumerate(self.levels)}

    def _cell(self, kind: str, plain: Any, given: Any, name: Any) -> float:
        if kind in self.accepts:
            return self._places.get(plain, -1) if self.kind == "category" else plain
        if kind == "text" and self.kind == "date":  # JSON has no other way to hold a date.
            with contextlib.suppress(TypeError, ValueError):
                return read_cell(datetime.fromisoformat(plain.replace("Z", "+00:00")))[1]
        if kind == "gap":
            return math.nan
        if kind == "other":
            # scikit-learn's checks match on the words "argument must be", "string" and "number".
            raise TypeError(
                f"In X, column {brief(name)} holds {brief(given)}, but each cell of that "
                "argument must be a single string, real number, boolean, date or duration."
            )
        found = f"the text {brief(given)}" if kind == "text" else f"a {kind}"
        wanted = "text" if "text" in self.accepts else f"{self.accepts[-1]}s"
        raise ValueError(
            f"In X, column {brief(name)} is read as {wanted}, but holds {found}. "
            "Give the column one type, the same for fitting and predicting."
        )

    def _common_levels(self, codes: Indexes, fewest: int, has_gaps: bool) -> tuple[Any, ...]:
        counts = np.bincount(codes)
        # Among thousands of levels some repeat by chance, and their indicators would be noise.
        excess = np.clip(len(counts) / _MOST_LEVELS - 1, 0, 1)
        frequent = np.flatnonzero(counts >= max(fewest, excess * _LEAST_SHARE * len(codes)))
        common = ((-counts[code], self.levels[code]) for code in frequent)
        ranked = ((rarity, type(x) is str, type(x) is bytes, x) for rarity, x in common)
        levels = tuple(level for *_, level in heapq.nsmallest(_MOST_LEVELS, ranked))
        # Where one or two levels fill the column, the commonest needs no indicator of its own.
        is_implied = not has_gaps and len(levels) == len(counts) <= 2
        return levels[1:] if is_implied else levels


NUMBER, BOOLEAN = Encoder("number", _NUMERIC), Encoder("boolean", _NUMERIC)
IGNORED = Encoder("ignored")
_PLAIN = {"number": NUMBER, "boolean": BOOLEAN} | {
    kind: Encoder(kind, (kind,)) for kind in ("date", "duration")
}


def full_encoder(column: Column) -> Encoder:
    """Return an encoder that tells apart all the values in a column."""
    if column.kind in _PLAIN:
        return _PLAIN[column.kind]
    cells = list(map(read_cell, column.values))
    kinds = {kind for kind, _ in cells} - {"gap", "other"}
    if "text" in kinds or (kinds and column.kind == "category"):
        levels = dict.fromkeys(plain for kind, plain in cells if kind in kinds)
        # Codes may mix text with whole numbers. Among fractions or times, text is a fault.
        has_fractions = any(type(level) is float and level % 1 for level in levels)
        if column.kind == "category" or not (has_fractions or kinds - {"text", *_NUMERIC}):
            accepts = kinds.union(_NUMERIC) if kinds.intersection(_NUMERIC) else kinds
            return Encoder("category", tuple(sorted(accepts)), tuple(levels))
    return next((_PLAIN[kind] for kind in _PLAIN if kind in kinds), NUMBER)


def names_identifier(name: Any) -> bool:
    """Say whether a column's name is one that ids and row numbers go by."""
    return isinstance(name, str) and bool(_IDENTIFIER.fullmatch(name))


def angles(times: Any, periods: Any) -> Any:
    """Return how far round their cycles some times are, in radians."""
    return times % periods * (2 * np.pi / periods)


def _goes_round(times: Vector, period: float) -> bool:
    spread = 1 - abs(np.exp(1j * angles(times, period)).mean())
    return bool(np.ptp(times) > period and spread > _LEAST_SPREAD)
