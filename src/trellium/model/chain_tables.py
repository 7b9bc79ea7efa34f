"""The start and the transitions of a model, as tables for its summary."""

import numpy as np

from trellium.arrays import Floats
from trellium.display import Section
from trellium.model.definition import ModelDefinition
from trellium.model.estimates import covariate_names
from trellium.model.parameter_tables import (
    FOR_EVER,
    WIDEST_MATRIX,
    Errors,
    estimate_text,
    listed,
    number_text,
    parameter_rows,
    parameter_table,
    probability_texts,
    state_table,
    wrapped,
)
from trellium.start import FreeStart, StartLogit, StationaryStart
from trellium.transitions import SemiMarkov, TransitionMatrix, TransitionRates

START_FLOOR = 0.001
"""The most log-likelihood that `fit` gives up, to keep every allowed first state possible."""

_ARCS_LISTED = 6
_MOST_WITH_SHARES = 20_000  # states of a graph; for more, solving may take long
_STAYS_LISTED = 20  # lengths of a free table
_Z95 = 1.959964


def chain_tables(model: ModelDefinition, errors: Errors, top: int) -> list[Section]:
    """The states, and the parameters of the start and the transitions: at most `top` of each."""
    sections = [_states(model, errors)]
    if isinstance(model.start_family, StartLogit):
        sections.append(_start_logits(model, model.start_family, errors))
    elif type(model.start_family) is not FreeStart and model.start_family.parameters():
        sections.append(parameter_table("The start", model, "start", errors, top))
    if isinstance(model.transition_family, TransitionRates):
        sections += _rates(model, model.transition_family, errors)
    elif isinstance(model.transition_family, SemiMarkov):
        sections += _durations(model, model.transition_family, errors, top)
    else:
        sections.append(_transitions(model, errors.get("transitions")))
        if type(model.transition_family) is not TransitionMatrix:
            sections.append(
                parameter_table("Leaving each state", model, "transitions", errors, top)
            )
    return sections


def _stay(stay: float, error: float, longest: float) -> str:
    if stay >= longest:
        return "for ever"
    return estimate_text(stay, error) if error > 0 else number_text(stay)


def _start_texts(model: ModelDefinition, errors: Errors) -> list[str]:
    """The floor that `fit` puts under a start is no estimate, so its digits are not shown."""
    known = errors["start"].ravel() if "start" in errors else np.full(len(model.start), np.nan)
    texts = probability_texts(model.start, known)
    on_floor = (model.start > 0) & (model.start <= START_FLOOR / len(texts)) & ~(known > 0)
    return [f"<{START_FLOOR}" if low else text for text, low in zip(texts, on_floor, strict=True)]


def _states(model: ModelDefinition, errors: Errors) -> Section:
    start = _start_texts(model, errors)
    family = model.transition_family
    longest = FOR_EVER * (family.typical_row()[0, -1] if family.is_timed else 1)
    known = errors.get("stays", np.full(len(start), np.nan))
    stays = [_stay(*each, longest) for each in zip(model.expected_stay(), known, strict=True)]
    shares = probability_texts(model.stationary(), errors.get("shares"))
    rows = zip(model.states, start, shares, stays, strict=True)
    heading = "stationary start" if isinstance(model.start_family, StationaryStart) else "start"
    return Section("", [["state", heading, "long-run share", "mean stay"], *rows])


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
        rows.append([title, *(estimate_text(v, error) if free else "" for v, error, free in each)])
    baseline = model.states[int((model.start > 0).argmax())]
    return Section(f"The start, against state {baseline}", rows)


