"""Training the spelling model on rare words, which are the most like unseen ones."""

import re
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Ints, offsets_of
from trellium.kernels.tagging.features import LISTED, NO_HINT, Dictionary, Features, Spelled
from trellium.kernels.tagging.loglinear import LogLinear, SparseMatrix, descend, scratch_for
from trellium.kernels.tagging.lookup import index_keys, keys_of
from trellium.tagging.counts import CorpusCounts, Tally
from trellium.tagging.formats.scanning import positions_within
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.spelling import (
    CAPITALISED,
    MOST_PARTS,
    Hints,
    SpellingModel,
    features_of,
    spell,
    word_classes,
)
from trellium.tagging.words import as_strings, folded

_WEIGHT_GRID = 256  # weights are rounded to 1/256, which makes a model file much smaller
_STRETCHES = 16
_FROM_LEXICON = 1 << 30
_BETWEEN_PARTS = re.compile("[|\t]")


class _Examples(NamedTuple):
    words: list[str]
    opens: Bools
    own: Ints  # as in `Spelled`
    targets: SparseMatrix
    is_hinted: bool
    is_lexicon: bool = False


def train_spelling(
    corpus: CorpusCounts, listed: Bools, settings: Settings, hints: Hints, lexicon: list[str]
) -> SpellingModel:
    """Learn P(tag | spelling) from the rare words of a corpus, and from those of a `lexicon`.

    `listed` says which of the corpus's words the model may hold.
    """
    rng = np.random.default_rng(0)
    dictionary = dictionary_of(corpus.words, corpus.pairs, listed)
    groups = [_corpus_examples(corpus, listed_indices(listed), settings, rng)]
    if len(hints.words.keys):
        # Each word comes again without its hints, or spelling would be left with nothing to learn.
        groups.append(groups[0]._replace(is_hinted=False))
    if lexicon:
        groups.append(_lexicon_examples(corpus, hints, lexicon, settings, rng))
    spelled, targets = _together(groups, hints)
    keys, examples = _numbered(features_of(spelled, dictionary), np.zeros(0, np.int64))

    parts, units = _parts(corpus.tags)
    model = LogLinear(_links(examples, targets, parts, units, settings), parts, units)
    _fit(model, examples, targets, settings, rng)
    weights, used = _thinned(model.weights, units, settings.least_weight)
    return SpellingModel(dictionary, index_keys(keys[used]), model._replace(weights=weights), hints)


def train_spelling_further(
    base: SpellingModel,
    corpus: CorpusCounts,
    dictionary: Dictionary,
    indices: Ints,
    settings: Settings,
) -> SpellingModel:
    """Go on from the weights of `base`, whose tags are the corpus's first ones.

    `indices` has the place of each of the corpus's words in the new `dictionary`.
    """
    rng = np.random.default_rng(0)
    hints = base.hints.with_more_tags(len(corpus.tags) - base.tags)
    spelled, targets = _together([_corpus_examples(corpus, indices, settings, rng)], hints)
    keys, examples = _numbered(features_of(spelled, dictionary), base.features.keys)
    parts, units = _parts(corpus.tags)

    old = base.model.weights
    old_rows = keys.searchsorted(base.features.keys).repeat(np.diff(old.offsets))
    is_part = old.columns >= base.tags  # and so comes after the new tags too
    old_columns = old.columns + is_part * (len(corpus.tags) - base.tags)
    new = _links(examples, targets, parts, units, settings)
    new_rows = np.arange(len(new.offsets) - 1).repeat(np.diff(new.offsets))
    ids = np.append(old_rows, new_rows), np.append(old_columns, new.columns)
    links = Tally.of(ids, (len(keys), units), np.append(old.values, new.values))
    rows, columns = links.ids
    offsets = offsets_of(np.bincount(rows, minlength=len(keys)))
    model = LogLinear(SparseMatrix(offsets, columns.astype(np.int32), links.counts), parts, units)

    _fit(model, examples, targets, settings, rng)
    weights, used = _thinned(model.weights, units, 1 / _WEIGHT_GRID)
    return SpellingModel(dictionary, index_keys(keys[used]), model._replace(weights=weights), hints)


