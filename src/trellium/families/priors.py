"""Priors on a family's parameters, each with its log-density and its gradient.

A user gives one with plain numbers, or with arrays. Training then lays it `over` a parameter, which
gives the same prior with a value for each cell.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from trellium.arrays import Bools, Floats, ratio
from trellium.errors import TrelliumError
from trellium.families.parameters import Covariances, Fraction, Positive, Probabilities, Real

Numbers = Any  # a number, or an array of them; once laid over a parameter, always an array


@dataclass(frozen=True, eq=False)
class Prior:
    """A belief about one parameter. Under it, training finds the posterior's mode."""

    usual: ClassVar[tuple[str, ...]] = ()
    """The parameters that it reaches where the user names none. By default, all that it suits."""

    def suits(self, kind: Real, family: object) -> bool:
        """Whether a parameter of this `kind`, in this `family`, can have such a prior."""
        raise NotImplementedError

    def over(self, values: Floats, kind: Real, shares: Floats) -> Self:
        """The prior, checked and with a value for each cell of a parameter that has `values`.

        shares: how much of the prior each cell bears, so that cells which are tied count it once.
        """
        raise NotImplementedError

    def log_density(self, values: Floats, family: Any = None) -> Floats:
        """Terms that sum to the log-density less a constant, with a row for each of `values`."""
        raise NotImplementedError

    def gradient(self, values: Floats, family: Any = None) -> Floats:
        """The gradient of the log-density, by each cell of the `values`."""
        raise NotImplementedError

    def other_gradients(self, family: Any) -> dict[str, Floats]:
        """The gradient of its log by any other parameters of the `family` that it involves."""
        return {}

    def shuns_bounds(self) -> Bools:
        """Which cells have no density at the edge of their range. `log_density` skips the edge."""
        return np.zeros((), np.bool_)

    def mapped(self, function: Callable[[Floats], Floats]) -> Self:
        """A copy with each of its arrays changed alike, as for models that go side by side."""
        return replace(self, **{name: function(own) for name, own in vars(self).items()})

    def _spread(self, name: str, shape: tuple[int, ...], above: float = -np.inf) -> Floats:
        """One of its own arguments, for each cell. A list of K serves a parameter of K x 1."""
        owner = f"{type(self).__name__}'s {name}"
        try:
            given = np.asarray(getattr(self, name), np.float64)
            is_whole = given.size == np.prod(shape) and given.shape == shape[: given.ndim]
            spread = np.broadcast_to(given.reshape(shape) if is_whole else given, shape).copy()
        except (TypeError, ValueError):
            raise TrelliumError(f"prior: {owner} must be a number or an array of {shape}") from None
        if not (np.isfinite(spread) & (spread > above)).all():
            limit = "finite" if above == -np.inf else "above 0" if above == 0 else "from 0"
            raise TrelliumError(f"prior: {owner} must be {limit}")
        return spread


_FROM_ZERO = -1e-300  # as a bound that numbers must be above, this lets 0 through


@dataclass(frozen=True, eq=False)
class DirichletPrior(Prior):
    """On rows of probabilities. A `concentration` of 2 adds one to each count."""

    concentration: Numbers

    def suits(self, kind: Real, family: object) -> bool:
        return isinstance(kind, Probabilities)

    def over(self, values: Floats, kind: Real, shares: Floats) -> Self:
        return type(self)(self._spread("concentration", values.shape, 0))

    def log_density(self, values: Floats, family: Any = None) -> Floats:
        return np.asarray((self.concentration - 1) * _log_unless_zero(values))

    def gradient(self, values: Floats, family: Any = None) -> Floats:
        return ratio(self.concentration - 1, values)

    def shuns_bounds(self) -> Bools:
        return np.asarray(self.concentration > 1)


@dataclass(frozen=True, eq=False)
class BetaPrior(Prior):
    """On single probabilities. It adds `a` - 1 to the hits, and `b` - 1 to the misses."""

    a: Numbers
    b: Numbers

    def suits(self, kind: Real, family: object) -> bool:
        return isinstance(kind, Fraction)

    def over(self, values: Floats, kind: Real, shares: Floats) -> Self:
        return type(self)(self._spread("a", values.shape, 0), self._spread("b", values.shape, 0))

    def log_density(self, values: Floats, family: Any = None) -> Floats:
        hits = (self.a - 1) * _log_unless_zero(values)
        return np.asarray(hits + (self.b - 1) * _log_unless_zero(1 - values))

    def gradient(self, values: Floats, family: Any = None) -> Floats:
        return ratio(self.a - 1, values) - ratio(self.b - 1, 1 - values)

    def shuns_bounds(self) -> Bools:
        return np.asarray((self.a > 1) & (self.b > 1))


@dataclass(frozen=True, eq=False)
class NormalPrior(Prior):
    """On numbers that may take any value, with this `mean` and standard `deviation`.

    Unless it is given for a parameter by name, it reaches the slopes and not the intercepts.
    """

    mean: Numbers = 0.0
    deviation: Numbers = 1.0
    usual = "coefficients", "slopes"

    def suits(self, kind: Real, family: object) -> bool:
        return type(kind) is Real

    def over(self, values: Floats, kind: Real, shares: Floats) -> Self:
        deviation = ratio(self._spread("deviation", values.shape, 0), np.sqrt(shares), np.inf)
        return type(self)(self._spread("mean", values.shape), deviation)

    def log_density(self, values: Floats, family: Any = None) -> Floats:
        return np.asarray(-np.square((values - self.mean) / self.deviation) / 2)

    def gradient(self, values: Floats, family: Any = None) -> Floats:
        return np.asarray((self.mean - values) / self.deviation**2)


