"""A Gaussian whose mean depends on its own earlier values and on covariates."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, for_kernel, solve_normal_equations
from trellium.data.batch import Batch
from trellium.emissions.base import Emissions
from trellium.emissions.covariances import (
    covariance_gradient,
    likeliest_covariances,
    times_precision,
)
from trellium.emissions.floor import floor_for, headroom
from trellium.emissions.gaussian import Gaussian, covariance_ties, factors, normal_log_tails
from trellium.emissions.moments import Moments
from trellium.emissions.space import ObservationSpace
from trellium.errors import TrelliumError, check_count
from trellium.families.base import LinearTerms
from trellium.families.linear import Coefficients, Sharing
from trellium.families.parameters import Covariances, Estimate, Real
from trellium.families.priors import InverseWishartPrior, NormalPrior
from trellium.families.restrictions import Restrictions
from trellium.families.ties import shared_by_states
from trellium.kernels.hmm.arithmetic import whitened_logs
from trellium.kernels.hmm.families import autoregress

_NAMES = "intercepts", "coefficients"


class Regression(Emissions):
    """Each state emits D numbers: intercepts, plus coefficients times P regressors, plus noise.

    intercepts: K x D, or just K where D is 1.
    coefficients: K x D x P. The regressors are the D numbers a step before, then those two steps
        before and so on, and last the covariates, which are the data's columns after the first D.
    covariances: of the noise, as for `Gaussian`.
    lags: how many steps back the regressors go.
    tied, spherical: as for `Gaussian`.
    shared: the indices of the regressors whose coefficients training makes equal in all states.
    typical: the mean and the standard deviation of each regressor, 2 x P. States are compared
        at those means, and samples start from them.

    The hooks get rows of the P regressors and then the D numbers. The first `lags` rows of a
    sequence count as missing, and so does any row that lacks one of those.
    """

    intercepts = Real("K x D")
    coefficients = Real("K x D x P")
    covariances = Covariances("K x D", "K x D x D")
    handles_gaps = True
    side_by_side = True
    heeds_constraints = True
    heeded_priors = NormalPrior, InverseWishartPrior

    def __init__(
        self,
        intercepts: ArrayLike,
        coefficients: ArrayLike,
        covariances: ArrayLike,
        lags: int = 0,
        tied: bool = False,
        spherical: bool = False,
        shared: Iterable[int] = (),
        typical: Iterable[Iterable[float]] | None = None,
    ) -> None:
        self.intercepts = intercepts
        self.coefficients = coefficients
        self.covariances = covariances
        self.tied = bool(tied)
        self.spherical = bool(spherical)
        _, size, count = self.coefficients.shape
        check_count(lags, "lags", 0)
        self.lags = int(lags)
        self.shared = tuple(map(int, shared))
        rows = ([0] * count, [1] * count) if typical is None else typical
        self.typical = tuple(tuple(map(float, row)) for row in rows)
        if lags * size > count or not all(0 <= index < count for index in self.shared):
            raise TrelliumError(f"there are {count} regressors, too few for `lags` or `shared`")
        if list(map(len, self.typical)) != [count, count]:
            raise TrelliumError(f"`typical` must have the shape 2 x {count}")
        if spherical and self.covariances.ndim == 3:
            raise TrelliumError("spherical covariances must have the shape K x D, of variances")

    @classmethod
    def template(  # type: ignore[override]
        cls,
        states: int,
        sample: Array,
        size: int = 1,
        lags: int = 0,
        shared: Iterable[int] = (),
        **options: object,
    ) -> Self:
        """The first `size` columns of the `sample` are observed, and the rest are covariates."""
        noise = Gaussian.template(states, sample[:, :size], **options)
        regressors = np.hstack([*[sample[:, :size]] * lags, sample[:, size:]])
        typical = np.nan_to_num([np.nanmean(regressors, axis=0), np.nanstd(regressors, axis=0)])
        coefficients = np.zeros((states, size, regressors.shape[1]))
        arrays = noise.means, coefficients, noise.covariances
        return cls(*arrays, lags, noise.tied, noise.spherical, shared, typical.tolist())

    @cached_property
    def observation_space(self) -> ObservationSpace:
        states, size, count = self.coefficients.shape
        return ObservationSpace(states, size, lags=self.lags, covariates=count - self.lags * size)

    def linear_terms(self) -> LinearTerms:
        return LinearTerms(*_NAMES, np.array(self.typical[0]))

    def ties(self) -> Mapping[str, Ints]:
        ties = covariance_ties(self.covariances, 0 if self.tied else None, self.spherical)
        if self.shared:
            ties["coefficients"] = shared_by_states(self.coefficients.shape, self.shared)
        return ties

    def _contrasts(self, coefficients: Floats) -> Floats:
        """K x D x (P + D): what turns a row into its noise plus the intercepts."""
        states, size, count = coefficients.shape
        contrasts = np.empty((states, size, count + size))
        contrasts[:, :, :count] = -coefficients
        contrasts[:, :, count:] = np.eye(size)
        return contrasts

    def log_density(self, values: Array) -> Floats:
        states, _, count = self.coefficients.shape
        width = values.shape[1]
        _, noise_whiteners, peaks = factors(self.covariances)
        whiteners = np.zeros((states, width, width))
        centres = np.zeros((states, width))
        whiteners[:, count:] = noise_whiteners @ self._contrasts(self.coefficients)
        centres[:, :count] = self.typical[0]
        centres[:, count:] = self.expectations()
        return whitened_logs(values, centres, whiteners, peaks).T

    def statistics(self, values: Array, weights: Floats) -> Moments:
        """The moments of the regressors and the observed numbers together."""
        near = np.empty((weights.shape[1], values.shape[1]))
        near[:] = values[:1] if len(values) else 0.0
        return Moments.of(values, weights, near, values.shape[1])

    def _noise(self, statistics: Moments, intercepts: Floats, coefficients: Floats) -> Moments:
        """The moments of the residuals, with their scatter about 0."""
        contrasts = self._contrasts(coefficients)
        size = intercepts.shape[1]
        means = np.einsum("kdp,kp->kd", contrasts, statistics.means) - intercepts
        scatter = contrasts @ statistics.scatter @ contrasts.mT
        if self.covariances.ndim == 2:
            scatter = scatter.diagonal(0, 1, 2)[:, :, None]
        seen = statistics.seen[:, :size]
        return Moments(seen, means, scatter).about(means, seen)

    def _slopes(self, statistics: Moments, centres: Floats) -> Floats:
        """K x D x (1 + P): the gradient by the means at these `centres`, and the coefficients."""
        count = self.coefficients.shape[2]
        contrasts = self._contrasts(self.coefficients)
        means = np.einsum("kdp,kp->kd", contrasts, statistics.means) - self.intercepts
        totals = (means * statistics.seen[:, :1])[:, :, None]
        offsets = statistics.means[:, None, :count] - centres
        products = contrasts @ statistics.scatter[:, :, :count] + totals * offsets
        return times_precision(np.concatenate([totals, products], axis=2), self.covariances)

    def gradient(self, statistics: Moments) -> dict[str, Floats]:
        slopes = self._slopes(statistics, np.zeros(1))
        noise = self._noise(statistics, self.intercepts, self.coefficients)
        return {
            "intercepts": slopes[:, :, 0],
            "coefficients": slopes[:, :, 1:],
            "covariances": covariance_gradient(noise, self.covariances),
        }

    def updated(self, statistics: Moments, restrictions: Restrictions) -> Self:
        coupled = self.shared or {*restrictions.locks, *restrictions.priors} & set(_NAMES)
        solve = self._generalised_least_squares if coupled else self._least_squares
        intercepts, coefficients = solve(statistics, restrictions)
        noise = self._noise(statistics, intercepts, coefficients)
        floor = self._floor(restrictions)
        group = len(intercepts) // restrictions.models if self.tied else 1
        covariances = likeliest_covariances(
            noise, self.covariances, floor, restrictions, group, self.spherical
        )
        arrays = Estimate(intercepts), Estimate(coefficients), Estimate(covariances)
        return type(self)(*arrays, self.lags, self.tied, self.spherical, self.shared, self.typical)

    def _least_squares(self, statistics: Moments, _: Restrictions) -> tuple[Floats, Floats]:
        """Each state by itself, as a step from the old values, which stay if the data is silent."""
        count = self.coefficients.shape[2]
        products = self._contrasts(self.coefficients) @ statistics.scatter[:, :, :count]
        steps = solve_normal_equations(statistics.scatter[:, :count, :count], products.mT)
        coefficients = for_kernel(self.coefficients + steps.mT)
        intercepts = np.einsum("kdp,kp->kd", self._contrasts(coefficients), statistics.means)
        return np.where(statistics.seen[:, :1] > 0, intercepts, self.intercepts), coefficients

    def _generalised_least_squares(
        self, statistics: Moments, restrictions: Restrictions
    ) -> tuple[Floats, Floats]:
        """All of a model's states together, each weighted by its old covariance.

        The regressors are centred, or a large offset would leave the equations singular.
        """
        rows, size, count = self.coefficients.shape
        centres = np.array(self.typical[0])
        means = np.column_stack([np.ones(rows), statistics.means[:, :count] - centres])
        squares = statistics.seen[:, :1, None] * means[:, :, None] * means[:, None]
        squares[:, 1:, 1:] += statistics.scatter[:, :count, :count]
        precisions = times_precision(np.eye(size) + np.zeros((rows, 1, 1)), self.covariances)
        cells = size * (1 + count)
        blocks = np.einsum("kde,kpq->kdpeq", precisions, squares).reshape(rows, cells, cells)
        linear = Coefficients(self.intercepts, self.coefficients, centres, _NAMES)
        slopes = self._slopes(statistics, centres).reshape(rows, cells)
        quadratic = linear.quadratic(slopes, blocks, means)
        sharing = Sharing(self.shared, rows // restrictions.models)
        intercepts, slopes = linear.step(quadratic, restrictions, None, sharing, is_exact=True)
        return self.intercepts + intercepts, self.coefficients + slopes

    def _floor(self, restrictions: Restrictions) -> Floats:
        floor = floor_for(restrictions, full=True)[-self.intercepts.shape[1] :]
        return floor.min(keepdims=True) if self.spherical else floor

    def headroom(self, restrictions: Restrictions) -> Floats:
        return headroom(self.covariances, self._floor(restrictions))

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        """The observed numbers, and what one regression for all the states leaves of them."""
        count = self.coefficients.shape[2]
        rows = np.isfinite(values).all(axis=1)
        centred = values - values[rows].mean(axis=0)
        products = np.einsum("tp,tq->pq", centred[rows, :count], centred[rows])
        slopes = solve_normal_equations(products[:, :count], products[:, count:])
        return np.hstack([values[:, count:], centred[:, count:] - centred[:, :count] @ slopes])

    def means_given(self, regressors: Floats) -> Floats:
        """T x K x D, from T x P."""
        return np.asarray(self.intercepts + np.einsum("kdp,tp->tkd", self.coefficients, regressors))

    def expectations(self) -> Floats:
        return np.asarray(self.intercepts + self.coefficients @ self.typical[0])

    def expected_statistics(self, visits: Floats) -> Moments:
        states, size, count = self.coefficients.shape
        centre, spread = np.array(self.typical)
        identities = np.tile(np.eye(count), (states, 1, 1))
        effects = np.concatenate([identities, self.coefficients], axis=1)
        scatter = effects * spread**2 @ effects.mT
        roots = factors(self.covariances).roots
        scatter[:, count:, count:] += roots @ roots.mT
        means = np.hstack([np.tile(centre, (states, 1)), self.expectations()])
        seen = visits[:, None].repeat(count + size, axis=1)
        return Moments(seen, means, scatter * visits[:, None, None])

    def draw_sequences(self, path: Batch, covariates: Floats, rng: np.random.Generator) -> Array:
        """Each sequence sets out from the typical values."""
        states = for_kernel(path.values, np.int64)
        space = self.observation_space
        lagged = self.lags * space.size
        series = Gaussian(self.intercepts, self.covariances).draw(states, rng)
        slopes = self.coefficients[states, :, lagged:]
        series += np.einsum("tdp,tp->td", slopes, covariates[:, : space.covariates])
        before = np.array(self.typical[0][:lagged]).reshape(self.lags, space.size)
        for begin, end in pairwise(path.offsets.tolist()) if self.lags else ():
            add_lags = autoregress.sized(lagged * (end - begin))
            add_lags(series[begin:end], before, states[begin:end], self.coefficients)
        return series

    def cdf(self, values: Array) -> Floats:
        return np.asarray(np.exp(self.log_tails(values)[0]))

    def log_tails(self, values: Array) -> Floats:
        count = self.coefficients.shape[2]
        gaps = values[:, None, count:] - self.means_given(values[:, :count])
        return normal_log_tails(gaps, self.covariances)
