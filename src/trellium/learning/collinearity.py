"""Finding the covariates that add nothing to those before them, and so cannot be estimated."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from trellium.arrays import Bools, Floats
from trellium.emissions import Combined, Emissions
from trellium.families.base import Family
from trellium.learning.training_data import TrainingData
from trellium.model.estimates import regressor_names
from trellium.model.hmm import HMM

_LEAST_NEW_SHARE = 1e-11  # of a covariate's variance; less than this is rounding


def redundant_covariates(
    model: HMM, data: TrainingData, locks: Mapping[str, Bools]
) -> dict[str, dict[int, str]]:
    """For each parameter of slopes that has any, the index and the name of each such covariate."""
    found = {}
    for prefix, family, rows in _linear_families(model, data):
        if terms := family.linear_terms():
            slopes = prefix + terms.slopes
            free = np.arange(len(terms.centres))
            if slopes in locks:
                free = free[~locks[slopes].reshape(-1, len(free)).all(axis=0)]
            products = _products((own[:, free] for own in rows), prefix + terms.intercepts in locks)
            if redundant := free[_dependent_columns(products)].tolist():
                names = regressor_names(model, family)
                found[slopes] = {index: repr(names[index]) for index in redundant}
    return found


def _linear_families(
    model: HMM, data: TrainingData
) -> Iterator[tuple[str, Family, Iterator[Floats]]]:
    """The families that may be linear, each with its parameters' prefix and its covariates."""
    emissions = model.emissions
    if isinstance(emissions, Combined):
        for index, (name, family) in enumerate(emissions.families.items()):
            yield f"emissions.{name}.", family, _regressors(emissions, data, index)
    else:
        yield "emissions.", emissions, _regressors(emissions, data, 0)
    yield "transitions.", model.transition_family, _covariates(data)
    yield "start.", model.start_family, _openings(data)


def _regressors(emissions: Emissions, data: TrainingData, index: int) -> Iterator[Floats]:
    for _, observations in data.shards:
        family = emissions
        rows = observations.values
        if isinstance(emissions, Combined):
            family, rows = list(emissions.parts(rows))[index]
        yield family.regressors_in(rows[family.observation_space.present(rows)])


def _openings(data: TrainingData) -> Iterator[Floats]:
    for _, observations in data.shards:
        assert observations.openings is not None
        yield observations.openings[observations.sequences.firsts]


def _covariates(data: TrainingData) -> Iterator[Floats]:
    """The covariates of the transitions, less each sequence's first row, which no step enters."""
    for _, observations in data.shards:
        assert observations.covariates is not None
        yield np.delete(observations.covariates, observations.sequences.firsts, axis=0)


def _products(batches: Iterable[Floats], about_zero: bool) -> Floats:
    """The sums of the columns' products: about any one row, which takes the intercept out."""
    origin = None
    products = np.zeros((0, 0))
    for rows in filter(len, batches):
        if origin is None:
            origin = rows[0] * (not about_zero)
            products = np.zeros((len(origin), len(origin)))
        shifted = rows - origin
        products += shifted.T @ shifted
    return products


def _dependent_columns(products: Floats) -> list[int]:
    """The columns that the earlier ones leave nothing of, by Gaussian elimination."""
    least = _LEAST_NEW_SHARE * products.diagonal()
    dependent = []
    for column in range(len(products)):
        if (left := products[column, column]) > least[column]:
            products = products - np.outer(products[column] / left, products[column])
        else:
            dependent.append(column)
    return dependent
