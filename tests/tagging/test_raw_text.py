"""From raw text to complete CoNLL-U: learned tokens, all columns, offsets, and scoring."""

import json
import pickle
import random
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from treebank import treebank

from trellium import FileError, Tagger, TrelliumError, files, read_corpus
from trellium.tagging.formats import prose


def shown(tagger, text):
    return " | ".join(" ".join(word.text for word in s) for s in tagger.annotate(text))


def test_a_treebank_is_rebuilt_from_text_with_new_words(run, made_up):
    gold, text = treebank(1, 30)
    made_up.save("model")
    assert run("tag a.txt -m model --dummy-heads", a_txt=text) == gold


def test_each_column_can_be_had_alone(run, made_up):
    gold, _ = treebank(1, 5)
    made_up.save("model")
    rows = [line.split("\t") for line in gold.split("\n")]

    def with_only(*kept):
        def cell(row, place):
            return "_" if 2 <= place <= 5 and place not in kept else row[place]

        return "\n".join("\t".join(cell(row, place) for place in range(len(row))) for row in rows)

    for column, kept in {"upos": [3], "xpos": [4], "morph": [3, 5], "all": [2, 3, 4, 5]}.items():
        assert run(f"tag a -m model --column {column}", a=with_only()) == with_only(*kept)
    assert "100.00%" in run("eval gold -m model --column xpos", gold=gold)
    with pytest.raises(TrelliumError, match="room for one column"):
        run("tag a -m model --column all -o out.tt")
    run("train gold -o plain")
    with pytest.raises(TrelliumError, match="learned only upos"):
        run("tag a -m plain --column xpos")


def test_all_columns_cost_upos_nothing(tmp_path, made_up):
    (tmp_path / "a.conllu").write_text(treebank(0, 300)[0])
    alone, words = Tagger.train(read_corpus(tmp_path / "a.conllu")), treebank(2, 20)[1].split()
    assert made_up.tag_with_confidence(words) == alone.tag_with_confidence(words)


def test_fine_tags_can_be_given_and_have_confidences(english):
    penn = Tagger.english("xpos")
    assert penn.tag(["The", "dogs", "ran"]) == [("The", "DT"), ("dogs", "NNS"), ("ran", "VBD")]
    completed = penn.complete([[("The", "_"), ("dogs", "VBZ"), ("barked", "VBN|JJ")]])[0]
    assert completed[1] == ("dogs", "VBZ") and completed[2][1] in ("VBN", "JJ")
    words = ["They", "put", "that", "zorb", "down"]
    taggers = english, penn, Tagger.english("morph")
    for coarse, xpos, morph in zip(*(t.tag_with_confidence(words) for t in taggers), strict=True):
        assert 0 < xpos[2] <= coarse[2] and 0 < morph[2] <= coarse[2]
        assert morph[1].partition("|")[0] == coarse[1]
    assert pickle.loads(pickle.dumps(penn)).tag(words) == penn.tag(words)


def test_a_script_without_spaces(run):
    gold, text = treebank(0, 300, spaces=False)
    run("train a.conllu -o model", a_conllu=gold)
    assert " " not in text.partition(". ")[0].replace("! ", "").replace("? ", "")
    scores = json.loads(run("eval b -m model --raw --json", b=treebank(1, 40, spaces=False)[0]))
    assert scores["words"]["f1"] > 0.9


def test_a_script_without_spaces_is_learned_from_words_alone():
    rng = random.Random(0)
    words = [("".join(rng.sample("山川木林火水金土日月人大小中上下", 2)), tag) for tag in "NV" * 6]
    sentences = [[*rng.choices(words, k=6), ("。", "P")] for _ in range(100)]
    sentences[0] = [("New", "N"), ("York", "N"), *sentences[0]]
    text = "".join(word for sentence in sentences[80:] for word, _ in sentence)
    assert Tagger.train(sentences[:80]).tag_text(text) == sentences[80:]


def test_every_apostrophe_matches_alone_and_in_a_batch():
    tagger = Tagger.train([[("м'яч", "N"), ("a", "X"), ("b", "X")]])
    assert tagger.evaluate([[("мʼяч", "N"), ("м’яч", "N")]]).unseen_tokens == 0


