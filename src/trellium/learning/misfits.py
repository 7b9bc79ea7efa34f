"""Finding the stretches of the data that a model explains worst, where it may lack a state."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints, offsets_of, owners_of, slices
from trellium.emissions import Emissions
from trellium.emissions.base import present_log_densities
from trellium.learning.training_data import TrainingData

WINDOW = 50  # rows; each sequence is cut every so many
_CELLS_AT_A_TIME = 1 << 18


class Misfits(NamedTuple):
    """Some windows of the data."""

    firsts: Ints  # the position of each, in order
    rows: Array  # those of them all, the worst first


def worst_windows(emissions: Emissions, data: TrainingData, count: int) -> Misfits:
    """So many windows of all the data, whose rows are furthest from every state."""
    logs = present_log_densities(emissions, data.sample[data.space.present(data.sample)])
    owners = logs.argmax(axis=1)
    # A wide state gives all its rows a low density, so each is judged against that state's usual.
    totals = np.bincount(owners, np.maximum(logs.max(axis=1), -1e6), logs.shape[1])
    usual = totals / np.maximum(np.bincount(owners, minlength=logs.shape[1]), 1)

    def shortfalls(rows: Array) -> Floats:
        logs = present_log_densities(emissions, rows)
        best = logs.argmax(axis=1)
        gaps = usual[best] - np.maximum(logs[np.arange(len(rows)), best], -1e6)
        return np.asarray(gaps * data.space.present(rows))

    firsts = []
    scores = []
    done = 0
    for _, observations in data.shards:
        offsets = observations.offsets
        before = offsets_of(-(-np.diff(offsets) // WINDOW))
        sequences = owners_of(np.arange(before[-1]), before)
        own = offsets[sequences] + (np.arange(before[-1]) - before[sequences]) * WINDOW
        bounds = np.append(own, offsets[-1])
        for span in slices(0, len(own), max(1, _CELLS_AT_A_TIME // (WINDOW * len(usual)))):
            rows = observations.values[bounds[span.start] : bounds[span.stop]]
            scores.append(np.add.reduceat(shortfalls(rows), own[span] - own[span.start]))
        firsts.append(done + own)
        done += len(observations.values)
    worst = np.sort(np.argsort(-np.concatenate(scores), kind="stable")[:count])
    positions = np.concatenate(firsts)[worst]
    rows = data.windows(positions, WINDOW).values
    rows = rows[data.space.present(rows)]
    return Misfits(positions, rows[np.argsort(-shortfalls(rows), kind="stable")])
