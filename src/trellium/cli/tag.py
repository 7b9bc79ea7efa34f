"""`trellium tag`"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click

from trellium.cli.options import encoding_option
from trellium.cli.tag_files import Input, find_inputs, is_folder, with_own_places
from trellium.cli.tagging_options import (
    counted,
    format_option,
    table_options,
    tag_field_option,
    tagger_option,
)
from trellium.errors import FileError, TrelliumError
from trellium.files import PathLike, check_extension, check_output, extension, is_whole_file
from trellium.model.pair import model_files
from trellium.tagging.formats import corpus
from trellium.tagging.formats.sentences import COLUMNS, SentenceBatch, SourceText
from trellium.tagging.pipeline import Pipeline, map_ahead

_WIDE_OUTPUTS = ("conllu", "jsonl", *corpus.OWN_OUTPUTS)  # with room for all columns


@click.command("tag")
@click.argument("files", metavar="[FILE_OR_FOLDER]...", nargs=-1)
@tagger_option
@click.option(
    "-o",
    "--output",
    default="-",
    metavar="FILE_OR_FOLDER",
    help="Write here, not to standard output. A folder gets a file for each input.",
)
@format_option
@click.option(
    "--output-format",
    type=click.Choice([*corpus.TAGGED_OUTPUTS, *corpus.OWN_OUTPUTS]),
    help="By default, that of the output's name, or else of a tagged input, XML or a table, "
    "or else tt; for all columns, conllu.",
)
@click.option(
    "--column",
    type=click.Choice(COLUMNS),
    help="What to fill in, for a tagger that learned all columns.  [default: the tagger's own]",
)
@tag_field_option
@click.option(
    "--rules",
    "rules_path",
    metavar="FILE",
    help="Lines of a word, its tag and its lemma, between tabs, which overrule the tagger. "
    "A word alone stays whole, and with a period it is an abbreviation.",
)
@click.option("--confidence", is_flag=True, help="Add each tag's probability.")
@click.option("--keep-tags", is_flag=True, help="Keep to the tags in FILE: fill in each _ or A|B.")
@click.option(
    "--dummy-heads",
    is_flag=True,
    help="In CoNLL-U, hang all words on the first, for tools that insist on a tree.",
)
@table_options
@encoding_option
def command(
    files: tuple[str, ...],
    model_path: str | None,
    output: str,
    format: str | None,
    output_format: str | None,
    column: str | None,
    tag_field: int | None,
    rules_path: str | None,
    confidence: bool,
    keep_tags: bool,
    dummy_heads: bool,
    text_column: str | None,
    id_column: str | None,
    encoding: str,
    **layout: Any,
) -> None:
    """Give each word of some files or folders, or of standard input, its part of speech.

    A file is raw text, XML, a table or a corpus. In CoNLL-U, only the tagger's own columns change.

    \b
    Examples:
      echo "Time flies like an arrow." | trellium tag
      trellium tag test.conllu -m my.model -o tagged.conllu
      trellium tag stories/ -o tagged/ --column all
      trellium tag reviews.csv --text-column body -o words.csv
    """
    if not text_column and (id_column or any(value is not None for value in layout.values())):
        raise TrelliumError("the options for a table need --text-column, to say where its text is")
    if text_column and (tag_field or format not in (None, "text", "lines")):
        raise TrelliumError("a table's column holds raw text, so its format is text or lines")
    inputs = find_inputs(files or ["-"], output)
    sources: list[PathLike] = [*(each.path for each in inputs), *model_files(model_path)]
    sources += [rules_path] if rules_path else []
    has_many = len(files) > 1 or inputs[0].path not in (*files, "-")
    to_folder = is_folder(output, has_many)
    if not to_folder:
        check_output(output, *sources)
        output_format = _named_format(output, output_format, bool(text_column))

    pipeline = Pipeline.load(model_path, lazily=True).for_column(column)
    if rules_path:
        from trellium.tagging.rules import TagNames
        from trellium.tagging.rules_file import read_rules

        tags = TagNames(pipeline.model, pipeline.morphology)
        pipeline = pipeline.with_rules(read_rules(rules_path, encoding, tags))
    reader = corpus.CorpusReader(
        format, pipeline.options.column, encoding, tag_field, pipeline.tokeniser
    )
    table = _Table(text_column, id_column, layout) if text_column else None
    job = _Job(pipeline, reader, table, output_format, column, confidence, keep_tags, dummy_heads)
    if to_folder:
        _write_folder(job, with_own_places(inputs), Path(output), sources)
    elif has_many:
        job.write(output, _as_one(job, inputs))
    else:
        job.write(output, job.tagged(inputs[0].path))


def _named_format(output: str, format: str | None, is_table: bool) -> str | None:
    """Like `corpus.output_format`, with the formats that only this command writes."""
    if format == "xml" or (not format and extension(output) == ".xml"):
        check_extension(output, "the format xml", ".xml")
        return "xml"
    if format == "csv" or (not format and is_table and extension(output) in (".csv", ".tsv")):
        check_extension(output, "a table", ".csv", ".tsv")
        return "csv"
    return corpus.output_format(output, format)


class _Table(NamedTuple):
    text_column: str
    id_column: str | None
    layout: dict[str, Any]  # the arguments of `CsvOptions`


class _Tagged(NamedTuple):
    """Batches that are tagged as they are taken, and the format and column to write them in."""

    batches: Iterator[SentenceBatch]
    format: str
    column: str


@dataclass(frozen=True)
class _Job:
    """What is done with every input."""

    pipeline: Pipeline
    reader: corpus.CorpusReader
    table: _Table | None
    output_format: str | None
    column: str | None
    confidence: bool
    keep_tags: bool
    dummy_heads: bool

    def tagged(self, path: str) -> _Tagged:
        format, batches = self._open(path)
        written = self.output_format or self._usual_output(format)
        self._check(path, format, written)
        pipeline = self.pipeline
        if pipeline.options.column == "all" and written not in _WIDE_OUTPUTS:
            pipeline = pipeline.for_column("upos")
        annotate = partial(pipeline.annotate, confident=self.confidence, keeps_tags=self.keep_tags)
        # Reading ahead would keep a pipe waiting for its answer.
        tagged = map_ahead(annotate, batches) if is_whole_file(path) else map(annotate, batches)
        return _Tagged(tagged, written, pipeline.options.column)

    def write(self, output: PathLike, tagged: _Tagged) -> None:
        shown = counted(tagged.batches, "Tagging", output != "-")
        corpus.write_batches(output, shown, tagged.format, tagged.column, self.dummy_heads)

    def _open(self, path: str) -> tuple[str, Iterator[SentenceBatch]]:
        if self.table is None:
            return self.reader.open(path, skips_tags=not self.keep_tags)
        from trellium.data.csv_file import CsvOptions
        from trellium.tagging.formats.tables import read_text_column

        text_column, id_column, layout = self.table
        options = CsvOptions(encoding=self.reader.encoding, **layout)
        by_line = self.reader.format == "lines"
        tokeniser = self.pipeline.tokeniser
        return "csv", read_text_column(path, text_column, id_column, options, tokeniser, by_line)

    def _usual_output(self, format: str) -> str:
        if format in corpus.OWN_OUTPUTS:
            return format
        if format in corpus.TAGGED_FORMATS and self.column != "all":
            return format
        return "conllu" if self.pipeline.options.column == "all" else "tt"

    def _check(self, path: str, format: str, written: str) -> None:
        if written in corpus.OWN_OUTPUTS and format != written:
            source = "XML" if written == "xml" else "a table, with --text-column"
            raise FileError(
                path, None, f"this is {format}; {written} is written only from {source}"
            )
        if self.column == "all" and written not in _WIDE_OUTPUTS:
            raise TrelliumError(f"{written} has room for one column; write conllu or jsonl for all")
        if written == "t":
            raise TrelliumError("a .t file has no room for tags; name a .tt file")
        if self.confidence and written not in ("tt", "columns", *_WIDE_OUTPUTS):
            raise TrelliumError(f"{written} has no room for confidences; write tt, conllu or jsonl")
        if self.dummy_heads and written != "conllu":
            raise TrelliumError(f"{written} has no room for heads; write conllu")


def _as_one(job: _Job, inputs: list[Input]) -> _Tagged:
    """Several files, one after another, in the format that suits the first."""
    first = job.tagged(inputs[0].path)
    if first.format == "xml" and len(inputs) > 1:
        raise TrelliumError("several XML documents cannot be one; name a folder to write in")
    job = replace(job, output_format=first.format)

    def batches() -> Iterator[SentenceBatch]:
        sentences = 0
        for number, (path, _) in enumerate(inputs):
            sentences_before_file = sentences
            for batch in (job.tagged(path) if number else first).batches:
                if isinstance(batch.source, SourceText):
                    batch = replace(batch, source=batch.source._replace(sentences_before=sentences))
                opens = sentences == sentences_before_file
                yield replace(batch, document=path, opens_document=opens)
                sentences += len(batch.offsets) - 1

    return first._replace(batches=batches())


def _write_folder(job: _Job, inputs: list[Input], folder: Path, sources: list[PathLike]) -> None:
    """A faulty file is reported, and does not keep the others from being tagged."""
    protected = {Path(source).resolve() for source in sources}
    failures = 0
    for path, place in inputs:
        try:
            tagged = job.tagged(path)
            target = folder / f"{place}{corpus.usual_extension(tagged.format)}"
            if target.resolve() in protected:
                raise FileError(str(target), None, "this is an input too; name another folder")
            target.parent.mkdir(parents=True, exist_ok=True)
            job.write(target, tagged)
        except (FileNotFoundError, PermissionError) as error:
            click.echo(f"trellium: {error.filename}: {error.strerror}", err=True)
            failures += 1
        except FileError as error:
            click.echo(f"trellium: {error}", err=True)
            failures += 1
    if failures:
        raise TrelliumError(f"{failures:,} of {len(inputs):,} files could not be tagged")
