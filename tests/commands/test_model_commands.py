"""fit, decode, score, sample, show and explain."""

import csv
import gzip
import json
import math
import shutil
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import DIARY, assert_same_model, family_model, ice_cream

from trellium import HMM, Categorical, baum_welch, supervised
from trellium.cli.main import _SUMMARIES

EXAMPLES = Path(__file__).parents[2] / "examples"
ICE = "-m", EXAMPLES / "ice_cream"
DIARY_SCORE = math.log(9.127564908e-19)


def table(text):
    return list(csv.DictReader(text.splitlines()))


def preferred(shown):
    lines = shown.split("prefers")[1].split("\n\n")[0].splitlines()[1:]
    return sorted((set(line.split(":")[1].split()) for line in lines), key=len)


@pytest.mark.parametrize("name", _SUMMARIES)
def test_help_has_an_example(cli, name):
    assert f"trellium {name}" in cli(name, "--help").stdout.partition("Example")[2]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.obs", "\n" + " ".join(DIARY) + "\n"),
        ("d.OBS.gz", "hot " * 33 + "\r\n" + "\t".join(DIARY)),
        ("d.txt", DIARY),
        ("d.csv", "scoops\n" + "\n".join(DIARY)),
        ("-", " ".join(DIARY)),
        ("-", "hot " * 33 + "\n" + " ".join(DIARY) + "\n"),
    ],
)
def test_every_format_scores_alike(cli, tmp_path, name, text):
    (tmp_path / name).write_bytes((gzip.compress if "gz" in name else bytes)(text.encode()))
    assert float(cli("score", name, *ICE, stdin=text).stdout) == pytest.approx(DIARY_SCORE)


def test_the_ways_to_decode(cli, tmp_path):
    model, arguments = ice_cream(), ("decode", "d.obs", *ICE)
    (tmp_path / "d.obs").write_text("? hot|cold hot\n1 ? 1\n")
    assert "line 2: position 2: unknown symbol '?'" in cli(*arguments, fails=True).stderr
    arguments += "--missing", "?"
    assert (
        cli(*arguments).stdout == cli(*arguments, "--posterior").stdout == "cold cold cold\n1 ? 1\n"
    )
    assert cli(*arguments, "--labels").stdout.split()[2] == "hot"
    batch = [["1", None, "1"]]
    ranked = table(cli(*arguments, "--best", 3).stdout)
    assert_allclose(
        [float(r["log_probability"]) for r in ranked], model.best_paths(batch, 3)[0].scores
    )
    assert {
        r["states"].split()[2] for r in table(cli(*arguments, "--draw", 9, "--labels").stdout)
    } == {"hot"}
    for kind, expected in (("smoothed", model.posteriors), ("filtered", model.filtered)):
        rows = table(cli(*arguments, "--probabilities", kind).stdout)
        assert_allclose([float(row["hot"]) for row in rows], expected(batch)[0][:, 1])


def test_an_output_holds_what_its_name_says(cli, tmp_path):
    cli("sample", *ICE, "-n", 2, "--length", 3, "--seed", 0, "-o", "d.tsv.gz")
    lines = gzip.decompress((tmp_path / "d.tsv.gz").read_bytes()).decode().splitlines()
    assert (lines[0], len(lines)) == ("sequence\tstate\tsymbol", 7)
    cli("decode", EXAMPLES / "diary.obs", *ICE, "-o", "out.csv")
    rows = table((tmp_path / "out.csv").read_text())
    assert [row["state"] for row in rows] == ice_cream().decode([DIARY])[0].tolist()
    assert rows[-1]["position"] == "33"


def test_a_long_line_is_decoded_whole(cli):
    diaries = ["12", DIARY * 4000]
    printed = cli("decode", "-", *ICE, "--format=text", stdin="\n".join(diaries)).stdout
    pairs = zip(ice_cream().decode(diaries), diaries, strict=True)
    assert printed.splitlines() == [" ".join(line) for pair in pairs for line in pair]


