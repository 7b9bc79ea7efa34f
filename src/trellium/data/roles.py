"""What each column of a file or a data frame is for, by the user's word or by its cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from trellium.arrays import Array, Ints
from trellium.data.batch import Label
from trellium.data.columns import find_column, find_expected, holds_words, observed_columns
from trellium.data.csv_file import CsvOptions
from trellium.data.time_columns import Sample, TimeColumns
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
        """Those that have another role than that of values."""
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


class Roles(NamedTuple):
    """The indexes of the columns that are read. `time` is None unless the options tell it."""

    values: list[int]
    sequence: int | None
    time: TimeColumns | None
    position: int | None
    label: int | None
    weight: int | None
    first_rows: Ints | slice  # those of a sample that are in the first sequence

    @property
    def not_times(self) -> list[int | None]:
        """A lone observation is no time, whatever it looks like. A covariate may be."""
        lone = self.values if len(self.values) == 1 else []
        return [self.sequence, self.label, self.weight, *lone]


def find_roles(
    names: Sequence[str],
    sample: Sample,
    options: TableOptions,
    expected: Expected,
    index_names: Sequence[str] = (),
) -> Roles:
    """Give each column its role.

    names: of the columns.
    sample: gives the first rows of the column at an index.
    index_names: of the levels of a frame's index, which count as further columns.
    """

    def find(name: str | None) -> int | None:
        is_column = folded(name or "") in map(folded, names)
        if not name or (expected.roles_are_optional and not is_column):
            return None
        return find_column(names if is_column else [*names, *index_names], name)

    sequence = find(options.sequence_column)
    times = tuple(index for index in map(find, options.time_columns) if index is not None)
    label = find(options.label_column)
    weight = find(options.weight_column)
    position = find(options.position_column)
    taken = sequence, *times, label, weight, position
    time = TimeColumns(times, "visits" if options.times else "named") if times else None
    if position is not None and options.time_column is None:
        time = TimeColumns((position,), "positions")
    first_rows: Ints | slice = slice(None)
    if sequence is not None:  # times start again in each sequence, so they are judged by one
        keys = sample(sequence).astype(str)
        first_rows = np.flatnonzero(keys == keys[:1])

    values = [find_column(names, name) for name in options.columns]
    if not values and expected.columns:
        others = [index for index, name in enumerate(names) if name and index not in taken]
        found = _find_model_columns([names[index] for index in others], expected.columns)
        values = [others[index] for index in found]
    if not values:
        advice = f"name the observations with {option('columns')}"
        advice += f", any id with {option('sequence_column')}"
        advice += f" and any time with {option('time_column')}"
        values = observed_columns(
            names, lambda index: sample(index)[first_rows], advice, expected.width, taken
        )
    chosen = [names[index] for index in values]
    if not chosen or len(set(chosen)) < len(chosen):
        raise TrelliumError("the values need columns of their own, named apart")
    if expected.width not in (None, len(chosen)):
        cause = f"the model takes {expected.width} of the columns {', '.join(chosen)}"
        raise TrelliumError(f"{cause}; give {option('columns')}")
    return Roles(values, sequence, time, position, label, weight, first_rows)


def _find_model_columns(names: list[str], columns: tuple[str, ...]) -> list[int]:
    try:
        return find_expected(names, columns) or []
    except TrelliumError as error:
        advice = f"{option('columns')} names others in their place"
        raise TrelliumError(
            f"{error}; the model reads {', '.join(columns)}, and {advice}"
        ) from None


def symbol_columns(
    names: Sequence[str], samples: Iterable[Array], options: TableOptions, expected: Expected
) -> list[int]:
    """Which of the columns of values hold symbols: a model's, or those of words that were named."""
    found = {find_column(names, name) for name in expected.symbol_columns}
    if expected.states is None and options.columns and len(names) > 1:
        found.update(index for index, sample in enumerate(samples) if holds_words(sample))
    return sorted(found)


def check_one_column(roles: Roles) -> None:
    if len(roles.values) > 1:
        advice = f"give {option('columns')}, or {option('numeric', True)}"
        raise TrelliumError(f"symbols take one column, not {len(roles.values)}: {advice}")
