"""The words that a tagger knows, and how a word of the text is matched with them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from trellium.arrays import Ints
from trellium.tagging.tokens import Tokens
from trellium.vocabulary import composed

_LONGEST_SPELLING = 48
_DIGITS = re.compile("[1-9]")


def matched_form(word: str, lowercase: bool) -> str:
    """The form under which a word is counted and looked up."""
    return composed(word.lower() if lowercase else word)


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
    text = "\n".join(words := abridged(words))
    if text.count("\n") >= len(words):
        text = "\n".join(word.replace("\n", " ") for word in words)
    # The dot that İ leaves behind would keep it from matching i.
    text = unicodedata.normalize("NFD", text.casefold()).replace("i\u0307", "i")
    return _DIGITS.sub("0", text).split("\n")


class Found(NamedTuple):
    tokens: Tokens
    ids: Ints  # for each token: the id of a known word, or ~i for `unseen[i]`
    unseen: list[str]  # in their matched forms

    @property
    def unseen_places(self) -> Ints:
        return (self.ids < 0).nonzero()[0]


class WordIndex:
    """Finds the id of each word. Unlike a `Vocabulary`, it expects many words to be unseen."""

    def __init__(self, words: list[str], lowercase: bool) -> None:
        self.forms, self.lowercase = words, lowercase
        self._ids = dict(zip(words, range(len(words)), strict=True))

    def __len__(self) -> int:
        return len(self.forms)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and matched_form(word, self.lowercase) in self._ids

    def look_up(self, words: list[str]) -> Found:
        tokens = Tokens.of(words)
        forms = tokens.types
        if self.lowercase or not unicodedata.is_normalized("NFC", " ".join(forms)):
            forms = [matched_form(word, self.lowercase) for word in forms]
        ids = np.fromiter(map(self._ids.get, forms, repeat(-1)), np.int64, len(forms))
        places = (ids < 0).nonzero()[0]
        ids[places] = np.arange(~0, ~len(places), -1)
        return Found(tokens, ids[tokens.numbers], [forms[place] for place in places.tolist()])
