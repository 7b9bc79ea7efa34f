"""Teaching a second look, from what trigram models make of sentences that they have not seen."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count

import numpy as np

from trellium.arrays import Bools, Ints
from trellium.tagging.counts import SpooledCorpus, are_given, spooled
from trellium.tagging.formats.sentences import UNKNOWN_TAG, TaggedSentence, batches_of_pairs
from trellium.tagging.morphology import BETWEEN
from trellium.tagging.tag_model import Allowed
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.trigram.second_look import Doubts, SecondLook
from trellium.vocabulary import composed

_COLUMN = "upos"  # where the tags of a passing corpus are kept
_FOLDS = 4
_FEWEST_IN_A_HALF = 10  # sentences
_LONGEST_RUN = 200  # sentences

Learner = Callable[[SpooledCorpus, list[str], Bools], TrigramModel]
"""Trains a model on a corpus, given each entry's tag and whether that is settled."""


def trained_second_look(
    corpus: SpooledCorpus, tags: list[str], settled: Bools, names: list[str], learn: Learner
) -> SecondLook | None:
    """For a model with these `names` of tags. A corpus of just a few sentences gives None."""
    known = [tag if is_known else UNKNOWN_TAG for tag, is_known in zip(tags, settled, strict=True)]
    folds = _folds(_sentences(corpus, known), _FOLDS)
    return SecondLook.train(names, _held_out_trials(folds, names, learn)) if all(folds) else None


def adapted_second_look(
    old: SecondLook, model: TrigramModel, corpus: SpooledCorpus, tags: list[str], learn: Learner
) -> SecondLook:
    """For a `model` that was adapted to the corpus. `learn` adapts the old model to any other.

    The model has few doubts about its own sentences, so each half of them is also tagged by a model
    of the other. Fine tags do without that, as it would double the time.
    """
    sentences = _sentences(corpus, tags)
    trials = _trials(model, sentences, model.tags)
    halves = _folds(sentences, 2)
    if min(map(len, halves)) >= _FEWEST_IN_A_HALF and BETWEEN not in model.tags[0]:
        trials = chain(_held_out_trials(halves, model.tags, learn), trials)
    return old.adapted(model.tags, trials)


def _held_out_trials(
    folds: list[list[TaggedSentence]], names: list[str], learn: Learner
) -> Iterator[tuple[Doubts, Ints]]:
    """The trials of each fold, by a model that learned the others."""
    for fold in folds:
        others = chain.from_iterable(other for other in folds if other is not fold)
        with spooled(batches_of_pairs(others, _COLUMN), _COLUMN) as rest:
            tags = rest.columns[_COLUMN]
            model = learn(rest, tags, are_given(tags))
        yield from _trials(model, fold, names)


def _sentences(corpus: SpooledCorpus, tags: list[str]) -> list[TaggedSentence]:
    """Those that have any tag."""
    return [
        sentence
        for batch in corpus.batches({_COLUMN: list(map(composed, tags))})
        for sentence in batch.split(list(zip(batch.words, batch.tags(_COLUMN), strict=True)))
        if any(tag != UNKNOWN_TAG for _, tag in sentence)
    ]


def _folds(sentences: list[TaggedSentence], parts: int) -> list[list[TaggedSentence]]:
    """Runs of sentences stay together, as do copies, so that a fold is as new as a new text."""
    numbers = dict(zip(dict.fromkeys(map(tuple, sentences)), count()))
    run = min(_LONGEST_RUN, len(numbers) // (4 * parts) + 1)
    folds: list[list[TaggedSentence]] = [[] for _ in range(parts)]
    for sentence in sentences:
        folds[numbers[tuple(sentence)] // run % parts].append(sentence)
    return folds


def _trials(
    model: TrigramModel, sentences: Iterable[TaggedSentence], names: list[str]
) -> Iterator[tuple[Doubts, Ints]]:
    """The model's doubts and the right tags, or -1, with tags numbered by `names`."""
    ids = {name: place for place, name in enumerate(names)}
    own_ids = np.array([ids[tag] for tag in model.tags], np.int32)
    for batch in batches_of_pairs(sentences, _COLUMN):
        tags = batch.tags(_COLUMN)
        allowed = None
        if BETWEEN in names[0]:  # fine tags are chosen once the UPOS is known
            allowed = Allowed.agreeing(_upos_of(tags), _upos_of(model.tags))
        found = model.words.look_up(batch.words)
        doubts, _ = model.doubts(found, np.array(batch.offsets), allowed)
        doubts = doubts._replace(tags=own_ids[doubts.tags], rivals=own_ids[doubts.rivals])
        yield doubts, np.array([ids.get(tag, -1) for tag in tags])


def _upos_of(fine_tags: list[str]) -> list[str]:
    return [tag.partition(BETWEEN)[0] for tag in fine_tags]
