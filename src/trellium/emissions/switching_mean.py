"""Hamilton's (1989) autoregression, whose lags are deviations from their own states' means."""

from collections.abc import Iterable
from copy import copy
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, for_kernel, ratio, solve_normal_equations
from trellium.data.batch import Batch
from trellium.emissions.covariances import times_precision
from trellium.emissions.moments import Moments
from trellium.emissions.regression import Regression
from trellium.errors import TrelliumError, check_limit
from trellium.families.parameters import Estimate, Real
from trellium.families.priors import NormalPrior
from trellium.families.restrictions import Restrictions

_MOST_HISTORIES = 1 << 13


@cache
def histories(states: int, lags: int) -> Ints:
    """Every run of so many states, one to a row, from the present back."""
    check_limit(states ** min(lags + 1, 64), _MOST_HISTORIES, "histories of states")
    numbers = np.arange(states ** (lags + 1))[:, None]
    return np.asarray(numbers // states ** np.arange(lags, -1, -1) % states)


def steady(states: int, lags: int) -> Ints:
    """For each state, the number of the history that is in it throughout."""
    return np.arange(states) * sum(states**power for power in range(lags + 1))


class SwitchingMean(Regression):
    """A `Regression` on lags alone, in which the mean jumps at once when the state changes.

    means: K x D. An observation less its state's mean is regressed on the same for those before.
    coefficients, covariances, lags, tied, spherical, shared, typical: as for `Regression`.
    states: K, for the rows of several models side by side.

    So a density depends on the last `lags` + 1 states, and a model runs on a graph of those
    histories. The hooks of a `Regression` speak of states that have lasted so long.
    """

    means = Real("K x D")
    heeds_constraints = True

    def __init__(
        self,
        means: ArrayLike,
        coefficients: ArrayLike,
        covariances: ArrayLike,
        lags: int = 1,
        tied: bool = False,
        spherical: bool = False,
        shared: Iterable[int] = (),
        typical: Iterable[Iterable[float]] | None = None,
        states: int | None = None,
    ) -> None:
        self.means = means
        intercepts = np.empty(self.means.shape)
        given = coefficients, covariances, lags, tied, spherical, shared, typical
        super().__init__(Estimate(intercepts.view()), *given)
        self.states = int(states or len(self.means))
        if not lags or self.observation_space.covariates or len(self.means) % self.states:
            raise TrelliumError("a switching mean needs lags, and can have no covariates")
        self._histories = histories(self.states, self.lags)
        lagged = np.tile(self.means, self.lags)
        intercepts[:] = self.means - np.einsum("kdp,kp->kd", self.coefficients, lagged)

    def linear_terms(self) -> None:  # type: ignore[override]
        return None

    @cached_property
    def _rows(self) -> Ints:
        """Each model's histories in turn, as rows of the parameters."""
        firsts = np.arange(0, len(self.means), self.states)[:, None, None]
        return np.asarray(firsts + self._histories).reshape(-1, self.lags + 1)

    def _centres(self, means: Floats) -> Floats:
        """For each history, the `means` of a row's lags and of its observation."""
        return means[np.roll(self._rows, -1, axis=1)].reshape(len(self._rows), -1)

    def _regression(self, intercepts: Floats, rows: Ints | slice, typical: ArrayLike) -> Regression:
        arrays = intercepts, self.coefficients[rows], self.covariances[rows]
        options = self.lags, self.tied, self.spherical, self.shared, typical
        return Regression(*map(Estimate, arrays), *options)  # type: ignore[arg-type, call-arg]

    @cached_property
    def by_history(self) -> Regression:
        """The same emissions as a regression with a row for each history, and not each state."""
        now = self._rows[:, 0]
        contrasts = self._contrasts(self.coefficients)[now]
        intercepts = np.einsum("hdp,hp->hd", contrasts, self._centres(self.means))
        return self._regression(for_kernel(intercepts), now, self.typical)

    def _as_steady(self, moments: Moments) -> Moments:
        models = len(self.means) // self.states
        firsts = np.arange(models)[:, None] * len(self._histories)
        rows = (firsts + steady(self.states, self.lags)).ravel()
        parts = moments.seen, moments.means, moments.scatter
        wide = [np.zeros((len(self._rows), *own.shape[1:])) for own in parts]
        for whole, own in zip(wide, parts, strict=True):
            whole[rows] = own
        return Moments(*wide)

    def statistics(self, values: Array, weights: Floats) -> Moments:
        """The statistics of `by_history`, as `updated` and `gradient` take them."""
        return self._as_steady(super().statistics(values, weights))

    def expected_statistics(self, visits: Floats) -> Moments:
        return self._as_steady(super().expected_statistics(visits))

    @property
    def _through_zero(self) -> Regression:
        """The regression of the deviations from the means."""
        typical = [0.0] * len(self.typical[0]), self.typical[1]
        return self._regression(np.zeros(self.means.shape), slice(None), typical)

    def _deviations(self, statistics: Moments, means: Floats) -> Moments:
        """By state, the moments of each row less its `means`."""
        states = len(means)
        seen = statistics.seen.reshape(states, -1, statistics.seen.shape[1])
        gaps = (statistics.means - self._centres(means)).reshape(seen.shape)
        totals = seen.sum(axis=1)
        centre = ratio((seen * gaps).sum(axis=1), totals)
        gaps = gaps - centre[:, None]
        scatter = statistics.scatter.reshape(*seen.shape, -1).sum(axis=1) + (seen * gaps).mT @ gaps
        return Moments(totals, centre, scatter)

    def _normal_equations(self, statistics: Moments) -> tuple[Floats, Floats]:
        """For each model, the curvature and the slope of the likelihood by its K x D means."""
        now = self._rows[:, 0]
        size = self.means.shape[1]
        contrasts = self._contrasts(self.coefficients)[now]
        noise = contrasts @ (statistics.means - self._centres(self.means))[:, :, None]
        owners = np.eye(self.states)[np.roll(self._rows, -1, axis=1) % self.states]
        by_lag = contrasts.reshape(len(now), size, -1, size)
        design = np.einsum("hdle,hlk->hdke", by_lag, owners).reshape(len(now), size, -1)
        weighted = times_precision(design, self.covariances[now]) * statistics.seen[:, :1, None]
        shape = len(self.means) // self.states, len(self._histories) * size, -1
        weighted = weighted.reshape(shape).mT
        return weighted @ design.reshape(shape), weighted @ noise.reshape(shape)

    def gradient(self, statistics: Moments) -> dict[str, Floats]:
        slopes = self._through_zero.gradient(self._deviations(statistics, self.means))
        del slopes["intercepts"]
        return slopes | {"means": self._normal_equations(statistics)[1].reshape(self.means.shape)}

    def updated(self, statistics: Moments, restrictions: Restrictions) -> Self:
        """The means given the rest, and then the rest given the means."""
        curvatures, slopes = self._normal_equations(statistics)
        if isinstance(prior := restrictions.priors.get("means"), NormalPrior):
            precisions = np.reshape(prior.deviation**-2, slopes.shape)
            curvatures = curvatures + precisions * np.eye(slopes.shape[1])
            slopes = slopes + prior.gradient(self.means).reshape(slopes.shape)
        free = ~restrictions.locked("means", self.means).reshape(slopes.shape)
        steps = solve_normal_equations(curvatures * free * free.mT, slopes * free)
        means = self.means + steps.reshape(self.means.shape)
        held = copy(restrictions)
        held.locks = {**restrictions.locks, "intercepts": np.ones(means.shape, np.bool_)}
        new = self._through_zero.updated(self._deviations(statistics, means), held)
        arrays = {"means": means, "coefficients": new.coefficients, "covariances": new.covariances}
        return self.replace(**{name: Estimate(values) for name, values in arrays.items()})

    def draw_sequences(self, path: Batch, covariates: Floats, rng: np.random.Generator) -> Array:
        """The deviations are an autoregression of their own, which sets out from zero."""
        return np.asarray(
            self.means[path.values] + self._through_zero.draw_sequences(path, covariates, rng)
        )
