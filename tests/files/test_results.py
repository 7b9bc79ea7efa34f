"""Results as frames and segments, in Python and from `decode`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from trellium import HMM, Batch, Gaussian, Multinomial, TrelliumError, read_sequences, to_hmmlearn

LEVELS = [0.0, 0.1, 9.0, 9.1, 8.9, 0.2]
STATES = ["low", "low", "high", "high", "high", "low"]
DAYS = pd.date_range("2024-02-27", periods=6, name="Date")
MODEL = HMM(
    [0.5, 0.5],
    [[0.9, 0.1], [0.1, 0.9]],
    Gaussian([[0.0], [9.0]], [[1.0], [1.0]]),
    states=["low", "high"],
    columns=["level"],
)


def frame():
    return pd.DataFrame({"Date": DAYS, "site": list("aaabbb"), "level": LEVELS})


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: [f], lambda f: iter([f["level"]])])
def test_a_pandas_index_comes_back(wrap):
    data = frame().set_index("Date").tz_localize("Europe/Oslo")
    expected = pd.DataFrame({"state": STATES}, data.index)
    for method in MODEL.decode, MODEL.posterior_decode:
        pd.testing.assert_frame_equal(method(wrap(data)).to_frame(), expected)
    for method in MODEL.posteriors, MODEL.filtered, MODEL.forward, MODEL.backward:
        expected = pd.DataFrame(method([LEVELS])[0], data.index, ["low", "high"])
        pd.testing.assert_frame_equal(method(wrap(data)).to_frame(), expected)
    assert MODEL.residuals(wrap(data)).to_frame()["level"].index.equals(data.index)
    assert MODEL.decode(wrap(data)).segments().to_dict("list") == {
        "first": list(data.index[[0, 2, 5]]),
        "last": list(data.index[[1, 4, 5]]),
        "first_row": [0, 2, 5],
        "last_row": [1, 4, 5],
        "length": [2, 3, 1],
        "state": ["low", "high", "low"],
    }


@pytest.mark.parametrize("convert", [lambda f: f, pl.from_pandas, pa.Table.from_pandas])
def test_a_frame_comes_back_in_its_own_library(convert):
    data = convert(frame())
    paths = pickle.loads(pickle.dumps(MODEL.decode(data)))
    assert type(paths.to_frame()) is type(paths.segments()) is type(data)
    assert pa.table(paths.to_frame()).to_pydict() == {"state": STATES}
    assert pa.table(paths.segments())["first"].to_pylist() == list(DAYS[[0, 2, 5]])
    assert pa.table(MODEL.posteriors(data).to_frame()).column_names == ["low", "high"]


def test_several_sequences_line_up_with_their_frame():
    data = frame().set_axis(range(10, 16))
    for batch, names in [
        ([part for _, part in data.groupby("site")], [0, 1]),
        (Batch.from_lengths(data, [3, 3]), [0, 1]),
        (read_sequences(data, "level", sequence_column="site"), ["a", "b"]),
    ]:
        paths = MODEL.decode(batch)
        expected = pd.DataFrame({"sequence": np.repeat(names, 3), "state": STATES}, data.index)
        pd.testing.assert_frame_equal(paths.to_frame(), expected)
        segments = paths.segments()
        assert segments["sequence"].tolist() == list(np.repeat(names, 2))
        assert segments["first_row"].tolist() == [0, 2, 0, 2]
        assert segments["first"].tolist() == list(DAYS[[0, 2, 3, 5]])


def test_a_frame_that_grows_later_does_not_misdate_the_result():
    data = frame()
    paths = MODEL.decode(data)
    data.loc[6] = data.loc[0]
    assert paths.segments()["first"].tolist() == list(DAYS[[0, 2, 5]])


@pytest.mark.parametrize(
    ("name", "cells", "index"),
    [
        ("Date", DAYS.strftime("%Y-%m-%d"), list(DAYS)),
        ("Date", DAYS.strftime("%d/%m/%Y"), list(DAYS.strftime("%d/%m/%Y"))),
        ("year", range(1990, 1996), list(range(1990, 1996))),
    ],
)
def test_a_file_s_dates_are_the_index(tmp_path, name, cells, index):
    pd.DataFrame({name: cells, "level": LEVELS}).to_csv(tmp_path / "a.csv")
    paths = MODEL.decode(read_sequences(tmp_path / "a.csv"))
    assert (paths.to_frame().index.name, paths.to_frame().index.tolist()) == (name, index)
    assert paths.to_frame("polars").to_dict(as_series=False) == {name: index, "state": STATES}


def test_lists_and_empty_sequences():
    paths = MODEL.decode([[], LEVELS[:2], [], LEVELS[:3]])
    assert paths.segments("numpy").tolist() == [
        (1, 0, 1, 0, 1, 2, "low"),
        (3, 0, 1, 0, 1, 2, "low"),
        (3, 2, 2, 2, 2, 1, "high"),
    ]
    assert len(MODEL.decode([[]]).segments()) == len(MODEL.decode([]).to_frame()) == 0
    with pytest.raises(TrelliumError, match="one of pandas"):
        paths.to_frame("excel")


def test_decode_numbers_rows_one_way_and_keeps_columns(command, tmp_path):
    MODEL.save(tmp_path / "m.hmm")
    frame().assign(note=["=1+1", "x,y", *"cdef"]).to_csv(tmp_path / "a.csv", index=False)

    def lines(*options):
        return command("decode", "a.csv", "-m", "m.hmm", *options).splitlines()

    assert lines()[:2] == ["sequence,line,state", "1,2,low"]
    assert lines("--keep", "date,note")[:3] == [
        "sequence,line,Date,note,state",
        "1,2,2024-02-27,'=1+1,low",
        '1,3,2024-02-28,"x,y",low',
    ]
    header, first, *_ = lines("--probabilities", "smoothed", "--keep", "level")
    assert (header, first[:8]) == ("sequence,line,level,low,high", "1,2,0.0,")
    assert lines("--segments", "--sequence-column", "site")[::3] == [
        "sequence,first_line,last_line,first_Date,last_Date,length,state",
        "b,5,6,2024-03-01,2024-03-02,2,high",
    ]
    failed = command("decode", "a.csv", "-m", "m.hmm", "--keep", "day", fails=True)
    assert "no column called 'day'" in failed


def test_the_nile_breaks_at_1899(command, data):
    nile = data / "series" / "nile.csv"
    command("fit", nile, "--states", 2, "-o", "m.hmm")
    segments = command("decode", nile, "-m", "m.hmm", "--segments").splitlines()
    assert [line.split(",")[3:5] for line in segments[1:]] == [["1871", "1898"], ["1899", "1970"]]


def test_hmmlearn_goes_on_fitting_varying_totals():
    counts = np.random.default_rng(0).poisson([3, 5], (40, 2))
    model = HMM([0.5, 0.5], MODEL.transitions, Multinomial([[0.3, 0.7], [0.6, 0.4]], trials=8))
    theirs = pickle.loads(pickle.dumps(to_hmmlearn(model)))
    assert theirs.score(counts) == pytest.approx(model.score([counts])[0])
    assert theirs.fit(counts).score(counts) > model.score([counts])[0]
    assert theirs.sample(3)[0].sum(axis=-1).ravel().tolist() == [8, 8, 8]


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
@pytest.mark.parametrize(
    ("index", "firsts"),
    [
        (pd.period_range("2020", periods=6, freq="Y"), ["2020-01-01", "2022-01-01", "2025-01-01"]),
        (pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]]), ["a, 1", "a, 3", "b, 3"]),
    ],
)
def test_an_index_that_only_pandas_has_goes_into_other_libraries(index, firsts, library):
    paths = MODEL.decode(pd.DataFrame({"level": LEVELS}, index))
    assert pl.DataFrame(paths.to_frame(library))["state"].to_list() == STATES
    assert [str(first)[:10] for first in pl.DataFrame(paths.segments(library))["first"]] == firsts
