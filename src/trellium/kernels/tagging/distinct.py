"""Finding the distinct words of a text, so that Python need only handle each of them once."""

import numpy as np

from trellium.arrays import Array, Ints
from trellium.kernels.compiler import kernel, no_refcount
from trellium.kernels.tagging.hashing import KEY_BITS, WHOLE_WORD, mix


@kernel
def number_words(text: Array, bits: int, types: Ints, firsts: Ints) -> int:
    """Number the distinct words of `text`, whose bytes have a 0 after each of `len(types)` words.

    Fills in each word's number and where each number is first used, and returns how many there
    are. The hash table has 2 ** `bits` slots, which must be more than the words.
    """
    slots, starts = np.zeros(1 << bits, np.int32), np.empty(len(types), np.int64)
    found = at = 0
    for word in range(len(types)):
        start, key = at, WHOLE_WORD
        while text[np.uint64(at)] != 0:
            key, at = mix(key, text[np.uint64(at)]), at + 1
        at += 1
        slot = mix(mix(key, 0), 0) >> (KEY_BITS - bits)
        while slots[slot] != 0 and not _same(text, starts[slots[slot] - 1], start, at - start):
            slot = (slot + 1) & ((1 << bits) - 1)
        if slots[slot] == 0:
            starts[found], firsts[found] = start, word
            slots[slot] = found = found + 1
        types[word] = slots[slot] - 1
    return found


@no_refcount
def _same(text: Array, earlier: int, start: int, size: int) -> bool:
    at = 0
    while at < size and text[np.uint64(earlier + at)] == text[np.uint64(start + at)]:
        at += 1
    return at == size
