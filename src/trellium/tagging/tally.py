"""Sparse counts: a sorted array of integer keys, and the count of each."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints


class Tally(NamedTuple):
    """How often each tuple of ids occurs. `shape` bounds the ids, as it would in a dense array."""

    keys: Ints
    counts: Floats
    shape: tuple[int, ...]

    @staticmethod
    def of(ids: Sequence[Ints], shape: tuple[int, ...], counts: Array | None = None) -> "Tally":
        """Add up `counts`, which are 1 by default, over equal tuples. `ids` has their columns."""
        keys = np.asarray(np.ravel_multi_index(tuple(ids), shape))
        if counts is None:
            keys, counts = np.unique(keys, return_counts=True)
            return Tally(keys, counts.astype(np.float64), shape)
        return _summed(keys, counts, shape)

    @staticmethod
    def from_dense(table: Floats) -> "Tally":
        return Tally(np.flatnonzero(table), table[table != 0], table.shape)

    @property
    def ids(self) -> tuple[Ints, ...]:
        return np.unravel_index(self.keys, self.shape)

    def plus(self, other: "Tally") -> "Tally":
        keys, counts = np.append(self.keys, other.keys), np.append(self.counts, other.counts)
        return _summed(keys, counts, self.shape)

    def places(self, *ids: Ints) -> Ints:
        """Where these tuples are, each of which must have been counted."""
        return self.keys.searchsorted(np.ravel_multi_index(ids, self.shape))

    def at(self, *ids: Ints) -> Floats:
        return self.counts[self.places(*ids)]

    def find(self, *ids: Ints) -> tuple[Ints, Bools]:
        """Where these tuples are, and whether they are there at all."""
        places = self.places(*ids).clip(max=len(self.keys) - 1)
        return places, self.keys[places] == np.ravel_multi_index(ids, self.shape)

    def totals(self, axis: int = 0) -> Floats:
        """The count of each id along `axis`."""
        return np.bincount(self.ids[axis], self.counts, self.shape[axis]).astype(np.float64)

    def where(self, wanted: Array) -> "Tally":
        return Tally(self.keys[wanted], self.counts[wanted], self.shape)

    def ranked(self) -> tuple[Ints, Ints]:
        """The places in order of first id and then of falling count, and each one's rank there."""
        rows = self.ids[0]
        return np.lexsort((-self.counts, rows)), np.arange(len(rows)) - rows.searchsorted(rows)

    def dense(self) -> Floats:
        table = np.zeros(self.shape)
        table.ravel()[self.keys] = self.counts
        return table


def merged(tallies: Iterable[Tally]) -> Tally | None:
    """Their sum, if there are any."""
    parts: list[Tally] = []
    for tally in tallies:
        parts.append(tally)
        # Merging only parts of like size keeps the whole as quick as one sort.
        while len(parts) > 1 and 2 * len(parts[-1].keys) >= len(parts[-2].keys):
            parts.append(parts.pop().plus(parts.pop()))
    while len(parts) > 1:
        parts.append(parts.pop().plus(parts.pop()))
    return parts[0] if parts else None


def _summed(keys: Ints, counts: Array, shape: tuple[int, ...]) -> Tally:
    order = keys.argsort(kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return Tally(keys[order[firsts]], np.add.reduceat(counts[order], firsts, dtype=float), shape)


def witten_bell(
    contexts: Ints, counts: Floats, size: int, smoothing: float
) -> tuple[Floats, Floats]:
    """Split each context's probability between its own counts and a coarser estimate.

    The more kinds of outcome a context has had, the likelier is a new one (Witten and Bell 1991).
    Returns the share of each count, and for each of `size` contexts the share that is left.
    """
    reserved = smoothing * np.bincount(contexts, minlength=size).clip(min=1)
    totals = np.bincount(contexts, counts, size) + reserved
    return counts / totals[contexts], reserved / totals
