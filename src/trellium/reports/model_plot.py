"""A picture of a model's transitions and emissions."""

from typing import Any

import numpy as np

from trellium.arrays import Floats
from trellium.emissions import Categorical
from trellium.files import PathLike
from trellium.model import HMM
from trellium.model.description import preferences
from trellium.reports.figures import figure, shortened

_MOST_LABELS = 50
_MOST_BARS = 5  # states


def _label(axis: Any, names: list[str], **style: Any) -> None:
    step = -(-len(names) // _MOST_LABELS)
    axis.set_ticks(range(0, len(names), step), [shortened(n) for n in names[::step]], **style)


def _turned(names: list[str]) -> dict[str, Any]:
    return {"rotation": 90 if max(map(len, names)) > 2 and len(names) > 4 else 0}


def _grid(axes: Any, shades: Floats, values: Floats, rows: list[str], columns: list[str]) -> None:
    axes.imshow(shades, cmap="Blues", vmin=0, vmax=shades.max() or 1, aspect="auto")
    _label(axes.yaxis, rows)
    _label(axes.xaxis, columns, **_turned(columns))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if max(values.shape) <= 9:
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if shades[row, column] > 0.6 * shades.max() else "black"
            text = f"{value:.2f}" if 0 <= value <= 1 else f"{value:.4g}"
            axes.text(column, row, text, ha="center", va="center", color=colour)


def _symbols(axes: Any, emissions: Categorical, states: list[str]) -> None:
    """The likeliest symbols, grouped under the state that prefers each."""
    table = emissions.table
    share = table.shape[1] if table.shape[1] <= _MOST_LABELS else _MOST_LABELS // len(table) or 1
    shown = list(dict.fromkeys(np.concatenate([own[:share] for own in preferences(emissions)])))
    names = [str(emissions.symbols[symbol]) for symbol in shown]
    some = "" if len(shown) == table.shape[1] else f" ({len(shown)} of {table.shape[1]:,} symbols)"
    axes.set_title(f"Emissions{some}")
    if len(states) > _MOST_BARS:
        _grid(axes, np.sqrt(table[:, shown]), table[:, shown], states, names)
        return
    width = 0.8 / len(states)
    places = np.arange(len(shown)) - 0.4 + width / 2
    bars = [axes.bar(places + k * width, row[shown], width) for k, row in enumerate(table)]
    _label(axes.xaxis, names, **_turned(names))
    axes.set_ylabel("P(symbol | state)")
    axes.margins(x=0.01)
    axes.legend(bars, [shortened(state) for state in states], title="state", frameon=False)


def _expectations(axes: Any, model: HMM, states: list[str]) -> None:
    means = model.emissions.expectations()
    spread = np.ptp(means, axis=0)
    shades = (means - means.min(axis=0)) / np.where(spread > 0, spread, 1)
    columns = list(model.columns or (f"x{d + 1}" for d in range(means.shape[1])))
    _grid(axes, shades, means, states, columns)
    axes.set_title("Expected observation (shaded within each column)")


def draw_model(model: HMM, path: PathLike) -> None:
    states, steps = list(map(str, model.states)), model.transition_family.table()
    side = min(3 + 0.17 * len(states), 11)
    with figure(path, side + 8, side) as drawing:
        left, right = drawing.subplots(1, 2, width_ratios=[side, 8])
        _grid(left, steps, steps, states, [*states, "(end)"][: steps.shape[1]])
        left.set(title="Transitions", xlabel="to", ylabel="from")
        if isinstance(model.emissions, Categorical):
            _symbols(right, model.emissions, states)
        else:
            _expectations(right, model, states)
