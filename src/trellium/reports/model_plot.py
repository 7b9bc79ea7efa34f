"""A picture of a model's transitions and emissions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from trellium.arrays import Floats
from trellium.batch import Sequences
from trellium.emissions import Bernoulli, Categorical, Emissions
from trellium.files import PathLike
from trellium.model import HMM
from trellium.model.description import preferences
from trellium.reports.density_plot import Densities
from trellium.reports.figures import figure, shortened, state_colours
from trellium.reports.overview import column_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LABELS = 50
_MOST_BARS = 5  # states
_MOST_CURVES, _MOST_PANELS = 12, 12


def _label(axis: Any, names: list[str], **style: Any) -> None:
    step = -(-len(names) // _MOST_LABELS)
    axis.set_ticks(range(0, len(names), step), [shortened(n) for n in names[::step]], **style)


def _turned(names: list[str]) -> dict[str, Any]:
    return {"rotation": 90 if max(map(len, names)) > 2 and len(names) > 4 else 0}


def _cell(value: float, across: int) -> str:
    """A switch once in 10,000 steps is not the same as none, if there is room to say so."""
    if not 0 <= value <= 1:
        return f"{value:.4g}"
    nearest = min(value, 1 - value)
    decimals = int(np.ceil(-np.log10(nearest))) if nearest > 1e-6 and across <= 3 else 2
    return f"{value:.{max(decimals, 2)}f}"


def _grid(axes: Any, shades: Floats, values: Floats, rows: list[str], columns: list[str]) -> None:
    axes.imshow(shades, cmap="Blues", vmin=0, vmax=shades.max() or 1, aspect="auto")
    _label(axes.yaxis, rows)
    _label(axes.xaxis, columns, **_turned(columns))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if len(rows) <= 9 and len(columns) <= 12:
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if shades[row, column] > 0.6 * shades.max() else "black"
            axes.text(
                column, row, _cell(value, len(columns)), ha="center", va="center", color=colour
            )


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
    rows = enumerate(zip(table, state_colours(len(states)), strict=True))
    bars = [axes.bar(places + k * width, row[shown], width, color=own) for k, (row, own) in rows]
    _label(axes.xaxis, names, **_turned(names))
    axes.set_ylabel("P(symbol | state)")
    axes.margins(x=0.01)
    axes.legend(bars, [shortened(state) for state in states], title="state", frameon=False)


def _expectations(axes: Any, model: HMM, states: list[str]) -> None:
    means = model.emissions.expectations()
    if isinstance(model.emissions, Bernoulli):
        _grid(axes, means, means, states, column_names(model))
        axes.set_title("P(1 | state)")
        return
    spread = np.ptp(means, axis=0)
    shades = (means - means.min(axis=0)) / np.where(spread > 0, spread, 1)
    _grid(axes, np.nan_to_num(shades), means, states, column_names(model))
    axes.set_title("Expected observation (shaded within each column)")


def _can_be_drawn(emissions: Emissions) -> bool:
    """Whether the states' whole distributions are known, and few enough to tell apart."""
    if isinstance(emissions, Categorical | Bernoulli):  # whose means say all
        return False
    kind, support = type(emissions), emissions.support
    known = kind.cdf is not Emissions.cdf or kind.draw is not Emissions.draw
    return known and support.states <= _MOST_CURVES and support.size <= _MOST_PANELS


def plot_model(
    model: HMM, batch: Sequences | None = None, path: PathLike | None = None
) -> "Figure":
    """Draw a model's transitions, beside what each state emits.

    batch: data to draw behind the states' distributions, as in `plot_densities`.
    path: a .png, .svg or .pdf file to save it in.
    """
    states, emissions = list(map(str, model.states)), model.emissions
    steps = (
        model.transitions if model.end is None else np.column_stack([model.transitions, model.end])
    )
    side, densities = min(3 + 0.17 * len(states), 11), None
    if batch is not None or _can_be_drawn(emissions):
        densities = Densities(model, batch)
    width, height = densities.size if densities else (8, side)
    with figure(path, side + width, max(side, height)) as drawing:
        grid = drawing.add_gridspec(1, 2, width_ratios=[side, width])
        left, right = drawing.add_subfigure(grid[0]), drawing.add_subfigure(grid[1])
        axes = left.subplots()
        _grid(axes, steps, steps, states, [*states, "(end)"][: steps.shape[1]])
        axes.set(title="Transitions", xlabel="to", ylabel="from", box_aspect=1)
        if densities:
            densities.draw(right)
        elif isinstance(emissions, Categorical):
            _symbols(right.subplots(), emissions, states)
        else:
            _expectations(right.subplots(), model, states)
    return drawing
