"""A model in words and tables."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.display import Report, Section
from trellium.emissions import Categorical, Combined
from trellium.families.base import cell_labels, kind_of, walk
from trellium.families.parameters import Fraction, Probabilities
from trellium.model.definition import ModelDefinition
from trellium.model.estimates import axis_names, covariate_names, row_names
from trellium.start import FreeStart, StartLogit, StationaryStart
from trellium.transitions import SemiMarkov, TransitionMatrix, TransitionRates

_WIDEST_MATRIX = 12
_ARCS_LISTED = 6
_MOST_WITH_SHARES = 20_000  # states of a graph; for more, solving may take long
_STAYS_LISTED = 20  # lengths of a free table
_FOR_EVER = 1e9  # a stay that no data could tell from an endless one
_BRIEF_CELLS = 12
_Z95 = 1.959964

Errors = Mapping[str, Floats]


@dataclass(frozen=True)
class FitFigures:
    """What the data said of a fitted model.

    `errors` are by the whole names of its parameters. Those of the start distribution and of the
    table of transitions, however these are made, are under "start" and "transitions".
    """

    log_likelihood: float
    observations: float
    parameters: int
    errors: Errors
    notes: list[str]

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(max(self.observations, 1)) * self.parameters - 2 * self.log_likelihood


def _number(value: float) -> str:
    return f"{value:.3g}" if value < 1000 else f"{value:.0f}"


def _rounded(value: float, digits: int) -> str:
    """With an exponent only where it would be long without."""
    return f"{float(f'{value:.{digits}g}'):.{max(digits, 9)}g}"


def _estimate(value: float, error: float = np.nan) -> str:
    """With as many digits as its standard error gives meaning to, and at least four."""
    if not error > 0:
        return f"{value:.6g}"
    orders = np.floor(np.log10(abs(value) or error)) - np.floor(np.log10(error))
    digits = int(np.clip(orders + 3, 4, 15))
    return f"{_rounded(value, digits)} ({_rounded(error, 3)})"


def _probabilities(values: Floats, errors: Floats | None) -> list[str]:
    each = zip(values, np.full(len(values), np.nan) if errors is None else errors, strict=True)
    return [
        _estimate(p, error) if error > 0 else _number(p * (p > 1 / _FOR_EVER)) for p, error in each
    ]


def _listed(names: list[str], values: Floats, order: Ints) -> str:
    return "  ".join(f"{names[i]}\0{_number(values[i])}" for i in order)


def _wrapped(label: str, text: str) -> str:
    indent = " " * (len(label) + 4)
    lines = textwrap.fill(
        text, 100, initial_indent=f"  {label}: ", subsequent_indent=indent, break_on_hyphens=False
    )
    return lines.replace("\0", " ")  # which kept each name on one line with its number


def _transitions(model: ModelDefinition, errors: Floats | None) -> Section:
    states = list(map(str, model.states))
    family = model.transition_family
    table = family.jumps if isinstance(family, SemiMarkov) else family.table()
    title = "Jumps at the end of a stay" if isinstance(family, SemiMarkov) else "Transitions"
    targets = [*states, "(end)"][: table.shape[1]]
    if len(states) <= _WIDEST_MATRIX:
        cells = (
            _probabilities(row, None if errors is None else errors[i])
            for i, row in enumerate(table)
        )
        rows = [[name, *own] for name, own in zip(states, cells, strict=True)]
        where = ", at the covariates' means" * bool(model.covariate_columns)
        return Section(f"{title}, from row to column{where}", [["", *targets], *rows])
    lines = [f"The likeliest {title.lower()}"]
    for name, row in zip(states, table, strict=True):
        order = np.argsort(-row, kind="stable")[:_ARCS_LISTED]
        lines.append(_wrapped(name, _listed(targets, row, order[row[order] > 0])))
    return Section("\n".join(lines))


def preferences(emissions: Categorical) -> list[Ints]:
    """For each state, the symbols that it is likelier to emit than the others, commonest first."""
    table = emissions.table
    return [
        (order := np.argsort(-row, kind="stable"))[(own & (row > 0))[order]]
        for row, own in zip(table, table == table.max(axis=0), strict=True)
    ]


def _preferred_symbols(model: ModelDefinition, emissions: Categorical, top: int) -> str:
    symbols = list(map(str, emissions.symbols))
    favourites = preferences(emissions)
    lines = ["Each state prefers (it is likelier to emit these than any other state is)"]
    for state, own in zip(model.states, favourites, strict=True):
        more = [f"and {len(own) - top:,} more"] if len(own) > top else []
        names = [symbols[symbol] for symbol in own[:top]]
        lines.append(_wrapped(str(state), " ".join([*names, *more]) or "(none)"))
    return "\n".join(lines)


def _likeliest_symbols(model: ModelDefinition, emissions: Categorical, top: int) -> str:
    symbols = list(map(str, emissions.symbols))
    lines = ["Emissions"]
    for state, row in zip(model.states, emissions.table, strict=True):
        order = np.argsort(-row, kind="stable")[:top]
        lines.append(_wrapped(str(state), _listed(symbols, row, order[row[order] > 0])))
    return "\n".join(lines)


def _parameter_rows(
    model: ModelDefinition, part: str, errors: Errors, top: int
) -> Iterator[list[str]]:
    """One for each cell, across the states. Those that are fixed or mirrored are left out."""
    for name, owner, own in walk(model.parts.families()[part]):
        values = getattr(owner, own)
        if (labels := cell_labels(owner, own)) is None:
            labels = np.arange(values.size).reshape(values.shape)
        if isinstance(kind_of(owner, own), Fraction | Probabilities):
            values = values * (values > 1 / _FOR_EVER)
        known = errors.get(f"{part}.{name}", np.full(values.shape, np.nan))
        if values.shape[:1] != (len(model.states),):  # then it stands under the first state
            for cell, (value, error) in enumerate(zip(values.flat, known.flat, strict=True)):
                title = name if values.size == 1 else f"{name} {cell}"
                yield [title, _estimate(value, error), *[""] * (len(model.states) - 1)]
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
            yield [title, *(_estimate(v, error) if is_shown else "" for v, error, is_shown in each)]


def _by_state(title: str, model: ModelDefinition, rows: Iterable[list[str]]) -> Section:
    """With a column for each state or, if those are many, a row."""
    table = [["state", *map(str, model.states)], *rows]
    is_narrow = len(model.states) <= _WIDEST_MATRIX // 2
    return Section(title, table if is_narrow else list(zip(*table, strict=True)))


def _parameters(title: str, model: ModelDefinition, part: str, errors: Errors, top: int) -> Section:
    return _by_state(title, model, _parameter_rows(model, part, errors, top))


def _start_logits(model: ModelDefinition, family: StartLogit, errors: Errors) -> Section:
    rows = [["state", *map(str, model.states)]]
    titles = ["logit", *(f"slope on {name}" for name in covariate_names(model, "start"))]
    values = np.dstack([family.logits, family.slopes])[0]
    known = np.full(values.shape, np.nan)
    if "start.logits" in errors:
        known = np.dstack([errors["start.logits"], errors["start.slopes"]])[0]
    is_free = family.ties()["logits"][0] >= 0
    for title, own, own_errors in zip(titles, values.T, known.T, strict=True):
        each = zip(own, own_errors, is_free, strict=True)
        rows.append([title, *(_estimate(v, error) if free else "" for v, error, free in each)])
    baseline = model.states[int((model.start > 0).argmax())]
    return Section(f"The start, against state {baseline}", rows)


def _rates(model: ModelDefinition, family: TransitionRates, errors: Errors) -> list[Section]:
    """A table of the arcs' rates, and one of the hazard ratios if there are covariates."""
    unit = f"in a unit of {model.design.columns[-1]}" if family.unit is None else f"a {family.unit}"
    where = ", at the covariates' means" * bool(family.typical)
    known = errors.get("transitions.rates", np.full(family.rates.shape, np.nan))
    rows = [["from", "to", "rate"]]
    for source, target in np.argwhere(family.rates > 0):
        name = f"{model.states[target]}{' (exact)' * (target in family.exact)}"
        rate = _estimate(family.rates[source, target], known[source, target])
        rows.append([str(model.states[source]), name, rate])
    sections = [Section(f"Rates, {unit}{where}", rows)]
    if family.typical:
        names = covariate_names(model, "transitions")
        known = errors.get("transitions.slopes", np.full(family.slopes.shape, np.nan))
        rows = [["from", "to", "covariate", "slope", "hazard ratio", "95% interval"]]
        for source, target, index in np.argwhere(family.ties()["slopes"] >= 0):
            slope = family.slopes[source, target, index]
            error = known[source, target, index]
            with np.errstate(over="ignore"):
                low, high = np.exp([slope - _Z95 * error, slope + _Z95 * error])
            interval = f"{low:.4g} to {high:.4g}" if error > 0 else ""
            arc = str(model.states[source]), str(model.states[target]), names[index]
            rows.append([*arc, _estimate(slope, error), f"{np.exp(slope):.4g}", interval])
        sections.append(Section("Hazard ratios, for one more of each covariate", rows))
    return sections


