"""The same data gives the same model as a list, a frame, a file or through the command."""

import gzip
import json
import shutil
import struct
import subprocess
import zlib

import dask.dataframe
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from trellium import (
    HMM,
    Categorical,
    FileError,
    Gaussian,
    Shards,
    TrelliumError,
    choose_states,
    files,
    fit,
    initial_model,
    read_sequences,
)
from trellium.data.survey import survey
from trellium.learning.structure import Structure

RNG = np.random.default_rng(0)
LEVELS = np.repeat([0.0, 9.0, 0.0], 20) + RNG.normal(size=60)
MODEL = HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], Gaussian([[0], [9]], [[1], [1]]), columns=["x"])


@pytest.mark.parametrize(
    ("columns", "family"),
    [
        ({"x": LEVELS}, Gaussian),
        ({"year": np.arange(1900, 1960), "x": (100 * LEVELS).astype(int)}, Gaussian),
        ({"x": np.where(LEVELS > 4, "wet", "dry")}, Categorical),
        ({"x": (LEVELS > 4).astype(int)}, None),
        ({"a": RNG.integers(2, size=60), "b": RNG.integers(2, size=60)}, None),
    ],
)
def test_every_door_picks_one_family(command, tmp_path, columns, family):
    frame = pd.DataFrame(columns)
    frame.to_csv(tmp_path / "a.csv", index=False)
    calls = [
        lambda: fit(frame, 1).model,
        lambda: fit(read_sequences("a.csv"), 1).model,
        lambda: choose_states(frame, [1]).fit.model,
    ]
    for call in calls:
        if family is None:
            with pytest.raises(TrelliumError, match="family='bernoulli'"):
                call()
        else:
            assert type(call().emissions) is family
    for states in "1", "1-2":
        printed = command("fit", "a.csv", "--states", states, "-o", "m.hmm", fails=not family)
        if family is None:
            assert "--family bernoulli" in printed
        else:
            assert type(HMM.load("m.hmm").emissions) is family


def test_the_case_of_a_name_changes_nothing(command, tmp_path):
    frame = pd.DataFrame({"Sales": LEVELS, "Temp": RNG.normal(size=60)})
    frame.to_csv(tmp_path / "a.csv", index=False)
    expected = fit(frame, 1, emissions_on="Temp", shared="Temp", transitions_on="Temp")
    found = fit(frame, 1, emissions_on=["temp", "TEMP"], shared="tEmp", transitions_on="temP")
    assert (found.model.columns, found.bic) == (("Sales", "Temp"), expected.bic)
    options = "--emissions-on", "temp", "--shared", "TEMP", "--transitions-on", "Temp", "--json"
    printed = command("fit", "a.csv", "--columns", "sales,TEMP", "--states", 1, "-o", "m", *options)
    assert json.loads(printed)["bic"] == pytest.approx(expected.bic)
    with pytest.raises(TrelliumError, match="covariate of itself"):
        fit(frame, 1, {"sales": Gaussian}, transitions_on="SALES")
    both = frame.assign(temp=RNG.normal(size=60))
    assert fit(both, 1, emissions_on="temp").model.columns == ("Sales", "Temp", "temp")


@pytest.mark.parametrize("pieces", [1, 4])
def test_a_rare_column_is_in_the_sample(pieces):
    values = np.full((200_000, 2), np.nan)
    values[:, 0] = RNG.normal(size=len(values))
    values[150_001:150_101, 1] = rare = RNG.normal(50, 3, 100)
    shards = Shards([piece] for piece in np.split(values, pieces))
    sample, means = survey(shards.tables, lambda table: table.numbers(None, None).values)
    assert set(rare) <= set(sample[:, 1]) and len(sample) < 5000
    assert means == pytest.approx(np.nanmean(values, axis=0))


@pytest.mark.parametrize(
    "options",
    [
        {"shared": True},
        {"columns": 3},
        {"emissions_on": [["x"]]},
        {"transitions_on": 1.5},
        {"lags": "1"},
        {"lags": -1},
        {"band": 0.5},
        {"stationary": "no"},
        {"left_to_right": [0, 1]},
        {"end": np.ones(2)},
    ],
)
def test_an_option_of_the_wrong_type_is_named(options):
    with pytest.raises(TrelliumError, match=next(iter(options))):
        Structure(**options)


