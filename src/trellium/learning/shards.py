"""Training data that need not fit in memory."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from trellium.batch import Sequences
from trellium.errors import TrelliumError
from trellium.model.labels import Labels

Item = TypeVar("Item")

_BYTES_IN_MEMORY = 1 << 23


class Spool(Generic[Item]):
    """A list that lives in a nameless temporary file, which no one else can read or write."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: list[int] = []
        self._lock = threading.Lock()

    def append(self, item: Item) -> None:
        with self._lock:
            self._places.append(self._file.seek(0, 2))
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Item:
        with self._lock:
            self._file.seek(self._places[index])
            item: Item = pickle.load(self._file)
        return item

    def __iter__(self) -> Iterator[Item]:
        return (self[index] for index in range(len(self)))


class Part(NamedTuple):
    batch: Sequences
    labels: Labels | None
    weights: Iterable[float] | None


def kept(values: Any) -> Any:
    """Iterators as lists, since they can be read only once."""
    return list(values) if isinstance(values, Iterator) else values


class Shards:
    """Batches kept on disk, which training takes in place of one batch and reads one at a time.

    >>> shards = Shards([[0, 1, 1], [1, 0]] for _ in range(3))
    >>> shards.add([[1, 1]], weights=[2.5])
    """

    def __init__(self, batches: Iterable[Sequences] = ()) -> None:
        self.parts = Spool[Part]()
        for batch in batches:
            self.add(batch)

    def add(
        self, batch: Sequences, labels: Labels | None = None, weights: Iterable[float] | None = None
    ) -> None:
        self.parts.append(Part(kept(batch), kept(labels), kept(weights)))


def parts_of(
    batch: Sequences | Shards, labels: Labels | None = None, weights: Iterable[float] | None = None
) -> Spool[Part] | list[Part]:
    """One batch or many, in a form that can be read more than once."""
    if not isinstance(batch, Shards):
        return [Part(kept(batch), kept(labels), kept(weights))]
    if labels is not None or weights is not None:
        raise TrelliumError("give the labels and weights of shards to `Shards.add`")
    return batch.parts
