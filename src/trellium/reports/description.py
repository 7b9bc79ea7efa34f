"""A model in words and tables."""

import textwrap

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.emissions import Categorical
from trellium.model import HMM
from trellium.reports.columns import aligned

_WIDEST_MATRIX = 12
_ARCS_LISTED = 6


def _number(value: float) -> str:
    return f"{value:.3g}" if value < 1000 else f"{value:.0f}"


def _listed(names: list[str], values: Floats, order: Ints) -> str:
    return "  ".join(f"{names[i]}\0{_number(values[i])}" for i in order)


def _wrapped(label: str, text: str) -> str:
    indent = " " * (len(label) + 4)
    lines = textwrap.fill(
        text, 100, initial_indent=f"  {label}: ", subsequent_indent=indent, break_on_hyphens=False
    )
    return lines.replace("\0", " ")  # which kept each name on one line with its number


def _transitions(model: HMM) -> str:
    states, table = list(map(str, model.states)), model.transition_family.table()
    targets = [*states, "(end)"][: table.shape[1]]
    if len(states) <= _WIDEST_MATRIX:
        rows = [[name, *map(_number, row)] for name, row in zip(states, table, strict=True)]
        return "Transitions, from row to column\n" + aligned([["", *targets], *rows])
    lines = ["The likeliest transitions"]
    for name, row in zip(states, table, strict=True):
        order = np.argsort(-row, kind="stable")[:_ARCS_LISTED]
        lines.append(_wrapped(name, _listed(targets, row, order[row[order] > 0])))
    return "\n".join(lines)


def preferences(emissions: Categorical) -> list[Ints]:
    """For each state, the symbols that it is likelier to emit than the others, commonest first."""
    table = emissions.table
    return [
        (order := np.argsort(-row, kind="stable"))[(own & (row > 0))[order]]
        for row, own in zip(table, table == table.max(axis=0), strict=True)
    ]


def _symbols(model: HMM, emissions: Categorical, top: int) -> str:
    symbols, favourites = list(map(str, emissions.symbols)), preferences(emissions)
    lines = ["Each state prefers (it is likelier to emit these than any other state is)"]
    for state, own in zip(model.states, favourites, strict=True):
        more = [f"and {len(own) - top:,} more"] if len(own) > top else []
        names = [symbols[symbol] for symbol in own[:top]]
        lines.append(_wrapped(str(state), " ".join([*names, *more]) or "(none)"))
    lines += ["", "Emissions"]
    for state, row in zip(model.states, emissions.table, strict=True):
        order = np.argsort(-row, kind="stable")[:top]
        lines.append(_wrapped(str(state), _listed(symbols, row, order[row[order] > 0])))
    return "\n".join(lines)


def _parameters(model: HMM) -> str:
    sections = []
    for name, values in model.emissions.parameters().items():
        shown = [np.array2string(row, precision=4).replace("\n", "") for row in values]
        sections.append(f"{name.capitalize()}\n" + aligned(zip(model.states, shown, strict=True)))
    return "\n\n".join(sections)


def describe(model: HMM, top: int = 40) -> str:
    """The chain, and at most `top` symbols for each state or else the family's parameters."""
    emissions = model.emissions
    if isinstance(emissions, Categorical):
        title, body = f"{len(emissions.symbols):,} symbols", _symbols(model, emissions, top)
    else:
        columns = ", ".join(model.columns) if model.columns else f"{emissions.support.size} numbers"
        title, body = f"{type(emissions).__name__} emissions of {columns}", _parameters(model)
    figures = zip(model.start, model.stationary(), model.expected_stay(), strict=True)
    rows = [[name, *map(_number, row)] for name, row in zip(model.states, figures, strict=True)]
    states = aligned([["state", "start", "long-run share", "mean stay"], *rows])
    return "\n\n".join(
        [f"{len(model.states):,} states, {title}", states, _transitions(model), body]
    )
