"""`trellium tag`"""

import click

from trellium.cli.corpora import counted, format_option, tagger_option
from trellium.cli.options import encoding_option, output_option
from trellium.errors import TrelliumError
from trellium.files import check_output, is_whole_file
from trellium.formats import corpus
from trellium.tagging.tagger import ENGLISH, Tagger


@click.command("tag")
@click.argument("file", default="-")
@tagger_option
@output_option
@format_option
@click.option(
    "--output-format",
    type=click.Choice(corpus.TAGGED_FORMATS),
    help="By default, that of the output's name, or else of a tagged input, or else tt.",
)
@click.option("--confidence", is_flag=True, help="Add each tag's probability (tt and conllu).")
@encoding_option
def command(
    file: str,
    model_path: str | None,
    output: str,
    format: str | None,
    output_format: str | None,
    confidence: bool,
    encoding: str,
) -> None:
    """Give each word of FILE, or of standard input, its part of speech.

    FILE is raw text or a corpus. In CoNLL-U, only the tagger's own columns change.

    \b
    Examples:
      echo "Time flies like an arrow." | trellium tag
      trellium tag test.conllu -m my.model -o tagged.conllu
    """
    check_output(output, model_path)
    tagger = Tagger.load(model_path or ENGLISH)
    column = tagger.options.column
    format, passages = corpus.read_passages(
        file, format, column=column, encoding=encoding, known=tagger
    )
    written = output_format or corpus.output_format(output)
    written = written or (format if format in corpus.TAGGED_FORMATS else "tt")
    if written not in corpus.TAGGED_FORMATS:
        raise TrelliumError(f"{output}: a .t file has no room for tags; name a .tt file")
    if written != format and format not in ("t", "tokens"):  # the input may hold more than words
        check_output(output, file)
    if confidence and written not in ("tt", "conllu"):
        raise TrelliumError(f"{written} has no room for confidences; use --output-format tt")
    tagged = tagger.tag_passages(passages, confident=confidence, ahead=is_whole_file(file))
    corpus.write_passages(output, counted(tagged, "Tagging", output != "-"), written, column)
