"""Which columns a new model reads, what they hold, and the family that they call for."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from trellium.arrays import Floats
from trellium.data.columns import find_column
from trellium.data.labels import states_named
from trellium.data.survey import survey
from trellium.data.symbols import sorted_names
from trellium.data.table import Table
from trellium.emissions import (
    Binomial,
    Categorical,
    CategoricalRegression,
    Gaussian,
    GaussianMixture,
    LaggedCategorical,
    Poisson,
)
from trellium.errors import TrelliumError, check_limit, option
from trellium.learning.shards import Tables, with_time_from
from trellium.learning.structure import FamilyChoice, Structure, by_column, family_class
from trellium.model.design import Design, Levels
from trellium.vocabulary import Name, Vocabulary, folded, is_missing

_MOST_CODES = 12  # whole numbers that take more values than this are measurements
_MOST_LEVELS = 200


def in_own_spelling(structure: Structure, tables: Tables, observed: list[str]) -> Structure:
    """The `structure` with each column called as the data calls it, whatever case was typed."""
    own = list(tables[0].columns or ()) if len(tables) else []

    def spelled(names: Iterable[str]) -> list[str]:
        for name in names:
            if folded(name) not in map(folded, own):
                own.append(name)
        return [own[find_column(own, name)] for name in names]

    def spelled_one(name: object) -> object:
        return spelled([name])[0] if isinstance(name, str) else name

    shared = ["lags" if folded(name) == "lags" else name for name in structure.shared]
    arcs = structure.transitions_on
    return replace(
        structure,
        columns=spelled(observed or structure.columns),
        emissions_on=by_column(structure.emissions_on, lambda own: [*dict.fromkeys(spelled(own))]),
        exposure=by_column(structure.exposure, spelled_one),
        trials=by_column(structure.trials, spelled_one),
        transitions_on=dict(zip(spelled(arcs), arcs.values(), strict=True)),
        start_on=list(dict.fromkeys(spelled(structure.start_on))),
        shared=[name if name == "lags" else spelled([name])[0] for name in shared],
        times=structure.times and spelled([structure.times])[0],
    )


def _observed_columns(tables: Tables, structure: Structure) -> list[str]:
    """The names of the columns that are not covariates, if the data or the user gives any."""
    if structure.columns or not len(tables):
        return [name for name in structure.columns if name != structure.times]
    table = tables[0]
    if table.columns or not structure.inputs:
        return table.observed_columns(structure.inputs)
    count = len(table.kinds()) - len(structure.inputs) + table.keeps_time_apart
    return [f"y{index + 1}" for index in range(count)]  # an array has its covariates last


def _all_columns(observed: list[str], structure: Structure) -> list[str] | None:
    """A model's columns: first the observed, then the covariates, and last the time."""
    if both := set(structure.covariates) & set(structure.columns):
        raise TrelliumError(f"{min(both)!r} is observed, and cannot be a covariate of itself")
    if structure.times in structure.covariates:
        cause = f"{structure.times!r} tells the time"
        raise TrelliumError(f"{cause}; to have it as a covariate too, copy it to another column")
    if structure.inputs and not observed:
        raise TrelliumError("there are no columns to observe, besides the covariates")
    return [*observed, *structure.inputs] or None


class NewColumns:
    """The `names` of a new model's columns, the `families` and `symbols` of the `observed` ones,
    and the `levels` of the covariates. Its `sample` and `means` are of the terms of its `design`.
    """

    def __init__(
        self,
        tables: Tables,
        family: FamilyChoice,
        structure: Structure,
        options: dict[str, object],
        known_levels: Levels | None = None,
    ) -> None:
        self._tables = tables
        self.combined = isinstance(family, Mapping)
        if isinstance(family, Mapping):
            self.observed = structure.columns
            self.families = list(map(family_class, family.values()))
            if not self.observed:
                raise TrelliumError("there are no columns to observe")
        else:
            self.observed = _observed_columns(tables, structure)
            self.families = [family_class(family)]
        self.names = _all_columns(self.observed, structure)
        self.symbols = {
            index: self._symbols(index, options.pop("symbols", None))
            for index, kind in enumerate(self.families)
            if issubclass(kind, Categorical | LaggedCategorical | CategoricalRegression)
        }
        known = {n: list(own) for n, own in (known_levels or {}).items() if n in structure.inputs}
        self.levels = self._levels([n for n in structure.covariates if n not in known]) | known
        self.design = Design(self.names or (), self.levels)
        if self.combined or structure.inputs or structure.shared or not self.symbols:
            self._survey(self.terms_in)

    def leave_out(self, codes: list[float]) -> None:
        """Survey again, without the observations of rows that begin with one of these `codes`."""

        def terms(table: Table) -> Floats:
            own = self.terms_in(table).copy()
            own[np.isin(own[:, 0], codes), : len(self.observed)] = np.nan
            return own

        self._survey(terms)

    def _survey(self, terms: Callable[[Table], Floats]) -> None:
        self.sample, self.means = survey(self._tables, terms)
        is_empty = np.isnan(self.sample).all(axis=0)
        if is_empty.any():
            index = is_empty.argmax()
            name = repr(self.names[self.design.sources[index]]) if self.names else index
            raise TrelliumError(f"the column {name} has no values to train on")

    def terms_in(self, table: Table) -> Floats:
        """The terms of a table's rows, with symbols as their ids."""
        symbols = {**self.symbols, **self.design.levels} or None
        width = len(self.names) if self.names else None
        return self.design.expanded(table.numbers(width, self.names, symbols=symbols).values)

    def terms_of(self, covariates: Iterable[str]) -> list[int]:
        """The indices of the terms that some covariates become."""
        return self.design.terms_of(covariates)

    def _distinct(self, index: int) -> set[object]:
        return set().union(*(table.distinct(self.names, index) for table in self._tables))

    def _symbols(self, index: int, given: object) -> Vocabulary:
        found = list(given) if isinstance(given, Iterable) else sorted_names(self._distinct(index))
        if not found:
            raise TrelliumError("there are no observations to train on")
        return Vocabulary(found, len(found), "symbol")

    def _levels(self, covariates: list[str]) -> dict[str, list[Name]]:
        """The levels of those `covariates` that hold text or categories."""
        names = self.names or []
        filled = [table.kinds(names) for table in self._tables if covariates and table.offsets[-1]]
        levels = {}
        for name in covariates:
            index = names.index(name)
            if any(kinds[index:][:1] == ["symbols"] for kinds in filled):
                found = [cell for cell in self._distinct(index) if not is_missing(cell)]
                if 2 * sum(map(_is_quantity, found)) < len(found):
                    check_limit(len(found), _MOST_LEVELS, f"levels of {name!r}")
                    _check_spaces(name, found)
                    levels[name] = self._tables[0].in_own_order(name, sorted_names(found))
        return levels


