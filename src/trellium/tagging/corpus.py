"""Corpus files as sentences of (word, tag) pairs, which is how the library takes them."""

from collections.abc import Iterable, Iterator

from trellium.errors import FileError, TrelliumError
from trellium.files import PathLike, display_name
from trellium.formats.corpus import TAGGED_FORMATS, output_format, read_passages, write_passages
from trellium.formats.passage import Passage
from trellium.tagging.batches import TaggedSentence, in_tagged_passages


def tagged_passages(
    path: PathLike, format: str | None = None, column: str = "upos", encoding: str = "utf-8"
) -> Iterator[Passage]:
    """The passages of a file that must have words, and a tag for each."""
    _, passages = read_passages(path, format, column=column, encoding=encoding, needs_tags=True)
    is_empty = True
    for passage in passages:
        if passage.words:
            is_empty = False
            yield passage
    if is_empty:
        raise FileError(display_name(path), None, "the corpus is empty: it has no tagged words")


def read_corpus(
    path: PathLike, format: str | None = None, *, column: str = "upos", encoding: str = "utf-8"
) -> Iterator[list[tuple[str, str]]]:
    """Yield each sentence of a tagged corpus. `column` says which of CoNLL-U's tags to take."""
    for passage in tagged_passages(path, format, column, encoding):
        yield from passage.split(list(zip(passage.words, passage.tags, strict=True)))


def read_words(
    path: PathLike, format: str | None = None, *, encoding: str = "utf-8"
) -> Iterator[list[str]]:
    """Yield the words of each sentence of a corpus, tagged or not, or of raw text."""
    for passage in read_passages(path, format, encoding=encoding)[1]:
        yield from passage.split(passage.words)


def write_corpus(
    path: PathLike,
    sentences: Iterable[TaggedSentence],
    format: str | None = None,
    *,
    column: str = "upos",
) -> None:
    """Write tagged sentences, atomically, in `format` or the one that the file's name asks for."""
    if not (format := format or output_format(path)):
        raise TrelliumError(f"name the format of {path}: one of {', '.join(TAGGED_FORMATS)}")
    write_passages(path, in_tagged_passages(sentences), format, column)
