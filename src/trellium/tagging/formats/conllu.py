"""CoNLL-U, the format of Universal Dependencies, and CoNLL-U Plus, which names its own columns.

A file that is read keeps its bytes, and only the columns that are given anew change on writing.
"""

import re
from collections.abc import Iterator
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Ints, owners_of
from trellium.errors import FileError
from trellium.files import split_fields
from trellium.tagging.formats.markup import QUOTE_MARKS
from trellium.tagging.formats.scanning import NEWLINE, spliced, texts_at, utf8, whole_sentences
from trellium.tagging.formats.sentences import (
    UNKNOWN_TAG,
    Blocks,
    SentenceBatch,
    SourceConllu,
    SourceText,
    column_names,
    morph_tags,
)

UNIVERSAL_TAGS = frozenset(
    "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()  # noqa: SIM905
)
HEADER = re.compile(r"\s*# *global\.columns *=(.*)")

_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
PLUS_HEADER = f"# global.columns = {' '.join(_FIELDS).upper()}\n"
_EMPTY = "_"
_GLUED = "SpaceAfter=No"
_CONFIDENCE = "TagConfidence="
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")
_TEXT = re.compile(rb"\n# *text *= *(.*)")
_RANGE = re.compile(rb"\n(\d+)-(\d+)\t(.*)")
_INNER_QUOTE_MARKS = re.compile(rf"\n{QUOTE_MARKS}")  # within a sentence, they are no tokens
_PARAGRAPH = re.compile(rb"\n# *new(?:par|doc)\b")
_TAB, _SPACE, _HASH, _ZERO = map(ord, "\t #0")


def read_conllu(blocks: Blocks, name: str, column: str | None) -> Iterator[SentenceBatch]:
    fields: tuple[str, ...] = _FIELDS
    for first, block in whole_sentences(blocks, name):
        if header := HEADER.match(block):
            fields = tuple(header[1].lower().split())
        lines = None
        if (scanned := _scan(block, fields, name)) is None:
            block, lines = _tidied(block, first, name, fields)
            scanned = _scan(block, fields, name, is_tidy=True)
        assert scanned is not None
        source, word_lines, offsets = scanned
        numbers = first + word_lines if lines is None else np.array(lines, np.int64)[word_lines]
        columns = {each: _column(source, each, name) for each in column_names(column)}
        words = _field(source, "form", name)
        yield SentenceBatch(words, offsets, columns, name, numbers.data, source)


def _scan(
    block: str, fields: tuple[str, ...], name: str, is_tidy: bool = False
) -> tuple[SourceConllu, Ints, list[int]] | None:
    """The block's fields, its words' lines and its sentences, or None unless it is flawless."""
    data = utf8("\n" + block)
    is_gap = (data == _TAB) | (data == NEWLINE)
    gaps = np.flatnonzero(is_gap)
    breaks = np.flatnonzero(data[gaps] == NEWLINE)
    openings = data[gaps[breaks[:-1]] + 1]
    is_blank = openings == NEWLINE
    is_row = ~is_blank & (openings != _HASH)
    rows = np.flatnonzero(is_row)
    if not is_tidy:
        spaces = np.flatnonzero(data == _SPACE)
        is_padded = is_gap[spaces - 1] | is_gap[spaces + 1]
        is_stray = is_blank & ~np.append(False, is_row[:-1])
        if is_padded.any() or is_stray.any() or (np.diff(breaks)[rows] != len(fields)).any():
            return None

    source = SourceConllu(data, gaps, breaks[rows], fields)
    ids = _numbers(data, *_span(source, "id", name)) if "id" in fields else None
    lines = rows if ids is None else rows[ids >= 0]
    words_before_blanks = lines.searchsorted(np.flatnonzero(is_blank))
    offsets = np.flatnonzero(np.bincount(np.append(0, words_before_blanks)))
    if not is_tidy and np.equal(*_span(source, "form", name)).any():
        return None
    if not is_tidy and ids is not None:
        due = np.arange(1, len(lines) + 1) - offsets[:-1].repeat(np.diff(offsets))
        others = _field(source._replace(firsts=source.firsts[ids < 0]), "id", name)
        if (ids[ids >= 0] != due).any() or not all(map(_RANGE_OR_EMPTY_NODE.fullmatch, others)):
            return None
    return source._replace(firsts=breaks[lines]), lines, offsets.tolist()


def _numbers(data: Array, starts: Ints, ends: Ints) -> Ints:
    """The whole number in each span of bytes, or -1 where there is something else."""
    numbers = np.zeros(len(starts), np.int64)
    sizes = ends - starts
    is_number = (sizes > 0) & (sizes < 10)
    for place in range(sizes[is_number].max(initial=0)):
        digits = data.take(starts + place, mode="clip") - _ZERO
        is_inside = place < sizes
        is_number &= (digits < 10) | ~is_inside
        numbers = np.where(is_inside, 10 * numbers + digits, numbers)
    return np.where(is_number, numbers, -1)


