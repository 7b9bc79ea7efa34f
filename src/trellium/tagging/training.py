"""Training each stage of the pipeline from one pass over a corpus."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from trellium.arrays import Bools
from trellium.errors import TrelliumError
from trellium.formats.conllu import UNIVERSAL_TAGS
from trellium.formats.rule_tokeniser import RuleTokeniser, is_short_number
from trellium.formats.sentences import UNKNOWN_TAG, SentenceBatch, SourceConllu
from trellium.tagging.corpus_counts import CorpusCounts, SpooledCorpus, spooled
from trellium.tagging.options import TaggerOptions
from trellium.tagging.pipeline import Pipeline
from trellium.tagging.protocol import Allowed, TagModel
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.words import Matching

_COLUMN = "upos"  # where the tags of a passing corpus are kept


def train_pipeline(
    batches: Iterable[SentenceBatch],
    options: TaggerOptions,
    settings: Settings | None = None,
    chooses_column: bool = False,
) -> Pipeline:
    """With `chooses_column`, tags that are not the universal ones are meant for XPOS."""
    if options.is_textbook and settings is not None:
        raise TrelliumError("settings are for the default tagger; a textbook one has none")
    matching = Matching(options.lowercase)
    treebank = _Treebank()
    with spooled(treebank.watch(batches), options.column) as corpus:
        tags = next(iter(corpus.columns.values()))
        model: TagModel
        if options.is_textbook:
            from trellium.tagging.textbook import TextbookModel

            settled = np.array([tag != UNKNOWN_TAG for tag in tags])
            model = TextbookModel.train(CorpusCounts(corpus, tags, settled, matching), options)
        else:
            model = _train_trigram(corpus, tags, matching, options.ngram, settings or Settings())
        tokeniser = RuleTokeniser(model.words, _has_ordinals(corpus))
    if chooses_column and not treebank.is_conllu and not UNIVERSAL_TAGS.issuperset(model.tags):
        options = replace(options, column="xpos")
    return Pipeline(options, tokeniser, model)


class _Treebank:
    """What a corpus shows besides its words and tags."""

    def __init__(self) -> None:
        self.is_conllu = False

    def watch(self, batches: Iterable[SentenceBatch]) -> Iterator[SentenceBatch]:
        for batch in batches:
            self.is_conllu |= isinstance(batch.source, SourceConllu)
            yield batch


def _train_trigram(
    corpus: SpooledCorpus, tags: list[str], matching: Matching, ngram: int, settings: Settings
) -> TrigramModel:
    """Open tags are filled in by a model of the settled ones, and then all is counted again."""
    settled = _are_settled(tags)
    model = TrigramModel.train(CorpusCounts(corpus, tags, settled, matching), ngram, settings)
    if settled.all():
        return model
    with spooled(_filled(corpus.batches(_COLUMN, tags), model), _COLUMN) as whole:
        settled = np.ones(len(whole.words), np.bool_)
        counts = CorpusCounts(whole, whole.columns[_COLUMN], settled, matching)
        return TrigramModel.train(counts, ngram, settings)


def _are_settled(tags: list[str]) -> Bools:
    """A tag is open if it is `_`, or a choice among other tags such as "NOUN|VERB"."""
    distinct = set(tags) - {UNKNOWN_TAG}
    choices = {tag for tag in distinct if "|" in tag and distinct.issuperset(tag.split("|"))}
    return np.fromiter(map((distinct - choices).__contains__, tags), np.bool_, len(tags))


def _filled(batches: Iterable[SentenceBatch], model: TagModel) -> Iterator[SentenceBatch]:
    names = np.array(model.tags, object)
    for batch in batches:
        allowed = Allowed.from_given(batch.tags(_COLUMN), model.tags)
        found = model.words.look_up(batch.words)
        tags, _ = model.decode(found, np.array(batch.offsets), False, allowed)
        yield replace(batch, columns={_COLUMN: names[tags].tolist()})


def _has_ordinals(corpus: SpooledCorpus) -> bool:
    """Whether a period after a short number mostly stands inside a sentence."""
    is_number = np.array([False, *map(is_short_number, corpus.words)])
    is_period = np.array([False, *map(".".__eq__, corpus.words)])
    pairs = inside = 0
    for ids in corpus.ids():
        after = ids[2:][is_number[ids[:-2]] & is_period[ids[1:-1]]]
        pairs, inside = pairs + len(after), inside + int(np.count_nonzero(after))
    return 2 * inside > pairs
