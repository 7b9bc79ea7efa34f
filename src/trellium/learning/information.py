"""The covariance of a fit's free numbers, from the observed information.

Central differences of the exact gradient along the free numbers give the curvature, whose inverse
is their covariance. The delta method carries that over to the estimates.
"""

from functools import cached_property
from typing import Literal

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.errors import TrelliumError
from trellium.families.base import cell_labels, kind_of
from trellium.families.restrictions import Restrictions
from trellium.learning.m_step import longest_steps
from trellium.learning.numerical import difference_steps
from trellium.learning.scores import score_products
from trellium.learning.surface import Surface
from trellium.learning.training_data import TrainingData
from trellium.model.estimates import derived_tables, estimate_tables
from trellium.model.hmm import HMM

Robust = bool | Literal["sequence", "row"]
"""Whether a covariance is to hold for a wrong model too, and what it takes to be independent."""

NOT_AT_A_PEAK = "no standard errors, as the model is not at a peak of the likelihood"

_FLAT = 1e-10  # an eigenvalue of the information, scaled to a diagonal of ones
_ROUNDING = 1e-12  # a change in a derived value, against that value, which is none at all
_MANY_SEQUENCES = 20


class Information:
    """What the data says of a model's free numbers. `floored` marks the states that collapsed.

    The numbers that are not `inside` their range are held where they are, and the others'
    covariance is conditional on that. `notes` names them, and those that are `flat`.
    """

    def __init__(
        self, model: HMM, data: TrainingData, restrictions: Restrictions, floored: Bools
    ) -> None:
        self.model = model
        self.data = data
        self.surface = Surface(model, data, restrictions)
        self.vector = self.surface.vector
        size = self.vector.size
        self.names = np.empty(size, object)
        """The parameter that each number belongs to."""
        for name, span in self.vector.spans.items():
            self.names[span] = name
        self._cells = np.concatenate([self.vector.cells(name) for name in self.vector.spans])
        self.inside = ~self._at_bounds(floored)
        self.flat = np.zeros(size, np.bool_)
        """The numbers that take part in a direction in which there is no peak."""
        self.steps = np.full(size, np.nan)
        """For differences: about a hundredth of a number's error, if all the others are held."""
        self.is_at_peak = True
        self._covariance = np.zeros((size, size))
        self._jacobian = np.zeros((size, sum(map(len, self.surface.cells.values()))))
        if self.inside.any():
            self._measure(np.flatnonzero(self.inside))

    def _at_bounds(self, floored: Bools) -> Bools:
        """The numbers that stand for a cell at the edge of its range, or of a collapsed state."""
        found = []
        for name, owner, own in self.model.parts.walk():
            edge = kind_of(owner, own).at_bounds(getattr(owner, own))
            if name.startswith("emissions") and len(edge) == len(floored):
                edge[floored] = True
            found.append(edge.flat[self.vector.cells(name)])
        return np.concatenate(found)

    def _measure(self, indices: Ints) -> None:
        with np.errstate(all="ignore"):
            slopes, information = self._derivatives(indices)
        for row, index in enumerate(indices):
            curvature = information[row, row]
            is_finite = np.isfinite(slopes[row] + curvature)
            self.inside[index] = is_finite and not self._heads_out(index, slopes[row], curvature)
        kept = self.inside[indices]
        covariance, self.flat[self.inside] = _inverse(information[np.ix_(kept, kept)])
        self._covariance[np.ix_(self.inside, self.inside)] = covariance
        self._jacobian[~self.inside] = 0.0
        # Otherwise the peak is over a standard error away.
        self.is_at_peak = not slopes[kept] @ covariance @ slopes[kept] > 1

    def _heads_out(self, index: int, slope: float, curvature: float) -> bool:
        """Whether a Newton step would go over half way to a boundary, which EM only ever nears."""
        name = self.names[index]
        if (kind := self.vector.kinds[name]) is None:
            return False
        cell = self._cells[index]
        pull = slope * self._by_name[name][index, self.surface.cells[name].searchsorted(cell)]
        gap = kind.gap(self._tables[name].flat[cell], pull > 0)
        return bool(gap < np.inf and 2 * abs(pull) > gap * abs(curvature))

    @cached_property
    def _tables(self) -> dict[str, Floats]:
        return estimate_tables(self.model)

    @cached_property
    def _by_name(self) -> dict[str, Floats]:
        """Views of the cells' slopes by the numbers."""
        bounds = np.cumsum([len(own) for own in self.surface.cells.values()])
        return dict(zip(self.surface.cells, np.split(self._jacobian, bounds, axis=1), strict=False))

    def _derivatives(self, indices: Ints) -> tuple[Floats, Floats]:
        """The slopes and the information along these numbers. It fills in their steps too."""
        surface = self.surface
        axes = np.eye(self.vector.size)[indices]
        (peak,), (gradient,), _ = surface.at(surface.point[None])
        gradients = np.empty((2, len(indices), len(gradient)))
        values = np.empty(gradients.shape)

        def either_side(rows: Ints, steps: Floats) -> Floats:
            moves = axes[rows] * steps[:, None]
            found = surface.at(surface.point + np.concatenate([moves, -moves]))
            gradients[:, rows] = found.gradients.reshape(2, len(rows), -1)
            values[:, rows] = found.values.reshape(2, len(rows), -1)
            return found.heights.reshape(2, -1)

        longest = longest_steps(self.vector)[indices] / 3
        steps, heights = difference_steps(either_side, surface.point[indices], peak, longest)
        spans = 2 * steps[:, None]
        jacobian = (values[0] - values[1]) / spans
        slopes = jacobian @ gradient
        information = (gradients[1] - gradients[0]) / spans @ jacobian.T
        self.steps[indices] = steps
        self._jacobian[indices] = jacobian

        # A number whose family gives no gradient has differences of the height in its place.
        moves = axes * steps[:, None]
        known = surface.has_gradient[indices]
        for row in np.flatnonzero(~known):
            slopes[row] = (heights[0, row] - heights[1, row]) / (2 * steps[row])
            information[known, row] = information[row, known]
            for other in np.flatnonzero(~known[: row + 1]):
                bend = self._bend(moves[row], moves[other]) / (steps[row] * steps[other])
                information[row, other] = bend
                information[other, row] = bend
        return slopes, (information + information.T) / 2

    def _bend(self, first: Floats, second: Floats) -> float:
        """Minus the second difference of the height, along two moves."""

        def height(move: Floats) -> float:
            return self.surface.height(self.surface.point + move / 2)

        apart = height(first - second) + height(second - first)
        return apart - height(first + second) - height(-first - second)

    def covariance(self, robust: Robust = False) -> Floats:
        """P x P, of the free numbers. A robust one is White's (1982) sandwich."""
        if robust not in (False, True, "sequence", "row"):
            raise TrelliumError(f"robust must be True, False, 'sequence' or 'row', not {robust!r}")
        if not robust:
            return self._covariance
        are_many = self.data.starts >= max(_MANY_SEQUENCES, 2 * int(self.inside.sum()))
        by_sequence = robust == "sequence" or (robust != "row" and bool(are_many))
        if by_sequence and self.data.starts <= np.count_nonzero(self.inside):
            raise TrelliumError("errors by sequence need more sequences than there are parameters")
        return self._covariance @ self._score_products(by_sequence) @ self._covariance

    def _score_products(self, by_sequence: bool) -> Floats:
        products = np.zeros(self._covariance.shape)
        if self.inside.any():
            moves = np.diag(np.nan_to_num(self.steps))[self.inside]
            found = score_products(self.vector, self.surface.point, moves, self.data, by_sequence)
            products[np.ix_(self.inside, self.inside)] = found
        return products

    @cached_property
    def slopes(self) -> dict[str, tuple[Ints, Floats]]:
        """For each table of estimates: the cells that can move, and their slopes by the numbers."""
        found = {name: (cells, self._by_name[name]) for name, cells in self.surface.cells.items()}
        derived = derived_tables(self.model)
        of_chain = np.array([not name.startswith("emissions") for name in self.names], np.bool_)
        rates = {name: np.zeros((self.vector.size, own.size)) for name, own in derived.items()}
        for index in np.flatnonzero(self.inside & of_chain).tolist():
            move = np.eye(1, self.vector.size, index) * self.steps[index]
            ahead, behind = (
                derived_tables(self.model.with_parts(self.vector.parts(self.surface.point + own)))
                for own in (move, -move)
            )
            for name, own in rates.items():
                with np.errstate(invalid="ignore"):
                    change = (ahead[name] - behind[name]).ravel()
                is_real = abs(change) > _ROUNDING * abs(derived[name].ravel())
                own[index] = np.where(is_real, change, 0.0) / (2 * self.steps[index])
        for name, values in derived.items():
            cells = np.flatnonzero((values > 0) & (values < np.inf))
            found[name] = cells, rates[name][:, cells]
        return found

    def errors(self, robust: Robust = False) -> dict[str, Floats]:
        """As `FitFigures.errors` has them, with NaN where there is none."""
        covariance = self.covariance(robust)
        errors = {name: np.full(values.shape, np.nan) for name, values in self._tables.items()}
        for name, (cells, slopes) in self.slopes.items() if self.is_at_peak else ():
            variances = np.einsum("pc,pc->c", covariance @ slopes, slopes)
            is_known = (variances > 0) & ~slopes[self.flat].any(axis=0)
            errors[name].flat[cells[is_known]] = np.sqrt(variances[is_known])
        for name, owner, own in self.model.parts.walk():
            outside = self._cells[~self.inside & (self.names == name)]
            errors[name].flat[outside] = np.nan
            if (labels := cell_labels(owner, own)) is not None:
                errors[name][np.isin(labels, labels.flat[outside])] = np.nan
        return errors

    @property
    def notes(self) -> list[str]:
        """Why some errors are missing."""
        if not self.is_at_peak:
            return [NOT_AT_A_PEAK]
        causes = {
            "on the boundary of their range": self.names[~self.inside].tolist(),
            "that the data does not pin down": self.names[self.flat].tolist(),
        }
        return [
            f"no standard errors for values {cause}, in {parts_named(own)}"
            for cause, own in causes.items()
            if own
        ]


def _inverse(information: Floats) -> tuple[Floats, Bools]:
    """The covariance, and the numbers that take part in a direction in which there is no peak."""
    units = np.sqrt(abs(information.diagonal())).clip(1e-150)
    curvatures, axes = np.linalg.eigh(information / units / units[:, None])
    peaked = curvatures > _FLAT
    covariance = (axes[:, peaked] / curvatures[peaked]) @ axes[:, peaked].T
    return covariance / units / units[:, None], (axes[:, ~peaked] ** 2).sum(axis=1) > 1e-4


def parts_named(names: list[str]) -> str:
    """Some parameters, as a user would name them."""
    short = (
        name.removeprefix("emissions.")
        if name.startswith("emissions")
        else name.removesuffix(".probabilities")
        for name in names
    )
    return ", ".join(dict.fromkeys(short))
