"""The picture of a whole model: its transitions, beside what its states emit."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from trellium.arrays import Floats
from trellium.data.batch import Sequences
from trellium.emissions import Bernoulli, Categorical, LaggedCategorical, Regression
from trellium.files import PathLike
from trellium.learning.given_model import check_model
from trellium.model.description import by_rows, preferences
from trellium.model.hmm import HMM
from trellium.reports.density_plot import Densities, can_draw_densities
from trellium.reports.figures import figure, legend_name, shortened, state_colours
from trellium.reports.overview import column_names
from trellium.reports.response_plot import Responses, has_weights
from trellium.reports.stay_plot import StayPanels
from trellium.transitions import SemiMarkov, TransitionArcs, TransitionRates

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LABELS = 50
_MOST_CELLS = 120  # along each side of a graph's matrix
_MOST_STATES_IN_BARS = 5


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


def _rate(value: float, _: int) -> str:
    return f"{value:.3g}" if value else ""


def _grid(
    axes: Any,
    shades: Floats,
    values: Floats,
    rows: list[str],
    columns: list[str],
    cell: Callable[[float, int], str] = _cell,
) -> None:
    axes.imshow(shades, cmap="Blues", vmin=0, vmax=shades.max() or 1, aspect="auto")
    _label(axes.yaxis, rows)
    _label(axes.xaxis, columns, **_turned(columns))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if len(rows) <= 9 and len(columns) <= 12:
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if shades[row, column] > 0.6 * shades.max() else "black"
            text = cell(value, len(columns))
            axes.text(column, row, text, ha="center", va="center", color=colour)


def _arcs(axes: Any, family: TransitionArcs, states: list[str]) -> None:
    """As a matrix, in which a cell of a large graph shows the likeliest arc among many states."""
    arcs = family.arcs
    step = -(-arcs.states // _MOST_CELLS)
    rows = states[::step]
    cells = np.zeros((len(rows), len(rows) + (arcs.count < len(arcs.sources))))
    columns = np.where(arcs.targets < arcs.states, arcs.targets // step, len(rows))
    np.maximum.at(cells, (arcs.sources // step, columns), family.probabilities[0])
    _grid(axes, cells, cells, rows, [*rows, "(end)"][: cells.shape[1]])


def _symbols(axes: Any, emissions: Categorical, states: list[str]) -> None:
    """The likeliest symbols, grouped under the state that prefers each."""
    table = emissions.table
    share = table.shape[1] if table.shape[1] <= _MOST_LABELS else _MOST_LABELS // len(table) or 1
    shown = list(dict.fromkeys(np.concatenate([own[:share] for own in preferences(emissions)])))
    names = [str(emissions.symbols[symbol]) for symbol in shown]
    some = "" if len(shown) == table.shape[1] else f" ({len(shown)} of {table.shape[1]:,} symbols)"
    axes.set_title(f"Emissions{some}")
    if len(states) > _MOST_STATES_IN_BARS:
        _grid(axes, np.sqrt(table[:, shown]), table[:, shown], states, names)
        return
    width = 0.8 / len(states)
    lefts = np.arange(len(shown)) - 0.4 + width / 2
    rows = enumerate(zip(table, state_colours(len(states)), strict=True))
    bars = [axes.bar(lefts + k * width, row[shown], width, color=own) for k, (row, own) in rows]
    _label(axes.xaxis, names, **_turned(names))
    axes.set_ylabel("P(symbol | state)")
    axes.margins(x=0.01)
    axes.legend(bars, [legend_name(state) for state in states], title="state", frameon=False)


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


def plot_model(
    model: HMM, batch: Sequences | None = None, path: PathLike | None = None
) -> "Figure":
    """Draw a model's transitions, beside what each state emits, and any durations below.

    batch: data to draw behind the states' distributions, as in `plot_densities`.
    path: a .png, .svg or .pdf file to save it in.
    """
    check_model(model)
    states = list(map(str, model.states))
    rows = model if model.arcs is None else HMM(**by_rows(model, _MOST_LABELS))
    emissions = rows.emissions
    family = model.transition_family
    steps = family.jumps if isinstance(family, SemiMarkov) else family.table()
    if isinstance(family, TransitionRates):
        steps = family.rates.clip(0)
    stays = StayPanels(model, batch) if isinstance(family, SemiMarkov) else None
    side = min(3 + 0.17 * len(states), 11 if model.arcs is None else 7)
    densities: Densities | Responses | None = None
    if has_weights(emissions) and not isinstance(emissions, Regression) and model.arcs is None:
        densities = Responses(model, batch)
    elif isinstance(emissions, LaggedCategorical) and batch is None:
        emissions = Categorical(emissions.expectations(), emissions.symbols)
    elif batch is not None or can_draw_densities(emissions):
        densities = Densities(model, batch)
    width, height = densities.size if densities else (8, side)
    heights = [max(side, height), *([stays.size[1]] if stays else [])]
    with figure(path, side + width, sum(heights)) as drawing:
        grid = drawing.add_gridspec(
            len(heights), 2, width_ratios=[side, width], height_ratios=heights
        )
        if stays:
            stays.draw(drawing.add_subfigure(grid[1, :]))
        left = drawing.add_subfigure(grid[0])
        right = drawing.add_subfigure(grid[1])
        axes = left.subplots()
        if isinstance(family, TransitionArcs):
            _arcs(axes, family, states)
        else:
            targets = [*states, "(end)"][: steps.shape[1]]
            _grid(axes, steps, steps, states, targets, _rate if family.is_timed else _cell)
        title = "Jumps" if stays else "Transitions"
        if isinstance(family, TransitionRates):
            unit = shortened(family.unit or f"unit of {model.design.columns[-1]}")
            title = f"Rates, {'a' if family.unit else 'in a'} {unit}"
        if model.covariate_columns:
            title += "\nat the covariates' means"
        axes.set(title=title, xlabel="to", ylabel="from", box_aspect=1)
        if densities:
            densities.draw(right)
        elif isinstance(emissions, Categorical):
            _symbols(right.subplots(), emissions, list(map(str, rows.states)))
        else:
            _expectations(right.subplots(), rows, list(map(str, rows.states)))
        if not densities and len(rows.states) < (count := model.emissions.observation_space.states):
            right.supxlabel(f"the first {len(rows.states)} of {count:,} rows", size="medium")
    return drawing
