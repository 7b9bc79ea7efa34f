"""Multiple alignments of sequences, in Stockholm, aligned FASTA or A2M form."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import IO

from trellium.data.fasta import read_fasta
from trellium.errors import FileError
from trellium.files import PathLike, display_name, lines_of, read_blocks

_STRANGER = re.compile(r"[^A-Za-z*.?~_-]")


def read_alignment(path: PathLike, encoding: str = "utf-8") -> dict[str, str]:
    """The rows of an alignment by name, as they are written. A repeated name gets a number.

    path: a Stockholm, aligned FASTA or A2M file, which may be gzipped.
    encoding: its own.
    """
    file = display_name(path)
    blocks = iter(read_blocks(path, encoding))
    first = next((block for block in blocks if block[1].strip()), None)
    if first is None:
        raise FileError(file, None, "the file has no sequences")
    opening = first[1].lstrip()
    if opening[:20].upper().replace(" ", "").startswith("#STOCKHOLM"):
        return _stockholm(lines_of(chain([first], blocks)), file)
    if opening[0] not in ">;":
        cause = "an alignment must begin with > and a name, or with # STOCKHOLM 1.0"
        raise FileError(file, None, cause)
    rows: dict[str, str] = {}
    for number, record in enumerate(read_fasta(chain([first], blocks), file), 1):
        is_new = record.name and record.name not in rows
        rows[record.name if is_new else f"{record.name}#{number}"] = record.letters.decode()
    return rows


def _stockholm(lines: Iterable[tuple[int, str]], file: str) -> dict[str, str]:
    pieces: dict[str, list[str]] = {}
    has_ended = False
    for number, line in lines:
        name, *letters = line.split() or ["#"]
        if name.startswith("#"):
            continue
        if has_ended:
            raise FileError(file, number, "a second alignment begins here; give one at a time")
        if name == "//":
            has_ended = True
        elif not letters:
            raise FileError(file, number, "a row of a Stockholm file is a name and its letters")
        elif stranger := _STRANGER.search(row := "".join(letters)):
            raise FileError(file, number, f"{stranger[0]!r} is no letter of a sequence")
        else:
            pieces.setdefault(name, []).append(row)
    if not has_ended:
        raise FileError(file, None, "a Stockholm file ends with //, so this one may be cut short")
    return {name: "".join(own) for name, own in pieces.items()}


def write_alignment(stream: IO[str], rows: Iterable[tuple[str, str]], stockholm: bool) -> None:
    """Each name and its row, as aligned FASTA unless it is to be `stockholm`."""
    if not stockholm:
        stream.writelines(f">{name}\n{row}\n" for name, row in rows)
        return
    named: dict[str, str] = {}
    for number, (name, row) in enumerate(rows, 1):  # rows of one name would be read as one
        named[f"{name}#{number}" if name in named else name] = row
    width = max(map(len, named), default=0)
    stream.write("# STOCKHOLM 1.0\n\n")
    stream.writelines(f"{name:{width}} {row}\n" for name, row in named.items())
    stream.write("//\n")
