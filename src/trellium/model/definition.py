"""What a model is: three families that fit together, with names for its states and columns."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Bools, Floats, for_kernel, read_only
from trellium.data.batch import Batch, error_at
from trellium.data.table import Table
from trellium.data.times import steps_between
from trellium.data.vectors import as_float_ids
from trellium.emissions import Emissions
from trellium.emissions.base import check_observations
from trellium.emissions.switching_mean import SwitchingMean, histories
from trellium.errors import MAX_STATES, TrelliumError, check_limit, option
from trellium.families.base import Frozen, is_built_in
from trellium.families.checks import distributions, frozen
from trellium.families.parameters import Estimate
from trellium.inference.arguments import Emits, Matrix, checked_emits, is_sparse
from trellium.inference.graph import Graph
from trellium.inference.lattice import Lattice
from trellium.inference.long_run import long_run_shares
from trellium.model.design import Design, Levels
from trellium.model.histories import graph_of_histories
from trellium.model.observations import Observations
from trellium.model.parts import Parts
from trellium.model.seen_states import LabelRows, Markers, as_labels, checked_markers
from trellium.model.unfolded import Unfolded
from trellium.start import FreeStart, Start, StationaryStart
from trellium.transitions import (
    SemiMarkov,
    TransitionArcs,
    TransitionMatrix,
    TransitionRates,
    Transitions,
)
from trellium.transitions.arcs import ArcList
from trellium.vocabulary import Name, Vocabulary

_DENSE_STATES = "states, without a sparse matrix,"


class ModelDefinition(Frozen):
    """A checked model, and how it reads a table. `HMM` describes the arguments."""

    def __init__(
        self,
        start: ArrayLike | Start,
        transitions: ArrayLike | Transitions | Matrix,
        emissions: Emissions,
        states: Iterable[Name] | Vocabulary | None = None,
        end: ArrayLike | None = None,
        columns: Iterable[str] | None = None,
        *,
        emits: Emits = None,
        levels: Levels | None = None,
        markers: Markers | None = None,
        first_seen: bool = False,
        estimated_zeros: Mapping[str, Bools] | None = None,
    ) -> None:
        if not isinstance(emissions, Emissions):
            raise TrelliumError("emissions must be a family, such as Categorical(table)")
        self.emissions = emissions
        is_graph = (
            emits is not None or is_sparse(transitions) or isinstance(transitions, TransitionArcs)
        )
        self.start_family = _start_family(start, is_graph)
        space = emissions.observation_space
        size = space.states
        if isinstance(self.start_family, FreeStart):
            size = self.start_family.probabilities.size
        if not is_graph:
            check_limit(size, MAX_STATES, _DENSE_STATES)
        elif type(self.start_family) is not FreeStart:
            raise TrelliumError(
                "with a sparse matrix or `emits`, the start must be K probabilities"
            )
        self.state_names = Vocabulary.of(states, size, "state")
        self.states = self.state_names.names

        self.transition_family: Transitions
        self.arcs: ArcList | None
        """The arcs and each state's row of the emissions, if it has a sparse matrix or `emits`."""
        if is_graph:
            listed = _arcs_family(transitions, end, emits, self.states, space.states)
            self.transition_family = listed
            self.arcs = listed.arcs
        else:
            self.transition_family = _transition_family(transitions, end, self.states)
            self.arcs = None
        self.transitions, self.end = _matrix_and_end(self.transition_family, size)
        if space.states != size and not is_graph:
            raise TrelliumError(f"the emissions have {space.states} rows for {size} states")
        if isinstance(self.start_family, StationaryStart):
            self._check_stationary_start()
        self.parts = Parts(self.start_family, self.transition_family, emissions)
        self.start: Floats = read_only(self.start_family.distribution(self.transitions))
        if type(self.start_family) is not StationaryStart:
            _check_distributions(self.start[None], (1, size), self.start_family)

        self._take_columns(columns, levels or {})
        self.markers = MappingProxyType(checked_markers(markers, size) if markers else {})
        self.first_seen = bool(first_seen)
        self.estimated_zeros = MappingProxyType(dict(estimated_zeros or {}))
        self._check_seen_states()
        if isinstance(emissions, SwitchingMean):
            self._check_switching_mean(emissions)

    def _check_stationary_start(self) -> None:
        if self.end is not None or len(self.transition_family.typical):
            raise TrelliumError("a stationary start needs one matrix, without an end or covariates")
        if isinstance(self.transition_family, SemiMarkov):
            cause = "with durations the first stay begins at the first row"
            raise TrelliumError(f"{cause}, so the start cannot be stationary")

    def _check_seen_states(self) -> None:
        space = self.emissions.observation_space
        if self.first_seen and (space.vocabulary is None or space.size != len(self.states)):
            cause = "there must be a symbol for each state"
            raise TrelliumError(f"for a first state to be seen, {cause}")
        if self.arcs is not None and (self.markers or self.first_seen):
            raise TrelliumError("a model with a sparse matrix or `emits` can have no seen states")

    def _check_switching_mean(self, emissions: SwitchingMean) -> None:
        has_inputs = self.transition_family.varies or self.start_columns
        is_plain = self.arcs is None and not isinstance(self.transition_family, SemiMarkov)
        if has_inputs or self.markers or not is_plain or emissions.states != len(self.states):
            others = "covariates, times, durations, markers, sparse matrix or `emits`"
            raise TrelliumError(f"a model with mean-adjusted lags can have no {others}")

    @cached_property
    def emits(self) -> tuple[int | None, ...] | None:
        """If it has `arcs`, each state's row of the emissions, or None for a silent one."""
        if self.arcs is None:
            return None
        return tuple(None if row < 0 else row for row in self.arcs.emits.tolist())

    @cached_property
    def unfolded(self) -> Unfolded | None:
        """The graph that it runs on, if that lists its arcs."""
        if isinstance(family := self.emissions, SwitchingMean):
            graph = graph_of_histories(self.graph, family.lags)
            return Unfolded(graph, histories(family.states, family.lags)[:, 0], family.by_history)
        if self.arcs is None:
            return None
        return Unfolded(self.graph, np.arange(len(self.states)), family)

    def _take_columns(self, columns: Iterable[str] | None, levels: Levels) -> None:
        space = self.emissions.observation_space
        is_timed = self.transition_family.is_timed
        self.covariate_columns = self.transition_family.covariate_columns(space.columns)
        """Where the transitions' covariates are among the terms."""
        terms = max([space.columns - 1, *self.covariate_columns]) + 1
        self.start_columns = self.start_family.covariate_columns(terms)
        """Where the start's covariates are among the terms."""
        terms = max([terms - 1, *self.start_columns]) + 1 + is_timed
        if columns is None and space.names and len(space.names) == terms:
            columns = space.names
        self.columns = None if columns is None else tuple(map(str, columns))
        self.levels = MappingProxyType({str(name): tuple(own) for name, own in levels.items()})
        self.width = len(self.columns or ()) if levels else terms
        """How many columns the data has."""
        if self.columns is not None and is_timed and len(self.columns) == self.width - 1:
            raise TrelliumError("with rates, the last of the `columns` names each row's time")
        if self.columns is not None:
            Vocabulary(self.columns, self.width, "column")
        if levels and (len(self.design.terms) != terms or min(self.design.levels) < space.observed):
            cause = f"must be of covariates, and make {terms} terms with the other columns"
            raise TrelliumError(f"the levels {cause}")
        self.times = self.columns[-1] if is_timed and self.columns else None
        """The name of the column of times, for a model in continuous time."""

    @cached_property
    def design(self) -> Design:
        """The terms that its columns become. Without names, those are x1, x2 and so on."""
        names = self.columns or [f"x{index + 1}" for index in range(self.width)]
        if self.columns is None and self.transition_family.is_timed:
            names = [*names[:-1], "time"]
        return Design(names, self.levels)

    def require_markov(self, thing: str) -> None:
        """Refuse a model with durations, as this `thing` takes a state to be all that matters."""
        if isinstance(self.transition_family, SemiMarkov):
            cause = "where what follows a state depends on how long its stay has lasted"
            raise TrelliumError(f"{thing} is not for a model with durations, {cause}")

    def stationary(self) -> Floats:
        """The long-run share of the time in each state. An end leads back to the start."""
        if self.arcs is not None and self.unfolded is not None:
            return self.unfolded.chain.long_run_shares()
        if self.end is None:
            return long_run_shares(self.start, self.transitions)
        return long_run_shares(self.start, self.transitions + np.outer(self.end, self.start))

    def expected_stay(self) -> Floats:
        """The mean steps in each state before leaving it, or with rates the mean time; or inf."""
        return self.transition_family.mean_stays()

    @cached_property
    def graph(self) -> Graph:
        """The arcs between the states, with any covariates at their means."""
        return self.parts.graph()

    def lattice(self, table: Table, by_state: bool = False) -> Lattice:
        """The graph and the scores of a table's sequences, which is what inference takes."""
        return self.parts.lattice(self.encode(table), self.graph, by_state)

    def encode(self, table: Table) -> Observations:
        """Check a table's values and labels, and turn them into arrays."""
        vocabulary = self.emissions.observation_space.vocabulary
        is_plain = not (self.markers or self.first_seen)
        if vocabulary is not None and self.width == 1 and is_plain:
            ids = table.symbol_ids(vocabulary, self.columns)
            words = self.emissions.observation_space.words(ids.values, ids.offsets)
            observations = Observations(words, ids.offsets)
            if (known := table.label_rows(ids.offsets, self.state_names)) is not None:
                observations.label_rows, observations.allowed = known
        else:
            numbers = self.numbers(table)
            known = table.label_rows(numbers.offsets, self.state_names)
            observations = self.observations_in(numbers, known and LabelRows(*known))
        if table.hidden is not None:
            missing = self.emissions.observation_space.missing(1)
            hidden = table.hidden.reshape(-1, *[1] * (missing.ndim - 1))
            observations.values = np.where(hidden, missing, observations.values)
        return observations

    def numbers(self, table: Table) -> Batch:
        """The terms of a table's rows, with observed symbols as their ids."""
        space = self.emissions.observation_space
        if space.vocabulary is not None and self.width == 1:
            ids = table.symbol_ids(space.vocabulary, self.columns)
            return Batch(as_float_ids(ids.values, space.vocabulary)[:, None], ids.offsets)
        if self.times is not None:
            table.take_time_from(self.times)
        if not self.levels:
            return table.numbers(self.width, self.columns, symbols=space.symbols or None)
        read = table.numbers(
            self.width, self.columns, symbols={**space.symbols, **self.design.levels}
        )
        return Batch(self.design.expanded(read.values), read.offsets)

    def observations_in(self, numbers: Batch, labels: LabelRows | None = None) -> Observations:
        """What each of the three families is shown of those `numbers`."""
        space = self.emissions.observation_space
        offsets = numbers.offsets
        own = numbers.values
        if own.shape[1] > space.columns or self.markers or self.first_seen:
            own = own[:, : space.columns].copy()
        if self.markers or self.first_seen:
            labels, shown = as_labels(numbers, labels, self.markers, self.first_seen, space.states)
            own[shown, : space.observed] = np.nan
        if space.vocabulary is None:
            check_observations(self.emissions, Batch(own, offsets))
        observations = Observations(space.rows(own, offsets), offsets, *(labels or (None, None)))
        observations.lacking_covariates = space.lacking_covariates(own, offsets)
        if self.transition_family.varies:
            observations.covariates = self.step_covariates(numbers)
        if self.start_columns:
            firsts = observations.sequences.firsts
            observations.openings = np.full((len(own), len(self.start_columns)), np.nan)
            observations.openings[firsts] = self._start_covariates(numbers.values[firsts])
        return observations

    def step_covariates(self, numbers: Batch) -> Floats:
        """What the transitions are given for the step into each row of terms."""
        family = self.transition_family
        given = numbers.values[:, list(self.covariate_columns)]
        if family.is_timed:
            given = np.column_stack([given, _gaps(numbers)])
        return for_kernel(np.where(np.isnan(given), family.typical_row(), given))

    def first_states(self, rows: Floats) -> Floats:
        """N x K: the start distribution of sequences that begin with these `rows` of terms."""
        if not self.start_columns:
            return np.broadcast_to(self.start, (len(rows), len(self.start)))
        return self.start_family.distributions(self._start_covariates(rows))

    def _start_covariates(self, rows: Floats) -> Floats:
        given = rows[:, list(self.start_columns)]
        return np.where(np.isnan(given), self.start_family.typical, given)


