"""Observations whose columns come from different families."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import accumulate, chain
from typing import Self

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.data.batch import Batch
from trellium.emissions.base import (
    Emissions,
    check_observations,
    present_log_densities,
    present_statistics,
)
from trellium.emissions.space import ObservationSpace, have_numbers
from trellium.errors import TrelliumError
from trellium.families.base import closed_form_step
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import Bundle


def _column(family: Emissions, values: Floats, reads: tuple[int, ...]) -> Array:
    """One column's rows, as this family takes them. It `reads` some regressors, and its values."""
    own = values[:, reads] if len(reads) > 1 else values[:, reads[0], None]
    return family.observation_space.shown(own)


class Combined(Emissions):
    """One family for each column. Given the state, the columns are independent.

    families: by the column's name. A parameter is then called "name.means", for instance.
    covariates: for each family in turn, the indices of its own among the data's columns after the
        observed ones. By default, each has the next few. A family's lags are of its own column.

    >>> from trellium import Gamma, VonMises
    >>> Combined({"step": Gamma([0.4, 3.0], [1, 1]), "angle": VonMises([3.1, 0], [0.5, 1])})
    <Combined: 2 x 2>
    """

    handles_gaps = True
    side_by_side = True
    heeds_constraints = True

    def __init__(
        self, families: Mapping[str, Emissions], covariates: Iterable[Iterable[int]] | None = None
    ) -> None:
        families = dict(families)
        if not all(isinstance(family, Emissions) for family in families.values()):
            raise TrelliumError("Combined takes a family with its parameters for each column")
        if len(set(map(id, families.values()))) < len(families):
            # Summaries tell a family's column by its identity.
            families = {name: family.replace() for name, family in families.items()}
        self.families = families
        spaces = [family.observation_space for family in self.families.values()]
        if len({space.states for space in spaces}) != 1:
            raise TrelliumError("Combined takes one or more families, of the same number of states")
        if any(space.observed != 1 for space in spaces):
            raise TrelliumError("each family in Combined must be of one column")
        counts = [space.covariates for space in spaces]
        in_turn = (range(end - n, end) for n, end in zip(counts, accumulate(counts), strict=True))
        self.covariates = tuple(tuple(map(int, own)) for own in covariates or in_turn)
        used = list(chain(*self.covariates))
        if list(map(len, self.covariates)) != counts or min(used, default=0) < 0:
            raise TrelliumError(f"the families take {counts} covariates, which count from 0")
        size = len(spaces)
        lags = max(space.lags for space in spaces)
        reads = tuple(
            (*range(index, space.lags * size, size), *(lags * size + each for each in own))
            for index, (space, own) in enumerate(zip(spaces, self.covariates, strict=True))
        )
        self._reads = [(*own, index - size) for index, own in enumerate(reads)]
        symbols = {index: own.symbols[0] for index, own in enumerate(spaces) if own.symbols}
        trials = {i: self.covariates[i][-1] for i, own in enumerate(spaces) if own.trials}
        names = tuple(map(str, self.families))
        self.support = spaces[0].states, size
        self.observation_space = ObservationSpace(
            *self.support, None, symbols, names, lags, max(used, default=-1) + 1, reads, trials
        )

    def parts(self, values: Floats) -> Iterator[tuple[Emissions, Array]]:
        """Each family, with its own share of some rows."""
        for family, reads in zip(self.families.values(), self._reads, strict=True):
            yield family, _column(family, values, reads)

    def _restricted(
        self, restrictions: Restrictions
    ) -> Iterator[tuple[str, Emissions, Restrictions]]:
        for (name, family), reads in zip(self.families.items(), self._reads, strict=True):
            yield name, family, restrictions.within(name, partial(_column, family, reads=reads))

    def check(self, batch: Batch) -> None:
        size = len(self.families)
        for index, family in enumerate(self.families.values()):
            if family.observation_space.vocabulary is None:
                own = [index, *(size + each for each in self.covariates[index])]
                check_observations(family, Batch(batch.values[:, own], batch.offsets))

    def log_density(self, values: Array) -> Floats:
        logs = [present_log_densities(family, column) for family, column in self.parts(values)]
        return sum(logs[1:], logs[0])

    def statistics(self, values: Array, weights: Floats) -> Bundle:
        each = self.parts(values)
        return Bundle(present_statistics(family, column, weights) for family, column in each)

    def updated(self, statistics: Bundle, restrictions: Restrictions) -> Self:
        each = zip(self._restricted(restrictions), statistics, strict=True)
        families = {}
        for (name, family, its_restrictions), its_statistics in each:
            families[name] = closed_form_step(family, its_statistics, its_restrictions)
        return type(self)(families, self.covariates)

    def gradient(self, statistics: Bundle) -> dict[str, Floats] | None:
        found: dict[str, Floats] = {}
        for (name, family), own in zip(self.families.items(), statistics, strict=True):
            if (gradient := family.gradient(own)) is None:
                return None
            found |= {f"{name}.{key}": values for key, values in gradient.items()}
        return found

    def headroom(self, restrictions: Restrictions) -> Floats | None:
        each = (family.headroom(own) for _, family, own in self._restricted(restrictions))
        known = [headroom for headroom in each if headroom is not None]
        return np.min(known, axis=0) if known else None

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        return np.hstack([part.features(own, rng)[:, :2] for part, own in self.parts(values)])

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        each = zip(self._restricted(restrictions), self.parts(values), strict=True)
        families = {}
        for (name, family, its_restrictions), (_, column) in each:
            families[name] = family.seeded(column, weights, its_restrictions, rng)
        return type(self)(families, self.covariates)

    def expected_statistics(self, visits: Floats) -> Bundle:
        return Bundle(family.expected_statistics(visits) for family in self.families.values())

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        """A symbol comes as its id."""
        columns = [family.draw(states, rng) for family in self.families.values()]
        return np.column_stack(columns).astype(np.float64)

    def draw_sequences(self, path: Batch, covariates: Floats, rng: np.random.Generator) -> Array:
        each = zip(self.families.values(), self.covariates, strict=True)
        columns = [family.draw_sequences(path, covariates[:, own], rng) for family, own in each]
        return np.column_stack(columns).astype(np.float64)

    def typical_regressors(self) -> Floats:
        row = np.zeros(self.observation_space.regressors)
        for family, reads in zip(self.families.values(), self._reads, strict=True):
            row[list(reads[:-1])] = family.typical_regressors()
        return row

    def expectations(self) -> Floats:
        return self.mixed_mean(np.eye(self.support[0]))

    def mixed_mean(self, shares: Floats) -> Floats:
        """NaN in a column of symbols."""
        unknown = np.full((len(shares), 1), np.nan)
        families = self.families.values()
        columns = [
            unknown if f.observation_space.symbols else f.mixed_mean(shares) for f in families
        ]
        return np.hstack(columns)

    def cdf(self, values: Array) -> Floats:
        """NaN in a column of symbols."""
        return self._by_column("cdf", values, np.full((len(values), *self.support), np.nan))

    def log_tails(self, values: Array) -> Floats:
        unknown = np.full((2, len(values), *self.support), np.nan)
        return self._by_column("log_tails", values, unknown)

    def _by_column(self, method: str, values: Floats, results: Floats) -> Floats:
        """Fill in the `results` from each family's `method`, where its column has numbers."""
        for index, (family, column) in enumerate(self.parts(values)):
            if not family.observation_space.symbols:
                present = have_numbers(column)
                found = getattr(family, method)(column[present])
                results[..., index][..., present, :] = found[..., 0]
        return results


def families_in(emissions: Emissions) -> list[Emissions]:
    """The family of each column of a `Combined`, or else the one family."""
    return list(emissions.families.values()) if isinstance(emissions, Combined) else [emissions]