def _tidied(block: str, first: int, name: str, fields: tuple[str, ...]) -> tuple[str, list[int]]:
    """The block without stray spaces, tabs and blank lines, and the numbers of the lines left."""
    lines: dict[int, str] = {}
    words = 0
    for number, line in enumerate(block[:-1].split("\n"), first):
        if not (text := line.strip(" \t")):
            if words:
                lines[number] = ""
                words = 0
        elif text[0] == "#":
            lines[number] = line.lstrip(" \t")
        else:
            cells = [c.strip(" ") for c in text.split("\t")] if "\t" in text else split_fields(text)
            if fault := _fault(cells, fields, str(words + 1)):
                raise FileError(name, number, fault)
            lines[number] = "\t".join(cells)
            words += "id" not in fields or cells[fields.index("id")].isdecimal()
    return "\n".join([*lines.values(), ""]), list(lines)


def _fault(cells: list[str], fields: tuple[str, ...], due: str) -> str | None:
    if len(cells) != len(fields):
        return f"a CoNLL-U line has {len(fields)} columns between tabs, and this has {len(cells)}"
    row = dict(zip(fields, cells, strict=True))
    if row.get("id", due) != due and not _RANGE_OR_EMPTY_NODE.fullmatch(row["id"]):
        cause = f"the ID is {row['id']!r} where {due} should come; "
        return cause + "a blank line must follow each sentence, and none may stand within it"
    return "the column FORM, the word, is empty" if row.get("form") == "" else None


def _span(source: SourceConllu, field: str, name: str) -> tuple[Ints, Ints]:
    if field not in source.fields:
        raise FileError(name, None, f"its line global.columns names no column {field.upper()}")
    before = source.firsts + source.fields.index(field)
    return source.gaps[before] + 1, source.gaps[before + 1]


def _field(source: SourceConllu, field: str, name: str) -> list[str]:
    return texts_at(source.data, *_span(source, field, name))


def _column(source: SourceConllu, column: str, name: str) -> list[str]:
    if column != "morph":
        cells = _field(source, column, name)
        return cells if all(cells) else [cell or _EMPTY for cell in cells]
    return morph_tags(_column(source, "upos", name), _column(source, "feats", name))


class Surface(NamedTuple):
    """A treebank's sentences as they were written. A token is one word, or a range of several."""

    tokens: SentenceBatch
    firsts: Ints  # each token's first word, and then the number of words
    texts: list[str]  # for each sentence; empty if the treebank does not say
    opens_paragraph: Bools


def surface_of(batch: SentenceBatch) -> Surface:
    """Without a `# text` line, a sentence's text comes from SpaceAfter, if the batch has any."""
    source = batch.source
    offsets = batch.offsets
    assert isinstance(source, SourceConllu)
    data = source.data.tobytes()

    def by_sentence(pattern: re.Pattern[bytes]) -> list[tuple[int, re.Match[bytes]]]:
        """The lines that match, each with the sentence of the next word."""
        matches = list(pattern.finditer(data))
        words = source.gaps[source.firsts].searchsorted([found.start() for found in matches])
        sentences = owners_of(words[words < len(batch.words)], np.asarray(offsets))
        return list(zip(sentences.tolist(), matches, strict=False))

    opens_paragraph = np.zeros(len(offsets) - 1, np.bool_)
    texts = [""] * (len(offsets) - 1)
    opens_paragraph[[sentence for sentence, _ in by_sentence(_PARAGRAPH)]] = True
    for sentence, found in reversed(by_sentence(_TEXT)):
        texts[sentence] = _decoded(found[1]).strip()

    needs_notes = not all(texts) and "misc" in source.fields and _GLUED.encode() in data
    forms = batch.words.copy()
    notes = _field(source, "misc", batch.file) if needs_notes else []
    is_first = np.ones(len(forms) + 1, np.bool_)
    for sentence, found in by_sentence(_RANGE):
        start = offsets[sentence] + max(int(found[1]) - 1, 0)
        stop = min(offsets[sentence] + int(found[2]), offsets[sentence + 1])
        if stop > start + 1:
            is_first[start + 1 : stop] = False
            forms[start] = _decoded(found[3]).partition("\t")[0]
            if notes:
                notes[start] = _decoded(found[3])

    firsts = np.flatnonzero(is_first)
    kept = is_first.tolist()
    tokens = SentenceBatch(list(compress(forms, kept)), firsts.searchsorted(offsets).tolist())
    if notes:
        spaces = ("" if _GLUED in note else " " for note in compress(notes, kept))
        pieces = tokens.split(list(map(str.__add__, tokens.words, spaces)))
        texts = [text or "".join(some).strip() for text, some in zip(texts, pieces, strict=True)]
    return Surface(tokens, firsts, texts, opens_paragraph)


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def format_conllu(batch: SentenceBatch, dummy_heads: bool = False) -> str:
    columns = dict(batch.with_morph_split().columns)
    for name, cells in columns.items():
        if not all(cells):
            columns[name] = [cell or UNKNOWN_TAG for cell in cells]
        batch.check_fields(columns[name], "\t", "in CoNLL-U")
    if dummy_heads:
        is_first = _positions(batch) == 0
        columns["head"] = np.where(is_first, "0", "1").tolist()
        columns["deprel"] = np.where(is_first, "root", "dep").tolist()
    if not isinstance(source := batch.source, SourceConllu):
        return _new_lines(batch, columns)

    if batch.confidences is not None:
        notes = _field(source, "misc", batch.file)
        columns["misc"] = list(map(_with_confidence, notes, batch.confidences))
    elif batch.has_new_tags and _has_confidences(source):
        notes = _field(source, "misc", batch.file)
        columns["misc"] = ["|".join(_other_notes(misc)) or _EMPTY for misc in notes]
    spans = {name: _span(source, name, batch.file) for name in columns}
    names = sorted(columns, key=source.fields.index)
    cells = [_EMPTY] * (len(names) * len(batch.words))
    starts, ends = np.empty((2, len(cells)), np.int64)
    for place, name in enumerate(names):
        mine = slice(place, None, len(names))
        cells[mine] = columns[name]
        starts[mine], ends[mine] = spans[name]
    return _decoded(spliced(source.data, starts, ends, cells)[1:].tobytes())


