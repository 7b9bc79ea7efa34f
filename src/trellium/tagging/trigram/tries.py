"""Building the tries that the kernels read conditional probabilities from."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.batch import offsets_of
from trellium.kernels.tagging.trie import FIRST_ROOT, NODE, interleave
from trellium.tagging.tally import Tally, witten_bell


class Level(NamedTuple):
    """The outcomes of each context. Contexts are the roots, or the outcomes of the level above."""

    contexts: Ints  # sorted
    outcomes: Ints
    own: Floats  # for each outcome
    rest: Floats  # for each context

    @staticmethod
    def of(tally: Tally, caution: float) -> "Level":
        contexts, outcomes = tally.ids
        own, rest = witten_bell(contexts, tally.counts, tally.shape[0], caution)
        return Level(contexts, outcomes, own, rest)


def build_trie(width: int, *levels: Level) -> Array:
    """A trie in which any symbol below `width` may be looked up at any node."""
    # Until they have slots, nodes are numbered in order: the roots, then level after level.
    firsts = offsets_of(len(level.rest) for level in levels)
    parents = np.concatenate([level.contexts + firsts[i] for i, level in enumerate(levels)])
    symbols = np.concatenate([level.outcomes for level in levels])
    sizes = np.bincount(parents, minlength=firsts[-1])
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    reserved = FIRST_ROOT + len(levels[0].rest)
    bases = interleave.sized(40 * len(symbols))(offsets_of(sizes), symbols, order, reserved, width)

    children = bases[parents] + symbols
    slots = np.append(np.arange(FIRST_ROOT, reserved), children)
    trie = np.zeros(max(reserved, bases.max(initial=0) + width), NODE)
    trie["parent"], trie["rest"] = -1, 1.0
    trie["parent"][children] = slots[parents]
    trie["own"][children] = np.concatenate([level.own for level in levels])
    trie["base"][slots[: len(bases)]] = bases
    trie["rest"][slots[: len(bases)]] = np.concatenate([level.rest for level in levels])
    return trie
