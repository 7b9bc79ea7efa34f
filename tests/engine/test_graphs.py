"""Sparse graphs, shared columns and silent states, against the list of all their paths."""

import itertools
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import graph_paths
from scipy import sparse

from trellium import SequenceError, TrelliumError, forward, forward_backward, viterbi
from trellium.inference import costs
from trellium.inference.chunks import Chunks
from trellium.inference.forward_backward import expected_counts
from trellium.inference.graph import Graph
from trellium.inference.lattice import Lattice
from trellium.inference.topology import Topology
from trellium.kernels.hmm.layout import Table

COLUMNS = 3


def random_graph(rng, emitting, silent, spread=1.0):
    """The states are shuffled, so that the silent ones are in no helpful order."""
    states = emitting + silent

    def weights(*shape):
        return 2 * np.exp(-spread * rng.random(shape)) * (rng.random(shape) < 0.6)

    steps = weights(states, states)
    steps[emitting:, emitting:] = np.triu(steps[emitting:, emitting:], 1)
    start, end = weights(2, states)
    start[0] = end[0] = steps[0, 0] = np.exp(-spread / 2)  # so that there is a path
    emits = [*rng.integers(COLUMNS, size=emitting).tolist(), *[None] * silent]
    order = rng.permutation(states)
    return start[order], steps[order][:, order], end[order], [emits[state] for state in order]


def enumerated(start, steps, logs, end, emits):
    """The score, the best path and its score, and the counts of starts, arcs, ends and columns."""
    paths, scores = zip(
        *graph_paths(start, steps, logs, end, emits) or [([], -np.inf)], strict=True
    )
    total = np.logaddexp.reduce(scores)
    firsts, lasts = np.zeros((2, len(start)))
    arcs = np.zeros(steps.shape)
    columns = np.zeros(logs.shape)
    for path, score in zip(paths, scores, strict=True):
        share = np.exp(score - total) if path else 0.0
        firsts[path[:1]] += share
        lasts[path[-1:]] += share
        for t, arc in enumerate(itertools.pairwise(path), 1):
            arcs[arc if steps.ndim == 2 else (t, *arc)] += share
        for t, column in enumerate(emits[state] for state in path if emits[state] is not None):
            columns[t, column] += share
    best = [state for state in paths[np.argmax(scores)] if emits[state] is not None]
    return total, best, max(scores), firsts, arcs, lasts, columns


@pytest.mark.parametrize("in_parts", [False, True])
@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize("spread", [1, 700])
@pytest.mark.parametrize(("emitting", "silent"), [(4, 0), (3, 1), (3, 2), (2, 3)])
def test_against_every_path(emitting, silent, spread, ends, in_parts, monkeypatch):
    if in_parts:
        for name in ("JOINING", "CHUNK_CELLS", "MESSAGE_CELLS"):
            monkeypatch.setattr(costs, name, 1)
    for seed in range(4):
        rng = np.random.default_rng([seed, emitting, silent])
        start, steps, end, emits = random_graph(rng, emitting, silent, spread)
        end = end if ends else None
        lengths = [4, 0, 1, 3, 0]
        logs = spread * rng.normal(size=(sum(lengths), COLUMNS))
        pieces = np.split(logs, np.cumsum(lengths)[:-1])
        each = [enumerated(start, steps, piece, end, emits) for piece in pieces]
        totals, _, best, _, arcs, _, columns = zip(*each, strict=True)

        given = start, sparse.csr_array(steps) if seed % 2 else steps, logs, lengths, end, emits
        smoothed = forward_backward(*given)
        decoded = viterbi(*given)
        counts = smoothed.transitions.toarray() if seed % 2 else smoothed.transitions
        assert_allclose(forward(*given).scores, totals, rtol=1e-13, atol=1e-13)
        assert_allclose(smoothed.scores, totals, rtol=1e-13, atol=1e-13)
        assert_allclose(smoothed.posteriors, np.concatenate(columns), rtol=1e-9, atol=1e-230)
        assert_allclose(counts, sum(arcs), rtol=1e-9, atol=1e-230)
        assert_allclose(decoded.scores, best, rtol=1e-13, atol=1e-13)
        # States that share a column can tie, so the path is judged by its weight.
        for path, piece, score in zip(
            np.split(decoded.path, np.cumsum(lengths)[:-1]), pieces, best, strict=True
        ):
            ways = graph_paths(start, steps, piece, end, emits)
            own = [w for way, w in ways if [s for s in way if emits[s] is not None] == list(path)]
            assert_allclose(max(own, default=-np.inf), score, rtol=1e-13, atol=1e-13)


