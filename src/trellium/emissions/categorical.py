"""Symbols from a fixed set: the textbook's emissions."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints, for_kernel
from trellium.batch import Batch, NamedBatch, Sequences
from trellium.datasets.symbols import encode_symbols
from trellium.emissions.base import Emissions
from trellium.inference.chain import log, padded_width
from trellium.inference.evidence import Evidence
from trellium.inference.markov import draw_from_rows
from trellium.parameters import Rules, check_distributions, frozen
from trellium.vocabulary import Name, Vocabulary


class Categorical(Emissions):
    """`table[k, v]` is the probability that state k emits symbol v.

    >>> Categorical([[0.5, 0.5], [0.1, 0.9]], symbols=["heads", "tails"])
    <Categorical: 2 x 2>
    """

    distributions = ("table",)

    def __init__(self, table: Any, symbols: Iterable[Name] | Vocabulary | None = None) -> None:
        self.table = frozen(table, "the emission table", ("K", "V"))
        check_distributions(self.table, lambda row: f"emissions, row {row}")
        self.vocabulary = Vocabulary.of(symbols, self.table.shape[1], "symbol")
        self.symbols = self.vocabulary.names

    @cached_property
    def _by_symbol(self) -> Floats:
        """The table that kernels read. A missing observation is one more symbol, id V."""
        states, symbols = self.table.shape
        table = np.zeros((symbols + 1, padded_width(states)))
        table[:symbols, :states] = self.table.T
        table[symbols, :states] = 1.0
        return table

    @cached_property
    def _logs_by_symbol(self) -> Floats:
        return log(self._by_symbol)

    @property
    def fixed_rows(self) -> int:
        return len(self.symbols) + 1

    def encode(self, batch: Sequences, columns: tuple[str, ...] | None = None) -> Batch:
        return encode_symbols(batch, self.vocabulary, columns)

    def decoded(self, values: Array, offsets: Ints) -> Batch:
        return NamedBatch(values, offsets, self.vocabulary)

    def missing(self, count: int) -> Array:
        return np.full(count, len(self.symbols))

    def present(self, values: Array) -> Bools:
        found: Bools = values != len(self.symbols)
        return found

    def log_density(self, values: Array) -> Floats:
        return self._logs_by_symbol[values, : len(self.table)]

    log_likelihoods = log_density

    def evidence(self, values: Array, logs: bool) -> Evidence:
        table = self._logs_by_symbol if logs else self._by_symbol
        return Evidence(table, for_kernel(values, np.int64), None)

    def statistics(self, values: Array, weights: Floats) -> Floats:
        """The kernels have added `weights` up by symbol already."""
        return weights

    tally = statistics

    def tally_path(self, values: Array, states: Ints, weights: Floats) -> Floats:
        cells = values.astype(np.int64) * len(self.table) + states
        counts = np.bincount(cells, weights, self.fixed_rows * len(self.table))
        return counts.reshape(self.fixed_rows, -1)[:-1].astype(np.float64)

    def updated(self, statistics: Floats, rules: Rules) -> Self:
        counts = np.ascontiguousarray(statistics.T)
        return type(self)(rules.rows("table", counts, self.table), self.vocabulary)

    def restarted(self, sample: Array, rules: Rules, rng: np.random.Generator, tries: int) -> Self:
        return type(self)(rules.random_rows("table", self.table, rng), self.vocabulary)

    def expected_statistics(self, visits: Floats) -> Floats:
        return self.table.T * visits

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        return draw_from_rows(self.table, states, rng)

    def expectations(self) -> Floats:
        return self.table
