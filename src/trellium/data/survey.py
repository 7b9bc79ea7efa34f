"""A few rows that stand for all of the data, from which a new model takes its shape and scale."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, ratio
from trellium.data.table import Table
from trellium.errors import SequenceError, TrelliumError

_ROWS = 4096
_LEAST_VALUES = 256  # of each column, if it has so many


class Survey(NamedTuple):
    sample: Floats  # with each column's least and greatest, and some of its values however rare
    means: Floats  # of each column, over all the rows


def survey(tables: Iterable[Table], numbers: Callable[[Table], Floats]) -> Survey:
    """Look once through the `numbers` of each table."""
    rows: list[Floats] = []
    sums = np.zeros(1)
    counts = np.zeros(1)
    sampled = np.zeros(1)  # how many values of each column are among the rows
    sequences = 0
    for table in tables:
        try:
            values = numbers(table)
        except SequenceError as error:
            raise type(error)(sequences + error.sequence, error.position, error.cause) from None
        sequences += len(table)
        if not len(values):
            continue
        if rows and values.shape[1] != rows[0].shape[1]:
            raise TrelliumError(
                f"sequences must be T x {rows[0].shape[1]}, not T x {values.shape[1]}"
            )
        by_column = np.ascontiguousarray(values.T)
        present = ~np.isnan(by_column)
        sums = sums + by_column.sum(axis=1, where=present)
        counts = counts + np.count_nonzero(present, axis=1)

        # The first table gives rows evenly, and any table those of a column that is still short.
        chosen = np.arange(0, 0 if rows else len(values), 1 + len(values) // _ROWS)
        for index in np.flatnonzero(sampled + present[:, chosen].sum(axis=1) < _LEAST_VALUES):
            own = np.flatnonzero(present[index])
            chosen = np.union1d(chosen, own[:: max(1, len(own) // _LEAST_VALUES)])
        sampled = sampled + present[:, chosen].sum(axis=1)
        rows.append(values[chosen])
        if len(chosen) < len(values):
            rows.append(np.array([np.fmin.reduce(by_column, 1), np.fmax.reduce(by_column, 1)]))
    if not rows:
        raise TrelliumError("there are no observations to train on")
    return Survey(np.concatenate(rows), ratio(sums, counts))
