"""`trellium profile`"""

import click

from trellium.cli.options import encoding_option
from trellium.cli.outputs import check_model_output
from trellium.data.alignments import read_alignment
from trellium.errors import FileError, TrelliumError
from trellium.files import display_name
from trellium.model.profiles import profile_hmm


@click.command("profile")
@click.argument("alignment")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("--symbols", metavar="LETTERS", help="By default, those of DNA, RNA or proteins.")
@click.option(
    "--pseudocount",
    type=click.FloatRange(0),
    default=1.0,
    show_default=True,
    help="Added to each count.",
)
@click.option(
    "--most-gaps",
    type=click.FloatRange(0, 1),
    default=0.5,
    show_default=True,
    help="The largest share of gaps in a match column.",
)
@encoding_option
def command(
    alignment: str,
    output: str,
    symbols: str | None,
    pseudocount: float,
    most_gaps: float,
    encoding: str,
) -> None:
    """Build a profile HMM from an ALIGNMENT in Stockholm, FASTA or A2M form.

    \b
    Example:
      trellium profile examples/family.sto -o family.model
    """
    check_model_output(output, alignment)
    rows = read_alignment(alignment, encoding)
    try:
        model = profile_hmm(rows, symbols=symbols, pseudocount=pseudocount, most_gaps=most_gaps)
    except TrelliumError as error:
        raise FileError(display_name(alignment), None, str(error)) from None
    model.save(output)
    columns = len(model.states) // 3  # a match, an insertion and a deletion each
    click.echo(
        f"A profile of {columns:,} columns, from {len(rows):,} rows, is in {output}.", err=True
    )
