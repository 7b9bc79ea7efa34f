"""A tagger's stages, from text to words to tags to lemmas, and how one model file holds them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from trellium import storage
from trellium.arrays import Array, Floats, Ints
from trellium.errors import FileError, TrelliumError, option
from trellium.files import PathLike, is_whole_file
from trellium.model.pair import base_name
from trellium.tagging.checked_record import CheckedRecord, as_part, joined_parts, require
from trellium.tagging.formats.prose import Tokeniser
from trellium.tagging.formats.sentences import SentenceBatch, main_column
from trellium.tagging.splitting.tokeniser import LearnedTokeniser
from trellium.tagging.tag_model import Allowed, TaggerOptions, TagModel
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.words import Matching, WordIds

# Modules that the commonest job does not need are imported where they are used, since one
# sentence takes less time to tag than they take to load.
if TYPE_CHECKING:
    from trellium.tagging.morphology import Morphology
    from trellium.tagging.rules import Rules, WordRules

KIND = "tagger"
ENGLISH = Path(__file__).parent / "data" / "english.model"

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Pipeline:
    """The stages of a tagger. With a `morphology` it gives any column, and otherwise just one.

    That stage comes from a function, so that it is read from its file only when it is needed.
    A user's rules are in `word_rules`, and in a `tokeniser` that wraps the tagger's own.
    """

    options: TaggerOptions
    tokeniser: Tokeniser
    model: TagModel
    morphology: "Callable[[], Morphology] | None" = None
    word_rules: "WordRules | None" = None

    @property
    def rules(self) -> "Rules | None":
        return self.word_rules.rules if self.word_rules else None

    def with_rules(self, rules: "Rules | None") -> "Pipeline":
        """The same stages, under these rules as well as any that they have already."""
        if rules is None:
            return self
        from trellium.tagging.keeping_whole import KeepingWhole
        from trellium.tagging.rules import WordRules

        if rules.words and self.options.is_textbook:
            raise TrelliumError(
                "a textbook tagger cannot keep to a rule's tag; the default one can"
            )
        rules = self.rules.updated(rules) if self.rules else rules
        tokeniser = KeepingWhole(self.without_rules().tokeniser, rules, self.model)
        word_rules = WordRules(rules, self.model, self.morphology)
        return replace(self, tokeniser=tokeniser, word_rules=word_rules)

    def without_rules(self) -> "Pipeline":
        """The stages as they were trained."""
        from trellium.tagging.keeping_whole import KeepingWhole

        if not isinstance(self.tokeniser, KeepingWhole):
            return self
        return replace(self, tokeniser=self.tokeniser.inner, word_rules=None)

    def for_column(self, column: str | None) -> "Pipeline":
        if column in (None, self.options.column):
            return self
        options = replace(self.options, column=str(column))
        if self.morphology is None:
            cause = f"this tagger learned only {self.options.column}, not {column}"
            raise TrelliumError(f"{cause}; one trained with {option('column', 'all')} gives any")
        return replace(self, options=options)

    @cached_property
    def _fine(self) -> "tuple[Morphology, list[str], Ints] | None":
        """If the column's tags come from fine tags: those tags, and each fine tag's among them."""
        if self.morphology is None or main_column(self.options.column) == "upos":
            return None
        return self.morphology(), *self.morphology().tags_of(self.options.column)

    @cached_property
    def names(self) -> Array:
        """The tags that `predict` numbers."""
        return np.array(self._fine[1] if self._fine else self.model.tags, object)

    def predict(
        self, batch: SentenceBatch, confident: bool = False, keeps_tags: bool = False
    ) -> tuple[WordIds, Ints, Floats]:
        """The words' ids, their tags' ids and, if `confident`, the tags' probabilities."""
        found = self.model.words.look_up(batch.words)
        offsets = np.array(batch.offsets)
        given = self._given(batch) if keeps_tags else None
        if self._fine is None:
            allowed, _ = self._within_rules(found, given, None)
            return found, *self.model.decode(found, offsets, confident, allowed)
        morphology, _, groups = self._fine
        given = given and Allowed(given.sets[:, groups], given.rows)
        allowed = given and morphology.coarse_allowed(given)
        allowed, given = self._within_rules(found, allowed, given)
        upos, chances = self.model.decode(found, offsets, confident, allowed)
        tags, shares = morphology.decode(found, offsets, upos, groups if confident else None, given)
        return found, groups[tags], chances * shares

    def _within_rules(
        self, found: WordIds, coarse: Allowed | None, fine: Allowed | None
    ) -> tuple[Allowed | None, Allowed | None]:
        if self.word_rules is None:
            return coarse, fine
        return self.word_rules.narrow(found.types, coarse, fine)

    def _given(self, batch: SentenceBatch) -> Allowed:
        given = batch.tags(self.options.column)
        try:
            return Allowed.from_given(given, self.names.tolist())
        except KeyError as error:
            cause = f"{error.args[0]!r} is not one of the tagger's tags"
            raise batch.error(given.index(error.args[0]), cause) from None

    def annotate(
        self, batch: SentenceBatch, confident: bool = False, keeps_tags: bool = False
    ) -> SentenceBatch:
        """The batch with the columns that this pipeline gives, and no others."""
        if self.options.column == "all" and self.morphology:
            columns, chances = self._all_columns(batch, self.morphology(), confident, keeps_tags)
        else:
            _, tags, chances = self.predict(batch, confident, keeps_tags)
            columns = {main_column(self.options.column): self.names[tags].tolist()}
        confidences = chances.tolist() if confident else None
        return replace(batch, columns=columns, confidences=confidences, has_new_tags=True)

    def _all_columns(
        self, batch: SentenceBatch, morphology: "Morphology", confident: bool, keeps_tags: bool
    ) -> tuple[dict[str, list[str]], Floats]:
        """A kept XPOS or set of features has its say in the word's other columns too."""
        found = self.model.words.look_up(batch.words)
        offsets = np.array(batch.offsets)
        given = morphology.fitting(self._given(batch), batch.columns) if keeps_tags else None
        allowed = given and morphology.coarse_allowed(given)
        allowed, given = self._within_rules(found, allowed, given)
        upos, chances = self.model.decode(found, offsets, confident, allowed)
        tags, _ = morphology.decode(found, offsets, upos, None, given)
        columns = {"upos": self.names[upos].tolist()}
        columns |= {name: morphology.cells[name][tags].tolist() for name in ("xpos", "feats")}
        columns["lemma"] = morphology.lemmas(found, offsets, tags)
        if self.word_rules:
            self.word_rules.set_lemmas(found.types, columns)
        if keeps_tags:
            for name in (columns.keys() - {"upos"}) & batch.columns.keys():
                columns[name] = morphology.filled(name, batch.columns[name], columns[name])
        return columns, chances

    def save(self, path: PathLike) -> None:
        storage.save(path, self.to_record(), compress=True)

    @staticmethod
    def load(path: PathLike | None, lazily: bool = False) -> "Pipeline":
        """Read a model file, or the bundled one. `lazily` is for a file that will not change."""
        if path is None:
            path = ENGLISH
            lazily = True
        if base_name(path) is None:
            if lazily and is_whole_file(path):
                return storage.load(path, {KIND: partial(_lazy, path)}, skipped="morphology/")
            return storage.load(path, {KIND: Pipeline.from_record})
        from trellium.model.hmm import HMM
        from trellium.tagging.formats.rule_tokeniser import RuleTokeniser
        from trellium.tagging.textbook import TextbookModel

        plain = HMM.load(path)
        try:
            model = TextbookModel.from_hmm(plain)
        except TrelliumError as error:
            raise FileError(str(path), None, str(error)) from None
        return Pipeline(model.options, RuleTokeniser(model.words, model.count), model)

    def to_record(self) -> storage.Record:
        parts = [self.model.to_arrays(), as_part("tokeniser", *self.tokeniser.to_arrays())]
        if self.morphology:
            parts.append(as_part("morphology", *self.morphology().to_arrays()))
        header, arrays = joined_parts(parts)
        header["options"] = asdict(self.options)
        header["variants"] = self.model.words.matching.variants
        if self.rules:
            header["rules"] = asdict(self.rules)
        return storage.Record(KIND, header, arrays)

    @staticmethod
    def from_record(record: storage.Record) -> "Pipeline":
        saved = CheckedRecord(_migrated(record))
        pipeline = _first_stages(saved)
        if "morphology" not in saved.header:
            require(pipeline.options.column != "all", "options")
            return pipeline.with_rules(_saved_rules(record))
        morphology = _morphology(saved, pipeline.model)
        return replace(pipeline, morphology=lambda: morphology).with_rules(_saved_rules(record))


