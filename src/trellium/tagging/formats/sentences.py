"""Sentences as flat batches, which every corpus and every list of sentences is read into."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from trellium.arrays import Array, Bools, Ints
from trellium.errors import MAX_SENTENCE_WORDS, FileError, SequenceError, TrelliumError, check_limit

TAG_COLUMNS = ("upos", "xpos", "morph")
COLUMNS = (*TAG_COLUMNS, "all")
UNKNOWN_TAG = "_"  # the annotator left it open
NO_TAG = ""  # the file has no place for one, or leaves that place empty

Item = TypeVar("Item")
Blocks = Iterator[tuple[int, str]]  # as `read_blocks` yields them
TaggedSentence = Iterable[Sequence[str]]

_WORDS_AT_A_TIME = 1 << 17


def column_names(column: str | None) -> tuple[str, ...]:
    """The columns of a batch that a choice of the option `column` stands for."""
    if column is None:
        return ()
    return ("upos", "xpos", "feats", "lemma") if column == "all" else (column,)


def main_column(column: str) -> str:
    """The column that is meant where there is room for just one tag."""
    return column_names(column)[0]


def morph_tags(upos: list[str], feats: list[str]) -> list[str]:
    """The tags of the column morph, such as "NOUN|Number=Sing"."""
    both = zip(upos, feats, strict=True)
    return [tag if UNKNOWN_TAG in (tag, some) else f"{tag}|{some}" for tag, some in both]


class SourceText(NamedTuple):
    """Raw text. Word i is at `text[starts[i]:ends[i]]`."""

    text: str
    starts: Ints
    ends: Ints
    multiword: Ints  # a row for each token of several words: its first word, and the one after it
    opens_paragraph: Bools  # for each sentence
    characters_before: int  # in the whole input
    sentences_before: int
    written: str = ""  # the text with its own line ends and NULs, if those were replaced


class SourceLines(NamedTuple):
    """A file with a word to a line. Word i's tag belongs between `heads[i]` and `tails[i]`."""

    format: str
    heads: list[str]
    tails: list[str]
    end: str  # what follows the last word's line


class SourceConllu(NamedTuple):
    """CoNLL-U in UTF-8. Field f of word i lies between the bytes `gaps[firsts[i] + f]` and next."""

    data: Array
    gaps: Ints
    firsts: Ints
    fields: tuple[str, ...]


class TextOrigins(NamedTuple):
    """For each sentence of several texts that were joined, where it belongs."""

    owners: Ints  # the number of its text
    numbers: Ints  # its own number in that text
    text_starts: Ints  # where that text begins in the whole
    names: Sequence[str] = ()  # what a table calls that text's row


@dataclass(frozen=True)
class SentenceBatch:
    """Sentence i is `words[offsets[i]:offsets[i + 1]]`. Flat lists are what makes tagging quick."""

    words: list[str]
    offsets: list[int]
    columns: dict[str, list[str]] = field(default_factory=dict)  # by `column_names`
    file: str = ""
    lines: Sequence[int] = ()  # the line of each word
    source: SourceText | SourceLines | SourceConllu | None = None
    confidences: list[float] | None = None
    has_new_tags: bool = False  # which any confidences in the source say nothing about
    rows: TextOrigins | None = None
    markup: dict[int, str] | None = None  # the lines of XML that come before some words
    document: str = ""  # the name of its file, where several are written as one
    opens_document: bool = False

    def split(self, items: list[Item]) -> list[list[Item]]:
        """Cut a list with an item for each word into sentences."""
        return [items[start:stop] for start, stop in pairwise(self.offsets)]

    def sentences(self, start: int, stop: int) -> "SentenceBatch":
        """The sentences from `start` to `stop`, without their source."""
        offsets = self.offsets[start : stop + 1] or [0]
        some = slice(offsets[0], offsets[-1])
        columns = {name: cells[some] for name, cells in self.columns.items()}
        offsets = [offset - some.start for offset in offsets]
        return SentenceBatch(self.words[some], offsets, columns, self.file, self.lines[some])

    def tags(self, column: str) -> list[str]:
        return self.columns.get(main_column(column)) or [NO_TAG] * len(self.words)

    def with_morph_split(self) -> "SentenceBatch":
        """The batch with its column morph, if it has that, as upos and feats."""
        if "morph" not in self.columns:
            return self
        halves = {tag: tag.partition("|") for tag in set(self.columns["morph"])}
        upos = [halves[tag][0] for tag in self.columns["morph"]]
        feats = [halves[tag][2] or UNKNOWN_TAG for tag in self.columns["morph"]]
        return replace(self, columns={"upos": upos, "feats": feats})

    def joined(
        self, columns: list[list[str]], within: str | list[str], between: str, end: str
    ) -> str:
        """Each word's fields with `within` between them, and `end` after each sentence.

        A list has what stands in each gap between the fields.
        """
        # One join of every field and separator is several times as quick as one for each word.
        stride = 2 * len(columns)
        gaps = [within] * (len(columns) - 1) if isinstance(within, str) else within
        pieces = [piece for gap in [*gaps, between] for piece in ("", gap)] * len(self.words)
        for place, column in enumerate(columns):
            pieces[2 * place :: stride] = column
        for stop in self.offsets[1:]:
            pieces[stride * stop - 1] = end
        return "".join(pieces)

    def error(self, word: int, cause: str) -> TrelliumError:
        if self.file:
            return FileError(self.file, int(self.lines[word]), cause)
        return TrelliumError(cause)

    def require_tags(self, column: str, hint: str = "") -> list[str]:
        if not all(tags := self.tags(column)):
            word = tags.index(NO_TAG)
            raise self.error(word, f"the word {self.words[word]!r} has no tag{hint}")
        return tags

    def refuse(self, items: list[str], is_unfit: Callable[[str], object], reason: str) -> None:
        """Name the first of the words or tags that a format cannot hold."""
        for word, item in enumerate(items):
            if is_unfit(item):
                raise self.error(word, f"{item!r} cannot be written {reason}")

    def check_fields(self, items: list[str], separators: str, reason: str) -> None:
        """Refuse words or tags that would not read back: with a separator, or space at an end."""
        text = "".join(items)
        separators = separators + "\n\r\0"
        if not all(items) or any(character in text for character in separators + " "):
            unfit = set(separators)
            self.refuse(items, lambda s: not s or s != s.strip(" ") or unfit & set(s), reason)


