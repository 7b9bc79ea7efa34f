"""For scripts without spaces: the trigram tagger, run over characters (after Ng and Low 2004).

A character's tag is its place in its word together with that word's part of speech.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.formats.sentences import SentenceBatch
from trellium.tagging.checked_record import CheckedRecord
from trellium.tagging.splitting.characters import SPACE, STOP, Characters
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.words import Matching

_PLACES = ("inside", "last", "first", "alone")  # by 2 * whether it begins + whether it ends
_MOST_CLASSES, _LONGEST_RUN = 20, 1000
_SUREST = 1e-4
_MATCHING = Matching(lowercase=False)


class CharacterTagger(NamedTuple):
    model: TrigramModel

    @staticmethod
    def train(text: Characters, starts: Ints, ends: Ints, tags: list[str]) -> "CharacterTagger":
        """The tokens lie from `starts` to `ends`, and have these `tags`."""
        from trellium.tagging.corpus_counts import CorpusCounts, spooled

        common = {tag for tag, _ in Counter(tags).most_common(_MOST_CLASSES)}
        classes = [tag if tag in common else "" for tag in tags]
        places, characters, offsets = _runs(text)
        tokens = starts.searchsorted(places, "right") - 1
        positions = 2 * (starts[tokens] == places) + (ends[tokens] == places + 1)
        both = zip(positions.tolist(), tokens.tolist(), strict=True)
        labels = [f"{_PLACES[position]}|{classes[token]}" for position, token in both]
        with spooled(
            [SentenceBatch(characters, offsets.tolist(), {"xpos": labels})], "xpos"
        ) as corpus:
            settled = np.ones(len(corpus.words), np.bool_)
            counts = CorpusCounts(corpus, corpus.columns["xpos"], settled, _MATCHING)
            return CharacterTagger(TrigramModel.train(counts, 3, Settings()))

    def log_odds(self, text: Characters) -> Floats:
        """For each character, that a token begins with it."""
        model, (places, characters, offsets) = self.model, _runs(text)
        begins = np.array([tag.startswith(_PLACES[2:]) for tag in [*model.tags, ""]], np.int64)
        tags, chances = model.decode(model.words.look_up(characters), offsets, True, None, begins)
        chances = chances.clip(_SUREST, 1 - _SUREST)
        odds = np.zeros(len(text.codes))
        odds[places] = (2 * begins[tags] - 1) * np.log(chances / (1 - chances))
        return odds

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        return self.model.to_arrays()

    @staticmethod
    def from_arrays(saved: CheckedRecord) -> "CharacterTagger":
        return CharacterTagger(TrigramModel.from_arrays(saved, _MATCHING))


def _runs(text: Characters) -> tuple[Ints, list[str], Ints]:
    """The places of the characters, the characters, and the offsets of runs to tag on their own."""
    places = np.flatnonzero(text.kinds > SPACE)
    before, chunk = text.kinds[places - 1], text.chunk_ends.searchsorted(places)
    opens = (places - text.chunk_starts[chunk]) % _LONGEST_RUN == 0
    opens |= (before == STOP) & (text.codes[places - 1] != ord("."))
    characters = list(map(chr, text.letters[places].tolist()))
    return places, characters, np.append(np.flatnonzero(opens), len(places))
