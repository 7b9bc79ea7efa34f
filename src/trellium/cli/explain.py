"""`trellium explain`"""

from collections.abc import Callable

import click

from trellium import storage
from trellium.cli.options import encoding_option, plot_option
from trellium.cli.outputs import check_picture_output
from trellium.errors import SequenceError, TrelliumError
from trellium.files import PathLike, split_fields
from trellium.inference.trellis import Trellis
from trellium.model import saving
from trellium.model.hmm import HMM, from_record, with_text_names
from trellium.model.pair import base_name, check_newest, model_files
from trellium.model.text_model import explain_excerpt, read_pair
from trellium.reports.trellis import describe_trellis, draw_trellis
from trellium.tagging.pipeline import KIND as TAGGER_KIND
from trellium.tagging.tagger import Tagger, tagger_from_record
from trellium.vocabulary import composed


@click.command("explain", context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="WORD...", nargs=-1, required=True)
@click.option(
    "-m",
    "--model",
    "model_path",
    metavar="MODEL",
    help="A model or tagger file, or the base name of a .trans and .emit pair.  "
    "[default: the bundled English tagger]",
)
@click.option(
    "--partial",
    is_flag=True,
    help="The .trans and .emit files are excerpts: take rows that sum to under 1 as they stand.",
)
@click.option("--log", is_flag=True, help="Print natural logarithms.")
@plot_option
@encoding_option
def command(
    words: tuple[str, ...],
    model_path: str | None,
    partial: bool,
    log: bool,
    plot: str | None,
    encoding: str,
) -> None:
    """Print the trellis for a few symbols or words: the best path, back-pointers and posteriors.

    For a model of numbers, each WORD is one observation, such as 1.5 or 1.5,-2.

    \b
    Examples:
      trellium explain -m examples/ice_cream 3 1 3
      trellium explain Time flies like an arrow
    """
    if plot:
        check_picture_output(plot, *model_files(model_path))
    tokens = split_fields(" ".join(words))
    model = None
    try:
        if model_path is not None and partial and base_name(model_path) is not None:
            trellis = explain_excerpt(read_pair(model_path, encoding, 0, partial=True), tokens)
        else:
            model = Tagger.english() if model_path is None else _load(model_path, encoding)
            trellis = _explain(model, tokens)
    except SequenceError as error:
        raise TrelliumError(f"word {error.position + 1}: {error.cause}") from None
    click.echo(describe_trellis(trellis, log))
    if isinstance(model, Tagger) and (changes := _changed_tags(model, tokens, trellis)):
        click.echo(f"After its second look and any rules, the tagger gives {', '.join(changes)}.")
    if plot:
        draw_trellis(trellis, plot)


def _changed_tags(tagger: Tagger, words: list[str], trellis: Trellis) -> list[str]:
    """Each word/TAG in which the tagger leaves the best path."""
    if tagger.options.is_textbook or list(tagger.tags) != list(trellis.states):
        return []
    both = zip(tagger.tag(words), trellis.path, strict=True)
    return [f"{word}/{tag}" for (word, tag), state in both if tag != trellis.states[state]]


def _load(path: PathLike, encoding: str) -> HMM | Tagger:
    check_newest(path)
    if base_name(path) is not None:
        return HMM.load(path, encoding=encoding)
    builders: dict[str, Callable[[storage.Record], HMM | Tagger]]
    builders = {saving.KIND: from_record, TAGGER_KIND: tagger_from_record}
    return storage.load(path, builders)


def _explain(model: HMM | Tagger, tokens: list[str]) -> Trellis:
    if isinstance(model, Tagger):
        return model.explain(tokens)
    model = with_text_names(model)
    if (symbols := model.emissions.observation_space.vocabulary) is None:
        return model.explain([token.split(",") for token in tokens])
    one_word = len(tokens) == 1 and symbols.is_letters
    return model.explain(composed(tokens[0]) if one_word else tokens)
