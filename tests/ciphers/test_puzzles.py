"""Famous ciphers, classical keys and newspaper cryptograms, all with default options."""

import codecs
import random
import string

import pytest

from trellium import decipher
from trellium.ciphers.search import Search

LOWER = string.ascii_lowercase


def cryptogram(plain):
    return plain.translate(
        str.maketrans(LOWER, "".join(random.Random(2).sample(LOWER.upper(), 26)))
    )


@pytest.mark.parametrize(
    ("name", "goal"),
    [
        ("beale2", 0.95),
        ("beale2-commas", 0.95),
        ("goldbug", 1),
        ("zodiac340-untransposed", 0.95),
        ("zodiac408", 0.99),
    ],
)
def test_solves_a_famous_cipher(name, goal, data):
    solution = decipher((data / f"ciphers/{name}.cipher.txt").read_text("utf-8"))
    plain = (data / f"ciphers/{name.removesuffix('-commas')}.plain.txt").read_text("utf-8")
    plain = "".join(plain.lower().split())
    assert sum(map(str.__eq__, solution.plaintext, plain)) / len(plain) >= goal
    assert solution.convincing


@pytest.mark.parametrize(
    ("cipher", "plain", "name"),
    [
        ("Khoor, Zruog!", "Hello, World!", "a shift of 3"),
        ("Nggnpx ng qnja", "Attack at dawn", "ROT13"),
        ("Svool, dliow!", "Hello, world!", "Atbash"),
        ("Ihhwvc swfrcp", "Affine cipher", "the affine key 5x + 8"),
        ("DWWDFNDWGDZQWRPRUURZ", "attackatdawntomorrow", "a shift of 3"),
    ],
)
def test_names_a_classical_key(cipher, plain, name):
    solution = decipher(cipher)
    assert (solution.plaintext, solution.classical, solution.convincing) == (plain, name, True)


def test_a_classical_key_needs_no_search(monkeypatch, prose):
    monkeypatch.delattr(Search, "run_round")
    assert decipher(codecs.encode(prose, "rot13")).plaintext == prose


@pytest.mark.parametrize("plain", ["there was a", "our society has", "many of today's"])
def test_a_few_words_under_a_random_key_are_not_taken_for_a_shift(plain):
    assert decipher(cryptogram(plain)).classical is None


def test_a_hint_overrules_a_classical_key():
    solution = decipher("Khoor, Zruog!", hints={"k": "j"})
    assert solution.plaintext[0] == "J"
    assert solution.classical != "a shift of 3"


def test_a_key_that_is_nearly_a_shift_is_not_taken_for_one(words):
    plain = " ".join(words[:30])
    solution = decipher(plain.translate(str.maketrans(LOWER, "edfghijklmnopqrstuvwxyzabc")))
    assert (solution.plaintext, solution.classical) == (plain, None)


@pytest.mark.parametrize(
    "plain",
    [
        "i don't know why it's so, but people with the least to say always take longest to say it.",
        '"well... if you can\'t be on time," said the u.s. judge, "then be early -- or stay home!"',
        "in 1987, a well-known doctor paid $12 for his 3rd horse (and never once rode it to town).",
        "always do right. this will gratify some people, and astonish the rest. - mark twain",
    ],
)
def test_a_cryptogram_keeps_its_punctuation_and_has_one_symbol_for_a_letter(plain):
    solution = decipher(cryptogram(plain))
    assert solution.plaintext == plain
    assert len(set(solution.key.values())) == len(solution.key)


def test_an_apostrophe_is_evidence():
    plain = "they say that it's not so, yet i'm sure that the rest shall hear it later on"
    assert decipher(cryptogram(plain)).uncertain == []
    bare = plain.replace("'", "")
    assert decipher(cryptogram(bare)).uncertain == [bare.index("m")]


def test_a_letter_that_could_be_another_is_uncertain_until_it_is_hinted():
    plain = "the old man said that the little one had a cat on the shelf in the hall"
    solution = decipher(cryptogram(plain))
    assert plain.index("c") in solution.uncertain
    assert plain.index("t") not in solution.uncertain
    assert not solution.convincing
    hinted = decipher(cryptogram(plain), hints={cryptogram("c"): "c"})
    assert hinted.plaintext == plain
    assert plain.index("c") not in hinted.uncertain