def test_words_know_their_place(english, made_up):
    text = "  The café’s   cats\r\ndidn't run.\r\n\r\nWe won"
    first, second = english.annotate(text)
    assert (first.text, second.start) == ("The café’s   cats\r\ndidn't run.", text.index("We"))
    assert all(text[word.start : word.end] == word.text for word in first + second)
    assert first[3][3:] == ("cat", "NOUN", "NNS", "Number=Plur") and second[1].lemma == "win"
    assert first[-1].feats is None
    words = made_up.annotate("Dem bala falo zum mira.")[0]
    assert [word[:3] for word in words[3:5]] == [("zu", 14, 17), ("dem", 14, 17)]


def test_one_sentence_to_a_line(english, run):
    assert [len(s) for s in english.annotate("We won. They lost\nbadly", by_line=True)] == [5, 1]
    assert run("tag a --format lines", a="Hi. Bye.\nGo\n").count("\n\n") == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The U.S.'s plan", "The U.S. 's plan"),
        ("See Smith v. Jones", "See Smith v. Jones"),
        ("He got a B. She got an A.", "He got a B . | She got an A ."),
        ("They moved to the U.S. The rest stayed.", "They moved to the U.S. | The rest stayed ."),
        ("Prof. J. R. Smith of the U.S. Army left.", "Prof. J. R. Smith of the U.S. Army left ."),
        ("I'm gonna go, John'll stay.", "I 'm gon na go , John 'll stay ."),
        ("@jo_e loves #NLP 🇫🇷🇩🇪👨‍👩‍👧 <3", "@jo_e loves #NLP 🇫🇷 🇩🇪 👨‍👩‍👧 <3"),
        ("It is _very_ **good** snake_case", "It is _ very _ ** good ** snake_case"),
        ("## To do\nNow:\n- buy milk\n- walk\n", "## To do | Now : | - buy milk | - walk"),
        ('"Stop!"\nshe said. Ask Mr.\nJones.', '" Stop ! " she said . | Ask Mr. Jones .'),
        ("Smith et al. (2019) agree.", "Smith et al. ( 2019 ) agree ."),
        ("As Lee et al. showed, it works.", "As Lee et al. showed , it works ."),
        ("See pp. 12 and ch. 7.", "See pp. 12 and ch. 7 ."),
        ("It is approx. 5 km.", "It is approx. 5 km ."),
        ("He reads Chem. & Eng. News.", "He reads Chem. & Eng. News ."),
        ("I like it. 5 people came.", "I like it . | 5 people came ."),
        ("I said no. then he left.", "I said no . | then he left ."),
        ("Oh! how nice. Alas! poor Tom.", "Oh ! how nice . | Alas ! poor Tom ."),
        ("He has it? No. Ben has it.", "He has it ? | No . | Ben has it ."),
        ("No. 5 is Mr. Lee.", "No. 5 is Mr. Lee ."),
        ("I use Win10/Linux.", "I use Win10 / Linux ."),
        ("He left;--and late,--too.", "He left ; -- and late , -- too ."),
        ("At https://a.eu/b?c=1, or me@a.eu.", "At https://a.eu/b?c=1 , or me@a.eu ."),
    ],
)
def test_english_as_it_is_typed(english, text, expected):
    assert shown(english, text) == expected


def test_signs_and_their_variants_get_sensible_tags(english, made_up):
    def tags(tagger, text):
        return [tag for sentence in tagger.tag_text(text) for _, tag in sentence]

    plain = "\"It's the dog's,\" he said -- _very_ well..."
    assert tags(english, "«It’s the dog’s,» he said — _very_ well…") == tags(english, plain)
    assert tags(english, "@jo_e won 😀 🇫🇷") == ["PROPN", "VERB", "SYM", "SYM"]
    assert tags(english, "a _very_ big dog") == ["DET", "PUNCT", "ADV", "PUNCT", "ADJ", "NOUN"]
    assert made_up.tag(["Dem", "—", "…"])[1:] == [("—", "PUNCT"), ("…", "PUNCT")]


@pytest.mark.parametrize("casing", [str.upper, str.title])
def test_capitals_change_no_tag(english, casing):
    words = ["The", "old", "dog", "ate", "my", "homework", "in", "London", "."]
    tags = [tag for _, tag in english.tag(words)]
    assert [tag for _, tag in english.tag(map(casing, words))] == tags
    assert english.tag_sents([words, list(map(casing, words))] * 500)[-1][2][1] == "NOUN"


def test_decomposed_accents_change_no_split(english):
    text = "The café's naïve owner, É. Zola, left. 한국 is far."
    typed = unicodedata.normalize("NFD", text)
    assert shown(english, typed) == unicodedata.normalize("NFD", shown(english, text))
    assert all(typed[w.start : w.end] == w.text for s in english.annotate(typed) for w in s)


