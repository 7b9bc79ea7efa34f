"""Each word's candidate states, and the probability that each emits it.

Counts and spelling give P(tag | word), and Bayes' rule turns that round:
P(word | state) = P(tag | word) P(word) / P(state).
"""

import numpy as np

from trellium.arrays import Bools, Floats
from trellium.batch import offsets_of
from trellium.kernels.tagging.lattice import Choices, as_candidates
from trellium.kernels.tagging.trie import FIRST_ROOT, UNSEEN
from trellium.tagging.corpus_counts import CorpusCounts
from trellium.tagging.protocol import Allowed
from trellium.tagging.tally import Tally, witten_bell
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.spelling import SpellingModel, spell
from trellium.tagging.trigram.spelling_training import places_in
from trellium.tagging.trigram.transitions import States

_WORDS_AT_A_TIME = 1 << 14


def build_lexicon(
    corpus: CorpusCounts,
    listed: Bools,
    states: States,
    state_prior: Floats,
    spelling: SpellingModel,
    settings: Settings,
) -> Choices:
    """A row for each listed word, and a last one for the sentence boundary."""
    likely = _pruned(_tag_chances(corpus, listed, spelling, settings), settings)
    likely = likely.where(listed[likely.ids[0]])
    likely = likely.where(likely.ranked()[0])  # the search wants the likeliest first
    (word, tag), counts = likely.ids, corpus.pairs.totals()
    state, record = states.of(word, tag)
    emission = likely.counts * (counts / counts.sum())[word] / state_prior[state]
    emission = emission.astype(np.float32)  # as precise as the tries, and half the size in a file
    candidates = as_candidates(
        np.append(tag, len(corpus.tags)),
        np.append(state, states.boundary),
        np.append(np.where(record >= 0, FIRST_ROOT + record, UNSEEN), UNSEEN),
        np.append(likely.counts / likely.counts[word.searchsorted(word)], 1.0),
        np.append(emission, 1.0),
    )
    sizes = np.bincount(word, minlength=len(listed))[listed]
    return Choices(offsets_of(np.append(sizes, 1)), candidates)


def _tag_chances(
    corpus: CorpusCounts, listed: Bools, spelling: SpellingModel, settings: Settings
) -> Tally:
    """P(tag | word): a rare word's counts lean on what its spelling suggests."""
    pairs, counts, word = corpus.pairs, corpus.pairs.totals(), corpus.pairs.ids[0]
    own, rest = witten_bell(word, pairs.counts, len(counts), settings.tag_of_word)
    is_rare = counts <= settings.rare
    parts = [(word, pairs.ids[1], np.where(is_rare[word], own, pairs.counts / counts[word]))]
    rare, places = np.flatnonzero(is_rare), places_in(listed)
    for start in range(0, len(rare), _WORDS_AT_A_TIME):
        some = rare[start : start + _WORDS_AT_A_TIME]
        spelled = spell(
            [corpus.words[i] for i in some], np.zeros(len(some), bool), places[some], spelling.hints
        )
        beam, allowed = settings.beam_for(spelling.tags), Allowed.anything(len(some), spelling.tags)
        guesses = spelling.guess(spelled, settings.candidates, beam, allowed)
        guessed = some.repeat(np.diff(guesses.offsets))
        parts.append((guessed, guesses.columns, rest[guessed] * guesses.values))
    *ids, chances = map(np.concatenate, zip(*parts, strict=True))
    return Tally.of(ids, pairs.shape, chances)


def _pruned(chances: Tally, settings: Settings) -> Tally:
    order, rank = chances.ranked()
    best = chances.counts[order[rank == 0]][chances.ids[0]]
    least = settings.beam_for(chances.shape[1]) * best
    kept = (rank < settings.candidates) & (chances.counts[order] >= least)
    return chances.where(np.sort(order[kept]))
