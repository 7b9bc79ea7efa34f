"""The contract of a family of transitions."""

from typing import ClassVar, Self

import numpy as np

from trellium.arrays import Floats
from trellium.errors import TrelliumError
from trellium.families.base import closed_form_step
from trellium.families.covariates import ChainFamily
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import WeightedRows
from trellium.inference.counts import Statistics


class Transitions(ChainFamily):
    """How the chain moves between K states. Its parameters are kept as those of `Emissions` are.

    A family defines `matrix`. Its `updated`, if it has one, is given the expected count of each
    step, laid out as `table` is.

    One that depends on covariates defines `typical` and `matrices` instead. Its `updated` is given
    what its `statistics` makes of the expected steps.
    """

    is_timed: ClassVar[bool] = False
    """Whether the time since the row before comes after its covariates, as one more."""

    @property
    def varies(self) -> bool:
        """Whether it has a matrix for each step."""
        return self.is_timed or len(self.typical) > 0

    def typical_row(self) -> Floats:
        """What `matrices` is given for a usual step."""
        return np.array([[*self.typical, *[1.0] * self.is_timed]])

    def matrix(self) -> Floats:
        """K x K: P(the column's state next | the row's state now), at the typical covariates."""
        return np.asarray(self.chances(self.typical_row())[0])

    def matrices(self, covariates: Floats) -> Floats:
        """T x K x K, from T x C `covariates`. Those in row t govern the step into t."""
        raise TrelliumError(f"{type(self).__name__} needs a `matrix` method")

    def chances(self, covariates: Floats) -> Floats:
        """The matrices for forecasts and samples, where some cells of `matrices` are densities."""
        return self.matrices(covariates)

    def mean_stays(self) -> Floats:
        """K: how long each state lasts on average; inf if it is never left."""
        table = self.table()
        states = table.shape[1] - (self.endings() is not None)
        staying = np.arange(len(table))[:, None] % states == np.arange(table.shape[1])
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(1 / (table * ~staying).sum(axis=1))

    def endings(self) -> Floats | None:
        """K: P(the sequence ends | the state), if that is modelled. It is part of each row."""
        return None

    def table(self) -> Floats:
        """The matrix, with the endings as one more column if there are any."""
        endings = self.endings()
        matrix = np.asarray(self.matrix(), np.float64)
        return matrix if endings is None else np.column_stack([matrix, endings])

    def statistics(self, steps: Floats, matrices: Floats, covariates: Floats) -> Statistics:
        """What `updated` needs of the expected `steps` into T rows, and of their `matrices`.

        The result is an array, or anything else that can be added, and multiplied by a float.
        """
        return WeightedRows.of(covariates, steps)

    def seeded(self, weights: Floats, restrictions: Restrictions) -> Self:
        """Starting parameters, as near as may be to these `weights`, laid out as `table` is."""
        counts = weights * (self.table() > 0)
        if self.varies:
            row = self.typical_row()
            counts = self.statistics(counts[None], self.matrices(row), row)
        return closed_form_step(self, counts, restrictions)
