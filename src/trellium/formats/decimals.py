"""The numbers of a CSV file, with a decimal point or a decimal comma."""

import math
import re

from trellium.errors import FileError
from trellium.formats.table import MISSING_CELLS, NUMBER, Table

_THOUSANDS = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_OTHER_MARK = {".": ",", ",": "."}


def _decimal_mark(cells: list[str], delimiter: str) -> str | None:
    """None if every mark so far could as well separate thousands."""
    for mark in ".,":
        if any(mark in cell and not _THOUSANDS[mark].fullmatch(cell) for cell in cells):
            return mark
    # Thousands would come with smaller, whole numbers; and commas need a reason to be decimal.
    wholes, commas = any(map(str.isdecimal, cells)), any("," in cell for cell in cells)
    if delimiter == ";":
        return None if wholes else "," if commas else "."
    return None if commas else "."


class Numbers:
    """Reads the numbers of one file, which must keep to one decimal mark."""

    def __init__(self, table: Table, columns: list[int], decimal: str | None) -> None:
        cells = [row[c] for _, row in table.head for c in columns if c < len(row)]
        self._table, self._given = table, decimal
        self._mark = decimal or _decimal_mark(
            list(filter(NUMBER.fullmatch, cells)), table.delimiter
        )

    def read_row(self, line: int, columns: list[int], cells: list[str]) -> list[float]:
        if self._mark == ".":
            try:
                return [float(cells[column]) for column in columns]
            except ValueError:
                pass
        return [self._read(line, column, cells[column]) for column in columns]

    def _read(self, line: int, column: int, cell: str) -> float:
        if cell in MISSING_CELLS:
            return math.nan
        file, name, text = self._table.file, self._table.names[column], cell.replace("−", "-")
        if not NUMBER.fullmatch(cell):
            cause = f"{cell!r} in column {name!r} is not a number; --columns picks the values"
            raise FileError(file, line, cause)
        if self._given:
            grouping = _OTHER_MARK[self._given]
            if _THOUSANDS[grouping].fullmatch(text.partition(self._given)[0]):
                text = text.replace(grouping, "")
        marks = re.findall("[.,]", text)
        if self._mark is None and len(marks) == 1 and not _THOUSANDS[marks[0]].fullmatch(text):
            self._mark = marks[0]
        if marks not in ([], [self._mark]):
            cause = f"is the mark in {cell!r} decimal, or for thousands? Give --decimal . or ,"
            raise FileError(file, line, cause)
        return float(text.replace(",", "."))
