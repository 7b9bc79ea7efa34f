"""CSV as people save it: finding the separator, the header and the decimal mark."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO

from trellium.errors import FileError
from trellium.files import PathLike, display_name, read_lines
from trellium.vocabulary import composed

Row = tuple[int, list[str]]

MISSING_CELLS = frozenset(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL"])

_LINES_TO_JUDGE = 300
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_OTHER_MARK = {".": ",", ",": "."}


def _rows(lines: Iterable[str], delimiter: str, file: str) -> Iterator[Row]:
    """The rows that hold something. A lone "" is a missing value, where a blank line is nothing."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := list(map(str.strip, cells))) or cells == [""]:
                yield reader.line_num, stripped
    except csv.Error as error:
        raise FileError(file, reader.line_num, f"not CSV ({error})") from None


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(cells) for _, cells in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _is_numbers(cells: list[str]) -> bool:
    return all(cell in MISSING_CELLS or _NUMBER.fullmatch(cell) for cell in cells)


class Table:
    """A file's column `names`, and its `rows` below them with their line numbers.

    Without a header, the columns are called 1, 2 and so on.
    """

    def __init__(
        self, path: PathLike, encoding: str, delimiter: str | None, wanted: Sequence[str]
    ) -> None:
        self.file = display_name(path)
        lines = (
            (line.rstrip(" ") if line.strip() else "") + "\n"
            for _, line in read_lines(path, encoding)
        )
        head = list(islice(lines, _LINES_TO_JUDGE))
        if hint := head and re.fullmatch(r"sep=(.)\s*", head[0]):  # Excel's own
            delimiter, head[0] = delimiter or hint[1], "\n"
        self.delimiter = delimiter or self._find_delimiter(head, wanted)
        rows = _rows(chain(head, lines), self.delimiter, self.file)
        self.head = list(islice(rows, _LINES_TO_JUDGE))
        if not self.head:
            raise FileError(self.file, None, "the file has no rows")
        self.names = self._take_header(wanted)
        self.rows = chain(self.head, rows)

    def _find_delimiter(self, head: list[str], wanted: Sequence[str]) -> str:
        trimmed = [line.rstrip("\t \n") + "\n" for line in head]
        for delimiter in "\t;, ":
            rows = list(_rows(trimmed, delimiter, self.file))
            if sum(len(cells) > 1 for _, cells in rows) * 2 <= len(rows):
                continue
            above = [cells for _, cells in rows if not _is_numbers(cells)]
            below = [cells for _, cells in rows if _is_numbers(cells)]
            if delimiter == " " and not below and not any(set(wanted) <= set(c) for c in above):
                break
            whole = all(len(cells) <= 2 and "." not in "".join(cells) for cells in below)
            if delimiter == "," and whole and above and len(above[-1]) == 1:
                if above[-1][0] in wanted:
                    break
                cause = "one column with decimal commas, or two below a title? Give --delimiter"
                raise FileError(self.file, rows[0][0], f"{cause} ';' for one, or ',' for two")
            return delimiter
        return ";"

    def _take_header(self, wanted: Sequence[str]) -> list[str]:
        """Remove any title and the header from `head`."""
        filled = [(line, cells[: _filled(cells)]) for line, cells in self.head]
        width = _usual_width(filled)
        for place, (line, cells) in enumerate(filled):
            names = list(map(composed, cells))
            if wanted and set(wanted) <= set(names) and not _is_numbers(cells):
                break
            if _is_numbers(cells) and not self._counts_columns(place):
                del self.head[:place]
                widest = max(len(cells) for _, cells in filled[place:])
                return [str(column + 1) for column in range(widest)]
            following = filled[place + 1 : place + 2]
            apart = following and following[0][0] > line + 1 and not _is_numbers(following[0][1])
            spaced = self.delimiter == " " and following and not _is_numbers(following[0][1])
            if len(cells) >= width and not (width == 1 and apart) and not (spaced and not wanted):
                break
        del self.head[: place + 1]
        return names

    def _counts_columns(self, place: int) -> bool:
        """Whether a row is the header 0, 1, 2 that pandas gives to columns without names."""
        line, cells = self.head[place]
        cells = cells[cells[0] == "" :]
        if not cells or cells != [str(column) for column in range(len(cells))]:
            return False
        fractions = [all("." in c or not c for c in row[-len(cells) :]) for _, row in self.head]
        if len(fractions) > place + 1 and all(fractions[place + 1 :]):
            return True
        if len(cells) > 1:
            cause = "this row may be a header or data: put names for the columns in the first row"
            raise FileError(self.file, line, cause)
        return False

    def column(self, name: str) -> int:
        if self.names.count(name) != 1:
            problem = "more than one column" if name in self.names else "no column"
            cause = f"there is {problem} called {name!r}; the columns are {', '.join(self.names)}"
            raise FileError(self.file, None, cause)
        return self.names.index(name)


def _filled(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=1)


class Numbers:
    """Reads the numbers of one file, which must keep to one decimal mark."""

    def __init__(self, table: Table, columns: list[int], decimal: str | None) -> None:
        self._table, self._given, self._mark = table, decimal is not None, decimal
        cells = [(line, row[c]) for line, row in table.head for c in columns if c < len(row)]
        for mark in "" if self._given else ".,":
            if any(mark in cell and not _THOUSANDS[mark].fullmatch(cell) for _, cell in cells):
                self._mark = self._mark or mark
        # 1.234 means what it says, except beside semicolons and whole numbers.
        wholes = any(cell.isdecimal() for _, cell in cells)
        if self._mark is None and not (table.delimiter == ";" and len(table.names) > 1 and wholes):
            self._mark = None if any("," in cell for _, cell in cells) else "."
        if self._mark is None and table.delimiter == ";" and not wholes:
            self._mark = ","

    def read(self, line: int, column: int, cell: str) -> float:
        if cell in MISSING_CELLS:
            return math.nan
        name, text = self._table.names[column], cell.replace("−", "-")
        if not _NUMBER.fullmatch(cell):
            cause = f"{cell!r} in column {name!r} is not a number; --columns picks the values"
            raise FileError(self._table.file, line, cause)
        marks = [mark for mark in ".," if mark in cell]
        if self._mark is None and len(marks) == 1 and not _THOUSANDS[marks[0]].fullmatch(cell):
            self._mark = marks[0]
        if self._given and self._mark:
            grouping = _OTHER_MARK[self._mark]
            if _THOUSANDS[grouping].fullmatch(text.partition(self._mark)[0]):
                text, marks = text.replace(grouping, ""), []
        if marks not in ([], [self._mark]) or text.count(self._mark or ".") > 1:
            cause = f"which mark in {cell!r} is the decimal one? Say so with --decimal . or ,"
            raise FileError(self._table.file, line, cause)
        return float(text.replace(",", "."))

    def read_row(self, line: int, columns: list[int], cells: list[str]) -> list[float]:
        if self._mark == ".":
            try:
                return [float(cells[column]) for column in columns]
            except ValueError:
                pass
        return [self.read(line, column, cells[column]) for column in columns]


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running a user's text as a formula."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky and not _NUMBER.fullmatch(str(cell)) else cell


def write_rows(stream: IO[str], rows: Iterable[Iterable[object]]) -> None:
    csv.writer(stream, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
