"""Each state's distribution of stays, over those of the best path."""

from typing import TYPE_CHECKING, Any

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.data.batch import Sequences
from trellium.data.table import as_table
from trellium.errors import TrelliumError
from trellium.files import PathLike
from trellium.inference.durations.stays import Stay, StayCounts
from trellium.inference.viterbi import best_path
from trellium.learning.given_model import check_model
from trellium.model.hmm import HMM
from trellium.reports.figures import figure, shortened, state_colours
from trellium.transitions import SemiMarkov

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 12
_ACROSS = 4
_MOST_BARS = 60
_MOST_POINTS = 1000
_SPREADS = 3.5  # standard deviations either side of the mean


def plot_stays(
    model: HMM, batch: Sequences | None = None, path: PathLike | None = None
) -> "Figure":
    """Draw the distribution of the length of a stay, for each of the first twelve states.

    batch: data, whose decoded stays are drawn as bars. A sequence's last stay is left out.
    path: a .png, .svg or .pdf file to save it in.
    """
    check_model(model)
    panels = StayPanels(model, batch)
    with figure(path, *panels.size) as drawing:
        panels.draw(drawing)
    return drawing


class StayPanels:
    """A panel for each state. The arguments are those of `plot_stays`."""

    def __init__(self, model: HMM, batch: Sequences | None) -> None:
        family = model.transition_family
        if family.varies:
            raise TrelliumError(
                "stays that depend on covariates or on times have no one distribution"
            )
        if model.arcs is not None:
            raise TrelliumError("stays are not drawn for a model with a sparse matrix or `emits`")
        count = min(len(model.states), _MOST_PANELS)
        if isinstance(family, SemiMarkov):
            self._stays = family.stays[:count]
        else:
            self._stays = [Stay.geometric(1 - 1 / mean) for mean in family.mean_stays()[:count]]
        self._states = model.states
        self._decoded = None
        if batch is not None:
            table = as_table(batch, for_training=False)
            with table.naming_rows():
                lattice = model.lattice(table)
                path = best_path(lattice).path
            firsts = lattice.sequences.firsts
            self._decoded = StayCounts.of_path(
                path, len(model.states), firsts, np.ones(len(firsts))
            )
        self._grid = -(-count // _ACROSS), min(count, _ACROSS)
        self.size = 0.6 + 3.4 * self._grid[1], 3.0 * self._grid[0]

    def draw(self, drawing: Any) -> None:
        colours = state_colours(len(self._states))
        for state, stay in enumerate(self._stays):
            axes = drawing.add_subplot(*self._grid, state + 1)
            name = shortened(self._states[state])
            name = f"state {name}" if name.isdecimal() else name
            mean, deviation = stay.moments()
            if mean == np.inf:
                axes.text(0.5, 0.5, "never left", ha="center", transform=axes.transAxes)
                axes.set(title=f"Stays in {name}", xticks=[], yticks=[])
                continue
            counts = np.zeros(0) if self._decoded is None else self._decoded.stays[0, state]
            lengths = np.zeros(0, np.int64) if self._decoded is None else self._decoded.lengths
            _panel(axes, stay, lengths[counts > 0], counts[counts > 0], colours[state])
            axes.set_title(f"Stays in {name}: {mean:.4g} ± {deviation:.3g}")
            axes.set(xlabel="steps", ylabel="" if state % _ACROSS else "probability")


def _panel(axes: Any, stay: Stay, lengths: Ints, counts: Floats, colour: Floats) -> None:
    """Of one state, which was decoded with so many stays of these `lengths`."""
    mean, deviation = stay.moments()
    low = int(min(max(mean - _SPREADS * deviation - 1, 1), lengths.min(initial=2**62)))
    high = int(max(mean + _SPREADS * deviation + 2, lengths.max(initial=0)))
    if len(lengths):
        width = -(-(high - low + 1) // int(np.clip(4 * counts.sum() ** 0.5, 25, _MOST_BARS)))
        edges = np.arange(low, high + width + 1, width) - 0.5
        heights = np.histogram(lengths, edges, weights=counts, density=True)[0]
        label = f"{counts.sum():,.0f} decoded"
        axes.stairs(heights, edges, fill=True, color=colour, alpha=0.3, label=label)
    points = np.unique(np.linspace(low, high, _MOST_POINTS).astype(np.int64))
    marker = "o" if len(points) <= _MOST_BARS else ""
    chances = np.exp(stay.log_probabilities(points))
    axes.plot(points, chances, color=colour, marker=marker, markersize=3, label="model")
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
    axes.xaxis.get_major_locator().set_params(integer=True)
    if len(lengths):
        axes.legend(frameon=False)
