"""Sequences in CSV files and data frames."""

import csv
import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from oracles import assert_same_model

from trellium import FileError, Gaussian, TrelliumError, files, supervised
from trellium.data.csv_writer import write_csv
from trellium.data.reading import ReadOptions, SequenceFile, read_sequences
from trellium.data.roles import Expected

CLEAN = "id,x,y\na,1.5,-2\na,0.25,3e2\nb,4,5.5\n"
BY_ID = {"sequence_column": "id"}
AS_IS = {"time_column": False}
NAN = float("nan")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "d.csv"


@pytest.fixture(params=[7, 1 << 19], ids=["cut", "whole"])
def read(path, request, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", request.param)

    def read(text, **options):
        path.write_bytes(text.encode())
        return [sequence.ravel().tolist() for sequence in read_sequences(path, **options)]

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", "  ").replace("\n", " \n"),
        CLEAN.replace(",", ", ").replace("\n", "\t \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\nb", "\n,,\nb") + ",,\n",
        CLEAN.replace("id,x,y", "ID,X,Y"),
        "Readings, May 2026\n\n" + CLEAN,
        "Readings,,\n,,\n" + CLEAN,
        'id,x,y\na,"1,5",-2\na,"0,25",300\nb,4,"5,5"\n',
        ",id,x,y\n0,a,1.5,-2\n1,a,0.25,300\n2,b,4,5.5\n",
        '"id" "x" "y"\n"1" "a" 1.5 -2\n"2" "a" 0.25 300\n"3" "b" 4 5.5\n',
    ],
)
def test_files_as_people_save_them(text, read):
    assert read(text, **BY_ID) == [[1.5, -2, 0.25, 300], [4, 5.5]]


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n2\n-3.25\n",
        "level\n\n1.5\n2\n-3.25\n\n",
        'Report\n""\nlevel\n1.5\n2\n-3.25\n',
        "River level\nlevel\n1.5\n2\n-3.25\n",
        "Gauge 12, 2026\n\nlevel\n1.5\n2\n-3.25\n",
        "level;\n1,5;\n2;\n-3,25;\n",
        "year,level\n1871,1.5\n1872,2\n1874,-3.25\n",
        "Day of reading,level\n31/01/2020,1.5\n01/02/2020,2\n02/02/2020,-3.25\n",
        "Datum;level\n31.01.2020;1,5\n01.02.2020;2\n02.02.2020;-3,25\n",
        "# t level\n1 1.5\n2 2\n3 -3.25\n",
        "# t,level\n1,1.5\n2,2\n3,-3.25\n",
        "2020-01-01,1.5\n2020-01-02,2\n2020-01-03,-3.25\n",
        '"level"\n"1" 1.5\n"2" 2\n"3" -3.25\n',
        '"level"\n"May" 1.5\n"June" 2\n"July" -3.25\n',
        "level\n1\t1.5\n2\t2\n3\t-3.25\n",
    ],
)
def test_a_single_column_of_observations(text, read):
    assert read(text) == [[1.5, 2, -3.25]]


COUNTER = "".join(f"{row},{row * 7 % 5}\n" for row in range(10, 20))
NOTES = 'x,note\n1,"5 inch\n2,none\n3,7 inch"\n4,none\n'


