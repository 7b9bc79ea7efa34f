"""How good a tagger is, as tables for a terminal, a page that stands alone, or curves."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trellium.display import aligned
from trellium.errors import option
from trellium.files import PathLike, write_text
from trellium.reports.figures import ACCENT, MUTED, figure, legend_name
from trellium.tagging.evaluation import Evaluation, Score
from trellium.tagging.experiments import LearningPoint, SpeedPoint

_MOST_TAGS = 60
_MOST_CONFUSIONS = 10
_MOST_DISPUTES = 30

_TEMPLATE = Path(__file__).with_suffix(".html")
_WORST_WORDS = 5000
_LINES = ((ACCENT, "o"), ("#1d4ed8", "s"), (MUTED, "^"), ("#15803d", "D"), ("#7e22ce", "v"))


def _percent(fraction: float | None) -> str:
    """Only all is 100.00%, and only none is 0.00%."""
    if fraction is None:
        return "-"
    return f"{min(max(fraction, 0.0001), 0.9999) if 0 < fraction < 1 else fraction:.2%}"


def describe_raw(scores: dict[str, Score]) -> str:
    rows = [(name, *map(_percent, s.shares().values())) for name, s in scores.items()]
    return "From raw text\n" + aligned([("measure", "precision", "recall", "F1"), *rows])


def raw_scores_as_dict(scores: dict[str, Score]) -> dict[str, dict[str, float]]:
    return {name: score.shares() | score._asdict() for name, score in scores.items()}


def describe_evaluation(evaluation: Evaluation) -> str:
    summary = [
        (name, _percent(accuracy), f"{right:,} of {total:,}")
        for name, accuracy, right, total in evaluation.summary()
    ]
    scores = evaluation.by_tag()
    rows: list[tuple[str, ...]]
    by_tag: list[tuple[str, ...]] = [("tag", "precision", "recall", "F1", "gold")]
    for s in scores[:_MOST_TAGS]:
        figures = s.precision if s.predicted else None, s.recall if s.gold else None, s.f1
        by_tag.append((s.tag, *map(_percent, figures), f"{s.gold:,}"))
    sections = ["Accuracy\n" + aligned(summary)]
    if spans := evaluation.spans:
        shares = map(_percent, spans.shares().values())
        rows = [("precision", "recall", "F1", "gold"), (*shares, f"{spans.gold:,}")]
        sections.append("Spans\n" + aligned(rows))
    sections.append("By tag\n" + aligned(by_tag))
    if len(scores) > _MOST_TAGS:
        sections[-1] += _left_out(f"{len(scores) - _MOST_TAGS:,} rarer tags too")
    if commonest := evaluation.confusions.most_common(_MOST_CONFUSIONS):
        rows = [("gold", "predicted", "count"), *((*tags, f"{n:,}") for tags, n in commonest)]
        sections.append("Commonest confusions\n" + aligned(rows))
    if disputes := evaluation.disputes[:_MOST_DISPUTES]:
        rows = [("place", "word", "gold", "predicted", "confidence")]
        for confidence, file, gold, predicted, mistake in disputes:
            place = f"{file}:{mistake.line}"
            rows.append((place, mistake.word, gold, predicted, _percent(confidence)))
        sections.append("Disputed gold tags\n" + aligned(rows))
        if len(evaluation.disputes) > _MOST_DISPUTES:
            sections[-1] += _left_out(f"the first {len(evaluation.disputes)}")
    return "\n\n".join(sections)


def _left_out(what: str) -> str:
    """A line that says where to find `what` a table has no room for."""
    return f"\n  {option('json')} and {option('report')} have {what}."


def write_page(path: PathLike, evaluation: Evaluation, title: str) -> None:
    """Write a web page for exploring the mistakes. `evaluation` must have kept its examples."""
    confusions = [
        {"gold": tags[0], "predicted": tags[1], "count": count, "shown": evaluation.examples[tags]}
        for tags, count in evaluation.confusions.most_common()
    ]
    spans = evaluation.spans
    data = {
        "title": title,
        "summary": evaluation.summary(),
        "spans": spans and spans.shares(),
        "tags": [score._asdict() for score in evaluation.by_tag()],
        "confusions": confusions,
        "words": _worst_words(evaluation),
        "mistakenWords": len({word for word, _, _ in evaluation.mistaken_words}),
        # Names without their folders, since the page may be passed on.
        "disputes": [d._replace(file=Path(d.file).name)._asdict() for d in evaluation.disputes],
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
    return [{"word": word, "kinds": kinds[word]} for word, _ in totals.most_common(_WORST_WORDS)]


def draw_learning_curve(points: Sequence[LearningPoint], path: PathLike) -> None:
    with figure(path, 9.5, 4) as drawing:
        panels = drawing.subplots(1, 2)
        measures = {"accuracy": "All words", "unseen_accuracy": "Words not seen in training"}
        for axes, (measure, title) in zip(panels, measures.items(), strict=True):
            _draw_lines(axes, points, "words", measure)
            axes.set(title=title, xlabel="training words", ylabel="accuracy")
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
            axes.set_ylim(top=min(axes.get_ylim()[1], 1.005))
        panels[0].legend(frameon=False, loc="lower right")


def draw_speed_curve(points: Sequence[SpeedPoint], path: PathLike) -> None:
    with figure(path, 9.5, 4) as drawing:
        time, rate = drawing.subplots(1, 2)
        _draw_lines(time, points, "length", "microseconds")
        time.set(yscale="log", title="Time for a sentence", ylabel="microseconds")
        _plain_labels(time.yaxis)
        _draw_lines(rate, points, "length", "words_per_second")
        rate.set(title="Speed on one thread", ylabel="words a second", ylim=(0, None))
        _plain_labels(rate.yaxis)
        for axes in (time, rate):
            axes.set_xlabel("words in the sentence")
        time.legend(frameon=False)


def _draw_lines(axes: Any, points: Sequence[Any], x: str, y: str) -> None:
    for place, name in enumerate(dict.fromkeys(point.tagger for point in points)):
        own = [point for point in points if point.tagger == name and getattr(point, y) is not None]
        colour, marker = _LINES[place % len(_LINES)]
        xs, ys = ([getattr(point, field) for point in own] for field in (x, y))
        axes.plot(xs, ys, color=colour, marker=marker, markersize=4, label=legend_name(name, 32))
    axes.set_xscale("log")
    _plain_labels(axes.xaxis)
    axes.grid(color="#e2e8f0")


def _plain_labels(axis: Any) -> None:
    axis.set_major_formatter("{x:,.10g}")
    low, high = axis.get_view_interval()
    is_narrow = axis.get_scale() == "log" and high < 8 * low
    axis.set_minor_formatter("{x:,.10g}" if is_narrow else "")
