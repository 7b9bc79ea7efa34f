"""The order of time: models run in it, and results keep to the order of the rows."""

import csv
import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from trellium import (
    HMM,
    FileError,
    Gaussian,
    Poisson,
    Regression,
    SequenceError,
    Shards,
    TrelliumError,
    files,
    plot_states,
    read_sequences,
)
from trellium.data.reading import ReadOptions, SequenceFile
from trellium.data.roles import Expected
from trellium.data.table import as_table
from trellium.learning.shards import naming_rows

# This chain goes round one way, so that a series and its reverse score differently.
CYCLE = [[0.7, 0.29, 0.01], [0.01, 0.7, 0.29], [0.29, 0.01, 0.7]]
MODEL = HMM([0.8, 0.1, 0.1], CYCLE, Gaussian([[0], [2], [4]], [[1], [1], [1]]), columns=["x"])
SIZE = 40
X = MODEL.sample(1, SIZE, seed=0).observations[0][:, 0]
DAYS = pd.date_range("1999-12-10", periods=SIZE)
ORDERS = {
    "rising": np.arange(SIZE),
    "falling": np.arange(SIZE)[::-1],
    "shuffled": np.random.default_rng(0).permutation(SIZE),
}
each_order = pytest.mark.parametrize("rows", ORDERS.values(), ids=ORDERS)


def dated(times=DAYS, name="date"):
    return pd.DataFrame({name: times, "x": X})


def table(text):
    return list(csv.DictReader(text.splitlines()))


@each_order
@pytest.mark.parametrize(
    "make",
    [
        lambda f: f,
        lambda f: f.set_index("date"),
        lambda f: f.set_index("date")["x"],
        lambda f: f.set_index("date").rename_axis(None).tz_localize("Europe/Berlin"),
        lambda f: f.set_index("date").to_period("D"),
        lambda f: f.assign(site="a").set_index(["site", "date"]),
        lambda f: f.assign(date=f["date"] - DAYS[0]).set_index("date"),
        lambda f: f.assign(date=f["date"].dt.date),
        lambda f: f.assign(date=f["date"].dt.to_period("D")),
        lambda f: f.assign(date=f["date"].dt.strftime("%d %b %Y")).set_index("date"),
        lambda f: f.assign(date=(f["date"] - DAYS[0]).dt.days).rename(columns={"date": "year"}),
        lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
        lambda f: f.to_records(index=False),
        lambda f: f.to_dict("records"),
        lambda f: pl.from_pandas(f).cast({"date": pl.Date}),
        lambda f: pa.Table.from_pandas(f.set_index("date").rename_axis(None)),
    ],
)
def test_a_frame_is_modelled_in_time_and_answered_by_row(make, rows):
    given = make(dated().iloc[rows])
    assert_allclose(MODEL.score([given]), MODEL.score([X]))
    assert_allclose(MODEL.filtered([given]).values, MODEL.filtered([X]).values[rows])
    assert_allclose(MODEL.forecast(given, 2).mean, MODEL.forecast(X, 2).mean)
    for library in "pandas", "polars", "pyarrow", "numpy":
        segments = MODEL.decode([given]).segments(library)
        assert_array_equal(segments["length"], MODEL.decode([X]).segments()["length"])
        assert_array_equal(rows[segments["first_row"]], MODEL.decode([X]).segments()["first_row"])


@pytest.mark.parametrize("order", ["rising", "falling"])
@pytest.mark.parametrize(
    ("step", "spelling"),
    [
        ("D", "%Y-%m-%d"),
        ("D", "%Y/%m/%d"),
        ("D", "%Y%m%d"),
        ("D", "%d/%m/%Y"),
        ("D", "%m/%d/%Y"),
        ("D", "%d.%m.%y"),
        ("D", "%y-%m-%d"),
        ("D", "%d-%b-%y"),
        ("D", "%B %d, %Y"),
        ("D", "%a, %d %b %Y"),
        ("D", "%Y年%m月%d日"),
        ("MS", "%m/%d/%Y"),
        ("MS", "%Y-%m"),
        ("MS", "%Y%m"),
        ("MS", "%b-%y"),
        ("MS", "%m/%Y"),
        ("MS", "%YM%m"),
        ("W", "%G-W%V"),
        ("YS", "%Y"),
        ("YS", "%d/%m/%y"),
        ("h", "%m/%d/%Y %I:%M %p"),
        ("h", "%Y-%m-%dT%H:%M:%SZ"),
        ("min", "%H:%M"),
        ("50ms", "%Y-%m-%d %H:%M:%S.%f"),
    ],
)
def test_dates_of_any_spelling(tmp_path, step, spelling, order):
    texts = pd.date_range("1999-12-10", periods=SIZE, freq=step).strftime(spelling)
    dated(texts).iloc[ORDERS[order]].to_csv(tmp_path / "a.csv", index=False)
    data = read_sequences(tmp_path / "a.csv")
    assert_array_equal(data.values[:, 0], X)
    assert_array_equal(data.to_frame()["x"], X[ORDERS[order]])
    assert as_table(data).notes == []


