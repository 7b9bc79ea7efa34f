"""Sequences of any lengths as one flat array with offsets."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, overload

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.errors import SequenceError, TrelliumError
from trellium.vocabulary import Vocabulary

Sequences = Iterable[Any]

ONE_SEQUENCE = "this looks like one sequence, not a batch of them: pass [sequence]"


class Batch(Sequence[Array]):
    """Sequence i is `values[offsets[i]:offsets[i + 1]]`."""

    def __init__(self, values: Array, offsets: Ints) -> None:
        self.values, self.offsets = values, offsets

    @staticmethod
    def from_lengths(values: Any, lengths: Iterable[int]) -> "Batch":
        """Sequences that lie end to end in `values`, as hmmlearn keeps them."""
        values, offsets = np.asarray(values), offsets_of(lengths)
        return Batch(values, checked_offsets(offsets, len(values)))

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int) -> Array: ...
    @overload
    def __getitem__(self, index: slice) -> list[Array]: ...
    def __getitem__(self, index: int | slice) -> Array | list[Array]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        index = range(len(self))[index]
        return self._view(self.values[self.offsets[index] : self.offsets[index + 1]])

    def __iter__(self) -> Iterator[Array]:
        bounds = self.offsets.tolist()
        return (self._view(self.values[a:b]) for a, b in pairwise(bounds))

    def _view(self, values: Array) -> Array:
        return values

    def __repr__(self) -> str:
        shown = [repr(sequence) for sequence in self[:5]] + ["..."] * (len(self) > 5)
        return f"{type(self).__name__}([{', '.join(shown)}])"


class NamedBatch(Batch):
    """Sequences of states or symbols. Indexing gives names; `values` holds their flat ids."""

    def __init__(self, values: Ints, offsets: Ints, vocabulary: Vocabulary) -> None:
        super().__init__(values, offsets)
        self.vocabulary = vocabulary

    def _view(self, values: Array) -> Array:
        return self.vocabulary.name_array(values)


class Paths(NamedBatch):
    """Sequences of states. `scores[i]` is log P(path i, its observations)."""

    def __init__(self, values: Ints, offsets: Ints, vocabulary: Vocabulary, scores: Floats) -> None:
        super().__init__(values, offsets, vocabulary)
        self.scores = scores


class Sample(NamedTuple):
    observations: Batch
    states: NamedBatch


def offsets_of(lengths: Iterable[int]) -> Ints:
    sizes = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def error_at(offsets: Ints, position: int, cause: str) -> SequenceError:
    """The error for a position in the flat array."""
    sequence = int(np.searchsorted(offsets, position, "right")) - 1
    return SequenceError(sequence, int(position - offsets[sequence]), cause)


def checked_offsets(offsets: Any, total: int) -> Ints:
    bounds = np.array(offsets, np.int64)
    if bounds[0] != 0 or bounds[-1] != total or (bounds[1:] < bounds[:-1]).any():
        raise TrelliumError(f"the lengths must be 0 or more and add up to {total}")
    return bounds
