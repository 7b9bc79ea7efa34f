"""Reading and writing a corpus in any of the formats."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from trellium.data.csv_writer import delimiter_for
from trellium.errors import MAX_SENTENCE_WORDS, FileError, TrelliumError, check_count, option
from trellium.files import (
    PathLike,
    check_extension,
    display_name,
    extension,
    is_whole_file,
    read_blocks,
    write_text,
)
from trellium.tagging.formats import columns, conllu
from trellium.tagging.formats.annotated import format_json_lines
from trellium.tagging.formats.columns import MARKS
from trellium.tagging.formats.prose import Tokeniser, read_prose
from trellium.tagging.formats.recognition import recognise
from trellium.tagging.formats.sentences import (
    COLUMNS,
    TAG_COLUMNS,
    UNKNOWN_TAG,
    Blocks,
    SentenceBatch,
    TaggedSentence,
    batches_of_pairs,
    main_column,
    too_long,
)

TAGGED_FORMATS = ("tt", "conllu", "columns", "slash", "underscore", "obs")
RAW_FORMATS = ("text", "lines", "xml")
FORMATS = (*TAGGED_FORMATS, "t", "tokens", *RAW_FORMATS)
TAGGED_OUTPUTS = (*TAGGED_FORMATS, "jsonl")
OUTPUTS = (*TAGGED_OUTPUTS, "t", "tokens")
OWN_OUTPUTS = ("xml", "csv")  # only for tagging an input of the same kind

_CONLLU_BLOCKS = 3
_TABLES = (".csv", ".json", ".jsonl", ".xls", ".xlsx", ".parquet")

_EXTENSIONS = {
    "tt": (".tt", ".tsv"),
    "t": (".t",),
    "conllu": (".conllu", ".conllup"),
    "obs": (".obs",),
    "jsonl": (".jsonl",),
}


@dataclass(frozen=True)
class CorpusReader:
    """How to read corpora."""

    format: str | None = None
    column: str = "upos"
    encoding: str = "utf-8"
    tag_field: int | None = None
    tokeniser: Tokeniser | None = None  # for raw text

    def __post_init__(self) -> None:
        _check_choice("format", self.format, FORMATS)
        _check_choice("column", self.column, COLUMNS)
        if self.tag_field is not None:
            check_count(self.tag_field, "the tags' field", 2)
            if self.format not in (None, "columns"):
                raise TrelliumError(f"a tag field is for the format columns, not {self.format}")

    def open(
        self, path: PathLike, *, needs_tags: bool = False, skips_tags: bool = False
    ) -> tuple[str, Iterator[SentenceBatch]]:
        """The file's format, and its batches. `skips_tags` saves the work of taking them out."""
        name = display_name(path)
        blocks = read_blocks(path, self.encoding)
        format = self.format
        note = ""
        if not format and extension(path) in _TABLES:
            cause = f"{extension(path)} is no corpus format. Take the text out of it, or give "
            if extension(path) == ".csv" and self.tokeniser:
                cause += f"{option('text_column')} to tag one column, or "
            cause += f"{option('format', 'text')} to tag all that it holds"
            raise FileError(name, None, cause)
        if not format and extension(path) != ".tsv":
            format = _named_format(path)
        if not format and self.tag_field:
            format = "columns"
        if not format:
            format, blocks = recognise(blocks, name, needs_tags)
            note = f" (the file was taken for {format}; {option('format')} names another)"
        if needs_tags and format == "columns" and not self.tag_field:
            cause = f"it has several columns; say which has the tags with {option('tag_field')}"
            raise FileError(name, None, f"{cause}, counting from 1")
        if needs_tags and self.column == "all" and format != "conllu":
            raise FileError(name, None, f"only CoNLL-U has all columns, and this is {format}")
        batches = _within_limit(self._batches(path, format, blocks, skips_tags))
        if needs_tags:
            batches = _with_tags(batches, name, self.column, format == "conllu")
        return format, _noted(batches, note)

    def tagged(self, path: PathLike) -> Iterator[SentenceBatch]:
        """The batches of a file that must have words, and a tag or `_` for each."""
        return (batch for batch in self.open(path, needs_tags=True)[1] if batch.words)

    def treebank(self, path: PathLike) -> Iterator[SentenceBatch]:
        """Like `tagged`, for a job that needs the raw text too."""
        name = display_name(path)
        format, batches = self.open(path)
        if format != "conllu":
            cause = "scoring from raw text needs a treebank in CoNLL-U, with the text and its tags"
            raise FileError(name, None, f"{cause}, and this is {format}")
        return (batch for batch in _with_tags(batches, name, self.column, True) if batch.words)

    def _batches(
        self, path: PathLike, format: str, blocks: Blocks, skips_tags: bool
    ) -> Iterator[SentenceBatch]:
        name = display_name(path)
        column = main_column(self.column)
        if format in ("tt", "t"):
            return columns.read_tt(blocks, name, column, tagged=format == "tt")
        if format == "columns":
            return columns.read_columns(blocks, name, column, self.tag_field)
        if format in MARKS:
            return columns.read_sentence_lines(blocks, name, column, MARKS[format])
        if format == "obs":
            return columns.read_obs_sentences(path, self.encoding, column)
        if format == "conllu":
            # Its lines are long, and the tagger is quicker on batches of many words.
            blocks = _joined(blocks, _CONLLU_BLOCKS) if is_whole_file(path) else blocks
            return conllu.read_conllu(blocks, name, None if skips_tags else self.column)
        if (tokeniser := self.tokeniser) is None:
            # Its patterns take a while to load.
            from trellium.tagging.formats.rule_tokeniser import RuleTokeniser

            tokeniser = RuleTokeniser()
        if format == "xml":
            from trellium.tagging.formats.xml import read_xml

            return read_xml(blocks, name, tokeniser)
        return read_prose(blocks, name, tokeniser, by_line=format == "lines")


