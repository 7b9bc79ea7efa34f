"""A batch as a model reads it: the rows that its families are shown, in the order of time."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.inference.chunks import Chunks, Positions

_MOST_TO_COMPARE = 1 << 17  # rows of covariates, among which equal ones are looked for
_MOST_DISTINCT = 1 << 12


@dataclass
class Observations:
    """Sequence i has the rows of `values` from `offsets[i]` up to `offsets[i + 1]`."""

    values: Array
    offsets: Ints
    label_rows: Ints | None = None  # for each position, its row of `allowed`
    allowed: Bools | None = None  # any rows x K; the states that a label leaves open
    weights: Floats | None = None  # one per sequence
    covariates: Floats | None = None  # N x C, of the transitions; with times, the gap is last
    passes: int = 1  # how often training may go over them
    lacking_covariates: int = 0  # how many are missing only because a covariate is
    openings: Floats | None = None  # N x C: the start's covariates in first rows, and else NaN

    def __post_init__(self) -> None:
        self.sequences = Chunks.whole(self.offsets, self.weights)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def distinct_covariates(self) -> tuple[Floats, Ints] | None:
        """The different rows of the transitions' covariates in order, and each position's row.

        It is None unless training would gain by working out one matrix for each of them.
        """
        given = self.covariates
        if given is None or self.passes == 1 or not 0 < len(given) <= _MOST_TO_COMPARE:
            return None
        order = np.lexsort(given.T[::-1])
        is_new = np.append(True, (given[order[1:]] != given[order[:-1]]).any(axis=1))
        if np.count_nonzero(is_new) > min(_MOST_DISTINCT, 0.8 * len(given)):
            return None
        rows = np.empty(len(given), np.int64)
        rows[order] = is_new.cumsum() - 1
        return given[order[is_new]], rows

    def take(self, positions: Positions, offsets: Ints, weights: Floats | None) -> "Observations":
        """The observations at some `positions`, as new sequences."""
        labels = None if self.label_rows is None else self.label_rows[positions]
        covariates = None if self.covariates is None else self.covariates[positions]
        openings = None if self.openings is None else self.openings[positions]
        fields = self.values[positions], offsets, labels, self.allowed, weights, covariates
        return Observations(*fields, self.passes, openings=openings)

    def part(self, begin: int, end: int) -> "Observations":
        """The sequences from `begin` up to `end`."""
        offsets = self.offsets[begin : end + 1]
        weights = None if self.weights is None else self.weights[begin:end]
        return self.take(slice(offsets[0], offsets[-1]), offsets - offsets[0], weights)

    def parts(self, positions: int) -> list[tuple[int, "Observations"]]:
        """Runs of whole sequences of about so many positions, each with its first's number."""
        marks = self.offsets.searchsorted(np.arange(0, self.offsets[-1], max(positions, 1)))
        bounds = sorted({0, *marks.tolist(), len(self)})
        return [(begin, self.part(begin, end)) for begin, end in pairwise(bounds)]
