"""`decipher`, from a cipher as it was typed to its plaintext and key; and `encipher`."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trellium.arrays import Ints
from trellium.ciphers.language import LetterModel, mark_of
from trellium.ciphers.puzzle import UNKNOWN
from trellium.ciphers.reading import Reading, Spaces, Symbols, readings_of
from trellium.ciphers.search import LONGEST_SAMPLE, Search, Verdict
from trellium.display import progress_bar
from trellium.errors import MAX_CIPHER_SYMBOLS, TrelliumError, check_count, check_limit
from trellium.vocabulary import Name, composed

_DESCRIPTIONS = {
    "words": "divided into words",
    "none": "without word divisions",
    "enciphered": "with the spaces enciphered too",
}
# To be preferred to a likelier one, a reading must explain so many more nats, in all and a symbol.
_MARGIN = 10.0
_MARGIN_PER_SYMBOL = 0.01


@dataclass(frozen=True)
class Solution:
    """The best key that was found. Unless it is `convincing`, it may well be wrong."""

    plaintext: str
    key: dict[Name, str]  # the letter for each symbol
    convincing: bool
    evidence: float  # nats gained over symbols in a random order, beyond what luck would gain
    reading: str  # in words, what was taken for symbols and for word divisions
    uncertain: list[int]  # the positions in `plaintext` of the letters that are in doubt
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
    letters = _hinted_letters(hints or {}, language.alphabet)
    readings = readings_of(cipher, symbols, spaces)
    candidates = [_Candidate(reading, letters, language, seed) for reading in readings]
    fitting = [candidate for candidate in candidates if not candidate.absent_hints]
    if not fitting:
        absent = candidates[0].absent_hints[0]
        raise TrelliumError(f"there is a hint for {absent!r}, which is not a symbol of the cipher")
    with progress_bar("Deciphering", None, "attempts", show=progress) as advance:
        return _solve(fitting, advance)


def _hinted_letters(hints: Mapping[Any, str], alphabet: str) -> dict[Any, int]:
    if not isinstance(hints, Mapping):
        raise TrelliumError(f"hints are a dict from symbols to their letters, not {hints!r:.60}")
    letters = {symbol: composed(str(letter)).lower() for symbol, letter in hints.items()}
    for letter in letters.values():
        if letter not in set(alphabet):
            raise TrelliumError(f"the hint {letter!r} is not a letter of the alphabet {alphabet}")
    return {symbol: alphabet.index(letter) for symbol, letter in letters.items()}


class _Candidate:
    """One reading of the cipher, and the search for its key."""

    def __init__(
        self, reading: Reading, hints: dict[Any, int], language: LetterModel, seed: int
    ) -> None:
        self.reading = reading
        self._hints = hints
        self._language = language
        self._seed = seed
        self.absent_hints = [name for name in hints if self._find(name) is None]

    @cached_property
    def _ids(self) -> dict[Name | None, int]:
        """An id for each distinct symbol, in order of first appearance."""
        return {symbol: i for i, symbol in enumerate(dict.fromkeys(self.reading.symbols))}

    def _find(self, name: Any) -> int | None:
        """The id of the symbol that someone means by `name`, if there is one."""
        text = composed(str(name))
        meant = {text, text.lower(), text.upper()} if self.reading.cut.noun == "letters" else {text}
        return next((i for s, i in self._ids.items() if s is not None and str(s) in meant), None)

    @cached_property
    def search(self) -> Search:
        symbols = self.reading.symbols
        ids = self._ids
        language = self._language
        text = np.fromiter(map(ids.__getitem__, symbols), np.int64, len(symbols))
        known = np.array([len(language.alphabet) if s is None else UNKNOWN for s in ids])
        for name, letter in self._hints.items():
            known[self._find(name)] = letter
        return Search(text, self._typed(), known, self.reading.spaces, language, self._seed)

    def _typed(self) -> Ints | None:
        """The opening as ids of symbols and marks, if it is punctuated."""
        _, symbols, gaps, layout = self.reading.cut
        gaps = gaps[:LONGEST_SAMPLE]
        if self.reading.spaces != "words" or layout is None or not "".join(gaps).strip():
            return None
        typed = []
        for symbol, gap in zip(symbols, gaps, strict=False):
            typed += [self._ids[symbol], *map(mark_of, gap)]
        return np.array(typed)

    def borrow_key(self, other: "_Candidate") -> None:
        """Start from the letters that another reading gives to the symbols that they share."""
        letters = dict(zip(other._ids, other.search.key.tolist(), strict=False))
        in_any_case = {_folded(symbol): letter for symbol, letter in letters.items()}
        key = np.array([letters.get(s, in_any_case.get(_folded(s), 0)) for s in self._ids])
        self.search.start_from(key % len(self._language.alphabet))  # a space may be no choice here

    def classical_verdict(self) -> Verdict | None:
        """A classical key can fit only where the symbols are letters of the language."""
        ids = {letter: i for i, letter in enumerate(self._language.alphabet)}
        own_letters = [len(ids) if s is None else ids.get(_folded(s)) for s in self._ids]
        if None in own_letters or self.reading.spaces == "enciphered":
            return None
        return self.search.classical_verdict(np.array(own_letters))

    def solution(self, verdict: Verdict) -> Solution:
        letters = self._language.alphabet + " "
        symbols = list(self._ids)
        key = {s: letters[verdict.key[i]] for s, i in self._ids.items() if s is not None}
        uncertain = []
        if verdict.uncertain:  # such symbols are struck out, to see where they stand
            uncertain_symbols = {symbols[i] for i in verdict.uncertain}
            strikes = {s: "\0" for s in key if s in uncertain_symbols and key[s] != " "}
            struck = self._plaintext(key | strikes)
            uncertain = [at for at, character in enumerate(struck) if character == "\0"]
        count = len(self.reading.symbols) - self.reading.symbols.count(None)
        sizes = f"{count:,} {self.reading.cut.noun}, {len(key)} of them different"
        return Solution(
            plaintext=self._plaintext(key),
            key=key,
            convincing=verdict.convincing,
            evidence=float(verdict.evidence),
            reading=f"{sizes}, {_DESCRIPTIONS[self.reading.spaces]}",
            uncertain=uncertain,
            classical=verdict.classical,
        )

    def _plaintext(self, key: Mapping[Name, str]) -> str:
        """A cryptogram keeps its lines, punctuation and capitals. Any other is letters alone."""
        symbols, spaces, (noun, _, _, layout) = self.reading
        if spaces != "words" or layout is None:
            return "".join(" " if s is None else key[s] for s in symbols).strip()
        table = {str(symbol): letter for symbol, letter in key.items()}
        if noun == "letters":
            has_capitals = layout != layout.upper()
            for symbol, letter in list(table.items()):
                capital = letter.title() if has_capitals else letter
                table |= {symbol.upper(): capital, symbol.lower(): letter}
        return "".join(table.get(character, character) for character in layout)


def _folded(symbol: Name | None) -> str:
    return str(symbol).lower()


def _solve(candidates: list[_Candidate], advance: Callable[[int, str], None]) -> Solution:
    """Give each reading a chance, and go on with the one that is most like the language."""
    likeliest = candidates[0]
    best = likeliest
    tried: list[_Candidate] = []
    for each in candidates:
        if tried and best.search.convincing:
            if best.reading.spaces == "words" and each.reading.spaces != "words":
                continue  # gaps that divide convincing words are no accident
            each.borrow_key(best)
        elif (verdict := each.classical_verdict()) and verdict.convincing:
            return each.solution(verdict)
        else:
            each.search.run_round(advance)
        tried.append(each)
        best = _most_promising(tried)
    if best is not likeliest and likeliest.search.short:  # one round may have been unlucky
        likeliest.search.finish(advance)
        best = _most_promising(tried)
    for each in [best] if best.search.convincing else [best, *tried]:
        if verdict := each.classical_verdict():
            return each.solution(verdict)
    best.search.finish(advance)
    return best.solution(best.search.verdict())


def _most_promising(candidates: list[_Candidate]) -> _Candidate:
    """The reading that is most like the language. An unusual one must be convincing already."""
    likeliest = candidates[0]
    best = likeliest
    for each in candidates[1:]:
        search = each.search
        reading = each.reading
        margin = _MARGIN / search.length + _MARGIN_PER_SYMBOL
        better = search.evidence_per_symbol > best.search.evidence_per_symbol + margin
        usual = reading.cut is likeliest.reading.cut and reading.spaces != "enciphered"
        if better and (usual or search.convincing):
            best = each
    return best


def encipher(plaintext: str, symbols: int | None = None, *, seed: int = 0) -> list[list[int]]:
    """The words of `plaintext`, with a number for each character, under a random key.

    By default each letter has one number. With more `symbols` than letters the cipher is
    homophonic: common letters get several numbers, and use any of them at random.

    >>> [len(word) for word in encipher("attack at dawn")]
    [6, 2, 4]
    """
    check_count(seed, "the seed", 0)
    if not isinstance(plaintext, str):
        raise TrelliumError(f"the plaintext must be a string, not {plaintext!r:.60}")
    words = composed(plaintext).split()
    counts = Counter("".join(words))
    total = len(counts) if symbols is None else symbols
    check_count(total, "the number of symbols", len(counts))
    check_limit(total, MAX_CIPHER_SYMBOLS, "symbols")
    if not counts:
        return []
    rng = np.random.default_rng(seed)
    numbers = rng.permutation(total).tolist()
    homophones = {letter: [numbers.pop()] for letter in counts}
    for number in numbers:  # to the letter whose symbols would stand out most
        busiest = max(counts, key=lambda letter: counts[letter] / len(homophones[letter]))
        homophones[busiest].append(number)
    draws = iter(rng.random(counts.total()).tolist())
    return [[homophones[c][int(next(draws) * len(homophones[c]))] for c in word] for word in words]
