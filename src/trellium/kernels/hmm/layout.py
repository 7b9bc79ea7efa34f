"""The arrays that the kernels of this folder take and fill.

A kernel works on pieces: whole sequences, or parts of one that was too long to run alone. A piece
that is *linked* to a next one runs one step past its end, where nothing is observed. What it holds
there is the next piece's entry, and what the next piece holds at its first position is its exit.

W is the number of states, rounded up to a multiple of TILE with states that cannot be reached.
"""

from typing import NamedTuple

from trellium.arrays import Bools, Floats, Ints

TILE = 4

# Logarithms are shifted back to zero once they drift this far, before they lose digits.
DRIFT = 1024.0

# Tracing back, a transition's logarithm is scaled by this. Of paths that tie to within rounding,
# the one that was ahead a step earlier then wins, however the states are numbered.
TIE_BREAK = 1 - 2.0**-40


class Arcs(NamedTuple):
    """Transitions grouped by target: group g is the entries from `bounds[g]` to `bounds[g + 1]`."""

    bounds: Ints
    sources: Ints
    weights: Floats  # one row per entry


class Pieces(NamedTuple):
    """P pieces and their evidence: probabilities or their logarithms, as the kernel prefers."""

    table: Floats  # R x W; the last row is for a step at which nothing is observed
    rows: Ints  # the table row of each position
    firsts: Ints  # P; the position at which each piece begins
    lengths: Ints  # P; at least 1
    opens: Bools  # P; whether the piece begins its sequence
    linked: Bools  # P; whether another piece follows it
    entries: Floats  # P x W, or 1 x W for all; the states' weights before the first observation
    exits: Floats  # P x W, or 1 x W for all; their weights after the last step
    order: Ints  # P; the pieces from the longest to the shortest


class Outcome(NamedTuple):
    """What a kernel finds. Messages are kept only if there is a row for each piece."""

    scores: Floats  # P; log-likelihoods, of the likeliest state alone where the piece is linked
    forward: Floats  # the entry for the next piece
    backward: Floats  # the exit for the previous piece


class Tallies(NamedTuple):
    """Where posteriors are added up. The last row of a table takes what belongs nowhere."""

    weights: Floats  # P; how much each piece counts
    targets: Ints  # the row of `states` for each position
    states: Floats  # any rows x W
    edges: Floats  # 3 x W; first states and last states
    arcs: Floats  # shaped like the forward arcs' weights, or empty to skip them
