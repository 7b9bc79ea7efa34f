"""Weighted means and scatter, and covariances from them: tied, spherical, and never collapsed."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, ratio
from trellium.emissions.clustering import clipped
from trellium.families.priors import InverseWishartPrior, NormalInverseWishartPrior
from trellium.families.restrictions import Restrictions
from trellium.kernels.hmm.arithmetic import weighted_moments

_CONDITION = 1e-12  # how thin a full covariance may be, against its own variances
_ROUNDING_NOISE = 1e-11  # of a column's spread; values this close are the same one


class Moments(NamedTuple):
    """For each of K states. Scatter is about the mean, so a large offset does no harm."""

    seen: Floats  # K x D; the total weight of the positions where that number was not missing
    means: Floats  # K x D
    scatter: Floats  # K x D x D, or K x D x 1 for the squares alone, or K x D x 0

    @staticmethod
    def of(values: Floats, weights: Floats, near: Floats, products: int) -> "Moments":
        """Of `values` (T x D) under `weights` (T x K), with so many `products` in a row of scatter.

        The means are likely to be `near` these, and stay so for a state without any weight.
        """
        return Moments(*weighted_moments(values, weights, near, products))

    def about(self, shift: Floats, weights: Floats) -> "Moments":
        """A copy with the scatter of more `weights` (K x D) at a distance of `shift` (K x D)."""
        weighted = (weights * shift)[:, :, None]
        more = weighted * (shift[:, None] if self.scatter.shape[2] > 1 else shift[:, :, None])
        return Moments(self.seen, self.means, self.scatter + more)

    def __add__(self, other: "Moments") -> "Moments":  # type: ignore[override]
        """The pairwise update of Chan, Golub and LeVeque (1979)."""
        seen = self.seen + other.seen
        gap = other.means - self.means
        share = ratio(other.seen, seen)
        # Moving the heavier mean keeps its digits, should the lighter one be far away.
        from_ours = self.means + share * gap
        from_theirs = other.means - ratio(self.seen, seen) * gap
        means = np.where(share < 0.5, from_ours, from_theirs)
        return Moments(seen, means, self.scatter + other.scatter).about(gap, self.seen * share)

    def __mul__(self, factor: float) -> "Moments":  # type: ignore[override]
        return Moments(self.seen * factor, self.means, self.scatter * factor)


def weighted_sums(values: Floats, weights: Floats) -> Floats:
    """2 x K x D: each state's weighted sums of T x D `values`, and the weight of those not NaN."""
    seen, means, _ = Moments.of(values, weights, np.zeros((weights.shape[1], values.shape[1])), 0)
    return np.array([seen * means, seen])


def resolution(column: Floats) -> float:
    """The finest step between the values: the grid that they were rounded to, if there is one.

    It is 0 for a column that is constant. One close pair does not count unless both values recur.
    """
    values = np.sort(column)
    values = values[: values.searchsorted(np.inf)]  # NaN comes last
    if len(values) < 2:
        return 0.0
    gaps = values[1:] - values[:-1]
    tenth = len(values) // 10
    steps = (gaps > _ROUNDING_NOISE * (values[-1 - tenth] - values[tenth])).nonzero()[0]
    if len(steps) < 2:
        return float(gaps.max())
    sizes = gaps[steps]
    finest = (sizes[1:] + sizes[:-1]).min() / 2
    if len(steps) < len(gaps):
        recurs = np.diff(steps, prepend=-1, append=len(gaps)) > 1
        finest = sizes[recurs[1:] & recurs[:-1]].min(initial=finest)
    return float(finest)


def variance_floor(sample: Floats) -> Floats:
    """For each column, the variance of rounding to its resolution.

    A state that spreads over two or more of the data's values is above it. A constant column has
    no resolution, so any floor will do, and a hundredth of its value keeps to its units.
    """
    floors = []
    for column in sample.T:
        step = resolution(column) or 0.01 * (np.nanmax(abs(column), initial=0) or 1.0)
        floors.append(max(step, 1e-140) ** 2 / 12)
    return np.array(floors)


def joint_floor(sample: Floats) -> Floats:
    """Lower where the columns move together, since their difference is then finer than either."""
    floor = variance_floor(sample)
    whole = sample[~np.isnan(sample).any(axis=1)]
    varying = whole[:, np.ptp(whole, axis=0) > 0] if len(whole) else whole
    if not len(varying) > varying.shape[1] > 1:
        return floor
    varying = clipped(varying)
    varying -= varying.mean(axis=0)
    variances = np.linalg.eigvalsh(np.corrcoef((varying / abs(varying).max(axis=0)).T))
    # A direction in which the data does not vary at all is like a constant column.
    return floor * min(100 * float(variances[variances > 1e-14].min()), 1.0)


