"""A graph's arcs, laid out for each kind of kernel. `kernels.hmm.layout` describes the results."""

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints, offsets_of
from trellium.kernels.hmm.layout import BLOCK, Arcs, Bands, Departures, Network, TileArcs

_FEWEST_IN_A_BAND = 4  # arcs
_SPAN_MARGIN = 8  # states; a span is read in whole tiles, so it overhangs at both ends


def _targets(bounds: Ints) -> Ints:
    return np.arange(len(bounds) - 1).repeat(np.diff(bounds))


def tile_arcs_of(used: Bools, height: int) -> TileArcs:
    """For the lanes: the cells of a matrix that are `used`, in tiles of `height` states."""
    states = len(used)
    tiles = -(-states // height)
    padded = np.zeros((2, tiles * height, states), np.bool_)
    padded[:, :states] = used.T, used
    by_tile = np.asarray(padded.reshape(2 * tiles, height, -1).any(axis=1))
    bounds = offsets_of(np.count_nonzero(by_tile, axis=1))
    sources = np.ascontiguousarray(by_tile.nonzero()[1])
    spans = np.array([used.argmax(axis=0), states - used[::-1].argmax(axis=0)], np.float64)
    if (spans[1] - spans[0]).mean() + _SPAN_MARGIN > states / 4:  # too little would be skipped
        spans = np.empty((2, 0))
    return TileArcs(np.array([bounds[: tiles + 1], bounds[tiles:]]), sources, spans)


def network_of(arcs: Arcs, log_start: Floats, logs: Floats, log_end: Floats) -> Network:
    """The network of a graph, in which the start and the end are two more states."""
    states = len(arcs.states)
    firsts = np.flatnonzero(log_start > -np.inf)
    lasts = np.flatnonzero(log_end > -np.inf)
    after = arcs.bounds[firsts + 1]
    sources: Array = np.append(np.insert(arcs.sources, after, states), lasts).astype(np.uint32)
    logs = np.append(np.insert(logs, after, log_start[firsts]), log_end[lasts])
    bounds = offsets_of(np.append(np.diff(arcs.bounds) + (log_start > -np.inf), [0, len(lasts)]))
    order = np.insert(arcs.order, [arcs.emitting, states], [states, states + 1])
    return Network(bounds, sources, logs, np.append(arcs.columns, [-1, -1]), order, arcs.emitting)


def departures_of(network: Network) -> Departures:
    """The same arcs in the order of their sources, for going forward from a state."""
    by_source = network.sources.argsort(kind="stable")
    bounds = offsets_of(np.bincount(network.sources, minlength=len(network.columns)))
    targets = _targets(network.bounds)[by_source]
    order = network.order.astype(np.int64)
    logs = network.logs[by_source]
    return Departures(bounds, targets, logs, network.columns, order, order.argsort())


def bands_of(arcs: Arcs, logs: Floats) -> Bands:
    """The arcs into emitting states: in bands where enough run side by side, or else listed."""
    states = len(arcs.states)
    sources = arcs.sources.astype(np.int64)
    targets = _targets(arcs.bounds)
    emitting = arcs.columns[targets] >= 0
    reach = np.empty((2, 2, 2, states), np.int64)
    for direction, (origins, ends) in enumerate([(sources, targets), (targets, sources)]):
        reach[direction, 0] = _reach(origins, ends, states)
        reach[direction, 1] = _reach(origins[~emitting], ends[~emitting], states)

    count = -(-states // BLOCK)
    blocks, lanes = np.divmod(targets, BLOCK)
    stride = states + BLOCK
    keys = (blocks * stride + sources - lanes + BLOCK)[emitting]  # the block, and the origin
    keys, which, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    is_full = sizes >= _FEWEST_IN_A_BAND
    owners, origins = np.divmod(keys[is_full], stride)
    banded = emitting.copy()
    banded[emitting] = is_full[which]
    weights = np.full((len(owners) + 1, BLOCK), -np.inf)
    weights[(is_full.cumsum() - 1)[which[is_full[which]]], lanes[banded]] = logs[banded]
    by_block: Array = offsets_of(np.bincount(owners, minlength=count)).astype(np.uint32)

    rest = emitting & ~banded
    bounds = offsets_of(np.bincount(targets[rest], minlength=count * BLOCK))
    listed: tuple[Array, Array, Array] = (
        arcs.sources[rest],
        targets[rest].astype(np.uint32),
        logs[rest],
    )
    columns: Array = np.zeros(count * BLOCK, np.uint32)
    columns[:states] = arcs.columns.clip(0)
    return Bands(by_block, origins - BLOCK, weights, bounds, *listed, columns, reach)


def _reach(origins: Ints, ends: Ints, states: int) -> tuple[Ints, Ints]:
    """For each k, the lowest end of an arc from k or above, and the highest + 1 from up to k."""
    lowest = np.arange(states)
    highest = np.arange(states)
    np.minimum.at(lowest, origins, ends)
    np.maximum.at(highest, origins, ends)
    return np.minimum.accumulate(lowest[::-1])[::-1], np.maximum.accumulate(highest) + 1
