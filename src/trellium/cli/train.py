"""`trellium train`"""

from itertools import chain

import click

from trellium.cli.corpora import column_option, counted, tagged_format_option
from trellium.cli.options import encoding_option
from trellium.files import check_output
from trellium.progress import on_terminal
from trellium.tagging.corpus import tagged_passages
from trellium.tagging.options import NGRAMS, SMOOTHINGS, UNKNOWNS, Options
from trellium.tagging.tagger import Tagger


@click.command("train")
@click.argument("corpora", metavar="CORPUS...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="MODEL", help="Save the tagger here.")
@click.option("--ngram", type=click.Choice(NGRAMS), help="A tag and the one or two before it.")
@click.option("--smoothing", type=click.Choice(SMOOTHINGS), help="How to allow for unseen events.")
@click.option("--unknown", type=click.Choice(UNKNOWNS), help="How to tag unseen words.")
@click.option("--lowercase", is_flag=True, help="Ignore case, in training and in tagging.")
@column_option
@tagged_format_option
@encoding_option
def command(
    corpora: tuple[str, ...],
    output: str,
    ngram: int | None,
    smoothing: str | None,
    unknown: str | None,
    lowercase: bool,
    column: str,
    format: str | None,
    encoding: str,
) -> None:
    """Train a tagger on tagged text.

    The defaults are the most accurate: --ngram 3 --smoothing interpolated --unknown spelling.
    Any other smoothing, or way with unseen words, gives one of the textbook's bigram taggers.

    \b
    Examples:
      trellium train train.conllu -o my.model
      trellium train train.tt -o plain.model --ngram 2 --smoothing laplace --unknown uniform
    """
    options = Options.complete(ngram, smoothing, unknown, lowercase, column)
    check_output(output, *corpora)
    passages = chain.from_iterable(tagged_passages(p, format, column, encoding) for p in corpora)
    tagger = Tagger.from_passages(counted(passages, "Reading"), options)
    tagger.save(output)
    if on_terminal():
        click.echo(f"Saved a tagger with {len(tagger.tags):,} tags to {output}.", err=True)
