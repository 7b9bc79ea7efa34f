"""Cutting a stream at blank lines, for the formats in which those end a sentence."""

import re

from trellium.errors import FileError
from trellium.formats.passage import Blocks
from trellium.limits import MAX_SENTENCE_WORDS

_UP_TO_LAST_BLANK = re.compile(r"(?s:.*\n|)[ \t]*\n")


def whole_sentences(blocks: Blocks, name: str) -> Blocks:
    """Yield blocks that end with a blank line, each as soon as that line has arrived."""
    waiting: list[str] = []
    first = 1
    for number, block in blocks:
        if found := _UP_TO_LAST_BLANK.match(block):
            yield first, "".join([*waiting, found[0]])
            waiting, first = [block[found.end() :]], number + found[0].count("\n")
        else:
            waiting.append(block)
            if number - first > MAX_SENTENCE_WORDS:
                raise too_long(name, first)
    if any(waiting):
        yield first, "".join([*waiting, "\n"])


def too_long(name: str, line: int) -> FileError:
    cause = f"the sentence is longer than the limit of {MAX_SENTENCE_WORDS:,} words"
    return FileError(name, line, f"{cause}; a blank line ends one")
