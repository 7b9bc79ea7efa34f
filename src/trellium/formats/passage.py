"""What every corpus format is read into and written from: a run of whole sentences."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

from trellium.errors import FileError, TrelliumError

COLUMNS = ("upos", "xpos", "morph")
NO_TAG = ""

Item = TypeVar("Item")
Blocks = Iterator[tuple[int, str]]  # as `read_blocks` yields them


@dataclass(frozen=True)
class Passage:
    """Sentence i is `words[offsets[i]:offsets[i + 1]]`. Flat lists are what makes tagging quick."""

    words: list[str]
    tags: list[str]  # NO_TAG where the file has none
    offsets: list[int]
    file: str = ""
    lines: Sequence[int] = ()  # the line of each word
    confidences: list[float] | None = None
    # From CoNLL-U, every line, and the place of each word's among them, to be written back.
    source: list[str] = field(default_factory=list)
    source_places: list[int] = field(default_factory=list)

    def split(self, items: list[Item]) -> list[list[Item]]:
        """Cut a list with an item for each word into sentences."""
        return [items[start:stop] for start, stop in pairwise(self.offsets)]

    def joined(self, columns: list[list[str]], within: str, between: str, end: str) -> str:
        """Each word's fields with `within` between them, and `end` after each sentence."""
        # One join of every field and separator is several times as quick as one for each word.
        stride = 2 * len(columns)
        pieces = [*[within] * (stride - 1), between] * len(self.words)
        for place, column in enumerate(columns):
            pieces[2 * place :: stride] = column
        for stop in self.offsets[1:]:
            pieces[stride * stop - 1] = end
        return "".join(pieces)

    def error(self, word: int, cause: str) -> TrelliumError:
        return (
            FileError(self.file, int(self.lines[word]), cause)
            if self.file
            else TrelliumError(cause)
        )

    def require_tags(self, hint: str = "") -> None:
        if not all(self.tags):
            word = self.tags.index(NO_TAG)
            raise self.error(word, f"the word {self.words[word]!r} has no tag{hint}")

    def refuse(self, items: list[str], is_unfit: Callable[[str], object], reason: str) -> None:
        """Name the first of the words or tags that a format cannot hold."""
        for word, item in enumerate(items):
            if is_unfit(item):
                raise self.error(word, f"{item!r} cannot be written {reason}")

    def check_fields(self, items: list[str], separators: str, reason: str) -> None:
        """Refuse words or tags that would not read back: with a separator, or space at an end."""
        text, separators = "".join(items), separators + "\n\r\0"
        if not all(items) or any(character in text for character in separators + " "):
            unfit = set(separators)
            self.refuse(items, lambda s: not s or s != s.strip(" ") or unfit & set(s), reason)
