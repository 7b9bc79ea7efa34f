"""A tagger's scores and mistakes, as tables for a terminal or as a page that stands alone."""

import json
from collections import Counter, defaultdict
from pathlib import Path

from trellium.display import aligned
from trellium.files import PathLike, write_text
from trellium.tagging.evaluation import Evaluation, Score

_MOST_TAGS, _MOST_CONFUSIONS, _MOST_DISPUTES = 60, 10, 30

_TEMPLATE = Path(__file__).with_suffix(".html")
_WORST_WORDS = 50


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.2%}"


def describe_raw(scores: dict[str, Score]) -> str:
    rows = [(name, *map(percent, (s.precision, s.recall, s.f1))) for name, s in scores.items()]
    return "From raw text\n" + aligned([("measure", "precision", "recall", "F1"), *rows])


def raw_scores_as_dict(scores: dict[str, Score]) -> dict[str, dict[str, float]]:
    return {
        name: {"precision": s.precision, "recall": s.recall, "f1": s.f1, **s._asdict()}
        for name, s in scores.items()
    }


def describe_evaluation(evaluation: Evaluation) -> str:
    summary = [
        (name, percent(accuracy), f"{right:,} of {total:,}")
        for name, accuracy, right, total in evaluation.summary()
    ]
    scores = evaluation.by_tag()
    rows: list[tuple[str, ...]]
    by_tag = [("tag", "precision", "recall", "F1", "gold")] + [
        (s.tag, percent(s.precision), percent(s.recall), percent(s.f1), f"{s.gold:,}")
        for s in scores[:_MOST_TAGS]
    ]
    sections = ["Accuracy\n" + aligned(summary)]
    if spans := evaluation.spans:
        shares = map(percent, (spans.precision, spans.recall, spans.f1))
        rows = [("precision", "recall", "F1", "gold"), (*shares, f"{spans.gold:,}")]
        sections.append("Spans\n" + aligned(rows))
    sections.append("By tag\n" + aligned(by_tag))
    if len(scores) > _MOST_TAGS:
        sections[-1] += f"\n  --json and --report have {len(scores) - _MOST_TAGS:,} rarer tags too."
    if commonest := evaluation.confusions.most_common(_MOST_CONFUSIONS):
        rows = [("gold", "predicted", "count"), *((*tags, f"{n:,}") for tags, n in commonest)]
        sections.append("Commonest confusions\n" + aligned(rows))
    if disputes := evaluation.disputes[:_MOST_DISPUTES]:
        rows = [("place", "word", "gold", "predicted", "confidence")]
        for confidence, file, gold, predicted, mistake in disputes:
            rows.append(
                (f"{file}:{mistake.line}", mistake.word, gold, predicted, percent(confidence))
            )
        sections.append("Disputed gold tags\n" + aligned(rows))
        if len(evaluation.disputes) > _MOST_DISPUTES:
            sections[-1] += f"\n  --json and --report have the first {len(evaluation.disputes)}."
    return "\n\n".join(sections)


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
