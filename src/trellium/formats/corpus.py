"""Reading and writing a corpus in any of the formats, as a stream of passages."""

from collections.abc import Container, Iterable, Iterator

import numpy as np

from trellium.errors import FileError, TrelliumError
from trellium.files import PathLike, display_name, extension, read_blocks, write_text
from trellium.formats.columns import format_columns, read_columns
from trellium.formats.conllu import format_conllu, read_conllu
from trellium.formats.obs_passages import format_obs_passage, read_obs_passages
from trellium.formats.paragraphs import too_long
from trellium.formats.passage import COLUMNS, Passage
from trellium.formats.prose import read_prose
from trellium.formats.recognition import named_format, recognise
from trellium.formats.sentence_lines import format_sentence_lines, read_sentence_lines
from trellium.limits import MAX_SENTENCE_WORDS

TAGGED_FORMATS = ("tt", "conllu", "slash", "obs")
WRITTEN_FORMATS = (*TAGGED_FORMATS, "t", "tokens")
FORMATS = (*WRITTEN_FORMATS, "text")


def read_passages(
    path: PathLike,
    format: str | None = None,
    *,
    column: str = "upos",
    encoding: str = "utf-8",
    needs_tags: bool = False,
    known: Container[str] | None = None,
) -> tuple[str, Iterator[Passage]]:
    """The file's format, and its passages. `known` words guide the tokeniser of raw text."""
    name, blocks = display_name(path), read_blocks(path, encoding)
    note = ""
    if not (format := format or named_format(path)):
        format, blocks = recognise(blocks, needs_tags)
        note = f" (the file was taken for {format}; --format names another)"
    _check_names(format, FORMATS, column)
    if format in ("tt", "t"):
        passages = read_columns(blocks, name, tagged=format == "tt")
    elif format in ("slash", "tokens"):
        passages = read_sentence_lines(blocks, name, tagged=format == "slash")
    elif format == "conllu":
        passages = read_conllu(blocks, name, column)
    elif format == "obs":
        passages = read_obs_passages(path, encoding)
    else:
        passages = read_prose(blocks, name, known)
    hint = f" in the {column} column" if format == "conllu" else ""
    return format, _noted(_checked(passages, needs_tags, hint), note)


def _noted(passages: Iterator[Passage], note: str) -> Iterator[Passage]:
    try:
        yield from passages
    except FileError as error:
        raise FileError(error.file, error.line, error.cause + note) from None


def _checked(passages: Iterator[Passage], needs_tags: bool, hint: str) -> Iterator[Passage]:
    for passage in passages:
        if len(passage.words) > MAX_SENTENCE_WORDS:
            lengths = np.diff(passage.offsets)
            if lengths.max() > MAX_SENTENCE_WORDS:
                raise too_long(passage.file, passage.lines[passage.offsets[lengths.argmax()]])
        if needs_tags:
            passage.require_tags(hint)
        yield passage


def _check_names(format: str, formats: tuple[str, ...], column: str) -> None:
    for kind, name, names in (("format", format, formats), ("column", column, COLUMNS)):
        if name not in names:
            raise TrelliumError(f"the {kind} must be one of {', '.join(names)}, not {name!r}")


def output_format(path: PathLike, tagged: bool = True) -> str | None:
    """The format that a file to be written asks for by its name."""
    if extension(path) == ".txt":
        return "slash" if tagged else "tokens"
    return named_format(path)


def format_passage(passage: Passage, format: str, column: str) -> str:
    if format in ("tt", "t"):
        return format_columns(passage, tagged=format == "tt")
    if format in ("slash", "tokens"):
        return format_sentence_lines(passage, tagged=format == "slash")
    return format_conllu(passage, column) if format == "conllu" else format_obs_passage(passage)


def write_passages(path: PathLike, passages: Iterable[Passage], format: str, column: str) -> None:
    """Each passage is sent on at once. A file takes the place of an earlier one only when whole."""
    _check_names(format, WRITTEN_FORMATS, column)
    with write_text(path) as stream:
        guard = True
        for passage in passages:
            text = format_passage(passage, format, column)
            # A reader drops one byte-order mark, so a first word that begins with one needs two.
            stream.write("\ufeff" + text if guard and text.startswith("\ufeff") else text)
            guard = guard and not text
            if path == "-":
                stream.flush()
