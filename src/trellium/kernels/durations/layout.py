"""The arrays of the semi-Markov kernels, for K states and tables of stays up to D steps.

A stay weighs the probability of entering its state, times its emissions, times the probability of
its length. The first two factors do not depend on the length, so the sum over all the stays that
end at a row is a dot product of the earlier entries with the table of lengths.

Either factor can be far outside the range of a float. So both are cut into runs, each of numbers
within e ** RANGE of the run's level, which is a logarithm. A dot product within two runs cannot
underflow, and the products of different runs are added as logarithms.

Stays of more than D steps go on with a fixed probability, and so are pooled in one tail.
"""

from typing import NamedTuple

from trellium.arrays import Floats, Ints

RANGE = 300.0

# The two ways of weighing a stay of d steps so far: by P(stay = d), and by P(stay >= d).
ENDS = 0
LASTS = 1


class Chain(NamedTuple):
    """The jumps and the stays. Tables are 2 x K x D, by ENDS and LASTS, with d in column D - d."""

    jumps: Floats  # K x K
    log_jumps: Floats
    log_beyond: Floats  # K: log P(stay > D)
    log_onward: Floats  # K: the log-probability that a stay in the tail goes on
    log_leaving: Floats  # 2 x K: what a stay in the tail weighs, in the two ways
    logs: Floats
    values: Floats  # each over the level of its run
    levels: Floats
    firsts: Ints  # the column at which each one's run begins
    ceilings: Floats  # the largest of the logs up to each column


class Trellis(NamedTuple):
    """K x R, for R rows. Logarithms are of weights before the row's own emission."""

    entries: Floats  # the log-weight of beginning a stay here
    emitted: Floats  # the log-density, less the row's shift
    firsts: Ints  # the row at which this one's run of entries begins, whose entry is its level
    sums: Floats  # of `emitted`, from that row up to this one
    values: Floats  # the entry, over the weight that the run's first has here
    ceilings: Floats  # the largest log-weight of any entry so far, as at the run's first row
    arrivals: Floats  # the log-weight of the stay that passes into the tail here
    tails: Floats  # that of all in the tail
    totals: Floats  # 2 x K x R: that of all stays that end here, and of all that last until here


class Tallies(NamedTuple):
    """Expected counts, which the backward pass adds to."""

    starts: Floats  # K
    jumps: Floats  # K x K
    lengths: Floats  # 2 x K x D: of the stays that end, and of those that the data's end cuts off
    tails: Floats  # 3 x K: the same two for stays in the tail, and the steps that they spend there
