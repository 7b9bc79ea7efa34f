"""`trellium decode`"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import IO, Any, Literal

import click
import numpy as np

from trellium.arrays import Ints
from trellium.cli.data import expected_by
from trellium.cli.options import (
    beam_option,
    hmm_option,
    name_list,
    output_option,
    plot_option,
    seed_option,
)
from trellium.cli.outputs import check_picture_output
from trellium.cli.reading_options import reading_options
from trellium.data.batch import Dataset, NamedBatch
from trellium.data.csv_writer import delimiter_for, write_csv
from trellium.data.reading import ReadOptions, SequenceFile
from trellium.data.table import as_table
from trellium.files import check_extension, check_output, extension, write_text
from trellium.model.hmm import HMM, rounded_posteriors, with_text_names
from trellium.model.pair import model_files
from trellium.reports.decoding import BedWriter, DecodedTables, Row, route_rows, write_obs
from trellium.reports.overview import Overview
from trellium.reports.series_plot import draw_overview

Kind = Literal["obs", "table", "bed", "bedgraph"]

_KINDS: dict[str, Kind] = {
    ".csv": "table",
    ".tsv": "table",
    ".bed": "bed",
    ".bedgraph": "bedgraph",
    ".bdg": "bedgraph",
    ".bg": "bedgraph",
}
_CONTENTS = {
    "obs": ("symbols", ".obs"),
    "table": ("a table", ".csv", ".tsv"),
    "bed": ("segments", ".bed"),
    "bedgraph": ("probabilities", ".bedgraph"),
}
_STEPS = 1000  # a bedGraph has three decimals, so that neighbours can share a line


@dataclass(frozen=True)
class Request:
    """The options that say which result is wanted."""

    posterior: bool
    best: int | None
    draw: int | None
    probabilities: str | None
    segments: bool
    state: str | None
    beam: float | None
    silent: bool

    def __post_init__(self) -> None:
        results = self.posterior, self.best, self.draw, self.probabilities
        if sum(map(bool, results)) > 1:
            options = "--posterior, --best, --draw and --probabilities"
            raise click.UsageError(f"give just one of {options}")
        if self.beam and (any(results) or self.state):
            raise click.UsageError("--beam goes with the one best path")
        if self.silent and (any(results) or self.state or self.segments):
            raise click.UsageError("--silent goes with the one best path")
        if self.segments and (self.lists_paths or self.probabilities):
            raise click.UsageError("--segments goes with one path: the best, or --posterior")

    @property
    def lists_paths(self) -> bool:
        return bool(self.best or self.draw)

    def kind(self, output: str, file: SequenceFile) -> Kind:
        """What to write, if the options, the output's name and the data agree on it."""
        kind = self._likeliest_kind(extension(output), file)
        check_extension(output, *_CONTENTS[kind])
        if self.state and kind != "bedgraph":
            raise click.UsageError("--state goes with an output named .bedgraph")
        if kind == "bedgraph" and (self.posterior or self.segments):
            raise click.UsageError("a bedGraph holds probabilities; for a path, name a .bed file")
        is_placed = file.options.bin_size or file.options.position_column
        if is_placed and kind not in ("bed", "bedgraph"):
            raise click.UsageError("--position-column and --bin-size go with BED or bedGraph")
        if file.options.keep and (self.lists_paths or self.silent or kind != "table"):
            raise click.UsageError("--keep goes with a table of rows or of segments")
        return kind

    def _likeliest_kind(self, suffix: str, file: SequenceFile) -> Kind:
        named = _KINDS.get(suffix) or ("bedgraph" if self.state else None)
        if self.silent or self.lists_paths or (self.probabilities and named != "bedgraph"):
            return "table"
        if named:
            return named
        if self.segments or file.format == "csv":
            return "table"
        return "bed" if file.holds_residues and suffix != ".obs" else "obs"

    def paths(self, model: HMM, block: Dataset) -> NamedBatch:
        if self.posterior:
            return model.posterior_decode(block, block.labels)
        return model.decode(block, block.labels, beam=self.beam)

    def rows(
        self,
        model: HMM,
        block: Dataset,
        names: Sequence[object],
        paths: Callable[[], NamedBatch],
        rng: np.random.Generator,
    ) -> Iterator[Row]:
        if self.silent:
            routes = model.decode(block, block.labels, beam=self.beam, silent=True)
            return route_rows(model, routes, names)
        tables = DecodedTables(block, names)
        if self.best:
            return tables.ranked(model, self.best)
        if self.draw:
            return tables.drawn(model, self.draw, rng)
        if self.probabilities:
            method = model.filtered if self.probabilities == "filtered" else model.posteriors
            return tables.probabilities(method(block, block.labels))
        return tables.segments(paths()) if self.segments else tables.states(paths())

    def state_track(self, model: HMM, block: Dataset) -> Ints:
        """The chosen state's probability at each position, as a whole number out of `_STEPS`."""
        state = model.state_names.id(self.state or model.states[-1])
        if self.probabilities == "filtered":
            filtered = model.filtered(block, block.labels).values[:, state]
            return np.asarray(np.rint(filtered * _STEPS), np.uint16)
        return rounded_posteriors(model, block, block.labels, _STEPS, [state])[:, 0]


