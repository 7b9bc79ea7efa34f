"""Words as arrays for the kernels: their letters, and the kind of each character."""

import unicodedata
import zlib
from collections.abc import Sequence

import numpy as np

from trellium.arrays import Ints
from trellium.batch import offsets_of
from trellium.kernels.tagging.features import CAPITAL
from trellium.kernels.tagging.hashing import Strings
from trellium.tagging.words import abridged

PLAIN, CAPITALISED, SYMBOLIC = range(CLASSES := 3)

_FIRST_SCRIPT, _SCRIPTS = 128, 4096
_BY_CATEGORY = {"Lu": "A", "Lt": "A", "Ll": "a", "Lm": "m", "Cf": "m", "Sc": "$"}
_BY_MAJOR_CATEGORY = {"M": "m", "N": "9"}


class _Kinds(dict[int, str]):
    """A table for `str.translate`. Letters without case are told apart by their script."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Lo":
            script = unicodedata.name(character, "").partition(" ")[0]
            kind = chr(_FIRST_SCRIPT + zlib.crc32(script.encode()) % _SCRIPTS)
        else:
            other = character if character.isascii() else category[0]
            kind = _BY_CATEGORY.get(category) or _BY_MAJOR_CATEGORY.get(category[0], other)
        self[code] = kind
        return kind


_KINDS = _Kinds()
_CLASS_OF_KIND = np.full(_FIRST_SCRIPT + _SCRIPTS, PLAIN)
_CLASS_OF_KIND[:_FIRST_SCRIPT] = SYMBOLIC
_CLASS_OF_KIND[[ord("a"), CAPITAL]] = PLAIN, CAPITALISED


def _code_points(text: str) -> Ints:
    return np.frombuffer(bytearray(text, "utf-32-le", "surrogatepass"), "<i4")


def as_strings(words: Sequence[str]) -> Strings:
    return Strings(_code_points("".join(words)), offsets_of(map(len, words)))


def kinds_of(words: Sequence[str]) -> Strings:
    words = abridged(words)
    return Strings(_code_points("".join(words).translate(_KINDS)), offsets_of(map(len, words)))


def classes_of(kinds: Strings) -> Ints:
    """PLAIN, CAPITALISED or SYMBOLIC, by each word's first character."""
    return _CLASS_OF_KIND[kinds.letters[kinds.offsets[:-1]]]


def shared_state(word_class: Ints, tag: Ints, tags: int) -> Ints:
    """The state that all words of one class have with one tag, unless they have their own."""
    return word_class * tags + tag


def word_classes(words: Sequence[str]) -> Ints:
    return classes_of(kinds_of(words))
