"""Training data in shards, which need not fit in memory, encoded once for all the iterations."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints, offsets_of, owners_of, slices
from trellium.data.spool import Spool
from trellium.emissions.space import ObservationSpace
from trellium.errors import TrelliumError
from trellium.learning.shards import Tables, numbered_from
from trellium.model.hmm import HMM
from trellium.model.observations import Observations

_SAMPLE_SIZE = 4096
_FEWEST_VALUES = 64  # that a sample should have of each column, besides its commonest
_MOST_NOTES = 3  # of those that reading gives, which shards may repeat in other words
_ROWS_AT_A_TIME = 1 << 20
_LONGEST_TO_MERGE = 24  # longer sequences seldom repeat
_LEAST_TO_MERGE = 100
_PASSES_TO_MERGE = 50  # merging costs a few, and can halve each of the others
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Shard(NamedTuple):
    first: int  # the number of its first sequence in the whole data
    observations: Observations


class Picks(NamedTuple):
    """Some rows of the data, in order, from which training starts."""

    values: Array
    sequences: Ints  # the number of each one's
    progress: Floats  # how far each is through its sequence, from 0 to 1
    label_rows: Ints


class TrainingData:
    """Shards of observations, which suit every model of one observation `space`."""

    def __init__(self, space: ObservationSpace, on_disk: bool = False) -> None:
        self.space = space
        self.shards: Spool[Shard] | list[Shard] = Spool() if on_disk else []
        self.tables: Tables = []
        """What the shards were made from, which the bootstrap draws the like of."""
        self.positions = 0
        self.sequences = 0
        self.longest = 0
        self.total_weight = 0.0  # the positions, by weight
        self.starts = 0.0  # the sequences that are not empty, by weight
        self.labelled = False
        self.notes: list[str] = []
        """What a user should know of how it was read."""

    @staticmethod
    def of(model: HMM, tables: Tables, passes: int = 1) -> "TrainingData":
        """The `tables` as a `model` encodes them, for training that may make so many `passes`."""
        data = TrainingData(model.emissions.observation_space, on_disk=len(tables) > 1)
        data.tables = tables
        left_out = 0
        for table in tables:
            with numbered_from(data.sequences):
                observations = model.encode(table)
                weights = table.sequence_weights(len(observations))
            left_out += observations.lacking_covariates
            data.notes = [*dict.fromkeys(data.notes + table.notes)][:_MOST_NOTES]
            observations.passes = passes
            if weights is not None:
                observations = _weighted(observations, weights)
            are_bare_symbols = data.space.vocabulary is not None and model.width == 1
            if passes > _PASSES_TO_MERGE and are_bare_symbols:
                observations = _merged(observations)
            data.add(observations)
        if not data.positions:
            raise TrelliumError("there are no observations to train on")
        if data.space.regressors and not data.observation_count():
            raise TrelliumError("every row lacks a value, a covariate or one of its lags")
        if left_out:
            data.notes.append(
                f"gaps in the covariates leave out {left_out:,} of the observations, so the "
                "likelihood, AIC and BIC compare only with those of fits to the same rows"
            )
        return data

    def __getstate__(self) -> dict[str, object]:
        """Tables on disk stay behind."""
        return vars(self) | {"tables": self.tables if isinstance(self.tables, list) else []}

    def add(self, observations: Observations) -> None:
        """One more shard."""
        self.shards.append(Shard(self.sequences, observations))
        self.sequences += len(observations)
        filled = observations.sequences
        self.positions += filled.total
        self.longest = max(self.longest, filled.longest)
        weights = filled.weights
        self.total_weight += filled.total if weights is None else float(filled.lengths @ weights)
        self.starts += len(filled) if weights is None else weights.sum()
        self.labelled |= observations.label_rows is not None

    def scaled(self, tolerance: float) -> float:
        """Shrink a tolerance under weights that are all tiny, which change no estimate."""
        return tolerance * min(1.0, self.total_weight / self.positions)

    def observation_count(self) -> float:
        """How many are not missing, by weight."""
        total = self.total_weight
        for _, observations in self.shards:
            for span in slices(0, len(observations.values), _ROWS_AT_A_TIME):
                absent = span.start + np.flatnonzero(~self.space.present(observations.values[span]))
                if observations.weights is None:
                    total -= len(absent)
                else:
                    total -= observations.weights[owners_of(absent, observations.offsets)].sum()
        return float(total)

    @cached_property
    def sample(self) -> Array:
        """Some rows, in order: the same ones, however the data is split into shards."""
        if len(self.shards) == 1 and self.positions <= _SAMPLE_SIZE:
            return self.shards[0].observations.values
        return self.picks.values

    @cached_property
    def picks(self) -> Picks:
        """The `sample`, with what else is known of its rows."""
        size = min(self.positions, max(_SAMPLE_SIZE, 50 * self.space.states))
        positions = _spread(size, self.positions)
        picks = self.picks_at(positions)
        if size == self.positions:
            return picks
        rare = self._rare_values(picks.values)
        return self.picks_at(np.union1d(positions, rare)) if len(rare) else picks

    def _rare_values(self, sample: Array) -> Ints:
        """Positions of the values of columns that are nearly all missing, or alike, in a `sample`.

        Such a column would otherwise seem empty, or more coarsely measured than it is.
        """
        if sample.ndim == 1:
            return np.empty(0, np.int64)
        ordered = np.sort(sample, axis=0)
        present = np.count_nonzero(~np.isnan(sample), axis=0)
        usual = ordered[present // 2 - (present == len(sample)), np.arange(sample.shape[1])]
        columns = np.flatnonzero(_unusual(sample, usual).sum(axis=0) < _FEWEST_VALUES)
        usual[present < _FEWEST_VALUES] = np.inf
        found: list[list[Ints]] = [[] for _ in columns]
        done = 0
        for _, observations in self.shards if len(columns) else ():
            for own, column in zip(found, columns, strict=True):
                unusual = _unusual(observations.values[:, column], usual[column])
                own.append(done + np.flatnonzero(unusual))
            done += len(observations.values)
        every = [np.concatenate(own) for own in found]
        chosen = [
            own[_spread(min(len(own), _FEWEST_VALUES), len(own))] for own in every if len(own)
        ]
        return np.concatenate([np.empty(0, np.int64), *chosen])

    def picks_at(self, positions: Ints) -> Picks:
        """The rows at these sorted positions."""
        parts = []
        for (first, observations), own in self._at(positions):
            offsets = observations.offsets
            owners = owners_of(own, offsets)
            progress = (own - offsets[owners]) / (offsets[owners + 1] - offsets[owners])
            labels = observations.label_rows
            rows = np.full(len(own), -1) if labels is None else labels[own]
            parts.append((observations.values[own], first + owners, progress, rows))
        return Picks(*map(np.concatenate, zip(*parts, strict=True)))

    def _at(self, positions: Ints) -> Iterator[tuple[Shard, Ints]]:
        """Each shard, with those of these sorted positions that are in it."""
        done = 0
        for shard in self.shards:
            length = len(shard.observations.values)
            begin, end = positions.searchsorted([done, done + length])
            yield shard, positions[begin:end] - done
            done += length

    def spread_windows(self, size: int, window: int, variant: int) -> Ints:
        """Positions from all over the data, whose `windows` hold about `size` in all.

        Each `variant` gives others.
        """
        usual_length = min(window, self.longest, -(-self.positions // self.sequences))
        return _spread(min(-(-size // usual_length), self.positions), self.positions, variant)

    def windows(self, positions: Ints, length: int, thin: bool = False) -> Observations:
        """The stretches that hold these sorted positions, if each sequence is cut every `length`.

        Where a sequence's whole course matters, it is made `thin` instead, to as many rows.
        """
        shards = []
        for (_, observations), own in self._at(positions):
            offsets = observations.offsets
            owners = owners_of(own, offsets)
            before = np.zeros_like(own) if thin else (own - offsets[owners]) // length
            begins = offsets[owners] + before * length
            firsts, where, hits = np.unique(begins, return_index=True, return_counts=True)
            owners = owners[where]
            left = offsets[owners + 1] - firsts
            kept = np.minimum(left, length * hits if thin else length)
            bounds = offsets_of(kept)
            steps = np.arange(bounds[-1]) - bounds[:-1].repeat(kept)
            if thin:
                steps = steps * left.repeat(kept) // kept.repeat(kept)
            weights = None if observations.weights is None else observations.weights[owners]
            shards.append(observations.take(firsts.repeat(kept) + steps, bounds, weights))
        return joined(shards)

    def checksum(self) -> int:
        fields = (vars(observations).values() for _, observations in self.shards)
        return checksum(v for values in fields for v in values if isinstance(v, np.ndarray))


def checksum(arrays: Iterable[Array]) -> int:
    total = 0
    for array in arrays:
        total = zlib.crc32(np.ascontiguousarray(array).data, total) if array.size else total
    return total


@lru_cache(4)
def _spread(count: int, positions: int, variant: int = 0) -> Ints:
    """A position in each of `count` stretches. A periodic signal could defeat a fixed step."""
    bounds = np.arange(count + 1) * positions // count
    fractions = np.arange(1, count + 1) * _GOLDEN_RATIO + variant * 2**0.5
    fractions -= np.floor(fractions)
    return np.asarray(bounds[:-1] + (fractions * np.diff(bounds)).astype(np.int64))


def _unusual(values: Floats, usual: Floats) -> Bools:
    return np.asarray(~np.isnan(values) & (values != usual))


def joined(shards: list[Observations]) -> Observations:
    """The sequences of all these, as one shard."""
    if len(shards) == 1:
        return shards[0]
    values = np.concatenate([shard.values for shard in shards])
    offsets = offsets_of(np.concatenate([np.diff(shard.offsets) for shard in shards]))
    weights = [np.ones(len(s)) if s.weights is None else s.weights for s in shards]
    rows = None
    allowed = None
    if labelled := [shard.allowed for shard in shards if shard.allowed is not None]:
        states = labelled[0].shape[1]
        anything = np.ones((1, states), np.bool_)
        own = [
            anything.repeat(len(s.values), 0) if s.allowed is None else s.allowed[s.label_rows]
            for s in shards
        ]
        allowed = np.concatenate([labelled[0][: states + 1], *own])
        rows = np.arange(states + 1, len(allowed))
    given = [shard.covariates for shard in shards if shard.covariates is not None]
    covariates = np.concatenate(given) if given else None
    given = [shard.openings for shard in shards if shard.openings is not None]
    fields = values, offsets, rows, allowed, np.concatenate(weights), covariates, shards[0].passes
    return Observations(*fields, openings=np.concatenate(given) if given else None)


def _weighted(observations: Observations, weights: Floats) -> Observations:
    """A sequence of weight 0 is emptied: it keeps its number, but costs and risks nothing."""
    if weights.all():
        return replace(observations, weights=weights)
    lengths = np.diff(observations.offsets)
    kept = (weights > 0).repeat(lengths).nonzero()[0]
    return observations.take(kept, offsets_of(lengths * (weights > 0)), weights)


def _merged(observations: Observations) -> Observations:
    """Give the first of each set of equal sequences of symbols the weight of them all."""
    count = len(observations)
    if count < _LEAST_TO_MERGE:
        return observations
    lengths = np.diff(observations.offsets)
    short = np.count_nonzero(lengths <= _LONGEST_TO_MERGE)
    if observations.label_rows is not None or short < _LEAST_TO_MERGE:
        return observations
    firsts = np.arange(count)
    for length in range(1, _LONGEST_TO_MERGE + 1):
        members = np.flatnonzero(lengths == length)
        rows = observations.values[observations.offsets[members, None] + np.arange(length)]
        keys = rows.view(f"V{length * rows.itemsize}").ravel()
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        firsts[members] = members[first[group]]
    if (firsts == np.arange(count)).all():
        return observations
    weights = np.bincount(firsts, observations.weights, count).astype(np.float64)
    return _weighted(observations, weights)
