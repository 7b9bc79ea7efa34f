"""The log-likelihood as a surface over the vector of free numbers, with its slopes.

One E-step gives the exact gradient by the parameters' cells, by Fisher's identity.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints, slices
from trellium.families.restrictions import Restrictions
from trellium.inference.counts import Counts
from trellium.learning.em import Wanted, e_step
from trellium.learning.m_step import MStep, firsts_in, start_follows_transitions
from trellium.learning.training_data import TrainingData
from trellium.learning.workers import Workers
from trellium.model.hmm import HMM
from trellium.model.parts import Parts
from trellium.start import StationaryStart
from trellium.transitions import TransitionMatrix


class Points(NamedTuple):
    """Of N vectors. A row is NaN where its vector stands for no valid model."""

    heights: Floats  # the log-likelihood, plus the log of any prior
    gradients: Floats  # N x cells
    values: Floats  # N x cells


class Surface:
    """About a model. Its `cells` are those of the parameters that can move, laid end to end."""

    def __init__(self, model: HMM, data: TrainingData, restrictions: Restrictions) -> None:
        self._m_step = MStep(model, restrictions)
        self.workers = Workers(data, model.parts, self._m_step.is_closed_form)
        self._start_follows = start_follows_transitions(model.parts)
        self.vector = self._m_step.vector
        self.point = self.vector.of(model.parts)[0]
        self.cells: dict[str, Ints] = {}
        for name, values in model.parts.parameters().items():
            fixed = self.vector.fixed.get(name, np.False_)
            self.cells[name] = np.flatnonzero(~np.broadcast_to(fixed, values.shape))
        self.has_gradient = np.ones(self.vector.size, np.bool_)
        """For each number, whether its family gives one, which is known after any use of `at`."""

    def height(self, vector: Floats) -> float:
        """The log-likelihood plus the log prior, which is quicker to find without the gradient."""
        parts = self.vector.parts(vector[None])
        return self.workers.log_likelihood(parts) + float(self._m_step.log_prior(parts)[0])

    def at(self, vectors: Floats) -> Points:
        at_once = self.workers.at_once(len(vectors))
        groups = [self._side_by_side(vectors[span]) for span in slices(0, len(vectors), at_once)]
        heights, gradients, values = map(np.concatenate, zip(*groups, strict=True))
        for row in np.flatnonzero(np.isnan(heights)) if at_once > 1 else ():
            heights[row, None], gradients[row], values[row] = self._side_by_side(vectors[row, None])
        return Points(heights, gradients, values)

    def _side_by_side(self, vectors: Floats) -> Points:
        wanted = Wanted(self._m_step.wanted.transitions, self._m_step.wanted.emissions)
        try:
            parts = self.vector.parts(vectors)
            counts = self.workers.count(partial(e_step, wanted), parts)
        except ValueError:  # a step left the valid parameters
            nothing = np.full((len(vectors), sum(map(len, self.cells.values()))), np.nan)
            return Points(np.full(len(vectors), np.nan), nothing, nothing)
        assert counts.log_likelihood is not None
        heights = counts.log_likelihood + self._m_step.log_prior(parts)
        gradients = self.flat(self._gradients(parts, counts), parts.models)
        return Points(heights, gradients, self.flat(parts.parameters(), parts.models))

    def flat(self, tables: Mapping[str, Floats], models: int) -> Floats:
        """The `cells` of tables that are shaped like the parameters, with 0 for any left out."""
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
        pulls = self._m_step.prior_gradient(parts)
        for name, span in self.vector.spans.items():
            if name not in found:
                self.has_gradient[span] = False
            elif name in pulls:
                found[name] = found[name] + pulls[name]
        return found