def _numbered(features: Features, other_keys: Ints) -> tuple[Ints, SparseMatrix]:
    """The distinct keys, with these others, and the words x keys of the features' values."""
    size = features.offsets[-1]
    keys, columns = np.unique(np.append(features.keys[:size], other_keys), return_inverse=True)
    return keys, SparseMatrix(features.offsets, columns[:size].astype(np.int32), features.values)


def _fit(
    model: LogLinear,
    examples: SparseMatrix,
    targets: SparseMatrix,
    settings: Settings,
    rng: np.random.Generator,
) -> None:
    """Run AdaGrad. The weights end as their mean over the last pass, which order sways less."""
    weights = model.weights.values
    count = len(examples.offsets) - 1
    squares = np.full(len(weights), settings.damping)
    total = np.zeros(len(weights))
    run = descend.sized(2 * settings.passes * len(examples.columns) * model.units)
    for passes_left in reversed(range(settings.passes)):
        kept = rng.random(len(examples.columns), np.float32) >= settings.dropout
        values = examples.values[: len(kept)] * kept / (1 - settings.dropout)
        for steps in np.array_split(rng.permutation(count), _STRETCHES):
            thinned = examples._replace(values=values)
            run(model, squares, thinned, targets, steps, settings.rate, scratch_for(model))
            if not passes_left:
                total += weights
    weights[:] = settings.sharpening * total / _STRETCHES


def _thinned(weights: SparseMatrix, units: int, least: float) -> tuple[SparseMatrix, Bools]:
    """Drop weights below `least`, and the rows that they empty. Also say which rows are left."""
    kept = abs(weights.values) >= least
    sizes = np.diff(weights.offsets)
    rounded = np.round(weights.values * kept * _WEIGHT_GRID) / _WEIGHT_GRID
    left = np.diff(np.flatnonzero(kept).searchsorted(weights.offsets))
    stays_full = (sizes == units) & (3 * left > units)  # which is quicker to add, zeros and all
    kept |= stays_full.repeat(sizes)
    offsets = offsets_of(np.where(stays_full, units, left)[left > 0])
    return SparseMatrix(offsets, weights.columns[kept], rounded[kept].astype(np.float32)), left > 0


def listed_indices(listed: Bools) -> Ints:
    """Each word's place among the listed ones, or -1."""
    return np.where(listed, listed.cumsum() - 1, -1)


def dictionary_of(all_words: list[str], pairs: Tally, listed: Bools) -> Dictionary:
    """The `listed` words, with what the counts of words x tags say of them."""
    counts = pairs.totals()
    order, rank = pairs.ranked()
    top = order[rank < 2]
    word, tag = pairs.where(top).ids
    rank = rank[rank < 2]
    tags = np.zeros((len(counts), 2), np.int32)
    shares = np.zeros((len(counts), 2))
    tags[word, rank] = tag
    shares[word, rank] = pairs.counts[top] / counts[word]

    words = [all_words[word] for word in np.flatnonzero(listed)]
    strings = as_strings(folded(words))
    by_count = np.argsort(-counts[listed], kind="stable")
    keys, first = np.unique(keys_of(strings)[by_count], return_index=True)
    capital = (word_classes(words) == CAPITALISED).astype(np.int32)
    tags = tags[listed]
    shares = shares[listed]
    return Dictionary(strings, capital, tags, shares, index_keys(keys), tags[by_count[first], 0])


