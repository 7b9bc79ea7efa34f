"""What each column of a file or a data frame is for, by the user's word or by its cells."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from trellium.arrays import Array, Ints
from trellium.data.batch import Label
from trellium.data.columns import Named, find_column, find_expected, has_column, is_named
from trellium.data.csv_file import CsvOptions
from trellium.data.observed_columns import holds_words, observed_columns
from trellium.data.time_columns import ROWS_TO_JUDGE, Sample, TimeColumns
from trellium.errors import TrelliumError, option
from trellium.vocabulary import Vocabulary, folded

_ANY_STATE = ("", "?", "_")


@dataclass(frozen=True, kw_only=True)
class TableOptions(CsvOptions):
    """Which columns hold what. See `data.reading.read_sequences`."""

    columns: tuple[str, ...] = ()
    sequence_column: str | None = None
    time_column: str | Sequence[str] | Literal[False] | None = None
    times: str | None = None
    position_column: str | None = None
    bin_size: int | None = None
    label_column: str | None = None
    weight_column: str | None = None
    missing: str | None = None
    keep: tuple[str, ...] | None = None

    @property
    def time_columns(self) -> list[str]:
        """The names in `time_column`, which as text has commas between them."""
        if self.times:
            return [self.times]
        given = self.time_column or ()
        names = given.split(",") if isinstance(given, str) else given
        return [name.strip() for name in names]

    @property
    def named_columns(self) -> list[str]:
        """The names of the columns that are given a role other than that of values."""
        roles = self.sequence_column, self.label_column, self.weight_column, self.position_column
        return [name for name in (*roles, *self.time_columns) if name]


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What a model needs of the data. All is open where there is no model yet.

    numeric: whether the observations are numbers or symbols; None goes by the data.
    columns: the names of their columns.
    width: how many columns there are.
    symbols, states: those that it knows.
    symbol_columns: the names of those columns that hold symbols, beside columns of numbers.
    clock: the name of the column of times, for a model in continuous time.
    is_profile: whether it takes bare residues, without an alignment's gaps.
    times: whether results are to be labelled by the time, and have its cells among those kept.
    positions: whether to read where the rows lie along a chromosome.
    roles_are_optional: whether the table may lack a column that the options name for a role.
    """

    numeric: bool | None = None
    columns: tuple[str, ...] | None = None
    width: int | None = None
    symbols: Vocabulary | None = None
    states: Vocabulary | None = None
    symbol_columns: tuple[str, ...] = ()
    clock: str | None = None
    is_profile: bool = False
    times: Literal["read", "keep"] | None = None
    positions: bool = False
    roles_are_optional: bool = False

    def is_symbol(self, text: str) -> bool:
        return self.symbols is not None and self.symbols.as_written.ids([text])[0] >= 0

    def is_state(self, text: str) -> bool:
        return self.states is not None and self.states.as_written.ids([text])[0] >= 0

    def label(self, text: str) -> Label:
        """What a file means by this label: ? is any state, and A|B is either."""
        if self.is_state(text):
            return text
        if text in _ANY_STATE:
            return None
        return frozenset(text.split("|")) if "|" in text else text


class Preview(Protocol):
    """What a file or a data frame shows of its columns, by their indexes, before it is read."""

    names: list[str]

    @property
    def all_names(self) -> list[str]:
        """The `names`, and then those of the levels of any index."""

    def head(self, index: int) -> Array:
        """The first rows of a column."""

    def holds_symbols(self, index: int) -> bool:
        """Whether a column that is observed alone is one of symbols."""

    def holds_codes(self, index: int) -> bool:
        """Whether its type says that a column's numbers stand for categories."""

    def time_columns(self, rows: Ints | slice, taken: Collection[int | None]) -> TimeColumns | None:
        """The columns, not `taken`, that date or number the rows, to judge by these `rows`."""


class Roles(NamedTuple):
    """The indexes of the columns that are read, by what each is for."""

    values: list[int]
    names: tuple[str, ...]  # of the values: a model's, if other columns stand in for its own
    numeric: bool  # if not, the values are one column of symbols
    symbols: list[int]  # those of the values that are symbols beside numbers
    sequence: int | None
    time: TimeColumns | None
    label: int | None
    weight: int | None
    interval: list[int]  # where a row lies along a chromosome, and where it ends if that is given
    kept: dict[str, int]  # those that are carried along as text, by name


