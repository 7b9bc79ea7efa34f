"""Checking the arguments of the algorithms, and making a graph of those that are arrays."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats, Ints, log
from trellium.data.batch import unmasked
from trellium.errors import (
    MAX_PATHS,
    MAX_STATES,
    MAX_TABLE_CELLS,
    TrelliumError,
    check_count,
    check_limit,
)
from trellium.inference.graph import Graph, Logs
from trellium.inference.topology import MAX_ARCS, SILENT, Topology

Matrix = Any
"""An array, or a sparse matrix of SciPy's, which is never imported here."""
Emits = Iterable[int | None] | None

_MODERATE = 1e10  # kernels take weights within this factor of 1 as they are
_MOST_WITH_SILENCE = 1e50


class Scaled(NamedTuple):
    """A graph whose weights are near to 1, and the logarithms of what they were divided by."""

    graph: Graph
    log_start: float
    log_steps: Floats  # one number, or one for each position
    log_end: float


def checked_scores(log_emissions: ArrayLike) -> Floats:
    scores = _numbers(log_emissions, "log_emissions")
    if scores.ndim != 2 or not scores.shape[1]:
        raise TrelliumError(f"log_emissions must have the shape T x K, not {scores.shape}")
    return scores


def checked_graph(
    start: ArrayLike, transitions: Matrix, end: ArrayLike | None, emits: Emits, scores: Floats
) -> Scaled:
    """The graph that reads these T x C `scores`."""
    length, columns = scores.shape
    reads = None if emits is None else checked_emits(emits, columns)
    states = columns if reads is None else len(reads)
    first = _weights(start, "start", (states,))
    topology = None
    if is_sparse(transitions):
        _check_shape(transitions.shape, "transitions", (states, states))
        matrix = by_target(transitions)
        steps = _weights(matrix.data, "transitions", matrix.data.shape)
        topology = Topology(matrix.indptr, matrix.indices, reads, columns)
    else:
        check_limit(states, MAX_STATES, "states in a dense matrix")
        steps = _weights(transitions, "transitions", (states, states), (length, states, states))
        if reads is not None:
            topology = Topology.of_matrix(np.asarray(steps.any(axis=0)), reads, columns)
            steps = steps[:, topology.sources, topology.targets]
    last = None if end is None else _weights(end, "end", (states,))
    if topology is not None and topology.has_silent:
        # Paths differ in their number of arcs, so no factor can be taken out of the weights.
        graph = Graph(first, steps, last, len(steps) > 1, topology)
        _check_silent_paths(graph, topology)
        return Scaled(graph, 0.0, np.zeros(1), 0.0)
    return _scaled(first, steps, last, topology)


def as_given(counts: Floats | None, graph: Graph, transitions: Matrix) -> Matrix:
    """The counts of a graph's transitions, in the form that their weights were given in."""
    if is_sparse(transitions):
        matrix = by_target(transitions)
        matrix.data = np.zeros(graph.arc_count) if counts is None else counts[0]
        return matrix.asformat(transitions.format)
    shape = np.shape(transitions)
    if counts is None:
        return np.zeros(shape)
    if graph.topology is None:
        return np.array(counts.reshape(shape), order="C")
    matrices = np.zeros(shape)
    matrices[..., graph.topology.sources, graph.topology.targets] = counts.reshape(*shape[:-2], -1)
    return matrices


def is_sparse(transitions: Matrix) -> bool:
    return hasattr(transitions, "tocsc")


def by_target(sparse: Matrix) -> Matrix:
    """A copy in compressed columns, with one entry for each arc."""
    check_limit(sparse.nnz, MAX_ARCS, "arcs")
    if sparse.dtype.kind not in "biuf":
        raise TrelliumError(f"transitions must be real numbers, not {sparse.dtype}")
    matrix = sparse.astype(np.float64).tocsc()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def checked_emits(
    emits: Iterable[int | None], columns: int, meaning: str = "column of log_emissions"
) -> Ints:
    """Each state's column, with SILENT in place of None."""
    wanted = f"emits must give each state's {meaning}, from 0 to {columns - 1}"
    if isinstance(emits, np.ndarray) and emits.ndim == 1 and emits.dtype.kind in "iu":
        entries = emits
        silent = np.zeros(len(emits), np.bool_)
    else:
        if not np.iterable(emits):
            raise TrelliumError(f"{wanted}, or None, so it cannot be {emits!r}")
        listed = list(emits)
        for kind in set(map(type, listed)) - {type(None)}:
            if kind is bool or not issubclass(kind, Integral):
                raise TrelliumError(f"{wanted}, or None, but it has a {kind.__name__}")
        silent = np.array([column is None for column in listed], np.bool_)
        entries = np.array([column or 0 for column in listed])
    if not len(entries):
        raise TrelliumError(f"{wanted}, or None, but it is empty")
    wrong = np.flatnonzero((entries < 0) | (entries >= columns))
    if len(wrong):
        raise TrelliumError(f"{wanted}, or None, but state {wrong[0]} has {entries[wrong[0]]}")
    return np.where(silent, SILENT, entries.astype(np.int64))