def _durations(
    model: ModelDefinition, family: SemiMarkov, errors: Errors, top: int
) -> list[Section]:
    """The jumps, and a table of each stay's spread and parameters."""
    columns = [
        ("shortest", [str(stay.shortest) for stay in family.stays]),
        ("mean", list(map(_number, family.mean_stays()))),
        ("standard deviation", list(map(_number, family.stay_deviations()))),
    ]
    rows = [
        [
            title,
            *(
                "" if for_ever else cell
                for cell, for_ever in zip(own, family.never_left, strict=True)
            ),
        ]
        for title, own in columns
    ]
    rows += _parameter_rows(model, "transitions", errors, min(top, _STAYS_LISTED))
    stays = _by_state("Stays, in steps", model, (row for row in rows if "jumps" not in row[0]))
    return [_transitions(model, errors.get("transitions.jumps")), stays]


def _title(model: ModelDefinition) -> str:
    emissions = model.emissions
    count = f"{len(model.states):,} state{'s' * (len(model.states) > 1)}"
    if isinstance(emissions, Categorical):
        return f"{count}, {len(emissions.symbols):,} symbols"
    if isinstance(emissions, Combined):
        each = (f"{type(family).__name__} {name}" for name, family in emissions.families.items())
        return f"{count}, emitting {', '.join(each)}"
    size = emissions.observation_space.observed
    noun = "symbol" if emissions.observation_space.alphabet else "number"
    columns = ", ".join((model.columns or ())[:size]) or f"{size} {noun}{'s' * (size > 1)}"
    return f"{count}, {type(emissions).__name__} emissions of {columns}"


