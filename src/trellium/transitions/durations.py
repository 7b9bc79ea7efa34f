"""Transitions of a semi-Markov chain, where the length of each stay has its own distribution."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Bools, Floats, Ints, log, ratio
from trellium.errors import MAX_STAY, TrelliumError, check_count, check_limit
from trellium.families.base import arguments
from trellium.families.checks import check_rows, frozen
from trellium.families.parameters import Fraction, Probabilities
from trellium.families.restrictions import Restrictions
from trellium.inference.durations.stays import Stay, StayCounts
from trellium.transitions.base import Transitions

_KEPT_SHARE = 1e-3  # of the old jumps in a start of the search, which keeps each open


class SemiMarkov(Transitions, ABC):
    """A chain that stays in a state for some steps, and then jumps to another.

    jumps: K x K, with zeros on the diagonal. A row of zeros is a state that is never left, which
        is then kept as a jump to itself.

    The first stay begins at the first row, and the last may go on past the data. `matrix` is that
    of the Markov chain with the same jumps and mean stays.
    """

    jumps = Probabilities("K x K")
    heeds_constraints = True

    def __init__(self, jumps: ArrayLike) -> None:
        given = frozen(jumps, "jumps", ("K", "K"))
        if len(given) != given.shape[1]:
            raise TrelliumError(f"jumps must have the shape K x K, not {given.shape}")
        self.jumps = given + np.diag(~given.any(axis=1))
        self.never_left: Bools = self.jumps.diagonal() == 1
        fault = "a jump must lead to another state, since the durations say how long each stays"
        check_rows(self.never_left | (self.jumps.diagonal() == 0), "jumps", fault)

    def _for_each_state(self, counts: int | Iterable[int], meaning: str) -> tuple[int, ...]:
        states = len(self.jumps)
        each = list(counts) if isinstance(counts, Iterable) else [counts] * states
        for count in each:
            check_count(count, meaning)
            check_limit(count, MAX_STAY, f"steps as {meaning}")
        if len(each) != states:
            raise TrelliumError(f"give one number as {meaning}, or one for each of {states} states")
        return tuple(map(int, each))

    @abstractmethod
    def _stay(self, state: int) -> Stay:
        """The distribution of the stays in a state that can be left."""

    @abstractmethod
    def _updated_stays(self, counts: StayCounts, restrictions: Restrictions) -> dict[str, Floats]:
        """The M-step for all the parameters but the jumps."""

    @abstractmethod
    def _stay_gradient(self, counts: StayCounts) -> dict[str, Floats]: ...

    @abstractmethod
    def _geometric(self, means: Floats) -> dict[str, Floats]:
        """The same parameters for stays of about these `means`, and as geometric as may be."""

    @cached_property
    def stays(self) -> list[Stay]:
        """The distribution for each state."""
        each = enumerate(self.never_left.tolist())
        return [Stay.geometric(1.0) if for_ever else self._stay(state) for state, for_ever in each]

    @cached_property
    def _moments(self) -> Floats:
        return np.array([stay.moments() for stay in self.stays])

    def mean_stays(self) -> Floats:
        return self._moments[:, 0].copy()

    def stay_deviations(self) -> Floats:
        """K: the standard deviation of a stay's length; inf if the state is never left."""
        return self._moments[:, 1].copy()

    def stay_probabilities(self, longest: int) -> Floats:
        """K x `longest`: P(stay = d), in column d - 1."""
        check_count(longest, "the longest stay")
        return np.exp([stay.log_probabilities(np.arange(1, longest + 1)) for stay in self.stays])

    def matrix(self) -> Floats:
        leaving = 1 / self._moments[:, :1].clip(1)
        return np.asarray(self.jumps * leaving + np.eye(len(leaving)) * (1 - leaving))

    def expected_counts(self, stays: Floats | float) -> StayCounts:
        """The counts that so many `stays` in each state would give on average."""
        return StayCounts.expected(self.jumps, self.stays, np.where(self.never_left, 0.0, stays))

    def log_probabilities(self, lengths: Ints) -> Floats:
        """Of each jump, and of stays of these `lengths`: the cells of `StayCounts`, in one row."""
        ended = [stay.log_probabilities(lengths) for stay in self.stays]
        cut_off = [stay.log_survivals(lengths) for stay in self.stays]
        return np.append(log(self.jumps), [ended, cut_off])

    def updated(self, counts: StayCounts, restrictions: Restrictions) -> Self:
        jumps = restrictions.distributions("jumps", counts.jumps * (self.jumps > 0), self.jumps)
        return self.replace(jumps=jumps, **self._updated_stays(counts, restrictions))

    def gradient(self, counts: StayCounts) -> dict[str, Floats]:
        return {"jumps": ratio(counts.jumps, self.jumps)} | self._stay_gradient(counts)

    def seeded(self, weights: Floats, restrictions: Restrictions, longest: int = MAX_STAY) -> Self:
        """No mean is past the `longest`, as a stay that the data cannot hold only costs time."""
        longest = min(longest, restrictions.from_sample(len) or MAX_STAY, MAX_STAY)
        leaving = weights * (self.jumps > 0) * ~self.never_left[:, None]
        totals = leaving.sum(axis=1)
        shares = (
            ratio(leaving, totals[:, None] + np.zeros(leaving.shape)) + _KEPT_SHARE * self.jumps
        )
        means = ratio(totals + weights.diagonal(), totals, longest).clip(1.1, max(longest, 2))
        changes = {"jumps": restrictions.normalised("jumps", shares, self.jumps)}
        for name, values in self._geometric(means).items():
            old = getattr(self, name)
            if name == "durations":
                values = restrictions.normalised(name, values * (old > 0), old)
            changes[name] = restrictions.keep(name, values, old)
            changes[name][self.never_left] = old[self.never_left]
        return self.replace(**changes)

    def ties(self) -> Mapping[str, Ints]:
        """A state that is never left has no use for the parameters of its stays."""
        labels = {}
        for name, values in self.parameters().items():
            if name != "jumps" and self.never_left.any():
                labels[name] = np.arange(values.size).reshape(values.shape)
                labels[name][self.never_left] = -1
        return labels

    def permuted(self, order: Ints) -> Self | None:
        if any(isinstance(own, tuple) and len(set(own)) > 1 for own in arguments(self).values()):
            return None  # as the states differ by design
        changes = {name: values[order] for name, values in self.parameters().items()}
        return self.replace(**changes | {"jumps": self.jumps[np.ix_(order, order)]})


