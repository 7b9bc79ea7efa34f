"""The part-of-speech tagger, as users meet it."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

from trellium import storage
from trellium.errors import MAX_EXPLAINED, TrelliumError, check_limit
from trellium.files import PathLike
from trellium.tagging.formats.annotated import Sentence, annotated_sentences
from trellium.tagging.formats.prose import read_string
from trellium.tagging.formats.sentences import (
    SentenceBatch,
    TaggedSentence,
    batches_of_pairs,
    batches_of_words,
)
from trellium.tagging.formats.texts import TextGroup, text_groups
from trellium.tagging.pipeline import Pipeline, map_ahead
from trellium.tagging.tag_model import TaggerOptions
from trellium.tagging.trigram.settings import Settings

# Modules that tagging with the default model does not need are imported where they are used,
# since one sentence takes less time to tag than they take to load.
if TYPE_CHECKING:
    from trellium.inference.trellis import Trellis
    from trellium.model.hmm import HMM
    from trellium.tagging.evaluation import Evaluation
    from trellium.tagging.formats.word_list import Lexicon
    from trellium.tagging.rules import Rules

Item = TypeVar("Item")


class Tagger:
    """Gives each word of a sentence a tag. Get one from `train`, `load` or `english`.

    `tags` lists its tags, and `options` says how it was trained. A tagger never changes, so threads
    may share it, and it can be pickled. `word in tagger` says whether training saw the word.

    >>> Tagger.english().tag(["Dogs", "bark", "."])
    [('Dogs', 'NOUN'), ('bark', 'VERB'), ('.', 'PUNCT')]
    """

    def __init__(self, pipeline: Pipeline, is_bundled: bool = False) -> None:
        self._pipeline = pipeline
        self._is_bundled = is_bundled
        self.options = pipeline.options
        self._names = pipeline.names
        self.tags: tuple[str, ...] = tuple(self._names)

    @staticmethod
    def train(
        sentences: Iterable[TaggedSentence],
        *,
        ngram: int | None = None,
        smoothing: str | None = None,
        unknown: str | None = None,
        lowercase: bool = False,
        column: str | None = None,
        lexicon: "Lexicon | None" = None,
        unlabelled: Iterable[Iterable[str]] | None = None,
        settings: Settings | None = None,
    ) -> "Tagger":
        """Learn from tagged sentences, in one pass over them. The defaults are the most accurate.

        sentences: Each is a list of (word, tag) pairs. The tag "_" is one that is not known,
            and "A|B" is one of A and B, where those are tags too.
        ngram: 3, or 2 for a tag that depends only on the one before.
        smoothing: "interpolated", or the textbook's "none" or "laplace".
        unknown: How to tag unseen words: "spelling", or the textbook's "uniform" or "floor".
        lowercase: Ignore case, in training and in tagging.
        column: Where the tags belong in CoNLL-U: "upos", "xpos" or "morph". By default it is
            "upos" if they are all universal tags, and otherwise "xpos".
        lexicon: The tags that words may have, as in {"walk": ["NOUN", "VERB"]}, or with lemmas
            as in {"went": {"VERB": "go"}}. A word also keeps the tags that it was seen with.
        unlabelled: Sentences of words without tags, which are read once.
        settings: For experiments with the default model.
        """
        from trellium.tagging.formats.word_list import as_word_list
        from trellium.tagging.training import Trainer

        if column == "all":
            raise TrelliumError("(word, tag) pairs have one column; train_files can learn all")
        options = TaggerOptions.complete(ngram, smoothing, unknown, lowercase, column or "upos")
        trainer = Trainer(options, column is None, settings or Settings())
        if lexicon is not None:
            trainer.lexicon = as_word_list(lexicon)
        if unlabelled is not None:
            trainer.unlabelled = lambda _: batches_of_words(unlabelled)
        return Tagger(trainer.train(batches_of_pairs(sentences, options.column)))

    @staticmethod
    def train_files(
        *paths: PathLike,
        column: str | None = None,
        format: str | None = None,
        encoding: str = "utf-8",
        tag_field: int | None = None,
        lowercase: bool = False,
        lexicon: "Lexicon | None" = None,
        unlabelled: Sequence[PathLike] | PathLike = (),
        settings: Settings | None = None,
    ) -> "Tagger":
        """Train the default tagger on corpus files, as `trellium train` does.

        From CoNLL-U it also learns to split raw text as the treebank does.

        paths: One file or more.
        column: As in `train`, or "all" for CoNLL-U's UPOS, XPOS, features and lemmas.
        format, encoding, tag_field: As in `read_corpus`.
        lowercase, lexicon, settings: As in `train`.
        unlabelled: Files of raw text, or corpora whose tags are ignored.
        """
        from trellium.tagging.formats.corpus import CorpusReader
        from trellium.tagging.formats.word_list import as_word_list
        from trellium.tagging.training import Trainer

        options = TaggerOptions.complete(lowercase=lowercase, column=column or "upos")
        listed = {} if lexicon is None else as_word_list(lexicon)
        trainer = Trainer(options, column is None, settings or Settings(), listed)
        reader = CorpusReader(format, options.column, encoding, tag_field)
        raw = [unlabelled] if isinstance(unlabelled, str | os.PathLike) else unlabelled
        trainer.read_unlabelled(raw, encoding)
        return Tagger(trainer.train(chain.from_iterable(map(reader.tagged, paths))))

    def adapted(self, sentences: Iterable[TaggedSentence]) -> "Tagger":
        """A new tagger that knows these `sentences` of (word, tag) pairs, and all that this does.

        The tags are of the column that `tag` gives, and may be new ones. The tag "_" leaves a word
        to the tagger, and "A|B" lets it choose. Raw text is split as before.

        >>> mine = Tagger.english().adapted([[("Try", "VERB"), ("aspirin", "DRUG")]])
        >>> mine.tag(["We", "took", "aspirin"])
        [('We', 'PRON'), ('took', 'VERB'), ('aspirin', 'DRUG')]
        """
        from trellium.tagging.adaptation import adapted

        return Tagger(adapted(self._pipeline, batches_of_pairs(sentences, self.options.column)))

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

        They get every column that the tagger learned.

        text: Ordinary prose.
        by_line: Take each line for one sentence.

        >>> word = Tagger.english().annotate("Hi. Dogs bark.")[1][0]
        >>> word.text, word.start, word.end, word.upos
        ('Dogs', 4, 8, 'NOUN')
        """
        return _gathered(self._sentences, read_string(text, self._pipeline.tokeniser, by_line))

    def annotate_many(
        self, texts: Iterable[str | None], *, by_line: bool = False
    ) -> Iterator[list[Sentence]]:
        """Yield what `annotate` gives for each text, much more quickly, and in flat memory.

        texts: Any iterable or series, which is read a little ahead of the results. A missing
            text, such as None or NaN, has no sentences.
        by_line: As in `annotate`.

        >>> [len(sentences) for sentences in Tagger.english().annotate_many(["We won. Go!", ""])]
        [2, 0]
        """
        for group, batches in self._annotated_groups(texts, by_line):
            yield from _by_text(group, batches)

    def annotate_frame(
        self, texts: Iterable[str | None], *, by_line: bool = False, library: str | None = None
    ) -> Any:
        """A data frame with a row for each word of the texts.

        Its columns are `row`, `sentence` and the fields of `Word`. `row` is the text's label in a
        pandas series, and otherwise its position. Sentences count from 0 in each text.

        texts, by_line: As in `annotate_many`.
        library: "pandas", "polars" or "pyarrow". By default, that of the series, or else pandas.
        """
        from trellium.tagging.formats.tables import word_frame

        groups = self._annotated_groups(texts, by_line)
        return word_frame((batch for _, batches in groups for batch in batches), texts, library)

    def annotate_words(self, sentences: Iterable[Iterable[str]]) -> list[Sentence]:
        """Like `annotate`, for `sentences` that are lists of words already.

        Each sentence's `text` is its words with a space between them, and offsets count from there.

        >>> Tagger.english().annotate_words([["The", "mice", "ran"]])[0][1].lemma
        'mouse'
        """
        return _gathered(self._sentences, batches_of_words(sentences))

    @cached_property
    def _every_column(self) -> Pipeline:
        return self._pipeline.for_column("all" if self._pipeline.morphology else None)

    def _sentences(self, batch: SentenceBatch) -> list[Sentence]:
        return annotated_sentences(self._every_column.annotate(batch))

    def _annotated_groups(
        self, texts: Iterable[str | None], by_line: bool
    ) -> Iterator[tuple[TextGroup, list[SentenceBatch]]]:
        def annotated(group: TextGroup) -> tuple[TextGroup, list[SentenceBatch]]:
            batches = group.batches(self._pipeline.tokeniser, by_line)
            return group, list(map(self._every_column.annotate, batches))

        return map_ahead(annotated, text_groups(texts))

    def with_rules(
        self,
        *,
        words: "Lexicon | None" = None,
        lemmas: Mapping[str, str] | None = None,
        tokens: Iterable[str] = (),
        abbreviations: Iterable[str] = (),
    ) -> "Tagger":
        """A new tagger that keeps to these rules, as well as any that this one has.

        Rules are saved with it. Case matters, and whatever a rule names stays whole in raw text.

        words: The tag of each word, as in {"NF-kappaB": "NOUN"}, a choice as in
            {"cache": ["NOUN", "VERB"]}, or tags with lemmas as in {"pwned": {"VERB": "pwn"}}.
            A tagger that learned all columns takes XPOS too.
        lemmas: The lemma of each word, whatever its tag.
        tokens: What else must stay whole, such as "C++" or "New York".
        abbreviations: Words that keep their period, such as "approx.", and end no sentence.

        >>> Tagger.english().with_rules(words={"NF-kappaB": "NOUN"}).tag_text("NF-kappaB")
        [[('NF-kappaB', 'NOUN')]]
        """
        from trellium.tagging.rules import Rules

        words = {} if words is None else words
        lemmas = {} if lemmas is None else lemmas
        rules = Rules.checked(words, lemmas, tokens, abbreviations)
        return Tagger(self._pipeline.with_rules(rules), self._is_bundled)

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

    def evaluate(self, gold: Iterable[TaggedSentence]) -> "Evaluation":
        """Tag the words of `gold`, sentences of (word, tag) pairs, and compare the tags."""
        from trellium.tagging.evaluation import Evaluation

        evaluation = Evaluation()
        column = self.options.column
        evaluation.add_tagged(batches_of_pairs(gold, column), column, self._pipeline)
        if not evaluation.tokens:
            raise TrelliumError("there are no tagged words to evaluate on")
        return evaluation

    def accuracy(self, gold: Iterable[TaggedSentence]) -> float:
        """The share of the words of `gold` that get its tags, as NLTK's taggers have it."""
        return self.evaluate(gold).accuracy

    @property
    def _taggers(self) -> list["Tagger"]:
        """NLTK's taggers look here for the chain that they back off to."""
        return [self]

    def choose_tag(self, tokens: Sequence[str], index: int, history: Sequence[str]) -> str:
        """The tag of `tokens[index]`, for NLTK's taggers that have this one as their `backoff`.

        The whole sentence decides it, so the `history` of earlier tags is not needed.
        """
        return _tags_of_sentence(self, tuple(tokens))[index][1]

    tag_one = choose_tag  # which NLTK calls while it trains

    def explain(self, words: Iterable[str]) -> "Trellis":
        """The Viterbi scores, back-pointers and posteriors of every tag, for a few `words`.

        For a tagger that learned all columns, the tags are UPOS, which decide the others.
        They are those before any rules, and before the second look that the bundled model takes.
        """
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

    def __reduce__(self) -> tuple[Callable[..., "Tagger"], tuple[object, ...]]:
        if self._is_bundled:  # every installation has the file
            return bundled_tagger, (self.options.column, self._pipeline.rules)
        return tagger_from_record, (self._pipeline.to_record(),)

    def save(self, path: PathLike) -> None:
        """Write one model file at `path`, atomically."""
        self._pipeline.save(path)

    @staticmethod
    def load(path: PathLike, column: str | None = None) -> "Tagger":
        """Read a saved tagger.

        path: A model file, or the base name of a .trans and .emit pair whose states are tags.
        column: For a tagger that learned all columns, the one that `tag` and its like give.
        """
        return Tagger(Pipeline.load(path).for_column(column))

    @staticmethod
    def english(column: str = "upos") -> "Tagger":
        """The bundled model, which was trained on English-EWT and has all columns.

        column: The tags that `tag` and its like give: Universal Dependencies' 17 for "upos",
            the Penn Treebank's for "xpos", or UPOS with the features for "morph".
        """
        return Tagger(Pipeline.load(None).for_column(column), is_bundled=True)


