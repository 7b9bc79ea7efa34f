"""A tagger's scores as tables for a terminal."""

from trellium.reports.columns import aligned
from trellium.tagging.evaluation import Evaluation
from trellium.tagging.raw_evaluation import RawScore

_MOST_TAGS, _MOST_CONFUSIONS = 60, 10


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.2%}"


def describe_raw(scores: dict[str, RawScore]) -> str:
    rows = [(name, *map(percent, (s.precision, s.recall, s.f1))) for name, s in scores.items()]
    return "From raw text\n" + aligned([("measure", "precision", "recall", "F1"), *rows])


def raw_scores_as_dict(scores: dict[str, RawScore]) -> dict[str, dict[str, float]]:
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
    by_tag = [("tag", "precision", "recall", "F1", "gold")] + [
        (s.tag, percent(s.precision), percent(s.recall), percent(s.f1), f"{s.gold:,}")
        for s in scores[:_MOST_TAGS]
    ]
    sections = ["Accuracy\n" + aligned(summary), "By tag\n" + aligned(by_tag)]
    if len(scores) > _MOST_TAGS:
        sections[-1] += f"\n  --json and --report have {len(scores) - _MOST_TAGS:,} rarer tags too."
    if commonest := evaluation.confusions.most_common(_MOST_CONFUSIONS):
        rows = [("gold", "predicted", "count"), *((*tags, f"{n:,}") for tags, n in commonest)]
        sections.append("Commonest confusions\n" + aligned(rows))
    return "\n\n".join(sections)
