"""A word's lemma: looked up if training saw the word, and otherwise made by an edit of its ends."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Ints, offsets_of
from trellium.tagging.checked_record import CheckedRecord, compact, packed_strings, require
from trellium.tagging.classifier import (
    TEMPLATES_VERSION,
    Classifier,
    Schedule,
    Templates,
    best_of_each,
)
from trellium.tagging.edits import Edit, EditSet, edits_from, lowered
from trellium.tagging.formats.prose import WHOLE_TOKENS
from trellium.tagging.formats.scanning import code_points
from trellium.tagging.formats.sentences import UNKNOWN_TAG
from trellium.tagging.hashing import SpanHashes, hashes_of
from trellium.tagging.listed_lemmas import ListedLemmas

# `forms` counts the other words that have the lemma with this UPOS, and `anyForms` with any.
# `kin` counts the known words that begin with what the edit keeps.
_TEMPLATES = Templates(
    """edit upos, edit tag, edit upos end1, edit upos end2, edit upos end3, edit upos end4,
    edit upos end5, edit tag end1, edit tag end2, edit tag end3, edit upos shape, edit start2,
    forms anyForms upos, forms anyForms size, forms edit upos, forms tag cut, cut tag, size upos,
    upos last1, upos last2, upos last3, upos last4, edit last2, edit last3, edit forms size,
    isLongest forms upos, kin cut, kin size forms, kin edit, first2 upos forms, upos cut1 last1,
    upos cut2"""
)
_SCHEDULE = Schedule(rate=0.2)
_RARE = 10
_MOST_EXAMPLES = 40_000
_LONGEST_CUT = 16
_SHORTEST_STEM = 2
_UNCHANGED = Edit("", "", "", "")
_CASINGS: tuple[Callable[[str, str], str], ...] = (  # of a lemma that has the word's own letters
    lambda kept, small: kept,
    lambda kept, small: small,
    lambda kept, small: kept[:1].upper() + small[1:],
)
_SHAPES = 4
# A URL, a mention and their like are not inflected. Nor is a host's or a file's name.
_VERBATIM = re.compile(rf"{WHOLE_TOKENS} | \S*\w\w\.[a-z]{{2,}}(?:/\S*)?", re.VERBOSE)
_IN_THOUSANDS = re.compile(r"\d{1,3}(?P<mark>\W)\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))\W\d+)?")


class Entry(NamedTuple):
    word: str
    tag: int
    lemma: str


class _Candidates(NamedTuple):
    owners: Ints
    edits: list[Edit]
    lemmas: list[str]  # in small letters


class _Index:
    """The entries, by each of the ways in which they are looked up. The commonest wins."""

    def __init__(self, entries: list[Entry], upos: list[int]) -> None:
        self.by_tag = {(word, tag): lemma for word, tag, lemma in reversed(entries)}
        self.by_upos = {(word, upos[tag]): lemma for word, tag, lemma in reversed(entries)}
        self.caseless = {(lowered(w), upos[tag]): lemma for w, tag, lemma in reversed(entries)}
        self.forms: dict[tuple[str, int], set[str]] = defaultdict(set)  # of a lemma and UPOS
        self.any_forms: dict[str, set[str]] = defaultdict(set)  # of a lemma
        self.prefixes: Counter[str] = Counter()  # how many forms begin so
        for (form, coarse), lemma in self.caseless.items():
            self.forms[lowered(lemma), coarse].add(form)
            self.any_forms[lowered(lemma)].add(form)
        for form in {form for form, _ in self.caseless}:
            self.prefixes.update(form[:size] for size in range(1, min(len(form), 20) + 1))


class Lemmatiser:
    """Lemmas by word and tag from training or a lexicon, and otherwise by the likeliest edit.

    Tags are fine ones, and `upos` has the coarse tag of each. The commonest entry is first.
    """

    def __init__(self, entries: list[Entry], upos: list[int], listed: ListedLemmas) -> None:
        self._entries = entries
        self._upos = upos
        self._listed = listed
        self._edits: list[EditSet] = []
        self._casings = np.zeros((max(upos) + 1, _SHAPES), np.int64)
        self._dropped_marks: list[str] = []  # as the comma is if "5,000" has the lemma "5000"
        self._classifier: Classifier

    @cached_property
    def _index(self) -> _Index:
        """Most of a tagger's memory and time to load, which a job without lemmas is spared."""
        return _Index(self._entries, self._upos)

    @staticmethod
    def train(counts: Counter[Entry], upos: list[int], listed: ListedLemmas) -> "Lemmatiser":
        entries = _commonest_first(counts)
        model = Lemmatiser(entries, upos, listed)
        words: Counter[str] = Counter()
        for entry, times in counts.items():
            words[lowered(entry.word)] += times
        rare = [entry for entry in entries if words[lowered(entry.word)] <= _RARE]
        rare = rare[:: len(rare) // _MOST_EXAMPLES + 1]

        seen: list[Counter[Edit]] = [Counter() for _ in model._casings]
        votes = np.zeros((*model._casings.shape, len(_CASINGS)))
        for word, tag, lemma in rare:
            edit = Edit.between(lowered(word), lowered(lemma))
            seen[upos[tag]][edit] += 1
            spellings = (casing(edit.apply(word), lowered(lemma)) for casing in _CASINGS)
            votes[upos[tag], _shape(word)] += [spelling == lemma for spelling in spellings]
        model._edits = [EditSet(edit for edit in some if some[edit] > 1) for some in seen]
        model._casings = votes.argmax(axis=2)
        model._dropped_marks = _dropped_marks(rare)

        cases = [(word, tag) for word, tag, _ in rare]
        found = model._candidates(cases)
        answers = [lowered(rare[owner].lemma) for owner in found.owners.tolist()]
        labels = np.array(list(map(str.__eq__, found.lemmas, answers)), np.bool_)
        attributes = model._attributes(cases, found, is_training=True)
        model._classifier = Classifier.train(_TEMPLATES, attributes, labels, _SCHEDULE)
        return model

    def adapted(self, counts: Counter[Entry], upos: list[int]) -> "Lemmatiser":
        """With these entries, which overrule its own. `upos` may go on to further tags."""
        if not self._entries:
            return Lemmatiser.train(counts, upos, self._listed)
        entries = list(dict.fromkeys(_commonest_first(counts) + self._entries))
        model = Lemmatiser(entries, upos, self._listed)
        added = len(model._casings) - len(self._casings)
        model._casings[: len(self._casings)] = self._casings
        model._edits = self._edits + [EditSet([])] * added
        model._dropped_marks = self._dropped_marks
        model._classifier = self._classifier
        return model

    def lemmas(self, cases: list[tuple[str, int]]) -> list[str]:
        """The lemma of each word with its tag."""
        upos = self._upos
        index = self._index
        lemmas = [
            index.by_tag.get((word, tag)) or index.by_upos.get((word, upos[tag]), "")
            for word, tag in cases
        ]
        for find in (self._look_up, self._guess):
            if places := [place for place, lemma in enumerate(lemmas) if not lemma]:
                for place, lemma in zip(places, find([cases[at] for at in places]), strict=True):
                    lemmas[place] = lemma
        return lemmas

    def _look_up(self, cases: list[tuple[str, int]]) -> list[str]:
        """The lemmas that the lexicon or another casing of the word gives, and else ""."""
        words = [word for word, _ in cases]
        upos = [self._upos[tag] for _, tag in cases]
        lemmas = self._listed.lemmas(words, upos)
        for place, word in enumerate(words):
            recased = self._index.caseless.get((lowered(word), upos[place]), "")
            number = _IN_THOUSANDS.fullmatch(word)
            if word.isdecimal() or (not word.isalpha() and _VERBATIM.fullmatch(word)):
                lemmas[place] = word
            elif number and number["mark"] in self._dropped_marks:
                lemmas[place] = word.replace(number["mark"], "")
            # The lexicon decides on capitals: that "SAP" was seen says nothing of "sap".
            elif recased and lowered(recased) != lowered(lemmas[place]):
                lemmas[place] = recased
        return lemmas

    def _guess(self, cases: list[tuple[str, int]]) -> list[str]:
        if not self._entries:  # the treebank has no lemmas
            return [UNKNOWN_TAG] * len(cases)
        found = self._candidates(cases)
        casings = self._casings.tolist()
        scores = self._classifier.log_odds(self._attributes(cases, found, is_training=False))
        lemmas = []
        winners = best_of_each(found.owners, scores).tolist()
        for (word, tag), best in zip(cases, winners, strict=True):
            casing = _CASINGS[casings[self._upos[tag]][_shape(word)]]
            lemmas.append(casing(found.edits[best].apply(word), found.lemmas[best]).strip() or word)
        return lemmas

    def _candidates(self, cases: list[tuple[str, int]]) -> _Candidates:
        """The edits that were seen with the word's UPOS, and any cut that leaves a known lemma."""
        sizes = []
        edits = list[Edit]()
        lemmas = list[str]()
        for word, tag in cases:
            form = lowered(word)
            upos = self._upos[tag]
            options = {form: _UNCHANGED}
            for edit in self._edits[upos].fitting(form):
                options.setdefault(edit.apply(form), edit)
            for size in range(max(len(form) - _LONGEST_CUT, _SHORTEST_STEM), len(form)):
                forms = self._index.any_forms.get(form[:size])
                if forms and forms != {form}:
                    options.setdefault(form[:size], Edit("", "", form[size:], ""))
            sizes.append(len(options))
            lemmas += options
            edits += options.values()
        return _Candidates(np.arange(len(cases)).repeat(sizes), edits, lemmas)

    def _attributes(
        self, cases: list[tuple[str, int]], found: _Candidates, is_training: bool
    ) -> dict[str, Array]:
        owners, edits, lemmas = found
        forms = [lowered(word) for word, _ in cases]
        tags = np.array([tag for _, tag in cases], int)
        upos = np.array(self._upos)[tags][owners]
        own = [forms[owner] for owner in owners.tolist()]
        relatives = map(self._index.forms.get, zip(lemmas, upos.tolist(), strict=True))
        attributes: dict[str, Array] = {
            "tag": tags[owners],
            "upos": upos,
            "shape": np.array([_shape(word) for word, _ in cases], int)[owners],
            "edit": hashes_of(list(map("\n".join, edits))),
            "forms": _others(relatives, own),
            "anyForms": _others(map(self._index.any_forms.get, lemmas), own).clip(max=1),
        }
        cuts = np.array([len(edit.tail) for edit in edits], int)
        stems = (form[: len(form) - cut] for form, cut in zip(own, cuts.tolist(), strict=True))
        kin = np.array([self._index.prefixes.get(stem, 0) for stem in stems], int)
        attributes["kin"] = np.digitize(kin - is_training, [1, 2, 4, 10, 40])
        hashes, starts, ends = _spans(forms)
        starts = starts[owners]
        ends = ends[owners]
        stem_ends = ends - cuts
        for size in range(1, 6):
            attributes[f"end{size}"] = hashes.of(np.maximum(stem_ends - size, starts), stem_ends)
        attributes["start2"] = hashes.of(starts, np.minimum(starts + 2, ends))
        for size in (1, 2):
            attributes[f"cut{size}"] = hashes.of(stem_ends, np.minimum(stem_ends + size, ends))
        hashes, starts, ends = _spans(lemmas)
        for size in range(1, 5):
            attributes[f"last{size}"] = hashes.of(np.maximum(ends - size, starts), ends)
        attributes["first2"] = hashes.of(starts, np.minimum(starts + 2, ends))
        known_sizes = (ends - starts) * (attributes["forms"] > 0)
        longest = known_sizes[best_of_each(owners, known_sizes.astype(float))][owners]
        attributes["isLongest"] = np.sign(known_sizes - longest) + 2 * (longest > 0)
        return attributes | {"cut": cuts.clip(max=8), "size": (ends - starts).clip(max=8)}

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        edits = [each.edits for each in self._edits]
        arrays = self._classifier.to_arrays("edits") | self._listed.to_arrays()
        return {"templates": TEMPLATES_VERSION}, arrays | {
            "words": packed_strings(entry.word for entry in self._entries),
            "tags": compact(np.array([entry.tag for entry in self._entries], np.int64)),
            "lemmas": packed_strings("" if w == lemma else lemma for w, _, lemma in self._entries),
            "edits": packed_strings(chain.from_iterable(chain.from_iterable(edits))),
            "edits.counts": compact(np.array(list(map(len, edits)))),
            "casings": compact(self._casings),
            "dropped_marks": packed_strings(self._dropped_marks),
        }

    @staticmethod
    def from_arrays(saved: CheckedRecord, upos: list[int]) -> "Lemmatiser":
        saved.check_version("templates", TEMPLATES_VERSION)
        words = saved.strings("words")
        require(all(words), "words")
        tags = saved.ints("tags", len(words), len(upos)).tolist()
        rows = zip(words, tags, saved.strings("lemmas"), strict=True)
        entries = [Entry(word, tag, lemma or word) for word, tag, lemma in rows]
        model = Lemmatiser(entries, upos, ListedLemmas.from_arrays(saved))
        shape = model._casings.shape
        edits = edits_from(saved, "edits")
        bounds = saved.offsets("edits.counts", shape[0], len(edits), 0, len(edits))
        model._edits = [EditSet(edits[bounds[i] : bounds[i + 1]]) for i in range(shape[0])]
        model._casings = saved.ints("casings", model._casings.size, len(_CASINGS)).reshape(shape)
        if "dropped_marks" in saved:
            model._dropped_marks = saved.strings("dropped_marks")
        model._classifier = Classifier.from_arrays(saved, "edits", _TEMPLATES)
        return model


def _commonest_first(counts: Counter[Entry]) -> list[Entry]:
    return sorted(counts, key=lambda entry: (-counts[entry], entry))


def _dropped_marks(entries: list[Entry]) -> list[str]:
    """The marks between a number's thousands that its lemma mostly lacks."""
    votes: Counter[str] = Counter()
    for word, _, lemma in entries:
        if number := _IN_THOUSANDS.fullmatch(word):
            votes[number["mark"]] += 1 if lemma == word.replace(number["mark"], "") else -1
    return sorted(mark for mark, balance in votes.items() if balance > 1)


def _shape(word: str) -> int:
    """No capital, only a first one, all capitals, or some other mix."""
    if word == word.lower():
        return 0
    return 1 if word[1:] == word[1:].lower() else 2 if word.isupper() else 3


def _others(relatives: "map[set[str] | None]", own: list[str]) -> Ints:
    """How many forms there are besides one's own, which is no evidence about itself."""
    both = zip(relatives, own, strict=True)
    counts = np.array([len(forms) - (form in forms) if forms else 0 for forms, form in both], int)
    return np.asarray(np.digitize(counts, [1, 2, 4]))


def _spans(strings: list[str]) -> tuple[SpanHashes, Ints, Ints]:
    offsets = offsets_of(map(len, strings))
    return SpanHashes(code_points("".join(strings))), offsets[:-1], offsets[1:]
