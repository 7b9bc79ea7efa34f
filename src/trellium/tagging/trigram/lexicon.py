"""Each word's candidate states, and the probability that each emits it.

Counts and spelling give P(tag | word), and Bayes' rule turns that round:
P(word | state) = P(tag | word) P(word) / P(state).
"""

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.batch import offsets_of
from trellium.kernels.tagging.lattice import CANDIDATE, Choices
from trellium.kernels.tagging.trie import FIRST_ROOT, UNSEEN
from trellium.tagging.census import Census
from trellium.tagging.tally import Tally, witten_bell
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.spelling import Speller, spell
from trellium.tagging.trigram.spelling_training import places_in
from trellium.tagging.trigram.states import States, shared_state

_WORDS_AT_A_TIME = 1 << 14


def as_candidates(tags: Ints, states: Ints, contexts: Ints | int, emissions: Floats) -> Array:
    candidates = np.zeros(len(tags), CANDIDATE)
    candidates["tag"], candidates["state"] = tags, states
    candidates["context"], candidates["emission"] = contexts, emissions
    return candidates


def build_lexicon(
    census: Census,
    listed: Bools,
    states: States,
    state_prior: Floats,
    speller: Speller,
    settings: Settings,
) -> Choices:
    """A row for each listed word, and a last one for the sentence boundary."""
    likely = _pruned(_tag_chances(census, listed, speller, settings), settings)
    likely = likely.where(listed[likely.ids[0]])
    (word, tag), tags = likely.ids, len(census.tags)
    pair = census.pairs.places(word, tag).clip(max=census.boundary - 1)
    seen = census.pairs.keys[pair] == likely.keys
    state = np.where(seen, states.of_pair[pair], shared_state(states.classes[word], tag, tags))
    counts = census.pairs.totals()
    emission = likely.counts * (counts / counts.sum())[word] / state_prior[state]
    candidates = as_candidates(
        np.append(tag, tags),
        np.append(state, states.of_pair[-1]),
        np.append(np.where(seen, FIRST_ROOT + pair, UNSEEN), UNSEEN),
        np.append(emission, 1.0),
    )
    sizes = np.bincount(word, minlength=len(listed))[listed]
    return Choices(offsets_of(np.append(sizes, 1)), candidates)


def _tag_chances(census: Census, listed: Bools, speller: Speller, settings: Settings) -> Tally:
    """P(tag | word): a rare word's counts lean on what its spelling suggests."""
    pairs, counts, word = census.pairs, census.pairs.totals(), census.pairs.ids[0]
    own, rest = witten_bell(word, pairs.counts, len(counts), settings.tag_of_word)
    is_rare = counts <= settings.rare
    parts = [(word, pairs.ids[1], np.where(is_rare[word], own, pairs.counts / counts[word]))]
    rare, places = np.flatnonzero(is_rare), places_in(listed)
    for start in range(0, len(rare), _WORDS_AT_A_TIME):
        some = rare[start : start + _WORDS_AT_A_TIME]
        spelled = spell([census.words[i] for i in some], np.zeros(len(some), bool), places[some])
        guesses = speller.guess(spelled, settings.candidates, settings.cutoff)
        guessed = some.repeat(np.diff(guesses.offsets))
        parts.append((guessed, guesses.columns, rest[guessed] * guesses.values))
    *ids, chances = map(np.concatenate, zip(*parts, strict=True))
    return Tally.of(ids, pairs.shape, chances)


def _pruned(chances: Tally, settings: Settings) -> Tally:
    order, rank = chances.ranked()
    best = chances.counts[order[rank == 0]][chances.ids[0]]
    kept = (rank < settings.candidates) & (chances.counts[order] > settings.cutoff * best)
    return chances.where(np.sort(order[kept]))