def _joined(blocks: Blocks, count: int) -> Blocks:
    while some := list(islice(blocks, count)):
        yield some[0][0], "".join(block for _, block in some)


def _check_choice(kind: str, name: str | None, names: tuple[str, ...]) -> None:
    if name is not None and name not in names:
        raise TrelliumError(f"the {kind} must be one of {', '.join(names)}, not {name!r}")


def _noted(batches: Iterator[SentenceBatch], note: str) -> Iterator[SentenceBatch]:
    try:
        yield from batches
    except FileError as error:
        raise FileError(error.file, error.line, error.cause + note) from None


def _within_limit(batches: Iterator[SentenceBatch]) -> Iterator[SentenceBatch]:
    for batch in batches:
        if len(batch.words) > MAX_SENTENCE_WORDS:
            lengths = np.diff(batch.offsets)
            if lengths.max() > MAX_SENTENCE_WORDS:
                raise too_long(batch.file, batch.lines[batch.offsets[lengths.argmax()]])
        yield batch


def _with_tags(
    batches: Iterator[SentenceBatch], name: str, column: str, is_conllu: bool
) -> Iterator[SentenceBatch]:
    has_words = False
    has_tags = False
    for batch in batches:
        tags = batch.require_tags(column)
        has_words = has_words or bool(tags)
        has_tags = has_tags or tags.count(UNKNOWN_TAG) < len(tags)
        yield batch
    if not has_words:
        raise FileError(name, None, "the corpus is empty: it has no tagged words")
    if not has_tags:
        cause = "no word has a tag"
        if is_conllu:
            cause += f" in the {main_column(column)} column; {option('column')} names another"
        raise FileError(name, None, cause)


def usual_extension(format: str) -> str:
    """What the name of a file in this format ends in."""
    return f".{format}" if format in OWN_OUTPUTS else _EXTENSIONS.get(format, (".txt",))[0]


def output_format(path: PathLike, format: str | None, tagged: bool = True) -> str | None:
    """`format`, or else the one that the file's name asks for. The two must not disagree."""
    _check_choice("format", format, OUTPUTS)
    format = format or _named_format(path)
    if not format and extension(path) == ".txt":
        return "slash" if tagged else "tokens"
    if format:
        own = (".txt", ".tsv") if format == "columns" else _EXTENSIONS.get(format, (".txt",))
        check_extension(path, f"the format {format}", *own)
    else:
        check_extension(path, "a corpus", ".tt, .conllu, .jsonl or .txt")
    return format


