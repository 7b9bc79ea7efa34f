"""Decoded sequences, reduced to a few thousand bins for a picture, however long they are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.batch import NamedBatch, Sequences
from trellium.emissions import Combined, VonMises
from trellium.model.hmm import HMM, encode, rounded_posteriors
from trellium.model.labels import Labels
from trellium.tables import Times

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
        lows, highs = np.fmin.reduceat(self.lows, firsts), np.fmax.reduceat(self.highs, firsts)
        return Bins._make((self.starts[firsts], *sums, lows, highs, self.times[firsts]))

    @staticmethod
    def joined(parts: Sequence["Bins"]) -> "Bins":
        return Bins._make(map(np.concatenate, zip(*parts, strict=True)))


def column_names(model: HMM) -> list[str]:
    """Of the observed columns."""
    size = model.emissions.support.size
    unnamed = ["value"] if size == 1 else [f"x{place + 1}" for place in range(size)]
    return list(model.columns or unnamed)[:size]


def is_angle(model: HMM, place: int) -> bool:
    family = model.emissions
    own = list(family.families.values())[place] if isinstance(family, Combined) else family
    return isinstance(own, VonMises)


def observed(model: HMM, batch: Sequences) -> Array:
    """Ids of symbols, or N x D numbers without the regressors that may come before them."""
    values = encode(model, batch).values
    return values if values.ndim == 1 else values[:, -model.emissions.support.size :]


def _telling_symbols(model: HMM) -> dict[str, list[int]]:
    """The symbols whose share is worth following: G and C, or those that the states differ on."""
    vocabulary = model.emissions.support.vocabulary
    assert vocabulary is not None
    letters = [str(name).upper() for name in vocabulary.names]
    if {"G", "C"} <= set(letters) <= set("ACGTUN"):
        return {"G + C": [place for place, letter in enumerate(letters) if letter in "GC"]}
    table = np.exp(model.emissions.log_density(np.arange(len(vocabulary))))
    order = np.argsort(-np.ptp(table, axis=1), kind="stable")
    order = order[: min(_MOST_SYMBOLS, max(len(order) - 1, 1))]
    return {str(vocabulary.names[place]): [place] for place in order}


class Overview:
    """Takes batches one after another, and keeps only their `bins`.

    `tracks` names the observed columns. For symbols, the first track is their ids, and each of the
    others is 1 at some symbols and 0 at the rest.
    """

    def __init__(self, model: HMM) -> None:
        self.model, self.total = model, 0
        self.bins: Bins | None = None
        self.time_name: str | None = None
        self.dated = False
        self.sequences: list[tuple[int, object]] = []  # where each begins, and its name
        self._by_symbol: Floats | None = None
        self.tracks = column_names(model)
        if vocabulary := model.emissions.support.vocabulary:
            groups, ids = _telling_symbols(model), np.arange(len(vocabulary))
            table = np.column_stack([ids, *(np.isin(ids, group) for group in groups.values())])
            self._by_symbol = np.vstack([table, np.full(table.shape[1], np.nan)])
            self.tracks = [model.columns[0] if model.columns else "symbol", *groups]

    def add(self, batch: Sequences, labels: Labels | None, paths: NamedBatch) -> None:
        """Add a `batch` with its `labels`, and the `paths` by which to colour it."""
        length, states = len(paths.values), list(range(len(self.model.states)))
        posteriors = rounded_posteriors(self.model, batch, labels, _STEPS, states)
        values, times = observed(self.model, batch), self._times(paths.origin.times, length)
        if len(self.sequences) <= MOST_BINS:
            names = paths.origin.names or [""] * len(paths)
            self.sequences += zip((paths.offsets[:-1] + self.total).tolist(), names, strict=True)
        width = max(1, -(-(self.total + length) // MOST_BINS))
        parts = [] if self.bins is None else [self.bins]
        step = max(1, _STRETCH_CELLS // (len(states) + len(self.tracks)))
        for begin in range(0, length, step):
            span = slice(begin, begin + step)
            own = paths.values[span], posteriors[span], values[span], times[span]
            parts.append(self._binned(self.total + begin, width, *own))
        self.total += length
        self.bins = Bins.joined(parts).merged(width) if parts else None

    def _times(self, times: Times | None, length: int) -> Array:
        self.dated = times is not None and (self.dated or not self.total)
        if times is None:
            return np.broadcast_to(0, length)
        self.time_name, labels = times.name, times.values
        if hasattr(labels, "to_timestamp"):  # pandas' periods
            labels = labels.to_timestamp()
        return np.asarray(labels.tz_localize(None) if getattr(labels, "tz", None) else labels)

    def _binned(
        self, first: int, width: int, path: Ints, posteriors: Ints, values: Array, times: Array
    ) -> Bins:
        firsts = np.union1d(0, np.arange(-first % width, len(path), width))
        # With a row for each state or track, every sum runs along memory.
        tracks = values.T if self._by_symbol is None else self._by_symbol.T.take(values, axis=1)
        visits, present = path == np.arange(posteriors.shape[1])[:, None], tracks == tracks
        tables = visits, posteriors.T / _STEPS, np.where(present, tracks, 0.0), present
        sums = (np.add.reduceat(table, firsts, 1, np.float64).T for table in tables)
        ends = (extreme.reduceat(tracks, firsts, 1).T for extreme in (np.fmin, np.fmax))
        return Bins._make((first + firsts, *sums, *ends, times[firsts]))
