"""FASTA and FASTQ files, in which a line names each record and its letters follow."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from trellium.arrays import offsets_of
from trellium.data.batch import Dataset
from trellium.data.datasets import in_runs
from trellium.data.origin import FileLines, Origin
from trellium.errors import FileError
from trellium.files import lines_of
from trellium.vocabulary import Vocabulary

_NUCLEOTIDES = b"ACGTU"
_UNSURE_NUCLEOTIDES = b"NRYSWKMBDHVX-.?"
_UNSURE_AMINO_ACIDS = b"XBZJ-.?"

_LETTERS = bytes(range(ord("A"), ord("Z") + 1))
_RESIDUES = _LETTERS + _LETTERS.lower() + b"*-.?"
_SPACES = b" \t\n"
_HEADER_OR_COMMENT = re.compile(r"\n[ \t\ufeff]*([>;])(.*)")
_STRANGER = re.compile(r"[^A-Za-z*.?\- \t\n]")
_BODY = re.compile(r"[A-Z*.?-]+|[\d \t]*[ACGTUN][ACGTUN\d \t-]*", re.IGNORECASE)
_FASTQ_OPENING = re.compile(r"\s*@.*\n[A-Za-z*.-]+[ \t\r]*\n\+")

_LETTERS_TO_JUDGE = 100_000
_ASCII = range(128)


class FastaRecord(NamedTuple):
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


def opens_as_fastq(text: str) -> bool:
    """Whether the start of a file is a name after @, letters, and a line that begins with +."""
    return bool(_FASTQ_OPENING.match(text))


def are_nucleotides(letters: bytes) -> bool:
    """Whether these are DNA or RNA, and not a protein."""
    others = letters.upper().translate(None, _NUCLEOTIDES + b"N-.")
    foreign = others.translate(None, _UNSURE_NUCLEOTIDES)
    return 2 * len(others) <= len(letters) and 100 * len(foreign) <= len(letters)


def read_fasta(blocks: Iterable[tuple[int, str]], file: str) -> Iterator[FastaRecord]:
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
        for index in range(0, len(pieces), 3):
            if index:
                line += 1
            if index and pieces[index - 2] == ">":
                if record:
                    yield record
                record = FastaRecord(line, "".join(pieces[index - 1].split()[:1]), bytearray())
            body = pieces[index]
            if record:
                record.letters.extend(_letters(body, line, file))
            elif body.strip():
                line += body.count("\n", 0, body.index(body.strip()[0]))
                raise FileError(file, line, "a FASTA file must begin with > and a name")
            line += body.count("\n")
    if record:
        yield record


def read_fastq(blocks: Iterable[tuple[int, str]], file: str) -> Iterator[FastaRecord]:
    """As `read_fasta`, for records of four lines. The qualities of the letters are left out."""
    lines = lines_of(blocks)
    for line, header in lines:
        if not header.strip():
            continue
        body, separator, qualities = (next(lines, (0, ""))[1].strip() for _ in range(3))
        if header[0] != "@" or separator[:1] != "+" or len(body) != len(qualities):
            cause = "a FASTQ record is @ and a name, letters, +, and as many qualities, a line each"
            raise FileError(file, line, cause)
        name = "".join(header[1:].split()[:1])
        yield FastaRecord(line, name, bytearray(_letters(body, line + 1, file)))


def _letters(body: str, line: int, file: str) -> bytes:
    letters = body.encode().translate(None, _SPACES)
    if letters.translate(None, _RESIDUES) and (stranger := _STRANGER.search(body)):
        cause = f"{stranger[0]!r} is no letter of a sequence"
        raise FileError(file, line + body.count("\n", 0, stranger.start()), cause)
    return letters


def bare_records(records: Iterable[FastaRecord], known: Sequence[object]) -> Iterator[FastaRecord]:
    """Without gaps or a final stop, which are no residues unless they are `known` symbols."""
    gaps = bytes(gap for gap in b"-." if chr(gap) not in known)
    stop = b"" if "*" in known else b"*"
    for record in records:
        yield record._replace(letters=record.letters.translate(None, gaps).rstrip(stop))


def fasta_datasets(
    records: Iterator[FastaRecord],
    file: str,
    known: Vocabulary | None,
    missing: str | None,
    size: int,
) -> Iterator[Dataset]:
    """Runs of whole records that hold about `size` letters.

    records, file: those of a file, and its name.
    known: the symbols of the model, if there is one.
    missing: one more letter that stands for a missing one.
    """
    head = next(in_runs(records, _length, _LETTERS_TO_JUDGE), [])
    meanings = _meanings(head, set(known.names if known else ()), missing)
    done = 0
    for run in in_runs(chain(head, records), _length, size):
        data = _encoded([record.letters for record in run], meanings)
        names = [record.name or str(done + n) for n, record in enumerate(run, 1)]
        data.origin = Origin(names=names, lines=FileLines(file, [record.line for record in run]))
        done += len(run)
        yield data


def _length(record: FastaRecord) -> int:
    return len(record.letters)


def _meanings(head: list[FastaRecord], known: set[object], missing: str | None) -> list[str | None]:
    """The symbol for each byte: in a model's own case, or else a capital. None is missing."""
    sample = "".join(map(str, known)).encode()
    if not sample.isalpha():
        sample = b"".join(record.letters[:_LETTERS_TO_JUDGE] for record in head)
    unsure = _UNSURE_NUCLEOTIDES if are_nucleotides(sample) else _UNSURE_AMINO_ACIDS
    if known and unsure is _UNSURE_AMINO_ACIDS:
        unsure += b"UO"  # two rare amino acids, which a model of the usual twenty lacks

    def meaning(letter: str) -> str | None:
        if letter.upper() == (missing or "").upper():
            return None
        for form in letter, letter.swapcase():
            if form in known:
                return form
        return None if ord(letter.upper()) in unsure else letter.upper()

    return [meaning(chr(code)) for code in _ASCII]


def are_residues(row: object) -> bool:
    """Whether this is a string that a FASTA record could hold."""
    return isinstance(row, str) and row.isascii() and not row.encode().translate(None, _RESIDUES)


def residues_of(rows: Iterable[str], known: Sequence[object]) -> Dataset:
    """Strings of residues, read as the FASTA files for a profile of `known` symbols are."""
    records = (FastaRecord(0, "", bytearray(row, "ascii")) for row in rows)
    bare = list(bare_records(records, known))
    meanings = _meanings(bare, set(known), None)
    return _encoded([record.letters for record in bare], meanings)


def _encoded(sequences: Sequence[bytearray], meanings: list[str | None]) -> Dataset:
    offsets = offsets_of(map(len, sequences))
    letters = sequences[0] if len(sequences) == 1 else bytearray().join(sequences)
    used = {meanings[code] for code in _RESIDUES if code in letters}
    names = sorted(name for name in used if name is not None)
    ids = bytes(names.index(name) if name in names else len(names) for name in meanings)
    values = np.frombuffer(letters.translate(ids.ljust(256)), np.uint8)
    letters.clear()  # its record may be held for longer
    data = Dataset(values, offsets)
    data.vocabulary = Vocabulary(names, len(names), "symbol")
    return data
