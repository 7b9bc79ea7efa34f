"""New data from a fitted model, which is like the old in all but its observations."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Floats, Ints, offsets_of
from trellium.data.batch import Batch
from trellium.data.table import Table, as_table
from trellium.errors import MAX_TABLE_CELLS, TrelliumError, check_limit
from trellium.learning.shards import Tables
from trellium.model import inputs
from trellium.model.hmm import HMM
from trellium.model.sampling import draw_at


class Replicate(NamedTuple):
    """Rows that were drawn."""

    terms: Floats
    offsets: Ints
    states: Ints
    rows: Ints | None  # of the old data, that they stand for; None if the lengths are new too


class Layout:
    """A model's data as one table of its terms. A sequence comes as often as its weight says.

    Its `model` is the same, but reads those terms, and so has dummies where there were levels.
    """

    def __init__(self, model: HMM, tables: Tables) -> None:
        self.model = model
        if model.levels:
            zeros = model.estimated_zeros
            self.model = model.replace(columns=model.design.terms, levels={}, estimated_zeros=zeros)
        self._observed = model.emissions.observation_space.observed
        each = [self._read(model, table) for table in tables]
        joined = map(np.concatenate, zip(*each, strict=True))
        self._terms, lengths, self._labels, self._hidden = joined
        self._offsets = offsets_of(lengths)
        is_marked = np.isin(self._labels, list(model.markers))
        self._missing = np.isnan(self._terms[:, : self._observed]) & ~is_marked[:, None]
        self._is_labelled = (self._labels < len(model.states)) & ~is_marked

    @staticmethod
    def _read(model: HMM, table: Table) -> tuple[Floats, Ints, Ints, Bools]:
        numbers = model.numbers(table)
        weights = table.sequence_weights(len(numbers))
        if weights is not None and (weights % 1).any():
            raise TrelliumError(
                "the bootstrap takes weights for counts of sequences, so whole ones"
            )
        copies = np.ones(len(numbers)) if weights is None else weights
        check_limit(int(copies @ numbers.lengths), MAX_TABLE_CELLS, "rows to draw")
        sequences = np.arange(len(numbers)).repeat(copies.astype(np.int64))
        lengths = numbers.lengths[sequences]
        rows = _rows_of(numbers.offsets[sequences], lengths)
        labels = np.full(len(numbers.values), len(model.states))
        if (known := table.label_rows(numbers.offsets, model.state_names)) is not None:
            is_certain = known[1].sum(axis=1) == 1
            labels = np.where(is_certain, known[1].argmax(axis=1), len(model.states))[known[0]]
        hidden = np.zeros(len(labels), np.bool_) if table.hidden is None else table.hidden
        return numbers.values[rows], lengths, labels[rows], hidden[rows]

    @property
    def cells(self) -> int:
        return int(self._terms.size)

    def draw(self, rng: np.random.Generator) -> Replicate:
        """New rows, at the old covariates and times. Only a model's own ending changes a length."""
        model = self.model
        has_design = self._missing.any() or self._is_labelled.any() or self._hidden.any()
        if model.end is not None and model.width == self._observed and not has_design:
            drawn, states = model.sample(int(np.count_nonzero(np.diff(self._offsets))), seed=rng)
            rows = None
        else:
            firsts = self._offsets[:-1]
            lengths = np.diff(self._offsets)
            if model.end is not None:  # the lengths are data too, so they must vary
                chosen = rng.choice(np.flatnonzero(lengths), np.count_nonzero(lengths))
                firsts = firsts[chosen]
                lengths = lengths[chosen]
            old = self._terms[_rows_of(firsts, lengths)]
            filled = np.where(np.isnan(old), inputs.terms_at(model, {}), old)
            drawn, states = draw_at(model, Batch(filled, offsets_of(lengths)), rng)
            rows = _rows_of(firsts, drawn.lengths)
        terms = np.asarray(drawn.values, np.float64).reshape(len(states.values), -1)
        return Replicate(terms, drawn.offsets, states.values, rows)

    def table(self, replicate: Replicate, source: "Layout") -> Table:
        """This layout as a table, with the observations drawn for a `source` of the same rows."""
        model = self.model
        terms, offsets, states, rows = replicate
        theirs = source.model.design.terms[: self._observed]
        order = [
            theirs.index(name) if name in theirs else own
            for own, name in enumerate(model.design.terms[: self._observed])
        ]
        if rows is None and model.width > self._observed:
            raise TrelliumError("sequences that end by themselves cannot be drawn for covariates")
        values = terms[:, order] if rows is None else self._terms[rows]
        is_marked = np.isin(states, list(source.model.markers))
        labelled = is_marked
        if rows is not None:
            is_missing = self._missing[rows] & ~is_marked[:, None]
            values[:, : self._observed] = np.where(is_missing, np.nan, terms[:, order])
            labelled = is_marked | self._is_labelled[rows]
        if model.transition_family.is_timed and source.model.transition_family.is_timed:
            values[:, -1] = terms[:, -1]  # which an exact entry has brought forward
        batch = Batch(values, offsets, model.columns)
        symbols = source.model.emissions.observation_space.symbols
        batch.symbols = {own: symbols[place] for own, place in enumerate(order) if place in symbols}
        table = as_table(batch, self._labels_of(source, states, offsets, labelled))
        return table if rows is None or not self._hidden.any() else table.hiding(self._hidden[rows])

    def _labels_of(
        self, source: "Layout", states: Ints, offsets: Ints, labelled: Bools
    ) -> list[list[object]] | None:
        """A marked state goes by its place among the markers, and any other by its name."""
        if not labelled.any():
            return None
        names = np.array([*source.model.states, None], object)
        for theirs, ours in zip(source.model.markers, self.model.markers, strict=False):
            names[theirs] = self.model.states[ours]
        cells = names[np.where(labelled, states, -1)]
        return [own.tolist() for own in np.split(cells, offsets[1:-1])]


def _rows_of(firsts: Ints, lengths: Ints) -> Ints:
    """The rows of stretches that begin at `firsts` and have these `lengths`, end to end."""
    offsets = offsets_of(lengths)
    return np.asarray(np.arange(offsets[-1]) + (firsts - offsets[:-1]).repeat(lengths))
