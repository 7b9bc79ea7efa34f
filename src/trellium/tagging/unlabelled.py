"""What text without tags says about its words: the tags that their neighbours suggest."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import count

import numpy as np

from trellium.arrays import Floats, Ints, slices
from trellium.errors import TrelliumError
from trellium.kernels.tagging.features import SHARE_STEPS, SUGGESTIONS
from trellium.tagging.counts import SpooledCorpus, Tally, merged
from trellium.tagging.formats.sentences import SentenceBatch
from trellium.tagging.pipeline import map_ahead
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.spelling import Usage
from trellium.tagging.words import WordIds

_MOST_WORDS = 1 << 40
_WORDS_AT_A_TIME = 2048
_COMMON_WORDS = 100
_PRIOR_COUNT = 0.2  # for each kind of neighbour


def study_usage(
    batches: Iterable[SentenceBatch], model: TrigramModel, corpus: SpooledCorpus, settings: Settings
) -> tuple[Usage, list[SentenceBatch]]:
    """Which tags each word's neighbours in raw text suggest, and the text's first sentences.

    A neighbour is one of the commonest words, or else the tag that the model gives it. The text is
    read once, and memory grows with its vocabulary, not with its length.
    """
    counts: Counter[str] = Counter()
    for word, times in zip(corpus.words, corpus.counts().tolist(), strict=True):
        counts[word.lower()] += times
    common = [word for word, _ in counts.most_common(_COMMON_WORDS)]
    tags = len(model.tags)
    sample = list[SentenceBatch]()
    own = dict(zip(common, count(tags + 1)))
    kinds = tags + 1 + len(common)  # of neighbour; the one after the tags is the sentence's edge
    ids: dict[str, int] = defaultdict(count().__next__)
    around_tags = np.zeros(tags * 2 * kinds)

    def tagged(batch: SentenceBatch) -> tuple[SentenceBatch, WordIds, Ints]:
        found = model.words.look_up(batch.words)
        return batch, found, model.decode(found, np.array(batch.offsets), False)[0]

    def tallies() -> Iterable[Tally]:
        for batch, (types, _, _), given in map_ahead(tagged, (b for b in batches if b.words)):
            if sum(len(each.words) for each in sample) < settings.self_trained:
                sample.append(SentenceBatch(batch.words, sorted(set(batch.offsets))))
            forms = model.words.matching.forms(types.types)
            words = np.array([ids[form] for form in forms])[types.numbers]
            kind = np.array([own.get(form.lower(), -1) for form in forms])[types.numbers]
            is_open_class = np.tile(kind < 0, 2)
            neighbours = _neighbours(np.where(kind < 0, given, kind), batch.offsets, tags, kinds)
            cells = np.tile(given, 2) * 2 * kinds + neighbours
            around_tags[:] += np.bincount(cells[is_open_class], minlength=len(around_tags))
            yield Tally.of((np.tile(words, 2), neighbours), (_MOST_WORDS, 2 * kinds))

    if (around_words := merged(tallies())) is None:
        raise TrelliumError("the unlabelled text has no words")
    usage = _usage(list(ids), around_words, around_tags.reshape(tags, 2, kinds), settings)
    return usage, sample


def _neighbours(kind: Ints, offsets: list[int], edge: int, kinds: int) -> Ints:
    """The kind on the left of each word, and then `kinds` plus the kind on the right of each."""
    left = np.append(edge, kind)
    right = np.append(edge, np.append(kind[1:], edge))
    left[offsets] = edge
    right[offsets] = edge
    return np.append(left[:-1], kinds + right[1:])


def _usage(words: list[str], around_words: Tally, around_tags: Floats, settings: Settings) -> Usage:
    tags, _, kinds = around_tags.shape
    usual = around_tags.sum(axis=0) + 1
    chances = around_tags + _PRIOR_COUNT * kinds * usual / usual.sum(axis=1, keepdims=True)
    evidence = np.log(chances / chances.sum(axis=2, keepdims=True)).reshape(tags, -1).T
    prior = np.log(around_tags.sum(axis=(1, 2)) + 1)

    word, neighbour = around_words.ids
    counts = around_words.counts
    totals = np.bincount(word, counts) / 2
    best = np.zeros((len(words), SUGGESTIONS), np.int32)
    shares = np.zeros((len(words), SUGGESTIONS), np.int32)
    for some in slices(0, len(words), _WORDS_AT_A_TIME):
        mine = slice(*word.searchsorted([some.start, some.stop]))
        table = np.zeros((len(totals[some]), 2 * kinds))
        table[word[mine] - some.start, neighbour[mine]] = counts[mine]
        # A word's uses are not independent, so their evidence grows more slowly than their number.
        scores = table @ evidence / np.sqrt(totals[some, None]) + prior / 2
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
        top = np.argsort(-scores, kind="stable")[:, :SUGGESTIONS]
        kept = np.take_along_axis(scores, top, 1) / scores.sum(axis=1, keepdims=True)
        best[some, : top.shape[1]] = top
        shares[some, : top.shape[1]] = (SHARE_STEPS * kept).round()

    inside = totals - np.bincount(word, counts * (neighbour == tags))
    hints = np.column_stack([_habits(words, inside), best * (shares > 0), shares])
    chosen = np.argsort(-totals, kind="stable")[: settings.most_described]
    return Usage([words[each] for each in chosen.tolist()], hints[chosen])


def _habits(words: list[str], inside: Floats) -> Ints:
    """How often each word has a capital, from 2 for hardly ever to 5, or 1 if that is unknown.

    `inside` counts each word's uses that are not first in a sentence.
    """
    numbers: dict[str, int] = defaultdict(count().__next__)
    groups = np.array([numbers[word.lower()] for word in words])
    has_capital = np.array([word[:1].isupper() for word in words])
    totals = np.bincount(groups, inside)[groups]
    shares = np.bincount(groups, inside * has_capital)[groups] / totals.clip(min=1)
    return np.where(totals > 0, 2 + np.digitize(shares, [0.05, 0.5, 0.95]), 1)
