"""A cipher set against a language: how good a key is, and how to make it better.

A key gives each symbol a letter. Its cost, in nats, is the length of a description of the cipher:

- the plaintext, under the language's n-grams;
- which of its symbols each letter was written with. Without this, the best key would spell
  something dull and common, such as "ititit". The shares of a letter's symbols are unknown, and
  are integrated out under a Dirichlet prior that expects them to be fairly even;
- a charge for giving a letter a second symbol, if there are letters enough for one each.
"""

import math

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.ciphers.ngrams import COSTS_PER_NAT, Ngrams, window_codes
from trellium.kernels.ciphers.annealing import Prices, State, Windows, anneal, letter_cost

UNKNOWN = -1

_EVENNESS = 6
_REUSE = 3.0
# Nats that a key gains on meaningless text, as a share of those it takes to write the key down.
_LUCK_IF_SIMPLE, _LUCK_IF_HOMOPHONIC = 0.6, 0.85
_ECHO = 16  # a run of so many symbols that comes again is a repetition, and no new evidence


class Puzzle:
    """`text` holds every symbol id from 0 up. `known` has a letter or UNKNOWN for each.

    A symbol that is not known may stand for any of the first `choices` letters.
    """

    def __init__(self, text: Ints, known: Ints, ngrams: Ngrams, choices: int) -> None:
        self.text, self.known, self.ngrams, self.choices = text, known, ngrams, choices
        self.free = np.flatnonzero(known == UNKNOWN)
        self.counts = np.bincount(text)
        self._windows = _windows(text, self.counts, ngrams)
        factors = np.arange(1.0, len(text) + _EVENNESS * len(known))
        log_gammas = np.concatenate([[0.0, 0.0], np.log(factors).cumsum()])
        self.may_be_simple = np.count_nonzero(known < choices) <= choices
        reuse = _REUSE if self.may_be_simple else 0.0
        self.prices = Prices(ngrams.costs, 1 / COSTS_PER_NAT, log_gammas, _EVENNESS, reuse)

    def _state(self, key: Ints) -> State:
        base, plaintext = self.ngrams.base, key[self.text]
        codes = window_codes(plaintext, base, self.ngrams.order).view(np.uint32)
        uses, homophones = (np.bincount(letters, minlength=base) for letters in (plaintext, key))
        return State(key.copy(), codes, uses, homophones)

    def annealed(self, key: Ints, temperatures: Floats, rng: np.random.Generator) -> Ints:
        """Where a random walk from `key` ends. At a temperature near 0 it only improves."""
        state, uniforms = self._state(key), rng.random((len(temperatures), len(self.free)))
        spare = np.empty(self.choices)
        anneal(self._windows, self.prices, state, self.free, temperatures, uniforms, spare)
        return state.key

    def cost(self, key: Ints) -> float:
        prices, state = self.prices, self._state(key)
        letters = zip(state.uses.tolist(), state.homophones.tolist(), strict=True)
        writing = sum(letter_cost(prices, uses, homophones) for uses, homophones in letters)
        writing -= (prices.log_gammas[self.counts + _EVENNESS] - math.lgamma(_EVENNESS)).sum()
        return float(prices.ngrams[state.codes].sum() * prices.nats + writing)

    def evidence(self, key: Ints) -> float:
        """The nats by which `key` explains the cipher better than a random order of symbols does.

        What luck would gain is taken off, since some key makes words out of any short text.
        """
        shuffled = -(self.counts * np.log(self.counts / len(self.text))).sum()
        runs = np.lib.stride_tricks.sliding_window_view(self.text, min(_ECHO, len(self.text)))
        fresh = len({run.tobytes() for run in runs}) / len(runs)
        luck = _LUCK_IF_SIMPLE if self.may_be_simple else _LUCK_IF_HOMOPHONIC
        key_length = len(self.free) * math.log(self.choices)
        return float((shuffled - self.cost(key)) * fresh - luck * key_length)


def _windows(text: Ints, counts: Ints, ngrams: Ngrams) -> Windows:
    length, places = len(text), np.arange(ngrams.order)
    ends = np.arange(length)[:, None] + places
    inside = ends < length
    weights = np.broadcast_to(ngrams.base**places, ends.shape)[inside]
    # A symbol that is twice in one n-gram gets one entry, with the sum of the two weights.
    entries, owners = np.unique((text[:, None] * length + ends)[inside], return_inverse=True)
    return Windows(
        entries.searchsorted(np.arange(len(counts) + 1) * length),
        (entries % length).astype(np.uint32),
        np.bincount(owners, weights).astype(np.uint32),
        counts,
    )