def _check_spaces(covariate: str, levels: list[object]) -> None:
    """Blank text, or a stray space, would make a level that no summary could show."""
    texts = {level for level in levels if isinstance(level, str)}
    for text in sorted(texts):
        if not text.strip():
            raise TrelliumError(f"{covariate!r} has blank text; make it None if it is missing")
        if text != text.strip() and text.strip() in texts:
            both = f"{text.strip()!r} and {text!r}"
            raise TrelliumError(f"{covariate!r} has the levels {both}; strip the spaces")


def _is_quantity(cell: object) -> bool:
    """Whether this is a truth value, a fraction or a number as text, and so no category."""
    if isinstance(cell, str):
        with suppress(ValueError):
            return bool(np.isfinite(float(cell)))
        return False
    return isinstance(cell, bool | np.bool_) or (isinstance(cell, float) and cell % 1 != 0)


def default_family(
    tables: Tables, structure: Structure, options: Mapping[str, object]
) -> FamilyChoice:
    """The family that the data and the family's `options` leave no doubt about."""
    if "components" in options:
        return GaussianMixture
    if options.keys() & {"full", "tied", "spherical"}:
        return Gaussian
    if structure.exposure:
        return Poisson
    if structure.trials:
        return Binomial
    if "symbols" in options or structure.reports_states:
        return Categorical
    tables = with_time_from(tables, structure.times)
    structure = in_own_spelling(structure, tables, [])
    observed = _observed_columns(tables, structure)
    names = _all_columns(observed, structure)
    filled = (table for table in tables if table.offsets[-1])
    kinds = {kind for table in filled for kind in table.kinds(names)[: len(observed) or None]}
    if kinds <= {"symbols"} or ("symbols" in kinds and len(observed) < 2):
        if kinds == {"symbols"} and len(observed) < 2:
            _check_text_is_not_measurements(tables[0].distinct(names))
        return Categorical
    if "symbols" in kinds:
        advice = "give a family for each, or name only the columns of one kind"
        raise TrelliumError(f"the columns {', '.join(observed)} mix symbols and numbers: {advice}")
    is_regression = structure.lags or structure.emissions_on
    if "reals" in kinds or is_regression or _take_many_values(tables, names, len(observed) or None):
        return Gaussian
    examples = ", ".join(option("family", name) for name in ("categorical", "poisson", "bernoulli"))
    raise TrelliumError(
        "whole numbers may be symbols, counts or measurements: "
        f"give the family, such as {examples} or {option('family', 'gaussian')}"
    )


def _check_text_is_not_measurements(symbols: set[object]) -> None:
    """One stray word makes pandas read a whole column of numbers as text."""
    texts = [symbol for symbol in symbols if isinstance(symbol, str)]
    words = [text for text in texts if not _is_quantity(text)]
    fractions = sum("." in text for text in texts) - sum("." in word for word in words)
    if fractions > max(_MOST_CODES, len(texts) / 2):
        stray = f", with {min(words)!r} among them" if words else ""
        raise TrelliumError(
            f"the observations are numbers written as text{stray}: convert them to numbers, "
            f"or give {option('family', 'categorical')} if they are symbols"
        )


def _take_many_values(tables: Tables, names: list[str] | None, observed: int | None) -> bool:
    """Whether whole numbers vary as measurements do. Bare integers may be ids however they vary."""
    if tables[0].may_be_ids():
        return False
    if names is None:
        sample = survey(tables, lambda table: table.numbers(None, None).values).sample
        return len(np.unique(sample[~np.isnan(sample)])) > _MOST_CODES
    each = (table.distinct(names, index) for table in tables for index in range(observed or 0))
    return len(sorted_names(set().union(*each))) > _MOST_CODES


def symbols_used(tables: Iterable[Table]) -> list[Name]:
    """The distinct symbols of tables that have one column of them, in order."""
    return sorted_names(set().union(*(table.distinct() for table in tables)))


def labels_used(tables: Tables) -> list[Name] | None:
    """The distinct states that the labels name, in order; None unless every table has labels."""
    found: set[object] = set()
    for table in tables:
        if table.labels is None:
            return None
        found |= states_named(table.labels)
    return sorted_names(found)
