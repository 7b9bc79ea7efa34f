"""Counts of D outcomes among several trials at each position, such as the words of a sentence."""

from typing import Any, Self

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.batch import Batch
from trellium.emissions import counting
from trellium.emissions.base import Emissions
from trellium.limits import MAX_COUNT, check_count, check_limit
from trellium.parameters import Rules, check_distributions, frozen


class Multinomial(Emissions):
    """`table[k, d]` is the probability of outcome d in one trial in state k.

    An observation may count any number of trials. `trials` is for sampling and prediction alone.
    """

    distributions = ("table",)

    def __init__(self, table: Any, trials: int = 1) -> None:
        self.table = frozen(table, "the emission table", ("K", "D"))
        check_distributions(self.table, lambda row: f"emissions, row {row}")
        check_count(trials, "the number of trials", 0)
        check_limit(trials, MAX_COUNT, "trials")
        self.trials = int(trials)

    @classmethod
    def template(cls, states: int, dimensions: int, **options: Any) -> Self:
        return cls(np.full((states, dimensions), 1 / dimensions), **options)

    def check(self, batch: Batch) -> None:
        counting.check_whole_numbers(batch)

    def log_density(self, values: Array) -> Floats:
        counts = np.ascontiguousarray(values.T)
        orders = counting.log_factorials(counts.sum(axis=0))
        return (counting.log_products(self.table, counts) + orders).T

    def statistics(self, values: Array, weights: Floats) -> Floats:
        return counting.weighted_counts(values, weights)[1]

    def updated(self, statistics: Floats, rules: Rules) -> Self:
        return self.replace(table=rules.rows("table", statistics, self.table))

    def seeded(
        self, values: Array, weights: Floats, rules: Rules, rng: np.random.Generator
    ) -> Self:
        """Half a count more, as an outcome that the sample lacks must not become impossible."""
        counts = (self.tally(values, weights) + 0.5) * (self.table > 0)
        usual = round(float(np.nanmedian(values.sum(axis=1))))
        return self.maximised(counts, rules).replace(trials=usual)

    def expected_statistics(self, visits: Floats) -> Floats:
        return self.table * visits[:, None] * max(self.trials, 1)

    def _features(self, values: Floats) -> Floats:
        return np.asarray(np.sqrt(values / values.sum(axis=1, keepdims=True).clip(1)))

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        table = self.table / self.table.sum(axis=1, keepdims=True)
        return rng.multinomial(self.trials, table[states])

    def expectations(self) -> Floats:
        return self.trials * self.table
