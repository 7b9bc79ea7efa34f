"""A tagger's stages, from text to tokens to tags, and how one model file holds them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.errors import TrelliumError
from trellium.formats.rule_tokeniser import RuleTokeniser
from trellium.formats.sentences import SentenceBatch
from trellium.limits import MAX_TAGS
from trellium.storage import Record
from trellium.tagging.checked_record import CheckedRecord, require
from trellium.tagging.evaluation import Evaluation
from trellium.tagging.options import TaggerOptions
from trellium.tagging.protocol import Allowed, TagModel
from trellium.tagging.trigram import parameters
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.words import Matching, WordIds, WordIndex

KIND = "tagger"

Result = TypeVar("Result")


@dataclass(frozen=True)
class Pipeline:
    options: TaggerOptions
    tokeniser: RuleTokeniser
    model: TagModel

    def predict(
        self, batch: SentenceBatch, confident: bool = False, keeps_tags: bool = False
    ) -> tuple[WordIds, Ints, Floats]:
        """The words' ids, their tags' ids and, if `confident`, the tags' probabilities."""
        found = self.model.words.look_up(batch.words)
        allowed = self._given(batch) if keeps_tags else None
        return found, *self.model.decode(found, np.array(batch.offsets), confident, allowed)

    def _given(self, batch: SentenceBatch) -> Allowed:
        given = batch.tags(self.options.column)
        try:
            return Allowed.from_given(given, self.model.tags)
        except KeyError as error:
            cause = f"{error.args[0]!r} is not one of the tagger's tags"
            raise batch.error(given.index(error.args[0]), cause) from None

    def annotate(
        self, batch: SentenceBatch, confident: bool = False, keeps_tags: bool = False
    ) -> SentenceBatch:
        """The batch with the columns that this tagger gives, and no others."""
        _, tags, chances = self.predict(batch, confident, keeps_tags)
        columns = {self.options.column: np.array(self.model.tags, object)[tags].tolist()}
        return replace(batch, columns=columns, confidences=chances.tolist() if confident else None)

    def evaluate(self, gold: Iterable[SentenceBatch], column: str, examples: bool) -> Evaluation:
        evaluation, names = Evaluation(examples), np.array(self.model.tags, object)
        for batch, (found, tags, _) in map_ahead(lambda batch: (batch, self.predict(batch)), gold):
            evaluation.add(batch, column, names[tags].tolist(), found.unseen_places)
        if not evaluation.tokens:
            raise TrelliumError("there are no tagged words to evaluate on")
        return evaluation

    def to_record(self) -> Record:
        header, arrays = self.model.to_arrays()
        header |= {"options": asdict(self.options), "ordinals": self.tokeniser.ordinals}
        header |= {"tags": self.model.tags, "words": self.model.words.forms}
        return Record(KIND, header, arrays)

    @staticmethod
    def from_record(record: Record) -> "Pipeline":
        saved = CheckedRecord(_migrated(record))
        options, tags = TaggerOptions(**saved.header["options"]), saved.names("tags")
        require(0 < len(tags) <= MAX_TAGS, "tags")
        index = WordIndex(saved.names("words"), Matching(options.lowercase))
        model: TagModel
        if options.is_textbook:
            from trellium.tagging.textbook import TextbookModel

            model = TextbookModel.from_arrays(saved, tags, index, options)
        else:
            model = TrigramModel(tags, index, parameters.from_arrays(saved, len(tags), len(index)))
        return Pipeline(options, RuleTokeniser(index, saved.flag("ordinals")), model)


def _migrated(record: Record) -> Record:
    if record.version > 1:
        return record
    return replace(record, header=record.header | {"templates": 1, "ordinals": False})


def map_ahead(
    function: Callable[[SentenceBatch], Result], batches: Iterable[SentenceBatch]
) -> Iterator[Result]:
    """Like `map`, on all cores. Threads are started only if there is more than one batch."""
    batches = iter(batches)
    head = list(islice(batches, 2))
    if len(head) < 2:
        return map(function, head)
    from trellium.threads import thread_map

    return thread_map(function, chain(head, batches))
