"""What a user knows of the states, as rows that say which are possible at each position."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.data.batch import ONE_SEQUENCE, Sequences, unmasked
from trellium.data.containers import sequences_in
from trellium.data.frames import Frame, is_frame, is_series, series_values
from trellium.errors import MAX_STATES, MAX_TABLE_CELLS, SequenceError, TrelliumError, check_limit
from trellium.vocabulary import MISSING, UNKNOWN, Vocabulary

Labels = Sequences
"""For each sequence: None, T x K booleans, or for each position a state, a set of them or None."""

LabelLists = list[Array | list[object] | None]
"""For each sequence: None, T x K booleans, or a list with the label of each position."""


def read_labels(labels: Labels) -> LabelLists:
    """The labels of a batch, from whichever containers they come in."""
    return [
        own if own is None or type(own) is list else _plain(own) for own in sequences_in(labels)
    ]


def states_named(labels: LabelLists) -> set[object]:
    """The states that some labels name, alone or in a set, with whatever stands for any state."""
    lists = [own for own in labels if isinstance(own, list)]
    try:
        found = set(chain.from_iterable(lists))
    except TypeError:
        found = set(map(_hashable_label, chain.from_iterable(lists)))
    choices = {label for label in found if isinstance(label, frozenset | tuple)}
    return (found - choices).union(*choices)


class _Choices:
    """Rows of K booleans. Row k < K is state k, row K is any state, and others come as needed."""

    def __init__(self, states: Vocabulary) -> None:
        self._states = states
        self.count = len(states) + 1
        self.blocks: list[Bools] = []  # the rows after those
        self._sets: dict[frozenset[object], int] = {}

    def finished(self, rows: Ints) -> tuple[Ints, Bools]:
        """The `rows` and their table, which for a large graph has only those that are used."""
        size = len(self._states)
        used = np.arange(self.count)
        if size > MAX_STATES:
            used, rows = np.unique(rows, return_inverse=True)
            check_limit(len(used) * size, 8 * MAX_TABLE_CELLS, "cells of labels by states")
        table = np.zeros((len(used), size), np.bool_)
        named = np.flatnonzero(used < size)
        table[named, used[named]] = True
        table[used == size] = True
        if self.blocks:
            table[used > size] = np.concatenate(self.blocks)[used[used > size] - size - 1]
        return rows, table

    def of_table(self, table: Array) -> Ints:
        if table.dtype != np.bool_ or table.shape[1] != len(self._states):
            raise TrelliumError(f"labels as a table must be T x {len(self._states)} booleans")
        self.blocks.append(table)
        self.count += len(table)
        return np.arange(self.count - len(table), self.count)

    def of_names(self, names: Sequence[object], sequence: int) -> Ints:
        try:
            rows = self._states.ids(names)
        except TypeError:  # sets and lists cannot be looked up as they are
            names = list(map(_hashable_label, names))
            rows = self._states.ids(names)
        for position in np.flatnonzero(rows == UNKNOWN).tolist():
            try:
                rows[position] = self._of_set(names[position])
            except TrelliumError as error:
                raise SequenceError(sequence, position, str(error)) from None
        return np.where(rows == MISSING, len(self._states), rows)

    def _of_set(self, label: object) -> int:
        choice = frozenset(label if isinstance(label, frozenset | tuple) else [label])
        if choice not in self._sets:
            row = np.zeros((1, len(self._states)), np.bool_)
            row[0, [self._states.id(name) for name in choice]] = True
            self._sets[choice] = int(self.of_table(row)[0])
        return self._sets[choice]


def _hashable_label(label: object) -> object:
    if label is np.ma.masked:
        return None
    return frozenset(label) if isinstance(label, set | list | np.ndarray) else label


def _plain(labels: object) -> Array | list[object]:
    """One sequence's labels as a list, or as an array if they are a table."""
    if is_frame(labels):
        frame = Frame(labels)
        labels = frame.values(list(range(len(frame.names))))
    elif is_series(labels):
        labels = series_values(labels)
    if isinstance(labels, np.ndarray) and labels.ndim:
        is_column = labels.shape[1:] == (1,) and labels.dtype != np.bool_
        return labels if labels.ndim > 1 and not is_column else unmasked(labels).ravel().tolist()
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise TrelliumError(f"labels: {ONE_SEQUENCE}, with a list of states for each sequence")
    return list(labels)


def encode_labels(labels: LabelLists, offsets: Ints, states: Vocabulary) -> tuple[Ints, Bools]:
    """A row number for each position, and the rows. Row k < K is state k, and row K is any state.

    offsets: those of the batch that is labelled.
    states: the model's.
    """
    lengths = np.diff(offsets).tolist()
    if len(labels) != len(lengths):
        raise TrelliumError(f"there are labels for {len(labels)} of {len(lengths)} sequences")
    choices = _Choices(states)
    rows = np.full(offsets[-1], len(states), np.int32)

    # The usual case, a list of plain names for every sequence, is looked up all at once.
    lists = [own for own in labels if type(own) is list]
    if list(map(len, lists)) == lengths:
        with suppress(TypeError):
            ids = states.ids(list(chain.from_iterable(lists)))
            if ids.min(initial=0) > UNKNOWN:
                rows[ids != MISSING] = ids[ids != MISSING]
                return choices.finished(rows)

    for sequence, (own, length) in enumerate(zip(labels, lengths, strict=True)):
        if own is None:
            continue
        if len(own) != length:
            cause = f"{len(own)} labels for {length} observations"
            raise SequenceError(sequence, min(len(own), length), cause)
        found = choices.of_names(own, sequence) if isinstance(own, list) else choices.of_table(own)
        rows[offsets[sequence] : offsets[sequence + 1]] = found
    return choices.finished(rows)
