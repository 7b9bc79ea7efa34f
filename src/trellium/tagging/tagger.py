"""The part-of-speech tagger, as users meet it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from trellium import storage
from trellium.arrays import Floats, Ints
from trellium.errors import FileError, TrelliumError
from trellium.files import PathLike
from trellium.formats.pair import base_name
from trellium.formats.passage import Passage
from trellium.formats.prose import split_text
from trellium.limits import MAX_EXPLAINED, MAX_TAGS, check_limit
from trellium.tagging.batches import TaggedSentence, in_passages, in_tagged_passages
from trellium.tagging.evaluation import Evaluation
from trellium.tagging.options import Options
from trellium.tagging.stored import Stored, require
from trellium.tagging.tokens import gathered
from trellium.tagging.trigram import record
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.words import Found, WordIndex

# Modules that tagging with the default model does not need are imported where they are used,
# since one sentence takes less time to tag than they take to load.
if TYPE_CHECKING:
    from trellium.inference.trellis import Trellis
    from trellium.model import HMM
    from trellium.tagging.textbook import TextbookModel

KIND = "tagger"
ENGLISH = Path(__file__).parent / "data" / "english.model"


class Tagger:
    """Gives each word of a sentence a tag. Get one from `train`, `load` or `english`.

    A tagger never changes, so threads may share it, and it can be pickled. `word in tagger` says
    whether the word was seen in training.

    >>> Tagger.english().tag(["Dogs", "bark", "."])
    [('Dogs', 'NOUN'), ('bark', 'VERB'), ('.', 'PUNCT')]
    """

    def __init__(self, model: "TrigramModel | TextbookModel", options: Options) -> None:
        self._model, self.options, self.tags = model, options, tuple(model.tags)
        self._names = np.array(model.tags, object)

    @staticmethod
    def train(
        sentences: Iterable[TaggedSentence],
        *,
        ngram: int | None = None,
        smoothing: str | None = None,
        unknown: str | None = None,
        lowercase: bool = False,
        column: str = "upos",
        settings: Settings | None = None,
    ) -> "Tagger":
        """Learn from sentences of (word, tag) pairs, in one pass over them.

        The defaults are the most accurate: `ngram` 3, `smoothing` "interpolated" and `unknown`
        "spelling". The textbook's taggers have `ngram` 2, `smoothing` "none", "laplace" or
        "interpolated", and `unknown` "uniform" or "floor". `column` is where the tags go in
        CoNLL-U: "upos", "xpos" or "morph". `settings` are for experiments with the default model.
        """
        options = Options.complete(ngram, smoothing, unknown, lowercase, column)
        return Tagger.from_passages(in_tagged_passages(sentences), options, settings)

    @staticmethod
    def from_passages(
        passages: Iterable[Passage], options: Options, settings: Settings | None = None
    ) -> "Tagger":
        from trellium.tagging.census import take_census
        from trellium.tagging.textbook import TextbookModel
        from trellium.tagging.trigram.training import train

        if options.is_textbook and settings is not None:
            raise TrelliumError("settings are for the default tagger; a textbook one has none")
        with take_census(passages, options.lowercase) as census:
            if options.is_textbook:
                return Tagger(TextbookModel.train(census, options), options)
            return Tagger(train(census, options, settings or Settings()), options)

    def tag(self, words: Iterable[str]) -> list[tuple[str, str]]:
        """The (word, tag) pairs of one sentence."""
        return self.tag_sents([words])[0]

    def tag_sents(self, sentences: Iterable[Iterable[str]]) -> list[list[tuple[str, str]]]:
        """Like `tag` for each sentence, but much quicker, and on all cores."""
        return self._tag_all(sentences, False)

    def tag_text(self, text: str) -> list[list[tuple[str, str]]]:
        """Split raw text into sentences and tokens, and tag them."""
        return self.tag_sents(split_text(text, self))

    def tag_with_confidence(self, words: Iterable[str]) -> list[tuple[str, str, float]]:
        """Like `tag`, with each tag's probability given the whole sentence."""
        return self.tag_sents_with_confidence([words])[0]

    def tag_sents_with_confidence(
        self, sentences: Iterable[Iterable[str]]
    ) -> list[list[tuple[str, str, float]]]:
        return self._tag_all(sentences, True)

    def _tag_all(self, sentences: Iterable[Iterable[str]], confident: bool) -> list[list[Any]]:
        def tagged(passage: Passage) -> list[list[Any]]:
            found, tags, chances = self._predict(passage, confident)
            if not confident:
                return passage.split(found.tokens.paired(tags, self._names))
            columns = passage.words, self._names[tags].tolist(), chances.tolist()
            return passage.split(list(zip(*columns, strict=True)))

        passages = in_passages(sentences)
        if type(sentences) is not list:  # a generator should not run with the collector off
            passages = iter(list(passages))
        return gathered(_map_ahead(tagged, passages))

    def tag_passages(
        self, passages: Iterable[Passage], *, confident: bool = False, ahead: bool = True
    ) -> Iterator[Passage]:
        """Each passage with this tagger's tags. To use all cores, it must read a few `ahead`."""

        def tagged(passage: Passage) -> Passage:
            _, tags, chances = self._predict(passage, confident)
            confidences = chances.tolist() if confident else None
            return replace(passage, tags=self._names[tags].tolist(), confidences=confidences)

        return _map_ahead(tagged, passages) if ahead else map(tagged, passages)

    def _predict(self, passage: Passage, confident: bool) -> tuple[Found, Ints, Floats]:
        found = self._model.words.look_up(passage.words)
        return found, *self._model.decode(found, np.array(passage.offsets), confident)

    def evaluate(self, gold: Iterable[TaggedSentence]) -> Evaluation:
        """Tag the words of `gold`, and compare the tags."""
        return self.evaluate_passages(in_tagged_passages(gold))

    def evaluate_passages(self, gold: Iterable[Passage], examples: bool = False) -> Evaluation:
        evaluation = Evaluation(examples)
        for passage, (found, tags, _) in _map_ahead(lambda p: (p, self._predict(p, False)), gold):
            evaluation.add(passage, self._names[tags].tolist(), found.unseen_places)
        if not evaluation.tokens:
            raise TrelliumError("there are no tagged words to evaluate on")
        return evaluation

    def explain(self, words: Iterable[str]) -> "Trellis":
        """The Viterbi scores, back-pointers and posteriors of every tag in one short sentence."""
        from trellium.tagging.trigram.explanation import explain

        if not (words := next(in_passages([words])).words):
            raise TrelliumError("there is nothing to explain in an empty sentence")
        check_limit(len(words), MAX_EXPLAINED, "words to explain")
        model = self._model
        return explain(model, words) if isinstance(model, TrigramModel) else model.explain(words)

    @property
    def hmm(self) -> "HMM":
        """The plain model that a textbook tagger runs on."""
        if isinstance(self._model, TrigramModel):
            raise TrelliumError("only a textbook tagger is a plain first-order HMM")
        return self._model.hmm

    def unseen(self, words: list[str]) -> Ints:
        """The places of the words that were not seen in training."""
        return self._model.words.look_up(words).unseen_places

    def __contains__(self, word: object) -> bool:
        return word in self._model.words

    def __repr__(self) -> str:
        return f"<Tagger: {len(self.tags):,} tags, {len(self._model.words):,} words>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Tagger.from_record, (self.to_record(),)

    def save(self, path: PathLike) -> None:
        """Write one model file, atomically."""
        storage.save(path, self.to_record(), compress=True)

    @staticmethod
    def load(path: PathLike) -> "Tagger":
        """Read a tagger's file, or a .trans and .emit pair whose states are tags."""
        if base_name(path) is None:
            return storage.load(path, {KIND: Tagger.from_record})
        from trellium.model import HMM
        from trellium.tagging.textbook import TextbookModel

        plain = HMM.load(path)
        try:
            model = TextbookModel.from_hmm(plain)
        except TrelliumError as error:
            raise FileError(str(path), None, str(error)) from None
        return Tagger(model, model.options)

    @staticmethod
    def english() -> "Tagger":
        """The bundled model: Universal Dependencies' 17 tags, trained on English-EWT."""
        return Tagger.load(ENGLISH)

    def to_record(self) -> storage.Record:
        model = self._model
        numbers, arrays = (
            record.to_arrays(model) if isinstance(model, TrigramModel) else ({}, model.to_arrays())
        )
        header = {"options": asdict(self.options), "tags": model.tags, "words": model.words.forms}
        return storage.Record(KIND, header | numbers, arrays)

    @staticmethod
    def from_record(saved: storage.Record) -> "Tagger":
        stored = Stored(saved)
        options, tags = Options(**saved.header["options"]), stored.names("tags")
        require(0 < len(tags) <= MAX_TAGS, "tags")
        index = WordIndex(stored.names("words"), options.lowercase)
        if not options.is_textbook:
            return Tagger(record.from_arrays(stored, tags, index), options)
        from trellium.tagging.textbook import TextbookModel

        return Tagger(TextbookModel.from_arrays(stored, tags, index, options), options)


def _map_ahead(function: Callable[[Passage], Any], passages: Iterable[Passage]) -> Iterator[Any]:
    """Threads are started only once there proves to be more than one passage."""
    passages = iter(passages)
    head = list(islice(passages, 2))
    if len(head) < 2:
        return map(function, head)
    from trellium.threads import thread_map

    return thread_map(function, chain(head, passages))
