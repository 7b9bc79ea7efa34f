"""The words that a tagger knows, and how a word of the text is matched with them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from trellium.arrays import Ints
from trellium.errors import TrelliumError
from trellium.vocabulary import composed

UNSEEN_WORD = -1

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


class WordIndex:
    """Finds the id of each word. Unlike a `Vocabulary`, it expects many words to be unseen."""

    def __init__(self, words: list[str], lowercase: bool) -> None:
        self.words, self.lowercase = words, lowercase
        self._ids = dict(zip(words, range(len(words)), strict=True))

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and matched_form(word, self.lowercase) in self._ids

    def look_up(self, words: Sequence[str]) -> tuple[Ints, Ints, list[str]]:
        """The id of each word or UNSEEN_WORD, and the places and matched forms of the unseen."""
        try:
            if self.lowercase:
                words = list(map(str.lower, words))
            ids = self._exact(words)
            places = (ids == UNSEEN_WORD).nonzero()[0]
            unseen = [words[place] for place in places.tolist()]
            text = "\n".join(unseen)
        except TypeError:
            wrong = next(word for word in words if not isinstance(word, str))
            raise TrelliumError(f"a word must be a string, not {wrong!r}") from None
        if not unicodedata.is_normalized("NFC", text):
            forms = list(map(composed, unseen))
            ids[places] = found = self._exact(forms)
            still = np.flatnonzero(found == UNSEEN_WORD)
            places, unseen = places[still], [forms[place] for place in still.tolist()]
        return ids, places, unseen

    def _exact(self, words: Sequence[str]) -> Ints:
        return np.fromiter(map(self._ids.get, words, repeat(UNSEEN_WORD)), np.int64, len(words))
