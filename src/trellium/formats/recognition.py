"""Which format a corpus is in, from its name or, where that does not say, its first lines."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from trellium.files import PathLike, extension, split_fields
from trellium.formats.passage import Blocks

_BY_EXTENSION = {".tt": "tt", ".t": "t", ".conllu": "conllu", ".obs": "obs"}
_LINES_TO_LOOK_AT = 1000
_CONLLU_START = re.compile(r"(?:1|1-\d+|0\.1)(?: *(?:\t[^\t]*){9}|(?: +\S+){8} +\S*[_=]\S*)")
_WORD_AND_TAG = re.compile(r"[^\t ]+ *\t[\t ]*[^\t ]+(?:\t[01]\.\d+)?")
_SLASHED = re.compile(r".+/[^/]+")
_SLASHED_UNLIKE_PROSE = re.compile(r"(?!\w+://).+/[^/\d][^/]*")  # not a URL or a fraction


def named_format(path: PathLike) -> str | None:
    return _BY_EXTENSION.get(extension(path))


def recognise(blocks: Blocks, needs_tags: bool) -> tuple[str, Blocks]:
    """The format, and all the blocks again. A first line of prose is enough, so pipes flow."""
    seen: list[tuple[int, str]] = []

    def lines() -> Iterator[str]:
        for block in blocks:
            seen.append(block)
            yield from (line.strip(" \t") for line in block[1][:-1].split("\n"))

    found = _format_of(islice(lines(), _LINES_TO_LOOK_AT), needs_tags)
    return found, chain(seen, blocks)


def _format_of(lines: Iterator[str], needs_tags: bool) -> str:
    pattern = _SLASHED if needs_tags else _SLASHED_UNLIKE_PROSE
    for line in filter(None, lines):
        fields = split_fields(line)
        slashed = sum(bool(pattern.fullmatch(field)) for field in fields)
        if _CONLLU_START.fullmatch(line):
            return "conllu"
        if _WORD_AND_TAG.fullmatch(line) and slashed < 2:
            return "tt"
        if slashed == len(fields) and (needs_tags or slashed > 1):
            return "slash"
        if line.startswith("#"):
            continue
        if needs_tags:
            return "tt" if "\t" in line or (len(fields) <= 2 and not slashed) else "slash"
        if len(fields) > 1 or line[-1] in ".!?。！？":
            return "text"
        following = split_fields(next(lines, ""))
        if slashed and all(map(pattern.fullmatch, following)):
            continue
        return "t" if len(following) == 1 else "text"
    return "slash" if needs_tags else "text"
