"""Real-valued observations from a mixture of Gaussians in each state."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, log, ratio
from trellium.emissions.base import Emissions, present_statistics
from trellium.emissions.clustering import responsibilities
from trellium.emissions.covariances import likeliest_covariances, with_prior_means
from trellium.emissions.gaussian import Gaussian, covariance_ties, floor_of, likeliest_means
from trellium.errors import check_count
from trellium.families.parameters import Covariances, Estimate, Probabilities, Real
from trellium.families.priors import DirichletPrior, InverseWishartPrior
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import Bundle
from trellium.inference.markov import draw_from_rows


def _by_component(array: Array) -> Array:
    return array.reshape(-1, *array.shape[2:])


class GaussianMixture(Emissions):
    """Each state picks one of its M components, which emits D numbers as a `Gaussian` does.

    weights: K x M; the probability of each component.
    means: K x M x D.
    covariances: K x M x D variances, or K x M x D x D matrices.
    tied: whether training gives the components of each state one covariance.
    spherical: whether it gives all dimensions one variance.
    """

    weights = Probabilities("K x M")
    means = Real("K x M x D")
    covariances = Covariances("K x M x D", "K x M x D x D")
    handles_gaps = True
    has_components = True
    side_by_side = True
    heeds_constraints = True
    heeded_priors = DirichletPrior, InverseWishartPrior

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        tied: bool = False,
        spherical: bool = False,
    ) -> None:
        self.weights = weights
        self.means = means
        self.covariances = covariances
        self.tied = bool(tied)
        self.spherical = bool(spherical)
        means, covariances = (Estimate(_by_component(v)) for v in (self.means, self.covariances))
        self._components = Gaussian(means, covariances, spherical=spherical)

    @classmethod
    def template(cls, states: int, sample: Array, components: int = 2, **options: object) -> Self:  # type: ignore[override]
        check_count(components, "the number of components")
        part = Gaussian.template(components, sample, **options)
        weights = np.full((states, components), 1 / components)
        arrays = [part.means] * states, [part.covariances] * states
        return cls(weights, *arrays, part.tied, part.spherical)

    def ties(self) -> Mapping[str, Ints]:
        return covariance_ties(self.covariances, 1 if self.tied else None, self.spherical)

    @cached_property
    def support(self) -> tuple[int, int]:
        return len(self.means), self.means.shape[2]

    def _shares(self, values: Array) -> tuple[Floats, Floats]:
        """Each component's density (K x M x T) over its state's largest, and the log of that."""
        logs = self._components.log_density(values).T.reshape(*self.weights.shape, -1)
        logs += log(self.weights)[:, :, None]
        top = logs.max(axis=1, keepdims=True).clip(-1e308)
        logs -= top
        return np.exp(logs, out=logs), top[:, 0]

    def log_density(self, values: Array) -> Floats:
        shares, top = self._shares(values)
        return (log(shares.sum(axis=1)) + top).T

    def statistics(self, values: Array, weights: Floats) -> Bundle:
        shares, _ = self._shares(values)
        shares *= (weights.T / shares.sum(axis=1).clip(1))[:, None]
        moments = self._components.statistics(values, _by_component(shares).T)
        return Bundle([shares.sum(axis=2), moments])

    def updated(self, statistics: Bundle, restrictions: Restrictions) -> Self:
        """Covariances first, about the old means, and then means, in the order of hmmlearn.

        Each step raises the likelihood, and training comes to rest at the same peaks.
        """
        old = self._components
        visits, moments = statistics
        own = restrictions.reshaped(_by_component)
        seen = moments.seen
        moments = with_prior_means(moments, own)
        about_old = moments.about(old.means - moments.means, moments.seen)._replace(seen=seen)
        group = self.weights.shape[1] if self.tied else 1
        covariances = likeliest_covariances(
            about_old, old.covariances, floor_of(old, own), own, group, self.spherical
        )
        return type(self)(
            Estimate(restrictions.distributions("weights", visits, self.weights)),
            Estimate(likeliest_means(old, moments, own).reshape(self.means.shape)),
            Estimate(covariances.reshape(self.covariances.shape)),
            self.tied,
            self.spherical,
        )

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        """Cluster each state's own observations into its components."""
        states, components = self.weights.shape
        by_model = weights.reshape(len(values), restrictions.models, -1)
        owned = (by_model == by_model.max(axis=2, keepdims=True)).reshape(weights.shape)
        shares = np.full((len(values), states, components), 1 / components)
        for state, own in enumerate(owned.T):
            if own.any() and not np.isnan(values[own]).all(axis=0).any():
                shares[own, state] = responsibilities(values[own], components, rng, 2)
        shares *= weights[:, :, None] * (self.weights > 0)
        parts = self._components
        moments = present_statistics(parts, values, shares.reshape(len(values), -1))
        statistics = Bundle([shares.sum(axis=0), moments])
        # The second time, the covariances are about the means that the first has found.
        return self.updated(statistics, restrictions).updated(statistics, restrictions)

    def headroom(self, restrictions: Restrictions) -> Floats:
        return self._components.headroom(restrictions).reshape(self.weights.shape).min(axis=1)  # type: ignore[no-any-return]

    def gradient(self, statistics: Bundle) -> dict[str, Floats]:
        visits, moments = statistics
        own = self._components.gradient(moments).items()
        shaped = {name: values.reshape(getattr(self, name).shape) for name, values in own}
        return {"weights": ratio(visits, self.weights), **shaped}

    def cdf(self, values: Array) -> Floats:
        each = self._components.cdf(values).reshape(len(values), *self.means.shape)
        return np.asarray(np.einsum("km,tkmd->tkd", self.weights, each))

    def log_tails(self, values: Array) -> Floats:
        each = self._components.log_tails(values).reshape(2, len(values), *self.means.shape)
        return np.asarray(np.logaddexp.reduce(each + log(self.weights)[:, :, None], axis=3))

    def expected_statistics(self, visits: Floats) -> Bundle:
        own = visits[:, None] * self.weights
        return Bundle([own, self._components.expected_statistics(own.ravel())])

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        components = draw_from_rows(self.weights, states, rng)
        return self._components.draw(states * self.weights.shape[1] + components, rng)

    def expectations(self) -> Floats:
        return np.asarray(np.einsum("km,kmd->kd", self.weights, self.means))
