"""The emissions of a new model: the right families and shapes, with numbers that mean nothing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from trellium.emissions import (
    FAMILIES,
    REGRESSIONS,
    BetaBinomial,
    Binomial,
    Categorical,
    Combined,
    Emissions,
    ExposedPoisson,
    Gaussian,
    GaussianMixture,
    LaggedCategorical,
    Multinomial,
    NegativeBinomial,
    Poisson,
)
from trellium.emissions.switching_mean import SwitchingMean
from trellium.errors import MAX_TABLE_CELLS, TrelliumError, check_limit, option
from trellium.learning.new_columns import NewColumns
from trellium.learning.structure import Structure
from trellium.vocabulary import Vocabulary, folded

_MOST_REGRESSORS = 1000
_MOST_LOGITS = 2000  # in each state of a regression of symbols, whose curvature has their square
_WITH_OPTIONS = Gaussian, GaussianMixture  # which get them, where each column has its own family
_TAKERS = {"exposure": (Poisson, NegativeBinomial), "trials": (Binomial, BetaBinomial, Multinomial)}
_PLAIN = {own: plain for plain, own in REGRESSIONS.items()}
_PLAIN |= {LaggedCategorical: Categorical, ExposedPoisson: Poisson}


class _Inputs(NamedTuple):
    """The options of `fit` by the same names, for one family."""

    lags: int
    emissions_on: list[str]
    exposure: str | None
    trials: int | str | None

    @property
    def columns(self) -> list[str]:
        sizes = [name for name in (self.exposure, self.trials) if isinstance(name, str)]
        return self.emissions_on + sizes


def blank_emissions(
    size: int, columns: NewColumns, structure: Structure, options: dict[str, object]
) -> Emissions:
    """Emissions of the right shape for `size` states. `options` are the family's."""
    families = [_PLAIN.get(family, family) for family in columns.families]
    inputs = _inputs(columns, families, structure)
    if structure.mean_adjusted and (columns.combined or families != [Gaussian]):
        raise TrelliumError(f"{option('mean_adjusted', True)} goes with the family gaussian")
    if not columns.combined:
        if columns.symbols and len(columns.observed) > 1:
            raise TrelliumError("symbols come in one column; for several, give a family for each")
        count = len(columns.observed) or (1 if columns.symbols else columns.sample.shape[1])
        return _blank(size, families[0], columns, range(count), inputs[0], structure, options)
    if options and not any(issubclass(family, _WITH_OPTIONS) for family in families):
        raise TrelliumError(f"these families have no option {min(options)!r}")
    blanks = {}
    for index, (name, family) in enumerate(zip(columns.observed, families, strict=True)):
        own = options if issubclass(family, _WITH_OPTIONS) else {}
        observed = range(index, index + 1)
        blanks[name] = _blank(size, family, columns, observed, inputs[index], structure, own)
    each = (columns.terms_of(own.columns) for own in inputs)
    return Combined(blanks, [[term - len(blanks) for term in own] for own in each])


def _inputs(
    columns: NewColumns, families: list[type[Emissions]], structure: Structure
) -> list[_Inputs]:
    """The inputs of each family. Exposures and trials go to those that take them."""
    found: dict[str, list[Any]] = {}
    for name, nothing in _Inputs(0, [], None, None)._asdict().items():
        given = getattr(structure, name)
        takes = [issubclass(family, _TAKERS.get(name, Emissions)) for family in families]
        if isinstance(given, Mapping):
            found[name] = _by_column(name, given, nothing, columns)
        else:
            found[name] = [given if own or not any(takes) else nothing for own in takes]
        if any(own is not None and not able for own, able in zip(found[name], takes, strict=True)):
            kinds = " or ".join(key for key, own in FAMILIES.items() if own in _TAKERS[name])
            raise TrelliumError(f"{option(name)} goes with the family {kinds}")
    inputs = list(map(_Inputs, *found.values()))
    for name in structure.exposures:
        if name in structure.emission_covariates:
            cause = f"{name!r} has the exposures or the trials"
            raise TrelliumError(
                f"{cause}; to have it as a covariate too, copy it to another column"
            )
        if name in columns.levels:
            raise TrelliumError(f"{name!r} must be numbers, as exposures and trials are")
    known = set(structure.emission_covariates)
    if any(own.lags for own in inputs):
        known.add("lags")
    if strangers := set(structure.shared) - known:
        raise TrelliumError(f"shared: {min(strangers)!r} is neither 'lags' nor in emissions_on")
    return inputs


