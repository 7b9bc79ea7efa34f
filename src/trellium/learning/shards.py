"""Batches kept on disk, for training on more data than memory holds."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from trellium.data.batch import Sequences
from trellium.data.labels import Labels
from trellium.data.spool import Spool
from trellium.data.table import Table, as_table
from trellium.errors import SequenceError, TrelliumError


class Shards:
    """Batches kept on disk, which training takes in place of one batch and reads one at a time.

    batches: those to begin with, which are taken one at a time too.

    >>> shards = Shards([[0, 1, 1], [1, 0]] for _ in range(3))
    >>> shards.add([[1, 1]], weights=[2.5])
    """

    def __init__(self, batches: Iterable[Sequences] = ()) -> None:
        self.tables = Spool[Table]()
        for batch in batches:
            self.add(batch)

    def add(
        self, batch: Sequences, labels: Labels | None = None, weights: Iterable[float] | None = None
    ) -> None:
        """Keep one more batch.

        batch: its sequences.
        labels: what is known of their states.
        weights: how many times each sequence counts.
        """
        self.tables.append(as_table(batch, labels, weights))


Tables = Spool[Table] | list[Table]


def tables_of(
    batch: Sequences | Shards | Table,
    labels: Labels | None = None,
    weights: Iterable[float] | None = None,
) -> Tables:
    """One batch or many, each read once."""
    if not isinstance(batch, Shards):
        return [as_table(batch, labels, weights)]
    if labels is not None or weights is not None:
        raise TrelliumError("give the labels and weights of shards to `Shards.add`")
    return batch.tables


def changed(tables: Tables, change: Callable[[Table], Table]) -> Tables:
    """What a `change` makes of each, on disk if they were."""
    new: Tables = [] if isinstance(tables, list) else Spool[Table]()
    first = 0
    for table in tables:
        with numbered_from(first):
            new.append(change(table))
        first += len(table)
    return new


class _TimedTables(Spool[Table]):
    def __init__(self, tables: Spool[Table], name: str) -> None:
        self._tables = tables
        self._name = name

    def __len__(self) -> int:
        return len(self._tables)

    def __getitem__(self, index: int) -> Table:
        table = self._tables[index]
        table.take_time_from(self._name)
        return table


def with_time_from(tables: Tables, name: str | None) -> Tables:
    """The tables, each of which takes its time from the column of this `name`, if there is one."""
    if name is None:
        return tables
    if not isinstance(tables, list):
        return _TimedTables(tables, name)
    for table in tables:
        table.take_time_from(name)
    return tables


@contextmanager
def naming_rows(tables: Tables) -> Iterator[None]:
    """Make an error about a sequence, numbered through all the `tables`, name the user's row."""
    try:
        yield
    except SequenceError as error:
        found = table_with(tables, error.sequence)
        raise error if found is None else found[0].at_row(error, found[1]) from None


def table_with(tables: Tables, sequence: int) -> tuple[Table, int] | None:
    """The table that has a sequence, numbered through them all, and the number of its first."""
    first = 0
    for table in tables:
        if sequence < first + len(table):
            return table, first
        first += len(table)
    return None


@contextmanager
def numbered_from(first: int) -> Iterator[None]:
    """Make errors name a sequence by its place in the whole data."""
    try:
        yield
    except SequenceError as error:
        raise renumbered(error, first) from None


def renumbered(error: SequenceError, first: int) -> SequenceError:
    return type(error)(first + error.sequence, error.position, error.cause)
