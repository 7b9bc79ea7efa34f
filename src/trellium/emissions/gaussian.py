"""Real-valued observations, normally distributed in each state."""

import math
import operator
from collections.abc import Iterator
from functools import reduce
from typing import Any, Self

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints, for_kernel
from trellium.emissions import covariances as estimation
from trellium.emissions.base import Emissions
from trellium.emissions.moments import Moments
from trellium.errors import TrelliumError
from trellium.parameters import Rules, check_rows, frozen


def _cholesky(covariances: Floats) -> Floats:
    """The factors, K x D x D, after checking that these are covariances."""
    scales = np.sqrt(abs(covariances.diagonal(0, 1, 2)))
    lopsided = abs(covariances - covariances.mT) > 1e-7 * scales[:, :, None] * scales[:, None]
    check_rows(~lopsided, "covariances", "the matrix is not symmetric")
    try:
        return np.asarray(np.linalg.cholesky(covariances))
    except np.linalg.LinAlgError:
        row = np.linalg.eigvalsh(covariances)[:, 0].argmin()
        raise TrelliumError(f"covariances, row {row}: not positive definite") from None


class Gaussian(Emissions):
    """`means` is K x D; `covariances` is K x D (variances alone) or K x D x D.

    Training gives all states one covariance if `tied`, and one variance to all dimensions if
    `spherical`.

    >>> Gaussian([[0.0], [5.0]], [[1.0], [2.0]])
    <Gaussian: 2 x 1>
    """

    handles_gaps = True
    _floor = np.zeros(1)  # the least variance, which `for_data` sets

    def __init__(
        self, means: Any, covariances: Any, tied: bool = False, spherical: bool = False
    ) -> None:
        self.means = frozen(means, "the means", ("K", "D"))
        states, size = self.means.shape
        shapes = [(states, size)] if spherical else [(states, size), (states, size, size)]
        self.covariances = frozen(covariances, "the covariances", *shapes)
        self.tied, self.spherical = bool(tied), bool(spherical)
        self.is_full = self.covariances.ndim == 3
        check_rows(np.isfinite(self.means), "means", "not a finite number")
        check_rows(np.isfinite(self.covariances), "covariances", "not a finite number")
        if self.is_full:
            self._factors = _cholesky(self.covariances)
            deviations = self._factors.diagonal(0, 1, 2)
            # Inverted in each dimension's own units, which may differ by any factor.
            inverses = np.linalg.inv(self._factors / deviations[:, :, None])
            self._whiteners = np.ascontiguousarray(inverses / deviations[:, None])
        else:
            check_rows(self.covariances > 0, "covariances", "a variance must be above 0")
            self._factors = deviations = np.sqrt(self.covariances)
            self._whiteners = 1 / deviations[:, :, None]
        self._peaks = -np.log(deviations).sum(axis=1) - size / 2 * math.log(2 * math.pi)

    @classmethod
    def template(cls, states: int, dimensions: int, full: bool = False, **options: Any) -> Self:
        unit = np.eye(dimensions) if full else np.ones(dimensions)
        return cls(np.zeros((states, dimensions)), [unit] * states, **options)

    def _marginals(self, values: Floats) -> Iterator[tuple[Ints, Ints, "Gaussian"]]:
        """Cover the numbers that are present with independent blocks of rows and columns."""
        present = ~np.isnan(values)
        if self.is_full:
            patterns, groups = np.unique(present, axis=0, return_inverse=True)
            members = np.split(groups.ravel().argsort(), np.bincount(groups.ravel()).cumsum())
            blocks = zip(members, map(np.flatnonzero, patterns), strict=False)
        else:
            blocks = zip(
                map(np.flatnonzero, present.T), np.arange(values.shape[1])[:, None], strict=True
            )
        for rows, columns in blocks:
            block = self.covariances[:, columns]
            block = block[:, :, columns] if self.is_full else block
            yield rows, columns, Gaussian(self.means[:, columns], block)

    def log_density(self, values: Array) -> Floats:
        if np.isnan(values.min(initial=0)):
            logs = np.zeros((len(values), len(self.means)))
            for rows, columns, marginal in self._marginals(values):
                logs[rows] += marginal.log_density(values[np.ix_(rows, columns)])
            return logs
        from trellium.kernels.hmm.densities import gaussian_logs, in_lanes

        logs = in_lanes(len(self.means), len(values))
        gaussian_logs(for_kernel(values), self.means, self._whiteners, self._peaks, logs)
        return logs.reshape(len(logs), -1)[:, : len(values)].T

    def statistics(self, values: Array, weights: Floats) -> Moments:
        if not np.isnan(values.min(initial=0)):
            return Moments.of(values, weights, self.means, self.is_full)
        parts = (
            self._completed(part.statistics(values[np.ix_(rows, columns)], weights[rows]), columns)
            for rows, columns, part in self._marginals(values)
        )
        total = reduce(operator.add, parts)
        return Moments(weights.sum(axis=0), total.seen, total.means, total.scatter)

    def _completed(self, known: Moments, columns: Ints) -> Moments:
        """Moments of all dimensions from those of some, with what these imply of the others."""
        if not self.is_full:
            seen, means, scatter = np.zeros((3, *self.means.shape))
            seen[:, columns], means[:, columns] = known.seen, known.means
            scatter[:, columns] = known.scatter
            return Moments(known.visits, seen, means, scatter)
        shared = self.covariances[:, columns]
        slopes = np.linalg.solve(shared[:, :, columns], shared).mT  # K x D x known
        means = self.means + np.einsum("kde,ke->kd", slopes, known.means - self.means[:, columns])
        doubt = (self.covariances - slopes @ shared) * known.visits[:, None, None]
        seen = known.visits[:, None].repeat(means.shape[1], axis=1)
        return Moments(known.visits, seen, means, slopes @ known.scatter @ slopes.mT + doubt)

    def for_data(self, sample: Array) -> Self:
        return self._with_floor(estimation.variance_floor(sample))

    def _with_floor(self, floor: Floats) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, _floor=floor)
        return twin

    def _free_rows(self, rules: Rules) -> Bools:
        locked = rules.locked("covariances", self.covariances).reshape(len(self.means), -1)
        coupled = self.is_full or self.tied or self.spherical
        if coupled and (locked.any(axis=1) != locked.all(axis=1)).any():
            raise TrelliumError(
                "a full, tied or spherical covariance is locked whole or not at all"
            )
        return np.asarray(~locked.all(axis=1))

    def updated(self, statistics: Moments, rules: Rules) -> Self:
        means = self.new_means(statistics, rules)
        group = len(means) if self.tied else 1
        return self.changed(means, self.new_covariances(statistics, rules, means, group))

    def changed(self, means: Floats, covariances: Floats) -> Self:
        return self.replace(means=means, covariances=covariances)._with_floor(self._floor)

    def new_means(self, statistics: Moments, rules: Rules) -> Floats:
        means = np.where(statistics.seen > 0, statistics.means, np.nan)
        held = rules.locked("means", self.means)
        for row in np.flatnonzero(held.any(axis=1) & ~held.all(axis=1) & self.is_full):
            # A locked mean pulls on the free ones that are correlated with it.
            shared = self.covariances[row, held[row]]
            gap = (self.means[row] - means[row])[held[row]]
            means[row] += np.linalg.solve(shared[:, held[row]], gap) @ shared
        return rules.keep("means", means, self.means)

    def new_covariances(
        self, statistics: Moments, rules: Rules, means: Floats, group: int
    ) -> Floats:
        """About these `means`, and tied within each `group` of neighbouring rows."""
        scatter = statistics.about(means - statistics.means, statistics.seen).scatter
        free = self._free_rows(rules)
        pooled = estimation.pooled(scatter, statistics.seen, free, group, self.spherical)
        least = self._floor.max() if self.spherical else self._floor
        raised = estimation.floored(np.where(np.isfinite(pooled), pooled, self.covariances), least)
        estimated = np.where(np.isfinite(pooled), raised, np.nan)
        return rules.keep("covariances", estimated, self.covariances)

    def expected_statistics(self, visits: Floats) -> Moments:
        seen = visits[:, None].repeat(self.means.shape[1], axis=1)
        return Moments(visits, seen, self.means, (self.covariances.T * visits).T)

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((len(states), self.means.shape[1]))
        if not self.is_full:
            return self.means[states] + self._factors[states] * noise
        for state in np.unique(states):
            noise[states == state] @= self._factors[state].T
        return self.means[states] + noise

    def expectations(self) -> Floats:
        return self.means

    def free_parameters(self, rules: Rules, group: int | None = None) -> int:
        states, size = self.means.shape
        means = int(np.count_nonzero(~rules.locked("means", self.means)))
        if not (self.is_full or self.tied or self.spherical or group):
            return super().free_parameters(rules)
        each = size * (size + 1) // 2 if self.is_full else 1 if self.spherical else size
        groups = self._free_rows(rules).reshape(-1, group or (states if self.tied else 1))
        return means + each * int(groups.any(axis=1).sum())
