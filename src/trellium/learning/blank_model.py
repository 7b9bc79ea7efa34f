"""From what a user asks of a model to one of the right shape, whose numbers mean nothing yet."""

from collections.abc import Iterable, Mapping

import numpy as np

from trellium.emissions import Categorical, Emissions
from trellium.errors import MAX_STATES, TrelliumError, check_count, check_limit
from trellium.learning.blank_chain import blank_start, blank_transitions
from trellium.learning.blank_emissions import blank_emissions
from trellium.learning.markers import check_changes, find_markers
from trellium.learning.new_columns import NewColumns, in_own_spelling
from trellium.learning.shards import Tables, with_time_from
from trellium.learning.structure import FamilyChoice, Structure, arcs_among, listed, state_numbers
from trellium.model.hmm import HMM
from trellium.vocabulary import Name, Vocabulary, folded

_MISTAKES = 0.1  # the share of a state's reports that are wrong, to begin with


def blank_model(
    tables: Tables,
    states: int | Iterable[Name],
    family: FamilyChoice,
    structure: Structure,
    options: Mapping[str, object],
) -> HMM:
    """A model in which all that is allowed is equally likely. `options` are the family's."""
    names = list(states) if isinstance(states, Iterable) and not isinstance(states, str) else None
    size = len(names) if names is not None else states
    check_count(size, "the number of states")
    assert not isinstance(size, Iterable)
    check_limit(size, MAX_STATES, "states")
    options = dict(options)
    each = listed(family) if isinstance(family, Mapping) else []
    if each and set(map(folded, structure.columns or each)) != set(map(folded, each)):
        raise TrelliumError("the families name the columns already")
    structure = in_own_spelling(structure, tables, each)
    tables = with_time_from(tables, structure.times)
    columns = NewColumns(tables, family, structure, options)
    if structure.reports_states:
        names = _reported_states(tables, columns, structure, names, size)
    vocabulary = Vocabulary(names, size, "state")
    start = blank_start(vocabulary, columns, structure)
    transitions = blank_transitions(vocabulary, columns, structure, tables)
    markers = {}
    emissions: Emissions
    if structure.reports_states:
        emissions = reports(vocabulary, structure)
        if structure.times and structure.seen and structure.seen != "first":
            check_changes(tables, vocabulary, columns, structure)
    else:
        markers = find_markers(tables, vocabulary, columns, structure)
        if codes := [code for code in markers.values() if code is not None]:
            columns.leave_out(codes)
        emissions = _emissions(size, columns, structure, options)
    return HMM(
        start,
        transitions,
        emissions,
        vocabulary,
        columns=columns.names,
        levels=columns.levels,
        markers=markers,
        first_seen=structure.seen == "first",
    )


def _emissions(
    size: int, columns: NewColumns, structure: Structure, options: dict[str, object]
) -> Emissions:
    try:
        return blank_emissions(size, columns, structure, options)
    except TypeError as error:
        if "unexpected keyword" not in str(error):
            raise
        raise TrelliumError(f"this family has no option {str(error).split()[-1]}") from None


def _reported_states(
    tables: Tables, columns: NewColumns, structure: Structure, names: list[Name] | None, size: int
) -> list[Name]:
    """The states' names, which are those of the symbols."""
    if columns.combined or not columns.symbols or structure.lags or structure.emissions_on:
        cause = "states that are seen or misclassified are one column of symbols"
        raise TrelliumError(f"{cause}, without lags or covariates on the emissions")
    symbols = columns.symbols[0].names
    if names is None and len(symbols) != size:
        found = ", ".join(map(str, symbols[:20]))
        cause = f"the data names {len(symbols)} states ({found}), and not {size}"
        raise TrelliumError(f"{cause}; give the states' names if some never occur")
    if names is not None:
        state_numbers(symbols, Vocabulary(names, size, "state"), "the data")  # refuses any others
        return names
    if columns.observed:
        return tables[0].in_own_order(columns.observed[0], list(symbols))
    return list(symbols)


def reports(states: Vocabulary, structure: Structure) -> Categorical:
    """Each state is reported as itself or, less often, as those that it may be mistaken for."""
    right = np.eye(len(states), dtype=np.bool_)
    wrong = np.zeros_like(right)
    exact = state_numbers(structure.exact, states, "exact")
    if structure.misclassified is not None:
        wrong = arcs_among(structure.misclassified, states, "misclassified") & ~right
    elif structure.seen == "first":
        wrong = ~right
        wrong[exact] = False
        wrong[:, exact] = False
    counts = wrong.sum(axis=1, keepdims=True)
    table = wrong * _MISTAKES / counts.clip(1) + right * (1 - _MISTAKES * (counts > 0))
    return Categorical(table, states.names)
