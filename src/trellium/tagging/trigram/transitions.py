"""Estimating how states follow each other."""

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.tagging.lattice import Transitions
from trellium.tagging.census import Census
from trellium.tagging.tally import Tally
from trellium.tagging.trigram.neighbours import estimate_neighbours
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.states import States
from trellium.tagging.trigram.tries import Level, build_trie

_UNSEEN_STATE_COUNT = 0.1


def estimate_transitions(
    census: Census, states: States, ngram: int, settings: Settings
) -> tuple[Transitions, Floats]:
    """The transitions, and P(state) for each state. Names count back: s1 comes just before s0."""
    size, tags = len(states.tags), len(census.tags) + 1
    trigrams = census.tally(lambda *pairs: [states.of_pair[p] for p in pairs], (size,) * 3)
    (s2, s1, s0), counts = trigrams.ids, trigrams.counts
    t2, t1, t0 = states.tags[s2], states.tags[s1], states.tags[s0]

    state_prior = trigrams.totals(axis=2) + _UNSEEN_STATE_COUNT
    state_prior /= state_prior.sum()
    tag_prior = np.bincount(states.tags, state_prior).astype(np.float64)
    state_share = state_prior / tag_prior[states.tags]

    tag_pairs = Tally.of((t1, t0), (tags, tags), counts)
    mixed_pairs = Tally.of((t1, s0), (tags, size), counts)
    state_pairs = Tally.of((s1, s0), (size, size), counts)
    after_tag = Level.of(tag_pairs, settings.tag_after_tag)
    mixed = Level.of(mixed_pairs, settings.state_after_tag)
    after_state = Level.of(state_pairs, settings.state_after_state)

    deep = (s1 != states.boundary) & (ngram == 3)  # a first word has only the boundary before it
    s2, s1, s0, t2, t1, t0, counts = (column[deep] for column in (s2, s1, s0, t2, t1, t0, counts))

    def tally(contexts: Ints, context_count: int, outcomes: Ints) -> Tally:
        return Tally.of((contexts, outcomes), (context_count, size), counts)

    def tag_given(contexts: Ints, context_count: int, caution: float) -> Floats:
        """The smoothed probability of each trigram's last tag."""
        seen = tally(contexts, context_count, t0)
        level = Level.of(seen, caution)
        chances: Floats = level.rest[contexts] * tag_prior[t0]
        chances += level.own[seen.places(contexts, t0)]
        return chances

    def tag_lifts(contexts: Ints, context_count: int, caution: float, coarser: Floats) -> Level:
        """How many times likelier a tag is in these contexts than the `coarser` estimate has it."""
        seen = tally(contexts, context_count, t0)
        level = Level.of(seen, caution)
        level.own[seen.places(contexts, t0)] /= coarser  # the same for all trigrams of one place
        return level

    usual = tag_given(t1, tags, settings.tag_after_tag)
    pair = tag_pairs.places(t2, t1)
    after_two_tags = tag_lifts(pair, len(tag_pairs.keys), settings.tag_after_two_tags, usual)
    usual = tag_given(t2, tags, settings.tag_after_tag)
    after_gap = tag_lifts(s2, size, settings.tag_after_gap, usual)
    triples = tally(state_pairs.places(s2, s1), len(state_pairs.keys), s0)
    after_two_states = Level.of(triples, settings.state_after_two_states)

    tries = (
        build_trie(tags, after_tag, after_two_tags),
        build_trie(size, mixed),
        build_trie(size, after_state, after_two_states),
        build_trie(tags, after_gap),
        *estimate_neighbours(census, states, state_pairs, settings),
    )
    return Transitions(tag_prior, state_share, *tries), state_prior
