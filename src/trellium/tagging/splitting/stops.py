"""Stops that a treebank has too few of to learn from: after initials, abbreviations and the like.

They are judged by the text's capitals and by what is known of each word (after Kiss and Strunk
2006). Only the stop's own line is looked at.
"""

import re
from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.tagging.formats.scanning import texts_at
from trellium.tagging.splitting.characters import (
    CAPITAL,
    DIGIT,
    LINE_END,
    MARK,
    OPENING,
    SMALL,
    SPACE,
    STOP,
    Characters,
)
from trellium.tagging.splitting.known_tokens import CAPITALISED, NEVER_INSIDE, KnownTokens

_ODDS_OF_A_TITLE = -4.5  # below these, a capital keeps its period wherever it stands, as "M." does
_LONGEST_UNKNOWN = 4  # letters, of a word that may be taken for an abbreviation
_LONGEST_SELDOM_SEEN = 6
_LONGEST_ACRONYM = 2
_CONSONANTS = "bcdfghjklmnpqrstvwxz"
_IS_CONSONANT = np.isin(np.arange(128), list(map(ord, _CONSONANTS)))
_STEPS_BACK = np.arange(1, _LONGEST_UNKNOWN + 2)
# A short word, which is no acronym and is not drawn out as "Hmm" is.
_VOWELLESS = re.compile(rf"(?!.*(.)\1$)(?i:[{_CONSONANTS}])[{_CONSONANTS}]{{1,3}}")


class Stops(NamedTuple):
    """Positions in the text, of the stops that overrule the classifiers."""

    joined: Ints  # to the word before, as one token
    parted: Ints  # from it
    ending: Ints  # a sentence
    passing: Ints  # after which the sentence goes on


_NONE = np.empty(0, np.int64)
_NO_STOPS = Stops(_NONE, _NONE, _NONE, _NONE)


def judge_stops(text: Characters, known: KnownTokens, odds: Floats) -> Stops:
    """`odds` are the log odds that a token begins at each character."""
    lasts = text.chunk_ends - 1
    has_stop = text.kinds[lasts] == STOP
    before = text.kinds[lasts - 1]
    chunks = np.flatnonzero(has_stop & _is_cased(before))
    found = [_initials(text, known, odds, chunks), _after_words(text, known, odds, chunks)]
    if len(numbers := np.flatnonzero(has_stop & (before == DIGIT))):
        found.append(_after_numbers(text, known, odds, numbers))
    return Stops(*map(np.concatenate, zip(*found, strict=True)))


def _is_cased(kinds: Ints) -> Bools:
    return np.asarray((kinds == CAPITAL) | (kinds == SMALL))


def _opens_sentences(text: Characters, known: KnownTokens, starts: Ints) -> Bools:
    """Whether a word begins at each start whose capital is mostly for being first in a sentence."""
    ends = text.signs[text.signs.searchsorted(starts)]
    is_opener = known.openers[known.words.rows(text.hashes.of(starts, ends))]
    return np.asarray(is_opener & (text.kinds[starts] == CAPITAL) & (text.codes[ends] != ord(".")))


def _initials(text: Characters, known: KnownTokens, odds: Floats, chunks: Ints) -> Stops:
    """The periods after a capital that stands alone, as in "B." and "U.S.", among these chunks.

    One ends a sentence if a word follows that is known to open them, or if it comes last on its
    line and not after a name.
    """
    kinds = text.kinds
    periods = text.chunk_ends[chunks] - 1
    is_alone = kinds[periods - 2] <= SPACE
    is_initial = (kinds[periods - 1] == CAPITAL) & (text.codes[periods] == ord("."))
    is_initial &= is_alone | (text.codes[periods - 2] == ord("."))
    if not is_initial.any():
        return _NO_STOPS
    chunks = chunks[is_initial]
    periods = periods[is_initial]
    is_alone = is_alone[is_initial]

    is_last = kinds[periods + 1] == LINE_END
    opens = _opens_sentences(text, known, np.where(is_last, periods, periods + 2))
    after_word = (kinds[periods - 2] == SPACE) & (kinds[text.chunk_starts[chunks - 1]] == SMALL)
    is_title = is_alone & (odds[periods] < _ODDS_OF_A_TITLE)
    ends = np.where(is_last, is_alone & after_word, opens) & ~is_title
    passes = ~ends & ~is_last & (odds[periods] <= 0)
    return Stops(_NONE, periods[ends & is_alone], periods[ends], periods[passes])


