"""Regressions for positive amounts, and for measurements with heavy tails."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, log, ratio
from trellium.data.batch import Batch
from trellium.emissions import gamma, student
from trellium.emissions.floor import floor_for
from trellium.emissions.gamma import Gamma
from trellium.emissions.glm.columns import Column, GeneralisedLinear
from trellium.emissions.student import StudentT
from trellium.families.parameters import Fraction, Positive
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import Bundle


class GammaRegression(GeneralisedLinear):
    """Amounts whose means are log-linear, with `shapes` and any `zeros` as in `Gamma`.

    A lag counts as the amount's logarithm or, with zeros, as that of 1 more.
    """

    shapes = Positive("K x D")
    zeros = Fraction("K x D", optional=True)
    link = "log"

    def __init__(
        self,
        intercepts: ArrayLike,
        coefficients: ArrayLike | None,
        shapes: ArrayLike,
        zeros: ArrayLike | None = None,
        lags: int = 0,
        shared: Iterable[int] = (),
        typical: Iterable[float] | None = None,
    ) -> None:
        self._take_predictor(intercepts, coefficients, lags, shared, typical)
        self.shapes = shapes
        self.zeros = zeros

    @classmethod
    def _blank(cls, states: int, values: Floats, options: Mapping[str, Any]) -> dict[str, Any]:
        zeros = Gamma.template(states, values).zeros
        return super()._blank(states, values, options) | {"zeros": zeros}

    @property
    def _relative(self) -> Gamma:
        """The distribution of an amount over its mean."""
        return Gamma(np.ones(self.shapes.shape), self.shapes, self.zeros)

    @property
    def _zeros(self) -> Floats:
        return np.zeros(self.shapes.shape) if self.zeros is None else self.zeros

    def ties(self) -> Mapping[str, Ints]:
        return {**super().ties(), **self._relative.ties()}

    def check(self, batch: Batch) -> None:
        self._relative.check(Batch(batch.values[:, : self._size], batch.offsets))

    def _as_regressors(self, past: Floats) -> Floats:
        return np.log(past) if self.zeros is None else np.log1p(past)

    def _typical_past(self) -> Floats:
        return np.exp(super()._typical_past()) - (self.zeros is not None)

    def _linked(self, values: Floats, exposures: Floats) -> Floats:
        return np.log(np.where(values > 0, values, np.nan))

    def _means(self, column: Column) -> Floats:
        return np.asarray(np.exp(column.predictors) * (1 - self._zeros[:, column.own]))

    def _logs(self, column: Column) -> Floats:
        from scipy.special import gammaln

        shapes = self.shapes[:, column.own]
        zeros = self._zeros[:, column.own]
        logs = np.log(column.values + (column.values == 0))
        relative = logs - column.predictors
        peaks = shapes * np.log(shapes) - gammaln(shapes) + log(1 - zeros)
        densities = shapes * (relative - np.exp(relative)) + peaks - logs
        return np.where(column.values > 0, densities, log(zeros))

    def _derivatives(self, column: Column, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The two derivatives, and the statistics that `Gamma` would keep of amounts over means."""
        are_zero = column.values == 0
        logs = np.log(column.values + are_zero) - column.predictors
        positive = weights * ~are_zero
        amounts = positive * np.exp(logs)
        sums = amounts.sum(1), (positive * logs).sum(1), positive.sum(1), weights @ are_zero
        shapes = self.shapes[:, column.own]
        return shapes * (amounts - positive), shapes * amounts, np.array(sums)

    def _other_gradients(self, sums: Floats) -> dict[str, Floats]:
        found = self._relative.gradient(sums)
        return {name: found[name] for name in ("shapes", "zeros")}

    def _largest_shapes(self, restrictions: Restrictions) -> Floats:
        """Where the variance at the typical regressors is on its floor."""
        means = np.exp(self._linear.centred[:, 0, 0].clip(-200, 200)).reshape(self.shapes.shape)
        floor = floor_for(restrictions)[-self._size :]
        return np.asarray(np.minimum(means**2 / floor, gamma.LARGEST_SHAPE))

    def headroom(self, restrictions: Restrictions) -> Floats:
        return np.asarray((self._largest_shapes(restrictions) / self.shapes).min(axis=1))

    def updated(self, statistics: Bundle, restrictions: Restrictions) -> Self:
        """The shapes at the old means, and then a step of the means at the new shapes."""
        quadratic, (amounts, logs, positive, nothing) = statistics
        shapes = gamma.likeliest_shapes(ratio(amounts - logs, positive, 2.0) - 1)
        shapes = np.minimum(shapes, np.maximum(self._largest_shapes(restrictions), self.shapes))
        shapes = restrictions.keep("shapes", np.where(positive > 0, shapes, np.nan), self.shapes)
        new = self._stepped(quadratic.scaled(shapes / self.shapes), restrictions)
        if self.zeros is not None:
            # One that the rows of a start lack must stay possible.
            nothing = np.maximum(nothing, 1e-300)
            new["zeros"] = restrictions.fractions("zeros", nothing, nothing + positive, self.zeros)
        return self._with(**new, shapes=shapes)

    def _tails(self, column: Column, upper: bool) -> Floats:
        own = self.shapes[:, column.own], self._zeros[:, column.own]
        return gamma.tails(column.values, np.exp(column.predictors), *own, upper)

    def _draws(self, column: Column, states: Ints, rng: np.random.Generator) -> Array:
        relative = self._relative.draw(states, rng)[:, column.own.start]
        amounts = (relative * np.exp(column.predictors)).clip(1e-300)
        return np.asarray(amounts * (relative > 0))


