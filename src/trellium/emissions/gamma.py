"""Positive amounts, such as the length of an animal's step or a day's rain."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, log, ratio
from trellium.data.batch import Batch
from trellium.emissions.base import Emissions
from trellium.emissions.floor import floor_for
from trellium.emissions.moments import weighted_sums
from trellium.emissions.space import refuse_values
from trellium.families.parameters import Estimate, Fraction, Positive
from trellium.families.restrictions import Restrictions
from trellium.families.ties import labels_unless
from trellium.kernels.hmm.arithmetic import linear_logs

LARGEST_SHAPE = 1e7  # beyond this, the terms of the density would cancel


def likeliest_shapes(gaps: Floats) -> Floats:
    """Solve log(a) - digamma(a) = gap, by Minka's (2002) updates."""
    from scipy.special import digamma, zeta

    gaps = np.maximum(gaps, 0.5 / LARGEST_SHAPE)
    shapes = (3 - gaps + np.sqrt((gaps - 3) ** 2 + 24 * gaps)) / (12 * gaps)
    for _ in range(2):
        errors = np.log(shapes) - digamma(shapes) - gaps
        shapes = shapes / (1 + errors / (1 - shapes * zeta(2, shapes)))
    return np.asarray(shapes)


def tails(values: Floats, means: Floats, shapes: Floats, zeros: Floats, upper: bool) -> Floats:
    """The chance of at most each value, or of more."""
    from scipy.special import gammainc, gammaincc

    amounts = (gammaincc if upper else gammainc)(shapes, values.clip(0) * (shapes / means))
    return np.where(values < 0, float(upper), zeros * (not upper) + (1 - zeros) * amounts)


class Gamma(Emissions):
    """Each state emits D independent amounts from gamma distributions, or zeros.

    means: K x D, or just K where D is 1; of the amounts that are above 0.
    shapes: likewise. The standard deviation is the mean over the shape's square root.
    zeros: likewise; the probability of exactly 0. Training adds this where the data has zeros.
    """

    means = Positive("K x D")
    shapes = Positive("K x D")
    zeros = Fraction("K x D", optional=True)
    handles_gaps = True
    side_by_side = True
    heeds_constraints = True

    def __init__(self, means: ArrayLike, shapes: ArrayLike, zeros: ArrayLike | None = None) -> None:
        self.means = means
        self.shapes = shapes
        self.zeros = zeros

    @classmethod
    def template(cls, states: int, sample: Array, **options: object) -> Self:
        means = ratio(np.nansum(sample.clip(0), axis=0), (sample > 0).sum(axis=0) * 1.0, 1.0)
        has_zeros = (sample == 0).any(axis=0)
        zeros = [0.1 * has_zeros] * states if has_zeros.any() else None
        return super().template(states, sample, means=[means] * states, zeros=zeros, **options)

    @property
    def _zeros(self) -> Floats:
        return np.zeros(self.means.shape) if self.zeros is None else self.zeros

    def ties(self) -> Mapping[str, Ints]:
        never_zero = self._zeros.max(axis=0) == 0
        return {"zeros": labels_unless(never_zero, self.means.shape)}

    def check(self, batch: Batch) -> None:
        refuse_values(batch, batch.values < 0, "is negative, which a gamma amount cannot be")
        if self.zeros is None:
            refuse_values(batch, batch.values == 0, "needs a Gamma with `zeros`, a mass at zero")

    def _terms(self, values: Floats) -> Floats:
        """4 x D x T: the amount, its logarithm, and whether it is above 0, or is 0."""
        features = np.empty((4, *values.T.shape))
        features[0] = values.T
        features[2] = features[0] > 0
        features[3] = features[0] == 0
        np.log(features[0] + features[3], out=features[1])
        return features

    def log_density(self, values: Array) -> Floats:
        from scipy.special import gammaln

        shapes = self.shapes
        rates = self.shapes / self.means
        zeros = self._zeros
        constants = shapes * np.log(rates) - gammaln(shapes) + log(1 - zeros)
        coefficients = np.hstack([-rates, shapes - 1, constants, log(zeros)])
        return linear_logs(self._terms(values).reshape(coefficients.shape[1], -1), coefficients)

    def statistics(self, values: Array, weights: Floats) -> Floats:
        """The weighted sums of the `_terms`, 4 x K x D."""
        size = values.shape[1]
        sums = weighted_sums(self._terms(values).reshape(4 * size, -1).T, weights)[0]
        return np.asarray(sums.reshape(-1, 4, size).swapaxes(0, 1))

    def updated(self, statistics: Floats, restrictions: Restrictions) -> Self:
        amounts, logs, positive, nothing = statistics
        average = ratio(amounts, positive * (amounts > 0), self.means)
        means = restrictions.keep("means", average, self.means)
        gaps = np.log(means) - ratio(logs, positive) + average / means - 1
        # The floor on the variance, as a limit that the old shapes are within
        most = np.maximum(self.means**2 / floor_for(restrictions), self.shapes)
        shapes = np.where(amounts > 0, np.minimum(likeliest_shapes(gaps), most), self.shapes)
        shapes = restrictions.keep("shapes", shapes, self.shapes)
        zeros = None
        if self.zeros is not None:
            shares = restrictions.fractions("zeros", nothing, nothing + positive, self.zeros)
            zeros = Estimate(shares)
        return type(self)(Estimate(means), Estimate(shapes), zeros)

    def gradient(self, statistics: Floats) -> dict[str, Floats]:
        from scipy.special import digamma

        amounts, logs, positive, nothing = statistics
        means = self.means
        shapes = self.shapes
        per_amount = np.log(shapes / means) + 1 - digamma(shapes)
        return {
            "means": shapes / means * (amounts / means - positive),
            "shapes": positive * per_amount + logs - amounts / means,
            "zeros": ratio(nothing, self._zeros) - ratio(positive, 1 - self._zeros),
        }

    def headroom(self, restrictions: Restrictions) -> Floats:
        above_floor = self.means**2 / floor_for(restrictions)
        return np.asarray((np.minimum(above_floor, LARGEST_SHAPE) / self.shapes).min(axis=1))

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        return np.cbrt(values)  # which makes a gamma distribution nearly normal

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        """Half a zero more, as the sample may lack those that the data has."""
        statistics = self.statistics(values, weights)
        statistics[3] = (statistics[3] + 0.5) * (self._zeros > 0)
        return self.updated(statistics, restrictions)

    def expected_statistics(self, visits: Floats) -> Floats:
        from scipy.special import digamma

        logs = digamma(self.shapes) + np.log(self.means / self.shapes)
        positive = 1 - self._zeros
        per_visit = np.array([self.means * positive, logs * positive, positive, self._zeros])
        return per_visit * visits[:, None]

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        amounts = rng.gamma(self.shapes[states], (self.means / self.shapes)[states]).clip(1e-300)
        return np.asarray(amounts * (rng.random(amounts.shape) >= self._zeros[states]))

    def expectations(self) -> Floats:
        return self.means * (1 - self._zeros)

    def cdf(self, values: Array) -> Floats:
        return tails(values[:, None], self.means, self.shapes, self._zeros, upper=False)

    def survival(self, values: Array) -> Floats:
        return tails(values[:, None], self.means, self.shapes, self._zeros, upper=True)
