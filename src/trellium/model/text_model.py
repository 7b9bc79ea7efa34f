"""A model of symbols to and from the rows of a .trans and an .emit file."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints, log, offsets_of
from trellium.data.table import as_table
from trellium.emissions import Categorical, Emissions
from trellium.errors import (
    MAX_STATES,
    MAX_TABLE_CELLS,
    MAX_TEXT_ROWS,
    ExcerptError,
    FileError,
    TrelliumError,
    check_limit,
)
from trellium.families.checks import rounding_allowed
from trellium.files import PathLike, write_text
from trellium.inference.arguments import Matrix
from trellium.inference.lattice import lattice_of_arrays
from trellium.inference.trellis import Trellis, explain
from trellium.model import pair
from trellium.model.pair import START, PairRows
from trellium.transitions import TransitionArcs, Transitions
from trellium.vocabulary import Name, Vocabulary, composed

_EXACT = 1e-9  # a row this close to 1 is taken as it stands


def _numbered(names: list[str], ids: dict[str, int]) -> Ints:
    """Give new names the next ids, in order of appearance."""
    typed = {name: ids.setdefault(composed(name), len(ids)) for name in dict.fromkeys(names)}
    return np.fromiter(map(typed.__getitem__, names), np.int64, len(names))


def _probabilities(
    rows: PairRows,
    sources: Ints,
    targets: Ints,
    names: list[str],
    width: int,
    rng: np.random.Generator,
    partial: bool,
) -> Floats:
    """Each row's probability. Those of a source sum to 1, and blanks share the rest at random."""
    cells = sources * width + targets
    order = cells.argsort(kind="stable")
    again = order[1:][np.diff(cells[order]) == 0]
    if len(again):
        row = int(again.min())
        first = rows.lines[int((cells == cells[row]).argmax())]
        arc = f"{rows.sources[row]} {rows.targets[row]}"
        raise rows.error(row, f"the probability of {arc!r} is given twice, first on line {first}")

    values = rows.probabilities()
    free = np.isnan(values)
    totals = np.bincount(sources[~free], values[~free], len(names))
    draws = rng.standard_exponential(np.count_nonzero(free))
    drawn = np.bincount(sources[free], draws, len(names))
    values[free] = draws / drawn[sources[free]] * (1 - totals[sources[free]]).clip(0)

    sums = np.bincount(sources, values, len(names))
    inexact = (sums - 1 if partial else abs(sums - 1)) > _EXACT
    bounds = offsets_of(np.bincount(sources, minlength=len(names)))
    for source in np.flatnonzero(inexact):
        own = sorted(row for row in order[bounds[source] : bounds[source + 1]] if not free[row])
        if not own:
            cause = f"there are no rows for the state {names[source]!r}"
            raise ExcerptError(rows.file, None, cause)
        if abs(sums[source] - 1) > rounding_allowed(rows.numbers[row] for row in own):
            cause = f"the probabilities for {names[source]!r} sum to {sums[source]:.9g}, not 1"
            kind = ExcerptError if sums[source] < 1 else FileError
            raise kind(*rows.error(own[0], cause).args)
    return np.asarray(values / np.where(inexact, sums, 1.0)[sources])


def _emitters(marked: PairRows, emits: PairRows, states: dict[str, int]) -> tuple[Ints, Ints]:
    """The states that have rows of their own, and each state's place among those, or -1."""
    emit_rows = np.zeros(len(states), np.int64)
    own = _numbered(marked.sources, states)
    is_plain = np.bincount(own, minlength=len(states)) == 0
    is_plain[0] = False
    emit_rows[is_plain] = np.arange(np.count_nonzero(is_plain))
    seen = set(map(composed, emits.sources)) | {START} if len(own) else set()
    for row, state in enumerate(own.tolist()):
        if (name := composed(marked.sources[row])) in seen:
            raise marked.error(row, f"{name!r} is {marked.numbers[row]}, and can have no other row")
        seen.add(name)
        twin = states.get(composed(marked.targets[row]), 0)
        if marked.numbers[row] == pair.TIED and not is_plain[twin]:
            raise marked.error(row, f"{marked.targets[row]!r} has no emissions of its own to share")
        emit_rows[state] = emit_rows[twin] if marked.numbers[row] == pair.TIED else -1
    return np.flatnonzero(is_plain), emit_rows


class Tables(NamedTuple):
    start: Floats
    transitions: Matrix
    end: Floats | None
    emissions: Floats
    states: list[str]
    symbols: list[str]
    some_random: bool  # whether the files left out any probabilities
    emits: list[int | None] | None


