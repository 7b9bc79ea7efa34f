"""A trigram model's transitions and emissions in a model file."""

from collections.abc import Mapping

import numpy as np

from trellium.arrays import Array
from trellium.kernels.tagging.features import Dictionary
from trellium.kernels.tagging.loglinear import LogLinear, SparseMatrix
from trellium.kernels.tagging.lookup import KEY_BITS, KeyIndex, Strings, index_keys
from trellium.kernels.tagging.search import Choices, Transitions, as_candidates
from trellium.tagging.checked_record import CheckedRecord, compact, differences, narrowest, require
from trellium.tagging.trigram.emissions import WordModel
from trellium.tagging.trigram.spelling import CLASSES, MOST_PARTS, Hints, SpellingModel
from trellium.tagging.trigram.stored_tries import trie_from_arrays, trie_to_arrays

_TRIES = ("tags", "mixed", "states", "gap", "before", "after")
_CODE_POINTS = 0x110000
_MOST_LETTERS = 1000


def tables_to_arrays(
    transitions: Transitions, emissions: WordModel
) -> tuple[Mapping[str, object], dict[str, Array]]:
    dictionary, index, (weights, parts, units), hints = emissions.spelling
    candidates = emissions.lexicon.candidates
    floats: dict[str, Array] = {  # emissions were rounded in training, so nothing is lost
        "tag_prior": transitions.tag_prior,
        "state_share": transitions.state_share,
        "unseen_scales": emissions.unseen_scales,
        "lexicon.emission": candidates["emission"].astype(np.float32),
        "lexicon.odds": candidates["odds"],
        "dictionary.shares": dictionary.shares.ravel(),
        "weights.values": weights.values,
    }
    ints = {
        "lexicon.sizes": np.diff(emissions.lexicon.offsets),
        **{f"lexicon.{name}": candidates[name] for name in ("tag", "state", "context")},
        "dictionary.letters": dictionary.folded.letters,
        "dictionary.sizes": np.diff(dictionary.folded.offsets),
        "dictionary.capital": dictionary.capital,
        "dictionary.tags": dictionary.tags,
        "dictionary.steps": differences(dictionary.forms.keys),
        "dictionary.form_tags": dictionary.form_tags,
        "weights.steps": differences(index.keys),
        "weights.sizes": np.diff(weights.offsets),
        "weights.columns": weights.columns,
        "parts.sizes": np.diff(parts.offsets),
        "parts.columns": parts.columns,
    }
    header = {"units": units, "most": emissions.most, "beam": emissions.beam}
    floats = {name: narrowest(values) for name, values in floats.items()}
    ints = {name: compact(values) for name, values in ints.items()}
    arrays = floats | hints.to_arrays() | ints
    for name in _TRIES:
        arrays |= trie_to_arrays(getattr(transitions, name), name)
    return header, arrays


def tables_from_arrays(
    saved: CheckedRecord, words: int, tags: int
) -> tuple[Transitions, WordModel]:
    """The tables of a model that has so many `words` and `tags`."""
    transitions = _transitions(saved, tags + 1)
    emissions = WordModel(
        _lexicon(saved, words, transitions),
        _spelling(saved, words, tags),
        saved.floats("unseen_scales", len(transitions.state_share)),
        saved.number("most", int, 1, tags),
        saved.number("beam", float, 0, 1),
    )
    return transitions, emissions


def round_to_half(transitions: Transitions, lexicon: Choices, dictionary: Dictionary) -> None:
    """In place. Emissions are too small for half precision, and only lose their last bits."""
    tries = [getattr(transitions, name) for name in _TRIES]
    candidates = lexicon.candidates
    limits = np.finfo(np.float16)
    for values in (candidates["odds"], *(trie[name] for trie in tries for name in ("own", "rest"))):
        in_range = values.clip(limits.smallest_subnormal, limits.max)
        values[:] = np.where(values > 0, in_range, 0).astype(np.float16)
    dictionary.shares[:] = dictionary.shares.astype(np.float16)
    fractions, exponents = np.frexp(candidates["emission"])
    candidates["emission"] = np.ldexp((fractions * 256).round() / 256, exponents)


def _transitions(saved: CheckedRecord, tags: int) -> Transitions:
    shares = saved.floats("state_share", None)
    states = len(shares)
    require(states > CLASSES * (tags - 1), "state_share")
    beside = 0, max(tags, states)
    shapes = (tags, tags), (tags, states), (states, states), (states, tags), beside, beside
    tries = (
        trie_from_arrays(saved, name, *shape) for name, shape in zip(_TRIES, shapes, strict=True)
    )
    return Transitions(saved.floats("tag_prior", tags), shares, *tries)


def _lexicon(saved: CheckedRecord, words: int, transitions: Transitions) -> Choices:
    emissions = saved.floats("lexicon.emission", None)
    size = len(emissions)
    tags = len(transitions.tag_prior) - 1
    contexts = min(len(transitions.before), len(transitions.after))
    candidates = as_candidates(
        saved.ints("lexicon.tag", size, tags + 1),
        saved.ints("lexicon.state", size, len(transitions.state_share)),
        saved.ints("lexicon.context", size, contexts),
        saved.floats("lexicon.odds", size, least=0),
        emissions,
    )
    offsets = saved.offsets("lexicon.sizes", words + 1, size, 1, tags)
    # The boundary has one candidate, and is the only one to have the boundary's tag.
    require(offsets[-2] == size - 1 and (candidates["tag"][:-1] < tags).all(), "lexicon")
    return Choices(offsets, candidates)


def _spelling(saved: CheckedRecord, words: int, tags: int) -> SpellingModel:
    letters = saved.ints("dictionary.letters", None, _CODE_POINTS)
    word_index = _index(saved, "dictionary")
    feature_index = _index(saved, "weights")
    dictionary = Dictionary(
        Strings(letters, saved.offsets("dictionary.sizes", words, len(letters), 1, _MOST_LETTERS)),
        saved.ints("dictionary.capital", words, 2),
        saved.ints("dictionary.tags", 2 * words, tags).reshape(words, 2),
        saved.floats("dictionary.shares", 2 * words, least=0).reshape(words, 2),
        word_index,
        saved.ints("dictionary.form_tags", len(word_index.keys), tags),
    )
    units = saved.number("units", int, tags, tags * (1 + MOST_PARTS))
    columns = saved.ints("weights.columns", None, units)
    offsets = saved.offsets("weights.sizes", len(feature_index.keys), len(columns), 0, units)
    values = saved.floats("weights.values", len(columns), least=-1e3)
    weights = SparseMatrix(offsets, columns, values.astype(np.float32))
    columns = saved.ints("parts.columns", None, units)
    offsets = saved.offsets("parts.sizes", tags, len(columns), 0, MOST_PARTS)
    parts = SparseMatrix(offsets, columns, np.ones(len(columns)))
    return SpellingModel(
        dictionary, feature_index, LogLinear(weights, parts, units), Hints.from_arrays(saved, tags)
    )


def _index(saved: CheckedRecord, name: str) -> KeyIndex:
    if f"{name}.steps" in saved:
        return index_keys(saved.rising(f"{name}.steps", 1 << KEY_BITS))
    # The first two formats have the keys themselves.
    keys = saved.ints(f"{name}.keys", None, 1 << KEY_BITS, np.int64)
    require((keys[1:] > keys[:-1]).all(), name)
    return index_keys(keys)
