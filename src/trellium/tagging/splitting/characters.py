"""A text as arrays for the tokeniser's features. It knows Unicode, and no language."""

import unicodedata
import zlib

import numpy as np

from trellium.arrays import Ints
from trellium.formats.prose import STOPS
from trellium.formats.scanning import NEWLINE, is_space, places_within
from trellium.tagging.text_hashes import CharacterTable, SpanHashes
from trellium.vocabulary import composed

# The kinds of character. Letters without case have one for each script.
LINE_END, SPACE, STOP, DASH, OPENING, CLOSING, QUOTE, PUNCTUATION, SYMBOL = range(9)
MARK, DIGIT, CAPITAL, SMALL, FIRST_SCRIPT = range(9, 14)
KINDS = 64

_FIRST_ACCENT = 0x300
_SPACES = np.array([0x20, 0xA0, 0x2009, 0x202F])
_BY_CATEGORY = {"Pd": DASH, "Ps": OPENING, "Pe": CLOSING, "Pi": QUOTE, "Pf": QUOTE, "Cf": MARK}
_BY_CATEGORY |= {"Lu": CAPITAL, "Lt": CAPITAL, "Ll": SMALL, "Lm": MARK}
_BY_MAJOR_CATEGORY = {"M": MARK, "N": DIGIT, "P": PUNCTUATION}
_PLAIN = dict.fromkeys("’‘ʼ", "'") | dict.fromkeys("“”„«»", '"') | dict.fromkeys("‐‑", "-")


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if character.isspace():
        return LINE_END if character == "\n" else SPACE
    if character in STOPS:
        return STOP
    if _PLAIN.get(character, character) in "'\"":
        return QUOTE
    if category == "Lo":
        script = unicodedata.name(character, "").partition(" ")[0]
        return FIRST_SCRIPT + zlib.crc32(script.encode()) % (KINDS - FIRST_SCRIPT)
    return _BY_CATEGORY.get(category) or _BY_MAJOR_CATEGORY.get(category[0], SYMBOL)


def _folded(character: str) -> int:
    return ord("0" if character.isdecimal() else _PLAIN.get(character, character).lower()[0])


kinds_of, fold = CharacterTable(_kind), CharacterTable(_folded)


def joined_accents(codes: Ints) -> tuple[Ints, Ints]:
    """Code points in the manner of NFC, and the place that each came from."""
    joined, is_kept, base = codes.copy(), np.ones(len(codes), np.bool_), 0
    for place in (np.flatnonzero(codes[1:] >= _FIRST_ACCENT) + 1).tolist():
        base = place - 1 if is_kept[place - 1] else base
        if len(pair := composed(chr(joined[base]) + chr(joined[place]))) == 1:
            joined[base], is_kept[place] = ord(pair), False
    return joined[is_kept], np.flatnonzero(is_kept)


class Characters:
    """Whole lines, with one space or line end after each chunk, and a line end before the first.

    A chunk is what stands between spaces. `origins` has each character's place in the real text.
    """

    def __init__(self, codes: Ints) -> None:
        spaces = np.append(True, is_space(codes))
        edges = np.flatnonzero(spaces[1:] != spaces[:-1])
        starts, sizes = edges[0::2], edges[1::2] - edges[0::2]
        self.origins = np.append(-1, places_within(starts, sizes + 1))
        self.chunk_ends = (sizes + 1).cumsum()
        self.chunk_starts = self.chunk_ends - sizes

        ends_line = np.zeros(len(starts) + 1, np.bool_)
        ends_line[starts.searchsorted(np.flatnonzero(codes == NEWLINE))] = True
        self.codes = codes.take(self.origins)
        # A token may hold one space, but no tab or wider gap.
        is_single = np.append(starts[1:] == (starts + sizes)[:-1] + 1, False)[: len(starts)]
        self.may_join = is_single & (self.codes[self.chunk_ends, None] == _SPACES).any(axis=1)
        self.codes[self.chunk_ends] = np.where(ends_line[1:], NEWLINE, ord(" "))
        self.kinds, self.letters = kinds_of(self.codes), fold(self.codes)
        self.hashes = SpanHashes(self.letters)
        self.line_ends = np.append(0, self.chunk_ends[ends_line[1:]])

    def line_around(self, places: Ints) -> tuple[Ints, Ints]:
        """The line ends before and after each place, beyond which no feature may look."""
        lines = self.line_ends.searchsorted(places)
        return self.line_ends[lines - 1], self.line_ends[lines]
