"""Sentences as objects that know their place in the text, and as JSON Lines."""

import json
from itertools import pairwise, repeat
from typing import NamedTuple

from trellium.formats.sentences import NO_TAG, UNKNOWN_TAG, SentenceBatch, SourceText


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
    """The sentences of a batch that came from raw text."""
    source, columns = batch.source, _columns(batch)
    assert isinstance(source, SourceText)
    fields = (columns.get(name, repeat(None)) for name in Word._fields)
    words = list(map(Word._make, zip(*fields, strict=False)))
    sentences = [Sentence(words[start:stop]) for start, stop in pairwise(batch.offsets)]
    for sentence in sentences:
        start, end = sentence.start, sentence.end = sentence[0].start, sentence[-1].end
        sentence.text = source.text[
            start - source.characters_before : end - source.characters_before
        ]
    return sentences


def format_json_lines(batch: SentenceBatch) -> str:
    """A line for each sentence. Only raw text has a `text` and offsets."""
    columns = _columns(batch)
    if batch.confidences is not None:
        columns["confidence"] = [round(confidence, 4) for confidence in batch.confidences]
    words = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    sentences: list[dict[str, object]] = [{"words": some} for some in batch.split(words)]
    if isinstance(batch.source, SourceText):
        for place, sentence in enumerate(annotated_sentences(batch)):
            sentences[place] = vars(sentence) | sentences[place]
    return "".join(json.dumps(sentence, ensure_ascii=False) + "\n" for sentence in sentences)


def _columns(batch: SentenceBatch) -> dict[str, list[object]]:
    columns: dict[str, list[object]] = {"text": list(batch.words)}
    if isinstance(source := batch.source, SourceText):
        columns["start"] = (source.starts + source.characters_before).tolist()
        columns["end"] = (source.ends + source.characters_before).tolist()
    for name, cells in batch.with_morph_split().columns.items():
        columns[name] = [None if cell in (UNKNOWN_TAG, NO_TAG) else cell for cell in cells]
    return columns
