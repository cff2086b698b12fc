"""Show a review's tables: as the caller's kind of frame, as plain text, and as HTML."""

import html
import importlib
import importlib.util
from typing import Any

import numpy as np

from splkit._estimator.messages import shorten

_SHOWN_ROWS, _WIDEST_CELL = 50, 60
_LEFT = ' style="text-align: left; padding: 0.1em 0.6em"'


class Columns(dict[str, Any]):
    """A table as a dict of arrays, which ``pandas.DataFrame`` accepts."""

    @property
    def n_rows(self) -> int:
        """The length of each column."""
        return len(next(iter(self.values())))

    def take(self, rows: Any) -> "Columns":
        """Return some rows, by position."""
        return Columns({name: values[rows] for name, values in self.items()})

    def as_frame(self, library: str) -> Any:
        """Return a frame of that library. With none, or if it is not installed, return these."""
        if not library or importlib.util.find_spec(library) is None:
            return self
        module = importlib.import_module(library)
        if library == "pandas":
            return module.DataFrame(dict(self))
        plain = {name: x.tolist() if x.dtype == object else x for name, x in self.items()}
        if "annotator" in plain and _is_mixed(plain["annotator"]):
            # In these libraries a column has one type.
            plain["annotator"] = [x if x is None else str(x) for x in plain["annotator"]]
        return module.DataFrame(plain) if library == "polars" else module.table(plain)

    def __repr__(self) -> str:
        columns = [[name, *cells] for name, cells in self._cells().items()]
        padded = [[cell.ljust(max(map(len, cells))) for cell in cells] for cells in columns]
        lines = ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
        return "\n".join(lines + self._rest())

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Any) -> str:
            return "".join(f"<{tag}{_LEFT}>{html.escape(cell)}</{tag}>" for cell in cells)

        cells = self._cells()
        body = "".join(f"<tr>{line('td', row)}</tr>" for row in zip(*cells.values(), strict=True))
        table = f"<table><thead><tr>{line('th', cells)}</tr></thead><tbody>{body}</tbody></table>"
        rest = "".join(f"<p>{text}</p>" for text in self._rest())
        return _box(table + rest)

    def _cells(self) -> dict[str, list[str]]:
        return {name: [*map(_text, values[:_SHOWN_ROWS])] for name, values in self.items()}

    def _rest(self) -> list[str]:
        hidden = self.n_rows - _SHOWN_ROWS
        return [f"... and {hidden:,} more rows"] if hidden > 0 else []


def _is_mixed(names: list[Any]) -> bool:
    kinds = set(map(type, names)) - {type(None)}
    return len(kinds) > 1 or tuple in kinds


def summary_text(facts: dict[str, str], tables: dict[str, Columns]) -> str:
    """Lay out some named facts and titled tables for a terminal."""
    width = max(map(len, facts))
    lines = "\n".join(f"{name:{width}}  {_printable(fact)}" for name, fact in facts.items())
    return "\n\n".join([lines, *(f"{title}\n{table!r}" for title, table in tables.items())])


def summary_html(facts: dict[str, str], tables: dict[str, Columns]) -> str:
    """Lay out the same for a notebook, whose own style sheet sets the colours."""
    lines = "".join(
        f"<tr><th{_LEFT}>{name}</th><td{_LEFT}>{html.escape(fact)}</td></tr>"
        for name, fact in facts.items()
    )
    titled = "".join(f"<h4>{title}</h4>{table._repr_html_()}" for title, table in tables.items())
    return _box(f"<table>{lines}</table>{titled}")


def _box(inner: str) -> str:
    # The two classes stop Jupyter from reading a user's dollar signs as maths.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x: auto">{inner}</div>'


def _text(value: Any) -> str:
    if isinstance(value, list):
        return shorten(", ".join(map(_text, value)), _WIDEST_CELL)
    is_fraction = isinstance(value, float | np.floating) and value % 1
    return f"{value:.2f}" if is_fraction else shorten(_printable(str(value)), _WIDEST_CELL)


def _printable(text: str) -> str:
    """Spell out line breaks and control codes, which a terminal would obey."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
