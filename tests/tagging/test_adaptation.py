"""Adding a user's sentences to a tagger whose corpus is gone."""

import pickle
import random
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from treebank import stems, treebank

from trellium import HMM, Categorical, Tagger, TrelliumError, read_corpus
from trellium.cli.main import trellium
from trellium.kernels.tagging.lookup import FIRST_ROOT, interpolate

SAVED = Path(__file__).parents[1] / "saved"


def pairs(text):
    return [tuple(token.rsplit("/", 1)) for token in text.split()]


def tags_of(tagger, text):
    return [tag for _, tag in tagger.tag(text.split())]


@pytest.mark.parametrize(
    "options", [{"smoothing": "none"}, {"smoothing": "laplace", "lowercase": True}]
)
def test_a_textbook_tagger_becomes_that_of_both_corpora(train, options):
    more = [*train[40:60], pairs("Zamenhof/AUTHOR skribis/VERB ./PUNCT")]
    adapted = Tagger.train(train[:40], **options).adapted(more).hmm
    whole = Tagger.train(train[:40] + more, **options).hmm
    order = [list(adapted.states).index(tag) for tag in whole.states]
    assert adapted.transitions[np.ix_(order, order)] == pytest.approx(whole.transitions)
    assert adapted.start[order] == pytest.approx(whole.start)
    assert adapted.emissions.table[order] == pytest.approx(whole.emissions.table)


def test_it_does_about_as_well_as_training_on_both(train, gold):
    some = len(train) // 5
    base = Tagger.train(train[:some])
    accuracy = base.adapted(train[some:]).accuracy(gold)
    assert accuracy > base.accuracy(gold)
    assert accuracy > Tagger.train(train).accuracy(gold) - 0.02


def test_blended_transitions_are_still_probabilities(esperanto, gold):
    adapted = esperanto.adapted([*gold[:5], pairs("La/DET zork/NEW ./PUNCT")])
    transitions = adapted._pipeline.model.transitions
    for before in range(len(transitions.tag_prior)):
        chances = (
            interpolate(transitions.tags, FIRST_ROOT + before, tag, prior)
            for tag, prior in enumerate(transitions.tag_prior)
        )
        assert sum(chances) == pytest.approx(1, abs=1e-5)


def test_any_tagger_learns_a_word_and_saves_it(any_tagger, text, tmp_path):
    before = any_tagger.tag_sents(text)
    adapted = any_tagger.adapted([pairs("La/DET zork/NEW kuras/VERB ./PUNCT")] * 30)
    assert tags_of(adapted, "La zork kuras .")[1] == "NEW"
    assert "zork" in adapted and "zork" not in any_tagger
    assert any_tagger.tag_sents(text) == before
    adapted.save(tmp_path / "model")
    loaded = Tagger.load(tmp_path / "model")
    assert loaded.tag_sents_with_confidence(text) == adapted.tag_sents_with_confidence(text)


def test_a_new_tag_is_guessed_from_spelling(english):
    names = [f"{stem}mab" for stem in stems(random.Random(0), 41)]
    frames = [
        "We/PRON gave/VERB {}/DRUG daily/ADV",
        "{}/DRUG works/VERB",
        "a/DET dose/NOUN of/ADP {}/DRUG",
    ]
    adapted = english.adapted(pairs(frames[i % 3].format(name)) for i, name in enumerate(names[1:]))
    assert tags_of(adapted, f"They gave {names[0]} to the dog") == [
        "PRON", "VERB", "DRUG", "ADP", "DET", "NOUN",
    ]  # fmt: skip
    words = adapted.annotate(f"The mice took {names[1]}.")[0]
    assert [word.lemma for word in words] == ["the", "mouse", "take", names[1], "."]


def test_one_sentence_overrules_a_word_and_open_tags_are_filled_in(english):
    assert tags_of(english, "We met in April .")[3] == "PROPN"
    adapted = english.adapted([pairs("It/_ rains/NOUN|VERB in/_ April/NOUN ./_")] * 5)
    assert tags_of(adapted, "We met in April .") == ["PRON", "VERB", "ADP", "NOUN", "PUNCT"]
    assert adapted.tags == english.tags


@pytest.mark.parametrize(("column", "tag"), [("xpos", "NEW"), ("morph", "NOUN|Number=Dual")])
def test_the_column_of_the_tagger_is_what_is_learned(made_up, tmp_path, column, tag):
    made_up.save(tmp_path / "model")
    adapted = Tagger.load(tmp_path / "model", column).adapted([pairs(f"Dem/_ zork/{tag} ./_")])
    assert tags_of(adapted, "Dem zork .")[1] == tag


