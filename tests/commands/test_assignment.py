"""hmm.py: every Verify step of the toolkit assignment, and the same on our own files."""

import math
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from oracles import DIARY
from running import run_in_process

import hmm
from trellium import baum_welch

ROOT = Path(__file__).parents[2]
TRAINED = "models/partofspeech.browntags.trained"


def run(folder, *arguments, fails=False):
    result = run_in_process(hmm.main, "hmm.py", folder, arguments)
    assert (result.returncode != 0) == fails, result.stderr
    return result.stderr if fails else result.stdout


def sorted_lines(path):
    return sorted(Path(path).read_text("utf-8").splitlines())


def numbers(path):
    return {tuple(line.split()[:2]): float(line.split()[2]) for line in sorted_lines(path)}


@pytest.fixture(scope="module")
def course(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    for part in ("models", "data", "gold"):
        (folder / part).mkdir()
        for path in (data / "course" / part).iterdir():
            shutil.copyfile(path, folder / part / path.name)
    run(folder, "models/partofspeech", "sup", "data/browntags.obs")
    return folder


@pytest.mark.parametrize("half", ["trans", "emit"])
def test_a_load_and_dump_and_b_supervised(course, half):
    model = hmm.HMM()
    model.load(course / "models/two_english")
    model.dump(course / "copy")
    assert sorted_lines(course / f"copy.{half}") == sorted_lines(
        course / f"models/two_english.{half}"
    )
    gold = course / f"gold/partofspeech.browntags.trained.{half}"
    assert sorted_lines(course / f"{TRAINED}.{half}") == sorted_lines(gold)


def test_c_generation(course):
    run(course, TRAINED, "g", "generated.obs")
    drawn, model = hmm.load_observations(course / "generated.obs"), hmm.HMM(course / TRAINED).model
    assert len(drawn) == 20
    assert all(1 <= len(observation) <= 15 for observation in drawn)
    assert np.isfinite(model.score([o.outputseq for o in drawn], [o.stateseq for o in drawn])).all()


@pytest.mark.parametrize(
    ("verb", "ours", "gold"),
    [
        ("v", "tagged.obs", "tagged.obs"),
        ("f", "forwardprob", "prob"),
        ("b", "backwardprob", "prob"),
    ],
)
def test_d_viterbi_and_e_probabilities(course, verb, ours, gold):
    run(course, TRAINED, verb, "data/ambiguous_sents.obs")
    expected = (course / f"gold/ambiguous_sents.{gold}").read_bytes()
    assert (course / f"data/ambiguous_sents.{ours}").read_bytes() == expected


def test_f_baum_welch(course):
    printed = run(course, "models/two_english", "unsup", "data/english_words.obs")
    assert printed == "The final model's log likelihood is -152860.669251\n"
    for half in ("trans", "emit"):
        name = f"two_english.english_words.trained.{half}"
        expected = numbers(course / "gold" / name)
        assert numbers(course / "models" / name) == pytest.approx(expected, rel=1e-8, abs=0)
    words = [o.outputseq for o in hmm.load_observations(course / "data/english_words.obs")]
    start = hmm.HMM(course / "models/two_english").model
    assert len(baum_welch(start, words, tolerance=0.1 * math.log(2)).history) == 150


def test_g_the_textbook_way_to_read_a_cipher(course):
    options = "--translock", "--restarts", "30", "--seed", "0"
    run(course, "models/encoding", "unsup", "data/message.obs", *options)
    run(course, "models/encoding.message.trained", "v", "data/message.obs")
    ours, gold = (
        [letter for o in hmm.load_observations(course / name) for letter in o.stateseq]
        for name in ("data/message.tagged.obs", "gold/message.plain.obs")
    )
    assert np.mean(np.array(ours) == gold) > 0.85


@pytest.fixture
def own(tmp_path):
    for name in ("ice_cream.trans", "ice_cream.emit", "diary.obs"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    return tmp_path


def test_the_class_on_the_diary(own):
    model, (diary,) = hmm.HMM(own / "ice_cream"), hmm.load_observations(own / "diary.obs")
    assert (diary.stateseq, diary.outputseq) == ([], list(DIARY))
    alpha, beta = model.forward(diary), model.backward(diary.outputseq)
    assert alpha[1] == pytest.approx({"cold": 0.009, "hot": 0.063})
    middle = sum(alpha[9][state] * beta[9][state] for state in alpha[9])
    found = [middle, model.forward_probability(diary), model.backward_probability(diary)]
    assert found == pytest.approx([9.127564908e-19] * 3, rel=1e-9, abs=0)
    model.viterbi(diary)
    assert diary.stateseq == ["hot"] * 13 + ["cold"] * 14 + ["hot"] * 6

    fresh = hmm.HMM()
    fresh.learn_supervised([diary])
    assert fresh.model.transitions[0].tolist() == pytest.approx([13 / 14, 1 / 14])
    assert len(fresh.generate(7)) == 7
    bits = model.learn_unsupervised([diary], 1e-9)
    assert bits == pytest.approx(math.log2(model.forward_probability(diary)))


@pytest.mark.parametrize("verb", ["f", "b"])
def test_a_probability_below_the_float_range_is_printed(own, verb):
    (own / "m.trans").write_text("# a 1.0\na a 1.0\n")
    (own / "m.emit").write_text("a x 0.1\na y 0.9\na z 0\n")
    (own / "long.obs").write_text("\n" + "x " * 400 + "y\n\nz\n")
    run(own, "m", verb, "long.obs")
    (result,) = own.glob("long.*prob")
    tiny, zero = result.read_text().split()
    assert (abs(Decimal(tiny) / Decimal("9e-401") - 1) < 1e-10, zero) == (True, "0.0")


@pytest.mark.parametrize("verb", ["sup", "unsup"])
@pytest.mark.parametrize(
    ("options", "same"),
    [
        (["--emitlock"], [False, True]),
        (["--translock", "True", "--emitlock", "False"], [True, False]),
    ],
)
def test_locks(own, verb, options, same):
    run(own, "ice_cream", "g", "drawn.obs", "--seed", "1")
    run(own, "ice_cream", verb, "drawn.obs", "--restarts", "1", *options)
    pairs = (
        (own / f"ice_cream.{h}", own / f"ice_cream.drawn.trained.{h}") for h in ("trans", "emit")
    )
    assert [numbers(before) == numbers(after) for before, after in pairs] == same


def test_faults_name_the_line(own):
    (own / "bad.obs").write_text("\n1 2\n\n3 9\n")
    assert "bad.obs, line 4: position 2: unknown symbol '9'" in run(
        own, "ice_cream", "v", "bad.obs", fails=True
    )
    assert "line 2: position 1: supervised" in run(own, "ice_cream", "sup", "bad.obs", fails=True)
    assert not list(own.glob("bad.tagged*"))
