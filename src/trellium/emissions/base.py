"""The contract of an emission family."""

import inspect
from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from trellium.arrays import Array, Floats, Ints, log, one_hot
from trellium.data.batch import Batch, error_at
from trellium.emissions.space import ObservationSpace, has_gaps, have_numbers
from trellium.errors import TrelliumError
from trellium.families.base import Family, closed_form_step, declared
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import WeightedRows
from trellium.inference.counts import Statistics

_IMAGINED = 1000  # draws per state that stand in for a family's own distribution
_ROWS_TO_CHECK = 7
_LOST_IN_ROUNDING = 1e-11  # a tail below this, as 1 less the distribution function


class CannotDraw(TrelliumError):
    """From a family that has no `draw`."""


class Emissions(Family, ABC):
    """How each of K states emits an observation of D numbers.

    A family defines `log_density`, and `draw` to be sampled. With `statistics` and `updated` it
    trains much faster. The other hooks have defaults. It keeps each argument of its constructor as
    an attribute of the same name. Those that are arrays are its parameters, with a row for each
    state, and the first is K x D. It can declare their kinds, as in `rates = Positive("K x D")`.

    The hooks get rows from many sequences, in any order, so each row must stand by itself.
    """

    is_discrete: ClassVar[bool] = False
    """Whether its numbers are counts."""
    handles_gaps: ClassVar[bool] = False
    """Whether it can be shown an observation of which some numbers are NaN."""
    has_components: ClassVar[bool] = False
    """Whether `seeded` divides each state's rows further, which the search may then ask again."""

    @abstractmethod
    def log_density(self, values: Array) -> Floats:
        """log P(observation | state): T x D in, T x K out."""

    def statistics(self, values: Array, weights: Floats) -> Statistics:
        """What `updated` needs to know of `values` (T x D), given each state's `weights` (T x K).

        The result is an array, or anything else that can be added, and multiplied by a float.
        """
        return WeightedRows.of(values, weights)

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        """A random observation from each of `states`: T in, T x D out."""
        raise CannotDraw(f"{type(self).__name__} has no `draw` method to sample with")

    def draw_sequences(self, path: Batch, covariates: Floats, rng: np.random.Generator) -> Array:
        """`draw`, for a family whose observations depend on earlier ones or on `covariates`."""
        space = self.observation_space
        covariates = covariates[:, : space.covariates]
        if not space.lags:
            return self.draw_given(covariates, path.values, rng)
        values = np.empty((len(path.values), space.observed))
        lags = np.tile(self.typical_regressors()[: space.lags * space.observed], (len(path), 1))
        lengths = path.lengths
        for step in range(lengths.max(initial=0)):  # of all the sequences together
            going = lengths > step
            positions = path.offsets[:-1][going] + step
            regressors = np.hstack([lags[going], covariates[positions]])
            values[positions] = self.draw_given(regressors, path.values[positions], rng)
            lags[going] = space.moved_on(regressors, values[positions])
        return values

    def draw_given(self, regressors: Floats, states: Ints, rng: np.random.Generator) -> Array:
        """`draw`, in rows that begin with these lags and covariates."""
        return self.draw(states, rng)

    def means_given(self, regressors: Floats) -> Floats:
        """T x K x D: `expectations`, in rows that begin with these lags and covariates."""
        return np.tile(self.expectations(), (len(regressors), 1, 1))

    def typical_regressors(self) -> Floats:
        """The usual beginning of a row, at which states are compared and samples set out."""
        terms = self.linear_terms()
        return np.zeros(self.observation_space.regressors) if terms is None else terms.centres

    def regressors_in(self, rows: Floats) -> Floats:
        """What any coefficients multiply, T x P."""
        return rows[:, : self.observation_space.regressors]

    def outcomes(self) -> int | None:
        """If an observation is one of the numbers from 0 up to a few, how many those are."""
        return None

    def expectations(self) -> Floats:
        """Each state's expected observation, K x D."""
        raise TrelliumError(f"{type(self).__name__} has no `expectations` method to predict with")

    def mixed_mean(self, shares: Floats) -> Floats:
        """The expected observation where the states have these `shares`: N x K in, N x D out."""
        return shares @ self.expectations()

    def cdf(self, values: Array) -> Floats:
        """P(a number is at most this | state), for each column alone: T x D in, T x K x D out."""
        raise TrelliumError(f"{type(self).__name__} has no `cdf`, for quantiles and residuals")

    def survival(self, values: Array) -> Floats:
        """P(a number is above this | state), where that can be had to more digits than `cdf`."""
        above = 1 - self.cdf(values)
        return np.where(above < _LOST_IN_ROUNDING, 0.0, above)

    def log_tails(self, values: Array) -> Floats:
        """2 x T x K x D: the logarithms of `cdf` and of `survival`, for residuals."""
        tails = log(np.array([self.cdf(values), self.survival(values)]))
        if self.handles_gaps or values.shape[1] == 1:
            for side, column in zip(*(tails == -np.inf).any(axis=(1, 2)).nonzero(), strict=True):
                own = tails[side, :, :, column]
                far = np.flatnonzero((own == -np.inf).any(axis=1))
                guess = _far_tail(self, values[far], column, upper=side == 1)
                own[far] = np.where(own[far] == -np.inf, guess, own[far])
        return tails

    def check(self, batch: Batch) -> None:
        """Refuse a `batch` that has observations outside the family's domain."""

    @classmethod
    def template(cls, states: int, sample: Array, **options: object) -> Self:
        """Any valid parameters for so many `states` and data like this `sample`, N x D.

        options: those that the user gave for the family.
        """
        known = {"K": states, "D": sample.shape[1]}
        arrays = {}
        for name, argument in inspect.signature(cls).parameters.items():
            if (kind := declared(cls).get(name)) is not None:
                shape = tuple(known.get(size) or int(size) for size in kind.shapes[0])
                arrays[name] = kind.example(shape)
            elif argument.default is argument.empty:
                arrays[name] = np.ones((states, sample.shape[1]))
        return cls(**(arrays | options))

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        """The space in which nearby `values` are likely to share a state, for starting values."""
        return values

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        """Starting parameters, for `values` that `weights` have shared out among the states."""
        return closed_form_step(self, present_statistics(self, values, weights), restrictions)

    def expected_statistics(self, visits: Floats) -> Statistics:
        """The statistics of data that the family itself emits in so many `visits` to each state."""
        return self.statistics(*imagined_data(self, visits))

    def headroom(self, restrictions: Restrictions) -> Floats | None:
        """If the family has a floor against collapse, how many times above it each state is."""
        return None

    def permuted(self, order: Ints) -> Self:
        return self.replace(**{name: rows[order] for name, rows in self.parameters().items()})

    @cached_property
    def support(self) -> tuple[int, int]:
        """The number of states, and of values in an observation: K and D."""
        first = next(iter(self.parameters().values()), None)
        if first is None:
            raise TrelliumError(f"{type(self).__name__} needs a parameter that is a NumPy array")
        return len(first), first.shape[-1] if first.ndim > 1 else 1

    @cached_property
    def observation_space(self) -> ObservationSpace:
        """`support`, with any symbols and regressors."""
        support: object = self.support
        if not isinstance(support, tuple | list) or np.shape(support) != (2,):
            cause = "must be a pair, or a property that gives one: how many states, and values"
            raise TrelliumError(f"{type(self).__name__}.support {cause}")
        return ObservationSpace(int(support[0]), int(support[1]))

    def __repr__(self) -> str:
        space = self.observation_space
        return f"<{type(self).__name__}: {space.states} x {space.size}>"


