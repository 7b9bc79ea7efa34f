"""Filling in the XPOS and features that part of a training corpus leaves empty.

A blank there is a value that nobody gave. Counted as it stands, it would teach the tagger to
leave those words blank too. So a model of the annotated words chooses a value first.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.tagging.counts import SpooledCorpus, are_given, are_settled, indices_among, spooled
from trellium.tagging.formats.sentences import NO_TAG, UNKNOWN_TAG, SentenceBatch, column_names
from trellium.tagging.morphology import fine_tags_of, parts_of_fine_tags
from trellium.tagging.tag_model import Allowed
from trellium.tagging.trigram.model import TrigramModel
from trellium.vocabulary import composed

# From a corpus, a fine tag for each of its entries, and which of those entries to count.
TrainFine = Callable[[SpooledCorpus, list[str], Bools], TrigramModel]

_STRAY = 1e-4  # a share of blanks that is too small to be worth training twice
_IMPLAUSIBLE = np.log(1e-4)  # that an annotated sentence of such words has no feature at all


@contextmanager
def with_blanks_filled(corpus: SpooledCorpus, train: TrainFine) -> Iterator[SpooledCorpus]:
    """The corpus itself if it lacks nothing, and otherwise a copy with all of CoNLL-U's columns.

    A column that is empty throughout is not lacking: the treebank just has no such annotation.
    """
    columns = _all_columns(corpus)
    lacks_features = _sentences_lacking_features(corpus, columns)
    lacks_xpos = _lacks_xpos(corpus, columns["xpos"])
    if not lacks_xpos and not lacks_features.any():
        yield corpus
        return
    if lacks_xpos:
        columns["xpos"] = [NO_TAG if cell == UNKNOWN_TAG else cell for cell in columns["xpos"]]
    with ExitStack() as copies:
        corpus = copies.enter_context(spooled(_marked(corpus, columns, lacks_features), "all"))
        for column in ("xpos", "feats"):
            if NO_TAG in corpus.columns[column]:
                corpus = copies.enter_context(spooled(_filled(corpus, column, train), "all"))
        yield corpus


def _all_columns(corpus: SpooledCorpus) -> dict[str, list[str]]:
    """The cells of each entry, with blanks for the columns that were not read."""
    blank = [UNKNOWN_TAG] * len(corpus.words)
    entries = SentenceBatch(corpus.words, [], corpus.columns).with_morph_split()
    return dict.fromkeys(column_names("all"), blank) | entries.columns


def _lacks_xpos(corpus: SpooledCorpus, xpos: list[str]) -> bool:
    """Whether some words have an XPOS, and a whole sentence or more than a few words lack it."""
    is_given = are_given(xpos)
    if is_given.all() or not is_given.any():
        return False
    counts = corpus.counts()
    are_many = counts[~is_given].sum() > _STRAY * counts.sum()
    return bool(are_many or not _sums(corpus, is_given).all())


def _sentences_lacking_features(corpus: SpooledCorpus, columns: dict[str, list[str]]) -> Bools:
    """Which sentences were given no features, as opposed to having only words that take none.

    A sentence without any lacks them if words with its tags seldom all go without, or if it
    also has no XPOS and no lemmas, where the sentences with features do.
    """
    is_given = {name: are_given(cells) for name, cells in columns.items()}
    has_features = _sums(corpus, is_given["feats"]) > 0
    if has_features.all() or not has_features.any():
        return np.zeros(len(has_features), np.bool_)

    uses = np.zeros(len(corpus.words))  # of each entry, in the sentences with features
    for entries, offsets, sentences in _numbered(corpus):
        is_counted = has_features[sentences].repeat(np.diff(offsets))
        uses += np.bincount(entries[is_counted], minlength=len(uses))
    tags = indices_among(columns["upos"], sorted(set(columns["upos"])))
    blanks = np.bincount(tags, uses * ~is_given["feats"])
    log_chances = np.log((blanks + 0.5) / (np.bincount(tags, uses) + 0.5))
    is_implausible = _sums(corpus, log_chances[tags]) < _IMPLAUSIBLE

    has_others = _sums(corpus, is_given["xpos"] | is_given["lemma"]) > 0
    is_bare = ~has_others & has_others[has_features].all()
    return np.asarray(~has_features & (is_implausible | is_bare))


def _sums(corpus: SpooledCorpus, values: Bools | Floats) -> Floats:
    """For each sentence, the sum of its words' `values`, of which each entry has one."""
    parts = corpus.sentences()
    return np.concatenate(
        [np.add.reduceat(values[entries], offsets[:-1], dtype=float) for entries, offsets in parts]
    )


def _numbered(corpus: SpooledCorpus) -> Iterator[tuple[Ints, Ints, slice]]:
    """Each part of `corpus.sentences()`, with its place among all the sentences."""
    done = 0
    for entries, offsets in corpus.sentences():
        yield entries, offsets, slice(done, done + len(offsets) - 1)
        done += len(offsets) - 1


def _marked(
    corpus: SpooledCorpus, columns: dict[str, list[str]], lacks_features: Bools
) -> Iterator[SentenceBatch]:
    """The sentences, with NO_TAG for the features of those that lack them."""
    parts = zip(corpus.batches(columns), _numbered(corpus), strict=True)
    for batch, (_, offsets, sentences) in parts:
        is_lacking = lacks_features[sentences].repeat(np.diff(offsets))
        for word in np.flatnonzero(is_lacking).tolist():
            batch.columns["feats"][word] = NO_TAG
        yield batch


def _filled(corpus: SpooledCorpus, column: str, train: TrainFine) -> Iterator[SentenceBatch]:
    """The sentences, with a value for each NO_TAG of this column that suits the other columns."""
    cells = corpus.columns
    tags = fine_tags_of(corpus)
    is_annotated = np.array(cells[column], object) != NO_TAG
    model = train(corpus, tags, are_settled(cells["upos"]) & is_annotated)
    parts = parts_of_fine_tags(model.tags)
    other = "feats" if column == "xpos" else "xpos"
    for batch in corpus.batches(cells):
        given = batch.columns
        if NO_TAG in given[column]:
            allowed = Allowed.agreeing(given["upos"], parts["upos"])
            allowed = allowed.narrowed(Allowed.agreeing(given[other], parts[other]))
            allowed = allowed.narrowed(Allowed.agreeing(given[column], parts[column]))
            found = model.words.look_up(batch.words)
            chosen = model.decode(found, np.array(batch.offsets), False, allowed)[0].tolist()
            for word, tag in enumerate(chosen):
                if given[column][word] == NO_TAG:
                    # No tag fits a word whose UPOS never has this column.
                    fits = parts["upos"][tag] == composed(given["upos"][word])
                    given[column][word] = parts[column][tag] if fits else UNKNOWN_TAG
        yield batch
