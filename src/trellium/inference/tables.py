"""Whole trellis tables, in log space, for those who want to see more than a result."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, for_kernel
from trellium.errors import SequenceError
from trellium.inference.evidence import Data, Job
from trellium.kernels.hmm import logspace
from trellium.threads import thread_map

_STEPS_PER_CALL = 4_000_000


class Stretch(NamedTuple):
    """Some positions of a walk. Adding `shifts` to `predicted` gives its true logarithms."""

    span: slice
    predicted: Floats  # (T + 1) x K; each state together with all that came before
    evidence: Floats  # T x K
    shifts: Floats  # T + 1

    @property
    def current(self) -> Floats:
        return self.predicted[:-1] + self.evidence


def _step_cost(job: Job) -> int:
    return job.chain.arc_count + 10 * job.chain.states


def walk(
    job: Job, *, best: bool = False, reverse: bool = False, start: Floats | None = None
) -> Iterator[Stretch]:
    """The forward or Viterbi recurrence, in constant memory; or that of the `reverse` chain."""
    chain, source, data = job
    if start is None:
        start = (chain.log_end if reverse else chain.log_start)[: chain.states]
    arcs = chain.reverse_arcs if reverse else chain.arcs
    size = max(1, _STEPS_PER_CALL // _step_cost(job))
    carried, shift = start, 0.0
    for begin in range(0, len(data.values), size):
        span = slice(begin, min(begin + size, len(data.values)))
        evidence = for_kernel(data.log_likelihoods(source, [span]))
        predicted, shifts = np.empty((len(evidence) + 1, chain.states)), np.empty(len(evidence) + 1)
        predicted[0], shifts[0] = carried, shift
        predict = logspace.predict.sized(len(evidence) * _step_cost(job))
        predict(arcs, evidence, data.openings(span), start, best, predicted, shifts)
        carried, shift = predicted[-1], shifts[-1]
        yield Stretch(span, predicted, evidence, shifts)


def in_parts(job: Job) -> list[tuple[int, Job]]:
    """Jobs of whole sequences that suit one thread each, with the number of each one's first."""
    parts = job.data.parts(_STEPS_PER_CALL // _step_cost(job) // 2)
    return [(first, job._replace(data=data)) for first, data in parts]


def shifted_forward(job: Job, *, best: bool = False) -> tuple[Floats, Floats]:
    """The forward or Viterbi table (N x K), less a shift for each position (N)."""
    table, shifts = (
        np.empty((len(job.data.values), job.chain.states)),
        np.empty(len(job.data.values)),
    )
    for stretch in walk(job, best=best):
        table[stretch.span], shifts[stretch.span] = stretch.current, stretch.shifts[:-1]
    return table, shifts


def _joined(job: Job, tables: Iterator[Floats]) -> Floats:
    return np.concatenate([np.empty((0, job.chain.states)), *tables])


def forward(job: Job, *, best: bool = False) -> Floats:
    """log P(the observations up to t, the state at t), or the same for the `best` path there."""

    def fill(part: tuple[int, Job]) -> Floats:
        table, shifts = shifted_forward(part[1], best=best)
        return table + shifts[:, None]

    return _joined(job, thread_map(fill, in_parts(job)))


def filtered(job: Job) -> Floats:
    """The forward table, with each row normalised."""

    def fill(part: tuple[int, Job]) -> Floats:
        table, _ = shifted_forward(part[1])
        top = table.max(axis=1, keepdims=True)
        if (top == -np.inf).any():
            ends = part[1].data.offsets[1:]
            raise impossible(job, part[0] + int(ends.searchsorted(top.argmin(), "right")))
        weights = np.exp(table - top)
        shares: Floats = weights / weights.sum(axis=1, keepdims=True)
        return shares

    return _joined(job, thread_map(fill, in_parts(job)))


def backward(job: Job) -> Floats:
    """log P(the observations after t, and the end if the model has one | the state at t)."""

    def fill(part: tuple[int, Job]) -> Floats:
        data = part[1].data
        labels = None if data.label_rows is None else data.label_rows[::-1]
        mirror = Data(
            data.values[::-1], data.offsets[-1] - data.offsets[::-1], labels, data.allowed
        )
        stretches = walk(job._replace(data=mirror), reverse=True)
        return _joined(job, ((s.predicted + s.shifts[:, None])[:-1] for s in stretches))[::-1]

    return _joined(job, thread_map(fill, in_parts(job)))


def backward_scores(job: Job) -> Floats:
    """Each sequence's log-likelihood, from the first row of its backward table."""

    def score(part: tuple[int, Job]) -> Floats:
        chain, source, data = part[1]
        filled, scores = np.diff(data.offsets) > 0, np.zeros(len(data))
        beta = data.log_likelihoods(source, [slice(None)]) + backward(part[1])
        opening = chain.log_start[: chain.states] + beta[data.offsets[:-1][filled]]
        scores[filled] = np.logaddexp.reduce(opening, axis=1)
        return scores

    return np.concatenate([np.zeros(0), *thread_map(score, in_parts(job))])


def check_possible(job: Job, stretch: Stretch, sequence: int, before: int = 0) -> None:
    """Raise the error for the first position of `stretch` that no path reaches, if there is one."""
    dead = stretch.current.max(axis=1) == -np.inf
    if dead.any():
        step = int(dead.argmax())
        cause = "no state that can be reached here can emit this observation"
        if job.data.label_rows is not None:
            cause += " and fits the labels"
        position = before + stretch.span.start + step
        raise SequenceError(sequence, position, f"impossible under this model: {cause}")


def impossible(job: Job, sequence: int) -> SequenceError:
    """The error that says where a sequence of probability 0 runs out of paths."""
    alone = job._replace(data=job.data.part(sequence, sequence + 1))
    try:
        for stretch in walk(alone, best=True):
            check_possible(alone, stretch, sequence)
    except SequenceError as error:
        return error
    cause = "impossible under this model: no state that can be reached here can end a sequence"
    return SequenceError(sequence, len(alone.data.values) - 1, cause)
