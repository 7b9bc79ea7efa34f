"""Updating a model as new batches arrive: stepwise EM (Liang and Klein 2009)."""

from collections.abc import Iterable

import numpy as np

from trellium.arrays import Array
from trellium.batch import Sequences
from trellium.errors import TrelliumError
from trellium.learning.corpus import Corpus, count_shards
from trellium.learning.counts import Counts, expected_counts, maximise, model_counts
from trellium.learning.rules import Lock, Prior, make_rules
from trellium.learning.shards import parts_of
from trellium.model import HMM
from trellium.model.labels import Labels

_SAMPLE_SIZE = 8192


class StepwiseEM:
    """Keeps running counts, of which update number k replaces the share `(k + 1) ** -decay`.

    `decay` is from 0.5, which adapts quickly, to 1, which averages all the batches. The first model
    counts as one batch, so what the early batches happen to lack does not become impossible.
    `lock` and `prior` are as for `baum_welch`.
    """

    def __init__(
        self, model: HMM, *, decay: float = 0.6, lock: Lock = None, prior: Prior = None
    ) -> None:
        if not 0.5 <= decay <= 1:
            raise TrelliumError(f"the decay must be from 0.5 to 1, not {decay}")
        self.model = model
        self.history: list[float] = []
        """The log-likelihood of each batch, before it was learned from."""
        self._decay, self._rules = decay, make_rules(model, lock, prior)
        self._counts: Counts | None = None
        self._sample: Array = model.emissions.missing(0)

    def update(
        self, batch: Sequences, labels: Labels | None = None, weights: Iterable[float] | None = None
    ) -> HMM:
        """Learn from one more batch, and return the new `model`."""
        corpus = Corpus(self.model, parts_of(batch, labels, weights))
        new = count_shards(expected_counts, self.model, corpus.shards, self._rules)
        old = self._counts or model_counts(self.model, corpus.positions / len(self.model.states))
        share = (len(self.history) + 2) ** -self._decay
        counts = old * (1 - share) + new * share
        sample = np.concatenate([self._sample, corpus.sample.values])[-_SAMPLE_SIZE:]
        ready = self.model.replace(emissions=self.model.emissions.for_data(sample))
        self.model = maximise(ready, counts, self._rules)
        self._counts, self._sample = counts, sample
        self.history.append(new.log_likelihood)
        return self.model