def test_the_input_may_be_the_output(cli, tmp_path):
    shutil.copy(EXAMPLES / "diary.obs", tmp_path)
    cli("decode", "diary.obs", *ICE, "-o", "diary.obs")
    states, outputs = (tmp_path / "diary.obs").read_text().splitlines()
    assert (states.count("cold"), outputs.split()) == (14, list(DIARY))
    for command in ("decode", "score", "fit"):
        assert (
            "an input too" in cli(command, "diary.obs", *ICE, "-o", "diary.obs", fails=True).stderr
        )
    assert (tmp_path / "diary.obs").read_text().splitlines() == [states, outputs]


def test_fit_is_the_library_s_and_keeps_numbers_as_names(cli, tmp_path):
    model = family_model("categorical")
    model.save(tmp_path / "m.hmm")
    drawn = cli("sample", "-m", "m.hmm", "-n", 30, "--seed", 1).stdout
    piped = "score", "-", "-m", "m.hmm"
    assert len(cli(*piped, stdin=drawn).stdout.split()) == 30
    assert "give --format" in cli(*piped, stdin="0 1\n1 0\n", fails=True).stderr
    lines = drawn.splitlines()
    for name, part in (("a.obs", lines[:20]), ("b.obs", lines[20:])):
        (tmp_path / name).write_text("\n".join(part))
    states, batch = ([list(map(int, line.split())) for line in lines[i::2]] for i in (0, 1))

    arguments = "fit", "a.obs", "b.obs", "-m", "m.hmm", "-o", "out.hmm", "--json"
    printed = cli(*arguments, "--lock", "emissions:1", "--prior", 2, "--max-iterations", 4).stdout
    expected = baum_welch(model, batch, lock={"emissions": [1]}, prior=2, max_iterations=4)
    assert_same_model(HMM.load(tmp_path / "out.hmm"), expected.model, 1e-10)
    assert json.loads(printed)["log_likelihood"] == pytest.approx(expected.model.score(batch).sum())
    assert json.loads(printed)["converged"] is False
    for options in (["--method", "supervised"], ["--labels"]):
        cli(*arguments, *options)
        assert_same_model(HMM.load(tmp_path / "out.hmm"), supervised(batch, states), 1e-10)
    for method in ("viterbi", "stepwise"):
        assert json.loads(cli(*arguments, "--method", method).stdout)["iterations"] > 0
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "a.obs",
        "b.obs",
        "m.hmm",
        "out.hmm",
    ]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("diagonal", []),
        ("tied", ["--covariance", "tied"]),
        ("mixture", ["--components", 2, "--covariance", "full"]),
        ("poisson", ["--family", "poisson"]),
        ("multinomial", ["--family", "multinomial"]),
    ],
)
def test_numbers_go_round_through_csv(cli, tmp_path, name, options):
    truth = family_model(name)
    truth.save(tmp_path / "truth.hmm")
    cli("sample", "-m", "truth.hmm", "--length", 80, "--seed", 0, "-o", "d.csv")
    rows = table((tmp_path / "d.csv").read_text())
    columns = list(rows[0])[2:]
    batch = np.array([[float(row[c]) for c in columns] for row in rows]).reshape(10, 80, -1)
    grouped = "--sequence-column", "sequence"
    arguments = "d.csv", *grouped, "--columns", ",".join(columns), "-o", "m.hmm", "--restarts", 2
    summary = json.loads(cli("fit", *arguments, "--states", 3, "--json", *options).stdout)
    assert summary["log_likelihood"] > truth.score(batch).sum()
    fitted = HMM.load(tmp_path / "m.hmm")
    assert type(fitted.emissions) is type(truth.emissions)
    scores = cli("score", "d.csv", "-m", "m.hmm", *grouped).stdout.split()
    assert_allclose(list(map(float, scores)), fitted.score(batch))
    decoded = table(cli("decode", "d.csv", "-m", "m.hmm", *grouped).stdout)
    assert [int(row["state"]) for row in decoded] == fitted.decode(batch).values.tolist()
    assert "x1, x2" in cli("show", "m.hmm", "--plot", "m.png").stdout


