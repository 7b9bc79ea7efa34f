"""A sentence to a line, with spaces between its tokens: plain words, or word/TAG as in Brown."""

from collections.abc import Iterator

from trellium.errors import FileError
from trellium.formats.passage import NO_TAG, Blocks, Passage
from trellium.formats.scanning import Fields, sentence_offsets

_WHERE = "where spaces separate the tokens"


def read_sentence_lines(blocks: Blocks, name: str, *, tagged: bool) -> Iterator[Passage]:
    for first, block in blocks:
        fields = Fields(block, first)
        if not len(lines := fields.lines):
            continue
        if tagged:
            slashes = fields.last("/")  # so that 1/2/cd is the word 1/2
            if slashes[place := slashes.argmin()] < 0:
                cause = f"{fields.texts()[place]!r} has no tag: write word/TAG"
                raise FileError(name, int(lines[place]), cause)
            halves = fields.texts(slashes)
            words, tags = halves[0::2], halves[1::2]
        else:
            words, tags = fields.texts(), [NO_TAG] * len(lines)
        yield Passage(words, tags, sentence_offsets(lines, 1), name, lines.data)


def format_sentence_lines(passage: Passage, *, tagged: bool) -> str:
    passage.check_fields(passage.words, " \t", _WHERE)
    if tagged:
        passage.require_tags(", which word/TAG needs")
        passage.check_fields(passage.tags, " \t/", "as the tag in word/TAG")
    return passage.joined(
        [passage.words, passage.tags] if tagged else [passage.words], "/", " ", "\n"
    )
