"""Following the lags of counts, symbols or amounts into the future, which is not yet seen."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from trellium.arrays import Bools, Floats, Ints, one_hot
from trellium.emissions import Emissions
from trellium.errors import TrelliumError
from trellium.kernels.hmm.arithmetic import sums_by_row

_MOST_HISTORIES = 1 << 16  # that are followed one by one
_DRAWS = 1 << 12


class Source(NamedTuple):
    """A family, with what it reads in the steps ahead."""

    family: Emissions
    lags: Floats  # those of the first step
    covariates: Floats  # steps x C

    def check_lags(self) -> None:
        if np.isnan(self.lags).any():
            count = self.family.observation_space.lags
            raise TrelliumError(f"a forecast needs the last {count} observations whole")


class ChainAhead(NamedTuple):
    """The hidden chain from now on. Its states may be finer than the model's, as with durations."""

    shares: Floats  # the chance of each of its states now
    matrices: Iterable[Any]  # dense or sparse: its step into each row ahead
    rows: Ints  # each state's row of the emissions, or -1 if it is silent
    emits: Bools  # which states have observations, as a marked one has not


def histories(source: Source, chain: ChainAhead) -> Iterator[tuple[Floats, Floats]]:
    """For each step: N rows of regressors that it may have, and the chance of each with each state.

    They are exact while a few outcomes can be listed, and otherwise come from draws.
    """
    source.check_lags()
    owners = chain.rows.clip(0)
    family = source.family
    rng = np.random.default_rng(0)
    lags = source.lags[None]
    weights = chain.shares[None]
    for step, (matrix, covariates) in enumerate(
        zip(chain.matrices, source.covariates, strict=True)
    ):
        weights = weights @ matrix * chain.emits
        weights /= weights.sum()
        regressors = np.hstack([lags, np.tile(covariates, (len(lags), 1))])
        yield regressors, sums_by_row(owners, weights.T, family.observation_space.states).T
        if step + 1 < len(source.covariates):
            lags, weights = _extended(family, regressors, weights, owners, rng)
            lags, same = np.unique(lags, axis=0, return_inverse=True)
            weights = sums_by_row(same.ravel(), weights, len(lags))


def _extended(
    family: Emissions, regressors: Floats, weights: Floats, owners: Ints, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The lags after one more observation, and their weights."""
    space = family.observation_space
    outcomes = family.outcomes()
    if outcomes and outcomes * len(regressors) <= _MOST_HISTORIES:
        regressors = regressors.repeat(outcomes, axis=0)
        values = np.tile(np.arange(outcomes), len(weights))[:, None]
        chances = np.exp(family.log_density(space.shown(np.hstack([regressors, values]))))
        weights = weights.repeat(outcomes, axis=0) * chances[:, owners]
        return space.moved_on(regressors, values), weights
    count = _DRAWS * (4 if family.is_discrete else 1)  # as equal counts are merged
    marks = (np.arange(count) + rng.random()) / count * weights.sum()
    states, parents = np.divmod(weights.T.cumsum().searchsorted(marks), len(weights))
    values = family.draw_given(regressors[parents], owners[states], rng)
    return space.moved_on(regressors[parents], values), one_hot(states, len(owners), np.ones(count))
