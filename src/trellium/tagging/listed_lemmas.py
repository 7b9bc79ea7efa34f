"""The lemmas that a lexicon gives. Words are kept as hashes, so a long list costs little room."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Ints
from trellium.tagging.checked_record import CheckedRecord, compact, differences, packed_strings
from trellium.tagging.edits import Edit, edits_from, lowered
from trellium.tagging.formats.word_list import WordList
from trellium.tagging.hashing import hashes_of, top_bits
from trellium.vocabulary import composed

# Keys have so many bits more than it takes to number them. About one unlisted word in 2 ** this
# then has the key of a listed one, and the edit found must still fit it.
_SPARE_BITS = 16
_FEWEST_BITS = 32


class ListedLemmas(NamedTuple):
    """The word and UPOS with the key `keys[i]` has the lemma that `edits[choices[i]]` makes."""

    keys: Ints  # sorted
    choices: Ints
    edits: list[Edit]

    @staticmethod
    def of(lexicon: WordList, tags: list[str]) -> "ListedLemmas":
        ids = {tag: place for place, tag in enumerate(tags)}
        rows = [
            (composed(word), ids[composed(tag)], composed(lemma))
            for word, listed in lexicon.items()
            for tag, lemma in listed.items()
            if lemma and composed(tag) in ids
        ]
        numbers: dict[Edit, int] = {}
        edits = (Edit.between(word, lemma) for word, _, lemma in rows)
        choices = np.array([numbers.setdefault(edit, len(numbers)) for edit in edits], np.int64)
        keys = _keys([row[0] for row in rows], [row[1] for row in rows], len(rows))
        order = keys.argsort(kind="stable")
        return ListedLemmas(keys[order], choices[order], list(numbers))

    def lemmas(self, words: list[str], upos: list[int]) -> list[str]:
        """The lemma of each word with its UPOS, as it is typed or in small letters, or else ""."""
        lemmas = [""] * len(words)
        if not len(self.keys):
            return lemmas
        for forms in (list(map(lowered, words)), words):  # the second overrules the first
            keys = _keys(forms, upos, len(self.keys))
            rows = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
            places = np.flatnonzero(self.keys[rows] == keys)
            choices = self.choices[rows[places]]
            for place, choice in zip(places.tolist(), choices.tolist(), strict=True):
                edit = self.edits[choice]
                if forms[place].startswith(edit.head) and forms[place].endswith(edit.tail):
                    lemmas[place] = edit.apply(forms[place])
        return lemmas

    def to_arrays(self) -> dict[str, Array]:
        if not len(self.keys):
            return {}
        return {
            "listed.keys": compact(differences(self.keys)),
            "listed.choices": compact(self.choices),
            "listed.edits": packed_strings(chain.from_iterable(self.edits)),
        }

    @staticmethod
    def from_arrays(saved: CheckedRecord) -> "ListedLemmas":
        if "listed.keys" not in saved:
            return ListedLemmas.of({}, [])
        keys = saved.ints("listed.keys", None, 1 << 62, np.int64).cumsum()
        edits = edits_from(saved, "listed.edits")
        return ListedLemmas(keys, saved.ints("listed.choices", len(keys), len(edits)), edits)


def _keys(words: list[str], upos: list[int], listed: int) -> Ints:
    """The keys of these words in a list that has `listed` of them."""
    hashes = hashes_of([f"{tag} {word}" for word, tag in zip(words, upos, strict=True)])
    return top_bits(hashes, max(listed.bit_length() + _SPARE_BITS, _FEWEST_BITS))
