"""Labels for `Family.ties`: cells with equal labels share a value, and -1 marks a fixed one."""

import math
from collections.abc import Sequence

import numpy as np

from trellium.arrays import Bools, Ints


def _untied(shape: tuple[int, ...]) -> Ints:
    return np.arange(math.prod(shape)).reshape(shape)


def labels_unless(fixed: Bools, shape: tuple[int, ...]) -> Ints:
    """Each cell is free, but for those that are `fixed`, which is broadcast to the `shape`."""
    return np.where(fixed, -1, _untied(shape))


def tied_along(shape: tuple[int, ...], axes: Sequence[int]) -> Ints:
    """For a parameter that has one value along these axes."""
    own = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return np.broadcast_to(_untied(own), shape)


def shared_by_states(shape: tuple[int, ...], regressors: Sequence[int]) -> Ints:
    """For K x D x P coefficients, where those on some `regressors` are equal in all states."""
    labels = _untied(shape)
    labels[:, :, regressors] = labels[:1, :, regressors]
    return labels
