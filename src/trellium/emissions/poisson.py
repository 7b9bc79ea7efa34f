"""Counts of events, independent and Poisson distributed in each state."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, ratio
from trellium.data.batch import Batch
from trellium.emissions.base import Emissions
from trellium.emissions.counts import (
    HUGE_COUNT,
    check_whole_numbers,
    log_poisson,
    log_products,
    poisson_tails,
)
from trellium.emissions.covariances import weighted_sums
from trellium.families.parameters import Estimate, Rate
from trellium.families.priors import GammaPrior
from trellium.families.restrictions import Restrictions


class Poisson(Emissions):
    """Each state emits D counts.

    rates: K x D, or just K where D is 1; the expected count of each kind in each state.

    >>> Poisson([0.5, 12.0])
    <Poisson: 2 x 1>
    """

    rates = Rate("K x D")
    handles_gaps = True
    is_discrete = True
    side_by_side = True
    heeds_constraints = True
    heeded_priors = (GammaPrior,)

    def __init__(self, rates: ArrayLike) -> None:
        self.rates = rates

    def check(self, batch: Batch) -> None:
        check_whole_numbers(batch)

    def log_density(self, values: Array) -> Floats:
        counts = np.ascontiguousarray(values.T)
        expected = self.rates.sum(axis=1, keepdims=True)
        present = None
        most = counts.max(initial=0)
        if np.isnan(most):
            present = ~np.isnan(counts)
            counts = np.nan_to_num(counts)
            expected = np.einsum("kd,dt->kt", self.rates, present)
            most = counts.max()
        if most < HUGE_COUNT:
            logs = log_products(self.rates, counts)
            logs -= expected
            return logs.T
        each = (log_poisson(counts, rates[:, None]) for rates in self.rates)
        counted = True if present is None else present
        return np.array([logs.sum(axis=0, where=counted) for logs in each]).T

    def statistics(self, values: Array, weights: Floats) -> Floats:
        """The events, and the positions at which they were looked for: 2 x K x D."""
        return weighted_sums(values, weights)

    def updated(self, statistics: Floats, restrictions: Restrictions) -> Self:
        events, seen = statistics
        return type(self)(Estimate(restrictions.rates("rates", events, seen, self.rates)))

    def gradient(self, statistics: Floats) -> dict[str, Floats]:
        events, seen = statistics
        return {"rates": ratio(events, self.rates) - seen}

    def cdf(self, values: Array) -> Floats:
        return poisson_tails(values[:, None], self.rates, upper=False)

    def survival(self, values: Array) -> Floats:
        return poisson_tails(values[:, None], self.rates, upper=True)

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        return np.sqrt(values)  # gives every rate about the same spread

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        """Half an event more, as an event that the sample lacks must not become impossible."""
        events, seen = self.statistics(values, weights)
        return self.updated(np.array([(events + 0.5) * (self.rates > 0), seen]), restrictions)

    def expected_statistics(self, visits: Floats) -> Floats:
        return np.array([self.rates, np.ones(self.rates.shape)]) * visits[:, None]

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        return rng.poisson(self.rates[states])

    def expectations(self) -> Floats:
        return self.rates
