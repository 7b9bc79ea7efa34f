"""A picture of a trellis."""

import numpy as np

from trellium.files import PathLike
from trellium.formats.numbers import format_from_log
from trellium.inference.trellis import Trellis
from trellium.reports.figures import ACCENT, MUTED, figure, shortened
from trellium.reports.trellis_text import shown_states


def draw_trellis(trellis: Trellis, path: PathLike) -> None:
    states, length = shown_states(trellis), len(trellis.observations)
    rows = {state: row for row, state in enumerate(states.tolist())}
    with figure(path, max(7, 1.5 + 1.1 * length), 1.4 + 0.75 * len(states)) as drawing:
        axes = drawing.subplots()
        times, places = np.nonzero(trellis.viterbi[:, states] > -np.inf)
        shades = trellis.posteriors[times, states[places]]
        dots = axes.scatter(
            times, places, 330, shades, cmap="Blues", vmin=0, vmax=1, edgecolors=MUTED, zorder=3
        )
        for t, row in zip(times.tolist(), places.tolist(), strict=True):
            state = states[row]
            on_path = trellis.path[t] == state
            colour = ACCENT if on_path else MUTED
            text = format_from_log(trellis.viterbi[t, state], 3)
            axes.annotate(
                text,
                (t, row),
                (0, -20),
                textcoords="offset points",
                ha="center",
                size=8,
                color=ACCENT if on_path else "#475569",
                bbox={"color": "white", "alpha": 0.8, "pad": 0.5},
            )
            if (before := trellis.back_pointers[t, state]) in rows:
                arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 10, "shrinkB": 10}
                arrow["lw"] = 2.2 if on_path else 0.8
                axes.annotate(
                    "", (t - 1, rows[before]), (t, row), arrowprops=arrow, zorder=1 + on_path
                )
        axes.set_xticks(range(length), [shortened(word, 12) for word in trellis.observations])
        axes.set_yticks(range(len(states)), [shortened(trellis.states[s], 28) for s in states])
        axes.set(xlim=(-0.5, length - 0.5), ylim=(len(states) - 0.35, -0.4))
        axes.xaxis.tick_top()
        axes.tick_params(length=0, labelsize=11)
        axes.spines[:].set_visible(False)
        axes.set_xlabel("Viterbi probabilities and back-pointers, with the best path in orange")
        drawing.colorbar(dots, ax=axes, label="posterior", shrink=0.8, pad=0.01)
