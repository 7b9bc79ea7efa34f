"""The likelihood-ratio test between two fits to the same observations."""

import zlib
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from trellium.display import Report, Section
from trellium.emissions import GaussianMixture
from trellium.emissions.combined import families_in
from trellium.errors import TrelliumError, check_count, option
from trellium.learning.bootstrap import failure_notes, refits, tables_of_fit
from trellium.learning.notes import warn_of
from trellium.learning.result import Fit, evidence_of
from trellium.model.hmm import HMM

_SHORT_OF_ITS_PEAK = 0.01  # by which a larger model's log-likelihood may be the lower


@dataclass(frozen=True)
class Comparison:
    """What `compare` finds. Each pair is of the smaller model, and then of the larger."""

    statistic: float
    """Twice the gain in the log-likelihood."""
    p_value: float
    """The chance of so great a gain if the smaller model were true."""
    degrees_of_freedom: int
    """How many more parameters the larger has."""
    method: Literal["chi-squared", "bootstrap"]
    log_likelihoods: tuple[float, float]
    parameters: tuple[int, int]
    aic: tuple[float, float]
    bic: tuple[float, float]
    drawn: list[float] = field(default_factory=list, repr=False)
    """The statistic of each data set that the bootstrap drew."""
    notes: list[str] = field(default_factory=list)

    def summary(self) -> Report:
        """Both fits' figures, and the test."""
        rows: list[list[object]] = [["model", "log-likelihood", "parameters", "AIC", "BIC"]]
        each = zip(self.log_likelihoods, self.parameters, self.aic, self.bic, strict=True)
        for name, (likelihood, count, aic, bic) in zip(("smaller", "larger"), each, strict=True):
            rows.append([name, f"{likelihood:.4f}", count, f"{aic:.2f}", f"{bic:.2f}"])
        freedom = self.degrees_of_freedom
        way = f"chi-squared on {freedom} degree{'s' * (freedom > 1)} of freedom"
        if self.drawn:
            way = f"{len(self.drawn):,} drawn data sets"
        test = f"Likelihood-ratio statistic {self.statistic:.4f}: p = {self.p_value:.4g}, by {way}"
        notes = [f"Note: {note}." for note in self.notes]
        return Report.of([Section("", rows), Section("\n".join([test, *notes]))])

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def compare(
    smaller: Fit,
    larger: Fit,
    *,
    method: Literal["chi-squared", "bootstrap"] | None = None,
    count: int = 199,
    seed: int | None = 0,
    **options: Any,
) -> Comparison:
    """Test whether a `larger` model explains the data better than a special case of it does.

    method: how to get the p-value. By default it is "chi-squared", unless the numbers of states
        or of a mixture's components differ or there is a prior, where that does not hold.
    count: how many data sets the bootstrap draws from the `smaller` model, to fit both to.
    seed: for those.
    options: for the refits, as `fit_each` takes them, such as `starts`, `progress` or `client`.
    """
    if not (isinstance(smaller, Fit) and isinstance(larger, Fit)):
        raise TrelliumError("compare takes two results of fit, and not their models")
    if method not in (None, "chi-squared", "bootstrap"):
        raise TrelliumError(f"the method must be chi-squared or bootstrap, not {method!r}")
    _check_same_observations(smaller, larger)
    freedom = larger.parameters - smaller.parameters
    if freedom <= 0:
        counts = f"these have {smaller.parameters:,} and {larger.parameters:,}"
        cause = f"the second model must have more parameters than the first, and {counts}"
        raise TrelliumError(f"{cause}; if neither is a case of the other, go by their AIC or BIC")
    gain = larger.log_likelihood - smaller.log_likelihood
    statistic = max(2 * gain, 0.0)
    notes = []
    if gain < -_SHORT_OF_ITS_PEAK:
        notes.append(
            "the larger model fits worse, so it missed its peak or does not hold the other"
        )
    if _discrete_columns(smaller.model) != _discrete_columns(larger.model):
        notes.append("one family gives probabilities and the other densities, which do not compare")
    method = method or default_method(smaller, larger)
    drawn: list[float] = []
    if method == "bootstrap":
        drawn, failures = _drawn_statistics(smaller, larger, count, seed, options)
        p_value = (1 + sum(own >= statistic for own in drawn)) / (1 + len(drawn))
        notes += failures
    else:
        from scipy.special import chdtrc

        p_value = float(chdtrc(freedom, statistic))
        if reason := _why_not_chi_squared(smaller, larger):
            notes.append(f"chi-squared does not hold {reason}")
    warn_of(notes)
    pairs = {
        name: (getattr(smaller, name), getattr(larger, name))
        for name in ("parameters", "aic", "bic")
    }
    likelihoods = smaller.log_likelihood, larger.log_likelihood
    return Comparison(
        statistic, p_value, freedom, method, likelihoods, **pairs, drawn=drawn, notes=notes
    )


