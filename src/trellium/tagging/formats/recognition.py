"""Telling from a file's first lines which of the corpus formats it is in."""

import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile

from trellium.files import split_fields
from trellium.tagging.formats.columns import CONFIDENCE, MARKUP, split_row, table_of_text
from trellium.tagging.formats.conllu import HEADER
from trellium.tagging.formats.sentences import Blocks

_LINES_TO_LOOK_AT = 1000
_ROWS_TO_COMPARE = 30
_STOPS = ".!?。！？"
_CONLLU_START = re.compile(r"(?:1|1-\d+|0\.1)(?: *(?:\t[^\t]*){9}|(?: +\S+){8} +\S*[_=]\S*)")
_OPENING_MARKUP = re.compile(r"\s*<(?:[?!]|[^\W\d][\w:.-]*[\s/>])")
_CLOSING_TAG = re.compile(r"</[^\W\d][\w:.-]*\s*>")
_SLASHED = re.compile(r".+/[^/]+")
_SLASHED_UNLIKE_PROSE = re.compile(r"(?!\w+://).+/[^/\d][^/]*")  # not a URL or a fraction
_UNDERSCORED = re.compile(r".+_[^_a-z]+")


def recognise(blocks: Blocks, name: str, needs_tags: bool) -> tuple[str, Blocks]:
    """The format, and all the blocks again. A first sentence is enough, so pipes flow."""
    seen: list[tuple[int, str]] = []

    def lines() -> Iterator[str]:
        for block in blocks:
            seen.append(block)
            for line in block[1][:-1].split("\n"):
                if not MARKUP.match(line := line.strip(" \t")):
                    yield line

    found = _format_of(islice(lines(), _LINES_TO_LOOK_AT), needs_tags)
    if not needs_tags and _is_xml("".join(block for _, block in seen), found):
        found = "xml"
    if found is None:
        raise table_of_text(name, None)
    return found, chain(seen, blocks)


def _is_xml(start: str, found: str | None) -> bool:
    """Whether a file opens with markup, and unlike a vertical one has tags within lines, or prose.

    `found` is the format that the lines without markup suggest.
    """
    if not _OPENING_MARKUP.match(start):
        return False
    lines = [line.strip(" \t") for line in start.split("\n", _LINES_TO_LOOK_AT)[:-1]]
    first = next(filter(None, lines))
    if any(_CLOSING_TAG.search(line) and not MARKUP.match(line) for line in lines):
        return True
    return found in ("text", None) and (first.startswith(("<?", "<!")) or first.endswith(">"))


def _format_of(lines: Iterator[str], needs_tags: bool) -> str | None:
    pattern = _SLASHED if needs_tags else _SLASHED_UNLIKE_PROSE
    for line in filter(None, lines):
        fields = split_fields(line)
        slashed = sum(bool(pattern.fullmatch(field)) for field in fields)
        is_enough = needs_tags or len(fields) > 1
        if _CONLLU_START.fullmatch(line) or HEADER.match(line):
            return "conllu"
        if slashed == len(fields) and is_enough:
            return "slash"
        if all(map(_UNDERSCORED.fullmatch, fields)) and is_enough:
            return "underscore"
        if line.startswith("#") and (len(fields) != 2 or "\t" not in line):
            continue
        if "\t" in line:
            return _format_of_rows(_first_rows(line, lines))
        if line[-1] in _STOPS and not needs_tags:
            return "text"
        rows = _first_rows(line, lines)
        if len(fields) > 1 and _look_tagged(rows):
            return _format_of_rows(rows)
        if needs_tags:
            return "tt" if len(fields) <= 2 and not slashed else "slash"
        if len(fields) > 1:
            return "text"
        if slashed and len(rows) == 1:
            continue
        if slashed and all(map(pattern.fullmatch, rows[1])):
            return "slash" if len(rows[1]) > 1 else "t"
        return "t" if len(rows) > 1 and len(rows[1]) == 1 else "text"
    return "slash" if needs_tags else "text"


def _first_rows(line: str, lines: Iterator[str]) -> list[list[str]]:
    """The fields of the lines up to the first blank one, or to one that may end a sentence."""
    rows = [split_row(line)]
    for following in islice(takewhile(bool, lines), _ROWS_TO_COMPARE):
        rows.append(split_row(following))
        if following[-1] in _STOPS or len(rows[-1]) != len(rows[0]):
            break
    return rows


def _look_tagged(rows: list[list[str]]) -> bool:
    """Whether lines without tabs are columns, and not short lines of prose."""
    if len(rows) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return False
    lasts = [row[-1] for row in rows]
    in_capitals = not any(last[0].islower() or last[1:2].islower() for last in lasts)
    has_small_letters = any(row[0].upper() != row[0] or row[0].lower() == row[0] for row in rows)
    is_repetitive = len(rows) > _ROWS_TO_COMPARE // 2 and 3 * len(set(lasts)) <= 2 * len(lasts)
    return (in_capitals and has_small_letters and any(map(str.isupper, lasts))) or is_repetitive


def _format_of_rows(rows: list[list[str]]) -> str | None:
    """None for rows that hold running text."""
    if any(" " in field and "=" not in field for row in rows for field in row[1:]):
        return None
    first = rows[0]
    if len(rows) > 1 and [row[0] for row in rows[:2]] in (["1", "2"], ["0", "1"]):
        return "columns"
    return "tt" if len(first) == 2 or CONFIDENCE.fullmatch(" ".join(first[2:])) else "columns"
