"""The contract of a family of transitions."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.components import Component, Restrictions, maximised
from trellium.inference.counts import Statistics


class Transitions(Component, ABC):
    """How the chain moves between K states. Its parameters are kept as those of `Emissions` are."""

    @abstractmethod
    def matrix(self) -> Floats:
        """K x K: P(the column's state next | the row's state now)."""

    def endings(self) -> Floats | None:
        """K: P(the sequence ends | the state), if that is modelled. It is part of each row."""
        return None

    def table(self) -> Floats:
        """The matrix, with the endings as one more column if there are any."""
        endings = self.endings()
        return self.matrix() if endings is None else np.column_stack([self.matrix(), endings])

    @abstractmethod
    def statistics(self, steps: Floats, endings: Floats) -> Statistics:
        """What training needs to know of the expected `steps` (K x K) and `endings` (K).

        The result is an array, or anything else that can be added, and multiplied by a float.
        """

    @abstractmethod
    def updated(self, statistics: Statistics, restrictions: Restrictions, /) -> Self:
        """The likeliest parameters. Those that are locked or come out NaN are put back after."""

    def resembling(self, table: Floats, restrictions: Restrictions) -> Self:
        """For a start: as near as the family allows to these weights, laid out as `table` is."""
        states, table = self.matrix().shape[1], table * (self.table() > 0)
        return maximised(self, self.statistics(table[:, :states], table[:, -1]), restrictions)

    def places(self, emitted: int) -> tuple[int, ...]:
        """The columns of the data that are its covariates, if the emissions take so many.

        A family that has any also defines `matrices` and `statistics_by_step`.
        """
        return ()

    def filled(self, covariates: Floats) -> Floats:
        """T x C, with values in place of NaN."""
        return covariates

    def matrices(self, covariates: Floats) -> Floats:
        """T x K x K, from T x C."""
        raise NotImplementedError

    def statistics_by_step(self, steps: Floats, matrices: Floats, covariates: Floats) -> Statistics:
        """`statistics`, from the expected `steps` into each position and its `matrices`."""
        raise NotImplementedError

    @abstractmethod
    def permuted(self, order: Ints) -> Self:
        """The same chain with its states in this `order`."""
