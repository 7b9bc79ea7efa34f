"""One pass over a tagged corpus, which is all that a stream allows.

What else to count depends on which words prove commonest. So the text is kept as ids in a
temporary file, and memory holds only the vocabulary and the counts.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from trellium.arrays import Ints
from trellium.errors import TrelliumError
from trellium.formats.passage import Passage
from trellium.limits import MAX_TAGS, check_limit
from trellium.tagging.tally import Tally
from trellium.tagging.words import folded, matched_form
from trellium.vocabulary import composed

_IDS_AT_A_TIME = 1 << 18
_BOUNDARY = 0


class Census:
    """The V words and T tags of a corpus, sorted, and the count of each pair of them.

    A pair's id is its place in `pairs`. One more pair, with tag T, is the sentence boundary.
    """

    def __init__(self, typed: list[tuple[str, str]], spool: IO[bytes], lowercase: bool) -> None:
        self._spool = spool
        words = [matched_form(word, lowercase) for word, _ in typed]
        tags = [composed(tag) for _, tag in typed]
        distinct = list(set(words))
        self.words = [word for _, word in sorted(zip(folded(distinct), distinct, strict=True))]
        self.tags = sorted(set(tags))
        ids = places_among(words, self.words), places_among(tags, self.tags)
        pairs = Tally.of(ids, (len(self.words), len(self.tags)))
        self.boundary = len(pairs.keys)
        self._pair_ids = np.append(self.boundary, pairs.places(*ids))
        self.tag_of_pair = np.append(pairs.ids[1], len(self.tags))

        counts, openings = np.zeros((2, self.boundary + 1))
        for _, before, pair in self.windows():
            counts += np.bincount(pair, minlength=len(counts))
            openings += np.bincount(pair[before == self.boundary], minlength=len(counts))
        self.pairs = pairs._replace(counts=counts[:-1])
        self.openings = openings[:-1]  # how often each pair is first in its sentence

    def windows(self) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Yield runs of pair ids, after the ids two places and one place before each."""
        self._spool.seek(0)
        ids = np.full(2, self.boundary)
        while data := self._spool.read(4 * _IDS_AT_A_TIME):
            ids = np.append(ids[-2:], self._pair_ids[np.frombuffer(data, np.int32)])
            yield np.where(ids[1:-1] == self.boundary, self.boundary, ids[:-2]), ids[1:-1], ids[2:]

    def tally(self, what: Callable[..., Sequence[Ints]], shape: tuple[int, ...]) -> Tally:
        """Count the tuples that `what` makes of each window."""
        parts: list[Tally] = []
        for window in self.windows():
            parts.append(Tally.of(what(*window), shape))
            # Merging only parts of like size keeps the whole as quick as one sort.
            while len(parts) > 1 and 2 * len(parts[-1].keys) >= len(parts[-2].keys):
                parts.append(parts.pop().plus(parts.pop()))
        while len(parts) > 1:
            parts.append(parts.pop().plus(parts.pop()))
        return parts[0]


def places_among(names: list[str], distinct: list[str]) -> Ints:
    places = dict(zip(distinct, count()))
    return np.fromiter(map(places.__getitem__, names), np.int64, len(names))


@contextmanager
def take_census(passages: Iterable[Passage], lowercase: bool) -> Iterator[Census]:
    ids: dict[tuple[str, str], int] = defaultdict(count(_BOUNDARY + 1).__next__)
    tags: set[str] = set()
    with SpooledTemporaryFile(16 * _IDS_AT_A_TIME) as spool:
        for passage in passages:
            tags.update(passage.tags)
            check_limit(len(tags), MAX_TAGS, "different tags")
            pairs = zip(passage.words, passage.tags, strict=True)
            found = np.fromiter(map(ids.__getitem__, pairs), np.int32, len(passage.words))
            spool.write(np.insert(found, passage.offsets[1:], _BOUNDARY).tobytes())
        if not ids:
            raise TrelliumError("the corpus is empty: there are no tagged words to train on")
        yield Census(list(ids), spool, lowercase)
