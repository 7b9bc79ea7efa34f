"""The distribution of the length of a stay, and counts of stays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints, log, ratio


class Stay(NamedTuple):
    """A table of lengths from 1 to D, and a geometric tail for the longer ones.

    All three fields may have one more axis in front, for several distributions at once.
    """

    logs: Floats  # D: log P(stay = d)
    log_beyond: Floats  # 1: log P(stay > D)
    log_onward: Floats  # 1: the log-probability that a stay in the tail goes on another step

    @staticmethod
    def geometric(onward: float, minimum: int = 1) -> "Stay":
        """From the `minimum` on, each step is followed by another with the probability `onward`."""
        log_onward = log(np.array([onward]))
        logs = np.append(np.full(minimum - 1, -np.inf), log(np.array([1 - onward])))
        return Stay(logs, log_onward, log_onward)

    @property
    def width(self) -> int:
        return int(self.logs.shape[-1])

    @property
    def shortest(self) -> int:
        return int(np.append(self.logs > -np.inf, True).argmax()) + 1

    @property
    def log_leaving(self) -> Floats:
        """The log-probability that a stay in the tail ends."""
        return log(-np.expm1(self.log_onward))

    def _in_tail(self, lengths: Ints) -> Floats:
        """log P(stay >= d), where d is beyond the table."""
        further = np.maximum(lengths - self.width - 1, 0)
        with np.errstate(invalid="ignore"):
            return self.log_beyond + np.where(further > 0, further * self.log_onward, 0.0)

    def log_probabilities(self, lengths: Ints) -> Floats:
        """log P(stay = d), for each d of the `lengths`."""
        if lengths.max(initial=0) <= self.width:
            return self.logs[..., lengths - 1]
        listed = self.logs[..., np.minimum(lengths, self.width) - 1]
        return np.where(lengths > self.width, self._in_tail(lengths) + self.log_leaving, listed)

    def log_survivals(self, lengths: Ints) -> Floats:
        """log P(stay >= d), for each d of the `lengths`."""
        backwards = np.concatenate([self.log_beyond, self.logs[..., ::-1]], axis=-1)
        chances = np.exp(backwards)
        if chances[..., 0].min() > 1e-280:
            sums = np.log(chances.cumsum(axis=-1))
        else:
            sums = np.logaddexp.accumulate(backwards, axis=-1)
        if lengths.max(initial=0) <= self.width:
            return np.asarray(sums[..., self.width + 1 - lengths])
        listed = sums[..., np.maximum(self.width + 1 - lengths, 0)]
        return np.where(lengths > self.width, self._in_tail(lengths), listed)

    def steps_in_tail(self) -> float:
        """How many a stay spends there on average, once it has got so far."""
        with np.errstate(over="ignore"):
            return float(np.exp(-self.log_leaving[0]))

    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation, which are inf for a stay that may never end."""
        steps = self.steps_in_tail() if self.log_beyond[0] > -np.inf else 1.0
        if steps > 1e150:
            return np.inf, np.inf
        lengths = np.append(np.arange(1, self.width + 1), self.width + steps)
        chances = np.exp(np.append(self.logs, self.log_beyond))
        mean = chances @ lengths
        variance = chances @ (lengths - mean) ** 2 + chances[-1] * steps * (steps - 1)
        return float(mean), float(np.sqrt(max(variance, 0)))

    def draw(self, count: int, most: int, rng: np.random.Generator) -> Ints:
        """So many lengths, each cut off at `most`."""
        cumulative = np.exp(np.append(self.logs, self.log_beyond)).cumsum()
        lengths = 1.0 + cumulative.searchsorted(rng.random(count) * cumulative[-1], "right")
        longer = np.flatnonzero(lengths > self.width)
        with np.errstate(divide="ignore", over="ignore"):
            lengths[longer] += np.floor(rng.exponential(size=len(longer)) / abs(self.log_onward))
        return np.asarray(np.minimum(lengths, most), np.int64)


