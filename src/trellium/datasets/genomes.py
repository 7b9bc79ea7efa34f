"""The records of a FASTA file as datasets, at one byte to a letter."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from trellium.batch import Dataset, Places, offsets_of
from trellium.formats import fasta
from trellium.tables import Origin
from trellium.vocabulary import Vocabulary

_LETTERS_TO_JUDGE = 100_000
_ASCII = range(128)


def fasta_datasets(
    records: Iterator[fasta.Record],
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
    head = next(_runs(records, _LETTERS_TO_JUDGE), [])
    meanings = _meanings(head, set(known.names if known else ()), missing)
    done = 0
    for run in _runs(chain(head, records), size):
        data = _encoded([record.letters for record in run], meanings)
        data.names = [record.name or str(done + n) for n, record in enumerate(run, 1)]
        data.places = Places(file, [record.line for record in run])
        data.origin = Origin(names=data.names)
        done += len(run)
        yield data


def _runs(records: Iterable[fasta.Record], size: int) -> Iterator[list[fasta.Record]]:
    run, held = [], 0
    for record in records:
        run.append(record)
        held += len(record.letters) + 4
        if held >= size:
            yield run
            run, held = [], 0
    if run:
        yield run


def _meanings(
    head: list[fasta.Record], known: set[object], missing: str | None
) -> list[str | None]:
    """The symbol for each byte: in a model's own case, or else a capital. None is missing."""
    sample = "".join(map(str, known)).encode()
    if not sample.isalpha():
        sample = b"".join(record.letters[:_LETTERS_TO_JUDGE] for record in head)
    unsure = fasta.UNSURE_NUCLEOTIDES if fasta.are_nucleotides(sample) else fasta.UNSURE_AMINO_ACIDS

    def meaning(letter: str) -> str | None:
        if letter.upper() == (missing or "").upper():
            return None
        for form in letter, letter.swapcase():
            if form in known:
                return form
        return None if ord(letter.upper()) in unsure else letter.upper()

    return [meaning(chr(code)) for code in _ASCII]


def _encoded(sequences: Sequence[bytearray], meanings: list[str | None]) -> Dataset:
    offsets = offsets_of(map(len, sequences))
    letters = sequences[0] if len(sequences) == 1 else bytearray().join(sequences)
    used = {meanings[code] for code in fasta.RESIDUES if code in letters}
    names = sorted(name for name in used if name is not None)
    ids = bytes(names.index(name) if name in names else len(names) for name in meanings)
    values = np.frombuffer(letters.translate(ids.ljust(256)), np.uint8)
    letters.clear()  # its record may be held for longer
    return Dataset(values, offsets, vocabulary=Vocabulary(names, len(names), "symbol"))
