"""The numbers of a model that a fit estimates, and what each of them is called."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from trellium.arrays import Floats
from trellium.emissions import (
    Categorical,
    CategoricalRegression,
    Combined,
    Emissions,
    GaussianMixture,
    LaggedCategorical,
)
from trellium.emissions.switching_mean import SwitchingMean
from trellium.model.definition import ModelDefinition
from trellium.start import FreeStart, StartLogit
from trellium.transitions import SemiMarkov, TransitionLogit, TransitionMatrix, TransitionRates


def derived_tables(model: ModelDefinition) -> dict[str, Floats]:
    """What follows from the chain's parameters, and is not one of them."""
    tables = {"stays": model.expected_stay(), "shares": model.stationary()}
    if not isinstance(model.start_family, FreeStart):
        tables["start"] = model.start
    if not isinstance(model.transition_family, TransitionMatrix) and model.arcs is None:
        endings = [] if model.end is None else [model.end]
        tables["transitions"] = np.column_stack([model.transitions, *endings])
    return tables


def estimate_tables(model: ModelDefinition) -> dict[str, Floats]:
    """The parameters by their whole names, which have a dot, and the `derived_tables`."""
    return model.parts.parameters() | derived_tables(model)


def cell_names(model: ModelDefinition) -> dict[str, list[str]]:
    """For those `estimate_tables` that are worth listing, in order: the name of each cell."""
    states = list(map(str, model.states))
    targets = [f"to {state}" for state in states] + ["to end"] * (model.end is not None)
    family = model.transition_family
    own_start = ".probabilities" * isinstance(model.start_family, FreeStart)
    own_table = ".probabilities" * isinstance(family, TransitionMatrix)
    words: dict[str, list[Sequence[str]]] = {f"start{own_start}": [["start"], states]}
    emitters = states
    if (arcs := model.arcs) is not None:
        pairs = zip(arcs.sources.tolist(), arcs.targets.tolist(), strict=True)
        listed = [f"{states[source]} {targets[target]}" for source, target in pairs]
        words["transitions.probabilities"] = [["transitions"], listed]
        emitters = row_names(model, model.emissions.observation_space.states)
    elif not isinstance(family, TransitionRates | SemiMarkov):
        words[f"transitions{own_table}"] = [["transitions"], states, targets]
    for name, owner, own in model.parts.walk():
        if name not in words:
            shape = getattr(owner, own).shape
            rows = emitters if shape[0] == len(emitters) else list(map(str, range(shape[0])))
            part, _, title = name.partition(".")
            titles = [f"start {title}" if part == "start" else title]
            rows = [""] if len(rows) == 1 < len(states) else rows
            words[name] = [titles, rows, *axis_names(model, owner, own, shape[1:])]
    words |= {"stays": [["mean stay"], states], "shares": [["long-run share"], states]}
    return {
        name: [" ".join(filter(None, cell)) for cell in product(*axes)]
        for name, axes in words.items()
    }


def row_names(model: ModelDefinition, most: int) -> list[str]:
    """For the first rows of a graph's emissions: each after the first state that reads it."""
    assert model.arcs is not None
    names = [f"(row {row})" for row in range(min(model.emissions.observation_space.states, most))]
    readers = np.unique(model.arcs.emits, return_index=True, return_counts=True)
    for row, state, count in zip(*readers, strict=True):
        if 0 <= row < most:
            names[row] = f"{model.states[state]}" + f" (+{count - 1})" * int(count > 1)
    return names


def covariate_names(model: ModelDefinition, part: str) -> list[str]:
    """What the slopes of the "start" or of the "transitions" are on."""
    indices = model.start_columns if part == "start" else model.covariate_columns
    return [model.design.terms[index] for index in indices]


def regressor_names(model: ModelDefinition, family: object) -> list[str]:
    """What the slopes of one of a model's families are on, lags too. It may be a column's."""
    if not isinstance(family, Emissions):
        return covariate_names(model, "start" if family is model.start_family else "transitions")
    emissions = model.emissions
    space = emissions.observation_space
    observed = model.design.terms[: space.observed]
    covariates = model.design.terms[space.observed : space.columns]
    if isinstance(emissions, Combined):
        index = list(emissions.families.values()).index(family)
        observed = [observed[index]]
        covariates = [covariates[own] for own in emissions.covariates[index]]
    if isinstance(family, CategoricalRegression):
        observed = [f"{observed[0]}={symbol}" for symbol in family.symbols[1:]]
    lags = range(family.observation_space.lags)
    names = [*(f"{name} lag {lag + 1}" for lag in lags for name in observed), *covariates]
    terms = family.linear_terms()
    return names if terms is None else names[: len(terms.centres)]


def axis_names(
    model: ModelDefinition, owner: object, own: str, shape: tuple[int, ...]
) -> Sequence[Sequence[str]]:
    """What to call the cells along each axis of a parameter, after that of the states."""
    emissions = model.emissions
    observed = model.design.columns[: emissions.observation_space.observed]
    if isinstance(owner, Categorical):
        return [list(map(str, owner.symbols))]
    if isinstance(owner, LaggedCategorical):
        symbols = list(map(str, owner.symbols))
        return [[f"after {' '.join(c)}:" for c in product(symbols, repeat=owner.lags)], symbols]
    if isinstance(owner, StartLogit | TransitionLogit | TransitionRates):
        part, word = ("start", "in") if owner is model.start_family else ("transitions", "to")
        covariates = [f"on {name}" for name in covariate_names(model, part)]
        return [[f"{word} {state}" for state in model.states], covariates][: len(shape)]
    if isinstance(owner, SemiMarkov) and shape:
        lengths = [f"of {length + 1}" for length in range(shape[0])]
        return [[f"to {state}" for state in model.states] if own == "jumps" else lengths]
    names: list[Sequence[str]] = []
    for size in shape:
        by_column = size == len(observed) and owner is emissions
        names.append([""] if size == 1 else observed if by_column else list(map(str, range(size))))
    if isinstance(owner, CategoricalRegression):
        names[0] = list(map(str, owner.symbols))
    if _are_slopes(owner, own):
        names[-1] = [f"on {name}" for name in regressor_names(model, owner)]
    if isinstance(owner, GaussianMixture):
        names[0] = [f"component {number}" for number in range(shape[0])]
    return names


def _are_slopes(owner: object, own: str) -> bool:
    """Whether the parameter has a cell for each regressor of a family of emissions."""
    if isinstance(owner, SwitchingMean):  # whose mean is not linear in its parameters
        return own == "coefficients"
    terms = owner.linear_terms() if isinstance(owner, Emissions) else None
    return terms is not None and own == terms.slopes
