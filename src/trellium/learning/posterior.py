"""The posterior of a fit's free numbers, under its priors and weak ones for all the rest."""

from collections.abc import Collection

import numpy as np

from trellium.arrays import Floats
from trellium.display import progress_bar
from trellium.errors import MAX_PARAMETERS_WITH_POSTERIOR, TrelliumError, check_count, check_limit
from trellium.families.parameters import Fraction, Positive, Probabilities
from trellium.inference import costs
from trellium.learning.hamiltonian import Chains, Sampler, root_of
from trellium.learning.information import Information

# The weak priors, which docs/uncertainty.md states
_ERRORS_WIDE = 100.0
_LOG_SPREAD = 5.0
_TIMES_THE_FASTEST = 10.0

_FEW_CHAINS = 4
_LEAST_LENGTH = 50  # of a chain, for its diagnostics to mean anything
_WARM_UP = 800  # iterations of all the chains together
_LEAST_WARM_UP = 50
_NUDGE = 1e-4  # of a number's spread, for differences
_WIDEST_GUESS = 1.3  # at the spread of a logarithm, which is about that from a single count
_SLOWEST_START = 0.01  # of the fastest rate, for one whose estimate is none


class Posterior:
    """Its log-density and gradient, over vectors that have log-odds for their probabilities.

    with_priors: the parameters that the user gave one.
    """

    def __init__(self, information: Information, with_priors: Collection[str]) -> None:
        self._surface = information.surface
        self._vector = information.vector
        self.centre, self.covariance = _normal_guess(information)
        self._spreads = np.sqrt(self.covariance.diagonal())
        self._widths = np.full(self._vector.size, np.inf)  # of the normal priors
        self._rates: dict[str, float] = {}  # the mean of each exponential one
        self._in_own_units = []  # the parameters whose priors are densities of their values
        tables = self._vector.template.parameters()
        for name, span in self._vector.spans.items():
            kind = self._vector.kinds[name]
            if isinstance(kind, Positive) and kind.absorbed(tables[name]) is not None:
                fastest = tables[name].max()
                if not information.inside[span].any():  # as if there had been one event
                    fastest = max(fastest, 1 / information.data.total_weight)
                slowest = np.log(_SLOWEST_START * fastest)
                self.centre[span][~information.inside[span]] = slowest
                if name not in with_priors:
                    self._rates[name] = _TIMES_THE_FASTEST * fastest
            has_prior = name in with_priors or name in self._rates
            if has_prior or isinstance(kind, Fraction | Probabilities):
                self._in_own_units.append(name)
            elif kind is None or kind.has_units:
                self._widths[span] = _ERRORS_WIDE * self._spreads[span]
            else:
                self._widths[span] = _LOG_SPREAD

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        """The log-densities of S x P `points`, and their S x P gradients.

        The surface gives the gradient by the cells. Differences carry that over to the numbers,
        together with the rest of the density, which takes no pass over the data.
        """
        count, size = points.shape
        nudges = _NUDGE * self._spreads
        near = (points[:, None] + np.vstack([np.zeros(size), np.diag(nudges)])).reshape(-1, size)
        vectors, rest = self._vector.from_log_odds(near, self._in_own_units)
        heights, by_cell, _ = self._surface.at(vectors[:: size + 1])
        values = self._vector.values(vectors)
        rest -= np.square((near - self.centre) / self._widths).sum(axis=1) / 2
        for name, mean in self._rates.items():
            rates = values[name].reshape(len(near), -1)[:, self._vector.cells(name)]
            rest -= rates.sum(axis=1) / mean
        rest = rest.reshape(count, -1)
        cells = self._surface.flat(values, len(near)).reshape(count, size + 1, -1)
        gains = np.einsum("spc,sc->sp", cells[:, 1:] - cells[:, :1], by_cell)
        for index in np.flatnonzero(~self._surface.has_gradient):
            moved = vectors[1 + index :: size + 1]
            gains[:, index] = [self._height(own) for own in moved] - heights
        return heights + rest[:, 0], (gains + rest[:, 1:] - rest[:, :1]) / nudges

    def _height(self, vector: Floats) -> float:
        try:
            return self._surface.height(vector)
        except ValueError:  # the family refused these values
            return np.nan


