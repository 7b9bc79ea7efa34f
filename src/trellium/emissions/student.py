"""Measurements with heavy tails, such as daily returns."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, ratio
from trellium.emissions.base import Emissions
from trellium.emissions.floor import floor_for, variance_floor
from trellium.emissions.gamma import likeliest_shapes
from trellium.emissions.moments import Moments
from trellium.emissions.space import has_gaps
from trellium.families.parameters import Estimate, Positive, Real
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import Bundle

MOST_FREEDOM = 200.0  # which no data can tell from a Gaussian


def log_peaks(scales: Floats, freedoms: Floats) -> Floats:
    """The log-densities at the centres."""
    from scipy.special import betaln

    return np.asarray(-betaln(freedoms / 2, 0.5) - np.log(scales * np.sqrt(freedoms)))


def log_precision_peaks(freedoms: Floats) -> Floats:
    """The expected logarithm of the hidden precision, for a value at the centre."""
    from scipy.special import digamma

    return np.asarray(digamma((freedoms + 1) / 2) - np.log(freedoms / 2))


def better_spreads(
    old: Any,
    scatter: Floats,
    precisions: Floats,
    visits: Floats,
    log_precisions: Floats,
    floor: Floats,
    restrictions: Restrictions,
) -> tuple[Floats, Floats]:
    """New scales and freedoms for a family that has them, from sums under the hidden precisions."""
    least = np.minimum(floor, old.scales**2)
    average = ratio(precisions, visits, 1.0)
    # Letting the precisions' mean vary, and then moving it into the scale, is much quicker.
    can_move = (ratio(scatter, precisions) > least) & ~restrictions.locked("scales", least)
    level = np.where(can_move, average, 1.0)
    scales = np.sqrt(np.maximum(ratio(scatter, visits * level, old.scales**2), least))
    gaps = np.log(level) - ratio(log_precisions, visits) + average / level - 1
    freedoms = np.where(visits > 0, 2 * likeliest_shapes(gaps), old.freedoms)
    freedoms = restrictions.keep("freedoms", freedoms.clip(max=MOST_FREEDOM), old.freedoms)
    return restrictions.keep("scales", scales, old.scales), freedoms


def spread_gradients(
    family: Any, scatter: Floats, precisions: Floats, visits: Floats, log_precisions: Floats
) -> dict[str, Floats]:
    """The gradient by the scales and the freedoms, from the sums that `better_spreads` takes."""
    from scipy.special import digamma

    half = family.freedoms / 2
    per_visit = np.log(half) + 1 - digamma(half)
    return {
        "scales": (scatter / family.scales**2 - visits) / family.scales,
        "freedoms": (visits * per_visit + log_precisions - precisions) / 2,
    }


class StudentT(Emissions):
    """Each state emits D independent numbers from Student's t distributions.

    means: K x D, or just K where D is 1; their centres.
    scales: likewise.
    freedoms: likewise; the degrees of freedom, up to 200.

    A t is a Gaussian whose precision is drawn from a gamma distribution, and training takes that
    precision for one more hidden variable (Liu, Rubin and Wu 1998).
    """

    means = Real("K x D")
    scales = Positive("K x D")
    freedoms = Positive("K x D", most=MOST_FREEDOM)
    handles_gaps = True
    side_by_side = True
    heeds_constraints = True

    def __init__(self, means: ArrayLike, scales: ArrayLike, freedoms: ArrayLike) -> None:
        self.means = means
        self.scales = scales
        self.freedoms = freedoms

    @classmethod
    def template(cls, states: int, sample: Array, **options: object) -> Self:
        scales = np.sqrt(np.nan_to_num(np.nanvar(sample, axis=0)) + variance_floor(sample))
        given = np.nan_to_num(np.nanmedian(sample, axis=0)), scales, np.full(len(scales), 8.0)
        return cls(*([row] * states for row in given), **options)  # type: ignore[arg-type]

    def _excess(self, values: Floats, d: int) -> Floats:
        """K x T: 1 plus the squared distance over the freedoms, for one column; 1 if missing."""
        column = slice(d, d + 1)
        excess = np.ascontiguousarray(values[:, d]) - self.means[:, column]
        excess *= 1 / (self.scales[:, column] * np.sqrt(self.freedoms[:, column]))
        excess *= excess
        excess += 1
        return np.fmax(excess, 1, out=excess) if has_gaps(values[:, d]) else excess

    def log_density(self, values: Array) -> Floats:
        freedoms = self.freedoms
        total = None
        peaks = log_peaks(self.scales, freedoms)
        for d in range(values.shape[1]):
            logs = self._excess(values, d)
            np.log(logs, out=logs)
            logs *= -(freedoms[:, d, None] + 1) / 2
            logs += peaks[:, d, None] * (~np.isnan(values[:, d]) if has_gaps(values[:, d]) else 1)
            total = logs if total is None else np.add(total, logs, out=total)
        assert total is not None
        return total.T

    def statistics(self, values: Array, weights: Floats) -> Bundle:
        """The moments under the expected precisions; the visits; the expected log-precisions."""
        columns = []
        weights = np.ascontiguousarray(weights.T)
        freedoms = self.freedoms
        for d in range(values.shape[1]):
            shares = weights * ~np.isnan(values[:, d]) if has_gaps(values[:, d]) else weights
            excess = self._excess(values, d)
            own = slice(d, d + 1)
            moments = Moments.of(values[:, own], (shares / excess).T, self.means[:, own].copy(), 1)
            logs = np.einsum("kt,kt->k", shares, np.log(excess, out=excess))
            columns.append((*moments, shares.sum(axis=1)[:, None], logs[:, None]))
        seen, means, scatter, visits, logs = map(np.hstack, zip(*columns, strict=True))
        factors = 1 + 1 / freedoms
        centre = log_precision_peaks(freedoms)
        moments = Moments(seen * factors, means, scatter * factors[:, :, None])
        return Bundle([moments, visits, visits * centre - logs])

    def updated(self, statistics: Bundle, restrictions: Restrictions) -> Self:
        moments, visits, log_precisions = statistics
        means = restrictions.keep("means", moments.means, self.means)
        scatter = moments.about(means - moments.means, moments.seen).scatter[:, :, 0]
        sums = scatter, moments.seen, visits, log_precisions
        scales, freedoms = better_spreads(self, *sums, floor_for(restrictions), restrictions)
        return type(self)(Estimate(means), Estimate(scales), Estimate(freedoms))

    def gradient(self, statistics: Bundle) -> dict[str, Floats]:
        moments, visits, log_precisions = statistics
        gaps = moments.means - self.means
        scatter = moments.about(gaps, moments.seen).scatter[:, :, 0]
        spreads = spread_gradients(self, scatter, moments.seen, visits, log_precisions)
        return {"means": moments.seen * gaps / self.scales**2, **spreads}

    def headroom(self, restrictions: Restrictions) -> Floats:
        return np.asarray((self.scales**2 / floor_for(restrictions)).min(axis=1))

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        """Twice, since the first precisions come from parameters that knew nothing."""
        once = self.updated(self.statistics(values, weights), restrictions)
        return once.updated(once.statistics(values, weights), restrictions)

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        return self.means[states] + self.scales[states] * rng.standard_t(self.freedoms[states])

    def expectations(self) -> Floats:
        return self.means

    def cdf(self, values: Array) -> Floats:
        from scipy.special import stdtr

        return np.asarray(stdtr(self.freedoms, (values[:, None] - self.means) / self.scales))

    def survival(self, values: Array) -> Floats:
        from scipy.special import stdtr

        return np.asarray(stdtr(self.freedoms, (self.means - values[:, None]) / self.scales))
