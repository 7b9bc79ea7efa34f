"""Each state's weights on its regressors, and its response to each covariate."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from trellium.arrays import Floats, one_hot, ratio
from trellium.data.batch import Sequences
from trellium.emissions import Combined, Emissions
from trellium.emissions.combined import families_in
from trellium.errors import TrelliumError
from trellium.files import PathLike
from trellium.learning.draws import Draws
from trellium.learning.result import Fit
from trellium.model.estimates import regressor_names
from trellium.model.hmm import HMM, encode
from trellium.reports.curves import curves_of, draws_for, model_of
from trellium.reports.figures import MUTED, figure, shortened, state_colours, state_legend
from trellium.reports.overview import in_time_order

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 6
_MOST_CURVES = 3
_MOST_WEIGHTS = 30
_BINS = 10
_FEWEST_IN_BIN = 5
_POINTS = 100


class _Response(NamedTuple):
    """One observed column, or one symbol, that has coefficients."""

    family: Any
    index: int  # type: ignore[assignment]  # among the family's intercepts
    name: str
    rows: Floats | None  # of any data, as the family is shown them
    posteriors: Floats | None


def has_weights(emissions: Emissions) -> bool:
    return any(family.linear_terms() for family in families_in(emissions))


def plot_responses(
    subject: Fit | HMM,
    batch: Sequences | None = None,
    path: PathLike | None = None,
    *,
    level: float = 0.95,
    draws: Draws | None = None,
) -> "Figure":
    """Draw each state's weights, and its mean along each covariate with the others at their means.

    subject, level, draws: as for `plot_curve`. The curves of a fit have bands.
    batch: data, which gives the ranges. Dots then show its means in each state, once the effects of
        the other regressors are taken out.
    path: a .png, .svg or .pdf file to save it in.
    """
    responses = Responses(model_of(subject), batch, level, draws_for(subject, draws))
    with figure(path, *responses.size) as drawing:
        responses.draw(drawing)
    return drawing


class Responses:
    """A row of panels for each response. The arguments are those of `plot_responses`."""

    def __init__(
        self, model: HMM, batch: Sequences | None, level: float = 0.95, draws: Draws | None = None
    ) -> None:
        if not has_weights(model.emissions):
            raise TrelliumError("this model's emissions have no coefficients to draw")
        self._model = model
        self._level = level
        self._draws = draws
        self._colours = state_colours(len(model.states))
        self._responses = list(self._each(batch))[:_MOST_ROWS]
        self._across = 1 + max(len(_curved(own.family)) for own in self._responses)
        self.size = max(6, 0.6 + 3.1 * self._across), 0.8 + 2.9 * len(self._responses)

    def _each(self, batch: Sequences | None) -> Iterator[_Response]:
        model = self._model
        emissions = model.emissions
        rows = emissions.observation_space.missing(0)
        posteriors = np.empty((0, len(model.states)))
        if batch is not None:
            in_order = [in_time_order(model, batch)]
            rows = encode(model, in_order).values
            posteriors = model.posteriors(in_order).values
        parts = emissions.parts(rows) if isinstance(emissions, Combined) else [(emissions, rows)]
        columns = iter(model.design.columns)
        for family, own in parts:
            space = family.observation_space
            names = [next(columns) for _ in range(space.observed)]
            if not family.linear_terms():
                continue
            if space.symbols:
                names = [f"{names[0]} = {symbol}" for symbol in space.symbols[0].names]
            for index, name in list(enumerate(names))[bool(space.symbols) :]:
                known = ~np.isnan(own[:, -1 if space.symbols else index - space.size])
                data = (own[known], posteriors[known]) if known.any() else (None, None)
                yield _Response(family, index, name, *data)

    def draw(self, drawing: Any) -> None:
        """On a figure or a part of one."""
        panels = drawing.subplots(len(self._responses), self._across, squeeze=False)
        for (first, *others), response in zip(panels, self._responses, strict=True):
            names = regressor_names(self._model, response.family)
            self._weights(first, response, names)
            curved = _curved(response.family)
            for axes, back in zip(others, curved, strict=False):
                self._curve(axes, response, back)
                axes.set_xlabel(shortened(names[back], 30))
            for axes in others[len(curved) :]:
                axes.remove()
        state_legend(drawing, self._model.states, self._colours)

    def _weights(self, axes: Any, response: _Response, names: list[str]) -> None:
        family = response.family
        weights = np.dstack([family.intercepts, family.coefficients])[:, response.index]
        link = getattr(family, "link", "identity")
        first = int(link != "logit")  # another intercept has the data's level, and dwarfs the rest
        shown = slice(first, _MOST_WEIGHTS)
        labels = [shortened(name) for name in ["intercept", *names][shown]]
        axes.axhline(0, color=MUTED, linewidth=0.8)
        for own, colour in zip(weights[:, shown], self._colours, strict=True):
            axes.plot(own, "o-", color=colour, linewidth=1.2)
        axes.set_xticks(range(len(labels)), labels, rotation=35, ha="right")
        scale = "" if link == "identity" else f"{link} of "
        axes.set(ylabel=f"weight in {scale}{shortened(response.name)}")
        axes.set_xlim(-0.5, len(labels) - 0.5)

    def _curve(self, axes: Any, response: _Response, back: int) -> None:
        """Along the covariate that is so far `back` from the end of the coefficients."""
        family, index, name, rows, posteriors = response
        space = family.observation_space
        is_exposed = getattr(family, "is_exposed", False)
        place = space.regressors - is_exposed + back
        usual = family.typical_regressors().copy()
        usual[space.regressors - is_exposed :] = 1.0
        part = families_in(self._model.emissions).index(family)

        def means_at(points: Floats, model: HMM = self._model) -> Floats:
            regressors = np.tile(usual, (len(points), 1))
            regressors[:, place] = points
            own: Any = families_in(model.emissions)[part]
            return np.asarray(own.means_given(regressors)[:, :, index])

        if rows is None:  # far enough for the steepest state to show its bend
            reach = 3 / (abs(family.coefficients[:, index, back]).max() or 1.0)
            ends = usual[place] + np.array([-reach, reach])
        else:
            ends = np.quantile(rows[:, place], [0.005, 0.995])
        points = np.linspace(ends[0], ends[1], _POINTS)
        curves = curves_of(self._model, partial(means_at, points), self._level, self._draws)
        for state, colour in enumerate(self._colours):
            curves.draw(axes, points, state, colour, linewidth=1.8)
        is_chance = space.symbols or family.outcomes()
        label = f"P({name}{'' if space.symbols else ' = 1'})" if is_chance else f"mean {name}"
        if is_exposed:
            label += " per trial" if space.trials else " per unit of exposure"
        axes.set_ylabel(shortened(label, 40))
        if rows is None or posteriors is None:
            return
        values = rows[:, -1] == index if space.symbols else rows[:, index - space.size]
        left = values[:, None] - family.means_given(rows[:, : space.regressors])[:, :, index]
        along = rows[:, place]
        edges = np.quantile(along, np.linspace(0, 1, _BINS + 1)[1:-1])
        bins = one_hot(edges.searchsorted(along), _BINS, np.ones(len(rows))).T
        sizes = posteriors * (rows[:, space.regressors - 1, None] if is_exposed else 1)
        middles = ratio(bins @ along, bins.sum(axis=1))
        dots = means_at(middles) + ratio(bins @ (posteriors * left), bins @ sizes)
        dots[bins @ posteriors < _FEWEST_IN_BIN] = np.nan
        for own, colour in zip(dots.T, self._colours, strict=True):
            axes.plot(middles, own, "o", color=colour, ms=4)


def _curved(family: Any) -> range:
    """The first few covariates, counted back from the end of the coefficients."""
    count = family.observation_space.covariates - getattr(family, "is_exposed", False)
    return range(-count, 0)[:_MOST_CURVES]
