"""What is to come after the observations so far: states, means and quantiles."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Bools, Floats, ratio
from trellium.data.batch import Batch, Sequences
from trellium.data.table import as_table
from trellium.emissions import Combined, Emissions, Regression
from trellium.emissions.gaussian import factors
from trellium.errors import (
    MAX_TABLE_CELLS,
    SequenceError,
    TrelliumError,
    check_count,
    check_limit,
    option,
)
from trellium.inference.durations.chain import Phases
from trellium.inference.durations.passes import StayGraph
from trellium.inference.durations.streams import StayStream
from trellium.inference.streams import Stream
from trellium.model import inputs
from trellium.model.definition import ModelDefinition
from trellium.model.lagged_forecasts import Source, histories

_MOST_PATHS = 4096
_MOST_STEPS = 100_000


class Forecast:
    """The next steps of a sequence, given all of it so far and that it goes on."""

    def __init__(
        self, model: ModelDefinition, stream: Stream, recent: Floats, ahead: Floats
    ) -> None:
        """From the `stream` so far, its `recent` rows of terms, and those of the steps `ahead`."""
        self._model = model
        space = model.emissions.observation_space
        self._ahead = ahead
        if model.transition_family.varies:
            both = np.vstack([recent[-1:], self._ahead])
            try:
                self._steps = model.step_covariates(Batch(both, np.array([0, len(both)])))
            except SequenceError:
                cause = "must be in order, and none before the last observation's"
                raise TrelliumError(f"the times of a forecast {cause}") from None
            self._steps = self._steps[-len(self._ahead) :]
        window = np.vstack([np.full((space.lags, recent.shape[1]), np.nan), recent])
        lags = space.as_lags(window[::-1][: space.lags]).ravel()
        self._source = Source(model.emissions, lags, ahead[:, space.observed : space.columns])
        state = None if stream.log_state is None else np.exp(stream.log_state)
        self._phases = None
        self._owners = np.arange(len(model.states))  # the state of each of the chain's own
        if isinstance(stream, StayStream) and isinstance(model.graph, StayGraph):
            self._phases = Phases.of(model.graph, stream.under_way)
            _, self._owners, state = self._phases
        self._rows = self._owners  # and its row of the emissions
        if (unfolded := model.unfolded) is not None:
            self._source = self._source._replace(family=unfolded.emissions)
            self._owners = unfolded.owners
            self._rows = unfolded.rows
            state = None if state is None else state * (unfolded.rows >= 0)
        self._state = state
        rows = []
        shares = np.ones(1) if state is None else state
        for matrix in self._matrices():
            shares = shares @ matrix
            if not shares.sum() > 0:
                raise TrelliumError("the sequence has to end before that")
            shares = shares / shares.sum()
            rows.append(np.bincount(self._owners, shares))
        self.states: Floats = np.array(rows)
        """steps x K: the probability of each state."""

    @cached_property
    def _emitting(self) -> Floats:
        """The `states`, given that there is an observation, as there is none in a marked state."""
        shares = self.states * self._emits
        if (unfolded := self._model.unfolded) is not None:
            shares = unfolded.by_row(shares)
        return ratio(shares, shares.sum(axis=1, keepdims=True), np.nan)

    @cached_property
    def _emits(self) -> Bools:
        return ~np.isin(np.arange(len(self._model.states)), list(self._model.markers))

    @cached_property
    def _onward(self) -> Any:
        """A graph's step. Only regressors need it as a matrix, which silent states fill in."""
        assert self._model.unfolded is not None
        chain = self._model.unfolded.chain
        return chain.matrix() if self._source.family.observation_space.regressors else chain

    def _matrices(self) -> Iterator[Any]:
        """Into each step, dense or sparse. Before any observation, the first is the start's row."""
        model = self._model
        for step, row in enumerate(self._ahead):
            if (unfolded := model.unfolded) is not None:
                yield unfolded.first[None] if step == 0 and self._state is None else self._onward
            elif step == 0 and self._state is None:
                first = model.first_states(row[None])
                yield first if self._phases is None else self._phases.opening(first)
            elif self._phases is not None:
                yield self._phases.steps
            elif model.transition_family.varies:
                yield model.transition_family.chances(self._steps[step, None])[0]
            else:
                yield model.transitions

    @cached_property
    def mean(self) -> Floats:
        """steps x D: the expected observations or, for symbols, the probability of each."""
        if not isinstance(self._source.family, Combined):
            return self._mean(self._source)
        unknown = np.full((len(self.states), 1), np.nan)
        return np.hstack([unknown if own is None else self._mean(own) for own in self._columns()])

    def _columns(self) -> Iterator[Source | None]:
        """The source of each column of a combined family, or None for a column of symbols."""
        family, lags, covariates = self._source
        assert isinstance(family, Combined)
        each = zip(family.families.values(), family.covariates, strict=True)
        for index, (own, indices) in enumerate(each):
            space = own.observation_space
            past = lags[index :: len(family.families)][: space.lags]
            yield None if space.symbols else Source(own, past, covariates[:, indices])

    def _histories(self, source: Source) -> Iterator[tuple[Floats, Floats]]:
        shares = np.ones(1) if self._state is None else self._state
        emits = self._emits
        if (unfolded := self._model.unfolded) is not None:
            emits = np.ones(unfolded.graph.columns, np.bool_)
        return histories(source, shares, self._matrices(), self._rows.clip(0), emits)

    def _mean(self, source: Source) -> Floats:
        family = source.family
        if isinstance(family, Regression):
            return self._regression_mean(_Dynamics(family, source))
        if len(source.lags):
            each = self._histories(source)
            return np.array([np.tensordot(own, family.means_given(rows)) for rows, own in each])
        if source.covariates.size:
            means = family.means_given(source.covariates)
            return np.asarray(np.einsum("tk,tkd->td", self._emitting, means))
        return family.mixed_mean(self._emitting)

    def _regression_mean(self, dynamics: "_Dynamics") -> Floats:
        means = []
        emits = self._emits[self._owners]
        shares = np.ones(1) if self._state is None else self._state
        moments = shares[:, None] * dynamics.window  # E[the window, where the state is k]
        for matrix, row in zip(self._matrices(), dynamics.covariates, strict=True):
            shares = shares @ matrix * emits
            moments = matrix.T @ moments * emits[:, None]
            moments = np.einsum("kab,kb->ka", dynamics.matrices[self._rows], moments)
            moments = moments + shares[:, None] * dynamics.shifts(row)[self._rows]
            moments /= shares.sum()
            shares = shares / shares.sum()
            means.append(moments[:, : dynamics.size].sum(axis=0))
        return np.array(means)

    def quantile(self, q: ArrayLike) -> Floats:
        """steps x D: the least value that each number stays at or under with probability `q`.

        Several `q` give a first axis. With lags, this is exact up to 4,096 paths of states, and
        from a sample of so many after that.
        """
        levels = np.asarray(q, np.float64)
        space = self._model.emissions.observation_space
        if not ((levels > 0) & (levels < 1)).all():
            raise TrelliumError("a quantile's probability must be between 0 and 1")
        if space.alphabet is not None:
            raise TrelliumError("symbols have no quantiles; `mean` has their probabilities")
        each = levels.reshape(-1, 1, 1)
        sources = self._columns() if isinstance(self._source.family, Combined) else [self._source]
        unknown = np.full((len(each), len(self.states), 1), np.nan)
        found = np.dstack(
            [unknown if own is None else self._quantiles(own, each) for own in sources]
        )
        return found.reshape(*levels.shape, len(self.states), space.size)

    def _quantiles(self, source: Source, levels: Floats) -> Floats:
        """Q x steps x D, at Q x 1 x 1 `levels`."""
        family = source.family
        size = family.observation_space.size
        if isinstance(family, Regression):
            cdfs = self._mixtures(family, _Dynamics(family, source))
        elif len(source.lags):
            cdfs = (partial(_mixture, family, *own) for own in self._histories(source))
        else:
            shares = np.tile(self._emitting, (len(levels), 1))
            covariates = np.tile(source.covariates, (len(levels), 1))

            def cdf(values: Floats) -> Floats:
                each = family.cdf(np.hstack([covariates, values]))
                return np.asarray(np.einsum("tk,tkd->td", shares, each))

            targets = levels + np.zeros((len(self.states), size))
            return _inverse(cdf, targets.reshape(-1, size)).reshape(targets.shape)
        return np.stack([_inverse(own, levels[:, 0] + np.zeros(size)) for own in cdfs], axis=1)

    def _mixtures(
        self, emissions: Regression, dynamics: "_Dynamics"
    ) -> Iterator[Callable[[Floats], Floats]]:
        """Each step's distribution function. Given a path of states, the series is Gaussian."""
        rng = np.random.default_rng(0)
        weights = np.ones(1) if self._state is None else self._state
        states = np.arange(len(weights))
        size = dynamics.size
        means = np.tile(dynamics.window, (len(weights), 1))
        spreads = np.zeros((*means.shape, means.shape[1]))
        steps = zip(self._matrices(), dynamics.covariates, strict=True)
        for step, (matrix, row) in enumerate(steps):
            rows = matrix[states]
            if step == 0 or not emissions.lags:  # the paths so far have left no trace
                rows = weights[None] @ rows
                weights = np.ones(1)
            parents, states = rows.nonzero()
            onward = weights[parents] * rows[parents, states] * self._emits[self._owners[states]]
            chosen, weights = _thinned(onward / onward.sum(), rng)
            parents = parents[chosen]
            states = states[chosen]
            owners = self._rows[states]
            own = dynamics.matrices[owners]
            means = np.einsum("nab,nb->na", own, means[parents]) + dynamics.shifts(row)[owners]
            spreads = own @ spreads[parents] @ own.mT + dynamics.noise[owners]
            deviations = np.sqrt(spreads.diagonal(0, 1, 2)[:, :size])
            yield partial(_normal_mixture, weights, means[:, :size], deviations)

    def __repr__(self) -> str:
        return f"<Forecast: {len(self.states)} steps>"


