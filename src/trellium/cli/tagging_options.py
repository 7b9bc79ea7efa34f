"""What the commands that read corpora share: options, and a count of the words read."""

from collections.abc import Iterable, Iterator

import click

from trellium.cli.options import layout_options, option_group
from trellium.display import progress_bar
from trellium.tagging.formats.corpus import FORMATS, TAGGED_FORMATS
from trellium.tagging.formats.sentences import TAG_COLUMNS, SentenceBatch

_FORMAT_HELP = "The format of the input, if its name or first lines do not show it."

format_option = click.option("--format", type=click.Choice(FORMATS), help=_FORMAT_HELP)
tagged_format_option = click.option(
    "--format", type=click.Choice(TAGGED_FORMATS), help=_FORMAT_HELP
)
column_option = click.option(
    "--column",
    type=click.Choice(TAG_COLUMNS),
    default="upos",
    show_default=True,
    help="Which of CoNLL-U's tags: morph is UPOS with the features.",
)
tag_field_option = click.option(
    "--tag-field",
    type=click.IntRange(2),
    metavar="N",
    help="In a file of several columns, the one with the tags, counted from 1.",
)
tagger_option = click.option(
    "-m",
    "--model",
    "model_path",
    metavar="MODEL",
    help="A tagger from `trellium train`, or the base name of a .trans and .emit pair.  "
    "[default: the bundled English one]",
)
table_options = option_group(
    click.option("--text-column", metavar="NAME", help="CSV: the column to tag."),
    click.option(
        "--id-column", metavar="NAME", help="CSV: the column that names rows.  [default: 1, 2, ...]"
    ),
    layout_options,
)


def counted(
    batches: Iterable[SentenceBatch], label: str, show: bool = True
) -> Iterator[SentenceBatch]:
    """Pass the batches on, and show how many words have gone by."""
    with progress_bar(label, None, "words", show=show) as advance:
        for batch in batches:
            yield batch
            advance(len(batch.words), "")
