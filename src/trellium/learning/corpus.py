"""Training data, checked and encoded once for all the iterations."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.errors import SequenceError, TrelliumError
from trellium.inference.evidence import Data
from trellium.learning.counts import Counts
from trellium.learning.shards import Part, Spool
from trellium.learning.weights import checked_weights, merged, weighted
from trellium.model import HMM
from trellium.parameters import Rules

Counter = Callable[[HMM, Data, Rules], Counts]

_SAMPLE_SIZE = 4096


class Shard(NamedTuple):
    first: int  # the number of its first sequence in the whole corpus
    data: Data


class Sample(NamedTuple):
    values: Array
    progress: Floats  # how far each is through its sequence, from 0 to 1
    label_rows: Ints


@contextmanager
def numbered_from(first: int) -> Iterator[None]:
    """Make errors name a sequence by its place in the whole corpus."""
    try:
        yield
    except SequenceError as error:
        raise SequenceError(first + error.sequence, error.position, error.cause) from None


def count_shards(counter: Counter, model: HMM, shards: Iterable[Shard], rules: Rules) -> Counts:
    total = None
    for first, data in shards:
        with numbered_from(first):
            counts = counter(model, data, rules)
        total = counts if total is None else total + counts
    return total or Counts()


class Corpus:
    """Shards that suit `model`, and every model that training makes of it.

    To `merge` equal sequences costs a few iterations, and can halve each of the others.
    """

    def __init__(self, model: HMM, parts: Spool[Part] | list[Part], merge: bool = False) -> None:
        self.shards: Spool[Shard] | list[Shard] = Spool() if len(parts) > 1 else []
        self.positions = sequences = 0
        self._emissions = model.emissions
        for batch, labels, weights in parts:
            with numbered_from(sequences):
                data = model.job(batch, labels).data
                if weights is not None:
                    data = weighted(data, checked_weights(weights, len(data)))
            if merge and model.emissions.fixed_rows:
                data = merged(data)
            self.shards.append(Shard(sequences, data))
            sequences += len(data)
            self.positions += len(data.values)
        if not self.positions:
            raise TrelliumError("there are no observations to train on")

    def observations(self) -> float:
        """How many are not missing, by weight."""
        total = 0.0
        for _, data in self.shards:
            absent = np.flatnonzero(~self._emissions.present(data.values))
            owners = data.offsets.searchsorted(absent, "right") - 1
            counts = np.diff(data.offsets) - np.bincount(owners, minlength=len(data))
            total += (counts if data.weights is None else counts * data.weights).sum()
        return float(total)

    @cached_property
    def sample(self) -> Sample:
        """Some observations: the same ones, however the corpus is split into shards."""
        if self._emissions.fixed_rows:  # symbols have no scale and no clusters to find
            return Sample(self._emissions.missing(0), np.empty(0), np.empty(0, np.int32))
        size = min(self.positions, max(_SAMPLE_SIZE, 50 * self._emissions.shape[0]))
        # One from each stretch, but not at a fixed step, which a periodic signal could defeat.
        bounds = np.arange(size + 1) * self.positions // size
        chosen = bounds[:-1] + (np.random.default_rng(0).random(size) * np.diff(bounds)).astype(int)
        parts, done = [], 0
        for _, data in self.shards:
            own = chosen[(chosen >= done) & (chosen < done + len(data.values))] - done
            owners = data.offsets.searchsorted(own, "right") - 1
            progress = (own - data.offsets[owners]) / np.diff(data.offsets)[owners]
            labels = np.full(len(own), -1) if data.label_rows is None else data.label_rows[own]
            parts.append((data.values[own], progress, labels))
            done += len(data.values)
        return Sample(*map(np.concatenate, zip(*parts, strict=True)))

    def checksum(self) -> int:
        arrays = (array for _, data in self.shards for array in vars(data).values())
        return checksum(array for array in arrays if array is not None)


def checksum(arrays: Iterable[Array]) -> int:
    total = 0
    for array in arrays:
        total = zlib.crc32(np.ascontiguousarray(array).data, total) if array.size else total
    return total
