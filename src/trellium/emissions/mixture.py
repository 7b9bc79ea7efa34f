"""Real-valued observations from a mixture of Gaussians in each state."""

from typing import Any, Self

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.emissions.base import Emissions
from trellium.emissions.clustering import responsibilities
from trellium.emissions.gaussian import Gaussian
from trellium.emissions.moments import Moments
from trellium.inference.chain import log
from trellium.inference.markov import draw_from_rows
from trellium.limits import check_count
from trellium.parameters import Rules, check_distributions, frozen


def _unstacked(array: Array) -> Array:
    return array.reshape(-1, *array.shape[2:])


class GaussianMixture(Emissions):
    """`weights` is K x M, `means` K x M x D, and `covariances` K x M x D or K x M x D x D.

    `tied` and `spherical` are as for `Gaussian`, but each state ties its own M components.
    """

    distributions = ("weights",)
    handles_gaps = True

    def __init__(
        self,
        weights: Any,
        means: Any,
        covariances: Any,
        tied: bool = False,
        spherical: bool = False,
    ) -> None:
        self.weights = frozen(weights, "the weights", ("K", "M"))
        check_distributions(self.weights, lambda row: f"weights, row {row}")
        self.means = frozen(means, "the means", (*self.weights.shape, "D"))
        shape = self.means.shape
        self.covariances = frozen(covariances, "the covariances", shape, (*shape, shape[2]))
        self.tied, self.spherical = bool(tied), bool(spherical)
        self.shape = shape[0], shape[2]
        self._parts = Gaussian(
            _unstacked(self.means), _unstacked(self.covariances), False, spherical
        )
        self._group = shape[1] if tied else None

    @classmethod
    def template(cls, states: int, dimensions: int, components: int = 2, **options: Any) -> Self:
        check_count(components, "the number of components")
        part = Gaussian.template(components, dimensions, **options)
        weights = np.full((states, components), 1 / components)
        arrays = [part.means] * states, [part.covariances] * states
        return cls(weights, *arrays, part.tied, part.spherical)

    def _shares(self, values: Array) -> tuple[Floats, Floats]:
        """Each component's density (K x M x T) over its state's largest, and the log of that."""
        logs = self._parts.log_density(values).T.reshape(*self.weights.shape, -1)
        logs = logs + log(self.weights)[:, :, None]
        top = logs.max(axis=1, keepdims=True).clip(-1e308)
        logs -= top
        return np.exp(logs, out=logs), top[:, 0]

    def log_density(self, values: Array) -> Floats:
        shares, top = self._shares(values)
        return (log(shares.sum(axis=1)) + top).T

    def statistics(self, values: Array, weights: Floats) -> Moments:
        shares, _ = self._shares(values)
        shares *= (weights.T / shares.sum(axis=1).clip(1))[:, None]
        return self._parts.statistics(values, shares.reshape(self.weights.size, -1).T)

    def _with_parts(self, parts: Gaussian, weights: Floats) -> Self:
        means, covariances = parts.means, parts.covariances
        twin = self.replace(
            weights=weights,
            means=means.reshape(self.means.shape),
            covariances=covariances.reshape(self.covariances.shape),
        )
        twin.__dict__["_parts"] = parts  # these know the variance floor
        return twin

    def for_data(self, sample: Array) -> Self:
        return self._with_parts(self._parts.for_data(sample), self.weights)

    def _part_rules(self, rules: Rules) -> Rules:
        names = rules.locks.keys() & {"means", "covariances"}
        return Rules({name: _unstacked(rules.locks[name]) for name in names})

    def updated(self, statistics: Moments, rules: Rules) -> Self:
        """Covariances first, about the old means, and then means, in the order of hmmlearn.

        Each step raises the likelihood, and training comes to rest at the same peaks.
        """
        old, own = self._parts, self._part_rules(rules)
        covariances = old.new_covariances(statistics, own, old.means, self._group or 1)
        parts = old.changed(old.new_means(statistics, own), covariances)
        visits = statistics.visits.reshape(self.weights.shape)
        return self._with_parts(parts, rules.rows("weights", visits, self.weights))

    def seeded(
        self, values: Array, weights: Floats, rules: Rules, rng: np.random.Generator
    ) -> Self:
        """Cluster each state's own observations into its components."""
        states, components = self.weights.shape
        shares = np.full((len(values), states, components), 1 / components)
        for state in range(states):
            own = weights.argmax(axis=1) == state
            if own.any() and not np.isnan(values[own]).all(axis=0).any():
                shares[own, state] = responsibilities(values[own], components, rng, 2)
        shares *= weights[:, :, None] * (self.weights > 0)
        statistics = self._parts.tally(values, shares.reshape(len(values), -1))
        # The second time, the covariances are about the means that the first has found.
        return self.maximised(statistics, rules).maximised(statistics, rules)

    def expected_statistics(self, visits: Floats) -> Moments:
        return self._parts.expected_statistics((visits[:, None] * self.weights).ravel())

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        components = draw_from_rows(self.weights, states, rng)
        return self._parts.draw(states * self.weights.shape[1] + components, rng)

    def expectations(self) -> Floats:
        return np.asarray(np.einsum("km,kmd->kd", self.weights, self.means))

    def free_parameters(self, rules: Rules) -> int:
        parts = self._parts.free_parameters(self._part_rules(rules), self._group)
        return parts + rules.free_in_rows("weights", self.weights)