def rows_ahead(
    model: ModelDefinition,
    steps: int,
    covariates: Sequences | Mapping[str, object] | None,
    times: ArrayLike | None,
    recent: Floats,
) -> Floats:
    """The terms of each step, from the arguments of `HMM.forecast` and the `recent` rows."""
    check_count(steps, "the number of steps")
    most = min(_MOST_STEPS, MAX_TABLE_CELLS // len(model.states))
    check_limit(steps, most, "steps ahead")
    observed = model.emissions.observation_space.observed
    is_timed = model.transition_family.is_timed
    if covariates is None or isinstance(covariates, Mapping):
        held = covariates or {}
        row = inputs.terms_at(model, held, recent[-1] if is_timed and len(recent) else None)
        names = model.design.columns[observed : model.width - is_timed]
        if (unknown := [n for n in names if n not in held]) and not (is_timed and len(recent)):
            named = f" ({', '.join(unknown)})" if model.columns else ""
            raise TrelliumError(f"this forecast needs the covariates{named} at each step ahead")
        if is_timed and times is None:
            raise TrelliumError(f"this model is in continuous time, so give {option('times')}")
        rows = np.tile(np.nan_to_num(row), (steps, 1))
        if times is not None:
            clock = inputs.read(model, None, times).values  # type: ignore[arg-type]
            rows = np.hstack([np.tile(row[:-1], (len(clock), 1)), clock])
    else:
        table = as_table([covariates], for_training=False)
        rows = inputs.terms(model, inputs.read(model, table, times)).values  # type: ignore[arg-type]
    if len(rows) != steps and not (is_timed and steps == 1 and len(rows)):
        things = "rows of covariates" if times is None else "times"
        raise TrelliumError(f"there are {len(rows)} {things} for {steps} steps")
    check_limit(len(rows), most, "steps ahead")
    return np.asarray(rows)


class _Dynamics:
    """A regression as a linear step from one window of the latest observations to the next."""

    def __init__(self, emissions: Regression, source: Source) -> None:
        source.check_lags()
        _, recent, self.covariates = source
        (states, size, _) = emissions.coefficients.shape
        lagged = len(recent)
        self._emissions = emissions
        self._lagged = lagged
        self.size = size
        self.window = recent if lagged else np.zeros(size)
        self.matrices = np.tile(np.eye(len(self.window), k=-size), (states, 1, 1))
        self.matrices[:, :size, :lagged] = emissions.coefficients[:, :, :lagged]
        self.noise = np.zeros(self.matrices.shape)
        roots = factors(emissions.covariances).roots
        self.noise[:, :size, :size] = roots @ roots.mT

    def shifts(self, covariates: Floats) -> Floats:
        """What each state adds to the window, at one step's `covariates`."""
        slopes = self._emissions.coefficients[:, :, self._lagged :]
        shifts = np.zeros(self.noise.shape[:2])
        shifts[:, : self.size] = self._emissions.intercepts + slopes @ covariates
        return shifts


def _thinned(weights: Floats, rng: np.random.Generator) -> tuple[np.ndarray, Floats]:
    """Which paths to keep, with their new weights, by systematic resampling."""
    if len(weights) <= _MOST_PATHS:
        return np.arange(len(weights)), weights
    marks = (np.arange(_MOST_PATHS) + rng.random()) / _MOST_PATHS
    order = np.argsort(weights)  # so that no pattern among neighbours keeps time with the marks
    hits = order[weights[order].cumsum().searchsorted(marks).clip(max=len(weights) - 1)]
    chosen, counts = np.unique(hits, return_counts=True)
    return chosen, counts / _MOST_PATHS


def _mixture(family: Emissions, regressors: Floats, weights: Floats, values: Floats) -> Floats:
    """The distribution function over some rows of `regressors`, each with `weights` by state."""
    rows = (np.hstack([regressors, np.tile(own, (len(regressors), 1))]) for own in values)
    return np.array([np.tensordot(weights, family.cdf(own)) for own in rows])


def _normal_mixture(weights: Floats, means: Floats, deviations: Floats, values: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(weights @ ndtr((values[:, None] - means) / deviations))


def _inverse(cdf: Callable[[Floats], Floats], targets: Floats) -> Floats:
    """The least floats at which `cdf` reaches `targets`, by bisecting the floats in their order.

    That lands exactly on a jump, such as a count's, and needs to know no scale.
    """

    def as_floats(ranks: np.ndarray) -> Floats:
        return np.asarray(np.sign(ranks) * abs(ranks).view(np.float64))

    high = np.full(targets.shape, 1e100).view(np.int64)
    low = -high
    with np.errstate(all="ignore"):
        while (low + 1 < high).any():
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            reached = cdf(as_floats(middle)) >= targets
            low = np.where(reached, low, middle)
            high = np.where(reached, middle, high)
    return np.where(as_floats(high) < 1e100, as_floats(high), np.nan)
