"""`trellium score`"""

import click

from trellium.cli.data import Reader
from trellium.cli.data_options import reader_options
from trellium.cli.options import hmm_option, output_option
from trellium.files import check_output, write_text
from trellium.formats.pair import model_files
from trellium.model import HMM


@click.command("score")
@click.argument("data")
@hmm_option
@output_option
@reader_options
def command(data: str, model_path: str, output: str, reader: Reader) -> None:
    """Print the natural log-likelihood of each sequence in DATA, one to a line.

    An impossible sequence gets -inf. DATA may be - for standard input.

    \b
    Example:
      trellium score examples/diary.obs -m examples/ice_cream
    """
    check_output(output, data, *model_files(model_path))
    model = HMM.load(model_path, encoding=reader.encoding).spelled()
    with write_text(output) as stream:
        for block in reader.blocks(data, model):
            with block.blame():
                scores = model.score(block.batch, block.labels)
            stream.write("".join(f"{score!r}\n" for score in scores.tolist()))