def check_paths_to_rank(count: int) -> None:
    check_count(count, "the number of paths")
    check_limit(count, MAX_PATHS, "paths")


def check_paths_to_draw(count: int, positions: int) -> None:
    check_count(count, "the number of paths")
    check_limit(count * positions, MAX_TABLE_CELLS, "states to draw")


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:  # a masked cell becomes NaN, which is refused later
        return np.asarray(
            unmasked(values) if isinstance(values, np.ndarray) else values, np.float64
        )
    except (TypeError, ValueError):
        raise TrelliumError(f"{name} must be a rectangular array of numbers") from None


def _check_shape(shape: tuple[int, ...], name: str, *shapes: tuple[int, ...]) -> None:
    if shape not in shapes:
        wanted = " or ".join(" x ".join(map(str, each)) for each in shapes)
        raise TrelliumError(f"{name} must have the shape {wanted}, not {shape}")


def _weights(values: ArrayLike, name: str, *shapes: tuple[int, ...]) -> Floats:
    """Checked weights, with a first axis added if they have the first of the `shapes`."""
    weights = _numbers(values, name)
    _check_shape(weights.shape, name, *shapes)
    if not 0 <= weights.min(initial=0) <= weights.max(initial=0) < np.inf:
        raise TrelliumError(f"{name} must be finite weights from 0 up, not their logarithms")
    return weights[None] if weights.shape == shapes[0] else weights


def _is_moderate(weights: Floats | None) -> bool:
    return weights is None or bool(1 / _MODERATE < weights.max(initial=0) < _MODERATE)


def _scales(weights: Floats) -> Floats:
    """What to divide each row or matrix of weights by, with as many axes as they have."""
    if _is_moderate(weights):
        return np.ones((1,) * weights.ndim)
    largest = weights.max(axis=tuple(range(1, weights.ndim)), keepdims=True, initial=0)
    return np.where(largest > 0, largest, 1.0)


def _scaled(start: Floats, steps: Floats, end: Floats | None, topology: Topology | None) -> Scaled:
    time_varying = len(steps) > 1
    if all(map(_is_moderate, (start, steps, end))):
        return Scaled(Graph(start, steps, end, time_varying, topology), 0.0, np.zeros(1), 0.0)
    parts = start, steps, np.ones(start.shape) if end is None else end
    scales = [_scales(weights) for weights in parts]
    pairs = list(zip(parts, scales, strict=True))
    logs = Logs(*(log(weights) - np.log(scale) for weights, scale in pairs))
    start, steps, last = (weights / scale for weights, scale in pairs)
    graph = Graph(start, steps, None if end is None else last, time_varying, topology, logs)
    log_start, log_steps, log_end = (np.log(scale.ravel()) for scale in scales)
    return Scaled(graph, log_start.item(), log_steps, log_end.item())


def _check_silent_paths(graph: Graph, topology: Topology) -> None:
    """Refuse weights that could overflow between one observation and the next."""
    largest = max(each.max(initial=0) for each in (graph.start, graph.transitions, graph.end))
    arcs, sources, targets = topology.silent_arcs()
    weights = graph.transitions[0, arcs]
    if np.bincount(sources, weights).max(initial=0) > 1 + 1e-9:  # which probabilities never are
        ranks = topology.arcs.order.argsort()
        in_order = ranks[targets].argsort()
        gains = [1.0] * topology.states  # the summed weight of the silent paths into each state
        listed = (each[in_order].tolist() for each in (sources, targets, weights))
        for source, target, weight in zip(*listed, strict=True):
            gains[target] += gains[source] * weight
        largest = max(largest, *gains)
    if largest > _MOST_WITH_SILENCE:
        raise TrelliumError(
            "where states are silent, no weight may be above "
            f"{_MOST_WITH_SILENCE:.0e}, nor may the silent paths into a state weigh more together"
        )
