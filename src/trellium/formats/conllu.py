"""CoNLL-U, the format of Universal Dependencies. Whatever is not a tag is kept as it is."""

import re
from collections.abc import Iterator

from trellium.errors import FileError
from trellium.files import split_fields
from trellium.formats.paragraphs import whole_sentences
from trellium.formats.passage import NO_TAG, Blocks, Passage

_FIELDS = 10
_ID, _FORM, _UPOS, _XPOS, _FEATS, _MISC = 0, 1, 3, 4, 5, 9
_EMPTY = "_"
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")
_NEXT_ID = {str(number): str(number + 1) for number in range(200)}
_CONFIDENCE = "TagConfidence="


def read_conllu(blocks: Blocks, name: str, column: str) -> Iterator[Passage]:
    for first, block in whole_sentences(blocks, name):
        yield _read_block(block, first, name, column)


def _read_block(block: str, first: int, name: str, column: str) -> Passage:
    words: list[str] = []
    tags: list[str] = []
    source: list[str] = []
    offsets, numbers, places = [0], [], []
    tag_field, is_morph, expected = _XPOS if column == "xpos" else _UPOS, column == "morph", "1"
    for number, line in enumerate(block[:-1].split("\n"), first):
        fields = line.split("\t")
        if len(fields) != _FIELDS or " " in line or fields[_ID] != expected or not fields[_FORM]:
            if not (text := line.lstrip(" \t")):
                if expected != "1":
                    offsets.append(len(words))
                    source.append("")
                expected = "1"
                continue
            if text[0] != "#":
                fields = _checked_fields(line, expected, number, name)
                line = "\t".join(fields)
            if text[0] == "#" or fields[_ID] != expected:
                source.append(line)
                continue
        tag = NO_TAG if fields[tag_field] == _EMPTY else fields[tag_field]
        if is_morph and tag and fields[_FEATS] not in (_EMPTY, ""):
            tag = f"{tag}|{fields[_FEATS]}"
        words.append(fields[_FORM])
        tags.append(tag)
        numbers.append(number)
        places.append(len(source))
        source.append(line)
        expected = _NEXT_ID.get(expected) or str(int(expected) + 1)
    return Passage(words, tags, offsets, name, numbers, None, source, places)


def _checked_fields(line: str, expected: str, number: int, name: str) -> list[str]:
    """The fields of a line that may have stray spaces or tabs, or spaces in place of its tabs."""
    line = line.strip(" \t")
    fields = [f.strip(" ") for f in line.split("\t")] if "\t" in line else split_fields(line)
    if len(fields) != _FIELDS:
        cause = f"a CoNLL-U line has {_FIELDS} columns between tabs, and this has {len(fields)}"
    elif fields[_ID] != expected and not _RANGE_OR_EMPTY_NODE.fullmatch(fields[_ID]):
        cause = f"the ID is {fields[_ID]!r} where {expected} should come; "
        cause += "a blank line must follow each sentence, and none may stand within it"
    elif not fields[_FORM]:
        cause = "the second column, the word, is empty"
    else:
        return fields
    raise FileError(name, number, cause)


def format_conllu(passage: Passage, column: str) -> str:
    tags = [tag or _EMPTY for tag in passage.tags]
    passage.check_fields(tags, "\t", "in CoNLL-U")
    if _EMPTY in passage.tags:
        passage.refuse(passage.tags, _EMPTY.__eq__, "as a tag in CoNLL-U, where it means none")
    lines, places = (passage.source[:], passage.source_places) if passage.source else _bare(passage)
    tag_field = _XPOS if column == "xpos" else _UPOS
    for place, tag in zip(places, tags, strict=True):
        fields = lines[place].split("\t", _FEATS + 1)
        if column != "morph":
            fields[tag_field] = tag
        elif tag != _EMPTY:
            fields[_UPOS], _, features = tag.partition("|")
            fields[_FEATS] = features or _EMPTY
        lines[place] = "\t".join(fields)
    for place, confidence in zip(places, passage.confidences or (), strict=False):
        lines[place] = _with_confidence(lines[place], confidence)
    return "\n".join([*lines, ""])


def _bare(passage: Passage) -> tuple[list[str], list[int]]:
    """Lines for words that come from another format, and the place of each word's line."""
    passage.check_fields(passage.words, "\t", "in CoNLL-U")
    lines: list[str] = []
    places: list[int] = []
    rest = f"\t{_EMPTY}" * (_FIELDS - 2)
    for sentence in passage.split(passage.words):
        places += range(len(lines), len(lines) + len(sentence))
        lines += [f"{number}\t{word}{rest}" for number, word in enumerate(sentence, 1)]
        lines.append("")
    return lines, places


def _with_confidence(line: str, confidence: float) -> str:
    fields = line.split("\t")
    notes = [n for n in fields[_MISC].split("|") if n != _EMPTY and not n.startswith(_CONFIDENCE)]
    fields[_MISC] = "|".join([*notes, f"{_CONFIDENCE}{confidence:.4f}"])
    return "\t".join(fields)
