"""Weighted means and scatter, kept in a form that adds up without losing digits."""

from dataclasses import dataclass

import numpy as np

from trellium.arrays import Floats, for_kernel
from trellium.kernels.hmm.gaussian import sum_moments


def by_position(array: Floats) -> Floats:
    """T x D as the kernels want it, D x T."""
    return for_kernel(array.T)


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
        columns, shares = by_position(values), by_position(weights)
        visits, means = shares.sum(axis=1), np.array(near, order="C")
        seen = visits[:, None].repeat(len(columns), axis=1)
        for _ in range(3):
            sums = np.zeros((*means.shape, 1 + (len(columns) if full else 1)))
            sum_moments.sized(sums.size * (len(values) + 10))(columns, shares, means, sums)
            shift, products = _ratio(sums[..., 0], seen), sums[..., 1:]
            squares = products.diagonal(0, 1, 2) if full else products[..., 0]
            means = means + shift
            if (shift * sums[..., 0] <= 0.999 * squares).all():  # else the scatter would cancel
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
