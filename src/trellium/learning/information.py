"""Standard errors from the observed information.

One E-step gives the exact gradient of the log-likelihood, by Fisher's identity. Central differences
of that gradient along the free numbers give the curvature, whose inverse is their covariance. The
delta method carries that over to the parameters.
"""

from functools import partial

import numpy as np

from trellium.arrays import Bools, Floats, Ints, slices
from trellium.families.base import cell_labels, kind_of
from trellium.families.restrictions import Restrictions
from trellium.inference.counts import Counts
from trellium.learning.em import Wanted, e_step
from trellium.learning.m_step import MStep, firsts_in, longest_steps, start_follows_transitions
from trellium.learning.numerical import difference_steps
from trellium.learning.training_data import TrainingData
from trellium.learning.workers import Workers
from trellium.model.hmm import HMM
from trellium.model.parts import Parts
from trellium.start import FreeStart, StationaryStart
from trellium.transitions import TransitionMatrix

_FLAT = 1e-10  # an eigenvalue of the information, scaled to a diagonal of ones


def _estimates(parts: Parts) -> dict[str, Floats]:
    """What has standard errors: the parameters, and the start, table and stays that they make."""
    estimates = parts.parameters()
    if not isinstance(parts.start, FreeStart):
        estimates["start"] = parts.first_states()
    if not isinstance(parts.transitions, TransitionMatrix):
        estimates["transitions"] = parts.transitions.table()
    stays = parts.transitions.mean_stays()
    estimates["stays"] = np.where(stays < np.inf, stays, 0.0)
    return estimates


