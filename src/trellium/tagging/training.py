"""Training each stage of the pipeline, from one pass over a corpus and one over raw text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import TypeVar, cast

import numpy as np

from trellium.arrays import Bools
from trellium.errors import TrelliumError
from trellium.files import PathLike
from trellium.tagging.blank_columns import with_blanks_filled
from trellium.tagging.counts import CorpusCounts, SpooledCorpus, are_given, are_settled, spooled
from trellium.tagging.formats.conllu import UNIVERSAL_TAGS
from trellium.tagging.formats.corpus import CorpusReader
from trellium.tagging.formats.prose import Tokeniser
from trellium.tagging.formats.rule_tokeniser import RuleTokeniser
from trellium.tagging.formats.sentences import UNKNOWN_TAG, SentenceBatch, SourceConllu, morph_tags
from trellium.tagging.formats.word_list import WordList, with_tags_apart
from trellium.tagging.morphology import Morphology, fine_tags_of
from trellium.tagging.pipeline import Pipeline
from trellium.tagging.spans import SpanModel, are_bio, begin_with_b, with_either_end, with_ends
from trellium.tagging.splitting.tokeniser import LearnedTokeniser
from trellium.tagging.splitting.training import TrainingText
from trellium.tagging.stacking import trained_second_look
from trellium.tagging.tag_model import Allowed, TaggerOptions, TagModel
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.spelling import Usage
from trellium.tagging.unlabelled import study_usage
from trellium.tagging.words import Matching
from trellium.threads import thread_map

_COLUMN = "upos"  # where the tags of a passing corpus are kept
_GOLD_COPIES = 2  # how much more a corpus's own tags count than those that a model gave raw text

First = TypeVar("First")
Second = TypeVar("Second")


@dataclass
class Trainer:
    """Trains a pipeline as its `options` say.

    With `chooses_column`, tags that are not the universal ones are meant for XPOS.
    `unlabelled` gives batches of raw text, once there is a tokeniser to split it with.
    """

    options: TaggerOptions
    chooses_column: bool = False
    settings: Settings = field(default_factory=Settings)
    lexicon: WordList = field(default_factory=dict)
    unlabelled: Callable[[Tokeniser], Iterable[SentenceBatch]] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.settings, Settings):
            raise TrelliumError(f"settings must be a Settings, not {self.settings!r}")

    def read_unlabelled(self, paths: Sequence[PathLike], encoding: str) -> None:
        """Take the unlabelled text from these files, when its turn comes."""

        def batches(tokeniser: Tokeniser) -> Iterator[SentenceBatch]:
            reader = CorpusReader(encoding=encoding, tokeniser=tokeniser)
            for path in paths:
                yield from reader.open(path, skips_tags=True)[1]

        self.unlabelled = batches if paths else None

    def train(self, batches: Iterable[SentenceBatch]) -> Pipeline:
        options = self.options
        text = TrainingText()
        is_conllu = False
        if options.is_textbook and (self.lexicon or self.unlabelled or self.settings != Settings()):
            cause = "settings, a lexicon and unlabelled text are for the default tagger"
            raise TrelliumError(f"{cause}; a textbook one only counts")

        def watched() -> Iterator[SentenceBatch]:
            nonlocal is_conllu
            for batch in batches:
                is_conllu |= isinstance(batch.source, SourceConllu)
                if not options.is_textbook:
                    text.add(batch, options.column)
                yield batch

        with self._whole_corpus(watched()) as (corpus, tags):
            if self.lexicon:
                settled = set(compress(tags, are_settled(tags)))
                self.lexicon = with_tags_apart(self.lexicon, settled)
            train_tokeniser = partial(text.train, frozenset(corpus.words), self.settings)
            if options.is_textbook:
                learned = None
                model = self._textbook(corpus, tags)
            elif self.unlabelled or not text:  # raw text must wait for the tokeniser
                learned = train_tokeniser()
                model = self._default(corpus, tags, learned)
            else:
                train_model = partial(self._default, corpus, tags, None)
                learned, model = _at_once(train_tokeniser, train_model)
            morphology = self._morphology(corpus, model) if options.column == "all" else None
        if self.chooses_column and not is_conllu and not UNIVERSAL_TAGS.issuperset(model.tags):
            options = replace(options, column="xpos")
        tokeniser = tokeniser_for(learned, model)
        return Pipeline(options, tokeniser, model, (lambda: morphology) if morphology else None)

    @contextmanager
    def _whole_corpus(
        self, batches: Iterable[SentenceBatch]
    ) -> Iterator[tuple[SpooledCorpus, list[str]]]:
        """The corpus, without blanks in its XPOS and features, and each entry's main tag."""
        column = self.options.column
        with spooled(batches, column) as given:
            if column not in ("all", "morph") or self.options.is_textbook:
                yield given, given.columns[column]
                return
            with with_blanks_filled(given, self._fine_model) as corpus:
                cells = corpus.columns
                if column == "all":
                    yield corpus, cells["upos"]
                else:
                    yield corpus, cells.get("morph") or morph_tags(cells["upos"], cells["feats"])

    def _counts(self, corpus: SpooledCorpus, tags: list[str], settled: Bools) -> CorpusCounts:
        matching = Matching(self.options.lowercase, variants=not self.options.is_textbook)
        return CorpusCounts(corpus, tags, settled, matching)

    def _textbook(self, corpus: SpooledCorpus, tags: list[str]) -> TagModel:
        from trellium.tagging.textbook import TextbookModel

        return TextbookModel.train(self._counts(corpus, tags, are_given(tags)), self.options)

    def _default(
        self, corpus: SpooledCorpus, tags: list[str], learned: LearnedTokeniser | None
    ) -> TagModel:
        """A model of the settled tags fills in the open ones, and then all is counted again."""
        ngram = self.options.ngram
        settings = self.settings
        settled = are_settled(tags)
        counts = self._counts(corpus, tags, settled)
        model = TrigramModel.train(counts, ngram, settings, self.lexicon)
        usage = None
        sample = list[SentenceBatch]()
        if self.unlabelled:
            raw = self.unlabelled(tokeniser_for(learned, model))
            usage, sample = study_usage(raw, model, corpus, settings)
            model = TrigramModel.train(counts, ngram, settings, self.lexicon, usage)
            sample = sample if corpus.counts().sum() < settings.small_corpus else []

        def whole(least_confidence: float) -> Iterator[SentenceBatch]:
            for _ in range(_GOLD_COPIES if sample else 1):
                yield from _filled(corpus.batches({_COLUMN: tags}), model)
            yield from _filled(sample, model, least_confidence)

        if are_bio(model.tags) and begin_with_b(whole(0), _COLUMN):
            if settings.second_look:
                raise TrelliumError("a second look is at single words, and would break up spans")
            lexicon = with_either_end(self.lexicon)
            return SpanModel(self._recounted(with_ends(whole(0), _COLUMN), usage, lexicon))
        if sample or not settled.all():
            model = self._recounted(whole(settings.least_confidence), usage, self.lexicon)
        if settings.second_look:

            def learn(part: SpooledCorpus, tags: list[str], settled: Bools) -> TrigramModel:
                counts = self._counts(part, tags, settled)
                return TrigramModel.train(counts, ngram, settings, self.lexicon, usage)

            model.second_look = trained_second_look(corpus, tags, settled, model.tags, learn)
        return model

    def _recounted(
        self, batches: Iterable[SentenceBatch], usage: Usage | None, lexicon: WordList
    ) -> TrigramModel:
        with spooled(batches, _COLUMN) as whole:
            tags = whole.columns[_COLUMN]
            counts = self._counts(whole, tags, are_given(tags))
            return TrigramModel.train(counts, self.options.ngram, self.settings, lexicon, usage)

    def _fine_model(self, corpus: SpooledCorpus, tags: list[str], settled: Bools) -> TrigramModel:
        counts = self._counts(corpus, tags, settled)
        return TrigramModel.train(counts, self.options.ngram, self.settings.for_fine_tags())

    def _morphology(self, corpus: SpooledCorpus, coarse: TagModel) -> Morphology:
        tags = fine_tags_of(corpus)
        settled = are_settled(corpus.columns["upos"])
        model = self._fine_model(corpus, tags, settled)
        if self.settings.second_look:
            learn = self._fine_model
            model.second_look = trained_second_look(corpus, tags, settled, model.tags, learn)
        return Morphology.train(coarse, model, corpus, self.lexicon)


