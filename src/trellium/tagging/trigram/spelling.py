"""The spelling model: P(tag | how a word is written), for words never or seldom seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Ints
from trellium.kernels.tagging.features import OTHER_FEATURES, Features, Spelled, describe
from trellium.kernels.tagging.hashing import KeyIndex
from trellium.kernels.tagging.loglinear import LogLinear, Rows, likeliest
from trellium.kernels.tagging.relatives import Dictionary
from trellium.tagging.trigram.letters import as_strings, kinds_of
from trellium.tagging.words import folded

MOST_PARTS = 64  # of one tag

_STEPS_TO_DESCRIBE = 400


def spell(words: Sequence[str], opens: Bools, own: Ints) -> Spelled:
    return Spelled(as_strings(folded(words)), kinds_of(words), opens, own)


def features_of(words: Spelled, dictionary: Dictionary) -> Features:
    count = len(words.opens)
    room = OTHER_FEATURES * count + 2 * len(words.folded.letters)
    features = Features(np.empty(room, np.int64), np.empty(room), np.zeros(count + 1, np.int64))
    describe.sized(_STEPS_TO_DESCRIBE * count)(words, dictionary, features)
    return features


class Speller(NamedTuple):
    dictionary: Dictionary
    features: KeyIndex  # the key of each row of weights
    model: LogLinear

    @property
    def tags(self) -> int:
        return len(self.model.parts.offsets) - 1

    def guess(self, words: Spelled, most: int, cutoff: float) -> Rows:
        """Words x tags: the probabilities of the `most` likeliest, down to `cutoff` of the best."""
        count, features = len(words.opens), features_of(words, self.dictionary)
        room = count * most + 1
        out = Rows(np.zeros(count + 1, np.int64), np.empty(room, np.int32), np.empty(room))
        run = likeliest.sized(40 * self.model.units * count)
        run(self.model, self.features, features, most, cutoff, out)
        return Rows(out.offsets, out.columns[: out.offsets[-1]], out.values[: out.offsets[-1]])
