"""The forward algorithm: the likelihood of each sequence, and the states as seen from the past."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Bools, Floats, log
from trellium.data.batch import error_at
from trellium.inference import banded, costs
from trellium.inference.arguments import Emits, Matrix
from trellium.inference.backends import PLAIN, lane_kernels
from trellium.inference.calls import Call, Kernels, Result
from trellium.inference.chunking import longest_whole, solve
from trellium.inference.chunks import Chunks
from trellium.inference.lattice import Lattice, lattice_of_arrays
from trellium.inference.many_sequences import fill_scores
from trellium.inference.underflow import (
    LEAK,
    Rescaled,
    bounds_agree,
    check_whole_sequences,
    solve_exactly,
    total,
)
from trellium.kernels.hmm.paths import running_sums

_ALL_DIGITS = 1e-130  # a share above this was no product that came near to underflow


class ForwardResult:
    """What `forward` finds. Its tables are worked out from the same arrays on first use."""

    def __init__(self, lattice: Lattice, scores: Floats) -> None:
        self._lattice = lattice
        self.scores = scores
        """For each sequence, the log of the summed weight of all its paths; -inf if none."""

    @functools.cached_property
    def filtered(self) -> Floats:
        """T x K: P(the state at t | the observations up to t), which is 0 for a silent one."""
        return filtered(self._lattice)

    @functools.cached_property
    def log_alpha(self) -> Floats:
        """T x K: log P(the observations up to t, the state at t, or just after t if silent)."""
        return log_alpha(self._lattice)

    def __repr__(self) -> str:
        return f"ForwardResult(scores={self.scores!r})"


def forward(
    start: ArrayLike,
    transitions: Matrix,
    log_emissions: ArrayLike,
    lengths: Iterable[int] | None = None,
    end: ArrayLike | None = None,
    emits: Emits = None,
) -> ForwardResult:
    """Sum over all paths of K states through T steps. The weights need not sum to 1.

    start: K weights for the first state.
    transitions: K x K weights, from row to column, as an array or a sparse matrix of SciPy's; or
        T x K x K, whose entry t leads into step t, and is not used at a sequence's first step.
    log_emissions: T x C natural logarithms, which may be -inf. C is K, unless `emits` is given.
    lengths: how the T steps divide into sequences. By default they are one.
    end: K weights for the last state. Without them, a path stops at its last observation.
    emits: for each state, the column of `log_emissions` that it reads, or None if it is silent.

    >>> forward([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], np.log([[1, 0.5], [1, 0.5]])).scores.round(3)
    array([-0.49])
    """
    lattice, log_factor = lattice_of_arrays(start, transitions, log_emissions, lengths, end, emits)
    return ForwardResult(lattice, log_likelihoods(lattice) + log_factor)


class Forward(Rescaled):
    """The forward pass. A `leak` makes the lanes' score an upper bound."""

    kernel = "forward"

    def __init__(self, lattice: Lattice, leak: float = 0.0) -> None:
        super().__init__(lattice)
        self._leak = leak

    def send_forward(self, kernels: Kernels, chunks: Chunks) -> Result:
        call = Call(self.lattice, kernels, chunks)
        banded.forward(kernels, call, self._leak)
        if not self._leak:
            check_whole_sequences(kernels, call)
        return call.result()

    run = send_forward

    def within_bounds(self, scores: Floats) -> Bools:
        sequences = self.lattice.sequences
        sound = np.isfinite(scores)
        limit = longest_whole(self, lane_kernels(), sequences)
        if sequences.longest > limit:  # the others have been checked already
            cut = sequences.lengths > limit
            upper = solve(Forward(self.lattice, LEAK), lane_kernels(), sequences[cut]).scores
            sound[cut] = bounds_agree(scores[cut], upper)
        return sound


@functools.singledispatch
def log_likelihoods(lattice: Lattice) -> Floats:
    """The log-likelihood of each sequence, under one model."""
    algorithm = Forward(lattice)
    if lattice.graph.topology is None or len(lattice.sequences) < 2:
        return algorithm.every_score(solve_exactly(algorithm).scores)
    scores = np.empty((len(lattice.sequences), 1))
    left = ~fill_scores(lattice, scores)
    if left.any():
        scores[left] = solve(algorithm, PLAIN, lattice.sequences[left]).scores
    return algorithm.every_score(scores)


