"""Errors in everyday English that a reader would see at once."""

import pytest


@pytest.mark.parametrize("clause", ["Dogs bark", "Prices rise", "The zorbs bark", "Wolves howl"])
def test_bare_clauses_are_not_compounds(english, clause):
    verb = english.annotate(f"{clause}.")[0][-2]
    assert (verb.upos, verb.xpos) == ("VERB", "VBP")


@pytest.mark.parametrize("phrase", ["Customer service", "The sports car", "The sales report"])
def test_compounds_are_not_clauses(english, phrase):
    assert english.annotate(f"{phrase}.")[0][-2].upos == "NOUN"


def test_explain_says_where_the_second_look_leaves_the_best_path(run):
    assert run("explain The zorbs bark .").endswith("gives bark/VERB.\n")
    assert "second look" not in run("explain We won .")


def words_of(english, text):
    return {word.text: word for sentence in english.annotate(text) for word in sentence}


@pytest.mark.parametrize(
    ("text", "word", "lemma"),
    [
        ("The swan glided away.", "glided", "glide"),
        ("She spoke without pausing.", "pausing", "pause"),
        ("He is coding a game.", "coding", "code"),
        ("Do not tempt me.", "tempt", "tempt"),
        ("They tempt the children.", "tempt", "tempt"),
        ("The sap rises in spring.", "sap", "sap"),
        ("We crossed the prairies.", "prairies", "prairie"),
        ("He's been ill.", "'s", "have"),
        ("He’s been ill.", "’s", "have"),
        ("She's got a cold.", "'s", "have"),
        ("It's been fun.", "'s", "have"),
        ("She’s been ill.", "’s", "have"),
        ("HE'S BEEN HERE.", "'S", "have"),
        ("She's eaten it.", "'s", "have"),
        ("He's never seen it.", "'s", "have"),
        ("It's made of wood.", "'s", "be"),
        ("It's not used here.", "'s", "be"),
        ("That's", "'s", "be"),
        ("He's ill.", "'s", "be"),
        ("She's working late.", "'s", "be"),
        ("They were hoping and hopping.", "hoping", "hope"),
        ("They were hoping and hopping.", "hopping", "hop"),
        ("The birds were singing.", "singing", "sing"),
        ("It costs 5,000 dollars.", "5,000", "5000"),
        ("It was built in 2000.", "2000", "2000"),
    ],
)
def test_lemmas(english, text, word, lemma):
    assert words_of(english, text)[word].lemma == lemma


@pytest.mark.parametrize(
    "token",
    ["@quickly", "@the_runners", "@JaneDoe42", "#winning", "#Blessed", "https://example.org/Cats"],
)
@pytest.mark.parametrize("frame", ["{} thanks for the help!", "I saw {} today.", "So happy {}"])
def test_mentions_hashtags_and_urls_are_names_and_their_own_lemmas(english, frame, token):
    word = words_of(english, frame.format(token))[token]
    assert (word.upos, word.xpos, word.lemma) == ("PROPN", "ADD", token)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Smith et al. (2019) agree."],
        ["See pp. 12-14."],
        ["It is approx. 5 km."],
        ["It was built ca. 1900 by monks."],
        ["It was in Chem. & Eng. News today."],
        ["We climbed Mt. Hood today."],
        ["It has 900 sq. ft. of space."],
        ["He lives on Elm Rd.", "The house is red."],
        ["I use my tv.", "it is ok."],
        ["Oh! how nice."],
        ["They came on Jan. 3.", "They left."],
        ["See Fig. 2.", "The line rises."],
        ["1. The start."],
        ["I think so.", "5 people came."],
        ["Ben has the key?", "No.", "Ben has no key."],
    ],
)
def test_sentence_ends(english, sentences):
    assert [sentence.text for sentence in english.annotate(" ".join(sentences))] == sentences


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("It runs on Win10/Linux now", ["It runs on Win10 / Linux now"]),
        ("Come to-morrow then", ["Come to-morrow then", "Come to - morrow then"]),
        ("Open API.pdf now", ["Open API.pdf now"]),
        ("Open main.py or node.js now", ["Open main.py or node.js now"]),
        ("I saved it in os.path with care", ["I saved it in os.path with care"]),
        ("It was good.then we left", ["It was good . then we left"]),
        ("She wept:--but Mr.--no", ["She wept : -- but Mr. -- no"]),
        ("He left;--she stayed", ["He left ; -- she stayed"]),
        ("> We will\n> go home", ["> We will go home"]),
        ("Run it\n\n```\nx = 1\n```\n", ["Run it"]),
    ],
)
def test_tokens(english, text, choices):
    assert " ".join(word for sentence in english.tag_text(text) for word, _ in sentence) in choices
