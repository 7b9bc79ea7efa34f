"""The default tagger against its documented formulas, worked out with dictionaries."""

import math
import random
from collections import Counter, defaultdict
from functools import cache
from itertools import product

import numpy as np
import pytest

from trellium import Tagger, TrelliumError
from trellium.tagging.trigram.settings import Settings

BOUNDARY = ("", "<>")
SETTINGS = Settings(own_states=3, own_state_count=1, rare=0, beam=0.0)
WORDS = ["a", "b", "c", "d", "D", "e", "f", "G", "7"]


def random_corpus(rng):
    def sentence():
        words = rng.choices(WORDS, range(len(WORDS), 0, -1), k=rng.randint(1, 6))
        return [(word, rng.choice("XYZ")) for word in words]

    return [sentence() for _ in range(80)]


def smoothed(counts, outcome, coarser, k):
    reserved = k * max(len(counts), 1)
    return (counts[outcome] + reserved * coarser) / (counts.total() + reserved)


class Reference:
    """Without the spelling model, which `rare=0` leaves out for known words."""

    def __init__(self, corpus, ngram):
        self.pairs = Counter(token for sentence in corpus for token in sentence)
        forms = Counter(word.lower() for word, _ in self.pairs.elements())
        self.own = sorted(forms, key=lambda form: (-forms[form], form))[: SETTINGS.own_states]
        self.seen, self.beside = defaultdict(Counter), defaultdict(list)
        for sentence in corpus:
            tokens = [BOUNDARY, BOUNDARY, *sentence, BOUNDARY]
            for two, one, now in zip(tokens, tokens[1:], tokens[2:], strict=False):
                s2, s1, s0 = map(self.state, (two, one, now))
                events = [((), s0), (("t|t", s1[1]), s0[1]), (("s|t", s1[1]), s0)]
                events += [(("s|s", s1), s0), (("after", s1), s0), (("before", s0), s1)]
                if one != BOUNDARY and ngram == 3:
                    events += [(("t|tt", s2[1], s1[1]), s0[1]), (("s|ss", s2, s1), s0)]
                    events += [(("t|t_", s2[1]), s0[1]), (("t|s_", s2), s0[1])]
                    events.append((("t|_t", s1[1]), s0[1]))
                for context, outcome in events:
                    self.seen[context][outcome] += 1
                self.beside["before", now[0].lower(), now[1]].append((s0, s1))
                self.beside["after", one[0].lower(), one[1]].append((s1, s0))
        shared = product(("<plain>", "<capital>", "<symbol>"), "XYZ")
        self.prior = {state: self.seen[()][state] + 0.1 for state in {*shared, *self.seen[()]}}
        total = sum(self.prior.values())
        self.prior = {state: count / total for state, count in self.prior.items()}
        self.transition, self.lift = cache(self.transition), cache(self.lift)

    def state(self, token):
        word, tag = token
        if token == BOUNDARY or word.lower() in self.own:
            return word.lower(), tag
        return "<capital>" if word.isupper() else "<plain>" if word.isalpha() else "<symbol>", tag

    def transition(self, s2, s1, s0):
        t2, t1, t0, seen, s = s2[1], s1[1], s0[1], self.seen, SETTINGS
        tag_prior = sum(share for state, share in self.prior.items() if state[1] == t0)
        chance = smoothed(seen["t|t", t1], t0, tag_prior, s.tag_after_tag)
        chance *= self.prior[s0] / tag_prior
        chance = smoothed(seen["s|t", t1], s0, chance, s.state_after_tag)
        chance = smoothed(seen["s|s", s1], s0, chance, s.state_after_state)
        if s1 == BOUNDARY:
            return chance
        usual = smoothed(seen["t|_t", t1], t0, tag_prior, s.tag_after_tag)
        chance *= smoothed(seen["t|tt", t2, t1], t0, usual, s.tag_after_two_tags) / usual
        usual = smoothed(seen["t|t_", t2], t0, tag_prior, s.tag_after_tag)
        chance *= smoothed(seen["t|s_", s2], t0, usual, s.tag_after_gap) / usual
        return smoothed(seen["s|ss", s2, s1], s0, chance, s.state_after_two_states)

    def lift(self, side, token, neighbour):
        if token == BOUNDARY or token[0].lower() in self.own:
            return 1.0
        sightings, lift = self.beside[side, token[0].lower(), token[1]], 1.0
        levels = (lambda s: s[1], SETTINGS.tag_beside_word), (tuple, SETTINGS.state_beside_word)
        for view, k in levels:
            surprise = 0.0
            for state, other in sightings:
                if view(other) == view(neighbour):
                    usual = Counter(map(view, self.seen[side, state].elements()))
                    surprise += usual.total() / usual[view(other)]
            reserved = k * len({view(other) for _, other in sightings})
            lift = (surprise + reserved * lift) / (len(sightings) + reserved)
        return lift

    def joint(self, sentence):
        tokens, result = [BOUNDARY, BOUNDARY, *sentence, BOUNDARY], 1.0
        for two, one, now in zip(tokens, tokens[1:], tokens[2:], strict=False):
            s2, s1, s0 = map(self.state, (two, one, now))
            result *= self.transition(s2, s1, s0)
            result *= self.lift("before", now, s1) * self.lift("after", one, s0)
            if now != BOUNDARY:
                result *= self.pairs[now] / self.pairs.total() / self.prior[s0]
        return result