@lru_cache(maxsize=1)  # NLTK asks for one word after another
def _tags_of_sentence(tagger: Tagger, words: tuple[str, ...]) -> list[tuple[str, str]]:
    return tagger.tag(words)


@cache  # a worker may be sent the same tagger with every task
def _bundled_pipeline() -> Pipeline:
    return Pipeline.load(None)


def bundled_tagger(column: str, rules: "Rules | None") -> Tagger:
    return Tagger(_bundled_pipeline().for_column(column).with_rules(rules), is_bundled=True)


def tagger_from_record(record: storage.Record) -> Tagger:
    return Tagger(Pipeline.from_record(record))


@contextmanager
def _collector_paused(is_worthwhile: bool) -> Iterator[bool]:
    """Pause the garbage collector while many objects are made, and yield whether it is paused.

    It would walk the user's whole heap again and again, which adds a third to the time.
    """
    pauses = is_worthwhile and gc.isenabled()
    if pauses:
        gc.disable()
    try:
        yield pauses
    finally:
        if pauses:
            gc.enable()


def _gathered(
    function: Callable[[SentenceBatch], list[Item]], batches: Iterable[SentenceBatch]
) -> list[Item]:
    """Join the results of all batches."""
    batches = list(batches)  # so that no generator of the user's runs during the pause
    whole = list[Item]()
    with _collector_paused(len(batches) > 1) as is_paused:
        for part in map_ahead(function, batches):
            whole += part
            if is_paused:
                gc.collect(0)  # what is new, while threads are busy with the parts to come
    return whole


def _by_text(group: TextGroup, batches: list[SentenceBatch]) -> list[list[Sentence]]:
    """The sentences of each text of a group, from its annotated batches."""
    with _collector_paused(True):
        results: list[list[Sentence]] = [[] for _ in group.texts]
        for batch in batches:
            assert batch.rows is not None
            owners = (batch.rows.owners - group.before).tolist()
            for owner, sentence in zip(owners, annotated_sentences(batch), strict=True):
                results[owner].append(sentence)
    return results
