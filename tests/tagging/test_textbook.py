"""The bigram taggers against counts done by hand."""

from itertools import product

import numpy as np
import pytest

from trellium import Tagger, TrelliumError

CORPUS = [
    [("the", "D"), ("can", "N"), ("rusts", "V")],
    [("dogs", "N"), ("can", "V"), ("fish", "V")],
    [("the", "D"), ("fish", "N")],
]


def test_maximum_likelihood():
    hmm = Tagger.train(CORPUS, smoothing="none").hmm
    assert hmm.states == ("D", "N", "V") and hmm.end is None
    assert hmm.emissions.symbols == ("can", "dogs", "fish", "rusts", "the")
    assert hmm.start == pytest.approx([2 / 3, 1 / 3, 0])
    assert hmm.transitions.tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
    assert hmm.emissions.table[1] == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0, 0])


def test_laplace_adds_one_to_every_count():
    hmm = Tagger.train(CORPUS, smoothing="laplace").hmm
    assert hmm.start == pytest.approx([3 / 6, 2 / 6, 1 / 6])
    assert hmm.transitions[0] == pytest.approx([1 / 5, 3 / 5, 1 / 5])
    assert hmm.emissions.table[0] == pytest.approx(np.array([1, 1, 1, 1, 3]) / 7)


def test_interpolation_reserves_one_count_for_each_kind_of_follower():
    hmm = Tagger.train(CORPUS, unknown="uniform").hmm
    unigrams = np.array([2, 3, 3]) / 8
    assert hmm.transitions[0] == pytest.approx((np.array([0, 2, 0]) + unigrams) / 3)
    assert hmm.start == pytest.approx(([2, 1, 0] + 2 * unigrams) / 5)


@pytest.mark.parametrize(("unknown", "emission"), [("uniform", 1), ("floor", 1e-13)])
def test_the_emission_of_an_unseen_word(unknown, emission):
    trellis = Tagger.train(CORPUS, smoothing="none", unknown=unknown).explain(["the", "cat"])
    assert trellis.path.tolist() == [0, 1]
    assert np.exp(trellis.path_score) == pytest.approx(2 / 3 * emission, abs=0, rel=1e-9)


def test_tags_and_confidences_match_enumeration():
    tagger = Tagger.train(CORPUS, smoothing="laplace")
    hmm, words = tagger.hmm, ["fish", "can", "swim", "the", "can"]

    def joint(path):
        chance = hmm.start[path[0]] * hmm.transitions[path[:-1], path[1:]].prod()
        known = [
            (s, hmm.emissions.symbols.index(w))
            for s, w in zip(path, words, strict=True)
            if w != "swim"
        ]
        return chance * np.prod([hmm.emissions.table[cell] for cell in known])

    paths = {path: joint(list(path)) for path in product(range(3), repeat=5)}
    best = max(paths, key=paths.get)
    for place, (_, tag, confidence) in enumerate(tagger.tag_with_confidence(words)):
        agreeing = sum(chance for path, chance in paths.items() if path[place] == best[place])
        assert (tag, confidence) == (
            "DNV"[best[place]],
            pytest.approx(agreeing / sum(paths.values())),
        )


def test_a_sentence_without_a_path_still_gets_tags():
    tagger = Tagger.train(CORPUS, smoothing="none")
    batch = [["the", "fish"], ["dogs", "rusts", "the", "dogs"], [], ["dogs", "fish"]]
    tagged = tagger.tag_sents_with_confidence(batch)
    assert ["".join(tag for _, tag, _ in s) for s in tagged] == ["DN", "NVDN", "", "NV"]
    assert all(0 < confidence <= 1 for s in tagged for _, _, confidence in s)
    assert len(tagger.explain(batch[1]).path) == 4


def test_every_combination_of_options_works_or_gives_its_reason():
    working = []
    smoothings, unknowns = ("none", "laplace", "interpolated"), ("uniform", "floor", "spelling")
    for ngram, smoothing, unknown in product((2, 3), smoothings, unknowns):
        try:
            tagger = Tagger.train(CORPUS * 9, ngram=ngram, smoothing=smoothing, unknown=unknown)
        except TrelliumError as error:
            assert "needs" in str(error)
        else:
            assert tagger.tag(["the", "can", "rusts"]) == CORPUS[0]
            working.append((ngram, smoothing, unknown))
    assert len(working) == 8
    with pytest.raises(TrelliumError, match="ngram must be 2 or 3"):
        Tagger.train(CORPUS, ngram=4)
    with pytest.raises(TrelliumError, match="only a textbook tagger"):
        _ = Tagger.train(CORPUS).hmm


def test_a_pair_of_text_files_is_a_tagger(tmp_path):
    tagger = Tagger.train(CORPUS, smoothing="none", lowercase=True)
    tagger.hmm.save_text(tmp_path / "m")
    words = ["The", "can", "glorp", "fish"]
    assert Tagger.load(tmp_path / "m").tag(words) == tagger.tag(words)
    Tagger.train([[("a", "V"), ("b", "C")]], smoothing="none").hmm.save_text(tmp_path / "m")
    with pytest.raises(TrelliumError, match="wrong kind of model"):
        Tagger.load(tmp_path / "m")
