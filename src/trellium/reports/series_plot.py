"""A picture of a series coloured by state, from a few thousand bins however long it is."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from trellium.arrays import Array, Floats
from trellium.data.batch import Sequences
from trellium.data.labels import Labels
from trellium.errors import TrelliumError
from trellium.files import PathLike
from trellium.learning.given_model import check_model
from trellium.model.hmm import HMM
from trellium.reports.figures import (
    MUTED,
    chosen_columns,
    figure,
    shortened,
    state_colours,
    state_legend,
)
from trellium.reports.overview import Bins, Overview, in_time_order, is_angle

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEW_POINTS = 300  # these get a dot each
_WINDOWS = 300  # in which the share of a symbol is taken
_LEAST_WINDOW = 20
_PIXELS = 1200  # narrower stripes would blur into grey
_MOST_TICKS = 30
_MOST_DIVIDERS = 50


def plot_states(
    model: HMM,
    batch: Sequences,
    path: PathLike | None = None,
    *,
    columns: Iterable[str] | None = None,
    colours: Sequence[str] | None = None,
    labels: Labels | None = None,
) -> "Figure":
    """Draw the data in the colours of its best path, over each state's posterior.

    model, batch, labels: as for `model.decode`. Several sequences are drawn end to end.
    path: a .png, .svg or .pdf file to save it in.
    columns: those to draw. By default, the first few.
    colours: one for each state, as Matplotlib names them.
    """
    check_model(model)
    table = in_time_order(model, batch, labels)
    overview = Overview(model)
    with table.naming_rows():
        overview.add(table, model.decode(table))
    return draw_overview(overview, path, columns, colours)


def draw_overview(
    overview: Overview,
    path: PathLike | None,
    columns: Iterable[str] | None = None,
    palette: Sequence[str] | None = None,
) -> "Figure":
    if (bins := overview.bins) is None:
        raise TrelliumError("there are no observations to draw")
    model = overview.model
    shown = chosen_columns(overview.tracks, columns)
    if (vocabulary := model.emissions.observation_space.vocabulary) and columns is None:
        one_by_one = overview.total <= _FEW_POINTS and len(vocabulary) <= _MOST_TICKS
        shown = shown[:1] if one_by_one else shown[1:]
    colours = state_colours(len(overview.names), palette)
    heights = [*[max(2.6 / len(shown), 1.1)] * len(shown), 0.18, 1.1]
    with figure(path, 10, sum(heights) + 1.1) as drawing:
        *panels, ribbon, below = drawing.subplots(len(heights), sharex=True, height_ratios=heights)
        edges = _time_axis(below, overview, bins)
        for axes, index in zip(panels, shown, strict=True):
            _track(axes, overview, bins, index, edges, colours)
        _ribbon(ribbon, bins, edges, colours)
        _posteriors(below, *_coarser(bins, edges, -(-overview.total // _PIXELS)), colours)
        _dividers([*panels, below], overview, bins, edges)
        below.set_xlim(edges[0], edges[-1])
        drawing.align_ylabels()
        state_legend(drawing, overview.names, colours)
    return drawing


def _time_axis(axes: Any, overview: Overview, bins: Bins) -> Floats:
    """Label the axis, and return the B + 1 edges of the bins along it."""
    from matplotlib import dates, ticker

    times = bins.times if overview.dated else bins.starts + 1
    if times.dtype.kind == "O" and all(hasattr(time, "toordinal") for time in times):
        times = np.array([time.isoformat()[:19] for time in times], "datetime64[s]")
    counted = "position" + ", with the sequences end to end" * (len(overview.sequences) > 1)
    axes.set_xlabel(shortened(overview.time_name or "", 60) if overview.dated else counted)
    if times.dtype.kind in "iufM" and (times[1:] > times[:-1]).all() and times[0] == times[0]:
        if times.dtype.kind == "M":
            axes.xaxis_date()
            locator = axes.xaxis.get_major_locator()
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call, unused-ignore]
            return _edges(dates.date2num(times))  # type: ignore[no-untyped-call, unused-ignore]
        axes.xaxis.get_major_locator().set_params(integer=times.dtype.kind != "f")
        if overview.dated:
            axes.ticklabel_format(axis="x", style="plain", useOffset=False)
        else:
            axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
        return _edges(times.astype(np.float64))
    # Text, or times that start again in each sequence, can only label the positions.
    ticks = np.unique(np.linspace(0, len(times) - 1, 7).astype(int))
    texts = np.datetime_as_string(times[ticks], "auto") if times.dtype.kind == "M" else times[ticks]
    axes.set_xticks(bins.starts[ticks], [shortened(text) for text in texts])
    return _edges(bins.starts.astype(np.float64))


def _edges(middles: Floats) -> Floats:
    gaps = np.diff(middles) if len(middles) > 1 else np.ones(1)
    before = middles - np.append(gaps[0], gaps)[: len(middles)] / 2
    return np.append(before, middles[-1] + gaps[-1] / 2)


def _track(
    axes: Any, overview: Overview, bins: Bins, index: int, edges: Floats, colours: Array
) -> None:
    space = overview.model.emissions.observation_space
    name = shortened(overview.tracks[index])
    symbols = space.symbols.get(index)
    lows = bins.lows[:, index]
    highs = bins.highs[:, index]
    is_binary = np.isin(np.nan_to_num([lows, highs]), (0, 1)).all() and not symbols
    middles = (edges[:-1] + edges[1:]) / 2
    if is_binary and overview.total > _FEW_POINTS:
        windows, bounds = _coarser(bins, edges, max(overview.total // _WINDOWS, _LEAST_WINDOW))
        with np.errstate(invalid="ignore"):
            shares = windows.sums[:, index] / windows.counts[:, index]
        _line(axes, (bounds[:-1] + bounds[1:]) / 2, shares, _colours(windows, colours), 1.3)
        name = f"share of {name}" if space.vocabulary else name
    elif len(lows) < overview.total:
        axes.vlines(middles, lows, highs, _colours(bins, colours), linewidth=0.8, rasterized=True)
        _dots(axes, middles, np.where(lows == highs, lows, np.nan), _colours(bins, colours), 1)
    else:
        joined = not (symbols or is_angle(overview.model, index))
        _points(axes, overview, middles, lows, _colours(bins, colours), joined)
    if symbols and len(symbols) <= _MOST_TICKS:
        axes.set_yticks(range(len(symbols)), [shortened(symbol) for symbol in symbols.names])
    axes.set_ylabel(name)


def _coarser(bins: Bins, edges: Floats, width: int) -> tuple[Bins, Floats]:
    merged = bins.merged(width)
    return merged, edges[np.append(bins.starts.searchsorted(merged.starts), -1)]


def _colours(bins: Bins, colours: Array) -> Array:
    """Of the state that each bin is mostly in."""
    return np.asarray(colours[bins.visits.argmax(axis=1)])


def _points(
    axes: Any, overview: Overview, x: Floats, y: Floats, colours: Array, joined: bool
) -> None:
    few = overview.total <= _FEW_POINTS
    breaks = [start for start, _ in overview.sequences[1:]]
    if joined:
        xs, ys = np.insert([x, y], breaks, np.nan, axis=1)
        _line(axes, xs, ys, np.insert(colours, breaks, 0, axis=0), 1.0 if few else 0.6)
    if not few and joined:  # only those that no line shows
        absent = np.isnan(np.pad(y, 1, constant_values=np.nan))
        y = np.where(absent[:-2] & absent[2:], y, np.nan)
    _dots(axes, x, y, colours, 12 if few else 4)


def _dots(axes: Any, x: Floats, y: Floats, colours: Array, size: float) -> None:
    shown = ~np.isnan(y)
    axes.scatter(x[shown], y[shown], size, colours[shown], linewidths=0, zorder=3)


def _line(axes: Any, x: Floats, y: Floats, colours: Array, width: float) -> None:
    """Each point colours the line half way to its neighbours."""
    points = np.column_stack([x, y])
    halves = np.empty((2 * len(points) - 1, 2))
    halves[::2] = points
    halves[1::2] = (points[:-1] + points[1:]) / 2
    for colour in np.unique(colours, axis=0):
        own = (colours == colour).all(axis=1)
        shown = np.empty(len(halves), np.bool_)
        shown[::2] = own
        shown[1::2] = own[:-1] | own[1:]
        axes.plot(*np.where(shown[:, None], halves, np.nan).T, color=colour, linewidth=width)


def _ribbon(axes: Any, bins: Bins, edges: Floats, colours: Array) -> None:
    axes.pcolormesh(edges, [0, 1], _colours(bins, colours)[None], rasterized=True)
    axes.set_ylabel("state", rotation=0, ha="center", va="center")
    axes.set_yticks([])
    axes.tick_params(bottom=False)
    axes.spines[:].set_visible(False)


def _posteriors(axes: Any, bins: Bins, edges: Floats, colours: Array) -> None:
    shares = bins.posteriors / bins.posteriors.sum(axis=1, keepdims=True).clip(1e-9)
    # The last state is at the bottom, so that its probability can be read off the axis.
    heights = np.vstack([shares, shares[-1]]).T[::-1]
    pale = 0.75 * colours[::-1] + 0.25
    axes.stackplot(edges, heights, colors=pale, step="post", linewidth=0, rasterized=True)
    axes.set(ylim=(0, 1), yticks=[0, 0.5, 1], ylabel="P(state)")


def _dividers(panels: list[Any], overview: Overview, bins: Bins, edges: Floats) -> None:
    if len(overview.sequences) > _MOST_DIVIDERS:
        return
    starts, names = zip(*overview.sequences, strict=True)
    bounds = edges[np.append(bins.starts.searchsorted(starts), -1)]
    for axes in panels:
        for bound in bounds[1:-1]:
            axes.axvline(bound, color="white" if axes is panels[-1] else MUTED, linewidth=0.8)
    for name, begin, end in zip(names, bounds[:-1], bounds[1:], strict=True):
        room = int(120 * (end - begin) / (edges[-1] - edges[0]))  # in letters
        if room >= 4 and name != "":
            transform = panels[0].get_xaxis_transform()
            text = shortened(name, room)
            panels[0].text(
                (begin + end) / 2, 1.01, text, transform=transform, ha="center", va="bottom", size=8
            )
