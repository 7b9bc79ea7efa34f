"""Models with sparse matrices, tied and silent states, against the list of all their paths."""

import pickle
import tracemalloc
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import graph_paths
from scipy import sparse

import trellium
from trellium import (
    HMM,
    Categorical,
    Gaussian,
    TrelliumError,
    any_of,
    baum_welch,
    count_parameters,
    fit,
    in_loop,
)

pytestmark = pytest.mark.filterwarnings("ignore::trellium.TrainingWarning")

EMITS = [None, 0, 1, None, 1]
NAMES = ["in", "a", "b", "skip", "c"]
ARCS = [[0, 1, 1, 0, 0], [0, 1, 1, 1, 0], [0, 1, 0, 1, 1], [1, 0, 0, 0, 1], [0, 1, 0, 0, 1]]
SEQUENCE = [0, 2, 1, 1]


def graph(ends=True, emissions=None, seed=0):
    rng = np.random.default_rng(seed)
    table = np.column_stack([ARCS, np.array([1, 0, 1, 1, 1]) * ends]) * rng.uniform(1, 3, (5, 6))
    table /= table.sum(axis=1, keepdims=True)
    emissions = emissions or Categorical([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
    steps = sparse.csr_array(table[:, :5])
    end = table[:, 5] if ends else None
    return HMM([0.3, 0.2, 0, 0.4, 0.1], steps, emissions, NAMES, end, emits=EMITS)


def emitting(route):
    return [state for state in route if EMITS[state] is not None]


def routes(model, sequence, allowed=None):
    """Each with its probability, the likeliest first."""
    logs = model.emissions.log_density(np.array(sequence, int))
    found = graph_paths(model.start, model.transitions.toarray(), logs, model.end, EMITS)
    kept = [(list(route), np.exp(score)) for route, score in found if score > -np.inf]
    kept = [each for each in kept if allowed is None or allowed(emitting(each[0]))]
    return sorted(kept, key=lambda each: -each[1])


def by_position(found):
    table = np.zeros((len(emitting(found[0][0])), 5))
    for route, chance in found:
        table[range(len(table)), emitting(route)] += chance
    return table / table.sum(axis=1, keepdims=True)


def ids(paths):
    return [[NAMES.index(name) for name in path] for path in paths]


@pytest.mark.parametrize("ends", [False, True])
def test_inference_against_every_path(ends):
    model = graph(ends)
    found = routes(model, SEQUENCE)
    total = sum(chance for _, chance in found)
    batch = [SEQUENCE, [], [1]]
    assert_allclose(model.score(batch)[0], np.log(total))
    assert_allclose(model.score_backward(batch), model.score(batch))
    assert_allclose(model.posteriors(batch)[0], by_position(found))
    assert ids(model.posterior_decode(batch))[0] == by_position(found).argmax(axis=1).tolist()
    both = np.exp(model.forward(batch)[0] + model.backward(batch)[0]) / total
    assert_allclose(both[:, [1, 2, 4]], by_position(found)[:, [1, 2, 4]])
    assert ids(model.decode(batch))[0] == emitting(found[0][0])
    best = [routes(model, own)[0][0] if own or ends else [] for own in batch]
    assert ids(model.decode(batch, silent=True)) == best
    assert ids(model.decode(batch, silent=True, beam=50)) == best

    ranked = model.best_paths(batch, 5000, silent=True)[0]
    assert_allclose(np.exp(ranked.scores), [chance for _, chance in found])
    chances = {tuple(route): chance for route, chance in found}
    assert_allclose([chances.pop(tuple(route)) for route in ids(ranked)], np.exp(ranked.scores))
    assert ids(model.best_paths(batch, 3)[0]) == [emitting(route) for route in ids(ranked)[:3]]

    drawn = Counter(map(tuple, ids(model.sample_paths(batch, 5000, seed=0, silent=True)[0])))
    assert max(abs(drawn[tuple(route)] / 5000 - own / total) for route, own in found) < 0.02
    assert model.sample_paths(batch, 2, seed=0)[0].lengths.tolist() == [4, 4]

    trellis = model.explain(SEQUENCE)
    assert trellis.route.tolist() == found[0][0]
    assert_array_equal(trellis.back_pointers[range(1, 4), trellis.path[1:]], trellis.path[:-1])
    assert_allclose(trellis.posteriors, by_position(found))


def test_labels_name_states_and_not_their_shared_row():
    model = graph()
    labels = [[None, "c", {"a", "b"}, None]]
    found = routes(model, SEQUENCE, lambda path: path[1] == 4 and path[2] != 4)
    assert_allclose(model.score([SEQUENCE], labels), np.log(sum(own for _, own in found)))
    assert_allclose(model.posteriors([SEQUENCE], labels)[0], by_position(found))
    assert ids(model.decode([SEQUENCE], labels, silent=True))[0] == found[0][0]


@pytest.mark.parametrize("method", ["baum-welch", "viterbi"])
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("ends", [False, True])
def test_one_step_pools_the_counts_of_every_path(ends, labelled, method):
    model = graph(ends)
    batch, weights = [SEQUENCE, [2, 0, 2]], [1, 2.5]
    start = (model.start > 0) * 1.0  # from the prior
    steps = np.column_stack([ARCS, model.end > 0 if ends else np.zeros(5)]) * 1.0
    table = np.ones((2, 3))
    for sequence, weight in zip(batch, weights, strict=True):
        found = routes(model, sequence, lambda path: not labelled or path[0] == 4)
        found = found[: 1 if method == "viterbi" else None]
        for route, chance in found:
            share = weight * chance / sum(own for _, own in found)
            start[route[0]] += share
            for arc in pairwise(route + [5] * ends):
                steps[arc] += share
            np.add.at(table, ([EMITS[state] for state in emitting(route)], sequence), share)
    labels = [["c"] + [None] * (len(own) - 1) for own in batch] if labelled else None
    options = {"weights": weights, "labels": labels, "method": method, "prior": 2}
    new = baum_welch(model, batch, max_iterations=1, **options).model
    assert_allclose(new.start, start / start.sum())
    assert_allclose(new.transitions.toarray(), (steps.T / steps.sum(axis=1)).T[:, :5])
    assert_allclose(new.emissions.table, (table.T / table.sum(axis=1)).T)


def without_silence(model):
    """The dense model of the same sequences, with a copy of the emissions for each state."""
    steps = model.transitions.toarray()
    onward = np.linalg.inv(np.eye(5) - np.diag([row is None for row in EMITS]) @ steps)[
        :, [1, 2, 4]
    ]
    return HMM(
        model.start @ onward, (steps @ onward)[[1, 2, 4]], model.emissions.permuted([0, 1, 1])
    )


@pytest.mark.parametrize(
    "emissions",
    [Gaussian([0, 3], [1, 2]), trellium.Regression([0, 3], [[[0.5]], [[-0.2]]], [1, 2], lags=1)],
)
def test_the_chain_is_that_of_the_dense_model_without_silent_states(emissions):
    model = graph(False, emissions)
    dense = without_silence(model)
    values, states = model.sample(1, 20_000, seed=1)
    series = values[0][:30]
    kept = [1, 2, 4]
    assert_allclose(model.stationary()[kept], dense.stationary())
    assert_allclose(np.bincount(states.values) / 20_000, model.stationary(), atol=0.02)
    assert_allclose(model.transitions_over(3)[kept][:, kept], dense.transitions_over(3))
    assert_allclose(model.residuals([series]).values, dense.residuals([series]).values)
    assert_allclose(model.filtered([series])[0][:, kept], dense.filtered([series])[0])
    assert_allclose(model.filter().state[kept], dense.start)
    ours, theirs = (own.filter().extend(series) for own in (model, dense))
    assert_allclose(ours.next_state[kept], theirs.next_state)
    assert_allclose(ours.next_observation, theirs.next_observation)
    assert_allclose(ours.forecast(3).states[:, kept], theirs.forecast(3).states)
    assert_allclose(ours.forecast(3).quantile(0.9), theirs.forecast(3).quantile(0.9))


def test_samples_end_as_the_model_says():
    model = graph()
    drawn = Counter(tuple(own) for own in model.sample(10_000, seed=0).observations)
    common = [own for own, _ in drawn.most_common(8)]
    assert_allclose(
        [drawn[own] / 10_000 for own in common], np.exp(model.score(common)), atol=0.015
    )
    assert model.sample(3, 5, seed=0).states.lengths.tolist() == [5, 5, 5]


def test_a_sparse_matrix_trains_as_the_dense_one_does():
    steps = np.array([[0.8, 0.15, 0], [0, 0.7, 0.3], [0.25, 0.1, 0.6]])
    given = Gaussian([0, 3, 6], [1, 1, 1]), None, 1 - steps.sum(axis=1).round(9)
    dense = HMM([0.5, 0.5, 0], steps, *given)
    listed = HMM(dense.start, sparse.coo_matrix(steps), *given)
    batch = dense.sample(30, seed=0).observations
    for lock in (None, {"transitions": [1], "means": [0]}, {"transitions": np.eye(3) > 0}, "end"):
        theirs, ours = (
            fit(batch, own, starts=1, lock=lock, tolerance=1e-9) for own in (dense, listed)
        )
        assert ours.parameters == theirs.parameters
        assert_allclose(ours.model.transitions.toarray(), theirs.model.transitions, atol=1e-5)
        errors = ours.standard_errors()
        errors["transitions"] = np.where(steps, errors["transitions"].toarray(), np.nan)
        for name in ("transitions", "end", "means"):
            assert_allclose(errors[name], theirs.standard_errors()[name], rtol=1e-2)
    assert_allclose(listed.stationary(), dense.stationary())
    assert_allclose(listed.expected_stay(), dense.expected_stay())


def genes(table, stay):
    """A gene is at least five steps long."""
    steps = np.eye(6, k=1)
    steps[0, :2] = stay, 1 - stay
    steps[5, [5, 0]] = stay, 1 - stay
    return HMM(np.eye(6)[0], steps, Categorical(table, "ACGT"), emits=[0, 1, 1, 1, 1, 1])


def test_genes_of_a_minimum_length_stay_tied():
    truth = genes([[0.4, 0.1, 0.1, 0.4], [0.1, 0.4, 0.4, 0.1]], 0.9)
    dna, states = truth.sample(1, 3000, seed=0)
    guess = genes(np.full((2, 4), 0.25), 0.5)
    result = fit(dna, guess)
    assert result.parameters == count_parameters(guess) == 2 + 2 * 3
    assert_allclose(result.model.emissions.table, truth.emissions.table, atol=0.04)
    assert isinstance(result.model.transitions, np.ndarray)
    assert "silent states: 0; rows of emissions: 2" in result.summary()
    assert 0 < result.standard_errors()["transitions"][0, 1] < 0.03
    assert len(result.estimates()) == 2 * 2 + 2 * 4 + 2 + 6  # with two stays, and the shares
    counted = trellium.supervised(dna, states, model=guess)
    in_gene = np.bincount(dna.values[states.values > 0])
    assert_allclose(counted.emissions.table[1], in_gene / in_gene.sum())
    held = baum_welch(guess, dna, lock={"emissions": [3]}, restarts=1, max_iterations=3).model
    assert (held.emissions.table == 0.25).all(axis=1).tolist() == [False, True]
    assert trellium.StepwiseEM(truth).update(dna).emits == truth.emits


@pytest.mark.parametrize("name", ["graph.model", "graph.trans"])
def test_files_keep_the_graph(name, tmp_path):
    model = graph(emissions=Categorical([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], "xyz"))
    model.save(tmp_path / name)
    for copy in (HMM.load(tmp_path / name), pickle.loads(pickle.dumps(model))):
        assert sparse.issparse(copy.transitions)
        assert copy.emissions.table.shape == (2, 3)
        assert_allclose(copy.score(["xzyy", ""]), model.score(["xzyy", ""]))
        assert list(copy.decode(["xzy"], silent=True)[0]) == list(
            model.decode(["xzy"], silent=True)[0]
        )


def test_a_graph_saved_in_format_3_still_opens():
    model = HMM.load(Path(__file__).parents[1] / "saved" / "format3-graph.hmm")
    assert (model.states, model.emits) == (tuple(NAMES), tuple(EMITS))
    assert_allclose(model.score([SEQUENCE]), graph().score([SEQUENCE]))


@pytest.mark.parametrize(
    ("emit", "cause"),
    [
        ("a x 1\nb c tied", "line 2: 'c' has no emissions of its own"),
        ("a x 1\nb - silent\nb x 1", "line 2: 'b' is silent, and can have no other row"),
        ("a x 1", "no rows for the state 'b'"),
        ("a - silent\nb - silent", "has no probabilities"),
    ],
)
def test_faults_in_text_files(emit, cause, tmp_path):
    (tmp_path / "m.trans").write_text("# a 1\na b 1\nb a 1\n")
    (tmp_path / "m.emit").write_text(emit)
    with pytest.raises(trellium.FileError, match=cause):
        HMM.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"emits": [None, None, 1, None, 1]}, "silent states form a cycle: a -> a"),
        ({"emits": [0, 0, 2, 0, 1]}, "row of emissions, from 0 to 1, or None, but state 2 has 2"),
        ({"emits": [0, 1]}, "emits has 2 rows for 5 states"),
        ({"emits": None}, "the emissions have 2 rows for 5 states"),
        ({"transitions": sparse.eye_array(5) * 0.5}, r"row 0 \(state 'in'\): .* sum to 0.5"),
        ({"transitions": sparse.eye_array(5) * -1}, "is negative"),
        ({"transitions": sparse.eye_array(5) * np.nan}, "is not a number"),
        ({"transitions": sparse.eye_array(4)}, "must have the shape 5 x 5"),
        ({"start": "stationary"}, "the start must be K probabilities"),
    ],
)
def test_refusals(changes, cause):
    with pytest.raises(TrelliumError, match=cause):
        graph(ends=False).replace(**changes)


