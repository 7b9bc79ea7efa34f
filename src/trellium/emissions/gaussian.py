"""Real-valued observations, normally distributed in each state."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, for_kernel
from trellium.emissions.base import Emissions
from trellium.emissions.covariances import (
    covariance_gradient,
    likeliest_covariances,
    standard_deviations,
    times_precision,
    with_prior_means,
)
from trellium.emissions.floor import floor_for, headroom, variance_floor
from trellium.emissions.moments import Moments
from trellium.emissions.space import has_gaps
from trellium.errors import TrelliumError
from trellium.families.parameters import Covariances, Estimate, Real
from trellium.families.priors import InverseWishartPrior
from trellium.families.restrictions import Restrictions
from trellium.families.ties import tied_along
from trellium.kernels.hmm.arithmetic import diagonal_gaussian_logs, whitened_logs
from trellium.kernels.hmm.families import impute

_LOG_TWO_PI = math.log(2 * math.pi)


class Factors(NamedTuple):
    roots: Floats  # K x D x D; the Cholesky factors
    whiteners: Floats  # their inverses
    peaks: Floats  # K; the log-density at the mean


def factors(covariances: Floats) -> Factors:
    size = covariances.shape[1]
    matrices = covariances if covariances.ndim == 3 else covariances[:, None] * np.eye(size)
    roots = np.linalg.cholesky(matrices)
    deviations = roots.diagonal(0, 1, 2)
    # Inverted in each dimension's own units, which may differ by any factor.
    whiteners = np.linalg.inv(roots / deviations[:, :, None]) / deviations[:, None]
    peaks = -np.log(deviations).sum(axis=1) - size / 2 * _LOG_TWO_PI
    return Factors(for_kernel(roots), for_kernel(whiteners), peaks)


def covariance_ties(covariances: Floats, tied: int | None, spherical: bool) -> dict[str, Ints]:
    """As `ties` gives them, for covariances that are `tied` along an axis, or `spherical`."""
    axes = [] if tied is None else [tied]
    if spherical:
        axes.append(covariances.ndim - 1)
    return {"covariances": tied_along(covariances.shape, axes)} if axes else {}


def normal_log_tails(gaps: Floats, covariances: Floats) -> Floats:
    """As `Emissions.log_tails`, of numbers that lie so far (T x K x D) from their means."""
    from scipy.special import log_ndtr

    scores = gaps / standard_deviations(covariances)
    return np.asarray(log_ndtr(np.array([scores, -scores])))


class Gaussian(Emissions):
    """Each state emits D numbers from a normal distribution.

    means: K x D, or just K where D is 1.
    covariances: K x D variances, or K x D x D matrices.
    tied: whether training gives all states one covariance.
    spherical: whether it gives all dimensions one variance.

    >>> Gaussian([0.0, 5.0], [1.0, 2.0])
    <Gaussian: 2 x 1>
    """

    means = Real("K x D")
    covariances = Covariances("K x D", "K x D x D")
    handles_gaps = True
    side_by_side = True
    heeds_constraints = True
    heeded_priors = (InverseWishartPrior,)

    def __init__(
        self, means: ArrayLike, covariances: ArrayLike, tied: bool = False, spherical: bool = False
    ) -> None:
        self.means = means
        self.covariances = covariances
        self.tied = bool(tied)
        self.spherical = bool(spherical)
        if spherical and self.covariances.ndim == 3:
            raise TrelliumError("spherical covariances must have the shape K x D, of variances")

    @classmethod
    def template(cls, states: int, sample: Array, full: object = False, **options: object) -> Self:
        variances = np.nan_to_num(np.nanvar(sample, axis=0)) + variance_floor(sample)
        if options.get("spherical"):
            variances[:] = variances.mean()
        covariances = [np.diag(variances) if full else variances] * states
        # The first statistics fill in gaps from these, so they have to lie among the data.
        means = [np.nan_to_num(np.nanmean(sample, axis=0))] * states
        return super().template(states, sample, means=means, covariances=covariances, **options)

    def ties(self) -> Mapping[str, Ints]:
        return covariance_ties(self.covariances, 0 if self.tied else None, self.spherical)

    @functools.cached_property
    def _factors(self) -> Factors:
        return factors(self.covariances)

    def _is_diagonal(self) -> bool:
        return self.covariances.size == self.means.size

    def log_density(self, values: Array) -> Floats:
        if self._is_diagonal():
            variances = self.covariances.reshape(self.means.shape)
            return diagonal_gaussian_logs(values, self.means, variances)
        if not has_gaps(values):
            return self._complete_logs(values, slice(None)).T
        # The density of what was seen is that of the whole over that of the rest, at any value of
        # the rest. Its conditional mean loses the fewest digits.
        logs = np.empty((len(self.means), len(values)))
        for state, (filled, peaks, _) in enumerate(self._completions(values, None)):
            logs[state] = self._complete_logs(filled, slice(state, state + 1))[0] - peaks
        return logs.T

    def _complete_logs(self, values: Floats, states: slice) -> Floats:
        """Of some `states`, with a row for each."""
        _, whiteners, peaks = self._factors
        return whitened_logs(values, self.means[states], whiteners[states], peaks[states])

    def _completions(
        self, values: Floats, weights: Floats | None
    ) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each state: the values with its guesses, and what else `impute` finds."""
        absent = np.isnan(values)
        rows = np.flatnonzero(absent.any(axis=1))
        rows = rows[np.lexsort(np.packbits(absent[rows], axis=1).T)]  # alike ones together
        for state, mean in enumerate(self.means):
            whitener = self._factors.whiteners[state]
            weight = np.ones(len(values)) if weights is None else for_kernel(weights[:, state])
            centred = for_kernel(values - mean)
            peaks = np.zeros(len(values))
            uncertainty = np.zeros(whitener.shape)
            fill = impute.sized(len(rows) * whitener.size)
            fill(centred, rows, whitener.T @ whitener, weight, peaks, uncertainty)
            yield centred + mean, peaks, uncertainty

    def statistics(self, values: Array, weights: Floats) -> Moments:
        size = values.shape[1]
        if self._is_diagonal():
            return Moments.of(values, weights, self.means, 1)
        if not has_gaps(values):
            return Moments.of(values, weights, self.means, size)
        parts = []
        for state, (filled, _, uncertainty) in enumerate(self._completions(values, weights)):
            own = slice(state, state + 1)
            seen, means, scatter = Moments.of(filled, weights[:, own], self.means[own], size)
            parts.append((seen, means, scatter + uncertainty))
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))

    def updated(self, statistics: Moments, restrictions: Restrictions) -> Self:
        seen = statistics.seen
        statistics = with_prior_means(statistics, restrictions)
        means = likeliest_means(self, statistics, restrictions)
        if means is not statistics.means:
            statistics = statistics.about(means - statistics.means, statistics.seen)
        group = len(means) // restrictions.models if self.tied else 1
        covariances = likeliest_covariances(
            Moments(seen, means, statistics.scatter),
            self.covariances,
            floor_of(self, restrictions),
            restrictions,
            group,
            self.spherical,
        )
        return type(self)(Estimate(means), Estimate(covariances), self.tied, self.spherical)

    def headroom(self, restrictions: Restrictions) -> Floats:
        return headroom(self.covariances, floor_of(self, restrictions))

    def gradient(self, statistics: Moments) -> dict[str, Floats]:
        gaps = statistics.means - self.means
        about_means = statistics.about(gaps, statistics.seen)
        pulls = (statistics.seen * gaps)[:, :, None]
        return {
            "means": times_precision(pulls, self.covariances)[:, :, 0],
            "covariances": covariance_gradient(about_means, self.covariances),
        }

    def cdf(self, values: Array) -> Floats:
        return np.asarray(np.exp(self.log_tails(values)[0]))

    def log_tails(self, values: Array) -> Floats:
        return normal_log_tails(values[:, None] - self.means, self.covariances)

    def expected_statistics(self, visits: Floats) -> Moments:
        seen = visits[:, None].repeat(self.means.shape[1], axis=1)
        scatter = self.covariances.reshape(*self.means.shape, -1) * visits[:, None, None]
        return Moments(seen, self.means, scatter)

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((len(states), self.means.shape[1]))
        if self.covariances.ndim == 2:
            return self.means[states] + np.sqrt(self.covariances)[states] * noise
        for state in np.unique(states):
            noise[states == state] @= self._factors.roots[state].T
        return self.means[states] + noise

    def expectations(self) -> Floats:
        return self.means


def likeliest_means(old: Gaussian, statistics: Moments, restrictions: Restrictions) -> Floats:
    held = restrictions.locks.get("means")
    if held is None:
        return statistics.means
    means = statistics.means.copy()
    for row in np.flatnonzero(held.any(axis=1) & ~held.all(axis=1) & (old.covariances.ndim == 3)):
        # A locked mean pulls on the free ones that are correlated with it.
        shared = old.covariances[row, held[row]]
        gap = (old.means[row] - means[row])[held[row]]
        means[row] += np.linalg.solve(shared[:, held[row]], gap) @ shared
    return restrictions.keep("means", means, old.means)


def floor_of(family: Gaussian, restrictions: Restrictions) -> Floats:
    return floor_for(restrictions, family.covariances.ndim == 3, family.spherical)
