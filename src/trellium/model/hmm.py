"""The model, and everything that can be asked of it."""

import os
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from trellium import storage
from trellium.arrays import Bools, Floats, Ints
from trellium.data.batch import Batch, NamedBatch, Paths, Sample, Sequences
from trellium.data.labels import Labels
from trellium.data.table import Table, as_table
from trellium.data.times import as_elapsed
from trellium.display import Report
from trellium.emissions import Categorical
from trellium.errors import MAX_STATES, TrelliumError, check_count, check_limit
from trellium.files import PathLike
from trellium.inference import paths, routes
from trellium.inference.counts import sums_by_group
from trellium.inference.forward import filtered, log_alpha, log_likelihoods
from trellium.inference.forward_backward import (
    likeliest_states,
    log_beta,
    posteriors,
    reduced_posteriors,
)
from trellium.inference.lattice import Lattice
from trellium.inference.silent import with_silent_states
from trellium.inference.trellis import Trellis, explain
from trellium.inference.viterbi import best_path_within
from trellium.model import description, inputs, sampling, saving, text_model
from trellium.model.definition import ModelDefinition
from trellium.model.filtering import Filter
from trellium.model.forecasting import Forecast
from trellium.model.histories import HistoryLattice
from trellium.model.observations import Observations
from trellium.model.pair import base_name, check_newest
from trellium.model.parts import Parts
from trellium.model.residuals import pseudo_residuals
from trellium.transitions import TransitionRates, Transitions

Found = TypeVar("Found")
Seed = int | np.random.Generator | None