def test_shared_columns_under_transitions_that_change_with_time():
    rng = np.random.default_rng(0)
    start, steps, end, emits = random_graph(rng, 4, 0)
    steps = steps * rng.random((5, 4, 4))
    logs = rng.normal(size=(5, COLUMNS))
    total, path, _, _, arcs, _, columns = enumerated(start, steps, logs, end, emits)
    smoothed = forward_backward(start, steps, logs, end=end, emits=emits)
    assert_allclose(smoothed.scores, total)
    assert_allclose(smoothed.posteriors, columns)
    assert_allclose(smoothed.transitions, arcs)
    assert viterbi(start, steps, logs, end=end, emits=emits).path.tolist() == path


def test_the_forward_tables_are_by_state():
    rng = np.random.default_rng(1)
    start, steps, _, emits = random_graph(rng, 3, 2)
    logs = rng.normal(size=(3, COLUMNS))
    alpha = [
        [enumerated(start, steps, logs[:t], last, emits)[0] for last in np.eye(5)]
        for t in (1, 2, 3)
    ]
    result = forward(start, sparse.coo_array(steps), logs, emits=emits)
    assert_allclose(result.log_alpha, alpha)
    emitted = np.exp(alpha) * [column is not None for column in emits]
    assert_allclose(result.filtered, emitted / emitted.sum(axis=1, keepdims=True))


class Symbols:
    """Likelihoods of symbols, from a table of V x S x C, whose statistics are their counts."""

    requirement = "can emit it"

    def __init__(self, table, values, look_up):
        self.table = table
        self.values = values
        self.table_rows = self.symbol_count = len(table) * look_up

    def log_densities(self, positions):
        return np.log(self.table).reshape(len(self.table), -1)[self.values[positions]]

    def lookup(self, positions, logs):
        table = np.log(self.table) if logs else self.table
        return Table(table, self.values[positions]) if self.table_rows else None

    def symbols(self, positions):
        return self.values[positions] if self.table_rows else None

    def statistics(self, positions, posteriors):
        if self.table_rows:
            return posteriors
        return np.eye(len(self.table))[self.values[positions]].T @ posteriors


@pytest.mark.parametrize("look_up", [False, True])
@pytest.mark.parametrize("models", [1, 3, 19])
@pytest.mark.parametrize("kind", ["arcs", "matrix on the lanes", "matrix on the plain kernels"])
def test_expected_counts_of_models_side_by_side(kind, models, look_up, monkeypatch):
    if kind == "matrix on the plain kernels":
        monkeypatch.setattr("trellium.inference.underflow.CAN_COMPILE", False)
    monkeypatch.setattr(costs, "SMALL_JOB", -1)
    rng = np.random.default_rng(models)
    start, steps, end, emits = random_graph(rng, 3, 2 * (kind == "arcs"))
    starts, all_steps, ends = (w * rng.random((models, *w.shape)) for w in (start, steps, end))
    if models > 1:
        starts[1] = 0.0
    if kind == "arcs":
        reads = np.array([-1 if column is None else column for column in emits])
        topology = Topology.of_matrix(steps > 0, reads, COLUMNS)
        cells = (topology.sources, topology.targets)
        graph = Graph(starts, all_steps[:, *cells], ends, topology=topology)
    else:
        emits = range(3)
        cells = (slice(None),)
        graph = Graph(starts, all_steps, ends)
    table = rng.random((4, models, COLUMNS))
    values = rng.integers(4, size=5)
    offsets = np.array([0, 3, 5])
    weights = np.array([2.0, 0.5])
    symbols = Symbols(table, values, look_up)
    lattice = Lattice(graph, symbols, offsets, Chunks.whole(offsets, weights))
    counts = expected_counts(lattice, symbols, True)

    assert np.isnan(counts.log_likelihood).tolist() == [model == 1 for model in range(models)]
    for model in set(range(models)) - {1}:
        expected = [0.0] * 5
        for piece, weight in zip(np.split(values, [3]), weights, strict=True):
            given = starts[model], all_steps[model], np.log(table[piece, model]), ends[model]
            total, _, _, firsts, arcs, lasts, columns = enumerated(*given, emits)
            own = total, firsts, arcs[cells], lasts, np.eye(4)[piece].T @ columns
            expected = [so_far + weight * more for so_far, more in zip(expected, own, strict=True)]
        emitted = counts.emissions.reshape(4, models, COLUMNS).swapaxes(0, 1)
        found = counts.log_likelihood, counts.start, counts.transitions, counts.end, emitted
        for ours, theirs in zip(found, expected, strict=True):
            assert_allclose(ours[model], theirs, atol=1e-13)


