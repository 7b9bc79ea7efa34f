"""The settings for a large corpus: a second look at doubtful tags, and leaving out rare counts."""

import random
from pathlib import Path

import pytest

from trellium import Settings, Tagger, TrelliumError
from trellium.kernels.tagging.lookup import FIRST_ROOT, child, interpolate

SUBJECTS = {"mi": "Sing", "ni": "Plur"}


def sentence(subject, gap):
    return [subject, *["ofte"] * gap, "kuras"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A tagger for a language whose verb agrees with a subject beyond a trigram's reach."""
    rng = random.Random(0)
    lines = []
    for _ in range(600):
        subject = rng.choice(["mi", "mi", "ni"])
        for number, word in enumerate(sentence(subject, rng.randrange(3, 6)), 1):
            upos = {subject: "PRON", "ofte": "ADV", "kuras": "VERB"}[word]
            feats = "_" if upos == "ADV" else f"Number={SUBJECTS[subject]}"
            lines.append("\t".join([str(number), word, word, upos, upos[0], feats, *"____"]))
        lines.append("")
    folder = tmp_path_factory.mktemp("agreement")
    (folder / "a.conllu").write_text("\n".join([*lines, ""]))
    for revises in (False, True):
        settings = Settings(second_look=revises)
        Tagger.train_files(folder / "a.conllu", column="all", settings=settings).save(
            folder / f"{revises}"
        )
    return lambda revises: Tagger.load(folder / f"{revises}", "morph")


@pytest.mark.parametrize(("revises", "plural"), [(False, "Sing"), (True, "Plur")])
def test_a_second_look_finds_a_distant_subject(saved, revises, plural):
    tagged = saved(revises).tag_sents([sentence("mi", 4), [], sentence("ni", 4)])
    assert [tagged[0][-1][1], tagged[2][-1][1]] == ["VERB|Number=Sing", f"VERB|Number={plural}"]


def test_a_revised_tag_has_its_own_confidence_and_a_given_one_stays(saved):
    tagger = saved(True)
    words = sentence("ni", 4)
    assert 0.9 < tagger.tag_with_confidence(words)[-1][2] <= 1
    given = [(word, "VERB|Number=Sing" if word == "kuras" else "_") for word in words]
    assert tagger.complete([given])[0][-1] == given[-1]


def test_adapting_unlearns_what_the_new_sentences_contradict(saved):
    words = sentence("ni", 4)
    given = [(word, "VERB|Number=Sing" if word == "kuras" else "_") for word in words]
    assert saved(True).adapted([given] * 5).tag(words)[-1] == given[-1]
    assert saved(True).adapted([[("mi", "PRON|Number=Sing")]]).tag(words)[-1] != given[-1]


def test_a_second_look_at_the_main_tags_with_open_ones_and_one_that_is_rare():
    def tagged(subject, gap):
        tags = ["PRON", *["ADV"] * gap, "VERB" if subject == "mi" else "NOUN"]
        return list(zip(sentence(subject, gap), tags, strict=True))

    corpus = [[("ho", "INTJ"), ("ve", "_"), ("kuras", "NOUN|VERB")]]
    corpus += [tagged(subject, gap) for subject in SUBJECTS for gap in (3, 4, 5, 6)] * 30
    for looks in (False, True):
        tagger = Tagger.train(corpus, settings=Settings(second_look=looks))
        assert (tagger.accuracy([tagged("mi", 4), tagged("ni", 4)]) == 1) == looks
    assert Tagger.train(corpus[:2], settings=Settings(second_look=True)).tag(["ho"])[0][1] == "INTJ"


def test_a_saved_second_look_still_opens():
    """It was trained as the `saved` fixture is."""
    tagger = Tagger.load(Path(__file__).parents[1] / "saved/format3-second-look.tagger", "morph")
    for subject, number in SUBJECTS.items():
        assert tagger.tag(sentence(subject, 4))[-1][1] == f"VERB|Number={number}"


def test_settings_are_not_a_dict():
    with pytest.raises(TrelliumError, match="must be a Settings"):
        Tagger.train([[("a", "X")]], settings={"second_look": True})


def test_a_second_look_refuses_spans():
    with pytest.raises(TrelliumError, match="spans"):
        Tagger.train([[("a", "B-X"), ("b", "I-X")]], settings=Settings(second_look=True))


def test_rare_counts_go_to_the_coarser_estimate(train):
    whole, lean = (
        Tagger.train(train, settings=Settings(least_sightings=least))._pipeline.model.transitions
        for least in (1, 3)
    )
    for name in ("states", "before", "after"):
        assert (getattr(lean, name)["parent"] >= 0).sum() < (
            getattr(whole, name)["parent"] >= 0
        ).sum()
    states = range(len(lean.state_share))
    pairs = {
        child(lean.states, FIRST_ROOT + first, second) for first in states for second in states
    }
    for pair in pairs:
        chances = [interpolate(lean.states, pair, state, 1 / len(states)) for state in states]
        assert sum(chances) == pytest.approx(1, abs=1e-5)
