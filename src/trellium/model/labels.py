"""What is known of the states, as a row of open states for each position."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.batch import ONE_SEQUENCE, Sequences, unmasked
from trellium.datasets.flatten import sequences_in
from trellium.datasets.frames import Frame, is_frame, is_series, series_values
from trellium.errors import SequenceError, TrelliumError
from trellium.vocabulary import MISSING, UNKNOWN, Vocabulary

Labels = Sequences
"""For each sequence: None, T x K booleans, or for each position a state, a set of them or None."""


class _Choices:
    """Rows of K booleans. Row k < K is state k, row K is any state, and others come as needed."""

    def __init__(self, states: Vocabulary) -> None:
        self._states, self.count = states, len(states) + 1
        self.blocks = [np.eye(len(states), dtype=np.bool_), np.ones((1, len(states)), np.bool_)]
        self._sets: dict[frozenset[object], int] = {}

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
            names = list(map(_hashable, names))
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


def _hashable(label: object) -> object:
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


def encode_labels(labels: Labels, offsets: Ints, states: Vocabulary) -> tuple[Ints, Bools]:
    """A row number for each position, and the rows. Row k < K is state k, and row K is any state.

    labels: see `Labels`.
    offsets: those of the batch that is labelled.
    states: the model's.
    """
    given, lengths = sequences_in(labels), np.diff(offsets).tolist()
    if len(given) != len(lengths):
        raise TrelliumError(f"there are labels for {len(given)} of {len(lengths)} sequences")
    choices, rows = _Choices(states), np.full(offsets[-1], len(states), np.int32)

    # The usual case, a list of plain names for every sequence, is looked up all at once.
    lists = [own for own in given if type(own) is list]
    if list(map(len, lists)) == lengths:
        with suppress(TypeError):
            ids = states.ids(list(chain.from_iterable(lists)))
            if ids.min(initial=0) > UNKNOWN:
                rows[ids != MISSING] = ids[ids != MISSING]
                return rows, np.concatenate(choices.blocks)

    for sequence, length in enumerate(lengths):
        if given[sequence] is None:
            continue
        own = _plain(given[sequence])
        if len(own) != length:
            cause = f"{len(own)} labels for {length} observations"
            raise SequenceError(sequence, min(len(own), length), cause)
        found = choices.of_names(own, sequence) if isinstance(own, list) else choices.of_table(own)
        rows[offsets[sequence] : offsets[sequence + 1]] = found
    return rows, np.concatenate(choices.blocks)
