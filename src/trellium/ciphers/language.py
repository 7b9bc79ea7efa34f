"""The letter model: what the solver knows of a language."""

import functools
from pathlib import Path

import numpy as np

from trellium import storage
from trellium.arrays import Ints
from trellium.ciphers.alphabet import spell
from trellium.ciphers.ngrams import Ngrams, order_for
from trellium.ciphers.words import NO_WORDS, Words, spelling_order
from trellium.errors import TrelliumError
from trellium.files import PathLike
from trellium.limits import MAX_LANGUAGE_CHARACTERS, MAX_LETTERS, check_limit

ENGLISH = Path(__file__).parent / "data" / "english.model"

_KIND = "letter model"


class LetterModel:
    """An `alphabet`, its n-grams in text `spaced` into words and `unspaced`, and its `words`.

    Make one with `train`, `load` or `english`.
    """

    def __init__(self, alphabet: str, spaced: Ngrams, unspaced: Ngrams, words: Words) -> None:
        self.alphabet, self.spaced, self.unspaced, self.words = alphabet, spaced, unspaced, words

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
        spaced, unspaced = (Ngrams.count(part, space + 1) for part in (ids, ids[ids != space]))
        return LetterModel(alphabet, spaced, unspaced, Words.count(ids, space))

    @staticmethod
    @functools.cache
    def english() -> "LetterModel":
        """The bundled model, learnt from eight books, a treebank of web text, and WordNet."""
        return LetterModel.load(ENGLISH)

    def save(self, path: PathLike) -> None:
        """Write one model file, atomically. It loads back exactly."""
        ngrams, words = {"spaced": self.spaced, "unspaced": self.unspaced}, self.words
        tables = {name: np.array([each.codes, each.counts]) for name, each in ngrams.items()}
        if words is not NO_WORDS:
            tables |= {"words": words.singles, "word_pairs": words.pairs}
            tables["spellings"] = np.array([words.spellings.codes, words.spellings.counts])
        # The gaps between codes are small, so they compress better than the codes.
        arrays = {
            name: np.vstack([np.diff(table[0], prepend=-1), table[1:]]).astype(np.int32)
            for name, table in tables.items()
        }
        if words is not NO_WORDS:
            arrays["class_pairs"] = words.class_pairs.astype(np.int32)
        header = {"alphabet": self.alphabet, "order": self.spaced.order}
        storage.save(path, storage.Record(_KIND, header, arrays), compress=True)

    @staticmethod
    def load(path: PathLike) -> "LetterModel":
        return storage.load(path, {_KIND: _from_record})


def _from_record(record: storage.Record) -> LetterModel:
    alphabet, order = record.header["alphabet"], record.header["order"]
    if not isinstance(alphabet, str) or not 2 <= len(alphabet) <= MAX_LETTERS:
        raise ValueError("the alphabet is not a string of a usable length")
    if len(set(alphabet) - {" "}) != len(alphabet):
        raise ValueError("the alphabet has a space, or a letter twice")
    base = len(alphabet) + 1
    if type(order) is not int or not 3 <= order <= order_for(base):
        raise ValueError("the n-grams are of an unusable length")

    def table(name: str, rows: int) -> Ints:
        array = record.arrays[name]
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

    spaced, unspaced = ngrams("spaced", order), ngrams("unspaced", order)
    if "words" not in record.arrays:  # 0.1.0 counted none
        return LetterModel(alphabet, spaced, unspaced, NO_WORDS)
    singles, class_pairs = table("words", 5), record.arrays["class_pairs"].astype(np.int64)
    size = len(class_pairs)
    if class_pairs.shape != (size, size) or class_pairs.min() < 0 or not class_pairs.any():
        raise ValueError("class_pairs is not a square table of counts")
    if not 0 <= singles[4].min() <= singles[4].max() < size:
        raise ValueError("a word has a class that does not exist")
    spellings = ngrams("spellings", spelling_order(base))
    words = Words(singles, table("word_pairs", 2), class_pairs, spellings)
    return LetterModel(alphabet, spaced, unspaced, words)
