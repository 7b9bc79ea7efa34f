"""Estimating how states follow each other, and which tags stand beside each word."""

import numpy as np

from trellium.arrays import Array, Floats
from trellium.kernels.tagging.lattice import Transitions
from trellium.tagging.census import Census
from trellium.tagging.tally import Tally
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.states import States
from trellium.tagging.trigram.tries import Level, build_trie

_UNSEEN_STATE_COUNT = 0.1


def estimate_transitions(
    census: Census, states: States, ngram: int, settings: Settings
) -> tuple[Transitions, Floats]:
    """The transitions, and P(state) for each state."""
    size, tags = len(states.tags), len(census.tags) + 1
    trigrams = census.tally(lambda *pairs: [states.of_pair[p] for p in pairs], (size,) * 3)
    (s2, s1, s0), counts = trigrams.ids, trigrams.counts
    t2, t1, t0 = states.tags[s2], states.tags[s1], states.tags[s0]

    state_prior = trigrams.totals(axis=2) + _UNSEEN_STATE_COUNT
    state_prior /= state_prior.sum()
    tag_prior = np.bincount(states.tags, state_prior).astype(np.float64)

    tag_pairs = Tally.of((t1, t0), (tags, tags), counts)
    mixed_pairs = Tally.of((t1, s0), (tags, size), counts)
    state_pairs = Tally.of((s1, s0), (size, size), counts)
    deep = (s1 != size - 1) & (ngram == 3)  # the first word has only the boundary before it

    def after_two(pairs: Tally, first: Array, second: Array) -> Tally:
        ids = pairs.places(first[deep], second[deep]), s0[deep]
        return Tally.of(ids, (len(pairs.keys), size), counts[deep])

    by_tags = build_trie(
        size,
        Level.of(tag_pairs, settings.tag_after_tag),
        Level.of(after_two(tag_pairs, t2, t1), settings.state_after_two_tags),
    )
    mixed = build_trie(size, Level.of(mixed_pairs, settings.state_after_tag))
    by_states = build_trie(
        size,
        Level.of(state_pairs, settings.state_after_state),
        Level.of(after_two(state_pairs, s2, s1), settings.state_after_two_states),
    )

    shape, tag_of = (census.boundary + 1, tags), census.tag_of_pair
    before = census.tally(lambda _, left, right: (right, tag_of[left]), shape)
    after = census.tally(lambda _, left, right: (left, tag_of[right]), shape)
    beside = (_lifts(side, states, settings.tag_beside_word) for side in (before, after))
    shares = state_prior / tag_prior[states.tags]
    return Transitions(tag_prior, shares, by_tags, mixed, by_states, *beside), state_prior


def _lifts(beside: Tally, states: States, caution: float) -> Array:
    """P(tag beside | word, state) / P(tag beside | state), smoothed towards 1.

    It is 1 already for a state that has only one word, so those are left out.
    """
    beside = beside.where(np.append(~states.is_own, False)[beside.ids[0]])
    (pair, tag), tags = beside.ids, beside.shape[1]
    state = states.of_pair[pair]
    by_state = Tally.of((state, tag), (len(states.tags), tags), beside.counts)
    usual = by_state.counts[by_state.places(state, tag)] / by_state.totals()[state]
    level = Level.of(beside, caution)
    return build_trie(tags, level._replace(own=level.own / usual))