@dataclass(frozen=True)
class StayCounts:
    """How often the chain jumped, and stayed so long. They can be added, and multiplied by a float.

    In a geometric tail only the stays' number and their mean length matter, so an E-step counts
    them as if they were all of that length.
    """

    jumps: Floats  # K x K
    lengths: Ints  # L of them, in order
    stays: Floats  # 2 x K x L: those that ended, and those that the end of the data cut off

    @staticmethod
    def pooled(jumps: Floats, lengths: Ints, stays: Floats) -> "StayCounts":
        """From `lengths` in any order, and with repeats."""
        used = np.flatnonzero(stays.any(axis=(0, 1)))
        order = used[lengths[used].argsort(kind="stable")]
        firsts = np.flatnonzero(np.diff(lengths[order], prepend=0))
        if len(firsts) == len(order):
            return StayCounts(jumps, lengths[order], stays[:, :, order])
        sums = np.add.reduceat(stays[:, :, order], firsts, axis=2)
        return StayCounts(jumps, lengths[order[firsts]], sums)

    @staticmethod
    def with_tails(jumps: Floats, table: Floats, tails: Floats) -> "StayCounts":
        """From a `table` (2 x K x D), and the `tails` beyond it as `Tallies` has them."""
        width = table.shape[2]
        steps = np.maximum(ratio(tails[2], tails[0] + tails[1]), 1)
        whole = np.floor(steps)
        lengths = np.concatenate([np.arange(1, width + 1), width + whole, width + whole + 1])
        shares = np.hstack([np.diag(whole + 1 - steps), np.diag(steps - whole)])
        stays = np.concatenate([table, tails[:2, :, None] * shares], axis=2)
        return StayCounts.pooled(jumps, lengths.astype(np.int64), stays)

    @staticmethod
    def expected(jumps: Floats, stays: Sequence[Stay], counts: Floats) -> "StayCounts":
        """The expected counts of so many whole stays in each state; none for an endless one."""
        width = max(stay.width for stay in stays)
        table = np.zeros((2, len(stays), width))
        tails = np.zeros((3, len(stays)))
        for state, stay in enumerate(stays):
            if (steps := stay.steps_in_tail()) < 1e15:
                chances = np.exp(stay.log_probabilities(np.arange(1, width + 1)))
                table[0, state] = counts[state] * chances
                beyond = counts[state] * np.exp(stay.log_survivals(np.array([width + 1]))[0])
                tails[:, state] = beyond, 0, beyond * steps
        return StayCounts.with_tails(jumps * counts[:, None], table, tails)

    @staticmethod
    def of_path(path: Ints, states: int, firsts: Ints, weights: Floats) -> "StayCounts":
        """The counts in a `path` of sequences that begin at `firsts` and have these `weights`.

        A state from K up is unknown, and a stay beside one counts as lasting at least so long.
        """
        begins, lengths = runs_of(path, firsts)
        own = path[begins].astype(np.int64)
        opens = np.isin(begins, firsts)
        known = own < states
        jumped = np.append(known[1:] & ~opens[1:], False) & known
        whole = jumped & (opens | np.roll(known, 1))
        each = weights[firsts.searchsorted(begins, "right") - 1]
        jumps = np.zeros((states, states))
        np.add.at(jumps, (own[jumped], np.roll(own, -1)[jumped]), each[jumped])
        distinct, columns = np.unique(lengths[known], return_inverse=True)
        stays = np.zeros((2, states, len(distinct)))
        np.add.at(stays, (np.where(whole[known], 0, 1), own[known], columns), each[known])
        return StayCounts(jumps, distinct, stays)

    def __add__(self, other: "StayCounts") -> "StayCounts":
        lengths = np.append(self.lengths, other.lengths)
        stays = np.concatenate([self.stays, other.stays], axis=2)
        return StayCounts.pooled(self.jumps + other.jumps, lengths, stays)

    def __mul__(self, factor: float) -> "StayCounts":
        return StayCounts(self.jumps * factor, self.lengths, self.stays * factor)


def runs_of(path: Ints, firsts: Ints) -> tuple[Ints, Ints]:
    """The first row and the length of each stay, in sequences that begin at `firsts`."""
    changes = np.ones(len(path) + 1, np.bool_)
    changes[1:-1] = path[1:] != path[:-1]
    changes[firsts] = True
    bounds = np.flatnonzero(changes)
    return bounds[:-1], np.diff(bounds)
