"""Building models, and the forms that a batch can take."""

import pickle
import unicodedata

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import Exponential, assert_same_model, family_model, ice_cream

from trellium import (
    HMM,
    Batch,
    Categorical,
    Gaussian,
    GaussianMixture,
    Multinomial,
    Poisson,
    SequenceError,
    TrelliumError,
    baum_welch,
    initial_model,
)

TABLE = Categorical([[0.5, 0.5], [0.1, 0.9]])
STAY = [[0.9, 0.1], [0.2, 0.8]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: HMM([0.5, 0.4], STAY, TABLE), "start: .* sum to 0.9"),
        (lambda: HMM([1, 0], [[1, 0], [0.3, 0.3]], TABLE, "ab"), r"row 1 \(state 'b'\).*0.6"),
        (lambda: HMM([1, 0], [[1.5, -0.5], [0, 1]], TABLE), "row 0.*-0.5 is negative"),
        (lambda: HMM([1, 0], [[1, 0], [np.nan, 1]], TABLE), "row 1.*not a number"),
        (lambda: HMM([1, 0], STAY, TABLE, end=[0.1, 0]), "transitions and end, row 0"),
        (lambda: HMM([1, 0], [[1]], TABLE), "shape 2 x 2"),
        (lambda: HMM([1], [[1]], TABLE), "2 rows for 1 states"),
        (lambda: HMM([1, 0], STAY, TABLE, ["a", "a"]), "'a' comes twice"),
        (lambda: HMM([1, 0], STAY, [[1], [1]]), "Categorical"),
        (lambda: HMM(np.ones(10_001), [[1]], TABLE), "limit"),
        (lambda: Categorical([[1, 0], [0.5, 0.6]]), "emissions, row 1"),
        (lambda: Categorical([[1, 0], [1]]), "rectangular"),
        (lambda: Categorical([[1, 0]], ["x"]), "1 names for 2 symbols"),
        (lambda: Gaussian([[0], [1]], [[1], [0]]), "row 1: a variance"),
        (lambda: Gaussian([[0, 0]], [[[1, 2], [2, 1]]]), "row 0: not positive definite"),
        (lambda: Gaussian([[0, 0]], [[[1, 0.5], [0, 1]]]), "not symmetric"),
        (lambda: GaussianMixture([[0.5, 0.4]], [[[0], [1]]], [[[1], [1]]]), "weights, row 0"),
        (lambda: Poisson([[1], [-1]]), "rates, row 1"),
        (lambda: Poisson([[1e308]]), "rates, row 0"),
        (lambda: Multinomial([[1]], 2**70), "trials are more than the limit"),
        (lambda: HMM([1], [[1]], Exponential([[np.nan]])).score([[1.0] * 9999]), "NaN"),
    ],
)
def test_a_bad_model_is_refused_by_its_row(build, message):
    with pytest.raises(TrelliumError, match=message):
        build()


def test_a_model_is_immutable():
    given = np.array(STAY)
    model = HMM([1, 0], given, TABLE)
    given[0] = 0
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert copy.transitions.tolist() == STAY
        with pytest.raises(ValueError, match="read-only"):
            copy.emissions.table[0, 0] = 1
        with pytest.raises(AttributeError, match="immutable"):
            copy.start = np.ones(2)


ROWS = [[0, 1, 1], [1, 0, 4]]


@pytest.mark.parametrize(
    "batch",
    [
        np.array(ROWS),
        np.array(ROWS, np.uint8),
        np.array(ROWS, ">i4"),
        np.asfortranarray(ROWS),
        np.array(ROWS, float),
        np.array(ROWS)[:, :, None],
        [np.array(row)[:, None] for row in ROWS],
        [np.array(ROWS[0]), tuple(ROWS[1])],
        [pd.Series(row) for row in ROWS],
        pd.Series(ROWS),
        (iter(row) for row in ROWS),
        Batch.from_lengths(np.ravel(ROWS)[:, None], [3, 3]),
    ],
)
def test_every_form_of_a_batch_scores_alike(batch):
    model = family_model("categorical")
    assert model.score(batch).tolist() == model.score(ROWS).tolist()


@pytest.mark.parametrize(
    ("name", "batch"),
    [
        ("categorical", [0, 1, 1]),
        ("categorical", np.array([0, 1, 1])),
        ("categorical", np.array([[0], [1], [1]])),
        ("categorical", "011"),
        ("categorical", ["the", "dog"]),
        ("diagonal", np.zeros((7, 2))),
        ("diagonal", [[0.5, 1.0], [1.5, 2.0]]),
    ],
)
def test_one_sequence_is_never_taken_for_a_batch(name, batch):
    with pytest.raises(TrelliumError, match=r"pass \[sequence\]"):
        family_model(name).score(batch)


