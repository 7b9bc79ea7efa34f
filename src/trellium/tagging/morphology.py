"""What follows a word's UPOS: its XPOS and features, as one fine tag, and then its lemma."""

from collections import Counter
from typing import TYPE_CHECKING
from unicodedata import is_normalized

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.tagging.checked_record import CheckedRecord, as_part, compact, require
from trellium.tagging.formats.sentences import UNKNOWN_TAG, morph_tags
from trellium.tagging.formats.word_list import WordList
from trellium.tagging.homographs import Homographs, OtherForms
from trellium.tagging.lemmatiser import Entry, Lemmatiser
from trellium.tagging.listed_lemmas import ListedLemmas
from trellium.tagging.name_capitals import HABITS, NEVER, capital_habits, habits_needed
from trellium.tagging.tag_model import ANY_TAG, Allowed, TagModel, choices_in
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.words import WordIds
from trellium.vocabulary import composed

if TYPE_CHECKING:
    from trellium.tagging.counts import SpooledCorpus

BETWEEN = "\t"


def fine_tag(upos: str, xpos: str, feats: str) -> str:
    return BETWEEN.join([upos, xpos, feats])


def fine_tags_of(corpus: "SpooledCorpus") -> list[str]:
    """The fine tag of each entry of a corpus that has all columns."""
    cells = corpus.columns
    return list(map(fine_tag, cells["upos"], cells["xpos"], cells["feats"]))


def parts_of_fine_tags(tags: list[str]) -> dict[str, list[str]]:
    """The UPOS, XPOS and features of each fine tag, by column."""
    parts = zip(*(tag.split(BETWEEN) for tag in tags), strict=True)
    return dict(zip(("upos", "xpos", "feats"), map(list, parts), strict=True))


def _coarse_ids(fine_tags: list[str], coarse: TagModel) -> list[int]:
    ids = {tag: place for place, tag in enumerate(coarse.tags)}
    return [ids[tag.partition(BETWEEN)[0]] for tag in fine_tags]


def _fine_ids(corpus: "SpooledCorpus", model: TrigramModel) -> Ints:
    """The id of each entry's fine tag, or -1 for one that is open."""
    ids = {tag: place for place, tag in enumerate(model.tags)}
    return np.array([ids.get(composed(tag), -1) for tag in fine_tags_of(corpus)])


def _entries(corpus: "SpooledCorpus", coarse: TagModel, model: TrigramModel) -> list[Entry]:
    """The corpus's entries. One that teaches no lemma has "", and one with an open tag has -1."""
    entries = []
    tags = _fine_ids(corpus, model).tolist()
    for word, tag, lemma in zip(corpus.words, tags, corpus.columns["lemma"], strict=True):
        teaches = tag >= 0 and lemma != UNKNOWN_TAG and word in coarse.words
        entries.append(Entry(composed(word), tag, composed(lemma) if teaches else ""))
    return entries


def _counted(entries: list[Entry], corpus: "SpooledCorpus") -> Counter[Entry]:
    counts: Counter[Entry] = Counter()
    for entry, times in zip(entries, corpus.counts().tolist(), strict=True):
        if entry.lemma:
            counts[entry] += times
    return counts


