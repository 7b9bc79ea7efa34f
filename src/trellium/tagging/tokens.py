"""A run of words as a few distinct ones. Python's work on each word would outweigh the tagging."""

import gc
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from trellium.arrays import Array, Ints
from trellium.errors import TrelliumError
from trellium.kernels.tagging.distinct import number_words

_MANY_WORDS = 4000


class Tokens(NamedTuple):
    """Token i is the word `types[numbers[i]]`. In a short run, a type may be listed twice."""

    types: list[str]
    numbers: Ints

    @staticmethod
    def of(words: list[str]) -> "Tokens":
        try:
            text = "\0".join(words)
        except TypeError:
            wrong: object = next(word for word in words if not isinstance(word, str))
            raise TrelliumError(f"a word must be a string, not {wrong!r}") from None
        if len(words) >= _MANY_WORDS:
            data = np.frombuffer(f"{text}\0".encode(errors="surrogatepass"), np.uint8)
            if len(data) - np.count_nonzero(data) == len(words):  # or a word holds the separator
                numbers, firsts = np.empty(len(words), np.int64), np.empty(len(words), np.int64)
                found = number_words(data, (len(words) * 5 // 4).bit_length(), numbers, firsts)
                return Tokens([words[first] for first in firsts[:found].tolist()], numbers)
        return Tokens(words, np.arange(len(words)))

    def paired(self, tags: Ints, names: Array) -> list[Any]:
        """Each token's (word, name of its tag). Most tokens of one type share one tuple."""
        if len(self.types) == len(tags):
            return list(zip(self.types, names[tags].tolist(), strict=True))
        usual = np.empty(len(self.types), tags.dtype)
        usual[self.numbers] = tags
        others = (usual[self.numbers] != tags).nonzero()[0]
        words = self.types + [self.types[number] for number in self.numbers[others].tolist()]
        made = zip(words, names[np.append(usual, tags[others])].tolist(), strict=True)
        choices = self.numbers.copy()
        choices[others] = np.arange(len(self.types), len(words))
        pairs: list[Any] = np.fromiter(made, object, len(words)).take(choices).tolist()
        return pairs


def gathered(parts: Iterable[list[Any]]) -> list[Any]:
    """Join lists that are made on the way, without the garbage collector walking the whole heap.

    It is run by hand on what is new alone, while threads are busy with the parts to come.
    """
    was_enabled, whole = gc.isenabled(), list[Any]()
    gc.disable()
    try:
        for number, part in enumerate(parts):
            whole += part
            if was_enabled and number:
                gc.collect(0)
    finally:
        if was_enabled:
            gc.enable()
    return whole
