"""A start that depends on the covariates in a sequence's first row, by a multinomial logit."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats, Ints
from trellium.errors import TrelliumError
from trellium.families.covariates import Covariates, cells_of
from trellium.families.linear import Quadratic
from trellium.families.logit import ChainLogit
from trellium.families.parameters import Estimate, Real
from trellium.start.base import Start


class StartLogit(ChainLogit, Start):
    """log P(starting in k) / P(starting in the first state) = logits[k] + slopes[k] @ covariates.

    logits: K, of which the first is 0. They are kept as 1 x K, a row for each model.
    slopes: K x C, likewise.
    covariates, typical: as for `TransitionLogit`.
    closed: the states in which no sequence begins. The odds are against the first that is open.
    """

    logits = Real("S x K")
    slopes = Real("S x K x C")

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
        models, states, count = self.slopes.shape
        self.covariates, self.typical = Covariates.checked(covariates, typical, count)
        self.closed = tuple(map(int, closed))
        is_open = ~cells_of(zip(self.closed), (states,), "closed")
        if not is_open.any():
            raise TrelliumError("`closed` must leave some state to start in")
        self._open = is_open[None].repeat(models, axis=0)
        self._baseline = self._open & (np.arange(states) == is_open.argmax())
        self._fixed = (~self._open | self._baseline)[:, :, None].repeat(1 + count, axis=2)
        if type(logits) is not Estimate and self._coefficients.centred[self._baseline].any():
            raise TrelliumError("the logits are against the first state, so its own must be 0")

    def distribution(self, matrix: Floats) -> Floats:
        return np.asarray(self.distributions(np.array([self.typical]))[0])

    def distributions(self, covariates: Floats) -> Floats:
        return self._probabilities(covariates).reshape(len(covariates), self.logits.size)

    def statistics(self, firsts: Floats, covariates: Floats) -> Quadratic:
        shape = len(covariates), *self.logits.shape
        each = firsts, self.distributions(covariates)
        counts, chances = (own.reshape(shape).transpose(1, 2, 0) for own in each)
        return self._coefficients.of_logits(counts, chances, self._coefficients.terms(covariates))

    def permuted(self, order: Ints) -> Self:
        is_open = self._open[0, order]
        baseline = order[is_open.argmax()]
        logits = (self.logits[:, order] - self.logits[:, baseline, None]) * is_open
        slopes = (self.slopes[:, order] - self.slopes[:, baseline, None]) * is_open[:, None]
        return self.replace(logits=logits, slopes=slopes, closed=np.flatnonzero(~is_open))
