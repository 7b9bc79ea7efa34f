"""Standard errors from the observed information.

One E-step gives the exact gradient of the log-likelihood, by Fisher's identity. Central differences
of that gradient give the curvature, whose inverse is the estimates' covariance.
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from trellium.arrays import Bools, Floats, Ints, ratio
from trellium.components import Restrictions, kinds
from trellium.errors import TrelliumError
from trellium.learning.em import count_shards, e_step, likelihood_alone, log_prior
from trellium.learning.locks import free_cells
from trellium.learning.training_data import TrainingData
from trellium.model.hmm import HMM, stack_of
from trellium.model.stack import Stack
from trellium.parameters import Probabilities, Real
from trellium.transitions.matrix import start_gradient

_DROP = 1e-4  # in the log-likelihood, that a step aims at: about a hundredth of a standard error
_TRIES = 12
_FLAT = 1e-10  # an eigenvalue of the information, scaled to a diagonal of ones

_Point = tuple[Stack, dict[str, Floats]]  # a model, and the gradient there


@dataclass
class _Direction:
    """One free number: the cells of a parameter that rise with it, and one that falls to pay."""

    name: str
    cells: Ints
    paying: int | None
    step: float
    room: float  # the longest step that is sure to be valid

    def along(self, gradients: dict[str, Floats]) -> float:
        own = gradients[self.name].ravel()
        return float(own[self.cells].sum() - (0 if self.paying is None else own[self.paying]))

    def moved(self, stack: Stack, sign: float) -> Stack:
        values = stack.parameters()[self.name].copy()
        values.flat[self.cells] += sign * self.step
        if self.paying is not None:
            values.flat[self.paying] -= sign * self.step
        return stack.replace(**{self.name: values})


class _Surface:
    """The log-likelihood, with the log of any prior, about its peak."""

    def __init__(self, data: TrainingData, restrictions: Restrictions) -> None:
        self._data, self._restrictions = data, restrictions

    def height(self, stack: Stack) -> float:
        counts = count_shards(likelihood_alone, stack, self._data.shards)
        return self._with_prior(stack, counts.log_likelihood)

    def _with_prior(self, stack: Stack, log_likelihood: Floats | None) -> float:
        assert log_likelihood is not None
        return float(log_likelihood[0] + log_prior(stack, self._restrictions)[0])

    def at(self, stack: Stack) -> tuple[float, dict[str, Floats]]:
        """The height, and the gradient by each parameter whose family can give it."""
        counts = count_shards(e_step, stack, self._data.shards)
        assert counts.start is not None
        found = {"start": ratio(counts.start, stack.start)}
        for part in ("transitions", "emissions"):
            own = getattr(stack, part).gradient(getattr(counts, part)) or {}
            found |= {f"{part}.{name}": values for name, values in own.items()}
        if stack.stationary and "transitions.probabilities" in found:
            through_start = start_gradient(stack.transitions.matrix()[None], counts.start)[0]
            found["transitions.probabilities"] = found["transitions.probabilities"] + through_start
        for name in self._restrictions.priors.keys() & found.keys():
            pseudocounts = self._restrictions.priors[name] - 1
            found[name] = found[name] + ratio(pseudocounts, stack.parameters()[name])
        return self._with_prior(stack, counts.log_likelihood), found

    def slopes(self, stack: Stack, gradients: dict[str, Floats], ways: list[_Direction]) -> Floats:
        def slope(way: _Direction) -> float:
            if way.name in gradients:
                return way.along(gradients)
            rise = self.height(way.moved(stack, 1)) - self.height(way.moved(stack, -1))
            return rise / (2 * way.step)

        return np.array([slope(way) for way in ways])

    def derivatives(self, stack: Stack, ways: list[_Direction]) -> tuple[Floats, Floats]:
        """The gradient along the `ways`, and the information: minus the second derivatives."""
        peak, gradients = self.at(stack)
        sides = [self._either_side(stack, peak, way) for way in ways]
        information = np.empty((len(ways), len(ways)))
        for row, way, (ahead, behind) in zip(information, ways, sides, strict=True):
            row[:] = (self.slopes(*behind, ways) - self.slopes(*ahead, ways)) / (2 * way.step)
        return self.slopes(stack, gradients, ways), (information + information.T) / 2

    def _either_side(self, stack: Stack, peak: float, way: _Direction) -> tuple[_Point, _Point]:
        """The models a step ahead and behind, with their gradients. This sizes the step too."""
        for tries_left in reversed(range(_TRIES)):
            try:
                moved = way.moved(stack, 1), way.moved(stack, -1)
                (ahead, forward), (behind, backward) = map(self.at, moved)
            except TrelliumError:  # the step left the valid parameters
                way.step = way.room = way.step / 100
                continue
            drop = max(abs(2 * peak - ahead - behind), 1e-15 * abs(peak), 1e-20)
            wanted = min(way.step * (_DROP / drop) ** 0.5, way.room, 1e4 * way.step)
            if wanted / 100 < way.step < 10 * wanted or not tries_left:
                return (moved[0], forward), (moved[1], backward)
            way.step = wanted
        raise TrelliumError(f"the likelihood cannot be worked out either side of {way.name}")


def _directions(name: str, values: Floats, labels: Ints, kind: Real) -> list[_Direction]:
    flat, found = values.ravel(), []
    if isinstance(kind, Probabilities):
        for row in np.arange(values.size).reshape(-1, values.shape[-1]):
            free = row[labels.flat[row] >= 0]
            for cell in free[np.argsort(-flat[free], kind="stable")][1:]:
                paying, room = free[flat[free].argmax()], flat[cell] / 100
                found.append(_Direction(name, np.array([cell]), paying, room / 10, room))
        return found
    for label in np.unique(labels[labels >= 0]):
        cells = np.flatnonzero(labels == label)
        size = abs(flat[cells[0]])
        found.append(_Direction(name, cells, None, 1e-4 * size or 1e-6, np.inf))
    return found


def _inverse(information: Floats) -> tuple[Floats, Bools]:
    """The covariance, and the numbers that take part in a direction in which there is no peak."""
    units = np.sqrt(abs(information.diagonal())).clip(1e-150)
    curvatures, axes = np.linalg.eigh(information / units / units[:, None])
    peaked = curvatures > _FLAT
    covariance = (axes[:, peaked] / curvatures[peaked]) @ axes[:, peaked].T
    return covariance / units / units[:, None], (axes[:, ~peaked] ** 2).sum(axis=1) > 1e-4


def _free_directions(
    model: HMM, restrictions: Restrictions, floored: Bools
) -> tuple[list[_Direction], list[str]]:
    """Those that are clear of the boundaries, and the parameters that have values on one."""
    stack, labels = stack_of(model), free_cells(model, restrictions)
    ways, bounded = [], []
    for name, values in stack.parameters().items():
        kind = kinds(stack)[name] or Real()
        edge = kind.at_bounds(values)
        if name.startswith("emissions"):
            edge[floored] = True
        if (edge & (labels[name] >= 0)).any():
            bounded.append(name)
        ways += _directions(name, values, np.where(edge, -1, labels[name]), kind)
    return ways, bounded


def _heads_for_boundary(stack: Stack, way: _Direction, slope: float, curvature: float) -> bool:
    """EM only ever nears a boundary, but a step of Newton's would go over half the way."""
    kind, value = kinds(stack)[way.name] or Real(), stack.parameters()[way.name].flat[way.cells[0]]
    gap = kind.gap(value, rising=slope > 0)
    return gap < np.inf and 2 * abs(slope) > gap * abs(curvature)


