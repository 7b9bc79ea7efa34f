"""The floor that keeps a state's variance from collapsing: that of the data's own rounding."""

import numpy as np

from trellium.arrays import Floats
from trellium.emissions.clustering import clipped
from trellium.families.restrictions import Restrictions

_CONDITION = 1e-12  # how thin a full covariance may be, against its own variances
_ROUNDING_NOISE = 1e-11  # of a column's spread; values this close are the same one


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
    """The least variance for each column of the data, or one for all if they are `spherical`."""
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


def floored(covariances: Floats, old: Floats, floor: Floats) -> Floats:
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
