"""What the rest of a sentence says about a word: its features, and the weights of its tags.

A clue is a trait of the word at an anchor, such as the tag of the next verb, and a feature is up
to three clues together. A feature's weight for a tag lies in a table at `slot ^ tag`, so that its
weights for all tags share a line of the cache.
"""

import math
from typing import NamedTuple

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.kernels.compiler import kernel, lean
from trellium.kernels.tagging.lookup import KEY_BITS, WHOLE_WORD, Strings, mix

# The first six are those of a word's spelling. `capitals` is the share of them around the word.
TRAITS = ("word", "letter", "two", "three", "case", "size", "tag", "gap", "has", "seen", "capitals")
WORD, LETTER, TWO, THREE, CASE, SIZE, TAG, GAP, HAS, SEEN, CAPITALS = range(len(TRAITS))

SLOT_BITS = 24
GRID = 32  # a weight is in 32nds

_REACH = 16  # words, to either side
_LONGEST_GAP = 6
_LONGEST_SIZE = 9
_FIRST_LETTER = ord("a")
_TRUST = 0.6  # the power of the trigram model's posterior in a tag's score
_NEGLIGIBLE_ERROR = 1e-3


class Text(NamedTuple):
    """Word i is of the type `numbers[i]`."""

    small: Strings  # each type in small letters
    letters: Ints  # and as it is written
    spellings: Ints  # room for types x the traits of spelling
    numbers: Ints
    ids: Ints  # below 0 for an unseen word
    tags: Ints
    offsets: Ints


class Layout(NamedTuple):
    """Anchor i starts `steps[i]` from the word, and goes on that way to a tag in `stops[i]`."""

    steps: Ints
    stops: Bools
    clues: Ints  # x 2: an anchor and a trait
    templates: Ints  # x 3: clues


@kernel
@lean
def find_slots(text: Text, layout: Layout, positions: Ints, scratch: Ints, slots: Ints) -> None:
    """Fill in positions x templates. `scratch` has room for the anchors and then the clues."""
    _spell_types(text)
    anchors = len(layout.steps)
    sentence = 0
    for case in range(len(positions)):
        at = positions[case]
        while text.offsets[sentence + 1] <= at:
            sentence += 1
        start = max(text.offsets[sentence], at - _REACH)
        stop = min(text.offsets[sentence + 1], at + _REACH + 1)
        for anchor in range(anchors):
            place = at + layout.steps[anchor]
            while start <= place < stop and not layout.stops[anchor, text.tags[place]]:
                place += layout.steps[anchor]
            scratch[anchor] = place if start <= place < stop else -1
        for clue in range(len(layout.clues)):
            place = scratch[layout.clues[clue, 0]]
            trait = layout.clues[clue, 1]
            value = 0 if place < 0 else 1 + _trait(text, trait, place, at, start, stop)
            scratch[anchors + clue] = value
        for template in range(len(layout.templates)):
            key = mix(WHOLE_WORD, template)
            for part in range(3):
                value = scratch[anchors + layout.templates[template, part]]
                key = mix(key ^ key >> SLOT_BITS, value)
            slots[case, template] = mix(key, 0) >> (KEY_BITS - SLOT_BITS)


@lean
def _spell_types(text: Text) -> None:
    small = text.small.letters
    for word in range(len(text.spellings)):
        first = text.small.offsets[word]
        last = text.small.offsets[word + 1] - 1
        key = WHOLE_WORD
        for size in range(max(last - first, THREE) + 1):
            if last - size >= first:
                key = mix(key, small[last - size])
            if size < THREE:
                text.spellings[word, LETTER + size] = key
        text.spellings[word, WORD] = key
        case = 1 if text.letters[first] != small[first] else 0
        case += 2 if text.letters[last] != small[last] else 0
        text.spellings[word, CASE] = case + (4 if small[first] < _FIRST_LETTER else 0)
        text.spellings[word, SIZE] = min(last - first, _LONGEST_SIZE)


@lean
def _trait(text: Text, trait: int, place: int, at: int, start: int, stop: int) -> int:
    """Of the word at `place`, for the one `at` which the words from `start` to `stop` look."""
    if trait < TAG:
        return int(text.spellings[text.numbers[place], trait])
    if trait == TAG:
        return int(text.tags[place])
    if trait == GAP:
        return min(abs(place - at), _LONGEST_GAP)
    if trait == HAS:
        return 1
    if trait == SEEN:
        return 1 if text.ids[place] >= 0 else 0
    capitals = 0
    for other in range(start, stop):
        capitals += text.spellings[text.numbers[other], CASE] & 1
    length = stop - start
    return (5 * capitals + length - 1) // length + 6 * min(length // 2, 5)


class Cases(NamedTuple):
    """Doubtful words, with a row for each."""

    slots: Ints
    rivals: Ints  # the tags to choose among
    posteriors: Floats  # of those by the trigram model, or 0 where a row is filled up


@lean
def _weigh(weights: Array, cases: Cases, case: int, chances: Floats) -> None:
    total = 0.0
    for rank in range(chances.shape[1]):
        chance = cases.posteriors[case, rank]
        if chance > 0:
            score = 0.0
            for template in range(cases.slots.shape[1]):
                score += float(weights[_place(weights, cases, case, template, rank)])
            chance = math.exp(score / GRID + _TRUST * math.log(chance))
        chances[case, rank] = chance
        total += chance
    for rank in range(chances.shape[1]):
        chances[case, rank] /= total


@lean
def _place(weights: Array, cases: Cases, case: int, template: int, rank: int) -> int:
    return int(cases.slots[case, template] ^ cases.rivals[case, rank]) & (len(weights) - 1)


@kernel
@lean
def weigh(weights: Array, cases: Cases, chances: Floats) -> None:
    """Fill in the probability of each case's rivals. The table's size is a power of two."""
    for case in range(len(chances)):
        _weigh(weights, cases, case, chances)


@kernel
@lean
def learn(
    weights: Array,
    squares: Array,
    cases: Cases,
    right: Ints,
    order: Ints,
    rate: float,
    chances: Floats,
) -> None:
    """Take a step of AdaGrad for each case in `order`, towards the rival of the `right` rank."""
    for case in order:
        _weigh(weights, cases, case, chances)
        for rank in range(chances.shape[1]):
            error = chances[case, rank] - (1.0 if rank == right[case] else 0.0)
            if abs(error) > _NEGLIGIBLE_ERROR:
                for template in range(cases.slots.shape[1]):
                    place = _place(weights, cases, case, template, rank)
                    squares[place] += error * error
                    weights[place] -= GRID * rate * error / math.sqrt(squares[place])
