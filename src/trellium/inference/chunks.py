"""Stretches of positions, as the kernels take them: whole sequences, or parts of long ones."""

from itertools import pairwise

import numpy as np

from trellium.arrays import Bools, Floats, Ints, offsets_of
from trellium.kernels.hmm.layout import ChunkArrays

Positions = slice | Ints

NO_INTEGERS = np.empty(0, np.int64)
NO_MESSAGES: Floats = np.empty((0, 0))


class Chunks:
    """Stretches that begin at `firsts` and have these `lengths`, in order, and not empty.

    Each counts in training by its weight, if there are `weights`. Parts of sequences also have
    `opens` and `closes`, which are 1 at a sequence's two ends, and the logarithms of their
    `entries` and `exits`. `kernels.hmm.layout` explains those.
    """

    opens = NO_INTEGERS
    closes = NO_INTEGERS
    entries = NO_MESSAGES
    exits = NO_MESSAGES

    def __init__(self, firsts: Ints, lengths: Ints, weights: Floats | None = None) -> None:
        self.firsts = firsts
        self.lengths = lengths
        self.weights = weights
        # A lone sequence is the usual short job, where NumPy's reductions would add a tenth.
        self.total: int = lengths.item() if len(lengths) == 1 else int(lengths.sum())
        self.longest: int = int(lengths.max()) if len(lengths) > 1 else self.total
        self._layout: tuple[Positions, ChunkArrays] | None = None
        self._tasks: dict[tuple[int, int], list[Chunks]] = {}

    @staticmethod
    def whole(offsets: Ints, weights: Floats | None = None) -> "Chunks":
        """The sequences that are not empty."""
        firsts = offsets[:-1].astype(np.int64)
        lengths = offsets[1:] - firsts
        chunks = Chunks(firsts, lengths, weights)
        return chunks if np.count_nonzero(lengths) == len(lengths) else chunks[lengths > 0]

    def __len__(self) -> int:
        return len(self.firsts)

    def __getitem__(self, which: Ints | Bools | slice) -> "Chunks":
        weights = None if self.weights is None else self.weights[which]
        chunks = Chunks(self.firsts[which], self.lengths[which], weights)
        if not len(self.opens):
            return chunks
        ends = self.opens[which], self.closes[which]
        return chunks.with_boundaries(*ends, self.entries[which], self.exits[which])

    def with_boundaries(
        self, opens: Bools | Ints, closes: Bools | Ints, entries: Floats, exits: Floats
    ) -> "Chunks":
        """Make these chunks parts of sequences."""
        self.opens = opens.astype(np.int64)
        self.closes = closes.astype(np.int64)
        self.entries = entries
        self.exits = exits
        return self

    def split(self, length: int, log_start: Floats, log_end: Floats) -> "Chunks":
        """Whole sequences, in equal parts of at most this length, with no messages as yet."""
        counts = -(-self.lengths // length)
        owners = np.arange(len(counts)).repeat(counts)
        numbers = np.arange(len(owners)) - offsets_of(counts)[owners]
        lengths = self.lengths[owners]
        begins = numbers * lengths // counts[owners]
        ends = (numbers + 1) * lengths // counts[owners]
        opens = numbers == 0
        closes = ends == lengths
        entries = np.zeros((len(owners), log_start.shape[1]))
        entries[opens] = log_start
        exits = np.zeros(entries.shape)
        exits[closes] = log_end
        weights = None if self.weights is None else self.weights[owners]
        parts = Chunks(self.firsts[owners] + begins, ends - begins, weights)
        return parts.with_boundaries(opens, closes, entries, exits)

    def shared_out(self, count: int, group: int = 1) -> list["Chunks"]:
        """About `count` tasks of equal size, each of whole groups of so many chunks."""
        if (count, group) in self._tasks:
            return self._tasks[count, group]
        if self.total == self.longest * len(self):
            groups = -(-len(self) // group)
            starts = [share * groups // count * group for share in range(count)]
        else:
            before = offsets_of(self.lengths)[:-1:group]
            shares = np.arange(count) * self.total // max(count, 1)
            starts = (((before[:-1] + before[1:]) // 2).searchsorted(shares) * group).tolist()
        tasks = [self[begin:end] for begin, end in pairwise(sorted({0, *starts, len(self)}))]
        if not len(self.opens):  # training asks again, but a part's messages will have changed
            self._tasks[count, group] = tasks
        return tasks

    def layout(self) -> tuple[Positions, ChunkArrays]:
        """The positions that the chunks cover, and the chunks as stretches of just those."""
        self._layout = self._layout or self._lay_out()
        return self._layout

    def _lay_out(self) -> tuple[Positions, ChunkArrays]:
        begin = self.firsts.item(0)
        end = self.firsts.item(-1) + self.lengths.item(-1)
        ends = self.firsts[:-1] + self.lengths[:-1] if len(self) > 1 else None
        if ends is None or not np.count_nonzero(self.firsts[1:] - ends):
            positions: Positions = slice(begin, end)
            firsts = self.firsts - begin
        else:
            firsts = offsets_of(self.lengths)[:-1]
            positions = np.arange(self.total) + (self.firsts - firsts).repeat(self.lengths)
        order = self._longest_first()
        return positions, ChunkArrays(firsts, self.lengths, order, self.opens, self.closes)

    def _longest_first(self) -> Ints:
        if self.total == self.longest * len(self):
            return np.arange(len(self))
        # NumPy sorts so small a type by radix.
        keys = (-self.lengths).astype(np.int16 if self.longest < 2**15 else np.int64)
        return keys.argsort(kind="stable")
