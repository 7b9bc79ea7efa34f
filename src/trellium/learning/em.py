"""The E-step of expectation-maximisation (Baum, Petrie, Soules and Weiss 1970), and its kin.

Each of these turns a model and data into `Counts`, which the M-step turns into a model.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints, one_hot, owners_of, slices
from trellium.emissions.base import CannotDraw, imagined_data, present_statistics
from trellium.errors import SequenceError
from trellium.families.statistics import WeightedRows
from trellium.inference.counts import Counts, Statistics, added
from trellium.inference.durations.stays import StayCounts
from trellium.inference.forward import log_likelihoods
from trellium.inference.forward_backward import expected_counts, weighted_total
from trellium.inference.viterbi import best_path
from trellium.learning.graph_counts import route_counts
from trellium.learning.shards import renumbered
from trellium.learning.training_data import Shard
from trellium.model.histories import HistoryLattice
from trellium.model.likelihoods import FamilyLikelihoods
from trellium.model.observations import Observations
from trellium.model.parts import Parts
from trellium.model.steps import FamilySteps, statistics_of_steps
from trellium.transitions import SemiMarkov, TransitionArcs

EStep = Callable[[Parts, Observations], Counts]

_CELLS_AT_A_TIME = 1 << 22


class Wanted(NamedTuple):
    """What to count. A numerical M-step needs the weighted rows, in place of statistics."""

    transitions: bool = True
    emissions: bool = True
    transition_rows: bool = False
    emission_rows: bool = False


def e_step(wanted: Wanted, parts: Parts, observations: Observations) -> Counts:
    """The expected counts, in which every path counts with its posterior probability."""
    graph = parts.graph(not wanted.transitions) if observations.covariates is None else None
    lattice = parts.lattice(observations, graph)
    likelihoods = lattice.likelihoods
    assert isinstance(likelihoods, FamilyLikelihoods)
    likelihoods.keeps_rows = wanted.emission_rows
    varying = lattice.graph.varying
    if isinstance(varying, FamilySteps):
        varying.keeps_rows = wanted.transition_rows
    has_openings = observations.openings is not None
    learnable = likelihoods if wanted.emissions or has_openings else None
    counts = expected_counts(lattice, learnable, wanted.transitions)
    firsts = counts.start
    emitted = counts.emissions
    if has_openings:  # the start's statistics then come with those of the emissions
        firsts, emitted = emitted or (None, None)
    steps = counts.transitions
    states = lattice.graph.states
    if steps is not None and isinstance(varying, FamilySteps):
        steps = varying.finished(steps)
    elif steps is not None and isinstance(parts.transitions, TransitionArcs):
        assert counts.end is not None
        steps = parts.transitions.counted(steps, counts.end)
    elif steps is not None and counts.end is not None:
        steps = _as_table(parts, steps.reshape(-1, states), counts.end.ravel())
    return Counts(firsts, steps, None, emitted, counts.log_likelihood)


def _as_table(parts: Parts, steps: Floats, endings: Floats) -> Floats:
    return steps if parts.transitions.endings() is None else np.column_stack([steps, endings])


def viterbi_step(wanted: Wanted, parts: Parts, observations: Observations) -> Counts:
    """The counts along the best path alone."""
    lattice = parts.lattice(observations)
    path, scores = best_path(lattice.unfolded() if isinstance(lattice, HistoryLattice) else lattice)
    if isinstance(lattice, HistoryLattice):
        wide = parts._replace(emissions=lattice.family.by_history)
        counts = _path_counts(wanted, parts, observations, lattice.now[path])
        counts = counts._replace(emissions=_emitted_along(wanted, wide, observations, path))
    elif isinstance(family := parts.transitions, TransitionArcs):
        emitted = _emitted_along(wanted, parts, observations, family.arcs.emits[path])
        counts = Counts(*route_counts(family, lattice.graph, observations, path), None, emitted)
    else:
        counts = _path_counts(wanted, parts, observations, path)
    return counts._replace(log_likelihood=_total(observations, scores))


def _emitted_along(
    wanted: Wanted, parts: Parts, observations: Observations, rows: Ints
) -> Statistics:
    """The emissions' statistics, where each position is known to be from one of their `rows`."""
    sequences = observations.sequences
    weights = np.ones(len(sequences)) if sequences.weights is None else sequences.weights
    weights = weights.repeat(sequences.lengths)
    cells = _cells_in_row(observations, parts.emissions.observation_space.states)
    emitted = None
    for span in slices(0, len(rows), max(1, _CELLS_AT_A_TIME // cells)):
        known = observations.values[span], rows[span], weights[span]
        emitted = added(emitted, _emitted_by(wanted, parts, *known))
    return emitted


def _cells_in_row(observations: Observations, states: int) -> int:
    """The memory that counting one row takes: a few indices for a symbol, or else its weights."""
    return 4 if observations.values.ndim == 1 else states


def likelihood_alone(parts: Parts, observations: Observations) -> Counts:
    """The log-likelihood of one model, without any counts."""
    return Counts(log_likelihood=_total(observations, log_likelihoods(parts.lattice(observations))))


def labelled_counts(wanted: Wanted, parts: Parts, observations: Observations) -> Counts:
    """The counts of just those positions that are labelled with one state."""
    if observations.label_rows is None:
        return Counts()
    if isinstance(parts.transitions, TransitionArcs):  # whose silent states no label shows
        return e_step(wanted, parts, observations)
    return _path_counts(wanted, parts, observations, observations.label_rows)


def _total(observations: Observations, scores: Floats) -> Floats:
    """The weighted sum of the sequences' `scores`. Empty ones take no part in training."""
    if len(scores) > len(observations.sequences):
        scores = scores[np.diff(observations.offsets) > 0]
    return weighted_total(observations.sequences, scores[:, None])


def _path_counts(wanted: Wanted, parts: Parts, observations: Observations, path: Ints) -> Counts:
    """Count a known state at each position. A state from K up is unknown, and is left out."""
    size = parts.emissions.observation_space.states
    sequences = observations.sequences
    covariates = observations.covariates
    weights = np.ones(len(sequences)) if sequences.weights is None else sequences.weights
    start, end = (
        np.bincount(path[at].clip(max=size), weights, size + 1)[:size].astype(np.float64)
        for at in (sequences.firsts, sequences.firsts + sequences.lengths - 1)
    )
    cells_each = _cells_in_row(observations, size) if covariates is None else size**2
    steps = None
    emitted = None
    for span in slices(0, len(path), max(1, _CELLS_AT_A_TIME // cells_each)):
        positions = np.arange(span.start, span.stop)
        owners = owners_of(positions, sequences.firsts)
        states = path[positions].astype(np.int64)
        before = path[positions - 1].astype(np.int64)
        known = states < size
        moved = known & (before < size) & (positions > sequences.firsts[owners])
        arcs = before[moved] * size + states[moved]
        if covariates is None:
            totals = np.bincount(arcs, weights[owners[moved]], size * size)
            steps = added(steps, totals.reshape(size, size).astype(np.float64))
        elif len(own := covariates[positions[moved]]):
            taken = one_hot(arcs, size * size, weights[owners[moved]]).reshape(-1, size, size)
            found = statistics_of_steps(parts.transitions, taken, own, wanted.transition_rows)
            steps = added(steps, found)
        seen = observations.values[positions[known]], states[known], weights[owners[known]]
        emitted = added(emitted, _emitted_by(wanted, parts, *seen))
    if isinstance(parts.transitions, SemiMarkov):
        steps = StayCounts.of_path(path, size, sequences.firsts, weights)
    elif covariates is None and steps is not None:
        steps = _as_table(parts, steps, end)
    if observations.openings is None:
        return Counts(start[None], steps, None, emitted)
    openings = observations.openings[sequences.firsts]
    known = (path[sequences.firsts] < size) & ~np.isnan(openings[:, 0])
    firsts = one_hot(path[sequences.firsts[known]], size, weights[known])
    return Counts(parts.start.statistics(firsts, openings[known]), steps, None, emitted)


def _emitted_by(
    wanted: Wanted, parts: Parts, rows: Array, states: Ints, weights: Floats
) -> Statistics:
    """The emissions' statistics, where the state of each row is known."""
    space = parts.emissions.observation_space
    if space.vocabulary is None:
        return emission_statistics(wanted, parts, rows, one_hot(states, space.states, weights))
    cells = rows.astype(np.int64) * space.states + states
    totals = np.bincount(cells, weights, (space.missing_id + 1) * space.states).astype(np.float64)
    by_symbol = totals.reshape(-1, space.states)
    if wanted.emission_rows:
        return WeightedRows.of(np.arange(len(by_symbol)), by_symbol)
    return by_symbol[:-1].T


def emission_statistics(wanted: Wanted, parts: Parts, rows: Array, weights: Floats) -> Statistics:
    """The statistics of some `rows` under each state's `weights`, in the form that is wanted."""
    if wanted.emission_rows:
        return WeightedRows.of(rows, weights)
    return present_statistics(parts.emissions, rows, weights)


def step_statistics(wanted: Wanted, parts: Parts, table: Floats) -> Statistics:
    """The transitions' statistics for a `table` of counts, all at the typical covariates."""
    family = parts.transitions
    if not family.varies:
        return table
    return statistics_of_steps(family, table[None], family.typical_row(), wanted.transition_rows)


def start_statistics(parts: Parts, firsts: Floats) -> Statistics:
    """The start's statistics for the counts of first states, all at the typical covariates."""
    family = parts.start
    if not len(family.typical):
        return firsts[None]
    return family.statistics(firsts[None], np.array([family.typical]))


def own_counts(wanted: Wanted, parts: Parts, visits: float) -> Counts:
    """The counts that would give one model back, from so many visits to each state."""
    start = parts.first_states()
    steps = step_statistics(wanted, parts, parts.transitions.table() * visits)
    if isinstance(parts.transitions, SemiMarkov):
        steps = parts.transitions.expected_counts(visits / parts.transitions.mean_stays())
    each = np.full(parts.emissions.observation_space.states, float(visits))
    try:
        if wanted.emission_rows:
            emitted = WeightedRows.of(*imagined_data(parts.emissions, each))
        else:
            emitted = parts.emissions.expected_statistics(each)
    except CannotDraw:  # its emissions then rest on the real counts alone
        emitted = None
    return Counts(start_statistics(parts, start), steps, None, emitted)


def count_shards(count: EStep, parts: Parts, shards: Iterable[Shard]) -> Counts:
    """The sum of what `count` finds in each shard."""
    total = None
    for first, observations in shards:
        try:
            total = added(total, count(parts, observations))
        except SequenceError as error:
            raise renumbered(error, first) from None
    return total or Counts()