@pytest.mark.parametrize(
    "texts",
    [
        ["1999Q4", "2000 Q1", "Q2 2000"],
        ["9/30/2020", "10/1/2020", "10/12/2020"],
        ["1st May 2020", "2nd May 2020", "3 June 2020"],
        ["2020-10-25 02:30+02:00", "2020-10-25 02:00+01:00", "2020-10-24 21:00-05:00"],
        ["2020-01-01 00:00:00.25", "2020-01-01 00:00:00.5", "2020-01-01 00:00:01"],
    ],
)
def test_spellings_may_differ_within_a_column(texts):
    frame = pd.DataFrame({"when": texts, "x": [1.5, 2.5, 3.5]})
    assert read_sequences(frame[::-1]).values.ravel().tolist() == [1.5, 2.5, 3.5]


def test_a_long_column_of_dates_is_read_as_pandas_reads_it():
    minutes = pd.date_range("2019-12-01", periods=70_000, freq="7min")
    frame = pd.DataFrame({"date": minutes.strftime("%m/%d/%Y %I:%M %p"), "x": 0.5})
    assert_array_equal(read_sequences(frame[::-1]).origin.times.moments, minutes.to_numpy())


@each_order
def test_a_day_and_a_time_of_day_go_together(tmp_path, rows):
    hours = pd.date_range("2020-01-30", periods=SIZE, freq="5h")
    frame = dated(hours.strftime("%d/%m/%Y")).assign(time=hours.strftime("%H:%M")).iloc[rows]
    frame.to_csv(tmp_path / "a.csv", index=False)
    for source in frame, tmp_path / "a.csv":
        assert_array_equal(read_sequences(source).values[:, 0], X)


@each_order
def test_labels_paths_and_errors_go_by_row(rows):
    given = dated().iloc[rows]
    labels = np.where(np.arange(SIZE) % 7 == 0, 1, None)
    expected = MODEL.decode([X], [labels])[0]
    assert_array_equal(MODEL.decode(given, [labels[rows]])[0], expected[rows])
    assert_array_equal(as_table(given).paths_in_row_order(0, expected[None])[0], expected[rows])
    counts = HMM([1], [[1]], Poisson([[2.0]]), columns=["x"])
    for bad in -1, np.inf:
        spoiled = given.assign(x=np.where(np.arange(SIZE) == 3, bad, 1.0))
        with pytest.raises(SequenceError, match="sequence 0, position 3"):
            counts.score(spoiled)
    tables = Shards([[X], given]).tables
    with pytest.raises(SequenceError) as caught, naming_rows(tables), naming_rows(tables):
        raise SequenceError(1, 5, "no")
    assert rows[caught.value.position] == 5


def test_each_frame_of_a_batch_has_its_own_order():
    batch = [dated()[::-1], X[:, None], dated().set_index("date")[::-1], dated(), dated()[::-1]]
    assert_allclose(MODEL.score(batch), MODEL.score([X] * 5))


@pytest.mark.parametrize(
    "other",
    [
        {"time": np.random.default_rng(1).integers(300, 900, SIZE)},  # how long a reaction took
        {"lap": [f"1:{second}" for second in 10 + ORDERS["shuffled"] ** 2 % 50]},
        {"position": -np.arange(SIZE)},
        {"month": np.arange(SIZE) % 12},
        {"born": DAYS[0]},
        {"treated": DAYS[::-1].where(np.arange(SIZE) % 9 == 0)},
    ],
)
def test_what_is_no_time_moves_no_row(other):
    frame = pd.DataFrame({**other, "x": X})
    assert MODEL.score(frame) == MODEL.score([X]) == MODEL.score(read_sequences(frame, "x"))


