"""Hamiltonian Monte Carlo (Neal 2011), for several chains that take each step together."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats

Density = Callable[[Floats], tuple[Floats, Floats]]
"""From S x P points to their log-densities, up to a constant, and the S x P gradients."""

_TARGET_ACCEPTANCE = 0.8
_QUARTER_TURN = math.pi / 2  # after which a normal density's trajectory has forgotten its start
_MOST_STEPS = 48
# The share of the iterations in each, and whether it ends with a new metric
_WARM_UP_STAGES = (0.2, False), (0.3, True), (0.3, True), (0.2, False)
_DIVERGED = 100.0  # a loss of energy from which a trajectory has left the density behind


class Chains(NamedTuple):
    points: Floats  # S x N x P
    divergences: int


class Sampler:
    """For a `density`, from S x P `points`. `covariance` is a first guess at the density's own."""

    def __init__(
        self, density: Density, points: Floats, covariance: Floats, rng: np.random.Generator
    ) -> None:
        self._density = density
        self._rng = rng
        self._points = points
        self._heights, self._gradients = density(points)
        self._root = root_of(covariance)
        self._step = min(1.0, 1.4 * points.shape[1] ** -0.25)
        self._divergences = 0

    def warm_up(self, iterations: int, advance: Callable[[], object]) -> None:
        """Tune the length of a step throughout, and twice the metric, from all the chains."""
        for share, learns_metric in _WARM_UP_STAGES:
            visited = []
            for count in range(math.ceil(share * iterations)):
                excess = self._move() - _TARGET_ACCEPTANCE
                self._step *= math.exp(2 * excess / math.sqrt(count + 2))
                self._step = min(self._step, _QUARTER_TURN)
                visited.append(self._points)
                advance()
            if learns_metric and visited:
                self._learn_metric(np.concatenate(visited))
        self._divergences = 0

    def _learn_metric(self, points: Floats) -> None:
        """In the old metric's units, where a few points are drawn towards no correlation."""
        white = np.linalg.solve(self._root, (points - points.mean(axis=0)).T)
        found = white @ white.T / len(points)
        trust = len(points) / (len(points) + 5 * len(found))
        spreads = found.diagonal().clip(1e-4)
        self._root = self._root @ root_of(trust * found + (1 - trust) * np.diag(spreads))

    def draw(self, iterations: int, advance: Callable[[], object]) -> Chains:
        visited = []
        for _ in range(iterations):
            self._move()
            visited.append(self._points)
            advance()
        return Chains(np.stack(visited, axis=1), self._divergences)

    def _move(self) -> float:
        """One trajectory for each chain. Returns their mean chance of being accepted."""
        rng = self._rng
        chains = len(self._points)
        # Both vary, so that no chain keeps coming back to its start, or stays stuck in a corner.
        count = min(math.ceil(_QUARTER_TURN * rng.uniform(0.8, 1.2) / self._step), _MOST_STEPS)
        steps = min(_QUARTER_TURN / count, self._step) * rng.uniform(0.8, 1.25, (chains, 1))
        momenta: Floats = rng.standard_normal((chains, len(self._root)))
        before = self._heights - (momenta * momenta).sum(axis=1) / 2
        points = self._points
        gradients = self._gradients
        is_lost = np.zeros(chains, np.bool_)
        for _ in range(count):
            momenta = momenta + steps / 2 * (gradients @ self._root)
            points = points + steps * momenta @ self._root.T
            points[is_lost] = self._points[is_lost]
            heights, gradients = self._density(points)
            momenta = momenta + steps / 2 * (gradients @ self._root)
            gains = heights - (momenta * momenta).sum(axis=1) / 2 - before
            is_lost |= ~(abs(gains) < _DIVERGED) & ~((gains > 0) & (gains < np.inf))
        chances = np.where(is_lost, 0.0, np.exp(np.minimum(gains, 0)))
        taken = rng.random(chains) < chances
        self._points = np.where(taken[:, None], points, self._points)
        self._heights = np.where(taken, heights, self._heights)
        self._gradients = np.where(taken[:, None], gradients, self._gradients)
        self._divergences += int(np.count_nonzero(is_lost))
        return float(chances.mean())


def root_of(covariance: Floats) -> Floats:
    """A matrix that gives the `covariance` when multiplied by its own transpose, in any units."""
    units = np.sqrt(covariance.diagonal()).clip(1e-150)
    spreads, axes = np.linalg.eigh(covariance / units / units[:, None])
    return np.asarray(units[:, None] * axes * np.sqrt(spreads.clip(1e-14)))