def _by_column(
    name: str, given: Mapping[str, Any], nothing: object, columns: NewColumns
) -> list[Any]:
    observed = list(map(folded, columns.observed))
    for column in given:
        if folded(str(column)) not in observed:
            raise TrelliumError(f"{name}: {column!r} is not an observed column")
    if len(observed) != len(columns.families):
        raise TrelliumError(f"{name} can differ between columns only if each is given its family")
    by_name = {folded(str(column)): own for column, own in given.items()}
    return [by_name.get(column, nothing) for column in observed]


def _blank(
    size: int,
    family: type[Emissions],
    columns: NewColumns,
    observed: range,
    inputs: _Inputs,
    structure: Structure,
    options: dict[str, Any],
) -> Emissions:
    """One family, of the `observed` terms."""
    symbols = columns.symbols.get(observed[0])
    shares_lags = inputs.lags > 0 and "lags" in structure.shared
    if symbols is not None and not (inputs.emissions_on or shares_lags):
        return _blank_table(size, family, symbols, inputs.lags, options)
    if family is Multinomial and isinstance(inputs.trials, str):
        raise TrelliumError("a multinomial's trials are its row's total, and need no column")
    if issubclass(family, Binomial | BetaBinomial) and inputs.trials is None:
        raise TrelliumError(f"a binomial needs {option('trials')}: a column's name, or a number")
    if not isinstance(inputs.trials, str | None):
        options = options | {"trials": inputs.trials}
    terms = [*observed, *columns.terms_of(inputs.columns)]
    if not (inputs.lags or inputs.emissions_on or inputs.exposure):
        return family.template(size, columns.sample[:, terms], **options)
    if family is Poisson and not (inputs.lags or inputs.emissions_on):
        return ExposedPoisson.template(size, columns.sample[:, terms], **options)
    if family not in REGRESSIONS:
        kinds = ", ".join(name for name, own in FAMILIES.items() if own in REGRESSIONS)
        advice = "; name the columns that each is for" * columns.combined
        cause = f"{family.__name__} takes no lags or covariates, as {kinds} do"
        raise TrelliumError(cause + advice)
    regressors = ["lags"] * (inputs.lags * (len(observed) if symbols is None else len(symbols) - 1))
    regressors += [name for name in inputs.emissions_on for _ in columns.terms_of([name])]
    check_limit(len(regressors), _MOST_REGRESSORS, "regressors")
    shared = [index for index, name in enumerate(regressors) if name in structure.shared]
    options = options | {"size": len(observed), "lags": inputs.lags, "shared": shared}
    if inputs.exposure:
        options["is_exposed"] = True
    if symbols is not None:
        check_limit(len(symbols) * (1 + len(regressors)), _MOST_LOGITS, "coefficients in a state")
        options["symbols"] = symbols
    kind = SwitchingMean if structure.mean_adjusted else REGRESSIONS[family]
    return kind.template(size, columns.sample[:, terms], **options)


def _blank_table(
    size: int, family: Any, symbols: Vocabulary, lags: int, options: dict[str, Any]
) -> Emissions:
    contexts = len(symbols) ** min(lags, 64)
    check_limit(size * contexts * len(symbols), MAX_TABLE_CELLS, "emission probabilities")
    table = np.full((size, contexts, len(symbols)), 1 / len(symbols))
    if lags:
        return LaggedCategorical(table, symbols, lags, **options)
    blank: Emissions = family(table[:, 0], symbols, **options)
    return blank
