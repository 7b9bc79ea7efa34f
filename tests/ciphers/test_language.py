import math
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from trellium import FileError, LetterModel, TrelliumError, decipher, encipher, storage
from trellium.ciphers.language import ENGLISH, mark_of, spell
from trellium.ciphers.words import WordList, Words, marked, spaced
from trellium.kernels.ciphers import BLANK

SAVED = Path(__file__).parents[1] / "saved"


def respelled(text):
    alphabet, ids = spell(text)
    return "".join((alphabet + " ")[i] for i in spaced(ids, len(alphabet)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Don’t STOP--it's 4 o'clock!\r\n", "dont stop its oclock "),
        ("Gro\u0308ße hy\u00adphen ", "größe hyphen "),
        ("İki किताब। ", "iki किताब "),
    ],
)
def test_a_text_is_spelled_in_small_letters_and_single_spaces(text, expected):
    assert respelled(text * 200) == expected * 200


def test_letters_of_foreign_names_stay_out_of_the_alphabet():
    assert respelled("a bad cafe " * 5000 + "café Ωa").endswith("cafe cafe a ")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("too short", "8 letters are too few"),
        ("a" * 2000, "no alphabet"),
        ("".join(map(chr, range(0x4E00, 0x4E00 + 3000))), "3,000 different letters"),
        (Path("book.txt"), "one string"),
    ],
    ids=range(4),
)
def test_unusable_texts_are_refused(text, message):
    with pytest.raises(TrelliumError, match=message):
        LetterModel.train(text)


def test_counts_are_those_of_the_text(prose):
    model, text = LetterModel.train(prose * 2), "    " + respelled(prose * 2)
    names = model.alphabet + " "
    digits = np.transpose(np.unravel_index(model.spaced.codes, [len(names)] * 5))
    found = {
        "".join(names[i] for i in row): count
        for row, count in zip(digits, model.spaced.counts, strict=True)
    }
    assert found == Counter(text[i : i + 5] for i in range(len(text) - 4))


