"""The spelling model: P(tag | how a word is written), for words never or seldom seen."""

import unicodedata
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Ints
from trellium.formats.scanning import code_points
from trellium.kernels.tagging.features import CAPITAL, OTHER_FEATURES, Features, Spelled, describe
from trellium.kernels.tagging.hashing import KeyIndex, Strings
from trellium.kernels.tagging.loglinear import LogLinear, Rows, likeliest
from trellium.kernels.tagging.relatives import Dictionary
from trellium.tagging.protocol import Allowed
from trellium.tagging.trigram.hints import Hints
from trellium.tagging.words import abridged, as_strings, folded, letter_offsets

MOST_PARTS = 64  # of one tag
PLAIN, CAPITALISED, SYMBOLIC = range(CLASSES := 3)

_STEPS_TO_DESCRIBE = 400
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


def kinds_of(words: Sequence[str]) -> Strings:
    words = abridged(words)
    return Strings(code_points("".join(words).translate(_KINDS)), letter_offsets(words))


def classes_of(kinds: Strings) -> Ints:
    """PLAIN, CAPITALISED or SYMBOLIC, by each word's first character."""
    return _CLASS_OF_KIND[kinds.letters[kinds.offsets[:-1]]]


def shared_state(word_class: Ints, tag: Ints, tags: int) -> Ints:
    """The state that all words of one class have with one tag, unless they have their own."""
    return word_class * tags + tag


def word_classes(words: Sequence[str]) -> Ints:
    return classes_of(kinds_of(words))


def spell(words: list[str], opens: Bools, own: Ints, hints: Hints) -> Spelled:
    return Spelled(as_strings(folded(words)), kinds_of(words), opens, own, hints.look_up(words))


def features_of(words: Spelled, dictionary: Dictionary) -> Features:
    count = len(words.opens)
    room = OTHER_FEATURES * count + 2 * (len(words.folded.letters) + words.hints.size)
    features = Features(np.empty(room, np.int64), np.empty(room), np.zeros(count + 1, np.int64))
    describe.sized(_STEPS_TO_DESCRIBE * count)(words, dictionary, features)
    return features


class SpellingModel(NamedTuple):
    dictionary: Dictionary
    features: KeyIndex  # the key of each row of weights
    model: LogLinear
    hints: Hints

    @property
    def tags(self) -> int:
        return len(self.model.parts.offsets) - 1

    def guess(self, words: Spelled, most: int, cutoff: float, allowed: Allowed) -> Rows:
        """Words x tags: the probabilities of the `most` likeliest, down to `cutoff` of the best."""
        count, features = len(words.opens), features_of(words, self.dictionary)
        allowed, room = self.hints.narrowed(allowed, words.hints), count * most + 1
        out = Rows(np.zeros(count + 1, np.int64), np.empty(room, np.int32), np.empty(room))
        run = likeliest.sized(40 * self.model.units * count)
        run(self.model, self.features, features, *allowed, most, cutoff, out)
        return Rows(out.offsets, out.columns[: out.offsets[-1]], out.values[: out.offsets[-1]])
