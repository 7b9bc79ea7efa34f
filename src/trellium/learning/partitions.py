"""Ways of sharing some rows of the data out among the states, each of which makes a start."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.emissions.clustering import nearest_seeds, standardised
from trellium.emissions.space import have_numbers

_KINDS = "level", "spread", "seeds", "local level", "local spread", "stretches"
_LEAKS = 1e-3, 0.03, 0.3
_LEAKS_OF_REPORTS = 0.02, 0.5
# Whether stretches differ in spread as well as in level, and the fewest rows that one may have
_SEGMENTATIONS = (False, 1), (True, 10), (False, 10), (True, 3)
_MOST_SEQUENCES = 16
_MOST_CUTS = 512  # for a segmentation to choose among; EM then moves each to its exact row


class Partitions(NamedTuple):
    """S ways of sharing N rows out."""

    members: Ints  # S x N: each row's state
    leaks: Floats  # S: how much of every row is spread over all the states instead
    weights: Floats  # S x N: how much each row counts

    def shares(self, span: slice, states: int) -> Floats:
        """N x SK: each state's share of each row, in the ways that are in `span`."""
        leaks = self.leaks[span, None, None]
        # NumPy is slow along a short axis, so the rows go last until the end.
        shares = (self.members[span, None] == np.arange(states)[:, None]) * (1 - leaks)
        shares += leaks / states
        shares *= self.weights[span, None]
        return np.ascontiguousarray(shares.reshape(-1, shares.shape[2]).T)


def varied_partitions(
    features: Floats, states: int, count: int, rng: np.random.Generator
) -> Partitions:
    """So many partitions, of each kind in turn, for rows that are in order of time.

    States may differ in level or in spread, from point to point or only over a stretch.
    """
    points = standardised(features)
    kinds = [_KINDS[number % len(_KINDS)] for number in range(count)]
    measures = np.einsum("sd,td->st", rng.standard_normal((count, points.shape[1])), points)
    spreads = [kind.endswith("spread") for kind in kinds]
    measures[spreads] = abs(measures[spreads])
    local = [kind.startswith("local") for kind in kinds]
    reaches = np.rint(len(points) ** rng.uniform(0.1, 0.6, sum(local))).astype(np.int64)
    measures[local] = _running_means(measures[local], reaches)
    members = _bands(measures, states, rng)
    for own, kind in zip(members, kinds, strict=True):
        if kind == "seeds":
            own[:] = nearest_seeds(points, states, rng)
        elif kind == "stretches":
            stretches = states * int(rng.integers(1, 5))
            ends = rng.standard_gamma(2.0, stretches).cumsum()
            times = np.arange(len(points)) * (ends[-1] / len(points))
            own[:] = (rng.permutation(stretches) % states)[ends.searchsorted(times)]
    return Partitions(members, rng.choice(_LEAKS, count), np.ones(members.shape))


def reported_partitions(reports: Ints, count: int, rng: np.random.Generator) -> Partitions:
    """So many partitions in which each row goes, more or less firmly, to the state it `reports`."""
    members = np.tile(reports, (count, 1))
    return Partitions(members, rng.uniform(*_LEAKS_OF_REPORTS, count), np.ones(members.shape))


