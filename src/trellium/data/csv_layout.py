"""Telling how a CSV file is written, or asking: its separator, its quoting and its footer."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

from trellium.data.csv_numbers import GROUPED_NUMBER, NUMBER, THOUSANDS, cell_kind
from trellium.errors import FileError, option
from trellium.vocabulary import folded

if TYPE_CHECKING:
    from _csv import Reader


_LINES_OF_TITLES = 20
_LINES_OF_TOTALS = 3
_TOTAL = re.compile(
    r'(?:^|[,;\t])\s*"?((?:grand |sub)?totals?|sum|mean|average):?"?(?=[,;\t ]|$)', re.IGNORECASE
)
# A cell type and a chromosome, the names of the marks, and whether each is present. Below other
# titles or between commas, only the chromosome's name tells the first line from a header.
_CHROMHMM_OPENING = re.compile(
    r'(?:\A[^\t\n]+\t|^[^\t,;\n]+[\t,;](?="?chr[\dXYM]))"?([^\s",;]+)"?[\s,;]*\n'
    r'(?="?[^\W\d].*\n[\s,;]*"?[012]"?([\t,;]"?[012]"?)*\s*\n)',
    re.MULTILINE,
)
_LINES_OF_A_TABLE = 20

Text = tuple[int, str]
"""Whole lines, after the number of the first."""


class CsvRow(NamedTuple):
    """A row that is not blank. A quoted cell may take it from its `first` line to a later one."""

    first: int
    last: int
    cells: list[str]
    text: str  # as it is written

    @property
    def filled(self) -> list[str]:
        """The cells, without the empty ones at the end."""
        count = max((index + 1 for index, cell in enumerate(self.cells) if cell), default=1)
        return self.cells[:count]

    @property
    def is_figures(self) -> bool:
        """Whether it holds only numbers and dates."""
        return "text" not in map(cell_kind, self.cells)

    @property
    def is_quoted(self) -> bool:
        """Whether its first cell is between quotation marks."""
        return self.text.lstrip().startswith('"')


def csv_reader(lines: Iterable[str], delimiter: str, quotes: str | None) -> "Reader":
    quoting: Literal[0, 3] = csv.QUOTE_NONE if quotes == "none" else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, quoting=quoting)


def unquoted(cell: str) -> str:
    """A cell between tabs, where a quotation mark is text unless it encloses the whole cell."""
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', ""):
        return cell[1:-1].replace('""', '"')
    return cell


class Head:
    """The first `lines` of a file, from which its layout is told.

    file: its name, for messages.
    quotes: "csv", "none", or None for the separator's usual way.
    wanted: names of columns that it should have, which help to tell a header from a title.
    has_prose: whether cells hold running text, which may look like a header or hold a separator.
    """

    def __init__(
        self,
        file: str,
        lines: list[str],
        quotes: str | None,
        wanted: Sequence[str],
        has_prose: bool,
    ) -> None:
        self.file = file
        self.has_prose = has_prose
        self._lines = lines
        self._quotes = quotes
        # A small number is as likely the index of a column as its name.
        self._wanted = {folded(name) for name in wanted if not re.fullmatch(r"\d{1,3}", name)}
        hint = re.fullmatch(r"sep=(.)\s*", lines[0]) if lines else None  # as Excel writes it
        self._stated_delimiter = hint[1] if hint else None
        if hint:
            lines[0] = ""

    def take_chromosome(self) -> str | None:
        """Drop a title that names the one sequence, as ChromHMM's does, and return that name."""
        opening = "".join(f"{line}\n" for line in self._lines[:_LINES_OF_TITLES])
        if self.has_prose or not (title := _CHROMHMM_OPENING.search(opening)):
            return None
        above = opening.count("\n", 0, title.end())
        self._lines[:above] = [""] * above
        return title[1]

    def has_wanted(self, cells: list[str]) -> bool:
        """Whether these cells name all the columns that the file should have."""
        return bool(self._wanted) and self._wanted <= set(map(folded, cells))

    def rows(self, delimiter: str) -> list[CsvRow]:
        """The rows, split leniently, since a title may hold anything. A lone "" is not blank."""
        lines = [line.strip() if delimiter == " " else line for line in self._lines]
        if delimiter == "\t" and self._quotes is None:
            split = list(enumerate(([*map(unquoted, line.split("\t"))] for line in lines), 1))
        else:
            reader = csv_reader(lines, delimiter, self._quotes)
            try:
                split = [(reader.line_num, [*map(str.strip, cells)]) for cells in reader]
            except csv.Error as error:
                raise FileError(self.file, reader.line_num, f"not CSV ({error})") from None
        return [
            CsvRow(above + 1, last, cells, "\n".join(self._lines[above:last]))
            for (above, _), (last, cells) in pairwise([(0, []), *split])
            if any(cells) or lines[last - 1].strip() == '""'
        ]

    def find_delimiter(self) -> str | None:
        """The first separator that splits most rows, or None for a single column."""
        if self._stated_delimiter:
            return self._stated_delimiter
        for delimiter in "\t;, ":
            rows = self.rows(delimiter)
            split = [r for r in rows if len(r.filled if delimiter == "\t" else r.cells) > 1]
            if len(split) * 2 <= len(rows):
                continue
            if delimiter in "\t;" or any(self.has_wanted(row.cells) for row in split):
                return delimiter
            if any(self.has_wanted([line.strip(' "')]) for line in self._lines):
                return None
            figures = [row for row in split if row.is_figures]
            if delimiter == " " and not figures and not all(row.is_quoted for row in split[1:]):
                return None
            self._check_not_one_number(delimiter, rows, figures)
            return delimiter
        return None

    def _check_not_one_number(
        self, delimiter: str, rows: list[CsvRow], figures: list[CsvRow]
    ) -> None:
        """Ask if the commas or spaces in some rows of `figures` may be parts of one number."""
        lines = [row.text.strip() for row in figures]
        texts = [row.cells for row in rows if not row.is_figures]
        if not lines:
            return
        if delimiter == " ":
            marks = "spaces between thousands"
            may_be_one = all(map(GROUPED_NUMBER.fullmatch, lines))
        elif texts:
            marks = "thousands or decimal commas"
            are_halves = all(re.fullmatch(r'[^.,"]+,[^.,"]+', line) for line in lines)
            may_be_one = are_halves and len(texts[-1]) == 1
        else:
            marks = "commas between thousands"
            wholes = (line.partition(".")[0] for line in lines)
            may_be_one = all(map(THOUSANDS[","].fullmatch, wholes))
        if may_be_one:
            cause = f"is {lines[0]!r} one number, with {marks}, or several columns?"
            advice = f"Give {option('delimiter', ';')} for one"
            advice += f", or {option('delimiter', delimiter)} for several"
            raise FileError(self.file, figures[0].first, f"{cause} {advice}")