def standard_errors(
    model: HMM, data: TrainingData, restrictions: Restrictions, floored: Bools
) -> tuple[dict[str, Floats], list[str]]:
    """For each parameter of the model's stack, with NaN where there is none; and the reasons why.

    The others are conditional on those. `floored` marks the states that have collapsed.
    """
    stack, parameters = stack_of(model), stack_of(model).parameters()
    ways, bounded = _free_directions(model, restrictions, floored)
    slopes, information = _Surface(data, restrictions).derivatives(stack, ways)
    each = zip(ways, slopes.tolist(), information.diagonal().tolist(), strict=True)
    inside = np.array([not _heads_for_boundary(stack, *own) for own in each], np.bool_)
    bounded += [way.name for way in compress(ways, ~inside)]
    ways, slopes = list(compress(ways, inside)), slopes[inside]

    covariance, flat = _inverse(information[np.ix_(inside, inside)])
    if slopes @ covariance @ slopes > 1:  # the peak is over a standard error away
        nothing = {name: np.full(values.shape, np.nan) for name, values in parameters.items()}
        return nothing, ["no standard errors, as the model is not at a peak of the likelihood"]
    errors = {name: _errors_of(name, v, ways, covariance, flat) for name, v in parameters.items()}
    if stack.stationary:
        errors["start"] = _stationary_errors(stack, ways, covariance)
    causes = {
        "on the boundary of their range": bounded,
        "that the data does not pin down": [way.name for way in compress(ways, flat)],
    }
    return errors, [_note(cause, names) for cause, names in causes.items() if names]


def _errors_of(
    name: str, values: Floats, ways: list[_Direction], covariance: Floats, flat: Bools
) -> Floats:
    errors, payers = np.full(values.shape, np.nan), dict[int, list[int]]()
    variances = np.where(flat, np.nan, covariance.diagonal())
    for number, way in enumerate(ways):
        if way.name == name:
            errors.flat[way.cells] = np.sqrt(variances[number])
            if way.paying is not None:
                payers.setdefault(way.paying, []).append(number)
    for cell, numbers in payers.items():
        if not flat[numbers].any():
            errors.flat[cell] = np.sqrt(covariance[np.ix_(numbers, numbers)].sum())
    return errors


def _stationary_errors(stack: Stack, ways: list[_Direction], covariance: Floats) -> Floats:
    """By the delta method."""
    changes = [(w.moved(stack, 1).start - w.moved(stack, -1).start)[0] / (2 * w.step) for w in ways]
    jacobian = np.reshape(changes, (len(ways), stack.start.size))
    variances = np.einsum("pk,pq,qk->k", jacobian, covariance, jacobian)
    return np.sqrt(np.where(variances > 0, variances, np.nan))[None]


def _note(cause: str, names: list[str]) -> str:
    short = (name.removeprefix("emissions.").removesuffix(".probabilities") for name in names)
    return f"no standard errors for values {cause}, in {', '.join(dict.fromkeys(short))}"
