"""The emissions of a new model: the right families and shapes, with numbers that mean nothing."""

import numpy as np

from trellium.emissions import (
    Categorical,
    Combined,
    Emissions,
    Gaussian,
    GaussianMixture,
    Regression,
)
from trellium.errors import MAX_TABLE_CELLS, TrelliumError, check_limit
from trellium.learning.new_columns import NewColumns
from trellium.learning.structure import Structure

_MOST_REGRESSORS = 1000
_WITH_OPTIONS = Gaussian, GaussianMixture  # which get them, where each column has its own family


def blank_emissions(
    size: int, columns: NewColumns, structure: Structure, options: dict[str, object]
) -> Emissions:
    """For so many states. `options` are the family's."""

    def blank(index: int, span: slice) -> Emissions:
        family = columns.families[index]
        symbols = columns.symbols.get(index)
        if symbols is None or not issubclass(family, Categorical):
            own = options if not columns.combined or issubclass(family, _WITH_OPTIONS) else {}
            return family.template(size, columns.sample[:, span], **own)
        check_limit(size * len(symbols), MAX_TABLE_CELLS, "emission probabilities")
        own = {} if columns.combined else options
        return family(np.full((size, len(symbols)), 1 / len(symbols)), symbols, **own)

    if structure.lags or structure.emissions_on or structure.shared:
        return _blank_regression(size, columns, structure, options)
    if not columns.combined:
        if columns.symbols and len(columns.observed) > 1:
            raise TrelliumError("symbols come in one column; for several, give a family for each")
        return blank(0, slice(len(columns.observed) or None))
    if options and not any(issubclass(family, _WITH_OPTIONS) for family in columns.families):
        raise TrelliumError(f"these families have no option {min(options)!r}")
    each = enumerate(columns.observed)
    return Combined({name: blank(index, slice(index, index + 1)) for index, name in each})


def _blank_regression(
    size: int, columns: NewColumns, structure: Structure, options: dict[str, object]
) -> Regression:
    if not set(columns.families) <= {Gaussian, Regression}:
        raise TrelliumError("lags and covariates on the emissions need the Gaussian family")
    terms = columns.terms_of(structure.emissions_on)
    covariates = [columns.design.columns[columns.design.sources[term]] for term in terms]
    observed = len(columns.observed) or columns.sample.shape[1]
    check_limit(structure.lags * observed + len(covariates), _MOST_REGRESSORS, "regressors")
    regressors = ["lags"] * (structure.lags * observed) + covariates
    if strangers := set(structure.shared) - set(regressors):
        raise TrelliumError(f"shared: {min(strangers)!r} is neither 'lags' nor in emissions_on")
    shared = [index for index, name in enumerate(regressors) if name in structure.shared]
    sample = columns.sample[:, : observed + len(covariates)]
    return Regression.template(size, sample, observed, structure.lags, shared, **options)
