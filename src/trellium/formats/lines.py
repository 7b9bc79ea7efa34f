"""Plain text with one sequence to a line, of its words or of its characters."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal

from trellium.files import PathLike, read_lines, split_fields
from trellium.formats.block import Entry
from trellium.vocabulary import composed

SPACE = "␣"
"""The symbol for the gap between two words, where the symbols are characters."""

Unit = Literal["word", "char", "letters"]

_LINES_TO_JUDGE = 1000


def read_sequences(path: PathLike, unit: Unit | None, encoding: str = "utf-8") -> Iterator[Entry]:
    """Blank lines are skipped. Characters come as one string.

    With no `unit`, a list of words, one to a line, is read as characters, and other text as words.
    "letters" is characters too, but allows a space between each and the next.
    """
    split = ((number, split_fields(line)) for number, line in read_lines(path, encoding))
    lines: Iterator[tuple[int, list[str]]] = (line for line in split if line[1])
    if unit is None:
        head, held = [], 0
        for line in islice(lines, _LINES_TO_JUDGE):
            head.append(line)
            if (held := held + sum(map(len, line[1]))) > 100 * _LINES_TO_JUDGE:
                break
        is_list = sum(len(words) == 1 for _, words in head) > 0.9 * len(head)
        unit, lines = "char" if is_list else "word", chain(head, lines)
    for number, words in lines:
        if unit == "word" or (unit == "letters" and all(len(composed(w)) == 1 for w in words)):
            yield Entry(number, words)
        else:
            yield Entry(number, composed(SPACE.join(words)))
