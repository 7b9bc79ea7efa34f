"""Sparse counts of a tagged corpus, from the one pass over it that a stream allows.

What to count depends on which words prove commonest. So the text is kept as ids in a temporary
file, and memory holds only the vocabulary and the counts.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress, count
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.errors import MAX_TAGS, TrelliumError, check_limit
from trellium.tagging.formats.sentences import UNKNOWN_TAG, SentenceBatch, column_names
from trellium.tagging.words import Matching, folded
from trellium.vocabulary import composed

_IDS_AT_A_TIME = 1 << 18
_BOUNDARY = 0
_OPEN = -1


class Tally(NamedTuple):
    """How often each tuple of ids occurs. `shape` bounds the ids, as it would in a dense array."""

    keys: Ints
    counts: Floats
    shape: tuple[int, ...]

    @staticmethod
    def of(ids: Sequence[Ints], shape: tuple[int, ...], counts: Array | None = None) -> "Tally":
        """Add up `counts`, which are 1 by default, over equal tuples. `ids` has their columns."""
        keys = np.asarray(np.ravel_multi_index(tuple(ids), shape))
        if counts is None:
            keys, counts = np.unique(keys, return_counts=True)
            return Tally(keys, counts.astype(np.float64), shape)
        return _summed(keys, counts, shape)

    @staticmethod
    def from_dense(table: Floats) -> "Tally":
        return Tally(np.flatnonzero(table), table[table != 0], table.shape)

    @property
    def ids(self) -> tuple[Ints, ...]:
        return np.unravel_index(self.keys, self.shape)

    def plus(self, other: "Tally") -> "Tally":
        keys = np.append(self.keys, other.keys)
        counts = np.append(self.counts, other.counts)
        return _summed(keys, counts, self.shape)

    def indices(self, *ids: Ints) -> Ints:
        """The index in `keys` of these tuples, each of which must have been counted."""
        return self.keys.searchsorted(np.ravel_multi_index(ids, self.shape))

    def at(self, *ids: Ints) -> Floats:
        return self.counts[self.indices(*ids)]

    def find(self, *ids: Ints) -> tuple[Ints, Bools]:
        """Where these tuples are, and whether they are there at all."""
        indices = self.indices(*ids).clip(max=len(self.keys) - 1)
        return indices, self.keys[indices] == np.ravel_multi_index(ids, self.shape)

    def totals(self, axis: int = 0) -> Floats:
        """The count of each id along `axis`."""
        return np.bincount(self.ids[axis], self.counts, self.shape[axis]).astype(np.float64)

    def where(self, wanted: Array) -> "Tally":
        return Tally(self.keys[wanted], self.counts[wanted], self.shape)

    def ranked(self) -> tuple[Ints, Ints]:
        """The tuples' indices, by first id and then by falling count, and each one's rank there."""
        rows = self.ids[0]
        return np.lexsort((-self.counts, rows)), np.arange(len(rows)) - rows.searchsorted(rows)

    def dense(self) -> Floats:
        table = np.zeros(self.shape)
        table.ravel()[self.keys] = self.counts
        return table


def merged(tallies: Iterable[Tally]) -> Tally | None:
    """The sum of the tallies, or None if there are none."""
    parts: list[Tally] = []
    for tally in tallies:
        parts.append(tally)
        # Merging only parts of like size keeps the whole as quick as one sort.
        while len(parts) > 1 and 2 * len(parts[-1].keys) >= len(parts[-2].keys):
            parts.append(parts.pop().plus(parts.pop()))
    while len(parts) > 1:
        parts.append(parts.pop().plus(parts.pop()))
    return parts[0] if parts else None


def _summed(keys: Ints, counts: Array, shape: tuple[int, ...]) -> Tally:
    order = keys.argsort(kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return Tally(keys[order[firsts]], np.add.reduceat(counts[order], firsts, dtype=float), shape)


def witten_bell(
    contexts: Ints, counts: Floats, size: int, smoothing: float
) -> tuple[Floats, Floats]:
    """Split each context's probability between its own counts and a coarser estimate.

    The more kinds of outcome a context has had, the likelier is a new one (Witten and Bell 1991).
    Returns the share of each count, and for each of `size` contexts the share that is left.
    """
    reserved = smoothing * np.bincount(contexts, minlength=size).clip(min=1)
    totals = np.bincount(contexts, counts, size) + reserved
    return counts / totals[contexts], reserved / totals


class SpooledCorpus:
    """A corpus that can be read again. Its entries are the distinct words with their annotation.

    Entry i is `words[i]` with `columns[name][i]`, and has the id i + 1. The id 0 ends a sentence.
    """

    def __init__(self, entries: list[tuple[str, ...]], column: str, spool: IO[bytes]) -> None:
        self.words, *cells = ([*each] for each in zip(*entries, strict=True))
        self.columns = dict(zip(column_names(column), cells, strict=True))
        self._spool = spool

    def ids(self) -> Iterator[Ints]:
        done = 0
        while self._spool.seek(done) == done and (data := self._spool.read(4 * _IDS_AT_A_TIME)):
            done += len(data)
            yield np.frombuffer(data, np.int32)

    def counts(self) -> Ints:
        """How often each entry occurs."""
        counts = np.zeros(len(self.words) + 1, np.int64)
        for ids in self.ids():
            counts += np.bincount(ids, minlength=len(counts))
        return counts[1:]

    def sentences(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield whole sentences, many at a time: the entry of each word, and their offsets."""
        left = np.zeros(0, int)
        for ids in self.ids():
            ids = np.append(left, ids)
            ends = np.flatnonzero(ids == _BOUNDARY)
            whole, left = np.split(ids, [ends.max(initial=-1) + 1])
            if len(ends):
                yield whole[whole != _BOUNDARY] - 1, np.append(0, ends - np.arange(len(ends)))

    def batches(self, columns: dict[str, list[str]]) -> Iterator[SentenceBatch]:
        """The sentences again, with these `columns`, which have a cell for each entry."""
        words = np.array(self.words, object)
        tables = {name: np.array(cells, object) for name, cells in columns.items()}
        for entries, offsets in self.sentences():
            some = {name: cells[entries].tolist() for name, cells in tables.items()}
            yield SentenceBatch(words[entries].tolist(), offsets.tolist(), some)


