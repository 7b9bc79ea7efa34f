"""What the cells of a CSV file hold: numbers with a decimal point or comma, dates, or nothing."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.errors import FileError

MISSING_CELLS = frozenset(
    ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "NULL"]
)

_GROUPING = " '’\u00a0\u202f"  # marks that can only stand between thousands
_GROUPED = rf"[1-9]\d{{0,2}}([{_GROUPING}]\d{{3}})+([.,]\d+)?"
GROUPED_NUMBER = re.compile(rf"[-+−]?{_GROUPED}")
NUMBER = re.compile(rf"[-+−]?({_GROUPED}|\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(?i:inf(inity)?)")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}[-/]\d\d?([-/]\d\d?)?|\d{4}\.\d\d?\.\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|\d{{4}}[- ]?[QMW]\d\d?|(\d\d?[- ])?{_MONTH}[- ](\d\d?,? )?\d\d(\d\d)?"
)
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AP]M|Z|UTC|[-+]\d\d(:?\d\d)?)?"
DATE = re.compile(rf"({_DAY})([T ]{_TIME})?|{_TIME}", re.IGNORECASE)

THOUSANDS = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_OTHER_MARK = {".": ",", ",": "."}
_TIDY = str.maketrans("−", "-", _GROUPING)


def _decimal_mark(cells: list[str], delimiter: str) -> str | None:
    """None if every mark so far could as well separate thousands."""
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
        self._file, self._given = file, decimal
        self._mark = decimal or _decimal_mark(list(filter(NUMBER.fullmatch, sample)), delimiter)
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
            raise FileError(self._file, line, f"{cause}; see --columns, --missing and --header")
        text = cell.translate(_TIDY)
        if self._given:
            grouping = _OTHER_MARK[self._given]
            if THOUSANDS[grouping].fullmatch(text.partition(self._given)[0]):
                text = text.replace(grouping, "")
        marks = re.findall("[.,]", text)
        if self._mark is None and len(marks) == 1 and not THOUSANDS[marks[0]].fullmatch(text):
            self._mark = marks[0]
        if marks in ([], [self._mark]):
            return float(text.replace(",", "."))
        cause = f"is the mark in {cell!r} decimal, or for thousands? Give --decimal '.' or ','"
        if self._given:
            cause = f"{cell!r} is not a number with the decimal mark {self._given!r}"
        raise FileError(self._file, line, cause)