@click.command("decode")
@click.argument("data")
@hmm_option
@output_option
@click.option("--segments", is_flag=True, help="List each run of one state, not each row.")
@click.option(
    "--keep", metavar="A,B", callback=name_list, help="CSV: copy these columns to the result."
)
@click.option("--posterior", is_flag=True, help="Pick the likeliest state at each position.")
@click.option("--best", type=click.IntRange(1), metavar="N", help="List the N best paths.")
@click.option(
    "--draw", type=click.IntRange(1), metavar="N", help="Draw N paths from the posterior."
)
@click.option(
    "--probabilities",
    type=click.Choice(["smoothed", "filtered"]),
    help="Give each state's probability, from the whole sequence or from its past alone.",
)
@click.option(
    "--state", metavar="NAME", help="The state whose probability a bedGraph has.  [default: last]"
)
@click.option(
    "--position-column",
    metavar="NAME",
    help="For BED from a table: each row's position.  [default: pos, position or start]",
)
@click.option(
    "--bin-size", type=click.IntRange(1), metavar="N", help="For BED: each row covers N bases."
)
@click.option("--silent", is_flag=True, help="List the best path with its silent states.")
@beam_option
@plot_option
@seed_option
@reading_options
def command(
    data: str,
    model_path: str,
    output: str,
    plot: str | None,
    seed: int,
    reading: ReadOptions,
    **options: Any,
) -> None:
    """Find the best states for each sequence in DATA, which may be - for standard input.

    Symbols come out as an .obs file, FASTA as BED, and CSV as a table. An output named .csv, .tsv,
    .bed or .bedgraph gets that format. With --segments, --best, --draw or --probabilities, the
    result is a table.

    \b
    Example:
      trellium decode examples/diary.obs -m examples/ice_cream
    """
    request = Request(**options)
    check_output(output, *model_files(model_path))
    if plot:
        check_picture_output(plot, data, *model_files(model_path))
    model = with_text_names(HMM.load(model_path, encoding=reading.encoding))
    expected = expected_by(model)
    if request.segments or plot:
        expected = replace(expected, times="keep" if request.segments else "read")
    if request.state or _KINDS.get(extension(output)) in ("bed", "bedgraph"):
        expected = replace(expected, positions=True)
    file = SequenceFile(data, reading, expected)
    overview = Overview(model) if plot else None
    kind = request.kind(output, file)
    missing = reading.missing or ("?" if file.holds_residues else None)
    with write_text(output) as stream:
        writer = _Writer(stream, kind, delimiter_for(output), model, request, seed, reading)
        for block in file.blocks():
            # States may be added to a file in place, where it has nothing else to lose.
            if kind != "obs" or file.has_states or output == "-" or file.holds_residues:
                check_output(output, data)
            with block.naming_lines():
                paths = cache(partial(request.paths, model, block))
                writer.write(block, paths, missing)
                if overview:
                    overview.add(as_table(block, block.labels, for_training=False), paths())
        if overview:
            draw_overview(overview, plot)


class _Writer:
    """Decodes one block after another into a stream."""

    def __init__(
        self,
        stream: IO[str],
        kind: Kind,
        delimiter: str,
        model: HMM,
        request: Request,
        seed: int,
        reading: ReadOptions,
    ) -> None:
        self._stream = stream
        self._kind = kind
        self._delimiter = delimiter
        self._model = model
        self._request = request
        self._rng = np.random.default_rng(seed)
        self._done = 0
        steps = (f"{step / _STEPS:g}" for step in range(_STEPS + 1))
        texts = steps if kind == "bedgraph" else map(str, model.states)
        self._bed = BedWriter(stream, texts, reading.bin_size)

    def write(self, block: Dataset, paths: Callable[[], NamedBatch], missing: str | None) -> None:
        """`paths` decodes the block, which not every result needs."""
        model = self._model
        request = self._request
        names = block.names or range(self._done + 1, self._done + len(block) + 1)
        if self._kind == "obs":
            write_obs(self._stream, block, paths(), missing)
        elif self._kind == "bed":
            self._bed.write(block, names, paths().values)
        elif self._kind == "bedgraph":
            self._bed.write(block, names, request.state_track(model, block))
        else:
            rows = request.rows(model, block, names, paths, self._rng)
            header = next(rows)
            write_csv(self._stream, [] if self._done else [header], self._delimiter)
            write_csv(self._stream, rows, self._delimiter)
        self._done += len(block)