def _after_words(text: Characters, known: KnownTokens, odds: Floats, chunks: Ints) -> Stops:
    """The stops after a word of several letters and before another, among these chunks."""
    kinds = text.kinds
    stops = text.chunk_ends[chunks] - 1
    stops = stops[(kinds[stops + 1] == SPACE) & _is_cased(kinds[stops - 2])]
    is_plain = (kinds[stops + 2] == CAPITAL) & (odds[stops] > 0)
    if np.all(is_plain & ~_follow_consonants(text, stops)):  # as in most short texts
        return _NO_STOPS
    starts = text.signs[text.signs.searchsorted(stops) - 1] + 1
    # The "mail" of "e-mail" is no whole word.
    is_whole = (kinds[starts - 1] <= SPACE) | (kinds[starts - 2] < MARK)
    stops = stops[is_whole]
    starts = starts[is_whole]

    is_period = text.codes[stops] == ord(".")
    following = kinds[stops + 2]
    rows = known.words.rows(text.hashes.of(starts, stops))
    is_abbreviation = is_period & _are_abbreviations(text, known, starts, stops, rows)

    # "Oh! how nice" is one sentence, and "No. Ben has none" two, though "No." may be one token.
    is_first = (kinds[starts - 1] != SPACE) | (kinds[starts - 2] == STOP)
    is_cry = is_first & (kinds[starts] == CAPITAL) & (kinds[starts + 1] == SMALL)
    goes_on = is_cry & (text.codes[stops] == ord("!")) & (following == SMALL)
    is_answer = is_cry & is_period & known.openers[rows] & (following == CAPITAL)
    answers = stops[is_answer & (odds[stops] <= 0)]
    return Stops(stops[is_abbreviation], answers, answers, stops[is_abbreviation | goes_on])


def _after_numbers(text: Characters, known: KnownTokens, odds: Floats, chunks: Ints) -> Stops:
    """The stops after a number, among these chunks, that a list's "3." would be taken for.

    One ends a sentence if a word leads up to the number, and one that opens sentences follows.
    """
    kinds = text.kinds
    stops = text.chunk_ends[chunks] - 1
    spaces = text.chunk_starts[chunks] - 1
    is_inside = (kinds[spaces] == SPACE) & (kinds[stops + 1] == SPACE) & (odds[stops] > 0)
    stops = stops[is_inside]
    lasts = spaces[is_inside] - 1
    is_joined = (text.codes[lasts] == ord(".")) & (odds[lasts] <= 0)  # to an abbreviation
    after_word = _is_cased(kinds[lasts - is_joined])
    return Stops(_NONE, _NONE, stops[after_word & _opens_sentences(text, known, stops + 2)], _NONE)


def _are_abbreviations(
    text: Characters, known: KnownTokens, starts: Ints, periods: Ints, rows: Ints
) -> Bools:
    """Whether each word is shortened, and so is followed by more of its sentence.

    A word that was seen with a period is, before a number, an ampersand or a small letter. A short
    one that is hardly known is too, before the first two or next after such an abbreviation. A word
    without a vowel may also be so before a small letter, as in "900 sq. ft.", or before a name, as
    in "Mt. Hood".
    """
    kinds = text.kinds
    nexts = periods + 2
    before_number = kinds[nexts + (kinds[nexts] == OPENING)] == DIGIT
    before_ampersand = text.codes[nexts] == ord("&")
    before_small = (kinds[nexts] == SMALL) & ~known.openers[rows]
    was_seen_so = known.words.rows(text.hashes.of(starts, periods + 1)) > 0
    longest = np.where(rows > 0, _LONGEST_SELDOM_SEEN, _LONGEST_UNKNOWN)
    is_strange = (known.habits[rows] <= NEVER_INSIDE) & (periods - starts <= longest)
    # Knowing "CA" is not knowing "ca".
    is_recased = (known.habits[rows] == CAPITALISED) & (kinds[starts] == SMALL)
    is_strange |= is_recased & (periods - starts <= _LONGEST_ACRONYM)
    is_strange &= kinds[periods - 1] == SMALL  # an acronym takes no period
    found = (was_seen_so | is_strange) & (before_number | before_ampersand)
    found |= was_seen_so & before_small

    is_vowelless = _are_vowelless(text, starts, periods)
    if is_vowelless.any():
        before_name = (kinds[nexts] == CAPITAL) & ~_opens_sentences(text, known, nexts)
        after_number = (kinds[starts - 1] == SPACE) & (kinds[starts - 2] == DIGIT)
        found |= is_vowelless & before_small & (is_strange | after_number)
        found |= is_vowelless & before_name & (kinds[starts] == CAPITAL)
    # As the second in "Chem. & Eng. News" is.
    after_one = np.isin(starts, (nexts + 2 * before_ampersand)[found])
    if after_one.any():
        found |= after_one & is_strange & ~_opens_sentences(text, known, nexts)
    return np.asarray(found)


def _follow_consonants(text: Characters, ends: Ints) -> Bools:
    """Whether the word before each end is a few consonants, in any case. This is a quick test."""
    endings = text.letters[ends[:, None] - _STEPS_BACK]
    consonants = _IS_CONSONANT.take(endings, mode="clip").argmin(axis=1)
    return np.asarray(text.kinds[ends - consonants - 1] < MARK)


def _are_vowelless(text: Characters, starts: Ints, ends: Ints) -> Bools:
    found = _follow_consonants(text, ends)
    if found.any():
        words = texts_at(text.codes, starts[found], ends[found])
        found[found.nonzero()] = [bool(_VOWELLESS.fullmatch(word)) for word in words]
    return found
