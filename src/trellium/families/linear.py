"""Newton's method for the families whose parameters are linear in some covariates.

Such a family has R rows, one for each state of each model. A row has M outcomes, such as the states
that it leads to, and each of those has an intercept and C slopes. The work is done about the
covariates' centres, or a large offset would leave Newton's equations singular.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Floats, ratio, slices, solve_normal_equations
from trellium.families.priors import GammaPrior, NormalPrior, Prior
from trellium.families.restrictions import Restrictions

_CELLS_AT_A_TIME = 1 << 18


class Quadratic(NamedTuple):
    """Each row's expected log-likelihood to second order, in its M (1 + C) centred coefficients."""

    curvatures: Floats
    slopes_at_zero: Floats
    bounds: Floats  # 2 x C: minus the least of each centred covariate, and the greatest

    def __add__(self, other: "Quadratic") -> "Quadratic":  # type: ignore[override]
        sums = self.curvatures + other.curvatures, self.slopes_at_zero + other.slopes_at_zero
        return Quadratic(*sums, np.maximum(self.bounds, other.bounds))

    def __mul__(self, factor: float) -> "Quadratic":  # type: ignore[override]
        return Quadratic(self.curvatures * factor, self.slopes_at_zero * factor, self.bounds)

    def scaled(self, factors: Floats) -> "Quadratic":
        """Each row's, times a factor of its own."""
        own = factors.reshape(-1, 1)
        return Quadratic(self.curvatures * own[:, None], self.slopes_at_zero * own, self.bounds)


class Sharing(NamedTuple):
    """The `covariates`, by their indices, whose slopes are the same in each model's `states`."""

    covariates: Sequence[int]
    states: int


