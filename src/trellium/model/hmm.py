"""The model, and everything that can be asked of it."""

import os
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from trellium import storage
from trellium.arrays import Floats, Ints
from trellium.batch import Batch, NamedBatch, Paths, Sample, Sequences, offsets_of
from trellium.emissions import Categorical, Emissions
from trellium.errors import TrelliumError
from trellium.files import PathLike
from trellium.formats.pair import base_name, check_newest
from trellium.inference import alternatives, engine, markov, tables
from trellium.inference.chain import Chain
from trellium.inference.evidence import Data, Job
from trellium.inference.filtering import Filter
from trellium.inference.trellis import Trellis, explain
from trellium.limits import MAX_STATES, MAX_TABLE_CELLS, check_count, check_limit
from trellium.model import record, text
from trellium.model.labels import Labels, encode_labels
from trellium.parameters import Frozen, check_distributions, frozen
from trellium.vocabulary import Name, Vocabulary

Seed = int | np.random.Generator | None


class HMM(Frozen):
    """A hidden Markov model with K states. It is immutable, and valid once built.

    `start` has K probabilities and `transitions[i, j]` is P(state j next | state i now). With an
    `end` of K probabilities, each row of `transitions` sums to 1 together with its state's end.
    With names for the observations' `columns`, data frames and CSV files are read by name.

    Methods take a batch: any iterable of sequences, or an array with one to a row. None or NaN is
    a missing observation. Their `labels` say what is known of the states: for each sequence,
    None, or for each position a state, a set of states or None.

    >>> coins = Categorical([[0.5, 0.5], [0.1, 0.9]], symbols="HT")
    >>> model = HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], coins, states=["fair", "bent"])
    >>> model.decode(["HHHTTTTT"])[0].tolist()
    ['fair', 'fair', 'fair', 'bent', 'bent', 'bent', 'bent', 'bent']
    """

    def __init__(
        self,
        start: Any,
        transitions: Any,
        emissions: Emissions,
        states: Iterable[Name] | Vocabulary | None = None,
        end: Any = None,
        columns: Iterable[str] | None = None,
    ) -> None:
        self.start = frozen(start, "the start distribution", ("K",))
        size = len(self.start)
        check_limit(size, MAX_STATES, "states")
        self.transitions = frozen(transitions, "the transitions", (size, size))
        self.end = None if end is None else frozen(end, "the end distribution", (size,))
        self.vocabulary = Vocabulary.of(states, size, "state")
        self.states = names = self.vocabulary.names
        if not isinstance(emissions, Emissions):
            raise TrelliumError("emissions must be a family, such as Categorical(table)")
        if emissions.shape[0] != size:
            raise TrelliumError(f"the emissions have {emissions.shape[0]} rows for {size} states")
        self.emissions = emissions
        self.columns = None if columns is None else tuple(map(str, columns))
        if self.columns is not None:
            Vocabulary(self.columns, 1 if emissions.fixed_rows else emissions.shape[1], "column")
        check_distributions(self.start[None], lambda _: "start")
        part = "transitions" if end is None else "transitions and end"
        check_distributions(self.moves, lambda row: f"{part}, row {row} (state {names[row]!r})")

    @property
    def moves(self) -> Floats:
        """The transitions, with the end as one more column if there is one."""
        if self.end is None:
            return self.transitions
        return np.column_stack([self.transitions, self.end])

    def _arguments(self) -> dict[str, Any]:
        names = ("start", "transitions", "emissions", "states", "end", "columns")
        return {name: getattr(self, name) for name in names}

    def replace(self, **changes: Any) -> "HMM":
        """A copy with some of the constructor's arguments changed."""
        arguments: dict[str, Any] = {**self._arguments(), "states": self.vocabulary, **changes}
        return HMM(**arguments)

    def spelled(self) -> "HMM":
        """The same model with every name as text, which is how text files hold them."""
        emissions = self.emissions
        if isinstance(emissions, Categorical) and int in map(type, emissions.symbols):
            emissions = emissions.replace(symbols=map(str, emissions.symbols))
        return self.replace(states=map(str, self.states), emissions=emissions)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(HMM, **self._arguments()), ()

    def __repr__(self) -> str:
        return f"<HMM: {len(self.states)} states, {self.emissions!r}>"

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.start, self.transitions, self.end)

    def job(self, batch: Sequences, labels: Labels | None = None) -> Job:
        """Check and encode a batch for the functions in `trellium.inference`."""
        encoded = self.emissions.encode(batch, self.columns)
        known = () if labels is None else encode_labels(labels, encoded.offsets, self.vocabulary)
        return Job(self.chain, self.emissions, Data(encoded.values, encoded.offsets, *known))

    def score(self, batch: Sequences, labels: Labels | None = None) -> Floats:
        """The natural log-likelihood of each sequence; -inf for an impossible one."""
        return engine.score(self.job(batch, labels))

    def score_backward(self, batch: Sequences) -> Floats:
        """The same as `score`, but from the backward table: a slower way that checks the other."""
        job = self.job(batch)
        return engine.with_empty_ones(job, tables.backward_scores(job))

    def decode(self, batch: Sequences, labels: Labels | None = None) -> Paths:
        """The likeliest path of states for each sequence (Viterbi 1967), and its `scores`."""
        job = self.job(batch, labels)
        path, scores = engine.decode(job)
        return Paths(path, job.data.offsets, self.vocabulary, scores)

    def posteriors(self, batch: Sequences, labels: Labels | None = None) -> Batch:
        """For each sequence, T x K: P(the state at t | the whole sequence)."""
        job = self.job(batch, labels)
        return Batch(engine.posteriors(job), job.data.offsets)

    def filtered(self, batch: Sequences, labels: Labels | None = None) -> Batch:
        """For each sequence, T x K: P(the state at t | the observations up to t)."""
        job = self.job(batch, labels)
        return Batch(tables.filtered(job), job.data.offsets)

    def posterior_decode(self, batch: Sequences, labels: Labels | None = None) -> NamedBatch:
        """The likeliest state at each position. Together they need not be a possible path."""
        job = self.job(batch, labels)
        return NamedBatch(engine.likeliest_states(job), job.data.offsets, self.vocabulary)

    def forward(self, batch: Sequences, labels: Labels | None = None) -> Batch:
        """For each sequence, T x K: log P(the observations up to t, the state at t)."""
        job = self.job(batch, labels)
        return Batch(tables.forward(job), job.data.offsets)

    def backward(self, batch: Sequences, labels: Labels | None = None) -> Batch:
        """For each sequence, T x K: log P(all that follows t | the state at t)."""
        job = self.job(batch, labels)
        return Batch(tables.backward(job), job.data.offsets)

    def best_paths(self, batch: Sequences, n: int, labels: Labels | None = None) -> list[Paths]:
        """For each sequence, its `n` likeliest paths in order, or as many as are possible."""
        found = alternatives.best_paths(self.job(batch, labels), n)
        return [Paths(*_as_rows(states), self.vocabulary, scores) for states, scores in found]

    def sample_paths(
        self, batch: Sequences, n: int = 1, labels: Labels | None = None, *, seed: Seed = None
    ) -> list[NamedBatch]:
        """For each sequence, `n` paths drawn from its posterior."""
        drawn = alternatives.drawn_paths(self.job(batch, labels), n, np.random.default_rng(seed))
        return [NamedBatch(*_as_rows(states), self.vocabulary) for states in drawn]

    def sample(
        self, count: int = 1, length: int | Iterable[int] | None = None, *, seed: Seed = None
    ) -> Sample:
        """Draw `count` sequences of one `length`, or of a length each, and their states.

        A model with an end needs no length. Given one, it draws from its sequences of that length.
        """
        check_count(count, "the number of sequences", 0)
        rng = np.random.default_rng(seed)
        if length is not None:
            offsets = _sample_offsets(count, length)
            path = self._draw_states(offsets, rng)
        elif self.end is not None:
            path, offsets = markov.walk_to_end(self.start, self.transitions, self.end, count, rng)
        else:
            raise TrelliumError("this model has no end distribution, so give a length")
        observations = self.emissions.decoded(self.emissions.draw(path, rng), offsets)
        return Sample(observations, NamedBatch(path, offsets, self.vocabulary))

    def _draw_states(self, offsets: Ints, rng: np.random.Generator) -> Ints:
        if self.end is None:
            return markov.walk(self.start, self.transitions, offsets, rng)
        unseen = Job(self.chain, self.emissions, Data(self.emissions.missing(offsets[-1]), offsets))
        paths = [states[0] for states in alternatives.drawn_paths(unseen, 1, rng)]
        return np.concatenate([np.empty(0, np.int32), *paths])

    def filter(self) -> Filter:
        """A new filter, to follow one sequence as it arrives."""
        return Filter(self.chain, self.emissions, self.columns)

    def explain(self, sequence: Iterable[Any]) -> Trellis:
        """All the tables for one short sequence."""
        observations = list(sequence)
        names = [str(name) for name in self.states]
        shown = [",".join(map(str, np.ravel(each))) for each in observations]
        return explain(self.job([observations]), shown, names)

    def stationary(self) -> Floats:
        """The long-run share of the time in each state. An end leads back to the start."""
        if self.end is None:
            return markov.stationary(self.start, self.transitions)
        return markov.stationary(self.start, self.transitions + np.outer(self.end, self.start))

    def expected_stay(self) -> Floats:
        """The mean number of steps in each state before leaving it; inf if it is never left."""
        leaving = self.moves * ~np.eye(*self.moves.shape, dtype=np.bool_)
        with np.errstate(divide="ignore"):
            stays: Floats = 1 / leaving.sum(axis=1)
        return stays

    def save(self, path: PathLike) -> None:
        """Write one model file, atomically. It loads back exactly."""
        if base_name(path) not in (None, os.fspath(path)):
            self.save_text(path)
        else:
            storage.save(path, self.to_record())

    def save_text(self, base: PathLike) -> None:
        """Write `base`.trans and `base`.emit, with twelve significant digits."""
        text.write_pair(base, self.start, self.moves, self.emissions, self.states)

    @staticmethod
    def load(path: PathLike, *, encoding: str = "utf-8", seed: int | None = 0) -> "HMM":
        """Read a model file, or the .trans and .emit files with this base name.

        Rows of those that have no probability get a random one, from `seed`.
        """
        check_newest(path)
        if base_name(path) is not None:
            return HMM(**text.read_pair(path, encoding, seed))
        return storage.load(path, {record.KIND: HMM.from_record})

    def to_record(self) -> storage.Record:
        return record.to_record(self._arguments())

    @staticmethod
    def from_record(stored: storage.Record) -> "HMM":
        return HMM(**record.from_record(stored))


def _as_rows(states: Ints) -> tuple[Ints, Ints]:
    return states.ravel(), np.arange(len(states) + 1) * states.shape[1]


def _sample_offsets(count: int, length: int | Iterable[int]) -> Ints:
    lengths = list(length) if isinstance(length, Iterable) else [length]
    for each in set(lengths):
        check_count(each, "a length", 0)
    if isinstance(length, Iterable) and count not in (1, len(lengths)):
        raise TrelliumError(f"there are {len(lengths)} lengths for {count} sequences")
    repeats = 1 if isinstance(length, Iterable) else count
    check_limit(max(sum(lengths), 1) * repeats, MAX_TABLE_CELLS, "observations to draw")
    return offsets_of(np.array(lengths, np.int64).repeat(repeats))
