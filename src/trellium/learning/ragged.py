"""The free numbers of distributions of different lengths, such as those of a graph's arcs."""

from abc import ABC, abstractmethod

import numpy as np

from trellium.arrays import Bools, Floats, Ints

LOST_IN_ROUNDING = 1e-28  # a probability that is worked out as what the rest of its row leave


class OnSpheres(ABC):
    """Distributions whose `size` numbers are the stereographic projections of their roots."""

    size: int

    @abstractmethod
    def _row_sums(self, numbers: Floats) -> Floats:
        """For each of S x P `numbers`, the sum of those in its distribution."""

    def log_odds(self, numbers: Floats) -> Floats:
        return 2 * np.log(abs(2 * numbers / (1 - self._row_sums(numbers * numbers))))

    def from_log_odds(self, odds: Floats) -> tuple[Floats, Floats]:
        totals = 1 + self._row_sums(np.exp(odds))
        # The logarithms of all the cells, where a row's numbers share that of its largest
        shares = 1 + 1 / self._row_sums(np.ones((1, self.size)))
        volumes = (odds - shares * np.log(totals)).sum(axis=1)
        return np.exp(odds / 2) / (1 + np.sqrt(totals)), volumes


class RaggedDistributions(OnSpheres):
    """The map that `vector` has for a table of probabilities, for one model's flat `values`.

    rows: the distribution that each cell is in.
    fixed: the cells that no number moves, if any.
    """

    def __init__(self, values: Floats, rows: Ints, fixed: Bools | None) -> None:
        self._values = values
        flat = values.ravel()
        free = np.arange(len(flat)) if fixed is None else np.flatnonzero(~fixed)
        free = free[np.lexsort((-flat[free], rows[free]))]
        is_largest = np.diff(rows[free], prepend=-1) != 0
        self._largest = free[is_largest]
        self.cells: Ints = free[~is_largest]
        self.size = len(self.cells)
        self._owners = (is_largest.cumsum() - 1)[~is_largest]
        self._mass = flat[self._largest] + self._sums(flat[self.cells])

    def _sums(self, others: Floats) -> Floats:
        return np.bincount(self._owners, others, len(self._largest)).astype(np.float64)

    def numbers(self, values: Floats, models: int) -> Floats:
        numbers = np.empty((models, self.size))
        for own, flat in zip(numbers, values, strict=True):
            largest = flat[self._largest]
            scales = np.sqrt(largest + self._sums(flat[self.cells]) + 1e-300) + np.sqrt(largest)
            own[:] = np.sqrt(flat[self.cells]) / scales[self._owners]
        return numbers

    def values(self, numbers: Floats) -> Floats:
        values = self._values.repeat(len(numbers), axis=0)
        for flat, squares in zip(values, numbers * numbers, strict=True):
            half = 0.5 * self._sums(squares)
            largest = np.square(0.5 - half)
            scales = self._mass / np.square(0.5 + half)
            flat[self._largest] = largest * (largest >= LOST_IN_ROUNDING) * scales
            flat[self.cells] = squares * scales[self._owners]
        return values

    def _row_sums(self, numbers: Floats) -> Floats:
        return np.array([self._sums(own)[self._owners] for own in numbers])
