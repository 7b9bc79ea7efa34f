"""Building models, and the forms that a batch can take."""

import datetime
import pickle
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from oracles import Exponential, assert_same_model, family_model, ice_cream

import trellium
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
from trellium.data.table import as_table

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
        (lambda: Categorical([[1, 0], [0.5, 0.6]]), "table, row 1"),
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


UV = HMM([1, 0], STAY, Gaussian([[0, 9], [1, 7]], [[1, 2], [3, 1]]), columns=["u", "v"])
U, V = [0.5, 1.5, -1.0, 0.25], [9.0, 7.5, 8.0, 6.0]
CLEAN = np.column_stack([U, V])
DAYS = [datetime.date(2024, 1, day) for day in range(1, 5)]
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]


def test_a_mask_holds_however_the_values_come():
    masked = np.ma.masked_equal([[0.5, 9], [-999, 7.5], [-999, -999], [1, 8]], -999)
    (expected,) = UV.score([masked.filled(np.nan)])
    for batch in (
        Batch.from_lengths(masked, [4]),
        Batch.from_lengths(list(masked), [4]),
        Batch(masked, np.array([0, 4])),
        [list(masked)],
        masked[None],
    ):
        assert UV.score(batch) == pytest.approx([expected])
    following = UV.filter()
    for row in masked:
        following.update(row)
    assert following.log_likelihood == pytest.approx(expected)
    model, symbols = family_model("categorical"), np.ma.masked_equal([0, 99, 1], 99)
    for batch in ([symbols], [list(symbols)], Batch.from_lengths(symbols, [3])):
        assert model.score(batch) == model.score([[0, None, 1]])
    labels = np.ma.masked_equal([0, 2, 1], 2)
    assert model.score([[0, 1, 1]], [labels]) == model.score([[0, 1, 1]], [[0, None, 1]])


@pytest.mark.parametrize("make", FRAMES)
def test_frames_go_by_name_however_they_come(make):
    frame = make({"day": DAYS, "V": V, "note": [*"abcd"], "U": U})
    for batch in (
        frame,
        [frame],
        {1: frame}.values(),
        iter([frame]),
        Batch.from_lengths(frame, [4]),
    ):
        assert UV.score(batch) == UV.score([CLEAN])
    assert UV.filter().extend(frame).log_likelihood == pytest.approx(UV.score([CLEAN])[0])
    with pytest.raises(TrelliumError, match="no column called 'u'; the columns are a, b"):
        UV.score(make({"a": U, "b": V}))


def test_rows_go_by_name_and_unnamed_columns_by_position():
    frame = pd.DataFrame({"v": V, "u": U})
    for sequence in (
        [row for _, row in frame.iterrows()],
        list(frame.itertuples()),
        frame.to_dict("records"),
        frame.to_records(),
        pd.DataFrame(CLEAN),
        pl.DataFrame(CLEAN),
    ):
        assert UV.score([sequence]) == UV.score([CLEAN])


@pytest.mark.parametrize("make", FRAMES)
def test_a_column_that_is_no_observation_is_left_out_or_questioned(make):
    for counter in ({"when": DAYS}, {"Year": [1990, 1991, 1993, 1994]}):
        frame = make({**counter, "u": U, "v": V})
        assert_same_model(
            initial_model(frame, 2, Gaussian),
            initial_model([CLEAN], 2, Gaussian).replace(columns=["u", "v"]),
        )
    for name, cells in {"animalID": [1, 1, 2, 2], "x": [*"aabb"]}.items():
        with pytest.raises(TrelliumError, match=f"the column '{name}'.*read_sequences"):
            initial_model(make({name: cells, "u": U}), 2, Gaussian)


DATES = np.array(["2024-01-01", "NaT"], "datetime64[ns]")


@pytest.mark.parametrize(
    "sequence",
    [
        DATES,
        DATES - DATES[0],
        list(DATES),
        [1.0, DATES[0]],
        [[day] for day in DATES],
        pd.Series(DATES),
        pl.Series(DAYS),
        pl.DataFrame({"x": DATES}),
        pa.array(DAYS),
        pa.table({"x": DATES}),
        np.array([1j, 2]),
    ],
)
def test_dates_are_never_numbers(sequence):
    model = HMM([1], [[1]], Gaussian([[0]], [[1]]))
    for batch in (
        [sequence],
        [np.ones(2), sequence],
        Batch.from_lengths(sequence, [len(sequence)]),
    ):
        with pytest.raises(TrelliumError, match=r"dates|durations|complex|not made of numbers"):
            model.score(batch)


def test_nat_among_numbers_is_missing():
    model = HMM([1], [[1]], Gaussian([[0]], [[1]]))
    assert model.score([[1.0, DATES[1], pd.NaT]]) == model.score([[1.0]])


