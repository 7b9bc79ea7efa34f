"""The states that each word of a text may have, and the probability that each emits it.

A word has a row of the lexicon or, complemented, a row that was made for this text.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints, offsets_of
from trellium.kernels.tagging.lookup import UNSEEN
from trellium.kernels.tagging.search import CANDIDATE, Choices, as_candidates
from trellium.tagging.formats.scanning import positions_within
from trellium.tagging.tag_model import ANY_TAG, Allowed
from trellium.tagging.trigram.spelling import SpellingModel, classes_of, shared_state, spell
from trellium.tagging.words import WordIds, WordIndex, is_long_and_small

# A word seen less often than this may also be a new one, which counts as a tenth of a sighting.
_RARE = 5
_UNSEEN_CASING = 0.1
_FEW_WORDS = 20  # which are not worth grouping
_NO_ROWS = Choices(np.zeros(1, np.int64), np.zeros(0, CANDIDATE))

# The shares of new words that are in capitals and that begin with one, in lines with many capitals.
_USUAL_UPPER = 0.1
_USUAL_TITLE = 0.6
# Log odds: of a short and of a long word in small letters, and those that are enough.
_SHORT_AND_SMALL = -1.5
_LONG_AND_SMALL = -8.0
_ENOUGH = 6.0
_MOST_SMALL = 0.1  # a sentence with a larger share of long, small words is not looked at


class WordModel(NamedTuple):
    """P(word | state): from the lexicon for a known word, and from its spelling for any other."""

    lexicon: Choices
    spelling: SpellingModel
    unseen_scales: Floats  # for each state, P(an unseen word) / P(state)
    most: int  # candidates for an unseen word
    beam: float

    def entries(self, words: Ints) -> tuple[Ints, Array]:
        """These words' candidates in the lexicon, and for each the index of its word."""
        offsets, candidates = self.lexicon
        sizes = offsets[words + 1] - offsets[words]
        owners = np.arange(len(words)).repeat(sizes)
        return owners, candidates[positions_within(offsets[words], sizes)]

    def counts(self, candidates: Array) -> Floats:
        """About how often training saw each candidate's word with its tag."""
        counts: Floats = candidates["emission"] / self.unseen_scales[candidates["state"]]
        return counts


def candidates_for(
    model: WordModel, index: WordIndex, found: WordIds, offsets: Ints, allowed: Allowed | None
) -> tuple[Ints, Choices]:
    """Each word's row of candidates, and the rows that were made for words outside the lexicon."""
    in_capitals = _words_in_capitals(model, index, found, offsets)
    if not found.unseen and allowed is None and in_capitals is None:
        return found.ids, _NO_ROWS
    text = _Candidates(model, index, found, offsets, allowed)
    if in_capitals is None:
        text.guess(found.unseen_positions)
    else:
        is_unseen = found.ids < 0
        is_unseen[in_capitals] = False
        text.guess(np.flatnonzero(is_unseen))
        text.recase(in_capitals)
    if allowed is not None:
        text.restrict(np.flatnonzero((allowed.rows != ANY_TAG) & (text.rows >= 0)))
    return text.rows, text.made


