"""P(tag | features) as a softmax of sparse weights: training, and the likeliest tags.

A weight links a feature to a unit. Units below the number of tags are the tags themselves. The
others are parts that tags share, such as "Case=Dat", so that rare tags learn from their like.
"""

import math
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.kernels.compiler import kernel, lean
from trellium.kernels.tagging.features import Features
from trellium.kernels.tagging.lookup import KeyIndex, find

_NEGLIGIBLE_SCORE = -16.0
_NEGLIGIBLE_ERROR = 1e-3


class SparseMatrix(NamedTuple):
    """A sparse matrix. Row i has the entries from `offsets[i]` to `offsets[i + 1]`."""

    offsets: Ints
    columns: Ints
    values: Array


class LogLinear(NamedTuple):
    weights: SparseMatrix  # features x units
    parts: SparseMatrix  # tags x units: the parts of each tag, with the value 1
    units: int


class Scratch(NamedTuple):
    """Room for one word's work. A kernel that makes no arrays of its own compiles sooner."""

    sums: Floats
    errors: Floats
    wrong: Ints  # the units whose error is worth a step
    probabilities: Floats


def scratch_for(model: LogLinear) -> Scratch:
    units = model.units
    tags = len(model.parts.offsets) - 1
    return Scratch(np.empty(units), np.empty(units), np.empty(units, np.int64), np.empty(tags))


@lean
def _add_row(matrix: SparseMatrix, row: int, factor: float, sums: Floats) -> None:
    start = max(matrix.offsets[row], 0)  # so no index can wrap
    stop = matrix.offsets[row + 1]
    if stop - start == len(sums):  # a full row has its columns in order, and takes vector sums
        for column in range(len(sums)):
            sums[column] += float(matrix.values[start + column]) * factor
    else:
        for at in range(start, stop):
            sums[np.uint32(matrix.columns[at])] += float(matrix.values[at]) * factor


@lean
def _softmax(parts: SparseMatrix, sums: Floats, probabilities: Floats) -> float:
    """Turn the sum for each unit into the probability of each tag, and return the highest."""
    highest = -np.inf
    for tag in range(len(probabilities)):
        score = sums[tag]
        for at in range(parts.offsets[tag], parts.offsets[tag + 1]):
            score += sums[parts.columns[at]]
        probabilities[tag] = score
        highest = max(highest, score)
    total = 0.0
    for tag in range(len(probabilities)):
        score = probabilities[tag] - highest
        probabilities[tag] = math.exp(score) if score > _NEGLIGIBLE_SCORE else 0.0
        total += probabilities[tag]
    for tag in range(len(probabilities)):
        probabilities[tag] /= total
    return 1.0 / total


@kernel
@lean
def descend(
    model: LogLinear,
    squares: Floats,
    examples: SparseMatrix,
    targets: SparseMatrix,
    order: Ints,
    rate: float,
    scratch: Scratch,
) -> None:
    """Take a step of AdaGrad (Duchi, Hazan and Singer 2011) for each example in `order`.

    `examples` has the features of each and `targets` its tags, whose sum is the example's weight.
    `squares` holds each weight's sum of squared gradients, which shortens its later steps.
    """
    weights = model.weights
    sums = scratch.sums
    errors = scratch.errors
    probabilities = scratch.probabilities
    wrong = scratch.wrong
    for example in order:
        for unit in range(model.units):
            sums[unit] = 0.0
            errors[unit] = 0.0
        for at in range(examples.offsets[example], examples.offsets[example + 1]):
            if examples.values[at] != 0:
                _add_row(weights, examples.columns[at], examples.values[at], sums)
        _softmax(model.parts, sums, probabilities)

        importance = 0.0
        for at in range(targets.offsets[example], targets.offsets[example + 1]):
            errors[targets.columns[at]] -= targets.values[at]
            importance += targets.values[at]
        for tag in range(len(probabilities)):
            errors[tag] += importance * probabilities[tag]
            _add_row(model.parts, tag, errors[tag], errors)

        count = 0
        for unit in range(model.units):
            wrong[count] = unit
            count += abs(errors[unit]) > _NEGLIGIBLE_ERROR

        for at in range(examples.offsets[example], examples.offsets[example + 1]):
            feature = examples.columns[at]
            value = examples.values[at]
            if value == 0:  # it was dropped out
                continue
            start = weights.offsets[feature]
            stop = weights.offsets[feature + 1]
            is_full = stop - start == model.units
            for place in range(count if is_full else stop - start):
                link = start + (wrong[place] if is_full else place)
                error = errors[weights.columns[link]]
                if abs(error) > _NEGLIGIBLE_ERROR:
                    squares[link] += (error * value) * (error * value)
                    weights.values[link] -= rate * error * value / math.sqrt(squares[link])


@kernel
@lean
def descend_binary(
    weights: Floats, squares: Floats, examples: Ints, labels: Bools, order: Ints, rate: float
) -> None:
    """Like `descend`, for yes or no. Each row of `examples` lists features whose value is 1."""
    for example in order:
        log_odds = 0.0
        for at in range(examples.shape[1]):
            log_odds += weights[examples[example, at]]
        error = 1.0 / (1.0 + math.exp(-log_odds)) - (1.0 if labels[example] else 0.0)
        if abs(error) > _NEGLIGIBLE_ERROR:
            for at in range(examples.shape[1]):
                feature = examples[example, at]
                squares[feature] += error * error
                weights[feature] -= rate * error / math.sqrt(squares[feature])


@kernel
@lean
def likeliest(
    model: LogLinear,
    index: KeyIndex,
    features: Features,
    tag_sets: Bools,
    allowed: Ints,
    most: int,
    cutoff: float,
    out: SparseMatrix,
    scratch: Scratch,
) -> None:
    """For each word, the `most` likeliest tags with at least `cutoff` times the best's chance.

    A word keeps to the row `allowed[word]` of `tag_sets`. `out` needs room for one entry more.
    The features' keys are overwritten.
    """
    sums = scratch.sums
    probabilities = scratch.probabilities
    rows = features.keys
    count = features.offsets[len(features.offsets) - 1]
    for at in range(count):  # in a loop of their own, the waits for memory overlap
        rows[at] = find(index, features.keys[at])
    filled = 0
    for word in range(len(features.offsets) - 1):
        for unit in range(model.units):
            sums[unit] = 0.0
        for at in range(features.offsets[word], features.offsets[word + 1]):
            if rows[at] >= 0:
                _add_row(model.weights, rows[at], features.values[at], sums)
        for tag in range(len(probabilities)):
            if not tag_sets[allowed[word], tag]:
                sums[tag] = -np.inf
        highest = _softmax(model.parts, sums, probabilities)

        first = filled
        for tag in range(len(probabilities)):  # an insertion sort of those above the cutoff
            chance = probabilities[tag]
            if chance > cutoff * highest or chance == highest:
                at = filled
                filled = min(filled + 1, first + most)
                while at > first and out.values[at - 1] < chance:
                    out.columns[at] = out.columns[at - 1]
                    out.values[at] = out.values[at - 1]
                    at -= 1
                out.columns[at] = tag
                out.values[at] = chance
        out.offsets[word + 1] = filled
