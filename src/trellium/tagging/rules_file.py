"""A file of rules: lines of a word and perhaps its tag and lemma, between tabs."""

import re

from trellium.data.csv_layout import unquoted
from trellium.errors import FileError
from trellium.files import PathLike, display_name, read_lines, split_fields
from trellium.tagging.formats.sentences import UNKNOWN_TAG
from trellium.tagging.formats.word_list import LAST_HEADER_LINE, header_kinds
from trellium.tagging.rules import Rules, TagNames

_KINDS = ["word", "tag", "lemma"]
_COMMENT = re.compile(r"\s*#+(?: |$)")  # unlike a hashtag
_LAYOUT = "a line is a word, its tag and its lemma, between tabs"


def read_rules(path: PathLike, encoding: str, tags: TagNames) -> Rules:
    """Read rules for a tagger with these `tags`. A header may name the columns, in any order."""
    rows = [(number, line) for number, line in read_lines(path, encoding) if line.strip()]
    kinds = _KINDS
    for place, (_, line) in enumerate(rows[:LAST_HEADER_LINE]):
        if header := header_kinds(_cells(line)):
            kinds = header
            rows = rows[place + 1 :]
            break

    rules = Rules()
    for number, line in rows:
        if not _COMMENT.match(line) and (fault := _add(rules, _cells(line), kinds, tags)):
            raise FileError(display_name(path), number, fault)
    if rules == Rules():
        raise FileError(display_name(path), None, f"there are no rules; {_LAYOUT}")
    return rules


def _cells(line: str) -> list[str]:
    """Tabs separate the cells, so that a word may hold a space. Failing those, spaces do."""
    cells = line.rstrip().split("\t") if "\t" in line else split_fields(line)
    return list(map(unquoted, cells))


def _add(rules: Rules, cells: list[str], kinds: list[str], tags: TagNames) -> str | None:
    """Add the rule of one line, or say what is wrong with it."""
    while kinds[0] == "word" and len(cells) > 1 and not cells[0] and not tags.find(cells[1]):
        cells = cells[1:]  # the line is only indented
    if len(cells) > len(kinds):
        return f"{len(cells)} columns, where {_LAYOUT}"
    row = dict(zip(kinds, cells, strict=False))
    word = row.get("word", "")
    tag, _, lemma = row.get("tag", "").partition(" ")  # as in a lexicon
    lemma = row.get("lemma") or lemma.strip()
    tag = "" if tag == UNKNOWN_TAG else tag
    lemma = "" if lemma == UNKNOWN_TAG else lemma

    if not word:
        return f"there is no word; {_LAYOUT}"
    if len(cells) == 1 and any(map(tags.find, re.split("[,;]", word.replace('"', ""))[1:])):
        return f"{word!r} has commas or semicolons between its cells, but {_LAYOUT}"
    if tag and not tags.find(tag):
        return f"{tags.unknown_tag_message(tag, word)}; {_LAYOUT}"
    if lemma and tags.find(lemma) and not word.lower().startswith(lemma.lower()):
        return f"the lemma {lemma!r} is a tag; for a choice of tags, write {tag}|{lemma}"

    if tag or lemma:
        lemmas = rules.words.setdefault(word, {}) if tag else rules.lemmas
        earlier = lemmas.get(tag or word)
        if earlier and lemma and earlier != lemma:
            return f"{word!r} has the lemma {earlier!r} on an earlier line"
        lemmas[tag or word] = lemma or earlier or ""
    if word.endswith("."):
        rules.abbreviations.append(word)
    elif not tag and not lemma:
        rules.tokens.append(word)
    return None