def write_batches(
    path: PathLike,
    batches: Iterable[SentenceBatch],
    format: str,
    column: str,
    dummy_heads: bool = False,
) -> None:
    """Each batch is sent on at once. A file takes the place of an earlier one only when whole."""
    with write_text(path) as stream:
        if format == "csv":
            from trellium.tagging.formats.tables import write_word_table

            write_word_table(stream, batches, column, delimiter_for(path))
            return
        needs_header = extension(path) == ".conllup"
        is_first = True
        for batch in batches:
            text = _formatted(batch, format, column, dummy_heads)
            if is_first and text and needs_header and not conllu.HEADER.match(text):
                text = conllu.PLUS_HEADER + text
            # A reader drops one byte-order mark, so a first word that begins with one needs two.
            stream.write("\ufeff" + text if is_first and text.startswith("\ufeff") else text)
            is_first = is_first and not text
            if path == "-":
                stream.flush()


def _formatted(batch: SentenceBatch, format: str, column: str, dummy_heads: bool) -> str:
    if batch.markup is not None and format in ("xml", "tt"):
        from trellium.tagging.formats.xml import format_vertical

        return format_vertical(batch, column, escapes=format == "xml")
    if format == "conllu":
        return conllu.format_conllu(batch, dummy_heads)
    if format in MARKS:
        return columns.format_sentence_lines(batch, column, MARKS[format])
    if format == "obs":
        return columns.format_obs_sentences(batch, column)
    if format == "jsonl":
        return format_json_lines(batch)
    return columns.format_columns(batch, format, column)


def read_corpus(
    path: PathLike,
    format: str | None = None,
    *,
    column: str = "upos",
    encoding: str = "utf-8",
    tag_field: int | None = None,
) -> Iterator[list[tuple[str, str]]]:
    """Yield each sentence of a tagged corpus as (word, tag) pairs. A tag left open is "_".

    path: A file, which may be gzipped, or "-" for standard input.
    format: One of the corpus formats, if the file's name or first lines do not show it.
    column: Which of CoNLL-U's tags to take: "upos", "xpos" or "morph".
    encoding: That of the file.
    tag_field: In a file of several columns, the one with the tags, counted from 1.
    """
    _check_choice("column", column, TAG_COLUMNS)
    for batch in CorpusReader(format, column, encoding, tag_field).tagged(path):
        yield from batch.split(list(zip(batch.words, batch.tags(column), strict=True)))


def read_words(
    path: PathLike, format: str | None = None, *, encoding: str = "utf-8"
) -> Iterator[list[str]]:
    """Yield the words of each sentence of a corpus, tagged or not, or of raw text.

    The arguments are those of `read_corpus`. Raw text is split by rule, as in `split_text`.
    """
    for batch in CorpusReader(format, encoding=encoding).open(path, skips_tags=True)[1]:
        yield from batch.split(batch.words)


def write_corpus(
    path: PathLike,
    sentences: Iterable[TaggedSentence],
    format: str | None = None,
    *,
    column: str = "upos",
) -> None:
    """Write tagged sentences, atomically.

    path: The file, which is gzipped if its name ends in .gz, or "-" for standard output.
    sentences: Each is a list of (word, tag) pairs.
    format: One of the corpus formats, if the file's name does not show it.
    column: Where the tags go in CoNLL-U: "upos", "xpos" or "morph".
    """
    _check_choice("column", column, TAG_COLUMNS)
    if not (format := output_format(path, format)):
        raise TrelliumError(f"name the format of {path}: one of {', '.join(TAGGED_OUTPUTS)}")
    write_batches(path, batches_of_pairs(sentences, column), format, column)


def _named_format(path: PathLike) -> str | None:
    return next((name for name, ends in _EXTENSIONS.items() if extension(path) in ends), None)