class Coefficients:
    """R x M `intercepts`, which hold where the covariates are 0, and R x M x C `slopes`.

    names: of those two parameters, by which their locks and priors go.
    """

    def __init__(
        self, intercepts: Floats, slopes: Floats, centres: Floats, names: tuple[str, str]
    ) -> None:
        self._intercepts = intercepts
        self._slopes = slopes
        self._centres = centres
        self._names = names
        self.centred = np.concatenate([(intercepts + slopes @ centres)[:, :, None], slopes], axis=2)
        """R x M x (1 + C): the intercepts at the centres, and the slopes."""

    def terms(self, covariates: Floats) -> Floats:
        """T x (1 + C): what the `centred` coefficients multiply."""
        terms = np.ones((1 + len(self._centres), len(covariates)))  # quicker than row by row
        terms[1:] = covariates.T
        terms[1:] -= self._centres[:, None]
        return terms.T

    def quadratic(self, slopes: Floats, curvatures: Floats, terms: Floats) -> Quadratic:
        """From the first derivatives and minus the second ones here, on rows with these `terms`."""
        covariates = terms[:, 1:]
        bounds = np.array([-covariates.min(0, initial=0.0), covariates.max(0, initial=0.0)])
        return Quadratic(curvatures, slopes + self._bend(curvatures), bounds)

    def of_logits(self, counts: Floats, chances: Floats, terms: Floats) -> Quadratic:
        """The quadratic of a multinomial logit, from R x M x T `counts` and `chances`."""
        rows, outcomes, width = self.centred.shape
        expected = counts.sum(axis=1, keepdims=True) * chances
        curvatures = np.empty((rows, outcomes * width, outcomes * width))
        for span in slices(0, rows, max(1, _CELLS_AT_A_TIME // max(outcomes * terms.size, 1))):
            shape = span.stop - span.start, outcomes * width, len(terms)
            left, right = ((own[span, :, None] * terms.T) for own in (expected, chances))
            curvatures[span] = _by_outcome(left @ terms)
            curvatures[span] -= left.reshape(shape) @ right.reshape(shape).mT
        return self.quadratic(((counts - expected) @ terms).reshape(rows, -1), curvatures, terms)

    def _bend(self, curvatures: Floats) -> Floats:
        return np.asarray(curvatures @ self.centred.reshape(len(curvatures), -1, 1))[:, :, 0]

    def pulls(self, quadratic: Quadratic) -> Floats:
        """R x M (1 + C): the gradient by the centred coefficients."""
        return quadratic.slopes_at_zero - self._bend(quadratic.curvatures)

    def gradient(self, quadratic: Quadratic) -> tuple[Floats, Floats]:
        """By the intercepts, and by the slopes."""
        cells = self.pulls(quadratic).reshape(self.centred.shape)
        return cells[:, :, 0], cells[:, :, 1:] + cells[:, :, :1] * self._centres

    def step(
        self,
        quadratic: Quadratic,
        restrictions: Restrictions,
        fixed: Bools | None = None,
        sharing: Sharing | None = None,
        is_exact: bool = False,
    ) -> tuple[Floats, Floats]:
        """The moves of the intercepts and the slopes, under any locks and priors.

        fixed: more cells that stay, shaped like `centred`.
        is_exact: whether the `quadratic` is the whole truth. Otherwise the step is damped.
        """
        curvatures = quadratic.curvatures
        pulls = self.pulls(quadratic)[:, :, None]
        if restrictions.priors.keys() & self._names:
            more_pulls, more_curvatures = self._of_priors(restrictions)
            pulls = pulls + more_pulls
            curvatures = curvatures + more_curvatures
        held = self._held(restrictions, fixed)
        together = restrictions.models, sharing.states if sharing and sharing.covariates else 1
        if held is None and together[1] == 1:
            moves = solve_normal_equations(curvatures, pulls)
        else:
            design = self._design(np.zeros(self.centred.shape, np.bool_) if held is None else held)
            if sharing and together[1] > 1:
                design = self._joined(design, sharing, restrictions.models)
            equations = design.mT @ curvatures @ design, design.mT @ pulls
            moves = design @ solve_normal_equations(*(_pooled(e, *together) for e in equations))
        moves = moves.reshape(self.centred.shape)
        if not is_exact:
            reach = _pooled(_reach(moves, quadratic.bounds), *together, np.maximum)
            moves *= ratio(np.log1p(reach), reach)[:, None, None]
        slopes = moves[:, :, 1:]
        intercepts = moves[:, :, 0] - slopes @ self._centres
        return intercepts if held is None else np.where(held[:, :, 0], 0.0, intercepts), slopes

    def _held(self, restrictions: Restrictions, fixed: Bools | None) -> Bools | None:
        if fixed is None and not restrictions.locks.keys() & self._names:
            return None
        held = np.zeros(self.centred.shape, np.bool_)
        for name, cells in zip(self._names, (held[:, :, 0], held[:, :, 1:]), strict=True):
            if name in restrictions.locks:
                cells |= restrictions.locks[name].reshape(cells.shape)
        return held if fixed is None else held | fixed

    def _of_priors(self, restrictions: Restrictions) -> tuple[Floats, Floats]:
        """What they add to the pulls and the curvatures of the centred coefficients."""
        first, second = map(restrictions.priors.get, self._names)
        pulls, precisions = _derivatives(first, self._intercepts)
        slope_pulls, slope_precisions = _derivatives(second, self._slopes)
        to_intercept = np.append(1.0, -self._centres)
        all_pulls = pulls[:, :, None] * to_intercept
        all_pulls[:, :, 1:] += slope_pulls
        blocks = precisions[:, :, None, None] * np.outer(to_intercept, to_intercept)
        blocks[:, :, 1:, 1:] += slope_precisions[..., None] * np.eye(len(self._centres))
        return all_pulls.reshape(len(blocks), -1, 1), _by_outcome(blocks)

    def _design(self, held: Bools) -> Floats:
        """For each row, how each coefficient that is free moves the centred ones."""
        rows, outcomes, width = held.shape
        design = np.eye(outcomes * width) * ~held.reshape(rows, 1, -1)
        # Where the intercept is held, a slope moves the outcome at the centres.
        by_outcome = design.reshape(rows, outcomes, width, -1)
        by_outcome[:, :, 0] += (self._centres @ by_outcome[:, :, 1:]) * held[:, :, :1]
        return np.asarray(design)

    def _joined(self, design: Floats, sharing: Sharing, models: int) -> Floats:
        """A `design` for the free numbers of all of a model's states, of which some are shared."""
        _, outcomes, width = self.centred.shape
        slots = np.arange(sharing.states * outcomes * width).reshape(-1, outcomes, width)
        shared = [1 + index for index in sharing.covariates]
        slots[:, :, shared] = slots[:1, :, shared]
        sources = slots.reshape(sharing.states, 1, -1, 1) == np.unique(slots)
        joined = design.reshape(models, sharing.states, -1, *design.shape[1:]) @ sources
        return np.asarray(joined.reshape(len(design), outcomes * width, -1))


def _pooled(values: Floats, models: int, states: int, pool: np.ufunc = np.add) -> Floats:
    """Each row, pooled with the like rows of its model's other states."""
    if states == 1:
        return values
    by_state = values.reshape(models, states, -1)
    return np.asarray(pool.reduce(by_state, 1).repeat(states, axis=0).reshape(values.shape))


def _reach(moves: Floats, bounds: Floats) -> Floats:
    """The most that each row's move changes an outcome, or the difference between two.

    A step that is shortened by log(1 + reach) / reach is sure to climb (Bach 2010).
    """
    below, above = bounds
    middle = moves[:, :, 0] + moves[:, :, 1:] @ ((above - below) / 2)
    sway = abs(moves[:, :, 1:]) @ ((above + below) / 2)
    reach = (abs(middle) + sway).max(axis=1)
    outcomes = middle.shape[1]
    if outcomes == 1:
        return np.asarray(reach)
    differences = (middle + sway)[:, :, None] - (middle - sway)[:, None]
    return np.asarray(np.maximum(reach, (differences * (1 - np.eye(outcomes))).max(axis=(1, 2))))


def _by_outcome(blocks: Floats) -> Floats:
    """R x MW x MW, with the R x M x W x W `blocks` on the diagonals."""
    rows, outcomes, width, _ = blocks.shape
    spread = blocks[:, :, :, None] * np.eye(outcomes)[:, None, :, None]
    return np.asarray(spread.reshape(rows, outcomes * width, -1))


def _derivatives(prior: Prior | None, values: Floats) -> tuple[Floats, Floats]:
    """A log-prior's first derivative, and minus its second. A gamma prior is on exp(`values`)."""
    if not isinstance(prior, NormalPrior | GammaPrior):
        return np.zeros(values.shape), np.zeros(values.shape)
    prior = prior.mapped(lambda cells: cells.reshape(values.shape))
    if isinstance(prior, NormalPrior):
        return prior.gradient(values), prior.deviation**-2
    rates = np.exp(values)
    return prior.gradient(rates) * rates, prior.rate * rates
