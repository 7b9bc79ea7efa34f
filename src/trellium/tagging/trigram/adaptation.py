"""Adding a corpus to a trigram model whose own corpus is gone.

The model's estimates show about how often it saw each word, tag and state. The new corpus gets a
model with the same states, and the two are blended by those counts.
"""

from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.kernels.tagging.lookup import FIRST_ROOT
from trellium.kernels.tagging.search import Choices, Transitions
from trellium.tagging.counts import CorpusCounts, Tally, in_dictionary_order, indices_among
from trellium.tagging.trigram.blending import Heirs, Source, Symbols, blended, total_counts
from trellium.tagging.trigram.emissions import WordModel
from trellium.tagging.trigram.estimation import (
    UNSEEN_STATE_COUNT,
    States,
    as_lexicon,
    estimate_transitions,
    likeliest_first,
    tag_chances,
)
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.spelling import CLASSES, SpellingModel, shared_state
from trellium.tagging.trigram.spelling_training import dictionary_of, train_spelling_further
from trellium.tagging.words import WordIndex

# A user's sentences are few, and are the kind of text that matters. So they count many times
# over: up to this share of what the model has seen, and at most so many times.
_SHARE = 1.0
_MOST_WEIGHT = 1500.0
# A word's tags there are meant as they stand, and spelling has only a little to learn.
_SETTINGS = Settings(tag_of_word=0.05, rate=0.1, sharpening=1.0)


class _Candidates(NamedTuple):
    """The rows of a lexicon, with about how often each word was seen with its tag."""

    words: Ints
    tags: Ints
    states: Ints
    records: Ints  # or -1
    counts: Floats


def adapted_model(
    base: TrigramModel, corpus: CorpusCounts, ngram: int, stand_ins: Ints
) -> TrigramModel:
    """The model with the `corpus` added, whose first tags must be the model's.

    `stand_ins` has, for each further tag, the one of the model's that is most like it.
    """
    most = min(max(base.emissions.most, _SETTINGS.candidates), len(corpus.tags))
    settings = replace(_SETTINGS, candidates=most, beam=base.emissions.beam)
    seen = (1 / base.emissions.unseen_scales).sum()
    weight = float(np.clip(_SHARE * seen / corpus.pairs.counts.sum(), 1, _MOST_WEIGHT))

    known = _known_candidates(base)
    states = States(corpus, settings, _own_usages(base, known))
    old = _old_source(base, known, states)
    estimates, _ = estimate_transitions(corpus, states, ngram, settings)
    new = _new_source(estimates, corpus, states, _record_ids(base, known, states), weight)
    state_counts = total_counts(old.states, new.states)
    transitions = blended(old, new, states.tags, _heirs(old, new, stand_ins))

    words = in_dictionary_order([*base.words.forms, *corpus.words])
    old_ids = indices_among(base.words.forms, words)
    new_ids = indices_among(corpus.words, words)
    known = known._replace(words=old_ids[known.words], states=old.states.ids[known.states])
    shape = len(words), len(corpus.tags)
    word, tag = corpus.pairs.ids
    pairs = Tally.of((new_ids[word], tag), shape, weight * corpus.pairs.counts)
    pairs = pairs.plus(_commonest_tags(base.emissions.spelling, known, old_ids, shape))
    dictionary = dictionary_of(words, pairs, np.ones(len(words), np.bool_))
    spelling = train_spelling_further(
        base.emissions.spelling, corpus, dictionary, new_ids, settings
    )

    chances = tag_chances(corpus, new_ids, spelling, settings)
    word, tag = chances.ids
    state, record = states.of(word, tag)
    records = np.append(new.records.ids, -1)[record]
    counts = weight * chances.counts * corpus.pairs.totals()[word]
    added = _Candidates(new_ids[word], tag, state, records, counts)
    lexicon = _joined_lexicon(known, added, shape, state_counts, settings)

    emissions = WordModel(lexicon, spelling, 1 / state_counts, most, base.emissions.beam)
    index = WordIndex(words, base.words.matching)
    return TrigramModel(corpus.tags, index, transitions, emissions)


def _known_candidates(base: TrigramModel) -> _Candidates:
    words, rows = base.emissions.entries(np.arange(len(base.words)))
    tags, states, contexts = (rows[name].astype(np.int64) for name in ("tag", "state", "context"))
    return _Candidates(words, tags, states, contexts - FIRST_ROOT, base.emissions.counts(rows))


