"""Symbols that depend on those before them, as a gene finder's bases do."""

from bisect import bisect
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, ratio
from trellium.data.batch import Batch
from trellium.emissions.categorical import Categorical, SymbolEmissions
from trellium.emissions.space import ObservationSpace
from trellium.errors import TrelliumError, check_count
from trellium.families.parameters import Estimate, Probabilities
from trellium.families.restrictions import Restrictions
from trellium.inference.markov import draw_from_rows
from trellium.vocabulary import Name, Vocabulary

_ROUNDS = 200  # of a state's own chain of contexts, after which it counts as settled


class LaggedCategorical(SymbolEmissions):
    """Each state has a distribution over V symbols for each context of so many `lags`.

    table: K x V ** lags x V. The contexts are in the order of a dictionary: AA, AC, AG, AT, CA.
    symbols: as for `Categorical`.

    The hooks get one id for a symbol and its context. A symbol counts as missing where its context
    is not whole, as at the beginning of a sequence.
    """

    table = Probabilities("K x C x V")
    side_by_side = True
    heeds_constraints = True

    def __init__(
        self, table: ArrayLike, symbols: Iterable[Name] | Vocabulary | None = None, lags: int = 1
    ) -> None:
        self.table = table
        check_count(lags, "lags")
        self.lags = int(lags)
        _, contexts, size = self.table.shape
        if contexts != size ** min(self.lags, 64):
            raise TrelliumError(f"with {lags} lags, the table must be K x {size}**{lags} x {size}")
        self._vocabulary = Vocabulary.of(symbols, size, "symbol")

    @cached_property
    def observation_space(self) -> ObservationSpace:
        symbols = self._vocabulary
        return ObservationSpace(*self.support, symbols, {0: symbols}, lags=self.lags)

    @cached_property
    def _words(self) -> Categorical:
        """The same numbers, by the id of each symbol with its context."""
        return Categorical(Estimate(self.table.reshape(len(self.table), -1)))

    def by_symbol(self, logs: bool) -> Floats:
        return self._words.by_symbol(logs)

    def log_density(self, values: Array) -> Floats:
        return self._words.log_density(values)

    def statistics(self, values: Array, weights: Floats) -> Floats:
        return self._words.statistics(values, weights)

    def gradient(self, statistics: Floats) -> dict[str, Floats]:
        return {"table": ratio(statistics.reshape(self.table.shape), self.table)}

    def updated(self, statistics: Floats, restrictions: Restrictions) -> Self:
        counts = np.ascontiguousarray(statistics).reshape(self.table.shape)
        return self.replace(table=Estimate(restrictions.distributions("table", counts, self.table)))

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        """The features of the symbol alone, and of the symbol with its context."""
        space = self.observation_space
        alone = Categorical(Estimate(self.table[:, 0])).features(space.values_in(values), rng)
        return np.hstack([alone[:, :1], self._words.features(values, rng)[:, :2], alone[:, 1:4]])

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        """With random pseudocounts, as what the sample lacks must not become impossible."""
        counts = self.statistics(values, weights).reshape(self.table.shape)
        unseen = 0.5 + rng.standard_exponential(counts.shape) / 2
        return self.updated((counts + unseen) * (self.table > 0), restrictions)

    @cached_property
    def _shares(self) -> Floats:
        """K x C x V: how often each state would emit each word, if it went on for ever."""
        states, contexts, size = self.table.shape
        shares = np.full((states, contexts), 1 / contexts)
        for _ in range(_ROUNDS):
            onward = (shares[:, :, None] * self.table).reshape(states, size, contexts).sum(axis=1)
            shares = (shares + onward) / 2  # which also settles a chain that goes in cycles
        return shares[:, :, None] * self.table

    def expectations(self) -> Floats:
        return np.asarray(self._shares.sum(axis=1))

    def expected_statistics(self, visits: Floats) -> Floats:
        return np.asarray(self._words.table * visits[:, None] / self.table.shape[1])

    def outcomes(self) -> int:
        return int(self.table.shape[2])

    def typical_regressors(self) -> Floats:
        """The commonest context."""
        context = self._shares.sum(axis=(0, 2)).argmax()
        places = self.outcomes() ** np.arange(self.lags)
        return np.asarray(context // places % self.outcomes(), np.float64)

    def _contexts(self, regressors: Floats) -> Ints:
        return np.asarray(regressors @ self.outcomes() ** np.arange(self.lags), np.int64)

    def means_given(self, regressors: Floats) -> Floats:
        """The chance of each symbol."""
        return self.table[:, self._contexts(regressors)].swapaxes(0, 1)

    def draw_given(self, regressors: Floats, states: Ints, rng: np.random.Generator) -> Array:
        rows = self.table[states, self._contexts(regressors)]
        return draw_from_rows(rows, np.arange(len(rows)), rng)[:, None]

    def draw_sequences(self, path: Batch, covariates: Floats, rng: np.random.Generator) -> Array:
        """Each sequence sets out from the commonest context."""
        _, contexts, size = self.table.shape
        sums = self.table.cumsum(axis=2)
        bounds = (sums / sums[:, :, -1:]).ravel().data
        first = int(self._contexts(self.typical_regressors()))
        symbols = np.empty(len(path.values), np.int64)
        found = symbols.data
        states = np.ascontiguousarray(path.values, np.int64).data
        marks = rng.random(len(symbols)).data
        for begin, end in pairwise(path.offsets.tolist()):
            context = first
            for position in range(begin, end):
                row = (states[position] * contexts + context) * size
                word = bisect(bounds, marks[position], row, row + size)
                found[position] = word - row
                context = word % contexts
        return symbols
