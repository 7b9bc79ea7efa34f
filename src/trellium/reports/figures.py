"""What all plots share: Matplotlib as an optional extra, one style, and safe saving."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from trellium.arrays import Floats
from trellium.data.columns import find_column
from trellium.errors import FileError, TrelliumError, import_extra
from trellium.files import PathLike, write_bytes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ACCENT = "#c2410c"
MUTED = "#94a3b8"

_FORMATS = ("png", "svg", "pdf")
# Okabe and Ito's, which stay apart for colour-blind readers
_STATE_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MOST_COLUMNS = 12
_MOST_IN_LEGEND = 24


def check_plot(path: PathLike) -> str:
    """The picture's format. Call this before long work, so that it does not fail after."""
    import_extra("matplotlib", "plot")
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in _FORMATS:
        raise FileError(str(path), None, "a picture's name must end in .png, .svg or .pdf")
    return kind


@contextmanager
def figure(path: PathLike | None, width: float, height: float) -> Iterator["Figure"]:
    """Yield a figure of this size in inches, and save it at any `path`. No window is opened.

    Formulas are off, so a logarithmic axis needs plain labels, such as from `StrMethodFormatter`.
    """
    import_extra("matplotlib", "plot")
    from trellium.reports.picture import Picture, styled

    kind = None if path is None else check_plot(path)
    with styled():
        drawing = Picture(figsize=(width, height), layout="constrained")
        yield drawing
    if path is not None:
        with write_bytes(path) as stream:
            drawing.savefig(stream, format=kind)


def state_colours(count: int, palette: Sequence[str] | None = None) -> Floats:
    """K x 3: red, green and blue. A state has the same colour in every picture."""
    matplotlib = import_extra("matplotlib", "plot")
    if palette is None and count > len(_STATE_COLOURS):
        return np.asarray(matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count))[:, :3])
    chosen = list(_STATE_COLOURS[:count] if palette is None else palette)
    if len(chosen) != count or not all(map(matplotlib.colors.is_color_like, chosen)):
        raise TrelliumError(f"give one colour for each of the {count} states, such as 'red'")
    return np.asarray(matplotlib.colors.to_rgba_array(chosen)[:, :3])


def state_legend(drawing: Any, states: Sequence[object], colours: Floats) -> None:
    from matplotlib.patches import Patch

    if len(states) <= _MOST_IN_LEGEND:
        names = [
            f"state {state}" if str(state).isdecimal() else legend_name(state) for state in states
        ]
        patches = [Patch(color=colour) for colour in colours]
        across = min(len(states), max(60 // (max(map(len, names)) + 4), 1))
        drawing.legend(patches, names, loc="outside upper center", ncols=across, frameon=False)


def chosen_columns(names: Sequence[str], columns: Iterable[str] | None) -> list[int]:
    """The indices of the `columns` that a user asked for, or else of as many as fit."""
    wanted = [columns] if isinstance(columns, str) else list(columns or ())
    return [find_column(names, name) for name in wanted] or list(range(len(names)))[:_MOST_COLUMNS]


def shortened(label: object, length: int = 18) -> str:
    text = str(label)
    return text if len(text) <= length else text[: length - 1] + "…"


def legend_name(label: object, length: int = 18) -> str:
    """Matplotlib leaves out a name that begins with an underscore: before 3.10, even if given."""
    text = shortened(label, length)
    return f" {text}" if text.startswith("_") else text
