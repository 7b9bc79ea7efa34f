"""The words that a tagger knows, and how a word of the text is matched with them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, repeat
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.errors import TrelliumError
from trellium.kernels.tagging.lookup import Strings, number_words
from trellium.tagging.formats.prose import EMOJI
from trellium.tagging.formats.scanning import code_points, utf8
from trellium.vocabulary import composed

_LONGEST_SPELLING = 48
_MANY_WORDS = 4000
_DIGITS = re.compile("[1-9]")
_VARIANTS = "’ʼ‐‑\xa0\u202f"
_VARIANT = re.compile(f"[{_VARIANTS}]")
_PLAIN = str.maketrans(_VARIANTS, "''--  ")
# An unseen sign is taken for the first known one of its group.
_ALIKE = (
    "\" “ ” « » „ `` '' 「 」 『 』 ‹ › ' ‘ ‚ ` _ __ ** ***",
    "- – — -- ― − --- •",
    "... … .. ⋯ .",
    "( [ { （ 〈 《",
    ") ] } ） 〉 》",
    ", ， 、 ، ; ； ؛",
    "? ？ ؟ ! ！ ¿ ¡ . 。",
    '* # ## ### #### - "',
    ':) :-) ;) ;-) :( :-( :D :P <3 </3 "',
)
_SMILEY = ":)"


class Matching(NamedTuple):
    """Which spellings count as one word."""

    lowercase: bool
    variants: bool = False  # whether typographic ones do, and words of a sentence in capitals

    def form(self, word: str) -> str:
        """The form under which a word is counted and looked up."""
        word = composed(word.lower() if self.lowercase else word)
        return word.translate(_PLAIN) if self.variants and _VARIANT.search(word) else word

    def forms(self, words: list[str]) -> list[str]:
        text = " ".join(words)
        if self.lowercase or not unicodedata.is_normalized("NFC", text):
            return list(map(self.form, words))
        if self.variants and not text.isascii() and _VARIANT.search(text):
            return [self.form(word) if _VARIANT.search(word) else word for word in words]
        return words


def is_long_and_small(word: str) -> bool:
    return len(word) > 3 and word.islower()


def abridged(words: Sequence[str]) -> Sequence[str]:
    """Only the ends of a very long word bear on its tag. An empty one is spelled as a space."""
    if all(words) and max(map(len, words), default=0) <= _LONGEST_SPELLING:
        return words
    half = _LONGEST_SPELLING // 2
    return [w[:half] + w[-half:] if len(w) > _LONGEST_SPELLING else w or " " for w in words]


def folded(words: Sequence[str]) -> list[str]:
    """Spellings to compare: no case, every digit 0, and accents and Hangul taken apart."""
    if not words:
        return []
    words = abridged(words)
    text = "\n".join(words)
    if text.count("\n") >= len(words):
        text = "\n".join(word.replace("\n", " ") for word in words)
    # The dot that İ leaves behind would keep it from matching i.
    text = unicodedata.normalize("NFD", text.casefold()).replace("i\u0307", "i")
    return _DIGITS.sub("0", text).split("\n")


def as_strings(words: Sequence[str]) -> Strings:
    return Strings(code_points("".join(words)), letter_offsets(words))


def letter_offsets(words: Sequence[str]) -> Ints:
    """Like `offsets_of` their lengths, at a third of its cost for the few words of a sentence."""
    return np.fromiter(accumulate(map(len, words), initial=0), np.int64, len(words) + 1)


class WordTypes(NamedTuple):
    """Token i is the word `types[numbers[i]]`. In a short run, a type may be listed twice.

    Python's work on each token would outweigh the tagging, so it is done for each type.
    """

    types: list[str]
    numbers: Ints

    @staticmethod
    def of(words: list[str]) -> "WordTypes":
        try:
            text = "\0".join(words)
        except TypeError:
            wrong: object = next(word for word in words if not isinstance(word, str))
            raise TrelliumError(f"a word must be a string, not {wrong!r}") from None
        if len(words) >= _MANY_WORDS:
            data = utf8(f"{text}\0")
            if len(data) - np.count_nonzero(data) == len(words):  # or a word holds the separator
                bits = (len(words) * 5 // 4).bit_length()
                slots = np.zeros(1 << bits, np.int32)
                numbers, firsts, starts = (np.empty(len(words), np.int64) for _ in range(3))
                found = number_words(data, bits, slots, numbers, firsts, starts)
                return WordTypes([words[first] for first in firsts[:found].tolist()], numbers)
        return WordTypes(words, np.arange(len(words)))

    def paired(self, tags: Ints, names: Array) -> list[tuple[str, str]]:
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
        pairs: list[tuple[str, str]] = np.fromiter(made, object, len(words)).take(choices).tolist()
        return pairs


class WordIds(NamedTuple):
    types: WordTypes
    ids: Ints  # for each token: the id of a known word, or ~i for `unseen[i]`
    unseen: list[str]  # in their matched forms

    @property
    def unseen_positions(self) -> Ints:
        return (self.ids < 0).nonzero()[0]


class WordIndex:
    """Finds the id of each word. Unlike a `Vocabulary`, it expects many words to be unseen."""

    def __init__(self, words: list[str], matching: Matching) -> None:
        self.forms = words
        self.matching = matching
        self.ids = dict(zip(words, range(len(words)), strict=True))

    def __len__(self) -> int:
        return len(self.forms)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self.matching.form(word) in self.ids

    @cached_property
    def is_long_and_small(self) -> Bools:
        """Whether Title Case would give each word a capital. The last is for unseen ones."""
        return np.array([*map(is_long_and_small, self.forms), False])

    @cached_property
    def _stand_ins(self) -> dict[str, int]:
        ids: dict[str, int] = {}
        for signs in map(str.split, reversed(_ALIKE)):
            if known := [self.ids[sign] for sign in signs if sign in self.ids]:
                ids |= dict.fromkeys(signs, known[0])
        return ids

    def _stand_in(self, sign: str) -> int:
        """The id of a known sign that is like this one, or -1. An emoji is like a smiley."""
        if not self.matching.variants:
            return -1
        if not sign.isascii() and re.fullmatch(f"(?:{EMOJI})+", sign):
            sign = _SMILEY
        return self._stand_ins.get(sign, -1)

    def forms_of_types(self, found: WordIds) -> list[str]:
        """What each type of a text was taken for."""
        ids = np.empty(len(found.types.types), np.int64)
        ids[found.types.numbers] = found.ids
        return [self.forms[i] if i >= 0 else found.unseen[~i] for i in ids.tolist()]

    def look_up(self, words: list[str] | WordTypes) -> WordIds:
        types = words if isinstance(words, WordTypes) else WordTypes.of(words)
        forms = self.matching.forms(types.types)
        ids = np.fromiter(map(self.ids.get, forms, repeat(-1)), np.int64, len(forms))
        unseen: list[str] = []
        for place in (ids < 0).nonzero()[0].tolist():
            form = forms[place]
            if not form[:1].isalnum() and (known := self._stand_in(form)) >= 0:
                ids[place] = known
            else:
                ids[place] = ~len(unseen)
                unseen.append(form)
        return WordIds(types, ids[types.numbers], unseen)
