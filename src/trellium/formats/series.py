"""Sequences in a CSV file: one observation to a row."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from trellium.errors import FileError
from trellium.files import PathLike
from trellium.formats.block import Entry
from trellium.formats.decimals import Numbers
from trellium.formats.table import MISSING_CELLS, Row, Table
from trellium.vocabulary import composed


@dataclass(frozen=True)
class Layout:
    """Which columns hold what. By default the file is one sequence, and every column a value."""

    values: tuple[str, ...] = ()
    sequence: str | None = None
    label: str | None = None
    weight: str | None = None
    delimiter: str | None = None
    decimal: str | None = None


class Series:
    """The sequences of one file. Numbers come as a flat array, with NaN for what is missing."""

    def __init__(
        self, path: PathLike, layout: Layout, usual: tuple[str, ...], numeric: bool, encoding: str
    ) -> None:
        """The `usual` value columns are used if the layout names none and the file has any."""
        special = layout.sequence, layout.label, layout.weight
        wanted = [*(layout.values or usual), *filter(None, special)]
        self._table = table = Table(path, encoding, layout.delimiter, wanted, numeric)
        self._decimal, self._numeric = layout.decimal, numeric
        taken = [None if name is None else table.column(name) for name in special]
        self._sequence, self._label, self._weight = taken
        values = layout.values or (usual if any(map(table.has, usual)) else ())
        rest = [place for place, name in enumerate(table.names) if name and place not in taken]
        self._values = list(map(table.column, values)) or rest
        self.columns = [table.names[place] for place in self._values]
        if not self.columns or len(set(self.columns)) < len(self.columns):
            raise FileError(table.file, None, "the values need columns of their own, named apart")
        if not numeric:
            self._check_symbols(bool(values))

    def _check_symbols(self, by_name: bool) -> None:
        table, column = self._table, self._values[0]
        if len(self._values) > 1:
            cause = f"symbols take one column, not {len(self._values)}: give --columns or --family"
            raise FileError(table.file, None, cause)
        symbols = {cells[column] for _, cells in table.head if column < len(cells)}
        if not by_name and self.columns[0] in symbols and not self.columns[0].isdecimal():
            cause = f"{self.columns[0]!r} may be a header or a symbol: put a header above the rows"
            raise FileError(table.file, None, cause)

    def _rows(self) -> Iterator[Row]:
        table, width = self._table, len(self._table.names)
        for line, cells in table.rows:
            if len(cells) < width or any(cells[width:]):
                cause = f"{len(cells)} cells, where the columns are {', '.join(table.names)}"
                raise FileError(table.file, line, cause)
            yield line, cells

    def entries(self) -> Iterator[Entry]:
        file, key, columns, numeric = self._table.file, self._sequence, self._values, self._numeric
        weights = [] if self._weight is None else [self._weight]
        numbers = Numbers(self._table, columns * numeric + weights, self._decimal)
        seen = set()
        for name, rows in groupby(self._rows(), lambda row: key is None or composed(row[1][key])):
            lines, numbers_read, symbols, labels = array("q"), array("d"), [], []
            weights_read = set()
            for line, cells in rows:
                lines.append(line)
                if numeric:
                    numbers_read.extend(numbers.read_row(line, columns, cells))
                else:
                    symbols.append(cells[columns[0]] or None)
                if self._label is not None:
                    labels.append("" if cells[self._label] in MISSING_CELLS else cells[self._label])
                if weights:
                    weights_read.update(numbers.read_row(line, weights, cells))
                    if len(weights_read) > 1:
                        raise FileError(file, line, "a sequence must have one weight throughout")
            if name in seen or not name:
                cause = f"sequence {name!r} comes back after another; keep its rows together"
                raise FileError(file, lines[0], cause if name else "the sequence column is empty")
            seen.add(name)
            values, weight = numbers_read if numeric else symbols, min(weights_read, default=1.0)
            yield Entry(lines, values, labels or None, None if name is True else str(name), weight)