@contextmanager
def spooled(batches: Iterable[SentenceBatch], column: str) -> Iterator[SpooledCorpus]:
    ids: dict[tuple[str, ...], int] = defaultdict(count(_BOUNDARY + 1).__next__)
    tags: set[str] = set()
    with SpooledTemporaryFile(16 * _IDS_AT_A_TIME) as spool:
        for batch in batches:
            tags.update(batch.tags(column))
            check_limit(len(tags), MAX_TAGS, "different tags")
            columns = (batch.columns[name] for name in column_names(column))
            entries = zip(batch.words, *columns, strict=True)
            found = np.fromiter(map(ids.__getitem__, entries), np.int32, len(batch.words))
            spool.write(np.insert(found, batch.offsets[1:], _BOUNDARY).tobytes())
        if not tags - {UNKNOWN_TAG}:
            raise TrelliumError("the corpus is empty: there are no tagged words to train on")
        yield SpooledCorpus(list(ids), column, spool)


def are_given(tags: list[str]) -> Bools:
    """Whether each tag is other than `_`."""
    return np.array([tag != UNKNOWN_TAG for tag in tags], np.bool_)


def are_settled(tags: list[str]) -> Bools:
    """Whether each tag is neither `_` nor a choice among other tags, such as "NOUN|VERB"."""
    distinct = set(tags) - {UNKNOWN_TAG}
    choices = {tag for tag in distinct if "|" in tag and distinct.issuperset(tag.split("|"))}
    return np.fromiter(map((distinct - choices).__contains__, tags), np.bool_, len(tags))


class CorpusCounts:
    """The V words and T tags of a corpus, sorted, and the count of each pair of them.

    `tags` has one for each entry. Entries that are not `settled` are left out. A pair's id is its
    place in `pairs`. One more pair, with tag T, is the sentence boundary. Any `first_tags` come
    before the corpus's others, so that they keep the ids that they have in another model.
    """

    def __init__(
        self,
        corpus: SpooledCorpus,
        tags: list[str],
        settled: Bools,
        matching: Matching,
        first_tags: Sequence[str] = (),
    ) -> None:
        self._corpus = corpus
        self.matching = matching
        words = matching.forms(list(compress(corpus.words, settled)))
        tags = list(map(composed, compress(tags, settled)))
        self.words = in_dictionary_order(words)
        self.tags = [*first_tags, *sorted(set(tags).difference(first_tags))]
        check_limit(len(self.tags), MAX_TAGS, "different tags")
        ids = indices_among(words, self.words), indices_among(tags, self.tags)
        self.pairs = Tally.of(ids, (len(self.words), len(self.tags)), corpus.counts()[settled])
        self.boundary = len(self.pairs.keys)
        self._pair_ids = np.append(self.boundary, np.full(len(settled), _OPEN))
        self._pair_ids[1:][settled] = self.pairs.indices(*ids)
        self._is_partial = not settled.all()
        self.tag_of_pair = np.append(self.pairs.ids[1], len(self.tags))

        openings = np.zeros(self.boundary + 1)
        steps = 0
        for _, before, pair in self.windows():
            openings += np.bincount(pair[before == self.boundary], minlength=len(openings))
            steps += len(pair)
        if not steps:
            raise TrelliumError("too few words are tagged: no two stand next to each other")
        self.openings = openings[:-1]  # how often each pair is first in its sentence

    def windows(self) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Yield runs of pair ids, after the ids two places and one place before each."""
        ids = np.full(2, self.boundary)
        for entries in self._corpus.ids():
            ids = np.append(ids[-2:], self._pair_ids[entries])
            two_back = ids[:-2]
            before = ids[1:-1]
            now = ids[2:]
            two_back = np.where(before == self.boundary, self.boundary, two_back)
            if self._is_partial:  # what comes after an open tag has a fresh start
                known = (before != _OPEN) & (now != _OPEN)
                two_back[two_back == _OPEN] = self.boundary
                two_back = two_back[known]
                before = before[known]
                now = now[known]
            if len(now):
                yield two_back, before, now

    def tally(self, what: Callable[..., Sequence[Ints]], shape: tuple[int, ...]) -> Tally:
        """Count the tuples that `what` makes of each window."""
        total = merged(Tally.of(what(*window), shape) for window in self.windows())
        assert total is not None
        return total


def in_dictionary_order(words: Iterable[str]) -> list[str]:
    """The distinct words, sorted so that the casings of one word lie together."""
    distinct = list(set(words))
    return [word for _, word in sorted(zip(folded(distinct), distinct, strict=True))]


def indices_among(names: list[str], distinct: list[str]) -> Ints:
    """The index of each of the `names` in `distinct`."""
    indices = dict(zip(distinct, count()))
    return np.fromiter(map(indices.__getitem__, names), np.int64, len(names))