def _positions(batch: SentenceBatch) -> Ints:
    """Each word's place in its sentence."""
    firsts = np.array(batch.offsets[:-1], np.int64).repeat(np.diff(batch.offsets))
    return np.arange(len(batch.words)) - firsts


def _new_lines(batch: SentenceBatch, columns: dict[str, list[str]]) -> str:
    batch.check_fields(batch.words, "\t", "in CoNLL-U")
    positions = _positions(batch)
    numbers = np.array([str(n + 1) for n in range(positions.max(initial=0) + 1)], object)
    ids = numbers[positions].tolist()
    notes = [_EMPTY] * len(batch.words)
    if isinstance(batch.source, SourceText):
        is_glued = _add_text(ids, batch, batch.source)
        notes = np.array([_EMPTY, _GLUED], object)[is_glued.view(np.uint8)].tolist()
    if batch.confidences is not None:
        notes = list(map(_with_confidence, notes, batch.confidences))
    columns = columns | {"id": ids, "form": batch.words, "misc": notes}
    places = [place for place, name in enumerate(_FIELDS) if name in columns]
    gaps = ["\t" + f"{_EMPTY}\t" * (after - place - 1) for place, after in pairwise(places)]
    return batch.joined([columns[_FIELDS[place]] for place in places], gaps, "\n", "\n\n")


def _add_text(ids: list[str], batch: SentenceBatch, source: SourceText) -> Bools:
    """Put comments and ranges before the IDs that they precede. Say which words have no space."""
    text = source.text
    starts = source.starts
    ends = source.ends
    is_glued = np.append(ends[:-1] == starts[1:], not text[ends[-1]].isspace())
    for first, after in source.multiword.tolist():
        note = _GLUED if is_glued[after - 1] else _EMPTY
        cells = f"{ids[first]}-{ids[after - 1]}", text[starts[first] : ends[after - 1]]
        ids[first] = "\t".join([*cells, *[_EMPTY] * 7, f"{note}\n{ids[first]}"])
        is_glued[first:after] = False
    firsts = batch.offsets[:-1]
    lasts = np.array(batch.offsets[1:]) - 1
    spans = firsts, starts[firsts].tolist(), ends[lasts].tolist(), source.opens_paragraph.tolist()
    numbered = enumerate(zip(*spans, strict=True), source.sentences_before + 1)
    for number, (first, start, end, opens) in numbered:
        written = text[start:end]
        if not written.isprintable():  # a comment has one line
            written = " ".join(_INNER_QUOTE_MARKS.sub(" ", written).split())
        paragraph = "# newpar\n" if opens else ""
        ids[first] = f"{paragraph}# sent_id = {number}\n# text = {written}\n{ids[first]}"
    for sentence, name in _documents(batch):
        ids[firsts[sentence]] = f"# newdoc id = {' '.join(name.split())}\n{ids[firsts[sentence]]}"
    return is_glued


def _documents(batch: SentenceBatch) -> list[tuple[int, str]]:
    """The sentences that begin a table's row or one of several files, each with that one's name."""
    if batch.rows is None:
        return [(0, batch.document)] if batch.document and batch.opens_document else []
    prefix = f"{batch.document}:" if batch.document else ""
    firsts = np.flatnonzero(batch.rows.numbers == 0).tolist()
    return [(sentence, prefix + batch.rows.names[sentence]) for sentence in firsts]


def _has_confidences(source: SourceConllu) -> bool:
    return "misc" in source.fields and _CONFIDENCE.encode() in source.data.tobytes()


def _other_notes(misc: str) -> list[str]:
    """What MISC holds besides a confidence."""
    return [note for note in misc.split("|") if note != _EMPTY and not note.startswith(_CONFIDENCE)]


def _with_confidence(misc: str, confidence: float) -> str:
    return "|".join([*_other_notes(misc), f"{_CONFIDENCE}{confidence:.4f}"])
