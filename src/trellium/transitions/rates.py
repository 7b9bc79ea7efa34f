"""Transitions in continuous time, for observations that are made at uneven times."""

import math
import numbers
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Bools, Floats, Ints, for_kernel, log, ratio, read_only
from trellium.errors import MAX_STATES_WITH_RATES, TrelliumError, check_limit
from trellium.families.base import LinearTerms
from trellium.families.checks import check_rows, frozen
from trellium.families.covariates import Covariates, cells_of, for_each_model, listed_cells
from trellium.families.linear import Coefficients, Quadratic
from trellium.families.parameters import Estimate, Positive, Real
from trellium.families.priors import GammaPrior, NormalPrior
from trellium.families.restrictions import Restrictions
from trellium.families.ties import labels_unless
from trellium.kernels.transitions import uniformisation
from trellium.transitions.base import Transitions

_NEARLY_NONE = 1e-9  # a rate, against the fastest
_SLOWEST = 1e-150  # so that training closes no arc
_FASTEST = 1e150  # so that a rate times any gap stays in range
_LEAST_STAY = 0.05  # in a start, as faster rates would leave the likelihood flat


class _Intensities(Positive):
    """Rates of jumping, where each row's own state has minus the sum of the others. 0 stays 0."""

    def __init__(self, *shapes: str) -> None:
        super().__init__(*shapes, zero=True, most=_FASTEST)

    def absorbed(self, values: Floats) -> Bools:
        return np.asarray(values <= 0)

    def at_bounds(self, values: Floats) -> Bools:
        return np.asarray(values < _NEARLY_NONE * values.max())

    def unconstrained(self, values: Floats) -> Floats:
        return log(np.maximum(values, 0))

    def constrained(self, numbers: Floats) -> Floats:
        return np.maximum(super().constrained(numbers), _SLOWEST)