@pytest.mark.parametrize(
    ("text", "given", "question", "answer", "expected"),
    [
        ("level\n1,5\n2,25\n", {}, "line 2: .*one number", {"delimiter": ";"}, [1.5, 2.25]),
        ("9,410\n12,005\n", {}, "line 1: .*one number", {"delimiter": ","}, [9, 410, 12, 5]),
        ("n\n9 410\n1 200\n", {}, "line 2: .*one number", {"delimiter": ";"}, [9410, 1200]),
        ('n\n"9,410"\n"1,200"\n', {}, "line 2: .*thousands", {"decimal": "."}, [9410, 1200]),
        ("x;y\n1.234;5\n12;6\n", {}, "line 2: .*thousands", {"decimal": ","}, [1234, 5, 12, 6]),
        ("x,y\n1,2\n,\n3,4\n", {}, "line 3: .*empty", {"blank_rows": "skip"}, [1, 2, 3, 4]),
        ("x\ty\n\t\n3\t4\n", {}, "line 2: .*empty", {"blank_rows": "missing"}, [NAN, NAN, 3, 4]),
        ("x\n1\n\n3\n", {}, "line 3: .*empty", {"blank_rows": "missing"}, [1, NAN, 3]),
        ("id,x\na,1\n,\na,3\n", BY_ID, "line 3: .*empty", {"blank_rows": "missing"}, [1, NAN, 3]),
        ("0\n3\n4\n", {}, "line 1: .*header or data", {"header": 1}, [3, 4]),
        ("0,1\n3,4\n", {}, "line 1: .*header or data", {"header": 0}, [0, 1, 3, 4]),
        ("2023,2024\n3.5,4\n", {}, "line 1: .*header or data", {"header": 1}, [3.5, 4]),
        ("2023\n3\n4\n", {}, "line 1: .*header or data", {"header": 1}, [3, 4]),
        ("x\ty\n7\t1\t2\n9\t3\t4\n", {}, "line 1: .*one cell short", {"header": 1}, [1, 2, 3, 4]),
        ("k,x\na,1\nb,2\nTotal,3\n", {"columns": "x"}, "line 4: .*summary", {"footer": 1}, [1, 2]),
        ("k,x\na,1\nTotal,3\n", {"columns": "x"}, "line 3: .*summary", {"footer": 0}, [1, 3]),
        (NOTES, {"columns": "x"}, "line 2: .*quotation", {"quotes": "none"}, [1, 2, 3, 4]),
        (NOTES, {"columns": "x"}, "line 2: .*quotation", {"quotes": "csv"}, [1, 4]),
        ('x,n\n1,a\n2,"b\n3,c\n', {"columns": "x"}, "line 3", {"quotes": "none"}, [1, 2, 3]),
        ("sky\nsun\nNA\n", {}, "line 3: .*a symbol", {"missing": "NA"}, ["sun", None]),
        ("land\nDE\nNA\n", {}, "line 3: .*a symbol", {"missing": ""}, ["DE", "NA"]),
        ("a\nb\na\n", {}, "line 1: .*header or a symbol", {"header": 0}, ["a", "b", "a"]),
        ("id,x\n1,5\n1,6\n2,4\n", {}, "'id' may label", {"columns": "x"}, [5, 6, 4]),
        ("who,x\na,5\na,6\nb,4\n", {}, "'who' holds text", {"columns": "x"}, [5, 6, 4]),
        (
            "d,x\n2020-02-01,5\n2020-01-01,6\n2020-02-01,7\n",
            {},
            "line 4: .*twice",
            AS_IS,
            [5, 6, 7],
        ),
        ("Jahr,x\n" + COUNTER, {}, "'Jahr' counts", {"columns": "x"}, [0, 2, 4, 1, 3] * 2),
    ],
)
def test_a_question_names_the_option_that_answers_it(text, given, question, answer, expected, read):
    with pytest.raises(FileError, match=f"{question}.*{next(iter(answer))}="):
        read(text, **given)
    np.testing.assert_equal(read(text, **given, **answer), [expected])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x;y\n1,5;2\n2.5;3\n", {}, "line 2: .*decimal="),
        ("x,y\n1,2\n3\n4,5\n", {}, "line 3: 1 cells"),
        ("x,y\n1,2,3\n4\n5,6\n7,8\n", {}, "line 2: 3 cells"),
        ("x,y\n1,2\n3,oops\n", {}, "line 3: 'oops' in column 'y'"),
        ("x,y\n1,2\n3,1_0\n", {}, "line 3: '1_0' in column 'y'"),
        ("x\nabout 2.5\n3.5\n", {}, "line 2: 'about 2.5'"),
        ("x\noops\n3.5\n", {}, "line 2: 'oops'"),
        ("id,x\na,1\n,2\na,3\n", BY_ID, "line 3: the sequence column is empty"),
        ("x,w\n1,2\n3,4\n", {"weight_column": "w"}, "line 3: .*one weight"),
        (CLEAN, {"columns": "z"}, "no column called 'z'; the columns are id, x, y"),
        ("x,y\n", {}, "no sequences"),
        ("", {}, "no rows"),
    ],
)
def test_what_is_wrong_is_named(text, options, message, read):
    with pytest.raises(FileError, match=message):
        read(text, **options)


def test_columns_go_by_the_model_s_names(path):
    def read(text, *columns):
        path.write_text(text)
        expected = Expected(numeric=True, columns=columns, width=len(columns))
        return next(SequenceFile(path, ReadOptions(), expected).blocks()).values.ravel().tolist()

    assert read("Y,note,X\n1,hello,2\n", "x", "y") == [2, 1]
    assert read("level\n1,5\n2,25\n", "level") == [1.5, 2.25]
    assert read("1.5,2\n", "x", "y") == [1.5, 2]
    assert read("2024,2023\n1,2\n", "2023", "2024") == [2, 1]
    with pytest.raises(FileError, match=r"no column called 'x'.*columns="):
        read("a,b\n1,2\n", "x", "y")


