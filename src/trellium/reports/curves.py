"""Curves against time or a covariate. Those of a fit have a band, from draws of the model."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats
from trellium.data.batch import Sequences
from trellium.data.table import Table, as_table
from trellium.errors import TrelliumError
from trellium.files import PathLike
from trellium.inference.forward_backward import posteriors
from trellium.learning.draws import Draws
from trellium.learning.notes import warn_of
from trellium.learning.result import Fit, evidence_of
from trellium.model import inputs
from trellium.model.hmm import HMM
from trellium.reports.figures import figure, shortened, state_colours, state_legend
from trellium.transitions import TransitionRates
from trellium.vocabulary import Name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWS = 400
_POINTS = 60
_MARKS = 12  # of what the data shows
_FEWEST_FOLLOWED = 10  # sequences, for such a mark
_STAYS_SHOWN = 3  # of the longest mean stay
_MOST_STATES = 12
_ACROSS = 3


class Curves(NamedTuple):
    """N points on each of C curves, with the `low` and `high` edges of any band."""

    values: Floats
    low: Floats | None = None
    high: Floats | None = None

    def draw(self, axes: Any, x: ArrayLike, index: int, colour: object, **style: Any) -> None:
        axes.plot(x, self.values[:, index], color=colour, **style)
        if self.low is not None and self.high is not None:
            edges = self.low[:, index], self.high[:, index]
            if style.get("linestyle") == "":
                axes.vlines(x, *edges, color=colour)
            else:
                axes.fill_between(x, *edges, color=colour, alpha=0.2, linewidth=0)


def model_of(subject: Fit | HMM) -> HMM:
    if not isinstance(subject, Fit | HMM):
        raise TrelliumError("give the result of fit first, or a model for curves without a band")
    return subject.model if isinstance(subject, Fit) else subject


def draws_for(subject: Fit | HMM, draws: Draws | None) -> Draws | None:
    """The user's `draws`, or else a fit's normal ones. A model has none."""
    if draws is not None or not isinstance(subject, Fit):
        return draws
    try:
        return subject.draws(_DRAWS)
    except TrelliumError as error:  # which must not cost the user the curves
        warn_of([f"the curves have no band: {error}"])
        return None


def curves_of(
    subject: Fit | HMM, function: Callable[[HMM], ArrayLike], level: float, draws: Draws | None
) -> Curves:
    """What a `function` gives for the model, with a band as from `draws_for`."""
    values = np.asarray(function(model_of(subject)), np.float64)
    draws = draws_for(subject, draws)
    edges = () if draws is None else draws.interval(function, level)
    return Curves(*(np.reshape(own, (len(values), -1)) for own in (values, *edges)))


def tables_behind(subject: Fit | HMM, batch: Sequences | None) -> Sequence[Table]:
    """The user's `batch`, or else the data that a fit was made from, or none."""
    if batch is not None:
        return [as_table(batch)]
    return evidence_of(subject)[0].tables if isinstance(subject, Fit) else []  # type: ignore[return-value]


def plot_curve(
    subject: Fit | HMM,
    function: Callable[[HMM, Any], ArrayLike],
    x: ArrayLike,
    path: PathLike | None = None,
    *,
    level: float = 0.95,
    draws: Draws | None = None,
) -> "Figure":
    """Draw any function of a model against `x`.

    subject: a fit, whose curves get a band, or a model.
    function: from a model and one of the `x` to a number, or to a number for each curve.
    path: a .png, .svg or .pdf file to save it in.
    level: the share of the draws that lie within the band, at each point.
    draws: those for the band, if not the fit's normal ones.
    """
    points = np.asarray(x).tolist()

    def along(model: HMM) -> Floats:
        return np.array([function(model, own) for own in points], np.float64)

    curves = curves_of(subject, along, level, draws)
    count = curves.values.shape[1]
    colours = state_colours(count)
    with figure(path, 6, 4) as drawing:
        axes = drawing.subplots()
        for index, colour in enumerate(colours):
            curves.draw(axes, points, index, colour)
        states = model_of(subject).states
        if count > 1 and count == len(states):
            state_legend(drawing, states, colours)
    return drawing


