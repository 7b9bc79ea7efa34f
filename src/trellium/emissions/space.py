"""What a family's observations are, and how a table's columns become the rows that it is shown."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.data.batch import Batch, error_at
from trellium.vocabulary import Vocabulary


class ObservationSpace(NamedTuple):
    """The observations of a family with so many `states`.

    A row is the id of a symbol, or else floats: the regressors, if any, and then the observed
    numbers. With lags, the id is that of the word that a symbol ends, as a number in base V. A
    missing row is the id after the last, or NaN throughout.
    """

    states: int
    size: int  # how many numbers an observation has, or how many symbols it may be
    vocabulary: Vocabulary | None = None  # if an observation is one symbol
    symbols: Mapping[int, Vocabulary] = {}  # of each column that holds symbols
    names: tuple[str, ...] | None = None  # of the columns, if the family knows them
    lags: int = 0  # how many earlier observations are regressors
    covariates: int = 0  # how many further columns are, with any trials or exposures
    reads: tuple[tuple[int, ...], ...] | None = None  # each column's regressors; else rows go whole
    trials: Mapping[int, int] = {}  # for a column of successes, the covariate that has its trials

    @property
    def observed(self) -> int:
        """How many of a table's columns are emitted."""
        return self.size if self.vocabulary is None else 1

    @property
    def columns(self) -> int:
        """How many it takes in all, with the covariates after those."""
        return self.observed + self.covariates

    @property
    def regressors(self) -> int:
        return self.lags * self.observed + self.covariates

    @property
    def alphabet(self) -> Vocabulary | None:
        """The symbols, if an observation is one of those, with or without covariates."""
        return self.symbols.get(0) if self.observed == 1 and not self.names else self.vocabulary

    @property
    def missing_id(self) -> int:
        return int(self.size ** (self.lags + 1))

    def rows(self, table: Floats, offsets: Ints) -> Array:
        """From its `columns` as floats, with symbols as their ids.

        A value is missing if any of the lags or covariates that it reads is.
        """
        if self.vocabulary is not None:
            return self.words(np.nan_to_num(table[:, 0], nan=self.size).astype(np.int64), offsets)
        if not self.regressors:
            return table
        size = self.size
        rows = self.missing(len(table))
        for lag, own in enumerate(_lagged(self.as_lags(table), offsets, self.lags, np.nan)):
            rows[:, lag * size : (lag + 1) * size] = own
        rows[:, self.lags * size : -size] = table[:, size:]
        rows[:, -size:] = table[:, :size]
        return self.shown(rows)

    def as_lags(self, table: Floats) -> Floats:
        """The observed columns, as later rows look back on them: successes are shares of trials."""
        past = table[:, : self.observed].copy()
        for column, covariate in self.trials.items():
            past[:, column] /= np.maximum(table[:, self.observed + covariate], 1)
        return past

    def moved_on(self, regressors: Floats, values: Array) -> Floats:
        """The lags of the rows after those that have these `regressors` and `values`."""
        lagged = self.lags * self.observed
        latest = self.as_lags(np.hstack([values, regressors[:, lagged:]]).astype(np.float64))
        return np.hstack([latest, regressors])[:, :lagged]

    def words(self, ids: Ints, offsets: Ints) -> Ints:
        """The rows of a family of symbols, from their `ids`."""
        if not self.lags:
            return ids
        return self._word_ids(chain([ids], _lagged(ids, offsets, self.lags, self.size)))

    def _word_ids(self, latest_first: Iterable[Ints]) -> Ints:
        words = np.zeros(1, np.int64)
        lacking = np.zeros(1, np.bool_)
        for place, ids in enumerate(latest_first):
            words = words + ids.astype(np.int64) * self.size**place
            lacking = np.logical_or(lacking, ids == self.size)
        return np.where(lacking, self.missing_id, words)

    def shown(self, rows: Floats) -> Array:
        """What a family gets of `rows` of regressors and values, which this may change."""
        if self.vocabulary is not None:
            ids = np.nan_to_num(rows.T, nan=self.size).astype(np.int64)
            return self._word_ids([ids[-1], *ids[:-1]])
        if not (self.regressors and has_gaps(rows)):
            return rows
        absent = np.isnan(rows)
        for column, own in enumerate(self.reads or ()):
            rows[absent[:, own].any(axis=1), column - self.size] = np.nan
        rows[~self.present(rows) if self.reads else absent.any(axis=1)] = np.nan
        return rows

    def values_in(self, rows: Array) -> Array:
        """The ids of the symbols, or N x D numbers, without what they depend on."""
        if self.vocabulary is None:
            return rows[:, -self.size :]
        return np.where(self.present(rows), rows % self.size, self.size) if self.lags else rows

    def lacking_covariates(self, table: Floats, offsets: Ints) -> int:
        """How many of a table's rows lose a value only because a covariate is missing."""
        if not (self.covariates and has_gaps(table[:, self.size :])):
            return 0
        filled = np.hstack([table[:, : self.size], np.nan_to_num(table[:, self.size :])])
        ours, theirs = (np.isnan(self.values_in(self.rows(t, offsets))) for t in (table, filled))
        return int(np.count_nonzero((ours & ~theirs).any(axis=1)))

    def missing(self, count: int) -> Array:
        """So many missing rows."""
        if self.vocabulary is not None:
            return np.full(count, self.missing_id)
        return np.full((count, self.regressors + self.size), np.nan)

    def present(self, rows: Array) -> Bools:
        """Which rows are not missing."""
        if self.vocabulary is not None:
            return np.asarray(rows != self.missing_id)
        return have_numbers(rows[:, -self.size :])

    def as_text(self, rows: Array) -> list[str]:
        """Each row's observation as a person would write it."""
        if self.vocabulary is not None:
            names = [*self.vocabulary.names, "?"]
            return [str(names[symbol]) for symbol in self.values_in(rows).tolist()]
        numbers = rows[:, -self.size :].tolist()
        return [",".join(f"{number:.12g}" for number in row) for row in numbers]


def _lagged(values: Array, offsets: Ints, lags: int, missing: float) -> Iterator[Array]:
    """The `values` a row before, then two before and so on, within each sequence."""
    firsts = offsets[:-1][np.diff(offsets) > 0]
    for _ in range(lags):
        values = np.roll(values, 1, axis=0)
        values[firsts] = missing
        yield values


def have_numbers(rows: Floats) -> Bools:
    """Which rows are not NaN throughout."""
    absent = np.isnan(rows)
    return np.asarray(~(absent.all(axis=1) if np.count_nonzero(absent) else absent[:, 0]))


def has_gaps(values: Array) -> bool:
    return values.dtype.kind == "f" and bool(np.count_nonzero(np.isnan(values)))


def refuse_values(batch: Batch, wrong: Bools, fault: str) -> None:
    """Name the first of a batch's numbers that is `wrong`."""
    if wrong.any():
        position, column = np.argwhere(wrong)[0]
        raise error_at(batch.offsets, position, f"{batch.values[position, column]:g} {fault}")
