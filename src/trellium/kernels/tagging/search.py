"""Viterbi with a beam over a sentence's lattice, and forward-backward over what the beam keeps.

Position 0 is the boundary before the first word, and the last is the boundary after the last word.
The cells of position i lie from `columns[i]` to `columns[i + 1]`. A word is a row of the `known`
choices, or `~row` of the `guessed` ones.
"""

import math

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.kernels.compiler import borrower, kernel
from trellium.kernels.tagging.lattice import CELL, Choices, Transitions, pair_terms, step
from trellium.kernels.tagging.trie import FIRST_ROOT, UNSEEN, child


@kernel
def tag_sentences(
    model: Transitions,
    known: Choices,
    guessed: Choices,
    words: Ints,
    offsets: Ints,
    beam: float,
    tags: Ints,
    confidences: Floats,
) -> None:
    """Fill in `tags`, and their posterior probabilities unless `confidences` is empty."""
    most_cells = longest = 0
    for sentence in range(len(offsets) - 1):
        start, stop = offsets[sentence], offsets[sentence + 1]
        most_cells = max(most_cells, cells_needed(known, guessed, words, start, stop))
        longest = max(longest, stop - start)
    cells, columns = np.empty(most_cells, CELL), np.empty(longest + 3, np.int64)

    for sentence in range(len(offsets) - 1):
        start, stop = offsets[sentence], offsets[sentence + 1]
        cell = viterbi(model, known, guessed, words, start, stop, beam, cells, columns)
        if len(confidences):
            forward_backward(model, cells, columns, stop - start + 2)
        for position in range(stop - start, 0, -1):
            cell = cells[cell]["back"]
            tags[start + position - 1] = cells[cell]["tag"]
            if len(confidences):
                chance = posterior(cells, columns, position, cells[cell]["tag"])
                confidences[start + position - 1] = chance


@borrower
def _span(known: Choices, guessed: Choices, word: int) -> tuple[int, int]:
    if word >= 0:
        return int(known.offsets[word]), int(known.offsets[word + 1])
    return int(guessed.offsets[~word]), int(guessed.offsets[~word + 1])


@borrower
def cells_needed(known: Choices, guessed: Choices, words: Ints, start: int, stop: int) -> int:
    total = before = 1
    for at in range(start, stop):
        first, last = _span(known, guessed, words[at])
        total, before = total + before * (last - first), last - first
    return total + before


@borrower
def viterbi(
    model: Transitions,
    known: Choices,
    guessed: Choices,
    words: Ints,
    start: int,
    stop: int,
    beam: float,
    cells: Array,
    columns: Ints,
) -> int:
    """Fill the lattice of `words[start:stop]`, and return the last cell of the best path."""
    boundary = len(known.offsets) - 2
    opening = cells[0]
    _take(opening, known.candidates[known.offsets[boundary]])
    opening["tags"], opening["states"], opening["best"] = UNSEEN, UNSEEN, 1.0
    begin, end, winner = 0, 1, 0
    columns[0], columns[1] = begin, end
    for at in range(start, stop + 1):
        word = int(words[at]) if at < stop else boundary
        first, last = _span(known, guessed, word)
        filled = winner = end
        for choice in range(first, last):
            candidate = known.candidates[choice] if word >= 0 else guessed.candidates[choice]
            group = begin
            while group < end:
                _take(cells[filled], candidate)
                group = _arrive(model, cells, group, end, cells[filled])
                if cells[filled]["best"] > cells[winner]["best"]:
                    winner = filled
                filled += 1
        begin = end
        end, winner = _prune(cells, begin, filled, winner, beam)
        columns[at - start + 2] = end
    return winner


@borrower
def _take(cell: Array, candidate: Array) -> None:
    cell["tag"], cell["state"] = candidate["tag"], candidate["state"]
    cell["context"], cell["emission"] = candidate["context"], candidate["emission"]


@borrower
def _arrive(model: Transitions, cells: Array, first: int, end: int, cell: Array) -> int:
    """Enter `cell` from the best of the cells that end in the state of `first`; return the next."""
    previous, state = cells[first], int(cell["state"])
    terms = pair_terms(model, previous, cell)
    best, back, last = 0.0, first, first
    while last < end and cells[last]["state"] == previous["state"]:
        score = cells[last]["best"] * step(model, cells[last], state, terms)
        if score > best:
            best, back = score, last
        last += 1
    cell["first"], cell["last"], cell["back"], cell["best"] = first, last, back, best
    cell["tags"] = child(model.tags, FIRST_ROOT + previous["tag"], int(cell["tag"]))
    cell["states"] = child(model.states, FIRST_ROOT + previous["state"], state)
    return last


@borrower
def _prune(cells: Array, begin: int, end: int, winner: int, beam: float) -> tuple[int, int]:
    """Keep the cells within `beam` of the winner, which is scaled to 1. Return its new place."""
    scale, kept, moved = 1.0 / cells[winner]["best"], begin, begin
    for cell in range(begin, end):
        best = cells[cell]["best"] * scale
        if cell == winner:
            moved = kept
        if best >= beam or cell == winner:
            cells[kept] = cells[cell]
            cells[kept]["best"] = best
            kept += 1
    return kept, moved


@borrower
def forward_backward(model: Transitions, cells: Array, columns: Ints, positions: int) -> float:
    """Make `forward * backward` each cell's posterior, and return the log-likelihood."""
    cells[0]["forward"], cells[0]["backward"], log_likelihood = 1.0, 0.0, 0.0
    for position in range(1, positions):
        total = 0.0
        for at in range(columns[position], columns[position + 1]):
            cell, arriving = cells[at], 0.0
            terms = pair_terms(model, cells[cell["first"]], cell)
            for before in range(cell["first"], cell["last"]):
                chance = step(model, cells[before], int(cell["state"]), terms)
                arriving += cells[before]["forward"] * chance
            cell["forward"], total = arriving, total + arriving
            cell["backward"] = 1.0 if position == positions - 1 else 0.0
        for at in range(columns[position], columns[position + 1]):
            cells[at]["forward"] /= total
        log_likelihood += math.log(total)

    for position in range(positions - 1, 0, -1):
        total = 0.0
        for at in range(columns[position], columns[position + 1]):
            total += cells[at]["forward"] * cells[at]["backward"]
        for at in range(columns[position], columns[position + 1]):
            cell = cells[at]
            cell["backward"] /= total
            terms = pair_terms(model, cells[cell["first"]], cell)
            for before in range(cell["first"], cell["last"]):
                chance = step(model, cells[before], int(cell["state"]), terms)
                cells[before]["backward"] += chance * cell["backward"]
    return log_likelihood


@borrower
def posterior(cells: Array, columns: Ints, position: int, tag: int) -> float:
    """P(this tag at this position | the sentence), after `forward_backward`."""
    total = 0.0
    for at in range(columns[position], columns[position + 1]):
        if cells[at]["tag"] == tag:
            total += cells[at]["forward"] * cells[at]["backward"]
    return min(total, 1.0)
