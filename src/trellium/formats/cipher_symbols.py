"""Cutting a typed cipher into symbols, in each of the ways that its looks allow."""

import re
import unicodedata
from collections import Counter
from typing import Literal, NamedTuple

from trellium.errors import TrelliumError

Symbols = Literal["letters", "characters", "tokens", "numbers", "pairs"]

APOSTROPHES = "'’"
_PUNCTUATION = APOSTROPHES + '.,;:!?-–—…()[]"‘“”„«»¿¡।،؛؟'
# Within a word: an apostrophe, a dash, an ellipsis, an initial's stop, or the 3 of 3rd.
_JOINERS = rf"[{APOSTROPHES}—–…-]+|\.\.+|(?<=\b\w)\.|^\W?\d[\d,.]*(?=\w\w?$)"
_NUMERIC = r"(?=\D*\d)[\d\s,;.:/|!?'\"()\[\]-]+"
_GLIMPSE = 20_000  # characters that are enough to judge the looks by


class Cut(NamedTuple):
    """Symbols, and the text between each and the next."""

    noun: str
    symbols: list[str]
    gaps: list[str]
    layout: str | None = None  # the text, if each symbol is one character of it
    ignores_case: bool = False


def is_invisible(character: str) -> bool:
    """Whether it only steers how others are drawn, as soft hyphens and emoji selectors do."""
    return unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f"


def is_letter(character: str) -> bool:
    """Marks count, since many scripts write their vowels with them."""
    return unicodedata.category(character)[0] in "LM" and not is_invisible(character)


def cut_text(text: str, kind: Symbols | None) -> list[Cut]:
    """`text` cut into symbols of the given kind, or of each likely kind, the likeliest first."""
    if kind in ("letters", "characters"):
        kept = {c for c in set(text) if kind == "letters" and not is_letter(c)}
        return [_characters(text, kept, ignore_case=kind == "letters")]
    if kind is not None:
        return [{"tokens": _tokens, "numbers": _numbers, "pairs": _pairs}[kind](text)]

    visible, numeric = "".join(text.split()), bool(re.fullmatch(_NUMERIC, text[:_GLIMPSE]))
    cut = _numbers(text) if numeric else _tokens(text)
    lengths = list(map(len, cut.symbols))
    if (numeric and sum(lengths) < 3.5 * len(lengths)) or set(lengths) == {1}:
        return [cut]
    # Whatever the symbols are, they recur, as the words of a short text do not.
    cuts = [cut] if len(set(cut.symbols)) <= min(len(lengths) / 2, 200) else []
    # Digits, or the five or six letters of a Polybius square, are too few to be symbols alone.
    if visible.isdecimal() or (len(set(visible)) in (5, 6) and len(visible) >= 40):
        return cuts if cuts and len(visible) % 2 else [*cuts, _pairs(text)]
    return [cut] if numeric else cuts + _as_typed(text)


def _matches(pattern: str, text: str, noun: str) -> Cut:
    parts = re.split(f"({pattern})", text)
    return Cut(noun, parts[1::2], parts[2:-1:2])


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
    _, halves, gaps, *_ = _matches(r"\S", text, "")
    if len(halves) % 2:
        cause = f"{len(halves)} characters cannot be read in pairs"
        raise TrelliumError(f"{cause}: put spaces between the symbols, or set --symbols")
    pairs = list(map(str.__add__, halves[::2], halves[1::2]))
    return Cut("pairs of characters", pairs, gaps[1::2])


def _characters(text: str, kept: set[str], ignore_case: bool) -> Cut:
    """Every character is a symbol, except blanks and those that are `kept` as they are."""
    cut = _matches(rf"[^\s{re.escape(''.join(sorted(kept)))}]", text, "characters")
    symbols = cut.symbols
    if ignore_case:
        counts = Counter(symbols)
        capitals = sum(count for c, count in counts.items() if c.isupper()) > len(symbols) / 2
        cased = {c: c.upper() if capitals else c.lower() for c in counts}
        symbols = [cased[c] if len(cased[c]) == 1 else c for c in symbols]
    noun = "letters" if ignore_case and all(map(is_letter, set(symbols))) else cut.noun
    return Cut(noun, symbols, cut.gaps, text, ignore_case)


def _as_typed(text: str) -> list[Cut]:
    """Capitals, digits and punctuation may be symbols, unless they stand where prose has them."""
    words = text[:_GLIMPSE].split()
    others = {c for c in set(text) if not is_letter(c) and not c.isspace()}
    marks = others & set(_PUNCTUATION)
    parts = [part for word in words for part in re.split(_JOINERS, word.strip(_PUNCTUATION))]
    spelled = [part for part in parts if any(map(is_letter, part))]
    mixed = sum(not others.isdisjoint(part) for part in spelled)
    odd_case = sum(part[1:] != part[1:].lower() and part != part.upper() for part in spelled)
    ignore_case = odd_case <= 0.02 * len(spelled) + 1
    if not could_be_words(list(map(len, words))):
        choices, ignore_case = [set(), marks] if marks == others else [set()], False
    elif ignore_case and len(spelled) > len(words) / 2 and mixed <= 0.02 * len(spelled) + 1:
        choices = [others]
    else:
        choices = [marks, set(), others]
    distinct = dict.fromkeys(map(frozenset, choices))
    return [_characters(text, set(kept), ignore_case) for kept in distinct]


def in_groups(lengths: list[int]) -> bool:
    """Whether runs of these lengths are nearly all of one size, such as the customary five."""
    return len(lengths) > 5 and max(Counter(lengths[:-1]).values()) >= 0.8 * (len(lengths) - 1)


def could_be_words(lengths: list[int]) -> bool:
    """Whether runs of these lengths are neither groups nor whole lines."""
    return 2 <= sum(lengths) / len(lengths) <= 14 and not in_groups(lengths)
