"""Results whose values have names."""

from typing import NamedTuple

from trellium.arrays import Array, Floats, Ints
from trellium.batch import Batch
from trellium.vocabulary import Vocabulary


class Named(Batch):
    """Sequences of states or symbols. Indexing gives names; `values` holds their flat ids."""

    def __init__(self, values: Ints, offsets: Ints, vocabulary: Vocabulary) -> None:
        super().__init__(values, offsets)
        self.vocabulary = vocabulary

    def _view(self, values: Array) -> Array:
        return self.vocabulary.name_array(values)


class Paths(Named):
    """Sequences of states. `scores[i]` is log P(path i, its observations)."""

    def __init__(self, values: Ints, offsets: Ints, vocabulary: Vocabulary, scores: Floats) -> None:
        super().__init__(values, offsets, vocabulary)
        self.scores = scores


class Sample(NamedTuple):
    observations: Batch
    states: Named