def test_a_word_list_is_letters_after_an_obs_file_too(cli, tmp_path):
    (tmp_path / "a.obs").write_text("\nc a t\n")
    (tmp_path / "b.txt").write_text("act\ntact\n")
    cli("fit", "a.obs", "b.txt", "--states", 1, "-o", "m")
    assert HMM.load(tmp_path / "m").emissions.symbols == ("a", "c", "t")


def test_later_files_are_read_by_the_first_one_s_columns(cli, tmp_path):
    family_model("diagonal").save(tmp_path / "m")
    (tmp_path / "a.csv").write_text("u,v\n1,2\n0,5\n")
    (tmp_path / "b.csv").write_text("V,U\n2,1\n5,0\n")
    printed = cli("fit", "a.csv", "b.csv", "-m", "m", "-o", "n", "--json", "--max-iterations", 0)
    expected = 2 * family_model("diagonal").score([[[1, 2], [0, 5]]])[0]
    assert json.loads(printed.stdout)["log_likelihood"] == pytest.approx(expected)


def test_the_number_of_states_is_chosen(cli):
    weather = EXAMPLES / "weather.csv"
    arguments = "fit", weather, "--columns", "temperature,wind", "-o", "m.hmm", "--json", "--states"
    assert json.loads(cli(*arguments, "1-4").stdout)["states"] == 2
    held = json.loads(cli(*arguments, "1-2", "--held-out", weather).stdout)
    assert held["candidates"]["2"] == pytest.approx(-2 * held["log_likelihood"])


def test_two_states_find_the_vowels(cli, tmp_path):
    cli(
        "fit", EXAMPLES / "words.txt", "--states", 2, "--restarts", 20, "-o", "m", "--plot", "h.svg"
    )
    vowels, _ = preferred(cli("show", "m", "--plot", "m.svg").stdout)
    assert set("aeiou") <= vowels <= set("aeiouy")
    assert "other starts" in (tmp_path / "h.svg").read_text()


def test_vowels_in_the_course_s_words(cli, data):
    options = "--states", 2, "--restarts", 20, "-o", "m", "--json"
    cli("fit", data / "course/data/english_words.obs", *options)
    assert preferred(cli("show", "m").stdout)[0] == set("aeiouy")
    armenian = json.loads(cli("fit", data / "course/data/armenian_words.obs", *options).stdout)
    assert armenian["log_likelihood"] / math.log(2) > -202_600


def test_explain_shows_the_numbers_of_an_exercise(cli):
    printed = cli("explain", *ICE, "3", "1").stdout
    # By hand: 0.5 * 0.7, then that times 0.8 * 0.1 to stay hot or 0.1 * 0.7 to turn cold.
    assert printed.splitlines()[2].split() == ["hot", "*0.35", "*0.028", "<hot"]
    assert "P(observations) = 0.0081" in printed
    assert "word 2: unknown symbol '4'" in cli("explain", *ICE, "3", "4", fails=True).stderr


