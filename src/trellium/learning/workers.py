"""Where the runs are advanced: by default, on this machine's lanes and threads."""

import functools
from collections.abc import Iterable

from trellium.components import can_stack
from trellium.inference import costs
from trellium.inference.counts import Counts
from trellium.kernels.compiler import CAN_COMPILE
from trellium.learning.em import EStep, count_shards
from trellium.learning.optimiser import Optimiser, Run
from trellium.learning.training_data import TrainingData
from trellium.model.stack import Stack
from trellium.threads import thread_map

# Nanoseconds, as in `inference.costs`: Python's own time for a step, and that between two reports.
_STEP, _BETWEEN_REPORTS = 40_000, 300_000_000
_MOST_STATES_SIDE_BY_SIDE = 32  # each lane's own matrix has to stay in the cache
_MOST_CELLS_SIDE_BY_SIDE = 1 << 18  # for each model, in a sequence's table or in its parameters


class Workers:
    """Does the work on some data, for models that are like `stack`."""

    def __init__(self, data: TrainingData, stack: Stack, stackable: bool) -> None:
        self.data, self._stack, self._stackable = data, stack, stackable
        states = stack.start.size
        # Of one model's E-step, roughly
        self._time = data.positions * (6 + 2 * states + 0.05 * states**2)

    def count(self, e_step: EStep, stack: Stack) -> Counts:
        return count_shards(e_step, stack, self.data.shards)

    def steps_between_reports(self, runs: int) -> int:
        return max(1, int(_BETWEEN_REPORTS / (runs * (self._time + _STEP))))

    def groups(self, runs: list[Run]) -> list[list[Run]]:
        """Runs go side by side where that fills idle lanes, or shares Python's own time."""
        size = costs.GROUP if len(runs) > 1 and self._suits_lanes(len(runs)) else 1
        return [runs[begin : begin + size] for begin in range(0, len(runs), size)]

    def _suits_lanes(self, runs: int) -> bool:
        data, stack, states = self.data, self._stack, self._stack.start.size
        if not (CAN_COMPILE and self._stackable and can_stack(stack)):
            return False
        cells = max(data.longest * states, *(v.size for v in stack.parameters().values()))
        if states > _MOST_STATES_SIDE_BY_SIDE or cells > _MOST_CELLS_SIDE_BY_SIDE:
            return False
        lanes_are_idle = data.positions < costs.GROUP * data.longest
        return self._time < 2 * _STEP or (lanes_are_idle and runs > 3)

    def advance(self, optimiser: Optimiser, runs: list[Run], limit: int) -> list[Run]:
        """As `Optimiser.advance`, but the runs that come back may be copies."""
        groups = self.groups(runs)
        work = functools.partial(optimiser.advance, self.count, limit=limit)
        # Threads would only wait for each other's Python, or share what is shared out already.
        on_threads = len(groups) > 1 and 3 * _STEP < self._time * len(groups[0]) < 3e7
        done: Iterable[list[Run]] = thread_map(work, groups) if on_threads else map(work, groups)
        return [run for group in done for run in group]