def find_roles(table: Preview, options: TableOptions, expected: Expected) -> Roles:
    """Give each column its role: as the `options` say, as a model has `expected`, or by a guess."""
    names = table.names

    def find(name: str | None) -> int | None:
        if name and has_column(names, name):
            return find_column(names, name)
        if not name or expected.roles_are_optional:
            return None
        return find_column(table.all_names, name)

    sequence = find(options.sequence_column)
    times = tuple(index for index in map(find, options.time_columns) if index is not None)
    label = find(options.label_column)
    weight = find(options.weight_column)
    position = find(options.position_column)

    rows: Ints | slice = slice(ROWS_TO_JUDGE)
    if sequence is not None:  # times start again in each sequence, so they are judged by one
        keys = table.head(sequence).astype(str)
        rows = np.flatnonzero(keys == keys[:1])
    taken = sequence, *times, label, weight, position
    values = _value_columns(names, lambda i: table.head(i)[rows], taken, options, expected)

    time: TimeColumns | None
    if position is not None and options.time_column is None:
        time = TimeColumns((position,), "positions")
    elif times:
        time = TimeColumns(times, "visits" if options.times else "named")
    else:
        # A lone observation is no time, whatever it looks like. One of several may be a covariate.
        lone = values if len(values) == 1 else []
        time = table.time_columns(rows, [sequence, label, weight, *lone])
        if time and (options.time_column is False or time.evidence == "counter"):
            time = time._replace(evidence="counter") if expected.times else None

    if time and options.columns and expected.width is None and len(values) > 1:
        # Dates are no values. They stay with the rows as their time, where a model finds them.
        values = [i for i in values if (i,) != time.indexes or not _holds_dates(table, i)]

    kept = _kept_columns(names, values, time, options, expected)
    interval = _interval_columns(names, values, sequence, position) if expected.positions else []
    known = tuple(names[index] for index in values)
    if expected.columns and set(map(folded, expected.columns)) != set(map(folded, known)):
        known = expected.columns
    symbols = _symbol_columns(table, values, known, options, expected)
    numeric = bool(symbols) or _are_numbers(table, values, expected)
    return Roles(values, known, numeric, symbols, sequence, time, label, weight, interval, kept)


def _holds_dates(table: Preview, index: int) -> bool:
    """Whether a column that is known to tell the time has dates, and not numbers or words."""
    head = table.head(index)
    return head.dtype.kind in "mM" or (table.holds_symbols(index) and not holds_words(head))


def _value_columns(
    names: list[str],
    sample: Sample,
    taken: Collection[int | None],
    options: TableOptions,
    expected: Expected,
) -> list[int]:
    """The columns that the user names, or else a model's, or else any that look observed."""
    values = [find_column(names, name) for name in options.columns]
    if not values and expected.columns:
        others = [index for index, name in enumerate(names) if name and index not in taken]
        found = _find_model_columns([names[index] for index in others], expected.columns)
        values = [others[index] for index in found]
    if not values:
        advice = f"name the observations with {option('columns')}"
        advice += f", any id with {option('sequence_column')}"
        advice += f" and any time with {option('time_column')}"
        values = observed_columns(names, sample, advice, expected.width, taken)
    chosen = [names[index] for index in values]
    if not chosen or len(set(chosen)) < len(chosen):
        raise TrelliumError("the values need columns of their own, named apart")
    if expected.width not in (None, len(chosen)):
        cause = f"the model takes {expected.width} of the columns {', '.join(chosen)}"
        raise TrelliumError(f"{cause}; give {option('columns')}")
    return values


def _find_model_columns(names: list[str], columns: tuple[str, ...]) -> list[int]:
    try:
        return find_expected(names, columns) or []
    except TrelliumError as error:
        advice = f"{option('columns')} names others in their place"
        raise TrelliumError(
            f"{error}; the model reads {', '.join(columns)}, and {advice}"
        ) from None


def _symbol_columns(
    table: Preview,
    values: list[int],
    known: tuple[str, ...],
    options: TableOptions,
    expected: Expected,
) -> list[int]:
    """Which `values` are symbols beside numbers: a model's, categories, and words that were named.

    known: what the values are called.
    """
    found = {values[find_column(known, name)] for name in expected.symbol_columns}
    if expected.states is None and len(values) > 1:
        found.update(filter(table.holds_codes, values))
        if options.columns:
            found.update(index for index in values if holds_words(table.head(index)))
    return [index for index in values if index in found]


def _are_numbers(table: Preview, values: list[int], expected: Expected) -> bool:
    if expected.numeric is None:
        return len(values) > 1 or not table.holds_symbols(values[0])
    if not expected.numeric and len(values) > 1:
        advice = f"give {option('columns')}, or {option('numeric', True)}"
        raise TrelliumError(f"symbols take one column, not {len(values)}: {advice}")
    return expected.numeric


def _kept_columns(
    names: list[str],
    values: list[int],
    time: TimeColumns | None,
    options: TableOptions,
    expected: Expected,
) -> dict[str, int]:
    kept = [find_column(names, name) for name in options.keep or ()]
    # A column that the model observes may be called "time" and be none.
    is_observed = time and time.evidence == "numbers" and time.indexes[0] in values
    if time and expected.times == "keep" and not is_observed:
        kept += time.indexes
    return {names[index] or "time": index for index in kept}


def _interval_columns(
    names: list[str], values: list[int], sequence: int | None, position: int | None
) -> list[int]:
    chromosomes = [name for name in names if is_named(name, Named.CHROMOSOME)]
    if chromosomes and sequence is None:
        advice = option("sequence_column", chromosomes[0])
        raise TrelliumError(f"BED needs the name of each row's chromosome: give {advice}")
    if position is None:
        free = (index for index in range(len(names)) if index not in values)
        position = next((index for index in free if is_named(names[index], Named.POSITION)), None)
    if position is None:
        return []
    ends = [index for index, name in enumerate(names) if is_named(name, Named.END)]
    return [position, *ends[:1]] if is_named(names[position], Named.START) else [position]
