"""The sequences of a CSV file: its columns given their roles, and its cells read for them."""

import re
import sys
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.data.batch import Dataset, Label, objects
from trellium.data.columns import Named, is_named
from trellium.data.csv_file import CellBlock, CsvFile
from trellium.data.csv_numbers import MISSING_CELLS, SPREADSHEET_ERROR, NumberReader, cell_kind
from trellium.data.datasets import DatasetMaker, RowBlock
from trellium.data.dates import as_bytes
from trellium.data.moments import side_by_side
from trellium.data.origin import Origin
from trellium.data.roles import Expected, TableOptions, find_roles
from trellium.data.spool import Spool
from trellium.data.time_columns import CELLS_TO_JUDGE, TimeColumns, find_time, may_order_rows
from trellium.data.times import Times
from trellium.errors import FileError, TrelliumError, option
from trellium.files import PathLike, is_whole_file
from trellium.vocabulary import composed


class _CsvPreview:
    """The first rows of a file as a `roles.Preview`. The cell `missing` counts as empty."""

    def __init__(self, csv: CsvFile, missing: str | None) -> None:
        self.names = self.all_names = csv.names
        self._csv = csv
        self._absent = MISSING_CELLS | {missing}

    def present(self, index: int) -> list[str]:
        return [cell for cell in self._csv.sample(index) if cell not in self._absent]

    def holds_symbols(self, index: int) -> bool:
        """Most cells decide, so that a spoiled one is reported and makes no symbols of the rest."""
        kinds = list(map(cell_kind, self.present(index)))
        return 2 * kinds.count("number") < len(kinds)

    def holds_codes(self, index: int) -> bool:
        return False

    def head(self, index: int) -> Array:
        """Numbers are read roughly, as this is only to see what a column is for."""
        cells = self._csv.sample(index)
        if self.holds_symbols(index):
            return objects([None if cell in MISSING_CELLS else cell for cell in cells])
        numbers = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            with suppress(ValueError):
                numbers[row] = float(cell.replace(",", "."))
        return numbers

    def time_columns(self, rows: Ints | slice, taken: Collection[int | None]) -> TimeColumns | None:
        samples = {}
        for index, name in enumerate(self.names):
            kinds = set(map(cell_kind, self.present(index)[:CELLS_TO_JUDGE]))
            if index not in taken and (may_order_rows(name) or kinds - {"number"}):
                samples[index] = self.head(index)[rows]
        return find_time(self.names, samples)


