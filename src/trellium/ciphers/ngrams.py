"""Counts of runs of letters, and the smoothed costs that the search reads.

An n-gram is one integer: its letters are the digits, in a base that is the size of the alphabet.
"""

from functools import cached_property

import numpy as np

from trellium.arrays import Array, Floats, Ints

# A cost is -log(probability) in twelfths of a nat, so that it fits in a byte.
COSTS_PER_NAT = 12
_LONGEST = 5
_MAX_CELLS = 2**27


def order_for(base: int) -> int:
    """The longest n-grams whose table is of a sensible size."""
    return max(order for order in range(1, _LONGEST + 1) if base**order <= _MAX_CELLS)


def window_codes(letters: Ints, base: int, order: int) -> Ints:
    """The n-gram that ends at each position. Before the text stands the last letter, a space."""
    padded = np.concatenate([np.full(order - 1, base - 1, letters.dtype), letters])
    codes = np.zeros(len(letters), np.int32)
    for place in range(order):
        codes *= base
        codes += padded[place : place + len(codes)]
    return codes


class Ngrams:
    """The distinct n-grams of a text, in increasing order, and how often each came."""

    def __init__(self, base: int, order: int, codes: Ints, counts: Ints) -> None:
        self.base = base
        self.order = order
        self.codes = codes
        self.counts = counts

    @staticmethod
    def count(letters: Ints, base: int) -> "Ngrams":
        order = order_for(base)
        codes = window_codes(letters, base, order)
        return Ngrams(base, order, *np.unique(codes, return_counts=True))

    def _counts_of_last(self, letters: int) -> Floats:
        cells = self.base**letters
        return np.bincount(self.codes % cells, self.counts, cells).astype(np.float64)

    @cached_property
    def triples(self) -> "Ngrams":
        counts = self._counts_of_last(3).astype(np.int64)
        return Ngrams(self.base, 3, counts.nonzero()[0], counts[counts > 0])

    @cached_property
    def pairs(self) -> Floats:
        """`pairs[a, b]` is how often b followed a, plus a little so that any pair is possible."""
        return self._counts_of_last(2).reshape(self.base, self.base) + 0.1

    @cached_property
    def costs(self) -> Array:
        """The cost of the last letter of every n-gram, given the others.

        This is interpolated Kneser-Ney smoothing with three discounts (Chen and Goodman 1999).
        """
        # Most n-grams come once, unless the text is several copies, which are no more evidence.
        copies = int(np.bincount(np.minimum(self.counts, 1000))[:1000].argmax()) or 1
        levels = [(self.codes, -(-self.counts // copies))]
        for order in range(self.order - 1, 0, -1):
            # A shorter n-gram counts once for each letter that was seen before it.
            levels.append(np.unique(levels[-1][0] % self.base**order, return_counts=True))
        costs = np.full(self.base, _as_costs(np.array(1 / self.base)))
        for order, (codes, counts) in enumerate(reversed(levels), 1):
            costs = _lengthened(costs, codes, counts, self.base, order)
        return costs


def _as_costs(probabilities: Floats) -> Array:
    costs: Array = np.minimum(np.rint(-COSTS_PER_NAT * np.log(probabilities)), 255)
    return costs.astype(np.uint8)


def _discounts(counts: Ints) -> Floats:
    """What is taken from each count, estimated from how many counts are 1, 2, 3 and 4."""
    seen = np.bincount(np.minimum(counts, 5), minlength=6)[1:5] + 1.0
    sizes = np.arange(1, 4)
    amounts = sizes - (sizes + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
    discounts: Floats = np.clip(amounts, 0.3, sizes - 0.05)[np.minimum(counts, 3) - 1]
    return discounts


def _lengthened(shorter: Array, codes: Ints, counts: Ints, base: int, order: int) -> Array:
    """The costs for one more letter of context: what is discounted is shared as in `shorter`."""
    contexts, owner = np.unique(codes // base, return_inverse=True)
    discounts = _discounts(counts)
    totals = np.bincount(owner, counts)
    spare = np.bincount(owner, discounts) / totals
    fallback = np.exp(shorter[codes % len(shorter)] / -COSTS_PER_NAT)

    costs = np.tile(shorter, base**order // len(shorter))
    rows = costs.reshape(-1, base)
    rows[contexts] = np.minimum(rows[contexts] + _as_costs(spare)[:, None].astype(np.int16), 255)
    costs[codes] = _as_costs((counts - discounts) / totals[owner] + spare[owner] * fallback)
    return costs
