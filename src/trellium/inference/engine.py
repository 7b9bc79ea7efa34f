"""Scoring, decoding and smoothing a batch: fast where that is provably exact, else in log space.

The rescaled kernels can lose a state to underflow, so their likelihood is a lower bound. Leaking a
little more than could be lost into every state gives an upper bound. Where the two agree, all the
lost paths together had no posterior weight; any other sequence is redone in log space.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.inference import cutting, tables
from trellium.inference.cutting import Cuts
from trellium.inference.evidence import Data, Job, put
from trellium.inference.joining import Joiner, Pass
from trellium.inference.passes import Findings, Passes, Smoothed
from trellium.threads import thread_map

_LEAK = 1e-290
# Up to this many steps, a job runs in log space, which does not need Numba.
_SMALL_JOB = 30_000
_CELLS_PER_TASK = 1 << 20


def _sum(values: list[Any]) -> Any:
    present = [value for value in values if value is not None]
    return reduce(operator.add, present) if present else None


def _spread(passes: Passes, run: Pass, cuts: Cuts, effort: float = 1, rows: int = 0) -> Findings:
    """Run the pieces on all threads. Extras are added up, in the order of the pieces."""
    chain = passes.chain
    cost = effort * cutting.symbol_cost(chain) * (1 if passes.lanes else 30)
    overhead = 3.0 * rows * chain.width  # for a table of counts to be cleared and added
    most = _CELLS_PER_TASK // chain.width
    if not passes.source.fixed_rows:  # densities have to be worked out
        cost, overhead = cost + 2 * chain.width, overhead + 100_000
    elif passes.data.label_rows is None:  # no table has a row per position
        most = max(most, min(_CELLS_PER_TASK, int(50 * overhead / cost)))
    shares = cutting.tasks(cuts, cost, overhead, most)
    if len(shares) == 1:
        return run(cuts)
    parts, extra = [], None
    for findings in thread_map(run, shares):
        parts.append(findings[:3])
        extra = _sum([extra, findings.extra])
    scores, forward, backward = map(np.concatenate, zip(*parts, strict=True))
    return Findings(scores, forward, backward, extra)


def _run(data: Data, sequences: Ints, joiner: Joiner) -> tuple[Floats, Any]:
    """Score the `sequences` by the joiner's main pass, and add up its extras."""
    scores, extras = np.zeros(len(data)), []
    for cuts in cutting.cut(joiner.chain, data.offsets, sequences):
        if cuts.entries is None:
            findings = joiner.main(cuts)
            if len(cuts) == len(data):
                return findings.scores, findings.extra
            scores[cuts.sequences] = findings.scores
        else:
            findings = joiner.run(cuts)
            totals = np.add.reduceat(findings.scores, cuts.opens.nonzero()[0])
            scores[cuts.sequences[cuts.opens]] = totals
        extras.append(findings.extra)
    return scores, _sum(extras)


def _filled(data: Data) -> Ints:
    """The sequences that are not empty."""
    filled = data.offsets[1:] > data.offsets[:-1]
    return np.arange(len(filled)) if filled.all() else filled.nonzero()[0]


def _is_small(job: Job) -> bool:
    return len(job.data.values) * (job.chain.arc_count + 12 * job.chain.width) <= _SMALL_JOB


def _sweep(passes: Passes, sequences: Ints, leak: float = 0.0) -> tuple[Floats, Any]:
    run = partial(_spread, passes, partial(passes.sweep, leak=leak))
    return _run(passes.data, sequences, Joiner(passes.chain, run, run, None, passes.lanes))