def test_large_integers_stay_apart():
    big = [2**64 - 2, 2**64 - 1, 2**53, 2**53 + 1, 1]
    model = HMM([1], [[1]], Categorical([[0.05, 0.1, 0.2, 0.25, 0.4]], big))
    expected = np.log(model.emissions.table).sum()
    array = np.array(big, np.uint64)
    for batch in (
        [array],
        [array[:2].repeat(1), np.array(big[2:], np.int64)],
        [array, np.array([np.nan])],
        [np.ma.array(array[[0, 1, 2, 3, 4, 0]], mask=[0, 0, 0, 0, 0, 1])],
        pd.Series([*big, None], dtype="UInt64"),
        pl.Series([*big, None], dtype=pl.UInt64),
        pa.table({"x": pa.array([*big, None], pa.uint64())}),
    ):
        assert model.score(batch).sum() == pytest.approx(expected)
    assert model.score([array[:2].repeat(3)]) == pytest.approx(3 * np.log(0.05 * 0.1))
    assert set(model.sample(1, 500, seed=0).observations[0].tolist()) == set(big)


@pytest.mark.parametrize(
    "batch",
    [
        pa.array(["1", None, "3"]),
        pa.array([["1", None, "3"]]),
        pa.chunked_array([["1"], [None, "3"]]).dictionary_encode(),
        pl.Series(["1", None, "3"], dtype=pl.Categorical),
        pl.Series([["1", None, "3"]]),
        pd.Categorical(["1", None, "3"]),
        pd.DataFrame({"scoops": ["1", None, "3"]}),
    ],
)
def test_columns_of_symbols(batch):
    assert ice_cream().score(batch) == ice_cream().score([["1", None, "3"]])
    assert as_table(batch).kinds() == ["symbols"]


@pytest.mark.parametrize(
    ("batch", "kind"),
    [
        (["ACGT"], "symbols"),
        ([[True, False]], "symbols"),
        (pd.Series([1, 2], dtype="category"), "symbols"),
        ([[1, None, 2.0]], "integers"),
        ([np.array([1, np.nan])], "integers"),
        (pl.DataFrame({"date": DAYS, "n": [4, 1, None, 0]}), "integers"),
        ([[[1, 2], [3, 0.5]]], "reals"),
        ([CLEAN], "reals"),
    ],
)
def test_the_kind_of_data(batch, kind):
    assert as_table(batch).kinds()[-1] == kind


def test_strings_are_letters_where_that_is_plain():
    for batch in (["ACGTACGT"], ["ACGT", "GGA"]):
        assert initial_model(batch, 2).emissions.symbols == tuple("ACGT")
    with pytest.raises(TrelliumError, match=r"list\(word\)"):
        initial_model(["sun", "rain", "sun"], 2)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (None, "not a NoneType"),
        (pd.DataFrame({"u": U}).groupby("u"), "frame for _, frame in"),
        ("data.csv", "read_sequences"),
        ({"u": U, "v": V}, "cannot be a dict"),
        ([{1.0, 2.0}], "not a set"),
        (pl.LazyFrame({"u": U}), "collect"),
        ([np.ones(5)], "the shape T x 2$"),
        ([[[1, 10**400]]], "not made of numbers"),
    ],
)
def test_a_mistake_gets_advice_that_helps(batch, message):
    with pytest.raises(TrelliumError, match=message):
        UV.score(batch)


def test_sequences_that_can_be_read_only_once_can_be_trained_on():
    assert_same_model(initial_model((iter(row) for row in ROWS), 2), initial_model(ROWS, 2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": trellium.StartLogit(np.zeros(3), np.zeros((3, 1)))}, "for 2 states"),
        ({"start": trellium.FreeStart([[1], [1]])}, "sum to 1"),
        ({"markers": {"dead": 9}}, "the states' numbers"),
    ],
)
def test_parts_that_do_not_fit_the_states_are_refused(changes, message):
    model = trellium.HMM([1, 0], np.eye(2), trellium.Gaussian([0, 1], [1, 1]))
    with pytest.raises(TrelliumError, match=message):
        model.replace(**changes)


def test_families_refuse_arguments_that_disagree():
    with pytest.raises(TrelliumError, match="K x K"):
        trellium.TransitionLogit(np.zeros((2, 3)), np.zeros((2, 3, 1)))
    with pytest.raises(TrelliumError, match="spherical"):
        trellium.Regression([[0, 0]], np.zeros((1, 2, 1)), [np.eye(2)], spherical=True)
    with pytest.raises(TrelliumError, match="finite"):
        trellium.TransitionRates([[0, 1], [1, 0]], np.zeros((2, 2, 1))).over(1, [np.nan])


def test_removing_an_absent_end_keeps_the_family_of_transitions():
    rates = trellium.TransitionRates([[0, 1], [1, 0]])
    model = trellium.HMM([1, 0], rates, trellium.Gaussian([0, 1], [1, 1]))
    assert model.replace(end=None).transition_family is rates


def test_one_family_in_two_columns_is_summarised_with_the_covariates_of_each():
    counts = trellium.PoissonRegression([0], [[[1]]])
    both = trellium.Combined({"a": counts, "b": counts})
    model = trellium.HMM([1], [[1]], both, columns=["a", "b", "x", "y"])
    assert "b.coefficients on y" in str(model.summary())
