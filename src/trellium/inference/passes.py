"""One task's pass through a kernel: its arrays are prepared, and its results read back."""

import math
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints, for_kernel
from trellium.inference.chain import Chain, log
from trellium.inference.cutting import Cuts
from trellium.inference.evidence import Data, Source, own_rows, put
from trellium.kernels.hmm import logspace
from trellium.kernels.hmm.layout import Outcome, Pieces, Tallies

if TYPE_CHECKING:
    from trellium.kernels.hmm.lanes import Workspace

_NO_PATH = np.empty(0, np.int32)
_this_thread = threading.local()

# glibc keeps freed blocks for reuse only up to the largest that it has seen. Showing it this one,
# which is never touched, spares each task the page faults of fresh tables: half of its time.
np.empty(30 << 20, np.uint8)


def _workspace(width: int, forward_steps: int, backward_steps: int) -> "Workspace":
    """This thread's memory for the lanes. It is kept, since new pages cost more than small jobs."""
    from trellium.kernels.hmm.lanes import ID_ROWS, SPARE_STEPS, Workspace
    from trellium.kernels.hmm.simd import LANES

    # One more row keeps the steps from all falling in the same sets of the cache.
    shape = (forward_steps + backward_steps + SPARE_STEPS, width + 1, LANES)
    size = math.prod(shape)
    memory = getattr(_this_thread, "memory", None)
    if memory is None or len(memory) < size:
        memory = np.empty(size + 8)
        memory = memory[-memory.ctypes.data % 64 // 8 :]  # whole vectors within cache lines
        if memory.nbytes < 2**27:
            _this_thread.memory = memory
    steps = memory[:size].reshape(shape)
    alpha, beta = steps[:forward_steps], steps[forward_steps:-SPARE_STEPS]
    return Workspace(alpha, beta, steps[-SPARE_STEPS:], np.empty((ID_ROWS, LANES), np.int64))


class Findings(NamedTuple):
    """A score for each piece, the messages that they send, and whatever else was asked for."""

    scores: Floats
    forward: Floats
    backward: Floats
    extra: Any = None


class Smoothed(NamedTuple):
    values: Array
    spans: list[slice]
    states: Floats  # posteriors, added up by position or by the source's fixed rows
    edges: Floats  # 2 x K
    transitions: Floats | None


@dataclass(frozen=True)
class Passes:
    """The kernels for one job, either in the vector `lanes` or in log space."""

    chain: Chain
    source: Source
    data: Data
    lanes: bool

    def _prepare(self, cuts: Cuts, logs: bool) -> tuple[Pieces, Outcome, Array, list[slice], Any]:
        spans, firsts = cuts.layout()
        values, (table, rows, log_scales) = self.data.observe(self.source, spans, logs)
        if cuts.entries is None or cuts.exits is None:
            edges = self.chain.log_edges if logs else self.chain.edges
            entries, exits, messages = edges[:1], edges[1:], np.empty((2, 0, self.chain.width))
        else:
            entries, exits = (m if logs else np.exp(m) for m in (cuts.entries, cuts.exits))
            messages = np.zeros((2, *entries.shape))
        order = _longest_first(cuts.lengths)
        pieces = Pieces(
            table, rows, firsts, cuts.lengths, cuts.opens, cuts.linked, entries, exits, order
        )
        outcome = Outcome(np.empty(len(firsts)), messages[0], messages[1])
        scales = 0.0 if log_scales is None else np.add.reduceat(log_scales, firsts)
        return pieces, outcome, values, spans, scales

    def _steps(self, pieces: Pieces) -> int:
        return len(pieces.rows) * (self.chain.arc_count + 10 * self.chain.width)

    def sweep(self, cuts: Cuts, leak: float = 0.0) -> Findings:
        """The forward algorithm."""
        chain = self.chain
        pieces, outcome, _, _, scales = self._prepare(cuts, not self.lanes)
        if self.lanes:
            from trellium.kernels.hmm import scaled

            scaled.sweep(chain.tiles, pieces, _workspace(chain.width, 2, 0), leak, outcome)
        else:
            logspace.sweep.sized(self._steps(pieces))(chain.arcs, pieces, False, outcome, _NO_PATH)
        return _findings(outcome, scales, not self.lanes)

    def viterbi(self, cuts: Cuts, result: Ints | None = None, *, trace: bool = True) -> Findings:
        """The Viterbi algorithm. Paths go to their positions in `result`."""
        chain = self.chain
        pieces, outcome, _, spans, scales = self._prepare(cuts, True)
        in_place = result is not None and len(spans) == 1
        path = np.empty(len(pieces.rows) * trace, np.int32)
        if in_place and result is not None:
            path = result[spans[0]]
        if self.lanes:
            from trellium.kernels.hmm.viterbi import viterbi

            space = _workspace(chain.width, _most_steps(pieces), 0)
            viterbi(chain.log_tiles, chain.arrivals, pieces, space, outcome, path)
        else:
            logspace.sweep.sized(self._steps(pieces))(chain.arcs, pieces, True, outcome, path)
        if result is not None and not in_place:
            put(result, spans, path)
        if trace and len(outcome.backward):  # the piece before must lead to this one's first state
            outcome.backward[:] = -np.inf
            outcome.backward[np.arange(len(cuts)), path[pieces.firsts]] = 0.0
        return _findings(outcome, scales, True)

    def smooth(self, cuts: Cuts, *, by_row: bool = False, arcs: bool = False) -> Findings:
        """The forward-backward algorithm. Its `extra` is a `Smoothed`."""
        chain, weights = self.chain, self.data.weights
        pieces, outcome, values, spans, scales = self._prepare(cuts, not self.lanes)
        by_row = by_row and self.source.fixed_rows > 0
        layout = chain.tiles if self.lanes else chain.arcs
        tallies = Tallies(
            np.ones(len(cuts)) if weights is None else weights[cuts.sequences],
            for_kernel(values, np.int64) if by_row else own_rows(len(values)),
            np.zeros((self.source.fixed_rows if by_row else len(values) + 1, chain.width)),
            np.zeros((3, chain.width)),
            np.zeros((len(layout.weights) * arcs, layout.weights.shape[1] if self.lanes else 1)),
        )
        if self.lanes:
            from trellium.kernels.hmm import scaled

            steps = _most_steps(pieces)
            space = _workspace(chain.width, steps, steps)
            scaled.smooth(layout, chain.reverse_tiles, pieces, space, outcome, tallies)
        else:
            smooth = logspace.smooth.sized(3 * self._steps(pieces))
            smooth(layout, chain.reverse_arcs, pieces, outcome, tallies)
        findings = _findings(outcome, scales, not self.lanes)
        if not np.isfinite(findings.scores).all():
            return findings  # the tallies are of no use
        moves = (tallies.arcs * layout.weights if self.lanes else tallies.arcs) if arcs else None
        states, edges = tallies.states[:-1, : chain.states], tallies.edges[:2, : chain.states]
        return findings._replace(extra=Smoothed(values, spans, states, edges, moves))


def _longest_first(lengths: Ints) -> Ints:
    if (lengths[1:] <= lengths[:-1]).all():
        return np.arange(len(lengths))
    return (-lengths).astype(np.int16).argsort(kind="stable")  # a radix sort, for so small a type


def _most_steps(pieces: Pieces) -> int:
    return int(pieces.lengths[pieces.order[0]]) + 1


def _findings(outcome: Outcome, log_scales: Any, logs: bool) -> Findings:
    """Messages become logarithms with a maximum of 0, or all -inf where there is none."""
    scores, forward, backward = outcome
    return Findings(scores + log_scales, _levelled(forward, logs), _levelled(backward, logs))


def _levelled(messages: Floats, logs: bool) -> Floats:
    if not len(messages):
        return messages
    messages = messages if logs else log(messages)
    top = messages.max(axis=1, keepdims=True)
    if not np.isfinite(top.sum()):
        unusable = ~np.isfinite(top[:, 0])
        messages[unusable], top[unusable] = -np.inf, 0.0
    return np.asarray(messages - top)
