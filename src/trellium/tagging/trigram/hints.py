"""What a lexicon and raw text say about words, which the spelling model takes as further features.

Words are kept as hashes, so a long list costs little room and no time to load.
"""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.errors import TrelliumError
from trellium.formats.word_list import WordList
from trellium.kernels.tagging.features import HINTS, LISTED, NO_HINT
from trellium.kernels.tagging.hashing import KEY_BITS, KeyIndex, find_words, index_keys, word_keys
from trellium.tagging.checked_record import CheckedRecord, compact, differences, require
from trellium.tagging.protocol import ANY_TAG, Allowed
from trellium.tagging.words import Matching, as_strings
from trellium.vocabulary import composed

TagSets = dict[str, frozenset[int]]

_LARGEST_HINT = 1 << 30


class Usage(NamedTuple):
    """How raw text uses these words: for each, the hints that follow LISTED."""

    words: list[str]
    hints: Ints


def tag_sets(listed: WordList, tags: list[str], matching: Matching) -> TagSets:
    """The ids of each word's tags. Tags that the corpus never uses are left out."""
    ids, forms = {tag: place for place, tag in enumerate(tags)}, matching.forms(list(listed))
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
        keys = np.empty(len(words.offsets) - 1, np.int64)
        word_keys.sized(len(words.letters))(words, keys)
        keys, rows = np.unique(keys, return_inverse=True)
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
        places = np.empty(2 * len(words), np.int64)
        find_words.sized(len(both.letters))(self.words, both, places)
        return self.profiles.take(self.profile_of_word[places], axis=0).reshape(-1, 2, HINTS)

    def narrowed(self, allowed: Allowed, hints: Ints) -> Allowed:
        """Listed words keep to their tags, unless none of those is `allowed`."""
        if not self.is_binding:
            return allowed
        listed = Allowed(self.sets, hints[:, 0, LISTED].astype(np.int64))
        return listed if len(allowed.sets) == 1 else allowed.narrowed(listed)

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
        nothing, sets = np.zeros(0, np.int64), np.ones((1, tags), np.bool_)
        return Hints(index_keys(nothing), nothing, nothing, sets, is_binding=False)
