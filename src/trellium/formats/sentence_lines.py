"""A sentence to a line, with spaces between its tokens: plain words, or word/TAG as in Brown."""

from collections.abc import Iterator
from itertools import chain, repeat

from trellium.files import split_fields
from trellium.formats.passage import NO_TAG, Blocks, Passage

_WHERE = "where spaces separate the tokens"


def read_sentence_lines(blocks: Blocks, name: str, *, tagged: bool) -> Iterator[Passage]:
    for first, block in blocks:
        tokens: list[str] = []
        numbers: list[int] = []
        offsets = [0]
        for number, line in enumerate(block.split("\n"), first):
            if sentence := split_fields(line):
                tokens += sentence
                numbers += repeat(number, len(sentence))
                offsets.append(len(tokens))
        passage = Passage(tokens, [NO_TAG] * len(tokens), offsets, name, numbers)
        if tokens:
            yield _split_tags(passage) if tagged else passage


def _split_tags(passage: Passage) -> Passage:
    """The last slash counts, so that 1/2/cd is the word 1/2."""
    parts = list(chain.from_iterable(map(str.rpartition, passage.words, repeat("/"))))
    words, tags = parts[0::3], parts[2::3]
    if not all(parts):
        place = parts.index("") // 3
        raise passage.error(place, f"{passage.words[place]!r} has no tag: write word/TAG")
    return Passage(words, tags, passage.offsets, passage.file, passage.lines)


def format_sentence_lines(passage: Passage, *, tagged: bool) -> str:
    passage.check_fields(passage.words, " \t", _WHERE)
    if tagged:
        passage.require_tags(", which word/TAG needs")
        passage.check_fields(passage.tags, " \t/", "as the tag in word/TAG")
    return passage.joined(
        [passage.words, passage.tags] if tagged else [passage.words], "/", " ", "\n"
    )