def test_costs_are_distributions_that_know_english():
    model = LetterModel.english()
    rows = model.spaced.costs.reshape(-1, 27)
    sample = rows[np.r_[model.spaced.codes[::50] // 27, : len(rows) : 1000]]
    assert np.exp(sample / -12).sum(axis=1) == pytest.approx(1, abs=0.15)
    after = model.spaced.costs.reshape([27] * 5)[tuple(map(model.alphabet.index, "ough"))]
    assert after[model.alphabet.index("t")] / 12 < -math.log(0.3)
    assert ENGLISH.stat().st_size < 5_000_000


def test_a_text_given_many_times_over_teaches_no_more(prose):
    twice, often = (LetterModel.train(f"{prose}\n" * n).unspaced.costs for n in (2, 30))
    assert abs(twice.astype(int) - often).mean() < 1


def test_the_bundled_model_is_what_the_books_give(data):
    books = sorted((data / "books").glob("*.txt"))
    model = LetterModel.train("\n".join(book.read_text("utf-8") for book in books))
    assert np.array_equal(model.spaced.costs, LetterModel.english().spaced.costs)


def test_a_saved_model_loads_back_exactly(prose, tmp_path):
    model = LetterModel.train(prose * 2)
    model.save(tmp_path / "m")
    loaded = LetterModel.load(tmp_path / "m")
    assert loaded.alphabet == model.alphabet
    assert all(map(np.array_equal, loaded.words.lexicon, model.words.lexicon))
    assert np.array_equal(loaded.spaced.costs, model.spaced.costs)
    assert np.array_equal(loaded.unspaced.costs, model.unspaced.costs)


@pytest.mark.parametrize(
    ("name", "has_words"),
    [("letters", False), ("format2-letters", True), ("format3-letters", True)],
)
def test_a_model_saved_by_a_release_opens_and_is_saved_again(name, has_words, words, tmp_path):
    LetterModel.load(SAVED / f"{name}.model").save(tmp_path / "m")
    model, plain = LetterModel.load(tmp_path / "m"), " ".join(words[:40])
    assert decipher(encipher(plain), model).plaintext == plain
    assert bool(model.words.singles.size) == has_words


def test_punctuation_and_the_ends_of_contractions_are_words_too():
    alphabet, ids = spell(
        """Don't go -- the 'well-known' dogs' 12 owners (all) said: "No?!" -Al. """ * 40
    )
    names = dict(enumerate(alphabet)) | {BLANK: " "} | {mark_of(c): c for c in "'-—,0."}
    found = "".join(names[i] for i in marked(ids))
    assert found.startswith(
        ". don 't go , the well - known dogs 0 owners , all , said , no . — al . don "
    )


def test_words_and_their_pairs_are_counted():
    words = LetterModel.train("the cat sat. the cat ran. " * 100).words
    # "sat the" and "ran the" are for ciphers that leave the stops out.
    text = ". the cat sat . the cat ran " * 100 + ". ."
    pairs = Counter(pairwise(text.split()))
    pairs.update({("sat", "the"): 100, ("ran", "the"): 100})
    assert sorted(words.pairs[1]) == sorted(pairs.values())
    assert sorted(words.singles[1]) == [200, 200, 200, 200, 201]


def test_listed_words_have_their_chances_and_a_class_for_each_kind():
    alphabet, ids = spell("the cat sat. the cat ran. " * 100)
    letters = np.array([alphabet.find(letter) for letter in "rat hen ant sat "], np.int16)
    listed = WordList(letters, np.array([0.3, 0.1, 0.05, 0.05]), np.array([1, 1, 2, 0]))
    _, _, weights, _, classes = Words.count(ids, len(alphabet), listed).singles
    # The prose has nine different pairs, which share the other half. One of them ends in "sat".
    expected = [0.3, 0.1, 0.05, 0.05 + 1 / 18, 1 / 18, 1 / 18, 3 / 18, 3 / 18]
    assert sorted(weights / weights.sum()) == pytest.approx(sorted(expected), abs=0.002)
    ant, hen, rat = (classes[abs(weights / weights.sum() - p).argmin()] for p in (0.05, 0.1, 0.3))
    assert rat == hen != ant != 0


def test_a_cryptogram_has_a_name_that_only_the_frequencies_know():
    plain = "there is a letter from kowalczyk on the table, and it should have another stamp on it."
    key = str.maketrans("abcdefghijklmnopqrstuvwxyz", "QWERTYUIOPASDFGHJKLZXCVBNM")
    assert decipher(plain.translate(key)).plaintext == plain


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("name", ["words", "word_pairs", "spellings", "class_pairs"])
@pytest.mark.parametrize("damage", [lambda table: ~table, lambda table: table[1:]])
def test_damaged_words_are_refused(version, name, damage, tmp_path):
    path = SAVED / f"format{version}-letters.model"
    record = storage.load(path, {"letter model": lambda found: found})
    record.arrays[name] = damage(record.arrays[name])
    storage.save(tmp_path / "m", record)
    with pytest.raises(FileError, match="damaged"):
        LetterModel.load(tmp_path / "m")


@pytest.mark.parametrize(
    "change",
    [
        {"alphabet": "a"},
        {"alphabet": "aab"},
        {"alphabet": "ab "},
        {"alphabet": ["a", "b"]},
        {"order": 9},
        {"order": 2},
        {"spaced": np.array([[3**5 + 1], [1]], np.int32)},
        {"spaced": np.array([[1, 0], [1, 1]], np.int32)},
        {"spaced": np.array([[1], [-1]], np.int32)},
        {"spaced": np.array([[2**62] * 4, [1] * 4])},
        {"unspaced": np.ones((2, 0), np.int32)},
        {"unspaced": np.ones((3, 1), np.int32)},
        {"unspaced": np.ones((2, 1))},
    ],
    ids=str,
)
def test_a_damaged_model_is_refused(change, tmp_path):
    def write(alphabet="ab", order=5, **arrays):
        sound = dict.fromkeys(["spaced", "unspaced"], np.array([[1, 3**5 - 1], [1, 9]], np.int32))
        header = {"alphabet": alphabet, "order": order}
        storage.save(tmp_path / "m", storage.Record("letter model", header, sound | arrays))
        return tmp_path / "m"

    assert set(decipher("xyyx", LetterModel.load(write())).plaintext) <= set("ab")
    with pytest.raises(FileError, match="damaged"):
        LetterModel.load(write(**change))
