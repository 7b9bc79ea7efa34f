"""What the starts and the transitions that depend on covariates have in common."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Floats
from trellium.errors import TrelliumError
from trellium.families.base import Family


class ChainFamily(Family):
    """A family of starts or of transitions."""

    typical: tuple[float, ...] = ()
    """The usual value of each covariate, which stands in for a missing one."""

    covariates: tuple[int, ...] | None = None
    """Their indices among the model's terms. By default they follow those of the emissions."""

    def covariate_columns(self, first: int) -> tuple[int, ...]:
        """Where its covariates are, if the terms that other families read come before `first`."""
        usual = tuple(range(first, first + len(self.typical)))
        return usual if self.covariates is None else self.covariates


class Covariates(NamedTuple):
    """The `covariates` and the `typical` values of a `ChainFamily`."""

    indices: tuple[int, ...] | None
    typical: tuple[float, ...]

    @staticmethod
    def checked(
        indices: Iterable[int] | None, typical: Iterable[float] | None, count: int
    ) -> "Covariates":
        """From a constructor's arguments, for a family that has so many covariates."""
        where = None if indices is None else tuple(map(int, indices))
        means = (0.0,) * count if typical is None else tuple(map(float, typical))
        if len(means) != count or (where is not None and len(where) != count):
            raise TrelliumError(f"`covariates` and `typical` must have {count} entries each")
        if min(where or (0,)) < 0 or not np.isfinite(means).all():
            raise TrelliumError("`covariates` count from 0, and `typical` values are finite")
        return Covariates(where, means)


def cells_of(given: Iterable[Iterable[int]], shape: tuple[int, ...], name: str) -> Bools:
    """A mask of this `shape`, from a constructor's argument that lists the indices of cells."""
    mask = np.zeros(shape, np.bool_)
    for cell in given:
        cell = tuple(cell)
        if len(cell) != len(shape) or not all(0 <= i < n for i, n in zip(cell, shape, strict=True)):
            raise TrelliumError(f"`{name}` takes indices within {shape}, not {cell}")
        mask[cell] = True
    return mask


def listed_cells(mask: Bools) -> tuple[tuple[int, ...], ...]:
    """The reverse of `cells_of`."""
    return tuple(map(tuple, np.argwhere(mask).tolist()))


def for_each_model(mask: Bools, like: Floats) -> Bools:
    """One model's `mask`, for the rows of however many are side by side `like` these."""
    return mask if len(mask) == len(like) else np.concatenate([mask] * (len(like) // len(mask)))