@dataclass(frozen=True, eq=False)
class GammaPrior(Prior):
    """On rates, to which it adds `shape` - 1 events in a time of `rate`.

    By name, it also goes on any other parameter that is above 0.
    """

    shape: Numbers
    rate: Numbers
    usual = ("rates",)

    def suits(self, kind: Real, family: object) -> bool:
        return isinstance(kind, Positive)

    def over(self, values: Floats, kind: Real, shares: Floats) -> Self:
        shape = 1 + shares * (self._spread("shape", values.shape, 0) - 1)
        return type(self)(shape, shares * self._spread("rate", values.shape, _FROM_ZERO))

    def log_density(self, values: Floats, family: Any = None) -> Floats:
        return np.asarray((self.shape - 1) * _log_unless_zero(values) - self.rate * values.clip(0))

    def gradient(self, values: Floats, family: Any = None) -> Floats:
        return np.asarray(ratio(self.shape - 1, values) - self.rate * (values > 0))

    def shuns_bounds(self) -> Bools:
        return np.asarray(self.shape > 1)


@dataclass(frozen=True, eq=False)
class InverseWishartPrior(Prior):
    """On covariances, with so many degrees of `freedom` and this `scale`.

    freedom: a number, or one for each state.
    scale: a number, for that multiple of the identity; or an array like the covariances.

    Variances have it one by one: an inverse gamma of the shape freedom / 2 and the scale scale / 2.
    """

    freedom: Numbers
    scale: Numbers

    def suits(self, kind: Real, family: object) -> bool:
        return isinstance(kind, Covariances)

    def over(self, values: Floats, kind: Real, shares: Floats) -> Self:
        assert isinstance(kind, Covariances)
        is_full = kind.are_full(values)
        size = values.shape[-1] if is_full else 1
        rows = values.shape[: -1 - is_full]
        share = shares.reshape(*rows, -1)[..., 0]
        scale = self._spread("scale", values.shape, -np.inf if is_full else _FROM_ZERO)
        if is_full and not np.ndim(self.scale):
            scale *= np.eye(size)
        if is_full and not _are_semidefinite(scale):
            raise TrelliumError("prior: a scale matrix must be symmetric and positive semidefinite")
        freedom = share * (self._spread("freedom", rows) + size + 1) - size - 1
        laid = self._with_means(values.shape[: len(rows) + 1], freedom, (scale.T * share.T).T)
        if laid.count.min() < -1e-9:
            raise TrelliumError(f"prior: the freedom must be at least {-size - 1}")
        return laid

    def _with_means(self, shape: tuple[int, ...], freedom: Floats, scale: Floats) -> Self:
        return replace(self, freedom=freedom, scale=scale)

    @property
    def _is_full(self) -> bool:
        return bool(self.scale.ndim == self.freedom.ndim + 2)

    @property
    def count(self) -> Floats:
        """How many observations it is worth to each covariance, shaped to go with the `scale`."""
        if self._is_full:
            return np.asarray(self.freedom[..., None, None] + self.scale.shape[-1] + 1)
        return np.asarray(self.freedom[..., None] + 2)

    def _scatter(self, family: Any) -> Floats:
        return np.asarray(self.scale)

    def log_density(self, values: Floats, family: Any = None) -> Floats:
        scatter = self._scatter(family)
        if not self._is_full:
            return np.asarray(-(self.count * np.log(values) + scatter / values) / 2)
        traces = np.linalg.solve(values, scatter).trace(0, -2, -1)
        return np.asarray(-(self.count[..., 0, 0] * np.linalg.slogdet(values)[1] + traces) / 2)

    def gradient(self, values: Floats, family: Any = None) -> Floats:
        excess = self._scatter(family) - self.count * values
        if not self._is_full:
            return np.asarray(excess / values / values / 2)
        precisions = np.linalg.inv(values)
        return np.asarray(precisions @ excess @ precisions / 2)


@dataclass(frozen=True, eq=False)
class NormalInverseWishartPrior(InverseWishartPrior):
    """The conjugate prior of a Gaussian: `InverseWishartPrior`, and a normal one on the means.

    mean: where the means are expected.
    weight: how many observations that is worth; a number, or one for each state.
    """

    mean: Numbers = 0.0
    weight: Numbers = 1.0

    def suits(self, kind: Real, family: object) -> bool:
        return isinstance(kind, Covariances) and hasattr(family, "means")

    def _with_means(self, shape: tuple[int, ...], freedom: Floats, scale: Floats) -> Self:
        weight = self._spread("weight", shape[:-1], _FROM_ZERO)
        return type(self)(freedom, scale, self._spread("mean", shape), weight)

    @property
    def count(self) -> Floats:
        count = super().count
        return np.asarray(count + (self.weight > 0).reshape(count.shape))

    def _scatter(self, family: Any) -> Floats:
        gaps = family.means - self.mean
        pulls = self.weight[..., None] * gaps
        more = pulls[..., None] * gaps[..., None, :] if self._is_full else pulls * gaps
        return np.asarray(self.scale + more)

    def other_gradients(self, family: Any) -> dict[str, Floats]:
        pulls = self.weight[..., None] * (self.mean - family.means)
        if self._is_full:
            return {"means": np.linalg.solve(family.covariances, pulls[..., None])[..., 0]}
        return {"means": pulls / family.covariances}


def _are_semidefinite(matrices: Floats) -> bool:
    spreads = np.linalg.eigvalsh(matrices)
    return np.allclose(matrices, matrices.mT) and spreads.min() >= -1e-9 * spreads.max()


def _log_unless_zero(values: Floats) -> Floats:
    """A zero counts for nothing in a prior, since no step can change it."""
    return np.log(np.where(values > 0, values, 1.0))
