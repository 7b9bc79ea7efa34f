"""Pictures of each state's distribution, over the histogram of any data."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from trellium.arrays import Array, Floats
from trellium.data.batch import Sequences
from trellium.emissions import Bernoulli, Categorical, Combined, Emissions
from trellium.emissions.combined import families_in
from trellium.emissions.space import ObservationSpace
from trellium.files import PathLike
from trellium.learning.given_model import check_model
from trellium.model.description import by_rows
from trellium.model.hmm import HMM, encode, rounded_posteriors
from trellium.reports.figures import chosen_columns, figure, shortened, state_colours, state_legend
from trellium.reports.overview import column_names, in_time_order, is_angle, observed
from trellium.vocabulary import Vocabulary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CURVES = 12
_MOST_PANELS = 12
_GREY = "#d9dee5"
_INK = "#1e293b"
_TAIL = 0.001  # of a distribution, left out on each side
_POINTS = 400
_COARSE_POINTS = 60
_MOST_COUNTS = 120
_MOST_BARS = 80
_MOST_SYMBOLS = 40
_MOST_ROWS = 200  # that a regression's distribution is averaged over
_DRAWS = 20_000
_STEPS = 10_000
_ACROSS = 3

Cdfs = Callable[[Floats], Floats]
"""From N points to each state's distribution function there, N x K."""


def plot_densities(
    model: HMM,
    batch: Sequences | None = None,
    path: PathLike | None = None,
    *,
    columns: Iterable[str] | None = None,
    colours: Sequence[str] | None = None,
) -> "Figure":
    """Draw each state's distribution of each column.

    batch: data, whose histogram is drawn too. Each state is then scaled by its share of the data,
        and a dashed line is their sum.
    path: a .png, .svg or .pdf file to save it in.
    columns: those to draw. By default, the first few.
    colours: one for each state, as Matplotlib names them.
    """
    check_model(model)
    densities = Densities(model, batch, columns, colours)
    with figure(path, *densities.size) as drawing:
        densities.draw(drawing)
    return drawing


def can_draw_densities(emissions: Emissions) -> bool:
    """Whether the states' whole distributions are known, and few enough to tell apart."""
    if isinstance(emissions, Categorical | Bernoulli):  # whose means say all
        return False
    kind = type(emissions)
    space = emissions.observation_space
    known = kind.cdf is not Emissions.cdf or kind.draw is not Emissions.draw
    return known and space.states <= _MOST_CURVES and space.size <= _MOST_PANELS