def _transitions(model: ModelDefinition, errors: Floats | None) -> Section:
    states = list(map(str, model.states))
    family = model.transition_family
    table = family.jumps if isinstance(family, SemiMarkov) else family.table()
    title = "Jumps at the end of a stay" if isinstance(family, SemiMarkov) else "Transitions"
    targets = [*states, "(end)"][: table.shape[1]]
    if len(states) <= WIDEST_MATRIX:
        cells = (
            probability_texts(row, None if errors is None else errors[i])
            for i, row in enumerate(table)
        )
        rows = [[name, *own] for name, own in zip(states, cells, strict=True)]
        where = ", at the covariates' means" * bool(model.covariate_columns)
        return Section(f"{title}, from row to column{where}", [["", *targets], *rows])
    lines = [f"The likeliest {title.lower()}"]
    for name, row in zip(states, table, strict=True):
        order = np.argsort(-row, kind="stable")[:_ARCS_LISTED]
        lines.append(wrapped(name, listed(targets, row, order[row[order] > 0])))
    return Section("\n".join(lines))


def _rates(model: ModelDefinition, family: TransitionRates, errors: Errors) -> list[Section]:
    """A table of the arcs' rates, and one of the hazard ratios if there are covariates."""
    unit = f"in a unit of {model.design.columns[-1]}" if family.unit is None else f"a {family.unit}"
    where = ", at the covariates' means" * bool(family.typical)
    known = errors.get("transitions.rates", np.full(family.rates.shape, np.nan))
    rows = [["from", "to", "rate"]]
    for source, target in np.argwhere(family.rates > 0):
        name = f"{model.states[target]}{' (exact)' * (target in family.exact)}"
        rate = estimate_text(family.rates[source, target], known[source, target])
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
            rows.append([*arc, estimate_text(slope, error), f"{np.exp(slope):.4g}", interval])
        sections.append(Section("Hazard ratios, for one more of each covariate", rows))
    return sections


def _durations(
    model: ModelDefinition, family: SemiMarkov, errors: Errors, top: int
) -> list[Section]:
    """The jumps, and a table of each stay's spread and parameters."""
    columns = [
        ("shortest", [str(stay.shortest) for stay in family.stays]),
        ("mean", list(map(number_text, family.mean_stays()))),
        ("standard deviation", list(map(number_text, family.stay_deviations()))),
    ]
    rows = [[title, *np.where(family.never_left, "", own).tolist()] for title, own in columns]
    rows += parameter_rows(model, "transitions", errors, min(top, _STAYS_LISTED))
    stays = state_table("Stays, in steps", model, (row for row in rows if "jumps" not in row[0]))
    return [_transitions(model, errors.get("transitions.jumps")), stays]


def graph_tables(model: ModelDefinition, errors: Errors, top: int) -> list[Section]:
    """The `top` states of a model that lists its arcs, and the likeliest arcs from each."""
    arcs = model.arcs
    assert arcs is not None
    rows = model.emissions.observation_space.states
    names = [*map(str, model.states), "(end)"]
    shown = min(top, arcs.states)
    headings = ["state", "start", "mean stay", "emits as"]
    start = _start_texts(model, errors)[:shown]
    stays = [_stay(stay, np.nan, FOR_EVER) for stay in model.expected_stay()[:shown]]
    emits = arcs.emits[:shown].tolist()
    columns = [
        names[:shown],
        start,
        stays,
        ["silent" if row < 0 else names[emits.index(row)] for row in emits],
    ]
    if arcs.states <= _MOST_WITH_SHARES:
        headings.insert(2, "long-run share")
        columns.insert(2, probability_texts(model.stationary()[:shown], None))

    table = model.transition_family.table()[0]
    known = errors.get("transitions", np.full(table.shape, np.nan)).ravel()
    lines = ["The likeliest transitions"]
    for state in range(shown):
        own = np.flatnonzero(arcs.sources == state)
        own = own[np.argsort(-table[own], kind="stable")[:_ARCS_LISTED]]
        cells = zip(arcs.targets[own], probability_texts(table[own], known[own]), strict=True)
        text = "  ".join(f"{names[target]} {cell}".replace(" ", "\0") for target, cell in cells)
        lines.append(wrapped(names[state], text))
    sizes = (
        f"Arcs: {arcs.count:,}; silent states: {arcs.silent.sum():,}; rows of emissions: {rows:,}."
    )
    if shown < arcs.states:
        sizes += f" The first {shown:,} states are shown."
    return [
        Section(sizes, [headings, *map(list, zip(*columns, strict=True))]),
        Section("\n".join(lines)),
    ]
