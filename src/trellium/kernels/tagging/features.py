"""What a word's spelling shows: each feature is a key and a value, which is mostly 1."""

from typing import NamedTuple

from trellium.arrays import Bools, Floats, Ints
from trellium.kernels.compiler import kernel, lean
from trellium.kernels.tagging.lookup import (
    WHOLE_WORD,
    KeyIndex,
    Strings,
    find,
    mix,
    mix_span,
    seeds,
)

# A model stores its weights under the hashes of these features. Adding a template leaves it
# whole, but any other change, here or in how words are folded, needs a new version and a migration.
TEMPLATES_VERSION = 1

CAPITAL = ord("A")
MARK = ord("m")
_HYPHEN = ord("-")

# A word's hints: the number of its set of tags in a lexicon, how much raw text capitalises it, the
# tags that its neighbours there suggest, and the share of each in SHARE_STEPS.
SUGGESTIONS = 3
SHARE_STEPS = 15
NO_HINT = -1
LISTED = 0
HABIT = 1
SUGGESTED = 2
SHARES = 2 + SUGGESTIONS
HINTS = 2 + 2 * SUGGESTIONS

_SUFFIXES = 6
_PREFIXES = 5
_CASINGS = 4
_NEIGHBOURS = 2
# Besides two for each letter and for each hint.
OTHER_FEATURES = 4 + _SUFFIXES + 2 + _PREFIXES + 4 * _CASINGS + 4 + 2 + 6 * _NEIGHBOURS

(
    _BIAS, _SHAPE, _OPENING, _LENGTH, _SUFFIX, _CASED_SUFFIX, _PREFIX, _LETTER, _TRIGRAM,
    _CASING, _ONE_CASING, _STEM, _ENDING, _NO_STEM, _HEAD, _JOINT, _NEIGHBOUR, _SWAP, _HINT,
) = seeds(19)  # fmt: skip


class Dictionary(NamedTuple):
    """The known words in alphabetical order, where an unseen word can look for its relatives."""

    folded: Strings  # V words without case, sorted, so that casings of one word lie together
    capital: Ints  # V: 1 if the word begins with a capital
    tags: Ints  # V x 2: its two commonest tags
    shares: Floats  # V x 2: their relative frequencies
    forms: KeyIndex  # the key of each folded word
    form_tags: Ints  # for each key, the commonest tag of the commonest casing


@lean
def _common_start(words: Strings, word: int, letters: Ints, start: int, stop: int) -> int:
    """How many letters `word` and `letters[start:stop]` begin with in common."""
    first = int(words.offsets[word])
    size = 0
    most = min(stop - start, int(words.offsets[word + 1]) - first)
    while size < most and words.letters[first + size] == letters[start + size]:
        size += 1
    return size


@lean
def _first_not_before(words: Strings, letters: Ints, start: int, stop: int) -> int:
    """Where `letters[start:stop]` belongs among sorted `words`, by bisection."""
    low = 0
    high = len(words.offsets) - 1
    while low < high:
        middle = (low + high) // 2
        size = _common_start(words, middle, letters, start, stop)
        theirs = words.offsets[middle] + size
        if start + size < stop and (
            theirs == words.offsets[middle + 1] or words.letters[theirs] < letters[start + size]
        ):
            low = middle + 1
        else:
            high = middle
    return low


class Spelled(NamedTuple):
    """N words, each in its place."""

    folded: Strings  # without case
    kinds: Strings  # the kind of each character: capital, small letter, digit...
    opens: Bools  # whether it is first in its sentence
    own: Ints  # its place in the dictionary, which is no evidence about itself, or -1
    hints: Ints  # N x 2 x HINTS, or N x 0 x HINTS where there are none


class Features(NamedTuple):
    """Word i has those from `offsets[i]` to `offsets[i + 1]`."""

    keys: Ints
    values: Floats
    offsets: Ints


