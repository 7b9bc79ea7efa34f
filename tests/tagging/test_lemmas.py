"""Lemmas from a lexicon, and lemmas that the neighbours decide."""

import random

import pytest
from treebank import stems, treebank

from trellium import Tagger
from trellium.tagging.edits import lowered
from trellium.tagging.listed_lemmas import ListedLemmas


def conllu(*sentences):
    """From sentences of word/lemma/UPOS."""
    lines = []
    for sentence in sentences:
        for number, token in enumerate(sentence.split(), 1):
            lines.append("\t".join([str(number), *token.split("/"), *"_" * 6]))
        lines.append("")
    return "\n".join([*lines, ""])


@pytest.fixture
def trained(tmp_path):
    """A tagger of the made-up treebank and some more sentences, after saving and loading."""

    def trained(*sentences, lexicon=None):
        (tmp_path / "a.conllu").write_text(treebank(0, 100)[0] + conllu(*sentences), "utf-8")
        Tagger.train_files(tmp_path / "a.conllu", column="all", lexicon=lexicon).save(
            tmp_path / "m"
        )
        return Tagger.load(tmp_path / "m")

    return trained


def lemmas(tagger, text):
    return [[word.lemma for word in sentence] for sentence in tagger.annotate(text, by_line=True)]


def test_hashed_lemmas_are_those_of_the_lexicon():
    rng = random.Random(0)
    words = sorted(set(stems(rng, 3000)))
    lexicon = {
        word: {"B": rng.choice([word, word[1:] + "é", "ire"]), "A": ""} for word in words[::2]
    }
    listed = ListedLemmas.of(lexicon, ["A", "B"])
    expected = [lexicon.get(word, {"B": ""})["B"] for word in words]
    assert listed.lemmas(words, [1] * len(words)) == expected
    assert listed.lemmas([word.title() for word in words], [1] * len(words)) == expected
    assert set(listed.lemmas(words, [0] * len(words))) == {""}


def test_a_listed_word_does_not_take_an_acronyms_lemma(trained):
    tagger = trained("Dem/dem/DET ZAP/ZAP/NOUN", lexicon={"zap": {"NOUN": "zap"}})
    assert lemmas(tagger, "Dem zap\nDem ZAP") == [["dem", "zap"], ["dem", "ZAP"]]


@pytest.mark.parametrize("token", ["@Balaen", "#Miruot", "http://example.org/Balaen"])
def test_addresses_and_handles_are_their_own_lemmas(made_up, token):
    assert lemmas(made_up, f"Dem {token} faluot.")[0][1] == token


def test_neighbours_choose_among_lemmas_within_their_sentence(trained):
    names = stems(random.Random(1), 30)
    being = [f"Dem/dem/DET z/esse/AUX {name}/{name}/NOUN" for name in names]
    having = [f"Dem/dem/DET z/habere/AUX {name}ot/{name}re/VERB" for name in names[:10]]
    tagger = trained(*being, *having, *["Dem/dem/DET z/esse/AUX"] * 3)
    found = lemmas(tagger, "Dem z kuluot\nDem z kulu\nDem z\nkuluot")
    assert [sentence[1] for sentence in found[:3]] == ["habere", "esse", "esse"]


def test_a_lemma_keeps_its_capital_inside_a_name_if_the_treebank_does(trained):
    adjectives = stems(random.Random(2), 25)
    plain = [f"Dem/dem/DET {word}/{word}/ADJ bala/bala/NOUN" for word in [*adjectives, "kulu"]]
    named = [
        f"Dem/dem/DET {word}/{word}/ADJ Bala/Bala/PROPN" for word in map(str.title, adjectives)
    ]
    opening = ["Kulu/kulu/ADJ bala/bala/NOUN"] * 3
    found = lemmas(trained(*plain, *named, *opening), "Dem Kulu Bala\nKulu Bala\nDem Kulu\nBala")
    assert [found[0][1], found[1][0], found[2][1]] == ["Kulu", "kulu", "kulu"]


@pytest.mark.parametrize(("mark", "lemma"), [("", "7654321"), (",", "7,654,321")])
def test_a_number_loses_its_marks_if_the_treebanks_do(trained, mark, lemma):
    tagger = trained(*(f"Dem/dem/DET {n},000/{n}{mark}000/NUM" for n in range(1, 9)))
    assert tagger.annotate_words([["Dem", "7,654,321"]])[0][1].lemma == lemma


def test_each_letter_is_lowered_by_itself():
    letters = "".join(map(chr, range(0x20000)))
    for word in (letters, letters.replace("İ", "").replace("Σ", ""), "ΟΔΟΣ"):
        assert lowered(word) == "".join(letter.lower()[0] for letter in word).replace("’", "'")
