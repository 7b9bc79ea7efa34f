"""What the families of counts share: their check, factorials, histograms and tails."""

import functools
import math
from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints, log
from trellium.data.batch import Batch
from trellium.emissions.space import refuse_values
from trellium.errors import MAX_COUNT
from trellium.kernels.hmm.arithmetic import linear_logs, sums_by_row

_TABLE_SIZE = 4096
# From here on, the terms of the usual formulas would cancel to fewer than nine decimals.
HUGE_COUNT = 300_000


def check_whole_numbers(batch: Batch) -> None:
    values = batch.values
    wrong = (values < 0) | (values > MAX_COUNT) | (np.floor(values) < values)
    refuse_values(batch, wrong, f"is not a count: a whole number up to {MAX_COUNT:.0e}")


@functools.cache
def _small_log_factorials() -> Floats:
    return np.array([math.lgamma(n + 1) for n in range(_TABLE_SIZE)])


def log_factorials(counts: Floats) -> Floats:
    if counts.max(initial=0) < _TABLE_SIZE:
        return _small_log_factorials().take(counts.astype(np.intp))
    large = np.maximum(counts, _TABLE_SIZE)
    stirling = large * np.log(large) - large - _log_peaks(large)
    exact = log_factorials(counts.clip(max=_TABLE_SIZE - 1))
    return np.where(counts < _TABLE_SIZE, exact, stirling)


def _log_peaks(counts: Floats) -> Floats:
    """Poisson log-probabilities of large counts at rates equal to them, by Stirling's series."""
    return np.asarray(-np.log(2 * np.pi * counts) / 2 - 1 / (12 * counts))


def log_products(rates: Floats, counts: Floats) -> Floats:
    """The log of the product of rate ** count / count!, for K x D rates and D x T counts."""
    return np.asarray(linear_logs(counts, log(rates)).T - log_factorials(counts).sum(axis=0))


def log_poisson(counts: Floats, rates: Floats) -> Floats:
    """Poisson log-probabilities, with all their digits for counts of any size (Loader 2000)."""
    some = np.maximum(counts, 1)
    small_peaks = counts * np.log(some) - counts - log_factorials(counts)
    peaks = np.where(counts < _TABLE_SIZE, small_peaks, _log_peaks(some))
    gaps = rates - counts
    with np.errstate(divide="ignore"):
        ratios = np.where(abs(gaps) < some / 2, np.log1p(gaps / some), np.log(rates / some))
    return np.asarray(peaks + counts * np.where(counts > 0, ratios, 0.0) - gaps)


def poisson_tails(values: Floats, rates: Floats, upper: bool) -> Floats:
    """The chance of at most each value, or of more."""
    from scipy.special import pdtr, pdtrc

    tails = (pdtrc if upper else pdtr)(np.floor(values).clip(0), rates)
    return np.where(values < 0, float(upper), tails)


def binomial_tails(values: Floats, trials: Floats, chances: Floats, upper: bool) -> Floats:
    """The chance of at most so many successes as each value, or of more."""
    from scipy.special import betainc, betaincc

    counts = np.floor(values)
    shapes = np.maximum(counts + 1, 1), np.maximum(trials - counts, 1), chances
    if upper:
        return np.where(counts < 0, 1.0, betainc(*shapes) * (counts < trials))
    return np.where(counts >= trials, 1.0, betaincc(*shapes) * (counts >= 0))


def distinct_counts(column: Floats) -> tuple[Floats, Ints]:
    """Counts in order, and each value's rank among them. NaN comes after the last."""
    most = np.fmax.reduce(column, initial=0)
    if most < len(column) / 8:
        return np.arange(most + 1), np.fmin(column, most + 1).astype(np.int64)
    counts, ranks = np.unique(column, return_inverse=True)
    return counts[~np.isnan(counts)], ranks


class Histogram(NamedTuple):
    """Each state's weight of each distinct count."""

    counts: Floats  # V x 1
    weights: Floats  # V x K

    def __add__(self, other: "Histogram") -> "Histogram":  # type: ignore[override]
        counts = np.append(self.counts, other.counts)
        return histogram(counts, np.vstack([self.weights, other.weights]))

    def __mul__(self, factor: float) -> "Histogram":  # type: ignore[override]
        return Histogram(self.counts, self.weights * factor)

    def total(self, values: Floats) -> Floats:
        """Each state's weighted sum of `values`, which have a row for each count."""
        return np.asarray((self.weights * values).sum(axis=-2))


def histogram(column: Floats, weights: Floats) -> Histogram:
    counts, ranks = distinct_counts(column)
    sums = sums_by_row(ranks, weights, len(counts) + 1)
    return Histogram(counts[:, None], sums[:-1])
