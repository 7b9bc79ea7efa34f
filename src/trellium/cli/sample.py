"""`trellium sample`"""

from typing import Literal

import click
import numpy as np

from trellium.cli.data import read_covariates
from trellium.cli.options import comma_list, encoding_option, hmm_option, output_option
from trellium.cli.reading_options import sequence_option, time_option
from trellium.data.csv_writer import delimiter_for, write_csv
from trellium.data.obs import format_obs
from trellium.data.reading import ReadOptions
from trellium.errors import FileError
from trellium.files import check_extension, check_output, extension, write_text
from trellium.model.hmm import HMM, with_text_names
from trellium.model.pair import model_files

_USUAL_LENGTH = 20
_POSITIONS_AT_A_TIME = 1 << 17


@click.command("sample")
@hmm_option
@output_option
@click.option(
    "-n", "--count", type=click.IntRange(0), default=10, show_default=True, help="How many."
)
@click.option(
    "--length",
    type=click.IntRange(1),
    help=f"Their length. By default, until the model ends them, or else {_USUAL_LENGTH}.",
)
@click.option("--seed", type=click.IntRange(0), help="Gives the same sequences each time.")
@click.option(
    "--covariates", metavar="FILE", help="A table of them, to draw a row for each of its own."
)
@click.option(
    "--times", metavar="T,U", type=comma_list, help="In continuous time: those of the rows."
)
@sequence_option
@time_option
@encoding_option
def command(
    model_path: str,
    output: str,
    count: int,
    length: int | None,
    seed: int | None,
    covariates: str | None,
    times: list[str] | None,
    sequence_column: str | None,
    time_column: str | Literal[False] | None,
    encoding: str,
) -> None:
    """Draw random sequences with their states: symbols as an .obs file, and numbers as CSV.

    An output named .csv or .tsv gets a table of either.

    \b
    Example:
      trellium sample -m examples/ice_cream -n 3 --seed 1
    """
    check_output(output, covariates, *model_files(model_path))
    model = with_text_names(HMM.load(model_path, encoding=encoding))
    rng = np.random.default_rng(seed)
    length = length or (_USUAL_LENGTH if model.end is None else None)
    step = max(1, _POSITIONS_AT_A_TIME // (length or _USUAL_LENGTH))
    symbols = model.emissions.observation_space.alphabet is not None and model.width == 1
    given = None
    if covariates:
        reading = ReadOptions(
            encoding=encoding, sequence_column=sequence_column, time_column=time_column
        )
        given = read_covariates(covariates, model, reading, with_times=not times)
        if sequence_column and given.names is None:
            raise FileError(covariates, None, f"there is no column called {sequence_column!r}")
        count = step = len(given)
        length = None
    length = None if times else length
    as_table = not symbols or extension(output) in (".csv", ".tsv")
    check_extension(output, *(("a table", ".csv", ".tsv") if as_table else ("symbols", ".obs")))
    with write_text(output) as stream:
        if as_table:
            names = ["symbol"] if symbols and not model.columns else model.design.columns
            if model.levels and given is None:  # text at its means, which is a share for each dummy
                names = model.design.terms
            header = "sequence", "true state" if "state" in names else "state", *names
            write_csv(stream, [header], delimiter_for(output))
        for first in range(0, count, step):
            own = min(step, count - first)
            drawn = model.sample(own, length, seed=rng, covariates=given, times=times)
            for number, (values, states) in enumerate(zip(*drawn, strict=True), first + 1):
                if as_table:
                    pairs = zip(states, values.reshape(len(values), -1).tolist(), strict=True)
                    rows = ((number, state, *row) for state, row in pairs)
                    write_csv(stream, rows, delimiter_for(output))
                else:
                    stream.write(format_obs(states.tolist(), values.tolist()))
