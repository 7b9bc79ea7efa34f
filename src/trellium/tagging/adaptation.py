"""Adding a user's sentences to a trained tagger, whose own corpus is not needed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from trellium.arrays import Bools, Ints
from trellium.errors import TrelliumError, option
from trellium.tagging.counts import CorpusCounts, SpooledCorpus, are_given, indices_among, spooled
from trellium.tagging.formats.prose import Tokeniser
from trellium.tagging.formats.sentences import NO_TAG, UNKNOWN_TAG, SentenceBatch, column_names
from trellium.tagging.morphology import Morphology, fine_tags_of
from trellium.tagging.pipeline import Pipeline
from trellium.tagging.spans import SpanModel, are_bio, with_ends
from trellium.tagging.splitting.tokeniser import LearnedTokeniser
from trellium.tagging.stacking import adapted_second_look
from trellium.tagging.tag_model import TagModel, choices_in
from trellium.tagging.textbook import TextbookModel
from trellium.tagging.training import tokeniser_for
from trellium.tagging.trigram.adaptation import adapted_model
from trellium.tagging.trigram.model import TrigramModel
from trellium.vocabulary import composed

_BLANKS = (UNKNOWN_TAG, NO_TAG)


def adapted(base: Pipeline, batches: Iterable[SentenceBatch]) -> Pipeline:
    """A pipeline that has learned these tagged sentences too. It splits text as `base` does.

    The sentences may have tags that `base` lacks. It fills in whatever they leave open, and its
    rules still hold afterwards.
    """
    return _adapted_stages(base.without_rules(), _with_some_tags(batches)).with_rules(base.rules)


def _adapted_stages(base: Pipeline, batches: Iterable[SentenceBatch]) -> Pipeline:
    if base.morphology is None:
        model = _adapted_column(base, batches)
        return replace(base, tokeniser=_tokeniser(base, model), model=model)

    morphology = base.morphology()
    complete = (_with_all_columns(batch, base, morphology) for batch in batches)
    with spooled(complete, "all") as corpus:
        model = _adapted(base.model, corpus, corpus.columns["upos"], base)
        fine = _adapted_trigrams(morphology.model, corpus, fine_tags_of(corpus), base)
        later = morphology.adapted(model, fine, corpus)
    return replace(base, tokeniser=_tokeniser(base, model), model=model, morphology=lambda: later)


def _with_some_tags(batches: Iterable[SentenceBatch]) -> Iterator[SentenceBatch]:
    """The batches, and then an error if they left everything open."""
    has_tags = False
    for batch in batches:
        given = (set(cells).difference(_BLANKS) for cells in batch.columns.values())
        has_tags = has_tags or any(given)
        yield batch
    if not has_tags:
        raise TrelliumError("the corpus is empty: there are no tagged words to adapt to")


def _tokeniser(base: Pipeline, model: TagModel) -> Tokeniser:
    learned = base.tokeniser if isinstance(base.tokeniser, LearnedTokeniser) else None
    return tokeniser_for(learned, model)


def _adapted_column(base: Pipeline, batches: Iterable[SentenceBatch]) -> TagModel:
    """The model of a tagger that has just one column."""
    column = base.options.column
    if not base.options.is_textbook:
        batches = (_completed(batch, base, column) for batch in batches)
    if isinstance(base.model, SpanModel):
        batches = with_ends(map(_checked_spans, batches), column)
    with spooled(batches, column) as corpus:
        return _adapted(base.model, corpus, corpus.columns[column], base)


def _adapted(model: TagModel, corpus: SpooledCorpus, tags: list[str], base: Pipeline) -> TagModel:
    if isinstance(model, SpanModel):
        return SpanModel(_adapted_trigrams(model.inner, corpus, tags, base))
    if isinstance(model, TextbookModel):
        return model.plus(_counts(model, corpus, tags))
    assert isinstance(model, TrigramModel)
    return _adapted_trigrams(model, corpus, tags, base)


def _adapted_trigrams(
    model: TrigramModel, corpus: SpooledCorpus, tags: list[str], base: Pipeline
) -> TrigramModel:
    def learn(corpus: SpooledCorpus, tags: list[str], *_: Bools) -> TrigramModel:
        counts = _counts(model, corpus, tags)
        ids = indices_among(list(map(composed, tags)), counts.tags)
        return adapted_model(model, counts, base.options.ngram, _stand_ins(model, corpus, ids))

    adapted = learn(corpus, tags)
    if model.second_look:
        adapted.second_look = adapted_second_look(model.second_look, adapted, corpus, tags, learn)
    return adapted


def _stand_ins(model: TrigramModel, corpus: SpooledCorpus, tags: Ints) -> Ints:
    """For each tag beyond the model's own, what it mostly gives instead. `tags` are by entry."""
    known = len(model.tags)
    votes = np.zeros((max(tags.max() + 1 - known, 0), known))
    words = np.array(corpus.words, object)
    for entries, offsets in corpus.sentences():
        is_new = tags[entries] >= known
        if is_new.any():
            chosen, _ = model.decode(model.words.look_up(words[entries].tolist()), offsets, False)
            np.add.at(votes, (tags[entries][is_new] - known, chosen[is_new]), 1)
    return np.asarray(votes.argmax(axis=1))


