"""The lattice of a sentence, and the probability of a step through it. It knows no words.

Each position has a few candidate states. Since a state depends on the two before it, a cell of
the lattice is a pair: a candidate, and one of the position before. The cells that end in one
candidate lie together, as a group.
"""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.kernels.compiler import no_refcount
from trellium.kernels.tagging.trie import FIRST_ROOT, UNSEEN, child, interpolate

CANDIDATE = np.dtype(
    [
        ("tag", np.uint32),
        ("state", np.uint32),
        ("context", np.uint32),  # the root of this word and tag in `before` and `after`
        ("odds", np.float32),  # P(tag | word) over that of the likeliest tag, to prune by
        ("emission", np.float64),  # P(word | state)
    ]
)
CELL = np.dtype(
    [
        *((name, CANDIDATE[name]) for name in ("emission", "tag", "state", "context")),
        ("source", np.uint32),  # the first cell of the group that leads here
        ("back", np.uint32),  # the one in that group on the best path here
        ("group_end", np.uint32),  # in a group's first cell: the place after its last,
        ("lead", np.float64),  # and the highest `best` in it
        ("tags", np.uint32),  # the pair as a context in `Transitions.tags`
        ("states", np.uint32),  # and in `Transitions.states`
        ("gap", np.uint32),  # its first state as a context in `Transitions.gap`
        ("best", np.float64),  # these three are rescaled at each position
        ("forward", np.float64),
        ("backward", np.float64),
    ],
    align=True,
)


class Transitions(NamedTuple):
    """For T tags and S states. The last of each is the boundary between sentences."""

    tag_prior: Floats  # T: P(tag)
    state_share: Floats  # S: P(state | its tag)
    # The rest are tries. A lift says how many times likelier than usual something is.
    tags: Array  # P(tag | tag), and below that the lift from the tag before those
    mixed: Array  # P(state | tag)
    states: Array  # P(state | state), and below that P(state | two states)
    gap: Array  # the lift of a tag from the state two places back
    before: Array  # the lift of a tag or state just before a word
    after: Array  # and just after it


class Choices(NamedTuple):
    """Word i may be any of `candidates[offsets[i]:offsets[i + 1]]`, likeliest first."""

    offsets: Ints
    candidates: Array


def as_candidates(
    tags: Ints, states: Ints, contexts: Ints | int, odds: Floats, emissions: Floats
) -> Array:
    candidates = np.zeros(len(tags), CANDIDATE)
    candidates["tag"], candidates["state"], candidates["context"] = tags, states, contexts
    candidates["odds"], candidates["emission"] = odds, emissions
    return candidates


@no_refcount
def pair_terms(model: Transitions, previous: Array, cell: Array) -> tuple[float, float]:
    """P(state | the state before), and the emission as changed by both words' neighbours."""
    tag, state, context = int(cell["tag"]), int(cell["state"]), int(cell["context"])
    tag_before, state_before = int(previous["tag"]), int(previous["state"])
    chance = interpolate(model.tags, FIRST_ROOT + tag_before, tag, model.tag_prior[tag])
    chance *= model.state_share[state]
    chance = interpolate(model.mixed, FIRST_ROOT + tag_before, state, chance)
    chance = interpolate(model.states, FIRST_ROOT + state_before, state, chance)
    leftwards = _lift(model.before, context, tag_before, state_before)
    rightwards = _lift(model.after, int(previous["context"]), tag, state)
    emission: float = cell["emission"] * leftwards * rightwards
    return chance, emission


@no_refcount
def _lift(neighbours: Array, context: int, tag: int, state: int) -> float:
    if context == UNSEEN:
        return 1.0
    by_state = interpolate(neighbours, child(neighbours, context, tag), state, 0.0)
    return interpolate(neighbours, context, tag, 1.0) + by_state


@no_refcount
def step(model: Transitions, previous: Array, cell: Array, terms: tuple[float, float]) -> float:
    """P(state | the pair `previous`) times the emission, from the `pair_terms`."""
    (chance, emission), tag = terms, int(cell["tag"])
    chance *= interpolate(model.tags, int(previous["tags"]), tag, 1.0)
    chance *= interpolate(model.gap, int(previous["gap"]), tag, 1.0)
    return interpolate(model.states, int(previous["states"]), int(cell["state"]), chance) * emission
