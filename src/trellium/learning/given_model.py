"""What the options of `fit` make of a model that is given in place of a number of states."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from trellium.arrays import Bools, Floats
from trellium.emissions import Categorical, Combined, Emissions
from trellium.errors import TrelliumError, option
from trellium.families.covariates import cells_of
from trellium.families.restrictions import Restrictions
from trellium.learning.blank_chain import blank_start, blank_transitions
from trellium.learning.blank_emissions import blank_emissions
from trellium.learning.blank_model import reports
from trellium.learning.markers import find_markers
from trellium.learning.new_columns import NewColumns, in_own_spelling
from trellium.learning.shards import Tables, with_time_from
from trellium.learning.structure import FamilyChoice, Structure, state_numbers
from trellium.model.hmm import HMM
from trellium.start import FreeStart, Start, StartLogit, StationaryStart
from trellium.transitions import TransitionLogit, TransitionMatrix, TransitionRates, Transitions

_OF_THE_CHAIN = {"allowed", "first_states", "times", "exact", "transitions_on", "start_on"}
_OF_THE_EMISSIONS = {"lags", "emissions_on", "shared", "exposure", "trials"}
_OF_THE_READING = {"columns", "seen", "misclassified"}
_STARTS = FreeStart, StartLogit, StationaryStart
_TRANSITIONS = TransitionMatrix, TransitionLogit, TransitionRates
_NEWLY_OPEN = 0.1  # the weight of an arc or a first state that the model did not have


def with_structure(
    model: HMM, tables: Tables, family: FamilyChoice | None, structure: Structure
) -> HMM:
    """With the chain that the `structure` asks for, and its own values as far as they carry over.

    Its emissions stay, so the `family` and their options can only say again what they are.
    """
    asked = set(structure.asked()) - {"durations", "min_duration"}
    if structure.times == model.times:
        asked.discard("times")
    if tuple(structure.columns) == _observed(model):
        asked.discard("columns")
    if not (asked or family):
        return model
    if asked & _OF_THE_CHAIN and not _is_plain(model):
        kinds = "an end, durations, a graph, or a start or transitions of your own"
        cause = f"{option(min(asked & _OF_THE_CHAIN))} cannot change a model with {kinds}"
        raise TrelliumError(f"{cause}; give the number of states in its place")
    if asked - _OF_THE_CHAIN - _OF_THE_EMISSIONS - _OF_THE_READING or not _is_plain(model):
        raise refusal(asked - _OF_THE_CHAIN - _OF_THE_READING or asked or ["family"])
    structure = in_own_spelling(structure, tables, [])
    structure = replace(
        structure,
        columns=structure.columns or list(_observed(model)),
        times=structure.times or model.times,
    )
    tables = with_time_from(tables, structure.times)
    if model.columns is None and model.width > model.emissions.observation_space.observed:
        names = _columns(model, tables, None, structure).names
        if names is not None and len(names) == model.width:
            model = model.replace(columns=names)
    if family or asked & _OF_THE_EMISSIONS:
        _check_emissions(model, tables, family, structure, asked)
    if structure.reports_states:
        _check_reports(model, structure)
    return _with_chain(model, tables, _completed(structure, model))


def check_model(model: object) -> None:
    """Refuse anything else, which is most often the `Fit` that holds the model."""
    if not isinstance(model, HMM):
        raise TrelliumError(f"give a model, such as a fit's .model, not a {type(model).__name__}")


def refusal(names: Iterable[str]) -> TrelliumError:
    """The error for options that a given model cannot take."""
    cause = f"a model has its family and its structure already, which {option(min(names))} "
    return TrelliumError(f"{cause}cannot change; give the number of states in its place")


def _is_plain(model: HMM) -> bool:
    has_known_chain = type(model.transition_family) in _TRANSITIONS and model.end is None
    return has_known_chain and type(model.start_family) in _STARTS and model.unfolded is None


def _observed(model: HMM) -> tuple[str, ...]:
    return (model.columns or ())[: model.emissions.observation_space.observed]


def _sources(model: HMM, terms: Iterable[int]) -> list[str]:
    """The columns that some `terms` come from, each once."""
    design = model.design
    return list(dict.fromkeys(design.columns[design.sources[term]] for term in terms))


def _emission_inputs(model: HMM) -> list[str]:
    space = model.emissions.observation_space
    return _sources(model, range(space.observed, space.columns))


def _columns(
    model: HMM, tables: Tables, family: FamilyChoice | None, structure: Structure
) -> NewColumns:
    emissions = model.emissions
    if family is None and isinstance(emissions, Combined):
        family = {name: type(own) for name, own in emissions.families.items()}
    symbols = (emissions.observation_space.symbols or {}).get(0)
    options: dict[str, object] = {"symbols": symbols and symbols.names}
    return NewColumns(tables, family or type(emissions), structure, options, model.levels)


def _form(emissions: Emissions) -> object:
    """What the options of `fit` settle of a family."""
    if isinstance(emissions, Combined):
        return emissions.covariates, {n: _form(own) for n, own in emissions.families.items()}
    space = emissions.observation_space
    trials = getattr(emissions, "trials", None)
    shared = tuple(getattr(emissions, "shared", ()))
    return type(emissions), space.lags, space.columns, shared, trials


def _check_emissions(
    model: HMM, tables: Tables, family: FamilyChoice | None, structure: Structure, asked: set[str]
) -> None:
    columns = _columns(model, tables, family, structure)
    blank = blank_emissions(len(model.states), columns, structure, {})
    inputs = list(dict.fromkeys(structure.emission_covariates + structure.exposures))
    if _form(blank) != _form(model.emissions) or inputs != _emission_inputs(model):
        raise refusal(asked & _OF_THE_EMISSIONS or ["family"])


def _check_reports(model: HMM, structure: Structure) -> None:
    """Its table must make no mistake that the `structure` rules out."""
    emissions = model.emissions
    possible = reports(model.state_names, structure).table > 0
    table = emissions.table if isinstance(emissions, Categorical) else np.empty(0)
    if table.shape != possible.shape or table[~possible].any():
        raise refusal(["seen" if structure.misclassified is None else "misclassified"])


def _completed(structure: Structure, model: HMM) -> Structure:
    """With the model's own chain wherever nothing else was asked for."""
    family = model.transition_family
    states = model.states
    exact = structure.exact or dict.fromkeys(states[i] for i in getattr(family, "exact", ()))
    is_exact = np.isin(range(len(states)), state_numbers(exact, model.state_names, "exact"))
    arcs = _arcs(family) | model.estimated_zeros.get("transitions.probabilities", False)
    arcs[is_exact] = False
    sources = [model.design.columns[model.design.sources[t]] for t in model.covariate_columns]
    acting = {name: _acting(family)[:, :, term] & arcs for term, name in enumerate(sources)}
    is_stationary = isinstance(model.start_family, StationaryStart)
    is_stationary &= not (structure.first_states or structure.start_on)
    is_first = (model.start > 0) | model.estimated_zeros.get("start.probabilities", False)
    firsts = [states[state] for state in np.flatnonzero(is_first & ~is_exact)]
    return replace(
        structure,
        exact=exact,
        allowed=arcs if structure.allowed is None else structure.allowed,
        transitions_on=structure.transitions_on
        or {name: None if _is_everywhere(own, arcs) else own for name, own in acting.items()},
        stationary=is_stationary,
        first_states=structure.first_states or ([] if is_stationary else firsts),
        start_on=structure.start_on or _sources(model, model.start_columns),
        emissions_on=_emission_inputs(model),  # here only to keep their place among the columns
        exposure=None,
        trials=None,
    )


