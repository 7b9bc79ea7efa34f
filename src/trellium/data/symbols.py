"""Turning a user's symbols into flat arrays of ids."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import numpy as np

from trellium.arrays import Array, Ints, offsets_of, slices
from trellium.data.batch import ONE_SEQUENCE, NamedBatch, error_at
from trellium.data.cells import Cells, Values
from trellium.errors import TrelliumError
from trellium.vocabulary import MISSING, UNKNOWN, Name, Vocabulary, as_name, composed, is_missing

_BLOCK = 1 << 18  # symbols converted at a time, so that a long sequence is never held as objects
_SHORT = 200  # symbols, for which a plain lookup is quicker than NumPy
_LONGEST_WORD = 30  # letters; a longer string is a sequence
_NUCLEOTIDES = frozenset("ACGTUN")
_NOT_SYMBOLS = "a sequence must be a flat list of symbols, each a string or an integer"
_UNSIGNED = {np.dtype(f"{kind}{size}"): np.dtype(f"u{size}") for kind in "iu" for size in "1248"}


def encode_symbols(cells: Cells, vocabulary: Vocabulary) -> Ints:
    """The id of each symbol in a `vocabulary`. A missing one gets the id after the last."""
    if cells.vocabulary is not None:
        translated = vocabulary.ids(cells.vocabulary.names)
        if translated.min(initial=0) >= 0:
            translated = np.append(translated, len(vocabulary)).astype(_id_type(vocabulary))
            return np.asarray(translated[np.asarray(cells.values)])
    values = cells.as_given()
    if isinstance(values, np.ndarray):
        values = _one_dimensional(values)
        if _are_ids(values, vocabulary):
            return values
    elif isinstance(values, str):
        check_letters(cells, vocabulary.is_letters)
    elif len(values) <= _SHORT and (ids := vocabulary.exact_ids(values)) is not None:
        return ids
    return looked_up(values, cells.offsets, vocabulary)


def check_letters(cells: Cells, letters: bool | None) -> None:
    """Refuse strings that are no sequences of letters, but the words of a single sequence.

    letters: whether every symbol of the model is one character; None if there is no model yet.
    """
    if not isinstance(cells.values, str):
        return
    count = len(cells.offsets) - 1
    longest = np.diff(cells.offsets).max() if count > 1 else len(cells.values)
    if letters is None:
        letters = count == 1 or longest > _LONGEST_WORD or set(cells.values) <= _NUCLEOTIDES
    if count == 1 and not letters:
        cause = "a string is a sequence only where every symbol is one character"
        raise TrelliumError(f"{cause}: make a list of its observations, as with text.split()")
    if not letters or (count > 1 and longest == 1):
        raise TrelliumError(f"{ONE_SEQUENCE}, or list(word) for the letters of each word")


def _id_type(vocabulary: Vocabulary) -> np.dtype[np.generic]:
    return np.min_scalar_type(len(vocabulary))


def _are_ids(values: Array, vocabulary: Vocabulary) -> bool:
    """Whether this is an array of symbols that are their own ids."""
    if not vocabulary.is_range or values.dtype not in _UNSIGNED or not len(values):
        return False
    # Read as unsigned, a negative id is the largest of all: one pass checks both ends.
    extreme = values.item(values.view(_UNSIGNED[values.dtype]).argmax())
    return bool(0 <= extreme < len(vocabulary.names))


def _one_dimensional(values: Array) -> Array:
    if values.ndim > 1:
        if values.shape[1:] != (1,):
            raise TrelliumError(f"{_NOT_SYMBOLS}, not {values.shape[1]} columns of them")
        return values[:, 0]
    return values


def _listed(block: Values) -> Sequence[object]:
    return block.tolist() if isinstance(block, np.ndarray) else block


def _hashable(block: Values) -> list[object]:
    """The symbols as a list, with None for what is masked. Any other unhashable is refused."""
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
    low = int(block.min())
    high = int(block.max())
    if high - low >= len(block):
        return vocabulary.ids(list(map(name, block.tolist())))
    known = vocabulary.ids([name(value) for value in range(low, high + 1)])  # each value once
    return np.asarray(known[(block - low).view(_UNSIGNED[block.dtype])])


def looked_up(values: Values, offsets: Ints, vocabulary: Vocabulary) -> Ints:
    """The id of each symbol. One that is missing gets the id after the last."""
    encoded = np.empty(len(values), _id_type(vocabulary))
    for span in slices(0, len(values), _BLOCK):
        block = values[span]
        ids = _ids(block, vocabulary)
        lowest = ids.min()
        if lowest == UNKNOWN:
            position = int(ids.argmin())
            stranger = block[position]
            shown = stranger.item() if isinstance(stranger, np.generic) else stranger
            raise error_at(offsets, span.start + position, f"unknown {vocabulary.noun} {shown!r}")
        if lowest == MISSING:
            ids[ids == MISSING] = len(vocabulary)
        encoded[span] = ids
    return encoded


def numbered(values: Values, offsets: Ints, missing: str | None = None) -> NamedBatch:
    """Flat symbols as ids, in order of appearance. None, NaN and the symbol `missing` get none."""
    names = [as_name(name) for name in dict.fromkeys(_listed(values)) if not is_missing(name)]
    names.sort(key=lambda name: str(name) == missing)
    count = sum(str(name) != missing for name in names)
    vocabulary = Vocabulary(names, len(names), "symbol")
    ids = looked_up(values, offsets, vocabulary)
    if count == len(names):
        return NamedBatch(ids, offsets, vocabulary)
    return NamedBatch(np.minimum(ids, count), offsets, vocabulary.subset(range(count)))


def named(sequences: Sequence[Sequence[str | None]], missing: str | None = None) -> NamedBatch:
    """Like `numbered`, for sequences that are each a string of letters or a list of symbols."""
    strings = [sequence for sequence in sequences if isinstance(sequence, str)]
    spelled = len(strings) == len(sequences)
    values = "".join(strings) if spelled else list(chain.from_iterable(sequences))
    return numbered(values, offsets_of(map(len, sequences)), missing)


def sorted_names(found: Iterable[object]) -> list[Name]:
    """The distinct symbols or states among those `found`, in order: numbers, then text."""
    names = {as_name(name) for name in found if not is_missing(name)}
    numbers = sorted(name for name in names if isinstance(name, int))
    return [*numbers, *sorted({composed(name) for name in names if isinstance(name, str)})]


def distinct_symbols(cells: Cells) -> set[object]:
    """The symbols of one column, with whatever stands for a missing one."""
    values = cells.values
    if cells.vocabulary is not None:
        if not cells.vocabulary.is_range:
            return set(cells.vocabulary.names)
        ids = np.flatnonzero(np.bincount(np.asarray(values)))
        return set(ids[ids < len(cells.vocabulary)].tolist())
    check_letters(cells, None)
    values = cells.as_given()
    if isinstance(values, np.ndarray):
        values = _one_dimensional(values)
    found: set[object] = set()
    for span in slices(0, len(values), _BLOCK):
        block = values[span]
        if isinstance(block, np.ndarray) and block.dtype.kind in "iuf":
            block = np.unique(block)
        try:
            found.update(_listed(block))
        except TypeError:
            found.update(_hashable(block))
    return found
