"""A tagger's scores and mistakes as one page that needs no other file and no network."""

import json
from collections import Counter, defaultdict
from pathlib import Path

from trellium.files import PathLike, write_text
from trellium.tagging.evaluation import Evaluation

_TEMPLATE = Path(__file__).with_suffix(".html")
_WORST_WORDS = 50


def write_page(path: PathLike, evaluation: Evaluation, title: str) -> None:
    """`evaluation` must have kept its examples."""
    confusions = [
        {"gold": tags[0], "predicted": tags[1], "count": count, "shown": evaluation.examples[tags]}
        for tags, count in evaluation.confusions.most_common()
    ]
    spans = evaluation.spans
    data = {
        "title": title,
        "summary": evaluation.summary(),
        "spans": spans and {"precision": spans.precision, "recall": spans.recall, "f1": spans.f1},
        "tags": [score._asdict() for score in evaluation.by_tag()],
        "confusions": confusions,
        "words": _worst_words(evaluation),
        "disputes": [dispute._replace(file="")._asdict() for dispute in evaluation.disputes],
    }
    # Without a "<", no word can end the script element. The page shows words only as text nodes.
    parts = {
        "/* STYLE */": _TEMPLATE.with_suffix(".css").read_text("utf-8"),
        "/* SCRIPT */": _TEMPLATE.with_suffix(".js").read_text("utf-8"),
        "/* DATA */": json.dumps(data).replace("<", "\\u003c"),
    }
    page = _TEMPLATE.read_text("utf-8")
    for mark, part in parts.items():
        page = page.replace(mark, part, 1)
    with write_text(path) as stream:
        stream.write(page)


def _worst_words(evaluation: Evaluation) -> list[dict[str, object]]:
    totals: Counter[str] = Counter()
    kinds = defaultdict(list)
    for (word, gold, predicted), count in evaluation.mistaken_words.most_common():
        totals[word] += count
        shown = evaluation.word_examples[word, gold, predicted]
        kinds[word].append({"gold": gold, "predicted": predicted, "count": count, "shown": shown})
    return [
        {"word": word, "count": count, "kinds": kinds[word]}
        for word, count in totals.most_common(_WORST_WORDS)
    ]
