"""The successes among some trials, such as the methylated reads at a site of a genome."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, log, ratio, slices
from trellium.data.batch import Batch
from trellium.emissions.base import Emissions
from trellium.emissions.counts import (
    binomial_tails,
    check_whole_numbers,
    distinct_counts,
    histogram,
    log_factorials,
)
from trellium.emissions.moments import weighted_sums
from trellium.emissions.space import ObservationSpace, refuse_values
from trellium.errors import MAX_COUNT, MAX_TABLE_CELLS, check_count, check_limit
from trellium.families.parameters import Estimate, Fraction, Positive
from trellium.families.priors import BetaPrior
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import Bundle
from trellium.kernels.hmm.arithmetic import linear_logs

LARGEST_CONCENTRATION = 1e7  # beyond this, the terms of the mass would cancel
_CELLS_AT_A_TIME = 1 << 20
_PROBE = 0.01  # a step for differences, in a logit or a logarithm


def checked_trials(trials: int | None) -> int | None:
    if trials is not None:
        check_count(trials, "the number of trials")
        check_limit(trials, MAX_COUNT, "trials")
    return None if trials is None else int(trials)


def check_successes(batch: Batch, trials: int | None, size: int) -> None:
    """Check the first `size` columns against the `trials` or, without those, the last column."""
    hits = Batch(batch.values[:, :size], batch.offsets)
    check_whole_numbers(hits)
    if trials is None:
        check_whole_numbers(Batch(batch.values[:, -1:], batch.offsets))
    wrong = hits.values > (trials or batch.values[:, -1:])
    refuse_values(hits, wrong, "successes are more than there are trials")


def log_choices(hits: Floats, trials: Floats) -> Floats:
    return log_factorials(trials) - log_factorials(hits) - log_factorials((trials - hits).clip(0))


def _log_rising(firsts: Floats, counts: Floats) -> Floats:
    """log of x (x + 1) ... (x + count - 1)"""
    from scipy.special import gammaln

    firsts = np.maximum(firsts, 1e-300)
    return np.asarray(gammaln(firsts + counts) - gammaln(firsts))


def rising_slopes(firsts: Floats, counts: Floats) -> Floats:
    """The derivative of `_log_rising` by x, which is each of the `firsts`."""
    from scipy.special import digamma

    firsts = np.maximum(firsts, 1e-300)
    return np.asarray(digamma(firsts + counts) - digamma(firsts))


def beta_log_masses(hits: Floats, trials: Floats, a: Floats, b: Floats) -> Floats:
    """The beta-binomial's log-probabilities, where the beta has the shapes `a` and `b`."""
    logs = _log_rising(a, hits) + _log_rising(b, (trials - hits).clip(0))
    return logs - _log_rising(a + b, trials) + log_choices(hits, trials)


