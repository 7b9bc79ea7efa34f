"""Weights for sequences: a user's own, and those that stand in for copies."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from trellium.arrays import Floats
from trellium.batch import offsets_of
from trellium.errors import SequenceError, TrelliumError
from trellium.inference.evidence import Data

_LONGEST_TO_MERGE = 24  # longer sequences seldom repeat


def checked_weights(given: Iterable[float], count: int) -> Floats:
    try:
        weights = np.fromiter(given, np.float64)
    except (TypeError, ValueError):
        raise TrelliumError("the weights must be one number for each sequence") from None
    if len(weights) != count:
        raise TrelliumError(f"there are {len(weights)} weights for {count} sequences")
    if not (good := (weights >= 0) & (weights <= 1e30)).all():
        raise SequenceError(int(good.argmin()), 0, "the weight must be a number from 0 to 1e30")
    return weights


def weighted(data: Data, weights: Floats) -> Data:
    """A sequence of weight 0 is emptied: it keeps its number, but costs and risks nothing."""
    if weights.all():
        return replace(data, weights=weights)
    lengths = np.diff(data.offsets)
    kept = (weights > 0).repeat(lengths)
    labels = None if data.label_rows is None else data.label_rows[kept]
    offsets = offsets_of(lengths * (weights > 0))
    return Data(data.values[kept], offsets, labels, data.allowed, weights)


def merged(data: Data) -> Data:
    """Give the first of each set of equal sequences of symbols the weight of them all."""
    lengths = np.diff(data.offsets)
    if data.label_rows is not None or np.count_nonzero(lengths <= _LONGEST_TO_MERGE) < 100:
        return data
    firsts = np.arange(len(data))
    for length in range(1, _LONGEST_TO_MERGE + 1):
        members = np.flatnonzero(lengths == length)
        rows = data.values[data.offsets[members, None] + np.arange(length)]
        keys = rows.view(f"V{length * rows.itemsize}").ravel()
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        firsts[members] = members[first[group]]
    if (firsts == np.arange(len(data))).all():
        return data
    return weighted(data, np.bincount(firsts, data.weights, len(data)).astype(np.float64))
