"""Training the spelling model on rare words, which are the most like unseen ones."""

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.batch import offsets_of
from trellium.formats.scanning import places_within
from trellium.kernels.tagging.hashing import index_keys, word_keys
from trellium.kernels.tagging.loglinear import LogLinear, Rows, descend
from trellium.kernels.tagging.relatives import Dictionary
from trellium.tagging.corpus_counts import CorpusCounts
from trellium.tagging.tally import Tally
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.spelling import (
    CAPITALISED,
    MOST_PARTS,
    SpellingModel,
    as_strings,
    features_of,
    spell,
    word_classes,
)
from trellium.tagging.words import folded

_WEIGHT_GRID = 256  # weights are rounded to 1/256, which makes a model file much smaller
_STEPS_AT_A_TIME = 4096


def train_spelling(corpus: CorpusCounts, listed: Bools, settings: Settings) -> SpellingModel:
    """`listed` says which words of the corpus the model may hold."""
    rng = np.random.default_rng(0)
    dictionary = _dictionary(corpus, listed)
    words, opens, targets = _examples(corpus, settings, rng)
    spelled = spell([corpus.words[word] for word in words], opens, places_in(listed)[words])
    features = features_of(spelled, dictionary)
    keys, columns = np.unique(features.keys[: features.offsets[-1]], return_inverse=True)
    examples = Rows(features.offsets, columns.astype(np.int32), features.values)

    parts, units = _parts(corpus.tags)
    model = LogLinear(_links(examples, targets, parts, units, settings), parts, units)
    squares = np.full(len(model.weights.values), settings.damping)
    order = np.concatenate([rng.permutation(len(words)) for _ in range(settings.passes)])
    run = descend.sized(2 * settings.passes * len(columns) * units)
    for start in range(0, len(order), _STEPS_AT_A_TIME):
        steps = order[start : start + _STEPS_AT_A_TIME]
        run(model, squares, examples, targets, steps, settings.rate)

    weights, used = _thinned(model.weights, units, settings.least_weight)
    return SpellingModel(dictionary, index_keys(keys[used]), model._replace(weights=weights))


def _thinned(weights: Rows, units: int, least: float) -> tuple[Rows, Bools]:
    """Drop weights below `least`, and the rows that they empty. Also say which rows are left."""
    kept, sizes = abs(weights.values) >= least, np.diff(weights.offsets)
    rounded = np.round(weights.values * kept * _WEIGHT_GRID) / _WEIGHT_GRID
    left = np.diff(np.flatnonzero(kept).searchsorted(weights.offsets))
    stays_full = (sizes == units) & (3 * left > units)  # which is quicker to add, zeros and all
    kept |= stays_full.repeat(sizes)
    offsets = offsets_of(np.where(stays_full, units, left)[left > 0])
    return Rows(offsets, weights.columns[kept], rounded[kept].astype(np.float32)), left > 0


def places_in(listed: Bools) -> Ints:
    """Each word's place among the listed ones, or -1."""
    return np.where(listed, listed.cumsum() - 1, -1)


def _dictionary(corpus: CorpusCounts, listed: Bools) -> Dictionary:
    pairs, counts = corpus.pairs, corpus.pairs.totals()
    order, rank = pairs.ranked()
    top = order[rank < 2]
    (word, tag), rank = pairs.where(top).ids, rank[rank < 2]
    tags, shares = np.zeros((len(counts), 2), np.int32), np.zeros((len(counts), 2))
    tags[word, rank], shares[word, rank] = tag, pairs.counts[top] / counts[word]

    words = [corpus.words[word] for word in np.flatnonzero(listed)]
    strings, keys = as_strings(folded(words)), np.empty(len(words), np.int64)
    word_keys.sized(len(strings.letters))(strings, keys)
    by_count = np.argsort(-counts[listed], kind="stable")
    keys, first = np.unique(keys[by_count], return_index=True)
    capital = (word_classes(words) == CAPITALISED).astype(np.int32)
    tags, shares = tags[listed], shares[listed]
    return Dictionary(strings, capital, tags, shares, index_keys(keys), tags[by_count[first], 0])


def _examples(
    corpus: CorpusCounts, settings: Settings, rng: np.random.Generator
) -> tuple[Ints, Bools, Rows]:
    """Each rare word, first in a sentence or not, and its tags there. A word weighs 1 in all."""
    (word, tag), counts = corpus.pairs.ids, corpus.pairs.totals()
    rare = np.flatnonzero(counts <= max(settings.rare, counts.min()))
    chosen = np.isin(word, rng.permutation(rare)[: settings.most_examples])
    shares = np.append(corpus.pairs.counts - corpus.openings, corpus.openings)
    shares *= np.tile(chosen / counts[word], 2)
    ids = np.append(2 * word, 2 * word + 1), np.tile(tag, 2)
    cases = Tally.of(ids, (2 * len(counts), len(corpus.tags)), shares)
    cases = cases.where(cases.counts > 0)
    kinds, sizes = np.unique(cases.ids[0], return_counts=True)
    targets = Rows(offsets_of(sizes), cases.ids[1].astype(np.int32), cases.counts)
    return kinds // 2, kinds % 2 == 1, targets


def _parts(tags: list[str]) -> tuple[Rows, int]:
    """The parts of tags such as "NOUN|Case=Dat|Number=Sing", and the number of units."""
    units: dict[str, int] = {}
    split = [tag.split("|", MOST_PARTS - 1) if "|" in tag else [] for tag in tags]
    rows = [[units.setdefault(part, len(tags) + len(units)) for part in row] for row in split]
    columns = np.array([unit for row in rows for unit in row], np.int32)
    return Rows(offsets_of(map(len, rows)), columns, np.ones(len(columns))), len(tags) + len(units)


def _links(examples: Rows, targets: Rows, parts: Rows, units: int, settings: Settings) -> Rows:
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
    return Rows(offsets_of(sizes), columns, np.zeros(len(columns)))


def _expand(labels: Array, rows: Array, matrix: Rows) -> tuple[Array, Array]:
    """Pair each label with every column in its row of `matrix`."""
    sizes = np.diff(matrix.offsets)[rows]
    places = places_within(matrix.offsets[rows], sizes)
    return labels.repeat(sizes), matrix.columns[places]
