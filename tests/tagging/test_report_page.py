"""The evaluation page in a real browser."""

import random
import shutil

import pytest

from trellium import write_corpus

LONG = "VERB|Aspect=Perf|Mood={}|Number={}|Person=3|Polarity=Pos|Tense=Past"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def report(browser, run, tmp_path):
    """Open the report on (word, gold, predicted) triples. The page must fetch and raise nothing."""
    page, troubles = browser.new_page(), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.is_navigation_request() or troubles.append(r.url))

    def open_report(sentences, against="ours.tt"):
        for name, side in (("<b>gold.tt", 1), ("ours.tt", 2)):
            write_corpus(tmp_path / name, [[(t[0], t[side]) for t in s] for s in sentences])
        run(f"eval <b>gold.tt {against} --report report.html")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert troubles == []


def random_sentences(tags, count):
    rng = random.Random(0)
    words = [f"w{number}" for number in range(60)]
    return [[(rng.choice(words), *rng.choices(tags, k=2)) for _ in range(10)] for _ in range(count)]


def marked(page):
    return page.locator("#sentences p mark").all_inner_texts()


def test_cells_lead_to_sentences_and_words_stay_text(report):
    script, image = "</script><script>alert(1)</script>", '<img src=x onerror="alert(2)"><!--'
    page = report(
        [
            [("a", "N", "V"), ("b", "N", "N")],
            [("a", "N", "V")],
            [(image, "N", "N"), (script, "<i>", "__proto__"), ("/* DATA */", "V", "V")],
        ]
    )
    assert page.inner_text("#summary").startswith("accuracy\n50.00%")
    assert "<b>gold.tt" in page.inner_text("#title") and marked(page) == ["a", "a"]
    page.locator("#matrix").get_by_title("<i> tagged as __proto__").click()
    assert page.inner_text("#sentences").split() == f"line 7 {image} {script} /* DATA */".split()
    assert page.locator("img, i").count() == 0 and not page.is_visible("#disputed")
    page.locator("#words button").first.click()
    assert page.inner_text("#chosen") == "“a”, N tagged as V: 2 in all."


def test_every_link_leads_to_its_own_mistakes(report):
    sentences = random_sentences("ABCD", 150)
    tokens = [token for sentence in sentences for token in [*sentence, None]]  # one for each line
    page = report(sentences)
    links = page.evaluate(
        """[...document.querySelectorAll(":is(#matrix, #words td + td) button")].map(b => {
            b.click();
            const word = b.closest("#words") && b.closest("tr").cells[0].innerText;
            const items = [...document.querySelectorAll("#sentences li")];
            const shown = items.map(i => ["small", "mark"].map(s => i.querySelector(s).innerText));
            return [word, b.title, shown];
        })"""
    )
    reached = set()
    for word, title, shown in links:
        tags = tuple(title.split(" tagged as "))
        due = [t for t in tokens if t and t[1:] == tags and word in (None, t[0])]
        assert len(shown) == min(len(due), 25)
        for line, mark in shown:
            assert tokens[int(line.split()[1]) - 1] == (mark, *tags) and word in (None, mark)
        reached |= {(word, *tags)}
    worst = {word for word, _, _ in links if word}
    assert len(worst) == 50
    assert reached >= {t for t in tokens if t and t[0] in worst and t[1] != t[2]}


def test_a_word_is_found_however_its_capitals_and_accents_are_typed(report):
    page = report([[("İşte", "ADV", "X"), ("cafe\u0301", "NOUN", "X"), ("other", "ADJ", "X")]])
    for search, word in [("işte", "İşte"), ("CAFÉ", "cafe\u0301")]:
        page.fill("#filter", search)
        assert marked(page) == [word]


def test_a_search_shows_only_what_it_finds(report):
    des, ind, plural = (
        LONG.format("Des", "Sing"),
        LONG.format("Ind", "Sing"),
        LONG.format("Des", "Plur"),
    )
    mistakes = [("a", des, ind), ("b", plural, "ADV"), ("c", "ADVERB", "X"), ("d", "DET", "DET")]
    page = report([mistakes])
    page.fill("#filter", "Mood=Des")
    assert page.locator("#pairs button").first.locator("mark").all_inner_texts() == [
        "Mood=Des",
        "Mood=Ind",
    ]
    for search, words, scored in [
        ("adv", ["b"], 1),
        ("Number=Plur Mood=Des", ["b"], 1),
        ("DET", [], 1),
    ]:
        page.fill("#filter", search)
        assert marked(page) == words and page.locator("#pairs button").count() == len(words)
        assert page.locator("#tags tbody tr").count() == scored