@kernel
@lean
def describe(words: Spelled, known: Dictionary, out: Features) -> None:
    """Fill in each word's features. Every `_add` function returns the next free place in `out`."""
    letters = words.folded.letters
    kinds = words.kinds
    at = 0
    for word in range(len(words.opens)):
        start = int(words.folded.offsets[word])
        stop = int(words.folded.offsets[word + 1])
        opens = 1 if words.opens[word] else 0
        case = 1 + opens if kinds.letters[kinds.offsets[word]] == CAPITAL else 0
        place = _first_not_before(known.folded, letters, start, stop)

        at = _add(out, at, _BIAS, 1.0)
        at = _add_shape(out, at, kinds, word, opens, stop - start)
        at = _add_letters(out, at, letters, start, stop, case)
        at, after = _add_casings(out, at, known, place, letters, start, stop, case, words.own[word])
        at = _add_neighbours(out, at, known, place, after, letters, start, stop)
        at = _add_stem(out, at, known, letters, start, stop, case)
        at = _add_head(out, at, known, letters, start, stop, case)
        at = _add_hints(out, at, words.hints, word, case)
        out.offsets[word + 1] = at


@lean
def _add(out: Features, at: int, key: int, value: float) -> int:
    out.keys[at] = mix(key, 0)  # one more round spreads the top bits
    out.values[at] = value
    return at + 1


@lean
def _add_shape(out: Features, at: int, kinds: Strings, word: int, opens: int, length: int) -> int:
    """The shape of "F-16s" is "A-9a": the kinds of its characters, without repeats."""
    shape = _SHAPE
    beginning = _OPENING
    runs = 0
    previous = MARK
    for place in range(kinds.offsets[word], kinds.offsets[word + 1]):
        kind = int(kinds.letters[place])
        if kind != previous and kind != MARK and runs < 6:
            shape = mix(shape, kind)
            previous = kind
            runs += 1
            if runs <= 2:
                beginning = shape
    at = _add(out, at, shape, 1.0)
    at = _add(out, at, mix(beginning ^ _OPENING, opens), 1.0)
    return _add(out, at, mix(beginning ^ _LENGTH, min(length, 12)), 1.0)


@lean
def _add_letters(out: Features, at: int, letters: Ints, start: int, stop: int, case: int) -> int:
    suffix = _SUFFIX
    prefix = _PREFIX
    for size in range(1, min(_SUFFIXES, stop - start) + 1):
        suffix = mix(suffix, letters[stop - size])
        prefix = mix(prefix, letters[start + size - 1])
        at = _add(out, at, suffix, 1.0)
        if size <= 2:
            at = _add(out, at, mix(suffix ^ _CASED_SUFFIX, case), 1.0)
        if size <= _PREFIXES:
            at = _add(out, at, prefix, 1.0)
    # Single characters tell most in short words, and so in scripts that write a syllable with one.
    for place in range(start, stop):
        at = _add(out, at, mix(_LETTER, letters[place]), 2 / max(stop - start, 2))
    for place in range(start + 1, stop - 3):
        at = _add(out, at, mix_span(_TRIGRAM, letters, place, place + 3), 0.5)
    return at


@lean
def _add_casings(
    out: Features,
    at: int,
    known: Dictionary,
    place: int,
    letters: Ints,
    start: int,
    stop: int,
    case: int,
    own: int,
) -> tuple[int, int]:
    """The tags of "walk" and "WALK" for "Walk". Also returns the place after these casings."""
    others = 0
    while place < len(known.capital):
        length = known.folded.offsets[place + 1] - known.folded.offsets[place]
        if not length == stop - start == _common_start(known.folded, place, letters, start, stop):
            break
        if place != own and others < _CASINGS:
            others += 1
            for rank in range(2):
                key = mix(_CASING, known.tags[place, rank])
                share = known.shares[place, rank]
                if share > 0:
                    at = _add(out, at, key, share)
                    at = _add(out, at, mix(key, 2 * case + known.capital[place]), share)
        place += 1
    if others == 0:
        at = _add(out, at, mix(_ONE_CASING, case), 1.0)
    return at, place