def test_ambiguous_shapes_are_refused():
    with pytest.raises(TrelliumError, match=r"pass \[sequence\]"):
        ice_cream().score(["1", "2", "3"])
    with pytest.raises(TrelliumError, match=r"pass \[sequence\]"):
        initial_model(np.zeros((50, 3)), 2, Gaussian)
    with pytest.raises(TrelliumError, match=r"pass \[sequence\]"):
        HMM([1], [[1]], Poisson([[2.0]])).score([[1], [4]])


@pytest.mark.parametrize("stranger", [5, -1, 2**40, 1.5, "x"])
@pytest.mark.parametrize("form", [list, np.array])
def test_an_unknown_symbol_is_named(stranger, form):
    bad = form([0, 1, stranger]) if stranger != "x" else [0, 1, stranger]
    with pytest.raises(SequenceError, match=f"sequence 1, position 2: unknown symbol {stranger!r}"):
        family_model("categorical").score([form([0]), bad])


def test_a_negative_byte_is_not_a_symbol():
    model = HMM([1], [[1]], Categorical(np.full((1, 300), 1 / 300)))
    with pytest.raises(SequenceError, match="unknown symbol -1"):
        model.score([np.array([3, -1], np.int8)])


def test_names_may_be_numbers_or_decomposed():
    model = HMM([1, 0], STAY, Categorical(TABLE.table, [7, "é"]), states=[10, 20])
    plain = HMM([1, 0], STAY, TABLE)
    batch = [np.array([7, 7]), [7, unicodedata.normalize("NFD", "é"), "é", "é"]]
    assert model.score(batch).tolist() == plain.score([[0, 0], [0, 1, 1, 1]]).tolist()
    assert model.decode([[7, *"é" * 9]])[-1].tolist() == [10, *[20] * 9]


def test_numbers_outside_a_family_are_named():
    for value, cause in (
        (-1, "not a count"),
        (0.5, "not a count"),
        (np.inf, "infinite"),
        ("x", "numbers"),
    ):
        with pytest.raises(SequenceError, match=f"sequence 0, position 1: .*{cause}"):
            family_model("poisson").score([[[1, 2], [value, 3]]])
    with pytest.raises(SequenceError, match="wholly missing"):
        family_model("multinomial").score([[[1, 2, 3, None]]])


def test_data_frames_are_read_by_name():
    values = family_model("full").sample(1, 60, seed=0).observations[0]
    frame = pd.DataFrame(values, columns=["rain", "wind"])
    model = baum_welch(initial_model(frame, 2, Gaussian), frame).model
    assert_same_model(model, baum_welch(initial_model([values], 2, Gaussian), [values]).model, 1e-9)
    shuffled = frame.assign(day="Monday")[["wind", "day", "rain"]]
    assert_allclose(model.score([shuffled, frame]), model.score([values, values]))
    gappy, masked = frame.astype("Float64"), np.ma.array(values, mask=False)
    gappy.iloc[3, 0], masked[3, 0] = pd.NA, np.ma.masked
    assert_allclose(model.score(gappy), model.score([masked]))
    assert model.score(gappy) != model.score(frame)


@pytest.mark.parametrize("name", ["categorical", "full", "poisson"])
def test_empty_batches_and_sequences(name):
    model = family_model(name)
    assert model.score([]).shape == (0,)
    assert len(model.decode([])) == len(model.posteriors([])) == len(model.forward([])) == 0
    filled = model.sample(1, 400, seed=0).observations[0]
    for batch in ([[]], [[], filled, []]):
        assert model.score(batch)[0] == 0
        assert len(model.decode(batch)[0]) == len(model.best_paths(batch, 2)[0][0]) == 0
        assert model.posteriors(batch)[0].shape == model.backward(batch)[0].shape == (0, 3)
    with_empty = baum_welch(model, batch, max_iterations=2)
    assert_same_model(with_empty.model, baum_welch(model, [filled], max_iterations=2).model, 1e-9)
    with pytest.raises(TrelliumError, match="no observations"):
        baum_welch(model, [[]])


def test_one_state_and_one_symbol():
    model = HMM([1], [[1]], Categorical([[1]]))
    batch = [[0] * 5000, [0]]
    assert model.score(batch).tolist() == [0, 0]
    assert not model.decode(batch)[0].any()
    assert baum_welch(model, batch, restarts=1).converged
