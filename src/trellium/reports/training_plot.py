"""The picture of a training: how the log-likelihood of each start rose."""

from typing import TYPE_CHECKING

from trellium.files import PathLike
from trellium.learning.result import Fit
from trellium.reports.figures import ACCENT, MUTED, figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_history(fit: Fit, path: PathLike | None = None) -> "Figure":
    """Draw the log-likelihood of each start of a `fit`, and save it at any `path`."""
    with figure(path, 7, 4) as drawing:
        axes = drawing.subplots()
        others = [history for history in fit.histories if history and history != fit.history]
        for number, history in enumerate(others):
            label = None if number else f"{len(others)} other starts"
            axes.plot(
                history, color=MUTED, linewidth=1, marker="o", markevery=[-1], ms=3, label=label
            )
        axes.plot(fit.history, color=ACCENT, linewidth=2, label=f"kept: {fit.log_likelihood:,.1f}")
        # A random start is so far down that it would flatten all the rest.
        later = [value for history in fit.histories if len(history) > 2 for value in history[1:]]
        if later and max(later) > min(later):
            margin = 0.05 * (max(later) - min(later))
            axes.set_ylim(min(later) - margin, max(later) + margin)
        axes.set(xlabel="iteration", ylabel="log-likelihood")
        axes.ticklabel_format(style="plain", useOffset=False)
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg, unused-ignore]
        axes.legend(frameon=False, loc="lower right")
    return drawing