def tails(
    values: Floats, trials: Floats, chances: Floats, concentrations: Floats | None, upper: bool
) -> Floats:
    """The chance of at most so many successes, or of more. Without `concentrations`, binomial."""
    trials = trials.round()
    if concentrations is None:
        return binomial_tails(values, trials, chances, upper)
    each = np.broadcast_arrays(values, trials, chances * concentrations, concentrations)
    cells = np.column_stack([own.ravel() for own in each])
    found = np.empty(len(cells))
    check_limit(int(trials.max(initial=0)), MAX_TABLE_CELLS // 100, "beta-binomial trials to sum")
    order = cells[:, 1].argsort()
    for span in slices(0, len(cells), 1 + _CELLS_AT_A_TIME // int(trials.max(initial=0) + 1)):
        limits, totals, a, both = cells[order[span]].T[:, :, None]
        hits = np.arange(totals.max() + 1)
        masses = np.exp(beta_log_masses(hits, totals, a, both - a))
        counted = (hits <= totals) & ((hits > limits) if upper else (hits <= limits))
        found[order[span]] = masses.sum(axis=1, where=counted)
    return np.minimum(found, 1).reshape(each[0].shape)


def drawn(
    trials: Floats, chances: Floats, concentrations: Floats | None, rng: np.random.Generator
) -> Array:
    if concentrations is not None:
        a = np.maximum(chances * concentrations, 1e-300)
        b = np.maximum((1 - chances) * concentrations, 1e-300)
        chances = rng.beta(a, b)
    return np.asarray(rng.binomial(trials.round().astype(np.int64), chances))


class _Successes(Emissions):
    """The hooks get rows of any trials, and then the D counts."""

    probabilities = Fraction("K x D")
    handles_gaps = True
    is_discrete = True
    side_by_side = True
    concentrations: Any = None

    def _take_trials(self, trials: int | None, typical: int) -> None:
        self.trials = checked_trials(trials)
        self.typical = checked_trials(typical)

    @classmethod
    def template(cls, states: int, sample: Array, **options: object) -> Self:
        if options.get("trials") is None:
            options["typical"] = int(np.clip(np.nanmedian(sample[:, -1]), 1, MAX_COUNT))
            sample = sample[:, :-1]
        return super().template(states, sample, **options)

    @cached_property
    def observation_space(self) -> ObservationSpace:
        states, size = self.probabilities.shape
        if self.trials is not None:
            return ObservationSpace(states, size)
        return ObservationSpace(states, size, covariates=1, reads=((0,),) * size)

    def check(self, batch: Batch) -> None:
        check_successes(batch, self.trials, self.probabilities.shape[1])

    def _trials_in(self, rows: Floats) -> Floats:
        return rows[:, :1] if self.trials is None else np.full((len(rows), 1), float(self.trials))

    def _outcomes(self, rows: Floats) -> tuple[Floats, Floats]:
        """The hits and the misses, T x D each."""
        hits = rows[:, -self.probabilities.shape[1] :]
        return hits, (self._trials_in(rows) - hits).clip(0)

    def _log_choices(self, hits: Floats, misses: Floats) -> Floats:
        choices = log_choices(np.nan_to_num(hits), np.nan_to_num(hits + misses))
        return np.asarray(choices.sum(axis=1))

    def features(self, values: Array, rng: np.random.Generator) -> Floats:
        hits, misses = self._outcomes(values)
        return np.asarray(np.arcsin(np.sqrt((hits + 0.375) / (hits + misses + 0.75))))

    def _seeded_shares(self, values: Array, weights: Floats, restrictions: Restrictions) -> Floats:
        """Half a count more of each outcome, as one that the sample lacks must stay possible."""
        hits, misses = (weighted_sums(own, weights)[0] + 0.5 for own in self._outcomes(values))
        return restrictions.fractions("probabilities", hits, hits + misses, self.probabilities)

    def typical_regressors(self) -> Floats:
        return np.array([self.typical] * (self.trials is None), np.float64)

    def means_given(self, regressors: Floats) -> Floats:
        return self._trials_in(regressors)[:, None] * self.probabilities

    def expectations(self) -> Floats:
        return np.asarray(self.means_given(self.typical_regressors()[None])[0])

    def draw_given(self, regressors: Floats, states: Ints, rng: np.random.Generator) -> Array:
        own = None if self.concentrations is None else self.concentrations[states]
        return drawn(self._trials_in(regressors), self.probabilities[states], own, rng)

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        return self.draw_given(np.tile(self.typical_regressors(), (len(states), 1)), states, rng)

    def _tails(self, rows: Floats, upper: bool) -> Floats:
        given = self._outcomes(rows)[0][:, None], self._trials_in(rows)[:, None]
        return tails(*given, self.probabilities, self.concentrations, upper)

    def cdf(self, values: Array) -> Floats:
        return self._tails(values, upper=False)

    def survival(self, values: Array) -> Floats:
        return self._tails(values, upper=True)


class Binomial(_Successes):
    """Each state emits D independent counts of successes.

    probabilities: K x D, or just K where D is 1; of a success.
    trials: how many each row has. By default, the column after the counts says so.
    typical: the usual number in that column, at which states are compared.

    >>> Binomial([0.1, 0.8], trials=10).expectations().tolist()
    [[1.0], [8.0]]
    """

    heeds_constraints = True

    def __init__(
        self, probabilities: ArrayLike, trials: int | None = None, typical: int = 1
    ) -> None:
        self.probabilities = probabilities
        self._take_trials(trials, typical)

    def log_density(self, values: Array) -> Floats:
        hits, misses = self._outcomes(values)
        chances = np.hstack([self.probabilities, 1 - self.probabilities])
        logs = linear_logs(np.vstack([hits.T, misses.T]), log(chances))
        return (logs.T + self._log_choices(hits, misses)).T

    def statistics(self, values: Array, weights: Floats) -> Floats:
        """The hits and the misses, 2 x K x D."""
        sums = weighted_sums(np.hstack(self._outcomes(values)), weights)[0]
        return np.array(np.split(sums, 2, axis=1))

    def updated(self, statistics: Floats, restrictions: Restrictions) -> Self:
        hits, misses = statistics
        shares = restrictions.fractions("probabilities", hits, hits + misses, self.probabilities)
        return self.replace(probabilities=Estimate(shares))

    def gradient(self, statistics: Floats) -> dict[str, Floats]:
        hits, misses = statistics
        chances = self.probabilities
        return {"probabilities": ratio(hits, chances) - ratio(misses, 1 - chances)}

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        shares = self._seeded_shares(values, weights, restrictions)
        return self.replace(probabilities=Estimate(shares))


class BetaBinomial(_Successes):
    """Successes among trials, whose chance varies from row to row by a beta distribution.

    probabilities: K x D; that distribution's means.
    concentrations: likewise; the sum of its two shapes, up to 1e7, which is as good as `Binomial`.
    trials, typical: as for `Binomial`.
    """

    concentrations = Positive("K x D", most=LARGEST_CONCENTRATION)
    heeds_constraints = True

    def __init__(
        self,
        probabilities: ArrayLike,
        concentrations: ArrayLike,
        trials: int | None = None,
        typical: int = 1,
    ) -> None:
        self.probabilities = probabilities
        self.concentrations = concentrations
        self._take_trials(trials, typical)

    def _counts(self, rows: Floats) -> Floats:
        """3D x T: the hits, the misses and the trials. The mass has a factor for each."""
        hits, misses = self._outcomes(rows)
        return np.vstack([hits.T, misses.T, (hits + misses).T])

    @staticmethod
    def _shapes(chances: Floats, concentrations: Floats) -> Floats:
        """3D x K: the beta's two shapes and their sum, which go with the `_counts`."""
        shapes = chances * concentrations, (1 - chances) * concentrations, concentrations
        return np.concatenate(shapes, axis=1).T

    def log_density(self, values: Array) -> Floats:
        shapes = self._shapes(self.probabilities, self.concentrations)
        logs = np.repeat(self._log_choices(*self._outcomes(values))[:, None], shapes.shape[1], 1)
        for index, column in enumerate(self._counts(values)):
            counts, ranks = distinct_counts(column)
            table = _log_rising(shapes[index], np.append(counts, 0)[:, None])
            is_of_trials = 3 * index >= 2 * len(shapes)  # whose factor is the denominator
            logs += (-table if is_of_trials else table).take(ranks, axis=0)
        return logs

    def statistics(self, values: Array, weights: Floats) -> Bundle:
        """A histogram of each kind of count (Minka 2000)."""
        weights = np.ascontiguousarray(weights)
        return Bundle(histogram(column, weights) for column in self._counts(values))

    def _totals(self, function: Any, statistics: Bundle, chances: Floats, sums: Floats) -> Floats:
        """3 x K x D: of a `function` of the shapes and the counts."""
        each = zip(statistics, self._shapes(chances, sums), strict=True)
        totals = np.array([seen.total(function(shapes, seen.counts)) for seen, shapes in each])
        return totals.reshape(3, -1, len(chances)).mT

    def gradient(self, statistics: Bundle) -> dict[str, Floats]:
        chances = self.probabilities
        up, down, whole = self._totals(rising_slopes, statistics, chances, self.concentrations)
        return {
            "probabilities": self.concentrations * (up - down),
            "concentrations": chances * up + (1 - chances) * down - whole,
        }

    def updated(self, statistics: Bundle, restrictions: Restrictions) -> Self:
        """A step of Newton's in the odds, and one in the concentrations."""
        prior = restrictions.priors.get("probabilities")

        def heights(chances: Floats, concentrations: Floats) -> Floats:
            up, down, whole = self._totals(_log_rising, statistics, chances, concentrations)
            more = prior.log_density(chances) if isinstance(prior, BetaPrior) else 0
            return np.asarray(up + down - whole + more)

        def chances_after(steps: Floats) -> Floats:
            old = self.probabilities
            new = (old / (old + (1 - old) * np.exp(-steps))).clip(1e-200, 1 - 1e-15)
            return restrictions.keep("probabilities", np.where(old * (1 - old) > 0, new, old), old)

        def concentrations_after(steps: Floats) -> Floats:
            new = (self.concentrations * np.exp(steps)).clip(1e-9, LARGEST_CONCENTRATION)
            return restrictions.keep("concentrations", new, self.concentrations)

        chances = chances_after(_ascent(lambda s: heights(chances_after(s), self.concentrations)))
        new = concentrations_after(_ascent(lambda s: heights(chances, concentrations_after(s))))
        return self.replace(probabilities=Estimate(chances), concentrations=Estimate(new))

    def seeded(
        self, values: Array, weights: Floats, restrictions: Restrictions, rng: np.random.Generator
    ) -> Self:
        shares = self._seeded_shares(values, weights, restrictions)
        new = self.replace(probabilities=Estimate(shares))
        return new.updated(new.statistics(values, weights), restrictions)


def _ascent(heights: Any) -> Floats:
    """For each cell, a step of Newton's by differences of its height after a step, if it gains."""
    below, here, above = (heights(step) for step in (-_PROBE, 0.0, _PROBE))
    slopes = (above - below) / (2 * _PROBE)
    steps = ratio(slopes, np.maximum((2 * here - above - below) / _PROBE**2, abs(slopes) / 2))
    for shrunk in (0.25, 0.25, 0.0):
        gains = heights(steps) >= here - 1e-9
        if gains.all():
            break
        steps = np.where(gains, steps, steps * shrunk)
    return steps
