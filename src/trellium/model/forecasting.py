"""What is to come after the observations so far: states, means and quantiles."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Bools, Floats, ratio
from trellium.data.batch import Batch
from trellium.emissions import Combined, Emissions, Regression
from trellium.errors import (
    SequenceError,
    TrelliumError,
)
from trellium.inference.durations.chain import Phases
from trellium.inference.durations.passes import StayGraph
from trellium.inference.durations.streams import StayStream
from trellium.inference.streams import Stream
from trellium.model.definition import ModelDefinition
from trellium.model.lagged_forecasts import ChainAhead, Source, histories
from trellium.model.regression_forecasts import Dynamics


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
        """The chances of the rows of emissions, given an observation: a marked state has none."""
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

    def _chain_ahead(self) -> ChainAhead:
        shares = np.ones(1) if self._state is None else self._state
        return ChainAhead(shares, self._matrices(), self._rows, self._emits[self._owners])

    def _mean(self, source: Source) -> Floats:
        family = source.family
        if isinstance(family, Regression):
            return Dynamics(family, source).means(self._chain_ahead())
        if len(source.lags):
            each = histories(source, self._chain_ahead())
            return np.array([np.tensordot(own, family.means_given(rows)) for rows, own in each])
        if source.covariates.size:
            means = family.means_given(source.covariates)
            return np.asarray(np.einsum("tk,tkd->td", self._emitting, means))
        return family.mixed_mean(self._emitting)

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
            cdfs = Dynamics(family, source).cdfs(self._chain_ahead())
        elif len(source.lags):
            steps = histories(source, self._chain_ahead())
            cdfs = (partial(_mixture, family, *own) for own in steps)
        else:
            shares = np.tile(self._emitting, (len(levels), 1))
            covariates = np.tile(source.covariates, (len(levels), 1))

            def cdf(values: Floats) -> Floats:
                each = family.cdf(np.hstack([covariates, values]))
                return np.asarray(np.einsum("tk,tkd->td", shares, each))

            targets = levels + np.zeros((len(self.states), size))
            return _inverse(cdf, targets.reshape(-1, size)).reshape(targets.shape)
        return np.stack([_inverse(own, levels[:, 0] + np.zeros(size)) for own in cdfs], axis=1)

    def __repr__(self) -> str:
        return f"<Forecast: {len(self.states)} steps>"


def _mixture(family: Emissions, regressors: Floats, weights: Floats, values: Floats) -> Floats:
    """The distribution function over some rows of `regressors`, each with `weights` by state."""
    rows = (np.hstack([regressors, np.tile(own, (len(regressors), 1))]) for own in values)
    return np.array([np.tensordot(weights, family.cdf(own)) for own in rows])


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
