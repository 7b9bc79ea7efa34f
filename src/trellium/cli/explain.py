"""`trellium explain`"""

import click

from trellium.cli.options import encoding_option, hmm_option, plot_option
from trellium.emissions import Categorical
from trellium.errors import SequenceError, TrelliumError
from trellium.files import split_fields
from trellium.inference.trellis import Trellis
from trellium.model import HMM
from trellium.reports.figures import check_plot
from trellium.reports.trellis_plot import draw_trellis
from trellium.reports.trellis_text import describe_trellis
from trellium.vocabulary import composed


@click.command("explain", context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="WORD...", nargs=-1, required=True)
@hmm_option
@click.option("--log", is_flag=True, help="Print natural logarithms.")
@plot_option
@encoding_option
def command(
    words: tuple[str, ...], model_path: str, log: bool, plot: str | None, encoding: str
) -> None:
    """Print the trellis for a few symbols or words: the best path, back-pointers and posteriors.

    For a model of numbers, each WORD is one observation, such as 1.5 or 1.5,-2.

    \b
    Example:
      trellium explain -m examples/ice_cream 3 1 3
    """
    if plot:
        check_plot(plot)
    tokens = split_fields(" ".join(words))
    try:
        trellis = _explain(HMM.load(model_path, encoding=encoding), tokens)
    except SequenceError as error:
        raise TrelliumError(f"word {error.position + 1}: {error.cause}") from None
    click.echo(describe_trellis(trellis, log))
    if plot:
        draw_trellis(trellis, plot)


def _explain(model: HMM, tokens: list[str]) -> Trellis:
    if not isinstance(model.emissions, Categorical):
        return model.explain([token.split(",") for token in tokens])
    model = model.spelled()
    assert isinstance(model.emissions, Categorical)
    one_word = len(tokens) == 1 and model.emissions.vocabulary.is_letters
    return model.explain(composed(tokens[0]) if one_word else tokens)