class _Surface:
    """The log-likelihood, with the log of any prior, about a model.

    Its `cells` are those of the estimates that can move, laid end to end.
    """

    def __init__(self, model: HMM, data: TrainingData, restrictions: Restrictions) -> None:
        self._m_step = MStep(model, restrictions)
        self._workers = Workers(data, model.parts, self._m_step.is_closed_form)
        self._start_follows = start_follows_transitions(model.parts)
        self.vector = self._m_step.vector
        self.point = self.vector.of(model.parts)[0]
        self.cells: dict[str, Ints] = {}
        for name, values in _estimates(model.parts).items():
            fixed = self.vector.fixed.get(name, values == 0 if "." not in name else np.False_)
            self.cells[name] = np.flatnonzero(~np.broadcast_to(fixed, values.shape))
        self.has_gradient = np.ones(self.vector.size, np.bool_)

    def at(self, vectors: Floats) -> tuple[Floats, Floats, Floats]:
        """For each of N `vectors`: the height, the gradient by the cells, and the cells' values."""
        at_once = self._workers.at_once(len(vectors))
        groups = [self._side_by_side(vectors[span]) for span in slices(0, len(vectors), at_once)]
        heights, gradients, values = map(np.concatenate, zip(*groups, strict=True))
        for row in np.flatnonzero(np.isnan(heights)) if at_once > 1 else ():
            heights[row, None], gradients[row], values[row] = self._side_by_side(vectors[row, None])
        return heights, gradients, values

    def _side_by_side(self, vectors: Floats) -> tuple[Floats, Floats, Floats]:
        wanted = Wanted(self._m_step.wanted.transitions, self._m_step.wanted.emissions)
        try:
            parts = self.vector.parts(vectors)
            counts = self._workers.count(partial(e_step, wanted), parts)
        except ValueError:  # a step left the valid parameters
            nothing = np.full((len(vectors), sum(map(len, self.cells.values()))), np.nan)
            return np.full(len(vectors), np.nan), nothing, nothing
        assert counts.log_likelihood is not None
        heights = counts.log_likelihood + self._m_step.log_prior(parts)
        gradients = self._flat(self._gradients(parts, counts), parts.models)
        return heights, gradients, self._flat(_estimates(parts), parts.models)

    def _flat(self, tables: dict[str, Floats], models: int) -> Floats:
        columns = [
            tables[name].reshape(models, -1)[:, cells]
            if name in tables
            else np.zeros((models, len(cells)))
            for name, cells in self.cells.items()
        ]
        return np.hstack(columns)

    def _gradients(self, parts: Parts, counts: Counts) -> dict[str, Floats]:
        """By each parameter whose family can give it."""
        firsts = firsts_in(counts)
        statistics = {
            "start": firsts,
            "transitions": counts.transitions,
            "emissions": counts.emissions,
        }
        found: dict[str, Floats] = {}
        for part, family in parts.families().items():
            own = None if statistics[part] is None else family.gradient(statistics[part])
            found |= {f"{part}.{name}": values for name, values in (own or {}).items()}
        if self._start_follows:
            steps = found.get("transitions.probabilities")
            found = {name: own for name, own in found.items() if not name.startswith("transitions")}
            is_matrix = type(parts.transitions) is TransitionMatrix
            if isinstance(parts.start, StationaryStart) and is_matrix and steps is not None:
                through_start = parts.start.matrix_gradient(parts.transitions.matrix(), firsts)
                found["transitions.probabilities"] = steps + through_start
        priors = self._m_step.restrictions.repeated(parts.models).priors
        for name, owner, own_name in parts.walk():
            if name not in found:
                self.has_gradient[self.vector.spans[name]] = False
            elif name in priors:
                pull = kind_of(owner, own_name).prior_gradient(
                    getattr(owner, own_name), priors[name]
                )
                found[name] = found[name] + pull
        return found

    def derivatives(self, indices: Ints) -> tuple[Floats, Floats, Floats]:
        """Along these numbers: the slopes, the information, and the cells' slopes (P x cells)."""
        axes = np.eye(self.vector.size)[indices]
        (peak,), (gradient,), _ = self.at(self.point[None])
        gradients = np.empty((2, len(indices), len(gradient)))
        values = np.empty(gradients.shape)

        def either_side(rows: Ints, steps: Floats) -> Floats:
            moves = axes[rows] * steps[:, None]
            found = self.at(self.point + np.concatenate([moves, -moves]))
            gradients[:, rows] = found[1].reshape(2, len(rows), -1)
            values[:, rows] = found[2].reshape(2, len(rows), -1)
            return found[0].reshape(2, -1)

        longest = longest_steps(self.vector)[indices] / 3
        steps, heights = difference_steps(either_side, self.point[indices], peak, longest)
        spans = 2 * steps[:, None]
        jacobian = (values[0] - values[1]) / spans
        slopes = jacobian @ gradient
        information = (gradients[1] - gradients[0]) / spans @ jacobian.T

        # A number whose family gives no gradient has differences of the height in its place.
        moves = axes * steps[:, None]
        known = self.has_gradient[indices]
        for row in np.flatnonzero(~known):
            slopes[row] = (heights[0, row] - heights[1, row]) / (2 * steps[row])
            information[known, row] = information[row, known]
            for other in np.flatnonzero(~known[: row + 1]):
                bend = self._bend(moves[row], moves[other]) / (steps[row] * steps[other])
                information[row, other] = bend
                information[other, row] = bend
        return slopes, (information + information.T) / 2, jacobian

    def _bend(self, first: Floats, second: Floats) -> float:
        """Minus the second difference of the height, along two moves."""

        def height(move: Floats) -> float:
            parts = self.vector.parts((self.point + move / 2)[None])
            return self._workers.log_likelihood(parts) + float(self._m_step.log_prior(parts)[0])

        apart = height(first - second) + height(second - first)
        return apart - height(first + second) - height(-first - second)


