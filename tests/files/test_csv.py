"""Sequences in CSV files."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from trellium import FileError
from trellium.files import write_csv
from trellium.formats.series import Layout, Series

CLEAN = "id,x,y\na,1.5,-2\na,0.25,3e2\nb,4,5.5\n"
BY_ID = Layout(sequence="id")


@pytest.fixture
def read(tmp_path):
    def read(text, layout=Layout(), usual=(), numeric=True):  # noqa: B008
        (tmp_path / "d.csv").write_bytes(text.encode())
        series = Series(tmp_path / "d.csv", layout, usual, numeric, "utf-8")
        return [list(entry.values) for entry in series.entries()]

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
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("id,x,y", "ID,X,Y"),
        "Readings, May 2026\n\n" + CLEAN,
        "Readings,,\n,,\n" + CLEAN,
        'id,x,y\na,"1,5",-2\na,"0,25",300\nb,4,"5,5"\n',
        ",id,x,y\n0,a,1.5,-2\n1,a,0.25,300\n2,b,4,5.5\n",
    ],
)
def test_files_as_people_save_them(text, read):
    assert read(text, BY_ID) == [[1.5, -2, 0.25, 300], [4, 5.5]]


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n2\n-3.25\n",
        "level\n1.5\n\n2\n-3.25",
        "River level\nlevel\n1.5\n2\n-3.25\n",
        "Gauge 12, 2026\n\nlevel\n1.5\n2\n-3.25\n",
        "level;\n1,5;\n2;\n-3,25;\n",
    ],
)
def test_a_single_column(text, read):
    assert read(text) == [[1.5, 2, -3.25]]


def test_columns_go_by_the_model_s_names(read):
    assert read("Y,note,X\n1,hello,2\n", usual=("x", "y")) == [[2, 1]]
    assert read("level\n1,5\n2,25\n", usual=("level",)) == [[1.5, 2.25]]
    with pytest.raises(FileError, match="no column called 'y'"):
        read("z,x\n1,2\n", usual=("x", "y"))


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        ("level\n1,5\n2,25\n", Layout(), "decimal commas.*--delimiter"),
        ("x;y\n1.234;5\n12;6\n", Layout(), "line 2: .*thousands.*--decimal"),
        ('x,y\n"1,234",5\n', Layout(), "line 2: .*thousands"),
        ("x;y\n1,5;2\n2.5;3\n", Layout(), "line 2: .*--decimal"),
        ("0,1\n3,4\n", Layout(), "line 1: .*header or data"),
        ("x,y\n1,2\n3\n4,5\n", Layout(), "line 3: 1 cells"),
        ("x,y\n1,2\n3,oops\n", Layout(), "line 3: 'oops' in column 'y'"),
        ("x\nabout 2.5\n3.5\n", Layout(), "line 2: 'about 2.5'"),
        ("id,x\na,1\nb,2\na,3\n", BY_ID, "line 4: sequence 'a' comes back"),
        ("x,w\n1,2\n3,4\n", Layout(weight="w"), "line 3: .*one weight"),
        (CLEAN, Layout(values=("z",)), "no column called 'z'; the columns are id, x, y"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(text, layout, message, read):
    with pytest.raises(FileError, match=message):
        read(text, layout)


def test_the_options_settle_what_is_ambiguous(read):
    assert read("x;y\n1.234,5;5\n", Layout(decimal=",")) == [[1234.5, 5]]
    assert read("level\n1,5\n", Layout(delimiter=";")) == [[1.5]]


def test_symbols(read):
    assert read("sky\nsun\nlight rain\nsun\n", numeric=False) == [["sun", "light rain", "sun"]]
    with pytest.raises(FileError, match="may be a header or a symbol"):
        read("sun\nrain\nsun\n", numeric=False)


@pytest.mark.parametrize("seed", range(16))
def test_what_pandas_writes_reads_back_exactly(seed, read):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(30, 1 + seed % 3)) * 10.0 ** rng.integers(-9, 9, (30, 1))
    values[5, 0] = np.nan
    frame = pd.DataFrame(values, columns=None if seed % 4 == 0 else [*"abc"][: values.shape[1]])
    style = {"sep": ";", "decimal": ","} if seed % 4 == 1 else {}
    usual = ("a",) * (values.shape[1] == 1 and bool(style))
    assert_array_equal(read(frame.to_csv(index=seed >= 8, **style), usual=usual), [values.ravel()])


def test_text_stays_text_in_a_spreadsheet():
    write_csv(stream := io.StringIO(), [["=1+1", "@x", "-2.5", -3, 'a,"b"']])
    assert next(csv.reader([stream.getvalue()])) == ["'=1+1", "'@x", "-2.5", "-3", 'a,"b"']
