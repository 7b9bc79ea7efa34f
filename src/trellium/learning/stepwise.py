"""Updating a model as new batches arrive: stepwise EM (Liang and Klein 2009)."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from trellium.arrays import Array
from trellium.data.batch import Sequences
from trellium.data.labels import Labels
from trellium.errors import TrelliumError
from trellium.families.restrictions import Restrictions
from trellium.inference.counts import Counts
from trellium.learning.constraints import Lock, Prior, restrictions_for
from trellium.learning.em import count_shards, e_step, own_counts
from trellium.learning.given_model import check_model
from trellium.learning.m_step import MStep
from trellium.learning.notes import warn_of
from trellium.learning.result import Course, Fit, fit_of, trained
from trellium.learning.shards import Shards, naming_rows, tables_of
from trellium.learning.training_data import TrainingData
from trellium.model.hmm import HMM

_SAMPLE_SIZE = 8192


class StepwiseEM:
    """Keeps running counts, of which update number k replaces the share `(k + 1) ** -decay`.

    model: the one to start from. It counts as one batch, so what the early batches happen to lack
        does not become impossible.
    decay: from 0.5, which adapts quickly, to 1, which averages all the batches.
    lock, prior: as for `baum_welch`.
    """

    def __init__(
        self, model: HMM, *, decay: float = 0.6, lock: Lock = None, prior: Prior = None
    ) -> None:
        check_model(model)
        if not 0.5 <= decay <= 1:
            raise TrelliumError(f"the decay must be from 0.5 to 1, not {decay}")
        self.model = model
        """The latest."""
        self.history: list[float] = []
        """The log-likelihood of each batch, before it was learned from."""
        self._decay = decay
        self._restrictions = restrictions_for(model, lock, prior)
        self._counts: Counts | None = None
        self._sample: Array = model.emissions.observation_space.missing(0)

    def update(
        self, batch: Sequences, labels: Labels | None = None, weights: Iterable[float] | None = None
    ) -> HMM:
        """Learn from one more `batch`, with any `labels` and `weights`; return the new model."""
        tables = tables_of(batch, labels, weights)
        parts = self.model.parts
        with naming_rows(tables):
            data = TrainingData.of(self.model, tables)
            sample = np.concatenate([self._sample, data.sample])[-_SAMPLE_SIZE:]
            restrictions = Restrictions(self._restrictions.locks, self._restrictions.priors, sample)
            m_step = MStep(self.model, restrictions)
            new = count_shards(partial(e_step, m_step.wanted), parts, data.shards)
        visits = data.total_weight / len(self.model.states)
        old = self._counts or own_counts(m_step.wanted, parts, visits)
        share = (len(self.history) + 2) ** -self._decay
        counts = old * (1 - share) + new * share
        self.model = trained(self.model, m_step(parts, counts))
        self._counts = counts
        self._sample = sample
        self._restrictions = restrictions
        assert new.log_likelihood is not None
        self.history.append(float(new.log_likelihood[0]))
        warn_of(data.notes)
        return self.model

    def result(self, batch: Sequences | Shards) -> Fit:
        """The model so far as a `Fit`, with its log-likelihood and criteria on this `batch`."""
        tables = tables_of(batch)
        history = list(self.history)
        with naming_rows(tables):
            data = TrainingData.of(self.model, tables)
            return fit_of(self.model, data, self._restrictions, Course(False, history, [history]))