def test_a_phone_with_long_tags(report):
    tags = [LONG.format(mood, number) for mood in range(30) for number in ("Sing", "Plur")]
    page = report(random_sentences(tags, 100))
    page.set_viewport_size({"width": 390, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("#tags button").first.bounding_box()["height"] < 160
    page.locator("#words button").last.click()
    assert 0 <= page.locator("#sentences li").first.bounding_box()["y"] < 700


def test_the_keyboard(report):
    page = report(random_sentences("ABCDEFGHIJKL", 300))
    stops = []
    for _ in range(5):
        page.keyboard.press("Tab")
        stops.append(page.evaluate("document.activeElement.closest('table')?.id"))
    assert stops == [None, "matrix", None, "tags", "words"]
    page.locator("#matrix button").first.focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    cell = page.evaluate(
        "[document.activeElement.closest('tr').rowIndex, document.activeElement.title]"
    )
    assert cell[0] == 2 and page.inner_text("#chosen").startswith(cell[1])


def test_a_new_choice_starts_at_the_top_and_colours_follow_the_scheme(report):
    page = report(random_sentences("AB", 100))
    scroll = "document.getElementById('sentences').parentElement.scrollTop"
    assert page.evaluate(f"{scroll} = 200, {scroll}") == 200
    page.locator("#matrix button").last.click()
    assert page.evaluate(scroll) == 0
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 23, 42)"


def test_most_words_decide_the_direction(report):
    hebrew = [("Google", "N", "V"), ("היא", "N", "N"), ("חברה", "N", "N")]
    page = report([hebrew, [("שלום", "N", "V"), ("means", "N", "N"), ("peace", "N", "N")]])
    assert [p.get_attribute("dir") for p in page.locator("#sentences p").all()] == ["rtl", "ltr"]


def test_disputed_tags_are_listed(report):
    page = report([[("a", "N", "N")]] * 9 + [[("a", "V", "V")]], against="--folds 2")
    cells = page.locator("#disputes tbody td").all_inner_texts()
    assert cells[:4] == ["1", "<b>gold.tt", "19", "V → N"]
    assert page.locator("h2").first.inner_text() == "Disputed gold tags"
    for search, rows in ("b", 0), ("a", 1), ("V", 1):
        page.fill("#filter", search)
        assert page.locator("#disputes tbody tr").count() == rows


def test_printing_shows_every_row(report):
    page = report(random_sentences("AB", 100), against="--folds 2")
    page.emulate_media(media="print")
    assert page.locator("#disputes tbody tr").count() == 100
    assert page.locator("#disputed .scroll").evaluate("e => e.scrollHeight == e.clientHeight")


def test_a_whole_tag_hides_no_longer_one_unless_it_is_chosen(report):
    page = report([[("a", "AUX", "X"), ("b", "AUX|Mood=Ind", "X")]])
    page.fill("#filter", "AUX")
    assert page.locator("#pairs button").count() == 2
    page.locator("#tags button").first.click()
    assert marked(page) == ["a"] and page.locator("#pairs button").count() == 1


def test_any_mistagged_word_can_be_found_and_chosen(report):
    page = report([*random_sentences("ABC", 100), [("Rare", "A", "B"), ("Rare", "B", "C")]])
    page.fill("#filter", "rare")
    assert marked(page) == ["Rare", "Rare"]
    assert page.inner_text("#chosen") == "“Rare”, mistagged: 2 in all."
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#filter") == "rare") == (marked(page) == ["Rare", "Rare"])


def test_the_focus_stays_in_sight(report):
    page = report(random_sentences("ABCDEFGHIJKLMNOPQR", 300))
    page.set_viewport_size({"width": 390, "height": 400})
    is_seen = """() => {
        const {x, y} = document.activeElement.getBoundingClientRect();
        return document.activeElement.contains(document.elementFromPoint(x + 3, y + 3));
    }"""
    page.locator("#matrix button").last.focus()
    for key in ["ArrowUp"] * 16 + ["ArrowLeft"] * 15:
        page.keyboard.press(key)
        assert page.evaluate(is_seen)
    page.locator("#words button").first.focus()
    for key in ("Enter", "Escape"):
        page.keyboard.press(key)
        assert page.evaluate(is_seen)
    assert page.evaluate("document.activeElement.closest('table').id") == "words"


def test_signs_keep_their_side_of_a_word(report):
    page = report([[("שפת", "N", "N"), ("C++", "N", "V"), ("טובה", "N", "N")]])
    letter, sign = page.evaluate(
        """() => [0, 2].map(at => {
            const range = new Range(), text = document.querySelector("p mark bdi").firstChild;
            range.setStart(text, at), range.setEnd(text, at + 1);
            return range.getBoundingClientRect().x;
        })"""
    )
    assert letter < sign


def test_figures_neither_round_to_perfect_nor_divide_by_nothing(report, run):
    page = report([[("a", "N", "N")] * 39_999 + [("a", "N", "V")]])
    assert page.inner_text("#summary").startswith("accuracy\n99.99%")
    row = ["V", "0.00%", "-", "0.00%", "0"]
    assert page.locator("#tags tbody tr").last.inner_text().split() == row
    lines = [line.split() for line in run("eval <b>gold.tt ours.tt").splitlines()]
    assert row in lines and lines[1][1] == "99.99%"


def test_a_report_without_mistakes(report):
    assert report([[("a", "N", "N")]]).inner_text("#chosen") == "There are no mistakes."
