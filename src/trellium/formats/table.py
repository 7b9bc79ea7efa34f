"""CSV as people save it: finding the separator and the header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, count, islice

from trellium.errors import FileError
from trellium.files import PathLike, display_name, read_lines
from trellium.vocabulary import composed

Row = tuple[int, list[str]]

MISSING_CELLS = frozenset(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL"])

_LINES_TO_JUDGE = 300
NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")


def _rows(lines: Iterable[str], delimiter: str, file: str) -> Iterator[Row]:
    """The rows that hold something. A lone "" is a missing value, where a blank line is nothing."""
    if delimiter == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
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
    return all(cell in MISSING_CELLS or NUMBER.fullmatch(cell) for cell in cells)


def _key(name: str) -> str:
    return composed(name).casefold()


def _has_all(cells: list[str], wanted: Sequence[str]) -> bool:
    return bool(wanted) and set(map(_key, wanted)) <= set(map(_key, cells))


class Table:
    """A file's column `names`, and its `rows` below them with their line numbers.

    The `wanted` columns, and whether the values are `numeric`, help to tell a title from a header.
    Without a header, the columns are called 1, 2 and so on.
    """

    def __init__(
        self,
        path: PathLike,
        encoding: str,
        delimiter: str | None,
        wanted: Sequence[str],
        numeric: bool,
    ) -> None:
        self.file, self._wanted, self._numeric = display_name(path), wanted, numeric
        lines = ((line if line.strip() else "") + "\n" for _, line in read_lines(path, encoding))
        head = list(islice(lines, _LINES_TO_JUDGE))
        if hint := head and re.fullmatch(r"sep=(.)\s*", head[0]):  # Excel's own
            delimiter, head[0] = delimiter or hint[1], "\n"
        self.delimiter = delimiter or self._find_delimiter(head)
        rows = _rows(chain(head, lines), self.delimiter, self.file)
        self.head = list(islice(rows, _LINES_TO_JUDGE))
        if not self.head:
            raise FileError(self.file, None, "the file has no rows")
        self.names = self._take_header()
        self.rows = chain(self.head, rows)

    def _find_delimiter(self, head: list[str]) -> str:
        """The first that splits most rows. A single column counts as split by semicolons."""
        trimmed = [line.rstrip() + "\n" for line in head]
        for delimiter in "\t;, ":
            rows = [cells for _, cells in _rows(trimmed, delimiter, self.file)]
            if sum(len(cells) > 1 for cells in rows) * 2 <= len(rows):
                continue
            texts = [cells for cells in rows if not _is_numbers(cells)]
            numbers = [cells for cells in rows if _is_numbers(cells)]
            named = any(len(cells) > 1 and _has_all(cells, self._wanted) for cells in texts)
            if delimiter == " " and not (named or any(len(cells) > 1 for cells in numbers)):
                break
            halves = numbers and all(len(c) <= 2 and "." not in "".join(c) for c in numbers)
            if delimiter == "," and halves and texts and len(texts[-1]) == 1:
                if _has_all(texts[-1], self._wanted):
                    break
                cause = "one column with decimal commas, or two below a title? Give --delimiter"
                raise FileError(self.file, None, f"{cause} ';' for one, or ',' for two")
            return delimiter
        return ";"

    def _take_header(self) -> list[str]:
        """Remove any title and the header from `head`."""
        rows = [(line, cells[: _filled(cells)]) for line, cells in self.head]
        width = _usual_width(rows)
        named = (not _is_numbers(cells) and _has_all(cells, self._wanted) for _, cells in rows)
        for place in range(next(compress(count(), named), 0), len(rows)):
            cells = rows[place][1]
            if _is_numbers(cells) and not self._counts_columns(place):
                del self.head[:place]
                widest = max(len(cells) for _, cells in rows[place:])
                return [str(column + 1) for column in range(widest)]
            if _has_all(cells, self._wanted) or not self._is_title(rows[place : place + 2], width):
                break
        del self.head[: place + 1]
        return list(map(composed, cells))

    def _is_title(self, rows: list[Row], width: int) -> bool:
        """Whether the first of two rows stands above the header."""
        if len(rows) < 2 or len(rows[0][1]) < width:
            return len(rows) == 2
        (line, _), (next_line, below) = rows
        if _is_numbers(below) or (width > 1 and self.delimiter != " "):
            return False
        # Any text is as wide as a single column. A value that is spoiled is no header, though.
        spoiled = re.search(r"\b\d+[.,]\d|^#[A-Z]|^-*$", below[0])
        return next_line > line + 1 or (self._numeric and not spoiled)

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

    def has(self, name: str) -> bool:
        return _has_all(self.names, [name])

    def column(self, name: str) -> int:
        """Case does not matter, unless it is all that tells two columns apart."""
        exact = [place for place, own in enumerate(self.names) if own == composed(name)]
        found = exact or [place for place, own in enumerate(self.names) if _key(own) == _key(name)]
        if len(found) != 1:
            problem = "more than one column" if found else "no column"
            cause = f"there is {problem} called {name!r}; the columns are {', '.join(self.names)}"
            raise FileError(self.file, None, cause)
        return found[0]


def _filled(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=1)