def brief(model: ModelDefinition) -> str:
    """One line, with the parameters that fit in it."""
    parts = [_title(model)]
    for name, values in model.emissions.parameters().items():
        if values.size <= _BRIEF_CELLS and not isinstance(model.emissions, Categorical):
            rows = (" ".join(f"{value:.4g}" for value in row.ravel()) for row in values)
            parts.append(f"{name} {', '.join(rows)}")
    return f"<HMM: {'; '.join(parts)}>"


def _stay(stay: float, error: float, longest: float) -> str:
    if stay >= longest:
        return "for ever"
    return _estimate(stay, error) if error > 0 else _number(stay)


def _states(model: ModelDefinition, errors: Errors) -> Section:
    start = _probabilities(model.start, errors["start"].ravel() if "start" in errors else None)
    family = model.transition_family
    longest = _FOR_EVER * (family.typical_row()[0, -1] if family.is_timed else 1)
    known = errors.get("stays", np.full(len(start), np.nan))
    stays = [_stay(*each, longest) for each in zip(model.expected_stay(), known, strict=True)]
    shares = _probabilities(model.stationary(), errors.get("shares"))
    rows = zip(model.states, start, shares, stays, strict=True)
    heading = "stationary start" if isinstance(model.start_family, StationaryStart) else "start"
    return Section("", [["state", heading, "long-run share", "mean stay"], *rows])


def _figures(fitted: FitFigures) -> str:
    likelihood = fitted.log_likelihood
    used = f"{round(fitted.observations, 6):,.15g} observations"
    criteria = f"AIC {fitted.aic:.2f}, BIC {fitted.bic:.2f}"
    return "\n".join(
        [
            *(f"Note: {note}." for note in fitted.notes),
            f"Log-likelihood {likelihood:.6f} ({likelihood / math.log(2):.2f} bits) of {used}",
            f"{fitted.parameters:,} free parameters: {criteria}",
        ]
    )


def shows_states(model: ModelDefinition) -> bool:
    """Whether its symbols are named as its states are, and so are reports of them."""
    symbols = model.emissions.observation_space.vocabulary
    return symbols is not None and not symbols.is_range and symbols.names == model.states


def _emissions(model: ModelDefinition, errors: Errors, top: int) -> list[Section]:
    emissions = model.emissions
    is_small = emissions.observation_space.size <= _WIDEST_MATRIX
    if not isinstance(emissions, Categorical):
        return [_parameters("Emissions", model, "emissions", errors, top)]
    if shows_states(model) and is_small:
        if (emissions.table.diagonal() == 1).all():
            return [Section("The states are seen without error.")]
        known = errors.get("emissions.table", np.full(emissions.table.shape, np.nan))
        each = zip(model.states, emissions.table, known, strict=True)
        rows = [[str(state), *_probabilities(row, own)] for state, row, own in each]
        title = "Each true state (row) is seen as (column)"
        title += ", but rightly in a first row" * model.first_seen
        return [Section(title, [["", *map(str, model.states)], *rows])]
    table = Section(_likeliest_symbols(model, emissions, top))
    if errors and is_small:
        table = _parameters("Emissions", model, "emissions", errors, top)
    return [Section(_preferred_symbols(model, emissions, top)), table]


