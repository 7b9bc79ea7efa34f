"""What each algorithm of `inference` does when it is given a `StayLattice`."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from trellium.arrays import Array, Floats, Ints, slices
from trellium.errors import MAX_TABLE_CELLS, check_limit
from trellium.inference import paths
from trellium.inference.arguments import check_paths_to_draw, check_paths_to_rank
from trellium.inference.counts import Counts, added
from trellium.inference.durations.passes import STRETCH_CELLS, ForwardPass, Task, tasks_of
from trellium.inference.durations.stays import StayCounts
from trellium.inference.forward import filtered, log_alpha, log_likelihoods, refuse_dead_end
from trellium.inference.forward_backward import (
    Learnable,
    expected_counts,
    posteriors,
    reduced_posteriors,
    weighted_total,
)
from trellium.inference.lattice import Lattice
from trellium.inference.viterbi import ViterbiResult, best_path
from trellium.kernels.durations import paths as kernels
from trellium.kernels.durations import recursions
from trellium.kernels.durations.layout import Tallies
from trellium.kernels.hmm.arithmetic import sums_by_row
from trellium.threads import thread_map

NO_DRAWS: Floats = np.empty((0, 0, 3))


class StayLattice(Lattice):
    """One whose graph is a `StayGraph`. The algorithms tell by this type which kernels to use."""

    __slots__ = ()


def _every_score(lattice: StayLattice, work: Callable[[Task], object]) -> Floats:
    """Do the `work` on each task. An empty sequence scores 0."""
    tasks = tasks_of(lattice)
    list(thread_map(work, tasks))
    scores = np.zeros(len(lattice.offsets) - 1)
    scores[np.diff(lattice.offsets) > 0] = np.concatenate([[], *(task.scores for task in tasks)])
    return scores


@log_likelihoods.register
def _log_likelihoods(lattice: StayLattice) -> Floats:
    return _every_score(lattice, lambda task: sum(1 for _ in task.forwards(may_be_impossible=True)))


def _by_state(lattice: StayLattice, logs_of: Callable[[ForwardPass], Floats]) -> Floats:
    table = np.empty((lattice.sequences.total, lattice.graph.states))

    def fill(task: Task) -> None:
        for span, forward, _ in task.forwards(every_row=True):
            np.exp(logs_of(forward), out=table[span])

    _every_score(lattice, fill)
    return table


@filtered.register
def _filtered(lattice: StayLattice) -> Floats:
    return _by_state(lattice, ForwardPass.log_filtered)


def predicted(lattice: StayLattice) -> Floats:
    """P(the state at t | the observations before t)."""
    return _by_state(lattice, ForwardPass.log_predicted)


@log_alpha.register
def _log_alpha(lattice: StayLattice) -> Floats:
    table = np.full((lattice.sequences.total, lattice.graph.states), -np.inf)

    def fill(task: Task) -> None:
        under_way = None
        before = 0.0
        for span in task.stretches:
            forward = task.forward(span, under_way, True, False)
            logs = forward.log_filtered()
            for _, first, last in (forward.spans - forward.earlier).tolist():
                sums = before + forward.shifts[first : last + 1].cumsum()
                live = slice(first, first + np.count_nonzero(sums > -np.inf))
                table[span][live] = logs[live] + sums[sums > -np.inf, None]
            before = sums[-1]
            if span is task.stretches[-1] or before == -np.inf:
                return
            under_way = forward.under_way()

    _every_score(lattice, fill)
    return table


def _smoothed(task: Task, weights: Floats | None = None) -> Iterator[tuple[slice, Floats, Tallies]]:
    """Each stretch with its posteriors, from the last; and the counts so far."""
    states = task.graph.states
    weights = np.ones(len(task.sequences)) if weights is None else weights.astype(np.float64)
    in_tail = np.zeros(states)
    carried = np.zeros((states, 0))
    for span, forward, closes in task.backwards():
        if closes:
            tallies = forward.tallies()
        begun = np.zeros((states, forward.rows))
        begun[:, forward.rows - carried.shape[1] :] = carried
        table = np.empty((forward.rows, states))
        run = recursions.backward.sized(2 * forward.steps)
        arrays = task.graph.chain, forward.trellis, forward.spans
        run(*arrays, weights, closes, begun, in_tail, tallies, table)
        carried = begun[:, : forward.earlier]
        yield span, table[forward.earlier :], tallies


@reduced_posteriors.register
def _reduced_posteriors(lattice: StayLattice, reduce: Callable[[Floats], Array]) -> Array:
    like = reduce(np.empty((0, lattice.graph.states)))
    rows = np.empty((lattice.sequences.total, *like.shape[1:]), like.dtype)

    def fill(task: Task) -> None:
        for span, table, _ in _smoothed(task):
            rows[span] = reduce(table)

    _every_score(lattice, fill)
    return rows


@posteriors.register
def _posteriors(lattice: StayLattice) -> Floats:
    return _reduced_posteriors(lattice, lambda table: table)


@expected_counts.register
def _expected_counts(
    lattice: StayLattice, emissions: Learnable | None, transitions: bool
) -> Counts:
    def count(task: Task) -> Counts:
        statistics = None
        for span, table, tallies in _smoothed(task, task.sequences.weights):  # noqa: B007
            if emissions is not None:
                if (symbols := emissions.symbols(span)) is not None:
                    table = sums_by_row(symbols, table, emissions.symbol_count)
                statistics = added(statistics, emissions.statistics(span, table))
        stays = StayCounts.with_tails(tallies.jumps, tallies.lengths[:, :, ::-1], tallies.tails)
        likelihood = weighted_total(task.sequences, task.scores[:, None])
        steps = stays if transitions else None
        return Counts(tallies.starts[None], steps, None, statistics, likelihood)

    nothing = Counts(log_likelihood=np.zeros(1))
    return functools.reduce(added, thread_map(count, tasks_of(lattice)), nothing)


def _trace(task: Task, states: Ints, rng: np.random.Generator | None) -> None:
    """Fill the task's columns of `states` with random paths, or without `rng`, with the best."""
    cursors = np.zeros((len(states), 2), np.int64)
    for span, forward, closes in task.backwards(best=rng is None):
        for some in slices(0, len(states), max(1, STRETCH_CELLS // forward.rows)):
            found = np.empty((some.stop - some.start, forward.rows), np.int32)
            uniforms = NO_DRAWS if rng is None else rng.random((*found.shape, 3))
            arrays = task.graph.chain, forward.trellis, forward.spans
            kernels.trace.sized(30 * found.size)(*arrays, closes, uniforms, cursors[some], found)
            states[some, span] = found[:, forward.earlier :]


@best_path.register
def _best_path(lattice: StayLattice) -> ViterbiResult:
    path = np.empty(lattice.sequences.total, np.int32)
    return ViterbiResult(path, _every_score(lattice, lambda task: _trace(task, path[None], None)))


@paths.drawn_paths.register
def _drawn_paths(lattice: StayLattice, count: int, rng: np.random.Generator) -> Iterator[Ints]:
    check_paths_to_draw(count, lattice.sequences.total)
    states = np.empty((count, lattice.sequences.total), np.int32)
    seed = int(rng.integers(2**63))  # so that threads share no `rng`
    _every_score(
        lattice, lambda task: _trace(task, states, np.random.default_rng([seed, task.first]))
    )
    return iter(np.split(states, lattice.offsets[1:], axis=1)[:-1])


@paths.best_paths.register
def _best_paths(lattice: StayLattice, count: int) -> Iterator[tuple[Ints, Floats]]:
    check_paths_to_rank(count)
    cells = lattice.sequences.longest * max(count, 10 * lattice.graph.states)
    check_limit(cells, MAX_TABLE_CELLS, "cells for one sequence")

    def rank(task: Task) -> list[tuple[Ints, Floats]]:
        whole = slice(task.first, task.first + task.sequences.total)
        forward = task.forward(whole, None, False, True)
        refuse_dead_end(lattice, task.first, forward.shifts)
        found = []
        for (origin, _, last), best in zip(forward.spans.tolist(), forward.scores(), strict=True):
            states = np.empty((count, last + 1 - origin), np.int32)
            scores = np.full(count, -np.inf)
            run = kernels.rank_paths.sized(20 * states.size * task.graph.states)
            run(task.graph.chain, forward.trellis, origin, last, states, scores)
            found.append((states[scores > -np.inf], scores[scores > -np.inf] + best))
        return found

    ranked = (each for found in thread_map(rank, tasks_of(lattice)) for each in found)
    empty = np.empty((1, 0), np.int32), np.zeros(1)
    return iter([next(ranked) if length else empty for length in np.diff(lattice.offsets)])
