"""The free numbers of a parameter of probabilities, where a row of n free cells is n - 1 numbers.

The square roots of a row lie on a sphere, and the numbers are their stereographic projection, about
the row's largest cell. Unlike log-odds, they stay finite as a probability dies out.
"""

import numpy as np

from trellium.arrays import Bools, Floats, Ints, for_kernel, read_only
from trellium.kernels.learning.spheres import lift, project

_STEPS_FOR_A_CELL = 4  # as `Kernel.sized` counts them


class Distributions:
    """The map for parameters that are like one model's `values`.

    fixed: the cells that no number moves, if any.
    rows: the distribution that each cell is in, as for a graph's arcs. By default, its row.
    """

    def __init__(self, values: Floats, fixed: Bools | None, rows: Ints | None = None) -> None:
        self._values = values.reshape(1, -1)
        self._shape = -1, *values.shape[1:]
        width = values.shape[-1]
        if fixed is None and rows is None:
            free: Ints = np.arange(values.size)
            firsts = free[::width]
            poles = firsts + values.reshape(-1, width).argmax(axis=1)
            self._masses = np.ones(len(firsts))
        else:
            free = np.arange(values.size) if fixed is None else np.flatnonzero(~fixed)
            owners = free // width if rows is None else rows[free].astype(np.int64)
            order = owners.argsort(kind="stable")
            free = free[order]
            _, firsts, lengths = np.unique(owners[order], return_index=True, return_counts=True)
            own = self._values[0, free]
            largest = np.flatnonzero(own == np.maximum.reduceat(own, firsts).repeat(lengths))
            poles = largest[largest.searchsorted(firsts)]
            self._masses = np.add.reduceat(own, firsts)
        has_number = np.ones(len(free), np.bool_)
        has_number[poles] = False
        self.cells: Ints = free[has_number]
        """For each number, the cell that it stands for."""
        self.size = len(self.cells)
        self._bounds = np.append(firsts - np.arange(len(firsts)), self.size)
        self._layout = free[poles], self._bounds, self.cells

    def numbers(self, values: Floats, models: int) -> Floats:
        numbers = np.empty((models, self.size))
        run = project.sized(_STEPS_FOR_A_CELL * values.size)
        run(read_only(values.reshape(models, -1)), *self._layout, numbers)
        return numbers

    def values(self, numbers: Floats) -> Floats:
        values = self._values.repeat(len(numbers), 0)
        run = lift.sized(_STEPS_FOR_A_CELL * values.size)
        run(for_kernel(numbers), *self._layout, self._masses, values)
        return values.reshape(self._shape)

    def log_odds(self, numbers: Floats) -> Floats:
        return 2 * np.log(abs(2 * numbers / (1 - self._row_sums(numbers * numbers))))

    def from_log_odds(self, odds: Floats) -> tuple[Floats, Floats]:
        totals = 1 + self._row_sums(np.exp(odds))
        # The logarithms of all the cells, where a row's numbers share that of its largest
        shares = 1 + 1 / self._row_sums(np.ones((1, self.size)))
        volumes = (odds - shares * np.log(totals)).sum(axis=1)
        return np.exp(odds / 2) / (1 + np.sqrt(totals)), volumes

    def _row_sums(self, terms: Floats) -> Floats:
        """For each number, the sum of the `terms` of all the numbers in its row."""
        lengths = np.diff(self._bounds)
        sums = np.add.reduceat(terms, self._bounds[:-1][lengths > 0], 1)
        return np.asarray(sums.repeat(lengths[lengths > 0], axis=1))
