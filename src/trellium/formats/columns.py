"""A word to a line, and a blank line after each sentence: .t, or .tt with a tag after each word."""

import re
from collections.abc import Iterator
from itertools import repeat

import numpy as np

from trellium.arrays import Ints
from trellium.errors import FileError
from trellium.files import split_fields
from trellium.formats.paragraphs import whole_sentences
from trellium.formats.passage import NO_TAG, Blocks, Passage
from trellium.formats.scanning import Fields, sentence_offsets

_CONFIDENCE = re.compile(r"[01]\.\d+")


def read_columns(blocks: Blocks, name: str, *, tagged: bool) -> Iterator[Passage]:
    for first, block in whole_sentences(blocks, name):
        fields, width = Fields(block, first), 1 + tagged
        if not len(fields.lines):
            continue
        numbers = fields.lines[::width].copy()
        in_rows = np.array_equal(numbers, fields.lines[width - 1 :: width])
        spaced = " " in block and "\t" in block  # a space may then be inside a word
        if in_rows and (np.diff(numbers) > 0).all() and not spaced:
            texts = fields.texts()
            words, tags = (texts[0::2], texts[1::2]) if tagged else (texts, [NO_TAG] * len(texts))
        else:
            numbers = np.unique(fields.lines)
            lines = list(filter(None, (line.strip(" \t") for line in block.split("\n"))))
            if tagged:
                pairs = map(_word_and_tag, lines, numbers.tolist(), repeat(name))
                words, tags = map(list, zip(*pairs, strict=True))
            else:
                _refuse_tabs(lines, numbers, name)
                words, tags = lines, [NO_TAG] * len(lines)
        yield Passage(words, tags, sentence_offsets(numbers, 2), name, numbers.data)


def _refuse_tabs(lines: list[str], numbers: Ints, name: str) -> None:
    for number, line in zip(numbers.tolist(), lines, strict=True):
        if "\t" in line:
            cause = "a .t file has one column, and this line has more; for words with tags"
            raise FileError(name, number, f"{cause}, use --format tt")


def _word_and_tag(line: str, number: int, name: str) -> tuple[str, str]:
    """Tabs separate the columns, so that a word may hold a space. Failing those, spaces do."""
    if "\t" in line:
        fields = list(filter(None, (field.strip(" ") for field in line.split("\t"))))
    else:
        fields = split_fields(line)
    if len(fields) == 3 and "\t" in line and _CONFIDENCE.fullmatch(fields[2]):
        fields.pop()
    if len(fields) > 2:
        cause = f"{len(fields)} columns, where there should be a word, a tab and a tag"
        raise FileError(name, number, cause)
    return fields[0], fields[1] if len(fields) == 2 else NO_TAG


def format_columns(passage: Passage, *, tagged: bool) -> str:
    columns = [passage.words]
    if tagged:
        passage.require_tags(", which a .tt file needs")
        columns.append(passage.tags)
    for column in columns:
        passage.check_fields(column, "\t", "in a column")
    if passage.confidences is not None:
        columns.append([f"{confidence:.4f}" for confidence in passage.confidences])
    return passage.joined(columns, "\t", "\n", "\n\n")
