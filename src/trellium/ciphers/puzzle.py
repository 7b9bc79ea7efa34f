"""A cipher set against a language: how good a key is, and how to make it better.

A key gives each symbol a letter. Its cost, in nats, is the length of a description of the cipher:

- the plaintext, under the language's n-grams;
- which of its symbols each letter was written with. Without this, the best key would spell
  something dull and common, such as "ititit". The shares of a letter's symbols are unknown, and
  are integrated out under a Dirichlet prior that expects them to be fairly even;
- a charge for giving a letter a second symbol, if there are letters enough for one each.
"""

import math
from itertools import combinations

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.ciphers.ngrams import COSTS_PER_NAT, Ngrams, window_codes
from trellium.ciphers.words import Words
from trellium.kernels.ciphers import (
    Page,
    Prices,
    State,
    Windows,
    anneal,
    letter_cost,
    price_keys,
    proofread,
)

UNKNOWN = -1

_EVENNESS = 6
# Nats for giving a letter a second symbol: few while searching, where that is a way between keys.
_REUSE = 3.0
_REUSE_IN_PROOF = 12.0
# Nats that a key gains on meaningless text, as a share of those it takes to write the key down.
_LUCK_IF_SIMPLE = 0.6
_LUCK_IF_HOMOPHONIC = 0.85
_ECHO = 16  # a run of so many symbols that comes again is a repetition, and no new evidence
_COLD = 1e-3
_FEW_WORDS = 3
_RIVALS = 10
# The model is surer of itself than it should be, so its odds are taken at this temperature.
_CAUTION = 1.5


class Puzzle:
    """`text` holds every symbol id from 0 up. `known` has a letter or UNKNOWN for each.

    A symbol that is not known may stand for any of the first `choices` letters.
    """

    def __init__(self, text: Ints, known: Ints, ngrams: Ngrams, choices: int) -> None:
        self.text = text
        self.known = known
        self.ngrams = ngrams
        self.choices = choices
        self.free = np.flatnonzero(known == UNKNOWN)
        self.counts = np.bincount(text)
        self._windows = _windows(text, self.counts, ngrams)
        factors = np.arange(1.0, len(text) + _EVENNESS * len(known))
        log_gammas = np.concatenate([[0.0, 0.0], np.log(factors).cumsum()])
        # The part of the cost of writing that no key changes, which the kernels leave out
        self.fixed_cost = (log_gammas[_EVENNESS] - log_gammas[self.counts + _EVENNESS]).sum()
        self.may_be_simple = np.count_nonzero(known < choices) <= choices
        reuse = _REUSE if self.may_be_simple else 0.0
        self.prices = Prices(ngrams.costs, 1 / COSTS_PER_NAT, log_gammas, _EVENNESS, reuse)

    def _state(self, key: Ints) -> State:
        base = self.ngrams.base
        plaintext = key[self.text]
        codes = window_codes(plaintext, base, self.ngrams.order).view(np.uint32)
        uses, homophones = (np.bincount(letters, minlength=base) for letters in (plaintext, key))
        return State(key.copy(), codes, uses, homophones)

    def annealed(self, key: Ints, temperatures: Floats, rng: np.random.Generator) -> Ints:
        """Where a random walk from `key` ends. At a temperature near 0 it only improves."""
        state = self._state(key)
        uniforms = rng.random((len(temperatures), len(self.free)))
        spare = np.empty(self.choices)
        anneal(self._windows, self.prices, state, self.free, temperatures, uniforms, spare)
        return state.key

    def cost(self, key: Ints) -> float:
        prices = self.prices
        state = self._state(key)
        letters = zip(state.uses.tolist(), state.homophones.tolist(), strict=True)
        writing = sum(letter_cost(prices, uses, homophones) for uses, homophones in letters)
        return float(prices.ngrams[state.codes].sum() * prices.nats + writing + self.fixed_cost)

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
    length = len(text)
    shifts = np.arange(ngrams.order)
    ends = np.arange(length)[:, None] + shifts
    inside = ends < length
    weights = np.broadcast_to(ngrams.base**shifts, ends.shape)[inside]
    # A symbol that is twice in one n-gram gets one entry, with the sum of the two weights.
    entries, owners = np.unique((text[:, None] * length + ends)[inside], return_inverse=True)
    return Windows(
        entries.searchsorted(np.arange(len(counts) + 1) * length),
        (entries % length).astype(np.uint32),
        np.bincount(owners, weights).astype(np.uint32),
        counts,
    )


