"""Tables as textbooks print them, and as students type them."""

import subprocess
import sys

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from trellium import HMM, Categorical, TrelliumError, from_hmmlearn


def write_pair(folder, transitions, emissions):
    (folder / "m.trans").write_text(transitions)
    (folder / "m.emit").write_text(emissions)
    return folder / "m"


def test_an_excerpt_is_explained_as_it_stands(cli, tmp_path):
    write_pair(tmp_path, "# N 0.3\n# V 0.1\nN V 0.4\nN N 0.2\n", "N fish 0.05\nV fish 0.02\n")
    assert "explain --partial" in cli("explain", "-m", "m", "fish", fails=True).stderr
    printed = cli("explain", "-m", "m", "--partial", "fish", "fish").stdout.splitlines()
    best, total = (float(line.split("=")[1]) for line in printed[-2:])
    assert printed[-3] == "Best path: N N"
    assert (best, total) == pytest.approx((0.015 * 0.01, 0.015 * (0.01 + 0.008)))
    write_pair(tmp_path, "# N 0.9\n# V 0.3\n", "N fish 0.05\nV fish 0.02\n")
    assert "sum to 1.2" in cli("explain", "-m", "m", "--partial", "fish", fails=True).stderr


def test_janet_will_back_the_bill(cli, data):
    model = data / "course" / "models" / "janet"
    printed = cli("explain", "-m", model, "--partial", "Janet will back the bill").stdout
    assert "Best path: NNP MD VB DT NN\nP(best path, observations) = 2.0136e-15" in printed


@pytest.mark.parametrize(
    ("row", "accepted"),
    [
        ([0.175, 0.003, 0.821], True),
        ([0.33] * 3, True),
        ([0.175, 0.003, 0.819], False),
        ([0.3] * 3, False),
    ],
)
def test_rounded_numbers_have_one_rule(row, accepted, tmp_path):
    theirs = CategoricalHMM(3)
    theirs.startprob_, theirs.transmat_, theirs.emissionprob_ = row, [row] * 3, [row] * 3
    lines = [
        "".join(f"{a} {b} {p}\n" for a in sources for b, p in zip("abc", row, strict=True))
        for sources in ("#abc", "abc")
    ]
    for build in (
        lambda: HMM(row, [row] * 3, Categorical([row] * 3)),
        lambda: from_hmmlearn(theirs),
        lambda: HMM.load(write_pair(tmp_path, *lines)),
    ):
        if not accepted:
            with pytest.raises(TrelliumError, match="sum to"):
                build()
            continue
        model = build()
        for values in (model.start, model.transitions[1], model.emissions.table[2]):
            assert values == pytest.approx(np.divide(row, sum(row)), rel=1e-12)


@pytest.mark.parametrize(("number", "told"), [("", True), (" 1", False)])
def test_the_assignment_says_when_probabilities_are_random(number, told, tmp_path):
    model = write_pair(tmp_path, f"# a 1\na a{number}\n", "a x 1\n")
    command = [sys.executable, "-m", "hmm", model, "g", tmp_path / "made.obs"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ("uses random ones" in result.stderr) == told