def test_words_stay_text_in_pictures(cli, tmp_path, monkeypatch):
    words = ["$x$", r"$\frac$", "<b>"]
    model = HMM(
        [1, 0], [[0.5, 0.5], [0, 1]], Categorical([[0.2, 0.3, 0.5]] * 2, words), ["$s$", "_t"]
    )
    model.save(tmp_path / "m")
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")  # text, and not outlines
    cli("show", "m", "--plot", "m.svg")
    cli("explain", "-m", "m", *words, "--plot", "t.svg")
    for name in ("m.svg", "t.svg"):
        texts = {element.text for element in ElementTree.parse(tmp_path / name).iter()}
        assert {*words, "$s$"} <= texts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "nothing.obs", *ICE], "nothing.obs: No such file"),
        (["score", "d.obs", "-m", "nothing"], "nothing: No such file"),
        (["score", "d.obs", "-m", "d.obs"], "d.obs: not a Trellium model"),
        (["score", "uneven.obs", *ICE], "uneven.obs, line 2: "),
        (["score", "d.obs", "-m", "poisson.hmm"], "wrong kind of model"),
        (["score", "d.csv", "-m", "poisson.hmm"], "d.csv, line 3: -4 is not a count"),
        (["score", "d.obs", *ICE, "--encoding", "nonsense"], "no text encoding called"),
        (["fit", "d.obs", "bad.obs", *ICE, "-o", "m"], "bad.obs, line 4: position 1: unknown"),
        (["fit", "empty.obs", "--states", 2, "-o", "m"], "empty.obs: there are no sequences"),
        (["fit", "d.obs", "--states", 2, "-o", "no/m"], "no/m: its folder is missing"),
        (["fit", "d.obs", "--states", 99_999, "-o", "m"], "limit of 10,000"),
        (["fit", "d.obs", *ICE, "-o", "m", "--lock", "x"], "'x' is not one of"),
        (["fit", "d.obs", *ICE, "-o", "m", "--plot", "h.doc"], "must end in .png"),
        (["fit", "d.obs", *ICE, "-o", "m.json"], "m.json: this would hold a model"),
        (["decode", "d.obs", *ICE, "-o", "m.json"], "m.json: this would hold symbols"),
        (["decode", "d.obs", "-m", "pair", "-o", "pair.emit"], "pair.emit: this is an input too"),
        (["score", "bare.obs", *ICE], "bare.obs, line 1: this line of states looks like symbols"),
    ],
)
def test_bad_input_is_one_message(cli, tmp_path, arguments, message):
    texts = {
        "d.obs": "\n1 2\n",
        "bad.obs": "\n1\n\n7\n",
        "uneven.obs": "hot\n1 2\n",
        "empty.obs": "\n",
        "bare.obs": "1 2\n3 1\n",
    }
    for name, text in (texts | {"d.csv": "a,b\n1,2\n3,-4\n"}).items():
        (tmp_path / name).write_text(text)
    family_model("poisson").save(tmp_path / "poisson.hmm")
    ice_cream().save_text(tmp_path / "pair")
    result = cli(*arguments, fails=True)
    assert message in result.stderr
    assert (result.stderr.count("\n"), result.stdout, (tmp_path / "m").exists()) == (1, "", False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit d.obs --state-names a,b --folds 2 -o out.hmm", "which --state-names fixes"),
        ("fit d.obs --state-names a,b --held-out d.obs -o out.hmm", "which --state-names fixes"),
        ("fit d.obs -m m.hmm --held-out d.obs -o out.hmm", "--held-out goes with --states"),
        ("fit d.obs --states 2 --same-rows-as m.hmm -o m.hmm", "this is an input too"),
        ("profile family.sto -o out.json", "would hold a model, not .json"),
        ("convert m.trans out.json", "would hold a model, not .json"),
        ("align d.obs -m m.hmm -o out.csv", "would hold an alignment, not .csv"),
        ("decipher d.obs -o out.json", "would hold text, not .json"),
    ],
)
def test_no_option_is_ignored_and_no_output_misnamed(cli, tmp_path, arguments, message):
    shutil.copy(EXAMPLES / "diary.obs", tmp_path / "d.obs")
    shutil.copy(EXAMPLES / "family.sto", tmp_path)
    for name in "m.hmm", "m.trans":
        ice_cream().save(tmp_path / name)
    assert message in cli(*arguments.split(), fails=True).stderr
    assert not list(tmp_path.glob("out.*"))
