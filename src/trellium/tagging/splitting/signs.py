"""Tokens with signs in them, where the classifier's verdict on one gap at a time is not enough."""

import re
from functools import cache

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.tagging.formats.prose import WHOLE_TOKENS
from trellium.tagging.formats.scanning import positions_within, texts_at
from trellium.tagging.splitting.characters import (
    DASH,
    DIGIT,
    PUNCTUATION,
    QUOTE,
    SMALL,
    SPACE,
    STOP,
    SYMBOL,
    Characters,
)
from trellium.tagging.splitting.known_tokens import KnownTokens

# One of these, or a symbol, is in each of the WHOLE_TOKENS.
_IS_TELLTALE = np.zeros(129, np.bool_)
_IS_TELLTALE[list(map(ord, "@#*_:;"))] = True
_SURE = 2.0  # log odds
_LONGEST_EXTENSION = 4


def token_starts(text: Characters, known: KnownTokens, odds: Floats) -> Bools:
    """Whether a token begins at each character, from the log odds that one does."""
    begins = odds > 0
    inner = text.signs[text.kinds[text.signs] > SPACE]
    inner = inner[(text.kinds[inner - 1] >= DIGIT) & (text.kinds[inner + 1] >= DIGIT)]
    if len(lopsided := inner[begins[inner] != begins[inner + 1]]):
        _even_out(text, known, odds, lopsided, begins)
    periods = inner[(text.codes[inner] == ord(".")) & (text.kinds[inner + 1] == SMALL)]
    if len(cut := periods[begins[periods + 1]]):
        _join_dotted_names(text, known, cut, begins)
    if (text.kinds[text.signs] == DASH).any():
        _part_dashes(text, known, begins)
    return begins


def keep_whole(text: Characters, begins: Bools) -> None:
    """Make each URL, emoji and the like one token, in place."""
    for start, end in whole_tokens(text):
        begins[start:end] = False
        begins[start] = True
        begins[end + (text.kinds[end] <= SPACE) :][:1] = True


def _even_out(
    text: Characters, known: KnownTokens, odds: Floats, places: Ints, begins: Bools
) -> None:
    """Cut a sign between two words on both sides or on neither, in place.

    The signs at `places` are cut on one side. That stands where it makes a known token, such as
    "w/" or the French "-il", or where the classifier is sure of both gaps.
    """
    codes = text.codes[places]
    is_slash = codes == ord("/")
    is_unsure = np.minimum(abs(odds[places]), abs(odds[places + 1])) <= _SURE
    opens_word = (codes == ord(".")) & begins[places]  # as in "report .pdf"
    is_wrong = is_slash | (is_unsure & (codes == ord("-")))
    is_wrong &= ~_in_known_token(text, known, begins, places)
    is_wrong |= opens_word
    is_cut = is_slash | (odds[places] + odds[places + 1] > 0)
    begins[places[is_wrong]] = is_cut[is_wrong]
    begins[places[is_wrong] + 1] = is_cut[is_wrong]


def _join_dotted_names(text: Characters, known: KnownTokens, periods: Ints, begins: Bools) -> None:
    """Keep "main.py" and "os.path" whole, in place. A token begins after each of the `periods`.

    That stands after a known abbreviation, and where a stop only lacks its space: it is cut on both
    sides, and what follows is a known word, or too long for the extension of a file.
    """
    ends = text.signs[text.signs.searchsorted(periods + 1)]
    is_word = known.words.rows(text.hashes.of(periods + 1, ends)) > 0
    is_word |= ends - (periods + 1) > _LONGEST_EXTENSION
    stands = np.where(begins[periods], is_word, _in_known_token(text, known, begins, periods))
    begins[periods[~stands]] = False
    begins[periods[~stands] + 1] = False


def _part_dashes(text: Characters, known: KnownTokens, begins: Bools) -> None:
    """Part the punctuation in "left;--" from the dash and from the word, but for known tokens."""
    dashes = text.signs[text.kinds[text.signs] == DASH]
    is_long = (text.letters[dashes] != ord("-")) | (text.kinds[dashes + 1] == DASH)
    before = text.kinds[dashes - 1]
    dashes = dashes[is_long & (before >= STOP) & (before <= PUNCTUATION) & (before != DASH)]
    if not len(dashes):
        return
    signs = dashes[(text.kinds[dashes - 2] == SMALL) & (text.kinds[dashes - 1] != QUOTE)] - 1
    signs = signs[text.kinds[signs - 2] >= DIGIT]  # one letter may be the end of an abbreviation
    for places in (dashes, signs):
        begins[places[~_in_known_token(text, known, begins, places)]] = True


def _in_known_token(text: Characters, known: KnownTokens, begins: Bools, positions: Ints) -> Bools:
    """Whether the token around each position is one that the treebank has."""
    starts = np.append(np.flatnonzero(begins), len(begins))
    after = starts.searchsorted(positions, "right")
    ends = starts[after] - (text.kinds[starts[after] - 1] <= SPACE)
    return known.words.rows(text.hashes.of(starts[after - 1], ends)) > 0


@cache
def _whole_token_pattern() -> re.Pattern[str]:
    return re.compile(WHOLE_TOKENS, re.VERBOSE)


def whole_tokens(text: Characters) -> list[tuple[int, int]]:
    """The spans of URLs, emoji and the like. Only chunks that may hold one are searched."""
    signs = text.signs
    is_telltale = _IS_TELLTALE.take(text.codes[signs], mode="clip") | (text.kinds[signs] == SYMBOL)
    periods = signs[text.codes[signs] == ord(".")]
    in_www = (text.letters[periods - 1] == ord("w")) & (text.letters[periods - 2] == ord("w"))
    if not len(telltales := np.append(signs[is_telltale], periods[in_www])):
        return []
    chunks = np.flatnonzero(np.bincount(text.chunk_ends.searchsorted(telltales)))
    starts = text.chunk_starts[chunks]
    ends = text.chunk_ends[chunks]
    positions = positions_within(starts, ends - starts + 1)
    matches = _whole_token_pattern().finditer("\n".join(texts_at(text.codes, starts, ends)))
    return [(positions[found.start()], positions[found.end()]) for found in matches]
