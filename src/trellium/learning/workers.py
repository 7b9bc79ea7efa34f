"""Advancing the runs on this machine's lanes and threads."""

from functools import cached_property, partial
from threading import get_ident

import numpy as np

from trellium.arrays import slices
from trellium.inference import costs
from trellium.inference.counts import Counts
from trellium.inference.prepared import PreparedEStep, prepared_for
from trellium.learning.em import EStep, Wanted, count_shards, likelihood_alone
from trellium.learning.optimiser import DataPass, Optimiser, Runs
from trellium.learning.training_data import TrainingData
from trellium.model.likelihoods import likelihoods_of
from trellium.model.parts import Parts
from trellium.threads import thread_map

# Nanoseconds, as in `inference.costs`: Python's own time for a step, and that between two reports.
_STEP = 40_000
_BETWEEN_REPORTS = 300_000_000
_SHARES_ITSELF_OUT = 30_000_000  # an E-step as long as this uses all the threads by itself
_MOST_STATES_SIDE_BY_SIDE = 32  # each lane's own matrix has to stay in the cache
_MOST_CELLS_SIDE_BY_SIDE = 1 << 18  # for each model, in a sequence's table or in its parameters


class Workers:
    """Does the work on some data, for models that are like `parts`.

    side_by_side: whether the steps that are to be taken can take several models at once.
    """

    def __init__(self, data: TrainingData, parts: Parts, side_by_side: bool) -> None:
        self.data = data
        self._parts = parts
        self._side_by_side = side_by_side
        self._states = data.space.states
        # Nanoseconds for one model's E-step, roughly: by position, by state and by arc
        self._time = data.positions * (6 + 2 * self._states + 0.05 * self._states**2)
        self._prepared: dict[tuple[int, int], PreparedEStep | None] = {}  # by thread and models

    def count(self, e_step: EStep, parts: Parts) -> Counts:
        """Apply an E-step to all the data."""
        return count_shards(e_step, parts, self.data.shards)

    def _count_again(self, e_step: EStep, parts: Parts) -> Counts:
        """`count`, by a prepared E-step where one will do."""
        observations = self.data.shards[0].observations
        emissions = likelihoods_of(parts.emissions, observations, self._states, parts.models)
        key = get_ident(), parts.models
        if key not in self._prepared:
            self._prepared[key] = prepared_for(parts.lattice(observations), emissions)
        prepared = self._prepared[key]
        if prepared is None or not prepared.kernel.is_compiled:  # the usual way says when it pays
            return self.count(e_step, parts)
        matrix = np.asarray(parts.transitions.matrix(), np.float64)
        start = np.asarray(parts.start.distribution(matrix), np.float64)
        return prepared.counts(start, matrix, emissions) or self.count(e_step, parts)

    def _data_pass(self, optimiser: Optimiser) -> DataPass:
        """Only the usual E-step can be prepared, on data in memory that has no covariates."""
        shards = self.data.shards
        is_usual = self._side_by_side and optimiser.m_step.wanted == Wanted()
        if not (is_usual and isinstance(shards, list) and len(shards) == 1):
            return self.count
        observations = shards[0].observations
        is_bare = observations.covariates is None and observations.openings is None
        return self._count_again if is_bare else self.count

    def log_likelihood(self, parts: Parts) -> float:
        """Of all the data, under one model."""
        total = self.count(likelihood_alone, parts).log_likelihood
        assert total is not None
        return float(total[0])

    def steps_between_reports(self, runs: int) -> int:
        return max(1, int(_BETWEEN_REPORTS / (runs * (self._time + _STEP))))

    @cached_property
    def _suits_lanes(self) -> bool:
        if not (self._side_by_side and self._parts.go_side_by_side()):
            return False
        states = self._states
        cells = max(
            self.data.longest * states, *(v.size for v in self._parts.parameters().values())
        )
        return states <= _MOST_STATES_SIDE_BY_SIDE and cells <= _MOST_CELLS_SIDE_BY_SIDE

    def at_once(self, models: int) -> int:
        """How many of these go side by side, to fill idle lanes or to share Python's own time."""
        data = self.data
        if models == 1 or not self._suits_lanes:
            return 1
        if self._time * costs.GROUP < 3 * _STEP:  # too little to be worth a second thread
            return 4 * costs.GROUP
        lanes_are_idle = data.positions < costs.GROUP * data.longest
        return costs.GROUP if self._time < 2 * _STEP or (lanes_are_idle and models > 3) else 1

    def groups(self, runs: Runs, most: int | None = None) -> list[Runs]:
        """Those that are to go side by side, at `most` so many."""
        size = min(self.at_once(len(runs)), most or len(runs))
        return [runs] if size >= len(runs) else [runs[span] for span in slices(0, len(runs), size)]

    def advance(self, optimiser: Optimiser, runs: Runs, limit: int) -> Runs:
        """As `Optimiser.advance`, but the runs that come back may be copies."""
        groups = self.groups(runs)
        work = partial(optimiser.advance, self._data_pass(optimiser), limit=limit)
        # Threads would only wait for each other's Python, or share what is shared out already.
        step_time = self._time * len(groups[0])
        on_threads = len(groups) > 1 and 3 * _STEP < step_time < _SHARES_ITSELF_OUT
        return Runs.joined(list(thread_map(work, groups) if on_threads else map(work, groups)))
