"""The profile HMM of a family of sequences (Durbin, Eddy, Krogh and Mitchison 1998, chapter 5).

Column k of the consensus has a match state Mk, a silent delete state Dk, and an insert state Ik for
what follows it. The states are in the order I0, M1, D1, I1, M2 and so on, so that M is at 3k - 2.
"""

import math
import os
from collections.abc import Iterable, Mapping

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints, ratio
from trellium.data.alignments import read_alignment
from trellium.data.batch import Sequences
from trellium.data.fasta import are_nucleotides, are_residues, residues_of
from trellium.emissions import Categorical
from trellium.errors import TrelliumError
from trellium.model.hmm import HMM, encode

_AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
_GAPS = np.frombuffer(b"-.~_ ", np.uint8)
_ASCII_CODES = 128
_LOWER_CASE_BIT = 32
_MATCH, _DELETE, _INSERT = range(3)

Rows = Iterable[str] | Mapping[str, str] | os.PathLike[str] | str


def profile_hmm(
    aligned_rows: Rows,
    *,
    symbols: Iterable[str] | None = None,
    pseudocount: float = 1.0,
    most_gaps: float = 0.5,
    tie_inserts: bool = True,
) -> HMM:
    """Count a profile from an alignment. A path through it aligns a whole sequence.

    aligned_rows: strings with - or . for gaps, or a dict of them; or a file for `read_alignment`.
    symbols: the letters that it emits. By default they are those of DNA, RNA or proteins, and any
        other letter, such as N or X, is a residue of unknown kind.
    pseudocount: added to the count of every transition and emission.
    most_gaps: the largest share of gaps in a column that gets a match state. In A2M rows of unequal
        lengths, the capitals and dashes are those columns.
    tie_inserts: whether all the insert states emit the alignment's overall composition, from one
        row. Otherwise each has its own counts.

    >>> profile = profile_hmm(["GA-TC", "GAATC", "G--TC"])
    >>> profile.decode(["GTTTC", "GTC"], silent=True)[1].tolist()
    ['M1', 'D2', 'M3', 'M4']
    """
    from scipy import sparse

    if not 0 <= pseudocount < math.inf:
        raise TrelliumError(f"the pseudocount must be a number from 0, not {pseudocount}")
    if not 0 <= most_gaps <= 1:
        raise TrelliumError(f"the share of gaps must be from 0 to 1, not {most_gaps}")
    rows = _named(aligned_rows)
    symbols = None if symbols is None else list(symbols)
    if "*" not in (symbols or ()):  # a stop is no residue
        rows = {name: row.replace("*", "-") for name, row in rows.items()}
    letters, owners, is_match = _cells(rows, most_gaps)
    length = int(np.count_nonzero(is_match)) // len(rows)
    is_residue = ~np.isin(letters, _GAPS)
    if not length or not is_residue.any():
        raise TrelliumError("no column of the alignment has few enough gaps for a match state")
    nodes = is_match.cumsum() - owners * length
    kinds = np.where(is_match, np.where(is_residue, _MATCH, _DELETE), _INSERT)
    visited = is_match | is_residue
    steps = _steps(nodes[visited], kinds[visited], owners[visited], length, pseudocount)

    residues = letters[is_residue].tobytes()
    alphabet = list(_alphabet(residues) if symbols is None else symbols)
    inserts = np.full(length + 1, length) if tie_inserts else length + np.arange(length + 1)
    emitters = np.where(is_match, nodes - 1, inserts[nodes])[is_residue]
    counts = _emissions(residues, emitters, inserts[-1] + 1, alphabet)
    if tie_inserts:
        counts[-1] = counts.sum(axis=0)
    emissions = Categorical(_normalised(counts + pseudocount, np.ones(counts.shape)), alphabet)

    # Counting the start as M0 and the end as the last M, state 3k + kind - 2 is of node k.
    node, kind, onward = np.indices(steps.shape).reshape(3, -1)
    targets = 3 * (node + (onward != _INSERT)) + onward
    whole = sparse.csr_array((steps.ravel(), (3 * node + kind, targets)))
    size = 3 * length + 1
    start = whole[[0]].toarray()[0, 2 : size + 2]
    end = whole[2:, [size + 2]].toarray()[:, 0]
    emits = [int(inserts[0])]
    for column in range(length):
        emits += [column, None, int(inserts[column + 1])]  # type: ignore[list-item]
    return HMM(start, whole[2:, 2 : size + 2], emissions, _names(length), end, emits=emits)


def _names(length: int) -> list[str]:
    return ["I0", *(f"{kind}{node}" for node in range(1, length + 1) for kind in "MDI")]


def _named(rows: Rows) -> dict[str, str]:
    if isinstance(rows, str | os.PathLike):
        rows = read_alignment(rows)
    elif not isinstance(rows, Mapping):
        rows = {f"row {number}": row for number, row in enumerate(rows)}
    if not rows:
        raise TrelliumError("the alignment has no rows")
    for name, row in rows.items():
        if not isinstance(row, str) or not row.isascii():
            raise TrelliumError(f"{name} must be a string of plain letters and gaps")
    return {name: row.strip("\r\n") for name, row in rows.items()}


