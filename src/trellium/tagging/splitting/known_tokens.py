"""What the tokeniser remembers of each token of its treebank: its usual tag, and its capitals."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.errors import MAX_TAGS
from trellium.tagging.checked_record import CheckedRecord, compact
from trellium.tagging.classifier import best_of_each
from trellium.tagging.counts import Tally
from trellium.tagging.hashing import HashedWords

NEVER_INSIDE = 1  # the habit of a token that was only seen first in a sentence, or after a sign
CAPITALISED = 5  # and of one that nearly always has a capital there

_FOLDS = 10
_HABITS = CAPITALISED + 1
_FEWEST_OPENINGS = 3


class KnownTokens(NamedTuple):
    """What the treebank says of each token, in any case. Row 0 is any unknown one, and all 0."""

    words: HashedWords
    tags: Ints
    habits: Ints  # how much it is capitalised inside a sentence, from 2; 1 if it was never there
    openers: Bools  # whether a capital on it is mostly for being first in a sentence
    # In training, a token that only one part of the text has is unknown there, as new ones will be.
    homes: Ints | None = None
    part_size: int = 1

    @staticmethod
    def train(
        hashes: Array, positions: Ints, tags: Ints, is_capital: Bools, opens: Bools
    ) -> "KnownTokens":
        """The arguments have an item for each token. `positions` are in the training text."""
        words = HashedWords.of(hashes)
        rows = words.rows(hashes)
        pairs = Tally.of((rows, tags), (words.size, int(tags.max()) + 1))
        usual = pairs.ids[1][best_of_each(pairs.ids[0], pairs.counts)]

        inside = np.bincount(rows, ~opens, words.size)
        later = np.bincount(rows, ~opens & is_capital, words.size)
        shares = later / inside.clip(min=1)
        habits = np.where(inside > 0, 2 + np.digitize(shares, [0.03, 0.25, 0.8]), NEVER_INSIDE)
        habits[0] = 0

        first = np.bincount(rows, is_capital & opens, words.size)
        openers = (first >= _FEWEST_OPENINGS) & (first > 4 * later) & (habits < _HABITS - 2)

        part_size = int(positions[-1]) // _FOLDS + 1
        homes = np.full(words.size, -1)
        homes[rows] = positions // part_size
        homes[rows[homes[rows] != positions // part_size]] = -1
        return KnownTokens(words, np.append(0, usual + 1), habits, openers, homes, part_size)

    def rows(self, hashes: Array, positions: Ints) -> Ints:
        rows = self.words.rows(hashes)
        if self.homes is not None:
            rows[self.homes[rows] == positions // self.part_size] = 0
        return rows

    def to_arrays(self) -> dict[str, Array]:
        tables = {"tags": self.tags, "habits": self.habits, "openers": self.openers.view(np.uint8)}
        return {"words": self.words.to_array()} | {name: compact(t) for name, t in tables.items()}

    @staticmethod
    def from_arrays(saved: CheckedRecord) -> "KnownTokens":
        words = HashedWords.from_array(saved, "words")
        tags = saved.ints("tags", words.size, MAX_TAGS + 2)
        habits = saved.ints("habits", words.size, _HABITS)
        return KnownTokens(words, tags, habits, saved.ints("openers", words.size, 2) > 0)
