"""Raw text as a stream of sentences. A tokeniser finds the words, and the layout has its say here.

A line break is a space, and a blank line ends a sentence. So do a heading, an item of a list, and
both ends of what an e-mail quotes. Code blocks have no words.
A full stop at the end of a line ends one too, so that a pipe need not wait for more.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.errors import MAX_SENTENCE_WORDS, TrelliumError
from trellium.tagging.formats.markup import QUOTE_MARKS, MarkupEraser, has_marks
from trellium.tagging.formats.scanning import NEWLINE, code_points
from trellium.tagging.formats.sentences import Blocks, SentenceBatch, SourceText, too_long

STOPS = ".!?…。！？｡।॥؟۔։።፧။។"
CLOSERS = "\"')]}»«”“’›」』）"

_PICTURE = "[\u2190-\u21ff\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]"
_MODIFIERS = "[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]*"
EMOJI = rf"[\U0001f1e6-\U0001f1ff]{{2}}|{_PICTURE}{_MODIFIERS}(?:\u200d{_PICTURE}{_MODIFIERS})*"
SMILEY = r"[:;]-?[()DP]|</?3+"
# What is one token in any language, and seldom in a treebank.
WHOLE_TOKENS = rf"""
      (?:[a-z][a-z+]{{1,15}}://|www\.)[!-~\w]*[\w/=]                 # a URL
    | [^\W_][\w.+-]{{0,63}}@\w[\w-]*(?:\.\w[\w-]*)+                  # an e-mail address
    | (?<![\w@\#])(?:@|\#(?!\d+\b))\w+                               # a mention or a hashtag
    | (?:{SMILEY})(?![\w(])(?![.,]\d)
    | {EMOJI} | [\d\#*]\ufe0f\u20e3
    | \#{{2,}} | \*+ | `+(?![a-z]{{1,2}}\b) | (?<![^\W_])_+ | _+(?![^\W_])        # markup
"""

_HEADING = r"#{1,6}[ \t]"
_ITEM = r"[-*+•][ \t]|\d{1,2}[.)][ \t]"
_MARKED_LINE = re.compile(rf"\n[ \t]*(?:(?P<heading>{_HEADING})|{_ITEM})")
_QUOTED_LINE = re.compile(
    rf"\n(?P<marks>{QUOTE_MARKS})(?P<rest>.*)(?P<unquoted>(?=\n[ \t]*[^>\s]))?"
)
_OTHER_LINE_ENDS = "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_LINE_ENDS = re.compile(f"[{_OTHER_LINE_ENDS}](?!(?<=\r)\n)")  # but not CRLF
_LONGEST_LINE = 1 << 15
BETWEEN_TEXTS = "\n\n"
# So that memory stays flat, a very long line is wrapped, at a space that this stands in for.
_WRAP = "\0"
_PLACES_TO_WRAP = re.compile(r"(?<=[^\W\d_]{3}) (?=[^\W\d_]{3})"), re.compile(" ")


class Tokens(NamedTuple):
    """The words of a text. The other fields are as in `SourceText`."""

    words: list[str]
    starts: Ints
    ends: Ints
    multiword: Ints
    closes: Bools  # whether a sentence ends after each word


class Tokeniser(Protocol):
    @property
    def characters_at_a_time(self) -> int:
        """More of them are quicker to tag, and take more memory to split."""

    def split(self, text: str, codes: Ints) -> Tokens:
        """Split whole lines, whose code points are `codes`.

        Tokens may depend only on their own line, and the end of a sentence only on the lines of
        the words on either side. So where a stream is cut into blocks changes nothing.
        """

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        """What goes into a model file's header, and its arrays."""


def read_prose(
    blocks: Blocks, name: str, tokeniser: Tokeniser, by_line: bool = False, erases: bool = True
) -> Iterator[SentenceBatch]:
    """Split a stream of raw text into sentences. With `by_line`, each line is one.

    Unless it `erases` them, code blocks and the marks of quoted lines are words like any other.
    """
    reader = _ProseReader(name, tokeniser, by_line, erases)
    for _, block in blocks:
        for piece in _pieces(block, tokeniser.characters_at_a_time, wraps=not by_line):
            yield from reader.read(piece, is_last=False)
    yield from reader.read("", is_last=True)


def read_string(text: str, tokeniser: Tokeniser, by_line: bool = False) -> Iterator[SentenceBatch]:
    text = text.as_py() if hasattr(text, "as_py") else text
    if not isinstance(text, str):
        raise TrelliumError(f"the text must be a string, not {text!r:.60}")
    plain = _with_plain_line_ends(text) + "\n"
    is_plain = plain.startswith(text)
    reader = _ProseReader("the text", tokeniser, by_line)
    left = len(plain)
    for piece in _pieces(plain, tokeniser.characters_at_a_time, wraps=not by_line):
        left -= len(piece)
        batches = reader.read(piece, is_last=not left)
        yield from batches if is_plain else _as_written(batches, text)


def is_long(text: str) -> bool:
    """Whether a text may have to be read in pieces, and so cannot be joined with others."""
    return len(text) >= _LONGEST_LINE


def read_joined(texts: list[str], tokeniser: Tokeniser, by_line: bool) -> Iterator[SentenceBatch]:
    """Split short texts as one, with BETWEEN_TEXTS after each. No markup reaches into the next."""
    written = BETWEEN_TEXTS.join([*texts, ""])
    whole = _with_plain_line_ends(written)
    erased = whole
    if not by_line and has_marks(whole):
        bounds = accumulate((len(text) + len(BETWEEN_TEXTS) for text in texts), initial=0)
        each = (whole[start:end] for start, end in pairwise(bounds))
        erased = "".join(MarkupEraser().take(text, is_last=True)[1] for text in each)
    batches = _ProseReader("the text", tokeniser, by_line).read(whole, is_last=True, erased=erased)
    return _as_written(batches, written)


def _as_written(batches: Iterator[SentenceBatch], text: str) -> Iterator[SentenceBatch]:
    """The batches with their parts of a `text` whose line ends were made plain for splitting."""
    for batch in batches:
        source = batch.source
        assert isinstance(source, SourceText)
        written = text[source.characters_before : source.characters_before + len(source.text)]
        yield replace(batch, source=source._replace(written=written))


def _with_plain_line_ends(text: str) -> str:
    """The text with "\\n" at the end of each line, and no NUL. No character moves."""
    text = text.replace("\0", " ")
    # Looking for each is several times as quick as the pattern, and most texts have none.
    has_any = any(map(text.__contains__, _OTHER_LINE_ENDS))
    return _LINE_ENDS.sub("\n", text) if has_any else text


def _pieces(lines: str, enough: int, wraps: bool) -> Iterator[str]:
    """Cut whole lines into bounded pieces. Where a line is wrapped depends on it alone."""
    parts: list[str] = []
    start = 0  # of the next part
    at = 0  # the start of the next line
    size = 0
    while len(lines) - at > _LONGEST_LINE:
        before = at
        if line_end := lines.rfind("\n", at, at + _LONGEST_LINE) + 1:
            at = line_end
        elif wraps and (space := _place_to_wrap(lines, at)):
            parts += lines[start:space], _WRAP
            at = space + 1
            start = at
        else:
            at = lines.index("\n", at) + 1
        size += at - before
        if size >= enough:
            yield "".join([*parts, lines[start:at]])
            parts = []
            start = at
            size = 0
    if rest := "".join([*parts, lines[start:]]):
        yield rest


def _place_to_wrap(lines: str, start: int) -> int | None:
    """A space far into the line that begins at `start`, and between two words if possible."""
    reach = start + 2 * _LONGEST_LINE
    span = start + _LONGEST_LINE, lines.find("\n", start, reach) + 1 or reach
    matches = (pattern.search(lines, *span) for pattern in _PLACES_TO_WRAP)
    return next((found.start() for found in matches if found), None)


class _ProseReader:
    """Holds back the lines of an unfinished sentence, and splits them again with the next block."""

    def __init__(self, name: str, tokeniser: Tokeniser, by_line: bool, erases: bool = True) -> None:
        self._name = name
        self._tokeniser = tokeniser
        self._by_line = by_line
        self._eraser = MarkupEraser() if erases and not by_line else None
        self._held = ""
        self._held_prose = ""  # the same, with its markup erased
        self._done = 0  # so many of the held characters have been passed on
        # So many came before the held text.
        self._lines = 0
        self._characters = 0
        self._sentences = 0
        self._is_waiting = False

    def read(self, block: str, is_last: bool, erased: str | None = None) -> Iterator[SentenceBatch]:
        """`erased` is the block without its markup, if the caller has that already."""
        if erased is None and self._eraser:
            block, erased = self._eraser.take(block, is_last)
        if not block and not self._is_waiting:
            return
        wrapped = self._held + block
        text = wrapped.replace(_WRAP, " ")
        self._held_prose += erased or block
        prose = self._held_prose.replace(_WRAP, " ")
        codes = code_points(self._held_prose.replace(_WRAP, "\n"))
        tokens = self._tokeniser.split(prose, codes)
        if not tokens.words:
            self._hold(wrapped, len(text), len(text))
            return
        breaks = np.flatnonzero(codes == NEWLINE)
        lines = breaks.searchsorted(tokens.starts)
        numbers = self._lines + 1 + lines
        if _WRAP in wrapped:
            is_wrap = [text[at] != "\n" for at in breaks.tolist()]
            numbers -= np.cumsum([0, *is_wrap])[lines]
        steps = np.append(lines[1:], len(breaks)) - lines  # to the next word's line
        if self._by_line:
            closes = steps > 0
        else:
            closes = _closes(prose, tokens, steps)
            _close_at_quotations(text, tokens.starts, closes)
        closes[-1] |= is_last

        first = int(tokens.starts.searchsorted(self._done))
        offsets = np.append(first, first + 1 + np.flatnonzero(closes[first:]))
        if (stop := int(offsets[-1])) > first:
            opens = np.append(True, steps > 1)[offsets[:-1]]
            yield self._batch(text, tokens, offsets, numbers, opens)
        self._is_waiting = stop < len(closes)
        if len(closes) - stop > MAX_SENTENCE_WORDS:
            raise too_long(self._name, int(numbers[stop]))
        # The line before is kept too: it says whether a paragraph or a list goes on.
        kept = lines[min(stop, len(lines) - 1)] - self._is_waiting
        done = int(tokens.starts[stop]) if self._is_waiting else len(text)
        self._hold(wrapped, int(breaks[kept - 1]) + 1 if kept > 0 else 0, done)

    def _hold(self, text: str, start: int, done: int) -> None:
        self._lines += text.count("\n", 0, start)
        self._characters += start
        self._held = text[start:]
        self._held_prose = self._held_prose[start:]
        self._done = done - start

    def _batch(
        self, text: str, tokens: Tokens, offsets: Ints, lines: Ints, opens: Bools
    ) -> SentenceBatch:
        first = int(offsets[0])
        stop = int(offsets[-1])
        some = slice(first, stop)
        multiword = tokens.multiword
        multiword = multiword[slice(*multiword[:, 0].searchsorted([first, stop]))] - first
        spans = tokens.starts[some], tokens.ends[some], multiword
        source = SourceText(text, *spans, opens, self._characters, self._sentences)
        self._sentences += len(opens)
        bounds = (offsets - first).tolist()
        return SentenceBatch(tokens.words[some], bounds, {}, self._name, lines[some].data, source)


def _closes(text: str, tokens: Tokens, steps: Ints) -> Bools:
    """Where sentences end. The last word ends one only if nothing that follows could matter."""
    words = tokens.words
    closes = tokens.closes.copy()
    closes[-1] = False
    closes |= steps > 1
    for last in np.flatnonzero((steps == 1) & ~closes).tolist():
        if words[last][-1] in STOPS or words[last] in CLOSERS:
            closes[last] = _is_final(text, tokens, last)

    item_end = 0  # of the last line that is an item
    for found in _MARKED_LINE.finditer("\n" + text):
        start = found.start()
        line_end = text.find("\n", start)
        first, after_mark = tokens.starts.searchsorted([start, found.end() - 1]).tolist()
        follows_list = first == 0 or words[first - 1] == ":" or item_end == start - 1
        if found[0][-2] in ".)" and not follows_list and not closes[first - 1]:
            continue  # a number that happens to begin a line
        closes[first:after_mark] = False
        closes[max(first - 1, 0) : first] = True
        if found["heading"] or steps[after_mark - 1] > 1:
            closes[tokens.starts.searchsorted(line_end) - 1] = True
        item_end = line_end
    return closes


def _close_at_quotations(text: str, starts: Ints, closes: Bools) -> None:
    """End a sentence, in place, wherever the number of `>` before the lines changes."""
    if ">" not in text:
        return
    for found in _QUOTED_LINE.finditer("\n" + text):
        first, after_marks = starts.searchsorted([found.start(), found.end("marks") - 1]).tolist()
        if after_marks > first:  # the marks were kept, as a quotation begins here
            closes[max(first - 1, 0) : first] = True
            closes[first:after_marks] &= not found["rest"].strip()
        if found["unquoted"] is not None:
            after = int(starts.searchsorted(found.end() - 1))
            closes[max(after - 1, 0) : after] = True


def _is_final(text: str, tokens: Tokens, last: int) -> bool:
    """Whether a line ends in a plain stop: no ellipsis, and no quoted question or exclamation."""
    words = tokens.words
    stop = last
    while stop > 0 and words[stop] in CLOSERS and tokens.ends[stop - 1] == tokens.starts[stop]:
        stop -= 1
    if words[stop] == ".":
        before = text[max(tokens.starts[stop] - 3, 0) : tokens.starts[stop]]
        return not re.search(r"(?<![^ \n])\d\d?$", before)  # which may be an ordinal
    is_stop = not words[stop].strip(STOPS) and words[stop][0] not in ".…"
    return is_stop and (stop == last or words[stop][0] not in "!?")
