"""Which of the first rows of a CSV file are titles, which is its header, and which are data."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from trellium.data.columns import Named, is_named
from trellium.data.csv_layout import CsvRow, Head
from trellium.data.csv_numbers import MISSING_CELLS, cell_kind
from trellium.errors import FileError, option
from trellium.vocabulary import composed

_ROWS_FOR_DATES = 9
_YEARS = range(1800, 2200)
_SPOILED_NUMBER = re.compile(r"\b\d+[.,．]\d|^#[A-Z]|^[-<>~\d]|^\W*$")


class Header(NamedTuple):
    names: list[str] | None  # of the columns, if the file gives any
    data_line: int  # where the data begins
    data: list[CsvRow]  # its first rows


class HeaderSearch:
    """Looks for the header in the `head` of a file, whose cells have a `delimiter` between them."""

    def __init__(self, head: Head, delimiter: str) -> None:
        self._head = head
        self._delimiter = delimiter
        self._rows = head.rows(delimiter)
        if not self._rows:
            raise FileError(head.file, None, "the file has no rows")
        lower_half = self._rows[-(len(self._rows) // 2 + 1) :]
        widths = Counter(len(row.filled) for row in lower_half)
        self._width = max(widths, key=lambda width: (widths[width], width))

    def find(self, header: int | None, numeric: bool) -> Header:
        """The names of the columns, and the rows below them.

        header: the line that it is on, 0 for none, or None to find it.
        numeric: whether the values may be numbers, so that a line of text is none of them.
        """
        rows = self._rows
        has_prose = self._head.has_prose
        if header != 0 and not has_prose and (found := self._above_dates(header)):
            return found
        if header is None:
            index, is_header = self._below_titles(numeric)
        elif header == 0:
            fewest = min(self._width, 2) if has_prose else self._width
            index = next(index for index, row in enumerate(rows) if len(row.cells) >= fewest)
            is_header = False
        else:
            index = next((index for index, row in enumerate(rows) if row.first == header), -1)
            is_header = True
            if index < 0:
                raise FileError(self._head.file, header, "there is no header on this line")
        if not is_header:
            return Header(None, rows[index].first, rows[index:])

        top = rows[index]
        below = rows[index + 1 :]
        names = _names_in(top)
        if names[0] == "#" and len(names) > self._width:  # as NumPy's savetxt marks a header
            del names[0]
        if top.last > top.first and not below:
            raise FileError(self._head.file, top.first, "a quotation mark is never closed")
        is_settled = bool(header) and not has_prose
        if len(top.cells) == self._width - 1 and (is_settled or self._has_row_names(below)):
            names.insert(0, "")
        if below[1:] and _marks_no_units(below[0], below[1:]):
            return Header(names, below[0].last + 1, below[1:])
        return Header(names, top.last + 1, below)

    def _above_dates(self, header: int | None) -> Header | None:
        """The header of a table with a column of dates, where nothing above the first is data."""
        rows = self._rows
        width = self._width
        column = _date_column(rows, width)
        if column is None:
            return None
        last = rows[len(rows) // 2 :]
        data = (index for index, row in enumerate(rows) if _is_data(row, column, width, last))
        first = next(data, 0)
        above = rows[:first]
        full = [row for row in above if len(row.filled) == width]
        named = [row for row in full if _is_named_row(row.cells, rows[first:])]
        if header:
            choices = [row for row in full if row.first == header]
        else:
            choices = [row for row in full if self._head.has_wanted(row.cells)]
            choices += [row for row in named if is_named(row.cells[column], Named.TIME)]
            choices += _last_paragraph(named)
        if not choices:
            return None
        names = _names_in(choices[0])
        if names[0] == "#":
            return None
        for row in above[above.index(choices[0]) + 1 :]:
            if len(row.filled) == column + 1 and not any(row.cells[:column]):
                names[column] = composed(row.cells[column])  # as pandas names an index
            elif row in named and len(set(names)) < width:
                pairs = zip(names, row.cells, strict=False)
                names = [composed(f"{name} {part}".strip()) for name, part in pairs]
        return Header(names, rows[first].first, rows[first:])

    def _below_titles(self, numeric: bool) -> tuple[int, bool]:
        """The index of the first row that is no title, and whether it is a header."""
        rows = self._rows
        width = self._width
        for index, row in enumerate(rows):
            if self._head.has_wanted(row.cells):
                return index, True
        numeric = numeric and any(r.is_figures and cell_kind(r.cells[0]) for r in rows[-3:])
        for index, row in enumerate(rows):
            below = rows[index + 1 :]
            if index and below and not any(row.cells):
                continue
            if not below or row.is_figures:
                break
            if len(row.filled) >= width:
                any_text_fits = width == 1 or self._delimiter == " "
                if not (any_text_fits and _is_wide_title(row, below, numeric)):
                    break
            elif self._is_short_header(row, below, width):
                return index, True
            elif len(row.cells) >= width and "number" in map(cell_kind, row.cells[1:]):
                break  # a row that lacks its last values
        return index, self._is_header(row, below)

    def _has_row_names(self, below: list[CsvRow]) -> bool:
        """Whether each row begins with a name of its own, as R's write.table gives them."""
        if self._head.has_prose:  # whose own separators make a cell too many, unless it is quoted
            return all(map(_quotes_all_text, below))
        firsts = [row.cells[0] for row in below]
        if firsts[:1] == ["1"] and _counts_up(firsts):
            return True
        return len(set(firsts)) == len(firsts) and all(row.is_quoted for row in below)

    def _is_short_header(self, row: CsvRow, below: list[CsvRow], width: int) -> bool:
        """Whether a row that lacks some cells is the header all the same."""
        if below[0].first > row.last + 1 or len(below[0].cells) < width:
            return False
        if len(row.cells) < width - 1 or _is_named_row(below[0].cells, below[1:]):
            return False
        if len(row.cells) >= width:
            return len(row.filled) > 1 and "number" not in map(cell_kind, row.cells)
        if self._has_row_names(below):
            return True
        cause = f"this line is one cell short: give {option('header', 0)} if it is a title"
        advice = f"{option('header', row.first)} if it names all but a column of row names"
        raise FileError(self._head.file, row.first, f"{cause}, or {advice}")

    def _is_header(self, row: CsvRow, below: list[CsvRow]) -> bool:
        """Whether a row names the columns `below`. If it may as well be data, the user is asked."""
        cells = row.filled
        if _is_named_row(cells, below):
            return True
        words = {index: cell for index, cell in enumerate(cells) if cell_kind(cell) == "text"}
        numbers = {index: cell for index, cell in enumerate(cells) if cell_kind(cell) == "number"}
        recurs = any(word in _column(below, index) for index, word in words.items())
        if recurs or not numbers or not all(map(str.isdecimal, numbers.values())):
            return False
        if "date" in map(cell_kind, cells):
            return False
        labels = list(numbers.values())
        columns = [_column(below, index) for index in numbers]
        fractions = all(columns) and all(not cell.isdecimal() for c in columns for cell in c)
        fractions = fractions and all(cell_kind(column[0]) == "number" for column in columns)
        from_zero = _counts_up(labels) and labels[0] == "0"
        series = _counts_up(labels) and len(labels) > 1
        if fractions and (from_zero or (series and words)):
            return True  # such as the 0, 1, 2 that pandas gives to columns without names
        years = all(int(label) in _YEARS for label in labels)
        years = years and (series or all(map(_stands_apart, labels, columns)))
        if not (words or from_zero or years or (series and fractions)):
            return False
        advice = f"give {option('header', row.first)} or {option('header', 0)}"
        raise FileError(self._head.file, row.first, f"this row may be a header or data: {advice}")