@pytest.mark.parametrize(("seed", "ngram"), [(0, 3), (1, 3), (2, 3), (3, 2)])
def test_search_and_posteriors_match_enumeration(seed, ngram):
    rng = random.Random(seed)
    corpus = random_corpus(rng)
    tagger, reference = (
        Tagger.train(corpus, ngram=ngram, settings=SETTINGS),
        Reference(corpus, ngram),
    )
    for length in (1, 2, 3, 4, 4, 5):
        words = rng.choices([word for word in WORDS if word in tagger], k=length)
        options = ([(w, t) for t in "XYZ" if reference.pairs[w, t]] for w in words)
        paths = {path: reference.joint(path) for path in product(*options)}
        total, best = sum(paths.values()), max(paths, key=paths.get)
        posteriors = np.zeros((length, 3))
        for path, chance in paths.items():
            posteriors[range(length), ["XYZ".index(tag) for _, tag in path]] += chance / total

        assert tagger.tag(words) == list(best)
        trellis = tagger.explain(words)
        assert [trellis.states[tag] for tag in trellis.path] == [tag for _, tag in best]
        assert trellis.back_pointers[range(1, length), trellis.path[1:]].tolist() == list(
            trellis.path[:-1]
        )
        assert trellis.path_score == pytest.approx(math.log(paths[best]), abs=1e-5)
        assert trellis.log_likelihood == pytest.approx(math.log(total), abs=1e-5)
        assert trellis.posteriors == pytest.approx(posteriors, abs=1e-5)
        confidences = [confidence for _, _, confidence in tagger.tag_with_confidence(words)]
        assert confidences == pytest.approx(posteriors[range(length), trellis.path], abs=1e-5)


def one_word_sentences(pairs):
    return [[("-", "DASH"), pair] for pair in pairs]


@pytest.mark.parametrize(
    "alphabet",
    [
        "bcdfghjklm",
        "бвгджзклмн",
        "بتثجحخدذرز",
        "कखगघचछजझटठ",
        "山川木林火水金土日月",
        "가나다라마바사아자차",
    ],
)
@pytest.mark.parametrize("place", ["end", "start", "middle"])
def test_unseen_words_are_tagged_by_an_affix_in_any_script(alphabet, place):
    rng = random.Random(0)

    def word(kind):
        stem = "".join(rng.choices(alphabet[2:], k=6))
        cut = {"end": 6, "start": 0, "middle": 3}[place]
        return stem[:cut] + alphabet[kind] + stem[cut:], "NV"[kind]

    train, test = (one_word_sentences(word(i % 2) for i in range(size)) for size in (400, 60))
    assert Tagger.train(train).evaluate(test).unseen_accuracy > 0.9


@pytest.mark.parametrize(
    "derive",
    [str.upper, lambda word: word + "qqqqqqqq", lambda word: "qqqqqqqq-" + word],
    ids=["casing", "stem", "head"],
)
def test_unseen_words_take_after_their_known_relatives(derive):
    rng = random.Random(1)
    roots = [("".join(rng.choices("abcdefgh", k=7)), rng.choice("NV")) for _ in range(400)]
    derived = [(derive(word), tag) for word, tag in roots]
    tagger = Tagger.train(one_word_sentences(roots + derived[:340]))
    assert tagger.evaluate(one_word_sentences(derived[340:])).unseen_accuracy > 0.9


def test_a_capital_says_less_at_the_start_of_a_sentence(english):
    assert english.tag(["Juggling", "is", "fun", "."])[0][1] in ("VERB", "NOUN")
    assert english.tag(["I", "met", "Juggling", "."])[2][1] == "PROPN"


def test_thousands_of_tags_need_no_table_of_their_triples():
    rng = random.Random(2)
    pairs = [(f"w{chr(0x4E00 + i)}", f"T{i}") for i in range(3000)]
    corpus = [rng.choices(pairs, k=10) for _ in range(600)]
    tagger = Tagger.train(corpus, settings=Settings(passes=1, links_per_sighting=1))
    assert len(tagger.tags) > 2500
    assert tagger.evaluate(corpus[:20]).accuracy > 0.99
    assert sum(array.nbytes for array in tagger._pipeline.to_record().arrays.values()) < 30e6


@pytest.mark.parametrize(
    "setting", [{"beam": 2}, {"candidates": 0}, {"rate": math.nan}, {"rare": "3"}, {"passes": 1.5}]
)
def test_senseless_settings_are_refused(setting):
    with pytest.raises(TrelliumError, match="cannot be"):
        Settings(**setting)


def test_unlisted_words_leave_no_trace_in_the_list(train):
    tagger = Tagger.train(train, settings=Settings(unlisted={"Petro", "la"}.__contains__))
    assert "Petro" not in tagger and "la" not in tagger and "Maria" in tagger
    assert "petro" not in "".join(
        map(chr, tagger._pipeline.to_record().arrays["dictionary.letters"])
    )
    assert tagger.tag(["Petro", "kuras", "."])[0] == ("Petro", "PROPN")