def by_rows(model: ModelDefinition, most: int) -> dict[str, Any]:
    """The arguments of a model whose states are the first rows of a graph's emissions."""
    names = row_names(model, most)
    even = np.full(len(names), 1 / len(names))
    chain = {"start": even, "transitions": [even] * len(names), "states": names}
    emissions = model.emissions.permuted(np.arange(len(names)))
    return chain | {"emissions": emissions, "columns": model.columns, "levels": model.levels}


def _graph(model: ModelDefinition, errors: Errors, top: int) -> list[Section]:
    """The `top` states of a model that lists its arcs, and as many rows of its emissions."""
    arcs = model.arcs
    assert arcs is not None
    rows = model.emissions.observation_space.states
    names = [*map(str, model.states), "(end)"]
    shown = min(top, arcs.states)
    headings = ["state", "start", "mean stay", "emits as"]
    start = _probabilities(
        model.start[:shown], errors["start"].ravel()[:shown] if "start" in errors else None
    )
    stays = [_stay(stay, np.nan, _FOR_EVER) for stay in model.expected_stay()[:shown]]
    emits = arcs.emits[:shown].tolist()
    columns = [
        names[:shown],
        start,
        stays,
        ["silent" if row < 0 else names[emits.index(row)] for row in emits],
    ]
    if arcs.states <= _MOST_WITH_SHARES:
        headings.insert(2, "long-run share")
        columns.insert(2, _probabilities(model.stationary()[:shown], None))

    table = model.transition_family.table()[0]
    known = errors.get("transitions", np.full(table.shape, np.nan)).ravel()
    lines = ["The likeliest transitions"]
    for state in range(shown):
        own = np.flatnonzero(arcs.sources == state)
        own = own[np.argsort(-table[own], kind="stable")[:_ARCS_LISTED]]
        cells = zip(arcs.targets[own], _probabilities(table[own], known[own]), strict=True)
        text = "  ".join(f"{names[target]} {cell}".replace(" ", "\0") for target, cell in cells)
        lines.append(_wrapped(names[state], text))
    sizes = (
        f"Arcs: {arcs.count:,}; silent states: {arcs.silent.sum():,}; rows of emissions: {rows:,}."
    )
    if shown < arcs.states:
        sizes += f" The first {shown:,} states are shown."
    first = {name: own[:top] for name, own in errors.items() if name.startswith("emissions")}
    emissions = _emissions(ModelDefinition(**by_rows(model, top)), first, top)[-1]
    return [
        Section(sizes, [headings, *map(list, zip(*columns, strict=True))]),
        Section("\n".join(lines)),
        emissions,
    ]


def describe(model: ModelDefinition, top: int = 40, fitted: FitFigures | None = None) -> Report:
    """The chain, and at most `top` symbols for each state, or cells of each parameter."""
    errors = {} if fitted is None else fitted.errors
    brackets = "\nStandard errors are in brackets." * any((e > 0).any() for e in errors.values())
    sections = [Section(_title(model) + brackets)]
    figures = [] if fitted is None else [Section(_figures(fitted))]
    if model.arcs is not None:
        return Report.of(sections + _graph(model, errors, top) + figures)
    sections.append(_states(model, errors))
    if isinstance(model.start_family, StartLogit):
        sections.append(_start_logits(model, model.start_family, errors))
    elif type(model.start_family) is not FreeStart and model.start_family.parameters():
        sections.append(_parameters("The start", model, "start", errors, top))
    if isinstance(model.transition_family, TransitionRates):
        sections += _rates(model, model.transition_family, errors)
    elif isinstance(model.transition_family, SemiMarkov):
        sections += _durations(model, model.transition_family, errors, top)
    else:
        sections.append(_transitions(model, errors.get("transitions")))
        if type(model.transition_family) is not TransitionMatrix:
            sections.append(_parameters("Leaving each state", model, "transitions", errors, top))
    for state, code in model.markers.items():
        shown = "labels show it" if code is None else f"{code:g} stands for it"
        sections.append(Section(f"State {model.states[state]} emits nothing, and {shown}."))
    sections += _emissions(model, errors, top)
    return Report.of(sections + figures)