class TransitionDurations(SemiMarkov):
    """Stays whose lengths have a free table.

    jumps: K x K, with zeros on the diagonal; or a row of zeros, for a state that is never left.
    durations: K x D, where column d - 1 is P(stay = d).
    tails: K probabilities, if stays may be longer than D. The last column is then P(stay >= D),
        and from there on each step is followed by another with that probability.
    widths: if the states' tables differ in length, that of each, in place of D.
    """

    durations = Probabilities("K x N")
    tails = Fraction("K", optional=True)

    def __init__(
        self,
        jumps: ArrayLike,
        durations: ArrayLike,
        tails: ArrayLike | None = None,
        widths: Iterable[int] | None = None,
    ) -> None:
        super().__init__(jumps)
        table = frozen(durations, "durations", (len(self.jumps), "N")).copy()
        table[self.never_left & ~table.any(axis=1), 0] = 1.0
        self.durations = table
        self.tails = tails
        self.widths = None if widths is None else self._for_each_state(widths, "a table's width")
        self._widths = self.widths or (table.shape[1],) * len(table)
        within = [not row[width:].any() for row, width in zip(table, self._widths, strict=True)]
        check_rows(np.array(within), "durations", "there is a probability beyond its width")
        if max(self._widths) > table.shape[1]:
            raise TrelliumError(f"a width cannot be more than the {table.shape[1]} columns")

    def _stay(self, state: int) -> Stay:
        logs = log(self.durations[state, : self._widths[state]])
        tail = Stay.geometric(0.0 if self.tails is None else self.tails[state])
        log_beyond = logs[-1] + tail.log_onward
        logs[-1:] += tail.logs
        return Stay(logs, log_beyond, tail.log_onward)

    def _completed(self, counts: StayCounts) -> tuple[Floats, Floats, Floats]:
        """The stays in each column; and in each tail, the steps that went on, and the endings.

        A stay that was cut off is shared among the lengths that it may have come to.
        """
        table = np.zeros(self.durations.shape)
        onward = np.zeros(len(table))
        endings = np.zeros(len(table))
        for state in np.flatnonzero(~self.never_left):
            width = self._widths[state]
            ended, cut_off = counts.stays[:, state]
            columns = np.minimum(counts.lengths, width) - 1
            logs = log(self.durations[state, :width])
            survivals = np.logaddexp.accumulate(logs[::-1])[::-1]
            reached = np.bincount(columns, cut_off, width).astype(np.float64)
            pulls = log(reached * (survivals > -np.inf)) - np.maximum(survivals, -1e300)
            table[state, :width] = np.exp(logs + np.logaddexp.accumulate(pulls))
            table[state, :width] += np.bincount(columns, ended, width) * (logs > -np.inf)
            onward[state] = (ended + cut_off) @ np.maximum(counts.lengths - width, 0)
            endings[state] = ended @ (counts.lengths >= width)
        return table, onward, endings

    def _updated_stays(self, counts: StayCounts, restrictions: Restrictions) -> dict[str, Floats]:
        table, onward, endings = self._completed(counts)
        changes = {"durations": restrictions.distributions("durations", table, self.durations)}
        if self.tails is not None:
            changes["tails"] = restrictions.fractions("tails", onward, onward + endings, self.tails)
        for name, values in changes.items():  # or a prior would move them
            values[self.never_left] = getattr(self, name)[self.never_left]
        return changes

    def _stay_gradient(self, counts: StayCounts) -> dict[str, Floats]:
        table, onward, endings = self._completed(counts)
        with np.errstate(over="ignore"):
            slopes = {"durations": ratio(table, self.durations)}
        if self.tails is not None:
            slopes["tails"] = ratio(onward, self.tails) - ratio(endings, 1 - self.tails)
        return slopes

    def _geometric(self, means: Floats) -> dict[str, Floats]:
        shortest = (self.durations > 0).argmax(axis=1) + 1
        onward = geometric_onward(means, shortest)
        further = np.arange(1, self.durations.shape[1] + 1) - shortest[:, None]
        table = np.maximum(onward[:, None] ** further.clip(0), 1e-12)
        if self.tails is None:
            return {"durations": table}
        table[np.arange(len(table)), np.array(self._widths) - 1] /= 1 - onward
        return {"durations": table, "tails": np.where(self.tails % 1 > 0, onward, self.tails)}