def test_a_road_graph_takes_memory_by_its_arcs(tmp_path):
    side = 200
    line = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    roads = sparse.csr_array(sparse.kronsum(line, line))
    degrees = roads.sum(axis=1)
    emits = np.random.default_rng(0).integers(8, size=side**2)
    signs = Categorical(0.999 * np.eye(8) + 0.001 / 8)
    tracemalloc.start()
    model = HMM(np.full(side**2, side**-2.0), roads / degrees[:, None], signs, emits=emits)
    seen, truth = model.sample(1, 30, seed=0)
    found = model.decode(seen)
    known = model.score(seen, truth)
    model.save(tmp_path / "roads.model")
    assert len(HMM.load(tmp_path / "roads.model").summary()) < 20_000
    assert_allclose(model.forecast(seen[0], 2).states.sum(axis=1), 1)
    assert baum_welch(model, seen, max_iterations=1).log_likelihood > model.score(seen)[0]
    assert count_parameters(model) == roads.nnz - 1 + 8 * 7
    assert_allclose(model.stationary(), degrees / degrees.sum(), rtol=1e-6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.scores >= known - 1e-9
    assert_allclose(model.score(seen, found), found.scores)
    assert peak < 1000 * roads.nnz


def word(letters):
    size = len(letters)
    steps = 0.5 * (np.eye(size) + np.eye(size, k=1))
    emissions = Categorical(0.9 * np.eye(size) + 0.1 / size, letters)
    return HMM(np.eye(size)[0], steps, emissions, end=0.5 * np.eye(size)[-1])


def test_joined_models_score_as_their_parts_do():
    words = {"on": word("on"), "not": word("not")}

    def chance(name, text):
        return np.exp(words[name].score([text])[0]) if set(text) <= set(name) else 0.0

    def once(text):
        return 0.25 * chance("on", text) + 0.75 * chance("not", text)

    def looped(text):
        cuts = range(1, len(text))
        return 0.6 * once(text) + 0.4 * sum(once(text[:at]) * looped(text[at:]) for at in cuts)

    text = "onnotoon"
    series = trellium.in_series([words["on"], words["not"], words["on"]])
    cuts = [(a, b) for a in range(1, 8) for b in range(a + 1, 8)]
    ways = [
        chance("on", text[:a]) * chance("not", text[a:b]) * chance("on", text[b:]) for a, b in cuts
    ]
    assert_allclose(np.exp(series.score([text])), sum(ways))
    assert len(series.emissions.table) == 5
    either = trellium.any_of(words, [0.25, 0.75])
    assert_allclose(np.exp(either.score(["onn"])), once("onn"))
    loop = trellium.in_loop(either, 0.4)
    assert_allclose(np.exp(loop.score([text])), looped(text))
    assert [s for s in loop.decode([text], silent=True)[0] if s in words] == ["on", "not", "on"]
    with pytest.raises(TrelliumError, match="has no end"):
        trellium.in_loop(graph(ends=False))
    with pytest.raises(TrelliumError, match="another family"):
        trellium.any_of([graph(), graph(emissions=Gaussian([0, 1], [1, 1]))])


def one_state(emissions):
    return HMM([1], [[0.5]], emissions, end=[0.5])


def test_joining_refuses_what_one_family_cannot_hold():
    ten, twenty = (trellium.Binomial([0.5], trials) for trials in (10, 20))
    with pytest.raises(TrelliumError, match="differs in its trials"):
        trellium.any_of([one_state(ten), one_state(twenty)])
    columns = [trellium.Combined({"x": own}) for own in (trellium.Bernoulli([0.5]), twenty)]
    with pytest.raises(TrelliumError, match=r"differs in its x\.class"):
        trellium.any_of(map(one_state, columns))


def test_joining_imposes_no_constraint_of_the_first_model():
    tied = [trellium.Combined({"x": Gaussian([0], [own], tied=True)}) for own in (1, 9)]
    joined = trellium.any_of(map(one_state, tied)).emissions.families["x"]
    assert joined.covariances.tolist() == [[1], [9]]
    assert not joined.tied
    spherical = one_state(Gaussian([[0, 0]], [[1, 1]], spherical=True))
    free = one_state(Gaussian([[0, 0]], [[1, 9]]))
    assert not trellium.any_of([spherical, free]).emissions.spherical


@pytest.mark.parametrize("emissions", [None, Gaussian([0, 3], [1, 2])])
def test_pictures(emissions, tmp_path):
    pytest.importorskip("matplotlib")
    model = trellium.in_series([graph(emissions=emissions)] * 30)
    batch = model.sample(1, seed=0).observations
    drawing = trellium.plot_states(model, batch)
    assert [text.get_text() for text in drawing.legends[0].get_texts()] == [
        "0.a (+29)",
        "0.b (+59)",
    ]
    assert trellium.plot_model(model, batch if emissions else None).axes[0].images


def test_connected_digits():
    path = Path(__file__).parents[3] / "shared" / "data" / "speech" / "digits.npz"
    if not path.exists():
        pytest.skip("needs ../shared/data")
    with np.load(path) as data:
        takes = list(trellium.Batch.from_lengths(data["values"], data["lengths"]))
        digits = np.array([name[0] for name in data["names"]])
    held_out = np.arange(len(takes)) % 5 == 0
    words = {}
    for digit in np.unique(digits).tolist():
        own = [takes[take] for take in np.flatnonzero((digits == digit) & ~held_out)]
        first = trellium.initial_model(own, 8, Gaussian, left_to_right=True, band=1, end="last")
        words[digit] = baum_welch(first, own, max_iterations=10).model
    recogniser = trellium.in_loop(trellium.any_of(words), 1e-20)
    strings = np.random.default_rng(0).permutation(np.flatnonzero(held_out)).reshape(-1, 3)
    speech = [np.concatenate([takes[take] for take in own]) for own in strings]
    heard = [[s for s in own if s in words] for own in recogniser.decode(speech, silent=True)]
    right = np.mean(
        [own == said for own, said in zip(heard, digits[strings].tolist(), strict=True)]
    )
    assert right > 0.8


def test_loops_nest_and_chances_go_by_name():
    a, b = (HMM([1], [[0]], Categorical([[1.0]], letter), end=[1]) for letter in "ab")
    either = any_of({"a": a, "b": b}, chances={"b": 0.75, "a": 0.25})
    assert np.exp(either.score([["a"], ["b"]])) == pytest.approx([0.25, 0.75])
    nested = in_loop(in_loop(a, again=0.5), again=0.2)
    assert nested.states[:2] == ("loop2", "loop")
    assert np.exp(nested.score(["aa"])) == pytest.approx((0.5 + 0.5 * 0.2) * 0.4)
    with pytest.raises(TrelliumError, match="both name 'b'"):
        any_of({"a": a, "b": b}, chances={"a": 1})


def test_a_part_is_tied_through_joins_of_joins():
    a, b = (HMM([1], [[0.8]], Gaussian([mean], [1]), end=[0.2]) for mean in (0, 5))
    words = {"ab": trellium.in_series([a, b]), "ba": trellium.in_series([b, a])}
    model = in_loop(any_of(words))
    assert [row for row in model.emits if row is not None] == [0, 1, 1, 0]
    trained = baum_welch(model, [[-1.0, -2.0, 5.0, 6.0], [7.0, 6.0, 1.0, 0.0]]).model
    assert_allclose(trained.emissions.means.ravel(), [-0.5, 6], atol=1e-3)


def test_chances_in_a_series_go_by_name():
    part = HMM([1], [[0.8]], Gaussian([0], [1]), end=[0.2])
    model = any_of({"x": part, "y": part}, pd.Series({"y": 0.9, "x": 0.1}))
    assert model.start[model.states.index("y")] == pytest.approx(0.9)


def test_a_graph_of_one_row_fits_a_sequence_of_one_symbol():
    part = HMM([1], [[0.8]], Categorical([[0.3, 0.3, 0.4]], "abc"), end=[0.2])
    trained = fit(["abc", "a"], trellium.in_series([part])).model
    assert_allclose(trained.emissions.table, [[0.5, 0.25, 0.25]], atol=1e-6)