def standard_errors(
    model: HMM, data: TrainingData, restrictions: Restrictions, floored: Bools
) -> tuple[dict[str, Floats], list[str]]:
    """As `FitFigures.errors` has them, with NaN where there is none; and the reasons why.

    The others are conditional on those. `floored` marks the states that have collapsed.
    """
    surface = _Surface(model, data, restrictions)
    vector = surface.vector
    estimates = _estimates(model.parts)
    names = np.array([name for name in vector.spans for _ in vector.cells(name)], object)
    cells = np.concatenate([vector.cells(name) for name in vector.spans])
    errors = {name: np.full(values.shape, np.nan) for name, values in estimates.items()}
    inside = ~_at_bounds(model.parts, surface, floored)
    flat = np.zeros(vector.size, np.bool_)
    if inside.any():
        indices = np.flatnonzero(inside)
        with np.errstate(all="ignore"):
            slopes, information, jacobian = surface.derivatives(indices)
        by_name = np.split(
            jacobian, np.cumsum([len(own) for own in surface.cells.values()]), axis=1
        )
        rates = dict(zip(surface.cells, by_name, strict=False))
        for row, (name, cell) in enumerate(zip(names[indices], cells[indices], strict=True)):
            # EM only ever nears a boundary, but a step of Newton's would go over half the way.
            rate = rates[name][row, surface.cells[name].searchsorted(cell)]
            kind = vector.kinds[name]
            gap = kind.gap(estimates[name].flat[cell], slopes[row] * rate > 0) if kind else np.inf
            heads_out = gap < np.inf and 2 * abs(slopes[row] * rate) > gap * abs(
                information[row, row]
            )
            inside[indices[row]] = not heads_out and np.isfinite(
                slopes[row] + information[row, row]
            )
        kept = inside[indices]
        covariance, flat[inside] = _inverse(information[np.ix_(kept, kept)])
        if slopes[kept] @ covariance @ slopes[kept] > 1:  # the peak is over a standard error away
            note = "no standard errors, as the model is not at a peak of the likelihood"
            return _by_public_name(errors), [note]
        for name, own in rates.items():
            variances = np.einsum("pc,pc->c", covariance @ own[kept], own[kept])
            is_known = (variances > 0) & ~own[kept][flat[inside]].any(axis=0)
            errors[name].flat[surface.cells[name][is_known]] = np.sqrt(variances[is_known])
    for name, owner, own_name in model.parts.walk():
        outside = cells[~inside & (names == name)]
        labels = cell_labels(owner, own_name)
        errors[name].flat[outside] = np.nan
        if labels is not None:
            errors[name][np.isin(labels, labels.flat[outside])] = np.nan
    causes = {
        "on the boundary of their range": names[~inside].tolist(),
        "that the data does not pin down": names[flat].tolist(),
    }
    return _by_public_name(errors), [_note(c, own) for c, own in causes.items() if own]


def _at_bounds(parts: Parts, surface: _Surface, floored: Bools) -> Bools:
    """The numbers that stand for a cell at the edge of its range, or of a collapsed state."""
    found = []
    for name, owner, own in parts.walk():
        edge = kind_of(owner, own).at_bounds(getattr(owner, own))
        if name.startswith("emissions") and len(edge) == len(floored):
            edge[floored] = True
        found.append(edge.flat[surface.vector.cells(name)])
    return np.concatenate(found)


def _inverse(information: Floats) -> tuple[Floats, Bools]:
    """The covariance, and the numbers that take part in a direction in which there is no peak."""
    units = np.sqrt(abs(information.diagonal())).clip(1e-150)
    curvatures, axes = np.linalg.eigh(information / units / units[:, None])
    peaked = curvatures > _FLAT
    covariance = (axes[:, peaked] / curvatures[peaked]) @ axes[:, peaked].T
    return covariance / units / units[:, None], (axes[:, ~peaked] ** 2).sum(axis=1) > 1e-4


def _by_public_name(errors: dict[str, Floats]) -> dict[str, Floats]:
    """A free start and a free matrix are their own parameters."""
    for part in ("start", "transitions"):
        if part not in errors:
            errors[part] = errors.pop(f"{part}.probabilities")
    return errors


def _note(cause: str, names: list[str]) -> str:
    short = (
        name.removeprefix("emissions.")
        if name.startswith("emissions")
        else name.removesuffix(".probabilities")
        for name in names
    )
    return f"no standard errors for values {cause}, in {', '.join(dict.fromkeys(short))}"
