"""Annotated sentences as users get them: `Sentence` and `Word`, or lines of JSON."""

import json
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from trellium.arrays import Ints
from trellium.tagging.formats.sentences import NO_TAG, UNKNOWN_TAG, SentenceBatch, SourceText


class Word(NamedTuple):
    """One word of a text. What the tagger did not learn, or the word lacks, is None.

    `start` and `end` count characters from the start of the text. Where a token is several words
    and does not spell them out, as French "au" is "à" and "le", each has the whole token's span.
    `feats` is as in CoNLL-U, such as "Number=Sing|Person=3".
    """

    text: str
    start: int
    end: int
    lemma: str | None
    upos: str | None
    xpos: str | None
    feats: str | None


class Sentence(list[Word]):
    """A list of words, with the `text` from its `start` to its `end`, exactly as it was written."""

    text: str
    start: int
    end: int


def annotated_sentences(batch: SentenceBatch) -> list[Sentence]:
    """The sentences of a batch. Words that came without a text get one, with a space between."""
    columns = word_columns(batch)
    if not isinstance(source := batch.source, SourceText):
        return _spaced_sentences(batch, columns)
    sentences = _sentences(batch, columns)
    starts = source.starts[batch.offsets[:-1]].tolist()
    text = source.written or source.text
    for sentence, start in zip(sentences, starts, strict=True):
        sentence.start = sentence[0].start
        sentence.end = sentence[-1].end
        sentence.text = text[start : start + sentence.end - sentence.start]
    return sentences


def _spaced_sentences(batch: SentenceBatch, columns: dict[str, list[object]]) -> list[Sentence]:
    sizes = np.fromiter(map(len, batch.words), np.int64, len(batch.words))
    starts = np.append(0, (sizes + 1).cumsum())
    starts = starts[:-1] - starts[batch.offsets[:-1]].repeat(np.diff(batch.offsets))
    spans = {"start": starts.tolist(), "end": (starts + sizes).tolist()}
    sentences = _sentences(batch, columns | spans)
    for sentence, words in zip(sentences, batch.split(batch.words), strict=True):
        sentence.text = " ".join(words)
        sentence.start = 0
        sentence.end = len(sentence.text)
    return sentences


def _sentences(batch: SentenceBatch, columns: dict[str, list[object]]) -> list[Sentence]:
    fields = (columns.get(name, repeat(None)) for name in Word._fields)
    words = list(map(Word._make, zip(*fields, strict=False)))
    return [Sentence(words[start:stop]) for start, stop in pairwise(batch.offsets)]


def format_json_lines(batch: SentenceBatch) -> str:
    """A line for each sentence. Only raw text has a `text` and offsets."""
    columns = word_columns(batch)
    words = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    sentences: list[dict[str, object]] = [{"words": some} for some in batch.split(words)]
    if isinstance(batch.source, SourceText):
        for place, sentence in enumerate(annotated_sentences(batch)):
            sentences[place] = vars(sentence) | sentences[place]
    if batch.rows:
        named = zip(batch.rows.names, sentences, strict=True)
        sentences = [{"row": name, **sentence} for name, sentence in named]
    if batch.document:
        sentences = [{"file": batch.document, **sentence} for sentence in sentences]
    return "".join(json.dumps(sentence, ensure_ascii=False) + "\n" for sentence in sentences)


def word_columns(batch: SentenceBatch) -> dict[str, list[object]]:
    """What the batch says of each word, under the names of `Word`, and any confidences."""
    columns: dict[str, list[object]] = {"text": list(batch.words)}
    if isinstance(source := batch.source, SourceText):
        shift: int | Ints = source.characters_before
        if batch.rows:
            shift = shift - batch.rows.text_starts.repeat(np.diff(batch.offsets))
        columns["start"] = (source.starts + shift).tolist()
        columns["end"] = (source.ends + shift).tolist()
    for name, cells in batch.with_morph_split().columns.items():
        columns[name] = [None if cell in (UNKNOWN_TAG, NO_TAG) else cell for cell in cells]
    if batch.confidences is not None:
        columns["confidence"] = [round(confidence, 4) for confidence in batch.confidences]
    return columns
