"""Everything that the algorithms work out for one short sequence, to be read by a person."""

from dataclasses import dataclass

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.data.batch import Batch
from trellium.errors import MAX_EXPLAINED, TrelliumError, check_limit
from trellium.inference.forward import log_alpha, log_likelihoods
from trellium.inference.forward_backward import log_beta, posteriors
from trellium.inference.lattice import Lattice
from trellium.inference.routes import whole_table
from trellium.inference.silent import with_silent_states
from trellium.inference.viterbi import best_path, scaled_log_delta
from trellium.kernels.hmm.paths import back_pointers
from trellium.kernels.hmm.routes import emitting_pointers


@dataclass(frozen=True)
class Trellis:
    """Tables have a row for each of the T observations and a column for each of the K states."""

    observations: list[str]
    states: list[str]
    viterbi: Floats  # the log-probability of the best path to each cell; -inf if there is none
    back_pointers: Ints  # the state before on that path; -1 at the start, or if there is none
    posteriors: Floats
    path: Ints  # T
    path_score: float  # the log-probability of `path`, with its ending
    log_likelihood: float
    forward: Floats | None = None  # logarithms
    backward: Floats | None = None
    silent: Bools | None = None  # K, if any state is; back-pointers pass over them
    route: Ints | None = None  # `path` with its silent states


def explain(lattice: Lattice, observations: list[str], states: list[str]) -> Trellis:
    """The trellis of the one sequence in `lattice`."""
    if not observations:
        raise TrelliumError("there is nothing to explain in an empty sequence")
    check_limit(len(observations), MAX_EXPLAINED, "observations to explain")
    lattice = lattice.part(0, 1)
    path, scores = best_path(lattice)
    delta, shifts = scaled_log_delta(lattice)
    pointers = np.full(delta.shape, -1)
    graph = lattice.graph
    silent = None
    route = None
    if graph.topology is None:
        back_pointers.sized(delta.size * len(states))(delta, graph.log_arrivals, pointers)
    else:
        fill = emitting_pointers.sized(len(delta) * graph.arc_count)
        fill(graph.network, whole_table(lattice, best=True), pointers)
        if graph.topology.has_silent:
            silent = graph.topology.silent
            route = with_silent_states(graph, Batch(path, lattice.offsets)).values
    return Trellis(
        observations,
        states,
        delta + shifts[:, None],
        np.where(delta > -np.inf, pointers, -1),
        posteriors(lattice),
        path,
        float(scores[0]),
        float(log_likelihoods(lattice)[0]),
        log_alpha(lattice),
        log_beta(lattice)[0],
        silent,
        route,
    )
