"""The last word on a key: judged by whole words, kept one-to-one if that fits, and doubted."""

import math

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.ciphers.puzzle import Puzzle
from trellium.ciphers.words import Words
from trellium.kernels.ciphers.proofreading import Page, key_cost, proofread

_REUSE = 12.0  # nats for giving a letter a second symbol, if there are letters enough for one each
_COLD = 1e-3
# The model is surer of itself than it should be, so its odds are taken at this temperature.
_CAUTION = 1.5


class Proofreader:
    """Prices a whole plaintext for each change, which is slower than `Puzzle` but knows more."""

    def __init__(self, puzzle: Puzzle, words: Words) -> None:
        self._puzzle, self._lexicon = puzzle, words.lexicon
        self._prices = puzzle.prices._replace(reuse=_REUSE * puzzle.may_be_simple)
        text, base, order = puzzle.text, puzzle.ngrams.base, puzzle.ngrams.order
        room = np.empty(base, np.int64), np.empty(base, np.int64)
        self._page = Page(text, puzzle.counts, puzzle.free, base, order, *room)

    def cost(self, key: Ints) -> float:
        return key_cost(self._page, self._prices, self._lexicon, key)

    def annealed(
        self, key: Ints, temperatures: Floats, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """A key that no change or swap improves, and the cost of each letter for each symbol."""
        puzzle, key = self._puzzle, key.copy()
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
        return key, options

    def doubts(self, key: Ints, options: Floats, rivals: list[Ints]) -> Floats:
        """The chance that each symbol's letter is wrong, by its `options` and by rival keys."""
        free, options, cost = self._puzzle.free, options.copy(), self.cost(key)
        for rival in rivals:
            options[free, rival[free]] = np.minimum(options[free, rival[free]], self.cost(rival))
        options[free, key[free]] = np.inf
        odds = np.exp(np.minimum(cost - options, 50) / _CAUTION).sum(axis=1)
        chances: Floats = odds / (1 + odds)
        return chances
