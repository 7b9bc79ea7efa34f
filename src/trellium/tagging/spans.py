"""Tags that mark spans: B-NP begins one, I-NP is inside it, and O is outside any."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.tagging.formats.sentences import SentenceBatch
from trellium.tagging.formats.word_list import WordList
from trellium.tagging.tag_model import Allowed
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.words import WordIds

if TYPE_CHECKING:
    from trellium.inference.trellis import Trellis
    from trellium.model.hmm import HMM

_LAST = "\t"  # after a tag, in the inner model: its span ends here

_BIO = re.compile(r"O|[BI](-.+)?")


def are_bio(tags: Iterable[str]) -> bool:
    distinct = set(tags)
    return all(map(_BIO.fullmatch, distinct)) and bool(distinct - {"O"})


def spans_of(tags: Sequence[str], offsets: list[int]) -> set[tuple[int, int, str]]:
    """Each span's start, stop and kind. As in the CoNLL tasks, a stray I- begins a span too."""
    firsts = set(offsets)
    spans = set()
    start = 0
    for place in range(1, len(tags) + 1):
        if place in firsts or tags[place] != "I" + tags[start][1:] or tags[start] == "O":
            if tags[start] != "O":
                spans.add((start, place, tags[start][2:]))
            start = place
    return spans


def begin_with_b(batches: Iterable[SentenceBatch], column: str) -> bool:
    """Whether spans mostly begin with B-, unlike those of an older scheme, which begin with I-."""
    spans = 0
    with_b = 0
    for batch in batches:
        tags = batch.tags(column)
        openings = [tags[start][0] for start, _, _ in spans_of(tags, batch.offsets)]
        spans += len(openings)
        with_b += openings.count("B")
    return 2 * with_b > spans


def with_ends(batches: Iterable[SentenceBatch], column: str) -> Iterator[SentenceBatch]:
    """The batches with B- at the start of every span, and _LAST on its last word."""
    for batch in batches:
        tags = batch.tags(column).copy()
        for start, stop, _ in spans_of(tags, batch.offsets):
            tags[start] = "B" + tags[start][1:]
            tags[stop - 1] += _LAST
        yield replace(batch, columns={column: tags})


def with_either_end(lexicon: WordList) -> WordList:
    """The lexicon with each tag twice, since a listed word may end its span or not."""
    return {
        word: {tag + end: lemma for tag, lemma in tags.items() for end in ("", _LAST)}
        for word, tags in lexicon.items()
    }


class SpanModel:
    """Gives BIO tags, from an inner model whose tags also say where each span ends."""

    def __init__(self, inner: TrigramModel) -> None:
        self.inner = inner
        self.words = inner.words
        plain = [tag.removesuffix(_LAST) for tag in inner.tags]
        self.tags = sorted({*plain, *("B" + tag[1:] for tag in plain if tag != "O")})
        self._outer = np.array([*map(self.tags.index, plain), len(self.tags)])
        beginnings = (tag if tag == "O" else "B" + tag[1:] for tag in self.tags)
        self._beginning = np.array(list(map(self.tags.index, beginnings)))

    def decode(
        self, found: WordIds, offsets: Ints, confident: bool, allowed: Allowed | None = None
    ) -> tuple[Ints, Floats]:
        allowed = allowed and Allowed(allowed.sets[:, self._outer[:-1]], allowed.rows)
        inner, chances = self.inner.decode(found, offsets, confident, allowed, self._outer)
        tags = self._outer[inner]
        # Smoothing leaves an I- that continues nothing some chance. It then begins its span.
        beginnings = self._beginning[tags]
        before = np.append(-1, beginnings)
        before[offsets] = -1
        return np.where(before[:-1] == beginnings, tags, beginnings), chances

    def count(self, word: str) -> float:
        return self.inner.count(word)

    def explain(self, words: list[str]) -> "Trellis":
        trellis = self.inner.explain(words)
        return replace(trellis, states=[tag.replace(_LAST, "]") for tag in trellis.states])

    @property
    def hmm(self) -> "HMM":
        return self.inner.hmm

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        header, arrays = self.inner.to_arrays()
        return header | {"spans": True}, arrays
