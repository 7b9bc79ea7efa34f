"""Matplotlib's figure, in the project's style. Importing this imports Matplotlib."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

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


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_STYLE)  # type: ignore[arg-type, unused-ignore]


class Picture(Figure):
    """Keeps its style when it is drawn later, since ticks are made only then."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has been used."""
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=100)
        return stream.getvalue()
