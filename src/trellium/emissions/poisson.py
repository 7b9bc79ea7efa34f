"""Counts of events, independent and Poisson distributed in each state."""

from typing import Any, Self

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.batch import Batch
from trellium.emissions.base import Emissions
from trellium.emissions.counting import check_whole_numbers, log_products, weighted_counts
from trellium.limits import MAX_COUNT
from trellium.parameters import Rules, check_rows, frozen


class Poisson(Emissions):
    """`rates[k, d]` is the expected count of kind d in state k.

    >>> Poisson([[0.5], [12.0]])
    <Poisson: 2 x 1>
    """

    handles_gaps = True

    def __init__(self, rates: Any) -> None:
        self.rates = frozen(rates, "the rates", ("K", "D"))
        good = (self.rates >= 0) & (self.rates <= MAX_COUNT)
        check_rows(good, "rates", f"a rate must be from 0 to {MAX_COUNT:.0e}")

    def check(self, batch: Batch) -> None:
        check_whole_numbers(batch)

    def log_density(self, values: Array) -> Floats:
        counts = np.ascontiguousarray(values.T)
        if np.isnan(counts.min(initial=0)):
            expected = np.einsum("kd,dt->kt", self.rates, ~np.isnan(counts))
            return np.asarray((log_products(self.rates, np.nan_to_num(counts)) - expected).T)
        logs = log_products(self.rates, counts)
        logs -= self.rates.sum(axis=1, keepdims=True)
        return logs.T

    def statistics(self, values: Array, weights: Floats) -> Floats:
        """The events, and the positions at which they were looked for: 2 x K x D."""
        if np.isnan(values.min(initial=0)):
            both = np.nan_to_num(values), 1.0 - np.isnan(values)
            return np.array([weighted_counts(each, weights)[1] for each in both])
        visits, events = weighted_counts(values, weights)
        return np.array(np.broadcast_arrays(events, visits[:, None]))

    def updated(self, statistics: Floats, rules: Rules) -> Self:
        return self.replace(rates=rules.keep("rates", statistics[0] / statistics[1], self.rates))

    def seeded(
        self, values: Array, weights: Floats, rules: Rules, rng: np.random.Generator
    ) -> Self:
        """Half an event more, as an event that the sample lacks must not become impossible."""
        events, seen = self.tally(values, weights)
        return self.maximised(np.array([(events + 0.5) * (self.rates > 0), seen]), rules)

    def expected_statistics(self, visits: Floats) -> Floats:
        return np.array([self.rates, np.ones(self.rates.shape)]) * visits[:, None]

    def _features(self, values: Floats) -> Floats:
        return np.sqrt(values)  # gives every rate about the same spread

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        return rng.poisson(self.rates[states])

    def expectations(self) -> Floats:
        return self.rates
