"""Tables: a CSV file with a text in each row, and a frame or a file with a word in each."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from importlib import import_module
from importlib.util import find_spec
from itertools import count, islice
from typing import IO, Any

import numpy as np

from trellium.data.columns import find_column
from trellium.data.csv_file import CsvFile, CsvOptions
from trellium.data.csv_writer import write_csv
from trellium.data.frames import Frame, is_series
from trellium.errors import FileError, TrelliumError, option
from trellium.files import PathLike
from trellium.tagging.formats.annotated import Word, word_columns
from trellium.tagging.formats.prose import Tokeniser
from trellium.tagging.formats.sentences import SentenceBatch, column_names
from trellium.tagging.formats.texts import text_groups

_LIBRARIES = ("pandas", "polars", "pyarrow")
_WHOLE_NUMBERS = ("row", "sentence", "start", "end")
_NO_DELIMITER = "\x1f"


class _TableOfText(CsvFile):
    """Unlike a table of figures, this may well have cells of several lines."""

    _has_prose = True

    def _check_one_row(self, first: int, lines: list[str]) -> None:
        """Such a cell is doubted only if its closing quotation mark is not where it ends."""
        try:
            next(csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            super()._check_one_row(first, lines)


def read_text_column(
    path: PathLike,
    text_column: str,
    id_column: str | None,
    options: CsvOptions,
    tokeniser: Tokeniser,
    by_line: bool = False,
) -> Iterator[SentenceBatch]:
    """The sentences in one column. A row's name is its cell of `id_column`, or its number."""
    wanted = [text_column, id_column] if id_column else [text_column]
    # A review that begins with "Average" is no row of totals.
    options = replace(options, footer=options.footer or 0, blank_rows="skip")
    table = _TableOfText(path, options, wanted, numeric=False)
    if len(table.names) == 1 and not options.delimiter and table.delimiter != "\t":
        table.delimiter = _NO_DELIMITER  # so commas and semicolons are text
    try:
        places = [find_column(table.names, name) for name in wanted]
    except TrelliumError as error:
        raise FileError(table.file, table.header_line, str(error)) from None

    row_numbers = map(str, count(1))
    for cells in table.read(places, key=None):
        texts = [cell.strip() for cell in cells.columns[places[0]]]
        names = cells.columns[places[1]] if id_column else list(islice(row_numbers, len(texts)))
        for group in text_groups(texts):
            for batch in group.batches(tokeniser, by_line):
                assert batch.rows is not None
                owners = batch.rows.owners
                rows = batch.rows._replace(names=[names[row].strip() for row in owners.tolist()])
                lines = cells.lines[owners].repeat(np.diff(batch.offsets))
                yield replace(batch, rows=rows, file=table.file, lines=lines.data)


def write_word_table(
    stream: IO[str], batches: Iterable[SentenceBatch], column: str, delimiter: str
) -> None:
    """Write a header, and a row for each word. Sentences count from 1 in each text."""
    has_header = False
    for batch in batches:
        assert batch.rows is not None
        sizes = np.diff(batch.offsets)
        columns: dict[str, Sequence[object]] = {}
        if batch.document:
            columns["file"] = [batch.document] * len(batch.words)
        columns["row"] = np.array(batch.rows.names, object).repeat(sizes).tolist()
        columns["sentence"] = np.repeat(batch.rows.numbers + 1, sizes).tolist()
        columns |= word_columns(batch)
        if not has_header:
            write_csv(stream, [list(columns)], delimiter)
            has_header = True
        write_csv(stream, zip(*columns.values(), strict=True), delimiter)
    if not has_header:
        tags = ("upos", "feats") if column == "morph" else column_names(column)
        write_csv(stream, [("row", "sentence", "text", "start", "end", *tags)], delimiter)


def word_frame(batches: Iterable[SentenceBatch], texts: object, library: str | None) -> Any:
    """A data frame with a row for each word. If `texts` is a series, the frame is of its kind."""
    import narwhals

    series = Frame(texts) if is_series(texts) else None
    library = library or (series and series.library) or "pandas"
    if library not in _LIBRARIES or not find_spec(library):
        cause = f"a data frame needs {library}; {option('library')} may name any of "
        raise TrelliumError(f"{cause}{', '.join(_LIBRARIES)} that is installed")

    cells: dict[str, list[object]] = defaultdict(list)
    for batch in batches:
        assert batch.rows is not None
        sizes = np.diff(batch.offsets)
        cells["row"] += batch.rows.owners.repeat(sizes).tolist()
        cells["sentence"] += batch.rows.numbers.repeat(sizes).tolist()
        for name, column in word_columns(batch).items():
            cells[name] += column

    columns: dict[str, Any] = {}
    for name in ("row", "sentence", *Word._fields):
        if name in _WHOLE_NUMBERS:
            columns[name] = np.array(cells[name], np.int64)
        else:
            columns[name] = cells[name] or [None] * len(cells["row"])
    backend = import_module(library)
    if series and series.index is not None:
        labels = series.index.to_flat_index()
        if library != "pandas":
            labels = narwhals.new_series("row", _of_one_type(labels), backend=backend)
        columns["row"] = labels[columns["row"]]
    frame = narwhals.from_dict(columns, backend=backend)
    # A column without values shows no type. In pandas, though, a cast might spell None out.
    if library != "pandas" or not len(frame):
        strings = [name for name in Word._fields if name not in _WHOLE_NUMBERS]
        frame = frame.with_columns(narwhals.col(strings).cast(narwhals.String))
    return frame.to_native()


def _of_one_type(index: Any) -> list[object]:
    """The labels of a pandas index, as strings unless any library has a column for them."""
    pairs = zip(index.tolist(), index.isna(), strict=True)
    labels = [None if is_missing else label for label, is_missing in pairs]
    kinds = {type(label) for label in labels if label is not None}
    if len(kinds) == 1 and issubclass(kinds.pop(), str | int | float | date | timedelta):
        return labels
    return [None if label is None else str(label) for label in labels]
