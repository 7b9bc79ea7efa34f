"""k-means, with greedy k-means++ seeding (Arthur and Vassilvitskii 2007), for starting values."""

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.errors import TrelliumError

_ROUNDS = 20
_LEAK = 1e-3  # what each cluster takes of the others' points, so that none starts empty


def clipped(sample: Floats) -> Floats:
    """Pull far outliers in, or each would claim a cluster."""
    ordered = np.sort(sample, axis=0)
    counts = np.count_nonzero(~np.isnan(sample), axis=0)
    if not counts.all():
        raise TrelliumError("a column of the data has no values to start from")
    ranks = np.round(np.array([[0.01], [0.99]]) * (counts - 1)).astype(np.intp)
    low, high = np.take_along_axis(ordered, ranks, axis=0)
    reach = np.where(high > low, high - low, np.inf)
    return sample.clip(low - reach, high + reach)


def _distances(points: Floats, centres: Floats) -> Floats:
    """Squared distances from each of the `centres` to T x D `points`, along a new last axis."""
    if points.shape[1] == 1:
        return np.square(centres - points[:, 0])
    squares = (centres**2).sum(axis=-1)[..., None] + (points**2).sum(axis=1)
    return np.asarray(np.maximum(squares - 2 * np.einsum("...d,td->...t", centres, points), 0))


def _seeds(points: Floats, count: int, rng: np.random.Generator, options_each: int) -> Floats:
    centres = points[rng.integers(len(points), size=count)]
    nearest = _distances(points, centres[:1])[0]
    for cluster in range(1, count):
        marks = rng.random(options_each) * nearest.sum()
        candidates = points[nearest.cumsum().searchsorted(marks).clip(max=len(points) - 1)]
        options = np.minimum(_distances(points, candidates), nearest)
        best = options.sum(axis=1).argmin()
        centres[cluster] = candidates[best]
        nearest = options[best]
    return centres


def _k_means(points: Floats, count: int, rng: np.random.Generator) -> tuple[float, Ints]:
    centres = _seeds(points, count, rng, 2 + int(np.log(count)))
    for _ in range(_ROUNDS):
        distances = _distances(points, centres)
        members = distances.argmin(axis=0)
        sizes = np.bincount(members, minlength=count)[:, None]
        sums = np.array([np.bincount(members, column, count) for column in points.T]).T
        previous = centres
        centres = np.where(sizes > 0, sums / sizes.clip(1), centres)
        if np.array_equal(previous, centres):
            break
    # Rounded, so that a change of units cannot tip the choice between equal clusterings.
    return round(float(distances.min(axis=0).mean()), 9), members


def standardised(values: Floats) -> Floats:
    """Each column with the mean 0 and the variance 1. What is missing is put at the mean."""
    present = ~np.isnan(values)
    counts = np.maximum(np.count_nonzero(present, axis=0), 1)
    centred = np.where(present, values - np.nansum(values, axis=0) / counts, 0.0)
    spread = np.sqrt((centred * centred).sum(axis=0) / counts)
    return np.asarray(centred / np.where(spread > 0, spread, 1))


def responsibilities(values: Floats, count: int, rng: np.random.Generator, tries: int) -> Floats:
    """Each point's share in each of `count` clusters, N x count, whatever the columns' units.

    The clusters are the best of so many `tries`. With none, they are just those of random seeds,
    which differ more from each other than k-means does.
    """
    points = standardised(values)
    if not tries:
        return softened(nearest_seeds(points, count, rng), count)
    _, members = min((_k_means(points, count, rng) for _ in range(tries)), key=lambda run: run[0])
    return softened(members, count)


def nearest_seeds(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Each point's cluster, about so many random points that lie well apart."""
    return np.asarray(_distances(points, _seeds(points, count, rng, 1)).argmin(axis=0))


def softened(members: Ints, count: int) -> Floats:
    """Shares, N x count, that are all in each point's own cluster but for a little."""
    shares = np.full((len(members), count), _LEAK / count)
    shares[np.arange(len(members)), members] += 1 - _LEAK
    return shares
