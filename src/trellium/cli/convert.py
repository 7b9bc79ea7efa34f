"""`trellium convert`"""

from itertools import chain

import click

from trellium.cli.corpora import column_option, counted, format_option
from trellium.cli.options import encoding_option
from trellium.errors import TrelliumError
from trellium.files import check_output
from trellium.formats import corpus


@click.command("convert")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@format_option
@click.option(
    "--output-format",
    type=click.Choice(corpus.WRITTEN_FORMATS),
    help="The format of OUT, if its name does not show it.",
)
@column_option
@encoding_option
def command(
    source: str,
    target: str,
    format: str | None,
    output_format: str | None,
    column: str,
    encoding: str,
) -> None:
    """Rewrite a corpus in another format: .tt, .t, .conllu, .obs, or .txt for word/TAG lines.

    Either name may be - for standard input or output, or end in .gz.

    \b
    Examples:
      trellium convert train.conllu train.tt --column xpos
      trellium convert story.txt story.conllu
    """
    check_output(target)
    if not (output_format or corpus.output_format(target)):
        names = ", ".join(corpus.WRITTEN_FORMATS)
        raise TrelliumError(f"the name {target!r} shows no format; give --output-format: {names}")
    needs_tags = (output_format or corpus.output_format(target, tagged=False)) in ("tt", "slash")
    format, passages = corpus.read_passages(
        source, format, column=column, encoding=encoding, needs_tags=needs_tags
    )
    first = next(passages, None)
    written = output_format or corpus.output_format(target, first is None or any(first.tags))
    if written != format:  # another format may hold less
        check_output(target, source)
    passages = chain(filter(None, [first]), passages)
    shown = counted(passages, "Converting", target != "-")
    corpus.write_passages(target, shown, str(written), column)