def _normal_guess(information: Information) -> tuple[Floats, Floats]:
    """The estimates and their covariance, with rough figures for the numbers that have no error."""
    vector = information.vector
    point = np.nan_to_num(information.surface.point, neginf=0.0)  # a rate of 0 has no logarithm
    is_logarithm = np.zeros(vector.size, np.bool_)
    for name, kind in vector.kinds.items():
        span = vector.spans[name]
        is_logarithm[span] = kind is not None and not kind.has_units
        if isinstance(kind, Fraction | Probabilities):  # off the edge, by about one count
            data = information.data
            count = data.starts if name.startswith("start") else data.total_weight
            edge = 0.5 / np.sqrt(count + 2)
            most = np.pi / 2 - edge if isinstance(kind, Fraction) else 1.0
            own = point[span]
            own[:] = np.where(information.inside[span], own, own.clip(edge, most))
    centre = vector.log_odds(point[None])[0]
    nudges = np.where(information.inside, information.steps, 1e-6) / 100
    stretches = (vector.log_odds(point + np.diag(nudges)) - centre) / nudges[:, None]
    is_known = information.inside & ~information.flat & information.is_at_peak
    covariance = stretches.T @ (information.covariance() * is_known * is_known[:, None]) @ stretches
    covariance *= is_known * is_known[:, None]
    guesses = np.where(is_logarithm, _WIDEST_GUESS, np.nan_to_num(30 * information.steps, nan=1e-3))
    covariance += np.diag(np.where(covariance.diagonal() > 0, 0.0, guesses**2))
    spreads = np.sqrt(covariance.diagonal())
    shrunk = np.where(is_logarithm, np.minimum(_WIDEST_GUESS / spreads, 1), 1)
    return centre, covariance * shrunk * shrunk[:, None]


def posterior_chains(
    information: Information,
    with_priors: Collection[str],
    count: int,
    rng: np.random.Generator,
    progress: bool,
    chains: int | None = None,
    warm_up: int | None = None,
) -> Chains:
    """At least so many draws in all. `Fit.draws` has the other arguments."""
    check_limit(information.vector.size, MAX_PARAMETERS_WITH_POSTERIOR, "parameters in a posterior")
    if chains is None:
        share_lanes = information.surface.workers.at_once(costs.GROUP) > 1
        chains = costs.GROUP if share_lanes else _FEW_CHAINS
    check_count(chains, "the number of chains")
    warm_up = max(_WARM_UP // chains, _LEAST_WARM_UP) if warm_up is None else warm_up
    check_count(warm_up, "warm_up", 0)
    length = max(-(-count // chains), _LEAST_LENGTH)
    posterior = Posterior(information, with_priors)
    with (
        np.errstate(all="ignore"),
        progress_bar("Drawing", warm_up + length, "iterations", show=progress) as report,
    ):
        firsts = _first_points(posterior, chains, rng)
        sampler = Sampler(posterior, firsts, posterior.covariance, rng)
        sampler.warm_up(warm_up, lambda: report(1, ""))
        points, divergences = sampler.draw(length, lambda: report(1, ""))
    vectors, _ = information.vector.from_log_odds(points.reshape(-1, points.shape[2]), ())
    return Chains(vectors.reshape(points.shape), divergences)


def _first_points(posterior: Posterior, chains: int, rng: np.random.Generator) -> Floats:
    """Spread as the posterior seems to be, but drawn in wherever it would be far too low there."""
    moves = rng.standard_normal((chains, len(posterior.centre))) @ root_of(posterior.covariance).T
    for _ in range(10):
        heights, gradients = posterior(posterior.centre + moves)
        heights[~np.isfinite(gradients).all(axis=1)] = -np.inf
        is_low = ~(heights > np.nanmax(heights, initial=-1e300) - 20 - 2 * moves.shape[1])
        if not is_low.any():
            return np.asarray(posterior.centre + moves)
        moves[is_low] /= 3
    raise TrelliumError("the posterior cannot be worked out near this fit")
