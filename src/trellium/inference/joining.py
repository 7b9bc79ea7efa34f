"""Running the pieces of a long sequence side by side, with the result of running them in turn.

A piece needs a message from each neighbour. Most chains soon forget their past, so a short run-up
guesses these. Each guess is then compared with what the neighbour really hands over, and a piece
that was given a wrong one runs again. A chain that never forgets ends up running in turn.

Only the messages are kept, so they are also the checkpoints that bound the trellis's memory.
"""

from collections.abc import Callable

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.inference.cutting import Cuts

Messenger = Callable[[Cuts], Floats]

FORWARD, BACKWARD = 1, -1


def _given(cuts: Cuts, direction: int) -> tuple[Floats, Bools]:
    """The messages that the pieces were given, and which pieces send one."""
    assert cuts.entries is not None and cuts.exits is not None
    return (cuts.entries, cuts.linked) if direction == FORWARD else (cuts.exits, ~cuts.opens)


def guess(cuts: Cuts, direction: int, messenger: Messenger) -> None:
    """Give each piece the message from a run-up over the nearest part of its neighbour."""
    given, sends = _given(cuts, direction)
    senders = sends.nonzero()[0]
    if not len(senders):
        return
    near = cuts[senders]
    lengths = np.minimum(near.lengths, np.maximum(48, near.lengths // 8))
    assert near.entries is not None and near.exits is not None
    if direction == FORWARD:
        near.firsts += near.lengths - lengths
        near.entries[near.opens] = given[senders[0] + 1]
    else:
        near.exits[~near.linked] = given[senders[0] - 1]
    near.lengths = lengths
    given[senders + direction] = messenger(near)


def repair(
    cuts: Cuts, direction: int, sent: Floats, messenger: Messenger, tolerance: float
) -> bool:
    """Correct every message that differs from the one `sent`, and say whether any did."""
    given, sends = _given(cuts, direction)

    def differ(senders: Ints) -> Bools:
        ours, theirs = given[senders + direction], sent[senders]
        slack = tolerance - 1e-15 * np.maximum(ours, -1e300)
        return np.asarray(((ours < theirs - slack) | (theirs < ours - slack)).any(axis=1))

    wrong = np.zeros(len(cuts), np.bool_)  # for each sender
    senders = sends.nonzero()[0]
    wrong[senders] = differ(senders)
    rounds = 0
    while wrong.any():
        # First all at once, in case the run-up was just too short; then from the earliest fault.
        senders = (wrong & ~np.roll(wrong, direction) if rounds else wrong).nonzero()[0]
        if rounds:
            senders = senders[:64] if direction == FORWARD else senders[-64:]
        receivers = senders + direction
        given[receivers] = sent[senders]
        wrong[senders] = False
        if len(receivers := receivers[sends[receivers]]):
            sent[receivers] = messenger(cuts[receivers])
            wrong[receivers] = differ(receivers)
        rounds += 1
    return rounds > 0
