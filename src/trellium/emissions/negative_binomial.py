"""Counts that vary more than Poisson counts do."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, log, ratio
from trellium.data.batch import Batch
from trellium.emissions.base import Emissions
from trellium.emissions.counts import (
    Histogram,
    check_whole_numbers,
    distinct_counts,
    histogram,
    log_factorials,
)
from trellium.errors import MAX_COUNT
from trellium.families.parameters import Estimate, Positive, Rate
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import Bundle

LARGEST_SIZE = 1e5 * MAX_COUNT  # which is as good as Poisson, for any mean
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_SMALL_COUNT = 500
_SERIES_FROM = 30  # Stirling's series is exact from here on, and the plain formulas lose digits


def _stirling_errors(numbers: Floats) -> Floats:
    """What Stirling's formula lacks of log(n!), for n above 0."""
    from scipy.special import gammaln

    inverse = 1 / np.maximum(numbers, _SERIES_FROM)
    square = inverse * inverse
    series = inverse * (1 / 12 - square * (1 / 360 - square / 1260))
    plain = gammaln(numbers) - (numbers - 0.5) * np.log(numbers) + numbers - _LOG_ROOT_TWO_PI
    return np.where(numbers < _SERIES_FROM, plain, series)


def _digamma_less_log(numbers: Floats) -> Floats:
    from scipy.special import digamma

    inverse = 1 / np.maximum(numbers, _SERIES_FROM)
    square = inverse * inverse
    series = -inverse / 2 - square * (1 / 12 - square * (1 / 120 - square / 252))
    return np.where(numbers < _SERIES_FROM, digamma(numbers) - np.log(numbers), series)


def log_ratios(above: Floats, below: Floats, differences: Floats) -> Floats:
    """log(above / below), with all its digits where the two are close."""
    return np.where(above < below / 2, np.log(above / below), np.log1p(differences / below))


def _if_small(counts: Floats) -> Ints | None:
    """The V x 1 `counts` as integers, if a sum over every number below them is quick."""
    return counts[:, 0].astype(np.int64) if len(counts) and counts[-1, 0] < _SMALL_COUNT else None


def _below(counts: Ints) -> Floats:
    """A column of the numbers from 0 up to the last of these, after one more 0."""
    return np.asarray(np.maximum(np.arange(-1.0, counts[-1]), 0)[:, None])


def _partial_sums(terms: Floats, counts: Ints) -> Floats:
    """For each count, the sum of the `terms` of the numbers below it."""
    return terms.cumsum(axis=-2).take(counts, axis=-2)


def log_masses(counts: Floats, means: Floats, sizes: Floats) -> Floats:
    """Log-probabilities whose terms cancel for no size. Large counts follow Loader (2000)."""
    if (few := _if_small(counts)) is not None:
        rising = _partial_sums(np.log1p(_below(few) / sizes), few)
        powers = np.where(few[:, None] > 0, log(means), 0.0) * counts
        logs = rising - (counts + sizes) * np.log1p(means / sizes) + powers
        return np.asarray(logs - log_factorials(counts))
    some = np.maximum(counts, 1)
    trials = some + sizes
    scale = trials / (means + sizes)
    surplus = (some - means) / (means + sizes)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = sizes * log_ratios(scale, np.ones(1), surplus)
        logs += some * log_ratios(means * scale, some, -sizes * surplus)
    logs += _stirling_errors(trials) - _stirling_errors(sizes) - _stirling_errors(some)
    logs += np.log(sizes / trials / some) / 2 - _LOG_ROOT_TWO_PI
    return np.where(counts > 0, logs, -sizes * np.log1p(means / sizes))


def size_slopes(seen: Histogram, means: Floats, sizes: Floats) -> Floats:
    """The derivative of the log-likelihood of the `seen` counts by each state's size."""
    if (few := _if_small(seen.counts)) is not None:
        rising = _partial_sums(_below(few) / (_below(few) + sizes), few)
        share = means / (means + sizes)
        slopes = (seen.counts * share - rising) / sizes + (share - np.log1p(means / sizes))
        return seen.total(slopes)
    trials = seen.counts + sizes
    surplus = seen.counts - means
    with np.errstate(divide="ignore"):
        gains = log_ratios(trials, means + sizes, surplus) - surplus / (means + sizes)
    return seen.total(gains + (_digamma_less_log(trials) - _digamma_less_log(sizes)))


