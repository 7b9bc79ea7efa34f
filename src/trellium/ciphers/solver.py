"""`decipher`: from a cipher as it was typed to its plaintext and key."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trellium.ciphers.language import LetterModel
from trellium.ciphers.puzzle import UNKNOWN
from trellium.ciphers.search import Search, Verdict
from trellium.ciphers.words import NO_WORDS
from trellium.display import progress_bar
from trellium.errors import TrelliumError
from trellium.formats.cipher import Reading, Spaces, readings_of
from trellium.formats.cipher_symbols import Symbols
from trellium.limits import check_count
from trellium.vocabulary import Name, composed

# To be preferred to a likelier one, a reading must explain so many more nats, in all and a symbol.
_MARGIN, _MARGIN_PER_SYMBOL = 10.0, 0.01


@dataclass(frozen=True)
class Solution:
    """The best key that was found. Unless it is `convincing`, it may well be wrong."""

    plaintext: str
    key: dict[Name, str]  # the letter for each symbol
    convincing: bool
    evidence: float  # nats gained over symbols in a random order, beyond what luck would gain
    reading: str  # in words, what was taken for symbols and for word divisions
    uncertain: list[int]  # the places in `plaintext` of the letters that are in doubt
    classical: str | None  # the name of the key, if it is a shift, Atbash or affine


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
        for each, its_search in [(reading, search), *searches]:
            verdict = _classical(each, its_search, language.alphabet)
            if verdict and (each is reading or not search.convincing):
                return _solution(each, verdict, language.alphabet)
        likeliest = searches[0][1]
        if search is not likeliest and likeliest.short:  # one round may have been unlucky
            while not likeliest.finished:
                likeliest.run_round(advance)
            reading, search = _most_promising(searches)
        while not search.finished:
            search.run_round(advance)
        return _solution(reading, search.verdict(), language.alphabet)


def _classical(reading: Reading, search: Search, alphabet: str) -> Verdict | None:
    """A classical key can fit only where the symbols are letters of the language."""
    ids = {letter: i for i, letter in enumerate(alphabet)}
    places = [len(ids) if s is None else ids.get(str(s).lower()) for s in reading.distinct]
    if None in places or reading.spaces == "enciphered":
        return None
    return search.classical_verdict(np.array(places))


def _solution(reading: Reading, verdict: Verdict, alphabet: str) -> Solution:
    letters = zip(
        reading.distinct, ((alphabet + " ")[i] for i in verdict.key.tolist()), strict=True
    )
    key = {symbol: letter for symbol, letter in letters if symbol is not None}
    plaintext, places = reading.plaintext(key), []
    if verdict.uncertain:
        doubted = {reading.distinct[i] for i in verdict.uncertain}
        # A symbol that is in doubt is struck out, to see where it stands.
        struck = reading.plaintext(
            {s: "\0" if s in doubted and key[s] != " " else key[s] for s in key}
        )
        places = [place for place, character in enumerate(struck) if character == "\0"]
    convincing, evidence = verdict.convincing, float(verdict.evidence)
    return Solution(
        plaintext, key, convincing, evidence, reading.describe(), places, verdict.classical
    )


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
    words = NO_WORDS if reading.spaces == "none" else language.words
    return Search(text, known, ngrams, words, space + (reading.spaces == "enciphered"), seed)


def _most_promising(searches: list[tuple[Reading, Search]]) -> tuple[Reading, Search]:
    """The reading that is most like the language. An unusual one must be convincing already."""
    best = searches[0]
    for reading, search in searches[1:]:
        margin = _MARGIN / search.length + _MARGIN_PER_SYMBOL
        better = search.evidence_per_symbol > best[1].evidence_per_symbol + margin
        if better and (search.convincing or not reading.unusual):
            best = reading, search
    return best