def too_long(name: str, line: int) -> FileError:
    cause = f"the sentence is longer than the limit of {MAX_SENTENCE_WORDS:,} words"
    return FileError(name, line, f"{cause}; a blank line ends one")


def batches_of_words(sentences: Iterable[Iterable[Any]]) -> Iterator[SentenceBatch]:
    """A user's sentences in batches that suit a thread. Their items are not looked at."""
    words: list[Any] = []
    offsets = [0]
    for sentence in _as_iterable(sentences, "sentences"):
        words.extend(sentence if type(sentence) is list else _as_iterable(sentence, "words"))
        offsets.append(len(words))
        if len(words) >= _WORDS_AT_A_TIME:
            check_limit(offsets[-1] - offsets[-2], MAX_SENTENCE_WORDS, "words in one sentence")
            yield SentenceBatch(words, offsets)
            words = []
            offsets = [0]
    if len(offsets) > 1:
        yield SentenceBatch(words, offsets)


def batches_of_pairs(sentences: Iterable[TaggedSentence], column: str) -> Iterator[SentenceBatch]:
    """Sentences that must be made of (word, tag) pairs. Empty ones are left out."""
    numbered = enumerate(_as_iterable(sentences, "sentences"))
    checked = (_as_pairs(sentence, number) for number, sentence in numbered)
    for pairs in batches_of_words(filter(None, checked)):
        words, tags = ([pair[side] for pair in pairs.words] for side in (0, 1))
        yield SentenceBatch(words, pairs.offsets, {main_column(column): tags})


def _as_iterable(items: Any, noun: str) -> Iterable[Any]:
    if type(items) is list:
        return items
    for method in ("to_pylist", "as_py"):  # Arrow's arrays and lists yield no plain strings
        if hasattr(items, method):
            items = getattr(items, method)()
    if isinstance(items, Iterable) and not isinstance(items, str | bytes):
        return items
    cause = f"{items!r:.60} stands where a list of {noun} should"
    if isinstance(items, str):
        cause += ": a sentence is a list of words, raw text is for tag_text, and a file's name "
        cause += "is for read_corpus or read_words"
    raise TrelliumError(cause)


def _as_pairs(sentence: TaggedSentence, number: int) -> list[Any]:
    tokens: list[Any] = list(sentence) if isinstance(sentence, Iterable) else [sentence]
    for position, token in enumerate(tokens):
        try:
            word, tag = token
        except (TypeError, ValueError):
            word = None
            tag = None
        is_pair = isinstance(word, str) and isinstance(tag, str) and word and tag
        if not is_pair or isinstance(token, str | dict | set):
            cause = f"{token!r:.60} is not a word with its tag. A corpus is a list of sentences, "
            cause += f"each a list of two strings for each word; an unknown tag is {UNKNOWN_TAG!r}"
            raise SequenceError(number, position, cause)
    return tokens
