"""The steps of a chain in continuous time, and the jumps and the waiting that they imply.

The step over a gap t is exp(Q t), for the matrix of rates Q. With a pace r that is no less than any
state's rate of leaving, that is the mean of the powers of B = I + Q / r under Poisson weights of
mean r t (Jensen 1953). No term is negative, so a zero stays zero, a tiny chance keeps its digits,
and repeated eigenvalues are no special case. A long gap is halved, and its matrix squared.

There are S models, and U runs of rows that share their rates: run u is from `bounds[u]` up to
`bounds[u + 1]`. The powers of B are worked out once for a run. Matrices are flat, in row order.
"""

from typing import NamedTuple

from trellium.arrays import Bools, Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount

MOST_HALVINGS = 64  # after which any chain that floats can tell from a stuck one has settled
TERMS_BEYOND_STATES = 40  # enough for the longest gap that is not halved

_MOST_JUMPS = 4.0  # expected in a gap that is not halved
_NEGLIGIBLE = 1e-16
_SLOWEST_PACE = 1e-200


class Workspace(NamedTuple):
    """For K states, and N terms of the series."""

    powers: Floats  # N x KK, of B
    weights: Floats  # N, of those
    squares: Floats  # (MOST_HALVINGS + 1) x KK; the matrix of the halved gap, and each square
    pulls: Floats  # (N + 2) x KK; the slope by each power, and room for two more matrices


@kernel
@no_refcount
def exponentials(
    rates: Floats, bounds: Ints, gaps: Floats, exact: Bools, space: Workspace, matrices: Floats
) -> None:
    """Fill the T x S x KK `matrices`, from U x S x KK `rates` and T `gaps`.

    The weight of a step into a state that is `exact` is the density of entering it just then.
    """
    states = len(exact)
    for run in range(len(rates)):
        for model in range(rates.shape[1]):
            own = rates[run, model]
            pace = _uniformise(own, states, space.powers)
            known = 2
            for t in range(bounds[run], bounds[run + 1]):
                terms, halvings = _poisson_weights(pace * gaps[t], states, space.weights)
                known = _raise(space.powers, states, known, terms)
                _exponential(space, states, terms, halvings)
                chances = space.squares[halvings]
                step = matrices[t, model]
                for cell in range(len(step)):
                    step[cell] = chances[cell]
                for target in range(states):
                    for source in range(states if exact[target] else 0):
                        if source != target:
                            density = _entering(chances, own, states, source, target)
                            step[source * states + target] = density


@kernel
@no_refcount
def expected_jumps(
    rates: Floats,
    bounds: Ints,
    gaps: Floats,
    exact: Bools,
    space: Workspace,
    steps: Floats,
    matrices: Floats,
    jumps: Floats,
) -> None:
    """From the T x S x KK counts of `steps` and their `matrices`, fill the U x S x KK `jumps`.

    Those are the expected jumps from state to state, with the time spent in each on the diagonal.
    Both follow from the slope of the steps' log-probability by each cell of Q (Hobolth and Jensen
    2011), which is found by going back through the squares and then through the powers.
    """
    states = len(exact)
    pulls = space.pulls
    for run in range(len(rates)):
        for model in range(rates.shape[1]):
            own = rates[run, model]
            slopes = jumps[run, model]
            _clear(slopes)
            pace = _uniformise(own, states, space.powers)
            known = 2
            used = 0
            for t in range(bounds[run], bounds[run + 1]):
                terms, halvings = _poisson_weights(pace * gaps[t], states, space.weights)
                known = _raise(space.powers, states, known, terms)
                while used < terms:
                    _clear(pulls[used])
                    used += 1
                pull = pulls[-1]
                enters = _ratios(steps[t, model], matrices[t, model], exact, pull)
                if halvings or enters:
                    _exponential(space, states, terms, halvings)
                if enters:
                    _back_through_entries(space.squares[halvings], own, exact, pull, slopes)
                for level in range(halvings - 1, -1, -1):
                    _back_through_square(space.squares[level], states, pull, pulls[-2])
                for term in range(1, terms):
                    _add(pulls[term], space.weights[term], pull)
            _back_through_powers(space, states, used, pace, slopes)
            for source in range(states):
                for target in range(states):
                    if source != target:
                        slopes[source * states + target] *= own[source * states + target]


@no_refcount
def _uniformise(rates: Floats, states: int, powers: Floats) -> float:
    """Make the first two `powers` I and B, and return the pace."""
    pace = _SLOWEST_PACE
    for state in range(states):
        pace = max(pace, -rates[state * states + state])
    for cell in range(len(rates)):
        powers[0, cell] = 0.0
        powers[1, cell] = rates[cell] / pace
    for state in range(states):
        powers[0, state * states + state] = 1.0
        powers[1, state * states + state] += 1.0
    return pace


