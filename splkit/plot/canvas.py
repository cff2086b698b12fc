"""What the pictures share: the import of matplotlib, the palette, and legends of literal text."""

import importlib
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from splkit._estimator.messages import shorten
from splkit.exceptions import NotFittedError

if TYPE_CHECKING:
    from matplotlib.axes import Axes  # type: ignore[import-not-found, unused-ignore]
else:
    Axes = Any

__all__ = ["Axes"]

Entry = tuple[Any, dict[str, Any]]

INK, GREY = "#222222", "#999999"
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}

# Okabe and Ito's palette for colour-blind readers, with indigo for their faint yellow.
# The lengths are coprime, so 70 classes differ in colour or in shape.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288")
_MARKERS = "os^DvP<X>p"
_LEGEND_ROWS, _LONGEST_NAME = 16, 24


def style(number: int) -> dict[str, Any]:
    """Return the colour and the marker of a class or a curve."""
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def matplotlib(module: str) -> Any:
    """Import one of matplotlib's modules, or say what to install."""
    try:
        return importlib.import_module(f"matplotlib.{module}")
    except ModuleNotFoundError as error:
        raise ImportError('splkit.plot needs matplotlib: pip install "splkit[plot]"') from error


def axes(ax: Axes | None, width: float = 6.0, height: float = 4.0) -> Axes:
    """Return the user's Axes, or those of a new figure of so many inches."""
    if ax is None:
        _, ax = matplotlib("pyplot").subplots(figsize=(width, height), layout="compressed")
    return ax


def short_name(name: Any) -> str:
    """Return a name as text that fits in a legend or beside an axis."""
    return shorten(str(name), _LONGEST_NAME)


def legend(ax: Axes, entries: Sequence[Entry], **spacing: Any) -> None:
    """Add a legend beside the Axes. An entry is a name, and the properties of a line."""
    keys = [matplotlib("lines").Line2D([], [], **look) for _, look in entries]
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    # Given the names directly, matplotlib may drop those that start with an underscore.
    box = ax.legend(keys, [""] * len(keys), ncols=_legend_columns(len(keys)), **place, **spacing)
    for text, (name, _) in zip(box.get_texts(), entries, strict=True):
        text.set(text=short_name(name), **VERBATIM)


def legend_width(entries: Sequence[Entry]) -> float:
    """Return about how many inches a legend needs."""
    letters = max(len(short_name(name)) for name, _ in entries)
    return _legend_columns(len(entries)) * (0.6 + 0.085 * letters)


def _legend_columns(n_entries: int) -> int:
    return math.ceil(n_entries / _LEGEND_ROWS)


def require_fitted(model: Any, *kinds: type) -> None:
    """Refuse anything but a fitted classifier, of one of ``kinds`` if any are named."""
    if not isinstance(model, kinds or object) or not hasattr(model, "predict"):
        wanted = " or ".join(kind.__name__ for kind in kinds) or "classifier"
        raise TypeError(f"This picture needs a fitted {wanted}; got {type(model).__name__}.")
    if not hasattr(model, "classes_"):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet. Call fit first.")