class HMM(ModelDefinition):
    """A hidden Markov model with K states. It is immutable, and valid once built.

    start: K probabilities for the first state, or "stationary" for the chain's long-run shares;
        or a family of `Start`.
    transitions: K x K, with P(state j next | state i now) at [i, j]; or a family of `Transitions`.
        A sparse matrix of SciPy's takes time and memory by its arcs, and has no limit on K.
    emissions: a family, such as `Categorical` or `Gaussian`.
    states: their names, strings or integers. By default they are the integers from 0.
    end: K probabilities of ending the sequence. Each sums to 1 with its row of `transitions`.
    columns: names for the observations' values, by which data frames and CSV files are read.
        The observed come first, then any covariates, and with `TransitionRates` last the time.
    emits: each state's row of the emissions, which several may share; or None if it is silent. A
        path passes any number of silent states between observations. They form no cycle.
    levels: for each covariate that is text, its values. All but the first get a dummy each.
    markers: for the number of each state that emits nothing, such as death, the value that shows
        it in the first column; or None if only labels do. No other row is in such a state.
    first_seen: whether each sequence's first symbol is the number of its state, without error.
    estimated_zeros: the probabilities that are zero only because training made them so, which
        still count as parameters. Training fills this in.

    Methods take a `batch`: any iterable of sequences, or an array with one to a row. None or NaN is
    a missing observation. Their `labels` say what is known of the states: for each sequence,
    None, or for each position a state, a set of states or None.

    >>> from trellium import Categorical
    >>> coins = Categorical([[0.5, 0.5], [0.1, 0.9]], symbols="HT")
    >>> model = HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], coins, states=["fair", "bent"])
    >>> model.decode(["HHHTTTTT"])[0].tolist()
    ['fair', 'fair', 'fair', 'bent', 'bent', 'bent', 'bent', 'bent']
    """

    def _arguments(self) -> dict[str, Any]:
        return {
            "start": self.start_family,
            "transitions": self.transition_family,
            "emissions": self.emissions,
            "states": self.state_names,
            "columns": self.columns,
            "levels": dict(self.levels),
            "markers": dict(self.markers),
            "first_seen": self.first_seen,
            "estimated_zeros": dict(self.estimated_zeros),
        }

    def replace(self, **changes: Any) -> "HMM":
        """A copy with some of the constructor's arguments changed."""
        arguments = self._arguments()
        for name in changes.keys() & {"end", "emits"}:
            if changes[name] is None and getattr(self, name) is None:
                del changes[name]  # or the transitions would be rebuilt as a plain matrix
        old = self.transition_family
        new = changes.get("transitions")
        if isinstance(old, TransitionRates) and _is_generator(new):
            changes["transitions"] = old.replace(rates=new)
        elif isinstance(old, TransitionRates) and isinstance(new, TransitionRates):
            changes["transitions"] = new.in_place_of(old)
        has_new_family = isinstance(changes.get("transitions"), Transitions)
        if changes.keys() & {"transitions", "end", "emits"} and not has_new_family:
            arguments["emits"] = self.emits
            if "transitions" not in changes:
                self.require_markov("an end")
            arguments |= {"transitions": self.transitions, "end": self.end}
        changed = {"transitions" if name in ("end", "emits") else name for name in changes}
        zeros = self.estimated_zeros.items()
        arguments["estimated_zeros"] = {n: v for n, v in zeros if n.split(".")[0] not in changed}
        return HMM(**(arguments | changes))

    def with_parts(self, parts: Parts, estimated_zeros: Mapping[str, Bools] | None = None) -> "HMM":
        """A model of other families, which has this one's names and reads data as it does."""
        arguments = self._arguments()
        arguments.update(parts.families(), estimated_zeros=estimated_zeros)
        return HMM(**arguments)

    def __reduce__(self) -> tuple[object, ...]:
        return partial(HMM, **self._arguments()), ()

    def __repr__(self) -> str:
        return description.brief(self)

    def summary(self) -> Report:
        """The states with their long-run shares and mean stays, and all the parameters."""
        return description.describe(self)

    def transitions_over(
        self, interval: float | timedelta, covariates: Mapping[str, object] | None = None
    ) -> Floats:
        """K x K: P(the column's state | the row's state, an `interval` earlier).

        interval: in the unit of the times, or for a model without them, a number of steps. Where
            they are dates, a duration does too.
        covariates: the values of some, by name. The others are at their means.
        """
        family = self.transition_family
        row = inputs.terms_at(self, covariates or {})[list(self.covariate_columns)]
        if isinstance(family, TransitionRates):
            if isinstance(interval, timedelta | np.timedelta64):
                if family.unit != "day":
                    raise TrelliumError("this model's times are no dates, so give a number")
                interval = float(as_elapsed([interval])[0])
            return family.over(interval, row)
        self.require_markov("a matrix over an interval")
        check_count(interval, "the number of steps", 0)
        matrix = family.matrices(row[None])[0] if family.varies else self.transitions
        if self.arcs is not None and self.unfolded is not None:
            check_limit(len(self.states), MAX_STATES, "states in a dense matrix")
            matrix = np.eye(len(self.states)) @ self.unfolded.chain
        return np.linalg.matrix_power(matrix, cast(int, interval))

    def _infer(
        self,
        algorithm: Callable[[Lattice], Found],
        batch: Sequences,
        labels: Labels | None,
        by_state: bool = False,
    ) -> tuple[Found, Table, Ints]:
        """What an `algorithm` finds, in the order of time; the table; its sequences' offsets."""
        table = as_table(batch, labels, for_training=False)
        with table.naming_rows():
            lattice = self.lattice(table, by_state)
            return algorithm(lattice), table, lattice.offsets

    def _by_state(
        self, algorithm: Callable[[Lattice], Floats], batch: Sequences, labels: Labels | None
    ) -> Batch:
        """A table with a column for each state, in the order of the user's rows."""
        values, table, offsets = self._infer(algorithm, batch, labels, by_state=True)
        return table.in_row_order(Batch(values, offsets, headings=self.states))

    @property
    def _has_silent(self) -> bool:
        return self.arcs is not None and bool(self.arcs.silent.any())

    def score(self, batch: Sequences, labels: Labels | None = None) -> Floats:
        """The natural log-likelihood of each sequence; -inf for an impossible one."""
        return self._infer(log_likelihoods, batch, labels)[0]

    def score_backward(self, batch: Sequences) -> Floats:
        """The same as `score`, but from the backward table: a slower way that checks the other."""
        self.require_markov("the backward table")
        return self._infer(partial(log_beta, keep_table=False), batch, None)[0][1]

    def decode(
        self,
        batch: Sequences,
        labels: Labels | None = None,
        *,
        beam: float | None = None,
        silent: bool = False,
    ) -> Paths:
        """The likeliest path of states for each sequence (Viterbi 1967), and its `scores`.

        beam: drop each path whose logarithm falls this far behind the best at any step. That is
            quicker on a large graph, but may miss the best path.
        silent: give the silent states too. The paths are then in the order of time.
        """
        best, table, offsets = self._infer(partial(best_path_within, beam=beam), batch, labels)
        if silent and self._has_silent:
            whole = with_silent_states(self.graph, Batch(best.path, offsets))
            return Paths(whole.values, whole.offsets, self.state_names, best.scores)
        return table.in_row_order(Paths(best.path, offsets, self.state_names, best.scores))

    def posteriors(self, batch: Sequences, labels: Labels | None = None) -> Batch:
        """For each sequence, T x K: P(the state at t | the whole sequence)."""

        def within_limit(lattice: Lattice) -> Floats:
            lattice.check_room_for_table()
            return posteriors(lattice)

        return self._by_state(within_limit, batch, labels)

    def filtered(self, batch: Sequences, labels: Labels | None = None) -> Batch:
        """For each sequence, T x K: P(the state at t | the observations up to t)."""
        return self._by_state(filtered, batch, labels)

    def posterior_decode(self, batch: Sequences, labels: Labels | None = None) -> NamedBatch:
        """The likeliest state at each position. Together they need not be a possible path."""
        states, table, offsets = self._infer(likeliest_states, batch, labels, by_state=True)
        return table.in_row_order(NamedBatch(states, offsets, self.state_names))

    def forward(self, batch: Sequences, labels: Labels | None = None) -> Batch:
        """For each sequence, T x K: log P(the observations up to t, the state at t)."""
        return self._by_state(log_alpha, batch, labels)

    def backward(self, batch: Sequences, labels: Labels | None = None) -> Batch:
        """For each sequence, T x K: log P(all that follows t | the state at t)."""
        self.require_markov("the backward table")
        return self._by_state(lambda lattice: log_beta(lattice)[0], batch, labels)

    def best_paths(
        self, batch: Sequences, n: int, labels: Labels | None = None, *, silent: bool = False
    ) -> list[Paths]:
        """For each sequence, its `n` likeliest paths in order, or as many as are possible.

        silent: as for `decode`. Without it, two paths that differ only in those states look alike.
        """
        if silent and self._has_silent:
            ranked = self._infer(partial(routes.best_routes, count=n), batch, labels)[0]
            return [Paths(own.values, own.offsets, self.state_names, logs) for own, logs in ranked]
        found, table, _ = self._infer(partial(paths.best_paths, count=n), batch, labels)
        return [
            Paths(*_as_rows(table.paths_in_row_order(sequence, states)), self.state_names, scores)
            for sequence, (states, scores) in enumerate(found)
        ]

    def sample_paths(
        self,
        batch: Sequences,
        n: int = 1,
        labels: Labels | None = None,
        *,
        seed: Seed = None,
        silent: bool = False,
    ) -> list[NamedBatch]:
        """For each sequence, `n` paths drawn from its posterior; the same for the same `seed`.

        silent: as for `decode`.
        """
        rng = np.random.default_rng(seed)
        if silent and self._has_silent:
            whole = self._infer(partial(routes.drawn_routes, count=n, rng=rng), batch, labels)[0]
            return [NamedBatch(own.values, own.offsets, self.state_names) for own in whole]
        algorithm = partial(paths.drawn_paths, count=n, rng=rng)
        drawn, table, _ = self._infer(algorithm, batch, labels)
        return [
            NamedBatch(*_as_rows(table.paths_in_row_order(sequence, states)), self.state_names)
            for sequence, states in enumerate(drawn)
        ]

    def sample(
        self,
        count: int = 1,
        length: int | Iterable[int] | None = None,
        *,
        seed: Seed = None,
        covariates: Sequences | None = None,
        times: Sequences | None = None,
    ) -> Sample:
        """Draw sequences and their states.

        count: how many.
        length: of all of them, or of each. A model with an end needs none, and given one, it draws
            from its sequences of that length.
        seed: gives the same sequences each time.
        covariates: if the model has any, a batch of them, which gives the count and the lengths.
            By default they stay at their means. They come back as the last columns.
        times: for a model in continuous time, those of all the sequences' rows, or a batch with
            each one's; unless they are among the `covariates`. By default they are 0, 1, 2 and so
            on. A sequence stops at the moment when it enters an exact state.
        """
        return sampling.draw(self, count, length, covariates, times, np.random.default_rng(seed))

    def forecast(
        self,
        sequence: Sequences,
        steps: int = 1,
        covariates: Sequences | Mapping[str, object] | None = None,
        *,
        times: ArrayLike | None = None,
    ) -> Forecast:
        """What is to come after one `sequence`, at each of so many `steps`.

        covariates: their values at those steps, if the model has any: a row for each step, or a
            dict of those that hold throughout. In continuous time, any that are not given stay as
            in the last row.
        times: in place of steps, for a model in continuous time; on the sequence's own clock.
        """
        return self.filter().extend(sequence).forecast(steps, covariates, times=times)

    def residuals(self, batch: Sequences) -> Batch:
        """Normal pseudo-residuals, T x D: where each number lies in its forecast from those before.

        If the model is right, they are independent and standard normal, or for counts, about so.
        """
        table = as_table(batch, for_training=False)
        with table.naming_rows():
            return table.in_row_order(pseudo_residuals(self, table))

    def filter(self, lag: int | None = None) -> Filter:
        """A new filter, to follow one sequence as it arrives.

        lag: also smooth and decode the state that is so many steps behind the latest.
        """
        return Filter(self, lag)

    def explain(self, sequence: Iterable[object]) -> Trellis:
        """All the tables for one short `sequence`, in the order of time."""
        self.require_markov("a trellis of single steps")
        observations = encode(self, [sequence])
        shown = self.emissions.observation_space.as_text(observations.values)
        lattice = self.parts.lattice(observations, self.graph, by_state=True)
        if isinstance(lattice, HistoryLattice):
            return explain(lattice.unfolded(), shown, lattice.names(self.states))
        return explain(lattice, shown, [str(name) for name in self.states])

    def save(self, path: PathLike) -> None:
        """Write one model file at `path`, atomically. It loads back exactly."""
        save_with_figures(self, path, None)

    def save_text(self, base: PathLike) -> None:
        """Write `base`.trans and `base`.emit, with twelve significant digits."""
        if self.transition_family.varies or self.start_columns or self.first_seen or self.markers:
            cause = "text files cannot hold covariates, rates or states that are seen"
            raise TrelliumError(f"{cause}; save a model file instead")
        self.require_markov("a pair of text files")
        text_model.write_pair(base, self.start, self.transition_family, self.emissions, self.states)

    @staticmethod
    def load(path: PathLike, *, encoding: str = "utf-8", seed: int | None = 0) -> "HMM":
        """Read a model.

        path: a model file, or the base name of a .trans and an .emit file.
        encoding: of those two.
        seed: for their rows that have no probability, which get a random one.
        """
        return load_with_notes(path, encoding, seed).model


