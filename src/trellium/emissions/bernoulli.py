"""Yes or no, such as the presence of each of several marks."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, log, ratio
from trellium.data.batch import Batch
from trellium.emissions.base import Emissions
from trellium.emissions.moments import weighted_sums
from trellium.emissions.space import refuse_values
from trellium.families.parameters import Estimate, Fraction
from trellium.families.restrictions import Restrictions
from trellium.kernels.hmm.arithmetic import linear_logs


class Bernoulli(Emissions):
    """Each state emits D independent values, each 0 or 1.

    probabilities: K x D, or just K where D is 1; of a 1.
    """

    probabilities = Fraction("K x D")
    handles_gaps = True
    is_discrete = True
    side_by_side = True
    heeds_constraints = True

    def __init__(self, probabilities: ArrayLike) -> None:
        self.probabilities = probabilities

    def check(self, batch: Batch) -> None:
        refuse_values(batch, abs(batch.values * (1 - batch.values)) > 0, "is neither 0 nor 1")

    def log_density(self, values: Array) -> Floats:
        outcomes = np.empty((2, *values.T.shape))
        outcomes[0] = values.T
        np.subtract(1, outcomes[0], out=outcomes[1])
        chances = np.hstack([self.probabilities, 1 - self.probabilities])
        return linear_logs(outcomes.reshape(chances.shape[1], -1), log(chances))

    def statistics(self, values: Array, weights: Floats) -> Floats:
        """The ones, and the positions at which they were looked for: 2 x K x D."""
        return weighted_sums(values, weights)

    def updated(self, statistics: Floats, restrictions: Restrictions) -> Self:
        ones, seen = statistics
        shares = restrictions.fractions("probabilities", ones, seen, self.probabilities)
        return type(self)(Estimate(shares))

    def gradient(self, statistics: Floats) -> dict[str, Floats]:
        ones, seen = statistics
        chances = self.probabilities
        return {"probabilities": ratio(ones, chances) - ratio(seen - ones, 1 - chances)}

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        """Half a count more of each outcome, as one that the sample lacks must stay possible."""
        ones, seen = self.statistics(values, weights)
        return self.updated(np.array([ones + 0.5, seen + 1]), restrictions)

    def expected_statistics(self, visits: Floats) -> Floats:
        return np.array([self.probabilities, np.ones(self.probabilities.shape)]) * visits[:, None]

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        return rng.binomial(1, self.probabilities[states])

    def expectations(self) -> Floats:
        return self.probabilities

    def cdf(self, values: Array) -> Floats:
        return np.asarray((values[:, None] >= 0) * (1 - self.probabilities * (values[:, None] < 1)))

    def survival(self, values: Array) -> Floats:
        return np.where(values[:, None] < 0, 1.0, self.probabilities * (values[:, None] < 1))
