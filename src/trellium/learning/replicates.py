"""New data from a fitted model, which is like the old in all but its observations."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Floats, Ints, offsets_of
from trellium.data.batch import Batch
from trellium.data.table import Table, as_table
from trellium.emissions import Categorical
from trellium.errors import MAX_TABLE_CELLS, TrelliumError, check_limit
from trellium.learning.shards import Tables
from trellium.model import inputs
from trellium.model.hmm import HMM
from trellium.model.sampling import draw_at
from trellium.transitions import TransitionRates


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

    @cached_property
    def _plan(self) -> tuple[Ints, Floats, Ints]:
        """The rows to draw: which old one each stands for, their terms, and their offsets."""
        family = self.model.transition_family
        if not (isinstance(family, TransitionRates) and family.exact):
            return np.arange(len(self._terms)), self._terms, self._offsets
        codes = [code for code in self.model.markers.values() if code is not None]
        if isinstance(emissions := self.model.emissions, Categorical):
            codes += np.flatnonzero(~np.delete(emissions.table, family.exact, 0).any(0)).tolist()
        is_entry = np.isin(self._labels, family.exact) | np.isin(self._terms[:, 0], codes)
        has_ended = is_entry[self._offsets[1:] - 1] & (np.diff(self._offsets) > 1)
        rows, times, lengths = _followed_up(self._terms[:, -1], self._offsets, has_ended)
        return rows, np.column_stack([self._terms[rows, :-1], times]), offsets_of(lengths)

    def draw(self, rng: np.random.Generator) -> Replicate:
        """New rows, at the old covariates and times. Only a model's own ending changes a length."""
        model = self.model
        has_design = self._missing.any() or self._is_labelled.any() or self._hidden.any()
        if model.end is not None and model.width == self._observed and not has_design:
            drawn, states = model.sample(int(np.count_nonzero(np.diff(self._offsets))), seed=rng)
            rows = None
        else:
            planned, planned_terms, offsets = self._plan
            firsts = offsets[:-1]
            lengths = np.diff(offsets)
            if model.end is not None:  # the lengths are data too, so they must vary
                chosen = rng.choice(np.flatnonzero(lengths), np.count_nonzero(lengths))
                firsts = firsts[chosen]
                lengths = lengths[chosen]
            old = planned_terms[_rows_of(firsts, lengths)]
            filled = np.where(np.isnan(old), inputs.terms_at(model, {}), old)
            drawn, states = draw_at(model, Batch(filled, offsets_of(lengths)), rng)
            rows = planned[_rows_of(firsts, drawn.lengths)]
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


def _followed_up(times: Floats, offsets: Ints, has_ended: Bools) -> tuple[Ints, Floats, Ints]:
    """The visits that each sequence would have had, if those that ended in a death had gone on.

    Such a one takes the later visits of another that lasted longer, and so on until one outlives
    its follow-up. The result is each visit's old row, which for a borrowed one is its sequence's
    last; the visits' times; and the sequences' lengths.
    """
    rng = np.random.default_rng(0)
    rows = [np.arange(first, stop) for first, stop in pairwise(offsets.tolist())]
    elapsed = [times[own] - times[own[:1]] for own in rows]
    spans = np.array([own.max(initial=0) for own in elapsed])
    by_span = spans.argsort(kind="stable")
    first_longer = spans[by_span].searchsorted(spans, "right")
    planned = [times[own] for own in rows]
    for sequence in by_span[::-1].tolist():  # so that each lender's visits are complete
        if has_ended[sequence] and first_longer[sequence] < len(spans):
            lender = by_span[rng.integers(first_longer[sequence], len(spans))]
            theirs = planned[lender] - planned[lender][0]
            own = planned[sequence]
            later = own[0] + theirs[theirs > spans[sequence]]
            planned[sequence] = np.append(own[:-1], later)
            rows[sequence] = np.append(rows[sequence][:-1], [rows[sequence][-1]] * len(later))
    return np.concatenate(rows), np.concatenate(planned), np.array(list(map(len, rows)))


def _rows_of(firsts: Ints, lengths: Ints) -> Ints:
    """The rows of stretches that begin at `firsts` and have these `lengths`, end to end."""
    offsets = offsets_of(lengths)
    return np.asarray(np.arange(offsets[-1]) + (firsts - offsets[:-1]).repeat(lengths))
