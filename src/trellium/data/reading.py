"""The one way from a file or a data frame to a batch."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain, islice
from os import PathLike as OsPath
from typing import Literal, TypedDict, Unpack, get_args

from trellium.data.batch import ArrayLike, Dataset
from trellium.data.csv_file import BlankRows, DecimalMark, Quotes
from trellium.data.csv_layout import opens_as_table
from trellium.data.csv_reader import CsvReader
from trellium.data.datasets import in_runs
from trellium.data.fasta import (
    bare_records,
    fasta_datasets,
    opens_as_fasta,
    opens_as_fastq,
    read_fasta,
    read_fastq,
)
from trellium.data.frame_reader import read_frame
from trellium.data.frames import is_frame
from trellium.data.obs import ObsEntry, read_obs, upper_lines_hold
from trellium.data.origin import FileLines, Origin
from trellium.data.roles import Expected, TableOptions
from trellium.data.symbols import named
from trellium.errors import FileError, TrelliumError, option
from trellium.files import (
    PathLike,
    display_name,
    extension,
    is_whole_file,
    lines_of,
    peek_standard_input,
    read_blocks,
    split_fields,
)
from trellium.vocabulary import composed

SPACE = "␣"
"""The symbol for the gap between two words, where the symbols are characters."""

Format = Literal["obs", "text", "csv", "fasta", "fastq"]
Unit = Literal["word", "char"]

_FORMATS: dict[str, Format] = {".obs": "obs", ".csv": "csv", ".tsv": "csv"}
_FORMATS |= dict.fromkeys((".fa", ".fasta", ".fna", ".faa", ".ffn", ".fas"), "fasta")
_FORMATS |= dict.fromkeys((".fq", ".fastq"), "fastq")
_ANNOTATIONS = (".bed", ".bedgraph", ".bdg", ".bg", ".gff", ".gff3", ".gtf", ".vcf", ".sam", ".wig")
_BED_LINES = re.compile(r"((#|track |browser ).*\n)*([^\W\d]\S*\t\d+\t\d+(\t.*)?\r?\n){2}")
_LINES_TO_JUDGE = 1000
_LETTERS_TO_JUDGE = 100_000
_MEASUREMENTS = re.compile(r"\d{1,3}|.*(?<![\w.])[-+]?\d*\.\d+([eE][-+]?\d+)?")
CHOICES = {
    "format": get_args(Format),
    "unit": get_args(Unit),
    "decimal": get_args(DecimalMark),
    "quotes": get_args(Quotes),
    "blank_rows": get_args(BlankRows),
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions(TableOptions):
    """All that a user can say about how to read sequences. See `read_sequences`."""

    format: Format | None = None
    unit: Unit | None = None
    labels: bool = False

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise TrelliumError(f"{name} must be one of {', '.join(map(repr, choices))}")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise TrelliumError("the delimiter must be one character, and no quotation mark")
        for count in (self.header, self.footer):
            if count is not None and (type(count) is not int or count < 0):
                raise TrelliumError("header is a line's number, and footer a number of lines")
        time = self.time_column
        names = time if isinstance(time, list | tuple) else [time]
        if time is not None and time is not False and not all(isinstance(n, str) for n in names):
            advice = "or False to keep the rows as they stand"
            raise TrelliumError(f"time_column is a name or a list of names, {advice}")

    def format_of(self, path: PathLike) -> Format | None:
        """What the options or the name say of a file's format."""
        shared = ("encoding", "missing", "bin_size")
        for_csv = (field.name for field in fields(TableOptions) if field.name not in shared)
        implied = any(getattr(self, name) not in (None, ()) for name in for_csv)
        return self.format or _FORMATS.get(extension(path)) or ("csv" if implied else None)


