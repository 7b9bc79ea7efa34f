"""The candidate states of each word of a text, before the search chooses among them.

A word has a row of the lexicon or, complemented, a row that was made for this text.
"""

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.batch import offsets_of
from trellium.kernels.tagging.lattice import CANDIDATE, Choices, as_candidates
from trellium.kernels.tagging.trie import UNSEEN
from trellium.tagging.protocol import ANY_TAG, Allowed
from trellium.tagging.trigram.capitals import casing_ids, words_in_capitals
from trellium.tagging.trigram.parameters import Parameters
from trellium.tagging.trigram.spelling import classes_of, shared_state, spell
from trellium.tagging.words import WordIds, WordIndex

# A word seen less often than this may also be a new one, which counts as a tenth of a sighting.
_RARE, _UNSEEN_CASING = 5, 0.1
_FEW_WORDS = 20  # which are not worth grouping
_NO_ROWS = Choices(np.zeros(1, np.int64), np.zeros(0, CANDIDATE))


def candidates_for(
    model: Parameters, index: WordIndex, found: WordIds, offsets: Ints, allowed: Allowed | None
) -> tuple[Ints, Choices]:
    """Each word's row, and the rows that were made."""
    in_capitals = words_in_capitals(model, index, found, offsets)
    if not found.unseen and allowed is None and in_capitals is None:
        return found.ids, _NO_ROWS
    text = _Candidates(model, index, found, offsets, allowed)
    if in_capitals is None:
        text.guess(found.unseen_places)
    else:
        is_unseen = found.ids < 0
        is_unseen[in_capitals] = False
        text.guess(np.flatnonzero(is_unseen))
        text.recase(in_capitals)
    if allowed is not None:
        text.restrict(np.flatnonzero((allowed.rows != ANY_TAG) & (text.rows >= 0)))
    return text.rows, text.made


class _Candidates:
    def __init__(
        self,
        model: Parameters,
        index: WordIndex,
        found: WordIds,
        offsets: Ints,
        allowed: Allowed | None,
    ) -> None:
        self._model, self._index, self._found = model, index, found
        self._allowed = allowed or Allowed.anything(len(found.ids), model.spelling.tags)
        self._opens = np.zeros(len(found.ids) + 1, np.bool_)
        self._opens[offsets] = True
        self.rows, self.made = found.ids.copy(), _NO_ROWS

    def guess(self, places: Ints) -> None:
        """Give these words the tags that their spelling suggests."""
        if not len(places):
            return
        # A capital says less at the start of a sentence, so a word has a guess for either place.
        samples, cases = self._cases(places, self._found.ids, by_opening=True)
        words = self._forms(samples)
        self._add(places, cases, self._guessed(words, self._opens[samples], samples))

    def recase(self, places: Ints) -> None:
        """Give these words the candidates of all the ways in which they might have been written."""
        samples, cases = self._cases(places, self._found.ids)
        model, words = self._model, self._forms(samples)
        ids = casing_ids(self._index, words)
        owners, known = model.entries(ids[ids >= 0])
        parts = [(np.nonzero(ids >= 0)[0][owners], known)]
        counts = np.bincount(parts[0][0], model.counts(known), len(words))
        is_allowed = self._allowed.sets[self._allowed.rows[samples][parts[0][0]], known["tag"]]
        parts[0] = parts[0][0][is_allowed], known[is_allowed]

        is_rare = (counts < _RARE) | (np.bincount(parts[0][0], minlength=len(words)) == 0)
        rare = np.flatnonzero(is_rare)
        for casing in (str.lower, str.capitalize):
            forms = [casing(words[word]) for word in rare.tolist()]
            rows = self._guessed(forms, np.zeros(len(rare), np.bool_), samples[rare])
            rows.candidates["emission"] *= _UNSEEN_CASING
            parts.append((rare.repeat(np.diff(rows.offsets)), rows.candidates))
        owners, candidates = map(np.concatenate, zip(*parts, strict=True))
        self._add(places, cases, _merged(model, owners, candidates, len(words)))

    def restrict(self, places: Ints) -> None:
        """Keep the allowed candidates of these words, and guess for those that have none."""
        samples, cases = self._cases(places, self.rows)
        owners, candidates = self._model.entries(self.rows[samples])
        kept = self._allowed.sets[self._allowed.rows[samples][owners], candidates["tag"]]
        rows = _as_rows(owners[kept], candidates[kept], len(samples))
        self._add(places, cases, rows)
        self.guess(places[np.diff(rows.offsets)[cases] == 0])

    def _cases(self, places: Ints, ids: Ints, by_opening: bool = False) -> tuple[Ints, Ints]:
        """Group words that have one id and may have the same tags: one of each, and the groups."""
        if len(places) < _FEW_WORDS:
            return places, np.arange(len(places))
        keys = 2 * ids[places] + (self._opens[places] & by_opening)
        keys = keys * len(self._allowed.sets) + self._allowed.rows[places]
        order = keys.argsort()
        is_new = np.ones(len(keys), np.bool_)
        is_new[1:] = keys[order[1:]] != keys[order[:-1]]
        cases = np.empty(len(keys), np.int64)
        cases[order] = is_new.cumsum() - 1
        return places[order[is_new]], cases

    def _forms(self, places: Ints) -> list[str]:
        known, unseen = self._index.forms, self._found.unseen
        return [known[i] if i >= 0 else unseen[~i] for i in self._found.ids[places].tolist()]

    def _guessed(self, words: list[str], opens: Bools, places: Ints) -> Choices:
        model, allowed = self._model, self._allowed.at(places)
        spelled = spell(words, opens, np.full(len(words), -1), model.spelling.hints)
        offsets, tags, chances = model.spelling.guess(spelled, model.most, model.beam, allowed)
        sizes = offsets[1:] - offsets[:-1]
        odds = chances / chances[offsets[:-1]].repeat(sizes)
        states = shared_state(classes_of(spelled.kinds).repeat(sizes), tags, model.spelling.tags)
        emissions = chances * model.unseen_scales[states]
        return Choices(offsets, as_candidates(tags, states, UNSEEN, odds, emissions))

    def _add(self, places: Ints, cases: Ints, rows: Choices) -> None:
        offsets, candidates = self.made
        self.rows[places] = -len(offsets) - cases  # the complements of the next rows
        if len(offsets) > 1:
            offsets = np.append(offsets, offsets[-1] + rows.offsets[1:])
            rows = Choices(offsets, np.append(candidates, rows.candidates))
        self.made = rows


def _merged(model: Parameters, owners: Ints, candidates: Array, count: int) -> Choices:
    """One candidate for each owner and state, with the context of the likeliest that it sums."""
    order = np.lexsort((-candidates["emission"], candidates["state"], owners))
    owners, candidates = owners[order], candidates[order]
    firsts = np.flatnonzero(
        np.diff(owners * len(model.unseen_scales) + candidates["state"], prepend=-1)
    )
    emissions = np.add.reduceat(candidates["emission"], firsts)
    owners, candidates = owners[firsts], candidates[firsts]
    candidates["emission"] = emissions
    candidates["odds"] = model.counts(candidates)
    order = np.lexsort((-candidates["odds"], owners))
    return _as_rows(owners[order], candidates[order], count)


def _as_rows(owners: Ints, candidates: Array, count: int) -> Choices:
    """`owners` are sorted, and each one's likeliest candidate comes first."""
    offsets = offsets_of(np.bincount(owners, minlength=count))
    candidates["odds"] /= candidates["odds"][offsets[owners]].clip(min=1e-30)
    return Choices(offsets, candidates)
