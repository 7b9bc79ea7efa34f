"""Forecasts of a Gaussian regression, which is linear in its lags given a path of states."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.emissions import Regression
from trellium.emissions.gaussian import factors
from trellium.model.lagged_forecasts import ChainAhead, Source

_MOST_PATHS = 4096


class Dynamics:
    """A regression as a linear step from one window of the latest observations to the next."""

    def __init__(self, emissions: Regression, source: Source) -> None:
        source.check_lags()
        states, size, _ = emissions.coefficients.shape
        lagged = len(source.lags)
        self._emissions = emissions
        self._covariates = source.covariates
        self._slopes = emissions.coefficients[:, :, lagged:]
        self._size = size
        self._window = source.lags if lagged else np.zeros(size)
        self._steps = np.tile(np.eye(len(self._window), k=-size), (states, 1, 1))
        self._steps[:, :size, :lagged] = emissions.coefficients[:, :, :lagged]
        self._noise = np.zeros(self._steps.shape)
        roots = factors(emissions.covariances).roots
        self._noise[:, :size, :size] = roots @ roots.mT

    def _shifts(self, covariates: Floats) -> Floats:
        """What each state adds to the window, at one step's `covariates`."""
        shifts = np.zeros(self._noise.shape[:2])
        shifts[:, : self._size] = self._emissions.intercepts + self._slopes @ covariates
        return shifts

    def means(self, chain: ChainAhead) -> Floats:
        """steps x D: the expected observations, exactly."""
        means = []
        shares = chain.shares
        moments = shares[:, None] * self._window  # E[the window, where the state is k]
        for matrix, covariates in zip(chain.matrices, self._covariates, strict=True):
            shares = shares @ matrix * chain.emits
            moments = matrix.T @ moments * chain.emits[:, None]
            moments = np.einsum("kab,kb->ka", self._steps[chain.rows], moments)
            moments = moments + shares[:, None] * self._shifts(covariates)[chain.rows]
            moments /= shares.sum()
            shares = shares / shares.sum()
            means.append(moments[:, : self._size].sum(axis=0))
        return np.array(means)

    def cdfs(self, chain: ChainAhead) -> Iterator[Callable[[Floats], Floats]]:
        """Each step's distribution function: a mixture, with a Gaussian for each path of states."""
        rng = np.random.default_rng(0)
        weights = chain.shares
        states = np.arange(len(weights))
        means = np.tile(self._window, (len(weights), 1))
        spreads = np.zeros((*means.shape, means.shape[1]))
        ahead = zip(chain.matrices, self._covariates, strict=True)
        for step, (matrix, covariates) in enumerate(ahead):
            chances = matrix[states]
            if step == 0 or not self._emissions.lags:  # the paths so far have left no trace
                chances = weights[None] @ chances
                weights = np.ones(1)
            parents, states = chances.nonzero()
            onward = weights[parents] * chances[parents, states] * chain.emits[states]
            chosen, weights = _thinned(onward / onward.sum(), rng)
            parents = parents[chosen]
            states = states[chosen]
            rows = chain.rows[states]
            steps = self._steps[rows]
            means = np.einsum("nab,nb->na", steps, means[parents]) + self._shifts(covariates)[rows]
            spreads = steps @ spreads[parents] @ steps.mT + self._noise[rows]
            deviations = np.sqrt(spreads.diagonal(0, 1, 2)[:, : self._size])
            yield partial(_normal_mixture, weights, means[:, : self._size], deviations)


def _thinned(weights: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Which paths to keep, with their new weights, by systematic resampling."""
    if len(weights) <= _MOST_PATHS:
        return np.arange(len(weights)), weights
    marks = (np.arange(_MOST_PATHS) + rng.random()) / _MOST_PATHS
    order = np.argsort(weights)  # so that no pattern among neighbours keeps time with the marks
    hits = order[weights[order].cumsum().searchsorted(marks).clip(max=len(weights) - 1)]
    chosen, counts = np.unique(hits, return_counts=True)
    return chosen, counts / _MOST_PATHS


def _normal_mixture(weights: Floats, means: Floats, deviations: Floats, values: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(weights @ ndtr((values[:, None] - means) / deviations))
