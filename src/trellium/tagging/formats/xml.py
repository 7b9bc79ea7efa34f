"""XML: only its text is tagged, and its markup comes back on lines of its own, as in TreeTagger.

The parser puts the text aside as ordinary prose, and notes where in it the markup stood.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from html import escape
from html.entities import html5
from typing import NoReturn
from xml.parsers import expat

import numpy as np

from trellium.errors import FileError
from trellium.tagging.formats.prose import Tokeniser, read_prose
from trellium.tagging.formats.sentences import Blocks, Item, SentenceBatch, SourceText, main_column

# Elements of HTML, TEI, DocBook and JATS that no sentence runs across, and those within a line.
_BLOCKS = frozenset(
    """s sent sentence p para doc text div li item dd dt td th cell head title
    h1 h2 h3 h4 h5 h6 blockquote pre caption note speaker""".split()  # noqa: SIM905
)
_INLINE = frozenset(
    """a b i em strong span small sub sup font mark code hi emph emphasis italic bold ref link
    name persname placename orgname w c pc""".split()  # noqa: SIM905
)
_SPACES = frozenset({"br", "lb"})

_TAG = re.compile(r"<(?P<closes>/?)(?:[^\s:/>!?]+:)?(?P<name>[^\s/>!?]+)")
_PROLOG = re.compile(r"<\?xml\s|<!DOCTYPE")
_LINE_BREAK = re.compile(r"\s*[\t\r\n]\s*")
_BRACKETS = str.maketrans({"<": "&lt;", ">": "&gt;"})
_ROOT = "trellium-fragment"
_VERTICAL_COLUMNS = ("upos", "lemma", "xpos", "feats")  # TreeTagger's come first


class _Document:
    """Parses XML. `markup` and `lines` have their positions in the text that `prose` yields."""

    def __init__(self, name: str) -> None:
        self.markup: deque[tuple[int, str]] = deque()
        self.lines: deque[tuple[int, int]] = deque()  # where each line of the file begins
        self._name = name
        self._pieces: list[str] = []  # of the text that has not been passed on
        self._size = 0  # of all the text so far
        self._last = "\n"  # its last character
        self._doctype = ""  # while it is being read
        self._has_text = [False]  # for each open element: whether words stand directly in it
        self._follows_element = False  # one that has closed since the last word, and is not inline
        self._follows_markup = False
        self._parts_words = False  # whether that markup would part two letters

        parser = expat.ParserCreate()
        self._parser = parser
        parser.UseForeignDTD(True)  # so an unknown entity comes to us, though no DTD is ever read
        parser.DefaultHandlerExpand = self._add_markup
        parser.CharacterDataHandler = self._add_text
        parser.SkippedEntityHandler = self._add_entity
        parser.ExternalEntityRefHandler = self._refuse_external
        parser.XmlDeclHandler = self._add_declaration
        parser.StartCdataSectionHandler = lambda: None
        parser.EndCdataSectionHandler = lambda: None

    def prose(self, blocks: Blocks) -> Blocks:
        """Yield the text in whole lines. Without a prolog, there may be several top elements."""
        end = ""
        for first, block in blocks:
            if first == 1 and not _PROLOG.search(block):
                block = f"<{_ROOT}>{block}"
                end = f"</{_ROOT}>"
            self._parse(block, is_last=False)
            whole, line_end, rest = "".join(self._pieces).rpartition("\n")
            self._pieces = [rest]
            yield first, whole + line_end
        self._parse(end, is_last=True)
        yield 0, "".join([*self._pieces, "\n"])

    def _parse(self, data: str, is_last: bool) -> None:
        try:
            self._parser.Parse(data, is_last)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            if is_last:
                cause = "an element is never closed"
            elif cause == expat.errors.XML_ERROR_INVALID_TOKEN:
                cause = "a character is out of place, such as a bare & or <, or a missing quote"
            raise FileError(self._name, error.lineno, f"not well-formed XML: {cause}") from None

    def _refuse(self, cause: str) -> NoReturn:
        raise FileError(self._name, self._parser.CurrentLineNumber, cause)

    def _refuse_external(self, _: object, __: object, address: str | None, ___: object) -> int:
        self._refuse(f"an entity stands for {address!r}, and no other file is read; paste it in")

    def _add_entity(self, name: str, is_parameter: bool) -> None:
        if is_parameter:
            self._add_markup(f"%{name};")
        elif f"{name};" in html5:
            self._add_text(html5[f"{name};"])
        else:
            self._refuse(f"the entity &{name}; is neither HTML's nor declared in this file")

    def _add_declaration(self, version: str, *_: object) -> None:
        self._add_markup(f'<?xml version="{version}" encoding="UTF-8"?>')

    def _add_text(self, text: str) -> None:
        if self._follows_markup:
            if self._last.isspace():
                text = text.lstrip()  # or a tag on a line of its own would leave a blank one
            elif self._parts_words and self._last.isalnum() and text[0].isalnum():
                text = f" {text}"
        if text.strip():
            self._has_text[-1] = True
            self._follows_element = False
            self.lines.append((self._size, self._parser.CurrentLineNumber))
        if text:
            self._follows_markup = False
            self._parts_words = False
            self._write(text.replace("\r", " "))

    def _write(self, text: str) -> None:
        self._pieces.append(text)
        self._size += len(text)
        self._last = text[-1]

    def _add_markup(self, markup: str) -> None:
        """The parser gives a tag or a comment whole, but a DOCTYPE in small pieces."""
        if self._doctype or markup == "<!DOCTYPE":
            self._doctype += markup
            is_open = "[" in self._doctype and not self._doctype[:-1].rstrip().endswith("]")
            if markup != ">" or is_open:
                return
            markup = self._doctype
            self._doctype = ""
        elif tag := _TAG.match(markup):
            if tag["name"] == _ROOT:
                return
            self._pass_tag(tag["name"].lower(), bool(tag["closes"]), markup.endswith("/>"))
        if markup.strip():
            self.markup.append((self._size, _LINE_BREAK.sub(" ", markup)))
            self._follows_markup = True

    def _pass_tag(self, name: str, closes: bool, is_empty: bool) -> None:
        """End the sentence at a block, and between elements in one that has no words of its own."""
        is_next_field = not closes and self._follows_element and not self._has_text[-1]
        if name in _BLOCKS or (is_next_field and name not in _INLINE):
            self._write("\n\n")
        elif name in _SPACES:
            self._write(" ")
        self._parts_words |= name not in _INLINE
        if closes:
            self._has_text.pop()
            self._follows_element |= name not in _INLINE
        elif not is_empty:
            self._has_text.append(False)


def read_xml(blocks: Blocks, name: str, tokeniser: Tokeniser) -> Iterator[SentenceBatch]:
    """The sentences of the text, each batch with its `markup`. A tag inside a word follows it."""
    document = _Document(name)
    markup = document.markup
    for batch in read_prose(document.prose(blocks), name, tokeniser, erases=False):
        assert isinstance(batch.source, SourceText)
        starts = batch.source.starts + batch.source.characters_before
        before: dict[int, str] = {}
        for position, piece in _taken(markup, int(starts[-1])):
            word = int(starts.searchsorted(position))
            before[word] = f"{before.get(word, '')}{piece}\n"
        passed = _taken(document.lines, int(starts[-1]))
        document.lines.appendleft(passed[-1])  # the next batch may begin on the same line
        positions, numbers = np.array(passed).T
        lines = numbers[positions.searchsorted(starts, "right") - 1]
        yield replace(batch, markup=before, lines=lines.data)
    rest = "".join(f"{piece}\n" for _, piece in markup)
    yield SentenceBatch([], [0], file=name, markup={0: rest})


def _taken(queue: deque[tuple[int, Item]], last: int) -> list[tuple[int, Item]]:
    """Remove the items up to the position `last` from the queue."""
    taken = []
    while queue and queue[0][0] <= last:
        taken.append(queue.popleft())
    return taken


def format_vertical(batch: SentenceBatch, column: str, escapes: bool) -> str:
    """A word and its tags on each line, among the markup. With `escapes`, it is XML again."""
    assert batch.markup is not None
    names = _VERTICAL_COLUMNS if column == "all" else (main_column(column),)
    columns = [batch.words, *(batch.columns[name] for name in names if name in batch.columns)]
    if batch.confidences is not None:
        columns.append([f"{confidence:.4f}" for confidence in batch.confidences])
    lines = ["\t".join(cells) + "\n" for cells in zip(*columns, strict=True)]
    if escapes:
        lines = [escape(line, quote=False) for line in lines]
    for stop in batch.offsets[1:]:
        lines[stop - 1] += "\n"
    lines.append("")
    for word, markup in batch.markup.items():
        lines[word] = (markup if escapes else _as_tt_markup(markup)) + lines[word]
    return "".join(lines)


def _as_tt_markup(markup: str) -> str:
    """In a .tt file, a line with an angle bracket inside it would be taken for a word."""
    return "".join(f"<{line[1:-1].translate(_BRACKETS)}>\n" for line in markup.split("\n")[:-1])
