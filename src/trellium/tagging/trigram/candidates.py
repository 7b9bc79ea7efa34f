"""The candidate states of each word of a text, before the search chooses among them.

A word has a row of the lexicon or, complemented, a row that was made for this text.
"""

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.batch import offsets_of
from trellium.formats.scanning import places_within
from trellium.kernels.tagging.lattice import CANDIDATE, Choices, as_candidates
from trellium.kernels.tagging.trie import UNSEEN
from trellium.tagging.protocol import ANY_TAG, Allowed
from trellium.tagging.trigram.parameters import Parameters
from trellium.tagging.trigram.spelling import classes_of, shared_state, spell
from trellium.tagging.words import WordIds, WordIndex

_NO_ROWS = Choices(np.zeros(1, np.int64), np.zeros(0, CANDIDATE))


def candidates_for(
    model: Parameters, index: WordIndex, found: WordIds, offsets: Ints, allowed: Allowed | None
) -> tuple[Ints, Choices]:
    """Each word's row, and the rows that were made."""
    if not found.unseen and allowed is None:
        return found.ids, _NO_ROWS
    text = _Candidates(model, index, found, offsets, allowed)
    text.guess(found.unseen_places)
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
        samples, cases = self._cases(places, 2 * self._found.ids[places] + self._opens[places])
        words = self._forms(samples)
        self._add(places, cases, self._guessed(words, self._opens[samples], samples))

    def restrict(self, places: Ints) -> None:
        """Keep the allowed candidates of these words, and guess for those that have none."""
        samples, cases = self._cases(places, self.rows[places])
        owners, candidates = _taken(self._model.lexicon, self.rows[samples])
        kept = self._allowed.sets[self._allowed.rows[samples][owners], candidates["tag"]]
        rows = _as_rows(owners[kept], candidates[kept], len(samples))
        self._add(places, cases, rows)
        self.guess(places[np.diff(rows.offsets)[cases] == 0])

    def _cases(self, places: Ints, keys: Ints) -> tuple[Ints, Ints]:
        """Group words that have one key and may have the same tags: one of each, and the groups."""
        if len(places) < 2:
            return places, np.zeros(len(places), np.int64)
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
        model, spelled = self._model, spell(words, opens, np.full(len(words), -1))
        allowed = self._allowed.at(places)
        offsets, tags, chances = model.spelling.guess(spelled, model.most, model.beam, allowed)
        sizes = offsets[1:] - offsets[:-1]
        odds = chances / chances[offsets[:-1]].repeat(sizes)
        states = shared_state(classes_of(spelled.kinds).repeat(sizes), tags, model.spelling.tags)
        emissions = chances * model.unseen_scales[states]
        return Choices(offsets, as_candidates(tags, states, UNSEEN, odds, emissions))

    def _add(self, places: Ints, cases: Ints, rows: Choices) -> None:
        offsets, candidates = self.made
        self.rows[places] = ~(len(offsets) - 1 + cases)
        if len(offsets) > 1:
            offsets = np.append(offsets, offsets[-1] + rows.offsets[1:])
            rows = Choices(offsets, np.append(candidates, rows.candidates))
        self.made = rows


def _taken(choices: Choices, rows: Ints) -> tuple[Ints, Array]:
    """The candidates of these rows, and for each the place of its row among them."""
    sizes = choices.offsets[rows + 1] - choices.offsets[rows]
    candidates = choices.candidates[places_within(choices.offsets[rows], sizes)]
    return np.arange(len(rows)).repeat(sizes), candidates


def _as_rows(owners: Ints, candidates: Array, count: int) -> Choices:
    """`owners` are sorted, and each one's likeliest candidate comes first."""
    offsets = offsets_of(np.bincount(owners, minlength=count))
    candidates["odds"] /= candidates["odds"][offsets[owners]].clip(min=1e-30)
    return Choices(offsets, candidates)
