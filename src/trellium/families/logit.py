"""The multinomial logit by which a start or the transitions depend on covariates."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np

from trellium.arrays import Bools, Floats, Ints, for_kernel
from trellium.families.base import LinearTerms
from trellium.families.covariates import ChainFamily
from trellium.families.linear import Coefficients, Quadratic
from trellium.families.parameters import Estimate, Real
from trellium.families.priors import NormalPrior
from trellium.families.restrictions import Restrictions
from trellium.families.ties import labels_unless
from trellium.kernels.hmm.arithmetic import softmax_matrices

_LEAST_SHARE = 1e-6  # of a row's largest weight, so that a start's logits are finite


class ChainLogit(ChainFamily):
    """Each of R rows picks one of K states, by log-odds against a baseline that are linear."""

    logits = Real("K x N")
    slopes = Real("K x N x C")
    side_by_side = True
    heeds_constraints = True
    heeded_priors = (NormalPrior,)

    _open: Bools  # R x K: the states that each row can pick
    _baseline: Bools  # R x K: the one that its odds are against
    _fixed: Bools  # R x K x (1 + C): the logits and the slopes that training leaves

    @cached_property
    def _coefficients(self) -> Coefficients:
        return Coefficients(self.logits, self.slopes, np.array(self.typical), ("logits", "slopes"))

    def _probabilities(self, covariates: Floats) -> Floats:
        """T x R x K, from T x C `covariates`."""
        coefficients = self._coefficients.centred.copy()
        coefficients[~self._open, 0] = -np.inf
        return softmax_matrices(coefficients, covariates - self.typical)

    def _with(self, logits: Floats, slopes: Floats) -> Self:
        return self.replace(
            logits=Estimate(for_kernel(logits)), slopes=Estimate(for_kernel(slopes))
        )

    def ties(self) -> Mapping[str, Ints]:
        return {
            "logits": labels_unless(self._fixed[:, :, 0], self.logits.shape),
            "slopes": labels_unless(self._fixed[:, :, 1:], self.slopes.shape),
        }

    def linear_terms(self) -> LinearTerms:
        return LinearTerms("logits", "slopes", np.array(self.typical))

    def gradient(self, statistics: Quadratic) -> dict[str, Floats]:
        logits, slopes = self._coefficients.gradient(statistics)
        return {"logits": logits, "slopes": slopes}

    def updated(self, statistics: Quadratic, restrictions: Restrictions) -> Self:
        """The family after one step of Newton's method."""
        logits, slopes = self._coefficients.step(statistics, restrictions, self._fixed)
        return self._with(self.logits + logits, self.slopes + slopes)

    def seeded(self, weights: Floats, restrictions: Restrictions) -> Self:
        """Free slopes of 0, and the odds of the `weights` at the typical covariates."""
        slopes = restrictions.keep("slopes", self.slopes * self._fixed[:, :, 1:], self.slopes)
        weights = weights.reshape(self.logits.shape)
        logs = np.log(weights.clip(_LEAST_SHARE * weights.max(axis=1, keepdims=True)))
        logits = (logs - logs[self._baseline][:, None] - slopes @ self.typical) * self._open
        return self._with(restrictions.keep("logits", logits, self.logits), slopes)
