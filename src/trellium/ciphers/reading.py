"""Ciphers as people write them. Looks cannot always tell what the symbols are, or whether the gaps
divide words, so each plausible reading is listed, and the solver's score chooses among them.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, Literal, NamedTuple, get_args

from trellium.errors import (
    MAX_CIPHER_CHARACTERS,
    MAX_CIPHER_SYMBOLS,
    TrelliumError,
    check_limit,
    option,
)
from trellium.vocabulary import Name, as_name, composed

Symbols = Literal["letters", "characters", "tokens", "numbers", "pairs"]
Spaces = Literal["words", "none", "enciphered"]

APOSTROPHES = "'’"
_PUNCTUATION = APOSTROPHES + '.,;:!?-–—…()[]"‘“”„«»¿¡।،؛؟'
_NUMERIC = r"(?=\D*\d)[\d\s,;.:/|!?'\"()\[\]-]+"
_GLIMPSE = 20_000  # characters that are enough to judge the looks by


class Cut(NamedTuple):
    """Symbols, and the text that follows each."""

    noun: str
    symbols: list[str]
    gaps: list[str]
    layout: str | None = None  # the text, if each symbol is one character of it


class Reading(NamedTuple):
    """One way to take a cipher. None among the `symbols` ends a word."""

    symbols: list[Name | None]
    spaces: Spaces
    cut: Cut


def is_invisible(character: str) -> bool:
    """Whether a character only steers how others are drawn, as a soft hyphen does."""
    return unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f"


def is_letter(character: str) -> bool:
    """Whether a character is a letter or a mark, with which many scripts write their vowels."""
    return unicodedata.category(character)[0] in "LM" and not is_invisible(character)


def readings_of(
    cipher: str | Iterable[Any], symbols: Symbols | None = None, spaces: Spaces | None = None
) -> list[Reading]:
    """The readings that fit the cipher and whatever is said about it, the likeliest first."""
    for name, value, kind in (("symbols", symbols, Symbols), ("spaces", spaces, Spaces)):
        if value not in (None, *get_args(kind)):
            raise TrelliumError(f"{name} must be one of {', '.join(get_args(kind))}, not {value!r}")
    if isinstance(cipher, str):
        check_limit(len(cipher), MAX_CIPHER_CHARACTERS, "characters of cipher")
        text = _tidied(cipher)
        cuts = _likely_cuts(text) if symbols is None else [_CUTTERS[symbols](text)]
    elif symbols in (None, "tokens", "numbers"):
        cuts = [_sequence(cipher)]
    else:
        raise TrelliumError(f"this cipher is cut into symbols already, so cannot be {symbols}")
    cuts = [cut for cut in cuts if cut.symbols]
    if not cuts:
        raise TrelliumError(f"the cipher has no {symbols or 'symbols'}")
    check_limit(min(len(set(cut.symbols)) for cut in cuts), MAX_CIPHER_SYMBOLS, "different symbols")
    cuts = [cut for cut in cuts if len(set(cut.symbols)) <= MAX_CIPHER_SYMBOLS]
    return [reading for cut in cuts for reading in _readings(cut, spaces)]


def _tidied(text: str) -> str:
    """The cipher without what cannot be seen, such as trailing blanks and repeated empty lines."""
    text = composed(text.translate({ord(c): None for c in set(text) if is_invisible(c)}))
    lines = [line.rstrip() for line in text.strip().splitlines()]
    return "\n".join(line for above, line in pairwise(["", *lines]) if line or above)


def _likely_cuts(text: str) -> list[Cut]:
    visible = "".join(text.split())
    numeric = re.fullmatch(_NUMERIC, text[:_GLIMPSE])
    parted = _numbers(text) if numeric else _tokens(text)
    if sum(map(len, parted.symbols)) <= (3.4 if numeric else 1) * len(parted.symbols):
        return [parted]
    # Long tokens are symbols only if they recur, as the words of a short text do not.
    cuts = [parted] if len(set(parted.symbols)) <= min(len(parted.symbols) / 2, 200) else []
    # Digits, or the five or six letters of a Polybius square, are too few to be symbols alone.
    if visible.isdecimal() or (len(set(visible)) in (5, 6) and len(visible) >= 40):
        return cuts if cuts and len(visible) % 2 else [*cuts, _pairs(text)]
    if numeric:
        return [parted]
    oddity = _unlike_prose(text[:_GLIMPSE])
    if oddity <= 0.1:
        typed = [_letters(text), _characters(text)] if oddity else [_letters(text)]
    else:
        typed = [_characters(text), _characters(text, _PUNCTUATION), _letters(text)]
    for cut in typed:
        if all(cut.symbols != earlier.symbols for earlier in cuts):
            cuts.append(cut)
    return cuts


def _unlike_prose(text: str) -> float:
    """The share of its words that are not cased and punctuated as in print, or 1 if it has none."""
    shape = text.translate({ord(c): "A" if c.isupper() else "a" for c in set(text) if is_letter(c)})
    words = [word.strip(_PUNCTUATION) for word in shape.split()]
    spelled = [word for word in words if "a" in word.lower()]
    printed = rf"(\W?\d[\d,.]*)?((A+|A?a+)([{APOSTROPHES}.—–…-]+|$))+"  # 3rd, U.S., O'Neill's
    if not spelled or not _could_be_words(list(map(len, shape.split()))):
        return 1.0
    return sum(not re.fullmatch(printed, word) for word in spelled) / len(spelled)


def _matches(pattern: str, text: str, noun: str) -> Cut:
    parts = re.split(f"({pattern})", text)
    return Cut(noun, parts[1::2], parts[2::2])


def _characters(text: str, kept: str = "") -> Cut:
    return _matches(rf"[^\s{re.escape(kept)}]", text, "characters")._replace(layout=text)


def _letters(text: str) -> Cut:
    """Cut a cipher into letters, each named in the case that most of its letters have."""
    cut = _characters(text, "".join(c for c in set(text) if not is_letter(c)))
    case = str.upper if sum(map(str.isupper, cut.symbols)) > len(cut.symbols) / 2 else str.lower
    names = {c: case(c) if len(case(c)) == 1 else c for c in set(cut.symbols)}
    return cut._replace(noun="letters", symbols=[names[c] for c in cut.symbols])


def _tokens(text: str) -> Cut:
    listed = _matches(r"[^\s,]+", text, "tokens")
    if listed.symbols and text.count(",") > 0.6 * len(listed.symbols):
        return listed
    cut = _matches(r"\S+", text, "tokens")
    others = {token for token in set(cut.symbols) if not token.isalnum()}
    if others in ({"/"}, {"|"}) and 0.1 < cut.symbols.count(*others) / len(cut.symbols) < 0.5:
        return _matches(r"[^\s/|]+", text, "tokens")  # as common as a space, so it divides words
    return cut


def _numbers(text: str) -> Cut:
    return _matches(r"\d+", text, "numbers")


def _pairs(text: str) -> Cut:
    _, halves, gaps, _ = _characters(text)
    if len(halves) % 2:
        cause = f"{len(halves)} characters cannot be read in pairs"
        raise TrelliumError(f"{cause}: put spaces between the symbols, or set {option('symbols')}")
    return Cut("pairs of characters", list(map(str.__add__, halves[::2], halves[1::2])), gaps[1::2])


_CUTTERS: dict[Symbols, Callable[[str], Cut]] = {
    "letters": _letters,
    "characters": _characters,
    "tokens": _tokens,
    "numbers": _numbers,
    "pairs": _pairs,
}


def _sequence(cipher: Iterable[Any]) -> Cut:
    """A list of symbols, or of words. Words are set apart as if each had a line of its own."""
    if isinstance(cipher, bytes) or not isinstance(cipher, Iterable):
        raise TrelliumError("a cipher must be a string, a list of symbols or a list of words")
    items = list(cipher)
    nested = all(isinstance(item, Iterable) and not isinstance(item, str) for item in items)
    words = [word for word in map(list, items) if word] if nested else [items]
    check_limit(sum(map(len, words)), MAX_CIPHER_CHARACTERS, "symbols")
    names: list[Any] = list(map(as_name, chain.from_iterable(words)))
    names = [composed(name) if isinstance(name, str) else name for name in names]
    gaps = [gap for word in words for gap in [" "] * (len(word) - 1) + ["\n"]]
    return Cut("symbols", names, gaps)


def _readings(cut: Cut, spaces: Spaces | None) -> Iterator[Reading]:
    dividing = _dividing_gaps(cut)
    ends = [end for end, gap in enumerate(cut.gaps[:-1], 1) if gap in dividing]
    words = [cut.symbols[begin:end] for begin, end in pairwise([0, *ends, len(cut.symbols)])]
    lengths = list(map(len, words))
    if spaces == "words" or (spaces is None and _could_be_words(lengths)):
        yield Reading([symbol for word in words for symbol in (*word, None)], "words", cut)
    if spaces in (None, "none"):
        yield Reading(list(cut.symbols), "none", cut)
    if spaces in (None, "enciphered"):
        symbols = cut.symbols
        layout = cut.layout or ""
        if " " in layout and not _in_groups(lengths) and (spaces or "".join(cut.gaps).isspace()):
            symbols = list(layout.replace("\n", ""))  # the blank is a symbol like any other
        if len(set(symbols)) <= MAX_CIPHER_SYMBOLS + 1:
            yield Reading(list(symbols), "enciphered", cut)


def _dividing_gaps(cut: Cut) -> set[str]:
    """The gaps that hold more than what usually parts one symbol from the next."""
    counts = Counter(cut.gaps[:-1])
    if cut.layout is not None:
        return {gap for gap in counts if gap.strip(APOSTROPHES)}
    breaks = {gap for gap in counts if "\n" in gap}
    usual = max((gap for gap in counts if gap not in breaks), key=counts.__getitem__, default="")
    mark = usual.strip()
    marked = {gap for gap in counts if gap.replace(mark, "", 1).strip().strip(APOSTROPHES)}
    wider = {gap for gap in counts.keys() - breaks if _blanks(gap) > _blanks(usual)}
    if any("/" in gap or "|" in gap for gap in marked & breaks):  # so the lines are just wrapped
        return marked | wider
    return marked | wider | {gap for gap in breaks if not (mark and mark in gap)}


def _blanks(gap: str) -> int:
    return sum(map(str.isspace, gap.expandtabs()))


def _in_groups(lengths: list[int]) -> bool:
    """Whether runs of these lengths are nearly all of one size, such as the customary five."""
    return len(lengths) > 5 and max(Counter(lengths[:-1]).values()) >= 0.8 * (len(lengths) - 1)


def _could_be_words(lengths: list[int]) -> bool:
    """Whether runs of these lengths are neither groups nor whole lines."""
    return 2 <= sum(lengths) / len(lengths) <= 14 and not _in_groups(lengths)