def _gaps(numbers: Batch) -> Floats:
    """The time since the row before, from the last column; NaN in each sequence's first row."""
    times = numbers.values[:, -1]
    if np.isnan(times).any():
        raise error_at(numbers.offsets, int(np.isnan(times).argmax()), "this row has no time")
    gaps = np.append(np.nan, steps_between(times, numbers.offsets))[: len(times)]
    if (gaps < 0).any():
        advice = (
            f"sort the rows, or give {option('sequence_column')} if these are several sequences"
        )
        raise error_at(numbers.offsets, int((gaps < 0).argmax()), f"time goes back here; {advice}")
    return gaps


def _start_family(start: ArrayLike | Start, is_graph: bool) -> Start:
    if isinstance(start, Start):
        return start
    if isinstance(start, str) and start == "stationary":
        return StationaryStart()
    probabilities = frozen(start, "the start distribution", ("K",))
    if not is_graph:
        check_limit(len(probabilities), MAX_STATES, _DENSE_STATES)
    return FreeStart(Estimate(distributions(probabilities[None], lambda _: "start")))


def _arcs_family(
    transitions: Matrix, end: ArrayLike | None, emits: Emits, states: tuple[Name, ...], rows: int
) -> TransitionArcs:
    """Between these `states`, which read so many `rows` of emissions."""
    size = len(states)
    if isinstance(transitions, TransitionArcs) and emits is None and end is None:
        family = transitions
    elif isinstance(transitions, Transitions):
        raise TrelliumError("`emits` and `end` go with a matrix, and not a family of transitions")
    else:
        reads = np.arange(rows) if emits is None else checked_emits(emits, rows, "row of emissions")
        if len(reads) != size:
            has = "the emissions have" if emits is None else "emits has"
            raise TrelliumError(f"{has} {len(reads)} rows for {size} states")
        family = TransitionArcs.of(transitions, end, reads, states)
    if family.arcs.states != size:
        raise TrelliumError(f"the transitions must have the shape {size} x {size}")
    if family.arcs.silent.all():
        raise TrelliumError("every state is silent, so that nothing can be emitted")
    family.arcs.topology(rows, states)
    return family


