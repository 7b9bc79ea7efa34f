"""Integer keys for features and pieces of words, and an index to find them in."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Ints
from trellium.kernels.compiler import kernel, no_refcount

# A key times the multiplier fits in 63 bits, so Python's integers and the machine's agree.
KEY_BITS = 42
_MASK = (1 << KEY_BITS) - 1
_MULTIPLIER = 1_299_709
_GOLDEN = 2_718_138_684_223  # about 2^42 divided by the golden ratio

WHOLE_WORD = _GOLDEN


class Strings(NamedTuple):
    """String i is the code points `letters[offsets[i]:offsets[i + 1]]`."""

    letters: Ints
    offsets: Ints


class KeyIndex(NamedTuple):
    """Sorted keys. Those with `key >> shift == b` lie from `buckets[b]` to `buckets[b + 1]`."""

    keys: Ints
    buckets: Ints
    shift: int


def seeds(count: int) -> list[int]:
    """Keys to start from, far apart, and different from WHOLE_WORD."""
    return [(number + 2) * _GOLDEN & _MASK for number in range(count)]


def index_keys(keys: Ints) -> KeyIndex:
    """Index sorted keys, in about as many buckets."""
    bits = len(keys).bit_length()
    buckets = np.zeros((1 << bits) + 1, np.int32)
    buckets[1:] = np.bincount(keys >> (KEY_BITS - bits), minlength=1 << bits).cumsum()
    return KeyIndex(keys, buckets, KEY_BITS - bits)


@no_refcount
def mix(key: int, number: int) -> int:
    """The key of something longer by one `number`, in the manner of the FNV-1a hash."""
    return (key ^ int(number)) * _MULTIPLIER & _MASK


@no_refcount
def mix_span(key: int, letters: Ints, start: int, stop: int) -> int:
    for at in range(start, stop):
        key = mix(key, letters[at])
    return mix(key, stop - start)


@no_refcount
def find(index: KeyIndex, key: int) -> int:
    """The place of `key` among the keys, or -1."""
    bucket = key >> index.shift
    for at in range(index.buckets[bucket], index.buckets[bucket + 1]):
        if index.keys[at] == key:
            return at
    return -1


@no_refcount
def _word_key(words: Strings, word: int) -> int:
    start, stop = int(words.offsets[word]), int(words.offsets[word + 1])
    return mix_span(WHOLE_WORD, words.letters, start, stop)


@kernel
def word_keys(words: Strings, keys: Ints) -> None:
    for word in range(len(keys)):
        keys[word] = _word_key(words, word)


@kernel
def find_words(index: KeyIndex, words: Strings, places: Ints) -> None:
    for word in range(len(places)):
        places[word] = find(index, _word_key(words, word))


@kernel
def find_each(index: KeyIndex, keys: Ints, places: Ints) -> None:
    for at in range(len(keys)):
        places[at] = find(index, int(keys[at]))