def _cells(rows: dict[str, str], most_gaps: float) -> tuple[Array, Ints, Bools]:
    """All the rows' letters as capitals, each one's row, and whether it is in a match column."""
    text = "".join(rows.values()).encode()
    letters = np.frombuffer(text.upper(), np.uint8)
    lengths = np.array([len(row) for row in rows.values()])
    owners = np.arange(len(rows)).repeat(lengths)
    if (lengths == lengths[0]).all():
        gaps = np.isin(letters, _GAPS).reshape(len(rows), -1).mean(axis=0)
        return letters, owners, np.tile((gaps <= most_gaps) & (gaps < 1), len(rows))
    is_match = (letters == np.frombuffer(text, np.uint8)) & (letters != ord("."))
    if np.ptp(np.bincount(owners[is_match], minlength=len(rows))):
        odd = int((lengths != lengths[0]).argmax())
        names = list(rows)
        cause = f"{names[0]} has {lengths[0]} columns, but {names[odd]} has {lengths[odd]}"
        raise TrelliumError(f"the rows are not aligned: {cause}")
    return letters, owners, is_match


def _steps(nodes: Ints, kinds: Ints, owners: Ints, length: int, pseudocount: float) -> Floats:
    """For each node and kind of state, the probability of each kind coming next."""
    lasts = np.append(owners[1:] != owners[:-1], True)
    counts = np.zeros((length + 1, 3, 3))
    np.add.at(counts, (nodes, kinds, np.where(lasts, _MATCH, np.roll(kinds, -1))), 1)
    counts[0, _MATCH] = np.bincount(kinds[np.roll(lasts, 1)], minlength=3)
    exists = np.ones(counts.shape)
    exists[-1, :, _DELETE] = 0
    return _normalised((counts + pseudocount) * exists, exists)


def _normalised(counts: Floats, otherwise: Floats) -> Floats:
    even = otherwise / otherwise.sum(axis=-1, keepdims=True)
    return ratio(counts, counts.sum(axis=-1, keepdims=True), even)


def _alphabet(residues: bytes) -> str:
    if not are_nucleotides(residues):
        return _AMINO_ACIDS
    return "ACGU" if residues.count(b"U") > residues.count(b"T") else "ACGT"


def _emissions(residues: bytes, emitters: Ints, rows: int, alphabet: list[str]) -> Floats:
    if not all(isinstance(each, str) and len(each) == 1 and each.isascii() for each in alphabet):
        raise TrelliumError("the symbols of a profile must be single letters")
    by_letter = np.bincount(
        emitters * _ASCII_CODES + np.frombuffer(residues, np.uint8), None, rows * _ASCII_CODES
    )
    codes = [ord(each.upper()) for each in alphabet]
    return by_letter.reshape(rows, _ASCII_CODES)[:, codes].astype(np.float64)


def is_profile(model: HMM) -> bool:
    """Whether it has the states and the family of a `profile_hmm`."""
    if not isinstance(model.emissions, Categorical) or "I0" not in model.states:
        return False
    return set(model.states) == set(_names(len(model.states) // 3))


def align(profile: HMM, batch: Sequences, *, beam: float | None = None) -> list[str]:
    """The sequences as rows of one length, each by its best path through a `profile_hmm`.

    A match is a capital, a deletion is -, an insertion is in lower case, and . fills the room that
    other rows' insertions take. A missing residue is X, or N among nucleotides. Strings are read
    as FASTA is: in either case, with X and the like missing, and without any gaps or a final `*`.

    >>> align(profile_hmm(["GA-TC", "GAATC", "G--TC"]), ["GAAATC", "GTC"])
    ['GAaaTC', 'G-..TC']
    """
    length = len(profile.states) // 3
    emissions = profile.emissions
    if not is_profile(profile) or not isinstance(emissions, Categorical):
        raise TrelliumError("aligning needs a profile, whose states are I0, M1, D1, I1 and so on")
    batch = list(batch) if iter(batch) is batch else batch  # type: ignore[arg-type]
    if isinstance(batch, list | tuple) and batch and all(map(are_residues, batch)):
        batch = residues_of(batch, emissions.symbols)
    paths = profile.decode(batch, beam=beam)
    alphabet = "".join(map(str, emissions.symbols)).upper()
    alphabet += "N" if are_nucleotides(alphabet.encode()) else "X"
    letters = np.frombuffer(alphabet.encode(), np.uint8)[encode(profile, batch).values]
    states = profile.state_names.ids(_names(length)).argsort()[paths.values]
    nodes, kinds = np.divmod(states + 2, 3)
    inserted = kinds == _INSERT

    owners = np.arange(len(paths)).repeat(paths.lengths)
    is_new = np.diff(owners * 3 * (length + 1) + states, prepend=-1) != 0
    positions = np.arange(len(states))
    depths = positions - np.maximum.accumulate(positions * is_new)  # within a run of insertions
    widths = np.zeros(length + 1, np.int64)
    np.maximum.at(widths, nodes[inserted], depths[inserted] + 1)
    matches = (widths + 1).cumsum() - widths - 2  # the column of each node's match
    table = np.full((len(paths), length + widths.sum()), ord("."), np.uint8)
    table[:, matches[1:]] = ord("-")
    columns = matches[nodes] + inserted * (depths + 1)
    table[owners, columns] = np.where(inserted, letters | _LOWER_CASE_BIT, letters)
    return [row.tobytes().decode() for row in table]
