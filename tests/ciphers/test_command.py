import codecs
import gzip
import json
import random

import pytest

from trellium import LetterModel, encipher


def test_prints_the_plaintext_the_key_and_the_reading(cli, prose):
    result = cli("decipher", stdin=codecs.encode(prose, "rot13"))
    assert result.stdout.startswith(f"{prose}\n\nKey (ROT13):\n  a  n\n  b  o\n")
    assert result.stdout.endswith(" of them different, divided into words.\n")
    assert result.stderr == ""


def test_points_to_the_uncertain_letters(cli):
    words = encipher("the old man said that the little one had a _at on the shelf in the hall")
    cipher = " ".join("".join(chr(65 + number) for number in word) for word in words)
    result = cli("decipher", stdin=cipher)
    line, marks = result.stdout.split("Uncertain letters:\n")[1].split("\n")[:2]
    assert marks[line.index("at on") - 1] == "^"
    assert marks[line.index("the")] == " "
    assert "uncertain" in result.stderr


def test_reads_an_obs_file_as_windows_saves_it(cli, tmp_path, words):
    cipher = encipher(" ".join(words), 40)
    text = "".join(f"\r\n{' '.join(map(str, word))} \r\n" for word in cipher)
    (tmp_path / "M.OBS.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    found = json.loads(cli("decipher", "M.OBS.gz", "--json", "--seed", 3).stdout)
    assert found["plaintext"] == " ".join(words)
    assert found["key"][str(cipher[0][0])] == "t"
    assert found["convincing"]


@pytest.mark.parametrize("option", [("--language", "book.txt"), ("-m", "book.model")])
def test_takes_another_language(option, cli, tmp_path, prose):
    book = prose.replace("e", "é")
    (tmp_path / "book.txt").write_text(book * 2, "cp1252")
    LetterModel.train(book * 2).save(tmp_path / "book.model")
    (tmp_path / "c.txt").write_text(codecs.encode(book, "rot13"), "cp1252")
    cli("decipher", "c.txt", *option, "--encoding", "cp1252", "--json", "-o", "out.json")
    assert json.loads((tmp_path / "out.json").read_text("utf-8"))["plaintext"] == book


def test_says_when_no_solution_looks_like_english(cli, letters):
    noise = "".join(random.Random(0).sample(letters, 60))
    result = cli("decipher", "--json", "--spaces", "none", "--hint", "e=q", stdin=noise)
    assert "No solution looks like English" in result.stderr
    found = json.loads(result.stdout)
    assert (found["convincing"], found["key"]["e"]) == (False, "q")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.txt"], "absent.txt: No such file"),
        (["empty.txt"], "empty.txt: the cipher has no symbols"),
        (["long.txt"], "long.txt: longer than the limit"),
        (["c.txt", "--language", "empty.txt"], "empty.txt: 0 letters are too few"),
        (["c.txt", "-m", "c.txt"], "c.txt: not a Trellium model"),
        (["c.txt", "-m", "m", "--language", "t"], "not both"),
        (["c.txt", "-o", "c.txt"], "c.txt: this is an input too"),
        (["c.txt", "--hint", "e"], "not like Q=e"),
        (["c.txt", "--hint", "a=b", "--hint", "a=c"], "two letters"),
    ],
)
def test_bad_input_gets_one_message(arguments, message, cli, tmp_path):
    for name, text in {"empty.txt": "\n", "c.txt": "abc", "long.txt": "abc\n" * 500_001}.items():
        (tmp_path / name).write_text(text)
    assert message in cli("decipher", *arguments, fails=True).stderr