@pytest.mark.parametrize("on_lanes", [False, True])
def test_a_model_that_loses_a_state_among_others_is_exact_or_nan(on_lanes, monkeypatch):
    monkeypatch.setattr("trellium.inference.underflow.CAN_COMPILE", on_lanes)
    values = np.repeat([0, 1], [400, 800])
    table = np.array([[[0.9, 0.1], [0.6, 0.4]], [[0.1, 0.9], [0.4, 0.6]]])
    graph = Graph(np.full((2, 2), 0.5), np.eye(2)[None], None)
    offsets = np.array([0, len(values)])
    lattice = Lattice(graph, Symbols(table, values, True), offsets, Chunks.whole(offsets))
    expected = np.logaddexp.reduce(np.log(table[values]).sum(axis=0), axis=1) + np.log(0.5)
    if on_lanes:  # where the first model's second state underflows, before it turns out right
        expected[0] = np.nan
    assert_allclose(expected_counts(lattice, None, False).log_likelihood, expected, rtol=1e-12)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.lil_array])
@pytest.mark.parametrize("scale", [1, 1e200, 1e-200])
def test_a_sparse_matrix_gives_what_its_dense_form_does(form, scale):
    rng = np.random.default_rng(0)
    steps = scale * (np.eye(40) + rng.random((40, 40)) * (rng.random((40, 40)) < 0.1))
    logs = 5 * rng.normal(size=(700, 40))
    matrix = form(steps)
    given = [(np.ones(40), each, logs, [400, 300]) for each in (matrix, steps)]
    ours, dense = (forward_backward(*each) for each in given)
    assert type(ours.transitions) is form
    assert_allclose(ours.transitions.toarray(), dense.transitions, atol=1e-9)
    assert_allclose(ours.posteriors, dense.posteriors, atol=1e-11)
    assert_allclose(ours.scores, dense.scores, rtol=1e-13)
    assert_array_equal(viterbi(*given[0]).path, viterbi(*given[1]).path)
    assert_array_equal(matrix.toarray(), steps)


def test_a_long_alignment_is_exact_in_little_memory():
    """With equal scores, each choice of the steps at which to move on is as likely as any other."""
    states = 3000
    length = 4000
    steps = sparse.diags_array([0.5, 0.5], offsets=[0, 1], shape=(states, states))
    start, end = np.zeros((2, states))
    start[0] = end[-1] = 1
    given = start, steps, np.zeros((length, 30)), None, end, np.arange(states) // 100
    choices = np.log(np.arange(length - states + 1, length) / np.arange(1, states)).sum()
    for call in (forward_backward, viterbi):  # which loads the kernels
        call(*given)
    tracemalloc.start()
    try:
        smoothed = forward_backward(*given)
        path = viterbi(*given).path
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_allclose(smoothed.scores, choices + (length - 1) * np.log(0.5), rtol=1e-12)
    assert_allclose(smoothed.transitions.diagonal(1), 1, rtol=1e-10)
    assert_allclose(smoothed.transitions.diagonal(), (length - states) / states, rtol=1e-9)
    assert_allclose(smoothed.posteriors.sum(axis=0), length / 30, rtol=1e-9)
    assert (path[0], path[-1], set(np.diff(path))) == (0, states - 1, {0, 1})
    assert peak < states * length * 8 / 5