def _counts(model: TagModel, corpus: SpooledCorpus, tags: list[str]) -> CorpusCounts:
    return CorpusCounts(corpus, tags, are_given(tags), model.words.matching, model.tags)


def _checked_spans(batch: SentenceBatch) -> SentenceBatch:
    [tags] = batch.columns.values()
    for word, tag in enumerate(tags):
        if tag != "O" and not are_bio([tag]):
            raise batch.error(word, f"this tagger marks spans, and {tag!r} is not B-, I- or O")
    return batch


def _completed(batch: SentenceBatch, base: Pipeline, column: str) -> SentenceBatch:
    """The batch as `base` annotates it around the given tags, with any that are new to it."""
    given = batch.tags(column)
    known = set(base.names)
    new = {tag for tag in set(given).difference(_BLANKS) if not choices_in(tag, known)}
    familiar = [UNKNOWN_TAG if tag in new else tag for tag in given]
    batch = replace(batch, columns=batch.columns | {column: familiar})
    batch = base.annotate(batch, keeps_tags=True)
    both = zip(given, batch.columns[column], strict=True)
    batch.columns[column] = [tag if tag in new else chosen for tag, chosen in both]
    return batch


def _with_all_columns(
    batch: SentenceBatch, base: Pipeline, morphology: Morphology
) -> SentenceBatch:
    """The batch with every tag filled in. Lemmas that it does not give stay unknown."""
    is_morph = "morph" in batch.columns
    batch = batch.with_morph_split()
    given = {
        name: [cell or UNKNOWN_TAG for cell in batch.tags(name)] for name in column_names("all")
    }
    _refuse_xpos_for_upos(given["upos"], base.model, morphology)
    complete = _completed(replace(batch, columns=given), base.for_column("all"), "upos")

    # Where a sentence has features at all, a tagged word without any is meant to have none.
    for words in batch.split(list(range(len(batch.words)))):
        if is_morph or any(given["feats"][word] != UNKNOWN_TAG for word in words):
            for word in words:
                if given["upos"][word] != UNKNOWN_TAG:
                    complete.columns["feats"][word] = given["feats"][word]
    complete.columns["lemma"] = given["lemma"]
    return complete


def _refuse_xpos_for_upos(tags: list[str], coarse: TagModel, morphology: Morphology) -> None:
    only_xpos = set(morphology.cells["xpos"]).difference(coarse.tags, _BLANKS)
    mistaken = [tag for tag in tags if tag in only_xpos]
    if 2 * len(mistaken) > len(tags) - tags.count(UNKNOWN_TAG):
        cause = f"tags such as {mistaken[0]!r} are this tagger's XPOS, and were given as its UPOS"
        raise TrelliumError(f"{cause}; choose {option('column', 'xpos')}")
