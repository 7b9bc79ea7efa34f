"""The lattice of a sentence, and the probability of a step through it. It knows no words.

Each position has a few candidate states. Since a state depends on the two before it, a cell of
the lattice is a pair: a candidate, and one of the position before.
"""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.kernels.compiler import borrower
from trellium.kernels.tagging.trie import FIRST_ROOT, interpolate

CANDIDATE = np.dtype(
    [
        ("tag", np.int32),
        ("state", np.int32),
        ("context", np.int32),  # the root of this word and tag in `before` and `after`
        ("emission", np.float64),  # P(word | state)
    ],
    align=True,
)
CELL = np.dtype(
    [
        *((name, CANDIDATE[name]) for name in ("emission", "tag", "state", "context")),
        ("first", np.int32),  # the cells that lead here, which all end in one candidate,
        ("last", np.int32),  # lie from `first` up to but without `last`
        ("back", np.int32),  # the one of them on the best path here
        ("tags", np.int32),  # the pair as a context in `Transitions.tags`
        ("states", np.int32),  # and in `Transitions.states`
        ("best", np.float64),  # these three are rescaled at each position
        ("forward", np.float64),
        ("backward", np.float64),
    ]
)


class Transitions(NamedTuple):
    """For T tags and S states. The last of each is the boundary between sentences."""

    tag_prior: Floats  # T: P(tag)
    state_share: Floats  # S: P(state | its tag)
    tags: Array  # tries: P(tag | tag), and below that P(state | two tags)
    mixed: Array  # P(state | tag)
    states: Array  # P(state | state), and below that P(state | two states)
    before: Array  # how much likelier a tag is just before a word than before its state
    after: Array  # and just after


class Choices(NamedTuple):
    """Word i may be any of `candidates[offsets[i]:offsets[i + 1]]`."""

    offsets: Ints
    candidates: Array


@borrower
def pair_terms(model: Transitions, previous: Array, cell: Array) -> tuple[float, float, float]:
    """P(state | tag before), P(state | state before), and the emission in this context."""
    tag, state, context = int(cell["tag"]), int(cell["state"]), int(cell["context"])
    tag_before, state_before = int(previous["tag"]), int(previous["state"])
    of_tag = interpolate(model.tags, FIRST_ROOT + tag_before, tag, model.tag_prior[tag])
    coarser = of_tag * model.state_share[state]
    after_tag = interpolate(model.mixed, FIRST_ROOT + tag_before, state, coarser)
    after_state = interpolate(model.states, FIRST_ROOT + state_before, state, after_tag)
    leftwards = interpolate(model.before, context, tag_before, 1.0)
    rightwards = interpolate(model.after, int(previous["context"]), tag, 1.0)
    return after_tag, after_state, cell["emission"] * leftwards * rightwards


@borrower
def step(
    model: Transitions, previous: Array, state: int, terms: tuple[float, float, float]
) -> float:
    """P(state | the pair `previous`) times the emission, from the `pair_terms`."""
    after_tag, after_state, emission = terms
    after_tags = interpolate(model.tags, int(previous["tags"]), state, after_tag)
    coarser = 0.5 * (after_tags + after_state)
    return interpolate(model.states, int(previous["states"]), state, coarser) * emission