def read_pair(path: PathLike, encoding: str, seed: int | None, partial: bool = False) -> Tables:
    """Read and check both files.

    path: the base name of the two files, or the name of one.
    encoding: theirs.
    seed: for the probabilities that they leave out.
    partial: take rows that sum to under 1 as they stand.
    """
    transitions, emits = (pair.read_rows(half, encoding) for half in pair.find_pair(path))
    sparse_marks = transitions.taken(pair.SPARSE)
    marked = emits.taken(pair.SILENT, pair.TIED)
    if not {*sparse_marks.sources, *sparse_marks.targets} <= {START}:
        raise sparse_marks.error(0, f"the row for a sparse matrix is {START} {START} {pair.SPARSE}")
    for half in (transitions, emits):
        if not half.lines:
            raise FileError(half.file, None, "the file has no probabilities")
    states = {START: 0}
    symbols = dict[str, int]()
    sources = _numbered(transitions.sources, states)
    targets = _numbered(transitions.targets, states)
    emitters = _numbered(emits.sources, states)
    outputs = _numbered(emits.targets, symbols)
    _numbered(marked.sources, states)
    owners, emit_rows = _emitters(marked, emits, states)
    try:
        if not sparse_marks.lines:
            things = f"states, without the row '{START} {START} {pair.SPARSE}',"
            check_limit(len(states) - 1, MAX_STATES, things)
        check_limit(len(owners) * len(symbols), MAX_TABLE_CELLS, "emission probabilities")
    except TrelliumError as error:
        raise FileError(str(path), None, str(error)) from None
    if not emitters.all():
        raise emits.error(int(emitters.argmin()), f"nothing is emitted from the start, {START!r}")
    if not (sources + targets).all():
        raise transitions.error(
            int((sources + targets).argmin()), "the start cannot lead to the end"
        )

    rng = np.random.default_rng(seed)
    names = list(states)
    size = len(names)
    steps = _probabilities(transitions, sources, targets, names, size, rng, partial)
    table = np.zeros((len(owners), len(symbols)))
    cells = emit_rows[emitters], outputs
    emitting = [names[state] for state in owners]
    table[cells] = _probabilities(emits, *cells, emitting, len(symbols), rng, partial)
    start = np.bincount(targets, steps * (sources == 0), size)[1:].astype(np.float64)
    end = np.bincount(sources, steps * (targets == 0), size)[1:].astype(np.float64)
    if sparse_marks.lines:
        from scipy import sparse

        chain = sparse.csr_array((steps, (sources, targets)), (size, size))
    else:
        chain = np.zeros((size, size))
        chain[sources, targets] = steps
    rows = [None if row < 0 else row for row in emit_rows[1:].tolist()] if marked.lines else None
    some_random = "" in transitions.numbers or "" in emits.numbers
    ends = end if end.any() else None
    return Tables(start, chain[1:, 1:], ends, table, names[1:], list(symbols), some_random, rows)


def explain_excerpt(tables: Tables, words: list[str]) -> Trellis:
    """The trellis under tables whose rows need not sum to 1, as a textbook prints them."""
    symbols = Vocabulary(tables.symbols, len(tables.symbols), "symbol")
    if len(words) == 1 and symbols.is_letters:
        words = list(composed(words[0]))
    scores = log(tables.emissions.T[as_table([words]).symbol_ids(symbols, None).values])
    if tables.emits is not None:
        raise TrelliumError("an excerpt cannot have silent or tied states")
    lattice, shift = lattice_of_arrays(tables.start, tables.transitions, scores, None, tables.end)
    trellis = explain(lattice, words, tables.states)
    totals = trellis.path_score + shift, trellis.log_likelihood + shift
    return replace(trellis, path_score=totals[0], log_likelihood=totals[1])


def write_pair(
    path: PathLike,
    start: Floats,
    transitions: Transitions,
    emissions: Emissions,
    states: tuple[Name, ...],
) -> None:
    """Write the .trans and the .emit file. Neither changes on failure."""
    if not isinstance(emissions, Categorical):
        raise TrelliumError(f"an .emit file cannot hold {type(emissions).__name__} emissions")
    names, symbols = ([composed(str(n)) for n in some] for some in (states, emissions.symbols))
    pair.check_names(names, "state")
    pair.check_names(symbols, "symbol")
    table = transitions.table()
    if isinstance(transitions, TransitionArcs):
        sources, targets, emits = transitions.arcs.arrays().values()
        steps = table[0]
    else:
        sources, targets = table.nonzero()
        emits = np.arange(len(names))
        steps = table[sources, targets]
    arcs = len(steps) + np.count_nonzero(start)
    check_limit(int(max(arcs, np.count_nonzero(emissions.table))), MAX_TEXT_ROWS, "rows of text")
    trans_path, emit_path = pair.names_of_pair(path)
    with write_text(trans_path) as trans:
        if isinstance(transitions, TransitionArcs) and not transitions.dense:
            trans.write(f"{START} {START} {pair.SPARSE}\n")
        pair.write_rows(trans, START, zip(names, start.tolist(), strict=True))
        order = sources.argsort(kind="stable")
        ends = np.array([*names, START], object)[targets[order]]
        cells = zip(ends.tolist(), steps[order].tolist(), strict=True)
        for name, count in zip(names, np.bincount(sources).tolist(), strict=True):
            pair.write_rows(trans, name, islice(cells, count))
        trans.flush()  # a full disk must show itself before the other file is replaced
        with write_text(emit_path) as emit:
            owners: dict[int, str] = {}
            for name, row in zip(names, emits.tolist(), strict=True):
                if row < 0:
                    emit.write(f"{name} - {pair.SILENT}\n")
                elif (owner := owners.setdefault(row, name)) != name:
                    emit.write(f"{name} {owner} {pair.TIED}\n")
                else:
                    chances = emissions.table[row].tolist()
                    pair.write_rows(emit, name, zip(symbols, chances, strict=True))
