"""Showing things to a person: probabilities of any size, aligned tables, and progress."""

import html
import math
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import MIN_EMIN, Context, Decimal
from typing import Any, NamedTuple

_LOG_RANGE = 700  # beyond this, a float loses digits and then everything

_DELAY = 0.2  # seconds, so that a quick job shows nothing


def from_log(log: float) -> float | Decimal:
    """exp(log), as a Decimal where a float cannot hold it."""
    if abs(log) < _LOG_RANGE or log == -math.inf:
        return math.exp(log)
    return Context(17, Emin=MIN_EMIN, Emax=-MIN_EMIN, traps=[]).exp(Decimal(float(log)))


def format_number(value: float | Decimal, digits: int = 12) -> str:
    """So many significant digits, without zeros at the end but for the one in "1.0"."""
    if isinstance(value, Decimal):
        mantissa, _, exponent = f"{value:.{digits - 1}e}".partition("e")
        return f"{mantissa.rstrip('0').rstrip('.')}e{exponent}"
    text = f"{value:.{digits}g}"
    return f"{text}.0" if text.isdigit() else text


def format_from_log(log: float, digits: int = 12) -> str:
    return format_number(from_log(log), digits)


def _width(text: str) -> int:
    """How many cells of a terminal it takes: two for a wide character, none for an accent."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.category(character) == "Mn" for character in text)


def aligned(rows: Iterable[Iterable[object]], indent: str = "  ") -> str:
    """A table with its columns lined up at the left."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in cells
    )
    return "\n".join((indent + line).rstrip() for line in lines)


class Section(NamedTuple):
    """Some lines of text, over any table. Its first row has the headings."""

    text: str
    rows: Sequence[Sequence[object]] = ()

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.text, aligned(self.rows)]))

    def as_html(self) -> str:
        lines = [
            "".join(f"<{tag} style='text-align: left'>{_as_html(cell)}</{tag}>" for cell in row)
            for row, tag in zip(self.rows, ["th", *["td"] * len(self.rows)], strict=False)
        ]
        table = "".join(f"<tr>{line}</tr>" for line in lines)
        text = f"<p style='white-space: pre-wrap'>{_as_html(self.text)}</p>" if self.text else ""
        return text + (f"<table>{table}</table>" if table else "")


def _as_html(text: object) -> str:
    return f"<bdi>{html.escape(str(text))}</bdi>"


class Report(str):
    """Text, which a notebook shows with real tables."""

    sections: Sequence[Section] = ()

    @staticmethod
    def of(sections: Sequence[Section]) -> "Report":
        report = Report("\n\n".join(map(str, sections)))
        report.sections = sections
        return report

    def _repr_html_(self) -> str:
        # The classes keep a notebook from reading names with dollar signs as formulas.
        body = "".join(section.as_html() for section in self.sections)
        return f"<div class='tex2jax_ignore mathjax_ignore'>{body}</div>"

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _in_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel.")


@contextmanager
def progress_bar(
    label: str, total: int | None, unit: str, *, show: bool = True
) -> Iterator[Callable[[int, str], None]]:
    """Yield `advance(steps, note)`, which moves the bar and sets the note beside it."""
    if not (show and (on_terminal() or _in_notebook())):
        yield lambda steps, note: None
        return

    from tqdm import tqdm

    # A notebook paints standard error red, and needs no widget to redraw a line of text.
    stream = sys.stdout if _in_notebook() else sys.stderr
    with tqdm(
        desc=label, total=total, unit=f" {unit}", file=stream, leave=False, delay=_DELAY
    ) as bar:

        def advance(steps: int, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(steps)

        yield advance
