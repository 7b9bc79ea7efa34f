"""Expected counts, and the one step from counts to a model.

Counting labelled data, the E-step of Baum-Welch, threads and clusters all yield `Counts`.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.inference import engine
from trellium.inference.evidence import Data, Job
from trellium.inference.passes import Smoothed
from trellium.model import HMM
from trellium.parameters import Rules

_CELLS_AT_A_TIME = 1 << 22


@dataclass(frozen=True)
class Counts:
    """How often each part of a model was used. A part that was not counted is 0.0."""

    start: Any = 0.0  # K
    transitions: Any = 0.0  # K x K
    end: Any = 0.0  # K
    emissions: Any = None  # the family's statistics
    log_likelihood: float = 0.0

    def __add__(self, other: "Counts") -> "Counts":
        if self.emissions is None or other.emissions is None:
            emissions = other.emissions if self.emissions is None else self.emissions
        else:
            emissions = self.emissions + other.emissions
        return Counts(
            self.start + other.start,
            self.transitions + other.transitions,
            self.end + other.end,
            emissions,
            self.log_likelihood + other.log_likelihood,
        )

    def __mul__(self, factor: float) -> "Counts":
        return Counts(*(None if part is None else part * factor for part in vars(self).values()))  # type: ignore[arg-type]


def _total(data: Data, scores: Floats) -> float:
    """Empty sequences take no part in training."""
    scores = np.where(data.offsets[1:] > data.offsets[:-1], scores, 0.0)
    return float((scores if data.weights is None else scores * data.weights).sum())


def _all_locked(rules: Rules, *names: str) -> bool:
    return all(name in rules.locks and rules.locks[name].all() for name in names)


def expected_counts(model: HMM, data: Data, rules: Rules) -> Counts:
    """The E-step: every path counts with its posterior probability."""
    emissions = model.emissions
    fixed = bool(rules.locks) and _all_locked(rules, *emissions.parameters())

    def count(smoothed: Smoothed) -> Counts:
        statistics = None if fixed else emissions.tally(smoothed.values, smoothed.states)
        transitions = 0.0 if smoothed.transitions is None else smoothed.transitions
        return Counts(smoothed.edges[0], transitions, smoothed.edges[1], statistics)

    job = Job(model.chain, emissions, data)
    scores, counts = engine.smooth(job, count, by_row=True, arcs=not _all_locked(rules, "moves"))
    return replace(counts or Counts(), log_likelihood=_total(data, scores))


def viterbi_counts(model: HMM, data: Data, rules: Rules) -> Counts:
    """Only the best path counts."""
    path, scores = engine.decode(Job(model.chain, model.emissions, data))
    return replace(path_counts(model, data, path), log_likelihood=_total(data, scores))


def likelihood_alone(model: HMM, data: Data, rules: Rules) -> Counts:
    scores = engine.score(Job(model.chain, model.emissions, data))
    return Counts(log_likelihood=_total(data, scores))


def labelled_counts(model: HMM, data: Data, rules: Rules) -> Counts:
    """Only the positions that are labelled with one state count."""
    return Counts() if data.label_rows is None else path_counts(model, data, data.label_rows)


def path_counts(model: HMM, data: Data, path: Ints) -> Counts:
    """Count a known state at each position. A state from K up is unknown, and is left out."""
    size, lengths = len(model.states), np.diff(data.offsets)
    weights = np.ones(len(data)) if data.weights is None else data.weights
    firsts, lasts = data.offsets[:-1][lengths > 0], data.offsets[1:][lengths > 0] - 1
    start, end = (
        np.bincount(path[at].clip(max=size), weights[lengths > 0], size + 1)[:size]
        for at in (firsts, lasts)
    )
    total = Counts(start, np.zeros((size, size)), end)
    step = _CELLS_AT_A_TIME // (4 if model.emissions.fixed_rows else size)
    for begin in range(0, len(path), step):
        span = slice(begin, min(begin + step, len(path)))
        states, opens = path[span].astype(np.int64), data.openings(span)
        sequences = data.offsets.searchsorted(np.arange(span.start, span.stop), "right") - 1
        known, before = states < size, np.append(path[begin - 1], states[:-1])
        moved = known & (before < size) & (opens == 0)
        cells = before[moved] * size + states[moved]
        transitions = np.bincount(cells, weights[sequences[moved]], size * size)
        seen = data.values[span][known], states[known], weights[sequences[known]]
        statistics = model.emissions.tally_path(*seen)
        total += Counts(transitions=transitions.reshape(size, size), emissions=statistics)
    return total


def model_counts(model: HMM, visits: float) -> Counts:
    """The counts that would give `model` back, from so many visits to each state."""
    statistics = model.emissions.expected_statistics(np.full(len(model.states), float(visits)))
    end = 0.0 if model.end is None else model.end * visits
    return Counts(model.start, model.transitions * visits, end, statistics)


def with_chain(model: HMM, start: Floats, moves: Floats, **changes: Any) -> HMM:
    """The reverse of `HMM.moves`."""
    end = None if model.end is None else moves[:, -1]
    return model.replace(start=start, transitions=moves[:, : len(start)], end=end, **changes)


def maximise(model: HMM, counts: Counts, rules: Rules) -> HMM:
    """The M-step: the model under which `counts` are likeliest."""
    size, old = len(model.states), model.moves
    moves = np.empty(old.shape)
    moves[:, :size] = counts.transitions
    moves[:, size:].T[:] = counts.end
    emissions = model.emissions
    if counts.emissions is not None:
        emissions = emissions.maximised(counts.emissions, rules)
    start = rules.rows("start", counts.start + np.zeros(size), model.start)
    return with_chain(model, start, rules.rows("moves", moves, old), emissions=emissions)
