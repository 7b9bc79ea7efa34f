"""Pictures of a tagger's learning curve and speed."""

from collections.abc import Sequence
from typing import Any

from trellium.files import PathLike
from trellium.reports.figures import ACCENT, MUTED, figure, shortened
from trellium.tagging.experiments import LearningPoint, SpeedPoint

_LINES = ((ACCENT, "o"), ("#1d4ed8", "s"), (MUTED, "^"), ("#15803d", "D"), ("#7e22ce", "v"))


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
        # Matplotlib leaves out of the legend a label that begins with an underscore.
        axes.plot(
            xs, ys, color=colour, marker=marker, markersize=4, label=f" {shortened(name, 32)}"
        )
    axes.set_xscale("log")
    _plain_labels(axes.xaxis)
    axes.grid(color="#e2e8f0")


def _plain_labels(axis: Any) -> None:
    axis.set_major_formatter("{x:,.10g}")
    low, high = axis.get_view_interval()
    is_narrow = axis.get_scale() == "log" and high < 8 * low
    axis.set_minor_formatter("{x:,.10g}" if is_narrow else "")