class TransitionRates(Transitions):
    """A chain that may jump at any moment. The model's last column is then each row's time.

    rates: K x K; how often a state jumps to each other one in a unit of time, at the `typical`
        covariates. The diagonal is 0 or minus the sum of its row, and is kept as the latter.
    slopes: K x K x C, of the rates' logarithms. The covariates in row t govern the gap before t.
    exact: the numbers of the states, such as death, that are entered at the very time of a row.
        They are never left. By default there are none, but `HMM.replace` keeps the model's.
    covariates, typical, unaffected: as for `TransitionLogit`.
    interval: the usual gap between rows, at which the search makes its starts.
    unit: what a summary calls the unit of time, such as "day".

    >>> TransitionRates([[0, 0.5], [0, 0]]).over(2).round(3).tolist()
    [[0.368, 0.632], [0.0, 1.0]]
    """

    rates = _Intensities("K x N")
    slopes = Real("K x N x C", optional=True)
    side_by_side = True
    heeds_constraints = True
    heeded_priors = GammaPrior, NormalPrior
    is_timed = True

    def __init__(
        self,
        rates: ArrayLike,
        slopes: ArrayLike | None = None,
        exact: Iterable[int] | None = None,
        covariates: Iterable[int] | None = None,
        typical: Iterable[float] | None = None,
        unaffected: Iterable[Iterable[int]] = (),
        interval: float = 1.0,
        unit: str | None = None,
    ) -> None:
        given = rates.values if type(rates) is Estimate else _checked(rates)
        rows, states = given.shape
        self._own = np.arange(rows)[:, None] % states == np.arange(states)
        self._jumping = np.where(self._own, 0.0, given)
        self.rates = Estimate(self._generators(self._jumping))
        self.slopes = slopes
        count = 0 if slopes is None else self.slopes.shape[2]
        self.covariates, self.typical = Covariates.checked(covariates, typical, count)
        self.unaffected = tuple(tuple(map(int, slope)) for slope in unaffected)
        self._names_exact = exact is not None
        self.exact = () if exact is None else tuple(map(int, exact))
        self.interval = float(interval)
        self.unit = None if unit is None else str(unit)
        self._is_exact = cells_of(zip(self.exact), (states,), "exact")
        if self.exact and self._jumping[:states][self._is_exact].any():
            raise TrelliumError("a state that is entered at an exact time must never be left")
        if not 0 < self.interval < math.inf:
            raise TrelliumError(f"the interval must be above 0, not {interval}")

    def in_place_of(self, old: "TransitionRates") -> Self:
        """With what it leaves unsaid taken from the `old` rates of the same states and clock."""
        if self._names_exact or self.rates.shape != old.rates.shape:
            return self
        exact = [state for state in old.exact if not self._jumping[state].any()]
        interval = old.interval if self.interval == 1 else self.interval
        return self.replace(exact=exact, interval=interval, unit=self.unit or old.unit)

    def _generators(self, jumping: Floats) -> Floats:
        """Any number of tables of rates, with their diagonals filled in."""
        return np.where(self._own, 0.0 - jumping.sum(axis=-1, keepdims=True), jumping)

    def _with(self, rates: Floats, slopes: Floats | None) -> Self:
        new = None if slopes is None else Estimate(for_kernel(slopes))
        options = self.exact, self.covariates, self.typical, self.unaffected, self.interval
        rates = rates.clip(_SLOWEST, _FASTEST) * (self._jumping > 0)
        return type(self)(Estimate(rates), new, *options, self.unit)

    @cached_property
    def _fixed_slopes(self) -> Bools:
        _, states, count = self.slopes.shape
        unaffected = cells_of(self.unaffected, (states, states, count), "unaffected")
        is_closed: Bools = self._jumping == 0
        return for_each_model(unaffected, self.rates) | is_closed[:, :, None]

    def ties(self) -> Mapping[str, Ints]:
        if not self.typical:
            return {}
        return {"slopes": labels_unless(self._fixed_slopes, self.slopes.shape)}

    def linear_terms(self) -> LinearTerms | None:
        """The rates are given at the typical covariates, so they need no centring."""
        return LinearTerms("rates", "slopes", np.zeros(len(self.typical))) if self.typical else None

    def typical_row(self) -> Floats:
        return np.array([[*self.typical, self.interval]])

    def mean_stays(self) -> Floats:
        return ratio(np.ones(len(self.rates)), self._jumping.sum(axis=1), np.inf)

    def over(self, interval: float, covariates: ArrayLike | None = None) -> Floats:
        """K x K: P(the column's state | the row's state, an `interval` earlier).

        covariates: their C values meanwhile, if not the typical ones.
        """
        if not (isinstance(interval, numbers.Real) and 0 <= interval < math.inf):
            raise TrelliumError(f"an interval must be a number from 0, not {interval!r:.60}")
        given = self.typical if covariates is None else covariates
        if not np.isfinite(given).all():
            raise TrelliumError("the covariates must be finite numbers")
        return np.asarray(self.chances(np.append(given, interval)[None])[0])

    def matrix(self) -> Floats:
        return self._usual_matrix

    @cached_property
    def _usual_matrix(self) -> Floats:
        return read_only(self.over(self.interval))

    def chances(self, covariates: Floats) -> Floats:
        return self._exponentials(covariates, np.zeros_like(self._is_exact))

    def matrices(self, covariates: Floats) -> Floats:
        return self._exponentials(covariates, self._is_exact)

    def _runs(self, covariates: Floats) -> tuple[Floats, Ints, Floats]:
        """For each run of rows with equal covariates: the rates, its bounds, and those, centred."""
        if covariates.shape[1] != len(self.typical) + 1:
            raise TrelliumError(f"these rates have {len(self.typical)} covariates")
        given = covariates[:, :-1]
        changes = np.flatnonzero((given[1:] != given[:-1]).any(axis=1)) + 1
        bounds = np.concatenate([[0], changes, [len(given)]])
        centred = given[bounds[:-1]] - self.typical if len(given) else given
        rates = self.rates[None]
        if self.typical:
            effects = np.einsum("rjc,uc->urj", self.slopes, centred).clip(max=math.log(_FASTEST))
            rates = self._generators(np.minimum(self._jumping * np.exp(effects), _FASTEST))
        return rates, bounds, centred

    def _arguments_for(
        self, rates: Floats, bounds: Ints, covariates: Floats, exact: Bools
    ) -> tuple[Floats, Ints, Floats, Bools, uniformisation.Workspace]:
        states = len(exact)
        terms = states + uniformisation.TERMS_BEYOND_STATES
        sizes = terms, uniformisation.MOST_HALVINGS + 1, terms + 2
        powers, squares, pulls = (np.zeros((size, states * states)) for size in sizes)
        space = uniformisation.Workspace(powers, np.empty(terms), squares, pulls)
        return self._by_model(rates), bounds, for_kernel(covariates[:, -1]), exact, space

    def _by_model(self, tables: Floats) -> Floats:
        """N x S x KK, as the kernels take N x SK x K."""
        rows, states = self.rates.shape
        return for_kernel(tables).reshape(len(tables), rows // states, states * states)

    def _exponentials(self, covariates: Floats, exact: Bools) -> Floats:
        rates, bounds, _ = self._runs(covariates)
        matrices = np.empty((len(covariates), *self.rates.shape))
        arguments = self._arguments_for(rates, bounds, covariates, exact)
        fill = uniformisation.exponentials.sized(20 * (matrices.size + rates.size * len(exact)))
        fill(*arguments, self._by_model(matrices))
        return matrices

    def statistics(self, steps: Floats, matrices: Floats, covariates: Floats) -> Floats | Quadratic:
        """Without covariates: the expected jumps, and on the diagonal the time in each state."""
        rates, bounds, centred = self._runs(covariates)
        jumps = np.empty(rates.shape)
        arguments = self._arguments_for(rates, bounds, covariates, self._is_exact)
        count = uniformisation.expected_jumps.sized(40 * (steps.size + rates.size * steps.shape[2]))
        count(*arguments, *map(self._by_model, (steps, matrices, jumps)))
        if not self.typical:
            return np.asarray(jumps[0])
        # Each arc is a Poisson regression of its jumps, exposed for the time in its source.
        expected = np.where(self._own, 0.0, rates * jumps[:, self._own][:, :, None])
        terms = self._coefficients.terms(centred)
        slopes = np.einsum("urj,uw->rjw", np.where(self._own, 0.0, jumps - expected), terms)
        squares = np.tensordot(expected, terms[:, :, None] * terms[:, None], (0, 0))
        curvatures = np.einsum("rjwv,jk->rjwkv", squares, np.eye(len(self._is_exact)))
        slopes = slopes.reshape(len(slopes), -1)
        return self._coefficients.quadratic(slopes, curvatures.reshape(*slopes.shape, -1), terms)

    @cached_property
    def _coefficients(self) -> Coefficients:
        logs = np.log(np.where(self._jumping > 0, self._jumping, 1.0))
        return Coefficients(logs, self.slopes, np.zeros(len(self.typical)), ("rates", "slopes"))

    def gradient(self, statistics: Floats | Quadratic) -> dict[str, Floats]:
        if isinstance(statistics, Quadratic):
            by_logs, slopes = self._coefficients.gradient(statistics)
            return {"rates": ratio(by_logs, self._jumping), "slopes": slopes}
        return {"rates": ratio(statistics, self._jumping) - statistics[self._own][:, None]}

    def updated(self, statistics: Floats | Quadratic, restrictions: Restrictions) -> Self:
        """Jumps over the time spent or, with covariates, one step of Newton's."""
        if not isinstance(statistics, Quadratic):
            times = statistics[self._own][:, None]
            return self._with(restrictions.rates("rates", statistics, times, self._jumping), None)
        fixed = np.dstack([self._jumping == 0, self._fixed_slopes])
        logs, slopes = self._coefficients.step(statistics, restrictions, fixed)
        return self._with(self._jumping * np.exp(logs), self.slopes + slopes)

    def seeded(self, weights: Floats, restrictions: Restrictions) -> Self:
        """Each state is left as often in the usual interval as the `weights` say."""
        staying = ratio(weights[self._own], weights.sum(axis=1)).clip(_LEAST_STAY, 1 - 1e-6)
        shares = (weights + 1e-6 * weights.max(axis=1, keepdims=True)) * (self._jumping > 0)
        shares = ratio(shares, shares.sum(axis=1, keepdims=True))
        rates = shares * (-np.log(staying) / self.interval)[:, None]
        slopes = None
        if self.typical:
            slopes = restrictions.keep("slopes", self.slopes * self._fixed_slopes, self.slopes)
        return self._with(restrictions.keep("rates", rates, self.rates), slopes)

    def permuted(self, order: Ints) -> Self:
        cells = np.ix_(order, order)
        changes: dict[str, object] = {"exact": np.flatnonzero(self._is_exact[order]).tolist()}
        if self.typical:
            unaffected = cells_of(self.unaffected, self.slopes.shape, "unaffected")
            changes |= {"slopes": self.slopes[cells], "unaffected": listed_cells(unaffected[cells])}
        return self.replace(rates=self.rates[cells], **changes)


def _checked(rates: ArrayLike) -> Floats:
    given = frozen(rates, "rates", ("K", "K"))
    if given.shape[0] != given.shape[1]:
        raise TrelliumError(f"rates must have the shape K x K, not {given.shape}")
    check_limit(len(given), MAX_STATES_WITH_RATES, "states in continuous time")
    jumping = np.where(np.eye(len(given), dtype=np.bool_), 0.0, given)
    check_rows((jumping >= 0) & (jumping <= _FASTEST), "rates", "a rate must be a number from 0")
    leaving = jumping.sum(axis=1)
    # Loosely, since published rates are rounded
    is_sum = (given.diagonal() == 0) | (abs(given.diagonal() + leaving) <= 0.02 * leaving)
    check_rows(is_sum, "rates", "the diagonal must be 0, or minus the sum of the other rates")
    return given
