"""Cutting a typed cipher into symbols, in each of the ways that its looks allow."""

import re
import unicodedata
from collections import Counter
from typing import Literal, NamedTuple

from trellium.errors import TrelliumError

Symbols = Literal["letters", "characters", "tokens", "numbers", "pairs"]

APOSTROPHES = "'’"
_DIGITS = "0123456789"
_PUNCTUATION = APOSTROPHES + '.,;:!?-–—…()[]"‘“”„«»¿¡।،؛؟'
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
    if kind == "letters":
        return [_characters(text, {c for c in set(text) if not is_letter(c)}, ignore_case=True)]
    if kind == "characters":
        return [_characters(text, set(), ignore_case=False)]
    if kind is not None:
        return [{"tokens": _tokens, "numbers": _numbers, "pairs": _pairs}[kind](text)]

    glimpse = text[:_GLIMPSE]
    longest_number = max(map(len, re.findall(r"\d+", glimpse)), default=0)
    if 1 <= longest_number <= 3 and re.fullmatch(r"[\d\s,;.:/|!?'\"()\[\]-]+", glimpse):
        return [_numbers(text)]
    tokens = _tokens(glimpse).symbols
    distinct, lengths = len(set(tokens)), set(map(len, tokens))
    if lengths == {1} or (max(lengths) - min(lengths) <= 2 and distinct <= len(tokens) / 2):
        return [_tokens(text)]
    cuts = _as_typed(text)
    if distinct <= min(len(tokens) / 3, 200):  # names for symbols, or else very few words
        cuts.insert(0, _tokens(text))
    visible = "".join(tokens)
    # Digits, or the five or six letters of a Polybius square, are too few to be symbols alone.
    square = len(set(visible)) in (5, 6) and len(visible) >= 40
    return [_pairs(text)] if square or visible.isdecimal() else cuts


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
    """Capitals, digits and punctuation are symbols, unless they stand where prose has them."""
    words, present = text[:_GLIMPSE].split(), set(text)
    letters = {c for c in present if is_letter(c)}
    digits, marks = present & set(_DIGITS), present & set(_PUNCTUATION)
    signs = {c for c in present - letters - digits - marks if not c.isspace()}
    if not could_be_words(list(map(len, words))):  # so nothing shows where marks belong
        choices = [set(), marks] if marks and not digits and not signs else [set()]
        return [_characters(text, kept, ignore_case=False) for kept in choices]

    cores = [word.strip(_PUNCTUATION) for word in words]
    parts = [part for core in cores for part in re.split(f"[{APOSTROPHES}—–-]+", core) if part]
    spelled = [part for part in parts if letters.intersection(part)] or parts

    def share_of_words_with(characters: set[str]) -> float:
        return sum(not characters.isdisjoint(part) for part in spelled) / max(len(spelled), 25)

    kept = set().union(*(c for c in (marks, digits, signs) if share_of_words_with(c) <= 0.04))
    odd_case = sum(part[1:] != part[1:].lower() and part != part.upper() for part in spelled)
    ignore_case = odd_case <= 0.02 * len(spelled) + 1
    choices = [kept]
    if not ignore_case or share_of_words_with(marks | digits | signs) > 0.005:  # unlike prose
        choices += [other for other in (set(), kept | marks) if other != kept]
    return [_characters(text, kept, ignore_case) for kept in choices]


def in_groups(lengths: list[int]) -> bool:
    """Whether runs of these lengths are nearly all of one size, such as the customary five."""
    return len(lengths) > 5 and max(Counter(lengths[:-1]).values()) >= 0.8 * (len(lengths) - 1)


def could_be_words(lengths: list[int]) -> bool:
    """Whether runs of these lengths are neither groups nor whole lines."""
    return len(lengths) > 1 and 2 <= sum(lengths) / len(lengths) <= 14 and not in_groups(lengths)
