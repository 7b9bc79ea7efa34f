"""The spread of the slopes of the log-likelihood's terms, which is the filling of a sandwich."""

import numpy as np

from trellium.arrays import Floats
from trellium.errors import MAX_TABLE_CELLS, check_limit
from trellium.inference.forward import log_alpha, log_likelihoods
from trellium.learning.training_data import TrainingData
from trellium.learning.vector import FreeVector
from trellium.model.observations import Observations
from trellium.model.parts import Parts

_CELLS_AT_A_TIME = 1 << 24


def score_products(
    vector: FreeVector, point: Floats, moves: Floats, data: TrainingData, by_sequence: bool
) -> Floats:
    """The sum of the outer products of each term's slopes, by differences along the `moves`.

    A term is the log-likelihood of a sequence, or else that of a row given those before it.
    """
    ahead = [vector.parts(own[None]) for own in point + moves]
    behind = [vector.parts(own[None]) for own in point - moves]
    spans = 2 * moves.sum(axis=1)
    terms = _by_sequence if by_sequence else _by_row
    products = np.zeros((len(moves), len(moves)))
    if not by_sequence:
        check_limit(data.longest * len(moves), MAX_TABLE_CELLS, "slopes of one sequence's rows")
    for _, shard in data.shards:
        for _, some in shard.parts(_CELLS_AT_A_TIME // len(moves)):
            lengths = np.diff(some.offsets)
            weights = np.ones(len(some)) if some.weights is None else some.weights
            weights = weights[lengths > 0] if by_sequence else weights.repeat(lengths)
            pairs = zip(ahead, behind, spans, strict=True)
            slopes = np.array([(terms(a, some) - terms(b, some)) / span for a, b, span in pairs])
            products += slopes * weights @ slopes.T
    return products


def _by_sequence(parts: Parts, observations: Observations) -> Floats:
    return log_likelihoods(parts.lattice(observations))[np.diff(observations.offsets) > 0]


def _by_row(parts: Parts, observations: Observations) -> Floats:
    """A sequence's last row has the chance of ending there as well."""
    sequences = observations.sequences
    so_far = np.logaddexp.reduce(log_alpha(parts.lattice(observations)), axis=1)
    so_far[sequences.firsts + sequences.lengths - 1] = _by_sequence(parts, observations)
    terms = np.diff(so_far, prepend=0.0)
    terms[sequences.firsts] = so_far[sequences.firsts]
    return np.asarray(terms)
