"""Cutting a batch into pieces that fill the vector lanes, and into tasks that fill the threads.

No cut depends on the number of threads, so no result does either.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.batch import offsets_of
from trellium.inference.chain import Chain

_GROUP = 16  # pieces that fill the widest lanes
_WORTHWHILE = 150_000  # nanoseconds of work that repay a task's overhead, or that of cutting


@dataclass
class Cuts:
    """Pieces of sequences, in the order of the batch. See `kernels.hmm.layout` for the terms."""

    sequences: Ints
    firsts: Ints
    lengths: Ints
    opens: Bools
    linked: Bools
    # Logarithms, with a row per piece. They are None where all the pieces are whole sequences.
    entries: Floats | None = None
    exits: Floats | None = None

    def __len__(self) -> int:
        return len(self.firsts)

    def __getitem__(self, which: Ints | slice) -> "Cuts":
        return Cuts(*(None if field is None else field[which] for field in vars(self).values()))  # type: ignore[arg-type]

    def layout(self) -> tuple[list[slice], Ints]:
        """The runs of positions that the pieces cover, and their firsts in the joined runs."""
        firsts, ends = self.firsts, self.firsts + self.lengths
        gaps = (firsts[1:] != ends[:-1]).nonzero()[0]
        if not len(gaps):
            return [slice(int(firsts[0]), int(ends[-1]))], firsts - firsts[0]
        begins = [int(firsts[0]), *firsts[gaps + 1].tolist()]
        stops = [*ends[gaps].tolist(), int(ends[-1])]
        return list(map(slice, begins, stops)), offsets_of(self.lengths)[:-1]


def symbol_cost(chain: Chain) -> float:
    """Roughly the nanoseconds that one symbol takes in one pass, when the lanes are full."""
    return 0.8 + 0.12 * chain.width + 0.02 * chain.arc_count


def cut(chain: Chain, offsets: Ints, sequences: Ints) -> list[Cuts]:
    """The short ones among `sequences`, whole, and the long ones in pieces. None is empty."""
    firsts, lengths = offsets[:-1], offsets[1:] - offsets[:-1]
    if len(sequences) < len(firsts):
        firsts, lengths = firsts[sequences], lengths[sequences]
    # A sequence is long if it would leave lanes idle for long, or its trellis would be too large.
    alone = max(256, _WORTHWHILE / (_GROUP * symbol_cost(chain)))
    most = int(min(max(alone, offsets[-1] / 56), 2**14, 2**20 // chain.width))
    if lengths.max() <= most:
        return [_whole(sequences, firsts, lengths)]
    long = lengths > most
    parts = [_split(chain, sequences[long], firsts[long], lengths[long], most)]
    if not long.all():
        parts.append(_whole(sequences[~long], firsts[~long], lengths[~long]))
    return parts


def _whole(sequences: Ints, firsts: Ints, lengths: Ints) -> Cuts:
    linked = np.zeros(len(firsts), np.bool_)
    return Cuts(sequences, firsts, lengths, ~linked, linked)


def _split(chain: Chain, sequences: Ints, firsts: Ints, lengths: Ints, most: int) -> Cuts:
    """Into pieces of at `most` so many steps, and enough of them to fill two threads' lanes."""
    total, longest = int(lengths.sum()), min(most, 2000, 2**18 // chain.width)
    wanted = 2 * _GROUP * -(-total // (2 * _GROUP * longest))
    counts = -(-lengths // max(-(-total // wanted), min(128, longest)))
    owner = np.arange(len(counts)).repeat(counts)
    number = np.arange(len(owner)) - offsets_of(counts)[owner]
    begins = number * lengths[owner] // counts[owner]
    ends = (number + 1) * lengths[owner] // counts[owner]
    opens, linked = number == 0, ends < lengths[owner]
    # Where a piece meets another, all states are as likely until `joining` knows better.
    unknown = np.where(np.arange(chain.width) < chain.states, 0.0, -np.inf)
    entries = np.where(opens[:, None], chain.log_start, unknown)
    exits = np.where(linked[:, None], unknown, chain.log_end)
    firsts = firsts[owner] + begins
    return Cuts(sequences[owner], firsts, ends - begins, opens, linked, entries, exits)


def tasks(cuts: Cuts, cost: float, overhead: float, most: int) -> list[Cuts]:
    """Share out pieces whose symbols `cost` so many nanoseconds, if a task has an `overhead`.

    A task takes about `most` symbols at most.
    """
    if len(cuts) <= _GROUP:
        return [cuts]
    total = int(cuts.lengths.sum())
    # The square root balances the tasks' overhead against the wait for the last of them.
    for_threads = int((total * cost / (_WORTHWHILE / 4 + overhead)) ** 0.5 * 0.7)
    count = max(for_threads, total // most)
    if count < 2:
        return [cuts]
    count += count % 2
    gapless = cuts.firsts[-1] + cuts.lengths[-1] - cuts.firsts[0] == total
    before = cuts.firsts[::_GROUP] if gapless else offsets_of(cuts.lengths)[:-1:_GROUP]
    # Each task begins with the group that is nearest to an equal share.
    shares = before[0] + np.arange(count) * total // count
    groups = ((before[:-1] + before[1:]) // 2).searchsorted(shares)
    bounds = sorted({0, *(groups * _GROUP).tolist(), len(cuts)})
    return [cuts[begin:end] for begin, end in pairwise(bounds)]
