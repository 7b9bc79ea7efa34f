"""The arrays that the plain and the lane kernels both take and fill.

There are K states, which read C columns of likelihoods, and S models side by side, of which there
is usually one. A kernel works on chunks: whole sequences, or parts of long ones. A part's *entry*
is alpha at the position before it, and its *exit* is beta at its last position. Its neighbours send
it these as messages.
"""

from typing import NamedTuple

from trellium.arrays import Floats, Ints

FORWARD = 0
BACKWARD = 1

# Viterbi's scores are shifted back to zero once they drift this far, before they lose digits. All
# kernels do so at the same steps, so that their rounding settles ties in the same way.
DRIFT = 1024.0

# Tracing back, a transition's logarithm is scaled by this. Of paths that tie to within rounding,
# the one that was ahead a step earlier then wins, however the states are numbered.
TIE_BREAK = 1 - 2.0**-40

BLOCK = 16  # neighbouring states, which fill the widest lanes


class Arcs(NamedTuple):
    """A graph's A arcs, in the order of their targets, for the plain kernels."""

    bounds: Ints  # K + 1; the arcs into state j are those from `bounds[j]` up to `bounds[j + 1]`
    sources: Ints  # A
    columns: Ints  # K; the column of the table that each state reads, or -1 if it is silent
    states: Ints  # from 0 up to K
    order: Ints  # the emitting states, and then each silent one after those that lead to it
    emitting: int  # how many states are not silent


class Network(NamedTuple):
    """`Arcs` with their weights, and two more silent states: K is the start, and K + 1 the end.

    Every path then leads from one to the other, and starting and ending are arcs like any others.
    """

    bounds: Ints
    sources: Ints
    logs: Floats
    columns: Ints
    order: Ints
    emitting: int


class Departures(NamedTuple):
    """A `Network`'s arcs in the order of their sources."""

    bounds: Ints
    targets: Ints
    logs: Floats
    columns: Ints
    order: Ints
    ranks: Ints  # each state's place in the `order`


class TileArcs(NamedTuple):
    """Which transitions of a matrix are not zero, for the lanes, which take a tile at a time.

    Going FORWARD, the arcs into tile g come from the states
    `sources[bounds[FORWARD, g] : bounds[FORWARD, g + 1]]`; going BACKWARD, they are reversed.
    """

    bounds: Ints
    sources: Ints
    spans: Floats  # 2 x K, or empty if they are wide; each state's first source, and its last + 1


class GraphArrays(NamedTuple):
    """A graph's weights. The lanes take K x K transitions, and the plain kernels one for each arc.

    `entries` and `exits` are logarithms, except in the lanes' forward and backward passes.
    """

    entries: Floats  # S x K for whole sequences, and a row for each chunk otherwise
    exits: Floats  # likewise
    transitions: Floats  # of all the models or of each; if `time_varying`, S for each position
    log_arrivals: Floats  # their logarithms, in the order of their targets
    models: int  # S
    time_varying: bool


class Table(NamedTuple):
    """The likelihood in each column at each position, up to 1; or for Viterbi, its logarithm."""

    values: Floats  # rows x S x C
    rows: Ints  # each position's row


class Bands(NamedTuple):
    """The arcs into a graph's emitting states: some in B bands, and the rest in a list.

    A band leads from a run of neighbouring states into those of one BLOCK, each to each.
    """

    blocks: Ints  # the bands into block n are those from `blocks[n]` up to `blocks[n + 1]`
    origins: Ints  # B; the state that leads into the block's first
    weights: Floats  # B + 1 x BLOCK logarithms: -inf where there is no arc, and in the last row
    bounds: Ints  # of the rest, which are laid out as `Arcs` are, but for whole blocks
    sources: Ints
    targets: Ints
    logs: Floats
    columns: Ints  # as in `Arcs`, but for whole blocks, and 0 for a silent state
    reach: Ints
    """2 x 2 x 2 x K: onwards or back; by any arc, or one into a silent state; and then the lowest
    state that those from k up lead to, or the highest + 1 for those up to k."""


class ChunkArrays(NamedTuple):
    """The chunks of one call, in the positions of its `Table`."""

    firsts: Ints  # the position at which each chunk begins
    lengths: Ints  # at least 1
    order: Ints  # the chunks from the longest to the shortest
    opens: Ints  # 1 if the chunk begins its sequence; empty if all are whole sequences
    closes: Ints  # 1 if it ends its sequence


class Output(NamedTuple):
    """What a kernel fills. All but the scores may be empty, and are then not worked out."""

    scores: Floats  # chunks x S; log P(the chunk | its entry)
    forward: Floats  # chunks x K; the entry for the next chunk
    backward: Floats  # chunks x K; the exit for the one before
    states: Floats  # positions x S x K, such as alpha; or posteriors, which are by column
    scales: Floats  # positions; what each row of that table was divided by


class Sums(NamedTuple):
    """Where forward-backward adds up expected counts. Any of these may be empty."""

    weights: Floats  # how much each chunk counts
    targets: Ints  # for each position, the row of `Output.states` to add its posteriors to
    edges: Floats  # 2 x S x K; first states and last states
    arrivals: Floats  # transitions, in the shape and order of `log_arrivals`