def test_rules_outlast_adapting_and_a_pickle_holds_the_new_model(english):
    ruled = english.with_rules(words={"C-3PO": "NOUN"})
    adapted = pickle.loads(pickle.dumps(ruled.adapted([pairs("Take/VERB aspirin/DRUG")])))
    assert adapted.tag_text("Give C-3PO aspirin")[0][1:] == [("C-3PO", "NOUN"), ("aspirin", "DRUG")]


def test_adapting_twice_keeps_both_lessons(esperanto):
    first = esperanto.adapted([pairs("La/DET zork/ONE kuras/VERB")])
    second = first.adapted([pairs("La/DET blim/TWO kuras/VERB")])
    assert [tags_of(second, f"La {word} kuras")[1] for word in ("zork", "blim")] == ["ONE", "TWO"]


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.tagger")), ids=lambda path: path.stem)
def test_every_released_file_can_be_adapted(path):
    tag = "B-NEW" if "spans" in path.stem else "NEW"
    base = Tagger.load(path)
    adapted = base.adapted([[("zork", tag), ("blim", base.tags[0])]] * 20)
    assert tags_of(adapted, "zork blim") == [tag, base.tags[0]]


def test_what_cannot_be_learned_is_refused(english, esperanto, tmp_path):
    for nothing in ([], [pairs("La/_ hundo/_")]):
        with pytest.raises(TrelliumError, match="no tagged words"):
            esperanto.adapted(nothing)
    with pytest.raises(TrelliumError, match=r"'NNS'.*column='xpos'"):
        english.adapted([pairs("Dogs/NNS bark/VBP")])
    with pytest.raises(TrelliumError, match="'NOUN' is not B-, I- or O"):
        Tagger.load(SAVED / "format2-spans.tagger").adapted([pairs("La/B-NP hundo/NOUN")])
    HMM([1], [[1]], Categorical([[0.5, 0.5]], ["an", "ox"]), ["X"]).save(tmp_path / "pair.trans")
    with pytest.raises(TrelliumError, match="without the counts"):
        Tagger.load(tmp_path / "pair").adapted([pairs("an/X ox/X")])


def test_the_command_learns_every_column(run, made_up, tmp_path):
    made_up.save(tmp_path / "base.model")
    rows = ["1\tDem\tdem\tDET\t_\t_", "2\twot\tire\tVERB\t_\tTense=Fut", "3\t.\t.\tPUNCT\t_\t_"]
    mine = "".join(row + "\t_" * 4 + "\n" for row in rows) + "\n"
    run("train mine.conllu -m base.model -o new.model --column all", mine_conllu=mine)
    adapted = Tagger.load("new.model")
    word = adapted.annotate("Dem wot.")[0][1]
    assert (word.lemma, word.upos, word.feats) == ("ire", "VERB", "Tense=Fut")
    assert word.xpos.startswith("V")  # which the corpus left to the tagger
    text = treebank(0, 20)[1]
    assert adapted.annotate(text) == made_up.annotate(text)


def test_the_command_adapts_the_bundled_model(run):
    run("train mine.tt -m english -o new.model", mine_tt="Try\tVERB\nblorping\tPROPN\n")
    assert tags_of(Tagger.load("new.model"), "We like blorping") == ["PRON", "VERB", "PROPN"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("-o new.model --lowercase", "--lowercase is for a new"), ("-o base.model", "an input too")],
)
def test_the_command_refuses(esperanto, train_file, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    esperanto.save("base.model")
    result = CliRunner().invoke(
        trellium, ["train", str(train_file), "-m", "base.model", *arguments.split()]
    )
    assert result.exit_code and message in f"{result.output} {result.exception}"


@pytest.mark.parametrize("first", [0, 1])
def test_it_beats_both_its_sources_and_still_knows_english(data, english, first):
    sentences = list(read_corpus(data / "atis/train.conllu.gz"))
    few = [sentences[first + place * len(sentences) // 200] for place in range(200)]
    flights = list(read_corpus(data / "atis/dev.conllu.gz"))
    web = list(read_corpus(data / "ewt/dev.conllu"))
    adapted = english.adapted(few)
    best = max(english.accuracy(flights), Tagger.train(few).accuracy(flights))
    assert adapted.accuracy(flights) > best + 0.003
    assert adapted.accuracy(web) > english.accuracy(web) - 0.006
