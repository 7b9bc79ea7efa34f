"""The rows of a CSV file, a block at a time, with none lost or merged."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from trellium.arrays import Ints
from trellium.data.csv_header import HeaderSearch
from trellium.data.csv_layout import Head, csv_reader, unquoted, without_footer
from trellium.errors import FileError, option
from trellium.files import PathLike, display_name, extension, read_blocks

DecimalMark = Literal[".", ","]
Quotes = Literal["csv", "none"]
BlankRows = Literal["skip", "missing"]

_LINES_TO_JUDGE = 300
_UNCLOSED = "a quotation mark here is not closed on its line, and would swallow the rows below"


@dataclass(frozen=True, kw_only=True)
class CsvOptions:
    """What settles a file that could be read in two ways. See `data.reading.read_sequences`."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: DecimalMark | None = None
    header: int | None = None
    footer: int | None = None
    quotes: Quotes | None = None
    blank_rows: BlankRows | None = None


class CellBlock(NamedTuple):
    """Some rows, by column. A cell may have spaces around it."""

    lines: Ints
    columns: dict[int, list[str]]


class CsvFile:
    """The `names` of a file's columns, and its rows. Without a header, they are 1, 2 and so on.

    path: the file, or "-".
    options: what the user has said of it.
    wanted: names of columns that it should have.
    numeric: whether its values may be numbers.
    """

    _has_prose = False  # whether cells hold running text, as in a table for the tagger

    def __init__(
        self, path: PathLike, options: CsvOptions, wanted: Sequence[str], numeric: bool
    ) -> None:
        self.file = display_name(path)
        self._options = options
        blocks = without_footer(read_blocks(path, options.encoding), options.footer, self.file)
        text = ""
        count = _LINES_TO_JUDGE + (options.header or 0)
        while text.count("\n") < count and (block := next(blocks, None)):
            text += block[1]
        lines = text.split("\n", count)[:-1]
        head = Head(self.file, lines, options.quotes, wanted, self._has_prose)
        self.chromosome = head.take_chromosome() if options.header in (None, 2) else None
        """The name of the one sequence, if a title gives it."""
        for_one_column = "\t" if extension(path) == ".tsv" else ";"
        self.delimiter = options.delimiter or head.find_delimiter() or for_one_column
        search = HeaderSearch(head, self.delimiter)
        names, begin, self._sample = search.find(options.header, numeric)
        if not self._sample and text.count("\n") < count:
            raise FileError(self.file, None, "there are no sequences in this file, only a header")
        self.header_line = begin - 1 if names else None
        width = max((len(row.filled) for row in self._sample), default=0)
        self.names = names or [str(index + 1) for index in range(width)]
        self._blocks = chain([(begin, text.split("\n", begin - 1)[-1])], blocks)
        self._gap: list[int] = []  # the lines of empty rows since the last that held something
        self._last_key: str | None = None

    def sample(self, index: int) -> list[str]:
        """The first cells of a column."""
        return [row.cells[index] for row in self._sample if index < len(row.cells)]

    def read(self, wanted: Sequence[int], key: int | None) -> Iterator[CellBlock]:
        """The cells of the `wanted` columns. The one at `key`, if any, names the sequences."""
        for first, text in self._blocks:
            cells = None if self._gap else self._split_at_once(first, text, wanted)
            cells = cells or self._split_by_row(first, text, wanted, key)
            if len(cells.lines):
                self._last_key = "" if key is None else cells.columns[key][-1].strip()
                yield cells
        if self._gap and key is None and self._options.blank_rows == "missing":
            yield CellBlock(np.array(self._gap), {index: [""] * len(self._gap) for index in wanted})

    def _split_at_once(self, first: int, text: str, wanted: Sequence[int]) -> CellBlock | None:
        """The quick way, for rows of one length with no quotes and no empty row among them."""
        mark = self.delimiter
        width = len(self.names)
        if '"' in text and self._options.quotes != "none":
            return None
        if mark == " " and any(gap in f"\n{text}" for gap in ("  ", "\n ", " \n")):
            return None
        count = text.count("\n")
        # Each line's end becomes a cell of its own, so that a row of another length shows.
        step = text.count(mark, 0, text.find("\n")) + 2
        cells = text.replace("\n", f"{mark}\n{mark}").split(mark)[:-1]
        if step <= width or len(cells) != count * step or cells[step - 1 :: step] != ["\n"] * count:
            return None
        if any("".join(cells[index::step]).strip() for index in range(width, step - 1)):
            return None
        if not any(all(map(str.strip, cells[index::step])) for index in range(width)):
            return None
        columns = {index: cells[index::step] for index in wanted}
        return CellBlock(np.arange(first, first + count), columns)

    def _split_by_row(
        self, first: int, text: str, wanted: Sequence[int], key: int | None
    ) -> CellBlock:
        width = len(self.names)
        lines: list[int] = []
        rows: list[list[str]] = []
        for number, line, cells in self._rows(first, text):
            if not "".join(cells).strip() and not (width == 1 and line.strip() == '""'):
                begun = bool(rows or line.strip(" ")) or self._last_key is not None
                if begun and max(len(cells), 1) >= width:
                    self._gap.append(number)
                continue
            if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                columns = ", ".join(filter(None, self.names))
                cause = f"{len(cells)} cells, where the columns are {columns}"
                advice = f"see {option('delimiter')} and {option('footer')}"
                raise FileError(self.file, number, f"{cause}; {advice}")
            if self._gap:
                previous = rows[-1][key].strip() if rows and key is not None else self._last_key
                if key is None or cells[key].strip() == previous:
                    missing = self._gap_as_rows()
                    lines += missing
                    blank = [cell if index == key else "" for index, cell in enumerate(cells)]
                    rows += [blank] * len(missing)
                self._gap = []
            lines.append(number)
            rows.append(cells)
        return CellBlock(np.array(lines), {index: [row[index] for row in rows] for index in wanted})

    def _gap_as_rows(self) -> list[int]:
        """The lines of the empty rows inside a sequence that count as observations."""
        if self._options.blank_rows is None:
            cause = "is this empty row a missing observation, or only spacing?"
            advice = f"Give {option('blank_rows', 'missing')} or {option('blank_rows', 'skip')}"
            raise FileError(self.file, self._gap[0], f"{cause} {advice}")
        return self._gap if self._options.blank_rows == "missing" else []

    def _rows(self, first: int, text: str) -> Iterator[tuple[int, str, list[str]]]:
        """The number, text and cells of each row's first line. A quoted cell may go past `text`."""
        if self.delimiter == "\t" and self._options.quotes is None:
            for number, line in enumerate(text.split("\n")[:-1], first):
                cells = line.split("\t")
                yield number, line, list(map(unquoted, cells)) if '"' in line else cells
            return
        waiting = deque(text.split("\n")[:-1])
        taken: list[str] = []
        unclosed = f"{_UNCLOSED}; see {option('quotes', 'none')}"
        reader = csv_reader(self._feed(waiting, taken), self.delimiter, self._options.quotes)
        while waiting:
            try:
                cells = next(reader)
            except EOFError:
                raise FileError(self.file, first, unclosed) from None
            except csv.Error as error:
                cause = unclosed if taken[1:] else f"not CSV ({error})"
                raise FileError(self.file, first, cause) from None
            if len(taken) > 1 and self._options.quotes is None:
                self._check_one_row(first, taken)
            yield first, taken[0], cells
            first += len(taken)
            taken.clear()

    def _feed(self, waiting: deque[str], taken: list[str]) -> Iterator[str]:
        """Move lines from `waiting` to `taken` as a reader asks for them, reading on if need be."""
        while True:
            while not waiting:
                block = next(self._blocks, None)
                if block is None:
                    raise EOFError
                waiting.extend(block[1].split("\n")[:-1])
            taken.append(waiting.popleft())
            yield (taken[-1].strip() if self.delimiter == " " else taken[-1]) + "\n"

    def _check_one_row(self, first: int, lines: list[str]) -> None:
        """Refuse a cell of several lines if each could be a row of its own."""
        whole = [line.count(self.delimiter) >= len(self.names) - 1 for line in lines]
        if whole[0] and any(whole[1:]):
            advice = f"give {option('quotes', 'none')} if it is text"
            advice += f", or {option('quotes', 'csv')} for a cell of several lines"
            raise FileError(self.file, first, f"{_UNCLOSED}: {advice}")