def test_a_path_may_pass_through_very_many_silent_states():
    states = 200_000
    steps = sparse.diags_array([0.5], offsets=[1], shape=(states, states))
    start, end = np.zeros((2, states))
    start[0] = end[-1] = 1
    emits = [None] * states
    emits[70_000] = emits[150_000] = 0
    given = start, steps, [[-1.0], [-2.0]], None, end, emits
    smoothed = forward_backward(*given)
    assert_allclose(smoothed.scores, (states - 1) * np.log(0.5) - 3, rtol=1e-10)
    assert_allclose(smoothed.transitions.diagonal(1), 1)
    assert viterbi(*given).path.tolist() == [70_000, 150_000]


@pytest.mark.parametrize("in_parts", [False, True])
def test_a_sequence_without_a_path_is_named(in_parts, monkeypatch):
    if in_parts:
        monkeypatch.setattr(costs, "JOINING", 1)
        monkeypatch.setattr(costs, "CHUNK_CELLS", 1)
    steps = sparse.csr_array(np.eye(5, k=1))
    given = np.eye(5)[0], steps, np.zeros((12, 1)), [3, 9], None, [0, None, 0, None, 0]
    assert forward(*given).scores.tolist() == [0, -np.inf]
    for call in (viterbi, forward_backward):
        with pytest.raises(SequenceError, match="sequence 1, position 3: impossible"):
            call(*given)


def test_a_graph_without_arcs_explains_one_observation():
    result = forward_backward([1, 3], sparse.csr_array((2, 2)), [[0.0, 0.0]])
    assert result.posteriors.tolist() == [[0.25, 0.75]]
    assert result.transitions.nnz == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"emits": [None] * 3}, "silent states form a cycle: 0 -> 1 -> 2 -> 0"),
        ({"transitions": np.eye(3)}, "silent states form a cycle: 1 -> 1"),
        ({"emits": [0, None, 2]}, "from 0 to 1, or None, but state 2 has 2"),
        ({"emits": np.array([0, -1, 1])}, "state 1 has -1"),
        ({"emits": [0, None, 10**30]}, "state 2 has 1000"),
        ({"emits": [0, None, 0.5]}, "has a float"),
        ({"emits": 3}, "cannot be 3"),
        ({"emits": []}, "empty"),
        ({"emits": [0, 1]}, "start must have the shape 2, not"),
        ({"transitions": sparse.eye_array(4)}, "transitions must have the shape 3 x 3"),
        ({"transitions": -sparse.eye_array(3)}, "from 0 up"),
        ({"transitions": 1j * sparse.eye_array(3)}, "real numbers"),
        ({"transitions": np.triu(np.ones((4, 3, 3)), 1)}, "cannot change with time"),
        ({"transitions": 1e60 * np.eye(3, k=1)}, "no weight may be above 1e\\+50"),
        ({"transitions": 1e30 * np.eye(3, k=1), "emits": [None] * 3}, "silent paths"),
    ],
)
def test_bad_graphs_are_refused(changes, message):
    ring = sparse.csr_array(np.roll(np.eye(3), 1, axis=1))
    given = {"start": np.ones(3), "transitions": ring, "emits": [0, None, 1]}
    for call in (forward, viterbi, forward_backward):
        with pytest.raises(TrelliumError, match=message):
            call(log_emissions=np.zeros((4, 2)), **given | changes)


def test_dense_arguments_do_not_import_scipy():
    code = """if True:
        import sys, trellium
        trellium.forward_backward([1, 0], [[1, 1], [1, 0]], [[0.0]] * 3, emits=[0, None])
        assert "scipy" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)
