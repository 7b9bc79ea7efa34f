"""`trellium show`"""

import click

from trellium.cli.options import encoding_option, plot_option
from trellium.model.description import describe
from trellium.model.hmm import load_with_figures
from trellium.reports.figures import check_plot
from trellium.reports.model_plot import draw_model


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
@encoding_option
def command(model_path: str, top: int, plot: str | None, encoding: str) -> None:
    """Describe a hidden Markov model: how its states move, and what each one prefers to emit.

    \b
    Example:
      trellium show examples/ice_cream --plot model.png
    """
    if plot:
        check_plot(plot)
    model, fitted = load_with_figures(model_path, encoding)
    click.echo(describe(model, top, fitted))
    if plot:
        draw_model(model, plot)
