"""Counts of D outcomes among several trials at each position, such as the words of a sentence."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, log, ratio
from trellium.data.batch import Batch
from trellium.emissions.base import Emissions
from trellium.emissions.counts import (
    HUGE_COUNT,
    binomial_tails,
    check_whole_numbers,
    log_factorials,
    log_poisson,
    log_products,
)
from trellium.emissions.moments import weighted_sums
from trellium.errors import MAX_COUNT, check_count, check_limit
from trellium.families.parameters import Estimate, Probabilities
from trellium.families.restrictions import Restrictions


class Multinomial(Emissions):
    """Each state emits D counts, of any total.

    table: K x D; the probability of each outcome in one trial in each state.
    trials: how many to draw, for sampling and prediction alone.
    """

    table = Probabilities("K x D")
    is_discrete = True
    side_by_side = True
    heeds_constraints = True

    def __init__(self, table: ArrayLike, trials: int = 1) -> None:
        self.table = table
        check_count(trials, "the number of trials", 0)
        check_limit(trials, MAX_COUNT, "trials")
        self.trials = int(trials)

    @classmethod
    def template(cls, states: int, sample: Array, **options: object) -> Self:
        usual = round(float(np.nanmedian(sample.sum(axis=1))))
        return super().template(states, sample, **{"trials": min(usual, MAX_COUNT), **options})

    def check(self, batch: Batch) -> None:
        check_whole_numbers(batch)

    def log_density(self, values: Array) -> Floats:
        counts = np.ascontiguousarray(values.T)
        totals = counts.sum(axis=0)
        if totals.max(initial=0) < HUGE_COUNT:
            products = log_products(self.table, counts)
            return (products + log_factorials(totals)).T
        # These are Poisson counts, given their total.
        rates = (row[:, None] * totals for row in self.table)
        logs = np.array([log_poisson(counts, own).sum(axis=0) for own in rates])
        return np.asarray(logs - log_poisson(totals, totals)).T

    def statistics(self, values: Array, weights: Floats) -> Floats:
        return np.asarray(weighted_sums(values, weights)[0])

    def updated(self, statistics: Floats, restrictions: Restrictions) -> Self:
        table = restrictions.distributions("table", statistics, self.table)
        return type(self)(Estimate(table), self.trials)

    def gradient(self, statistics: Floats) -> dict[str, Floats]:
        return {"table": ratio(statistics, self.table)}

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        return np.asarray(np.sqrt(values / values.sum(axis=1, keepdims=True).clip(1)))

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        """Half a count more, as an outcome that the sample lacks must not become impossible."""
        counts = (self.statistics(values, weights) + 0.5) * (self.table > 0)
        return self.updated(counts, restrictions)

    def expected_statistics(self, visits: Floats) -> Floats:
        return self.table * visits[:, None] * max(self.trials, 1)

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        table = self.table / self.table.sum(axis=1, keepdims=True)
        return rng.multinomial(self.trials, table[states])

    def expectations(self) -> Floats:
        return self.trials * self.table

    def cdf(self, values: Array) -> Floats:
        """Each count by itself is binomial, among the family's `trials`."""
        return np.asarray(self._binomial_tails(values, np.array(self.trials))[0])

    def log_tails(self, values: Array) -> Floats:
        """Among as many trials as each row has."""
        return log(self._binomial_tails(values, values.sum(axis=1).round()[:, None, None]))

    def _binomial_tails(self, values: Floats, trials: Floats) -> Floats:
        given = values[:, None], trials, self.table
        return np.array([binomial_tails(*given, upper) for upper in (False, True)])
