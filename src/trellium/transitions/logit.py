"""Transitions that depend on covariates, through a multinomial logit against staying."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Bools, Floats, Ints, read_only
from trellium.errors import TrelliumError
from trellium.families.covariates import Covariates, cells_of, for_each_model, listed_cells
from trellium.families.linear import Quadratic
from trellium.families.logit import ChainLogit
from trellium.families.parameters import Estimate
from trellium.kernels.hmm.arithmetic import logit_derivatives
from trellium.transitions.base import Transitions

_Cells = tuple[tuple[int, ...], ...]


class TransitionLogit(ChainLogit, Transitions):
    """log P(from i to j) / P(staying in i) = logits[i, j] + slopes[i, j] @ covariates.

    logits: K x K, with zeros on the diagonal.
    slopes: K x K x C, likewise. The covariates in row t govern the step into t.
    covariates: their indices among the model's terms. By default they follow the emissions' own.
    typical: their means, which stand in for a missing one, and at which `HMM.transitions` is given.
    closed: the pairs of states (i, j) between which there is no step. Where staying is closed, the
        odds are against the first state that is open.
    unaffected: the slopes (i, j, covariate) that training leaves as they are, usually at 0.
    """

    def __init__(
        self,
        logits: ArrayLike,
        slopes: ArrayLike,
        covariates: Iterable[int] | None = None,
        typical: Iterable[float] | None = None,
        closed: Iterable[Iterable[int]] = (),
        unaffected: Iterable[Iterable[int]] = (),
    ) -> None:
        self.logits = logits
        self.slopes = slopes
        rows, states, count = self.slopes.shape
        if rows % states:
            raise TrelliumError(f"logits must have the shape K x K, not {self.logits.shape}")
        self.covariates, self.typical = Covariates.checked(covariates, typical, count)
        self.closed = tuple(tuple(map(int, arc)) for arc in closed)
        self.unaffected = tuple(tuple(map(int, slope)) for slope in unaffected)
        masks = _masks(states, count, self.closed, self.unaffected)
        self._open, self._baseline, self._fixed = (for_each_model(m, self.logits) for m in masks)
        if type(logits) is not Estimate and self._coefficients.centred[self._baseline].any():
            raise TrelliumError("the logits are against staying, so the diagonals must be 0")

    def matrices(self, covariates: Floats) -> Floats:
        return self._probabilities(covariates)

    def statistics(self, steps: Floats, matrices: Floats, covariates: Floats) -> Quadratic:
        terms = self._coefficients.terms(covariates)
        return self._coefficients.quadratic(*logit_derivatives(steps, matrices, terms), terms)

    def permuted(self, order: Ints) -> Self | None:
        cells = np.ix_(order, order)
        if not self._open.diagonal().all():  # the odds would be against other states
            return None
        unaffected = cells_of(self.unaffected, self.slopes.shape, "unaffected")
        return self.replace(
            logits=self.logits[cells],
            slopes=self.slopes[cells],
            closed=listed_cells(~self._open[cells]),
            unaffected=listed_cells(unaffected[cells]),
        )


@lru_cache(16)
def _masks(states: int, count: int, closed: _Cells, unaffected: _Cells) -> tuple[Bools, ...]:
    """One model's open arcs, each row's baseline, and the coefficients that training leaves."""
    is_open = ~cells_of(closed, (states, states), "closed")
    if not is_open.any(axis=1).all():
        raise TrelliumError("`closed` must leave each state some step")
    targets = np.where(is_open.diagonal(), np.arange(states), is_open.argmax(axis=1))
    baseline = targets[:, None] == np.arange(states)
    fixed = np.dstack([~is_open, cells_of(unaffected, (states, states, count), "unaffected")])
    fixed[baseline | ~is_open] = True
    return read_only(is_open), read_only(baseline), read_only(fixed)
