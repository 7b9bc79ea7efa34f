"""Measuring on a corpus with no test file, and finding the gold tags most worth a second look."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from trellium.arrays import Floats
from trellium.errors import TrelliumError
from trellium.formats.sentences import SentenceBatch
from trellium.progress import progress_bar
from trellium.tagging.evaluation import Evaluation
from trellium.tagging.options import TaggerOptions
from trellium.tagging.training import Trainer


def cross_validate(
    gold: Iterable[SentenceBatch],
    options: TaggerOptions,
    folds: int,
    evaluation: Evaluation,
) -> None:
    """Tag each fold, a run of sentences, with a tagger that was trained on the others."""
    batches = [replace(batch, source=None) for batch in gold]
    firsts = list(accumulate((len(batch.offsets) - 1 for batch in batches), initial=0))
    if firsts[-1] < folds:
        raise TrelliumError(f"{firsts[-1]:,} sentences are too few for {folds:,} folds")

    column, counts = options.column, Counter[tuple[str, str]]()
    for batch in batches:
        counts.update(zip(batch.words, batch.tags(column), strict=True))

    def between(start: int, stop: int) -> Iterator[SentenceBatch]:
        for batch, first in zip(batches, firsts, strict=False):
            some = batch.sentences(max(start - first, 0), max(stop - first, 0))
            if some.words:
                yield some

    with progress_bar("Cross-validating", folds, "folds") as advance:
        for start, stop in pairwise(firsts[-1] * fold // folds for fold in range(folds + 1)):
            pipeline = Trainer(options).train([*between(0, start), *between(stop, firsts[-1])])
            for batch in between(start, stop):
                found, ids, chances = pipeline.predict(batch, confident=True)
                tags = pipeline.names[ids].tolist()
                chances *= _support(batch.words, batch.tags(column), tags, counts)
                evaluation.add(batch, column, tags, found.unseen_places, chances)
            advance(1, "")


def _support(
    words: list[str], gold: list[str], predicted: list[str], counts: Counter[tuple[str, str]]
) -> Floats:
    """How much the whole corpus prefers each predicted tag for its word to the gold one.

    A tagger is often sure and wrong about a rare word, which this tempers.
    """
    against, support = (
        np.array([counts[pair] for pair in zip(words, tags, strict=True)], np.float64)
        for tags in (gold, predicted)
    )
    shares: Floats = (support + 1) / (support + 1 + against)
    return shares
