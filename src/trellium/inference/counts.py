"""How often each part of a model was used, which is all that training needs of the data."""

from typing import Any, NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints

Statistics = Any  # a family's own: anything that can be added, and multiplied by a float


class Counts(NamedTuple):
    """The counts of S models side by side, whether they come from labels or from an E-step.

    They can be added, and multiplied by a float. A part that was not counted is None.
    """

    start: Floats | None = None  # S x K
    transitions: Statistics = None  # by arc, or what a family has made of those
    end: Floats | None = None  # S x K
    emissions: Statistics = None  # by column
    log_likelihood: Floats | None = None  # S

    def __add__(self, other: "Counts") -> "Counts":  # type: ignore[override]
        return Counts(*map(added, self, other))

    def __mul__(self, factor: float) -> "Counts":  # type: ignore[override]
        return Counts(*(None if part is None else part * factor for part in self))


def sums_by_group(table: Floats, groups: Ints, count: int) -> Floats:
    """T x `count`: the columns of a `table` added up by their `groups`, of which -1 is none."""
    order = groups.argsort(kind="stable")
    present, firsts = np.unique(groups[order], return_index=True)
    sums = np.zeros((len(table), count + 1))
    sums[:, present] = np.add.reduceat(table.take(order, axis=1), firsts, 1)
    return np.ascontiguousarray(sums[:, :count])


def added(left: Statistics, right: Statistics) -> Statistics:
    """The sum of two things, of which either may be None."""
    if left is None or right is None:
        return right if left is None else left
    return left + right