@lean
def _add_neighbours(
    out: Features,
    at: int,
    known: Dictionary,
    before: int,
    after: int,
    letters: Ints,
    start: int,
    stop: int,
) -> int:
    """The dictionary's words that begin most like this one, such as "carried" for "carries"."""
    lowest = max(before - _NEIGHBOURS, 0)
    highest = min(after + _NEIGHBOURS, len(known.capital))
    shared = _shortest_part(start, stop)
    ties = 0
    for place in range(lowest, highest):
        if not before <= place < after:
            size = _common_start(known.folded, place, letters, start, stop)
            if size > shared:
                shared = size
                ties = 0
            ties += size == shared
    for place in range(lowest, highest):
        if before <= place < after:
            continue
        if _common_start(known.folded, place, letters, start, stop) == shared:
            tag = mix(_NEIGHBOUR, known.tags[place, 0])
            ending = start + shared
            first = int(known.folded.offsets[place])
            last = int(known.folded.offsets[place + 1])
            theirs = mix_span(_SWAP, known.folded.letters, first + shared, last)
            at = _add(out, at, mix(tag, min(shared, 6)), 1 / ties)
            at = _add(out, at, mix_span(tag, letters, ending, stop), 1 / ties)
            at = _add(out, at, mix_span(theirs, letters, ending, stop), 1 / ties)
    return at


@lean
def _add_stem(
    out: Features, at: int, known: Dictionary, letters: Ints, start: int, stop: int, case: int
) -> int:
    """The longest known word that this one begins with, and the ending that it adds."""
    for cut in range(stop - 1, start + _shortest_part(start, stop) - 1, -1):
        found = find(known.forms, mix_span(WHOLE_WORD, letters, start, cut))
        if found >= 0:
            tag = mix(_STEM, known.form_tags[found])
            at = _add(out, at, tag, 1.0)
            at = _add(out, at, mix(tag, letters[stop - 1]), 1.0)
            at = _add(out, at, mix_span(tag, letters, cut, stop), 1.0)
            return _add(out, at, mix_span(_ENDING, letters, cut, stop), 1.0)
    return _add(out, at, mix(_NO_STEM, case), 1.0)


@lean
def _add_head(
    out: Features, at: int, known: Dictionary, letters: Ints, start: int, stop: int, case: int
) -> int:
    """The longest known word that this one ends with, as a compound ends with its head."""
    for cut in range(start + 1, stop - _shortest_part(start, stop) + 1):
        found = find(known.forms, mix_span(WHOLE_WORD, letters, cut, stop))
        if found >= 0:
            tag = known.form_tags[found]
            hyphen = 1 if letters[cut - 1] == _HYPHEN else 0
            at = _add(out, at, mix(mix(_HEAD, tag), min(stop - cut, 6)), 1.0)
            return _add(out, at, mix(mix(_JOINT, tag), 2 * case + hyphen), 1.0)
    return at


@lean
def _add_hints(out: Features, at: int, hints: Ints, word: int, case: int) -> int:
    """Those of the word, and if it has a capital, those of the same word without."""
    for form in range(min(hints.shape[1], 2 if case else 1)):
        for hint in range(SHARES):
            number = int(hints[word, form, hint])
            strength = 1.0
            if hint >= SUGGESTED:
                strength = float(hints[word, form, hint + SUGGESTIONS]) / SHARE_STEPS
            if number != NO_HINT and strength > 0:
                key = mix(mix(_HINT, 2 * min(hint, SUGGESTED) + form), number)
                at = _add(out, at, key, strength)
                at = _add(out, at, mix(key, case), strength)
    return at


@lean
def _shortest_part(start: int, stop: int) -> int:
    """Fewer letters than this in common with another word are taken for chance."""
    return min(3, (stop - start + 1) // 2)