def default_method(smaller: Fit, larger: Fit) -> Literal["chi-squared", "bootstrap"]:
    return "bootstrap" if _why_not_chi_squared(smaller, larger) else "chi-squared"


def _why_not_chi_squared(smaller: Fit, larger: Fit) -> str | None:
    if len(smaller.model.states) != len(larger.model.states):
        return "between numbers of states"
    if _components(smaller.model) != _components(larger.model):
        return "between numbers of components"
    if any(evidence_of(own)[1].priors for own in (smaller, larger)):
        return "under a prior"
    return None


def _components(model: HMM) -> int:
    """How many its mixtures have beyond the first."""
    mixtures = [own for own in families_in(model.emissions) if isinstance(own, GaussianMixture)]
    return sum(own.weights.shape[1] - 1 for own in mixtures)


def _discrete_columns(model: HMM) -> int:
    each = ((own.is_discrete, own.observation_space) for own in families_in(model.emissions))
    return sum(space.observed for is_discrete, space in each if is_discrete or space.alphabet)


def _drawn_statistics(
    smaller: Fit, larger: Fit, count: int, seed: int | None, options: dict[str, Any]
) -> tuple[list[float], list[str]]:
    """The statistic of each drawn data set, and any notes. Both refits get the whole search."""
    check_count(count, "the number of data sets")
    rng = np.random.default_rng(seed)
    drawn = []
    errors = []
    for ours, theirs in refits([smaller, larger], count, rng, **options):
        if isinstance(ours, Fit) and isinstance(theirs, Fit):
            drawn.append(max(2 * (theirs.log_likelihood - ours.log_likelihood), 0.0))
        else:
            errors += [own for own in (ours, theirs) if isinstance(own, TrelliumError)][:1]
    return drawn, failure_notes(errors, count)


def _check_same_observations(smaller: Fit, larger: Fit) -> None:
    if (smaller.model.end is None) != (larger.model.end is None):
        cause = "only one of these fits explains where the sequences end"
        advice = f"give {option('end')} to both or to neither"
        raise TrelliumError(f"{cause}, so their likelihoods do not compare; {advice}")
    (rows, values), (their_rows, their_values) = map(_checksums, (smaller, larger))
    if values != their_values:
        cause = "these fits are of different observations, labels or weights"
        raise TrelliumError(f"{cause}, so their likelihoods do not compare; fit both to one table")
    if rows != their_rows:
        counts = f"{smaller.observations:,.10g} and {larger.observations:,.10g}"
        cause = (
            f"these fits count different observations ({counts}), for lags or gaps in covariates"
        )
        advice = f"fit each with {option('same_rows_as')} naming the other"
        raise TrelliumError(f"{cause}, so their likelihoods do not compare; {advice}")


def _checksums(fit: Fit) -> tuple[int, int]:
    """One checksum of which rows the likelihood counts, and one of all that was observed."""
    model = fit.model
    space = model.emissions.observation_space
    rows = 0
    columns = [0] * space.observed
    others = 0
    for table in tables_of_fit(fit):
        observations = model.encode(table)
        rows = zlib.crc32(space.present(observations.values).tobytes(), rows)
        numbers = model.numbers(table).values
        for index in range(space.observed):
            values = np.where(np.isnan(numbers[:, index]), np.inf, numbers[:, index] + 0.0)
            columns[index] = zlib.crc32(values.tobytes(), columns[index])
        weights = np.ones(len(table)) if table.weights is None else table.weights
        others = zlib.crc32((weights.repeat(np.diff(table.offsets))).tobytes(), others)
        others = zlib.crc32(repr(table.labels).encode() if table.labels else b"", others)
    return rows, hash((others, *sorted(columns)))
