"""Experiments on taggers: accuracy against training size, and time against sentence length."""

import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from trellium.tagging.tagger import Tagger
from trellium.threads import thread_limit

Sentences = Sequence[Sequence[tuple[str, str]]]

COMPARED: dict[str, dict[str, Any]] = {
    "default": {},
    "bigram, no smoothing": {"smoothing": "none", "unknown": "uniform"},
    "bigram, Laplace": {"smoothing": "laplace", "unknown": "uniform"},
}
LENGTHS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)

_WORDS_TIMED, _SECONDS_TIMED = 10_000, 0.1


class LearningPoint(NamedTuple):
    tagger: str
    sentences: int
    words: int
    accuracy: float
    unseen_accuracy: float | None
    unseen_share: float


class SpeedPoint(NamedTuple):
    tagger: str
    length: int
    microseconds: float  # for a sentence
    words_per_second: float


def learning_curve(
    train: Sentences, test: Sentences, steps: int = 8, seed: int = 0
) -> Iterator[LearningPoint]:
    """Train each tagger on random parts of `train`, each twice the last, and then on all of it."""
    order = np.random.default_rng(seed).permutation(len(train))
    for size in sorted({max(len(train) >> step, 1) for step in range(steps)}):
        part = [train[place] for place in order[:size]]
        for name, options in COMPARED.items():
            scores = Tagger.train(part, **options).evaluate(test)
            figures = scores.accuracy, scores.unseen_accuracy, scores.unseen_tokens / scores.tokens
            yield LearningPoint(name, size, sum(map(len, part)), *figures)


def speed_curve(
    taggers: dict[str, Tagger], words: Sequence[str], lengths: Sequence[int] = LENGTHS
) -> Iterator[SpeedPoint]:
    """Time `tag_sents` on one thread, on the same text cut into sentences of each length."""
    for length in lengths:
        text = cycle(words)
        batch = [list(islice(text, length)) for _ in range(max(_WORDS_TIMED // length, 1))]
        for name, tagger in taggers.items():
            seconds = _best_time(tagger, batch) / len(batch)
            yield SpeedPoint(name, length, 1e6 * seconds, length / seconds)


def _best_time(tagger: Tagger, batch: list[list[str]]) -> float:
    """Of several rounds, since the first may include loading the kernels."""
    times: list[float] = []
    with thread_limit(1):
        while len(times) < 2 or sum(times[1:]) < _SECONDS_TIMED:
            started = time.perf_counter()
            tagger.tag_sents(batch)
            times.append(time.perf_counter() - started)
    return min(times)