def test_a_dask_frame_is_to_be_computed():
    lazy = dask.dataframe.from_pandas(pd.DataFrame({"x": LEVELS}), 2)
    for call in MODEL.score, read_sequences, lambda data: fit([data], 2):
        with pytest.raises(TrelliumError, match=r"Dask.*compute\(\)"):
            call(lazy)
    for other in lazy["x"], [lazy["x"]], lazy["x"].to_dask_array():
        with pytest.raises(TrelliumError, match=r"Dask.*compute\(\)"):
            MODEL.score(other)


def test_arrow_s_copy_of_an_index_is_no_observation():
    stored = pa.Table.from_pandas(pd.DataFrame({"x": LEVELS}, RNG.permutation(60)))
    assert initial_model(stored, 2, Gaussian).columns == read_sequences(stored).columns == ("x",)


def test_the_command_shows_the_observations_that_it_used(cli, tmp_path):
    noise = np.where(np.arange(60) % 6 == 3, np.nan, RNG.normal(size=60))
    pd.DataFrame({"x": LEVELS, "z": noise}).to_csv(tmp_path / "a.csv", index=False)
    arguments = "fit", "a.csv", "--columns", "x", "--emissions-on", "z", "--lags", 1, "-o", "m"
    figures = json.loads(cli(*arguments, "--states", 1, "--json").stdout)
    assert (figures["rows"], figures["observations"]) == (60, 49)
    assert "of 49 observations" in cli(*arguments, "--states", "1-2").stdout
    assert "49 observations, in 60 rows" in cli("score", "a.csv", "-m", "m").stderr