def _is_everywhere(acting: Bools, arcs: Bools) -> bool:
    return bool((acting | ~arcs | np.eye(len(arcs), dtype=np.bool_)).all())


def _arcs(family: Any) -> Bools:
    """K x K: the arcs that exist in a family of one of the `_TRANSITIONS`."""
    if isinstance(family, TransitionRates):
        return np.asarray(family.rates > 0) | np.eye(len(family.rates), dtype=np.bool_)
    if isinstance(family, TransitionLogit):
        return ~cells_of(family.closed, family.logits.shape, "closed")
    return np.asarray(family.matrix() > 0)


def _acting(family: Any) -> Bools:
    """K x K x C: the slopes that are learned."""
    leaving = _arcs(family) & ~np.eye(len(family.slopes), dtype=np.bool_)
    return ~cells_of(family.unaffected, family.slopes.shape, "unaffected") & leaving[:, :, None]


def _with_chain(model: HMM, tables: Tables, structure: Structure) -> HMM:
    states = model.state_names
    columns = _columns(model, tables, None, structure)
    transitions = blank_transitions(states, columns, structure, tables)
    markers = dict(model.markers)
    # A table of symbols says by itself what each state looks like.
    has_table = model.emissions.observation_space.vocabulary is not None
    numbers = state_numbers(structure.exact, states, "exact")
    unmarked = {
        name: code
        for state, (name, code) in zip(numbers, structure.exact.items(), strict=True)
        if code is not None or not (has_table or state in markers)
    }
    markers |= find_markers(tables, states, columns, replace(structure, exact=unmarked))
    return model.replace(
        start=_start(model, blank_start(states, columns, structure), columns),
        transitions=_transitions(model, transitions, columns),
        columns=columns.names,
        levels=columns.levels,
        markers=markers,
        first_seen=model.first_seen or structure.seen == "first",
    )