class StudentTRegression(GeneralisedLinear):
    """Numbers whose centres are linear, with `scales` and `freedoms` as in `StudentT`."""

    scales = Positive("K x D")
    freedoms = Positive("K x D", most=student.MOST_FREEDOM)
    link = "identity"
    _step_is_exact = True

    def __init__(
        self,
        intercepts: ArrayLike,
        coefficients: ArrayLike | None,
        scales: ArrayLike,
        freedoms: ArrayLike,
        lags: int = 0,
        shared: Iterable[int] = (),
        typical: Iterable[float] | None = None,
    ) -> None:
        self._take_predictor(intercepts, coefficients, lags, shared, typical)
        self.scales = scales
        self.freedoms = freedoms

    @classmethod
    def _blank(cls, states: int, values: Floats, options: Mapping[str, Any]) -> dict[str, Any]:
        arrays = StudentT.template(states, values).parameters()
        return {"intercepts": arrays.pop("means"), "coefficients": None, **arrays}

    def _linked(self, values: Floats, exposures: Floats) -> Floats:
        return values

    def _means(self, column: Column) -> Floats:
        return column.predictors

    def _scores(self, column: Column) -> Floats:
        return np.asarray((column.values - column.predictors) / self.scales[:, column.own])

    def _logs(self, column: Column) -> Floats:
        freedoms = self.freedoms[:, column.own]
        logs = np.log1p(self._scores(column) ** 2 / freedoms) * (-(freedoms + 1) / 2)
        return np.asarray(logs + student.log_peaks(self.scales[:, column.own], freedoms))

    def _derivatives(self, column: Column, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Given the hidden precisions, as in `StudentT`, which makes the step least squares."""
        scales = self.scales[:, column.own]
        freedoms = self.freedoms[:, column.own]
        scores = self._scores(column)
        excess = 1 + scores**2 / freedoms
        precisions = weights * (1 + 1 / freedoms) / excess
        visits = weights.sum(axis=1)
        logs = visits * student.log_precision_peaks(freedoms[:, 0])
        logs -= (weights * np.log(excess)).sum(axis=1)
        scatter = (precisions * scores**2).sum(axis=1) * scales[:, 0] ** 2
        sums = np.array([scatter, precisions.sum(axis=1), visits, logs])
        return precisions * scores / scales, precisions / scales**2, sums

    def _other_gradients(self, sums: Floats) -> dict[str, Floats]:
        return student.spread_gradients(self, *sums)

    def updated(self, statistics: Bundle, restrictions: Restrictions) -> Self:
        """The spreads about the old centres, and then the centres."""
        quadratic, (scatter, precisions, visits, logs) = statistics
        floor = floor_for(restrictions)[-self._size :]
        scales, freedoms = student.better_spreads(
            self, scatter, precisions, visits, logs, floor, restrictions
        )
        new = self._stepped(quadratic.scaled((self.scales / scales) ** 2), restrictions, True)
        return self._with(**new, scales=scales, freedoms=freedoms)

    def headroom(self, restrictions: Restrictions) -> Floats:
        return np.asarray((self.scales**2 / floor_for(restrictions)[-self._size :]).min(axis=1))

    def _tails(self, column: Column, upper: bool) -> Floats:
        from scipy.special import stdtr

        scores = self._scores(column)
        return np.asarray(stdtr(self.freedoms[:, column.own], -scores if upper else scores))

    def _draws(self, column: Column, states: Ints, rng: np.random.Generator) -> Array:
        cells = states, column.own.start
        noise = self.scales[cells] * rng.standard_t(self.freedoms[cells])
        return np.asarray(column.predictors + noise)
