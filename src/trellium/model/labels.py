"""What is known of the states, as a row of open states for each position."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from trellium.arrays import Bools, Ints
from trellium.batch import ONE_SEQUENCE
from trellium.errors import SequenceError, TrelliumError
from trellium.vocabulary import MISSING, UNKNOWN, Vocabulary

Labels = Iterable[Any]


def _open_states(label: Any, states: Vocabulary) -> Bools:
    row = np.zeros(len(states), np.bool_)
    row[[states.id(name) for name in label]] = True
    return row


def encode_labels(labels: Labels, offsets: Ints, states: Vocabulary) -> tuple[Ints, Bools]:
    """A row number for each position, and the rows. Row k < K is state k, and row K is any state.

    Each sequence has None, a T x K array of booleans, or for each position a state, a set of
    states or None.
    """
    count, lengths = len(states), np.diff(offsets).tolist()
    per_sequence: list[Any] = list([labels] if hasattr(labels, "to_numpy") else labels)
    if len(per_sequence) != len(lengths):
        raise TrelliumError(f"there are labels for {len(per_sequence)} of {len(lengths)} sequences")
    blocks = [np.eye(count, dtype=np.bool_), np.ones((1, count), np.bool_)]
    sets: dict[frozenset[Any], int] = {}
    rows, used = np.full(offsets[-1], count, np.int32), count + 1

    # The usual case, a list of plain names for every sequence, is looked up all at once.
    if set(map(type, per_sequence)) == {list} and list(map(len, per_sequence)) == lengths:
        with suppress(TypeError):
            if (ids := states.ids(list(chain.from_iterable(per_sequence)))).min(
                initial=0
            ) > UNKNOWN:
                rows[ids != MISSING] = ids[ids != MISSING]
                return rows, np.concatenate(blocks)

    for sequence, (own, length) in enumerate(zip(per_sequence, lengths, strict=True)):
        if own is None:
            continue
        if isinstance(own, str) or not isinstance(own, Collection):
            raise TrelliumError(f"labels: {ONE_SEQUENCE}")
        if len(own) != length:
            cause = f"{len(own)} labels for {length} observations"
            raise SequenceError(sequence, min(len(own), length), cause)
        target = rows[offsets[sequence] : offsets[sequence + 1]]
        if isinstance(own, np.ndarray) and own.ndim == 2:
            if own.dtype != np.bool_ or own.shape[1] != count:
                raise TrelliumError(f"labels as a table must be T x {count} booleans")
            blocks.append(own)
            target[:], used = np.arange(used, used + length), used + length
            continue
        names = own.tolist() if hasattr(own, "tolist") else list(own)
        try:
            ids = states.ids(names)
        except TypeError:  # sets and lists cannot be looked up as they are
            names = [frozenset(n) if isinstance(n, set | list) else n for n in names]
            ids = states.ids(names)
        target[:] = np.where(ids == MISSING, count, ids)
        for position in np.flatnonzero(ids == UNKNOWN).tolist():
            name = names[position]
            choice = frozenset(name if isinstance(name, frozenset | tuple) else [name])
            if choice not in sets:
                try:
                    blocks.append(_open_states(choice, states)[None])
                except TrelliumError as error:
                    raise SequenceError(sequence, position, str(error)) from None
                sets[choice], used = used, used + 1
            target[position] = sets[choice]
    return rows, np.concatenate(blocks)