class Morphology:
    """A second trigram model, which keeps to the UPOS that the first one chose."""

    def __init__(
        self, coarse: TagModel, model: TrigramModel, lemmatiser: Lemmatiser, homographs: Homographs
    ) -> None:
        if model.words.forms == coarse.words.forms:  # as they are unless some UPOS were left open
            model.words = coarse.words
        self.model = model
        self._lemmatiser = lemmatiser
        self._homographs = homographs
        self._other_forms = OtherForms(model, lemmatiser)
        self._keeps_capital = np.full(len(model.tags), NEVER)
        self._coarse_words = coarse.words
        # For each UPOS, its fine tags.
        self._family = np.arange(len(coarse.tags))[:, None] == _coarse_ids(model.tags, coarse)
        require(self._family.any(axis=1).all(), "morphology")
        columns = parts_of_fine_tags(model.tags)
        columns["morph"] = morph_tags(columns["upos"], columns["feats"])
        self.cells = {name: np.array(cells, object) for name, cells in columns.items()}

    @staticmethod
    def train(
        coarse: TagModel, model: TrigramModel, corpus: "SpooledCorpus", lexicon: WordList
    ) -> "Morphology":
        """`model` has learned the corpus's fine tags. The `lexicon` may give more lemmas."""
        entries = _entries(corpus, coarse, model)
        counts = _counted(entries, corpus)
        upos = _coarse_ids(model.tags, coarse)
        lemmatiser = Lemmatiser.train(counts, upos, ListedLemmas.of(lexicon, coarse.tags))
        trained = Morphology(coarse, model, lemmatiser, Homographs.train(corpus, entries, counts))
        trained._keeps_capital = capital_habits(corpus, entries, len(upos))
        return trained

    def adapted(
        self, coarse: TagModel, model: TrigramModel, corpus: "SpooledCorpus"
    ) -> "Morphology":
        """With two models that were adapted to the corpus, and with the corpus's lemmas."""
        counts = _counted(_entries(corpus, coarse, model), corpus)
        lemmatiser = self._lemmatiser.adapted(counts, _coarse_ids(model.tags, coarse))
        adapted = Morphology(coarse, model, lemmatiser, self._homographs.agreeing_with(counts))
        adapted._keeps_capital[: len(self._keeps_capital)] = self._keeps_capital
        return adapted

    def tags_of(self, column: str) -> tuple[list[str], Ints]:
        """The tags of a column, and each fine tag's place among them."""
        names, groups = np.unique(self.cells[column], return_inverse=True)
        return names.tolist(), groups

    def fitting(self, upos: Allowed, columns: dict[str, list[str]]) -> Allowed:
        """The fine tags with this UPOS and, where there are such, the XPOS and features given."""
        allowed = Allowed(upos.sets @ self._family, upos.rows)
        for column in ("xpos", "feats"):
            if column in columns:
                names, groups = self.tags_of(column)
                known = set(names)
                fits = {cell for cell in set(columns[column]) if choices_in(cell, known)}
                cells = [cell if cell in fits else UNKNOWN_TAG for cell in columns[column]]
                given = Allowed.from_given(cells, names)
                allowed = allowed.narrowed(Allowed(given.sets[:, groups], given.rows))
        return allowed

    def filled(self, column: str, given: list[str], chosen: list[str]) -> list[str]:
        """The `given` cells, with the `chosen` one for each `_` and each choice among XPOS."""
        names = set(self.cells["xpos"]) if column == "xpos" else set()
        choices = {cell: choices_in(cell, names) for cell in set(given)}
        both = zip(given, chosen, strict=True)
        return [new if old == UNKNOWN_TAG or new in choices[old] else old for old, new in both]

    def coarse_allowed(self, fine: Allowed) -> Allowed:
        return Allowed(fine.sets @ self._family.T, fine.rows)

    def decode(
        self, found: WordIds, offsets: Ints, upos: Ints, groups: Ints | None, given: Allowed | None
    ) -> tuple[Ints, Floats]:
        """Fine tags and, if there are `groups` of them, their groups' chances given the UPOS."""
        allowed = Allowed(np.insert(self._family, ANY_TAG, True, axis=0), upos.astype(np.int64) + 1)
        if given is not None:
            allowed = allowed.narrowed(given)
        if self.model.words is not self._coarse_words:
            found = self.model.words.look_up(found.types)
        return self.model.decode(found, offsets, groups is not None, allowed, groups)

    def lemmas(self, found: WordIds, offsets: Ints, tags: Ints) -> list[str]:
        count = len(self.model.tags)
        words = found.types.types
        if not is_normalized("NFC", " ".join(words)):
            words = list(map(composed, words))
        keys, which = np.unique(found.types.numbers * count + tags, return_inverse=True)
        forms = map(words.__getitem__, (keys // count).tolist())
        cases = list(zip(forms, (keys % count).tolist(), strict=True))
        lemmas = np.array(self._lemmatiser.lemmas(cases), object)[which]
        positions, chosen = self._homographs.choose(cases, which, offsets, self._other_forms)
        lemmas[positions] = chosen
        each: list[str] = lemmas.tolist()
        if self._keeps_capital.any():
            needed = habits_needed(words, found.types.numbers, offsets)
            for at in np.flatnonzero(self._keeps_capital[tags] >= needed).tolist():
                each[at] = each[at][:1].upper() + each[at][1:]
        return each

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        header, arrays = self.model.to_arrays()
        if self.model.words is self._coarse_words:
            del header["words"]
        arrays["keeps_capital"] = compact(self._keeps_capital)
        lemma_header, lemma_arrays = as_part("lemmas", *self._lemmatiser.to_arrays())
        return header | lemma_header, arrays | lemma_arrays | self._homographs.to_arrays()

    @staticmethod
    def from_arrays(saved: CheckedRecord, coarse: TagModel) -> "Morphology":
        saved.header = {"words": coarse.words.forms} | saved.header
        model = TrigramModel.from_arrays(saved, coarse.words.matching)
        upos = _coarse_ids(model.tags, coarse)
        lemmatiser = Lemmatiser.from_arrays(saved.part("lemmas"), upos)
        morphology = Morphology(coarse, model, lemmatiser, Homographs.from_arrays(saved, len(upos)))
        if "keeps_capital" in saved:
            morphology._keeps_capital = saved.ints("keeps_capital", len(upos), HABITS)
        return morphology