def test_no_character_is_lost_and_blocks_make_no_difference(run, english, monkeypatch):
    rng = random.Random(0)
    pieces = [
        *"aB1.!?'\"’,-@:#_/()。\u0301\u200d😀\xa0     \n\n",
        "n't",
        "Mr.",
        "The",
        "- ",
        "www.",
    ]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(40))) for _ in range(80)]
    for text in texts:
        words = [word for sentence in english.annotate(text) for word in sentence]
        assert "".join("".join(word.text for word in words).split()) == "".join(text.split())
    whole = run("tag a --format text --column all", a="\n".join(texts))
    monkeypatch.setattr(files, "_BLOCK_BYTES", 50)
    assert run("tag a --format text --column all") == whole


EMAIL = "Jo wrote\n> I think that we\n> should go\n>> is it\n> > late\n>\n> Well\nNo, a > b\n"
MARKDOWN = "Run this\n````py\nx = f(a.b)\n\n```\n> y\n````\nand ```code``` too\n"


def test_marks_of_quoted_lines_stay_out_of_sentences(english, run):
    expected = "Jo wrote | > I think that we should go | >> is it late | > | Well | No , a > b"
    assert shown(english, EMAIL) == expected
    assert english.annotate(EMAIL)[1].text == "> I think that we\n> should go"
    assert "# text = > I think that we should go\n" in run(
        "tag a --format text --column all", a=EMAIL
    )


def test_code_blocks_have_no_words(english):
    assert shown(english, MARKDOWN) == "Run this | and ``` code ``` too"
    assert english.annotate(MARKDOWN)[1].start == MARKDOWN.index("and")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- ```\n  code\n  ```\n- two\n\nmore", "- two more"),
        ("1. ```sh\n   ls\n   ```\n\nmore", "more"),
        ("~~~\ncode\n\n```\n~~~\nmore", "more"),
        ("~~~~ py\n\ncode\n~~~~\nmore", "more"),
        ("```\n~~~\n```\nmore", "more"),
        ("```\ncode```\n\nmore", "more"),
        ("```py title=a\ncode\n```\nmore\n```\ncode\n```", "more"),
        ("> ```\n> code\n> ```\n> more", "> more"),
        ("run\n```\nnever closed\n\nmore", "run ``` never closed more"),
        ("```\nopen\n\nmore\n```py\ncode\n```\nend", "``` open more end"),
        ("> ```\n> open\n\nmore\n```\ncode\n```", "> ``` open more"),
        ("- ```\n  open\n\nmore\n```\ncode\n```", "- ``` open more"),
    ],
)
def test_a_fence_swallows_no_prose(english, text, expected):
    assert shown(english, text).replace(" |", "") == expected


@pytest.mark.parametrize("ornament", ["\n~~~\n", "~~~~~~~~", "~~~ Part ~~~", "~~~ The End"])
def test_an_ornament_of_tildes_is_no_fence(english, ornament):
    assert "kept" in shown(english, f"Title\n{ornament}\nkept\n{ornament}\nmore\n\n~~~\n")


def test_raw_scores_of_a_text_that_looks_like_code(run):
    rows = "# newpar\n# text = {0}\n1\t{0}\t_\tX" + "\t_" * 6 + "\n\n"
    gold = "".join(map(rows.format, ["```", "Hi", "```"]))
    assert json.loads(run("eval a.conllu --raw --json", a_conllu=gold))["tokens"]["f1"] == 1


def test_a_very_long_code_block_is_prose(english, monkeypatch):
    monkeypatch.setattr("trellium.tagging.formats.markup._LONGEST_CODE", 10)
    text = "```\none two\nthree\n```\nmore\n```\nx\n```\nend"
    assert shown(english, text).replace(" |", "") == "``` one two three ``` more end"


def test_blocks_make_no_difference_to_markup(run, monkeypatch):
    rng = random.Random(0)
    lines = [
        *EMAIL.split("\n"),
        *MARKDOWN.split("\n"),
        "> It ends.",
        "> - an item",
        "> ```",
        "- ```",
    ]
    text = "\n".join(rng.choices(lines, k=400))
    whole = run("tag a --format text --output-format jsonl", a=text)
    monkeypatch.setattr(files, "_BLOCK_BYTES", 5)
    assert run("tag a --format text --output-format jsonl") == whole


