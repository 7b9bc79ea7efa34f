"""The numbers of a CSV file, with whichever decimal mark it has, and marks between thousands."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Literal

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.data.dates import DATE
from trellium.errors import FileError, option

MISSING_CELLS = frozenset(
    ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "NULL"]
)
# What a formula that failed leaves in its cell, such as #DIV/0!, #NAME? or the German #WERT!
SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[A-Z][A-Z/0]+[!?]|#N/[AD]|#NV|Err:5\d\d")

_GROUPING = " '’\u00a0\u202f"  # marks that can only stand between thousands
_GROUPED = rf"[1-9]\d{{0,2}}([{_GROUPING}]\d{{3}})+([.,]\d+)?"
GROUPED_NUMBER = re.compile(rf"[-+−]?{_GROUPED}")
NUMBER = re.compile(rf"[-+−]?({_GROUPED}|\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(?i:inf(inity)?)")

# With both marks, or one of them twice, a number shows which stands between thousands.
_PLAINLY_GROUPED = {
    decimal: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{decimal}\d*|\{other}\d{{3}})")
    for decimal, other in (".,", ",.")
}
THOUSANDS = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_OTHER_MARK = {".": ",", ",": "."}
_TIDY = str.maketrans("−", "-", _GROUPING)


def cell_kind(cell: str) -> Literal["date", "number", "text"] | None:
    """What a trimmed cell holds, or None if it is missing."""
    if cell in MISSING_CELLS:
        return None
    if DATE.fullmatch(cell):
        return "date"
    return "number" if NUMBER.fullmatch(cell) else "text"


def _mark_shown(cell: str) -> str | None:
    """The decimal mark, if this one number leaves no doubt that the other is for thousands."""
    return next((mark for mark, form in _PLAINLY_GROUPED.items() if form.fullmatch(cell)), None)


def _decimal_mark(cells: list[str], delimiter: str) -> str | None:
    """The decimal mark of some numbers, or None if each mark could as well separate thousands."""
    for mark in ".,":
        if any(mark in cell and not THOUSANDS[mark].fullmatch(cell) for cell in cells):
            return mark
    if any("," in cell for cell in cells):
        return None
    # Points for thousands go with semicolons, and would come with smaller, whole numbers.
    return None if delimiter == ";" and any(map(str.isdecimal, cells)) else "."


class NumberReader:
    """Reads the numbers of one file, which must keep to one decimal mark.

    file: its name, for messages.
    sample: some of its cells, from which to tell the mark.
    delimiter: what separates them.
    decimal: the mark, if the user gave it.
    missing: one more cell that stands for a missing number, such as -999.
    """

    def __init__(
        self,
        file: str,
        sample: Iterable[str],
        delimiter: str,
        decimal: str | None = None,
        missing: str | None = None,
    ) -> None:
        numbers = list(filter(NUMBER.fullmatch, sample))
        self._file = file
        self._given = decimal
        # Marks between thousands are dropped only once the decimal mark is certain, not guessed.
        self._certain = decimal or next(filter(None, map(_mark_shown, numbers)), None)
        self._mark = self._certain or _decimal_mark(numbers, delimiter)
        self._blanks = dict.fromkeys([*MISSING_CELLS, missing or ""], "nan")
        self._code = np.nan  # so that -999 stands for -999.0 too
        with suppress(ValueError):
            self._code = float((missing or "").replace(",", "."))

    def read(self, cells: list[str], lines: Ints, column: str) -> Floats:
        """The numbers of a column's `cells`, on these `lines`; NaN where one is missing."""
        try:
            numbers = self._read_plain(cells)
        except ValueError:
            pairs = zip(cells, lines.tolist(), strict=True)
            numbers = np.array([self._read_one(cell.strip(), line, column) for cell, line in pairs])
        numbers[numbers == self._code] = np.nan
        return numbers

    def read_leniently(self, cells: list[str]) -> Floats:
        """The numbers of some `cells`, with NaN for whatever is no number."""
        with suppress(ValueError):
            return self._read_plain(cells)
        numbers = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            with suppress(ValueError):
                numbers[row] = self._read_one(cell.strip(), 0, "")
        return numbers

    def _read_plain(self, cells: Sequence[str]) -> Floats:
        """The quick way. It raises ValueError for all that needs a closer look."""
        text = "\0".join(cells)
        if "_" in text or (self._mark != "." and "." in text):
            raise ValueError
        if self._mark == ",":
            cells = text.replace(",", ".").split("\0")
        try:
            return np.fromiter(map(float, cells), np.float64, len(cells))
        except ValueError:
            filled = map(self._blanks.get, cells, cells)
            return np.fromiter(map(float, filled), np.float64, len(cells))

    def _read_one(self, cell: str, line: int, column: str) -> float:
        if cell in self._blanks:
            return np.nan
        if not NUMBER.fullmatch(cell):
            cause = f"{cell!r} in column {column!r} is not a number"
            advice = f"see {option('columns')}, {option('missing')} and {option('header')}"
            raise FileError(self._file, line, f"{cause}; {advice}")
        text = cell.translate(_TIDY)
        if not self._certain and (shown := _mark_shown(text)) and self._mark in (None, shown):
            self._certain = shown
            self._mark = shown
        if self._certain:
            grouping = _OTHER_MARK[self._certain]
            if THOUSANDS[grouping].fullmatch(text.partition(self._certain)[0]):
                text = text.replace(grouping, "")
        marks = re.findall("[.,]", text)
        if self._mark is None and len(marks) == 1 and not THOUSANDS[marks[0]].fullmatch(text):
            self._mark = marks[0]
        if marks in ([], [self._mark]):
            return float(text.replace(",", "."))
        advice = f"Give {option('decimal', '.')} or {option('decimal', ',')}"
        cause = f"is the mark in {cell!r} decimal, or for thousands? {advice}"
        if self._given:
            cause = f"{cell!r} is not a number with the decimal mark {self._given!r}"
        raise FileError(self._file, line, cause)
