"""Shifts, Atbash and other affine keys, which are so few that all can be tried."""

import math
from typing import NamedTuple

import numpy as np

from trellium.arrays import Ints
from trellium.ciphers.ngrams import window_codes
from trellium.ciphers.puzzle import UNKNOWN, Puzzle

# So many letters choose so many classical keys to be priced in full.
_OPENING = 60
_SHORTLIST = 12


class Classical(NamedTuple):
    name: str
    key: Ints
    cost: float  # the nats that it takes to say which key it is


def classical_keys(puzzle: Puzzle, places: Ints, known: Ints) -> list[Classical]:
    """The likeliest few shifts, Atbash and other affine keys that agree with what is `known`.

    `places` has each symbol's own place in the alphabet.
    """
    size = puzzle.ngrams.base - 1
    ngrams = puzzle.ngrams
    factors = [factor for factor in range(1, size) if math.gcd(factor, size) == 1]
    inverses = np.array([pow(factor, -1, size) for factor in factors])
    keys = inverses[:, None, None] * (places - np.arange(size)[:, None]) % size
    keys = np.where(places == size, size, keys).reshape(-1, len(places))
    # The openings are priced as one text, with spaces enough between them to part their n-grams.
    openings = keys[:, puzzle.text[:_OPENING]]
    openings = np.pad(openings, [(0, 0), (0, ngrams.order)], constant_values=size)
    costs = ngrams.costs[window_codes(openings.ravel(), ngrams.base, ngrams.order)]
    ranking = costs.reshape(openings.shape)[:, : -ngrams.order].sum(axis=1).argsort(kind="stable")
    allowed = ((keys == known) | (known == UNKNOWN)).all(axis=1)

    def named(number: int) -> Classical:
        factor = factors[number // size]
        shift = number % size
        if factor == 1:
            name = "ROT13" if (size, shift) == (26, 13) else f"a shift of {shift}"
            return Classical(name, keys[number], math.log(size))
        if factor == shift == size - 1:
            return Classical("Atbash", keys[number], math.log(size))
        name = f"the affine key {factor}x + {shift}"
        return Classical(name, keys[number], math.log(len(keys)))

    return [named(number) for number in ranking[allowed[ranking]][:_SHORTLIST].tolist()]
