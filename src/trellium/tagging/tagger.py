"""The part-of-speech tagger, as users meet it."""

import gc
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from trellium import storage
from trellium.errors import FileError, TrelliumError
from trellium.files import PathLike
from trellium.formats.annotations import Sentence, annotated_sentences
from trellium.formats.pair import base_name
from trellium.formats.prose import read_string
from trellium.formats.rule_tokeniser import RuleTokeniser
from trellium.formats.sentences import (
    SentenceBatch,
    TaggedSentence,
    batches_of_pairs,
    batches_of_words,
)
from trellium.limits import MAX_EXPLAINED, check_limit
from trellium.tagging.evaluation import Evaluation
from trellium.tagging.options import TaggerOptions
from trellium.tagging.pipeline import KIND, Pipeline, map_ahead
from trellium.tagging.trigram.settings import Settings

# Modules that tagging with the default model does not need are imported where they are used,
# since one sentence takes less time to tag than they take to load.
if TYPE_CHECKING:
    from trellium.inference.trellis import Trellis
    from trellium.model import HMM

ENGLISH = Path(__file__).parent / "data" / "english.model"

Item = TypeVar("Item")


class Tagger:
    """Gives each word of a sentence a tag. Get one from `train`, `load` or `english`.

    `tags` lists its tags, and `options` says how it was trained. A tagger never changes, so threads
    may share it, and it can be pickled. `word in tagger` says whether training saw the word.

    >>> Tagger.english().tag(["Dogs", "bark", "."])
    [('Dogs', 'NOUN'), ('bark', 'VERB'), ('.', 'PUNCT')]
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self.options = pipeline, pipeline.options
        self.tags = tuple(pipeline.model.tags)
        self._names = np.array(self.tags, object)

    @staticmethod
    def train(
        sentences: Iterable[TaggedSentence],
        *,
        ngram: int | None = None,
        smoothing: str | None = None,
        unknown: str | None = None,
        lowercase: bool = False,
        column: str | None = None,
        settings: Settings | None = None,
    ) -> "Tagger":
        """Learn from tagged sentences, in one pass over them. The defaults are the most accurate.

        Args:
            sentences: Each is a list of (word, tag) pairs. The tag "_" is one that is not known,
                and "A|B" is one of A and B, where those are tags too.
            ngram: 3, or 2 for a tag that depends only on the one before.
            smoothing: "interpolated", or the textbook's "none" or "laplace".
            unknown: How to tag unseen words: "spelling", or the textbook's "uniform" or "floor".
            lowercase: Ignore case, in training and in tagging.
            column: Where the tags belong in CoNLL-U: "upos", "xpos" or "morph". By default it is
                "upos" if they are all universal tags, and otherwise "xpos".
            settings: For experiments with the default model.
        """
        from trellium.tagging.training import train_pipeline

        options = TaggerOptions.complete(ngram, smoothing, unknown, lowercase, column or "upos")
        batches = batches_of_pairs(sentences, options.column)
        return Tagger(train_pipeline(batches, options, settings, chooses_column=column is None))

    def tag(self, words: Iterable[str]) -> list[tuple[str, str]]:
        """The (word, tag) pairs of one sentence, which is a list of `words`."""
        return self._pairs(next(batches_of_words([words])))[0]

    def tag_sents(self, sentences: Iterable[Iterable[str]]) -> list[list[tuple[str, str]]]:
        """Like `tag` for each of the `sentences`, but much quicker, and on all cores."""
        return _gathered(self._pairs, batches_of_words(sentences))

    def tag_text(self, text: str) -> list[list[tuple[str, str]]]:
        """Split raw `text` into sentences and words, and tag them."""
        return _gathered(self._pairs, read_string(text, self._pipeline.tokeniser))

    def annotate(self, text: str, *, by_line: bool = False) -> list[Sentence]:
        """Split raw text into sentences and words that know their place in it, and annotate them.

        Args:
            text: Ordinary prose.
            by_line: Take each line for one sentence.

        >>> word = Tagger.english().annotate("Hi. Dogs bark.")[1][0]
        >>> word.text, word.start, word.end, word.upos
        ('Dogs', 4, 8, 'NOUN')
        """
        pipeline = self._pipeline
        batches = read_string(text, pipeline.tokeniser, by_line)
        return _gathered(lambda batch: annotated_sentences(pipeline.annotate(batch)), batches)

    def complete(self, sentences: Iterable[TaggedSentence]) -> list[list[tuple[str, str]]]:
        """Tag `sentences` of (word, tag) pairs, keeping to the tags that are given.

        The tag "_" leaves a word to the tagger, and "A|B" lets it choose between A and B.
        """
        batches = batches_of_pairs(sentences, self.options.column)
        return _gathered(lambda batch: self._pairs(batch, keeps_tags=True), batches)

    def tag_with_confidence(self, words: Iterable[str]) -> list[tuple[str, str, float]]:
        """Like `tag`, with each tag's probability given the whole sentence."""
        return self._triples(next(batches_of_words([words])))[0]

    def tag_sents_with_confidence(
        self, sentences: Iterable[Iterable[str]]
    ) -> list[list[tuple[str, str, float]]]:
        """Like `tag_with_confidence` for each of the `sentences`."""
        return _gathered(self._triples, batches_of_words(sentences))

    def _pairs(self, batch: SentenceBatch, keeps_tags: bool = False) -> list[list[tuple[str, str]]]:
        found, tags, _ = self._pipeline.predict(batch, keeps_tags=keeps_tags)
        return batch.split(found.types.paired(tags, self._names))

    def _triples(self, batch: SentenceBatch) -> list[list[tuple[str, str, float]]]:
        _, tags, chances = self._pipeline.predict(batch, confident=True)
        names = self._names[tags].tolist()
        return batch.split(list(zip(batch.words, names, chances.tolist(), strict=True)))

    def evaluate(self, gold: Iterable[TaggedSentence]) -> Evaluation:
        """Tag the words of `gold`, sentences of (word, tag) pairs, and compare the tags."""
        column = self.options.column
        return self._pipeline.evaluate(batches_of_pairs(gold, column), column, examples=False)

    def accuracy(self, gold: Iterable[TaggedSentence]) -> float:
        """The share of the words of `gold` that get its tags, as NLTK's taggers have it."""
        return self.evaluate(gold).accuracy

    def explain(self, words: Iterable[str]) -> "Trellis":
        """The Viterbi scores, back-pointers and posteriors of every tag, for a few `words`."""
        if not (words := next(batches_of_words([words])).words):
            raise TrelliumError("there is nothing to explain in an empty sentence")
        check_limit(len(words), MAX_EXPLAINED, "words to explain")
        return self._pipeline.model.explain(words)

    @property
    def hmm(self) -> "HMM":
        """The plain model that a textbook tagger runs on."""
        return self._pipeline.model.hmm

    def __contains__(self, word: object) -> bool:
        return word in self._pipeline.model.words

    def __repr__(self) -> str:
        return f"<Tagger: {len(self.tags):,} tags, {len(self._pipeline.model.words):,} words>"

    def __reduce__(self) -> tuple[Callable[[storage.Record], "Tagger"], tuple[storage.Record]]:
        return tagger_from_record, (self._pipeline.to_record(),)

    def save(self, path: PathLike) -> None:
        """Write one model file at `path`, atomically."""
        save_pipeline(path, self._pipeline)

    @staticmethod
    def load(path: PathLike) -> "Tagger":
        """Read the tagger's file at `path`, or a .trans and .emit pair whose states are tags."""
        return Tagger(load_pipeline(path))

    @staticmethod
    def english() -> "Tagger":
        """The bundled model: Universal Dependencies' 17 tags, trained on English-EWT."""
        return Tagger(load_pipeline(None))


