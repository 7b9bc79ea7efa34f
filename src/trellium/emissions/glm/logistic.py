"""Regressions for yes or no, and for the successes among some trials, through the logit."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints
from trellium.data.batch import Batch
from trellium.emissions import binomial
from trellium.emissions.binomial import LARGEST_CONCENTRATION
from trellium.emissions.glm.columns import Column, GeneralisedLinear
from trellium.emissions.glm.dispersion import NEARBY, Overdispersed, dispersion_sums
from trellium.emissions.space import ObservationSpace, refuse_values
from trellium.families.parameters import Positive


def _chances(predictors: Floats) -> tuple[Floats, Floats]:
    """Of a success and of a failure, each with all its digits."""
    odds = np.exp(predictors)
    failures = 1 / (1 + odds)
    return np.multiply(odds, failures, out=odds), failures


class _OfTrials(GeneralisedLinear):
    link = "logit"
    is_discrete = True
    trials: int | None

    def _take_trials(self, trials: int | None) -> None:
        self.trials = binomial.checked_trials(trials)
        self.is_exposed = trials is None

    @property
    def _constant_exposure(self) -> float:
        return float(self.trials or 0)

    @cached_property
    def observation_space(self) -> ObservationSpace:
        space = super().observation_space
        trials = dict.fromkeys(range(space.size), space.covariates - 1) if self.is_exposed else {}
        return space._replace(trials=trials)

    def check(self, batch: Batch) -> None:
        binomial.check_successes(batch, self.trials, self._size)

    def _as_regressors(self, past: Floats) -> Floats:
        return past / (self.trials or 1)

    def _typical_past(self) -> Floats:
        return super()._typical_past() * (self.trials or 1)

    def typical_regressors(self) -> Floats:
        row = super().typical_regressors()
        if self.is_exposed:
            row[-1] = max(round(row[-1]), 1)
        return row

    def _linked(self, values: Floats, exposures: Floats) -> Floats:
        return np.log((values + 0.5) / (np.maximum(exposures - values, 0) + 0.5))

    def _means(self, column: Column) -> Floats:
        return _chances(column.predictors)[0] * column.exposures

    def _logs(self, column: Column) -> Floats:
        logs = np.exp(column.predictors)
        np.log1p(logs, out=logs)
        if self.trials != 1:
            logs *= column.exposures
            logs -= binomial.log_choices(column.values, column.exposures)
        return np.subtract(column.predictors * column.values, logs, out=logs)

    def _derivatives(self, column: Column, weights: Floats) -> tuple[Floats, Floats, Floats | None]:
        expected, failures = _chances(column.predictors)
        expected *= weights if self.trials == 1 else weights * column.exposures
        return weights * column.values - expected, np.multiply(expected, failures, failures), None

    def _tails(self, column: Column, upper: bool) -> Floats:
        chances = _chances(column.predictors)[0]
        return binomial.tails(column.values, column.exposures, chances, None, upper)

    def _draws(self, column: Column, states: Ints, rng: np.random.Generator) -> Array:
        return binomial.drawn(column.exposures, _chances(column.predictors)[0], None, rng)


class BernoulliRegression(_OfTrials):
    """Values of 0 or 1, by logistic regression in each state: the GLM-HMM of choices.

    intercepts, coefficients, lags, shared, typical: as for `GeneralisedLinear`.

    >>> BernoulliRegression([0.0, 1.0], [[[4.0]], [[0.5]]]).expectations().round(2).tolist()
    [[0.5], [0.73]]
    """

    trials = 1
    _has_few_values = True

    def __init__(
        self,
        intercepts: ArrayLike,
        coefficients: ArrayLike | None = None,
        lags: int = 0,
        shared: Iterable[int] = (),
        typical: Iterable[float] | None = None,
    ) -> None:
        self._take_predictor(intercepts, coefficients, lags, shared, typical)

    def check(self, batch: Batch) -> None:
        values = batch.values[:, : self._size]
        refuse_values(batch, abs(values * (1 - values)) > 0, "is neither 0 nor 1")

    def outcomes(self) -> int | None:
        return 2 if self._size == 1 else None


class BinomialRegression(_OfTrials):
    """Logistic regression for the successes in so many `trials`, which are as for `Binomial`.

    A lag counts as the share of its row's trials that succeeded.
    """

    def __init__(
        self,
        intercepts: ArrayLike,
        coefficients: ArrayLike | None = None,
        lags: int = 0,
        shared: Iterable[int] = (),
        typical: Iterable[float] | None = None,
        trials: int | None = None,
    ) -> None:
        self._take_trials(trials)
        self._take_predictor(intercepts, coefficients, lags, shared, typical)


class BetaBinomialRegression(_OfTrials, Overdispersed):
    """A `BinomialRegression` that varies more, by K x D `concentrations` as in `BetaBinomial`."""

    concentrations = Positive("K x D", most=LARGEST_CONCENTRATION)
    _dispersion = "concentrations"

    def __init__(
        self,
        intercepts: ArrayLike,
        coefficients: ArrayLike | None,
        concentrations: ArrayLike,
        lags: int = 0,
        shared: Iterable[int] = (),
        typical: Iterable[float] | None = None,
        trials: int | None = None,
    ) -> None:
        self._take_trials(trials)
        self._take_predictor(intercepts, coefficients, lags, shared, typical)
        self.concentrations = concentrations

    def _logs(self, column: Column) -> Floats:
        own = self.concentrations[:, column.own]
        a, b = (own * chances for chances in _chances(column.predictors))
        return binomial.beta_log_masses(column.values, column.exposures, a, b)

    def _derivatives(self, column: Column, weights: Floats) -> tuple[Floats, Floats, Floats]:
        own = self.concentrations[:, column.own]
        hits = column.values
        misses = np.maximum(column.exposures - hits, 0)
        chances, others = _chances(column.predictors)
        up = binomial.rising_slopes(own * chances * NEARBY, hits)
        down = binomial.rising_slopes(own * others * NEARBY, misses)
        whole = binomial.rising_slopes(own * NEARBY, hits + misses)
        slopes = ((chances * up + others * down - whole) * weights).sum(axis=2)
        # The part of the curvature that is never negative, whose mean is Fisher's information
        bend = (up[0] - up[1]) * others + (down[0] - down[1]) * chances
        spread = weights * own * chances * others
        seconds = spread * bend.clip(0) * (NEARBY[1] / (NEARBY[1] - 1))
        return spread * (up[0] - down[0]), seconds, dispersion_sums(slopes, own)

    def _tails(self, column: Column, upper: bool) -> Floats:
        chances = _chances(column.predictors)[0]
        return binomial.tails(*column[:2], chances, self.concentrations[:, column.own], upper)

    def _draws(self, column: Column, states: Ints, rng: np.random.Generator) -> Array:
        own = self.concentrations[states, column.own.start]
        return binomial.drawn(column.exposures, _chances(column.predictors)[0], own, rng)