class _Candidates:
    """The `rows` of one text's words, and those that have been `made` for it so far."""

    def __init__(
        self,
        model: WordModel,
        index: WordIndex,
        found: WordIds,
        offsets: Ints,
        allowed: Allowed | None,
    ) -> None:
        self._model = model
        self._index = index
        self._found = found
        self._allowed = allowed or Allowed.anything(len(found.ids), model.spelling.tags)
        self._opens = np.zeros(len(found.ids) + 1, np.bool_)
        self._opens[offsets] = True
        self.rows = found.ids.copy()
        self.made = _NO_ROWS

    def guess(self, positions: Ints) -> None:
        """Give these words the tags that their spelling suggests."""
        if not len(positions):
            return
        # A capital says less at the start of a sentence, so a word has a guess for either position.
        samples, cases = self._cases(positions, self._found.ids, by_opening=True)
        words = self._forms(samples)
        self._add(positions, cases, self._guessed(words, self._opens[samples], samples))

    def recase(self, positions: Ints) -> None:
        """Give these words the candidates of all the ways in which they might have been written."""
        samples, cases = self._cases(positions, self._found.ids)
        model = self._model
        words = self._forms(samples)
        ids = _casing_ids(self._index, words)
        owners, known = model.entries(ids[ids >= 0])
        owners = np.nonzero(ids >= 0)[0][owners]  # from casings to words
        counts = np.bincount(owners, model.counts(known), len(words))
        is_allowed = self._allowed.sets[self._allowed.rows[samples][owners], known["tag"]]
        owners = owners[is_allowed]
        parts = [(owners, known[is_allowed])]
        is_rare = (counts < _RARE) | (np.bincount(owners, minlength=len(words)) == 0)
        rare = np.flatnonzero(is_rare)
        for casing in (str.lower, str.capitalize):
            forms = [casing(words[word]) for word in rare.tolist()]
            rows = self._guessed(forms, np.zeros(len(rare), np.bool_), samples[rare])
            rows.candidates["emission"] *= _UNSEEN_CASING
            parts.append((rare.repeat(np.diff(rows.offsets)), rows.candidates))
        owners, candidates = map(np.concatenate, zip(*parts, strict=True))
        self._add(positions, cases, _merged(model, owners, candidates, len(words)))

    def restrict(self, positions: Ints) -> None:
        """Keep the allowed candidates of these words, and guess for those that have none."""
        samples, cases = self._cases(positions, self.rows)
        owners, candidates = self._model.entries(self.rows[samples])
        kept = self._allowed.sets[self._allowed.rows[samples][owners], candidates["tag"]]
        rows = _as_rows(owners[kept], candidates[kept], len(samples))
        self._add(positions, cases, rows)
        self.guess(positions[np.diff(rows.offsets)[cases] == 0])

    def _cases(self, positions: Ints, ids: Ints, by_opening: bool = False) -> tuple[Ints, Ints]:
        """Group words that have one id and may have the same tags: one of each, and the groups."""
        if len(positions) < _FEW_WORDS:
            return positions, np.arange(len(positions))
        keys = 2 * ids[positions] + (self._opens[positions] & by_opening)
        keys = keys * len(self._allowed.sets) + self._allowed.rows[positions]
        order = keys.argsort()
        is_new = np.ones(len(keys), np.bool_)
        is_new[1:] = keys[order[1:]] != keys[order[:-1]]
        cases = np.empty(len(keys), np.int64)
        cases[order] = is_new.cumsum() - 1
        return positions[order[is_new]], cases

    def _forms(self, positions: Ints) -> list[str]:
        known = self._index.forms
        unseen = self._found.unseen
        return [known[i] if i >= 0 else unseen[~i] for i in self._found.ids[positions].tolist()]

    def _guessed(self, words: list[str], opens: Bools, positions: Ints) -> Choices:
        model = self._model
        allowed = self._allowed.at(positions)
        spelled = spell(words, opens, np.full(len(words), -1), model.spelling.hints)
        offsets, tags, chances = model.spelling.guess(spelled, model.most, model.beam, allowed)
        sizes = offsets[1:] - offsets[:-1]
        odds = chances / chances[offsets[:-1]].repeat(sizes)
        states = shared_state(classes_of(spelled.kinds).repeat(sizes), tags, model.spelling.tags)
        emissions = chances * model.unseen_scales[states]
        return Choices(offsets, as_candidates(tags, states, UNSEEN, odds, emissions))

    def _add(self, positions: Ints, cases: Ints, rows: Choices) -> None:
        offsets, candidates = self.made
        self.rows[positions] = -len(offsets) - cases  # the complements of the next rows
        if len(offsets) > 1:
            offsets = np.append(offsets, offsets[-1] + rows.offsets[1:])
            rows = Choices(offsets, np.append(candidates, rows.candidates))
        self.made = rows


