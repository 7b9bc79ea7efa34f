"""Viterbi by passing tokens (Young, Russell and Thornton 1989), in time by the states in the beam.

A token is the best way so far into one state. It is a node of a tree of paths, whose dead branches
are cleared away whenever it is full.
"""

import heapq
import math
from typing import NamedTuple

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import helper, kernel, no_refcount
from trellium.kernels.hmm.layout import Departures, Table

# In `Tokens.sizes`
LIVE = 0
NODES = 1


class Tokens(NamedTuple):
    """The tokens of the latest step, and the ways that they offer to the next."""

    sizes: Ints  # how many tokens are alive, and how many nodes there are
    nodes: Ints  # K; each token's
    scores: Floats  # K; each token's
    offers: Floats  # K; by state, the best score offered, or -inf
    givers: Ints  # K; by state, the node that offered it
    offered: Ints  # K; the emitting states that have an offer


@kernel
def advance(
    network: Departures, table: Table, beam: float, t: int, tokens: Tokens, tree: Ints
) -> int:
    """Take in the table's rows from `t`, or set out if that is -1. Returns where it stopped.

    It stops early for a larger `tree`, which has each node's state and parent.
    """
    states = len(network.columns)
    while t < len(table.rows):
        if len(tree) - tokens.sizes[NODES] < states:
            _clear(tokens, tree)
            if len(tree) - states < 2 * tokens.sizes[NODES]:
                return t
        if t < 0:
            tokens.sizes[LIVE] = 0
            _add(tokens, tree, states - 2, -1, 0.0)
            least = -math.inf
        else:
            least = _emit(network, table.values[table.rows[t], 0], beam, tokens, tree)
        _pass_silently(network, least, tokens, tree)
        t += 1
    return t


@no_refcount
def _add(tokens: Tokens, tree: Ints, state: int, parent: int, score: float) -> None:
    node = tokens.sizes[NODES]
    tree[node, 0] = state
    tree[node, 1] = parent
    tokens.nodes[tokens.sizes[LIVE]] = node
    tokens.scores[tokens.sizes[LIVE]] = score
    tokens.sizes[NODES] += 1
    tokens.sizes[LIVE] += 1


@no_refcount
def _emit(network: Departures, emissions: Floats, beam: float, tokens: Tokens, tree: Ints) -> float:
    """Replace the tokens by those in the next emitting states. Returns the least score kept."""
    count = 0
    for token in range(tokens.sizes[LIVE]):
        node = tokens.nodes[token]
        for arc in range(network.bounds[tree[node, 0]], network.bounds[tree[node, 0] + 1]):
            target = network.targets[arc]
            score = tokens.scores[token] + network.logs[arc]
            if network.columns[target] >= 0 and score > tokens.offers[target]:
                if tokens.offers[target] == -math.inf:
                    tokens.offered[count] = target
                    count += 1
                tokens.offers[target] = score
                tokens.givers[target] = node
    top = -math.inf
    for state in tokens.offered[:count]:
        tokens.offers[state] += emissions[network.columns[state]]
        top = max(top, tokens.offers[state])
    tokens.sizes[LIVE] = 0
    for state in tokens.offered[:count]:
        if tokens.offers[state] > -math.inf and tokens.offers[state] >= top - beam:
            _add(tokens, tree, state, tokens.givers[state], tokens.offers[state])
        tokens.offers[state] = -math.inf
    return top - beam


@helper
def _pass_silently(network: Departures, least: float, tokens: Tokens, tree: Ints) -> None:
    """Add the silent states in their order, so that each has had all its offers by its turn."""
    end = len(network.columns) - 1
    waiting = [network.ranks[end]]
    token = 0
    while True:
        while token < tokens.sizes[LIVE]:
            node = tokens.nodes[token]
            for arc in range(network.bounds[tree[node, 0]], network.bounds[tree[node, 0] + 1]):
                target = network.targets[arc]
                score = tokens.scores[token] + network.logs[arc]
                is_wanted = network.columns[target] < 0 and (score >= least or target == end)
                if is_wanted and score > tokens.offers[target]:
                    if tokens.offers[target] == -math.inf and target != end:
                        heapq.heappush(waiting, network.ranks[target])
                    tokens.offers[target] = score
                    tokens.givers[target] = node
            token += 1
        state = network.order[heapq.heappop(waiting)]
        _add(tokens, tree, state, tokens.givers[state], tokens.offers[state])
        tokens.offers[state] = -math.inf
        if state == end:  # which is thus always the last token
            if tokens.scores[token] == -math.inf:
                tree[tokens.nodes[token], 1] = -1
            return


@no_refcount
def _clear(tokens: Tokens, tree: Ints) -> None:
    """Keep only the nodes that a live token comes from. Column 2 marks and then renumbers them."""
    for node in range(tokens.sizes[NODES]):
        tree[node, 2] = -1
    for node in tokens.nodes[: tokens.sizes[LIVE]]:
        while node >= 0 and tree[node, 2] < 0:
            tree[node, 2] = 0
            node = tree[node, 1]
    kept = 0
    for node in range(tokens.sizes[NODES]):
        if tree[node, 2] == 0:
            tree[node, 2] = kept
            parent = tree[node, 1]
            tree[kept, 0] = tree[node, 0]
            tree[kept, 1] = tree[parent, 2] if parent >= 0 else -1
            kept += 1
    for token in range(tokens.sizes[LIVE]):
        tokens.nodes[token] = tree[tokens.nodes[token], 2]
    tokens.sizes[NODES] = kept


@kernel
def trace(network: Departures, tree: Ints, node: int, path: Ints) -> None:
    """Fill `path` with the emitting states on the way to a `node`."""
    t = len(path)
    while t:
        if network.columns[tree[node, 0]] >= 0:
            t -= 1
            path[t] = tree[node, 0]
        node = tree[node, 1]
