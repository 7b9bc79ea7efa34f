"""A model in words and tables."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from trellium.arrays import Ints
from trellium.display import Report, Section
from trellium.emissions import Categorical, Combined
from trellium.model.chain_tables import chain_tables, graph_tables
from trellium.model.definition import ModelDefinition
from trellium.model.estimates import row_names
from trellium.model.parameter_tables import (
    WIDEST_MATRIX,
    Errors,
    listed,
    parameter_table,
    probability_texts,
    wrapped,
)

_BRIEF_CELLS = 12


@dataclass(frozen=True)
class FitFigures:
    """What the data said of a fitted model.

    `errors` are by the whole names of its parameters. Those of the start distribution and of the
    table of transitions, however these are made, are under "start" and "transitions".
    """

    log_likelihood: float
    observations: float
    parameters: int
    errors: Errors
    notes: list[str]
    had_priors: bool = False

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(max(self.observations, 1)) * self.parameters - 2 * self.log_likelihood


def preferences(emissions: Categorical) -> list[Ints]:
    """For each state, the symbols that it is likelier to emit than the others, commonest first."""
    table = emissions.table
    orders = np.argsort(-table, axis=1, kind="stable")
    is_preferred = (table == table.max(axis=0)) & (table > 0)
    return [order[own[order]] for order, own in zip(orders, is_preferred, strict=True)]


def _preferred_symbols(model: ModelDefinition, emissions: Categorical, top: int) -> str:
    symbols = list(map(str, emissions.symbols))
    favourites = preferences(emissions)
    lines = ["Each state prefers (it is likelier to emit these than any other state is)"]
    for state, own in zip(model.states, favourites, strict=True):
        more = [f"and {len(own) - top:,} more"] if len(own) > top else []
        names = [symbols[symbol] for symbol in own[:top]]
        lines.append(wrapped(str(state), " ".join([*names, *more]) or "(none)"))
    return "\n".join(lines)


def _likeliest_symbols(model: ModelDefinition, emissions: Categorical, top: int) -> str:
    symbols = list(map(str, emissions.symbols))
    lines = ["Emissions"]
    for state, row in zip(model.states, emissions.table, strict=True):
        order = np.argsort(-row, kind="stable")[:top]
        lines.append(wrapped(str(state), listed(symbols, row, order[row[order] > 0])))
    return "\n".join(lines)


def _title(model: ModelDefinition) -> str:
    emissions = model.emissions
    count = f"{len(model.states):,} state{'s' * (len(model.states) > 1)}"
    if isinstance(emissions, Categorical):
        return f"{count}, {len(emissions.symbols):,} symbols"
    if isinstance(emissions, Combined):
        each = (f"{type(family).__name__} {name}" for name, family in emissions.families.items())
        return f"{count}, emitting {', '.join(each)}"
    size = emissions.observation_space.observed
    noun = "symbol" if emissions.observation_space.alphabet else "number"
    columns = ", ".join((model.columns or ())[:size]) or f"{size} {noun}{'s' * (size > 1)}"
    return f"{count}, {type(emissions).__name__} emissions of {columns}"


def brief(model: ModelDefinition) -> str:
    """One line, with the parameters that fit in it."""
    parts = [_title(model)]
    for name, values in model.emissions.parameters().items():
        if values.size <= _BRIEF_CELLS and not isinstance(model.emissions, Categorical):
            rows = (" ".join(f"{value:.4g}" for value in row.ravel()) for row in values)
            parts.append(f"{name} {', '.join(rows)}")
    return f"<HMM: {'; '.join(parts)}>"


def _figures(fitted: FitFigures) -> str:
    likelihood = fitted.log_likelihood
    used = f"{round(fitted.observations, 6):,.15g} observations"
    criteria = f"AIC {fitted.aic:.2f}, BIC {fitted.bic:.2f}"
    return "\n".join(
        [
            *(f"Note: {note}." for note in fitted.notes),
            f"Log-likelihood {likelihood:.6f} ({likelihood / math.log(2):.2f} bits) of {used}",
            f"{fitted.parameters:,} free parameters: {criteria}",
        ]
    )


def shows_states(model: ModelDefinition) -> bool:
    """Whether a model's symbols are named as its states are, and so are reports of them."""
    symbols = model.emissions.observation_space.vocabulary
    return symbols is not None and not symbols.is_range and symbols.names == model.states


def _emissions(model: ModelDefinition, errors: Errors, top: int) -> list[Section]:
    emissions = model.emissions
    is_small = emissions.observation_space.size <= WIDEST_MATRIX
    if not isinstance(emissions, Categorical):
        return [parameter_table("Emissions", model, "emissions", errors, top)]
    if shows_states(model) and is_small:
        if (emissions.table.diagonal() == 1).all():
            return [Section("The states are seen without error.")]
        known = errors.get("emissions.table", np.full(emissions.table.shape, np.nan))
        each = zip(model.states, emissions.table, known, strict=True)
        rows = [[str(state), *probability_texts(row, own)] for state, row, own in each]
        title = "Each true state (row) is seen as (column)"
        title += ", but rightly in a first row" * model.first_seen
        return [Section(title, [["", *map(str, model.states)], *rows])]
    table = Section(_likeliest_symbols(model, emissions, top))
    if errors and is_small:
        table = parameter_table("Emissions", model, "emissions", errors, top)
    return [Section(_preferred_symbols(model, emissions, top)), table]


def by_rows(model: ModelDefinition, most: int) -> dict[str, Any]:
    """The arguments of a model whose states are the first rows of a graph's emissions."""
    names = row_names(model, most)
    even = np.full(len(names), 1 / len(names))
    chain = {"start": even, "transitions": [even] * len(names), "states": names}
    emissions = model.emissions.permuted(np.arange(len(names)))
    return chain | {"emissions": emissions, "columns": model.columns, "levels": model.levels}


def describe(model: ModelDefinition, top: int = 40, fitted: FitFigures | None = None) -> Report:
    """The chain, and at most `top` symbols for each state, or cells of each parameter."""
    errors = {} if fitted is None else fitted.errors
    brackets = "\nStandard errors are in brackets." * any((e > 0).any() for e in errors.values())
    sections = [Section(_title(model) + brackets)]
    figures = [] if fitted is None else [Section(_figures(fitted))]
    if model.arcs is not None:
        first = {name: own[:top] for name, own in errors.items() if name.startswith("emissions")}
        emissions = _emissions(ModelDefinition(**by_rows(model, top)), first, top)[-1]
        return Report.of([*sections, *graph_tables(model, errors, top), emissions, *figures])
    sections += chain_tables(model, errors, top)
    for state, code in model.markers.items():
        shown = "labels show it" if code is None else f"{code:g} stands for it"
        sections.append(Section(f"State {model.states[state]} emits nothing, and {shown}."))
    sections += _emissions(model, errors, top)
    return Report.of(sections + figures)