def _exactly(job: Job, run: Callable[[Passes, Ints], tuple[Floats, Any]]) -> tuple[Floats, Any]:
    """Apply `run` in the lanes where they get it right, and in log space elsewhere."""
    sequences = _filled(job.data)
    if not len(sequences):
        return np.zeros(len(job.data)), None
    if _is_small(job):
        return run(Passes(*job, lanes=False), sequences)

    fast, trusted = Passes(*job, lanes=True), sequences
    upper = None if job.chain.mixes_freely else _sweep(fast, sequences, _LEAK)[0]
    while True:
        scores, extra = run(fast, trusted) if len(trusted) else (np.zeros(len(job.data)), None)
        lower = scores[trusted]
        slack = 1e-12 + 1e-14 * abs(lower) if upper is not None else 0.0
        sound = np.isfinite(lower) if upper is None else upper[trusted] <= lower + slack
        if sound.all():
            break
        trusted = trusted[sound]
        if run is _sweep:  # with no extra to spoil, the sound scores stand
            break
    if len(trusted) < len(sequences):
        rest = np.setdiff1d(sequences, trusted, assume_unique=True)
        redone, more = run(Passes(*job, lanes=False), rest)
        scores[rest], extra = redone[rest], _sum([extra, more])
    return scores, extra


def _refuse_impossible(job: Job, scores: Floats) -> None:
    if len(scores) and scores.min() == -np.inf:
        raise tables.impossible(job, int(scores.argmin()))


def with_empty_ones(job: Job, scores: Floats) -> Floats:
    if job.chain.has_end:  # such a model emits at least once before it ends
        scores[job.data.offsets[1:] == job.data.offsets[:-1]] = -np.inf
    return scores


def score(job: Job) -> Floats:
    """The log-likelihood of each sequence."""
    return with_empty_ones(job, _exactly(job, _sweep)[0])


def decode(job: Job) -> tuple[Ints, Floats]:
    """The best state at each position, and the log-probability of each sequence's best path."""
    path, scores = np.empty(len(job.data.values), np.int32), np.zeros(len(job.data))
    if len(path):
        passes = Passes(*job, lanes=not _is_small(job))
        main = partial(_spread, passes, partial(passes.viterbi, result=path), effort=2)
        ahead = partial(_spread, passes, partial(passes.viterbi, trace=False))
        behind = partial(_spread, passes, passes.viterbi, effort=2)
        joiner = Joiner(job.chain, main, ahead, behind, passes.lanes, best=True)
        scores, _ = _run(job.data, _filled(job.data), joiner)
    _refuse_impossible(job, scores)
    return path, with_empty_ones(job, scores)


def smooth(
    job: Job, use: Callable[[Smoothed], Any], *, by_row: bool = False, arcs: bool = False
) -> tuple[Floats, Any]:
    """Each sequence's log-likelihood, and the sum of what `use` makes of each task's posteriors.

    `use` may see a position more than once. Its last sight is the right one, and the one added.
    """

    def run(passes: Passes, sequences: Ints) -> tuple[Floats, Any]:
        layout = job.chain.tiles if passes.lanes else job.chain.arcs

        def task(cuts: Cuts) -> Findings:
            findings = passes.smooth(cuts, by_row=by_row, arcs=arcs)
            if findings.extra is None:
                return findings
            smoothed = findings.extra
            if arcs:
                matrix = job.chain.as_matrix(layout, smoothed.transitions)
                smoothed = smoothed._replace(transitions=matrix)
            return findings._replace(extra=use(smoothed))

        rows = job.source.fixed_rows * by_row + job.chain.width * arcs
        main = partial(_spread, passes, task, effort=4, rows=rows)
        ahead = partial(_spread, passes, passes.sweep)
        behind = partial(
            _spread, passes, partial(passes.smooth, by_row=by_row), effort=3, rows=rows
        )
        return _run(job.data, sequences, Joiner(job.chain, main, ahead, behind, passes.lanes))

    scores, total = _exactly(job, run)
    _refuse_impossible(job, scores)
    return scores, total


def posteriors(job: Job) -> Floats:
    """The probability of each state at each position."""
    result = np.empty((len(job.data.values), job.chain.states))
    smooth(job, lambda smoothed: put(result, smoothed.spans, smoothed.states))
    return result


def likeliest_states(job: Job) -> Ints:
    """The state with the highest posterior at each position."""
    result = np.empty(len(job.data.values), np.int32)
    smooth(job, lambda smoothed: put(result, smoothed.spans, smoothed.states.argmax(axis=1)))
    return result
