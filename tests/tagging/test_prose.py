"""Splitting raw text into sentences and tokens."""

import random

import pytest

from trellium import Tagger, files, read_words, split_text
from trellium.tagging.formats import rule_tokeniser


def shown(text, known=None):
    return " | ".join(" ".join(sentence) for sentence in split_text(text, known))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello, world! How are you?", "Hello , world ! | How are you ?"),
        ("no capitals. at all", "no capitals . | at all"),
        ("Dr. J. R. Smith of the U.S. Army left.", "Dr. J. R. Smith of the U.S. Army left ."),
        ("So did I. Then pens, etc. Then ink.", "So did I . | Then pens , etc. | Then ink ."),
        ("I can't, won’t and cannot.", "I ca n't , wo n’t and can not ."),
        ("O'Neil's dogs' bowls", "O'Neil 's dogs ' bowls"),
        ("It's $3.50, or 1,000% at 10:30.", "It 's $ 3.50 , or 1,000 % at 10:30 ."),
        ('"Stop!" she said. "Now." He did.', '" Stop ! " she said . | " Now . " | He did .'),
        ("Well... maybe (or not).", "Well ... maybe ( or not ) ."),
        ("A well-known fact--really—yes.", "A well-known fact -- really — yes ."),
        (
            "See https://a.example/b?c=1, or me@a.example.",
            "See https://a.example/b?c=1 , or me@a.example .",
        ),
        ("A wrapped\nline. A heading\n\nNext", "A wrapped line . | A heading | Next"),
        ("Ask Mr.\nJones.", "Ask Mr. Jones ."),
        ("He was 21.\nShe was\n22.", "He was 21 . | She was 22 ."),
        ("Cafe\u0301s close. E\u0301. Zola", "Cafe\u0301s close . | E\u0301. Zola"),
        ("मैं हिंदी बोलता हूँ। वह नहीं।", "मैं हिंदी बोलता हूँ । | वह नहीं ।"),
        ("هل أنت هنا؟ نعم، أنا.", "هل أنت هنا ؟ | نعم ، أنا ."),
        ("我 来了。你 呢？「好。」", "我 来了 。 | 你 呢 ？ | 「 好 。 」"),
        ("Nice👍🏽👨‍👩‍👧 :-) #tag", "Nice 👍🏽 👨‍👩‍👧 :-) #tag"),
        ("Already split . It is n't 's .", "Already split . | It is n't 's ."),
        ("Lee et al. (2019) agree. (So do I.)", "Lee et al . ( 2019 ) agree . | ( So do I . )"),
        ("Oh! how nice. We met Jo! it was fun.", "Oh ! how nice . | We met Jo ! | it was fun ."),
        ("Otto II. war König. Otto II. Er kam.", "Otto II . war König . | Otto II . | Er kam ."),
        (" \n\n ", ""),
    ],
)
def test_ordinary_prose(text, expected):
    assert shown(text) == expected


def test_a_taggers_words_guide_the_split():
    known = {"l'", "aujourd'hui", "aujourd'", "bzw.", "fin", "fin."}
    assert (
        shown("L'eau aujourd'hui bzw. geht's fin.", known) == "L' eau aujourd'hui bzw. geht's fin ."
    )


def test_a_word_that_is_known_with_and_without_its_period_may_be_shortened():
    known = {"ca", "ca.", "Tage", "es"}
    assert len(split_text("Es dauert ca. 5 Tage.", known)) == 1
    assert len(split_text("Wir wissen es. 5 Tage.", known)) == 2


def test_no_character_is_lost_and_blocks_make_no_difference(tmp_path, monkeypatch):
    rng = random.Random(0)
    pieces = [*"aB1.!?'\"’,-@:/()。」\u0301\u200d😀   \n", "n't", "Mr.", "www.", "\n\n"]
    monkeypatch.setattr(files, "_BLOCK_BYTES", 5)
    monkeypatch.setattr(rule_tokeniser, "_MOST_REMEMBERED", 3)
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=40))
        sentences = split_text(text)
        assert "".join(map("".join, sentences)) == "".join(text.split())
        (tmp_path / "text").write_text(text, "utf-8")
        assert list(read_words(tmp_path / "text", "text")) == sentences


def test_ordinals_and_spaced_abbreviations_follow_the_vocabulary():
    known = {"Mai", "Dann", "dann", "z.", "z"}
    assert shown("Am 14. Mai z. B. mit 21. Dann", known) == "Am 14 . Mai z. B. mit 21 . | Dann"


def test_a_short_unknown_word_may_be_an_abbreviation():
    assert shown("bis ca. 5 usw. und so. 5 Mal", {"so"}) == "bis ca . 5 usw . und so . | 5 Mal"


@pytest.mark.parametrize("options", [{}, {"smoothing": "laplace"}])
def test_a_noun_that_was_once_mistyped_still_follows_an_ordinal(options):
    words = ["Tag"] * 8 + ["tag"] + ["Dann", "dann"] * 4
    tagger = Tagger.train([[(word, "X"), (".", "P")] for word in words], **options)
    assert [len(sentence) for sentence in tagger.tag_text("Am 1. Tag um 3. Dann")] == [7, 1]
