"""Running the pieces of a long sequence side by side, with the result of running them in turn.

A piece needs a message from each neighbour. Most chains soon forget their past, so a short run-up
guesses these. Each guess is then compared with what the neighbour really hands over, and a piece
that was given a wrong one runs again. At worst the pieces end up running in turn.

Only the messages are kept, so they are also the checkpoints that bound the trellis's memory.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.inference import cutting
from trellium.inference.chain import Chain
from trellium.inference.cutting import Cuts
from trellium.inference.passes import Findings

Pass = Callable[[Cuts], Findings]

_FORWARD, _BACKWARD = 1, -1
_TOLERANCE = 1e-11
# Nanoseconds of work from which it pays to find out how long a run-up the chain needs.
_WORTH_A_TRIAL = 1_000_000
_MOST_STATES_TO_TRY = 16


def _given(cuts: Cuts, direction: int) -> tuple[Floats, Bools]:
    """The messages that the pieces were given, and which pieces send one."""
    assert cuts.entries is not None and cuts.exits is not None
    return (cuts.entries, cuts.linked) if direction == _FORWARD else (cuts.exits, ~cuts.opens)


def _message(findings: Findings, direction: int) -> Floats:
    return findings.forward if direction == _FORWARD else findings.backward


@dataclass(frozen=True)
class Joiner:
    """`main` is the pass that is wanted. `ahead` and `behind` are the quickest for messages."""

    chain: Chain
    main: Pass
    ahead: Pass
    behind: Pass | None
    lanes: bool
    best: bool = False  # whether these are Viterbi passes

    def run(self, cuts: Cuts) -> Findings:
        directions = [_FORWARD, _BACKWARD] if self.behind else [_FORWARD]
        length = int(cuts.lengths[0])
        brief = len(cuts) * length * cutting.symbol_cost(self.chain) < _WORTH_A_TRIAL
        steps = None if brief else self._memory(cuts)
        unguessed = directions
        if not (brief or steps) and self.lanes and self.chain.states <= _MOST_STATES_TO_TRY:
            self._try_every_state(cuts)
            unguessed = directions[1:] if self.best else []
        for direction in unguessed:
            given, sends = _given(cuts, direction)
            senders = sends.nonzero()[0]
            guesses = self._run_up(cuts, senders, direction, steps or max(48, length // 8))
            given[senders + direction] = guesses

        findings, spoiled = self.main(cuts), False
        for direction in directions:
            if len(affected := self._repair(cuts, direction, _message(findings, direction))):
                again = self.main(cuts[affected])
                findings.scores[affected] = again.scores
                findings.backward[affected] = again.backward
                spoiled = again.extra is not None  # a sum cannot be mended in part
        return self.main(cuts) if spoiled else findings

    def _send(self, cuts: Cuts, direction: int) -> Floats:
        run = self.behind if self.behind and direction == _BACKWARD else self.ahead
        return _message(run(cuts), direction)

    def _differ(self, ours: Floats, theirs: Floats) -> Bools:
        if self.lanes and not self.best:  # below this, the engine's guard against underflow decides
            ours, theirs = ours.clip(-690), theirs.clip(-690)
        slack = _TOLERANCE - 1e-12 * ours.clip(-1e300)
        return np.asarray(((ours < theirs - slack) | (theirs < ours - slack)).any(axis=1))

    def _run_up(self, cuts: Cuts, senders: Ints, direction: int, steps: int) -> Floats:
        """What the `senders` hand over after just so many of their steps, from knowing nothing."""
        near = cuts[senders]
        lengths = np.minimum(near.lengths, steps)
        if direction == _FORWARD:
            near.firsts += near.lengths - lengths
        near.lengths = lengths
        _given(near, direction)[0][:, : self.chain.states] = 0.0
        return self._send(near, direction)

    def _memory(self, cuts: Cuts) -> int | None:
        """A run-up that is safely longer than the chain remembers, judging by a few pieces."""
        senders = cuts.linked.nonzero()[0]
        senders, steps = senders[:: -(-len(senders) // 16)], 24
        messages = self._run_up(cuts, senders, _FORWARD, steps)
        while (steps := 2 * steps) < cuts.lengths[0]:
            shorter, messages = messages, self._run_up(cuts, senders, _FORWARD, steps)
            if not self._differ(shorter, messages).any():
                return steps
        return None

    def _try_every_state(self, cuts: Cuts) -> None:
        """For a chain that does not forget: run each piece from each state, and multiply out."""
        size, count = self.chain.states, len(cuts)
        entries, exits = _given(cuts, _FORWARD)[0], _given(cuts, _BACKWARD)[0]
        tries = cuts[np.tile(np.arange(count), size)]
        tries.entries = np.where(np.eye(size, self.chain.width), 0.0, -np.inf).repeat(count, axis=0)
        found = self.ahead(tries)
        scores = np.where(np.isnan(found.scores), -np.inf, found.scores).reshape(size, count)
        scores -= scores.max(axis=0).clip(-1e300)
        # through[i, p, j] is the weight of entering piece p in state i and leaving it in state j.
        through = scores[:, :, None] + found.forward.reshape(size, count, -1)[:, :, :size]
        add = np.maximum.reduce if self.best else np.logaddexp.reduce

        def level(message: Floats) -> Floats:
            return np.asarray(message - max(message.max(), -1e300))

        for piece in cuts.linked.nonzero()[0]:
            entries[piece + 1, :size] = level(add(entries[piece, :size, None] + through[:, piece]))
        for piece in [] if self.best or not self.behind else (~cuts.opens).nonzero()[0][::-1]:
            onward = add(through[:, piece] + exits[piece, :size], axis=1)
            exits[piece - 1, :size] = level(onward if cuts.linked[piece] else scores[:, piece])

    def _repair(self, cuts: Cuts, direction: int, sent: Floats) -> Ints:
        """Correct every message that differs from the one `sent`; return the pieces affected."""
        given, sends = _given(cuts, direction)
        wrong, affected = np.zeros((2, len(cuts)), np.bool_)  # by sender, and by receiver
        senders = sends.nonzero()[0]
        wrong[senders] = self._differ(given[senders + direction], sent[senders])
        # First all at once, in case the run-up was just too short; then from the earliest faults.
        senders = wrong.nonzero()[0]
        while len(senders):
            receivers = senders + direction
            given[receivers] = sent[senders]
            wrong[senders], affected[receivers] = False, True
            if len(receivers := receivers[sends[receivers]]):
                sent[receivers] = self._send(cuts[receivers], direction)
                wrong[receivers] = self._differ(given[receivers + direction], sent[receivers])
            earliest = (wrong & ~np.roll(wrong, direction)).nonzero()[0]
            senders = earliest[:64] if direction == _FORWARD else earliest[-64:]
        return affected.nonzero()[0]
