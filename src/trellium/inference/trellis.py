"""Everything that the algorithms work out for one short sequence, to be read by a person."""

from dataclasses import dataclass

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.errors import TrelliumError
from trellium.inference import engine, tables
from trellium.inference.evidence import Job
from trellium.kernels.hmm.layout import TIE_BREAK
from trellium.limits import MAX_EXPLAINED, check_limit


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


def explain(job: Job, observations: list[str], states: list[str]) -> Trellis:
    """The trellis of the one sequence in `job`."""
    if not observations:
        raise TrelliumError("there is nothing to explain in an empty sequence")
    check_limit(len(observations), MAX_EXPLAINED, "observations to explain")
    path, scores = engine.decode(job)
    viterbi = tables.forward(job, best=True)
    arrivals = job.chain.arrivals[: len(states), : len(states)] * TIE_BREAK
    before = [np.full(len(states), -1), *((row + arrivals).argmax(axis=1) for row in viterbi[:-1])]
    pointers = np.where(viterbi > -np.inf, before, -1)
    return Trellis(
        observations,
        states,
        viterbi,
        pointers,
        engine.posteriors(job),
        path,
        float(scores[0]),
        float(engine.score(job)[0]),
        tables.forward(job),
        tables.backward(job),
    )
