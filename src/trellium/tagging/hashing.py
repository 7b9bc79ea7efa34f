"""Hashes of strings and of a text's spans, which stand for words in features and in tables."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Ints, offsets_of
from trellium.kernels.tagging.lookup import KEY_BITS, KeyIndex, index_keys, indices_of
from trellium.tagging.checked_record import CheckedRecord, compact, differences
from trellium.tagging.formats.scanning import code_points

_BASE = 0x9E3779B97F4A7C15  # odd, so it has an inverse modulo 2^64
_INVERSE = pow(_BASE, -1, 1 << 64)


class SpanHashes:
    """A polynomial hash (Karp and Rabin 1987), from which any span's is one subtraction away."""

    def __init__(self, codes: Array) -> None:
        self._sums = np.zeros(len(codes) + 1, np.uint64)
        terms = np.full(len(codes), _BASE, np.uint64).cumprod()
        terms *= codes.astype(np.uint64)
        terms.cumsum(out=self._sums[1:])
        self._inverses = np.full(len(codes) + 1, _INVERSE, np.uint64).cumprod()

    def of(self, starts: Ints, ends: Ints) -> Array:
        hashes: Array = (self._sums[ends] - self._sums[starts]) * self._inverses[starts]
        return hashes


def hashes_of(strings: Sequence[str], fold: Callable[[Ints], Array] | None = None) -> Array:
    """The hash of each string, as `SpanHashes` has it. `fold` maps the code points first."""
    codes = code_points("".join(strings))
    offsets = offsets_of(map(len, strings))
    return SpanHashes(fold(codes) if fold else codes).of(offsets[:-1], offsets[1:])


class HashedWords(NamedTuple):
    """Gives each of some words a row, from 1, and any other word row 0. It holds no text."""

    keys: KeyIndex

    @staticmethod
    def of(hashes: Array) -> "HashedWords":
        return HashedWords(index_keys(np.unique(_keys(hashes))))

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.keys.keys) + 1

    def rows(self, hashes: Array) -> Ints:
        return indices_of(_keys(hashes).ravel(), self.keys).reshape(hashes.shape) + 1

    def to_array(self) -> Array:
        return compact(differences(self.keys.keys))

    @staticmethod
    def from_array(saved: CheckedRecord, name: str) -> "HashedWords":
        return HashedWords(index_keys(saved.rising(name, 1 << KEY_BITS)))


def _keys(hashes: Array) -> Ints:
    return top_bits(hashes, KEY_BITS)


def top_bits(hashes: Array, bits: int) -> Ints:
    """Shorter hashes, of so many `bits`."""
    return (hashes * np.uint64(_BASE) >> np.uint64(64 - bits)).view(np.int64)