def plot_chances(
    subject: Fit | HMM,
    batch: Sequences | None = None,
    path: PathLike | None = None,
    *,
    until: float | None = None,
    start: Name | None = None,
    covariates: Mapping[str, object] | None = None,
    level: float = 0.95,
    draws: Draws | None = None,
) -> "Figure":
    """Draw the chance of each state, against the time or the steps since a sequence began.

    subject, path, level, draws: as for `plot_curve`.
    batch: data, by default the fit's. Dots show how its sequences that were still followed were
        shared among the states, unless `start` or `covariates` is given.
    until: the last time. By default it is the data's, or a few mean stays.
    start: a state to set out from, in place of the model's own start.
    covariates: the values of some, by name. The others are at their means.
    """
    model = model_of(subject)
    model.require_markov("a picture of the chances over time")
    family = model.transition_family
    followed = _Followed(model, tables_behind(subject, batch))
    if until is None:
        stays = model.expected_stay()
        until = followed.span or _STAYS_SHOWN * stays[stays < np.inf].max(initial=1 / _STAYS_SHOWN)
    if not 0 < until < np.inf:
        raise TrelliumError(f"until must be a time above 0, not {until}")
    step = until / _POINTS if family.is_timed else int(-(-until // _POINTS))
    times = np.arange(round(until / step) + 1) * step
    first = None if start is None else model.state_names.id(start)
    chances = partial(_chances, step=step, count=len(times), first=first, covariates=covariates)
    curves = curves_of(subject, chances, level, draws)
    marks = times[np.linspace(0, len(times) - 1, _MARKS + 1).round().astype(np.int64)]
    shares = followed.shares(marks) if start is None and not covariates else None
    unit = shortened(model.design.columns[-1]) if family.is_timed else "steps"
    if isinstance(family, TransitionRates) and family.unit:
        unit = f"{family.unit}s"
    colours = state_colours(len(model.states))
    with figure(path, 7, 4.4) as drawing:
        axes = drawing.subplots()
        for index, colour in enumerate(colours):
            curves.draw(axes, times, index, colour)
            if shares is not None:
                axes.scatter(marks, shares[:, index], 14, [colour], zorder=3, clip_on=False)
        axes.set(xlabel=f"{unit} since the first row", ylabel="P(state)")
        axes.set(xlim=(0, times[-1]), ylim=(0, 1))
        state_legend(drawing, model.states, colours)
    return drawing


def _chances(
    model: HMM, step: float, count: int, first: int | None, covariates: Mapping[str, object] | None
) -> Floats:
    """At so many times, a `step` apart, given that the sequence goes on."""
    matrix = model.transitions_over(step, covariates)
    rows = np.zeros((count, len(matrix)))
    rows[0] = model.first_states(inputs.terms_at(model, covariates or {})[None])[0]
    if first is not None:
        rows[0] = np.arange(len(matrix)) == first
    for index in range(1, count):
        rows[index] = rows[index - 1] @ matrix
    with np.errstate(invalid="ignore"):
        return np.asarray(rows / rows.sum(axis=1, keepdims=True))


class _Followed:
    """The sequences of some data, each on a clock that starts at its first row."""

    def __init__(self, model: HMM, tables: Sequence[Table]) -> None:
        self._model = model
        self._tables = tables
        ends = [own[table.offsets[1:] - 1] for table in tables if len(own := self._clock(table))]
        self._lasts = np.concatenate([np.empty(0), *ends])
        are_many = len(self._lasts) >= _FEWEST_FOLLOWED
        self.span = float(np.quantile(self._lasts, 0.98)) if are_many else 0.0
        """For how long nearly all were followed; 0 if there are too few to say."""

    def _clock(self, table: Table) -> Floats:
        times = np.arange(table.offsets[-1], dtype=np.float64)
        if self._model.transition_family.is_timed:
            times = self._model.numbers(table).values[:, -1]
        lengths = np.diff(table.offsets)
        firsts = table.offsets[:-1].repeat(lengths)
        return np.asarray(times - times[firsts])

    def shares(self, marks: Floats) -> Floats | None:
        """At each mark, by Aalen and Johansen's (1978) product of the steps between the marks.

        A sequence is taken to be as it was at its latest row, and counts until its last. A plain
        share of those that are left would make too much of the dead, who never drop out.
        """
        if not self.span:
            return None
        states = len(self._model.states)
        steps = np.zeros((len(marks), states, states))
        followed = np.zeros(len(marks))
        firsts = np.zeros(states)
        for table in self._tables:
            clock = self._clock(table)
            begins = table.offsets[:-1][np.diff(table.offsets) > 0]
            known = np.eye(states)[posteriors(self._model.lattice(table)).argmax(axis=1)]
            is_final = known @ (self._model.expected_stay() == np.inf) > 0
            firsts += known[begins].sum(axis=0)
            before = begins
            for index, mark in enumerate(marks[1:], 1):
                latest = begins + np.add.reduceat(clock <= mark, begins, dtype=np.int64) - 1
                counts = (np.maximum.reduceat(clock, begins) >= mark) | is_final[latest]
                steps[index] += known[before[counts]].T @ known[latest[counts]]
                followed[index] += np.count_nonzero(counts & ~is_final[before])
                before = latest
        shares = [firsts / firsts.sum()]
        for counts, many in zip(steps[1:], followed[1:], strict=True):
            counts += np.eye(states) * 1e-9  # a state that nobody was in is kept
            shares.append(shares[-1] @ (counts / counts.sum(axis=1, keepdims=True)))
            shares[-1] *= 1 if many >= _FEWEST_FOLLOWED else np.nan
        return np.array(shares)


def plot_transitions(
    subject: Fit | HMM,
    covariate: str | None = None,
    path: PathLike | None = None,
    *,
    batch: Sequences | None = None,
    level: float = 0.95,
    draws: Draws | None = None,
) -> "Figure":
    """Draw the chance or the rate of each jump against a covariate, with the others at their means.

    subject, path, level, draws: as for `plot_curve`.
    covariate: its name. By default it is the first of the transitions'.
    batch: data that gives its range, by default the fit's.
    """
    model = model_of(subject)
    design = model.design
    names = list(dict.fromkeys(design.columns[design.sources[t]] for t in model.covariate_columns))
    if not names or covariate not in (None, *names):
        raise TrelliumError(f"the transitions depend on {', '.join(names) or 'no covariate'}")
    if len(model.states) > _MOST_STATES:
        raise TrelliumError(f"this picture has room for {_MOST_STATES} states")
    name = covariate or names[0]
    values = covariate_values(model, name, tables_behind(subject, batch))
    rows = np.array([inputs.terms_at(model, {name: own}) for own in values])
    jumps = partial(_jumps, covariates=rows[:, list(model.covariate_columns)])
    curves = curves_of(subject, jumps, level, draws)
    size = len(model.states)
    leaving = ~np.eye(size, dtype=np.bool_)
    arcs = np.ptp(curves.values, axis=0).reshape(size, size) * leaving > 0
    if not arcs.any():
        raise TrelliumError(f"{name!r} changes none of the transitions")
    sources = np.flatnonzero(arcs.any(axis=1)).tolist()
    across = min(len(sources), _ACROSS)
    down = -(-len(sources) // across)
    colours = state_colours(size)
    is_text = name in model.levels
    with figure(path, 3.6 * across + 0.6, 3 * down + 0.6) as drawing:
        for place, source in enumerate(sources, 1):
            axes = drawing.add_subplot(down, across, place)
            for target in np.flatnonzero(arcs[source]).tolist():
                x = np.arange(len(values)) + 0.3 * (target / size - 0.5) if is_text else values
                style = {"linestyle": "", "marker": "o"} if is_text else {}
                curves.draw(axes, x, source * size + target, colours[target], **style)
            if is_text:
                axes.set_xticks(range(len(values)), list(map(shortened, values)))
                axes.set_xlim(-0.5, len(values) - 0.5)
            measure = "rate" if model.transition_family.is_timed else "chance"
            title = f"From state {shortened(model.states[source])}"
            axes.set(title=title, xlabel=shortened(name, 40))
            axes.set(ylabel=f"{measure} of a jump to each state", ylim=(0, None))
        state_legend(drawing, model.states, colours)
    return drawing


def covariate_values(model: HMM, name: str, tables: Sequence[Table]) -> list[Any]:
    """Its levels, or points across its range in the data."""
    if name in model.levels:
        return list(model.levels[name])
    (term,) = model.design.terms_of([name])
    values = np.concatenate([np.empty(0), *(model.numbers(own).values[:, term] for own in tables)])
    if np.isnan(values).all():
        raise TrelliumError(f"give a batch, which has the range of {name!r}")
    return list(np.linspace(np.nanmin(values), np.nanmax(values), _POINTS).tolist())


def _jumps(model: HMM, covariates: Floats) -> Floats:
    family = model.transition_family
    if not isinstance(family, TransitionRates):
        return family.matrices(covariates)
    effects = np.einsum("ijc,nc->nij", family.slopes, covariates - family.typical)
    return np.asarray(family.rates * np.exp(effects))
