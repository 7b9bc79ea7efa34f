"""The letter model: what the solver knows of a language, and how that is learnt and saved."""

import functools
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np

from trellium import storage
from trellium.arrays import Array, Ints
from trellium.ciphers.ngrams import Ngrams, order_for
from trellium.ciphers.reading import APOSTROPHES, is_invisible, is_letter
from trellium.ciphers.words import (
    APOSTROPHE,
    COMMA,
    DASH,
    DIGIT,
    HYPHEN,
    NO_WORDS,
    STOP,
    Words,
    spaced,
)
from trellium.errors import MAX_LANGUAGE_CHARACTERS, MAX_LETTERS, TrelliumError, check_limit
from trellium.files import PathLike
from trellium.kernels.ciphers import BLANK
from trellium.vocabulary import composed

ENGLISH = Path(__file__).parent / "data" / "english.model"

_KIND = "letter model"
_FEWEST_LETTERS = 1_000
# A letter with a smaller share than this belongs to foreign names, and not to the alphabet.
_RAREST = 1 / 20_000
_MARKS = {APOSTROPHES: APOSTROPHE, "-": HYPHEN, "–—~": DASH, ",;:()،؛": COMMA, ".!?…।؟": STOP}
_SKIPPED = STOP - 1


class LetterModel:
    """An `alphabet`, its n-grams in text `spaced` into words and `unspaced`, and its `words`.

    Make one with `train`, `load` or `english`.
    """

    def __init__(
        self, alphabet: str, spaced: Ngrams, unspaced: Ngrams, words: Words | Callable[[], Words]
    ) -> None:
        self.alphabet = alphabet
        self.spaced = spaced
        self.unspaced = unspaced
        self._words = words

    @property
    def words(self) -> Words:
        """The word statistics, made when first needed: a cipher without spaces never uses them."""
        if callable(self._words):
            self._words = self._words()
        return self._words

    def __repr__(self) -> str:
        return f"<LetterModel: {self.spaced.order}-grams of {self.alphabet!r}>"

    @staticmethod
    def train(text: str) -> "LetterModel":
        """Learn the alphabet and its statistics from ordinary prose, in any script."""
        if not isinstance(text, str):
            raise TrelliumError("a language is learnt from one string, such as path.read_text()")
        check_limit(len(text), MAX_LANGUAGE_CHARACTERS, "characters of text")
        alphabet, ids = spell(text)
        space = len(alphabet)
        with_spaces = Ngrams.count(spaced(ids, space), space + 1)
        without = Ngrams.count(ids[ids >= 0], space + 1)
        words = functools.partial(Words.count, ids, space)
        return LetterModel(alphabet, with_spaces, without, words)

    @staticmethod
    @functools.cache
    def english() -> "LetterModel":
        """The bundled model, learnt from books, web text, speeches, WordNet and wordfreq."""
        model = storage.load(ENGLISH, {_KIND: _from_record}, skipped="word")
        return LetterModel(model.alphabet, model.spaced, model.unspaced, _english_words)

    def save(self, path: PathLike) -> None:
        """Write one model file, atomically. It loads back exactly."""
        header = {"alphabet": self.alphabet, "order": self.spaced.order}
        ngrams = {"spaced": self.spaced, "unspaced": self.unspaced}
        arrays = {}
        words = self.words
        if words is not NO_WORDS:
            header["spelling_order"] = words.spellings.order
            ngrams["spellings"] = words.spellings
            arrays["words"] = _packed(words.singles)
            arrays["word_pairs"] = _packed(words.pairs)
            arrays["class_pairs"] = words.class_pairs.astype(np.int32)
        for name, each in ngrams.items():
            arrays[name] = _packed(np.array([each.codes, each.counts]))
        storage.save(path, storage.Record(_KIND, header, arrays), compress=True)

    @staticmethod
    def load(path: PathLike) -> "LetterModel":
        """Read a model file that `save` wrote."""
        return storage.load(path, {_KIND: _from_record})


def _english_words() -> Words:
    return LetterModel.load(ENGLISH).words


def _packed(table: Array) -> Array:
    """A table as it compresses best: its first row of codes as their differences, and each row
    as four of bytes, the lowest first.
    """
    numbers = np.vstack([np.diff(table[0], prepend=-1), table[1:]]).astype("<i4")
    return np.ascontiguousarray(numbers[:, :, None].view(np.uint8).mT)


