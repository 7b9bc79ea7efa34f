"""Writing tables that are safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import IO

from trellium.files import PathLike, extension, write_text

_ROWS_AT_A_TIME = 1024
_FORMULA = re.compile(r"[\t\r]|\s*([=@]|[-+].)", re.DOTALL)  # a sign alone, as of a strand, is none
_SIGNED_NUMBER = re.compile(r"[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")


def delimiter_for(path: PathLike) -> str:
    """What separates the cells of a table that is written under this name."""
    return "\t" if extension(path) == ".tsv" else ","


def write_table(path: PathLike, rows: Iterable[Sequence[object]]) -> None:
    """Write a whole file, with the delimiter that its name calls for."""
    with write_text(path) as stream:
        write_csv(stream, rows, delimiter_for(path))


def write_csv(stream: IO[str], rows: Iterable[Sequence[object]], delimiter: str = ",") -> None:
    """Write `rows` of cells. Text that a spreadsheet would run as a formula gets an apostrophe."""
    waiting = iter(rows)
    while some := list(islice(waiting, _ROWS_AT_A_TIME)):
        texts = (cell for cell in set(chain.from_iterable(some)) if isinstance(cell, str))
        if any(map(_FORMULA.match, texts)):
            some = [list(map(_defused, row)) for row in some]
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(some)
        stream.write(text.getvalue())


def _defused(cell: object) -> object:
    if not isinstance(cell, str) or not _FORMULA.match(cell) or _SIGNED_NUMBER.fullmatch(cell):
        return cell
    return f"'{cell}"