class SequenceFile:
    """A file of sequences in any format, to be read once, a block at a time.

    path: the file, or "-" for standard input.
    options: what the user has said of it.
    expected: what the model needs.

    As it is read, `options` comes to hold what the file has settled, such as its columns, and
    `has_states` whether it gives any.
    """

    def __init__(self, path: PathLike, options: ReadOptions, expected: Expected) -> None:
        self.name = display_name(path)
        if expected.clock is not None:
            options = replace(options, times=expected.clock)
        self.options = options
        self.has_states = False
        self._path = path
        self._expected = expected
        self._text = read_blocks(path, options.encoding)
        self.format = options.format or self._find_format(options.format_of(path))
        if options.keep and self.format != "csv":
            raise FileError(self.name, None, "only a table has columns to keep")
        if expected.numeric and self.format != "csv":
            raise FileError(self.name, None, "the wrong kind of model for symbols: it reads CSV")

    @property
    def holds_residues(self) -> bool:
        """Whether these are the named records of DNA, RNA or proteins."""
        return self.format in ("fasta", "fastq")

    def _opening(self, said: Format | None) -> str:
        """The start of the file, which is still there to be read; empty if it would not be."""
        if self._path == "-":
            return peek_standard_input()
        if (said or self._expected.numeric) and not is_whole_file(self._path):
            return ""  # the readers of CSV and .obs open it again, which a pipe does not allow
        first = list(islice(self._text, 1))
        self._text = chain(first, self._text)
        return first[0][1] if first else ""

    def _find_format(self, said: Format | None) -> Format:
        """The format that the name or the options have `said`, unless the text shows another."""
        if said in ("fasta", "fastq"):
            return said
        opening = self._opening(said)
        if opens_as_fasta(opening):
            return "fasta"
        if opens_as_fastq(opening):
            return "fastq"
        if said:
            return said
        if extension(self._path) in _ANNOTATIONS or _BED_LINES.match(opening):
            cause = "this lists places in a genome, and not a sequence of observations"
            advice = f"give {option('columns')} and {option('sequence_column')}"
            raise FileError(self.name, None, f"{cause}; to read it as a table, {advice}")
        can_reopen = self._path == "-" or is_whole_file(self._path)
        is_table = can_reopen and not self.options.unit and opens_as_table(opening)
        if self._expected.numeric or is_table:
            return "csv"
        if self._path != "-" or self.options.unit == "char":
            return "text"
        return self._obs_or_text(opening)

    def _obs_or_text(self, opening: str) -> Format:
        """Whether standard input, which has no name to go by, has lines of states."""
        lines = opening.split("\n")
        if len(lines) >= 10:
            del lines[-1]  # which may be cut short
        rows = [split_fields(line.rstrip("\r")) for line in lines]
        filled = list(filter(None, rows))
        upper = filled[0:-1:2]
        lower = filled[1::2]
        if not upper or list(map(len, upper)) != list(map(len, lower)):
            return "text"
        symbols = self._expected.symbols
        states = self._expected.states
        if symbols is not None and not all(map(self._expected.is_state, set().union(*upper))):
            return "text"
        if (symbols is None and max(map(len, filled)) == 1) or not any(rows[::2]):
            return "text"
        if upper_lines_hold(upper, lower, states, symbols) == "states" and (symbols or upper[1:]):
            return "obs"
        advice = f"give {option('format', 'obs')} or {option('format', 'text')}"
        raise FileError(self.name, None, f"every other line may be states or symbols; {advice}")

    def blocks(self, size: int = 1 << 16) -> Iterator[Dataset]:
        """Runs of whole sequences that hold about `size` values."""
        if self.format == "csv":
            reader = CsvReader(self._path, self.options, self._expected)
            self.options = replace(self.options, columns=reader.columns)
            yield from reader.datasets(size)
            return
        if self.holds_residues:
            records = (read_fasta if self.format == "fasta" else read_fastq)(self._text, self.name)
            symbols = self._expected.symbols
            if symbols and self._expected.is_profile:
                records = bare_records(records, symbols.names)
            self.options = replace(self.options, unit="char")
            yield from fasta_datasets(records, self.name, symbols, self.options.missing, size)
            return
        entries = self._read_obs() if self.format == "obs" else self._read_text()
        yield from map(self._dataset, in_runs(entries, lambda entry: len(entry.outputs), size))

    def whole(self) -> Dataset:
        for block in self.blocks(sys.maxsize):
            return block
        raise FileError(self.name, None, "there are no sequences in this file")

    def _dataset(self, block: list[ObsEntry]) -> Dataset:
        lines, states, outputs = zip(*block, strict=True)
        symbols = named(outputs, self.options.missing)
        data = Dataset(symbols.values, symbols.offsets)
        data.vocabulary = symbols.vocabulary
        data.origin = Origin(lines=FileLines(self.name, lines))
        self.has_states = self.has_states or any(states)
        if self.options.labels:
            meanings = {text: self._expected.label(text) for text in set().union(*states)}
            data.labels = [list(map(meanings.__getitem__, own)) or None for own in states]
        return data

    def _read_obs(self) -> Iterator[ObsEntry]:
        entries = read_obs(self._path, self.options.encoding)
        if self.options.format or self.options.labels or self._path == "-":
            return entries
        head = _first(entries)
        upper = [entry.states for entry in head if entry.states]
        lower = [entry.outputs for entry in head if entry.states]
        held = upper_lines_hold(upper, lower, self._expected.states, self._expected.symbols)
        if held != "states":
            line = next(entry.line for entry in head if entry.states) - 1
            advice = f"give {option('format', 'text')} if every line is a sequence"
            advice += f", or else {option('format', 'obs')}"
            raise FileError(self.name, line, f"this line of states looks like symbols: {advice}")
        return chain(head, entries)

    def _read_text(self) -> Iterator[ObsEntry]:
        """Each line that is not blank is a sequence. Characters come as one string."""
        lines = lines_of(self._text)
        split = (ObsEntry(number, [], split_fields(line)) for number, line in lines)
        entries: Iterator[ObsEntry] = (entry for entry in split if entry.outputs)
        unit = self.options.unit
        symbols = self._expected.symbols
        spaced = False  # whether there may be a space between each letter and the next
        if unit is None and symbols is not None:
            letters = all(len(composed(str(name))) == 1 for name in symbols.names)
            unit = "char" if letters else "word"
            spaced = SPACE not in symbols.names
        elif unit is None:
            head = _first(entries)
            unit = self._find_unit(head)
            entries = chain(head, entries)
            self.options = replace(self.options, unit=unit)
        for entry in entries:
            words = entry.outputs
            if unit == "word" or (spaced and all(len(composed(word)) == 1 for word in words)):
                yield entry
            else:
                yield ObsEntry(entry.line, [], composed(SPACE.join(words)))  # type: ignore[arg-type]

    def _find_unit(self, head: list[ObsEntry]) -> Unit:
        """A list of words, one to a line, is read as characters, and other text as words."""
        endings = (" ".join(entry.outputs[-2:])[-80:] for entry in head)
        measured = sum(bool(_MEASUREMENTS.fullmatch(ending)) for ending in endings)
        if measured > max(0.75 * len(head), 2) and not self.options.format:
            advice = f"give {option('format', 'csv')}, or {option('unit')} for symbols"
            raise FileError(self.name, None, f"these look like rows of numbers: {advice}")
        is_list = sum(len(entry.outputs) == 1 for entry in head) > 0.9 * len(head)
        return "char" if is_list else "word"


