"""The spelling model: P(tag | how a word is written), for words never or seldom seen."""

import unicodedata
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.errors import TrelliumError
from trellium.kernels.tagging.features import (
    CAPITAL,
    HINTS,
    LISTED,
    NO_HINT,
    OTHER_FEATURES,
    Dictionary,
    Features,
    Spelled,
    describe,
)
from trellium.kernels.tagging.loglinear import LogLinear, SparseMatrix, likeliest, scratch_for
from trellium.kernels.tagging.lookup import (
    KEY_BITS,
    KeyIndex,
    Strings,
    index_keys,
    indices_of,
    keys_of,
)
from trellium.tagging.checked_record import CheckedRecord, compact, differences, require
from trellium.tagging.formats.scanning import CharacterTable, code_points
from trellium.tagging.formats.word_list import WordList
from trellium.tagging.tag_model import ANY_TAG, Allowed
from trellium.tagging.words import Matching, abridged, as_strings, folded, letter_offsets
from trellium.vocabulary import composed

TagSets = dict[str, frozenset[int]]

_LARGEST_HINT = 1 << 30

MOST_PARTS = 64  # of one tag
CLASSES = 3
PLAIN, CAPITALISED, SYMBOLIC = range(CLASSES)

_STEPS_TO_DESCRIBE = 170
_FIRST_SCRIPT = 128
_SCRIPTS = 4096
_BY_CATEGORY = {"Lu": "A", "Lt": "A", "Ll": "a", "Lm": "m", "Cf": "m", "Sc": "$"}
_BY_MAJOR_CATEGORY = {"M": "m", "N": "9"}


class Usage(NamedTuple):
    """How raw text uses these words: for each, the hints that follow LISTED."""

    words: list[str]
    hints: Ints


def tag_sets(listed: WordList, tags: list[str], matching: Matching) -> TagSets:
    """The ids of each word's tags. Tags that the corpus never uses are left out."""
    ids = {tag: place for place, tag in enumerate(tags)}
    forms = matching.forms(list(listed))
    sets: TagSets = {}
    for form, some in zip(forms, listed.values(), strict=True):
        if known := frozenset(ids[tag] for tag in map(composed, some) if tag in ids):
            sets[form] = known | sets.get(form, known)
    if 2 * len(sets) < len(set(forms)):
        strangers = (tag for some in listed.values() for tag in some if composed(tag) not in ids)
        cause = "most of the lexicon's words have no tag that the corpus uses"
        raise TrelliumError(f"{cause}: {next(strangers, '')!r} is none of {', '.join(tags[:8])}...")
    return sets


class Hints(NamedTuple):
    """What a lexicon and raw text say about words, which serves as further features.

    Words are kept as hashes, so a long list costs little room and no time to load.
    """

    words: KeyIndex
    profile_of_word: Ints  # the last is for any other word
    profiles: Ints  # distinct rows of HINTS numbers
    sets: Bools  # the lexicon's distinct sets of tags, after ANY_TAG
    is_binding: bool  # or else a listed word may have other tags too

    @staticmethod
    def of(listed: TagSets, usage: Usage | None, tags: int, is_binding: bool) -> "Hints":
        numbers = {
            some: row for row, some in enumerate(sorted(set(listed.values()), key=sorted), 1)
        }
        sets = np.zeros((1 + len(numbers), tags), np.bool_)
        sets[ANY_TAG] = True
        for some, row in numbers.items():
            sets[row, list(some)] = True

        words = as_strings([*listed, *(usage.words if usage else ())])
        keys, rows = np.unique(keys_of(words), return_inverse=True)
        table = np.full((len(keys) + 1, HINTS), NO_HINT, np.int32)
        if listed:
            table[:, LISTED] = ANY_TAG
            table[rows[: len(listed)], LISTED] = [numbers[some] for some in listed.values()]
        if usage:
            table[:, LISTED + 1 :] = 0
            table[rows[len(listed) :], LISTED + 1 :] = usage.hints
        profiles, which = np.unique(table, axis=0, return_inverse=True)
        return Hints(index_keys(keys), which.ravel(), profiles, sets, is_binding and bool(listed))

    def look_up(self, words: list[str]) -> Ints:
        """Words x 2 x HINTS: those of the word itself, and of it in small letters."""
        if not len(self.words.keys):
            return np.empty((len(words), 0, HINTS), np.int32)
        both = as_strings([form for word in words for form in (word, word.lower())])
        indices = indices_of(keys_of(both), self.words)
        return self.profiles.take(self.profile_of_word[indices], axis=0).reshape(-1, 2, HINTS)

    def narrowed(self, allowed: Allowed, hints: Ints) -> Allowed:
        """Listed words keep to their tags, unless none of those is `allowed`."""
        if not self.is_binding:
            return allowed
        listed = Allowed(self.sets, hints[:, 0, LISTED].astype(np.int64))
        return listed if len(allowed.sets) == 1 else allowed.narrowed(listed)

    def with_more_tags(self, count: int) -> "Hints":
        """For a model with so many further tags, which the lexicon gives to no word."""
        sets = np.pad(self.sets, [(0, 0), (0, count)])
        sets[ANY_TAG] = True
        return self._replace(sets=sets)

    def to_arrays(self) -> dict[str, Array]:
        if not len(self.words.keys):
            return {}
        arrays = {
            "keys": differences(self.words.keys),
            "profile_of_word": self.profile_of_word,
            "profiles": self.profiles - NO_HINT,
            "sets": self.sets.view(np.uint8),
            "is_binding": np.array([int(self.is_binding)]),
        }
        return {f"hints.{name}": compact(array) for name, array in arrays.items()}

    @staticmethod
    def from_arrays(saved: CheckedRecord, tags: int) -> "Hints":
        if "hints.keys" not in saved:
            return Hints.none(tags)
        keys = saved.rising("hints.keys", 1 << KEY_BITS)
        profiles = saved.ints("hints.profiles", None, _LARGEST_HINT).reshape(-1, HINTS) + NO_HINT
        which = saved.ints("hints.profile_of_word", len(keys) + 1, len(profiles))
        sets = saved.ints("hints.sets", None, 2).reshape(-1, tags) > 0
        require(
            len(keys) and sets.any(axis=1).all() and profiles[:, LISTED].max() < len(sets), "hints"
        )
        is_binding = bool(saved.ints("hints.is_binding", 1, 2)[0])
        return Hints(index_keys(keys), which, profiles, sets, is_binding)

    @staticmethod
    def none(tags: int) -> "Hints":
        nothing = np.zeros(0, np.int64)
        sets = np.ones((1, tags), np.bool_)
        return Hints(index_keys(nothing), nothing, nothing, sets, is_binding=False)


