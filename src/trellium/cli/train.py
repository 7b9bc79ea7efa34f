"""`trellium train`"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import click

from trellium.cli.options import encoding_option
from trellium.cli.tagging_options import counted, tag_field_option, tagged_format_option
from trellium.display import on_terminal
from trellium.files import check_extension, check_output
from trellium.tagging.adaptation import adapted
from trellium.tagging.formats.corpus import CorpusReader
from trellium.tagging.formats.sentences import COLUMNS, SentenceBatch
from trellium.tagging.formats.word_list import WordList, read_word_list
from trellium.tagging.pipeline import Pipeline
from trellium.tagging.tag_model import NGRAMS, SMOOTHINGS, UNKNOWNS, TaggerOptions
from trellium.tagging.training import Trainer
from trellium.vocabulary import composed

_BUNDLED = "english"
_STRANGERS_SHOWN = 10


@click.command("train")
@click.argument("corpora", metavar="CORPUS...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="MODEL", help="Save the tagger here.")
@click.option(
    "-m",
    "--model",
    "base",
    metavar="BASE",
    help='Add the corpus to this saved tagger, or to the bundled one with "english".',
)
@click.option("--ngram", type=click.Choice(NGRAMS), help="A tag and the one or two before it.")
@click.option("--smoothing", type=click.Choice(SMOOTHINGS), help="How to allow for unseen events.")
@click.option("--unknown", type=click.Choice(UNKNOWNS), help="How to tag unseen words.")
@click.option("--lowercase", is_flag=True, help="Ignore case, in training and in tagging.")
@click.option(
    "--column",
    type=click.Choice(COLUMNS),
    help="What to learn from CoNLL-U: morph is UPOS with the features, and all is UPOS, XPOS, "
    "features and lemmas.  [default: upos, or with -m the column of BASE]",
)
@click.option(
    "--lexicon", metavar="FILE", help="Lines of a word and its possible tags, between tabs."
)
@click.option(
    "--unlabelled", metavar="FILE", multiple=True, help="Raw text to learn from. May be repeated."
)
@tag_field_option
@tagged_format_option
@encoding_option
def command(
    corpora: tuple[str, ...],
    output: str,
    base: str | None,
    ngram: int | None,
    smoothing: str | None,
    unknown: str | None,
    lowercase: bool,
    column: str | None,
    lexicon: str | None,
    unlabelled: tuple[str, ...],
    tag_field: int | None,
    format: str | None,
    encoding: str,
) -> None:
    """Train a tagger on tagged text.

    From CoNLL-U, it also learns to split raw text into sentences and words.

    The defaults are the most accurate: --ngram 3 --smoothing interpolated --unknown spelling.
    Any other smoothing, or way with unseen words, gives one of the textbook's bigram taggers.

    With -m, the new tagger knows the corpus and all that BASE knew. It has the options of BASE,
    and splits text in the same way.

    \b
    Examples:
      trellium train train.conllu -o my.model --column all
      trellium train mine.conllu -m english -o my.model
      trellium train few.tt -o my.model --lexicon words.tsv --unlabelled stories.txt
      trellium train train.tt -o plain.model --ngram 2 --smoothing laplace --unknown uniform
    """
    options = TaggerOptions.complete(ngram, smoothing, unknown, lowercase, column or "upos")
    base_path = None if base == _BUNDLED else base
    check_output(output, *corpora, base_path, lexicon, *unlabelled)
    check_extension(output, "a tagger", ".model")
    reader = CorpusReader(format, options.column, encoding, tag_field)
    if base is None:
        trainer = Trainer(options, chooses_column=column is None)
        if lexicon:
            trainer.lexicon = read_word_list(lexicon, encoding)
        trainer.read_unlabelled(unlabelled, encoding)
        pipeline = trainer.train(_read(reader, corpora))
        if lexicon:
            _name_unused_tags(lexicon, trainer.lexicon, pipeline)
    else:
        _refuse_with_base(
            ngram=ngram,
            smoothing=smoothing,
            unknown=unknown,
            lowercase=lowercase,
            lexicon=lexicon,
            unlabelled=unlabelled,
        )
        pipeline = Pipeline.load(base_path).for_column(column)
        reader = replace(reader, column=pipeline.options.column)
        pipeline = adapted(pipeline, _read(reader, corpora))
    pipeline.save(output)
    if on_terminal():
        click.echo(f"Saved a tagger with {len(pipeline.model.tags):,} tags to {output}.", err=True)


def _refuse_with_base(**options: object) -> None:
    for name, value in options.items():
        if value:
            raise click.UsageError(
                f"--{name} is for a new tagger; with -m, the options of BASE are kept."
            )


def _read(reader: CorpusReader, corpora: tuple[str, ...]) -> Iterator[SentenceBatch]:
    return counted(chain.from_iterable(map(reader.tagged, corpora)), "Reading")


def _name_unused_tags(lexicon: str, words: WordList, pipeline: Pipeline) -> None:
    listed = {composed(tag) for tags in words.values() for tag in tags}
    if strangers := sorted(listed.difference(pipeline.model.tags)):
        shown = ", ".join(strangers[:_STRANGERS_SHOWN])
        if len(strangers) > _STRANGERS_SHOWN:
            shown += "..."
        click.echo(
            f"The corpus never uses these tags of {lexicon}, which were left out: {shown}", err=True
        )
