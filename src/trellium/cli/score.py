"""`trellium score`"""

import click
import numpy as np

from trellium.cli.data import expected_by
from trellium.cli.options import hmm_option, output_option
from trellium.cli.reading_options import reading_options
from trellium.data.reading import ReadOptions, SequenceFile
from trellium.files import check_extension, check_output, write_text
from trellium.model.hmm import HMM, encode, with_text_names
from trellium.model.pair import model_files


@click.command("score")
@click.argument("data")
@hmm_option
@output_option
@reading_options
def command(data: str, model_path: str, output: str, reading: ReadOptions) -> None:
    """Print the natural log-likelihood of each sequence in DATA, one to a line.

    An impossible sequence gets -inf. DATA may be - for standard input. Where lags or covariates
    leave rows out, the number of observations that were used goes to standard error.

    \b
    Example:
      trellium score examples/diary.obs -m examples/ice_cream
    """
    check_output(output, data, *model_files(model_path))
    check_extension(output, "a column of numbers", ".txt", ".csv", ".tsv", ".jsonl")
    model = with_text_names(HMM.load(model_path, encoding=reading.encoding))
    space = model.emissions.observation_space
    has_regressors = bool(space.lags) or space.columns > space.observed
    rows = 0
    used = 0
    with write_text(output) as stream:
        for block in SequenceFile(data, reading, expected_by(model)).blocks():
            with block.naming_lines():
                scores = model.score(block, block.labels)
            if has_regressors:
                rows += len(block.values)
                used += int(np.count_nonzero(space.present(encode(model, block).values)))
            stream.write("".join(f"{score!r}\n" for score in scores.tolist()))
    if used < rows:
        cause = "The others are missing, or lack a lag or a covariate."
        click.echo(
            f"These are scores of {used:,} observations, in {rows:,} rows. {cause}", err=True
        )
