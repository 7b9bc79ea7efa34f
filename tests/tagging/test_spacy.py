"""The spaCy component, in real spaCy."""

import pickle
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from trellium import Tagger

spacy = pytest.importorskip("spacy")
pytest.importorskip("trellium.interop.spacy")

TEXTS = [
    "",
    " ",
    "_",
    "  We can't  go.\n\n\tIt is _ late. \n",
    "See:\n```\nx = 1\n```\nDone\xa0now.",
]


def pipeline(**config):
    nlp = spacy.blank("en")
    nlp.add_pipe("trellium", config=config)
    return nlp


def columns(doc):
    return [(t.text, t.lemma_, t.pos_, t.tag_, str(t.morph) or None) for t in doc if not t.is_space]


@pytest.mark.parametrize("retokenize", [False, True])
def test_tokens_get_what_annotate_gives(english, retokenize):
    text = "The mice ran.  We can't\ngo."
    doc = pipeline(retokenize=retokenize)(text)
    words = [word for sentence in english.annotate(text) for word in sentence]
    assert columns(doc) == [(w.text, w.lemma, w.upos, w.xpos, w.feats) for w in words]
    assert [span.text.strip() for span in doc.sents] == ["The mice ran.", "We can't\ngo."]
    assert [token.pos_ for token in doc if token.is_space] == ["SPACE", "SPACE"]


@pytest.mark.parametrize("retokenize", [False, True])
def test_any_text_comes_back_whole(retokenize):
    nlp = pipeline(retokenize=retokenize)
    pairs = list(nlp.pipe(zip(TEXTS, TEXTS, strict=True), as_tuples=True, batch_size=3))
    assert [(doc.text, context) for doc, context in pairs] == list(zip(TEXTS, TEXTS, strict=True))
    assert [columns(doc) for doc, _ in pairs] == [columns(nlp(text)) for text in TEXTS]
    assert pairs[2][0][0].lemma_ == "_"


def test_earlier_sentences_are_kept():
    nlp = pipeline()
    doc = spacy.tokens.Doc(nlp.vocab, ["We", "won", "go"], sent_starts=[True, False, True])
    assert [span.text for span in nlp(doc).sents] == ["We won", "go"]


def test_a_saved_pipeline_holds_its_tagger(tmp_path):
    tagger = Tagger.train([[("a", "own"), ("b", "other")]]).with_rules(words={"x+y": "own"})
    tagger.save(tmp_path / "own.model")
    pipeline(model=str(tmp_path / "own.model"), retokenize=True).to_disk(tmp_path / "nlp")
    (tmp_path / "own.model").unlink()
    nlp = pickle.loads(pickle.dumps(spacy.load(tmp_path / "nlp")))
    assert columns(nlp("x+y")) == [("x+y", "", "", "own", None)]


def test_spacy_finds_the_entry_point(tmp_path):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    target = project["entry-points"]["spacy_factories"]["trellium"]
    (folder := tmp_path / "trial-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: trial\nVersion: 1\n")
    (folder / "entry_points.txt").write_text(f"[spacy_factories]\ntrellium = {target}\n")
    script = "import spacy; n = spacy.blank('en'); n.add_pipe('trellium'); print(n('We')[0].pos_)"
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert result.stdout.strip() == b"PRON", result.stderr


def test_bytes_hold_the_tagger(english):
    nlp = pipeline()
    nlp.get_pipe("trellium").tagger = english.with_rules(lemmas={"mice": "rodent"})
    assert pipeline().from_bytes(nlp.to_bytes())("mice")[0].lemma_ == "rodent"


def test_a_new_document_keeps_its_categories():
    nlp = pipeline(retokenize=True)
    doc = nlp.make_doc("Hi.")
    doc.cats = {"greeting": 1.0}
    assert nlp(doc).cats == {"greeting": 1.0}


def test_a_tag_of_ones_own_is_not_lost(english):
    nlp = pipeline()
    nlp.get_pipe("trellium").tagger = english.adapted([[("Take", "VERB"), ("aspirin", "DRUG")]])
    assert [(t.pos_, t.tag_) for t in nlp("Take aspirin")] == [("VERB", "VB"), ("", "DRUG")]
