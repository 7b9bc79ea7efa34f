"""`trellium decode`"""

from collections.abc import Iterator
from itertools import repeat
from typing import IO, Any

import click
import numpy as np

from trellium.batch import Batch, NamedBatch
from trellium.cli.data import Block, Reader
from trellium.cli.data_options import reader_options
from trellium.cli.options import hmm_option, output_option, seed_option
from trellium.files import check_output, write_csv, write_text
from trellium.formats.obs import format_long_line, format_obs
from trellium.formats.pair import model_files
from trellium.model import HMM

_STRETCH = 1 << 16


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
@reader_options
def command(
    data: str,
    model_path: str,
    output: str,
    posterior: bool,
    best: int | None,
    draw: int | None,
    probabilities: str | None,
    seed: int,
    reader: Reader,
) -> None:
    """Find the best states for each sequence in DATA, which may be - for standard input.

    Symbols come out as an .obs file. For CSV, and with --best, --draw or --probabilities, the
    result is a CSV table.

    \b
    Example:
      trellium decode examples/diary.obs -m examples/ice_cream
    """
    if sum(map(bool, (posterior, best, draw, probabilities))) > 1:
        raise click.UsageError("give just one of --posterior, --best, --draw and --probabilities")
    check_output(output, *model_files(model_path))
    model = HMM.load(model_path, encoding=reader.encoding).spelled()
    rng, done = np.random.default_rng(seed), 0
    with write_text(output) as stream:
        for block in reader.blocks(data, model):
            # States may be added to a file in place, where it has nothing else to lose.
            has_more = block.columns or any(entry.labels for entry in block.entries)
            if has_more or best or draw or probabilities:
                check_output(output, data)
            names = [entry.name or done + n for n, entry in enumerate(block.entries, 1)]
            with block.blame():
                if best or draw:
                    rows = _path_rows(model, block, names, best, draw, rng)
                elif probabilities:
                    rows = _probability_rows(model, block, names, probabilities)
                else:
                    decode = model.posterior_decode if posterior else model.decode
                    rows = _write_or_list(stream, block, names, decode(block.batch, block.labels))
                if (header := next(rows, None)) and not done:
                    write_csv(stream, [header])
                write_csv(stream, rows)
            done += len(names)


def _write_or_list(
    stream: IO[str], block: Block, names: list[Any], paths: NamedBatch
) -> Iterator[Any]:
    if block.columns is None:
        _write_obs(stream, paths, [entry.values for entry in block.entries])
        return
    yield "sequence", "line", "state"
    for name, entry, path in zip(names, block.entries, paths, strict=True):
        yield from zip(repeat(name), entry.lines, path.tolist())


def _write_obs(stream: IO[str], paths: NamedBatch, outputs: list[Any]) -> None:
    if paths.lengths.max() <= _STRETCH:
        stream.write("".join(map(format_obs, (path.tolist() for path in paths), outputs)))
        return
    for ids, symbols in zip(Batch(paths.values, paths.offsets), outputs, strict=True):
        spans = [slice(begin, begin + _STRETCH) for begin in range(0, len(ids), _STRETCH)]
        states = (paths.vocabulary.name_array(ids[span]).tolist() for span in spans)
        for line in (states, (symbols[span] for span in spans)):
            for text in format_long_line(line):
                stream.write(text)


def _path_rows(
    model: HMM, block: Block, names: list[Any], best: int | None, draw: int | None, rng: Any
) -> Iterator[Any]:
    if best:
        ranked = model.best_paths(block.batch, best, block.labels)
        yield "sequence", "rank", "log_probability", "states"
        for name, paths in zip(names, ranked, strict=True):
            for rank, (path, score) in enumerate(zip(paths, paths.scores.tolist(), strict=True), 1):
                yield name, rank, score, " ".join(path)
    else:
        drawn = model.sample_paths(block.batch, draw or 1, block.labels, seed=rng)
        yield "sequence", "draw", "states"
        for name, draws in zip(names, drawn, strict=True):
            yield from ((name, number, " ".join(path)) for number, path in enumerate(draws, 1))


def _probability_rows(model: HMM, block: Block, names: list[Any], kind: str) -> Iterator[Any]:
    tables = (model.posteriors if kind == "smoothed" else model.filtered)(block.batch, block.labels)
    yield "sequence", "position", *model.states
    for name, table in zip(names, tables, strict=True):
        yield from ((name, position, *row.tolist()) for position, row in enumerate(table, 1))
