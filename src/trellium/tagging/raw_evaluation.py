"""Scoring a whole pipeline from a treebank's raw text, as the CoNLL 2018 shared task does."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import tee
from typing import NamedTuple

import numpy as np

from trellium.tagging.evaluation import Score
from trellium.tagging.formats.conllu import surface_of
from trellium.tagging.formats.prose import read_prose
from trellium.tagging.formats.sentences import UNKNOWN_TAG, Blocks, SentenceBatch, SourceText
from trellium.tagging.pipeline import Pipeline, map_ahead

# The CoNLL 2018 shared task compares only these.
_UNIVERSAL_FEATURES = frozenset(
    """PronType NumType Poss Reflex Foreign Abbr Gender Animacy Number Case Definite Degree VerbForm
    Mood Tense Aspect Voice Evident Polarity Person Polite""".split()  # noqa: SIM905
)
_SENTENCES_AT_A_TIME = 4000
_MEASURES = {"upos": "upos", "xpos": "xpos", "feats": "features", "lemma": "lemmas"}


class _Word(NamedTuple):
    start: int  # of its token, among the characters that are not spaces
    end: int
    is_part: bool  # of a multiword token
    form: str
    cells: dict[str, str]


def evaluate_raw(pipeline: Pipeline, gold: Iterable[SentenceBatch]) -> dict[str, Score]:
    """The scores of tokens, sentences, words and each column, as in the CoNLL 2018 shared task.

    Words are aligned by the characters that they cover, so a wrong split costs too.
    """
    for_text, for_answers = tee(gold)
    # Every character of the treebank is in a token, even what looks like a block of code.
    batches = read_prose(_running_text(for_text), "the text", pipeline.tokeniser, erases=False)
    ours = _sentences(map_ahead(pipeline.annotate, batches))
    theirs = _sentences(for_answers)
    totals: dict[str, Score] = {}
    for wanted, found in _stretches(theirs, ours):
        for name, score in _scores(wanted, found):
            totals[name] = totals.get(name, Score(0, 0, 0)).plus(score)
    return totals


def _running_text(gold: Iterable[SentenceBatch]) -> Blocks:
    """The sentences joined by spaces, with a blank line before each new paragraph."""
    pieces: list[str] = []
    for batch in gold:
        tokens, _, texts, paragraphs = surface_of(batch)
        sentences = batch.offsets, tokens.split(tokens.words), texts, paragraphs
        for first, some, text, opens_paragraph in zip(*sentences, strict=False):
            if not text:
                raise batch.error(first, "this sentence has no CoNLL-U line `# text` to start from")
            if "".join(text.split()) != "".join("".join(some).split()):
                raise batch.error(first, "the tokens of this sentence do not spell out its text")
            if opens_paragraph and len(pieces) > _SENTENCES_AT_A_TIME:
                yield 0, "".join([*pieces, "\n\n"])
                pieces = []
            pieces += "\n\n" if opens_paragraph else " ", text
    yield 0, "".join([*pieces, "\n"])


def _sentences(batches: Iterable[SentenceBatch]) -> Iterator[list[_Word]]:
    at = 0
    for batch in batches:
        columns = batch.with_morph_split().columns
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        words: list[_Word] = []
        for token, size in _tokens(batch):
            start = at
            at += len("".join(token.split()))
            for word in range(len(words), len(words) + size):
                words.append(_Word(start, at, size > 1, batch.words[word].lower(), rows[word]))
        yield from batch.split(words)


def _tokens(batch: SentenceBatch) -> Iterator[tuple[str, int]]:
    """Each token, and the number of its words."""
    if not isinstance(source := batch.source, SourceText):
        surface = surface_of(batch)
        yield from zip(surface.tokens.words, np.diff(surface.firsts).tolist(), strict=True)
        return
    afters = dict(source.multiword.tolist())
    word = 0
    while word < len(batch.words):
        after = afters.get(word, word + 1)
        yield source.text[source.starts[word] : source.ends[after - 1]], after - word
        word = after


def _stretches(
    gold: Iterator[list[_Word]], predicted: Iterator[list[_Word]]
) -> Iterator[tuple[list[list[_Word]], list[list[_Word]]]]:
    """The fewest sentences of each side that cover the same characters."""
    for sentence in gold:
        wanted = [sentence]
        found = [next(predicted)]
        while (lead := wanted[-1][-1].end - found[-1][-1].end) != 0:
            behind, source = (found, predicted) if lead > 0 else (wanted, gold)
            behind.append(next(source))
        yield wanted, found


def _scores(gold: list[list[_Word]], predicted: list[list[_Word]]) -> Iterator[tuple[str, Score]]:
    wanted, found = ([word for sentence in side for word in sentence] for side in (gold, predicted))
    tokens = [{(word.start, word.end) for word in side} for side in (wanted, found)]
    yield "tokens", Score(len(tokens[0] & tokens[1]), *map(len, tokens))
    yield "sentences", Score(len(gold) == len(predicted) == 1, len(gold), len(predicted))
    pairs = list(_aligned(deque(wanted), deque(found)))
    yield "words", Score(len(pairs), len(wanted), len(found))
    for column, name in _MEASURES.items():
        if column in found[0].cells:
            right = sum(_agree(column, a.cells[column], b.cells[column]) for a, b in pairs)
            yield name, Score(right, len(wanted), len(found))


def _agree(column: str, gold: str, predicted: str) -> bool:
    if gold == predicted or (column == "lemma" and gold == UNKNOWN_TAG):
        return True
    return column == "feats" and _universal(gold) == _universal(predicted)


def _universal(feats: str) -> set[str]:
    return {each for each in feats.split("|") if each.partition("=")[0] in _UNIVERSAL_FEATURES}


def _aligned(gold: deque[_Word], predicted: deque[_Word]) -> Iterator[tuple[_Word, _Word]]:
    while gold and predicted:
        if gold[0].is_part or predicted[0].is_part:
            yield from _common_subsequence(*_take_multiword_span(gold, predicted))
        elif gold[0][:2] == predicted[0][:2]:
            yield gold.popleft(), predicted.popleft()
        else:
            (gold if gold[0].start <= predicted[0].start else predicted).popleft()


def _take_multiword_span(
    gold: deque[_Word], predicted: deque[_Word]
) -> tuple[list[_Word], list[_Word]]:
    """Take the words of each side that lie within a run of overlapping multiword tokens."""
    leader, other = (gold, predicted) if gold[0].is_part else (predicted, gold)
    end = leader[0].end
    if not other[0].is_part and other[0].start < leader[0].start:
        other.popleft()

    def is_inside(side: deque[_Word]) -> bool:
        return bool(side) and (side[0].start < end if side[0].is_part else side[0].end <= end)

    taken: tuple[list[_Word], list[_Word]] = [], []
    while is_inside(gold) or is_inside(predicted):
        side = 0 if gold and (not predicted or gold[0].start <= predicted[0].start) else 1
        word = (gold, predicted)[side].popleft()
        taken[side].append(word)
        end = max(end, word.end) if word.is_part else end
    return taken


def _common_subsequence(gold: list[_Word], predicted: list[_Word]) -> Iterator[tuple[_Word, _Word]]:
    """The pairs of words in the longest common subsequence of the two sides' forms."""
    # `longest[g][p]` is its length from those two positions on.
    longest = [[0] * (len(predicted) + 1) for _ in range(len(gold) + 1)]
    for g in reversed(range(len(gold))):
        for p in reversed(range(len(predicted))):
            matched = 1 + longest[g + 1][p + 1] if gold[g].form == predicted[p].form else 0
            longest[g][p] = max(matched, longest[g + 1][p], longest[g][p + 1])
    g = 0
    p = 0
    while g < len(gold) and p < len(predicted):
        if gold[g].form == predicted[p].form:
            yield gold[g], predicted[p]
            g += 1
            p += 1
        elif longest[g][p] == longest[g + 1][p]:
            g += 1
        else:
            p += 1