def test_a_very_long_line_is_read_in_pieces(made_up, run, monkeypatch):
    text = treebank(1, 60)[1] * 2
    expected = made_up.annotate(text)
    monkeypatch.setattr(prose, "_LONGEST_LINE", 100)
    monkeypatch.setattr(type(made_up._pipeline.tokeniser), "characters_at_a_time", 300)
    pieces = list(prose.read_string(text, made_up._pipeline.tokeniser))
    assert len(pieces) > 10 and {line for piece in pieces for line in piece.lines} == {1, 2}
    found = made_up.annotate(text)
    assert found == expected and [s.text for s in found] == [s.text for s in expected]


def test_raw_scores_need_the_text(run):
    with pytest.raises(FileError, match="line 1: this sentence has no CoNLL-U line `# text`"):
        run("eval a.conllu --raw", a_conllu="1\tHi\thi\tINTJ" + "\t_" * 6 + "\n")
    for name, text in {"a.tt": "Hi\tINTJ\n", "a.txt": "Hi there.\n"}.items():
        with pytest.raises(FileError, match=f"{name}: .* needs a treebank in CoNLL-U"):
            run(f"eval {name} --raw", **{name: text})


@pytest.fixture
def official():
    return pytest.importorskip("udtools.udeval")


def test_raw_scores_agree_with_the_official_scorer(run, official):
    gold, text = treebank(1, 80)
    run("train few -o model --column all", few=treebank(0, 70)[0].replace("kin", "lu"))
    run("tag a.txt -m model --dummy-heads -o out.conllu", a_txt=text, gold_conllu=gold)
    ours = json.loads(run("eval gold.conllu -m model --raw --json"))
    theirs = official.evaluate(*map(official.load_conllu_file, ("gold.conllu", "out.conllu")))
    names = ["Tokens", "Sentences", "Words", "UPOS", "XPOS", "UFeats", "Lemmas"]
    assert [score["f1"] for score in ours.values()] == [theirs[name].f1 for name in names]
    assert 0.3 < ours["words"]["f1"] < 1


def test_the_output_passes_the_official_validator(run, official):
    text = "# Notes\n\nI can't  say\nwhy John's dog (the big one) won't go.\tIt's 5 o'clock! 😀"
    run("tag a.txt --column all --dummy-heads -o out.conllu --format text", a_txt=text)
    command = [Path(sys.executable).with_name("udvalidate"), "--lang", "en", "--level", "2"]
    result = subprocess.run([*command, "out.conllu"], capture_output=True, text=True)
    assert result.returncode == 0 and "PASSED" in result.stderr + result.stdout, result.stderr


def test_sentences_are_learned_from_a_treebank_of_single_ones(run):
    run("train a -o model", a=treebank(0, 150)[0].replace("# sent_id", "# newpar\n# sent_id"))
    text = 'Dem bala falo. "Dem mira falot!" Dem sa falo.'
    assert shown(Tagger.load("model"), text).split(" | ")[0::2] == [
        "Dem bala falo .",
        "Dem sa falo .",
    ]


def test_a_treebank_without_lemmas_gives_none(run):
    run("train a -o model --column all", a="1\tHi\t_\tINTJ" + "\t_" * 6 + "\n")
    assert Tagger.load("model").annotate("Hi")[0][0] == ("Hi", 0, 2, None, "INTJ", None, None)


def test_space_after_stands_in_for_the_text(run, made_up):
    made_up.save("model")
    gold = treebank(1, 20)[0]
    bare = "".join(line for line in gold.splitlines(True) if not line.startswith("# text"))
    scores = run("eval a.conllu -m model --raw --json", a_conllu=gold)
    assert run("eval b.conllu -m model --raw --json", b_conllu=bare) == scores


def test_raw_scores_where_sentences_are_cut_differently(run):
    def sentence(text):
        words = enumerate(text.split(), 1)
        rows = "".join(f"{number}\t{word}\t_\tX" + "\t_" * 6 + "\n" for number, word in words)
        return f"# text = {text}\n{rows}\n"

    texts = "We won . They lost .", "It is", "very late .", "Dogs bark ."
    scores = json.loads(run("eval a.conllu --raw --json", a_conllu="".join(map(sentence, texts))))
    assert scores["words"]["f1"] == 1
    assert scores["sentences"]["precision"] == scores["sentences"]["recall"] == 1 / 4


def test_raw_scores_need_tokens_that_spell_the_text(run):
    with pytest.raises(FileError, match="line 2: the tokens of this sentence do not spell out"):
        run("eval a.conllu --raw", a_conllu="# text = Ho\n1\tHi\thi\tINTJ" + "\t_" * 6 + "\n")
