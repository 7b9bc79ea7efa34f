"""Newton's method for the families whose parameters are linear in some covariates.

Such a family has R rows, one for each state of each model. A row has M outcomes, such as the states
that it leads to, and each of those has an intercept and C slopes. The work is done about the
covariates' centres, or a large offset would leave Newton's equations singular.
"""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Floats, ratio, solve_normal_equations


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


class Coefficients:
    """R x M `intercepts`, which hold where the covariates are 0, and R x M x C `slopes`."""

    def __init__(self, intercepts: Floats, slopes: Floats, centres: Floats) -> None:
        self._intercepts = intercepts
        self._slopes = slopes
        self._centres = centres
        self.centred = np.concatenate([(intercepts + slopes @ centres)[:, :, None], slopes], axis=2)
        """R x M x (1 + C): the intercepts at the centres, and the slopes."""

    def terms(self, covariates: Floats) -> Floats:
        """T x (1 + C): what the `centred` coefficients multiply."""
        terms = np.ones((len(covariates), 1 + len(self._centres)))
        terms[:, 1:] = covariates - self._centres
        return terms

    def quadratic(self, slopes: Floats, curvatures: Floats, terms: Floats) -> Quadratic:
        """From the first derivatives and minus the second ones here, on rows with these `terms`."""
        bounds = np.array([-terms[:, 1:], terms[:, 1:]]).max(axis=1, initial=0.0)
        return Quadratic(curvatures, slopes + self._bend(curvatures), bounds)

    def _bend(self, curvatures: Floats) -> Floats:
        here = self.centred.reshape(len(curvatures), -1)
        return np.asarray(np.einsum("rab,rb->ra", curvatures, here))

    def _pulls(self, quadratic: Quadratic) -> Floats:
        return quadratic.slopes_at_zero - self._bend(quadratic.curvatures)

    def gradient(self, quadratic: Quadratic) -> tuple[Floats, Floats]:
        """By the intercepts, and by the slopes."""
        cells = self._pulls(quadratic).reshape(self.centred.shape)
        return cells[:, :, 0], cells[:, :, 1:] + cells[:, :, :1] * self._centres

    def step(self, quadratic: Quadratic, held: Bools) -> tuple[Floats, Floats]:
        """The moves of the intercepts and the slopes, damped so that they climb (Bach 2010).

        held: the cells that stay, shaped like `centred`.
        """
        design = self._design(held)
        curvatures = design.mT @ quadratic.curvatures @ design
        moves = design @ solve_normal_equations(
            curvatures, design.mT @ self._pulls(quadratic)[:, :, None]
        )
        moves = moves.reshape(self.centred.shape)
        below, above = quadratic.bounds
        middle = moves[:, :, 0] + moves[:, :, 1:] @ (above - below) / 2
        sway = abs(moves[:, :, 1:]) @ (above + below) / 2
        # The most that the move changes any two outcomes' difference, or one's against a held one
        differences = (middle + sway)[:, :, None] - (middle - sway)[:, None]
        reach = (differences * ~np.eye(middle.shape[1], dtype=np.bool_)).max(axis=(1, 2))
        reach = np.maximum(reach, (abs(middle) + sway).max(axis=1))
        moves *= ratio(np.log1p(reach), reach)[:, None, None]
        slopes = moves[:, :, 1:]
        return np.where(held[:, :, 0], 0.0, moves[:, :, 0] - slopes @ self._centres), slopes

    def _design(self, held: Bools) -> Floats:
        """For each row, how each coefficient that is free moves the centred ones."""
        rows, outcomes, width = held.shape
        design = np.eye(outcomes * width) * ~held.reshape(rows, 1, -1)
        # Where the intercept is held, a slope moves the outcome at the centres.
        by_outcome = design.reshape(rows, outcomes, width, -1)
        by_outcome[:, :, 0] += (self._centres @ by_outcome[:, :, 1:]) * held[:, :, :1]
        return np.asarray(design)
