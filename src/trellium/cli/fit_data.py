"""Reading the files of `trellium fit`, once, into shards on disk."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from trellium.batch import Batch, NamedBatch
from trellium.cli.data import Reader
from trellium.errors import FileError, SequenceError
from trellium.files import display_name
from trellium.formats.block import Places
from trellium.learning.shards import Shards, Spool
from trellium.model import HMM

SHARD_SIZE, STEPWISE_BATCH_SIZE = 1 << 19, 1 << 12


@dataclass
class Loaded:
    """Files, parsed once into shards, and what is needed to name a line in them."""

    reader: Reader
    shards: Shards = field(default_factory=Shards)
    places: Spool[Places] = field(default_factory=Spool)
    firsts: list[int] = field(default_factory=list)
    states: set[str] = field(default_factory=set)
    columns: list[str] | None = None
    unit: str = "symbols"
    sequences: int = 0
    observations: int = 0

    @contextmanager
    def blame(self) -> Iterator[None]:
        try:
            yield
        except SequenceError as error:
            shard = bisect_right(self.firsts, error.sequence) - 1
            raise self.places[shard].error(error, self.firsts[shard]) from None

    def describe(self) -> str:
        unit = f"rows of {', '.join(self.columns)}" if self.columns else self.unit
        plural = "s" * (self.sequences != 1)
        return f"{self.sequences:,} sequence{plural}, with {self.observations:,} {unit}"


def _count_present(batch: Batch) -> int:
    if isinstance(batch, NamedBatch):
        return int(np.count_nonzero(batch.values < len(batch.vocabulary)))
    return int(np.count_nonzero(~np.isnan(batch.values).all(axis=1)))


def load_data(
    reader: Reader, paths: Iterable[str], model: HMM | None, size: int, *, numeric: bool
) -> Loaded:
    loaded = Loaded(reader)
    for path in paths:
        before = loaded.sequences
        for block in loaded.reader.blocks(path, model, size, numeric=numeric):
            if model is None:  # the first file of a format settles how the others are read
                loaded.reader = loaded.reader.like(block)
            if not loaded.sequences:
                characters = isinstance(block.entries[0].values, str)
                loaded.columns, loaded.unit = (
                    block.columns,
                    "characters" if characters else "symbols",
                )
            weights = [entry.weight for entry in block.entries] if reader.layout.weight else None
            loaded.shards.add(block.batch, block.labels, weights)
            loaded.places.append(block.places)
            loaded.firsts.append(loaded.sequences)
            loaded.sequences += len(block.entries)
            loaded.observations += _count_present(block.batch)
            for label in set().union(*filter(None, block.labels or [])) - {None}:
                loaded.states.update([label] if isinstance(label, str) else label)
        if loaded.sequences == before:
            raise FileError(display_name(path), None, "there are no sequences in this file")
    return loaded