def tagger_from_record(record: storage.Record) -> Tagger:
    return Tagger(Pipeline.from_record(record))


def save_pipeline(path: PathLike, pipeline: Pipeline) -> None:
    storage.save(path, pipeline.to_record(), compress=True)


def load_pipeline(path: PathLike | None) -> Pipeline:
    """With no `path`, that of the bundled tagger."""
    if path is None or base_name(path) is None:
        return storage.load(path or ENGLISH, {KIND: Pipeline.from_record})
    from trellium.model import HMM
    from trellium.tagging.textbook import TextbookModel

    plain = HMM.load(path)
    try:
        model = TextbookModel.from_hmm(plain)
    except TrelliumError as error:
        raise FileError(str(path), None, str(error)) from None
    return Pipeline(model.options, RuleTokeniser(model.words), model)


def _gathered(
    function: Callable[[SentenceBatch], list[Item]], batches: Iterable[SentenceBatch]
) -> list[Item]:
    """Join the results of all batches. If there are several, the garbage collector is paused.

    It would walk the user's whole heap again and again, which adds a third to the time.
    """
    batches = list(batches)  # so that no generator of the user's runs during the pause
    pauses, whole = len(batches) > 1 and gc.isenabled(), list[Item]()
    if pauses:
        gc.disable()
    try:
        for part in map_ahead(function, batches):
            whole += part
            if pauses:
                gc.collect(0)  # what is new, while threads are busy with the parts to come
    finally:
        if pauses:
            gc.enable()
    return whole
