"""The M-step and the gradient of Gaussian covariances: diagonal, full, tied or spherical."""

import numpy as np

from trellium.arrays import Floats
from trellium.emissions.floor import floored
from trellium.emissions.moments import Moments
from trellium.families.priors import InverseWishartPrior, NormalInverseWishartPrior
from trellium.families.restrictions import Restrictions


def with_prior_means(moments: Moments, restrictions: Restrictions) -> Moments:
    """The `moments`, with the observations that any conjugate prior on the means is worth."""
    prior = restrictions.priors.get("covariances")
    if not isinstance(prior, NormalInverseWishartPrior):
        return moments
    seen = np.broadcast_to(prior.weight[:, None], prior.mean.shape)
    return moments + Moments(seen, prior.mean, np.zeros(moments.scatter.shape))


def likeliest_covariances(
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
        return floored(scatter / seen, old, floor)
    raised = floored(np.divide(scatter, seen, out=old.copy(), where=seen > 0), old, floor)
    return restrictions.keep("covariances", np.where(seen > 0, raised, np.nan), old)


def covariance_gradient(moments: Moments, covariances: Floats) -> Floats:
    """Of the log-likelihood, where the scatter is about the model's own means."""
    if covariances.ndim == 2:
        return np.asarray((moments.scatter[:, :, 0] / covariances - moments.seen) / covariances / 2)
    precisions = np.linalg.inv(covariances)
    excess = moments.scatter - moments.seen[:, :, None] * covariances
    return np.asarray(precisions @ excess @ precisions / 2)


def times_precision(values: Floats, covariances: Floats) -> Floats:
    """Each state's inverse covariance times its `values`, K x D x any."""
    if covariances.ndim == 2:
        return values / covariances[:, :, None]
    return np.asarray(np.linalg.solve(covariances, values))


def standard_deviations(covariances: Floats) -> Floats:
    return np.sqrt(covariances if covariances.ndim == 2 else covariances.diagonal(0, 1, 2))