class Proofreader:
    """Prices a whole plaintext for each change, which is slower than `Puzzle` but knows more.

    `marked` is the puzzle's text with any punctuation, as `words.marked` gives it.
    """

    def __init__(self, puzzle: Puzzle, words: Words, marked: Ints) -> None:
        self._puzzle = puzzle
        self._lexicon = words.lexicon
        self._prices = puzzle.prices._replace(reuse=_REUSE_IN_PROOF * puzzle.may_be_simple)
        self._page = Page(
            text=puzzle.text,
            marked=marked,
            counts=puzzle.counts,
            free=puzzle.free,
            base=puzzle.ngrams.base,
            order=puzzle.ngrams.order,
            uses=np.empty(puzzle.ngrams.base, np.int64),
            homophones=np.empty(puzzle.ngrams.base, np.int64),
            codes=np.full(len(marked), -1),
            found=np.empty(len(marked), np.int64),
            costs=np.empty(len(marked)),
        )

    def cost(self, key: Ints) -> float:
        return float(self.costs(key[None])[0])

    def costs(self, keys: Ints) -> Floats:
        costs = np.empty(len(keys))
        price_keys(self._page, self._prices, self._lexicon, np.array(keys, np.int64), costs)
        costs += self._puzzle.fixed_cost
        return costs

    def rivals(self, key: Ints) -> list[Ints]:
        """The best keys with two rare symbols of one word changed at once, as "job" to "box"."""
        puzzle = self._puzzle
        trials = [key[None]]
        words = np.cumsum(key[puzzle.text] == puzzle.ngrams.base - 1)
        unused = np.setdiff1d(np.arange(puzzle.choices), key)
        homes = {s: set(words[puzzle.text == s].tolist()) for s in puzzle.free.tolist()}
        rare = [symbol for symbol, home in homes.items() if len(home) <= _FEW_WORDS]
        for first, second in combinations(rare, 2):
            if homes[first] & homes[second]:
                letters = np.append(unused, key[[first, second]])
                keys = np.tile(key, (len(letters), len(letters), 1))
                keys[:, :, first] = letters[:, None]
                keys[:, :, second] = letters
                trials.append(keys[~np.eye(len(letters), dtype=np.bool_)])
        keys = np.concatenate(trials)
        return list(keys[self.costs(keys).argsort(kind="stable")[:_RIVALS]])

    def annealed(
        self, key: Ints, temperatures: Floats, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """A key that no change or swap improves, and the cost of each letter for each symbol."""
        puzzle = self._puzzle
        key = key.copy()
        moves = np.empty(puzzle.choices * (2 if puzzle.may_be_simple else 1))
        options = np.full((len(key), puzzle.choices), np.inf)
        fixed = self._page, self._prices, self._lexicon, key, key.copy()

        def sweep(temperatures: Floats) -> None:
            uniforms = rng.random((len(temperatures), len(puzzle.free)))
            proofread(*fixed, temperatures, uniforms, moves, options)

        sweep(temperatures)
        before = math.inf
        while (cost := self.cost(key)) < before - 0.1:
            before = cost
            sweep(np.array([_COLD]))
        return key, options + puzzle.fixed_cost

    def doubts(self, key: Ints, options: Floats, rivals: list[Ints]) -> Floats:
        """The chance that each symbol's letter is wrong, by its `options` and by rival keys."""
        free = self._puzzle.free
        options = options.copy()
        cost = self.cost(key)
        for rival in rivals:
            options[free, rival[free]] = np.minimum(options[free, rival[free]], self.cost(rival))
        options[free, key[free]] = np.inf
        odds = np.exp(np.minimum(cost - options, 50) / _CAUTION).sum(axis=1)
        chances: Floats = odds / (1 + odds)
        return chances
