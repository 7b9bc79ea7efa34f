"""Regressions for counts of events, whose means are in proportion to any exposure."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints
from trellium.data.batch import Batch
from trellium.emissions import negative_binomial
from trellium.emissions.counts import (
    HUGE_COUNT,
    check_whole_numbers,
    distinct_counts,
    histogram,
    log_factorials,
    log_poisson,
    poisson_tails,
)
from trellium.emissions.glm.columns import Column, GeneralisedLinear
from trellium.emissions.glm.dispersion import NEARBY, Overdispersed, dispersion_sums
from trellium.emissions.negative_binomial import LARGEST_SIZE
from trellium.emissions.poisson import check_exposed_counts
from trellium.errors import MAX_COUNT, TrelliumError
from trellium.families.parameters import Positive


class _OfCounts(GeneralisedLinear):
    link = "log"
    is_discrete = True

    def check(self, batch: Batch) -> None:
        if self.is_exposed:
            check_exposed_counts(batch, self._size)
        else:
            check_whole_numbers(Batch(batch.values[:, : self._size], batch.offsets))

    def _as_regressors(self, past: Floats) -> Floats:
        """The counts themselves would make the series explode (Fokianos and Tjøstheim 2011)."""
        return np.log1p(past)

    def _typical_past(self) -> Floats:
        return np.expm1(super()._typical_past())

    def _linked(self, values: Floats, exposures: Floats) -> Floats:
        return np.log((values + 0.5) / np.where(exposures > 0, exposures, np.nan))

    def _means(self, column: Column) -> Floats:
        means = np.exp(column.predictors)
        return np.multiply(means, column.exposures, out=means) if self.is_exposed else means

    def _drawn_at(self, rates: Floats, rng: np.random.Generator) -> Array:
        if not rates.max(initial=0) <= MAX_COUNT:
            raise TrelliumError(f"the counts would pass {MAX_COUNT:.0e}, as those that explode do")
        return rng.poisson(rates)


class PoissonRegression(_OfCounts):
    """Poisson counts, whose rates are log-linear. A lag counts as log(1 + the count).

    intercepts, coefficients, lags, shared, typical: as for `GeneralisedLinear`.
    is_exposed: whether a column of exposures follows the covariates, to multiply the rates by.
    """

    def __init__(
        self,
        intercepts: ArrayLike,
        coefficients: ArrayLike | None = None,
        lags: int = 0,
        shared: Iterable[int] = (),
        typical: Iterable[float] | None = None,
        is_exposed: bool = False,
    ) -> None:
        self.is_exposed = bool(is_exposed)
        self._take_predictor(intercepts, coefficients, lags, shared, typical)

    def _logs(self, column: Column) -> Floats:
        counts = column.values
        if counts.max(initial=0) >= HUGE_COUNT:
            return log_poisson(counts, self._means(column))
        logs = column.predictors * counts
        logs -= self._means(column)
        logs += counts * np.log(np.maximum(column.exposures, 1e-300)) - log_factorials(counts)
        return logs

    def _derivatives(self, column: Column, weights: Floats) -> tuple[Floats, Floats, None]:
        expected = weights * self._means(column)
        return weights * column.values - expected, expected, None

    def _tails(self, column: Column, upper: bool) -> Floats:
        return poisson_tails(column.values, self._means(column), upper)

    def _draws(self, column: Column, states: Ints, rng: np.random.Generator) -> Array:
        return self._drawn_at(self._means(column), rng)


class NegativeBinomialRegression(_OfCounts, Overdispersed):
    """Counts with log-linear means, and K x D `sizes` for their spread as in `NegativeBinomial`."""

    sizes = Positive("K x D", most=LARGEST_SIZE)
    _dispersion = "sizes"

    def __init__(
        self,
        intercepts: ArrayLike,
        coefficients: ArrayLike | None,
        sizes: ArrayLike,
        lags: int = 0,
        shared: Iterable[int] = (),
        typical: Iterable[float] | None = None,
        is_exposed: bool = False,
    ) -> None:
        self.is_exposed = bool(is_exposed)
        self._take_predictor(intercepts, coefficients, lags, shared, typical)
        self.sizes = sizes

    # Each mass is taken at a mean equal to its count, where it depends on no covariate and needs
    # working out only once for each distinct count. The change from there is elementary.

    def _logs(self, column: Column) -> Floats:
        counts = column.values
        sizes = self.sizes[:, column.own]
        means = np.maximum(self._means(column), 1e-300)
        distinct, ranks = distinct_counts(counts)
        anchors = np.maximum(distinct, 1)[:, None]
        peaks = negative_binomial.log_masses(distinct[:, None], anchors, sizes[:, 0]).T
        some = np.maximum(counts, 1)
        growth = negative_binomial.log_ratios(means + sizes, some + sizes, means - some)
        change = counts * np.log(means / some) - (counts + sizes) * growth
        return np.asarray(peaks.take(ranks, axis=1) + change)

    def _derivatives(self, column: Column, weights: Floats) -> tuple[Floats, Floats, Floats]:
        counts = column.values
        sizes = self.sizes[:, column.own]
        means = self._means(column)
        shares = weights * sizes / (sizes + means)
        seconds = shares * means * (counts + sizes) / (sizes + means)

        nearby = sizes * NEARBY
        seen = histogram(counts, weights.T)
        slopes = negative_binomial.size_slopes(seen, np.maximum(seen.counts, 1), nearby.mT)
        some = np.maximum(counts, 1)
        surplus = means - some
        totals = means + nearby
        change = (counts + nearby) / (some + nearby) * surplus / totals
        change -= negative_binomial.log_ratios(totals, some + nearby, surplus)
        slopes += (change * weights).sum(axis=2)
        return shares * (counts - means), seconds, dispersion_sums(slopes, sizes)

    def _tails(self, column: Column, upper: bool) -> Floats:
        sizes = self.sizes[:, column.own]
        return negative_binomial.tails(column.values, self._means(column), sizes, upper)

    def _draws(self, column: Column, states: Ints, rng: np.random.Generator) -> Array:
        sizes = self.sizes[states, column.own.start]
        return self._drawn_at(rng.gamma(sizes, self._means(column) / sizes), rng)