def _has_same_terms(model: HMM, own: Iterable[int], columns: NewColumns, blank: Any) -> bool:
    new = [columns.design.terms[term] for term in getattr(blank, "covariates", None) or ()]
    return new == [model.design.terms[term] for term in own]


def _weights(own: Floats, is_open: Bools) -> Floats:
    weights = np.where(own > 0, own, _NEWLY_OPEN) * is_open
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _start(model: HMM, blank: Start, columns: NewColumns) -> Start:
    own = model.start_family
    if isinstance(blank, StationaryStart):
        return own
    weights = _weights(model.start, blank.distribution(model.transitions) > 0)
    if not isinstance(blank, StartLogit):
        return FreeStart(weights)
    is_same = isinstance(own, StartLogit) and own.closed == blank.closed
    if is_same and _has_same_terms(model, model.start_columns, columns, blank):
        return own.replace(covariates=blank.covariates)
    return blank.seeded(weights, Restrictions())


def _transitions(model: HMM, blank: Transitions, columns: NewColumns) -> Transitions:
    """The slopes begin again at 0, unless the same covariates act on the same arcs."""
    own = model.transition_family
    arcs = _arcs(blank)
    changes: dict[str, object] = {}
    is_same = type(own) is type(blank) and np.array_equal(_arcs(own), arcs)
    is_same = is_same and _has_same_terms(model, model.covariate_columns, columns, blank)
    if is_same and own.typical and np.array_equal(_acting(own), _acting(blank)):
        changes = {name: getattr(own, name) for name in ("slopes", "typical")}
    if isinstance(own, TransitionRates) and isinstance(blank, TransitionRates):
        rates = np.where(own.rates > 0, own.rates, blank.rates) * (blank.rates > 0)
        return blank.replace(rates=rates, **changes)
    if isinstance(own, TransitionLogit) and changes:
        return blank.replace(logits=own.logits, **changes)
    weights = _weights(model.transitions, arcs)
    if isinstance(blank, TransitionMatrix):
        return TransitionMatrix(weights)
    return blank.seeded(weights, Restrictions())
