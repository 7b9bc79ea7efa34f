"""Reading files of sequences, for a model or for `fit`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from trellium import HMM, Shards
from trellium.data.batch import Dataset
from trellium.data.reading import ReadOptions, SequenceFile
from trellium.data.roles import Expected
from trellium.data.table import Table
from trellium.errors import FileError, SequenceError, TrelliumError
from trellium.learning.shards import table_with
from trellium.model.profiles import is_profile

SHARD_SIZE = 1 << 19
STEPWISE_BATCH_SIZE = 1 << 12


def expected_by(model: HMM) -> Expected:
    """What a reader must know of the model that the data is for."""
    space = model.emissions.observation_space
    symbols = space.vocabulary if model.width == 1 else None
    width = model.width - (model.times is not None)
    symbolic = [*space.symbols, *model.design.levels] if symbols is None else ()
    return Expected(
        numeric=symbols is None,
        columns=model.columns and model.columns[:width],
        width=width,
        symbols=symbols,
        states=model.state_names,
        symbol_columns=tuple(model.columns[place] for place in symbolic) if model.columns else (),
        clock=model.times,
        is_profile=is_profile(model),
    )


@dataclass
class LoadedFiles:
    """Files, parsed once into shards, with a count of what they hold."""

    reading: ReadOptions  # with what the first file settled, for the others
    shards: Shards = field(default_factory=Shards)
    states: set[str] = field(default_factory=set)
    columns: tuple[str, ...] | None = None
    numeric: bool = False
    sequences: int = 0
    rows: int = 0  # that are not wholly missing

    def add(self, block: Dataset) -> None:
        self.shards.add(block)
        self.columns = self.columns if self.sequences else block.columns
        self.sequences += len(block)
        self.numeric = block.vocabulary is None
        if block.vocabulary is None:
            self.rows += int(np.count_nonzero(~np.isnan(block.values).all(axis=1)))
        else:
            self.rows += int(np.count_nonzero(block.values < len(block.vocabulary)))
        for label in set().union(*filter(None, block.labels or [])) - {None}:
            self.states.update(map(str, label) if isinstance(label, frozenset) else [str(label)])

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Make an error about one of the observations name its file and line."""
        try:
            yield
        except SequenceError as error:
            found = table_with(self.shards.tables, error.sequence)
            lines = found and found[0].origin.lines
            raise lines.error(error, found[1]) if found and lines else error from None

    def each_sequence(self, for_training: bool = False) -> Iterator[tuple[object, Table]]:
        """Each sequence by itself, with its name or else its number."""
        done = 0
        for table in self.shards.tables:
            names = table.origin.names or range(done + 1, done + len(table) + 1)
            yield from zip(names, table.each_sequence(for_training), strict=True)
            done += len(table)

    def describe(self) -> str:
        unit = "characters" if self.reading.unit == "char" else "symbols"
        unit = f"rows of {', '.join(self.columns)}" if self.columns else unit
        plural = "s" * (self.sequences != 1)
        return f"{self.sequences:,} sequence{plural}, with {self.rows:,} {unit}"


def load_data(
    paths: Iterable[str], reading: ReadOptions, expected: Expected, size: int = SHARD_SIZE
) -> LoadedFiles:
    """Read files into shards of about `size` values. The first settles how the others are read."""
    data = LoadedFiles(reading)
    for path in paths:
        file = SequenceFile(path, data.reading, expected)
        before = data.sequences
        for block in file.blocks(size):
            data.add(block)
            expected = replace(expected, numeric=block.vocabulary is None)
        if data.sequences == before:
            raise FileError(file.name, None, "there are no sequences in this file")
        if not expected.columns:
            data.reading = file.options
    return data


def read_covariates(path: str, model: HMM, reading: ReadOptions, with_times: bool) -> Dataset:
    """The sequences of a file that has the model's covariates by themselves.

    reading: that of the data. This file need not have the columns that it names.
    with_times: whether it has those too, if the model is in continuous time.
    """
    names = model.columns and model.columns[model.emissions.observation_space.observed :]
    if model.times is not None and not with_times:
        names = names and names[:-1]
    if names == ():
        raise TrelliumError("this model has no covariates")
    clock = model.times if with_times and len(names or ()) > 1 else None
    names = names[:-1] if names and clock else names
    expected = Expected(
        numeric=True,
        columns=names,
        width=len(names) if names else None,
        symbol_columns=tuple(model.levels),
        clock=clock,
        roles_are_optional=True,
    )
    return SequenceFile(path, replace(reading, columns=()), expected).whole()
