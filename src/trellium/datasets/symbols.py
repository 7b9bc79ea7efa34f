"""Turning a user's batch of symbols into one flat array of ids."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from trellium.arrays import Array, Ints
from trellium.batch import Batch, Dataset, NamedBatch, Sequences, error_at, offsets_of
from trellium.datasets.columns import find_expected
from trellium.datasets.flatten import Values, flatten
from trellium.errors import TrelliumError
from trellium.vocabulary import MISSING, UNKNOWN, Name, Vocabulary, as_name, composed, is_missing

_BLOCK = 1 << 18  # symbols converted at a time, so that a long sequence is never held as objects
_NOT_SYMBOLS = "a sequence must be a flat list of symbols, each a string or an integer"
_UNSIGNED = {np.dtype(f"{kind}{size}"): np.dtype(f"u{size}") for kind in "iu" for size in "1248"}


def encode_symbols(
    batch: Sequences, vocabulary: Vocabulary, columns: Sequence[str] | None = None
) -> Batch:
    """A checked batch of ids. A missing symbol, None or NaN, gets the id after the last.

    batch: as for `flatten`.
    vocabulary: the symbols that may occur.
    columns: a model's name for its one column, by which data frames are read.
    """
    if type(batch) is list and len(batch) == 1 and _are_ids(batch[0], vocabulary):
        return Batch(batch[0], np.array((0, len(batch[0]))))
    if isinstance(batch, Dataset) and batch.places is not None:
        vocabulary = vocabulary.as_written
    if isinstance(batch, Batch) and batch.vocabulary is not None:
        if batch.columns and columns:
            find_expected(batch.columns, columns)
        translated = vocabulary.ids(batch.vocabulary.names)
        if translated.min(initial=0) >= 0:
            translated = np.append(translated, len(vocabulary)).astype(_id_type(vocabulary))
            return Batch(translated[batch.values], batch.offsets)
    values, offsets, _ = flatten(batch, columns, width=1, letters=vocabulary.is_letters)
    values = _one_dimensional(values)
    if isinstance(values, np.ndarray) and _are_ids(values, vocabulary):
        return Batch(values, offsets)
    return Batch(looked_up(values, offsets, vocabulary), offsets)


def _id_type(vocabulary: Vocabulary) -> np.dtype[np.generic]:
    return np.min_scalar_type(len(vocabulary))


def _are_ids(values: object, vocabulary: Vocabulary) -> bool:
    """Whether this is an array of symbols that are their own ids."""
    if not vocabulary.is_range or type(values) is not np.ndarray or values.ndim != 1:
        return False
    if values.dtype not in _UNSIGNED or not len(values):
        return False
    # Read as unsigned, a negative id is the largest of all: one pass checks both ends.
    extreme = values.item(values.view(_UNSIGNED[values.dtype]).argmax())
    return bool(0 <= extreme < len(vocabulary.names))


def _one_dimensional(values: Values) -> Values:
    if isinstance(values, np.ndarray) and values.ndim > 1:
        if values.shape[1:] != (1,):
            raise TrelliumError(f"{_NOT_SYMBOLS}, not {values.shape[1]} columns of them")
        return values[:, 0]
    return values


def _blocks(values: Values) -> Iterator[tuple[int, Values]]:
    return ((begin, values[begin : begin + _BLOCK]) for begin in range(0, len(values), _BLOCK))


def _listed(block: Values) -> Sequence[object]:
    return block.tolist() if isinstance(block, np.ndarray) else block


def _hashable(block: Values) -> list[object]:
    """With None for what is masked, which alone among the unhashable is no mistake."""
    symbols = [None if symbol is np.ma.masked else symbol for symbol in _listed(block)]
    try:
        set(symbols)
    except TypeError:
        raise TrelliumError(_NOT_SYMBOLS) from None
    return symbols


def _ids(block: Values, vocabulary: Vocabulary) -> Ints:
    if isinstance(block, str):
        points = np.frombuffer(block.encode("utf-32-le", "surrogatepass"), "<u4")
        return _ids_of_integers(points, chr, vocabulary)
    if isinstance(block, np.ndarray) and block.dtype in _UNSIGNED:
        return _ids_of_integers(block, int, vocabulary)
    try:
        return vocabulary.ids(_listed(block))
    except TypeError:
        return vocabulary.ids(_hashable(block))


def _ids_of_integers(block: Array, name: Callable[[int], Name], vocabulary: Vocabulary) -> Ints:
    low, high = int(block.min()), int(block.max())
    if high - low >= len(block):
        return vocabulary.ids(list(map(name, block.tolist())))
    known = vocabulary.ids([name(value) for value in range(low, high + 1)])  # each value once
    return np.asarray(known[(block - low).view(_UNSIGNED[block.dtype])])


def looked_up(values: Values, offsets: Ints, vocabulary: Vocabulary) -> Ints:
    """The id of each symbol. One that is missing gets the id after the last."""
    encoded = np.empty(len(values), _id_type(vocabulary))
    for begin, block in _blocks(values):
        ids = _ids(block, vocabulary)
        lowest = ids.min()
        if lowest == UNKNOWN:
            position = int(ids.argmin())
            stranger = block[position]
            shown = stranger.item() if isinstance(stranger, np.generic) else stranger
            raise error_at(offsets, begin + position, f"unknown symbol {shown!r}")
        if lowest == MISSING:
            ids[ids == MISSING] = len(vocabulary)
        encoded[begin : begin + _BLOCK] = ids
    return encoded


def numbered(values: Values, offsets: Ints, missing: str | None = None) -> NamedBatch:
    """Flat symbols as ids, in order of appearance. None, NaN and the symbol `missing` get none."""
    distinct = [symbol for symbol in dict.fromkeys(_listed(values)) if not is_missing(symbol)]
    vocabulary = Vocabulary(map(as_name, distinct), len(distinct), "symbol")
    batch = NamedBatch(looked_up(values, offsets, vocabulary), offsets, vocabulary)
    others = [name for name in vocabulary.names if str(name) != missing]
    if len(others) == len(vocabulary):
        return batch
    rest = Vocabulary(others, len(others), "symbol")
    renumbered = rest.ids([*vocabulary.names, None])
    renumbered[renumbered < 0] = len(rest)
    return NamedBatch(renumbered.astype(_id_type(rest))[batch.values], offsets, rest)


def named(sequences: Sequence[Sequence[str | None]], missing: str | None = None) -> NamedBatch:
    """Strings, or lists of them, as ids and names."""
    strings = [sequence for sequence in sequences if isinstance(sequence, str)]
    spelled = len(strings) == len(sequences)
    values = "".join(strings) if spelled else list(chain.from_iterable(sequences))
    return numbered(values, offsets_of(map(len, sequences)), missing)


def names_used(batches: Iterable[Sequences]) -> list[Name]:
    """The distinct symbols or states of some batches, in order: numbers, then text."""
    found: set[object] = set()
    for batch in batches:
        vocabulary = batch.vocabulary if isinstance(batch, Batch) else None
        if isinstance(batch, Batch) and vocabulary is not None:
            ids = np.flatnonzero(np.bincount(batch.values)) if vocabulary.is_range else None
            found.update(vocabulary.names if ids is None else ids[ids < len(vocabulary)].tolist())
        else:
            found.update(_distinct(_one_dimensional(flatten(batch, width=1, letters=None).values)))
    names = {as_name(name) for name in found if not is_missing(name)}
    numbers = sorted(name for name in names if isinstance(name, int))
    return [*numbers, *sorted({composed(name) for name in names if isinstance(name, str)})]


def _distinct(values: Values) -> set[object]:
    found: set[object] = set()
    for _, block in _blocks(values):
        if isinstance(block, np.ndarray) and block.dtype.kind in "iuf":
            block = np.unique(block)
        try:
            found.update(_listed(block))
        except TypeError:
            found.update(_hashable(block))
    return found
