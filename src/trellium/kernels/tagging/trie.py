"""Sparse conditional distributions in a double-array trie (Aoe 1989).

A node is a context, and its children are the outcomes seen there. A child can be a longer context
in turn. The child for a symbol lies at `base + symbol`, if that slot names the node as its parent,
so a look-up takes constant time and memory follows what was seen, not the size of the tag set.
"""

import numpy as np

from trellium.arrays import Array, Ints
from trellium.kernels.compiler import kernel, no_refcount

# Single precision is ample for an estimate, and fits more nodes in the cache. Sums use double.
NODE = np.dtype(
    [
        ("base", np.uint32),
        ("parent", np.int32),
        ("own", np.float32),  # as an outcome: the probability that its own count earns it
        ("rest", np.float32),  # as a context: the weight left for a coarser estimate
    ]
)
UNSEEN = 0  # the node of whatever training never saw: it has no children, own is 0 and rest is 1
FIRST_ROOT = 1


@no_refcount
def child(trie: Array, node: int, symbol: int) -> int:
    slot = int(np.int64(trie[node]["base"])) + symbol
    return slot if trie[slot]["parent"] == node else UNSEEN


@no_refcount
def interpolate(trie: Array, context: int, outcome: int, coarser: float) -> float:
    """P(outcome | context), given its estimate from a `coarser` context."""
    own, rest = trie[child(trie, context, outcome)]["own"], trie[context]["rest"]
    return float(own) + float(rest) * coarser


@kernel
def interleave(offsets: Ints, symbols: Ints, order: Ints, reserved: int, width: int) -> Ints:
    """Find a base for each row of symbols below `width`, so that no two share a slot.

    Rows come in `order`, longest first, and the short ones fill the gaps. Each search goes on
    from the last, and starts again only when rows have become shorter by an eighth.
    """
    bases = np.zeros(len(offsets) - 1, np.int64)
    taken = np.zeros(reserved + 4 * width, np.bool_)
    taken[:reserved] = True
    slot, length_at_restart = reserved, width
    for row in order:
        start, stop = offsets[row], offsets[row + 1]
        if 8 * (stop - start) <= 7 * length_at_restart:
            slot, length_at_restart = reserved, stop - start
        at = start
        while at < stop:
            if slot + 2 * width > len(taken):
                longer = np.zeros(2 * len(taken), np.bool_)
                for old in range(len(taken)):
                    longer[old] = taken[old]
                taken = longer
            bases[row] = max(slot - symbols[start], 0)
            if taken[bases[row] + symbols[at]]:
                slot, at = slot + 1, start
            else:
                at += 1
        for at in range(start, stop):
            taken[bases[row] + symbols[at]] = True
    return bases
