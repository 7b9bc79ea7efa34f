"""`decipher`: from a cipher as it was typed to its plaintext and key."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trellium.ciphers.language import LetterModel
from trellium.ciphers.puzzle import UNKNOWN
from trellium.ciphers.search import Search
from trellium.errors import TrelliumError
from trellium.formats.cipher import Reading, Spaces, readings_of
from trellium.formats.cipher_symbols import Symbols
from trellium.limits import check_count
from trellium.progress import progress_bar
from trellium.vocabulary import Name, composed

# How many more nats a symbol a later reading must explain to be preferred to a likelier one.
_MARGIN = 0.01


@dataclass(frozen=True)
class Solution:
    """The best key that was found. Unless it is `convincing`, it is probably wrong."""

    plaintext: str
    key: dict[Name, str]  # the letter for each symbol
    convincing: bool
    evidence: float  # nats gained over symbols in a random order, beyond what luck would gain
    reading: str  # in words, what was taken for symbols and for word divisions


def decipher(
    cipher: str | Iterable[Any],
    language: LetterModel | None = None,
    *,
    symbols: Symbols | None = None,
    spaces: Spaces | None = None,
    hints: Mapping[Any, str] | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Solution:
    """Solve a simple or homophonic substitution cipher, in English unless a `language` is given.

    `cipher` is text, a sequence of symbols, or a sequence of words that are sequences of symbols.
    `symbols` ("letters", "characters", "tokens", "numbers" or "pairs") and `spaces` ("words",
    "none" or "enciphered") say how it is written. Where they are left open, each likely reading
    is tried. `hints` gives the letters of symbols that are already known.

    >>> cipher = "Wkh rog pdq zdonhg grzq wr wkh ulyhu hyhub pruqlqj, dqg fdph krph lq wkh gdun."
    >>> decipher(cipher).plaintext
    'The old man walked down to the river every morning, and came home in the dark.'
    """
    check_count(seed, "the seed", 0)
    language = LetterModel.english() if language is None else language
    if not isinstance(language, LetterModel):
        raise TrelliumError("the language must be a LetterModel, such as LetterModel.train(text)")
    candidates = _hinted(readings_of(cipher, symbols, spaces), hints or {}, language.alphabet)
    searches = [(reading, _search(reading, known, language, seed)) for reading, known in candidates]
    with progress_bar("Deciphering", None, "restarts", show=progress) as advance:
        for _, search in searches:
            search.run_round(advance)
        reading, search = _most_promising(searches)
        while not search.finished:
            search.run_round(advance)
        ids = search.whole_key().tolist()
    letters = zip(reading.distinct, ((language.alphabet + " ")[i] for i in ids), strict=True)
    key = {symbol: letter for symbol, letter in letters if symbol is not None}
    plaintext = reading.plaintext(key)
    return Solution(plaintext, key, search.convincing, search.evidence, reading.describe())


def _hinted(
    readings: list[Reading], hints: Mapping[Any, str], alphabet: str
) -> list[tuple[Reading, dict[Name | None, int]]]:
    """The readings that have all the hinted symbols, each with the letters that are known."""
    ids = {letter: i for i, letter in enumerate(alphabet)}
    letters = {symbol: composed(str(letter)).lower() for symbol, letter in hints.items()}
    for letter in letters.values():
        if letter not in ids:
            raise TrelliumError(f"the hint {letter!r} is not a letter of the alphabet {alphabet}")
    fitting = [r for r in readings if all(r.find(symbol) is not None for symbol in hints)]
    if not fitting:
        absent = next(symbol for symbol in hints if readings[0].find(symbol) is None)
        raise TrelliumError(f"there is a hint for {absent!r}, which is not a symbol of the cipher")
    return [(r, {r.find(s): ids[letter] for s, letter in letters.items()}) for r in fitting]


def _search(
    reading: Reading, hints: dict[Name | None, int], language: LetterModel, seed: int
) -> Search:
    space = len(language.alphabet)
    ids = {symbol: i for i, symbol in enumerate(reading.distinct)}
    text = np.fromiter(map(ids.__getitem__, reading.symbols), np.int64, len(reading.symbols))
    known = np.array([space if s is None else hints.get(s, UNKNOWN) for s in reading.distinct])
    ngrams = language.unspaced if reading.spaces == "none" else language.spaced
    return Search(text, known, ngrams, space + (reading.spaces == "enciphered"), seed)


def _most_promising(searches: list[tuple[Reading, Search]]) -> tuple[Reading, Search]:
    """The reading that is most like the language. An unusual one must be convincing already."""
    best = searches[0]
    for reading, search in searches[1:]:
        better = search.evidence_per_symbol > best[1].evidence_per_symbol + _MARGIN
        if better and (search.convincing or not reading.unusual):
            best = reading, search
    return best