def floor_for(restrictions: Restrictions, full: bool = False, spherical: bool = False) -> Floats:
    floor = restrictions.from_sample(joint_floor if full else variance_floor)
    if floor is None:
        return np.full(1, 1e-280)
    return floor.min(keepdims=True) if spherical else floor


def _in_floors(covariances: Floats, floor: Floats) -> Floats:
    """What to divide full covariances by, for the floor to be 1 in every direction."""
    units = np.sqrt(np.maximum(floor, _CONDITION * covariances.diagonal(0, 1, 2)).clip(1e-290))
    return np.asarray(units[:, :, None] * units[:, None])


def headroom(covariances: Floats, floor: Floats) -> Floats:
    """For each covariance, its variance over the floor's, in the direction where that is least."""
    if covariances.ndim == 2:
        return np.asarray((covariances / floor).min(axis=1))
    return np.asarray(np.linalg.eigvalsh(covariances / _in_floors(covariances, floor))[:, 0])


def _floored(covariances: Floats, old: Floats, floor: Floats) -> Floats:
    """Raise the variance in any direction to the floor; leave all else exactly as it is.

    Where `old` was below the floor, the floor is as low as that, so that the step loses nothing.
    """
    if covariances.ndim == 2:
        return np.maximum(covariances, np.minimum(floor, old))
    covariances = (covariances + covariances.mT) / 2
    try:  # much the quickest way to see that all are above it
        np.linalg.cholesky(covariances / _in_floors(covariances, floor) - np.eye(old.shape[1]))
        return covariances
    except np.linalg.LinAlgError:
        lowered = np.linalg.eigvalsh(old / np.sqrt(floor) / np.sqrt(floor)[:, None])[:, :1]
    squares = _in_floors(covariances, floor * lowered.clip(0, 1))
    # Among models that run side by side, one that underflowed has no finite counts, and is redone.
    variances, axes = np.linalg.eigh(np.nan_to_num(covariances / squares, posinf=0, neginf=0))
    raised = (axes * variances.clip(1)[:, None]) @ axes.mT * squares
    return np.where(variances[:, :1, None] < 1, (raised + raised.mT) / 2, covariances)


def with_prior_means(moments: Moments, restrictions: Restrictions) -> Moments:
    """The `moments`, with the observations that any conjugate prior on the means is worth."""
    prior = restrictions.priors.get("covariances")
    if not isinstance(prior, NormalInverseWishartPrior):
        return moments
    seen = np.broadcast_to(prior.weight[:, None], prior.mean.shape)
    return moments + Moments(seen, prior.mean, np.zeros(moments.scatter.shape))


def estimated(
    moments: Moments,
    old: Floats,
    floor: Floats,
    restrictions: Restrictions,
    group: int,
    spherical: bool,
) -> Floats:
    """The likeliest covariances, shaped like `old` and tied within each `group` of neighbours."""
    locked = restrictions.locks.get("covariances")
    scatter = moments.scatter.reshape(old.shape)
    seen = moments.seen[:, :, None] if old.ndim == 3 else moments.seen
    if isinstance(prior := restrictions.priors.get("covariances"), InverseWishartPrior):
        scatter = scatter + prior.scale
        seen = seen + prior.count
    if spherical or group > 1:
        totals = np.array(np.broadcast_arrays(scatter, seen))
        if spherical:
            totals[:] = totals.sum(axis=2, keepdims=True)
        grouped = totals.reshape(2, -1, group, *old.shape[1:])
        scatter, seen = grouped.sum(axis=2).repeat(group, axis=1)
    if locked is None and np.count_nonzero(seen > 0) == seen.size:
        return _floored(scatter / seen, old, floor)
    raised = _floored(np.divide(scatter, seen, out=old.copy(), where=seen > 0), old, floor)
    return restrictions.keep("covariances", np.where(seen > 0, raised, np.nan), old)


def covariance_gradient(moments: Moments, covariances: Floats) -> Floats:
    """Of the log-likelihood, where the scatter is about the model's own means."""
    if covariances.ndim == 2:
        return np.asarray((moments.scatter[:, :, 0] / covariances - moments.seen) / covariances / 2)
    precisions = np.linalg.inv(covariances)
    excess = moments.scatter - moments.seen[:, :, None] * covariances
    return np.asarray(precisions @ excess @ precisions / 2)


def divided(values: Floats, covariances: Floats) -> Floats:
    """Each state's inverse covariance times its `values`, K x D x any."""
    if covariances.ndim == 2:
        return values / covariances[:, :, None]
    return np.asarray(np.linalg.solve(covariances, values))


def deviations(covariances: Floats) -> Floats:
    return np.sqrt(covariances if covariances.ndim == 2 else covariances.diagonal(0, 1, 2))
