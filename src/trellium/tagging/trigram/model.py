"""The default tagger's model, from looking words up to the best tags."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.tagging.lattice import Choices, Transitions
from trellium.kernels.tagging.search import tag_sentences
from trellium.tagging.trigram.guesser import NO_GUESSES, Guesser
from trellium.tagging.words import Found, WordIndex

_STEPS_FOR_A_WORD = 200


class TrigramModel(NamedTuple):
    tags: list[str]
    words: WordIndex
    transitions: Transitions
    lexicon: Choices
    guesser: Guesser
    beam: float

    def decode(self, found: Found, offsets: Ints, confident: bool) -> tuple[Ints, Floats]:
        """The id of each word's tag and, if `confident`, its posterior probability."""
        rows, guesses = self.rows(found, offsets)
        tags, confidences = np.empty(len(rows), np.int32), np.empty(len(rows) if confident else 0)
        run = tag_sentences.sized(_STEPS_FOR_A_WORD * (1 + 2 * confident) * len(rows))
        run(self.transitions, self.lexicon, guesses, rows, offsets, self.beam, tags, confidences)
        return tags, confidences

    def rows(self, found: Found, offsets: Ints) -> tuple[Ints, Choices]:
        """Each word's row in the lexicon or, complemented, in the guesses for unseen words."""
        if not found.unseen:
            return found.ids, NO_GUESSES
        rows, opens = found.ids.copy(), np.zeros(len(found.ids) + 1, np.bool_)
        opens[offsets] = True
        # A capital says less at the start of a sentence, so a word has a guess for either place.
        places = found.unseen_places
        cases = 2 * ~rows[places] + opens[places]
        needed = np.bincount(cases).nonzero()[0]
        rows[places] = ~needed.searchsorted(cases)
        words = [found.unseen[case] for case in (needed // 2).tolist()]
        return rows, self.guesser.choices(words, needed % 2 == 1)
