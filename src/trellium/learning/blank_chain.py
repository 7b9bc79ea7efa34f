"""The start and the transitions of a new model, in which all that is allowed is equally likely."""

import numpy as np

from trellium.arrays import Bools
from trellium.data.times import steps_between
from trellium.errors import MAX_STATES_WITH_RATES, TrelliumError, check_limit, option
from trellium.families.covariates import listed_cells
from trellium.learning.new_columns import NewColumns
from trellium.learning.shards import Tables
from trellium.learning.structure import Structure, arcs_among, state_numbers
from trellium.start import FreeStart, Start, StartLogit, StationaryStart
from trellium.transitions import TransitionLogit, TransitionMatrix, TransitionRates, Transitions
from trellium.vocabulary import Vocabulary

_LEAVING = 0.3  # a blank model's rate of leaving each state, in the usual interval


def blank_start(states: Vocabulary, columns: NewColumns, structure: Structure) -> Start:
    if structure.stationary:
        if structure.left_to_right:
            raise TrelliumError("a left-to-right chain cannot be stationary")
        if structure.first_states or structure.start_on or structure.exact:
            cause = "takes no first states, covariates of the start or exact states"
            raise TrelliumError(f"a stationary start {cause}")
        return StationaryStart()
    numbers = np.arange(len(states))
    is_open = ~np.isin(numbers, state_numbers(structure.exact, states, "exact"))
    if structure.first_states:
        is_open = np.isin(numbers, state_numbers(structure.first_states, states, "first_states"))
    elif structure.left_to_right and not structure.start_on:
        is_open = numbers == 0
    if not is_open.any():
        raise TrelliumError("every state is exact, so there is none to start in")
    if not structure.start_on:
        return FreeStart(is_open / is_open.sum())
    where = columns.terms_of(structure.start_on)
    slopes = np.zeros((len(states), len(where)))
    return StartLogit(np.zeros(len(states)), slopes, where, columns.means[where], numbers[~is_open])


def blank_transitions(
    states: Vocabulary, columns: NewColumns, structure: Structure, tables: Tables
) -> Transitions:
    size = len(states)
    arcs = allowed_arcs(states, structure)
    end = structure.end
    if not (structure.transitions_on or structure.times):
        if end:
            arcs = np.column_stack([arcs, np.arange(size) >= (size - 1 if end == "last" else 0)])
        return TransitionMatrix(arcs / arcs.sum(axis=1, keepdims=True), bool(end))
    if end:
        raise TrelliumError("transitions on covariates or in continuous time cannot have an end")
    where = columns.terms_of(structure.transitions_on)
    typical = columns.means[where]
    unaffected = listed_cells(_unaffected(states, columns, structure, arcs))
    slopes = np.zeros((size, size, len(where)))
    if structure.times is None:
        closed = listed_cells(~arcs)
        return TransitionLogit(np.zeros((size, size)), slopes, where, typical, closed, unaffected)
    check_limit(size, MAX_STATES_WITH_RATES, "states in continuous time")
    jumps = arcs & ~np.eye(size, dtype=np.bool_)
    interval = _usual_gap(tables, columns)
    rates = jumps * (_LEAVING / interval / jumps.sum(axis=1, keepdims=True).clip(1))
    exact = state_numbers(structure.exact, states, "exact")
    unit = "day" if tables[0].has_dates else None
    own = slopes if where else None
    return TransitionRates(rates, own, exact, where, typical, unaffected, interval, unit)


def allowed_arcs(states: Vocabulary, structure: Structure) -> Bools:
    """K x K: the arcs that the `structure` allows. A state that has no other arc stays."""
    size = len(states)
    reach = size if structure.band is None else structure.band
    back = 0 if structure.left_to_right else reach
    arcs = np.tri(size, k=reach, dtype=np.bool_) & ~np.tri(size, k=-back - 1, dtype=np.bool_)
    if structure.allowed is not None:
        arcs &= arcs_among(structure.allowed, states, "allowed")
    if structure.has_durations:  # whose arcs are the jumps
        np.fill_diagonal(arcs, True)
    for state in state_numbers(structure.exact, states, "exact"):
        arcs[state, state] = False
        if arcs[state].any() and structure.allowed is not None:
            cause = f"{states.names[state]!r} is entered at an exact time, and so cannot be left"
            advice = f"take its arcs out of {option('allowed')}"
            if not states.is_range:
                advice += f", or name another of the states {', '.join(map(str, states.names))}"
            raise TrelliumError(f"{cause}; {advice}")
        arcs[state] = False
    stuck = np.flatnonzero(~arcs.any(axis=1))
    arcs[stuck, stuck] = True
    return arcs


def _unaffected(
    states: Vocabulary, columns: NewColumns, structure: Structure, arcs: Bools
) -> Bools:
    """K x K x C: the slopes that stay at 0, as their covariates were given other arcs."""
    masks = [np.empty((*arcs.shape, 0), np.bool_)]
    leaving = ~np.eye(len(arcs), dtype=np.bool_)
    for name, own in structure.transitions_on.items():
        chosen = arcs if own is None else arcs_among(own, states, "transitions_on")
        for source, target in np.argwhere(chosen & leaving & ~arcs):
            arc = f"from {states.names[source]!r} to {states.names[target]!r}"
            raise TrelliumError(f"transitions_on: {name!r} cannot act {arc}, where there is no arc")
        idle = arcs & leaving & ~chosen
        masks.append(idle[:, :, None].repeat(len(columns.terms_of([name])), axis=2))
    return np.concatenate(masks, axis=2)


def _usual_gap(tables: Tables, columns: NewColumns) -> float:
    """The median of the times between rows that are above 0, in the first table that has any."""
    for table in tables:
        gaps = steps_between(columns.terms_in(table)[:, -1], table.offsets)
        if (gaps > 0).any():
            return float(np.median(gaps[gaps > 0]))
    raise TrelliumError("no time passes between any two rows of a sequence, so there are no rates")
