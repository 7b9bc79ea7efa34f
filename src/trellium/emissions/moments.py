"""Weighted means and scatter, kept in a form that adds up without losing digits."""

from dataclasses import dataclass

import numpy as np

from trellium.arrays import Floats, for_kernel


def weighted_sums(
    values: Floats, weights: Floats, centres: Floats, full: bool = False
) -> tuple[Floats, Floats, Floats]:
    """Totals of the weights (K), and of the weighted values (K x D) and products, about `centres`.

    The products are the squares, K x D x 1, or the `full` lower triangle, K x D x D.
    """
    from trellium.kernels.hmm.densities import sum_moments
    from trellium.kernels.hmm.simd import LANES

    states, size = centres.shape
    visits = np.zeros((1, states, LANES))
    sums = np.zeros((states * size, 1 + (size if full else 1), LANES))
    sum_moments(for_kernel(values), weights, np.array(centres, order="C"), visits, sums)
    totals = sums.sum(axis=2).reshape(states, size, -1)
    return visits[0].sum(axis=1), totals[..., 0], totals[..., 1:]


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


@dataclass(frozen=True)
class Moments:
    """For each of K Gaussians. Scatter is about the mean, so a large offset does no harm."""

    visits: Floats  # K; the total weight
    seen: Floats  # K x D; the same, without the positions where that number was missing
    means: Floats  # K x D
    scatter: Floats  # K x D, or K x D x D with the products of different dimensions

    @staticmethod
    def of(values: Floats, weights: Floats, near: Floats, full: bool) -> "Moments":
        """Of complete `values` (T x D) under `weights` (T x K), whose means may be `near` these."""
        means = near
        for _ in range(3):
            visits, firsts, products = weighted_sums(values, weights, means, full)
            seen = visits[:, None].repeat(values.shape[1], axis=1)
            shift = _ratio(firsts, seen)
            squares = products.diagonal(0, 1, 2) if full else products[..., 0]
            means = means + shift
            if (shift * firsts <= 0.999 * squares).all():  # else the scatter would cancel
                break
        scatter = products + np.tril(products, -1).mT if full else squares
        return Moments(visits, seen, means, scatter).about(shift, -seen)

    def about(self, shift: Floats, weights: Floats) -> "Moments":
        """With the scatter of more `weights` (K x D) at a distance of `shift` (K x D)."""
        weighted = weights * shift
        more = weighted[:, :, None] * shift[:, None] if self.scatter.ndim == 3 else weighted * shift
        return Moments(self.visits, self.seen, self.means, self.scatter + more)

    def __add__(self, other: "Moments") -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque (1979)."""
        seen, gap = self.seen + other.seen, other.means - self.means
        share = _ratio(other.seen, seen)
        # Moving the heavier mean keeps its digits, should the lighter one be far away.
        means = np.where(
            share < 0.5, self.means + share * gap, other.means - _ratio(self.seen, seen) * gap
        )
        joined = Moments(self.visits + other.visits, seen, means, self.scatter + other.scatter)
        return joined.about(gap, self.seen * share)

    def __mul__(self, factor: float) -> "Moments":
        return Moments(self.visits * factor, self.seen * factor, self.means, self.scatter * factor)