@pytest.mark.parametrize(
    ("name", "times", "question"),
    [
        ("date", DAYS[:20].append(DAYS[:20]), "row 20: 1999-12-10 comes twice.*sequence_column="),
        ("date", DAYS[20:].append(DAYS[:20]), "row 20: time starts again.*sequence_column="),
        ("year", np.arange(2020, 2010, -1).repeat(4), "row 1: 2020 comes twice"),
        ("date", DAYS.where(np.arange(SIZE) != 7), "row 7: this row has no time"),
        ("date", ["Transform:", *DAYS[1:].astype(str)], "row 0: .*'Transform:'"),
        ("born", DAYS[0] + pd.to_timedelta(ORDERS["shuffled"] ** 2, "D"), "out of order"),
        (
            "date",
            [f"{1 + n // 7}/{1 + n % 7}/2020" for n in ORDERS["shuffled"]],
            "which is the day",
        ),
    ],
)
def test_an_order_that_is_open_is_a_question(name, times, question):
    frame = dated(times, name)
    with pytest.raises(TrelliumError, match=f"{question}.*time_column=False"):
        read_sequences(frame, "x")
    with pytest.raises(SequenceError, match=r"time_column=False.*read_sequences"):
        MODEL.score(frame)
    assert_array_equal(read_sequences(frame, "x", time_column=False).values[:, 0], X)


def test_a_named_column_of_time_settles_it(command, tmp_path):
    rows = np.roll(np.arange(SIZE), 9)
    dated(np.arange(SIZE) ** 1.5, "age").iloc[rows].to_csv(tmp_path / "a.csv", index=False)
    assert_array_equal(read_sequences(tmp_path / "a.csv", time_column="Age").values[:, 0], X)
    MODEL.save(tmp_path / "m.hmm")
    dated().iloc[rows].to_csv(tmp_path / "a.csv", index=False)
    arguments = "score", "a.csv", "-m", "m.hmm"
    asked = command(*arguments, fails=True)
    assert "line 11" in asked and "--sequence-column" in asked and "--time-column none" in asked
    for value, expected in ("date", X), ("none", X[rows]):
        score = float(command(*arguments, "--time-column", value))
        assert score == pytest.approx(MODEL.score([expected])[0])


def test_a_blank_row_keeps_its_place_among_falling_dates(tmp_path):
    (tmp_path / "a.csv").write_text("date,x\n2020-01-04,4\n,\n2020-01-02,2\n2020-01-01,1\n")
    data = read_sequences(tmp_path / "a.csv", blank_rows="missing")
    assert_array_equal(data.values[:, 0], [1, 2, np.nan, 4])


def panel():
    """Two sites whose rows take turns, newest first."""
    sites = [dated().assign(site="b"), dated().assign(site="a", x=X[::-1])]
    return pd.concat(sites).sort_values("date", ascending=False, kind="stable", ignore_index=True)