def test_time_may_start_again_in_each_sequence(read):
    rows = [f"{who},{day},2020-01-0{day},{day % 2}" for who in "ab" for day in (1, 2, 3)]
    assert read("\n".join(["id,day,date,x", *rows]), **BY_ID) == [[1, 0, 1]] * 2


def test_symbols_and_quotes(read):
    assert read("sky\nsun\nlight rain\nsun\n") == [["sun", "light rain", "sun"]]
    tokens = 'word\ttag\n"\tP\nhi\tX\n"\tP\n"so"\tX\n'
    assert read(tokens, columns="word") == [['"', "hi", '"', "so"]]
    assert read('x,note\n1,"two\nlines"\n2,\n', columns="x") == [[1, 2]]


def test_a_number_can_stand_for_a_missing_one(read):
    assert_array_equal(read("x\n1\n-999.0\nNA\n", missing=-999), [[1, NAN, NAN]])


@pytest.mark.parametrize("seed", range(16))
def test_what_pandas_writes_reads_back_exactly(seed, read):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(400, 1 + seed % 3)) * 10.0 ** rng.integers(-9, 9, (400, 1))
    values[5, 0] = np.nan
    frame = pd.DataFrame(values, columns=None if seed % 4 == 0 else [*"abc"][: values.shape[1]])
    style = {"sep": ";", "decimal": ","} if seed % 4 == 1 else {}
    columns = ("a",) * (values.shape[1] == 1 and bool(style))
    text = frame.to_csv(index=seed >= 8, **style)
    assert_array_equal(read(text, columns=columns), [values.ravel()])


def test_blocks_hold_whole_sequences_however_the_file_is_cut(path, monkeypatch):
    rng = np.random.default_rng(0)
    ids = np.arange(200).repeat(rng.integers(1, 30, 200))
    pd.DataFrame({"id": ids, "x": rng.normal(size=len(ids))}).to_csv(path, index=False)
    found = []
    for size in (100, 1 << 19):
        monkeypatch.setattr(files, "_BLOCK_BYTES", size)
        blocks = list(SequenceFile(path, ReadOptions(**BY_ID), Expected()).blocks(200))
        found.append([block.lengths.tolist() for block in blocks])
        lines = np.concatenate([block.origin.lines.lines for block in blocks])
        assert lines.tolist() == list(range(2, len(ids) + 2))
    assert found[0] == found[1] and len(found[0]) > 10
    assert np.concatenate(found[0]).tolist() == np.bincount(ids).tolist()


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, None])
def test_files_and_frames_give_one_batch_with_its_labels_and_weights(make, path):
    table = {"id": [*"aaaabbb"], "x": [1.0, 2, 9, 7, 8, 0.5, 6], "w": [2.0] * 4 + [1.0] * 3}
    table["s"] = [*"llhhhlh"]
    pd.DataFrame(table).to_csv(path, index=False)
    roles = {"sequence_column": "ID", "label_column": "s", "weight_column": "w"}
    data = read_sequences(make(table) if make else path, **roles)
    assert (data.names, data.columns) == (["a", "b"], ("x",))
    batch, labels = [[1, 2, 9, 7], [8, 0.5, 6]], [[*"llhh"], [*"hlh"]]
    expected = supervised(batch, labels, Gaussian, weights=[2, 1]).replace(columns=["x"])
    assert_same_model(supervised(data, family=Gaussian), expected)
    symbols = read_sequences(make(table) if make else path, "s", sequence_column="id")
    assert list(map(list, symbols)) == labels


def test_a_frame_may_have_a_code_for_what_is_missing():
    frame = pd.DataFrame({"x": [1.5, -9], "y": ["2.5", "?"], "z": [3, -9]})
    for column, missing in (("x", -9), ("y", "?")):
        values = read_sequences(frame, column, numeric=True, missing=missing).values
        assert np.isnan(values).tolist() == [[False], [True]]
    assert read_sequences(frame, "z", numeric=False, missing=-9)[0].tolist() == [3, None]


