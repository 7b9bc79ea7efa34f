"""A sentence to a line, with spaces between its tokens.

They are plain words, word/TAG as in Brown, or word_TAG. In .obs, a line of tags stands above.
"""

from collections.abc import Iterator
from itertools import islice, repeat

from trellium.errors import FileError
from trellium.files import PathLike, display_name, is_whole_file
from trellium.formats.obs import format_obs, read_obs
from trellium.formats.scanning import Fields, sentence_offsets
from trellium.formats.sentences import NO_TAG, UNKNOWN_TAG, Blocks, SentenceBatch, SourceText

MARKS = {"slash": "/", "underscore": "_", "tokens": ""}

_WHERE = "where spaces separate the tokens"
_SENTENCES_AT_A_TIME = 2000


def read_sentence_lines(
    blocks: Blocks, name: str, column: str, mark: str
) -> Iterator[SentenceBatch]:
    for first, block in blocks:
        fields = Fields(block, first)
        if not len(lines := fields.lines):
            continue
        if mark:
            marks = fields.last(mark)  # so that 1/2/cd is the word 1/2
            if marks[place := marks.argmin()] < 0:
                cause = f"{fields.texts()[place]!r} has no tag: write word{mark}TAG"
                raise FileError(name, int(lines[place]), cause)
            halves = fields.texts(marks)
            words, columns = halves[0::2], {column: halves[1::2]}
        else:
            words, columns = fields.texts(), {}
        yield SentenceBatch(words, sentence_offsets(lines, 1), columns, name, lines.data)


def format_sentence_lines(batch: SentenceBatch, column: str, mark: str) -> str:
    columns = [_unbroken_words(batch)]
    if mark:
        columns.append(batch.require_tags(column, f", which word{mark}TAG needs"))
        batch.check_fields(columns[1], f" \t{mark}", f"as the tag in word{mark}TAG")
    return batch.joined(columns, mark, " ", "\n")


def _unbroken_words(batch: SentenceBatch) -> list[str]:
    """A token of raw text, such as "20 000", is held together by a no-break space."""
    words = batch.words
    if isinstance(batch.source, SourceText) and " " in "".join(words):
        words = [word.replace(" ", "\xa0") for word in words]
    batch.check_fields(words, " \t", _WHERE)
    return words


def read_obs_sentences(path: PathLike, encoding: str, column: str) -> Iterator[SentenceBatch]:
    entries = read_obs(path, encoding)
    size = _SENTENCES_AT_A_TIME if is_whole_file(path) else 1
    while some := list(islice(entries, size)):
        words: list[str] = []
        tags: list[str] = []
        lines: list[int] = []
        offsets = [0]
        for line, states, outputs in some:
            words += outputs
            tags += states or repeat(NO_TAG, len(outputs))
            lines += repeat(line, len(outputs))
            offsets.append(len(words))
        yield SentenceBatch(words, offsets, {column: tags}, display_name(path), lines)


def format_obs_sentences(batch: SentenceBatch, column: str) -> str:
    words, tags = _unbroken_words(batch), [tag or UNKNOWN_TAG for tag in batch.tags(column)]
    batch.check_fields(tags, " \t", _WHERE)
    entries = []
    for outputs, states in zip(batch.split(words), batch.split(tags), strict=True):
        is_tagged = states.count(UNKNOWN_TAG) < len(states)
        entries.append(format_obs(states if is_tagged else (), outputs))
    return "".join(entries)