class Densities:
    """A panel for each column. The arguments are those of `plot_densities`."""

    def __init__(
        self,
        model: HMM,
        batch: Sequences | None,
        columns: Iterable[str] | None = None,
        colours: Sequence[str] | None = None,
    ) -> None:
        whole = model
        if model.arcs is not None:
            model = HMM(**by_rows(model, _MOST_CURVES))
        self._model = model
        self._batch = None if batch is None else [in_time_order(whole, batch)]
        space = model.emissions.observation_space
        self._names = column_names(model)[: 1 if space.vocabulary else None]
        if space.vocabulary and not model.columns:
            self._names = ["symbol"]
        self._shown = chosen_columns(self._names, columns)
        self._colours = state_colours(space.states, colours)
        self._across = min(len(self._shown), _ACROSS if len(self._shown) != 4 else 2)
        self._down = -(-len(self._shown) // self._across)
        self.size = max(7, 3.8 * self._across), 1.2 + 2.6 * self._down
        self._values = None
        self._posteriors = None
        if self._batch is not None:
            self._values = observed(model, self._batch)
            states = list(range(space.states))
            rows = None if whole.arcs is None else whole.arcs.emits
            self._posteriors = rounded_posteriors(whole, self._batch, None, _STEPS, states, rows)

    def draw(self, drawing: Any) -> None:
        """Draw the panels on a figure or a part of one."""
        for number, index in enumerate(self._shown, 1):
            axes = drawing.add_subplot(self._down, self._across, number)
            axes.set_xlabel(shortened(self._names[index], 40))
            space = self._model.emissions.observation_space
            data, shares = self._data(index)
            if symbols := space.vocabulary or space.symbols.get(index):
                self._symbols(axes, index, symbols, data, shares)
            else:
                self._numbers(axes, index, data, shares)
        state_legend(drawing, self._model.states, self._colours)

    def _data(self, index: int) -> tuple[Array | None, Floats]:
        """The column's observations that are not missing, and each state's share of them."""
        space = self._model.emissions.observation_space
        if self._values is not None and self._posteriors is not None:
            column = self._values if space.vocabulary else self._values[:, index]
            present = space.present(column) if space.vocabulary else ~np.isnan(column)
            if present.any():
                weights = self._posteriors.sum(axis=0, where=present[:, None], dtype=np.float64)
                return column[present], weights / weights.sum()
        return None, np.where(np.isin(np.arange(space.states), list(self._model.markers)), 0.0, 1.0)

    def _symbols(
        self, axes: Any, index: int, symbols: Vocabulary, data: Array | None, shares: Floats
    ) -> None:
        family = self._model.emissions
        if isinstance(family, Combined):
            family = list(family.families.values())[index]
        ids = np.arange(len(symbols))
        chances = family.expectations().T * shares
        shown = np.sort(np.argsort(-chances.sum(axis=1), kind="stable")[:_MOST_SYMBOLS])
        seen = None
        if data is not None:
            seen = np.bincount(data.astype(np.intp), minlength=len(ids))[shown] / len(data)
        self._bars(axes, np.arange(len(shown)), chances[shown], seen)
        names = [shortened(symbols.names[each]) for each in shown]
        axes.set_xticks(range(len(shown)), names, rotation=90 * (len("".join(names)) > 40))

    def _bars(self, axes: Any, values: Array, chances: Floats, seen: Floats | None) -> None:
        """Draw the states' chances side by side, in front of the data's shares."""
        if seen is not None:
            axes.bar(values, seen, 0.92, color=_GREY)
            axes.plot(values, chances.sum(axis=1), "_", color=_INK, ms=min(200 / len(values), 20))
        width = 0.8 / chances.shape[1]
        for state, colour in enumerate(self._colours):
            axes.bar(values - 0.4 + (state + 0.5) * width, chances[:, state], width, color=colour)
        axes.set_ylabel("probability")

    def _numbers(self, axes: Any, index: int, data: Array | None, shares: Floats) -> None:
        cdfs, exact = self._cdfs(index)
        angles = is_angle(self._model, index)
        if angles:
            low = -np.pi
            high = np.pi
            data = None if data is None else (data + np.pi) % (2 * np.pi) - np.pi
        else:
            low, high = _extent(cdfs) if data is None else _range(data)
        are_counts = not angles and _are_of_counts(cdfs, low, high)
        if are_counts:
            low = np.round(low) - 0.5
            high = np.round(high) + 0.5
            axes.xaxis.get_major_locator().set_params(integer=True)
        if are_counts and high - low <= _MOST_COUNTS:
            edges = np.arange(low, high + 1)
            seen = None if data is None else np.histogram(data, edges)[0] / len(data)
            self._bars(axes, edges[:-1] + 0.5, np.diff(cdfs(edges), axis=0) * shares, seen)
            return
        if data is not None:
            edges = _edges(low, high, min(len(data) ** 0.5 + 10, _MOST_BARS), are_counts)
            heights = np.histogram(data, edges)[0] / len(data) / np.diff(edges)
            axes.stairs(heights, edges, fill=True, color=_GREY)
        edges = _edges(low, high, _POINTS if exact else _COARSE_POINTS, are_counts)
        self._curves(axes, edges, np.diff(cdfs(edges), axis=0) * shares, summed=data is not None)
        masses = np.diff(cdfs(np.array([-1e-300, 0])), axis=0)[0]
        if not are_counts and masses.max() > 1e-6:
            listed = ", ".join(f"{mass:.2g}" for mass in masses.round(6))
            axes.set_title(shortened(f"mass at 0, by state: {listed}", 50), size=9)

    def _curves(self, axes: Any, edges: Floats, chances: Floats, summed: bool) -> None:
        middles = (edges[:-1] + edges[1:]) / 2
        densities = chances / np.diff(edges)[:, None]
        for density, colour in zip(densities.T, self._colours, strict=True):
            axes.plot(middles, density, color=colour, linewidth=1.8)
        if summed:
            axes.plot(middles, densities.sum(axis=1), "--", color=_INK, linewidth=1)
        # A spike, such as a gamma may have at zero, must not flatten all the rest.
        tallest = np.sort(densities.sum(axis=1))[-3:].min()
        axes.set_ylim(0, min(axes.get_ylim()[1], 2 * tallest) or None)
        axes.set(ylabel="density", xlim=(edges[0], edges[-1]))

    def _cdfs(self, index: int) -> tuple[Cdfs, bool]:
        """A column's distribution functions, and whether they are exact or come from draws."""
        model = self._model
        family = model.emissions
        numeric = (own for own in families_in(family) if not own.observation_space.symbols)
        if all(type(own).cdf is not Emissions.cdf for own in numeric):
            return _state_cdfs(model, self._batch, index), True
        states = np.arange(len(model.states)).repeat(_DRAWS)
        draws = np.reshape(family.draw(states, np.random.default_rng(0)), (len(states), -1))
        ranked = np.sort(draws[:, index].reshape(-1, _DRAWS))

        def empirical(points: Floats) -> Floats:
            below = np.column_stack([own.searchsorted(points, "right") for own in ranked])
            return np.asarray(below / _DRAWS)

        return empirical, False


def _are_of_counts(cdfs: Cdfs, low: float, high: float) -> bool:
    """Whether the distributions rise at whole numbers alone, as those of counts do."""
    whole = np.unique(np.linspace(low, high, _COARSE_POINTS).round())
    before, at, after = np.split(cdfs(np.concatenate([whole - 1, whole, whole + 0.999])), 3)
    return np.array_equal(at, after) and bool((at > before).any())


def _range(data: Floats) -> tuple[float, float]:
    """The range of all but the tails of some data, with a margin that does not cross zero."""
    low, high = np.quantile(data, [_TAIL, 1 - _TAIL], method="nearest")
    margin = 0.08 * (high - low) or 0.4
    return (max(low - margin, 0) if low >= 0 else low - margin), high + margin


def _extent(cdfs: Cdfs) -> tuple[float, float]:
    """Where all the states have all but their tails."""
    powers = 10.0 ** np.arange(-30, 31)
    bounds = []
    for extreme, level in (np.max, _TAIL), (np.min, 1 - _TAIL):
        points = np.concatenate([-powers[::-1], [0], powers])
        for _ in range(6):
            below = np.count_nonzero(extreme(cdfs(points), axis=1) < level)
            above = np.clip(below, 1, len(points) - 1)
            points = np.linspace(points[above - 1], points[above], 33)
        bounds.append(float(points[-1]))
    low, high = bounds
    return (low, high) if high > low else (low - 0.5, high + 0.5)


def _edges(low: float, high: float, count: float, are_counts: bool) -> Floats:
    """The edges of about so many bins. For counts, each holds equally many whole numbers."""
    if not are_counts:
        return np.linspace(low, high, int(count) + 1)
    width = np.ceil((high - low) / count)
    return np.asarray(low + width * np.arange(np.ceil((high - low) / width) + 1))


def _state_cdfs(model: HMM, batch: Sequences | None, column: int) -> Cdfs:
    """From N points to each state's distribution function there, N x K, in one observed column.

    That of a regression is averaged over the rows of `batch`, by the state's posteriors.
    """
    emissions = model.emissions
    space = emissions.observation_space
    if not space.regressors:
        return lambda points: emissions.cdf(_in_each_column(points, space))[:, :, column]
    rows = emissions.typical_regressors()[None]
    weights = np.ones((1, len(model.states)))
    if batch is not None:
        encoded = encode(model, batch).values
        kept = np.flatnonzero(~np.isnan(encoded).any(axis=1))
        kept = kept[:: 1 + len(kept) // _MOST_ROWS]
        rows = encoded[kept, : -space.size]
        weights = model.posteriors(batch).values[kept] + 1e-300
    shares = weights / weights.sum(axis=0)

    def averaged(points: Floats) -> Floats:
        values = _in_each_column(points, space)
        each = [emissions.cdf(np.hstack([np.tile(row, (len(values), 1)), values])) for row in rows]
        return np.asarray(np.einsum("rk,rtk->tk", shares, np.array(each)[..., column]))

    return averaged


def _in_each_column(points: Floats, space: ObservationSpace) -> Floats:
    values = np.repeat(np.asarray(points, np.float64)[:, None], space.size, axis=1)
    values[:, list(space.symbols)] = np.nan
    return values
