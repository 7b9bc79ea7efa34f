"""The textbook's bigram taggers. Each is a plain `HMM` whose states are the tags."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from trellium.arrays import Array, Floats, Ints, offsets_of
from trellium.data.batch import Batch
from trellium.emissions import Categorical
from trellium.errors import MAX_TABLE_CELLS, SequenceError, TrelliumError, check_limit
from trellium.inference.trellis import Trellis
from trellium.model.hmm import HMM
from trellium.tagging.checked_record import CheckedRecord, compact
from trellium.tagging.counts import (
    CorpusCounts,
    Tally,
    in_dictionary_order,
    indices_among,
    witten_bell,
)
from trellium.tagging.tag_model import Allowed, TaggerOptions
from trellium.tagging.words import Matching, WordIds, WordIndex

FLOOR = 1e-13

_POSTERIORS_AT_A_TIME = 1 << 22


class TextbookModel:
    """Built from counts: words x tags, and tags x tags with the boundary as one more tag."""

    def __init__(
        self,
        tags: list[str],
        index: WordIndex,
        pairs: Tally,
        bigrams: Tally,
        options: TaggerOptions,
    ) -> None:
        check_limit(len(tags) * len(index), MAX_TABLE_CELLS, "emissions (tags times words)")
        self.tags = tags
        self.words = index
        self.options = options
        self._pairs = pairs
        self._bigrams = bigrams

    @staticmethod
    def train(corpus: CorpusCounts, options: TaggerOptions) -> "TextbookModel":
        tag = corpus.tag_of_pair
        size = len(corpus.tags) + 1
        bigrams = corpus.tally(lambda _, before, now: (tag[before], tag[now]), (size, size))
        index = WordIndex(corpus.words, corpus.matching)
        return TextbookModel(corpus.tags, index, corpus.pairs, bigrams, options)

    def plus(self, corpus: CorpusCounts) -> "TextbookModel":
        """The model of both corpora's counts. This one's tags are the first of the `corpus`."""
        if not all((tally.counts % 1 == 0).all() for tally in (self._pairs, self._bigrams)):
            cause = "this tagger holds probabilities, without the counts that adapting adds to"
            raise TrelliumError(f"{cause}; train a new one on its corpus and yours together")
        other = TextbookModel.train(corpus, self.options)
        words = in_dictionary_order([*self.words.forms, *corpus.words])
        size = len(corpus.tags)

        def widened(model: TextbookModel) -> tuple[Tally, Tally]:
            word, tag = model._pairs.ids
            ids = indices_among(model.words.forms, words)[word], tag
            pairs = Tally.of(ids, (len(words), size), model._pairs.counts)
            tags = np.append(np.arange(len(model.tags)), size)  # the boundary stays last
            steps = [tags[side] for side in model._bigrams.ids]
            return pairs, Tally.of(steps, (size + 1, size + 1), model._bigrams.counts)

        pairs, bigrams = map(Tally.plus, widened(self), widened(other))
        index = WordIndex(words, self.words.matching)
        return TextbookModel(corpus.tags, index, pairs, bigrams, self.options)

    @staticmethod
    def from_hmm(model: HMM) -> "TextbookModel":
        """Take a model's probabilities for counts. Case is ignored if it knows no capitals."""
        emissions = model.emissions
        symbols = emissions.observation_space.vocabulary
        if not isinstance(emissions, Categorical) or symbols is None or symbols.is_letters:
            raise TrelliumError("the wrong kind of model for tagging: its symbols are not words")
        tags = list(map(str, model.states))
        words = list(map(str, emissions.symbols))
        lowercase = all(word == word.lower() for word in words)
        options = TaggerOptions(2, "none", "uniform", lowercase, "upos")
        transitions = np.pad(np.vstack([model.transitions, model.start]), [(0, 0), (0, 1)])
        pairs = Tally.from_dense(emissions.table.T)
        bigrams = Tally.from_dense(transitions)
        return TextbookModel(tags, WordIndex(words, Matching(lowercase)), pairs, bigrams, options)

    @cached_property
    def hmm(self) -> HMM:
        return self._named(self._floor)

    @property
    def _floor(self) -> float:
        return FLOOR if self.options.unknown == "floor" else 0.0

    @cached_property
    def _decoder(self) -> HMM:
        return self._numbered(self._floor)

    @cached_property
    def _floored_decoder(self) -> HMM:
        return self._decoder if self._floor else self._numbered(FLOOR)

    def _named(self, floor: float) -> HMM:
        """With a `floor`, one more symbol stands for every unseen word. Else those are missing."""
        transitions, emissions = self._estimate(floor)
        symbols = self.words.forms
        if floor:
            symbols = [*symbols, _unused("<unseen>", self.words)]
        return HMM(transitions[-1], transitions[:-1], Categorical(emissions, symbols), self.tags)

    def _numbered(self, floor: float) -> HMM:
        """The same paths and posteriors, from words' ids. The last id is any unseen word."""
        transitions, emissions = self._estimate(floor)
        if not floor:  # what every tag emits alike favours none of them
            emissions = np.pad(emissions, [(0, 0), (0, 1)], constant_values=1.0) / 2
        return HMM(transitions[-1], transitions[:-1], Categorical(emissions))

    def _estimate(self, floor: float) -> tuple[Floats, Floats]:
        """The transitions, with the start as their last row, and the emissions."""
        transitions = self._bigrams.dense()[:, :-1]
        emissions = self._pairs.dense().T
        if self.options.smoothing == "laplace":
            transitions = transitions + 1
            emissions = emissions + 1
        elif self.options.smoothing == "interpolated":
            seen = transitions.nonzero()
            transitions[seen], rest = witten_bell(seen[0], transitions[seen], len(transitions), 1.0)
            transitions += np.outer(rest, _relative_frequencies(self._pairs.totals(axis=1)))
        transitions, emissions = map(_relative_frequencies, (transitions, emissions))
        if not floor:
            return transitions, emissions
        return transitions.clip(min=floor), np.pad(emissions, [(0, 0), (0, 1)]).clip(min=floor)

    def decode(
        self, found: WordIds, offsets: Ints, confident: bool, allowed: Allowed | None = None
    ) -> tuple[Ints, Floats]:
        if allowed is not None:
            raise TrelliumError("a textbook tagger cannot keep given tags; the default one can")
        ids = self._ids(found)
        try:
            return _decode(self._decoder, ids, offsets, confident)
        except SequenceError:
            possible = self._decoder.score(Batch(ids, offsets)) > -np.inf
        # A sentence that has no path gets the one that needs the fewest unseen events.
        tags = np.empty(len(ids), np.int32)
        confidences = np.empty(len(ids) * confident)
        lengths = np.diff(offsets)
        for hmm, chosen in ((self._decoder, possible), (self._floored_decoder, ~possible)):
            positions = chosen.repeat(lengths)
            tags[positions], some = _decode(
                hmm, ids[positions], offsets_of(lengths[chosen]), confident
            )
            if confident:
                confidences[positions] = some
        return tags, confidences

    def count(self, word: str) -> float:
        if word not in self.words:
            return 0.0
        return float(self._word_counts[self.words.look_up([word]).ids[0]])

    @cached_property
    def _word_counts(self) -> Floats:
        return self._pairs.totals()

    def explain(self, words: list[str]) -> Trellis:
        ids = self._ids(self.words.look_up(words))
        hmm = self.hmm if self._decoder.score([ids])[0] > -np.inf else self._named(FLOOR)
        assert isinstance(hmm.emissions, Categorical)
        symbols = [*hmm.emissions.symbols, None]
        return replace(hmm.explain([symbols[word] for word in ids]), observations=list(words))

    def _ids(self, found: WordIds) -> Ints:
        return np.where(found.ids < 0, len(self.words), found.ids)

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        arrays: dict[str, Array] = {}
        for name, tally in (("pairs", self._pairs), ("bigrams", self._bigrams)):
            arrays |= {f"{name}.keys": compact(tally.keys), f"{name}.counts": tally.counts}
        return {"tags": self.tags, "words": self.words.forms}, arrays

    @staticmethod
    def from_arrays(saved: CheckedRecord, options: TaggerOptions) -> "TextbookModel":
        def tally(name: str, rows: int, columns: int) -> Tally:
            keys = saved.ints(f"{name}.keys", None, rows * columns, np.int64)
            return Tally(keys, saved.floats(f"{name}.counts", len(keys)), (rows, columns))

        tags = saved.tags()
        index = WordIndex(saved.names("words"), Matching(options.lowercase))
        pairs = tally("pairs", len(index), len(tags))
        bigrams = tally("bigrams", len(tags) + 1, len(tags) + 1)
        model = TextbookModel(tags, index, pairs, bigrams, options)
        model._decoder  # noqa: B018 - built now, so that a fault is blamed on the file
        return model


def _relative_frequencies(counts: Floats) -> Floats:
    """Counts as probabilities. A tag that only ever ends a sentence may be followed by any."""
    totals = counts.sum(axis=-1, keepdims=True)
    shares = np.full(counts.shape, 1 / counts.shape[-1])
    np.divide(counts, totals, out=shares, where=totals > 0)
    return shares


def _unused(name: str, index: WordIndex) -> str:
    while name in index:
        name += "'"
    return name


def _decode(hmm: HMM, ids: Ints, offsets: Ints, confident: bool) -> tuple[Ints, Floats]:
    path = hmm.decode(Batch(ids, offsets)).values
    confidences = np.empty(len(ids) * confident)
    # The posteriors of every tag are many, so they are worked out for a few sentences at a time.
    marks = np.arange(0, len(confidences), _POSTERIORS_AT_A_TIME // len(hmm.states))
    for first, last in pairwise([*np.unique(offsets.searchsorted(marks)), len(offsets) - 1]):
        start = offsets[first]
        stop = offsets[last]
        table = hmm.posteriors(Batch(ids[start:stop], offsets[first : last + 1] - start)).values
        confidences[start:stop] = table[np.arange(stop - start), path[start:stop]].clip(max=1.0)
    return path, confidences
