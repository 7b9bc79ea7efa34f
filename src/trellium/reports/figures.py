"""What all plots share: Matplotlib as an optional extra, one style, and safe saving."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from trellium.errors import FileError, import_extra
from trellium.files import PathLike, write_bytes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ACCENT, MUTED = "#c2410c", "#94a3b8"

_FORMATS = ("png", "svg", "pdf")
_STYLE = {
    "text.parse_math": False,  # a word such as $x$ is not a formula
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 10,
    "savefig.dpi": 130,
    "svg.hashsalt": "trellium",
}


def check_plot(path: PathLike) -> str:
    """The picture's format. Call this before long work, so that it does not fail after."""
    import_extra("matplotlib", "plot")
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in _FORMATS:
        raise FileError(str(path), None, "a picture's name must end in .png, .svg or .pdf")
    return kind


@contextmanager
def figure(path: PathLike, width: float, height: float) -> Iterator["Figure"]:
    """Yield a figure of this size in inches, and save it at the end. No window is opened.

    Formulas are off, so a logarithmic axis needs plain labels, such as from `StrMethodFormatter`.
    """
    kind = check_plot(path)
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type, unused-ignore]
        drawing = Figure(figsize=(width, height), layout="constrained")
        yield drawing
        with write_bytes(path) as stream:
            drawing.savefig(stream, format=kind)


def shortened(label: object, length: int = 18) -> str:
    text = str(label)
    return text if len(text) <= length else text[: length - 1] + "…"
