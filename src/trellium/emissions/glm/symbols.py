"""Symbols whose chances follow lags and covariates, by a multinomial logit."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.emissions.categorical import SymbolEmissions
from trellium.emissions.glm.base import NAMES, LinearEmissions
from trellium.emissions.space import ObservationSpace
from trellium.errors import TrelliumError
from trellium.families.linear import Coefficients
from trellium.families.parameters import Estimate
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import Bundle
from trellium.inference.markov import draw_from_rows
from trellium.vocabulary import Name, Vocabulary


class CategoricalRegression(LinearEmissions, SymbolEmissions):
    """Each state emits one of V symbols, whose log-odds against the first are linear.

    intercepts: K x V, with zeros for the first symbol.
    coefficients: K x V x P, likewise. A lag is V - 1 regressors, one for each later symbol.
    symbols: as for `Categorical`.
    lags, shared, typical: as for `GeneralisedLinear`.
    """

    link = "logit"
    _has_few_values = True

    def __init__(
        self,
        intercepts: ArrayLike,
        coefficients: ArrayLike | None,
        symbols: Iterable[Name] | Vocabulary | None = None,
        lags: int = 0,
        shared: Iterable[int] = (),
        typical: Iterable[float] | None = None,
    ) -> None:
        self._take_predictor(intercepts, coefficients, lags, shared, typical)
        self._vocabulary = Vocabulary.of(symbols, self.intercepts.shape[1], "symbol")
        if type(intercepts) is not Estimate and self._linear.centred[:, 0].any():
            raise TrelliumError("the odds are against the first symbol, so its own must be 0")

    @classmethod
    def _blank(cls, states: int, values: Floats, options: Mapping[str, Any]) -> dict[str, Any]:
        return {"intercepts": np.zeros((states, len(options["symbols"]))), "coefficients": None}

    def outcomes(self) -> int:
        return int(self.intercepts.shape[1])

    @property
    def _size(self) -> int:
        return 1

    @property
    def _lagged(self) -> int:
        return self.lags * (self.outcomes() - 1)

    @cached_property
    def observation_space(self) -> ObservationSpace:
        return super().observation_space._replace(symbols={0: self._vocabulary})

    @cached_property
    def _linear(self) -> Coefficients:
        return Coefficients(self.intercepts, self._slopes, self._centres, NAMES)

    @property
    def _fixed(self) -> Bools:
        is_first = np.arange(self.outcomes())[:, None] == 0
        return np.broadcast_to(is_first, self._linear.centred.shape)

    def ties(self) -> Mapping[str, Ints]:
        found = {name: np.arange(v.size).reshape(v.shape) for name, v in self.parameters().items()}
        found |= super().ties()
        for labels in found.values():
            labels[:, 0] = -1
        return found

    def _as_regressors(self, past: Floats) -> Floats:
        dummies = past[:, :, None] == np.arange(1, self.outcomes())
        return np.asarray(dummies.reshape(len(past), past.shape[1] * dummies.shape[2]), np.float64)

    def _typical_past(self) -> Floats:
        """The commonest symbol."""
        shares = self._centres[: self._lagged].reshape(self.lags, self.outcomes() - 1)
        every = np.column_stack([1 - shares.sum(axis=1), shares])
        return np.asarray(every.argmax(axis=1), np.float64)

    def _linked_values(self, rows: Floats) -> Floats:
        return self._as_regressors(rows[:, -1:])

    def _log_chances(self, terms: Floats) -> Floats:
        """K x V x T"""
        logits = self._linear.centred @ terms.T
        logits -= logits.max(axis=1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))

    def log_density(self, values: Array) -> Floats:
        ids = values[:, -1].astype(np.intp)
        return np.asarray(self._log_chances(self._terms(values))[:, ids, np.arange(len(ids))].T)

    def statistics(self, values: Array, weights: Floats) -> Bundle:
        terms = self._terms(values)
        counts = weights.T[:, None] * (values[:, -1] == np.arange(self.outcomes())[:, None])
        return Bundle([self._linear.of_logits(counts, np.exp(self._log_chances(terms)), terms)])

    def means_given(self, regressors: Floats) -> Floats:
        """The chance of each symbol."""
        return np.exp(self._log_chances(self._terms(regressors))).transpose(2, 0, 1)

    def draw_given(self, regressors: Floats, states: Ints, rng: np.random.Generator) -> Array:
        rows = np.arange(len(states))
        return draw_from_rows(self.means_given(regressors)[rows, states], rows, rng)[:, None]

    def _first_guess(self, rows: Floats, weights: Floats, restrictions: Restrictions) -> Self:
        """An undamped step from even odds."""
        zeros = {name: restrictions.keep(name, 0 * v, v) for name, v in self.parameters().items()}
        even = self._with(**zeros)
        (quadratic,) = even.statistics(rows, weights)
        is_exact = self.outcomes() <= 4 and not restrictions.locks  # or it may overshoot far
        return even._with(**even._stepped(quadratic, restrictions, is_exact))
