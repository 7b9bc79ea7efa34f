"""A tagger's scores and mistakes as one page that needs no other file and no network."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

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
    data = {
        "title": title,
        "summary": evaluation.summary(),
        "tags": [score._asdict() for score in evaluation.by_tag()],
        "confusions": confusions,
        "words": _worst_words(evaluation),
    }
    # Without a "<", no word can end the script element. The page shows words only as text nodes.
    text = json.dumps(data).replace("<", "\\u003c")
    with write_text(path) as stream:
        stream.write(_TEMPLATE.read_text("utf-8").replace('"DATA"', text))


def _worst_words(evaluation: Evaluation) -> list[dict[str, Any]]:
    totals: Counter[str] = Counter()
    kinds = defaultdict(list)
    for (word, gold, predicted), count in evaluation.mistaken_words.most_common():
        totals[word] += count
        kinds[word].append((gold, predicted, count))
    return [
        {"word": word, "count": count, "kinds": kinds[word][:3]}
        for word, count in totals.most_common(_WORST_WORDS)
    ]
