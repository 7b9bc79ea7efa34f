"""A decoded series of any length, summed up in a few thousand bins for its picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints, slices
from trellium.data.batch import NamedBatch, Sequences
from trellium.data.labels import Labels
from trellium.data.origin import Origin
from trellium.data.table import Table, as_table
from trellium.emissions import Combined, VonMises
from trellium.model.hmm import HMM, encode, rounded_posteriors
from trellium.reports.groups import state_groups

MOST_BINS = 6000
_STRETCH_CELLS = 1 << 20
_STEPS = 255
_MOST_SYMBOLS = 3


class Bins(NamedTuple):
    """B stretches of positions, for K states and D tracks of numbers."""

    starts: Ints
    visits: Floats  # B x K: how long the path is in each state
    posteriors: Floats  # B x K, summed
    sums: Floats  # B x D
    counts: Floats  # B x D: how many numbers are not missing
    lows: Floats  # B x D
    highs: Floats  # B x D
    times: Array  # of each bin's first position

    def merged(self, width: int) -> "Bins":
        """Bins of about `width` positions."""
        firsts = np.flatnonzero(np.diff(self.starts // width, prepend=-1))
        sums = (np.add.reduceat(each, firsts) for each in self[1:5])
        lows = np.fmin.reduceat(self.lows, firsts)
        highs = np.fmax.reduceat(self.highs, firsts)
        return Bins._make((self.starts[firsts], *sums, lows, highs, self.times[firsts]))

    @staticmethod
    def joined(parts: Sequence["Bins"]) -> "Bins":
        return Bins._make(map(np.concatenate, zip(*parts, strict=True)))


def column_names(model: HMM) -> list[str]:
    """The headings of the observed columns."""
    size = model.emissions.observation_space.size
    return ["value"] if size == 1 and not model.columns else list(model.design.columns[:size])


def is_angle(model: HMM, index: int) -> bool:
    family = model.emissions
    own = list(family.families.values())[index] if isinstance(family, Combined) else family
    return isinstance(own, VonMises)


def in_time_order(model: HMM, batch: Sequences, labels: Labels | None = None) -> Table:
    """The `batch` as a table whose rows are in the order in which the `model` reads them."""
    table = as_table(batch, labels, for_training=False)
    if model.times is not None:
        table.take_time_from(model.times)
    return table.by_time()


def observed(model: HMM, batch: Sequences) -> Array:
    """Ids of symbols, or N x D numbers without the regressors that may come before them."""
    return model.emissions.observation_space.values_in(encode(model, batch).values)


def _telling_symbols(model: HMM) -> dict[str, list[int]]:
    """The symbols whose share is worth following: G and C, or those that the states differ on."""
    vocabulary = model.emissions.observation_space.vocabulary
    assert vocabulary is not None
    letters = [str(name).upper() for name in vocabulary.names]
    if {"G", "C"} <= set(letters) <= set("ACGTUN"):
        return {"G + C": [index for index, letter in enumerate(letters) if letter in "GC"]}
    table = model.emissions.expectations().T
    order = np.argsort(-np.ptp(table, axis=1), kind="stable")
    order = order[: min(_MOST_SYMBOLS, max(len(order) - 1, 1))]
    return {str(vocabulary.names[index]): [index] for index in order}


class Overview:
    """Takes batches one after another, and keeps only their `bins`.

    `tracks` names the observed columns. For symbols, the first track is their ids, and each of the
    others is 1 at some symbols and 0 at the rest.
    """

    def __init__(self, model: HMM) -> None:
        self.model = model
        self.groups, self.names = state_groups(model)
        self.total = 0
        self.bins: Bins | None = None
        self.time_name: str | None = None
        self.dated = False
        self.sequences: list[tuple[int, object]] = []  # where each begins, and its name
        self._by_symbol: Floats | None = None
        self.tracks = column_names(model)
        if vocabulary := model.emissions.observation_space.vocabulary:
            groups = _telling_symbols(model)
            ids = np.arange(len(vocabulary))
            table = np.column_stack([ids, *(np.isin(ids, group) for group in groups.values())])
            self._by_symbol = np.vstack([table, np.full(table.shape[1], np.nan)])
            self.tracks = [model.columns[0] if model.columns else "symbol", *groups]

    def add(self, table: Table, paths: NamedBatch) -> None:
        """Add the sequences of a `table`, and the `paths` by which to colour them."""
        length = len(paths.values)
        states = list(range(len(self.names)))
        posteriors = rounded_posteriors(self.model, table, None, _STEPS, states, self.groups)
        values = observed(self.model, table)
        if len(self.sequences) <= MOST_BINS:
            names = paths.origin.names or [""] * len(paths)
            self.sequences += zip((paths.offsets[:-1] + self.total).tolist(), names, strict=True)
        width = max(1, -(-(self.total + length) // MOST_BINS))
        parts = [] if self.bins is None else [self.bins]
        step = max(1, _STRETCH_CELLS // (len(states) + len(self.tracks)))
        for span in slices(0, length, step):
            first = self.total + span.start
            firsts = np.union1d(0, np.arange(-first % width, span.stop - span.start, width))
            times = self._times(table.origin, span.start + firsts)
            own = self.groups[paths.values[span]], posteriors[span], values[span], times
            parts.append(self._binned(first, firsts, *own))
        self.total += length
        if not self.dated:  # which some earlier part may have been
            parts = [part._replace(times=part.starts) for part in parts]
        self.bins = Bins.joined(parts).merged(width) if parts else None

    def _times(self, origin: Origin, positions: Ints) -> Array:
        found = origin.labels(positions)
        self.dated = found is not None and (self.dated or not self.total)
        if found is None or not self.dated:
            return np.zeros(len(positions), np.int64)
        self.time_name, labels = found
        return labels

    def _binned(
        self, first: int, firsts: Ints, path: Ints, posteriors: Ints, values: Array, times: Array
    ) -> Bins:
        """Bins that begin at `firsts` and at these `times`, in a stretch from position `first`."""
        # With a row for each state or track, every sum runs along memory.
        tracks = values.T if self._by_symbol is None else self._by_symbol.T.take(values, axis=1)
        visits = path == np.arange(posteriors.shape[1])[:, None]
        present = ~np.isnan(tracks)
        tables = visits, posteriors.T / _STEPS, np.where(present, tracks, 0.0), present
        sums = (np.add.reduceat(table, firsts, 1, np.float64).T for table in tables)
        ends = (extreme.reduceat(tracks, firsts, 1).T for extreme in (np.fmin, np.fmax))
        return Bins._make((first + firsts, *sums, *ends, times))