def _names_in(row: CsvRow) -> list[str]:
    return [composed(name.removeprefix("# ")) for name in row.filled]


def _marks_no_units(row: CsvRow, below: list[CsvRow]) -> bool:
    """Whether a row has empty cells, and otherwise only dashes over columns of numbers."""
    if set(row.cells) != {"", "-"}:
        return False
    columns = (_column(below, index) for index, cell in enumerate(row.cells) if cell)
    return all(set(map(cell_kind, column)) == {"number"} for column in columns)


def _quotes_all_text(row: CsvRow) -> bool:
    """Whether the first cell and all words are quoted, as R writes them."""
    bare = re.sub(r'"[^"]*"|\b(?:TRUE|FALSE|NA|NaN|Inf)\b|\de[-+]\d', "", row.text)
    return row.is_quoted and not any(map(str.isalpha, bare))


def _counts_up(cells: Sequence[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    return len(numbers) == len(cells) and all(b == a + 1 for a, b in pairwise(numbers))


def _column(rows: list[CsvRow], index: int) -> list[str]:
    """The cells at an `index` of some rows, without those that are missing."""
    cells = (row.cells[index] for row in rows if index < len(row.cells))
    return [cell for cell in cells if cell not in MISSING_CELLS]


def _date_column(rows: list[CsvRow], width: int) -> int | None:
    """The first column, beside others, whose last cells are mostly dates or run through years."""
    last = rows[len(rows) // 2 :][-_ROWS_FOR_DATES:]
    for index in range(width if width > 1 else 0):
        cells = _column(last, index)
        if 2 * sum(cell_kind(cell) == "date" for cell in cells) > len(last):
            return index
        is_years = len(cells) > 2 and all(c.isdecimal() and int(c) in _YEARS for c in cells)
        steps = {int(b) - int(a) for a, b in pairwise(cells)} if is_years else None
        if steps and (steps <= {0, 1} or steps <= {0, -1}):
            return index
    return None


def _is_data(row: CsvRow, column: int, width: int, last: list[CsvRow]) -> bool:
    """Whether a row has a date in this `column`, or is like the `last` rows but for its date."""
    if len(row.cells) < width:
        return False
    cell = row.cells[column]
    if cell_kind(cell) in ("date", "number"):
        return True
    if column == 0 and cell_kind(cell) == "text" and not cell[0].isdigit():
        return False  # a heading for the row, such as "Transform:"
    others = {index: own for index, own in enumerate(row.cells) if own and index != column}
    figures = [own for own in others.values() if cell_kind(own) == "number"]
    if figures[:1] == ["0"] and not cell and row.first == 1 and _counts_up(figures):
        return False  # as pandas numbers columns that have no names
    return bool(figures) or any(own in _column(last, index) for index, own in others.items())


def _last_paragraph(rows: list[CsvRow]) -> list[CsvRow]:
    """The last of these rows that follow one another without a line between them."""
    breaks = [
        index for index in range(1, len(rows)) if rows[index].first > rows[index - 1].last + 1
    ]
    return rows[max(breaks, default=0) :]


def _is_named_row(cells: list[str], below: list[CsvRow]) -> bool:
    """Whether a row is all words, or has words or dates above a column of another kind."""
    kinds = list(map(cell_kind, cells))
    if set(kinds) - {None} == {"text"}:
        return True
    if any(kind == "number" and not c.isdecimal() for kind, c in zip(kinds, cells, strict=True)):
        return False
    for index, kind in enumerate(kinds):
        others = list(map(cell_kind, _column(below, index)))
        if kind in ("text", "date") and others and kind not in others and "text" not in others:
            return True
    return False


def _stands_apart(label: str, column: list[str]) -> bool:
    """Whether a number is far from all of those below it."""
    numbers = [float(match[0]) for cell in column if (match := re.match(r"-?\d+", cell))]
    if not numbers:
        return True
    spread = max(numbers) - min(numbers) + 1
    return not min(numbers) - spread <= int(label) <= max(numbers) + spread


def _is_wide_title(row: CsvRow, below: list[CsvRow], numeric: bool) -> bool:
    """Whether a row is a title, where one column or spaces let it be as wide as the header.

    Text below it may be a spoiled value, so the title must be set off or be a phrase.
    """
    following = next((row for row in below if any(row.cells)), below[0])
    if not _may_be_names(following.cells):
        return False
    return following.first > row.last + 1 or (numeric and " " in " ".join(row.filled))


def _may_be_names(cells: list[str]) -> bool:
    words = [cell for cell in cells if cell]
    return set(map(cell_kind, words)) == {"text"} and not any(map(_SPOILED_NUMBER.search, words))
