"""`trellium decode`"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat
from typing import IO

import click
import numpy as np

from trellium.arrays import Array
from trellium.batch import Dataset, NamedBatch
from trellium.cli.data import expected_by, reading_options
from trellium.cli.options import hmm_option, output_option, seed_option
from trellium.datasets.frames import objects
from trellium.datasets.reading import ReadOptions, SequenceFile
from trellium.files import (
    check_extension,
    check_output,
    delimiter_for,
    extension,
    write_csv,
    write_text,
)
from trellium.formats.obs import format_long_line, format_obs
from trellium.formats.pair import model_files
from trellium.model.hmm import HMM, with_text_names

Row = Sequence[object]

_STRETCH = 1 << 16  # positions turned into text at a time


@click.command("decode")
@click.argument("data")
@hmm_option
@output_option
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
@seed_option
@reading_options
def command(
    data: str,
    model_path: str,
    output: str,
    posterior: bool,
    best: int | None,
    draw: int | None,
    probabilities: str | None,
    seed: int,
    reading: ReadOptions,
) -> None:
    """Find the best states for each sequence in DATA, which may be - for standard input.

    Symbols come out as an .obs file. For CSV data, an output named .csv or .tsv, and with --best,
    --draw or --probabilities, the result is a table.

    \b
    Example:
      trellium decode examples/diary.obs -m examples/ice_cream
    """
    if sum(map(bool, (posterior, best, draw, probabilities))) > 1:
        raise click.UsageError("give just one of --posterior, --best, --draw and --probabilities")
    check_output(output, *model_files(model_path))
    model = with_text_names(HMM.load(model_path, encoding=reading.encoding))
    file = SequenceFile(data, reading, expected_by(model))
    as_table = file.format == "csv" or extension(output) in (".csv", ".tsv")
    as_table = as_table or bool(best or draw or probabilities)
    check_extension(output, *(("a table", ".csv", ".tsv") if as_table else ("symbols", ".obs")))
    decode = model.posterior_decode if posterior else model.decode
    rng, done = np.random.default_rng(seed), 0
    with write_text(output) as stream:
        for block in file.blocks():
            # States may be added to a file in place, where it has nothing else to lose.
            if as_table or file.has_states or output == "-":
                check_output(output, data)
            names = block.names or range(done + 1, done + len(block) + 1)
            with block.naming_lines():
                if not as_table:
                    _write_obs(stream, block, decode(block, block.labels), reading.missing)
                    continue
                if best:
                    rows = _ranked_rows(model, block, names, best)
                elif draw:
                    rows = _drawn_rows(model, block, names, draw, rng)
                elif probabilities:
                    rows = _probability_rows(model, block, names, probabilities)
                else:
                    rows = _state_rows(block, names, decode(block, block.labels))
                header = next(rows)
                write_csv(stream, [] if done else [header], delimiter_for(output))
                write_csv(stream, rows, delimiter_for(output))
            done += len(block)


def _stretches(begin: int, end: int) -> list[slice]:
    return [slice(start, min(start + _STRETCH, end)) for start in range(begin, end, _STRETCH)]


def _write_obs(stream: IO[str], block: Dataset, paths: NamedBatch, missing: str | None) -> None:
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
            stretches = (names[ids[span]].tolist() for span in _stretches(begin, end))
            for text in format_long_line(stretches):
                stream.write(text)


def _state_rows(block: Dataset, names: Sequence[object], paths: NamedBatch) -> Iterator[Row]:
    """A row of CSV data is known by its line, and a symbol of other data by its position."""
    lines = np.asarray(block.places.lines) if block.columns and block.places else None
    yield "sequence", "position" if lines is None else "line", "state"
    for name, (begin, end) in zip(names, pairwise(block.offsets.tolist()), strict=True):
        for span in _stretches(begin, end):
            positions = range(span.start - begin + 1, span.stop - begin + 1)
            states = paths.vocabulary.name_array(paths.values[span]).tolist()
            yield from zip(
                repeat(name), positions if lines is None else lines[span].tolist(), states
            )


def _ranked_rows(model: HMM, block: Dataset, names: Sequence[object], count: int) -> Iterator[Row]:
    ranked = model.best_paths(block, count, block.labels)
    yield "sequence", "rank", "log_probability", "states"
    for name, paths in zip(names, ranked, strict=True):
        for rank, (path, score) in enumerate(zip(paths, paths.scores.tolist(), strict=True), 1):
            yield name, rank, score, " ".join(path)


def _drawn_rows(
    model: HMM, block: Dataset, names: Sequence[object], count: int, rng: np.random.Generator
) -> Iterator[Row]:
    drawn = model.sample_paths(block, count, block.labels, seed=rng)
    yield "sequence", "draw", "states"
    for name, draws in zip(names, drawn, strict=True):
        yield from ((name, number, " ".join(path)) for number, path in enumerate(draws, 1))


def _probability_rows(
    model: HMM, block: Dataset, names: Sequence[object], kind: str
) -> Iterator[Row]:
    tables = (model.posteriors if kind == "smoothed" else model.filtered)(block, block.labels)
    yield "sequence", "position", *model.states
    for name, table in zip(names, tables, strict=True):
        yield from ((name, position, *row.tolist()) for position, row in enumerate(table, 1))