def opens_as_table(text: str) -> bool:
    """Whether a row of names, under any titles, stands over rows that are mostly figures."""
    lines = [line for line in text.split("\n", _LINES_OF_A_TABLE)[:-1] if line.strip()]
    for delimiter in "\t,;":
        rows = [[cell.strip(' "\r') for cell in line.split(delimiter)] for line in lines]
        for top, names in enumerate(rows[:-3]):
            below = rows[top + 1 :]
            is_even = len(names) > 1 and set(map(len, below)) == {len(names)}
            if is_even and not any(map(NUMBER.match, names)):
                figures = ["text" not in map(cell_kind, own) for own in zip(*below, strict=True)]
                if 2 * sum(figures) > len(names):
                    return True
    return False


def without_footer(blocks: Iterator[Text], footer: int | None, file: str) -> Iterator[Text]:
    """Leave out the last `footer` lines that are not blank. Without it, ask about any totals."""
    first, held = next(blocks, (1, ""))
    for _, text in blocks:
        cut = _start_of_last(held + text, footer or _LINES_OF_TOTALS)
        ready = held[:cut]
        held = held[cut:] + text
        if ready:
            yield first, ready
            first += ready.count("\n")
    if footer is None:
        _check_totals(first, held, file)
    elif footer:
        held = held[: _start_of_last(held, footer)]
    if held:
        yield first, held


def _start_of_last(text: str, count: int) -> int:
    """Where the last `count` lines that hold something begin."""
    start = len(text)
    while count and start:
        end = start
        start = text.rfind("\n", 0, end - 1) + 1
        count -= bool(text[start:end].strip(' ,;\t\n"'))
    return start


def _check_totals(first: int, text: str, file: str) -> None:
    """Ask about a last row with a word such as Total, unless rows of data have that word too."""
    start = _start_of_last(text, _LINES_OF_TOTALS)
    above = text[:start]
    lines = text[start:].splitlines()
    for index, line in enumerate(lines):
        total = _TOTAL.search(line)
        if total and re.search(r"\d", line) and not re.search(r"[a-z]\d", line):
            others = [*above.splitlines()[1:], *lines[:index]]
            if others and not any(total[1] in other for other in others if re.search(r"\d", other)):
                count = sum(bool(rest.strip(' ,;\t"')) for rest in lines[index:])
                cause = f"is the row {total[1]!r} a summary?"
                advice = f"{option('footer', count)} to leave it out, or {option('footer', 0)}"
                line_number = first + above.count("\n") + index
                raise FileError(file, line_number, f"{cause} Give {advice} to keep it")
