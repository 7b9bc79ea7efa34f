"""Look-ups in constant time: hashed keys of words and features, and a trie of probabilities.

The trie is a double array (Aoe 1989). A node is a context, and its children are the outcomes seen
there, each of which can be a longer context in turn. The child for a symbol lies at
`base + symbol`, if that slot names the node as its parent, so memory follows what was seen.
"""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.kernels.compiler import kernel, lean, no_refcount

# A key times the multiplier fits in 63 bits, so Python's integers and the machine's agree.
KEY_BITS = 42
_MASK = (1 << KEY_BITS) - 1
_MULTIPLIER = 1_299_709
_GOLDEN = 2_718_138_684_223  # about 2^42 divided by the golden ratio

WHOLE_WORD = _GOLDEN

# Single precision is ample for an estimate, and fits more nodes in the cache. Sums use double.
NODE = np.dtype(
    [
        ("base", np.uint32),
        ("parent", np.int32),
        ("own", np.float32),  # as an outcome: the probability that its own count earns it
        ("rest", np.float32),  # as a context: the weight left for a coarser estimate
    ]
)
UNSEEN = 0  # the node of whatever training never saw: it has no children, own is 0 and rest is 1
FIRST_ROOT = 1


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


@lean
def mix(key: int, number: int) -> int:
    """The key of something longer by one `number`, in the manner of the FNV-1a hash."""
    return (key ^ int(number)) * _MULTIPLIER & _MASK


@lean
def mix_span(key: int, letters: Ints, start: int, stop: int) -> int:
    for at in range(start, stop):
        key = mix(key, letters[at])
    return mix(key, stop - start)


@lean
def find(index: KeyIndex, key: int) -> int:
    """The place of `key` among the keys, or -1."""
    bucket = key >> index.shift
    for at in range(index.buckets[bucket], index.buckets[bucket + 1]):
        if index.keys[at] == key:
            return at
    return -1


def keys_of(words: Strings) -> Ints:
    keys = np.empty(len(words.offsets) - 1, np.int64)
    _hash_each.sized(len(words.letters))(words, keys)
    return keys


@kernel
@lean
def _hash_each(words: Strings, keys: Ints) -> None:
    for word in range(len(keys)):
        start = int(words.offsets[word])
        stop = int(words.offsets[word + 1])
        keys[word] = mix_span(WHOLE_WORD, words.letters, start, stop)


def indices_of(keys: Ints, index: KeyIndex) -> Ints:
    """`find`, for each of the keys."""
    indices = np.empty(len(keys), np.int64)
    _find_each.sized(3 * len(keys))(index, keys, indices)
    return indices


@kernel
@lean
def _find_each(index: KeyIndex, keys: Ints, indices: Ints) -> None:
    for at in range(len(keys)):
        indices[at] = find(index, int(keys[at]))


@kernel
@lean
def number_words(
    text: Array, bits: int, slots: Ints, types: Ints, firsts: Ints, starts: Ints
) -> int:
    """Number the distinct words of `text`, whose bytes have a 0 after each of `len(types)` words.

    Fills in each word's number, and the word and byte at which each number is first used. Returns
    how many there are. The hash table has 2 ** `bits` empty `slots`, more than there are words.
    """
    found = 0
    at = 0
    for word in range(len(types)):
        start = at
        key = WHOLE_WORD
        while text[np.uint64(at)] != 0:
            key = mix(key, text[np.uint64(at)])
            at += 1
        at += 1
        slot = mix(mix(key, 0), 0) >> (KEY_BITS - bits)
        while slots[slot] != 0 and not _same(text, starts[slots[slot] - 1], start, at - start):
            slot = (slot + 1) & ((1 << bits) - 1)
        if slots[slot] == 0:
            starts[found] = start
            firsts[found] = word
            found += 1
            slots[slot] = found
        types[word] = slots[slot] - 1
    return found


@lean
def _same(text: Array, earlier: int, start: int, size: int) -> bool:
    at = 0
    while at < size and text[np.uint64(earlier + at)] == text[np.uint64(start + at)]:
        at += 1
    return at == size


@no_refcount
def child(trie: Array, node: int, symbol: int) -> int:
    slot = int(np.int64(trie[node]["base"])) + symbol
    return slot if trie[slot]["parent"] == node else UNSEEN


@no_refcount
def interpolate(trie: Array, context: int, outcome: int, coarser: float) -> float:
    """P(outcome | context), given its estimate from a `coarser` context."""
    own = trie[child(trie, context, outcome)]["own"]
    rest = trie[context]["rest"]
    return float(own) + float(rest) * coarser


@kernel
@lean
def interleave(
    offsets: Ints, symbols: Ints, order: Ints, reserved: int, width: int, taken: Bools, bases: Ints
) -> bool:
    """Find a base for each row of symbols below `width`, so that no two share a slot.

    `taken` marks the slots in use, at first the `reserved` ones. Returns whether it had enough.

    Rows come in `order`, longest first, and the short ones fill the gaps. Each search goes on
    from the last, and starts again only when rows have become shorter by an eighth.
    """
    slot = reserved
    length_at_restart = width
    for row in order:
        start = offsets[row]
        stop = offsets[row + 1]
        if 8 * (stop - start) <= 7 * length_at_restart:
            slot = reserved
            length_at_restart = stop - start
        at = start
        while at < stop:
            if slot + 2 * width > len(taken):
                return False
            bases[row] = max(slot - symbols[start], 0)
            if taken[bases[row] + symbols[at]]:
                slot += 1
                at = start
            else:
                at += 1
        for at in range(start, stop):
            taken[bases[row] + symbols[at]] = True
    return True