def test_sequences_may_take_turns(command, tmp_path):
    frame = panel()
    frame.to_csv(tmp_path / "a.csv", index=False)
    expected = np.column_stack(list(MODEL.decode([X, X[::-1]])))[::-1].ravel()
    for source in frame, frame.set_index(["site", "date"]), pl.from_pandas(frame), "a.csv":
        data = read_sequences(source, sequence_column="site")
        assert (data.names, data[0][:, 0].tolist()) == (["b", "a"], X.tolist())
        result = MODEL.decode(data).to_frame()
        assert (list(result["sequence"]), list(result["state"])) == (["b", "a"] * SIZE, [*expected])
    MODEL.save(tmp_path / "m.hmm")
    arguments = "a.csv", "-m", "m.hmm", "--sequence-column", "site"
    rows = table(command("decode", *arguments))
    assert [(int(row["line"]), int(row["state"])) for row in rows] == [*enumerate(expected, 2)]
    first = table(command("decode", *arguments, "--segments"))[0]
    assert (first["sequence"], first["first_date"], first["first_line"]) == (
        "b",
        "1999-12-10",
        "80",
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_sequence_may_come_back_many_blocks_later(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    ids = np.arange(100).repeat(rng.integers(1, 20, 100))
    ids[rng.integers(len(ids) // 2, size=3)] = rng.integers(50, size=3)
    pd.DataFrame({"id": ids, "x": np.arange(len(ids))}).to_csv(tmp_path / "a.csv", index=False)
    monkeypatch.setattr(files, "_BLOCK_BYTES", 100)
    options = ReadOptions(sequence_column="id", columns=("x",))
    blocks = list(SequenceFile(tmp_path / "a.csv", options, Expected()).blocks(50))
    found = [pair for block in blocks for pair in zip(block.names, block, strict=True)]
    assert len(blocks) > 5 and len(found) == len(set(ids))
    for name, values in found:
        assert_array_equal(values[:, 0], np.flatnonzero(ids == int(name)))


def test_a_pipe_says_when_a_sequence_comes_back_too_late(cli, tmp_path):
    MODEL.save(tmp_path / "m.hmm")
    text = "id,x\n" + "".join(f"{row // 1000},0.5\n" for row in range(200_000)) + "0,1\n"
    result = cli("score", "-", "-m", "m.hmm", "--sequence-column", "id", stdin=text, fails=True)
    assert "line 200002: sequence '0' comes back" in result.stderr


def test_a_long_gap_is_noted_and_a_weekend_is_not():
    days = pd.bdate_range("2024-01-01", periods=SIZE)
    assert as_table(dated(days)).notes == []
    broken = dated(days[:5].append(days[5:] + pd.Timedelta(days=70)))[::-1]
    for batch in broken, read_sequences(broken):
        (note,) = as_table(batch).notes
        assert "'date' has a gap of 73 usual steps after 2024-01-05" in note


@pytest.mark.parametrize(
    ("top", "columns"),
    [
        ("sasdate,RPI,M1\nTransform:,5,6\n", ("RPI", "M1")),
        ("Price,Close,Open\nTicker,ACME,ACME\nDate,,\n", ("Close", "Open")),
        ("Price,Close,Close\nTicker,A,B\nDate,,\n", ("Close A", "Close B")),
        ("Station,Oslo,Norway\ndate,rain,wind\n,mm,m/s\n", ("rain", "wind")),
        ("Readings, May, 2020\n\nTag,Regen,Wind\nEinheit,mm,m/s\n", ("Regen", "Wind")),
    ],
)
@pytest.mark.parametrize("times", [["1/1/1959", "2/1/1959", "3/1/1959"], [1959, 1960, 1961]])
def test_rows_above_the_first_date_are_header(tmp_path, top, columns, times):
    body = "".join(f"{time},{row}.5,7.25\n" for row, time in enumerate(times))
    (path := tmp_path / "a.csv").write_text(top + body)
    data = read_sequences(path, () if "/" in body else columns)
    assert (data.columns, data.values[:, 0].tolist()) == (columns, [0.5, 1.5, 2.5])


@pytest.mark.parametrize(("row", "line"), [("Avg.,2\n", 5), (",2\n", 2), ("2020-02-30,2\n", 2)])
def test_a_row_without_a_date_is_a_question(tmp_path, row, line):
    rows = ["date,x\n", "2020-03-01,1\n", "2020-03-02,3\n", "2020-03-03,5\n"]
    rows.insert(line - 1, row)
    (tmp_path / "a.csv").write_text("".join(rows))
    with pytest.raises(FileError, match=f"line {line}: this row has no time.*footer="):
        read_sequences(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("code", "times", "row"),
    [("-999", [0, 4, -999, 9], 2), ("-1", [-1, 0, 4, 9], 0), ("999", [0, 4, 9, 999], 3)],
)
def test_the_missing_code_is_no_time(tmp_path, code, times, row):
    frame = pd.DataFrame({"when": times, "x": [1.5, 2.5, 3.5, 4.5]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(FileError, match=f"line {row + 2}: this row has no time"):
        read_sequences(tmp_path / "a.csv", "x", time_column="when", missing=code)
    with pytest.raises(TrelliumError, match=f"row {row}: this row has no time"):
        read_sequences(frame, "x", time_column="when", missing=code)


@pytest.mark.parametrize(("code", "times"), [("0", [0, 11, 12]), ("9", [0, 7, 9])])
def test_a_true_time_may_equal_the_missing_code(code, times):
    frame = pd.DataFrame({"when": times, "x": [1.5, float(code), 3.5]})
    data = read_sequences(frame, "x", time_column="when", missing=code)
    assert_array_equal(data.values[:, 0], [1.5, np.nan, 3.5])


@pytest.mark.parametrize("clock", ["10:75", "10:15:75", "31:00", "14:00 AM"])
def test_a_slip_in_a_time_of_day_is_not_carried(tmp_path, clock):
    rows = "time,x\n2020-03-01 09:00,1\n2020-03-01 {},2\n2020-03-03 09:00,3\n"
    (tmp_path / "a.csv").write_text(rows.format(clock))
    with pytest.raises(FileError, match="line 3: this row has no time"):
        read_sequences(tmp_path / "a.csv")
    for unusual in ("24:00", "23:59:60", "14:00 PM"):
        (tmp_path / "a.csv").write_text(rows.format(unusual))
        assert read_sequences(tmp_path / "a.csv").values[:, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("header", "first", "other"),
    [("date,x", ",sun", "{},sun"), ("who,x,date", "ann,1,pending", "bob,1,{}")],
)
def test_a_first_row_like_the_others_is_never_taken_for_header(tmp_path, header, first, other):
    rows = [header, first, *(other.format(day.date()) for day in DAYS)]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    with pytest.raises(FileError, match="line 2: this row has no time"):
        read_sequences(tmp_path / "a.csv", "x")


@each_order
def test_a_picture_runs_in_time(rows):
    found, expected = (plot_states(MODEL, frame).axes[0] for frame in (dated().iloc[rows], dated()))
    assert found.lines and found.get_xlim() == expected.get_xlim()
    for line, other in zip(found.lines, expected.lines, strict=True):
        assert_array_equal(line.get_xydata(), other.get_xydata())


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow", "numpy"])
@pytest.mark.parametrize(
    "make", [lambda f: f, lambda f: f.set_index("date"), pl.from_pandas, pa.Table.from_pandas]
)
def test_dates_keep_their_zone(make, library):
    frame = dated(pd.date_range("2024-03-01", periods=SIZE, tz="Europe/Berlin"))
    first = pd.Timestamp(str(MODEL.decode(make(frame)).segments(library)["first"][0]))
    assert first.isoformat() == "2024-03-01T00:00:00+01:00"


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_periods_and_several_levels_convert(library):
    def first(frame):
        return pa.table(MODEL.decode(frame).segments(library))["first"][0].as_py()

    day = datetime.datetime(1999, 12, 10)
    assert first(dated().set_index("date").to_period("D")) == day
    assert first(dated().assign(site="a").set_index(["site", "date"])) == day
    assert first(dated(range(SIZE), "n").assign(site="a").set_index(["site", "n"])) == "a, 0"


@pytest.mark.parametrize("start", ["2024-03-01", "2024-03-01 00:00:00.000000001"])
def test_dates_name_sequences(start):
    days = pd.date_range(start, periods=2, unit="ns")
    data = read_sequences(dated(days.repeat(SIZE // 2), "night"), sequence_column="night")
    assert list(map(pd.Timestamp, data.names)) == list(days)
    assert MODEL.decode(data).to_frame()["sequence"].tolist() == list(days.repeat(SIZE // 2))


def test_each_sequence_is_forecast_with_its_own_covariates(command, tmp_path):
    family = Regression([0.0], [[[1.0, 10.0]]], [1.0], lags=1)
    HMM([1], [[1]], family, columns=["x", "z"]).save(tmp_path / "m.hmm")
    panel().assign(z=0.0).to_csv(tmp_path / "a.csv", index=False)
    arguments = "forecast", "a.csv", "-m", "m.hmm", "--sequence-column", "site", "--steps", 2
    ahead = "site,date,z\na,2001-01-02,4\nb,2001-01-02,2\na,2001-01-01,3\nb,2001-01-01,1\n"
    (tmp_path / "z.csv").write_text(ahead)
    rows = table(command(*arguments, "--covariates", "z.csv"))
    assert [row["sequence"] for row in rows] == [*"bbaa"]
    expected = [X[-1] + 10, X[-1] + 30, X[0] + 30, X[0] + 70]
    assert_allclose([float(row["x mean"]) for row in rows], expected)
    (tmp_path / "z.csv").write_text("z\n1\n2\n")
    rows = table(command(*arguments, "--covariates", "z.csv"))
    assert float(rows[2]["x mean"]) == pytest.approx(X[0] + 10)
    (tmp_path / "z.csv").write_text("site,z\na,1\na,2\n")
    assert "sequence 'b' has 0 rows" in command(*arguments, "--covariates", "z.csv", fails=True)


def test_the_federal_funds_rate_newest_first(command, tmp_path, data):
    frame = pd.read_csv(data / "series" / "fedfunds.csv")
    forecasts = []
    for rows in frame, frame[::-1]:
        rows.to_csv(tmp_path / "a.csv", index=False)
        command("fit", "a.csv", "--states", 2, "--lags", 1, "-o", "m.hmm")
        forecasts.append(command("forecast", "a.csv", "-m", "m.hmm"))
    assert forecasts[0] == forecasts[1]
    assert float(table(forecasts[1])[0]["fedfunds mean"]) < 0.5
