"""Profiles: Durbin's worked example, the reference globins, and the commands."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import sparse

from trellium import (
    HMM,
    Categorical,
    FileError,
    TrelliumError,
    align,
    forward_backward,
    profile_hmm,
    read_alignment,
    read_sequences,
)
from trellium.cli.main import trellium

PROTEINS = Path(__file__).parents[3] / "shared" / "data" / "proteins"
DURBIN = [
    "VGA--HAGEY",
    "V----NVDEV",
    "VEA--DVAGH",
    "VKG------D",
    "VYS--TYETS",
    "FNA--NIPKH",
    "IAGADNGAGV",
]
STOCKHOLM = "# STOCKHOLM 1.0\n#=GF ID x\n\na  AC.\nb  ACg\n#=GC RF xx.\n\na  GT\nb  -T\n//\n"


def test_durbins_counts():
    """Section 5.3 of the book works out the first column."""
    model = profile_hmm(DURBIN)
    where = model.states.index
    assert len(model.states) == 3 * 8 + 1
    first = dict(zip(model.emissions.symbols, model.emissions.table[0] * 27, strict=True))
    assert_allclose([first[letter] for letter in "VIFA"], [6, 2, 2, 1])
    onward = [model.transitions[where("M1"), where(name)] for name in ("M2", "D2", "I1")]
    assert_allclose(onward, [0.7, 0.2, 0.1])
    assert_allclose(model.transitions[where("I3"), [where("I3"), where("M4")]].toarray(), 0.4)
    assert_allclose([model.start[where("M1")], model.end[where("M8")]], [8 / 10, 8 / 9])
    assert len(profile_hmm(DURBIN, tie_inserts=False).emissions.table) == 8 + 9


def test_rows_align_back_to_their_own_profile():
    rows = ["ACgtGT-A", "AC..G-CA", "AC..GTCA", "-C..GTCA", "AC..GTCA"]
    model = profile_hmm(rows, pseudocount=0)
    assert align(model, (row.upper().replace(".", "").replace("-", "") for row in rows)) == rows
    a2m = profile_hmm([row.replace(".", "") for row in rows], pseudocount=0)
    assert_allclose(a2m.transitions.toarray(), model.transitions.toarray())
    assert align(profile_hmm(rows), [["A", "C", None, "T", "C", "A"], []]) == ["ACNTCA", "------"]


@pytest.mark.parametrize("text", [STOCKHOLM, ">a first\nAC.\nGT\n\n>b\nACg-T"])
def test_files_as_people_save_them(text, tmp_path):
    (tmp_path / "x.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
    assert read_alignment(tmp_path / "x.gz") == {"a": "AC.GT", "b": "ACg-T"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no sequences"),
        ("CLUSTAL W\n\na ACGT\n", "must begin with >"),
        (STOCKHOLM[:-3], "may be cut short"),
        (STOCKHOLM * 2, "line 14: a second alignment"),
        (STOCKHOLM.replace("GT", "G1"), "line 8: '1' is no letter"),
    ],
)
def test_faulty_files(text, cause, tmp_path):
    (tmp_path / "x").write_text(text)
    with pytest.raises(FileError, match=cause):
        profile_hmm(tmp_path / "x")


def test_faulty_rows():
    for rows, cause in [([], "no rows"), (["AC", "A"], "row 1 has 1"), (["--"], "no column")]:
        with pytest.raises(TrelliumError, match=cause):
            profile_hmm(rows)


def test_the_commands(tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(trellium, line.split(), catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    Path("rows.fa").write_text("".join(f">{n}\n{row}\n" for n, row in enumerate(DURBIN)))
    Path("new.fa").write_text(">x\nVGAUWWHAGEY\n>y\nvgahey\n")
    run("profile rows.fa -o p.model")
    run("align new.fa -m p.model -o out.sto")
    assert list(read_alignment("out.sto").values()) == align(
        HMM.load("p.model"), [[*"VGA", None, *"WWHAGEY"], [*"VGAHEY"]]
    )
    run("convert p.model q.trans")
    assert_allclose(
        *(np.array(run(f"score new.fa -m {m}").split(), float) for m in ("p.model", "q"))
    )
    assert "y,,D" in run("decode new.fa -m p.model --silent --beam 30")
    assert "silent states: 8" in run("show p.model")
    assert " D" in run("explain -m p.model VGAHEY").partition("Best path:")[2]
    assert "M1" in run("sample -m p.model --seed 0")
    run("fit new.fa -m p.model -o trained.model")
    assert HMM.load("trained.model").emits == HMM.load("p.model").emits


def hmmer_profile(path):
    """As `profile_hmm` lays its states out, but without arcs between inserts and deletes."""
    lines = [line.split() for line in path.read_text().partition("COMPO")[2].splitlines()[:-1]]

    def chances(words):
        values = np.exp([-np.inf if word == "*" else -float(word) for word in words])
        return values / values.sum()

    length = len(lines) // 3 - 1
    steps = np.zeros((3 * length + 5,) * 2)
    for node, own in enumerate(lines[2::3]):
        match, delete, insert, next_match, next_delete = 3 * node + np.arange(5)
        steps[match, [next_match, insert, next_delete]] = chances(own[:3])
        steps[insert, [next_match, insert]] = chances(own[3:5])
        steps[delete, [next_match, next_delete]] = chances(own[5:])
    table = [chances(own[1:21]) for own in lines[3::3]] + [chances(own) for own in lines[1::3]]
    emits = [length] + [row for k in range(length) for row in (k, None, length + k + 1)]
    names = ["I0", *(f"{kind}{node + 1}" for node in range(length) for kind in "MDI")]
    emissions = Categorical(table, "ACDEFGHIKLMNPQRSTVWY")
    matrix = sparse.csr_array(steps[2:-2, 2:-2])
    return HMM(steps[0, 2:-2], matrix, emissions, names, steps[2:-2, -2], emits=emits)


def test_the_reference_globins():
    if not PROTEINS.exists():
        pytest.skip("needs ../shared/data")
    model = hmmer_profile(PROTEINS / "globins4.hmm")
    globins = read_sequences(PROTEINS / "globins45.fa")
    expected = np.loadtxt(PROTEINS / "globins45.scores.tsv", skiprows=1, usecols=(1, 2))
    assert_allclose(model.score(globins), expected[:, 0], rtol=1e-10)
    assert_allclose(model.decode(globins).scores, expected[:, 1], rtol=1e-10)

    logs = model.emissions.log_density(
        model.emissions.observation_space.vocabulary.ids([*np.concatenate(list(globins))])
    )
    given = model.start, model.transitions, logs, globins.lengths, model.end, model.emits
    counts = forward_backward(*given).transitions.toarray()
    assert_allclose(
        [counts[0::3, 0::3].sum(), counts[2::3, 2::3].sum()], [35.1, 100.348], atol=1e-3
    )

    def places(rows):
        cells = (np.array(list(row.replace(".", ""))) for row in rows)
        return np.concatenate(
            [
                (2 * (~np.char.islower(own)).cumsum() + np.char.islower(own))[own != "-"]
                for own in cells
            ]
        )

    theirs = read_alignment(PROTEINS / "globins45.hmmalign.a2m").values()
    assert (places(align(model, globins)) == places(theirs)).sum() == 6502
    assert len(profile_hmm(PROTEINS / "globins4.sto", most_gaps=0.5).states) == len(model.states)


def test_gaps_and_a_final_stop_are_no_residues(tmp_path, cli):
    profile = profile_hmm(["MKVLHC*", "MRVLHC*"])
    assert profile.states == profile_hmm(["MKVLHC"]).states
    typed = ["MK-VL..HC", "mkvlhc*", "MXVLHC", "MLHC--"]
    rows = ["MKVLHC", "MKVLHC", "MXVLHC", "M--LHC"]
    assert align(profile, typed) == align(profile, rows) == rows
    profile.save(tmp_path / "p.model")
    (tmp_path / "p.fa").write_text("".join(f">s\n{row}\n" for row in typed))
    cli("align", tmp_path / "p.fa", "-m", tmp_path / "p.model", "-o", tmp_path / "out.fa")
    assert list(read_alignment(tmp_path / "out.fa").values()) == rows
    with pytest.raises(TrelliumError, match=r"position 2: unknown symbol '\*'"):
        align(profile, ["MK*LHC"])
