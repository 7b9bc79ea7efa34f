"""`trellium convert`"""

from itertools import chain, islice

import click

from trellium.cli.options import encoding_option
from trellium.cli.outputs import check_model_output
from trellium.cli.tagging_options import column_option, counted, format_option, tag_field_option
from trellium.errors import TrelliumError
from trellium.files import check_output, extension
from trellium.model.pair import model_files
from trellium.tagging.formats import corpus
from trellium.tagging.formats.sentences import NO_TAG, UNKNOWN_TAG, SentenceBatch


@click.command("convert")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@format_option
@click.option(
    "--output-format",
    type=click.Choice(corpus.OUTPUTS),
    help="The format of OUT, if its name does not show it.",
)
@column_option
@tag_field_option
@encoding_option
def command(
    source: str,
    target: str,
    format: str | None,
    output_format: str | None,
    column: str,
    tag_field: int | None,
    encoding: str,
) -> None:
    """Rewrite a corpus in another format: .tt, .t, .conllu, .obs, or .txt for word/TAG lines.

    Either name may be - for standard input or output, or end in .gz. If either ends in .trans
    or .emit, a hidden Markov model is rewritten, to or from a model file.

    \b
    Examples:
      trellium convert train.conllu train.tt --column xpos
      trellium convert story.txt story.conllu
      trellium convert examples/ice_cream.trans ice_cream.model
    """
    if any(extension(name) in (".trans", ".emit") for name in (source, target)):
        return _convert_model(source, target, encoding)
    check_output(target, source)
    written = corpus.output_format(target, output_format, tagged=False)
    if not written:
        names = ", ".join(corpus.OUTPUTS)
        raise TrelliumError(f"the name {target!r} shows no format; give --output-format: {names}")
    reader = corpus.CorpusReader(format, column, encoding, tag_field)
    needs_tags = written in ("tt", "slash", "underscore")
    # From CoNLL-U to CoNLL-U, every column passes through as it is.
    _, batches = reader.open(source, needs_tags=needs_tags, skips_tags=written == "conllu")
    first = list(islice(batches, 1))
    if written == "tokens" and not output_format and any(map(_has_tags, first)):
        written = "slash"
    shown = counted(chain(first, batches), "Converting", target != "-")
    corpus.write_batches(target, shown, written, column)


def _convert_model(source: str, target: str, encoding: str) -> None:
    from trellium.model.hmm import HMM  # which a corpus need not wait for

    check_model_output(target, *model_files(source))
    HMM.load(source, encoding=encoding).save(target)


def _has_tags(batch: SentenceBatch) -> bool:
    return any(set(cells) - {NO_TAG, UNKNOWN_TAG} for cells in batch.columns.values())
