"""The letter model: what the solver knows of a language."""

import functools
from pathlib import Path

import numpy as np

from trellium import storage
from trellium.ciphers.alphabet import spell
from trellium.ciphers.ngrams import Ngrams, order_for
from trellium.errors import TrelliumError
from trellium.files import PathLike
from trellium.limits import MAX_LANGUAGE_CHARACTERS, MAX_LETTERS, check_limit

ENGLISH = Path(__file__).parent / "data" / "english.model"

_KIND = "letter model"


class LetterModel:
    """An `alphabet`, and its n-grams in text that is `spaced` into words and in text `unspaced`.

    Make one with `train`, `load` or `english`.
    """

    def __init__(self, alphabet: str, spaced: Ngrams, unspaced: Ngrams) -> None:
        self.alphabet, self.spaced, self.unspaced = alphabet, spaced, unspaced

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
        return LetterModel(alphabet, spaced, unspaced)

    @staticmethod
    @functools.cache
    def english() -> "LetterModel":
        """The bundled model, learnt from eight public-domain books."""
        return LetterModel.load(ENGLISH)

    def save(self, path: PathLike) -> None:
        """Write one model file, atomically. It loads back exactly."""
        arrays = {
            # The gaps between codes are small, so they compress better than the codes.
            name: np.array([np.diff(ngrams.codes, prepend=-1), ngrams.counts], np.int32)
            for name, ngrams in (("spaced", self.spaced), ("unspaced", self.unspaced))
        }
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

    def ngrams(name: str) -> Ngrams:
        array = record.arrays[name]
        if array.dtype != np.int32 or array.ndim != 2 or array.min() < 1:
            raise ValueError(f"{name} is not a table of positive integers")
        gaps, counts = array.astype(np.int64)
        if gaps.sum() > base**order:
            raise ValueError(f"{name} has an n-gram from outside the alphabet")
        return Ngrams(base, order, gaps.cumsum() - 1, counts)

    return LetterModel(alphabet, ngrams("spaced"), ngrams("unspaced"))
