"""What stands beside each word, compared with what stands beside others in its state.

A lift is P(neighbour | word, state) / P(neighbour | state). It is 1 where the word adds nothing.
"""

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.tagging.census import Census
from trellium.tagging.tally import Tally
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.states import States
from trellium.tagging.trigram.tries import Level, build_trie


def estimate_neighbours(
    census: Census, states: States, state_pairs: Tally, settings: Settings
) -> tuple[Array, Array]:
    """Tries of the lifts for the neighbour before a word, and for the one after it."""
    shape, state_of = (census.boundary + 1, len(states.tags)), states.of_pair
    before = census.tally(lambda _, left, right: (right, state_of[left]), shape)
    after = census.tally(lambda _, left, right: (left, state_of[right]), shape)
    backwards = Tally.of(state_pairs.ids[::-1], state_pairs.shape, state_pairs.counts)
    return _side(before, backwards, states, settings), _side(after, state_pairs, states, settings)


def _side(beside: Tally, usual: Tally, states: States, settings: Settings) -> Array:
    """`beside` counts (pair, neighbour's state), and `usual` (state, neighbour's state).

    The lift for a neighbour's state is interpolated with that for its tag, and that with 1. States
    are children of their tags, and all is weighted so that the three terms need only be added.
    """
    beside = beside.where(states.record_of_pair[beside.ids[0]] >= 0)
    (pair, neighbour), shape = beside.ids, (states.records, len(states.tags))
    state, record = states.of_pair[pair], states.record_of_pair[pair]

    def lifts(outcome: Ints, expected: Floats, caution: float) -> Level:
        seen = Tally.of((record, outcome), shape, beside.counts)
        surprise = Tally.of((record, outcome), shape, beside.counts / expected).counts / seen.counts
        level = Level.of(seen, caution)
        return level._replace(own=level.own * surprise)

    totals, tag = usual.totals()[state], states.tags[neighbour]
    usual_tags = Tally.of((usual.ids[0], states.tags[usual.ids[1]]), usual.shape, usual.counts)
    by_tag = lifts(tag, usual_tags.at(state, tag) / totals, settings.tag_beside_word)
    by_state = lifts(neighbour, usual.at(state, neighbour) / totals, settings.state_beside_word)

    record, left = by_state.contexts, by_state.rest
    by_tag = by_tag._replace(own=by_tag.own * left[by_tag.contexts], rest=by_tag.rest * left)
    parents = Tally.of((record, states.tags[by_state.outcomes]), shape)
    parent = parents.places(record, states.tags[by_state.outcomes])
    order = parent.argsort(kind="stable")
    below = parent[order], by_state.outcomes[order], by_state.own[order], np.ones(len(parents.keys))
    return build_trie(len(states.tags), by_tag, Level(*below))