def _first(entries: Iterator[ObsEntry]) -> list[ObsEntry]:
    """As many of the next entries as a file is judged by."""
    some = islice(entries, _LINES_TO_JUDGE)
    return next(in_runs(some, lambda entry: sum(map(len, entry.outputs)), _LETTERS_TO_JUDGE), [])


class _FileOptions(TypedDict, total=False):
    format: Format
    unit: Unit
    labels: bool
    missing: str
    encoding: str
    delimiter: str
    decimal: DecimalMark
    header: int
    footer: int
    quotes: Quotes
    blank_rows: BlankRows


def read_sequences(
    source: PathLike | ArrayLike,
    columns: str | Iterable[str] = (),
    *,
    sequence_column: str | None = None,
    time_column: str | Sequence[str] | Literal[False] | None = None,
    times: str | None = None,
    label_column: str | None = None,
    weight_column: str | None = None,
    numeric: bool | None = None,
    **options: Unpack[_FileOptions],
) -> Dataset:
    """Read a batch from a CSV, FASTA, FASTQ, .obs or text file, or from a data frame.

    Each sequence comes in the order of time, and `to_frame` of a result restores that of the rows.

    source: the frame or the file's path. A name that ends in .gz is compressed.
    columns: those of the observations. By default all, but for one that dates or numbers the rows.
    sequence_column: one that names each row's sequence. Without it, a table is one sequence.
    time_column: one that orders the rows, several such as ["year", "month"], or False to keep the
        rows as they stand. By default it is found among the columns and the index.
    times: in its place, the column of times for a model in continuous time, which may repeat.
    label_column: one with the known states, for the result's `labels`.
    weight_column: one with each sequence's weight, for the result's `weights`.
    numeric: whether a table holds numbers or symbols. By default its cells decide.
    missing: a symbol or number, as text, that stands for a missing observation.
    format: "csv", "fasta", "fastq", "obs" or "text", if the extension does not say.
    unit: whether the symbols of text are each a "word" or a "char".
    labels: whether to take the states of an .obs file as labels.
    encoding: that of the file.
    delimiter: the character between cells.
    decimal: the decimal mark, "." or ",".
    header: the line that names the columns, counted from 1, or 0 for none.
    footer: how many lines at the end are totals or notes.
    quotes: "none" if quotation marks are text, or "csv" if they may enclose several lines.
    blank_rows: whether an empty row inside a sequence is "missing" or one to "skip".

    The last six are needed only for a file that could be read in two ways, and its error says so.
    """
    if options.get("missing") is not None:
        options["missing"] = str(options["missing"])
    reading = ReadOptions(
        columns=(columns,) if isinstance(columns, str) else tuple(map(str, columns)),
        sequence_column=sequence_column,
        time_column=time_column,
        times=times,
        label_column=label_column,
        weight_column=weight_column,
        **options,
    )
    expected = Expected(numeric=numeric, times="read")
    if is_frame(source):
        return read_frame(source, reading, expected)
    if not isinstance(source, str | OsPath):
        raise TrelliumError(f"give a path or a data frame, not a {type(source).__name__}")
    return SequenceFile(source, reading, expected).whole()
