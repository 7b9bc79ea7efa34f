"""Symbols from a fixed set: the textbook's emissions."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, log, ratio
from trellium.emissions.base import Emissions
from trellium.emissions.space import ObservationSpace
from trellium.families.parameters import Estimate, Probabilities
from trellium.families.restrictions import Restrictions
from trellium.inference.markov import draw_from_rows
from trellium.kernels.hmm.arithmetic import sums_by_row
from trellium.vocabulary import Name, Vocabulary

_FEATURES = 8


class SymbolEmissions(Emissions):
    """A family whose argument `symbols` is indexed once, and passed on to its copies."""

    _vocabulary: Vocabulary

    @property
    def symbols(self) -> tuple[Name, ...]:
        return self._vocabulary.names

    def replace(self, **changes: object) -> Self:
        return super().replace(**{"symbols": self._vocabulary, **changes})


class Categorical(SymbolEmissions):
    """Each state emits one of V symbols.

    table: K x V; the probability that each state emits each symbol.
    symbols: their names, strings or integers. By default they are the integers from 0.

    >>> Categorical([[0.5, 0.5], [0.1, 0.9]], symbols=["heads", "tails"])
    <Categorical: 2 x 2>
    """

    table = Probabilities("K x V")
    side_by_side = True
    heeds_constraints = True

    def __init__(
        self, table: ArrayLike, symbols: Iterable[Name] | Vocabulary | None = None
    ) -> None:
        self.table = table
        self._vocabulary = Vocabulary.of(symbols, self.table.shape[1], "symbol")

    @cached_property
    def observation_space(self) -> ObservationSpace:
        return ObservationSpace(*self.support, self._vocabulary, {0: self._vocabulary})

    def by_symbol(self, logs: bool) -> Floats:
        """(V + 1) x K. A missing observation is one more symbol, which every state is sure of."""
        name = "_logs" if logs else "_probabilities"
        rows: Floats | None = self.__dict__.get(name)
        if rows is None:
            states, symbols = self.table.shape
            rows = np.empty((symbols + 1, states))
            rows[:symbols] = self.table.T
            rows[symbols] = 1.0
            rows = self.__dict__[name] = log(rows) if logs else rows
        return rows

    def log_density(self, values: Array) -> Floats:
        """`values` are T ids of symbols."""
        return self.by_symbol(logs=True).take(values, axis=0)

    def statistics(self, values: Array, weights: Floats) -> Floats:
        """How often each state emitted each symbol, K x V."""
        return sums_by_row(values, weights, self.table.shape[1] + 1)[:-1].T

    def gradient(self, statistics: Floats) -> dict[str, Floats]:
        return {"table": ratio(statistics, self.table)}

    def updated(self, statistics: Floats, restrictions: Restrictions) -> Self:
        table = restrictions.distributions("table", statistics, self.table)
        return type(self)(Estimate(table), self._vocabulary)

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        return draw_from_rows(self.table, states, rng)

    def expectations(self) -> Floats:
        return self.table

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        """No symbols are known to be alike, so each gets a random point."""
        points = rng.standard_normal((self.table.shape[1] + 1, _FEATURES))
        points[-1] = np.nan
        return points[values]

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        """With random pseudocounts, as a symbol that the sample lacks must stay possible."""
        unseen = rng.standard_exponential(self.table.shape) * (0.5 / weights.shape[1])
        counts = (self.statistics(values, weights) + unseen) * (self.table > 0)
        return self.updated(counts, restrictions)

    def expected_statistics(self, visits: Floats) -> Floats:
        return self.table * visits[:, None]
