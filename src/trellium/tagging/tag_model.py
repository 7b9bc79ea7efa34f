"""The stage that chooses the tags: the options that pick a model, and what each must do."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.errors import TrelliumError
from trellium.tagging.formats.sentences import COLUMNS, NO_TAG, UNKNOWN_TAG
from trellium.tagging.words import WordIds, WordIndex
from trellium.vocabulary import composed

NGRAMS = (2, 3)
SMOOTHINGS = ("none", "laplace", "interpolated")
UNKNOWNS = ("uniform", "floor", "spelling")

if TYPE_CHECKING:
    from trellium.inference.trellis import Trellis
    from trellium.model.hmm import HMM

ANY_TAG = 0


@dataclass(frozen=True)
class TaggerOptions:
    """A tagger's `options`: the arguments of `Tagger.train`, with the defaults filled in."""

    ngram: int
    smoothing: str
    unknown: str
    lowercase: bool
    column: str

    def __post_init__(self) -> None:
        choices: dict[str, tuple[object, ...]] = {
            "ngram": NGRAMS,
            "smoothing": SMOOTHINGS,
            "unknown": UNKNOWNS,
            "lowercase": (False, True),
            "column": COLUMNS,
        }
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                listed = " or ".join(map(repr, allowed))
                raise TrelliumError(f"{name} must be {listed}, not {value!r}")
        if self.column == "all" and self.is_textbook:
            raise TrelliumError(
                "a textbook tagger learns one column; the default one can learn all"
            )
        if self.ngram == 3 and self.smoothing != "interpolated":
            raise TrelliumError(
                f"smoothing {self.smoothing!r} is for the textbook's bigram model. Most trigrams "
                "are never seen, so ngram 3 needs smoothing 'interpolated'"
            )
        if self.ngram == 3 and self.unknown != "spelling":
            raise TrelliumError(
                f"unknown {self.unknown!r} is for the textbook's bigram model. The trigram model "
                "searches only each word's likely tags, so ngram 3 needs unknown 'spelling'"
            )
        if self.unknown == "spelling" and self.smoothing != "interpolated":
            raise TrelliumError(
                "unknown 'spelling' is interpolated with the counts of rare words, so it needs "
                f"smoothing 'interpolated'; with {self.smoothing!r}, use 'uniform' or 'floor'"
            )

    @staticmethod
    def complete(
        ngram: int | None = None,
        smoothing: str | None = None,
        unknown: str | None = None,
        lowercase: bool = False,
        column: str = "upos",
    ) -> "TaggerOptions":
        """Fill in what was not chosen with the most accurate choice that suits the rest."""
        smoothing = "interpolated" if smoothing is None else smoothing
        if unknown is None:
            unknown = "spelling" if smoothing == "interpolated" else "uniform"
        if ngram is None:
            ngram = 3 if (smoothing, unknown) == ("interpolated", "spelling") else 2
        return TaggerOptions(ngram, smoothing, unknown, lowercase, column)

    @property
    def is_textbook(self) -> bool:
        return self.unknown != "spelling"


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
        ids = {tag: position for position, tag in enumerate(tags)}
        rows = {UNKNOWN_TAG: ANY_TAG, NO_TAG: ANY_TAG}
        distinct = [each for each in dict.fromkeys(given) if each not in rows]
        sets = np.zeros((1 + len(distinct), len(tags)), np.bool_)
        sets[ANY_TAG] = True
        for row, each in enumerate(distinct, 1):
            if not (names := choices_in(each, ids)):
                raise KeyError(each)
            rows[each] = row
            sets[row, [ids[name] for name in names]] = True
        return Allowed(sets, np.fromiter(map(rows.__getitem__, given), np.int64, len(given)))

    @staticmethod
    def agreeing(cells: list[str], parts: list[str]) -> "Allowed":
        """For each cell, the tags whose part, such as the UPOS, is the same. If none is, any."""
        distinct = sorted(set(parts) - {NO_TAG})
        rows = {name: row for row, name in enumerate(distinct, ANY_TAG + 1)}
        sets = np.array(distinct, object)[:, None] == np.array(parts, object)
        sets = np.vstack([np.ones(len(parts), np.bool_), sets])
        return Allowed(sets, np.array([rows.get(composed(cell), ANY_TAG) for cell in cells]))

    def at(self, positions: Ints) -> "Allowed":
        return Allowed(self.sets, self.rows[positions])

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

    def count(self, word: str) -> float:
        """About how often training saw a word."""

    def explain(self, words: list[str]) -> "Trellis": ...

    @property
    def hmm(self) -> "HMM":
        """The same model as a first-order one, or else a TrelliumError."""

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        """What goes into a file's header, and its arrays."""