def _from_record(record: storage.Record) -> LetterModel:
    alphabet = record.header["alphabet"]
    order = record.header["order"]
    if not isinstance(alphabet, str) or not 2 <= len(alphabet) <= MAX_LETTERS:
        raise ValueError("the alphabet is not a string of a usable length")
    if len(set(alphabet) - {" "}) != len(alphabet):
        raise ValueError("the alphabet has a space, or a letter twice")
    base = len(alphabet) + 1
    if type(order) is not int or not 3 <= order <= order_for(base):
        raise ValueError("the n-grams are of an unusable length")

    def table(name: str, rows: int) -> Ints:
        array = record.arrays[name]
        if array.dtype == np.uint8 and array.shape[1:-1] == (4,):  # before format 3, integers
            array = np.stack(list(array.swapaxes(0, 1)), axis=2).view("<i4")[:, :, 0]
        if array.dtype != np.int32 or array.ndim != 2 or len(array) != rows:
            raise ValueError(f"{name} is not a table of {rows} rows of integers")
        if array[:4].min(initial=1) < 1:
            raise ValueError(f"{name} has a count that is not positive")
        numbers = array.astype(np.int64)
        numbers[0] = numbers[0].cumsum() - 1
        return numbers

    def ngrams(name: str, order: int) -> Ngrams:
        codes, counts = table(name, 2)
        if codes.max() >= base**order:
            raise ValueError(f"{name} has an n-gram from outside the alphabet")
        return Ngrams(base, order, codes, counts)

    spaced = ngrams("spaced", order)
    unspaced = ngrams("unspaced", order)
    if "words" not in record.arrays:  # 0.1.0 counted none
        return LetterModel(alphabet, spaced, unspaced, NO_WORDS)
    singles = table("words", 5)
    class_pairs = record.arrays["class_pairs"].astype(np.int64)
    size = len(class_pairs)
    if class_pairs.shape != (size, size) or class_pairs.min() < 0 or not class_pairs.any():
        raise ValueError("class_pairs is not a square table of counts")
    if not 0 <= singles[4].min() <= singles[4].max() < size:
        raise ValueError("a word has a class that does not exist")
    spelling_order = record.header["spelling_order"]
    if type(spelling_order) is not int or not 3 <= spelling_order <= order:
        raise ValueError("the spellings are of an unusable length")
    pairs = table("word_pairs", 2).astype(np.int32)
    words = Words(singles, pairs, class_pairs, ngrams("spellings", spelling_order))
    return LetterModel(alphabet, spaced, unspaced, words)


def spell(text: str) -> tuple[str, Ints]:
    """The alphabet of `text`, and its characters as places in that or, if negative, as marks."""
    # The lower case of a dotted capital I would be two characters.
    lowered = composed(text).replace("İ", "i").lower() + " "
    points = np.frombuffer(lowered.encode("utf-32-le", "replace"), np.uint32)
    present, counts = np.unique(points, return_counts=True)
    seen = dict(zip(map(chr, present.tolist()), counts.tolist(), strict=True))
    total = sum(count for character, count in seen.items() if is_letter(character))
    if total < _FEWEST_LETTERS:
        cause = f"{total} letters are too few to learn a language from"
        raise TrelliumError(f"{cause}: it takes {_FEWEST_LETTERS:,}, and a whole book is better")
    alphabet = "".join(c for c, count in seen.items() if is_letter(c) and count >= _RAREST * total)
    check_limit(len(alphabet), MAX_LETTERS, "different letters")
    if len(alphabet) < 2:
        raise TrelliumError("the text has no alphabet: fewer than two letters recur in it")

    id_of_point = np.empty(present[-1] + 1, np.int16)
    id_of_point[present] = [_id(character, alphabet) for character in seen]
    ids = id_of_point[points]
    return alphabet, ids[ids != _SKIPPED]


def _id(character: str, alphabet: str) -> int:
    if character in alphabet:
        return alphabet.index(character)
    if is_letter(character):  # a rare one counts as the same without its accent, or not at all
        plain = unicodedata.normalize("NFD", character)[0]
        return alphabet.index(plain) if plain in alphabet else _SKIPPED
    return _SKIPPED if is_invisible(character) else mark_of(character)


def mark_of(character: str) -> int:
    """What a character that is no letter says about the words around it."""
    if character.isdigit():
        return DIGIT
    return next((mark for characters, mark in _MARKS.items() if character in characters), BLANK)
