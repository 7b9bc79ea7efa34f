"""Estimating covariances: tied, spherical, and never collapsed."""

import numpy as np

from trellium.arrays import Bools, Floats

_FLOOR = 1e-4  # of the square of the data's local scale
_CONDITION = 1e-12  # how thin a full covariance may be, against its own variances


def variance_floor(sample: Floats) -> Floats:
    """The least variance for each column of the data (N x D), in that column's units.

    The scale is the width of a twentieth of the distinct values, where they lie densely. Unlike
    the overall variance, that is not inflated by outliers or by the distance between clusters.
    """
    scales = []
    for column in sample.T:
        distinct = np.unique(column[~np.isnan(column)])
        size = abs(distinct[len(distinct) // 2]) if len(distinct) else 0.0
        step = max(1, len(distinct) // 20)
        widths = distinct[step:] - distinct[:-step]
        scale = np.sort(widths)[len(widths) // 4] if len(widths) else size or 1.0
        scales.append(max(scale, 1e-12 * size, 1e-140))
    return _FLOOR * np.square(scales)


def floored(covariances: Floats, floor: Floats) -> Floats:
    """Raise the variance in any direction to the floor; leave all else exactly as it is."""
    if covariances.ndim == 2:
        return np.maximum(covariances, floor)
    covariances = (covariances + covariances.mT) / 2
    units = np.sqrt(np.maximum(floor, _CONDITION * covariances.diagonal(0, 1, 2)))
    squares = units[:, :, None] * units[:, None]
    variances, axes = np.linalg.eigh(covariances / squares)
    if variances.min() >= 1:
        return covariances
    raised = (axes * variances.clip(1)[:, None]) @ axes.mT * squares
    return np.where(
        (variances.min(axis=1) < 1)[:, None, None], (raised + raised.mT) / 2, covariances
    )


def pooled(scatter: Floats, seen: Floats, free: Bools, group: int, spherical: bool) -> Floats:
    """Scatter over weight, added up within each `group` of neighbours; NaN with no data.

    `seen` is K x D, and the Gaussians that are not `free` (K) take no part.
    """
    totals = np.empty((2, *scatter.shape))
    totals[0], totals[1] = scatter, seen[:, :, None] if scatter.ndim == 3 else seen
    totals[:, ~free] = 0.0
    if spherical:
        totals = totals.sum(axis=2, keepdims=True).repeat(scatter.shape[1], axis=2)
    if group > 1:
        totals = totals.reshape(2, -1, group, *scatter.shape[1:]).sum(axis=2).repeat(group, axis=1)
    return np.asarray(totals[0] / totals[1])
