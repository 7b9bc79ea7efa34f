"""Likelihoods by state, for a model whose states share the rows of its emissions."""

from dataclasses import dataclass, field

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.emissions.base import present_log_densities
from trellium.inference.chunks import Positions
from trellium.inference.counts import Statistics, sums_by_group
from trellium.model.likelihoods import FamilyLikelihoods


@dataclass
class StateLikelihoods(FamilyLikelihoods):
    """Likelihoods with a column for each state, as labels and the states' own posteriors need.

    emits: each state's row of the family, or -1 if it is silent.
    """

    emits: Ints = field(kw_only=True)

    def log_densities(self, positions: Positions) -> Floats:
        given = self.observations
        logs = present_log_densities(self.family, given.values[positions]).take(self.emits, axis=1)
        if given.label_rows is None or given.allowed is None:
            return logs
        return np.where(given.allowed[given.label_rows[positions]], logs, -np.inf)

    def statistics(self, positions: Positions, posteriors: Floats) -> Statistics:
        rows = self.family.observation_space.states
        return super().statistics(positions, sums_by_group(posteriors, self.emits, rows))
