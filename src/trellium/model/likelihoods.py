"""A family of emissions and its observations, as the table of scores that inference reads."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from trellium.arrays import Array, Floats, Ints, for_kernel, log
from trellium.emissions import Categorical, Emissions, LaggedCategorical
from trellium.emissions.base import present_log_densities, present_statistics
from trellium.errors import TrelliumError
from trellium.families.statistics import Bundle, WeightedRows
from trellium.inference.chunks import Positions
from trellium.inference.counts import Statistics, sums_by_group
from trellium.kernels.hmm.layout import Table
from trellium.model.observations import Observations
from trellium.start import Start


@dataclass
class FamilyLikelihoods:
    """The emission scores of some `observations`, for `models` side by side of `states` each."""

    family: Emissions
    observations: Observations
    states: int
    models: int
    keeps_rows: bool = False  # in place of the family's statistics, for a numerical M-step

    table_rows = 0
    symbol_count = 0

    @property
    def requirement(self) -> str:
        labelled = self.observations.label_rows is not None
        return "can emit this observation" + " and fits the labels" * labelled

    def log_densities(self, positions: Positions) -> Floats:
        given = self.observations
        logs = self._by_state(given.values[positions])
        if given.label_rows is None or given.allowed is None:
            return logs
        allowed = given.allowed.take(given.label_rows[positions], axis=0)
        if self.models > 1:
            allowed = np.tile(allowed, self.models)
        return np.where(allowed, logs, -np.inf)

    def _by_state(self, values: Array) -> Floats:
        """The log-densities before any labels rule states out."""
        logs = present_log_densities(self.family, values)
        shape = len(values), self.states * self.models
        if logs.shape != shape:
            cause = f"`log_density` must give T x K, here {shape}, not {logs.shape}"
            raise TrelliumError(f"{type(self.family).__name__}: {cause}")
        return logs

    def lookup(self, positions: Positions, logs: bool) -> Table | None:
        return None

    def symbols(self, positions: Positions) -> Ints | None:
        return None

    def statistics(self, positions: Positions, posteriors: Floats) -> Statistics:
        values = self.observations.values[positions]
        if self.keeps_rows:
            return WeightedRows.of(values, posteriors)
        return present_statistics(self.family, values, posteriors)

    def between(self, begin: int, end: int) -> Self:
        part = self.observations.take(slice(begin, end), np.array([0, end - begin]), None)
        return replace(self, observations=part)


class _SymbolLikelihoods(FamilyLikelihoods):
    """The kernels look each symbol up in the family's own table, and add posteriors up by it."""

    family: Categorical | LaggedCategorical

    @property
    def symbol_count(self) -> int:  # type: ignore[override]
        return int(self.family.table[0].size + 1)

    @property
    def table_rows(self) -> int:  # type: ignore[override]
        return self.symbol_count if self.observations.label_rows is None else 0

    def lookup(self, positions: Positions, logs: bool) -> Table | None:
        if self.observations.label_rows is not None:
            return None
        rows = self.family.by_symbol(logs)
        return Table(rows.reshape(len(rows), self.models, -1), self.symbols(positions))

    def symbols(self, positions: Positions) -> Ints:
        return for_kernel(self.observations.values[positions], np.int64)

    def statistics(self, positions: Positions, posteriors: Floats) -> Statistics:
        if self.keeps_rows:
            return WeightedRows.of(np.arange(len(posteriors)), posteriors)
        return posteriors[:-1].T


@dataclass
class OpeningLikelihoods(FamilyLikelihoods):
    """Likelihoods that take in a start with covariates, at each sequence's first observation.

    Its statistics are a pair: those of the start, and those of the emissions.
    """

    start: Start = field(kw_only=True)

    def _openings(self, positions: Positions) -> tuple[Ints, Floats]:
        """Which of the `positions` begin a sequence, and their covariates."""
        assert self.observations.openings is not None
        covariates = self.observations.openings[positions]
        firsts = np.flatnonzero(~np.isnan(covariates[:, 0]))
        return firsts, covariates[firsts]

    def log_densities(self, positions: Positions) -> Floats:
        logs = np.array(super().log_densities(positions))
        firsts, covariates = self._openings(positions)
        logs[firsts] += log(self.start.distributions(covariates))
        return logs

    def statistics(self, positions: Positions, posteriors: Floats) -> Statistics:
        firsts, covariates = self._openings(positions)
        opened = self.start.statistics(posteriors[firsts], covariates)
        return Bundle([opened, super().statistics(positions, posteriors)])


@dataclass
class StateLikelihoods(FamilyLikelihoods):
    """A column for each state, where states share emissions but labels or results tell them apart.

    emits: each state's row of the family, or -1 if it is silent.
    """

    emits: Ints = field(kw_only=True)

    def _by_state(self, values: Array) -> Floats:
        return present_log_densities(self.family, values).take(self.emits, axis=1)

    def statistics(self, positions: Positions, posteriors: Floats) -> Statistics:
        rows = self.family.observation_space.states
        return super().statistics(positions, sums_by_group(posteriors, self.emits, rows))


def likelihoods_of(
    family: Emissions, observations: Observations, states: int, models: int
) -> FamilyLikelihoods:
    kind = _SymbolLikelihoods if observations.values.ndim == 1 else FamilyLikelihoods
    return kind(family, observations, states, models)
