"""A trellis as tables that can be checked by hand."""

from collections.abc import Callable

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.formats.numbers import format_from_log
from trellium.inference.trellis import Trellis
from trellium.terminal import aligned

_MOST_STATES = 15


def shown_states(trellis: Trellis) -> Ints:
    """All the states of a small model. Of a large one, the best path's and then the likeliest."""
    interest = trellis.posteriors.max(axis=0)
    interest[trellis.path] = 2
    if len(interest) <= _MOST_STATES:
        reached = (trellis.viterbi > -np.inf).any(axis=0)
        return np.flatnonzero(reached | (len(interest) <= _MOST_STATES // 2))
    order = np.argsort(-interest, kind="stable")[: max(_MOST_STATES, len(set(trellis.path)))]
    return np.sort(order[interest[order] > 0])


def describe_trellis(trellis: Trellis, log: bool = False) -> str:
    """With `log`, the tables hold natural logarithms."""
    states, names = shown_states(trellis), trellis.states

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
        return (
            mark + number(trellis.viterbi[t, state]) + (f" <{names[before]}" if before >= 0 else "")
        )

    sections = [
        table("Viterbi: the best path to each cell, <the state before, * the best path", best)
    ]
    if trellis.forward is not None:
        sections.append(numbers("Forward: P(the observations so far, the state)", trellis.forward))
    if trellis.backward is not None:
        sections.append(numbers("Backward: P(all that follows | the state)", trellis.backward))
    title = "Posteriors: P(the state | all the observations)"
    sections.append(table(title, lambda t, state: f"{trellis.posteriors[t, state]:.4f}"))
    if len(states) < len(names):
        sections.append(f"{len(names) - len(states):,} less likely states are not shown.")
    scale = "log " if log else ""
    sections.append(
        f"Best path: {' '.join(names[state] for state in trellis.path)}\n"
        f"{scale}P(best path, observations) = {number(trellis.path_score, 5)}\n"
        f"{scale}P(observations) = {number(trellis.log_likelihood, 5)}"
    )
    return "\n\n".join(sections)