def _matrix_and_end(family: Transitions, size: int) -> tuple[Floats, Floats | None]:
    if isinstance(family, TransitionArcs):
        end = family.endings()
        return family.matrix(), None if end is None else read_only(end)
    table = read_only(family.over(1) if isinstance(family, TransitionRates) else family.table())
    return table[:, :size], table[:, size] if table.shape[1] > size else None


def _transition_family(
    transitions: ArrayLike | Transitions, end: ArrayLike | None, states: tuple[Name, ...]
) -> Transitions:
    size = len(states)
    if isinstance(transitions, Transitions):
        if end is not None:
            raise TrelliumError("a family of transitions has its own end")
        if np.shape(transitions.matrix()) != (size, size):
            raise TrelliumError(f"the transitions must have the shape {size} x {size}")
        if not is_built_in(type(transitions)):
            table = transitions.table()
            _check_distributions(table, table.shape, transitions)
        return transitions
    table = frozen(transitions, "the transitions", (size, size))
    part = "transitions"
    if end is not None:
        table = np.column_stack([table, frozen(end, "the end distribution", (size,))])
        part += " and end"
    table = distributions(table, lambda row: f"{part}, row {row} (state {states[row]!r})")
    return TransitionMatrix(Estimate(table), end is not None)


def _check_distributions(rows: Floats, shape: tuple[int, ...], family: object) -> None:
    """What a family works out must be probabilities as they stand."""
    if rows.shape != shape or not (rows.min() >= 0 and abs(rows.sum(axis=1) - 1).max() <= 1e-6):
        cause = f"must give probabilities for {shape[1]} states that sum to 1"
        raise TrelliumError(f"{type(family).__name__} {cause}")