@no_refcount
def _poisson_weights(mean: float, states: int, weights: Floats) -> tuple[int, int]:
    """Fill in those of the halved `mean`. Returns how many matter, and how often it was halved."""
    halvings = 0
    while mean > _MOST_JUMPS and halvings < MOST_HALVINGS:
        mean /= 2
        halvings += 1
    mean = min(mean, _MOST_JUMPS)
    weights[0] = 1.0
    total = 1.0
    least = 0.0
    terms = 1
    while terms < len(weights) and weights[terms - 1] > least:
        weights[terms] = weights[terms - 1] * (mean / terms)
        total += weights[terms]
        if terms == states - 1:  # the first term of the chance of the longest way
            least = _NEGLIGIBLE * min(weights[terms], 1.0)
        terms += 1
    scale = 1 / total
    for term in range(terms):
        weights[term] *= scale
    return terms, halvings


@no_refcount
def _raise(powers: Floats, states: int, known: int, wanted: int) -> int:
    """Work out the powers from those `known` up to those `wanted`."""
    for power in range(known, wanted):
        _multiply(powers[1], powers[power - 1], states, powers[power])
    return max(known, wanted)


@no_refcount
def _exponential(space: Workspace, states: int, terms: int, halvings: int) -> None:
    squares = space.squares
    _clear(squares[0])
    for term in range(terms):
        _add(squares[0], space.weights[term], space.powers[term])
    for level in range(halvings):
        square = squares[level + 1]
        _multiply(squares[level], squares[level], states, square)
        for row in range(0, len(square), states):  # or rounding would double with each square
            total = 0.0
            for cell in range(row, row + states):
                total += square[cell]
            for cell in range(row, row + states):
                square[cell] /= total


@no_refcount
def _entering(chances: Floats, rates: Floats, states: int, source: int, target: int) -> float:
    """The density of being in any other state at the end of the gap, and then jumping."""
    density = 0.0
    for last in range(states):
        density += chances[source * states + last] * rates[last * states + target]
    return density


@no_refcount
def _ratios(counts: Floats, weights: Floats, exact: Bools, pull: Floats) -> bool:
    """The slope by each weight goes to `pull`. Returns whether any step enters an exact state."""
    for cell in range(len(pull)):
        pull[cell] = counts[cell] / max(weights[cell], 1e-290)
    states = len(exact)
    for target in range(states):
        for source in range(states if exact[target] else 0):
            if source != target and pull[source * states + target] > 0:
                return True
    return False


@no_refcount
def _back_through_entries(
    chances: Floats, rates: Floats, exact: Bools, pull: Floats, slopes: Floats
) -> None:
    """Turn a `pull` on the densities into one on the `chances`, and `slopes` by the last jump."""
    states = len(exact)
    for target in range(states):
        for source in range(states if exact[target] else 0):
            if source != target:
                entry = pull[source * states + target]
                pull[source * states + target] = 0.0
                for last in range(states):
                    if not exact[last]:
                        pull[source * states + last] += entry * rates[last * states + target]
                        slopes[last * states + target] += entry * chances[source * states + last]


@no_refcount
def _back_through_square(root: Floats, states: int, pull: Floats, spare: Floats) -> None:
    """Turn a `pull` on the square of a matrix into one on that `root`."""
    for i in range(states):
        for j in range(states):
            total = 0.0
            for k in range(states):
                total += pull[i * states + k] * root[j * states + k]
                total += root[k * states + i] * pull[k * states + j]
            spare[i * states + j] = total
    for cell in range(len(pull)):
        pull[cell] = spare[cell]


@no_refcount
def _back_through_powers(
    space: Workspace, states: int, terms: int, pace: float, slopes: Floats
) -> None:
    """Add to the `slopes` by Q what the pulls on the powers come to. Each is B times the last."""
    for power in range(terms - 1, 0, -1):
        pull = space.pulls[power]
        below = space.powers[power - 1]
        for i in range(states):
            for j in range(states):
                chance = space.powers[1, i * states + j]
                if chance > 0 or i == j:
                    total = 0.0
                    for k in range(states):
                        total += pull[i * states + k] * below[j * states + k]
                        space.pulls[power - 1, j * states + k] += chance * pull[i * states + k]
                    slopes[i * states + j] += total / pace


@no_refcount
def _multiply(left: Floats, right: Floats, states: int, product: Floats) -> None:
    _clear(product)
    for i in range(states):
        for j in range(states):
            factor = left[i * states + j]
            if factor > 0:
                for k in range(states):
                    product[i * states + k] += factor * right[j * states + k]


@no_refcount
def _add(total: Floats, factor: float, matrix: Floats) -> None:
    for cell in range(len(total)):
        total[cell] += factor * matrix[cell]


@no_refcount
def _clear(matrix: Floats) -> None:
    for cell in range(len(matrix)):
        matrix[cell] = 0.0
