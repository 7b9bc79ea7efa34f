"""Scores against ones worked out by hand, and the report page in a real browser."""

import json
import random
import shutil

import pytest

from trellium import FileError, Tagger, files, write_corpus
from trellium.formats.corpus import CorpusReader
from trellium.tagging.evaluation import align


def test_scores(cli, tmp_path):
    (tmp_path / "gold.txt").write_text("a/N b/N c/V\né/É a/N\n", "utf-8")
    (tmp_path / "ours.txt").write_text("a/N b/V c/X\ne\u0301/E\u0301 a/N\n", "utf-8")
    Tagger.train([[("a", "N"), ("b", "N")]]).save(tmp_path / "model")
    scores = json.loads(cli("eval", "gold.txt", "ours.txt", "-m", "model", "--json").stdout)
    assert (scores["accuracy"], scores["tokens"], scores["sentence_accuracy"]) == (0.6, 5, 0.5)
    assert (scores["known_accuracy"], scores["unseen_accuracy"]) == (2 / 3, 0.5)
    assert [list(row.values()) for row in scores["tags"]] == [
        ["N", 1, 2 / 3, 0.8, 3, 2],
        ["V", 0, 0, 0, 1, 1],
        ["É", 1, 1, 1, 1, 1],
        ["X", 0, 0, 0, 0, 1],
    ]
    assert [list(row.values()) for row in scores["confusions"]] == [["N", "V", 1], ["V", "X", 1]]
    printed = cli("eval", "gold.txt", "ours.txt").stdout
    assert "60.00%  3 of 5" in printed and "unseen" not in printed


@pytest.mark.parametrize("block", [16, 1 << 16])
def test_files_are_compared_word_by_word(tmp_path, gold, monkeypatch, block):
    monkeypatch.setattr(files, "_BLOCK_BYTES", block)
    write_corpus(tmp_path / "gold.conllu", gold)

    def tags(predicted):
        write_corpus(tmp_path / "ours.txt", predicted)
        both = (CorpusReader().tagged(tmp_path / name) for name in ("gold.conllu", "ours.txt"))
        return [tag for _, some in align(*both, "upos", "ours.txt") for tag in some]

    assert tags([gold[0] + gold[1], *gold[2:]]) == [tag for s in gold for _, tag in s]
    with pytest.raises(FileError, match=r"gold.conllu, line 10: ours.txt ends before 'Marko'"):
        tags(gold[:1])
    with pytest.raises(FileError, match=r"ours.txt, line 13: the gold file ends before 'La'"):
        tags(gold + gold[:1])
    with pytest.raises(FileError, match=r"ours.txt, line 2: the words differ: 'Ŝi' here"):
        tags(gold[:1] + gold[2:])


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def report(browser, cli, tmp_path):
    """Open the report on (word, gold, predicted) triples. The page must fetch and raise nothing."""
    page, troubles = browser.new_page(), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.is_navigation_request() or troubles.append(r.url))

    def open_report(sentences):
        for name, side in (("<b>gold.tt", 1), ("ours.tt", 2)):
            write_corpus(tmp_path / name, [[(t[0], t[side]) for t in s] for s in sentences])
        cli("eval", "<b>gold.tt", "ours.tt", "--report", "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert troubles == []


def test_cells_lead_to_sentences_and_words_stay_text(report):
    script, image = "</script><script>alert(1)</script>", '<img src=x onerror="alert(2)"><!--'
    page = report(
        [
            [("a", "N", "V"), ("b", "N", "N")],
            [("a", "N", "V")],
            [(image, "N", "N"), (script, "<i>", "__proto__"), ('"DATA"', "V", "V")],
        ]
    )
    assert "50.00%" in page.inner_text("#summary") and "<b>gold.tt" in page.inner_text("#title")
    assert page.locator("#sentences mark").all_inner_texts() == ["a", "a"]
    page.locator("#matrix").get_by_title("<i> tagged as __proto__").click()
    assert page.inner_text("#sentences") == f'line 7 {image} {script} "DATA"'
    assert page.locator("img, i").count() == 0
    assert page.locator("#words tbody td").first.inner_text() == "a"
    page.locator("#words button").first.click()
    assert page.inner_text("#chosen").startswith("N tagged as V: 2 in all")


def test_hundreds_of_tags_stay_usable(report):
    rng = random.Random(0)
    tags = [f"tag{number}" for number in range(472)]
    sentences = [[("w", rng.choice(tags), rng.choice(tags)) for _ in range(10)] for _ in range(500)]
    page = report([*sentences, [("needle", "rare", "tag7")]])
    assert 100 < page.locator("#matrix td").count() < 400
    assert page.evaluate("document.body.scrollWidth <= innerWidth")
    page.fill("#filter", "rare")
    page.locator("#matrix button").click()
    assert page.locator("#sentences mark").all_inner_texts() == ["needle"]


def test_a_report_without_mistakes(report):
    assert report([[("a", "N", "N")]]).inner_text("#chosen") == "There are no mistakes."