def _corpus_examples(
    corpus: CorpusCounts, indices: Ints, settings: Settings, rng: np.random.Generator
) -> _Examples:
    """Each rare word, first in a sentence or not, and its tags there. A word weighs 1 in all."""
    word, tag = corpus.pairs.ids
    counts = corpus.pairs.totals()
    rare = np.flatnonzero(counts <= max(settings.rare, counts.min()))
    chosen = np.isin(word, rng.permutation(rare)[: settings.most_examples])
    shares = np.append(corpus.pairs.counts - corpus.openings, corpus.openings)
    shares *= np.tile(chosen / counts[word], 2)
    ids = np.append(2 * word, 2 * word + 1), np.tile(tag, 2)
    cases = Tally.of(ids, (2 * len(counts), len(corpus.tags)), shares)
    cases = cases.where(cases.counts > 0)
    kinds, sizes = np.unique(cases.ids[0], return_counts=True)
    targets = SparseMatrix(offsets_of(sizes), cases.ids[1].astype(np.int32), cases.counts)
    words = [corpus.words[each] for each in kinds // 2]
    return _Examples(words, kinds % 2 == 1, indices[kinds // 2], targets, is_hinted=True)


def _lexicon_examples(
    corpus: CorpusCounts,
    hints: Hints,
    lexicon: list[str],
    settings: Settings,
    rng: np.random.Generator,
) -> _Examples:
    """Words that only the lexicon has. The more tags one may have, the less it weighs."""
    forms = set(lexicon)
    new = sorted(forms.difference(corpus.words))
    words = [new[place] for place in rng.permutation(len(new))[: settings.lexicon_examples]]
    opens = np.array([word.istitle() and word.lower() in forms for word in words], np.bool_)
    sets = hints.sets[hints.look_up(words)[:, 0, LISTED]]
    sizes = sets.sum(axis=1)
    tags = sets.nonzero()[1].astype(np.int32)
    shares = (settings.lexicon_weight / sizes**2).repeat(sizes)
    targets = SparseMatrix(offsets_of(sizes), tags, shares)
    own = np.full(len(words), -1)
    return _Examples(words, opens, own, targets, is_hinted=False, is_lexicon=True)


def _together(groups: list[_Examples], hints: Hints) -> tuple[Spelled, SparseMatrix]:
    words = [word for group in groups for word in group.words]
    opens = np.concatenate([g.opens for g in groups])
    own = np.concatenate([g.own for g in groups])
    spelled = spell(words, opens, own, hints)
    start = 0
    for group in groups:
        mine = slice(start, start + len(group.words))
        start = mine.stop
        if group.is_lexicon:  # a feature of their own takes up how they differ from running text
            spelled.hints[mine, :, LISTED] = _FROM_LEXICON
        elif not group.is_hinted:
            spelled.hints[mine] = NO_HINT
    sizes = np.concatenate([np.diff(group.targets.offsets) for group in groups])
    tags = np.concatenate([group.targets.columns for group in groups])
    shares = np.concatenate([group.targets.values for group in groups])
    return spelled, SparseMatrix(offsets_of(sizes), tags, shares)


def _parts(tags: list[str]) -> tuple[SparseMatrix, int]:
    """The parts of tags such as "NOUN|Case=Dat|Number=Sing", and the number of units."""
    units: dict[str, int] = {}
    split = [_BETWEEN_PARTS.split(tag, MOST_PARTS - 1) for tag in tags]
    split = [parts if len(parts) > 1 else [] for parts in split]
    rows = [[units.setdefault(part, len(tags) + len(units)) for part in row] for row in split]
    columns = np.array([unit for row in rows for unit in row], np.int32)
    matrix = SparseMatrix(offsets_of(map(len, rows)), columns, np.ones(len(columns)))
    return matrix, len(tags) + len(units)


def _links(
    examples: SparseMatrix,
    targets: SparseMatrix,
    parts: SparseMatrix,
    units: int,
    settings: Settings,
) -> SparseMatrix:
    """Weights of 0 from each feature to the units it was seen with, or to all if it is common."""
    sightings = np.bincount(examples.columns)
    is_common = sightings * settings.links_per_sighting >= units
    example = np.arange(len(examples.offsets) - 1).repeat(np.diff(examples.offsets))
    scarce = ~is_common[examples.columns]
    feature, tag = _expand(examples.columns[scarce], example[scarce], targets)
    feature, tag = Tally.of((feature, tag), (len(sightings), units)).ids
    with_part, part = _expand(feature, tag, parts)
    ids = np.append(feature, with_part), np.append(tag, part)
    feature, unit = Tally.of(ids, (len(sightings), units)).ids

    sizes = np.where(is_common, units, np.bincount(feature, minlength=len(sightings)))
    columns = np.empty(sizes.sum(), np.int32)
    in_full_row = is_common.repeat(sizes)
    columns[in_full_row] = np.tile(np.arange(units, dtype=np.int32), is_common.sum())
    columns[~in_full_row] = unit
    return SparseMatrix(offsets_of(sizes), columns, np.zeros(len(columns)))


def _expand(labels: Array, rows: Array, matrix: SparseMatrix) -> tuple[Array, Array]:
    """Pair each label with every column in its row of `matrix`."""
    sizes = np.diff(matrix.offsets)[rows]
    indices = positions_within(matrix.offsets[rows], sizes)
    return labels.repeat(sizes), matrix.columns[indices]