class GeometricDurations(SemiMarkov):
    """Stays that last a `minimum` of steps, and from then on end as in a Markov chain.

    jumps: K x K, with zeros on the diagonal; or a row of zeros, for a state that is never left.
    staying: K probabilities of one more step, once the minimum is reached.
    minimum: one for all the states, or one for each.
    """

    staying = Fraction("K")

    def __init__(
        self, jumps: ArrayLike, staying: ArrayLike, minimum: int | Iterable[int] = 1
    ) -> None:
        super().__init__(jumps)
        self.staying = staying
        self.minimum = self._for_each_state(minimum, "the shortest stay")

    def _stay(self, state: int) -> Stay:
        return Stay.geometric(self.staying[state], self.minimum[state])

    def _steps(self, counts: StayCounts) -> tuple[Floats, Floats]:
        """In each state, those that went on when they need not have, and the endings."""
        further = np.maximum(counts.lengths - np.array(self.minimum)[:, None], 0)
        return (counts.stays * further).sum(axis=(0, 2)), counts.stays[0].sum(axis=1)

    def _updated_stays(self, counts: StayCounts, restrictions: Restrictions) -> dict[str, Floats]:
        onward, endings = self._steps(counts)
        new = restrictions.fractions("staying", onward, onward + endings, self.staying)
        return {"staying": np.where(self.never_left, self.staying, new)}

    def _stay_gradient(self, counts: StayCounts) -> dict[str, Floats]:
        onward, endings = self._steps(counts)
        return {"staying": ratio(onward, self.staying) - ratio(endings, 1 - self.staying)}

    def _geometric(self, means: Floats) -> dict[str, Floats]:
        onward = geometric_onward(means, np.array(self.minimum))
        return {"staying": np.where(self.staying % 1 > 0, onward, self.staying)}


def geometric_onward(means: Floats, minimum: Ints) -> Floats:
    """The chance of one more step past the `minimum`, for stays of these `means` if that allows."""
    further = np.maximum(means - minimum, (minimum - 0.8) / 2)
    return np.asarray(further / (further + 1))