class _Tables(Forward):
    """Keeps Rabiner's scaled alpha, or its `logs`, and the logarithms of its scales."""

    effort = 2.0

    def __init__(self, lattice: Lattice, logs: bool, leak: float = 0.0) -> None:
        super().__init__(lattice, leak)
        self._logs = logs
        lattice.check_room_for_table()
        self.table = np.empty((lattice.offsets[-1], lattice.graph.states))
        self.log_scales = np.empty(len(self.table))

    def run(self, kernels: Kernels, chunks: Chunks) -> Result:
        positions = chunks.layout()[0]
        table = self.table[positions]
        scales = self.log_scales[positions]
        call = Call(self.lattice, kernels, chunks, table[:, None], scales)
        kernels.forward(call, self._leak)
        if kernels.logs:
            table = table if self._logs else np.exp(table)
        else:
            scales = log(scales)
            if self._logs:
                call.output.scores[self._lost_digits(call, table)] = np.nan
                table = log(table)
        self.table[positions] = table
        self.log_scales[positions] = scales if call.tops is None else scales + call.tops[0]
        return call.result()

    def _lost_digits(self, call: Call, table: Floats) -> Bools:
        """The chunks in which a state's share is too small to take the logarithm of."""
        if table.min() > _ALL_DIGITS:
            return np.zeros(len(call.chunks), np.bool_)
        can_emit = self.lattice.likelihoods.log_densities(call.positions) > -np.inf
        tiny = (table <= _ALL_DIGITS) & can_emit
        firsts = call.chunk_arrays.firsts
        opening = firsts[call.chunks.opens == 1] if len(call.chunks.opens) else firsts
        tiny[opening] &= self.lattice.graph.start[0] > 0
        return np.logical_or.reduceat(tiny.any(axis=1), firsts)

    def within_bounds(self, scores: Floats) -> Bools:
        if self._logs:  # no state was lost, or the score is NaN already
            return np.isfinite(scores)
        # A lost state may lead for a while and then die out, so every step must agree.
        upper = _Tables(self.lattice, False, LEAK)
        sequences = self.lattice.sequences
        solve(upper, lane_kernels(), sequences)
        with np.errstate(invalid="ignore"):
            agree = upper.log_scales <= self.log_scales + 1e-11 + 1e-14 * abs(self.log_scales)
        return np.logical_and.reduceat(agree, sequences.firsts)[:, None] & np.isfinite(scores)


@functools.singledispatch
def filtered(lattice: Lattice) -> Floats:
    """P(the state at t | the observations up to t)."""
    tables = _Tables(lattice, logs=False)
    solve_exactly(tables)
    refuse_dead_end(lattice, 0, tables.log_scales)
    if lattice.graph.topology is not None:
        tables.table[:, lattice.graph.topology.silent] = 0.0
    return tables.table


def scaled_log_alpha(lattice: Lattice) -> tuple[Floats, Floats]:
    """The forward table less a number for each position, and those numbers."""
    tables = _Tables(lattice, logs=True)
    solve_exactly(tables)
    running_sums.sized(len(tables.table))(tables.log_scales, lattice.offsets.astype(np.int64))
    return tables.table, tables.log_scales


@functools.singledispatch
def log_alpha(lattice: Lattice) -> Floats:
    """log P(the observations up to t, the state at t)."""
    table, shifts = scaled_log_alpha(lattice)
    table += shifts[:, None]
    return table


class Stretch(NamedTuple):
    """The forward pass over some positions of one sequence, from the `first`."""

    first: int
    log_scales: Floats  # for each position, log P(its observation | those before)
    log_state: Floats  # log P(the state at the last position | the observations so far)


def stretches(lattice: Lattice, sequence: Chunks, entry: Floats | None = None) -> Iterator[Stretch]:
    """Go through one sequence exactly and in constant memory, on from an `entry` if given."""
    graph = lattice.graph
    step = max(1, costs.TASK_CELLS // graph.cells)
    begin = sequence.firsts.item()
    end = begin + sequence.total
    for first in range(begin, end, step):
        length = min(step, end - first)
        chunk = Chunks(np.array([first]), np.array([length]))
        entries = graph.log_start if entry is None else entry[None]
        chunk.with_boundaries(np.array([entry is None]), np.array([False]), entries, entries)
        call = Call(lattice, PLAIN, chunk, scales=np.empty(length))
        PLAIN.forward(call, 0.0)
        entry = call.output.forward[0]
        scales = call.output.scales
        yield Stretch(first, scales if call.tops is None else scales + call.tops[0], entry)


def refuse_impossible(lattice: Lattice, scores: Floats) -> None:
    """If a sequence has no path, raise the error that says where they run out."""
    if total(scores) != -np.inf:
        return
    which = int(scores.argmin())
    sequence = lattice.sequences[which : which + 1]
    for stretch in stretches(lattice, sequence):
        refuse_dead_end(lattice, stretch.first, stretch.log_scales)
    cause = "impossible under this model: no state that can be reached here can end a sequence"
    raise error_at(lattice.offsets, sequence.firsts.item() + sequence.total - 1, cause)


def refuse_dead_end(lattice: Lattice, first: int, log_scales: Floats) -> None:
    """If the paths run out in a stretch from position `first`, raise the error that says where."""
    if len(log_scales) and log_scales[log_scales.argmin()] == -np.inf:  # quicker than `min`
        cause = f"no state that can be reached here {lattice.likelihoods.requirement}"
        position = first + int(log_scales.argmin())
        raise error_at(lattice.offsets, position, f"impossible under this model: {cause}")
