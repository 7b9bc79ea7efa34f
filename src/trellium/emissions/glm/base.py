"""What generalised linear emissions share: the linear predictor, and its Newton step."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Bools, Floats, Ints, solve_normal_equations
from trellium.emissions.base import Emissions, present_statistics
from trellium.emissions.clustering import standardised
from trellium.emissions.space import ObservationSpace, have_numbers
from trellium.errors import TrelliumError, check_count
from trellium.families.base import LinearTerms
from trellium.families.linear import Coefficients, Quadratic, Sharing
from trellium.families.parameters import Estimate, Real
from trellium.families.priors import BetaPrior, NormalPrior
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import Bundle
from trellium.families.ties import shared_by_states

NAMES = "intercepts", "coefficients"
_SEEDING_STEPS = 2


class LinearEmissions(Emissions):
    """The predictor of a `GeneralisedLinear` family, which describes the arguments."""

    intercepts = Real("K x D")
    coefficients = Real("K x D x P", optional=True)
    handles_gaps = True
    side_by_side = True
    heeds_constraints = True
    heeded_priors = NormalPrior, BetaPrior

    link: ClassVar[str]
    """What the predictor is of the mean, for summaries and plots."""
    is_exposed = False
    """Whether a column of trials or exposures follows the covariates."""
    _has_few_values: ClassVar[bool] = False  # so that one row says little of its state
    _step_is_exact: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith(__package__):
            cls.heeds_constraints = True

    def _take_predictor(
        self,
        intercepts: ArrayLike,
        coefficients: ArrayLike | None,
        lags: int,
        shared: Iterable[int],
        typical: Iterable[float] | None,
    ) -> None:
        """Keep the arguments that all these families have."""
        self.intercepts = intercepts
        self.coefficients = coefficients
        self.lags = lags
        self.shared = tuple(map(int, shared))
        count = 0 if coefficients is None else self.coefficients.shape[2]
        self._regressor_count = count
        usual = [0.0] * count + [1.0] * self.is_exposed
        self.typical = tuple(map(float, usual if typical is None else typical))
        if type(intercepts) is Estimate:
            return
        check_count(lags, "lags", 0)
        if self._lagged > count or not all(0 <= index < count for index in self.shared):
            raise TrelliumError(f"there are {count} regressors, too few for `lags` or `shared`")
        if len(self.typical) != len(usual) or not np.isfinite(self.typical).all():
            raise TrelliumError(f"`typical` must be {len(usual)} finite numbers")

    @classmethod
    def template(  # type: ignore[override]
        cls, states: int, sample: Array, size: int = 1, lags: int = 0, **options: Any
    ) -> Self:
        """The `sample` has `size` observed columns, the covariates, and any trials or exposures."""
        arrays = cls._blank(states, sample[:, :size], options)
        shared = options.pop("shared", ())
        bare = cls(**arrays, **options)
        known = sample[~np.isnan(sample[:, size:]).any(axis=1)]
        if np.isnan(known).all(axis=0).any():
            raise TrelliumError("every row lacks a value or a covariate")
        with np.errstate(all="ignore"):
            past = bare._as_regressors(bare.observation_space.as_lags(known))
        past = np.ma.masked_invalid(past).mean(axis=0).filled(0.0) if lags else past
        typical = np.concatenate([*[past] * lags, known[:, size:].mean(axis=0)])
        count = len(typical) - bare.is_exposed
        coefficients = np.zeros((*bare.intercepts.shape, count)) if count else None
        return bare.replace(coefficients=coefficients, lags=lags, shared=shared, typical=typical)

    @classmethod
    def _blank(cls, states: int, values: Floats, options: Mapping[str, Any]) -> dict[str, Any]:
        """Any valid parameters, without coefficients."""
        shape = states, values.shape[1]
        kinds = cls._declared.items()
        return {name: None if kind.optional else kind.example(shape) for name, kind in kinds}

    def _as_regressors(self, past: Floats) -> Floats:
        """What earlier values count as."""
        return past

    def _other_gradients(self, sums: Floats) -> dict[str, Floats]:
        """By the parameters besides the predictor's, from N x K x D `sums`."""
        return {}

    @property
    def _size(self) -> int:
        return int(self.intercepts.shape[1])

    @property
    def _lagged(self) -> int:
        """How many of the regressors are lags."""
        return self.lags * self._size

    @cached_property
    def observation_space(self) -> ObservationSpace:
        size = self._size
        covariates = self._regressor_count - self._lagged + self.is_exposed
        reads = (tuple(range(self.lags * size + covariates)),) * size if size > 1 else None
        states = len(self.intercepts)
        return ObservationSpace(states, size, lags=self.lags, covariates=covariates, reads=reads)

    @cached_property
    def _centres(self) -> Floats:
        return np.array(self.typical[: self._regressor_count])

    @cached_property
    def _slopes(self) -> Floats:
        return self.coefficients if self._regressor_count else np.empty((*self.intercepts.shape, 0))

    @cached_property
    def _linear(self) -> Coefficients:
        """The intercepts and coefficients, with a row for each column of each state."""
        rows = self.intercepts.size
        slopes = self._slopes.reshape(rows, 1, self._regressor_count)
        return Coefficients(self.intercepts.reshape(rows, 1), slopes, self._centres, NAMES)

    def linear_terms(self) -> LinearTerms | None:
        return LinearTerms(*NAMES, self._centres) if self._regressor_count else None

    def ties(self) -> Mapping[str, Ints]:
        if not self.shared:
            return {}
        return {"coefficients": shared_by_states(self.coefficients.shape, self.shared)}

    def regressors_in(self, rows: Floats) -> Floats:
        lagged = self.lags * self._size
        covariates = rows[:, lagged : lagged + self._regressor_count - self._lagged]
        if not lagged:
            return covariates
        return np.hstack([self._as_regressors(rows[:, :lagged]), covariates])

    def typical_regressors(self) -> Floats:
        return np.append(self._typical_past(), self.typical[self._lagged :])

    def _typical_past(self) -> Floats:
        return self._centres[: self._lagged]

    def _terms(self, rows: Floats) -> Floats:
        return self._linear.terms(self.regressors_in(rows))

    def gradient(self, statistics: Bundle) -> dict[str, Floats]:
        intercepts, slopes = self._linear.gradient(statistics[0])
        found = {"intercepts": intercepts.reshape(self.intercepts.shape)}
        found["coefficients"] = slopes.reshape(self._slopes.shape)
        return found | (self._other_gradients(statistics[1]) if len(statistics) > 1 else {})

    def updated(self, statistics: Bundle, restrictions: Restrictions) -> Self:
        """The family after one step of Newton's method."""
        return self._with(**self._stepped(statistics[0], restrictions, self._step_is_exact))

    @property
    def _fixed(self) -> Bools | None:
        return None

    def _stepped(
        self, quadratic: Quadratic, restrictions: Restrictions, is_exact: bool = False
    ) -> dict[str, Floats]:
        """The new intercepts, and any coefficients."""
        sharing = Sharing(self.shared, len(self.intercepts) // restrictions.models)
        moves, slopes = self._linear.step(quadratic, restrictions, self._fixed, sharing, is_exact)
        found = {"intercepts": self.intercepts + moves.reshape(self.intercepts.shape)}
        if self._regressor_count:
            found["coefficients"] = self.coefficients + slopes.reshape(self.coefficients.shape)
        return found

    def _with(self, **parameters: Floats) -> Self:
        kept = self.parameters() | parameters
        return self.replace(**{name: Estimate(values) for name, values in kept.items()})

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        """What one regression for all states leaves of the values, and how that pulls on slopes."""
        linked = standardised(self._linked_values(values))
        regressors = standardised(self.regressors_in(values))
        left = linked
        if self._regressor_count:
            slopes = solve_normal_equations(regressors.T @ regressors, regressors.T @ linked)
            left = linked - regressors @ slopes
        more = left[:, :1] * regressors if self._has_few_values else linked
        return np.where(have_numbers(values)[:, None], np.hstack([left, more]), np.nan)

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        """A first guess, and then a few steps."""
        present = have_numbers(values)
        rows = values[present]
        shares = weights[present]
        new = self._first_guess(rows, shares, restrictions)
        for _ in range(_SEEDING_STEPS):
            new = new.updated(present_statistics(new, rows, shares), restrictions)
        return new

    def expectations(self) -> Floats:
        return np.asarray(self.means_given(self.typical_regressors()[None])[0])

    @abstractmethod
    def _linked_values(self, rows: Floats) -> Floats:
        """Roughly the predictors that each row's values suggest by themselves."""

    @abstractmethod
    def _first_guess(self, rows: Floats, weights: Floats, restrictions: Restrictions) -> Self:
        """Coefficients for rows that are shared out so, whatever the present ones are."""
