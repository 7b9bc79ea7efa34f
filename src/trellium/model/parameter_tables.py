"""Estimates as text, and the table of any family's parameters."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.display import Section
from trellium.families.base import cell_labels, kind_of, walk
from trellium.families.parameters import Fraction, Probabilities
from trellium.model.definition import ModelDefinition
from trellium.model.estimates import axis_names

WIDEST_MATRIX = 12
FOR_EVER = 1e9  # a stay that no data could tell from an endless one


Errors = Mapping[str, Floats]
"""Standard errors, by the whole names of the parameters."""


def number_text(value: float) -> str:
    """Three significant digits, or the whole number if it is large."""
    return f"{value:.3g}" if value < 1000 else f"{value:.0f}"


def _rounded(value: float, digits: int) -> str:
    """A number to so many significant `digits`, with an exponent only if it would be long."""
    return f"{float(f'{value:.{digits}g}'):.{max(digits, 9)}g}"


def estimate_text(value: float, error: float = np.nan) -> str:
    """A value and any standard error, with the digits that this warrants and at least four."""
    if not error > 0:
        return f"{value:.6g}"
    orders = np.floor(np.log10(abs(value) or error)) - np.floor(np.log10(error))
    digits = int(np.clip(orders + 3, 4, 15))
    return f"{_rounded(value, digits)} ({_rounded(error, 3)})"


def probability_texts(values: Floats, errors: Floats | None) -> list[str]:
    """The text of each probability, with its standard error if it has one."""
    each = zip(values, np.full(len(values), np.nan) if errors is None else errors, strict=True)
    return [
        estimate_text(p, error) if error > 0 else number_text(p * (p > 1 / FOR_EVER))
        for p, error in each
    ]


def listed(names: list[str], values: Floats, order: Ints) -> str:
    return "  ".join(f"{names[i]}\0{number_text(values[i])}" for i in order)


def wrapped(label: str, text: str) -> str:
    """An indented paragraph after a `label`. A NUL in the `text` is a space that does not break."""
    indent = " " * (len(label) + 4)
    lines = textwrap.fill(
        text, 100, initial_indent=f"  {label}: ", subsequent_indent=indent, break_on_hyphens=False
    )
    return lines.replace("\0", " ")  # which kept each name on one line with its number


def parameter_rows(
    model: ModelDefinition, part: str, errors: Errors, top: int
) -> Iterator[list[str]]:
    """A row for each cell of a part's parameters, less those that are fixed or mirrored."""
    for name, owner, own in walk(model.parts.families()[part]):
        values = getattr(owner, own)
        if (labels := cell_labels(owner, own)) is None:
            labels = np.arange(values.size).reshape(values.shape)
        if isinstance(kind_of(owner, own), Fraction | Probabilities):
            values = values * (values > 1 / FOR_EVER)
        known = errors.get(f"{part}.{name}", np.full(values.shape, np.nan))
        if values.shape[:1] != (len(model.states),):  # then it stands under the first state
            for cell, (value, error) in enumerate(zip(values.flat, known.flat, strict=True)):
                title = name if values.size == 1 else f"{name} {cell}"
                yield [title, estimate_text(value, error), *[""] * (len(model.states) - 1)]
            continue
        axes = axis_names(model, owner, own, values.shape[1:])
        seen = set[bytes]()
        for indices in product(*(range(size) for size in values.shape[1:])):
            cells: Any = (slice(None), *indices)
            if labels[cells].tobytes() in seen or labels[cells].max() < 0:
                continue
            if len(seen) == top:
                yield [f"{name}: and more", *[""] * len(values)]
                break
            seen.add(labels[cells].tobytes())
            words = [name, *(axis[i] for axis, i in zip(axes, indices, strict=True))]
            title = " ".join(filter(None, words))
            shown = labels[cells] >= 0
            shown[list(model.markers) if part == "emissions" else []] = False
            each = zip(values[cells], known[cells], shown, strict=True)
            yield [
                title,
                *(estimate_text(v, error) if is_shown else "" for v, error, is_shown in each),
            ]


def state_table(title: str, model: ModelDefinition, rows: Iterable[list[str]]) -> Section:
    """A table of some `rows`, with a column for each state or, if those are many, a row."""
    table = [["state", *map(str, model.states)], *rows]
    is_narrow = len(model.states) <= WIDEST_MATRIX // 2
    return Section(title, table if is_narrow else list(zip(*table, strict=True)))


def parameter_table(
    title: str, model: ModelDefinition, part: str, errors: Errors, top: int
) -> Section:
    return state_table(title, model, parameter_rows(model, part, errors, top))
