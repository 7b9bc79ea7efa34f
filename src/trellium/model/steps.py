"""A family of transitions and its covariates, as the varying steps that inference reads."""

import numpy as np

from trellium.arrays import Floats, for_kernel
from trellium.families.statistics import WeightedRows
from trellium.inference.chunks import Positions
from trellium.inference.counts import Statistics
from trellium.kernels.hmm.arithmetic import sums_by_row
from trellium.model.observations import Observations
from trellium.transitions import Transitions


def statistics_of_steps(
    family: Transitions, steps: Floats, covariates: Floats, keeps_rows: bool
) -> Statistics:
    """The family's statistics of T x SK x K expected `steps`; with `keeps_rows`, the steps."""
    if keeps_rows:
        return WeightedRows.of(covariates, steps)
    return family.statistics(steps, family.matrices(covariates), covariates)


class FamilySteps:
    """Each position's matrices are worked out when they are needed, and then forgotten."""

    keeps_rows = False  # in place of the family's statistics, for a numerical M-step

    def __init__(self, family: Transitions, covariates: Floats) -> None:
        self._family = family
        self._covariates = covariates

    def weights(self, positions: Positions) -> Floats:
        matrices = np.asarray(self._family.matrices(self._covariates[positions]), np.float64)
        return matrices.reshape(-1, matrices.shape[2], matrices.shape[2])

    def statistics(self, positions: Positions, counts: Floats, weights: Floats) -> Statistics:
        covariates = self._covariates[positions]
        shape = len(covariates), -1, counts.shape[2]
        if self.keeps_rows:
            return WeightedRows.of(covariates, counts.reshape(shape))
        return self._family.statistics(counts.reshape(shape), weights.reshape(shape), covariates)

    def finished(self, total: Statistics) -> Statistics:
        """The family's statistics, from the sum of those of all the positions."""
        return total


class _RepeatedSteps(FamilySteps):
    """Positions that have the same covariates share their matrices, and pool their counts."""

    def __init__(self, family: Transitions, observations: Observations) -> None:
        assert observations.distinct_covariates is not None
        distinct, self._rows = observations.distinct_covariates
        super().__init__(family, distinct)
        self._table = super().weights(slice(None))

    def weights(self, positions: Positions) -> Floats:
        by_row = self._table.reshape(len(self._covariates), -1)
        return by_row.take(self._rows[positions], axis=0).reshape(-1, *self._table.shape[1:])

    def statistics(self, positions: Positions, counts: Floats, weights: Floats) -> Statistics:
        rows = self._rows[positions]
        # The kernels count by arrival, and the sums are quicker to turn round than the terms.
        arrivals = for_kernel(counts.mT).reshape(len(rows), -1)
        return sums_by_row(rows, arrivals, len(self._covariates)).reshape(self._table.shape)

    def finished(self, total: Statistics) -> Statistics:
        return super().statistics(slice(None), for_kernel(total.mT), self._table)


def steps_of(family: Transitions, observations: Observations) -> FamilySteps:
    """For observations that have covariates of the transitions."""
    assert observations.covariates is not None
    if observations.distinct_covariates is None:
        return FamilySteps(family, observations.covariates)
    return _RepeatedSteps(family, observations)
