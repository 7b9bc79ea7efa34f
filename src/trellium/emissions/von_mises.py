"""Directions, such as the angle by which an animal turns."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, ratio
from trellium.data.batch import Batch
from trellium.emissions.base import Emissions
from trellium.emissions.floor import floor_for
from trellium.emissions.moments import weighted_sums
from trellium.emissions.space import refuse_values
from trellium.families.parameters import Angle, Estimate, Positive
from trellium.families.restrictions import Restrictions
from trellium.kernels.hmm.arithmetic import cosines_and_sines, linear_logs

_FULL_TURN = 6.3  # 2 pi, as data may round it up
_MOST_CONCENTRATED = 1e7  # beyond this, the terms of the density would cancel


def _resultants(concentrations: Floats) -> Floats:
    """The length of the mean of the unit vectors."""
    from scipy.special import i0e, i1e

    return np.asarray(i1e(concentrations) / i0e(concentrations))


class VonMises(Emissions):
    """Each state emits D independent angles, in radians.

    means: K x D, or just K where D is 1; the mean directions.
    concentrations: likewise. 0 is uniform, and a large one is about 1 over the variance.
    """

    means = Angle("K x D")
    concentrations = Positive("K x D", zero=True)
    handles_gaps = True
    side_by_side = True
    heeds_constraints = True

    def __init__(self, means: ArrayLike, concentrations: ArrayLike) -> None:
        self.means = means
        self.concentrations = concentrations

    def check(self, batch: Batch) -> None:
        cause = "is over a full turn of 2 pi; angles must be in radians, not degrees"
        refuse_values(batch, abs(batch.values) > _FULL_TURN, cause)

    def log_density(self, values: Array) -> Floats:
        from scipy.special import i0e

        means = self.means
        weights = self.concentrations
        constants = -np.log(2 * np.pi * i0e(weights)) - weights
        coefficients = np.hstack([weights * np.cos(means), weights * np.sin(means), constants])
        terms = np.vstack([cosines_and_sines(values), ~np.isnan(values.T)])
        return linear_logs(terms, coefficients)

    def statistics(self, values: Array, weights: Floats) -> Floats:
        """3 x K x D: the weighted sums of the cosines, of the sines, and of 1."""
        sums, seen = weighted_sums(cosines_and_sines(values).T, weights)
        size = values.shape[1]
        return np.array([sums[:, :size], sums[:, size:], seen[:, :size]])

    def updated(self, statistics: Floats, restrictions: Restrictions) -> Self:
        cosines, sines, seen = statistics
        directions = np.where(seen > 0, np.arctan2(sines, cosines), self.means)
        means = restrictions.keep("means", directions, self.means)
        lengths = ratio(cosines * np.cos(means) + sines * np.sin(means), seen)
        lengths = lengths.clip(1e-12, 1 - 0.5 / _MOST_CONCENTRATED)
        # A close guess, for Newton's method
        weights = lengths * (2 - lengths**2) / (1 - lengths**2)
        for _ in range(3):
            found = _resultants(weights)
            slopes = np.maximum(1 - found**2 - found / weights, 0.4 / (1 + weights) ** 2)
            weights = weights - (found - lengths) / slopes
        most = np.maximum(1 / floor_for(restrictions), self.concentrations)
        weights = np.where(seen > 0, np.minimum(weights, most), self.concentrations)
        weights = restrictions.keep("concentrations", weights, self.concentrations)
        return type(self)(Estimate(means), Estimate(weights))

    def gradient(self, statistics: Floats) -> dict[str, Floats]:
        cosines, sines, seen = statistics
        x = np.cos(self.means)
        y = np.sin(self.means)
        return {
            "means": self.concentrations * (sines * x - cosines * y),
            "concentrations": cosines * x + sines * y - seen * _resultants(self.concentrations),
        }

    def headroom(self, restrictions: Restrictions) -> Floats:
        most = np.minimum(1 / floor_for(restrictions), _MOST_CONCENTRATED)
        return np.asarray((most / self.concentrations.clip(0.5)).min(axis=1))

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        return cosines_and_sines(values).T

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        return rng.vonmises(self.means[states], self.concentrations[states])

    def expectations(self) -> Floats:
        return self.means

    def mixed_mean(self, shares: Floats) -> Floats:
        mean_vectors = _resultants(self.concentrations) * np.exp(1j * self.means)
        return np.asarray(np.angle(shares @ mean_vectors))

    def cdf(self, values: Array) -> Floats:
        """Counted from -pi to pi."""
        from scipy.stats import vonmises

        angles = values.clip(-np.pi, np.pi)[:, None]
        spread = self.concentrations.clip(1e-12), self.means
        chances = vonmises.cdf(angles, *spread) - vonmises.cdf(-np.pi, *spread)
        return np.where(angles < np.pi, chances.clip(0, 1), 1.0)

    def log_tails(self, values: Array) -> Floats:
        """An angle past pi stands for the one a full turn before it."""
        return super().log_tails(Angle().constrained(values))