class Loaded(NamedTuple):
    model: HMM
    fitted: description.FitFigures | None = None  # if they were saved with it
    some_random: bool = False  # whether text files left out any probabilities


def load_with_notes(path: PathLike, encoding: str, seed: int | None = 0) -> Loaded:
    """`HMM.load`, with what else the files tell."""
    check_newest(path)
    if base_name(path) is None:
        return storage.load(path, {saving.KIND: _with_figures})
    tables = text_model.read_pair(path, encoding, seed)
    emissions = Categorical(tables.emissions, tables.symbols)
    model = HMM(
        tables.start, tables.transitions, emissions, tables.states, tables.end, emits=tables.emits
    )
    return Loaded(model, some_random=tables.some_random)


def _with_figures(record: storage.Record) -> Loaded:
    model = from_record(record)
    return Loaded(model, saving.stored_figures(record, model))


def from_record(record: storage.Record) -> HMM:
    return HMM(**saving.model_arguments(record))


def save_with_figures(model: HMM, path: PathLike, fitted: description.FitFigures | None) -> None:
    """Save a model with the figures of its fit, unless it goes to text files, which hold none."""
    if base_name(path) not in (None, os.fspath(path)):
        model.save_text(path)
    else:
        storage.save(path, saving.to_record(model, fitted))


