"""Telling a state that has collapsed onto a few points from one that is truly narrow."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from trellium.arrays import Bools, Floats, slices
from trellium.emissions.base import present_log_densities
from trellium.errors import NotALogDensity
from trellium.families.base import is_built_in, walk
from trellium.inference.counts import sums_by_group
from trellium.inference.forward_backward import posteriors
from trellium.learning.m_step import MStep
from trellium.learning.training_data import TrainingData
from trellium.learning.workers import Workers
from trellium.model.parts import Parts
from trellium.transitions import TransitionArcs

ON_THE_FLOOR = 1.001  # a state's headroom, up to which it counts as resting there
_NARROW = 1 / 16  # a variance, against the widest state's
_THINNEST = 1e-3  # likewise, for the floor of a family that has none
_FEW_POINTS = 10


def have_collapsed(m_step: MStep, vectors: Floats, workers: Workers) -> Iterator[bool]:
    """For each vector in turn, whether any of its states has collapsed on the `workers`' data."""
    family = m_step.model.emissions
    floor = m_step.restrictions.within("emissions")
    has_floor = family.headroom(floor) is not None
    if not has_floor and all(is_built_in(type(owner)) for _, owner, _ in walk(family)):
        yield from repeat(False, len(vectors))  # a built-in family that can collapse has a floor
        return
    for span in slices(0, len(vectors), workers.at_once(len(vectors))):
        parts = m_step.vector.parts(vectors[span])
        own = parts.emissions.headroom(floor)
        headroom = _widths(parts, workers.data) if own is None else own.reshape(parts.models, -1)
        floored = headroom < ON_THE_FLOOR
        suspects = floored | (headroom < _NARROW * headroom.max(axis=1, keepdims=True))
        for row, is_suspect in enumerate(suspects.any(axis=1).tolist()):
            if is_suspect:
                alone = m_step.vector.parts(vectors[span][row, None])
                yield _owes_to_chance(alone, workers.data, suspects[row], floored[row])
            else:
                yield False


def _widths(parts: Parts, data: TrainingData) -> Floats:
    """S x K stand-ins for headroom, from how tall each state's density is, as for a normal."""
    with np.errstate(all="ignore"):
        logs = present_log_densities(parts.emissions, data.sample[data.space.present(data.sample)])
    peaks = np.nan_to_num(logs.max(axis=0), nan=np.inf).reshape(parts.models, -1).clip(-1e6, 1e6)
    variances = np.exp(2 * (peaks.min(axis=1, keepdims=True) - peaks) / data.space.size)
    return np.asarray(variances / _THINNEST)


def _owes_to_chance(parts: Parts, data: TrainingData, suspects: Bools, floored: Bools) -> bool:
    """Whether a suspect owes its likelihood to a few points, or to ties among another's values.

    A state that is truly constant lasts, or is common, or lies outside the others' range.
    """
    shards = [observations for _, observations in data.shards]
    values = np.concatenate([observations.values for observations in shards])
    present = data.space.present(values)
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = np.concatenate([posteriors(parts.lattice(each)) for each in shards])[present]
    except NotALogDensity:  # as that of a variance of zero is not
        return True
    logs = present_log_densities(parts.emissions, values[present])
    if isinstance(parts.transitions, TransitionArcs) and shards[0].label_rows is not None:
        shares = sums_by_group(shares, parts.transitions.arcs.emits, logs.shape[1])
    near = logs > logs.max(axis=0) - 1.5 - data.space.size / 2  # about two standard deviations
    few = max(_FEW_POINTS, 2 * data.space.size)
    stays = np.ones(shares.shape[1])  # the stays of a graph's rows are not known
    if not isinstance(parts.transitions, TransitionArcs):
        stays = np.diagonal(parts.transitions.matrix())
    for state in np.flatnonzero(suspects):
        own = shares[:, state] * near[:, state]
        points = own.sum()
        inside = own @ np.delete(near, state, axis=1).any(axis=1) > points / 2
        passing = stays[state] < 2 / 3
        if points < few and (inside or floored[state]):
            return True
        if inside and passing and points < (len(logs) / 4 if floored[state] else 2 * few):
            return True
    return False
