"""Running an algorithm on all lanes and threads, with the result of running it straight through.

Short sequences are just shared out. A long one is cut into parts, each of which needs a message
from its neighbours. Most chains soon forget their past, so a short run-up guesses these. Each guess
is then compared with what the neighbour really sends, and a part that was given a wrong one runs
again. If the chain does not forget, the parts run in turn.

Only the messages are kept, so they are also the checkpoints that bound the trellis's memory. No cut
depends on the number of threads, so no result does either.
"""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.inference import costs
from trellium.inference.backends import PLAIN
from trellium.inference.calls import Kernels, Result
from trellium.inference.chunks import Chunks
from trellium.inference.counts import added
from trellium.inference.graph import Graph
from trellium.inference.lattice import Lattice
from trellium.threads import thread_map

# From the sender of a message to its receiver
_ONWARD = 1
_BACK = -1
_TOLERANCE = 1e-11
_LEAST_COMPARED = -690.0  # logarithm in a message; below it, the guard against underflow decides
_TRIALS = 5  # at so many points of a sequence, to find how long the chain remembers
_FIRST_TRIAL = 64
_RARE_CASES_TELL = 1 << 22  # positions, among which best paths often merge later than in a trial
_FRONTS = 64  # of wrong messages that are put right at a time


class Algorithm(ABC):
    """One pass over a lattice.

    Its methods may be given the same chunk twice, so they only return sums and overwrite tables.
    """

    kernel: str  # the name of the one that it runs
    effort = 1.0  # its time, in forward passes
    sends_back = False  # whether a chunk needs its exit as well as its entry
    count_cells = 0  # in the counts that each task returns, if it does
    on_logs = False  # whether it works on logarithms with any kernels
    steps_per_row = 1  # of its trellis, where it keeps only some

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice

    @abstractmethod
    def run(self, kernels: Kernels, chunks: Chunks) -> Result: ...

    @abstractmethod
    def send_forward(self, kernels: Kernels, chunks: Chunks) -> Result:
        """The quickest way to the chunks' forward messages."""

    def send_back(self, kernels: Kernels, chunks: Chunks) -> Result:
        """Likewise to their backward messages, if the algorithm `sends_back`."""
        raise NotImplementedError

    def run_empty(self) -> Result:
        """Run on a sequence of no observations, whose paths have silent states alone."""
        return self.run(PLAIN, Chunks(np.zeros(1, np.int64), np.zeros(1, np.int64)))

    def every_score(self, scores: Floats) -> Floats:
        """One model's score for every sequence, from the `scores` of those that are not empty."""
        graph, _, offsets, _, _ = self.lattice
        if len(scores) == len(offsets) - 1:
            return scores[:, 0]
        empty = -np.inf if graph.has_end else 0.0
        if graph.can_end_silently:
            empty = self.run_empty().scores.item()
        every = np.full(len(offsets) - 1, empty)
        every[np.diff(offsets) > 0] = scores[:, 0]
        return every


def solve(algorithm: Algorithm, kernels: Kernels, sequences: Chunks) -> Result:
    """The scores of whole sequences, and the sum of their counts."""
    if is_one_call(algorithm, kernels, sequences):
        return algorithm.run(kernels, sequences)
    job = _Job(algorithm, kernels)
    limit = longest_whole(algorithm, kernels, sequences)
    if sequences.longest <= limit:
        return job.run(sequences)
    long = sequences.lengths > limit
    result = job.run_long(sequences[long])
    if long.all():
        return result
    short = job.run(sequences[~long])
    scores = np.empty((len(long), 1))
    scores[long] = result.scores
    scores[~long] = short.scores
    return Result(scores, counts=added(result.counts, short.counts))


def is_one_call(algorithm: Algorithm, kernels: Kernels, sequences: Chunks) -> bool:
    """Whether the job is neither cut nor shared out."""
    if _is_brief(algorithm, sequences):
        return True
    return len(sequences) == 1 and sequences.longest <= longest_whole(algorithm, kernels, sequences)