def _own_usages(base: TrigramModel, known: _Candidates) -> list[tuple[str, int]]:
    """The word and tag of each state that is not shared. One that no word leads to has ""."""
    first = CLASSES * len(base.tags)
    usages = [("", 0)] * (len(base.transitions.state_share) - 1 - first)
    for row in np.flatnonzero((known.states >= first) & (known.states < first + len(usages))):
        word = base.words.forms[known.words[row]]
        usages[known.states[row] - first] = word.lower(), int(known.tags[row])
    return usages


def _record_ids(base: TrigramModel, known: _Candidates, states: States) -> Ints:
    """For each of the new corpus's records, the model's for the same usage, or a further one."""
    forms = [word.lower() for word in base.words.forms]
    rows = zip(known.words.tolist(), known.tags.tolist(), known.records.tolist(), strict=True)
    ids = {(forms[word], tag): record for word, tag, record in rows if record >= 0}
    further = count(known.records.max() + 1)
    return np.array([ids[use] if use in ids else next(further) for use in states.recorded], int)


def _old_source(base: TrigramModel, known: _Candidates, states: States) -> Source:
    """New tags come before the boundary's, and their states among the shared ones."""
    tags = len(base.tags)
    all_tags = int(states.tags[-1])
    state_counts = 1 / base.emissions.unseen_scales
    tag_counts = base.transitions.tag_prior * state_counts.sum()
    shared = shared_state(np.arange(CLASSES)[:, None], np.arange(tags), all_tags).ravel()
    state_ids = np.append(shared, np.arange(CLASSES * all_tags, len(states.tags)))
    record_counts = np.bincount(known.records + 1, known.counts)[1:].astype(np.float64)
    return Source(
        base.transitions,
        Symbols(np.append(np.arange(tags), all_tags), tag_counts),
        Symbols(state_ids, state_counts),
        Symbols(np.arange(len(record_counts)), record_counts),
    )


def _new_source(
    transitions: Transitions, corpus: CorpusCounts, states: States, records: Ints, weight: float
) -> Source:
    counts = weight * np.append(corpus.pairs.counts, corpus.openings.sum())
    state_counts = np.bincount(states.of_pair, counts).astype(np.float64) + UNSEEN_STATE_COUNT
    tag_counts = np.bincount(states.tags, state_counts).astype(np.float64)
    record_counts = np.bincount(states.record_of_pair + 1, counts)[1:].astype(np.float64)
    return Source(
        transitions,
        Symbols(np.arange(len(tag_counts)), tag_counts),
        Symbols(np.arange(len(state_counts)), state_counts),
        Symbols(records, record_counts),
    )


def _heirs(old: Source, new: Source, stand_ins: Ints) -> dict[str, Heirs]:
    """The further tags, and the states that words share with them."""
    tags = len(new.tags.ids) - 1
    further = np.arange(tags - len(stand_ins), tags)
    classes = np.arange(CLASSES)[:, None]
    states = shared_state(classes, further, tags).ravel()
    like_states = shared_state(classes, stand_ins, tags).ravel()
    return {
        "tags": Heirs(further, stand_ins, total_counts(old.tags, new.tags)),
        "states": Heirs(states, like_states, total_counts(old.states, new.states)),
    }


def _commonest_tags(
    spelling: SpellingModel, known: _Candidates, ids: Ints, shape: tuple[int, int]
) -> Tally:
    """Words x tags: the counts that a spelling model's dictionary was made from."""
    dictionary = spelling.dictionary
    counts = np.bincount(known.words, known.counts)[ids, None] * dictionary.shares
    pairs = Tally.of((ids.repeat(2), dictionary.tags.ravel()), shape, counts.ravel())
    return pairs.where(pairs.counts > 0)


def _joined_lexicon(
    known: _Candidates,
    added: _Candidates,
    shape: tuple[int, int],
    state_counts: Floats,
    settings: Settings,
) -> Choices:
    """One candidate for each word and tag, with a state of its own or a record if either has."""
    fields: list[Array] = list(map(np.concatenate, zip(known, added, strict=True)))
    both = _Candidates(*fields)
    pairs = Tally.of((both.words, both.tags), shape, both.counts)
    rows = pairs.indices(both.words, both.tags)
    states = np.zeros(len(pairs.keys), np.int64)
    records = np.full(len(pairs.keys), -1)
    np.maximum.at(states, rows, both.states)
    np.maximum.at(records, rows, both.records)

    likely = likeliest_first(pairs, settings)
    rows = pairs.indices(*likely.ids)
    emissions = likely.counts / state_counts[states[rows]]
    return as_lexicon(likely, states[rows], records[rows], emissions, len(state_counts) - 1)
