"""Generalised linear emissions of numbers, whose columns are independent given the state."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.emissions.glm.base import LinearEmissions
from trellium.emissions.space import has_gaps
from trellium.families.linear import Quadratic
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import Bundle

_FURTHEST = 200.0  # of a predictor from 0, so that its exponential and that one's square are finite


class Column(NamedTuple):
    """One observed column at T rows, as a distribution's formulas take it."""

    values: Floats  # T
    exposures: Floats  # T, or one for all: the trials or the exposure, and otherwise 1
    predictors: Floats  # K x T
    own: slice  # its place in a parameter of K x D, which this cuts down to K x 1


class GeneralisedLinear(LinearEmissions):
    """Each state emits D independent values. A link of each one's mean is linear in P regressors.

    intercepts: K x D, or just K where D is 1.
    coefficients: K x D x P, or None if P is 0. The regressors are as for `Regression`.
    lags, shared: likewise.
    typical: the mean of each regressor, and then that of any column of trials or exposures.

    The hooks get rows of the lags, the covariates, any such column, and then the D values.
    """

    @abstractmethod
    def _logs(self, column: Column) -> Floats:
        """K x T log-densities."""

    @abstractmethod
    def _derivatives(self, column: Column, weights: Floats) -> tuple[Floats, Floats, Floats | None]:
        """The first derivative of the weighted `_logs` by the predictors, and minus the second.

        The third result is any N x K sums that its other parameters need.
        """

    @abstractmethod
    def _means(self, column: Column) -> Floats:
        """K x T expected values."""

    @abstractmethod
    def _tails(self, column: Column, upper: bool) -> Floats:
        """K x T: the chance of at most each value, or of more."""

    @abstractmethod
    def _draws(self, column: Column, states: Ints, rng: np.random.Generator) -> Array:
        """T values, from the T predictors of these `states`."""

    @abstractmethod
    def _linked(self, values: Floats, exposures: Floats) -> Floats:
        """Roughly the predictor that each value suggests by itself."""

    @property
    def _constant_exposure(self) -> float:
        return 1.0

    def _columns(self, rows: Floats, terms: Floats) -> Iterator[tuple[Column, Bools | None]]:
        """Each column, with a valid number in any gap; and which rows have one, if not all do."""
        size = self._size
        exposures = np.array([self._constant_exposure])
        if self.is_exposed:
            exposures = rows[:, -size - 1].copy()
        centred = self._linear.centred.reshape(-1, size, terms.shape[1])
        for index in range(size):
            values = rows[:, index - size].copy()
            present = None
            if size > 1 and has_gaps(values):
                present = ~np.isnan(values)
                values = np.where(present, values, np.minimum(exposures, 1).round())
            predictors = centred[:, index] @ terms.T
            if not self._step_is_exact:
                predictors.clip(-_FURTHEST, _FURTHEST, out=predictors)
            yield Column(values, exposures, predictors, slice(index, index + 1)), present

    def _each_column(self, rows: Floats) -> list[Column]:
        return [column for column, _ in self._columns(rows, self._terms(rows))]

    def _given(self, regressors: Floats) -> list[Column]:
        return self._each_column(np.hstack([regressors, np.zeros((len(regressors), self._size))]))

    def log_density(self, values: Array) -> Floats:
        total = None
        for column, present in self._columns(values, self._terms(values)):
            logs = self._logs(column)
            logs = logs if present is None else np.where(present, logs, 0.0)
            total = logs if total is None else total + logs
        assert total is not None
        return total.T

    def statistics(self, values: Array, weights: Floats) -> Bundle:
        """The quadratic in the coefficients, and any sums for the other parameters."""
        terms = self._terms(values)
        weights = np.ascontiguousarray(weights.T)
        found = [
            self._derivatives(column, weights if present is None else weights * present)
            for column, present in self._columns(values, terms)
        ]
        firsts, seconds, sums = zip(*found, strict=True)
        quadratic = self._quadratic(firsts, seconds, terms)
        return Bundle([quadratic] if sums[0] is None else [quadratic, np.stack(sums, axis=2)])

    def _quadratic(
        self, firsts: Sequence[Floats], seconds: Sequence[Floats], terms: Floats
    ) -> Quadratic:
        width = terms.shape[1]
        slopes = np.concatenate([own @ terms for own in firsts], axis=1)
        curvatures = np.concatenate([_weighted_squares(own, terms) for own in seconds], axis=1)
        shape = -1, width, width
        return self._linear.quadratic(slopes.reshape(-1, width), curvatures.reshape(shape), terms)

    def _linked_values(self, rows: Floats) -> Floats:
        size = self._size
        exposures = rows[:, [-size - 1]] if self.is_exposed else np.array([self._constant_exposure])
        return self._linked(rows[:, -size:], exposures)

    def _first_guess(self, rows: Floats, weights: Floats, restrictions: Restrictions) -> Self:
        """By least squares on the linked values."""
        weights = weights.T
        terms = self._terms(rows)
        centred = self._linear.centred.reshape(len(weights), self._size, -1)
        linked = self._linked_values(rows).T
        seconds = [weights * ~np.isnan(own) for own in linked]
        each = zip(seconds, np.nan_to_num(linked), centred.swapaxes(0, 1), strict=True)
        squares = self._quadratic([w * (own - c @ terms.T) for w, own, c in each], seconds, terms)
        return self._with(**self._stepped(squares, restrictions, is_exact=True))

    def means_given(self, regressors: Floats) -> Floats:
        return np.stack([self._means(column).T for column in self._given(regressors)], axis=2)

    def cdf(self, values: Array) -> Floats:
        return np.stack([self._tails(own, False).T for own in self._each_column(values)], axis=2)

    def survival(self, values: Array) -> Floats:
        return np.stack([self._tails(own, True).T for own in self._each_column(values)], axis=2)

    def draw_given(self, regressors: Floats, states: Ints, rng: np.random.Generator) -> Array:
        cells = states, np.arange(len(states))
        each = (own._replace(predictors=own.predictors[cells]) for own in self._given(regressors))
        return np.column_stack([self._draws(own, states, rng) for own in each])


def _weighted_squares(weights: Floats, terms: Floats) -> Floats:
    """K x WW: the sums of the products of T x W `terms`, under each row of `weights`."""
    width = terms.shape[1]
    if width <= len(weights):
        return np.asarray(weights @ (terms.T[:, None] * terms.T).reshape(width * width, -1).T)
    return np.asarray((weights[:, None] * terms.T) @ terms).reshape(len(weights), -1)