def ordered_partitions(
    features: Floats,
    sequences: Ints,
    progress: Floats,
    states: int,
    count: int,
    rng: np.random.Generator,
) -> Partitions:
    """So many partitions in which the states follow one another through each of the `sequences`.

    The first few are optimal segmentations. The others cut at random, by each row's `progress`
    through its sequence.
    """
    members = _bands(np.tile(progress, (count, 1)), states, rng)
    partitions = Partitions(members, rng.choice(_LEAKS, count), np.ones(members.shape))
    present = np.flatnonzero(have_numbers(features))
    points = standardised(_filled(features[present]))
    _, firsts, lengths = np.unique(sequences[present], return_index=True, return_counts=True)
    longest = np.argsort(-lengths, kind="stable")[:_MOST_SEQUENCES]
    chosen = longest[lengths[longest] >= max(states, 2)]
    for way, (own_spreads, shortest) in enumerate(_SEGMENTATIONS[:count] if len(chosen) else ()):
        partitions.leaks[way] = _LEAKS[0] / len(points)
        partitions.weights[way] = _LEAKS[0]
        cuts = max(int(_MOST_CUTS / len(chosen) ** 0.5), states)
        for first, length in zip(firsts[chosen], lengths[chosen], strict=True):
            own = slice(first, first + length)
            least = min(shortest, length // (2 * states))
            members[way, present[own]] = _best_stretches(
                points[own], states, cuts, own_spreads, least
            )
            partitions.weights[way, present[own]] = 1.0
    return partitions


def _filled(features: Floats) -> Floats:
    """With each gap bridged from its neighbours, where the column's mean would look like a jump."""
    filled = features.copy()
    for column in filled.T:
        known = np.flatnonzero(~np.isnan(column))
        if 0 < len(known) < len(column):
            column[:] = np.interp(np.arange(len(column)), known, column[known])
    return filled


def _bands(measures: Floats, states: int, rng: np.random.Generator) -> Ints:
    """Each row of `measures` cut into bands from the lowest to the highest, at random quantiles."""
    count, length = measures.shape
    quantiles = rng.dirichlet(np.full(states, 2.0), count).cumsum(axis=1)[:, :-1]
    ranks = np.minimum((quantiles * length).astype(np.intp), length - 1)
    edges = np.take_along_axis(np.sort(measures), ranks, axis=1)
    members = np.zeros(measures.shape, np.int64)
    # Lowered, so that a change of units cannot move a value that ties with an edge.
    lowered = measures - 1e-9
    for edge in edges.T:
        members += edge[:, None] < lowered
    return members


def _running_means(measures: Floats, reaches: Ints) -> Floats:
    """Along each row, over so many values to either side."""
    count, length = measures.shape
    sums = np.hstack([np.zeros((count, 1)), measures.cumsum(axis=1)])
    begins = np.maximum(np.arange(length) - reaches[:, None], 0)
    ends = np.minimum(np.arange(length) + reaches[:, None] + 1, length)
    rows = np.arange(count)[:, None]
    return np.asarray((sums[rows, ends] - sums[rows, begins]) / (ends - begins))


def _best_stretches(points: Floats, count: int, cuts: int, own_spreads: bool, least: int) -> Ints:
    """Each point's stretch, in the likeliest division for normal noise (Bellman 1961)."""
    bounds = np.unique(np.linspace(0, len(points), cuts + 1).astype(np.int64))
    sums = np.vstack([np.zeros(points.shape[1]), points.cumsum(axis=0)])[bounds]
    squares = np.append(0.0, (points * points).sum(axis=1).cumsum())[bounds]
    products = sums @ sums.T
    # At [i, j], of the stretch from bound i up to bound j
    sizes = bounds - bounds[:, None]
    totals = products.diagonal() + products.diagonal()[:, None] - 2 * products
    costs = np.maximum(squares - squares[:, None] - totals / np.maximum(sizes, 1), 0)
    if own_spreads:  # with a row's worth of quiet noise, or a few ties would have none
        noise = np.quantile(np.square(np.diff(points, axis=0)).sum(axis=1), 0.25) + 1e-6
        costs = sizes * np.log((costs + noise) / np.maximum(sizes, 1))
    costs[sizes < max(least, 1)] = np.inf

    best = costs[0]
    begins = []
    for _ in range(count - 1):
        options = best[:, None] + costs
        begins.append(options.argmin(axis=0))
        best = options.min(axis=0)
    ends = [len(bounds) - 1]
    for before in reversed(begins):
        ends.insert(0, int(before[ends[0]]))
    return np.arange(count).repeat(np.diff(bounds[ends], prepend=0))
