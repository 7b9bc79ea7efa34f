import itertools
import math
import random
import re
from collections import Counter

import numpy as np
import pytest

from trellium import LetterModel, TrelliumError, decipher, encipher
from trellium.ciphers.baum_welch import guess_keys
from trellium.ciphers.puzzle import UNKNOWN, Puzzle
from trellium.data.obs import read_obs


def ids_of(cipher):
    return np.unique(cipher, return_inverse=True)[1]


def puzzle_of(text):
    return Puzzle(text, np.full(text.max() + 1, UNKNOWN), LetterModel.english().unspaced, 26)


@pytest.mark.parametrize(("length", "symbols", "goal"), [(408, 54, 0.98), (120, None, 0.95)])
@pytest.mark.parametrize("start", [0, 140, 280])
def test_solves_ciphers_without_word_divisions(start, length, symbols, goal, letters, share_right):
    plain = letters[start : start + length]
    (cipher,) = encipher(plain, symbols, seed=start)
    solution = decipher(cipher)
    assert share_right(solution.plaintext, plain) >= goal
    assert solution.plaintext == "".join(solution.key[symbol] for symbol in cipher)
    assert solution.convincing


def test_solves_the_course_message(data, share_right):
    gold = list(read_obs(data / "course/gold/message.plain.obs"))
    solution = decipher([entry.outputs for entry in gold])
    assert share_right(solution.plaintext, " ".join("".join(e.states) for e in gold)) >= 0.99


def test_a_long_cipher_is_solved_to_its_end(letters):
    plain = letters * 30 + "thequeenjustlikedthesize"
    assert decipher(encipher(plain, 60)).plaintext == plain


def test_solves_another_script(manual, words, share_right):
    greek = str.maketrans("abcdefghijklmnopqrstuvwxyz", "αβψδεφγηιξκλμνοπάρέτθωήχυζ")
    language = LetterModel.train(manual.lower().translate(greek).upper())
    plain = " ".join(words).translate(greek)
    solution = decipher(encipher(plain, 40), language)
    assert share_right(solution.plaintext, plain) >= 0.97


def test_solves_an_alphabet_too_large_for_five_grams(manual, words, share_right):
    def doubled(text):  # a letter is written differently after a vowel
        return re.sub("(?<=[aeiou])[a-z]", lambda found: chr(ord(found[0]) + 0x3CF), text)

    language = LetterModel.train(doubled(manual.lower()))
    assert language.spaced.order == 4
    plain = doubled(" ".join(words))
    assert share_right(decipher(encipher(plain), language).plaintext, plain) >= 0.9


@pytest.mark.parametrize("kind", ["shuffled", "repeated", "constant", "tiny"])
def test_says_when_nothing_looks_like_the_language(kind, letters):
    cipher = {
        "shuffled": random.Random(0).sample(letters, 100),
        "repeated": list("qwertyuiopasdfg" * 10),
        "constant": [7] * 60,
        "tiny": "x",
    }[kind]
    assert not decipher(cipher).convincing


def test_a_seed_gives_one_result_on_any_number_of_threads(monkeypatch):
    cipher = "xlmwmwxsswlsvxxswspzi"  # so short that the key depends on chance

    def solve(threads, seed):
        monkeypatch.setenv("TRELLIUM_THREADS", threads)
        return decipher(cipher, seed=seed)

    assert solve("1", 5) == solve("2", 5) == solve("5", 5)


def test_hints_are_kept_even_when_wrong(words):
    cipher = encipher(" ".join(words[:60]))
    first = cipher[0][0]
    assert decipher(cipher).key[first] == "t"
    assert decipher(cipher, hints={first: "Z"}).key[first] == "z"
    assert decipher("Abc bca", hints={"A": "t", "b": "e", "c": "a"}).plaintext == "Tea eat"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hints": {"a": "th"}}, "not a letter of the alphabet"),
        ({"hints": ["a"]}, "a dict from symbols"),
        ({"hints": {"z": "e"}}, "not a symbol of the cipher"),
        ({"language": "german.txt"}, "must be a LetterModel"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(TrelliumError, match=message):
        decipher("abc", **options)


def test_baum_welch_alone_reads_most_of_a_simple_cipher(letters):
    plain = np.array([ord(letter) - ord("a") for letter in letters])
    text = ids_of(encipher(letters)[0])
    best = guess_keys(puzzle_of(text), np.random.default_rng(0))[0]
    assert (best[text] == plain).mean() > 0.8


def test_the_cost_of_a_key_is_that_of_writing_the_cipher_symbol_by_symbol():
    rng = np.random.default_rng(0)
    text = ids_of(rng.integers(40, size=200))
    key = rng.integers(26, size=text.max() + 1)
    costs = LetterModel.english().unspaced.costs.reshape([27] * 5)
    written, plain, expected = Counter(), [26] * 4, 0.0
    for symbol in text:
        plain.append(key[symbol])
        rivals = np.flatnonzero(key == key[symbol])
        share = (written[symbol] + 6) / sum(written[rival] + 6 for rival in rivals)  # Polya's urn
        expected += costs[tuple(plain[-5:])] / 12 - math.log(share)
        written[symbol] += 1
    assert puzzle_of(text).cost(key) == pytest.approx(expected)


@pytest.mark.parametrize("symbols", [6, 35])
def test_cold_annealing_ends_where_no_single_change_is_better(symbols):
    rng = np.random.default_rng(symbols)
    puzzle = puzzle_of(ids_of(rng.integers(symbols, size=120)))
    key = puzzle.annealed(np.zeros_like(puzzle.known), np.full(50, 1e-9), rng)
    for symbol, letter in itertools.product(range(len(key)), range(26)):
        changed = np.where(np.arange(len(key)) == symbol, letter, key)
        assert puzzle.cost(changed) >= puzzle.cost(key) - 1e-6


def test_encipher_gives_each_symbol_one_letter_and_common_letters_more(letters):
    pairs = set(zip(encipher(letters, 54, seed=3)[0], letters, strict=True))
    assert sorted(symbol for symbol, _ in pairs) == list(range(54))
    assert Counter(letter for _, letter in pairs).most_common(1)[0][0] == "e"
    assert encipher(" ") == []
    with pytest.raises(TrelliumError, match="from 3"):
        encipher("abc", 2)
