"""A start that depends on the covariates in a sequence's first row, by a multinomial logit."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats, Ints, for_kernel
from trellium.errors import TrelliumError
from trellium.families.base import LinearTerms
from trellium.families.covariates import Covariates, cells_of, labels_unless
from trellium.families.linear import Coefficients, Quadratic
from trellium.families.parameters import Estimate, Real
from trellium.families.priors import NormalPrior
from trellium.families.restrictions import Restrictions
from trellium.kernels.hmm.arithmetic import softmax_matrices
from trellium.start.base import Start


class StartLogit(Start):
    """log P(starting in k) / P(starting in the first state) = logits[k] + slopes[k] @ covariates.

    logits: K, of which the first is 0. They are kept as 1 x K, a row for each model.
    slopes: K x C, likewise.
    covariates, typical: as for `TransitionLogit`.
    closed: the states in which no sequence begins. The odds are against the first that is open.
    """

    logits = Real("S x K")
    slopes = Real("S x K x C")
    side_by_side = True
    heeds_constraints = True
    heeded_priors = (NormalPrior,)

    def __init__(
        self,
        logits: ArrayLike,
        slopes: ArrayLike,
        covariates: Iterable[int] | None = None,
        typical: Iterable[float] | None = None,
        closed: Iterable[int] = (),
    ) -> None:
        self.logits = logits
        is_one_model = type(slopes) is not Estimate and np.ndim(slopes) == 2
        self.slopes = np.asarray(slopes)[None] if is_one_model else slopes
        _, states, count = self.slopes.shape
        self.covariates, self.typical = Covariates.checked(covariates, typical, count)
        self.closed = tuple(map(int, closed))
        self._open = ~cells_of(zip(self.closed), (states,), "closed")
        self._baseline = int(self._open.argmax())
        self._fixed = ~self._open | (np.arange(states) == self._baseline)
        if not self._open.any():
            raise TrelliumError("`closed` must leave some state to start in")
        if type(logits) is not Estimate and self._coefficients.centred[:, self._baseline].any():
            raise TrelliumError("the logits are against the first state, so its own must be 0")

    @cached_property
    def _coefficients(self) -> Coefficients:
        return Coefficients(self.logits, self.slopes, np.array(self.typical), ("logits", "slopes"))

    def _with(self, logits: Floats, slopes: Floats) -> Self:
        options = self.covariates, self.typical, self.closed
        return type(self)(Estimate(for_kernel(logits)), Estimate(for_kernel(slopes)), *options)

    def ties(self) -> Mapping[str, Ints]:
        return {
            "logits": labels_unless(np.broadcast_to(self._fixed, self.logits.shape)),
            "slopes": labels_unless(np.broadcast_to(self._fixed[:, None], self.slopes.shape)),
        }

    def linear_terms(self) -> LinearTerms:
        return LinearTerms("logits", "slopes", np.array(self.typical))

    def distribution(self, matrix: Floats) -> Floats:
        return np.asarray(self.distributions(np.array([self.typical]))[0])

    def distributions(self, covariates: Floats) -> Floats:
        coefficients = self._coefficients.centred.copy()
        coefficients[:, ~self._open, 0] = -np.inf
        shares = softmax_matrices(coefficients, covariates - self.typical)
        return shares.reshape(len(covariates), self.logits.size)

    def statistics(self, firsts: Floats, covariates: Floats) -> Quadratic:
        shape = len(covariates), *self.logits.shape
        each = firsts, self.distributions(covariates)
        counts, chances = (own.reshape(shape).transpose(1, 2, 0) for own in each)
        return self._coefficients.of_logits(counts, chances, self._coefficients.terms(covariates))

    def gradient(self, statistics: Quadratic) -> dict[str, Floats]:
        logits, slopes = self._coefficients.gradient(statistics)
        return {"logits": logits, "slopes": slopes}

    def updated(self, statistics: Quadratic, restrictions: Restrictions) -> Self:
        """The family after one step of Newton's method."""
        fixed = np.broadcast_to(self._fixed[:, None], self._coefficients.centred.shape)
        logits, slopes = self._coefficients.step(statistics, restrictions, fixed)
        return self._with(self.logits + logits, self.slopes + slopes)

    def seeded(self, weights: Floats, restrictions: Restrictions) -> Self:
        slopes = restrictions.keep("slopes", np.zeros(self.slopes.shape), self.slopes)
        logs = np.log(weights.reshape(self.logits.shape).clip(1e-6 * weights.max()))
        logits = (logs - logs[:, self._baseline, None] - slopes @ self.typical) * self._open
        return self._with(restrictions.keep("logits", logits, self.logits), slopes)

    def permuted(self, order: Ints) -> Self:
        is_open = self._open[order]
        baseline = order[is_open.argmax()]
        logits = (self.logits[:, order] - self.logits[:, baseline, None]) * is_open
        slopes = (self.slopes[:, order] - self.slopes[:, baseline, None]) * is_open[:, None]
        return self.replace(logits=logits, slopes=slopes, closed=np.flatnonzero(~is_open))
