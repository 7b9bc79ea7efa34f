"""Many separate texts, such as the rows of a table.

Splitting has a fixed cost for each call, so short texts are joined, with a blank line after each.
Every sentence then remembers which text it is from.
"""

from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trellium.arrays import owners_of
from trellium.errors import TrelliumError
from trellium.tagging.formats.prose import (
    BETWEEN_TEXTS,
    Tokeniser,
    is_long,
    read_joined,
    read_string,
)
from trellium.tagging.formats.sentences import SentenceBatch, SourceText, TextOrigins
from trellium.vocabulary import is_missing

_CHARACTERS_AT_A_TIME = 1 << 17


class TextGroup(NamedTuple):
    """Some short texts, or one long one. So many texts came `before` them."""

    texts: list[str]
    before: int

    def batches(self, tokeniser: Tokeniser, by_line: bool = False) -> Iterator[SentenceBatch]:
        """The sentences that each text would give on its own, with their `rows`."""
        if len(self.texts) == 1:
            batches = read_string(self.texts[0], tokeniser, by_line)
        else:
            batches = read_joined(self.texts, tokeniser, by_line)
        text_starts = np.cumsum([0, *(len(text) + len(BETWEEN_TEXTS) for text in self.texts)])
        for batch in batches:
            source = batch.source
            assert isinstance(source, SourceText)
            starts = source.starts[batch.offsets[:-1]] + source.characters_before
            owners = owners_of(starts, text_starts)
            # In a long text, the sentences of earlier batches count too.
            numbers = np.arange(len(owners)) - owners.searchsorted(owners) + source.sentences_before
            rows = TextOrigins(self.before + owners, numbers, text_starts[owners])
            yield replace(batch, rows=rows)


def text_groups(texts: Iterable[object]) -> Iterator[TextGroup]:
    """Take texts only as they are needed. A missing one, such as None or NaN, has no words."""
    is_table = hasattr(type(texts), "columns") or isinstance(texts, Mapping)
    if is_table:
        raise TrelliumError(f"give one column of texts, not a whole {type(texts).__name__}")
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        cause = f"{texts!r:.60} stands where a list of texts should"
        raise TrelliumError(f"{cause}; annotate takes one text")

    group = TextGroup([], 0)
    size = 0
    for number, item in enumerate(texts):
        text = item if isinstance(item, str) else _as_text(item, number)
        stands_alone = is_long(text)
        if group.texts and (stands_alone or size >= _CHARACTERS_AT_A_TIME):
            yield group
            group = TextGroup([], number)
            size = 0
        group.texts.append(text)
        size += _CHARACTERS_AT_A_TIME if stands_alone else len(text) + len(BETWEEN_TEXTS)
    if group.texts:
        yield group


def _as_text(item: object, number: int) -> str:
    if hasattr(item, "as_py"):  # Arrow's arrays yield no plain strings
        item = item.as_py()
    if isinstance(item, str):
        return item
    if not isinstance(item, Sized) and is_missing(item):
        return ""
    advice = "; annotate_words takes lists of words" if isinstance(item, list | tuple) else ""
    raise TrelliumError(f"text {number} must be a string, not {item!r:.60}{advice}")