def _is_brief(algorithm: Algorithm, sequences: Chunks) -> bool:
    """Whether the job would be over before it could have been shared out."""
    graph = algorithm.lattice.graph
    return sequences.total * graph.models * costs.alone(graph) * algorithm.effort < costs.JOINING


def longest_whole(algorithm: Algorithm, kernels: Kernels, sequences: Chunks) -> float:
    """The length above which a sequence is cut, lest lanes be idle or its trellis too large."""
    graph = algorithm.lattice.graph
    if graph.models > 1 or _is_brief(algorithm, sequences):  # models fill the lanes by themselves
        return np.inf
    if kernels is PLAIN:
        return _longest_plain(algorithm, sequences)
    saving = algorithm.effort * (costs.alone(graph) - costs.in_lanes(graph))
    worth_cutting = max(costs.JOINING * (1 + algorithm.sends_back) / saving, 8 * _FIRST_TRIAL)
    among_equals = min(sequences.total / (3.5 * costs.GROUP), costs.LONGEST_IN_A_GROUP)
    return min(max(worth_cutting, among_equals), _longest_chunk(graph))


def _longest_chunk(graph: Graph) -> int:
    # Varying steps have their weights, their counts and copies of both, where others have alpha.
    return max(1, costs.CHUNK_CELLS // (graph.states if graph.varying is None else 8 * graph.cells))


def _longest_plain(algorithm: Algorithm, sequences: Chunks) -> int:
    # In parts shorter than the square root, the messages would take more room than the trellis.
    in_memory = _longest_chunk(algorithm.lattice.graph) * algorithm.steps_per_row
    return max(in_memory, math.isqrt(sequences.longest))


class _Job:
    """An algorithm on one set of kernels, and the ways of sharing its chunks out."""

    def __init__(self, algorithm: Algorithm, kernels: Kernels) -> None:
        self._algorithm = algorithm
        self._kernels = kernels
        self._graph = algorithm.lattice.graph

    # Threads

    def run(self, chunks: Chunks) -> Result:
        algorithm = self._algorithm
        return self._on_threads(algorithm.run, chunks, algorithm.effort, algorithm.count_cells)

    def _send(self, chunks: Chunks, direction: int) -> Floats:
        if direction == _ONWARD:
            return self._on_threads(self._algorithm.send_forward, chunks, 1, 0).forward
        return self._on_threads(self._algorithm.send_back, chunks, 2, 0).backward

    def _on_threads(
        self, run: Callable[[Kernels, Chunks], Result], chunks: Chunks, effort: float, cells: int
    ) -> Result:
        tasks = deque(self._tasks(chunks, effort, cells))
        if len(tasks) == 1:
            return run(self._kernels, chunks)
        waiting = (tasks.popleft() for _ in range(len(tasks)))  # each frees its positions when done
        return _joined(thread_map(lambda task: run(self._kernels, task), waiting))

    def _tasks(self, chunks: Chunks, effort: float, count_cells: int) -> list[Chunks]:
        graph = self._graph
        looks_up = graph.varying is None and self._algorithm.lattice.likelihoods.table_rows
        cells = chunks.total * graph.models * graph.cells
        kernel_time = self._kernels.cost(graph, chunks)
        time = effort * kernel_time + (0 if looks_up else costs.DENSITY * cells)
        overhead = costs.TASK * (1 if looks_up else 2) + costs.COUNT_CELL * count_cells
        # The square root balances the tasks' overhead against the wait for the last of them.
        count = int(0.7 * (time / overhead) ** 0.5)
        if time > 3 * overhead + 4 * costs.TASK:  # a second thread pays for itself sooner
            count = max(count, 2)
        for_memory = cells // costs.TASK_CELLS
        if looks_up:  # only the symbols take room, and counts must not cost more than the work
            for_memory = min(for_memory, max(chunks.total >> 20, int(time / overhead / 50)))
        count = max(count, for_memory)
        if count < 2 or len(chunks) < 2:
            return [chunks]
        in_groups = kernel_time < chunks.total * graph.models * costs.alone(graph)
        group = max(1, costs.GROUP // graph.models) if in_groups else 1
        return chunks.shared_out(count + count % 2, group)

    # Long sequences

    def run_long(self, sequences: Chunks) -> Result:
        """Choose the length of the parts, and whether they run side by side or in turn."""
        graph = self._graph
        if self._kernels is PLAIN:
            length = _longest_plain(self._algorithm, sequences)
            # The messages of a large graph take much room, so only a few sequences go at a time.
            count = sequences.total // length * graph.states // costs.MESSAGE_CELLS
            tasks = sequences.shared_out(count)
            return _joined(thread_map(lambda task: self._in_parts(task, length, None), tasks))
        longest = _longest_chunk(graph)
        in_a_group = min(longest, costs.LONGEST_IN_A_GROUP)
        steps = self._memory(sequences, in_a_group // 2)
        if steps is None:
            return self._in_parts(sequences, longest if len(sequences) < 10 else in_a_group, None)
        if self._algorithm.on_logs and sequences.total > _RARE_CASES_TELL:
            steps *= 2
        # Enough parts to fill two threads' lanes, and then two more each time.
        at_a_time = 2 * costs.GROUP
        most = max(min(in_a_group // 2, costs.LONG_PART), 2 * steps)
        run_ups = steps * (1 + self._algorithm.sends_back)
        usual = min(max(costs.PART_LENGTH, 32 * run_ups), most)
        groups = max(sequences.total / usual, 2 * len(sequences)) / at_a_time
        # Each sequence may round its number of parts up.
        count = at_a_time * math.ceil(groups) - len(sequences) + 1
        length = max(math.ceil(sequences.total / count), 2 * steps)
        return self._in_parts(sequences, min(length, in_a_group), steps)

    def _in_parts(self, sequences: Chunks, length: int, run_up: int | None) -> Result:
        """Side by side, after a `run_up` of so many steps; or in turn, if none would do."""
        parts = sequences.split(length, self._graph.log_start, self._graph.log_end)
        result = self._in_turn(parts) if run_up is None else self._side_by_side(parts, run_up)
        scores = np.add.reduceat(result.scores, parts.opens.nonzero()[0])
        return Result(scores, counts=result.counts)

    def _memory(self, sequences: Chunks, most: int) -> int | None:
        """A run-up that is safely longer than the chain remembers, judging by a few trials."""
        if not (self._graph.mixes_freely or np.tril(self._graph.transitions[-1], -1).any()):
            return None  # a chain that never moves back
        first = sequences.firsts[sequences.lengths.argmax()]
        length = sequences.longest
        ends = first + length * np.arange(1, _TRIALS + 1) // _TRIALS
        most = min(most, length // _TRIALS, max(sequences.total // 48, _FIRST_TRIAL))
        steps = min(_FIRST_TRIAL, most)
        while steps >= 4:
            lengths = np.array([steps // 4, steps // 2, steps]).repeat(_TRIALS)
            windows = self._windows(np.tile(ends, 3) - lengths, lengths)
            messages = self._send(windows, _ONWARD)
            differ = self._differ(messages[:-_TRIALS], messages[_TRIALS:])
            if not differ[_TRIALS:].any():
                return steps if differ[:_TRIALS].any() else steps // 2
            steps = min(4 * steps, most) if 2 * steps <= most else 0
        return None

    def _windows(self, firsts: Ints, lengths: Ints) -> Chunks:
        """Chunks that know nothing of what lies either side."""
        inside = np.zeros(len(firsts), np.bool_)
        entries, exits = np.zeros((2, len(firsts), self._graph.states))
        return Chunks(firsts, lengths).with_boundaries(inside, inside, entries, exits)

    def _side_by_side(self, parts: Chunks, steps: int) -> Result:
        """Guess each message by a run-up of so many `steps`, run, and mend the wrong guesses."""
        directions = [_ONWARD, _BACK] if self._algorithm.sends_back else [_ONWARD]
        before = np.flatnonzero(parts.closes == 0)  # each part that has a cut after it
        if not len(before):
            return self.run(parts)
        cuts = parts.firsts[before + 1]
        lengths = np.minimum(parts.lengths[before], steps)
        parts.entries[before + 1] = self._send(self._windows(cuts - lengths, lengths), _ONWARD)
        if _BACK in directions:
            windows = self._windows(cuts, np.minimum(parts.lengths[before + 1], steps))
            windows.entries = parts.entries[before + 1]
            parts.exits[before] = self._send(windows, _BACK)

        result = self.run(parts)
        spoiled = False
        for direction in directions:
            sent = result.forward if direction == _ONWARD else result.backward
            affected = self._correct(parts, direction, sent)
            if len(affected):
                again = self.run(parts[affected])
                result.scores[affected] = again.scores
                result.backward[affected] = again.backward
                spoiled = self._algorithm.count_cells > 0  # a sum cannot be mended in part
        return self.run(parts) if spoiled else result

    def _correct(self, parts: Chunks, direction: int, sent: Floats) -> Ints:
        """Replace each message that differs from the one `sent`; return the parts affected."""
        given = parts.entries if direction == _ONWARD else parts.exits
        sends = (parts.closes if direction == _ONWARD else parts.opens) == 0
        wrong = np.zeros(len(parts), np.bool_)  # by sender
        affected = np.zeros(len(parts), np.bool_)  # by receiver
        senders = sends.nonzero()[0]
        wrong[senders] = self._differ(given[senders + direction], sent[senders])
        # First all at once, in case the run-up was just too short; then from the earliest faults.
        senders = wrong.nonzero()[0]
        while len(senders):
            receivers = senders + direction
            given[receivers] = sent[senders]
            wrong[senders] = False
            affected[receivers] = True
            receivers = receivers[sends[receivers]]
            if len(receivers):
                sent[receivers] = self._send(parts[receivers], direction)
                wrong[receivers] = self._differ(given[receivers + direction], sent[receivers])
            earliest = (wrong & ~np.roll(wrong, direction)).nonzero()[0]
            senders = earliest[:_FRONTS] if direction == _ONWARD else earliest[-_FRONTS:]
        return affected.nonzero()[0]

    def _differ(self, ours: Floats, theirs: Floats) -> Bools:
        """For each pair of messages, whether they differ by more than rounding."""
        if not self._algorithm.on_logs:
            ours = np.maximum(ours, _LEAST_COMPARED)
            theirs = np.maximum(theirs, _LEAST_COMPARED)
        slack = _TOLERANCE - 1e-12 * np.maximum(ours, -1e300)
        return np.asarray(((ours < theirs - slack) | (theirs < ours - slack)).any(axis=1))

    def _in_turn(self, parts: Chunks) -> Result:
        """Each sequence's first part, then its second, and so on; and back again if need be."""
        scores = np.empty((len(parts), 1))
        counts = None
        there_and_back = self._algorithm.sends_back
        current = parts.opens.nonzero()[0]
        while len(current):
            going_on = parts.closes[current] == 0
            senders = current[going_on]
            if not there_and_back:
                result = self.run(parts[current])
                scores[current] = result.scores
                parts.entries[senders + 1] = result.forward[going_on]
            elif len(senders):
                parts.entries[senders + 1] = self._send(parts[senders], _ONWARD)
            current = senders + 1
        current = parts.closes.nonzero()[0] if there_and_back else current
        exits = parts.exits[current]
        while len(current):
            chunks = parts[current]
            chunks.exits = exits
            result = self.run(chunks)
            scores[current] = result.scores
            counts = added(counts, result.counts)
            going_on = chunks.opens == 0
            current = current[going_on] - 1
            exits = result.backward[going_on]
        return Result(scores, counts=counts)


def _joined(results: Iterable[Result]) -> Result:
    """One result from those of tasks in order, whose counts are added as they come."""
    parts = []
    counts = None
    for result in results:
        parts.append(result[:3])
        counts = added(counts, result.counts)
    scores, forward, backward = map(np.concatenate, zip(*parts, strict=True))
    return Result(scores, forward, backward, counts)