def _merged(model: WordModel, owners: Ints, candidates: Array, count: int) -> Choices:
    """One candidate for each owner and state, with the context of the likeliest that it sums."""
    order = np.lexsort((-candidates["emission"], candidates["state"], owners))
    owners = owners[order]
    candidates = candidates[order]
    keys = owners * len(model.unseen_scales) + candidates["state"]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    emissions = np.add.reduceat(candidates["emission"], firsts)
    owners = owners[firsts]
    candidates = candidates[firsts]
    candidates["emission"] = emissions
    candidates["odds"] = model.counts(candidates)
    order = np.lexsort((-candidates["odds"], owners))
    return _as_rows(owners[order], candidates[order], count)


def _as_rows(owners: Ints, candidates: Array, count: int) -> Choices:
    """Candidates in a row for each of their `owners`, which are sorted, the likeliest first."""
    offsets = offsets_of(np.bincount(owners, minlength=count))
    candidates["odds"] /= candidates["odds"][offsets[owners]].clip(min=1e-30)
    return Choices(offsets, candidates)


def _casing_ids(index: WordIndex, words: list[str]) -> Ints:
    """Words x casings: the id of each distinct casing that is known, or -1. First is its own."""
    ids = np.full((len(words), 4), -1)
    for row, word in zip(ids, words, strict=True):
        forms = dict.fromkeys([word, word.lower(), word.capitalize(), word.upper()])
        row[: len(forms)] = [index.ids.get(form, -1) for form in forms]
    return ids


def _words_in_capitals(
    model: WordModel, index: WordIndex, found: WordIds, offsets: Ints
) -> Ints | None:
    """The positions of words with a capital in sentences that are all in capitals or Title Case.

    The evidence is how surprising a sentence's capitals would be in ordinary writing.
    """
    if not index.matching.variants or index.matching.lowercase:
        return None
    if len(offsets) == 2 and _is_plainly_ordinary(index, found):
        return None
    is_small = index.is_long_and_small[np.maximum(found.ids, -1)]
    lengths = np.diff(offsets)
    smalls = np.diff(offsets_of(is_small)[offsets])
    suspects = np.flatnonzero(smalls <= _MOST_SMALL * lengths)
    positions = positions_within(offsets[suspects], lengths[suspects])
    distinct, which = np.unique(found.types.numbers[positions], return_inverse=True)
    words = index.matching.forms([found.types.types[number] for number in distinct.tolist()])
    has_capital = np.array([word != word.lower() for word in words], np.bool_)
    if not has_capital.any():
        return None

    evidence = np.array(
        [_LONG_AND_SMALL if is_long_and_small(w) else _SHORT_AND_SMALL * w.islower() for w in words]
    )
    evidence[has_capital] = _surprise(model, index, list(compress(words, has_capital)))
    is_title = has_capital & ~np.array([word[1:].isupper() for word in words])
    sentences = np.arange(len(suspects)).repeat(lengths[suspects])
    says_nothing = is_title[which] & (positions == offsets[suspects][sentences])
    totals = np.bincount(sentences, evidence[which] * ~says_nothing)
    chosen = positions[(totals[sentences] > _ENOUGH) & has_capital[which]]
    return chosen if len(chosen) else None


def _is_plainly_ordinary(index: WordIndex, found: WordIds) -> bool:
    """A quick look that spares most single sentences the weighing of evidence."""
    if len(words := found.types.types) < len(found.ids):
        return False
    if " ".join(words)[1:].islower():
        return True
    known = (index.forms[word] for word in found.ids.tolist() if word >= 0)
    return sum(map(is_long_and_small, known)) > _MOST_SMALL * len(words)


def _surprise(model: WordModel, index: WordIndex, words: list[str]) -> Floats:
    """-log P(a word has this casing), from the counts of all its casings."""
    ids = _casing_ids(index, words)
    owners, known = model.entries(ids[ids >= 0])
    counts = np.zeros(ids.shape)
    counts[ids >= 0] = np.bincount(owners, model.counts(known))
    usual = np.where([word[1:].isupper() for word in words], _USUAL_UPPER, _USUAL_TITLE)
    surprise: Floats = np.log((counts.sum(axis=1) + 1) / (counts[:, 0] + usual))
    return surprise
