"""The default tagger's lattice as a trellis of tags, for a person to read."""

import math

import numpy as np

from trellium.inference.trellis import Trellis
from trellium.kernels.tagging import search
from trellium.kernels.tagging.lattice import CELL, pair_terms, step
from trellium.tagging.trigram.model import TrigramModel


def explain(model: TrigramModel, words: list[str]) -> Trellis:
    """A lattice cell is a pair of states, so each tag shows the best pair that ends in it."""
    length, chain = len(words), model.transitions
    rows, guesses = model.rows(model.words.look_up(words), np.array([0, length]))
    cells = np.zeros(search.cells_needed(model.lexicon, guesses, rows, 0, length), CELL)
    columns = np.zeros(length + 3, np.int64)
    last = search.viterbi(
        chain, model.lexicon, guesses, rows, 0, length, model.beam, cells, columns
    )
    log_likelihood = search.forward_backward(chain, cells, columns, length + 2)

    scores = np.zeros(columns[-1])
    for at, cell in enumerate(cells[1 : columns[-1]], 1):
        back = cells[cell["back"]]
        chance = step(chain, back, cell, pair_terms(chain, back, cell))
        scores[at] = scores[cell["back"]] + math.log(chance)

    shape = length, len(model.tags)
    viterbi, pointers, posteriors = np.full(shape, -np.inf), np.full(shape, -1), np.zeros(shape)
    path, on_path = np.zeros(length, np.int64), last
    for word in reversed(range(length)):
        on_path = cells[on_path]["back"]
        path[word] = cells[on_path]["tag"]
        here = range(columns[word + 1], columns[word + 2])
        for at in [*sorted(here, key=scores.__getitem__), on_path]:  # the last for a tag stays
            tag = cells[at]["tag"]
            viterbi[word, tag] = scores[at]
            pointers[word, tag] = cells[cells[at]["back"]]["tag"] if word else -1
            posteriors[word, tag] = search.posterior(cells, columns, word + 1, tag)
    tables = viterbi, pointers, posteriors
    return Trellis(list(words), model.tags, *tables, path, float(scores[last]), log_likelihood)
