"""The default tagger's parameters, as the numbers in a model file, and back."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.formats.scanning import places_within
from trellium.kernels.tagging.features import TEMPLATES_VERSION
from trellium.kernels.tagging.hashing import KEY_BITS, KeyIndex, Strings, index_keys
from trellium.kernels.tagging.lattice import Choices, Transitions, as_candidates
from trellium.kernels.tagging.loglinear import LogLinear, Rows
from trellium.kernels.tagging.relatives import Dictionary
from trellium.kernels.tagging.trie import FIRST_ROOT, NODE
from trellium.tagging.checked_record import CheckedRecord, compact, require
from trellium.tagging.trigram.hints import Hints
from trellium.tagging.trigram.spelling import CLASSES, MOST_PARTS, SpellingModel

_TRIES = ("tags", "mixed", "states", "gap", "before", "after")
_CODE_POINTS, _MOST_LETTERS = 0x110000, 1000


class Parameters(NamedTuple):
    transitions: Transitions
    lexicon: Choices
    spelling: SpellingModel
    unseen_scales: Floats  # for each state, P(an unseen word) / P(state)
    most: int  # candidates for an unseen word
    beam: float

    def entries(self, words: Ints) -> tuple[Ints, Array]:
        """These words' candidates in the lexicon, and for each the place of its word among them."""
        offsets, candidates = self.lexicon
        sizes = offsets[words + 1] - offsets[words]
        return np.arange(len(words)).repeat(sizes), candidates[places_within(offsets[words], sizes)]

    def counts(self, candidates: Array) -> Floats:
        """About how often training saw each candidate's word with its tag."""
        counts: Floats = candidates["emission"] / self.unseen_scales[candidates["state"]]
        return counts


def to_arrays(model: Parameters) -> tuple[dict[str, object], dict[str, Array]]:
    """What goes into the header, and the arrays."""
    dictionary, index, (weights, parts, units), hints = model.spelling
    candidates = model.lexicon.candidates
    floats: dict[str, Array] = {  # emissions were rounded in training, so nothing is lost
        "tag_prior": model.transitions.tag_prior,
        "state_share": model.transitions.state_share,
        "unseen_scales": model.unseen_scales,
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
    header: dict[str, object] = {"units": units, "most": model.most, "beam": model.beam}
    header["templates"] = TEMPLATES_VERSION
    floats = {name: _narrowest(values) for name, values in floats.items()}
    return header, floats | hints.to_arrays() | {
        name: compact(values) for name, values in ints.items()
    }


def _narrowest(values: Array) -> Array:
    with np.errstate(over="ignore"):
        halves = values.astype(np.float16)
    return halves if np.array_equal(halves, values) else values


def round_to_half(model: Parameters) -> None:
    """In place. Emissions are too small for half precision, and only lose their last bits."""
    tries = [getattr(model.transitions, name) for name in _TRIES]
    candidates, limits = model.lexicon.candidates, np.finfo(np.float16)
    for values in (candidates["odds"], *(trie[name] for trie in tries for name in ("own", "rest"))):
        values[:] = np.where(
            values > 0, values.clip(limits.smallest_subnormal, limits.max), 0
        ).astype(np.float16)
    fractions, exponents = np.frexp(candidates["emission"])
    candidates["emission"] = np.ldexp((fractions * 256).round() / 256, exponents)


def from_arrays(saved: CheckedRecord, tags: int, words: int) -> Parameters:
    saved.check_version("templates", TEMPLATES_VERSION)
    transitions = _transitions(saved, tags + 1)
    return Parameters(
        transitions,
        _lexicon(saved, words, transitions),
        _spelling(saved, words, tags),
        saved.floats("unseen_scales", len(transitions.state_share)),
        saved.number("most", int, 1, tags),
        saved.number("beam", float, 0, 1),
    )


def _transitions(saved: CheckedRecord, tags: int) -> Transitions:
    shares = saved.floats("state_share", None)
    states = len(shares)
    require(states > CLASSES * (tags - 1), "state_share")
    beside = 0, max(tags, states)
    shapes = (tags, tags), (tags, states), (states, states), (states, tags), beside, beside
    tries = (_trie(saved, name, *shape) for name, shape in zip(_TRIES, shapes, strict=True))
    return Transitions(saved.floats("tag_prior", tags), shares, *tries)


def _trie(saved: CheckedRecord, name: str, roots: int, width: int) -> Array:
    own = saved.floats(f"{name}.own", None, least=0)
    size = len(own)
    require(size >= FIRST_ROOT + roots, name)
    trie = np.empty(size, NODE)
    trie["own"], trie["rest"] = own, saved.floats(f"{name}.rest", size)
    trie["base"] = saved.ints(f"{name}.base", size, size - width + 1)
    trie["parent"] = saved.ints(f"{name}.parent", size, size + 1) - 1
    return trie


def _lexicon(saved: CheckedRecord, words: int, transitions: Transitions) -> Choices:
    emissions = saved.floats("lexicon.emission", None)
    size, tags = len(emissions), len(transitions.tag_prior) - 1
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
    word_index, feature_index = _index(saved, "dictionary.keys"), _index(saved, "weights.keys")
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
    weights = Rows(offsets, columns, values.astype(np.float32))
    columns = saved.ints("parts.columns", None, units)
    offsets = saved.offsets("parts.sizes", tags, len(columns), 0, MOST_PARTS)
    parts = Rows(offsets, columns, np.ones(len(columns)))
    return SpellingModel(
        dictionary, feature_index, LogLinear(weights, parts, units), Hints.from_arrays(saved, tags)
    )


def _index(saved: CheckedRecord, name: str) -> KeyIndex:
    keys = saved.ints(name, None, 1 << KEY_BITS, np.int64)
    require((keys[1:] > keys[:-1]).all(), name)
    return index_keys(keys)
