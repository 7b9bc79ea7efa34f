"""Priors of every kind, against SciPy's densities and hmmlearn's M-steps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from own_families import FirstOrAny
from scipy import stats

import trellium as tr
from trellium import HMM, TrelliumError, baum_welch

STEPS = [[0.9, 0.1], [0.2, 0.8]]
MEANS = np.array([[0.0, 1.0], [4.0, 6.0]])
FULL = np.array([[[1.0, 0.3], [0.3, 2.0]]] * 2)
LEAVING = 1 - np.eye(2)
NORMAL = tr.NormalPrior(0.2, 0.3)
GAMMA = tr.GammaPrior(6, 4)
CONJUGATE = tr.NormalInverseWishartPrior(5, 3, [1, 2], 4)


def normal(values):
    return stats.norm(0.2, 0.3).logpdf(values).sum()


def gamma(values):
    return stats.gamma(6, scale=1 / 4).logpdf(values).sum()


def conjugate(family):
    if family.covariances.ndim == 2:
        spreads = stats.invgamma(5 / 2, scale=3 / 2).logpdf(family.covariances).sum()
        return (
            spreads + stats.norm([1, 2], np.sqrt(family.covariances / 4)).logpdf(family.means).sum()
        )
    own = family.covariances[: 1 if family.tied else 2]
    spreads = sum(stats.invwishart(5, 3 * np.eye(2)).logpdf(each) for each in own)
    pairs = zip(family.means, family.covariances, strict=True)
    return spreads + sum(stats.multivariate_normal([1, 2], c / 4).logpdf(m) for m, c in pairs)


def chain(start=(0.5, 0.5), transitions=STEPS):
    return HMM(start, transitions, tr.Gaussian([0, 4], [1, 1]))


def emitting(family):
    return HMM([0.5, 0.5], STEPS, family)


def arcs(values):
    return values[[0, 1], [1, 0]]


CASES = {
    "poisson": (emitting(tr.Poisson([1, 6])), GAMMA, lambda m: gamma(m.emissions.rates)),
    "diagonal": (
        emitting(tr.Gaussian(MEANS, np.ones((2, 2)))),
        CONJUGATE,
        lambda m: conjugate(m.emissions),
    ),
    "full": (emitting(tr.Gaussian(MEANS, FULL)), CONJUGATE, lambda m: conjugate(m.emissions)),
    "tied": (emitting(tr.Gaussian(MEANS, FULL, True)), CONJUGATE, lambda m: conjugate(m.emissions)),
    "means": (chain(), {"means": NORMAL}, lambda m: normal(m.emissions.means)),
    "shapes": (
        emitting(tr.Gamma([1, 9], [5, 5])),
        {"shapes": GAMMA},
        lambda m: gamma(m.emissions.shapes),
    ),
    "beta": (
        emitting(tr.BetaBinomial([0.1, 0.8], [4, 4], 9)),
        tr.BetaPrior(9, 3),
        lambda m: stats.beta(9, 3).logpdf(m.emissions.probabilities).sum(),
    ),
    "regression": (
        emitting(tr.Regression([0, 4], np.ones((2, 1, 1)), [1, 1], shared=[0], typical=[[2], [1]])),
        {"emissions": [NORMAL, tr.InverseWishartPrior(4, 2)], "intercepts": NORMAL},
        lambda m: (
            normal([m.emissions.coefficients[0, 0], *m.emissions.intercepts])
            + stats.invgamma(2, scale=1).logpdf(m.emissions.covariances).sum()
        ),
    ),
    "logit": (
        chain(transitions=tr.TransitionLogit(-LEAVING, LEAVING[:, :, None], typical=[0.7])),
        {"transitions": NORMAL, "logits": NORMAL},
        lambda m: (
            normal(arcs(m.transition_family.slopes)) + normal(arcs(m.transition_family.logits))
        ),
    ),
    "start": (
        chain(tr.StartLogit([0, 0], [[0], [1]])),
        NORMAL,
        lambda m: normal(m.start_family.slopes[0, 1]),
    ),
    "stays": (
        chain(transitions=tr.GammaDurations(LEAVING, [2, 3], [3, 3], minimum=[1, 2])),
        {"gamma_means": GAMMA, "gamma_shapes": GAMMA},
        lambda m: gamma([m.transition_family.gamma_means, m.transition_family.gamma_shapes]),
    ),
    "own start with stays": (
        chain(FirstOrAny([0.5]), tr.GeometricDurations(LEAVING, [0.5, 0.5], minimum=2)),
        {"chance": tr.BetaPrior(9, 3)},
        lambda m: stats.beta(9, 3).logpdf(m.start_family.chance).sum(),
    ),
    "rates": (
        chain(transitions=tr.TransitionRates(0.2 * LEAVING)),
        GAMMA,
        lambda m: gamma(arcs(m.transition_family.rates)),
    ),
    "hazards": (
        chain(transitions=tr.TransitionRates(0.2 * LEAVING, LEAVING[:, :, None])),
        [GAMMA, NORMAL],
        lambda m: gamma(arcs(m.transition_family.rates)) + normal(arcs(m.transition_family.slopes)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_training_rests_at_the_mode_of_scipys_posterior(name):
    from trellium.learning.vector import FreeVector

    truth, prior, log_prior = CASES[name]
    rng = np.random.default_rng(0)
    given = {"times": np.arange(8.0)} if truth.transition_family.is_timed else {}
    if truth.width - len(given) > truth.emissions.observation_space.observed:
        given["covariates"] = list(rng.normal(size=(12, 8, 1)))
    batch = truth.sample(12, None if given else 8, seed=0, **given).observations
    result = baum_welch(truth, batch, prior=prior, tolerance=1e-11)
    vector = FreeVector(result.model.parts, {}, {})
    point = vector.of(result.model.parts)

    def posterior(move):
        model = result.model.with_parts(vector.parts(point + move))
        return model.score(batch).sum() + log_prior(model)

    slopes = [(posterior(move) - posterior(-move)) / 2e-5 for move in 1e-5 * np.eye(vector.size)]
    assert_allclose(slopes, 0, atol=5e-3)
    assert not any("not at a peak" in line for line in result.summary().splitlines())


@pytest.mark.parametrize("name", ["stays", "own start with stays"])
def test_the_search_does_as_well_with_durations(name):
    truth, prior, log_prior = CASES[name]
    batch = truth.sample(12, 20, seed=0).observations
    nearest = baum_welch(truth, batch, prior=prior, tolerance=1e-8)
    best = tr.fit(batch, truth, prior=prior, starts=4)
    gain = best.log_likelihood - nearest.log_likelihood
    assert gain + log_prior(best.model) - log_prior(nearest.model) > -0.01


def test_errors_under_a_prior_are_those_of_the_conjugate_posterior():
    counts = tr.fit([[3, 0, 4]], 1, tr.Poisson, prior=GAMMA)
    assert counts.model.emissions.rates.item() == pytest.approx(12 / 7)
    assert counts.standard_errors()["rates"].item() == pytest.approx(12**0.5 / 7, rel=1e-3)
    prior = tr.NormalInverseWishartPrior(5, 3, 1, 4)
    numbers = tr.fit([[0.1, 2.3, 5.2, 0.4]], 1, tr.Gaussian, prior=prior)
    variance = numbers.model.emissions.covariances.item()
    assert numbers.model.emissions.means.item() == pytest.approx(1.5)
    assert numbers.standard_errors()["means"].item() == pytest.approx((variance / 8) ** 0.5, 1e-3)


@pytest.mark.parametrize("kind", ["diag", "full", "tied", "spherical"])
@pytest.mark.parametrize(("mixture", "weight"), [(False, 0), (False, 3), (True, 0), (True, 3)])
def test_hmmlearns_priors_convert(kind, mixture, weight):
    hmm = pytest.importorskip("hmmlearn.hmm")
    values = emitting(tr.Gaussian(MEANS, FULL)).sample(1, 60, seed=0).observations[0]
    options = {"covariance_type": kind, "n_iter": 1, "random_state": 0, "transmat_prior": 2.0}
    options |= {"means_prior": 1.5, "means_weight": weight, "covars_weight": 4.0}
    options["covars_prior"] = 2 * np.eye(2) if kind in ("full", "tied") else 2.0
    theirs = hmm.GMMHMM(2, n_mix=2, **options) if mixture else hmm.GaussianHMM(2, **options)
    model, prior = tr.from_hmmlearn(theirs.fit(values)), tr.prior_from_hmmlearn(theirs)
    if mixture and weight:  # whose step mixes old and new means, and has the same resting places
        model = baum_welch(model, [values], prior=prior, tolerance=1e-13, max_iterations=3000).model
        for name, own in vars(tr.to_hmmlearn(model)).items():
            if name in ("startprob_", "transmat_", "weights_", "means_", "covars_"):
                setattr(theirs, name, own)
    theirs.init_params = ""
    ours = baum_welch(model, [values], prior=prior, max_iterations=1, tolerance=None).model
    for name, expected in tr.from_hmmlearn(theirs.fit(values)).parts.parameters().items():
        assert_allclose(ours.parts.parameters()[name], expected, 1e-5, 1e-6, err_msg=name)


def test_hmmlearns_prior_on_rates_converts():
    """With one state, since hmmlearn weighs its prior against the rows of all the states."""
    hmm = pytest.importorskip("hmmlearn.hmm")
    counts = np.array([[3], [0], [4]])
    theirs = hmm.PoissonHMM(1, lambdas_prior=2.0, lambdas_weight=5.0).fit(counts)
    ours = tr.fit([counts], 1, tr.Poisson, prior=tr.prior_from_hmmlearn(theirs))
    assert_allclose(ours.model.emissions.rates, theirs.lambdas_)


def test_a_prior_by_state_keeps_the_states_in_its_order():
    frame = pd.DataFrame({"y": [0, 1, 0, 9, 12, 8]})
    model = tr.fit([frame], 2, tr.Poisson, prior=tr.GammaPrior([100, 5], 10)).model
    assert_allclose(model.emissions.rates[:, 0], [128 / 13, 5 / 13], 1e-2)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (NORMAL, "reaches nothing in this model; name one of means"),
        ({"rates": GAMMA}, "reaches nothing in 'rates'"),
        ({"means": tr.NormalPrior(0, 0)}, "deviation must be above 0"),
        ({"means": tr.NormalPrior([1, 2, 3])}, "mean must be a number or an array"),
        (tr.InverseWishartPrior(-9, 1), "freedom must be at least -2"),
        ("normal", "a prior such as NormalPrior"),
        ({"means": 2}, "only probabilities take. For .means., give a prior"),
    ],
)
def test_refusals(prior, message):
    with pytest.raises(TrelliumError, match=message):
        baum_welch(chain(), [[0.1, 4.0]], prior=prior)
