"""FASTA files: a line that begins with > names each record, and its letters follow."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from trellium.errors import FileError

NUCLEOTIDES = b"ACGTU"
UNSURE_NUCLEOTIDES = b"NRYSWKMBDHVX-.?"
UNSURE_AMINO_ACIDS = b"XBZJ-.?"

_LETTERS = bytes(range(ord("A"), ord("Z") + 1))
RESIDUES = _LETTERS + _LETTERS.lower() + b"*-.?"
_SPACES = b" \t\n"
_HEADER_OR_COMMENT = re.compile(r"\n[ \t\ufeff]*([>;])(.*)")
_STRANGER = re.compile(r"[^A-Za-z*.?\- \t\n]")
_BODY = re.compile(r"[A-Z*.?-]+|[\d \t]*[ACGTUN][ACGTUN\d \t-]*", re.IGNORECASE)


class Record(NamedTuple):
    """`name` is the first word of the header, which is on this `line`."""

    line: int
    name: str
    letters: bytearray


def opens_as_fasta(text: str) -> bool:
    """Whether the start of a file is a header over letters, and not just prose that quotes."""
    lines = [line[:200] for line in text.lstrip().split("\n", 50)[:50] if line.strip()]
    body = next((line for line in lines if line[0] not in ">;"), "A")
    header = next((line for line in lines if line[0] != ";"), "")
    return header.startswith(">") and bool(_BODY.fullmatch(body.strip()))


def are_nucleotides(letters: bytes) -> bool:
    """Whether these are DNA or RNA, and not a protein."""
    others = letters.upper().translate(None, NUCLEOTIDES + b"N-.")
    foreign = others.translate(None, UNSURE_NUCLEOTIDES)
    return 2 * len(others) <= len(letters) and 100 * len(foreign) <= len(letters)


def read_fasta(blocks: Iterable[tuple[int, str]], file: str) -> Iterator[Record]:
    """Yield each record, at one byte to a letter.

    blocks: runs of whole lines, as from `files.read_blocks`.
    file: its name, for messages.
    """
    record = None
    for line, text in blocks:
        # Each piece begins with the end of the line above it.
        pieces = [f"\n{text}"]
        if ">" in text or ";" in text:
            pieces = _HEADER_OR_COMMENT.split(pieces[0])
        line -= 1
        for place in range(0, len(pieces), 3):
            if place:
                line += 1
            if place and pieces[place - 2] == ">":
                if record:
                    yield record
                record = Record(line, "".join(pieces[place - 1].split()[:1]), bytearray())
            body = pieces[place]
            if record:
                record.letters.extend(_letters(body, line, file))
            elif body.strip():
                line += body.count("\n", 0, body.index(body.strip()[0]))
                raise FileError(file, line, "a FASTA file must begin with > and a name")
            line += body.count("\n")
    if record:
        yield record


def _letters(body: str, line: int, file: str) -> bytes:
    letters = body.encode().translate(None, _SPACES)
    if letters.translate(None, RESIDUES) and (stranger := _STRANGER.search(body)):
        cause = f"{stranger[0]!r} is no letter of a sequence"
        raise FileError(file, line + body.count("\n", 0, stranger.start()), cause)
    return letters