def _kind(character: str) -> int:
    """A character's kind, for a word's shape. Letters without case are told apart by script."""
    category = unicodedata.category(character)
    if category == "Lo":
        script = unicodedata.name(character, "").partition(" ")[0]
        return _FIRST_SCRIPT + zlib.crc32(script.encode()) % _SCRIPTS
    other = character if character.isascii() else category[0]
    return ord(_BY_CATEGORY.get(category) or _BY_MAJOR_CATEGORY.get(category[0], other))


_KINDS = CharacterTable(_kind)
_CLASS_OF_KIND = np.full(_FIRST_SCRIPT + _SCRIPTS, PLAIN)
_CLASS_OF_KIND[:_FIRST_SCRIPT] = SYMBOLIC
_CLASS_OF_KIND[[ord("a"), CAPITAL]] = PLAIN, CAPITALISED


def _kinds_of(words: Sequence[str]) -> Strings:
    words = abridged(words)
    return Strings(code_points("".join(words).translate(_KINDS)), letter_offsets(words))


def classes_of(kinds: Strings) -> Ints:
    """PLAIN, CAPITALISED or SYMBOLIC, by each word's first character."""
    return _CLASS_OF_KIND[kinds.letters[kinds.offsets[:-1]]]


def shared_state(word_class: Ints, tag: Ints, tags: int) -> Ints:
    """The state that all words of one class have with one tag, unless they have their own."""
    return word_class * tags + tag


def word_classes(words: Sequence[str]) -> Ints:
    return classes_of(_kinds_of(words))


def spell(words: list[str], opens: Bools, own: Ints, hints: Hints) -> Spelled:
    """Words in the form that the kernels take. `opens` and `own` are as in `Spelled`."""
    return Spelled(as_strings(folded(words)), _kinds_of(words), opens, own, hints.look_up(words))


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

    def guess(self, words: Spelled, most: int, cutoff: float, allowed: Allowed) -> SparseMatrix:
        """Words x tags: the probabilities of the `most` likeliest, down to `cutoff` of the best."""
        count = len(words.opens)
        features = features_of(words, self.dictionary)
        allowed = self.hints.narrowed(allowed, words.hints)
        room = count * most + 1
        out = SparseMatrix(np.zeros(count + 1, np.int64), np.empty(room, np.int32), np.empty(room))
        run = likeliest.sized((50 + 10 * self.model.units) * count)
        scratch = scratch_for(self.model)
        run(self.model, self.features, features, *allowed, most, cutoff, out, scratch)
        filled = out.offsets[-1]
        return SparseMatrix(out.offsets, out.columns[:filled], out.values[:filled])
