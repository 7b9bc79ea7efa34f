"""Real-valued observations, normally distributed in each state."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Bools, Floats, Ints, for_kernel
from trellium.components import Restrictions
from trellium.emissions import covariances as estimation
from trellium.emissions.base import Emissions
from trellium.emissions.covariances import Moments
from trellium.emissions.support import Vectors, has_gaps
from trellium.errors import TrelliumError
from trellium.parameters import Covariances, Estimate, Real

_LOG_TWO_PI = math.log(2 * math.pi)
_CELLS_AT_A_TIME = 1 << 20


class _Factors(NamedTuple):
    roots: Floats  # K x D x D; the Cholesky factors
    whiteners: Floats  # their inverses
    peaks: Floats  # K; the log-density at the mean


class _Gaps(NamedTuple):
    """Rows that all lack as many numbers, and what one state expects of those numbers."""

    rows: Ints  # N
    columns: Ints  # N x M
    shifts: Floats  # N x M; their conditional means, less the state's means
    doubts: Floats  # N x M x M; their conditional covariances
    peaks: Floats  # N; the conditional log-density at those means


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
    handles_gaps = side_by_side = True

    def __init__(
        self, means: ArrayLike, covariances: ArrayLike, tied: bool = False, spherical: bool = False
    ) -> None:
        self.means, self.covariances = means, covariances
        self.tied, self.spherical = bool(tied), bool(spherical)
        if spherical and self.covariances.ndim == 3:
            raise TrelliumError("spherical covariances must have the shape K x D, of variances")

    @classmethod
    def template(cls, states: int, sample: Array, full: object = False, **options: object) -> Self:
        variances = np.nan_to_num(np.nanvar(sample, axis=0)) + estimation.variance_floor(sample)
        if options.get("spherical"):
            variances[:] = variances.mean()
        covariances = [np.diag(variances) if full else variances] * states
        return super().template(states, sample, covariances=covariances, **options)

    def ties(self) -> Mapping[str, tuple[int, ...]]:
        return {"covariances": (0,) * self.tied + (1,) * self.spherical}

    @functools.cached_property
    def _factors(self) -> _Factors:
        size = self.means.shape[1]
        full = self.covariances.ndim == 3
        roots = np.linalg.cholesky(
            self.covariances if full else self.covariances[:, None] * np.eye(size)
        )
        deviations = roots.diagonal(0, 1, 2)
        # Inverted in each dimension's own units, which may differ by any factor.
        whiteners = np.linalg.inv(roots / deviations[:, :, None]) / deviations[:, None]
        peaks = -np.log(deviations).sum(axis=1) - size / 2 * _LOG_TWO_PI
        return _Factors(for_kernel(roots), for_kernel(whiteners), peaks)

    def _is_diagonal(self) -> bool:
        return self.covariances.size == self.means.size

    def log_density(self, values: Array) -> Floats:
        logs, diagonal = np.empty((len(self.means), len(values))), self._is_diagonal()
        if estimation.in_lanes(0 if diagonal else values.shape[1]):
            from trellium.kernels.hmm import densities

            if diagonal:
                variances = self.covariances.reshape(self.means.shape)
                densities.diagonal_gaussian(for_kernel(values), self.means, variances, logs)
                return logs.T
            if not has_gaps(values):
                _, whiteners, peaks = self._factors
                densities.full_gaussian(for_kernel(values), self.means, whiteners, peaks, logs)
                return logs.T
        absent = np.isnan(values)
        for state, (mean, whitener, peak) in enumerate(
            zip(self.means, *self._factors[1:], strict=True)
        ):
            # The density of what was seen is that of the whole over that of the rest, at any
            # value of the rest. Its conditional mean loses the fewest digits.
            centred, logs[state] = np.where(absent, 0.0, values - mean), peak
            for gaps in self._gaps(state, centred, absent):
                centred[gaps.rows[:, None], gaps.columns] = gaps.shifts
                logs[state, gaps.rows] -= gaps.peaks
            white = centred @ whitener.T
            logs[state] -= np.einsum("td,td->t", white, white) / 2
        return logs.T

    def _gaps(self, state: int, centred: Floats, absent: Bools) -> Iterator[_Gaps]:
        """From the precision matrix, of which only the missing numbers' block is inverted."""
        counts = np.count_nonzero(absent, axis=1)
        if not counts.any():
            return
        whitener = self._factors.whiteners[state]
        precision = whitener.T @ whitener
        units = np.sqrt(precision.diagonal())
        pulls, precision = centred @ precision / units, precision / units / units[:, None]
        for count in np.unique(counts[counts > 0]).tolist():
            members = np.flatnonzero(counts == count)
            for rows in np.array_split(members, 1 + len(members) * count**2 // _CELLS_AT_A_TIME):
                columns = absent[rows].nonzero()[1].reshape(-1, count)
                keys = np.packbits(absent[rows], axis=1)  # rows often lack the same columns
                keys = keys.view(f"V{keys.shape[1]}").ravel()
                _, firsts, pattern = np.unique(keys, return_index=True, return_inverse=True)
                blocks = precision[columns[firsts, :, None], columns[firsts, None]]
                doubts, scales = np.linalg.inv(blocks)[pattern], units[columns]
                shifts = -np.einsum("nij,nj->ni", doubts, pulls[rows[:, None], columns]) / scales
                peaks = (np.linalg.slogdet(blocks)[1] - count * _LOG_TWO_PI)[pattern] / 2
                doubts /= scales[:, :, None] * scales[:, None]
                yield _Gaps(rows, columns, shifts, doubts, peaks + np.log(scales).sum(axis=1))

    def statistics(self, values: Array, weights: Floats) -> Moments:
        size = values.shape[1]
        if self._is_diagonal():
            return Moments.of(values, weights, self.means, 1)
        if not has_gaps(values):
            return Moments.of(values, weights, self.means, size)
        absent, parts = np.isnan(values), []
        for state, (mean, weight) in enumerate(zip(self.means, weights.T, strict=True)):
            filled, doubt = np.where(absent, mean, values), np.zeros(size * size)
            for gaps in self._gaps(state, filled - mean, absent):
                filled[gaps.rows[:, None], gaps.columns] += gaps.shifts
                cells = gaps.columns[:, :, None] * size + gaps.columns[:, None]
                shares = gaps.doubts * weight[gaps.rows, None, None]
                doubt += np.bincount(cells.ravel(), shares.ravel(), size * size)
            seen, means, scatter = Moments.of(filled, weight[:, None], mean[None], size)
            parts.append((seen, means, scatter + doubt.reshape(size, size)))
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))

    def updated(self, statistics: Moments, restrictions: Restrictions) -> Self:
        means = likeliest_means(self, statistics, restrictions)
        if means is not statistics.means:
            statistics = statistics.about(means - statistics.means, statistics.seen)
        group = len(means) // restrictions.models if self.tied else 1
        covariances = estimation.estimated(
            statistics, self.covariances, restrictions, group, self.spherical
        )
        return type(self)(Estimate(means), Estimate(covariances), self.tied, self.spherical)

    def headroom(self, restrictions: Restrictions) -> Floats:
        return estimation.headroom(self.covariances, restrictions, self.spherical)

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

    @property
    def support(self) -> Vectors:
        return Vectors(*self.means.shape)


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