def _saved_rules(record: storage.Record) -> "Rules | None":
    if "rules" not in record.header:
        return None
    from trellium.tagging.rules import Rules

    return Rules.checked(**record.header["rules"])


def _migrated(record: storage.Record) -> storage.Record:
    if record.version > 1:
        return record
    added = {"templates": 1, "variants": False, "tokeniser": {}}
    return replace(record, header=record.header | added)


def _first_stages(saved: CheckedRecord) -> Pipeline:
    options = TaggerOptions(**saved.header["options"])
    model: TagModel
    if options.is_textbook:
        from trellium.tagging.textbook import TextbookModel

        model = TextbookModel.from_arrays(saved, options)
    else:
        model = TrigramModel.from_arrays(saved, Matching(options.lowercase, saved.flag("variants")))
        if "spans" in saved.header:
            from trellium.tagging.spans import SpanModel

            model = SpanModel(model)
    if (tokeniser := saved.part("tokeniser")).header:
        return Pipeline(options, LearnedTokeniser.from_arrays(tokeniser, model), model)
    from trellium.tagging.formats.rule_tokeniser import RuleTokeniser

    return Pipeline(options, RuleTokeniser(model.words, model.count), model)


def _morphology(saved: CheckedRecord, coarse: TagModel) -> "Morphology":
    from trellium.tagging.morphology import Morphology

    return Morphology.from_arrays(saved.part("morphology"), coarse)


def _lazy(path: PathLike, record: storage.Record) -> Pipeline:
    """A morphology is most of its file, and is read only if it is asked for."""
    if "morphology" not in record.header:
        return Pipeline.from_record(record)
    pipeline = _first_stages(CheckedRecord(record))

    def build(whole: storage.Record) -> "Morphology":
        return _morphology(CheckedRecord(whole), pipeline.model)

    morphology = cache(lambda: storage.load(path, {KIND: build}))
    return replace(pipeline, morphology=morphology).with_rules(_saved_rules(record))


def map_ahead(function: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on all cores. Threads are started only if there is more than one batch."""
    batches = iter(batches)
    head = list(islice(batches, 2))
    if len(head) < 2:
        return map(function, head)
    from trellium.threads import thread_map

    return thread_map(function, chain(head, batches))
