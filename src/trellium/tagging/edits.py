"""Edits at the two ends of a word, which turn it into its lemma or into several words."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from trellium.tagging.checked_record import CheckedRecord, require
from trellium.tagging.formats.scanning import CharacterTable

_LONGEST_COMPARED = 60
_LOWERED = CharacterTable(lambda letter: ord("'" if letter == "’" else letter.lower()[0]))


def lowered(word: str) -> str:
    """The word in small letters, one for each of the word's own."""
    if "İ" in word or "Σ" in word:  # which `lower` may turn into two letters, or a final ς
        return word.translate(_LOWERED)
    return word.lower().replace("’", "'")


class Edit(NamedTuple):
    """For German "gesagt" and "sagen", the head "ge" becomes "", and the tail "t" becomes "en"."""

    head: str
    new_head: str
    tail: str
    new_tail: str

    @staticmethod
    def between(word: str, result: str) -> "Edit":
        """The edit that keeps the longest stretch which the two share."""
        if len(word) > _LONGEST_COMPARED:
            return Edit("", "", "", "") if word == result else Edit("", "", word, result)
        for size in range(min(len(word), len(result)), 0, -1):
            for start in range(len(word) - size + 1):
                if (found := result.find(word[start : start + size])) >= 0:
                    head = word[:start]
                    tail = word[start + size :]
                    return Edit(head, result[:found], tail, result[found + size :])
        return Edit("", "", word, result)

    def apply(self, word: str) -> str:
        return self.new_head + word[len(self.head) : len(word) - len(self.tail)] + self.new_tail


class EditSet:
    """Finds the edits that fit a word and leave something of it."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        self.edits = sorted(edits)
        self._by_tail: dict[str, list[Edit]] = defaultdict(list)
        for edit in self.edits:
            self._by_tail[edit.tail].append(edit)
        self._sizes = sorted({len(edit.tail) for edit in self.edits})

    def fitting(self, word: str) -> list[Edit]:
        found: list[Edit] = []
        for size in self._sizes:
            if (room := len(word) - size) <= 0:
                break
            for edit in self._by_tail.get(word[room:], ()):
                if not edit.head or (len(edit.head) < room and word.startswith(edit.head)):
                    found.append(edit)
        return found


def edits_from(saved: CheckedRecord, name: str) -> list[Edit]:
    """Read a list of edits, which were stored as their fields, one after another."""
    fields = saved.strings(name)
    require(len(fields) % len(Edit._fields) == 0, name)
    return list(map(Edit._make, zip(*[iter(fields)] * len(Edit._fields), strict=True)))
