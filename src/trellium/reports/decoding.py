"""What `trellium decode` writes: tables whose first row is a header, .obs files and BED."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import IO

import numpy as np

from trellium.arrays import Array, Ints, owners_of, slices
from trellium.data.batch import Batch, Dataset, NamedBatch, error_at, objects, run_bounds
from trellium.data.obs import format_long_line, format_obs
from trellium.errors import TrelliumError, option
from trellium.model.hmm import HMM

Row = Sequence[object]

_STRETCH = 1 << 16  # positions turned into text at a time


def write_obs(stream: IO[str], block: Dataset, paths: NamedBatch, missing: str | None) -> None:
    assert block.vocabulary is not None
    symbols = objects([*block.vocabulary.names, missing])
    lines: list[tuple[Array, Array]]
    lines = [(objects(paths.vocabulary.names), paths.values), (symbols, block.values)]
    bounds = list(pairwise(block.offsets.tolist()))
    if block.lengths.max() <= _STRETCH:
        states, outputs = (names[ids].tolist() for names, ids in lines)
        stream.write("".join(format_obs(states[a:b], outputs[a:b]) for a, b in bounds))
        return
    for begin, end in bounds:
        for names, ids in lines:
            stretches = (names[ids[span]].tolist() for span in slices(begin, end, _STRETCH))
            for text in format_long_line(stretches):
                stream.write(text)


class DecodedTables:
    """Tables about a `block` of a file, whose sequences have these `names`.

    In all of them a row of CSV data is known by its line, and a symbol of other data by its
    position, from 1. The columns that the block has kept come after that number. Rows come as
    in the file, and segments and whole paths in the order of time.
    """

    def __init__(self, block: Dataset, names: Sequence[object]) -> None:
        self._block = block
        self._names = objects(names)
        lines = block.origin.lines
        self._lines = np.asarray(lines.lines) if block.columns and lines else None
        self._kept = block.kept or {}
        self._headings = ["position" if self._lines is None else "line", *self._kept]

    def _locate(self, rows: Ints) -> list[Array]:
        """The sequence of each of these rows, its number and its kept cells."""
        offsets = self._block.offsets
        owners = owners_of(rows, offsets)
        numbers = rows - offsets[owners] + 1 if self._lines is None else self._lines[rows]
        return [self._names[owners], numbers, *(cells[rows] for cells in self._kept.values())]

    def _by_position(
        self, headings: Sequence[object], cells: Callable[[Ints], Sequence[Array]]
    ) -> Iterator[Row]:
        yield "sequence", *self._headings, *headings
        moved = self._block.origin.source_rows
        as_in_file = None if moved is None else moved.argsort()
        for span in slices(0, len(self._block.values), _STRETCH):
            rows = np.arange(span.start, span.stop) if as_in_file is None else as_in_file[span]
            yield from _rows(*self._locate(rows), *cells(rows))

    def states(self, paths: NamedBatch) -> Iterator[Row]:
        name = paths.vocabulary.name_array
        return self._by_position(["state"], lambda rows: [name(paths.values[rows])])

    def probabilities(self, table: Batch) -> Iterator[Row]:
        return self._by_position(table.headings or (), lambda rows: list(table.values[rows].T))

    def segments(self, paths: NamedBatch) -> Iterator[Row]:
        ends = [f"{end}_{heading}" for heading in self._headings for end in ("first", "last")]
        yield "sequence", *ends, "length", "state"
        bounds = run_bounds(paths.values, paths.offsets)
        for span in slices(0, len(bounds) - 1, _STRETCH):
            first = bounds[span]
            after = bounds[1:][span]
            names, *firsts = self._locate(first)
            _, *lasts = self._locate(after - 1)
            pairs = [column for pair in zip(firsts, lasts, strict=True) for column in pair]
            states = paths.vocabulary.name_array(paths.values[first])
            yield from _rows(names, *pairs, after - first, states)

    def ranked(self, model: HMM, count: int) -> Iterator[Row]:
        ranked = model.best_paths(self._block, count, self._block.labels)
        yield "sequence", "rank", "log_probability", "states"
        for name, paths in zip(self._names, ranked, strict=True):
            for rank, (path, score) in enumerate(zip(paths, paths.scores.tolist(), strict=True), 1):
                yield name, rank, score, " ".join(path)

    def drawn(self, model: HMM, count: int, rng: np.random.Generator) -> Iterator[Row]:
        drawn = model.sample_paths(self._block, count, self._block.labels, seed=rng)
        yield "sequence", "draw", "states"
        for name, draws in zip(self._names, drawn, strict=True):
            yield from ((name, number, " ".join(path)) for number, path in enumerate(draws, 1))


def _rows(*columns: Array) -> Iterator[Row]:
    return zip(*(column.tolist() for column in columns), strict=True)


class BedWriter:
    """Writes BED or bedGraph: a line for each run of one value, counted from 0, without its end.

    stream: where to.
    texts: what the fourth field says for each value: a state's name, or a probability.
    bin_size: how many bases each row covers, if they are bins.
    """

    def __init__(self, stream: IO[str], texts: Iterable[str], bin_size: int | None) -> None:
        self._stream = stream
        self._texts = np.array(list(map(_field, texts)), object)
        self._bin_size = bin_size
        self._seen: set[str] = set()

    def write(self, block: Dataset, names: Sequence[object], values: Ints) -> None:
        """Add the sequences of a `block`, with their `names` and a value for each row."""
        offsets = block.offsets
        intervals = self._intervals(block)
        fields = np.array(list(map(self._new_name, names)), object)
        bounds = run_bounds(values, offsets)
        for span in slices(0, len(bounds) - 1, _STRETCH):
            first = bounds[span]
            last = bounds[1:][span] - 1
            owners = owners_of(first, offsets)
            if intervals is None:
                starts = (first - offsets[owners]) * (self._bin_size or 1)
                ends = (last + 1 - offsets[owners]) * (self._bin_size or 1)
            else:
                starts = intervals[first, 0]
                ends = intervals[last, 1]
            lines = _rows(fields[owners], starts, ends, self._texts[values[first]])
            self._stream.write("".join([f"{a}\t{b}\t{c}\t{d}\n" for a, b, c, d in lines]))

    def _intervals(self, block: Dataset) -> Ints | None:
        """N x 2: the bases that each row covers; None if the rows follow one another from 0."""
        if block.intervals is None:
            if block.columns and not self._bin_size:
                cause = "BED needs to know where each row of a table lies"
                advice = f"give {option('position_column')}, or {option('bin_size')}"
                raise TrelliumError(f"{cause}: {advice} for rows of equal width from 0")
            return None
        starts, ends = block.intervals.T
        earliest = np.append(0, ends[:-1])
        earliest[block.offsets[:-1]] = 0
        is_good = (starts >= earliest) & (ends > starts) & (starts % 1 == 0) & (ends % 1 == 0)
        if not is_good.all():
            row = int(is_good.argmin())
            raise error_at(block.offsets, row, self._fault(starts[row], ends[row], earliest[row]))
        return np.column_stack([starts, ends]).astype(np.int64)

    def _fault(self, start: float, end: float, earliest: float) -> str:
        """Why BED has no line for a row, if the one before it ended at `earliest`."""
        if not 0 <= start < earliest:
            return "BED needs whole positions that rise without overlap, and a site counts from 1"
        span = f"from {start:.0f} to {end:.0f}"
        if self._bin_size and end == earliest:
            advice = f"give a smaller {option('bin_size')} or none, or merge the rows of each bin"
            return f"this row and another both lie in the bin {span}: {advice}"
        cause = f"this row reaches {span}, and the one before it to {earliest:.0f}"
        return f"BED needs whole positions that rise without overlap, but {cause}"

    def _new_name(self, name: object) -> str:
        if (field := _field(str(name))) in self._seen:
            raise TrelliumError(f"two sequences are called {field!r}, which BED cannot tell apart")
        self._seen.add(field)
        return field


def _field(text: str) -> str:
    """Many programs split a line at any white space."""
    return "_".join(text.split()) or "."


def route_rows(model: HMM, routes: NamedBatch, names: Sequence[object]) -> Iterator[Row]:
    """Paths with their silent states, which have no position, under a header."""
    yield "sequence", "position", "state"
    emits = model.emits or model.states
    for name, begin, end in zip(names, routes.offsets, routes.offsets[1:], strict=False):
        position = 0
        for state in routes.values[begin:end].tolist():
            position += emits[state] is not None
            yield name, "" if emits[state] is None else position, model.states[state]
