"""Counts of events, independent and Poisson distributed in each state."""

from functools import cached_property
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
from trellium.emissions.moments import weighted_sums
from trellium.emissions.space import ObservationSpace, refuse_values
from trellium.errors import TrelliumError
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


def check_exposed_counts(batch: Batch, size: int) -> None:
    """Check the counts in the first `size` columns against the exposures in the last."""
    counts = Batch(batch.values[:, :size], batch.offsets)
    exposures = Batch(batch.values[:, -1:], batch.offsets)
    check_whole_numbers(counts)
    refuse_values(exposures, exposures.values < 0, "is negative, as no exposure can be")
    wrong = (counts.values > 0) & (exposures.values == 0)
    refuse_values(counts, wrong, "events cannot happen in an exposure of 0")


class ExposedPoisson(Poisson):
    """Counts in proportion to the column after them, such as the hours spent watching.

    rates: K x D, or just K where D is 1; the events in one unit of exposure.
    typical: the usual exposure, at which states are compared.

    The hooks get rows of the exposure, and then the D counts.
    """

    heeds_constraints = True

    def __init__(self, rates: ArrayLike, typical: float = 1.0) -> None:
        self.rates = rates
        self.typical = float(typical)
        if not 0 < self.typical < np.inf:
            raise TrelliumError(f"the typical exposure must be above 0, not {typical}")

    @classmethod
    def template(cls, states: int, sample: Array, **options: object) -> Self:
        usual = np.nanmean(abs(sample[:, -1])) or 1.0
        return super().template(states, sample[:, :-1], typical=usual, **options)

    @cached_property
    def observation_space(self) -> ObservationSpace:
        states, size = self.rates.shape
        return ObservationSpace(states, size, covariates=1, reads=((0,),) * size)

    def check(self, batch: Batch) -> None:
        check_exposed_counts(batch, self.rates.shape[1])

    def log_density(self, values: Array) -> Floats:
        counts = np.nan_to_num(values[:, 1:].T)
        exposures = values[:, 0] * ~np.isnan(values[:, 1:].T)
        if counts.max(initial=0) >= HUGE_COUNT:
            each = (log_poisson(counts, rates[:, None] * exposures) for rates in self.rates)
            return np.array([logs.sum(axis=0) for logs in each]).T
        logs = log_products(self.rates, counts) - self.rates @ exposures
        return np.asarray(logs + (counts * np.log(exposures + (counts == 0))).sum(axis=0)).T

    def statistics(self, values: Array, weights: Floats) -> Floats:
        """The events, and the exposure in which they were looked for: 2 x K x D."""
        counts = values[:, 1:]
        sums = weighted_sums(np.hstack([counts, values[:, :1] + 0 * counts]), weights)[0]
        return np.array(np.split(sums, 2, axis=1))

    def updated(self, statistics: Floats, restrictions: Restrictions) -> Self:
        return self.replace(rates=Estimate(super().updated(statistics, restrictions).rates))

    def typical_regressors(self) -> Floats:
        return np.array([self.typical])

    def means_given(self, regressors: Floats) -> Floats:
        return regressors[:, :1, None] * self.rates

    def expectations(self) -> Floats:
        return self.typical * self.rates

    def expected_statistics(self, visits: Floats) -> Floats:
        return super().expected_statistics(visits * self.typical)

    def cdf(self, values: Array) -> Floats:
        return poisson_tails(values[:, None, 1:], self.means_given(values), upper=False)

    def survival(self, values: Array) -> Floats:
        return poisson_tails(values[:, None, 1:], self.means_given(values), upper=True)

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        return np.sqrt(ratio(values[:, 1:], values[:, :1], np.nan))

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        return rng.poisson(self.expectations()[states])

    def draw_given(self, regressors: Floats, states: Ints, rng: np.random.Generator) -> Array:
        return rng.poisson(regressors * self.rates[states])
