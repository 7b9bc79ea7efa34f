"""The default tagger as the numbers in a model file, and back."""

from typing import Any

import numpy as np

from trellium.arrays import Array
from trellium.kernels.tagging.hashing import KEY_BITS, KeyIndex, Strings, index_keys
from trellium.kernels.tagging.lattice import Choices, Transitions, as_candidates
from trellium.kernels.tagging.loglinear import LogLinear, Rows
from trellium.kernels.tagging.relatives import Dictionary
from trellium.kernels.tagging.trie import FIRST_ROOT, NODE
from trellium.tagging.stored import Stored, compact, require
from trellium.tagging.trigram.guesser import Guesser
from trellium.tagging.trigram.letters import CLASSES
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.trigram.spelling import MOST_PARTS, Speller
from trellium.tagging.words import WordIndex

_TRIES = ("tags", "mixed", "states", "gap", "before", "after")
_CODE_POINTS, _MOST_LETTERS = 0x110000, 1000


def to_arrays(model: TrigramModel) -> tuple[dict[str, Any], dict[str, Array]]:
    """What goes into the header, and the arrays."""
    dictionary, index, (weights, parts, units) = model.guesser.speller
    candidates, guesser = model.lexicon.candidates, model.guesser
    floats: dict[str, Array] = {  # emissions were rounded in training, so nothing is lost
        "tag_prior": model.transitions.tag_prior,
        "state_share": model.transitions.state_share,
        "unseen_scales": guesser.scales,
        "lexicon.emission": candidates["emission"].astype(np.float32),
        "lexicon.odds": candidates["odds"],
        "dictionary.shares": dictionary.shares.ravel(),
        "weights.values": weights.values,
    }
    ints = {
        "lexicon.sizes": np.diff(model.lexicon.offsets),
        **{f"lexicon.{name}": candidates[name] for name in ("tag", "state", "context")},
        "dictionary.letters": dictionary.folded.letters,
        "dictionary.sizes": np.diff(dictionary.folded.offsets),
        "dictionary.capital": dictionary.capital,
        "dictionary.tags": dictionary.tags,
        "dictionary.keys": dictionary.forms.keys,
        "dictionary.form_tags": dictionary.form_tags,
        "weights.keys": index.keys,
        "weights.sizes": np.diff(weights.offsets),
        "weights.columns": weights.columns,
        "parts.sizes": np.diff(parts.offsets),
        "parts.columns": parts.columns,
    }
    for name in _TRIES:
        trie = getattr(model.transitions, name)
        ints |= {f"{name}.base": trie["base"], f"{name}.parent": trie["parent"] + 1}
        floats |= {f"{name}.own": trie["own"], f"{name}.rest": trie["rest"]}
    header = {"units": units, "most": guesser.most, "beam": model.beam}
    return header, floats | {name: compact(values) for name, values in ints.items()}


def from_arrays(stored: Stored, tags: list[str], words: WordIndex) -> TrigramModel:
    transitions = _transitions(stored, len(tags) + 1)
    beam = stored.number("beam", float, 0, 1)
    guesser = Guesser(
        _speller(stored, len(words), len(tags)),
        stored.floats("unseen_scales", len(transitions.state_share)),
        stored.number("most", int, 1, len(tags)),
        beam,
    )
    lexicon = _lexicon(stored, len(words), transitions)
    return TrigramModel(tags, words, transitions, lexicon, guesser, beam)


def _transitions(stored: Stored, tags: int) -> Transitions:
    shares = stored.floats("state_share", None)
    states = len(shares)
    require(states > CLASSES * (tags - 1), "state_share")
    beside = 0, max(tags, states)
    shapes = (tags, tags), (tags, states), (states, states), (states, tags), beside, beside
    tries = (_trie(stored, name, *shape) for name, shape in zip(_TRIES, shapes, strict=True))
    return Transitions(stored.floats("tag_prior", tags), shares, *tries)


def _trie(stored: Stored, name: str, roots: int, width: int) -> Array:
    own = stored.floats(f"{name}.own", None, least=0)
    size = len(own)
    require(size >= FIRST_ROOT + roots, name)
    trie = np.empty(size, NODE)
    trie["own"], trie["rest"] = own, stored.floats(f"{name}.rest", size)
    trie["base"] = stored.ints(f"{name}.base", size, size - width + 1)
    trie["parent"] = stored.ints(f"{name}.parent", size, size + 1) - 1
    return trie


def _lexicon(stored: Stored, words: int, transitions: Transitions) -> Choices:
    emissions = stored.floats("lexicon.emission", None)
    size, tags = len(emissions), len(transitions.tag_prior) - 1
    contexts = min(len(transitions.before), len(transitions.after))
    candidates = as_candidates(
        stored.ints("lexicon.tag", size, tags + 1),
        stored.ints("lexicon.state", size, len(transitions.state_share)),
        stored.ints("lexicon.context", size, contexts),
        stored.floats("lexicon.odds", size, least=0),
        emissions,
    )
    offsets = stored.offsets("lexicon.sizes", words + 1, size, 1, tags)
    # The boundary has one candidate, and is the only one to have the boundary's tag.
    require(offsets[-2] == size - 1 and (candidates["tag"][:-1] < tags).all(), "lexicon")
    return Choices(offsets, candidates)


def _speller(stored: Stored, words: int, tags: int) -> Speller:
    letters = stored.ints("dictionary.letters", None, _CODE_POINTS)
    word_index, feature_index = _index(stored, "dictionary.keys"), _index(stored, "weights.keys")
    dictionary = Dictionary(
        Strings(letters, stored.offsets("dictionary.sizes", words, len(letters), 1, _MOST_LETTERS)),
        stored.ints("dictionary.capital", words, 2),
        stored.ints("dictionary.tags", 2 * words, tags).reshape(words, 2),
        stored.floats("dictionary.shares", 2 * words, least=0).reshape(words, 2),
        word_index,
        stored.ints("dictionary.form_tags", len(word_index.keys), tags),
    )
    units = stored.number("units", int, tags, tags * (1 + MOST_PARTS))
    columns = stored.ints("weights.columns", None, units)
    offsets = stored.offsets("weights.sizes", len(feature_index.keys), len(columns), 0, units)
    values = stored.floats("weights.values", len(columns), least=-1e3)
    weights = Rows(offsets, columns, values.astype(np.float32))
    columns = stored.ints("parts.columns", None, units)
    offsets = stored.offsets("parts.sizes", tags, len(columns), 0, MOST_PARTS)
    parts = Rows(offsets, columns, np.ones(len(columns)))
    return Speller(dictionary, feature_index, LogLinear(weights, parts, units))


def _index(stored: Stored, name: str) -> KeyIndex:
    keys = stored.ints(name, None, 1 << KEY_BITS, np.int64)
    require((keys[1:] > keys[:-1]).all(), name)
    return index_keys(keys)
