"""How the data shows a row's state: as its symbol or, for a death, by a label or a code."""

import numpy as np

from trellium.arrays import Bools, Floats, owners_of
from trellium.data.batch import error_at
from trellium.errors import TrelliumError, option
from trellium.learning.blank_chain import allowed_arcs
from trellium.learning.new_columns import NewColumns
from trellium.learning.shards import Tables, renumbered
from trellium.learning.structure import Structure, state_numbers
from trellium.vocabulary import Vocabulary

_BY_CHANCE = 1e-4  # that any value would come so often, and only in last rows


def find_markers(
    tables: Tables, states: Vocabulary, columns: NewColumns, structure: Structure
) -> dict[int, float | None]:
    """The code of each exact state that the data shows, or None if only labels show it.

    An exact state that nothing shows is left out: it is hidden, and emits as any other does.
    """
    exact = state_numbers(structure.exact, states, "exact")
    markers: dict[int, float | None] = {}
    unsettled = []
    for state, code in zip(exact, structure.exact.values(), strict=True):
        if code is not None:
            markers[state] = _as_number(code, columns)
            continue
        values = _labelled_values(tables, states, columns, state)
        codes = np.unique(values[~np.isnan(values)])
        if not len(values):
            unsettled.append(state)
        elif not len(codes):
            markers[state] = None
        elif len(codes) == 1:
            markers[state] = float(codes[0]) if _is_last_only(tables, columns, codes)[0] else None
    codes = _codes(tables, columns, markers) if unsettled else np.empty(0)
    if len(codes) and (len(codes), len(unsettled)) != (1, 1):
        symbols = columns.symbols.get(0)
        names = [symbols.names[int(code)] if symbols else float(code) for code in codes]
        example = option("exact", {states.names[unsettled[0]]: names[0]})
        cause = f"{', '.join(map(str, names))} can only end a sequence"
        raise TrelliumError(f"{cause}; say which exact state each stands for, as in {example}")
    if unsettled and not len(codes) and not markers and _ends_in_blanks(tables, columns):
        name = states.names[unsettled[0]]
        advice = f"label them, or give them a code, as in {option('exact', {name: 999})}"
        cause = f"blank rows only ever end sequences, and may be in the exact state {name!r}"
        raise TrelliumError(f"{cause}: {advice}. If they are just missing, leave them out")
    return markers | dict(zip(unsettled, codes.tolist(), strict=False))


def _as_number(code: object, columns: NewColumns) -> float:
    if symbols := columns.symbols.get(0):
        return float(symbols.as_written.id(code))
    try:
        return float(code)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        cause = "a code is looked for in the first observed column, which holds numbers"
        raise TrelliumError(f"exact: {code!r} is no number; {cause}") from None


def _labelled_values(tables: Tables, states: Vocabulary, columns: NewColumns, state: int) -> Floats:
    """The values of the first column, in the rows that are labelled with this `state` alone."""
    found = [np.empty(0)]
    for table in tables:
        if (known := table.label_rows(table.offsets, states)) is not None:
            rows, allowed = known
            is_certain = allowed[:, state] & (allowed.sum(axis=1) == 1)
            found.append(columns.terms_in(table)[is_certain[rows], 0])
    return np.concatenate(found)


def _is_last_only(tables: Tables, columns: NewColumns, codes: Floats) -> Bools:
    """For each of the `codes`, whether no other value ever follows it in a sequence."""
    is_last = np.ones(len(codes), np.bool_)
    for table in tables:
        values = columns.terms_in(table)[:, 0]
        is_followed = values != np.roll(values, -1)
        is_followed[table.offsets[1:] - 1] = False
        is_last &= ~np.isin(codes, values[is_followed])
    return is_last


def _codes(tables: Tables, columns: NewColumns, markers: dict[int, float | None]) -> Floats:
    """The values that only ever end sequences, and far too often for that to be chance."""
    lasts = [columns.terms_in(t)[t.offsets[1:][np.diff(t.offsets) > 0] - 1, 0] for t in tables]
    ends = np.concatenate(lasts)
    values, counts = np.unique(ends[~np.isnan(ends)], return_counts=True)
    share = len(ends) / sum(table.offsets[-1] for table in tables)
    is_code = (share**counts * len(values) < _BY_CHANCE) & _is_last_only(tables, columns, values)
    taken = [code for code in markers.values() if code is not None]
    return np.asarray(values[is_code & ~np.isin(values, taken)])


def _ends_in_blanks(tables: Tables, columns: NewColumns) -> bool:
    """Whether rows without observations only ever end sequences, and too often for chance."""
    blanks = 0
    for table in tables:
        is_blank = np.isnan(columns.terms_in(table)[:, : len(columns.observed) or 1]).all(axis=1)
        if not np.isin(np.flatnonzero(is_blank) + 1, table.offsets).all():
            return False
        blanks += int(is_blank.sum())
    share = sum(map(len, tables)) / sum(table.offsets[-1] for table in tables)
    return bool(share**blanks < _BY_CHANCE)


def check_changes(
    tables: Tables, states: Vocabulary, columns: NewColumns, structure: Structure
) -> None:
    """Name any change between states seen in continuous time that no rates could explain."""
    arcs = allowed_arcs(states, structure) | np.eye(len(states), dtype=np.bool_)
    leads = np.linalg.matrix_power(arcs, len(states))
    numbers = np.array(state_numbers(columns.symbols[0].names, states, "the data"))
    exact = state_numbers(structure.exact, states, "exact")
    done = 0
    for table in tables:
        terms = columns.terms_in(table)
        rows = np.flatnonzero(~np.isnan(terms[:, 0]))
        if table.weights is not None:
            rows = rows[table.weights[owners_of(rows, table.offsets)] > 0]
        seen = numbers[terms[rows, 0].astype(np.int64)]
        old = seen[:-1]
        new = seen[1:]
        is_sudden = (np.diff(terms[rows, -1]) == 0) & (old != new) & ~np.isin(new, exact)
        goes_on = np.diff(owners_of(rows, table.offsets)) == 0
        is_impossible = goes_on & (is_sudden | ~leads[old, new])
        if is_impossible.any():
            step = is_impossible.argmax()
            change = f"from {states.names[old[step]]!r} to {states.names[new[step]]!r}"
            cause = f"no arcs lead {change}"
            if leads[old[step], new[step]]:
                cause = f"the state changes {change} in no time"
            advice = f"mend the row, or see {option('allowed')} and {option('misclassified')}"
            raise renumbered(error_at(table.offsets, rows[step + 1], f"{cause}; {advice}"), done)
        done += len(table)
