"""Logistic regression on hashed features of text, for the decisions between yes and no.

A case has named attributes, each a whole number. A template names up to three of them, and its
feature is their values taken together.
"""

import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints, owners_of, slices
from trellium.kernels.tagging.loglinear import descend_binary
from trellium.tagging.checked_record import CheckedRecord, compact, differences

# Weights are stored under hashes of the templates' names and values. Features share the slots of
# one table, so even one more template would change a saved model's answers. Any change to a list
# of templates, a hash, or what an attribute means needs a new version and a migration.
TEMPLATES_VERSION = 1

Attributes = Mapping[str, Array]

_WIDTH = 3
_GRID = 32  # a weight is a whole number of 32nds
_SLOTS_FOR_A_WEIGHT = 32
_MOST_BITS = 26
_CASES_AT_A_TIME = 1024
_ODD = 0xD6E8FEB86659FD93


class Templates:
    """The templates of a classifier, from a text such as "word, word tag", parted by commas."""

    def __init__(self, text: str) -> None:
        self._text = text

    def plus(self, text: str) -> "Templates":
        return Templates(f"{self._text}, {text}")

    @cached_property
    def _layout(self) -> tuple[list[str], Array, Array]:
        """The attributes; each template's rows among them, or the last; and their multipliers."""
        templates = [template.split() for template in self._text.split(",")]
        names = sorted({name for template in templates for name in template})
        padded = [(template + [""] * _WIDTH)[:_WIDTH] for template in templates]
        rows = [[names.index(name) if name else -1 for name in template] for template in padded]
        salts = [[f"{place} {template}" for place in range(_WIDTH)] for template in padded]
        factors = np.array(
            [[zlib.crc32(salt.encode()) for salt in row] for row in salts], np.uint64
        )
        return names, np.array(rows).T, _scrambled(factors.T[:, :, None]) | np.uint64(1)

    def table(self, attributes: Attributes) -> Array:
        """Attributes x cases, hashed, with a last row that is the same for all."""
        names = self._layout[0]
        table = np.zeros((len(names) + 1, len(attributes[names[0]])), np.uint64)
        for row, name in enumerate(names):
            table[row] = attributes[name]
        return _scrambled(table)

    def features(self, table: Array, templates: slice = slice(None)) -> Array:
        """Templates x cases: the hash of each feature."""
        _, rows, factors = self._layout
        hashes: Array = table.take(rows[0, templates], axis=0) * factors[0, templates]
        for place in range(1, _WIDTH):
            hashes += table.take(rows[place, templates], axis=0) * factors[place, templates]
        return hashes

    def numbered(self, table: Array) -> tuple[Array, Ints]:
        """The distinct features, and cases x templates: the place of each among those."""
        hashes: list[Array] = []
        indices = np.empty((self._layout[1].shape[1], table.shape[1]), np.int32)
        for template in range(len(indices)):  # one at a time is quicker, and needs less memory
            features = self.features(table, slice(template, template + 1))[0]
            distinct, which = np.unique(features, return_inverse=True)
            indices[template] = which + sum(map(len, hashes))
            hashes.append(distinct)
        return np.concatenate(hashes), indices.T.copy()


def _scrambled(values: Array) -> Array:
    """Mix the bits of each value, in place."""
    values += np.uint64(1)
    values *= np.uint64(_ODD)
    values ^= values >> np.uint64(32)
    return values


class Schedule(NamedTuple):
    """AdaGrad's constants, and the weight below which a feature is dropped."""

    passes: int = 5
    rate: float = 0.1
    damping: float = 0.1
    least_weight: float = 0.025


class Classifier(NamedTuple):
    templates: Templates
    weights: Array  # a feature's is at the top bits of its hash; nearly all are 0

    @staticmethod
    def train(
        templates: Templates, attributes: Attributes, labels: Bools, schedule: Schedule
    ) -> "Classifier":
        hashes, examples = templates.numbered(templates.table(attributes))
        values = np.zeros(len(hashes))
        squares = np.full(len(hashes), schedule.damping)
        run = descend_binary.sized(2 * schedule.passes * examples.size)
        rng = np.random.default_rng(0)
        for _ in range(schedule.passes):
            run(values, squares, examples, labels, rng.permutation(len(labels)), schedule.rate)

        kept = abs(values) >= schedule.least_weight
        bits = min(int(_SLOTS_FOR_A_WEIGHT * (kept.sum() + 1)).bit_length(), _MOST_BITS)
        table = np.zeros(1 << bits, np.int8)
        order = np.flatnonzero(kept)[abs(values[kept]).argsort(kind="stable")]  # the largest stays
        slots = hashes[order] >> np.uint64(64 - bits)
        table[slots] = (_GRID * values[order]).round().clip(-127, 127)
        return Classifier(templates, table)

    def log_odds(self, attributes: Attributes) -> Floats:
        table = self.templates.table(attributes)
        shift = np.uint64(65 - len(self.weights).bit_length())
        sums = np.empty(table.shape[1])
        for some in slices(0, len(sums), _CASES_AT_A_TIME):  # which keeps the work in the cache
            slots = (self.templates.features(table[:, some]) >> shift).view(np.int64)
            sums[some] = self.weights.take(slots).sum(axis=0, dtype=np.int16)
        return sums / _GRID

    def to_arrays(self, name: str) -> dict[str, Array]:
        return weights_to_arrays(self.weights, name)

    @staticmethod
    def from_arrays(saved: CheckedRecord, name: str, templates: Templates) -> "Classifier":
        return Classifier(templates, weights_from_arrays(saved, name))


def weights_to_arrays(weights: Array, name: str) -> dict[str, Array]:
    """For a table of bytes that are nearly all 0, and whose size is a power of two."""
    slots = np.flatnonzero(weights)
    return {
        f"{name}.size": np.array([len(weights).bit_length() - 1]),
        f"{name}.slots": compact(differences(slots)),
        f"{name}.weights": weights[slots].view(np.uint8),
    }


def weights_from_arrays(saved: CheckedRecord, name: str) -> Array:
    table = np.zeros(1 << max(saved.ints(f"{name}.size", 1, _MOST_BITS + 1)[0], 1), np.uint8)
    slots = saved.rising(f"{name}.slots", len(table))
    table[slots] = saved.ints(f"{name}.weights", len(slots), 256, np.uint8)
    return table.view(np.int8)


class Neighbours:
    """Finds the words around some `positions` of a text, each within its own sentence."""

    def __init__(self, offsets: Ints, positions: Ints) -> None:
        sentences = owners_of(positions, offsets)
        self._starts = offsets[sentences]
        self._stops = offsets[sentences + 1]

    def are_inside(self, places: Ints) -> Bools:
        return np.asarray((places >= self._starts) & (places < self._stops))

    def of(self, values: Array, places: Ints) -> Array:
        """The value at one place for each position, or 0 if that is outside its sentence."""
        return np.asarray(values.take(places, mode="clip") * self.are_inside(places))


def joined_attributes(parts: Sequence[Attributes]) -> dict[str, Array]:
    """The attributes of all these groups of cases together."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def best_of_each(owners: Array, scores: Floats) -> Array:
    """The place of each owner's highest score, in the owners' order. The first wins a tie."""
    order = np.lexsort((-scores, owners))
    best: Array = order[np.diff(owners[order], prepend=-1) != 0]
    return best
