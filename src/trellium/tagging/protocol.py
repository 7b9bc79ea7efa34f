"""What the pipeline asks of the model that chooses the tags."""

from collections.abc import Container, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.formats.sentences import NO_TAG, UNKNOWN_TAG
from trellium.tagging.words import WordIds, WordIndex
from trellium.vocabulary import composed

if TYPE_CHECKING:
    from trellium.inference.trellis import Trellis
    from trellium.model import HMM

ANY_TAG = 0


def choices_in(cell: str, tags: Container[str]) -> list[str]:
    """The tags that a cell names: itself, several between bars, or else none."""
    cell = composed(cell)
    names = [cell] if cell in tags else cell.split("|")
    return names if all(name in tags for name in names) else []


@cache
def _all_tags(tags: int) -> Bools:
    return np.ones((1, tags), np.bool_)


class Allowed(NamedTuple):
    """Word i may have the tags in `sets[rows[i]]`. Row ANY_TAG has all, and none is empty."""

    sets: Bools
    rows: Ints

    @staticmethod
    def anything(words: int, tags: int) -> "Allowed":
        return Allowed(_all_tags(tags), np.zeros(words, np.int64))

    @staticmethod
    def from_given(given: Sequence[str], tags: list[str]) -> "Allowed":
        """Each is a tag, several between bars, or `_` for any. Raises KeyError for a stranger."""
        ids = {tag: place for place, tag in enumerate(tags)}
        rows = {UNKNOWN_TAG: ANY_TAG, NO_TAG: ANY_TAG}
        distinct = [each for each in dict.fromkeys(given) if each not in rows]
        sets = np.zeros((1 + len(distinct), len(tags)), np.bool_)
        sets[ANY_TAG] = True
        for row, each in enumerate(distinct, 1):
            if not (names := choices_in(each, ids)):
                raise KeyError(each)
            rows[each], sets[row, [ids[name] for name in names]] = row, True
        return Allowed(sets, np.fromiter(map(rows.__getitem__, given), np.int64, len(given)))

    def at(self, places: Ints) -> "Allowed":
        return Allowed(self.sets, self.rows[places])

    def narrowed(self, other: "Allowed") -> "Allowed":
        """The tags that `other` allows too. A word for which there are none keeps its own."""
        count = len(other.sets)
        keys = np.append(ANY_TAG, self.rows * count + other.rows)
        cases, rows = np.unique(keys, return_inverse=True)
        own = self.sets[cases // count]
        both = own & other.sets[cases % count]
        return Allowed(np.where(both.any(axis=1, keepdims=True), both, own), rows[1:])


class TagModel(Protocol):
    tags: list[str]
    words: WordIndex

    def decode(
        self, found: WordIds, offsets: Ints, confident: bool, allowed: Allowed | None = None
    ) -> tuple[Ints, Floats]:
        """The id of each word's tag and, if `confident`, its posterior probability."""

    def explain(self, words: list[str]) -> "Trellis": ...

    @property
    def hmm(self) -> "HMM":
        """The same model as a first-order one, or else a TrelliumError."""

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        """What goes into a file's header, and its arrays."""
