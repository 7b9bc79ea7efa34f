"""The search for the highest peak: a race of many starts, and of more bred from the leaders."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import compress, islice
from operator import not_

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.emissions.base import present_log_densities
from trellium.errors import TrelliumError
from trellium.learning import misfits
from trellium.learning.checkpoints import Progress
from trellium.learning.collapse import have_collapsed
from trellium.learning.em import own_counts
from trellium.learning.optimiser import Runs
from trellium.learning.partitions import reported_partitions, varied_partitions
from trellium.learning.starts import (
    crossed,
    is_left_to_right,
    reseeded,
    starts_from,
    varied_starts,
    with_chain,
)
from trellium.learning.training import SAME_PEAK, Round, Training
from trellium.learning.training_data import TrainingData, joined
from trellium.learning.workers import Workers
from trellium.model.hmm import HMM

# The share of the starts that are left in each round, and the steps that they have made by its end
_ROUNDS = ((1, 12), (1 / 2, 21), (1 / 2, 33), (1 / 4, 48), (1 / 4, 72), (1 / 10, None))
_HORIZON = 50  # iterations at its present pace, in which a run must be able to reach the leader
_CLOSE_BEHIND = 3.0  # in the log-likelihood; a run so near is kept however slowly it climbs
_GENERATIONS = 4
_QUORUM = 16  # starts at the leader's peak, which end the first race if they are half of all
_MOST_NUMBERS = 1 << 25  # in the vectors of all the starts together
# Above so many positions, the race is run on a share of the data, within these bounds.
_ALL_THE_DATA = 64_000
_SHARE = 1 / 50
_LEAST_EXCERPT = 20_000
_MOST_EXCERPT = 200_000
_WINDOW = 1_000  # of a long sequence, in an excerpt
_FINALISTS = 2
_FINAL_STEPS = 6
_WORST_SHARE = 1 / 2  # of an excerpt, for the windows that are explained worst
_FROM_MISFITS = 4  # children in each generation
_CLEAR_GAIN = 1.0  # in the log-likelihood of an excerpt, for a child to be tried on all the data
_MOST_STATES_TO_ASSIGN = 32


class Search:
    """For one training, from so many `starts`. It sees each model as a vector of free numbers.

    are_reported: whether each symbol is a report of the state of the same number. The likelihood
        may not change if two states swap their reports, so no start may do that.
    """

    def __init__(self, training: Training, starts: int, are_reported: bool = False) -> None:
        self._training = training
        self._are_reported = are_reported
        self._vector = training.m_step.vector
        self._data = training.data
        self._asked = starts
        self._starts = max(1, min(starts, _MOST_NUMBERS // max(self._vector.size, 1)))
        wanted = min(max(self._data.positions * _SHARE, _LEAST_EXCERPT), _MOST_EXCERPT)
        self._excerpt_size = int(max(wanted, self._vector.size))
        is_large = self._data.positions > max(_ALL_THE_DATA, 2 * self._excerpt_size)
        model = training.model
        can_be_cut = model.arcs is None or model.end is None  # or no path might fit an excerpt
        self._on_excerpts = is_large and self._starts > 1 and can_be_cut
        self._whole_course = is_left_to_right(model.parts) or model.end is not None
        self._heats: dict[int, Workers] = {}
        self._misfits: dict[int, misfits.Misfits] = {}

    def run(self) -> tuple[Runs, list[list[float]]]:
        """The best run, and the history of every start."""
        most = self._training.settings.max_iterations
        rounds = []
        for generation in range(_GENERATIONS):
            heats = partial(self._workers, generation)
            count = self._starts // 2 if generation else self._starts
            for share, steps in _ROUNDS:
                left = round(count * share) + bool(generation)
                prepare: Callable[[Progress], Runs | None] = partial(self._culled, generation, left)
                if share == 1:
                    prepare = partial(self._children if generation else self._first, generation)
                rounds.append(Round(prepare, min(steps or most, most), heats))
            if self._on_excerpts:
                finalists = partial(self._on_all_data, generation)
                rounds.append(Round(finalists, min(_FINAL_STEPS, most), is_recorded=False))
                rounds.append(Round(_in_reach, min(3 * _FINAL_STEPS, most), is_recorded=False))
        winner = partial(self._culled, _GENERATIONS - 1, 1)
        rounds.append(Round(winner, most, is_recorded=not self._on_excerpts))
        state = self._training.run(rounds, self._asked)
        if state.runs.converged[0] and state.runs.objectives[0] == -np.inf:
            family = type(self._training.model.emissions).__name__
            cause = (
                "a log-density that is NaN or +inf, as a state does that collapses onto one value"
            )
            raise TrelliumError(f"from every start, {family} came to {cause}")
        return state.runs, state.histories

    def _rng(self, generation: int) -> np.random.Generator:
        return np.random.default_rng([self._training.settings.seed, generation])

    # The data that a generation races on

    def _workers(self, generation: int, state: Progress) -> Workers:
        if not self._on_excerpts:
            return self._training.workers
        if generation not in self._heats:
            self._heats[generation] = self._training.workers_for(self._excerpt(generation, state))
        return self._heats[generation]

    def _excerpt(self, generation: int, state: Progress) -> TrainingData:
        """Windows from all over the data and, later, those that the leader explains worst.

        The latter weigh less, as each stands only for itself.
        """
        data = self._data
        length = _WINDOW // 4 if generation else _WINDOW
        spread = data.spread_windows(self._excerpt_size, length, generation)
        windows = data.windows(spread, length, thin=self._whole_course)
        if generation and not self._whole_course:
            worst = data.windows(self._worst(generation, state).firsts, misfits.WINDOW)
            weights = np.ones(len(worst)) if worst.weights is None else worst.weights
            worst = replace(worst, weights=weights * len(windows.values) / data.positions)
            windows = joined([windows, worst])
        excerpt = TrainingData(data.space)
        excerpt.add(windows)
        return excerpt

    def _worst(self, generation: int, state: Progress) -> misfits.Misfits:
        if generation not in self._misfits:
            leader = self._vector.parts(state.set_aside.vectors)
            rows = min(self._excerpt_size * _WORST_SHARE, self._data.positions / 20)
            count = max(1, int(rows / min(misfits.WINDOW, self._data.longest)))
            self._misfits[generation] = misfits.worst_windows(leader.emissions, self._data, count)
        return self._misfits[generation]

    # The runs of each round

    def _first(self, generation: int, state: Progress) -> Runs:
        training = self._training
        rng = self._rng(generation)
        vectors = np.empty((0, self._vector.size))
        if self._starts > 1 and self._are_reported:
            partitions = reported_partitions(self._data.sample, self._starts - 1, rng)
            vectors = starts_from(training.m_step, self._data.sample, partitions, rng)
        elif self._starts > 1:
            vectors = varied_starts(training.m_step, self._data, self._starts - 1, rng)
        if len(vectors) and self._has_arcs_to_assign():
            vectors[-1] = self._assigned(self._workers(generation, state).data, rng)
        vectors = np.vstack([self._vector.of(training.model.parts), vectors])
        return Runs.starting(vectors, range(len(vectors)))

    def _culled(self, generation: int, count: int, state: Progress) -> Runs:
        """The best few, one for each peak, and those that have collapsed only if all have."""
        runs = state.runs
        if len(runs) < 2:
            return runs
        margin = 10 * (self._training.optimiser.tolerance or 0)
        objectives = runs.objectives.tolist()
        kept: list[int] = []
        for row in np.argsort(-runs.objectives, kind="stable").tolist():
            is_at_peak = kept and runs.converged[kept[-1]]
            if not (is_at_peak and objectives[kept[-1]] - objectives[row] < margin):
                kept.append(row)
        if len(kept) == 1:
            return runs[kept]
        are_sound = map(not_, self._collapsed(generation, state, runs.vectors[kept]))
        sound: Iterator[int] = compress(kept, are_sound)
        if (leader := next(sound, None)) is None:
            leader = kept[0]
            sound = iter(kept[1:])
        elif not generation and self._has_won(runs[[leader]], state):
            return runs[[leader]]
        others = list(islice(sound, max(count - 1, 0)))
        if not self._on_excerpts:  # on which the one behind may yet be the better
            others = [row for row in others if _may_catch_up(runs, row, objectives[leader])]
        return runs[[leader, *others]]

    def _has_won(self, leader: Runs, state: Progress) -> bool:
        """Whether so many starts have reached its peak that the others need not be waited for."""
        needed = max(_QUORUM, self._starts / 2)
        return not self._on_excerpts and self._training.agreeing(leader, state.histories) >= needed

    def _collapsed(self, generation: int, state: Progress, vectors: Floats) -> Iterator[bool]:
        heats = self._workers(generation if len(state.set_aside) else 0, state)
        return have_collapsed(self._training.m_step, vectors, heats)

    def _children(self, generation: int, state: Progress) -> Runs | None:
        """While the best peak keeps rising, look near the leaders. None ends the breeding."""
        state.runs = self._culled(generation - 1, 2, state)
        best = state.runs[:1]
        count = self._how_many_children(generation, state)
        if not count:
            state.runs = best
            return None
        state.set_aside = best
        done = len(state.histories)
        children = Runs.starting(self._bred(generation, state, count), range(done, done + count))
        if self._on_excerpts:  # where the leader has to be measured afresh, as the last start
            best = Runs.starting(best.vectors, [done + count])
        return Runs.joined([best, children])

    def _how_many_children(self, generation: int, state: Progress) -> int:
        best = state.runs[:1]
        if self._data.space.states < 2 or self._starts < 2 or self._are_reported:
            return 0
        if generation > 1:
            change = abs(best.objectives.item(0) - state.set_aside.objectives.item(0))
            if not change > self._data.scaled(SAME_PEAK):
                return 0
        is_settled = 2 * self._training.agreeing(best, state.histories) >= self._starts
        if not is_settled or next(self._collapsed(generation - 1, state, best.vectors)):
            return self._starts // 2
        # Starts that were made from a sample can all have missed the same rare state.
        is_sampled = len(self._data.sample) < self._data.positions
        return min(_FROM_MISFITS, self._starts // 2) if is_sampled else 0

    def _bred(self, generation: int, state: Progress, count: int) -> Floats:
        """So many vectors, each a leader with one state replaced.

        The new state is made of the rows explained worst, or is a start's, or half of another.
        """
        m_step = self._training.m_step
        rng = self._rng(generation)
        states = self._data.space.states
        is_third = np.arange(count) % 3 == 2  # each of these comes from the runner-up, if any
        parents = state.runs.vectors[np.where(is_third, len(state.runs) - 1, 0)]
        lost = rng.integers(states, size=count)
        halved = (lost + rng.integers(1, states, count)) % states
        halved[rng.random(count) < 0.5] = -1
        donors = self._of_misfits(generation, state, min(count, _FROM_MISFITS), rng)
        few = len(donors)
        parents[:few] = state.runs.vectors[0]
        lost[:few] = self._least_needed(parents[0])[np.arange(few) // 3 % 2]
        halved[:few] = -1
        donors = np.vstack([donors, varied_starts(m_step, self._data, count - few, rng)])
        children = crossed(m_step, parents, donors, lost, halved, rng)
        families = (owner for _, owner, _ in m_step.model.parts.walk())
        if any(getattr(family, "has_components", False) for family in families):
            children[-1] = reseeded(m_step, state.runs.vectors[0], self._data.sample, rng)
        return children

    def _of_misfits(
        self, generation: int, state: Progress, count: int, rng: np.random.Generator
    ) -> Floats:
        """So many starts, fitted to many of the rows that the leader explains worst, or to few."""
        m_step = self._training.m_step
        worst = self._worst(generation, state).rows
        if not len(worst) or (worst.ndim > 1 and np.isnan(worst).all(axis=0).any()):
            return np.empty((0, self._vector.size))
        features = m_step.model.emissions.features(worst, rng)
        partitions = varied_partitions(features, self._data.space.states, count, rng)
        reaches = len(worst) ** np.linspace(1, 0.4, count)
        weights = np.exp(-np.arange(len(worst)) / reaches[:, None])
        return starts_from(m_step, worst, partitions._replace(weights=weights), rng)

    def _least_needed(self, vector: Floats) -> Ints:
        """The states, in order of how much worse the others would explain a sample without each."""
        logs = present_log_densities(self._vector.parts(vector[None]).emissions, self._data.sample)
        ranked = np.sort(np.maximum(logs, -1e6), axis=1)
        losses = np.bincount(logs.argmax(axis=1), ranked[:, -1] - ranked[:, -2], logs.shape[1])
        return losses.argsort(kind="stable")

    def _on_all_data(self, generation: int, state: Progress) -> Runs:
        """The best of a race on an excerpt, beside the leader that they have to beat.

        A little of the first start goes in, so that what the excerpt lacks stays possible.
        """
        training = self._training
        finalists = self._culled(generation, _FINALISTS, state)
        if generation and len(finalists) and state.histories[-1]:
            # The leader may itself have climbed to another peak, by more than chance would give.
            leader = state.histories[-1]
            least = min(leader[-1], leader[0] + self._data.scaled(self._vector.size))
            gains = np.array([history[-1] - least for history in finalists.histories])
            finalists = finalists[np.flatnonzero(gains > self._data.scaled(_CLEAR_GAIN))]
        vectors = np.empty(finalists.vectors.shape)
        for row, vector in enumerate(finalists.vectors):
            parts = self._vector.parts(vector[None])
            counts = self._workers(generation, state).count(training.optimiser.e_step, parts)
            counts += own_counts(training.m_step.wanted, training.model.parts, 1)
            vectors[row] = self._vector.of(training.m_step(parts, counts))
        return Runs.joined([state.set_aside, Runs.starting(vectors, finalists.numbers)])

    # A chain that lacks some arcs

    def _has_arcs_to_assign(self) -> bool:
        """Whether it matters which state gets which emissions, and only the arcs say so."""
        model = self._training.model
        locks = self._training.m_step.restrictions.locks
        if model.arcs is not None or self._are_reported:
            return False
        if model.transitions.all() or is_left_to_right(model.parts) or self._data.labelled:
            return False
        for name, cells in self._vector.fixed.items():
            if name.startswith("emissions") and (cells != cells[0]).any():
                return False  # their zeros tell the states apart
        is_free = not any(name.startswith("emissions") for name in locks)
        return is_free and len(model.states) <= _MOST_STATES_TO_ASSIGN

    def _assigned(self, data: TrainingData, rng: np.random.Generator) -> Floats:
        """The best model with every arc, its states so placed that most steps use those allowed."""
        from scipy.optimize import quadratic_assignment

        training = self._training
        model = training.model
        states = len(model.states)
        even = np.full(states, 1 / states)
        settings = replace(training.settings, progress=False, checkpoint=None, client=None)
        plain = TrainingData(data.space)
        for _, observations in data.shards:
            plain.add(replace(observations, covariates=None, openings=None))
        relaxed = HMM(even, [even] * states, model.emissions)
        with Training(relaxed, plain, None, None, settings) as free:
            best, _ = Search(free, max(self._starts // 2, 1)).run()
            parts = free.m_step.vector.parts(best.vectors)
            steps = free.workers.count(free.optimiser.e_step, parts).transitions
        arcs = (model.transitions > 0).astype(np.float64)
        options = {"maximize": True, "rng": rng}
        tries = (quadratic_assignment(arcs, steps, "2opt", options) for _ in range(20))
        order = max(tries, key=lambda found: found.fun).col_ind
        table = model.transition_family.table().copy()
        table[:, :states] += steps[np.ix_(order, order)]
        ordered = model.parts._replace(emissions=parts.emissions.permuted(order))
        return np.asarray(self._vector.of(with_chain(training.m_step, ordered, table))[0])


def _in_reach(state: Progress) -> Runs:
    """The runs that may yet match the best."""
    runs = state.runs
    best = runs.objectives.max()
    return runs[[row for row in range(len(runs)) if _may_catch_up(runs, row, best)]]


def _may_catch_up(runs: Runs, row: int, objective: float) -> bool:
    """Whether a run is at its peak already, or may yet reach this `objective`."""
    history = runs.histories[row][-4:]
    if runs.converged[row] or len(history) < 4:
        return True
    reach = _CLOSE_BEHIND + _HORIZON * abs(history[-1] - history[0])
    return bool(objective - runs.objectives[row] <= reach)
