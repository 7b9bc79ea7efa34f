"""`trellium show`"""

import click

from trellium.cli.data import expected_by
from trellium.cli.options import plot_option
from trellium.cli.outputs import check_picture_output
from trellium.cli.reading_options import reading_options
from trellium.data.reading import ReadOptions, SequenceFile
from trellium.model.description import describe
from trellium.model.hmm import load_with_notes, with_text_names
from trellium.model.pair import model_files
from trellium.reports.model_plot import plot_model


@click.command("show")
@click.argument("model_path", metavar="MODEL")
@click.option(
    "--top",
    type=click.IntRange(1),
    default=40,
    show_default=True,
    help="The most symbols to list for each state.",
)
@plot_option
@click.option("--data", metavar="FILE", help="With --plot: draw this data's histogram as well.")
@reading_options
def command(
    model_path: str, top: int, plot: str | None, data: str | None, reading: ReadOptions
) -> None:
    """Describe a hidden Markov model: how its states move, and what each one prefers to emit.

    \b
    Example:
      trellium show examples/ice_cream --plot model.png
    """
    if data and not plot:
        raise click.UsageError("--data goes with --plot")
    if plot:
        check_picture_output(plot, data, *model_files(model_path))
    model, fitted, _ = load_with_notes(model_path, reading.encoding)
    click.echo(describe(model, top, fitted))
    if data:
        model = with_text_names(model)
        batch = SequenceFile(data, reading, expected_by(model)).whole()
        with batch.naming_lines():
            plot_model(model, batch, plot)
    elif plot:
        plot_model(model, path=plot)