def tokeniser_for(learned: LearnedTokeniser | None, model: TagModel) -> Tokeniser:
    """The learned stages, with rules that follow the model's words for those that were not."""
    if learned is None:
        return RuleTokeniser(model.words, model.count)
    if isinstance(learned.token_starts, RuleTokeniser):
        rules = RuleTokeniser(model.words, model.count, keeps_known=True)
        return learned._replace(token_starts=rules)
    return learned


def _at_once(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """The results of two jobs, on two cores if there are so many."""
    results = thread_map(lambda job: job(), [first, second])
    return cast(tuple[First, Second], tuple(results))


def _filled(
    batches: Iterable[SentenceBatch], model: TagModel, least_confidence: float = 0
) -> Iterator[SentenceBatch]:
    """The batches with the model's tags for the open ones, wherever it is sure enough."""
    names = np.array([*model.tags, UNKNOWN_TAG], object)
    for batch in batches:
        allowed = Allowed.from_given(batch.tags(_COLUMN), model.tags)
        found = model.words.look_up(batch.words)
        offsets = np.array(batch.offsets)
        tags, chances = model.decode(found, offsets, least_confidence > 0, allowed)
        tags[np.flatnonzero(chances < least_confidence)] = -1
        yield replace(batch, columns={_COLUMN: names[tags].tolist()})