class CsvReader:
    """The sequences of one CSV file.

    path: the file, or "-".
    options: what the user has said of it.
    expected: what the model needs.
    """

    def __init__(self, path: PathLike, options: TableOptions, expected: Expected) -> None:
        named = [] if expected.roles_are_optional else options.named_columns
        wanted = [*(options.columns or expected.columns or ()), *named]
        csv = CsvFile(path, options, wanted, expected.numeric is not False)
        preview = _CsvPreview(csv, options.missing)
        self._csv = csv
        self._options = options
        self._expected = expected
        self._can_read_ahead = is_whole_file(path)
        self._preview = preview
        try:
            roles = find_roles(preview, options, expected)
        except TrelliumError as error:
            raise FileError(csv.file, None, str(error)) from None
        self._roles = roles
        self.columns = tuple(csv.names[index] for index in roles.values)
        if roles.numeric and expected.states is None and len(roles.values) == 1:
            self._check_not_text()
        if not roles.numeric and not wanted and options.header is None:
            self._check_header_is_no_symbol()

        keys = [] if roles.sequence is None else preview.present(roles.sequence)
        self._are_sequences_numbered = bool(keys) and "text" not in map(cell_kind, keys)
        numbers = [index for index in roles.values if index not in roles.symbols]
        self._numbers = self._number_reader([*(numbers if roles.numeric else ()), roles.weight])
        self._time_indexes = roles.time.indexes if roles.time else ()
        self._time_numbers = {
            index: self._number_reader([index, *numbers])
            for index in self._time_indexes
            if not preview.holds_symbols(index)
        }

    def _check_not_text(self) -> None:
        cells = self._preview.present(self._roles.values[0])
        if cells and not any(re.search(r"\d", cell) for cell in cells):
            cause = f"the column {self.columns[0]!r} holds text, not numbers"
            advice = f"for symbols, give {option('numeric', False)}"
            raise FileError(self._csv.file, None, f"{cause}; {advice}")

    def _number_reader(self, columns: list[int | None]) -> NumberReader:
        csv = self._csv
        sample = (cell for index in columns if index is not None for cell in csv.sample(index))
        options = self._options
        return NumberReader(csv.file, sample, csv.delimiter, options.decimal, options.missing)

    def _check_header_is_no_symbol(self) -> None:
        name = self.columns[0]
        line = self._csv.header_line
        among_cells = name in self._preview.present(self._roles.values[0])
        if line and (among_cells or self._expected.is_symbol(name)):
            advice = f"give {option('header', line)} or {option('header', 0)}"
            raise FileError(self._csv.file, line, f"{name!r} may be a header or a symbol: {advice}")

    def datasets(self, size: int) -> Iterator[Dataset]:
        """Runs of whole sequences that hold about `size` values."""
        csv = self._csv
        roles = self._roles
        times = None
        if roles.time:
            names = tuple(csv.names[index] or "time" for index in roles.time.indexes)
            times = Times(names, np.empty(0), roles.time.evidence)
        origin = Origin(names=[csv.chromosome] if csv.chromosome else None, times=times)
        maker = DatasetMaker(roles, self._options.missing, origin, csv.file)
        others = [roles.sequence, roles.label, roles.weight, *roles.kept.values(), *roles.interval]
        others += self._time_indexes
        needed = [*roles.values, *(index for index in others if index is not None)]
        blocks: Iterable[RowBlock]
        blocks = (self._rows(cells, maker) for cells in csv.read(needed, roles.sequence))
        if roles.sequence is not None and self._can_read_ahead and size < sys.maxsize:
            # Any sequence may have more rows at the very end, so all are seen before one is given.
            spool = Spool[RowBlock]()
            spool.extend(blocks)
            blocks = spool
        return maker.datasets(blocks, size)

    def _rows(self, cells: CellBlock, maker: DatasetMaker) -> RowBlock:
        roles = self._roles
        if roles.numeric:
            values = np.empty((len(cells.lines), len(roles.values)))
            for column, index in zip(values.T, roles.values, strict=True):
                column[:] = np.nan if index in roles.symbols else self._floats(cells, index)
        else:
            self._check_no_second_header(cells)
            values = self._converted(cells, roles.values[0], self._symbol)
        found = {}
        if roles.symbols:
            symbols = [self._converted(cells, index, self._symbol) for index in roles.symbols]
            found["symbols"] = np.column_stack(symbols)
        if roles.kept:
            texts = [cells.columns[index] for index in roles.kept.values()]
            found["kept"] = np.strings.strip(np.array(texts, np.dtypes.StringDType())).T
        if roles.sequence is not None:
            keys = self._converted(cells, roles.sequence, self._sequence_name)
            found["sequences"] = maker.sequences.number(keys)
        if roles.time:
            found["times"] = side_by_side(
                [self._times(cells, index) for index in self._time_indexes]
            )
        if roles.label is not None:
            found["labels"] = self._converted(cells, roles.label, self._label)
        if roles.weight is not None:
            found["weights"] = self._floats(cells, roles.weight)
        if roles.interval:
            found["intervals"] = self._intervals(cells)
        return RowBlock(values, cells.lines, **found)

    def _check_no_second_header(self, cells: CellBlock) -> None:
        """Files that were joined have one, which among symbols would pass for a sequence."""
        names = self._csv.names
        key = self._roles.sequence
        if key is None or not self._csv.header_line or names[key] not in cells.columns[key]:
            return
        row = cells.columns[key].index(names[key])
        if all(column[row].strip() == names[index] for index, column in cells.columns.items()):
            raise FileError(self._csv.file, int(cells.lines[row]), "the header comes again here")

    def _times(self, cells: CellBlock, index: int) -> Array:
        """Dates stay text until a whole sequence can show which number is the day."""
        if index not in self._time_numbers:
            return as_bytes(cells.columns[index])
        return self._time_numbers[index].read_leniently(cells.columns[index])

    def _intervals(self, cells: CellBlock) -> Floats:
        """A "start" counts from 0, as in BED. Any other position is a site, from 1."""
        first, *last = (self._floats(cells, index) for index in self._roles.interval)
        width = self._options.bin_size or 1
        if not is_named(self._csv.names[self._roles.interval[0]], Named.START):
            # The bin that holds a position is the same whether that counts from 0 or from 1.
            first = first - first % width if self._options.bin_size else first - 1
        return np.column_stack([first, last[0] if last else first + width])

    def _floats(self, cells: CellBlock, index: int) -> Floats:
        return self._numbers.read(cells.columns[index], cells.lines, self._csv.names[index])

    def _converted(self, cells: CellBlock, index: int, convert: Callable[[str], object]) -> Array:
        """What `convert` makes of each trimmed cell. It is called once for each distinct one."""
        column = cells.columns[index]
        meanings = {}
        for cell in dict.fromkeys(column):
            try:
                meanings[cell] = convert(cell.strip())
            except TrelliumError as error:
                line = int(cells.lines[column.index(cell)])
                raise FileError(self._csv.file, line, str(error)) from None
        return np.fromiter(map(meanings.__getitem__, column), object, len(column))

    def _symbol(self, cell: str) -> str | None:
        if self._may_be_missing(cell) and not self._expected.is_symbol(cell):
            raise _missing_or(cell, "a symbol")
        return sys.intern(cell) or None

    def _label(self, cell: str) -> Label:
        if self._expected.is_state(cell):
            return cell
        is_error = SPREADSHEET_ERROR.fullmatch(cell)
        if cell in MISSING_CELLS or (is_error and cell == self._options.missing):
            return None
        if self._may_be_missing(cell):
            raise _missing_or(cell, "a state")
        return self._expected.label(cell)

    def _may_be_missing(self, cell: str) -> bool:
        """Whether a cell looks like a missing one, and the user has not said if it is."""
        missing = self._options.missing
        if cell in MISSING_CELLS:
            return bool(cell) and missing is None
        return missing not in (cell, "") and bool(SPREADSHEET_ERROR.fullmatch(cell))

    def _sequence_name(self, cell: str) -> str:
        """Among numbers or dates, NA is no name, and wide digits are the usual ones."""
        if SPREADSHEET_ERROR.fullmatch(cell):
            raise TrelliumError(f"{cell!r} is a spreadsheet's error, and names no sequence")
        if not self._are_sequences_numbered:
            return composed(cell)
        return "" if cell in MISSING_CELLS else unicodedata.normalize("NFKC", cell)


def _missing_or(cell: str, otherwise: str) -> TrelliumError:
    advice = f"Give {option('missing', cell)}, or {option('missing', '')} to keep it"
    return TrelliumError(f"is {cell!r} missing, or {otherwise}? {advice}")