def check_observations(family: Emissions, batch: Batch) -> None:
    """Refuse values outside the family's domain, and a family that looks at a row's neighbours."""
    if batch.values.ndim == 1:
        return
    if not family.handles_gaps and has_gaps(batch.values):
        partial = np.isnan(batch.values).any(axis=1) & have_numbers(batch.values)
        if partial.any():
            cause = "this family needs an observation to be whole or wholly missing"
            raise error_at(batch.offsets, int(partial.argmax()), cause)
    family.check(batch)
    if family.side_by_side:
        return
    rows = batch.values[:: max(1, len(batch.values) // _ROWS_TO_CHECK)]
    rows = rows[have_numbers(rows)]
    if len(rows) < 2:
        return
    # Backwards and without the first, each row has other neighbours and other company.
    together = family.log_density(rows)[:0:-1]
    apart = family.log_density(rows[:0:-1].copy())
    if together.shape == apart.shape and not np.allclose(together, apart, 1e-9, 1e-9, True):
        raise TrelliumError(
            f"{type(family).__name__}.log_density must treat each row by itself, since it gets "
            "rows of several sequences at once; give it earlier values as further columns"
        )


def present_log_densities(family: Emissions, values: Array) -> Floats:
    """`log_density`, and 0 for a missing row, which the family is not shown."""
    if not has_gaps(values):
        return np.asarray(family.log_density(values))
    present = have_numbers(values)
    known = family.log_density(values[present])
    logs = np.zeros((len(values), *known.shape[1:]))
    logs[present] = known
    return logs


def present_statistics(family: Emissions, values: Array, weights: Floats) -> Statistics:
    """`statistics`, of the rows that are not missing."""
    if not has_gaps(values):
        return family.statistics(values, weights)
    present = have_numbers(values)
    return family.statistics(values[present], weights[present])


def imagined_data(family: Emissions, visits: Floats) -> tuple[Array, Floats]:
    """Rows that the family draws, and weights that add up to so many `visits` to each state."""
    space = family.observation_space
    states = np.arange(len(visits)).repeat(_IMAGINED)
    typical = family.typical_regressors()[space.lags * space.observed :]
    covariates = np.tile(typical, (len(states), 1))
    path = Batch(states, np.array([0, len(states)]))
    drawn = family.draw_sequences(path, covariates, np.random.default_rng(0))
    rows = space.rows(np.column_stack([drawn, covariates]), path.offsets)
    present = space.present(rows)
    return rows[present], one_hot(states, len(visits), visits[states] / _IMAGINED)[present]


def _far_tail(family: Emissions, values: Floats, column: int, upper: bool) -> Floats:
    """T x K logarithms of tails too small for a float, where the density falls geometrically."""
    first = family.observation_space.regressors
    points = values[:, first + column]
    step = 1e-7 * (abs(points) + (points == 0))
    if family.is_discrete:
        points = np.floor(points) + upper
        step = np.ones(len(points))
    both = np.concatenate([points, points + step if upper else points - step])
    outside = family.is_discrete & (both < 0)
    rows = np.full((len(both), values.shape[1]), np.nan)
    rows[:, :first] = np.tile(values[:, :first], (2, 1))
    rows[:, first + column] = np.where(outside, 0.0, both)
    with np.errstate(all="ignore"):
        here, further = np.split(np.where(outside[:, None], -np.inf, family.log_density(rows)), 2)
        tails = here + np.log(step)[:, None] - np.log(-np.expm1(further - here))
    # A larger one cannot be why the tail was lost: the family's range ends there.
    return np.where(tails < np.log(100 * _LOST_IN_ROUNDING), tails, -np.inf)
