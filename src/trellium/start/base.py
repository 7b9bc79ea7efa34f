"""The contract of a family of starts."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from trellium.arrays import Floats
from trellium.errors import TrelliumError
from trellium.families.base import closed_form_step
from trellium.families.covariates import ChainFamily
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import WeightedRows
from trellium.inference.counts import Statistics


class Start(ChainFamily, ABC):
    """How the first of K states is chosen. Its parameters are kept as those of `Emissions` are.

    A family defines `distribution`. Its `updated`, if it has one, is given the expected number of
    sequences that begin in each state.

    One that depends on covariates also defines `typical` and `distributions`. Its `updated` is
    given what its `statistics` makes of the expected first states.
    """

    @abstractmethod
    def distribution(self, matrix: Floats) -> Floats:
        """K probabilities. A start may depend on the `matrix` of the transitions, K x K."""

    def distributions(self, covariates: Floats) -> Floats:
        """N x K, from the N x C `covariates` in the first rows of N sequences."""
        raise TrelliumError(f"{type(self).__name__} needs a `distributions` method")

    def statistics(self, firsts: Floats, covariates: Floats) -> Statistics:
        """What `updated` needs of the N x K expected `firsts` states, in a form that adds up."""
        return WeightedRows.of(covariates, firsts)

    def seeded(self, weights: Floats, restrictions: Restrictions) -> Self:
        """Starting parameters, as near as may be to these K `weights`."""
        counts = weights
        if len(self.typical):
            counts = self.statistics(weights[None], np.array([self.typical]))
        return closed_form_step(self, counts, restrictions)
