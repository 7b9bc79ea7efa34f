"""Weighted means and scatter: the statistics that most families of numbers keep."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, ratio
from trellium.kernels.hmm.arithmetic import weighted_moments


class Moments(NamedTuple):
    """For each of K states. Scatter is about the mean, so a large offset does no harm."""

    seen: Floats  # K x D; the total weight of the positions where that number was not missing
    means: Floats  # K x D
    scatter: Floats  # K x D x D, or K x D x 1 for the squares alone, or K x D x 0

    @staticmethod
    def of(values: Floats, weights: Floats, near: Floats, products: int) -> "Moments":
        """Of `values` (T x D) under `weights` (T x K), with so many `products` in a row of scatter.

        The means are likely to be `near` these, and stay so for a state without any weight.
        """
        return Moments(*weighted_moments(values, weights, near, products))

    def about(self, shift: Floats, weights: Floats) -> "Moments":
        """A copy with the scatter of more `weights` (K x D) at a distance of `shift` (K x D)."""
        weighted = (weights * shift)[:, :, None]
        more = weighted * (shift[:, None] if self.scatter.shape[2] > 1 else shift[:, :, None])
        return Moments(self.seen, self.means, self.scatter + more)

    def __add__(self, other: "Moments") -> "Moments":  # type: ignore[override]
        """The pairwise update of Chan, Golub and LeVeque (1979)."""
        seen = self.seen + other.seen
        gap = other.means - self.means
        share = ratio(other.seen, seen)
        # Moving the heavier mean keeps its digits, should the lighter one be far away.
        from_ours = self.means + share * gap
        from_theirs = other.means - ratio(self.seen, seen) * gap
        means = np.where(share < 0.5, from_ours, from_theirs)
        return Moments(seen, means, self.scatter + other.scatter).about(gap, self.seen * share)

    def __mul__(self, factor: float) -> "Moments":  # type: ignore[override]
        return Moments(self.seen * factor, self.means, self.scatter * factor)


def weighted_sums(values: Floats, weights: Floats) -> Floats:
    """2 x K x D: each state's weighted sums of T x D `values`, and the weight of those not NaN."""
    seen, means, _ = Moments.of(values, weights, np.zeros((weights.shape[1], values.shape[1])), 0)
    return np.array([seen * means, seen])