def encode(model: HMM, batch: Sequences, labels: Labels | None = None) -> Observations:
    """Check a user's batch and its labels, and turn them into arrays in the order of time."""
    return model.encode(as_table(batch, labels, for_training=False))


def rounded_posteriors(
    model: HMM,
    batch: Sequences,
    labels: Labels | None,
    steps: int,
    states: list[int],
    groups: Ints | None = None,
) -> Ints:
    """The posteriors of some `states`, in whole `steps`: small enough to keep for a chromosome.

    groups: for a graph, that of each state. The `states` are then among those.
    """

    def rounded(table: Floats) -> Ints:
        if groups is not None and model.arcs is not None:
            table = sums_by_group(table, groups, max(*states, int(groups.max())) + 1)
        # A pass that underflows is done again, and may leave NaN until then.
        with np.errstate(invalid="ignore"):
            return np.asarray(np.rint(table[:, states] * steps), np.min_scalar_type(steps))

    return reduced_posteriors(
        model.lattice(as_table(batch, labels, for_training=False), by_state=True), rounded
    )


def _is_generator(matrix: Any) -> bool:
    """Whether these are rates, by a negative diagonal that no probabilities could have."""
    if not isinstance(matrix, np.ndarray | list | tuple):
        return False
    try:
        return bool((np.asarray(matrix, np.float64).diagonal() < 0).any())
    except (TypeError, ValueError):
        return False


def with_text_names(model: HMM) -> HMM:
    """The same model with every name as text, which is how text files hold them."""
    emissions = model.emissions
    symbols = model.emissions.observation_space.alphabet
    if symbols and int in map(type, symbols.names):
        emissions = emissions.replace(symbols=map(str, symbols.names))
    zeros = model.estimated_zeros
    return model.replace(states=map(str, model.states), emissions=emissions, estimated_zeros=zeros)


def _as_rows(states: Ints) -> tuple[Ints, Ints]:
    return states.ravel(), np.arange(len(states) + 1) * states.shape[1]
