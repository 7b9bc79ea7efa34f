"""What the observations say about the states, as the table of rows that kernels read."""

import functools
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.errors import TrelliumError
from trellium.inference.chain import Chain, padded_width


class Evidence(NamedTuple):
    """Position t has the likelihoods `table[rows[t]]`, times exp(`log_scales[t]`) if given.

    The table is padded to the kernels' width, none of its likelihoods is above 1, and its last
    row is 1 for every state. The same form can hold their logarithms.
    """

    table: Floats
    rows: Ints
    log_scales: Floats | None


class Source(Protocol):
    """What inference needs from an emission family."""

    def log_likelihoods(self, values: Array) -> Floats: ...

    def evidence(self, values: Array, logs: bool) -> Evidence: ...

    @property
    def fixed_rows(self) -> int:
        """How many rows the table has whatever the data, or 0 if it has one per position."""


@functools.lru_cache(4)
def _numbers_below(limit: int) -> Ints:
    return np.arange(limit)


def own_rows(count: int) -> Ints:
    """0, 1, 2 and so on, for a table with a row per position. It is shared: do not write to it."""
    return _numbers_below(1 << max(count.bit_length(), 16))[:count]


def tabulate(log_density: Floats, logs: bool) -> Evidence:
    """One row per position (T x K), scaled to a maximum of 1 so that no outlier underflows."""
    from trellium.kernels.hmm import densities

    count, states = log_density.shape
    tops = densities.in_lanes(1, count)
    table = np.empty((tops.size + 1, padded_width(states)))
    densities.tabulate(np.asarray(log_density, np.float64), logs, table, tops)
    if np.isnan(tops.sum()):
        raise TrelliumError("an emission family gave a log-density of NaN or +inf")
    table[-1] = -np.inf if logs else 0.0
    table[-1, :states] = 0.0 if logs else 1.0
    return Evidence(table, own_rows(count), tops.ravel()[:count])


@dataclass(frozen=True)
class Data:
    """An encoded batch, with what else is known about it."""

    values: Array
    offsets: Ints
    label_rows: Ints | None = None  # for each position, its row of `allowed`
    allowed: Bools | None = None  # any rows x K; the states that a label leaves open
    weights: Floats | None = None  # one per sequence

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def part(self, begin: int, end: int) -> "Data":
        """The sequences from `begin` up to `end`."""
        span = slice(self.offsets[begin], self.offsets[end])
        return replace(
            self,
            values=self.values[span],
            offsets=self.offsets[begin : end + 1] - span.start,
            label_rows=None if self.label_rows is None else self.label_rows[span],
            weights=None if self.weights is None else self.weights[begin:end],
        )

    def log_likelihoods(self, source: Source, spans: list[slice]) -> Floats:
        """For each state at some positions (T x K), and -inf where a label rules it out."""
        logs = source.log_likelihoods(take(self.values, spans))
        if self.label_rows is None or self.allowed is None:
            return logs
        return np.where(self.allowed[take(self.label_rows, spans)], logs, -np.inf)

    def observe(self, source: Source, spans: list[slice], logs: bool) -> tuple[Array, Evidence]:
        """The values at some positions, joined, and their evidence."""
        values = take(self.values, spans)
        if self.label_rows is None:
            return values, source.evidence(values, logs)
        return values, tabulate(self.log_likelihoods(source, spans), logs)

    def openings(self, span: slice) -> Ints:
        """1 at each position in `span` that begins a sequence, and 0 at the others."""
        opens = np.zeros(span.stop - span.start, np.int8)
        begin, end = self.offsets.searchsorted([span.start, span.stop])
        opens[self.offsets[begin:end] - span.start] = 1
        return opens

    def parts(self, positions: int) -> list[tuple[int, "Data"]]:
        """Runs of whole sequences of about so many positions, each with its first's number."""
        marks = self.offsets.searchsorted(np.arange(0, self.offsets[-1], max(positions, 1)))
        bounds = sorted({0, *marks.tolist(), len(self)})
        return [(begin, self.part(begin, end)) for begin, end in pairwise(bounds)]


class Job(NamedTuple):
    """A model and the data to run it on."""

    chain: Chain
    source: Source
    data: Data


def take(array: Array, spans: list[slice]) -> Array:
    return array[spans[0]] if len(spans) == 1 else np.concatenate([array[s] for s in spans])


def put(array: Array, spans: list[slice], values: Array) -> None:
    """The reverse of `take`."""
    done = 0
    for span in spans:
        array[span] = values[done : done + span.stop - span.start]
        done += span.stop - span.start