def test_a_frame_s_faults_are_named():
    with pytest.raises(TrelliumError, match="row 2: the sequence column is empty"):
        read_sequences(pd.DataFrame({"id": [1, 2, None], "x": [0.5, 1, 2]}), **BY_ID)
    with pytest.raises(TrelliumError, match=re.escape("'id' may label the rows")):
        read_sequences(pd.DataFrame({"id": [1, 2, 1], "x": [0.5, 1, 2]}))


@pytest.mark.parametrize(
    ("name", "options", "columns", "rows"),
    [
        ("series/earthquakes.csv", {}, "count", 107),
        ("series/nile.csv", {}, "volume", 100),
        ("series/sp500.csv", {}, "ret", 5030),
        ("series/geyser.csv", {}, "waiting duration", 299),
        ("series/elk.csv", BY_ID, "step angle dist_water", 735),
    ],
)
def test_real_series_need_few_options(data, name, options, columns, rows):
    batch = read_sequences(data / name, **options)
    assert (batch.columns, len(batch.values)) == (tuple(columns.split()), rows)


def test_text_stays_text_in_a_spreadsheet():
    write_csv(stream := io.StringIO(), [["=1+1", " @x", "-2.5", -3, 'a,"b"']])
    assert next(csv.reader([stream.getvalue()])) == ["'=1+1", "' @x", "-2.5", "-3", 'a,"b"']


def test_a_row_of_units_that_gives_none_is_no_sequence(read):
    assert read("id,x\n-,\n1,0.5\n1,1.5\n2,4\n", **BY_ID) == [[0.5, 1.5], [4]]
    assert len(read("id,x\n-,\n+,0.5\n+,1.5\n", **BY_ID)) == 2


def test_numbered_sequences_are_not_split_by_a_spoiled_number(read):
    assert read("id,x\n\uff11,0.5\n1,1.5\n2,4\n", **BY_ID) == [[0.5, 1.5], [4]]
    with pytest.raises(FileError, match="line 3: the sequence column is empty"):
        read("id,x\n1,0.5\nNA,1.5\n2,4\n", **BY_ID)
    assert read("id,x\nEU,0.5\nNA,1.5\n", **BY_ID) == [[0.5], [1.5]]


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#NAME?", "#WERT!", "Err:502"])
@pytest.mark.parametrize("name", ["1", "north"])
def test_a_spreadsheet_s_error_names_no_sequence(error, name, read):
    for options in {}, {"missing": error}:
        with pytest.raises(FileError, match=f"line 3: '{re.escape(error)}' is a spreadsheet's"):
            read(f"id,x\n{name},0.5\n{error},1.5\n{name},4\n", **BY_ID, **options)
    assert read("id,x\n#1,0.5\n#TAG,1.5\n", **BY_ID) == [[0.5], [1.5]]


@pytest.mark.parametrize("name", ["1.0", "2024-01-31"])
def test_na_names_no_sequence_among_any_numbers_or_dates(name, read):
    with pytest.raises(FileError, match="line 3: the sequence column is empty"):
        read(f"id,x\n{name},0.5\nNA,1.5\n{name},4\n", **BY_ID)


def test_a_spreadsheet_s_error_is_no_symbol_or_state_unless_kept(read, path):
    text = "id,x\n1,a\n1,#REF!\n1,b\n"
    for options in {}, {"missing": "NA"}:
        with pytest.raises(FileError, match="line 3: is '#REF!' missing, or a symbol"):
            read(text, **BY_ID, **options)
    assert read(text, missing="#REF!", **BY_ID) == [["a", None, "b"]]
    assert read(text, missing="", **BY_ID) == [["a", "#REF!", "b"]]

    labelled = {"columns": "id", "label_column": "x"}
    with pytest.raises(FileError, match="line 3: is '#REF!' missing, or a state"):
        read_sequences(path, **labelled)
    assert read_sequences(path, missing="#REF!", **labelled).labels == [["a", None, "b"]]


def test_the_header_of_a_joined_file_is_no_sequence(read):
    with pytest.raises(FileError, match="line 4: the header comes again"):
        read("id,x\n1,a\n1,b\nid,x\n2,b\n", **BY_ID)
    assert read("id,x\nen,a\nid,b\n", **BY_ID) == [["a"], ["b"]]


def test_a_sign_alone_is_no_formula():
    stream = io.StringIO()
    write_csv(stream, [["+", "-", "+A1", "-\nA1"]])
    assert stream.getvalue() == "+,-,'+A1,\"'-\nA1\"\n"
