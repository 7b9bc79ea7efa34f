"""What the treebank says of each token, whatever its case: its usual tag, and if it is a name."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.limits import MAX_TAGS
from trellium.tagging.checked_record import CheckedRecord, compact
from trellium.tagging.classifier import best_of_each
from trellium.tagging.tally import Tally
from trellium.tagging.text_hashes import HashedWords

_FOLDS = 10
_HABITS = 6
_FEWEST_OPENINGS = 3


class Dictionary(NamedTuple):
    """Row 0 is any unknown token, whose tag and habit are 0."""

    words: HashedWords
    tags: Ints
    habits: Ints  # how much it is capitalised inside a sentence, from 2; 1 if it was never there
    openers: Bools  # whether a capital on it is mostly for being first in a sentence
    # In training, a token that only one part of the text has is unknown there, as new ones will be.
    homes: Ints | None = None
    part_size: int = 1

    @staticmethod
    def train(
        hashes: Array, places: Ints, tags: Ints, is_capital: Bools, opens: Bools
    ) -> "Dictionary":
        """The arguments have an item for each token. `places` are in the training text."""
        words = HashedWords.of(hashes)
        rows = words.rows(hashes)
        pairs = Tally.of((rows, tags), (words.size, int(tags.max()) + 1))
        usual = pairs.ids[1][best_of_each(pairs.ids[0], pairs.counts)]

        inside = np.bincount(rows, ~opens, words.size)
        shares = np.bincount(rows, ~opens & is_capital, words.size) / inside.clip(min=1)
        habits = np.where(inside > 0, 2 + np.digitize(shares, [0.03, 0.25, 0.8]), 1)
        habits[0] = 0

        first, later = (
            np.bincount(rows, is_capital & each, words.size) for each in (opens, ~opens)
        )
        openers = (first >= _FEWEST_OPENINGS) & (first > 4 * later) & (habits < _HABITS - 2)

        part_size = int(places[-1]) // _FOLDS + 1
        homes = np.full(words.size, -1)
        homes[rows] = places // part_size
        homes[rows[homes[rows] != places // part_size]] = -1
        return Dictionary(words, np.append(0, usual + 1), habits, openers, homes, part_size)

    def rows(self, hashes: Array, places: Ints) -> Ints:
        rows = self.words.rows(hashes)
        if self.homes is not None:
            rows[self.homes[rows] == places // self.part_size] = 0
        return rows

    def to_arrays(self) -> dict[str, Array]:
        tables = {"tags": self.tags, "habits": self.habits, "openers": self.openers.view(np.uint8)}
        return {"words": self.words.to_array()} | {name: compact(t) for name, t in tables.items()}

    @staticmethod
    def from_arrays(saved: CheckedRecord) -> "Dictionary":
        words = HashedWords.from_array(saved, "words")
        tags = saved.ints("tags", words.size, MAX_TAGS + 2)
        habits = saved.ints("habits", words.size, _HABITS)
        return Dictionary(words, tags, habits, saved.ints("openers", words.size, 2) > 0)