@pytest.mark.parametrize(
    "text",
    [
        'x\n999.5\n"1,070.49"\n"2,000"\n',
        "x;\n999,5;\n1.070,49;\n2.000;\n",
        "x\n" + "999.5\n" * 400 + '"1,070.49"\n"2,000"\n',
    ],
)
def test_a_number_with_both_marks_settles_them(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert read_sequences(tmp_path / "a.csv").values[-3:, 0].tolist() == [999.5, 1070.49, 2000]


def test_chromhmm_s_marks_are_a_table_of_bins(command, tmp_path):
    (tmp_path / "a_binary.txt").write_text("K562\tchr11\nCTCF\tWCE\n" + "0\t0\n" * 6 + "1\t1\n" * 4)
    data = read_sequences(tmp_path / "a_binary.txt")
    assert (data.names, data.columns, data.values.sum()) == (["chr11"], ("CTCF", "WCE"), 8)
    command("fit", "a_binary.txt", "--states", 2, "--family", "bernoulli", "-o", "m")
    arguments = "decode", "a_binary.txt", "-m", "m", "-o", "s.bed"
    assert "--position-column, or --bin-size" in command(*arguments, fails=True)
    command(*arguments, "--bin-size", 200)
    assert (tmp_path / "s.bed").read_text() == "chr11\t0\t1200\t0\nchr11\t1200\t2000\t1\n"


@pytest.mark.parametrize(
    "top",
    [
        "# Exported: 2024-04-06\n# By: us\nK562\tchr11\nCTCF\tWCE\n",
        "Marks\n\nK562\tchr11\nCTCF\tWCE\n\n",
        '"K562"\t"chr11"\n"CTCF"\t"WCE"\n',
        "K562,chr11\nCTCF,WCE\n",
    ],
)
def test_chromhmm_s_marks_as_other_programs_save_them(tmp_path, top):
    rows = "0\t1\n" * 5
    (tmp_path / "a.txt").write_text(top + (rows.replace("\t", ",") if "," in top else rows))
    data = read_sequences(tmp_path / "a.txt")
    assert (data.names, data.columns) == (["chr11"], ("CTCF", "WCE"))
    assert data.values.tolist() == [[0, 1]] * 5


def test_a_dated_table_is_no_text_whatever_its_name(tmp_path):
    rows = "".join(f"2024-01-0{day}\t{day}000\n" for day in (4, 3, 2, 1))
    (tmp_path / "a.txt").write_text("date\tcalls\n" + rows)
    assert read_sequences(tmp_path / "a.txt").values[:, 0].tolist() == [1000, 2000, 3000, 4000]


@pytest.mark.parametrize("name", ["a.fq", "a.txt"])
def test_fastq_is_its_letters(tmp_path, name):
    (tmp_path / name).write_text(text := "@r1 first\nACGN\n+\n@II>\n@r2\ntt\n+r2\n+I\n")
    data = read_sequences(tmp_path / name)
    assert (data.names, list(map(list, data))) == (["r1", "r2"], [[*"ACG", None], [*"TT"]])
    (tmp_path / name).write_text(text[:-3])
    with pytest.raises(FileError, match="line 5: a FASTQ record"):
        read_sequences(tmp_path / name)


@pytest.mark.parametrize("name", ["a.bed", "a.txt"])
def test_bed_is_not_learned_as_words(tmp_path, name):
    (tmp_path / name).write_text("chr1\t0\t200\t0.5\nchr1\t200\t400\t1.5\n")
    with pytest.raises(FileError, match=r"places in a genome.*columns="):
        read_sequences(tmp_path / name)
    assert_array_equal(read_sequences(tmp_path / name, "4", sequence_column="1")[0], [[0.5], [1.5]])


@pytest.mark.parametrize(
    ("columns", "options", "bounds"),
    [
        ({"pos": [101, 150, 900, 905]}, (), [100, 150, 899, 905]),
        ({"site": [101, 150, 900, 905]}, ("--position-column", "site"), [100, 150, 899, 905]),
        ({"start": [0, 10, 50, 70], "end": [10, 20, 70, 99]}, (), [0, 20, 50, 99]),
        ({"pos": [0, 200, 600, 800]}, ("--bin-size", 200), [0, 400, 600, 1000]),
        ({"pos": [1, 201, 601, 801]}, ("--bin-size", 200), [0, 400, 600, 1000]),
        ({"start": [50, 250, 650, 850]}, ("--bin-size", 200), [50, 450, 650, 1050]),
    ],
)
@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_bed_has_the_table_s_positions(command, tmp_path, columns, options, bounds, rows):
    MODEL.save(tmp_path / "m")
    frame = pd.DataFrame({"chr": "chr18", **columns, "x": [0.1, 0.2, 9.1, 9.2]}).iloc[rows]
    frame.to_csv(tmp_path / "a.csv", index=False)
    arguments = "decode", "a.csv", "-m", "m", "-o", "s.bed", *options
    assert "--sequence-column chr" in command(*arguments, fails=True)
    command(*arguments, "--sequence-column", "chr")
    expected = "chr18\t{}\t{}\t0\nchr18\t{}\t{}\t1\n".format(*bounds)
    assert (tmp_path / "s.bed").read_text() == expected


def test_gzip_is_written_in_blocks_that_tabix_can_seek_to(tmp_path):
    content = RNG.bytes(200_000)
    with files.write_bytes(tmp_path / "a.bed.gz") as stream:
        stream.write(content)
    rest = (tmp_path / "a.bed.gz").read_bytes()
    assert gzip.decompress(rest) == content
    # The last block, as the SAM specification spells it out
    assert rest.hex().endswith("1f8b08040000000000ff0600424302001b0003000000000000000000")
    blocks = []
    while rest:
        (size,) = struct.unpack_from("<H", rest, 16)
        blocks.append(zlib.decompress(rest[: size + 1], wbits=31))
        rest = rest[size + 1 :]
    assert b"".join(blocks) == content and max(map(len, blocks)) <= 65_536


@pytest.mark.skipif(not shutil.which("tabix"), reason="needs tabix")
def test_tabix_finds_the_runs_in_a_region(command, tmp_path):
    size = 20_000  # rows in no order, and runs enough for several blocks
    sites = {"chr": RNG.choice(["chr2", "chr10"], size), "pos": RNG.permutation(size) * 7 + 1}
    pd.DataFrame(sites | {"x": RNG.choice([0.0, 9.0], size)}).to_csv("sites.csv", index=False)
    levels = Gaussian([[0.0], [9.0]], [[1.0], [1.0]])
    HMM([0.5, 0.5], np.full((2, 2), 0.5), levels, columns=["x"]).save("m.hmm")
    command("decode", "sites.csv", "--sequence-column", "chr", "-m", "m.hmm", "-o", "s.bed.gz")
    subprocess.run(["tabix", "-p", "bed", "s.bed.gz"], check=True)
    found = subprocess.check_output(["tabix", "s.bed.gz", "chr2:100001-101000"], text=True)
    runs = pd.read_csv(tmp_path / "s.bed.gz", sep="\t", names=["chr", "start", "end", "state"])
    inside = runs.query("chr == 'chr2' and end > 100_000 and start < 101_000")
    assert len(inside) > 10
    assert found == inside.to_csv(sep="\t", header=False, index=False)
