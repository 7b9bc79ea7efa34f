"""The known words in alphabetical order, where an unseen word can look for its relatives."""

from typing import NamedTuple

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import no_refcount
from trellium.kernels.tagging.hashing import KeyIndex, Strings


class Dictionary(NamedTuple):
    folded: Strings  # V words without case, sorted, so that casings of one word lie together
    capital: Ints  # V: 1 if the word begins with a capital
    tags: Ints  # V x 2: its two commonest tags
    shares: Floats  # V x 2: their relative frequencies
    forms: KeyIndex  # the key of each folded word
    form_tags: Ints  # for each key, the commonest tag of the commonest casing


@no_refcount
def common_start(words: Strings, word: int, letters: Ints, start: int, stop: int) -> int:
    """How many letters `word` and `letters[start:stop]` begin with in common."""
    first = int(words.offsets[word])
    size, most = 0, min(stop - start, int(words.offsets[word + 1]) - first)
    while size < most and words.letters[first + size] == letters[start + size]:
        size += 1
    return size


@no_refcount
def first_not_before(words: Strings, letters: Ints, start: int, stop: int) -> int:
    """Where `letters[start:stop]` belongs among sorted `words`, by bisection."""
    low, high = 0, len(words.offsets) - 1
    while low < high:
        middle = (low + high) // 2
        size = common_start(words, middle, letters, start, stop)
        theirs = words.offsets[middle] + size
        if start + size < stop and (
            theirs == words.offsets[middle + 1] or words.letters[theirs] < letters[start + size]
        ):
            low = middle + 1
        else:
            high = middle
    return low
