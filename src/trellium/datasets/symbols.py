"""Turning a user's batch of symbols into one flat array of ids."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from trellium.arrays import Ints
from trellium.batch import Batch, NamedBatch, Sequences, error_at, offsets_of
from trellium.datasets.flatten import flatten
from trellium.errors import TrelliumError
from trellium.vocabulary import MISSING, UNKNOWN, Name, Vocabulary, as_name, composed, is_missing

_BLOCK = 1 << 18  # symbols converted at a time, so that a long sequence is never held as objects
_NOT_SYMBOLS = "a sequence must be a flat list of symbols, each a string or an integer"


def _one_dimensional(flat: Any) -> Any:
    if isinstance(flat, np.ndarray) and flat.ndim > 1:
        if flat.shape[1:] != (1,):
            raise TrelliumError(_NOT_SYMBOLS)
        return flat[:, 0]
    return flat


def _blocks(flat: Any) -> Iterator[tuple[int, Any]]:
    return ((begin, flat[begin : begin + _BLOCK]) for begin in range(0, len(flat), _BLOCK))


def _is_integers(flat: Any) -> bool:
    return isinstance(flat, np.ndarray) and flat.dtype.kind in "iu" and flat.dtype.isnative


def _ids(block: Any, vocabulary: Vocabulary) -> Ints:
    lookup: Callable[[int], Name] = int
    if isinstance(block, str):
        block, lookup = np.frombuffer(block.encode("utf-32-le", "surrogatepass"), "<u4"), chr
    if _is_integers(block):
        low, high = int(block.min()), int(block.max())
        if high - low < len(block):  # look each value up once
            known = vocabulary.ids([lookup(value) for value in range(low, high + 1)])
            return np.asarray(known[block.astype(np.int64) - low])
        block = list(map(lookup, block.tolist()))
    try:
        return vocabulary.ids(block.tolist() if isinstance(block, np.ndarray) else block)
    except TypeError:  # something that cannot be hashed
        raise TrelliumError(_NOT_SYMBOLS) from None


def encode_symbols(batch: Sequences, vocabulary: Vocabulary) -> Batch:
    """A missing symbol, None or NaN, gets the id after the last."""
    size = len(vocabulary)
    if isinstance(batch, NamedBatch):
        translated = vocabulary.ids(batch.vocabulary.names)
        if translated.min(initial=0) >= 0:
            translated = np.append(translated, size).astype(np.min_scalar_type(size))
            return Batch(translated[batch.values], batch.offsets)
    flat, offsets = flatten(batch, letters=vocabulary.is_letters)
    flat = _one_dimensional(flat)
    if vocabulary.is_range and _is_integers(flat):
        # Read as unsigned, a negative id is a very large one: one pass checks both ends.
        highest = min(size - 1, np.iinfo(flat.dtype).max)
        if flat.view(f"u{flat.itemsize}").max(initial=0) <= highest:
            return Batch(flat, offsets)
    return Batch(_looked_up(flat, offsets, vocabulary), offsets)


def _looked_up(flat: Any, offsets: Ints, vocabulary: Vocabulary) -> Ints:
    size = len(vocabulary)
    encoded = np.empty(len(flat), np.min_scalar_type(size))
    for begin, block in _blocks(flat):
        ids = _ids(block, vocabulary)
        if (lowest := ids.min()) == UNKNOWN:
            position = int(ids.argmin())
            stranger = block[position]
            shown = stranger.item() if isinstance(stranger, np.generic) else stranger
            raise error_at(offsets, begin + position, f"unknown symbol {shown!r}")
        encoded[begin : begin + _BLOCK] = np.where(ids < 0, size, ids) if lowest == MISSING else ids
    return encoded


def named(sequences: list[Any]) -> NamedBatch:
    """Strings, or lists of them with None for what is missing, as ids and names."""
    spelled = all(isinstance(sequence, str) for sequence in sequences)
    flat = "".join(sequences) if spelled else list(chain.from_iterable(sequences))
    names = [name for name in dict.fromkeys(flat) if name is not None]
    vocabulary = Vocabulary(names, len(names), "symbol")
    offsets = offsets_of(map(len, sequences))
    return NamedBatch(_looked_up(flat, offsets, vocabulary), offsets, vocabulary)


def names_in(flat: Any) -> list[Name]:
    """The distinct symbols or states in flat values, in order: numbers, then text."""
    found: set[Any] = set()
    for _, block in _blocks(_one_dimensional(flat)):
        if _is_integers(block):
            block = np.unique(block)
        try:
            found.update(block.tolist() if isinstance(block, np.ndarray) else block)
        except TypeError:
            raise TrelliumError(_NOT_SYMBOLS) from None
    names = {as_name(name) for name in found if not is_missing(name)}
    numbers = sorted(name for name in names if isinstance(name, int))
    return [*numbers, *sorted({composed(name) for name in names if isinstance(name, str)})]
