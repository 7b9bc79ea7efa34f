"""A trellis as tables that can be checked by hand, and as a picture."""

from collections.abc import Callable

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.display import aligned, format_from_log
from trellium.files import PathLike
from trellium.inference.trellis import Trellis
from trellium.reports.figures import ACCENT, MUTED, figure, shortened

_MOST_STATES = 15


def shown_states(trellis: Trellis) -> Ints:
    """All the states of a small model. Of a large one, the best path's and then the likeliest."""
    interest = trellis.posteriors.max(axis=0)
    interest[trellis.path] = 2
    if len(interest) <= _MOST_STATES:
        reached = (trellis.viterbi > -np.inf).any(axis=0)
        shown = reached | (len(interest) <= _MOST_STATES // 2)
        return np.flatnonzero(shown if trellis.silent is None else shown & ~trellis.silent)
    order = np.argsort(-interest, kind="stable")[: max(_MOST_STATES, len(set(trellis.path)))]
    return np.sort(order[interest[order] > 0])


def describe_trellis(trellis: Trellis, log: bool = False) -> str:
    """A trellis as text. With `log`, the tables hold natural logarithms."""
    states = shown_states(trellis)
    names = trellis.states

    def number(value: float, digits: int = 4) -> str:
        return f"{value:.4f}" if log else format_from_log(value, digits)

    def table(title: str, cell: Callable[[int, int], str]) -> str:
        times = range(len(trellis.observations))
        rows = [[names[state], *(cell(t, state) for t in times)] for state in states]
        return f"{title}\n" + aligned([["", *trellis.observations], *rows])

    def numbers(title: str, values: Floats) -> str:
        return table(title, lambda t, state: number(values[t, state]))

    def best(t: int, state: int) -> str:
        before = trellis.back_pointers[t, state]
        mark = "*" if trellis.path[t] == state else " "
        pointer = f" <{names[before]}" if before >= 0 else ""
        return mark + number(trellis.viterbi[t, state]) + pointer

    title = "Viterbi: the best path to each cell, <the state before, * the best path"
    sections = [table(title, best)]
    if trellis.forward is not None:
        sections.append(numbers("Forward: P(the observations so far, the state)", trellis.forward))
    if trellis.backward is not None:
        sections.append(numbers("Backward: P(all that follows | the state)", trellis.backward))
    title = "Posteriors: P(the state | all the observations)"
    sections.append(table(title, lambda t, state: f"{trellis.posteriors[t, state]:.4f}"))
    if len(states) < len(names):
        kind = "less likely" if trellis.silent is None else "silent or less likely"
        sections.append(f"{len(names) - len(states):,} {kind} states are not shown.")
    route = trellis.path if trellis.route is None else trellis.route
    scale = "log " if log else ""
    sections.append(
        f"Best path: {' '.join(names[state] for state in route)}\n"
        f"{scale}P(best path, observations) = {number(trellis.path_score, 5)}\n"
        f"{scale}P(observations) = {number(trellis.log_likelihood, 5)}"
    )
    return "\n\n".join(sections)


def draw_trellis(trellis: Trellis, path: PathLike) -> None:
    states = shown_states(trellis)
    length = len(trellis.observations)
    rows = {state: row for row, state in enumerate(states.tolist())}
    with figure(path, max(7, 1.5 + 1.1 * length), 1.4 + 0.75 * len(states)) as drawing:
        axes = drawing.subplots()
        times, heights = np.nonzero(trellis.viterbi[:, states] > -np.inf)
        shades = trellis.posteriors[times, states[heights]]
        dots = axes.scatter(
            times, heights, 330, shades, cmap="Blues", vmin=0, vmax=1, edgecolors=MUTED, zorder=3
        )
        for t, row in zip(times.tolist(), heights.tolist(), strict=True):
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
