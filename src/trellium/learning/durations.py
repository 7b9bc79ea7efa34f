"""From a model with geometric stays, or any others, to one with those that were asked for."""

import numpy as np

from trellium.arrays import Ints
from trellium.errors import TrelliumError
from trellium.families.restrictions import Restrictions
from trellium.inference.durations.stays import StayCounts
from trellium.inference.viterbi import best_path
from trellium.learning.structure import Structure
from trellium.learning.training_data import TrainingData
from trellium.model.hmm import HMM
from trellium.transitions import (
    GammaDurations,
    GeometricDurations,
    NegativeBinomialDurations,
    SemiMarkov,
    TransitionDurations,
    TransitionMatrix,
)

# The share and the least number of a state's decoded stays that are left to the tail to learn from
_TAIL_SHARE = 0.01
_FEWEST_IN_TAIL = 5
_WIDEST_TABLE = 1000  # past the minimum
_GEOMETRIC_SHARE = 0.1  # in a table that is made from other stays, so that none starts at zero


def with_durations(model: HMM, structure: Structure, data: TrainingData) -> HMM:
    """The `model` with any stays that the `structure` asks for, as like its own as may be."""
    if not structure.has_durations:
        return model
    source = model.transition_family
    if not isinstance(source, SemiMarkov | TransitionMatrix) or model.end is not None:
        raise TrelliumError("durations need one matrix of transitions, without an end")
    size = len(model.states)
    arcs = (source.jumps if isinstance(source, SemiMarkov) else model.transitions) > 0
    for name in ("transitions.probabilities", "transitions.jumps"):
        arcs |= model.estimated_zeros.get(name, False)
    np.fill_diagonal(arcs, False)
    jumps = arcs / arcs.sum(axis=1, keepdims=True).clip(1)
    ones = np.ones(size)
    minimum = structure.min_duration
    if minimum is None:
        minimum = getattr(source, "minimum", 1)
    geometric = GeometricDurations(jumps, ones / 2, minimum)
    family: SemiMarkov = geometric
    if structure.durations == "negbinomial":
        family = NegativeBinomialDurations(jumps, ones, ones, geometric.minimum)
    elif structure.durations == "gamma":
        family = GammaDurations(jumps, ones, ones, geometric.minimum)
    elif structure.durations == "free":
        shortest = np.array(geometric.minimum)
        widths = np.where(geometric.never_left, shortest, _widths(model, data, shortest))
        lengths = np.arange(1, widths.max() + 1)
        table = (lengths >= shortest[:, None]) & (lengths <= widths[:, None])
        family = TransitionDurations(jumps, table / table.sum(axis=1)[:, None], ones / 2, widths)
    family = family.seeded(model.transitions, Restrictions(), data.longest)
    if isinstance(source, SemiMarkov):
        counts = source.expected_counts(1)
        if structure.durations == "free":
            counts += family.expected_counts(_GEOMETRIC_SHARE)
        family = family.updated(counts, Restrictions()).replace(jumps=family.jumps)
    return model.replace(transitions=family)


def _widths(model: HMM, data: TrainingData, shortest: Ints) -> Ints:
    """For each state, a length that just a few of its stays reach, by the best paths."""
    size = len(model.states)
    counts = StayCounts(np.zeros((size, size)), np.ones(1, np.int64), np.zeros((2, size, 1)))
    for _, observations in data.shards:
        sequences = observations.sequences
        path = best_path(model.parts.lattice(observations)).path
        counts += StayCounts.of_path(path, size, sequences.firsts, np.ones(len(sequences)))
    reaching = counts.stays.sum(axis=0)[:, ::-1].cumsum(axis=1)[:, ::-1]
    are_enough = reaching >= np.maximum(_TAIL_SHARE * reaching[:, :1], _FEWEST_IN_TAIL)
    widths = (are_enough * counts.lengths).max(axis=1)
    return np.asarray(widths.clip(shortest + 1, shortest + _WIDEST_TABLE))