def _better_sizes(seen: Histogram, means: Floats, sizes: Floats) -> Floats:
    """The likeliest of the old ones, those that match the variance, and Newton's steps."""
    nearby = sizes * np.array([1, 1.001])[:, None, None]
    slope, further = size_slopes(seen, means, nearby) * nearby[:, 0]
    step = ratio(slope, (slope - further) / np.log(1.001), np.sign(slope)).clip(-2, 2)
    spare = seen.total((seen.counts - means) ** 2 - means)
    matching = ratio(seen.total(means**2), spare, LARGEST_SIZE)
    options = np.array([sizes, sizes * np.exp(step), sizes * np.exp(step / 4), matching])
    options = np.fmax(np.fmin(options, LARGEST_SIZE), 1e-9)
    logs = log_masses(seen.counts, means, options[:, None])
    best = seen.total(np.where(seen.weights > 0, logs, 0.0)).argmax(axis=0)
    return np.asarray(options[best, np.arange(len(sizes))])


def tails(values: Floats, means: Floats, sizes: Floats, upper: bool) -> Floats:
    """The chance of at most each value, or of more."""
    from scipy.special import betainc, betaincc

    arguments = np.floor(values).clip(0) + 1, sizes, means / (sizes + means)
    return np.where(values < 0, float(upper), (betainc if upper else betaincc)(*arguments))


class NegativeBinomial(Emissions):
    """Each state emits D independent counts, of variance mean + mean ** 2 / size.

    means: K x D, or just K where D is 1.
    sizes: likewise; up to 1e20, which is as good as `Poisson`.
    """

    means = Rate("K x D")
    sizes = Positive("K x D", most=LARGEST_SIZE)
    handles_gaps = True
    is_discrete = True
    side_by_side = True
    heeds_constraints = True

    def __init__(self, means: ArrayLike, sizes: ArrayLike) -> None:
        self.means = means
        self.sizes = sizes

    def check(self, batch: Batch) -> None:
        check_whole_numbers(batch)

    def log_density(self, values: Array) -> Floats:
        total = None
        for column, means, sizes in zip(values.T, self.means.T, self.sizes.T, strict=True):
            counts, ranks = distinct_counts(column)
            table = np.zeros((len(counts) + 1, len(means)))
            table[:-1] = log_masses(counts[:, None], means, sizes)
            logs = table.take(ranks, axis=0)
            total = logs if total is None else np.add(total, logs, out=total)
        assert total is not None
        return total

    def statistics(self, values: Array, weights: Floats) -> Bundle:
        """A histogram for each column, since no few sums determine the sizes."""
        return Bundle(histogram(column, weights) for column in values.T)

    def updated(self, statistics: Bundle, restrictions: Restrictions) -> Self:
        events = np.column_stack([seen.total(seen.counts) for seen in statistics])
        visits = np.column_stack([seen.weights.sum(axis=0) for seen in statistics])
        means = restrictions.keep("means", ratio(events, visits, self.means), self.means)
        columns = zip(statistics, means.T, self.sizes.T, strict=True)
        sizes = np.column_stack([_better_sizes(*column) for column in columns])
        return type(self)(Estimate(means), Estimate(restrictions.keep("sizes", sizes, self.sizes)))

    def gradient(self, statistics: Bundle) -> dict[str, Floats]:
        columns = list(zip(statistics, self.means.T, self.sizes.T, strict=True))
        excess = np.column_stack([seen.total(seen.counts - means) for seen, means, _ in columns])
        return {
            "means": ratio(excess, self.means * (1 + self.means / self.sizes)),
            "sizes": np.column_stack([size_slopes(*column) for column in columns]),
        }

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        return np.sqrt(values)

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        """Half an event more, as an event that the sample lacks must not become impossible."""
        more = Bundle(Histogram(np.ones((1, 1)), 0.5 * (means[None] > 0)) for means in self.means.T)
        return self.updated(self.statistics(values, weights) + more, restrictions)

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        return rng.poisson(rng.gamma(self.sizes[states], (self.means / self.sizes)[states]))

    def expectations(self) -> Floats:
        return self.means

    def cdf(self, values: Array) -> Floats:
        return tails(values[:, None], self.means, self.sizes, upper=False)

    def survival(self, values: Array) -> Floats:
        return tails(values[:, None], self.means, self.sizes, upper=True)
