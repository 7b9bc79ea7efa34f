"""Converting fitted models from and to hmmlearn, which is imported only to make one of its own."""

from typing import Any

import numpy as np

from trellium.arrays import Floats
from trellium.emissions import (
    Categorical,
    Emissions,
    Gaussian,
    GaussianMixture,
    Multinomial,
    Poisson,
)
from trellium.errors import TrelliumError, import_extra
from trellium.families.priors import GammaPrior, NormalInverseWishartPrior
from trellium.learning.given_model import check_model
from trellium.model.hmm import HMM


def _gaussian_arguments(theirs: Any, stored: Any) -> tuple[Floats, Floats, bool, bool]:
    means = np.asarray(theirs.means_)
    kind = theirs.covariance_type
    covariances = np.asarray(stored)
    if kind == "tied":  # one matrix for all the states, or for all the components of each
        shape = (*means.shape, means.shape[-1])
        covariances = np.broadcast_to(covariances[..., None, :, :], shape)
    elif kind == "spherical":  # training stores a copy of the variance for each dimension
        covariances = np.broadcast_to(covariances.reshape(*means.shape[:-1], -1), means.shape)
    return means, covariances, kind == "tied", kind == "spherical"


def _emissions(theirs: Any) -> Emissions:
    if hasattr(theirs, "weights_"):
        return GaussianMixture(theirs.weights_, *_gaussian_arguments(theirs, theirs.covars_))
    if hasattr(theirs, "means_"):
        return Gaussian(*_gaussian_arguments(theirs, theirs._covars_))
    if hasattr(theirs, "lambdas_"):
        return Poisson(theirs.lambdas_)
    if hasattr(theirs, "n_trials"):
        trials = 1 if theirs.n_trials is None else round(float(np.median(theirs.n_trials)))
        return Multinomial(theirs.emissionprob_, trials)
    return Categorical(theirs.emissionprob_)


def from_hmmlearn(theirs: Any) -> HMM:
    """From a fitted CategoricalHMM, GaussianHMM, GMMHMM, PoissonHMM or MultinomialHMM."""
    try:
        return HMM(theirs.startprob_, theirs.transmat_, _emissions(theirs))
    except AttributeError as error:
        raise TrelliumError(f"this is not a fitted hmmlearn model ({error})") from None


def prior_from_hmmlearn(theirs: Any) -> dict[str, Any]:
    """The priors of a fitted hmmlearn model, as the `prior` argument of training takes them."""
    ours = from_hmmlearn(theirs).emissions
    prior = {"start": theirs.startprob_prior, "transitions": theirs.transmat_prior}
    if isinstance(ours, GaussianMixture):
        prior["weights"] = theirs.weights_prior
    if isinstance(ours, Gaussian | GaussianMixture):
        prior["covariances"] = _gaussian_prior(theirs, ours)
    elif isinstance(ours, Poisson):  # they take the posterior's mean, which is this one's mode
        prior["rates"] = GammaPrior(np.add(theirs.lambdas_prior, 1), theirs.lambdas_weight)
    elif isinstance(ours, Categorical):
        prior["table"] = theirs.emissionprob_prior
    return prior


def _for_each_row(values: Any, rows: tuple[int, ...]) -> Floats:
    """One number for each state or component, where hmmlearn may repeat it for each dimension."""
    given = np.asarray(values, np.float64)
    given = given.reshape(given.shape + (1,) * (len(rows) + 1 - given.ndim))
    if (given != given[..., :1]).any():
        raise TrelliumError("the weight of a Gaussian's prior must be the same in all dimensions")
    return np.broadcast_to(given[..., 0], rows)


def _gaussian_prior(theirs: Any, ours: Gaussian | GaussianMixture) -> NormalInverseWishartPrior:
    """The one that adds as much to each scatter, and to each count, as their M-step does."""
    rows = ours.means.shape[:-1]
    size = ours.means.shape[-1]
    is_full = ours.covariances.ndim > ours.means.ndim
    weight = _for_each_row(theirs.means_weight, rows)
    copies = rows[-1] if ours.tied else size if ours.spherical else 1  # of each covariance
    if isinstance(ours, Gaussian):
        repeats = size if ours.spherical else 1
        scale = np.multiply(theirs.covars_prior, repeats)
        count = max(theirs.covars_weight - (size if is_full else 1), 0) * repeats
    elif is_full:
        scale = np.asarray(theirs.covars_prior)
        scale = scale[:, None] if ours.tied and scale.ndim == 3 else scale
        count = _for_each_row(theirs.covars_weight, rows) + size + 1 + copies
    else:
        scale = np.multiply(theirs.covars_weight, 2)
        scale = scale[..., None] if ours.spherical else scale
        count = 2 * (_for_each_row(theirs.covars_prior, rows) + 1) + copies
    freedom = count - copies * (weight > 0) - (size if is_full else 1) - 1
    scale = np.broadcast_to(scale, ours.covariances.shape)
    return NormalInverseWishartPrior(freedom, scale, theirs.means_prior, weight)


def _their_covariances(ours: Gaussian | GaussianMixture) -> tuple[str, Floats]:
    covariances = ours.covariances
    full = ours.covariances.ndim > ours.means.ndim
    if ours.spherical and (covariances == covariances[..., :1]).all():
        return "spherical", covariances[..., 0]
    if full and ours.tied and (covariances == covariances[..., :1, :, :]).all():
        return "tied", covariances[..., 0, :, :]
    return "full" if full else "diag", covariances


def to_hmmlearn(model: HMM) -> Any:
    """The same model in hmmlearn, where names become numbers. Its `fit` goes on from here."""
    check_model(model)
    if model.end is not None:
        raise TrelliumError("hmmlearn has no end distribution")
    if model.covariate_columns:
        raise TrelliumError("hmmlearn has no transitions on covariates")
    if model.start_columns:
        raise TrelliumError("hmmlearn has no start on covariates")
    if model.transition_family.is_timed:
        raise TrelliumError("hmmlearn has no continuous time")
    if model.first_seen or model.markers:
        raise TrelliumError("hmmlearn has no states that are seen without error in some rows")
    model.require_markov("hmmlearn")
    if model.unfolded is not None:
        raise TrelliumError("hmmlearn has no sparse matrices, and no tied or silent states")
    hmm = import_extra("hmmlearn.hmm", "bench")
    ours = model.emissions
    common = {"n_components": len(model.states), "init_params": ""}
    if isinstance(ours, Gaussian | GaussianMixture):
        kind, covariances = _their_covariances(ours)
        arrays = {"means_": ours.means, "covars_": covariances}
        if isinstance(ours, Gaussian):
            theirs = hmm.GaussianHMM(covariance_type=kind, **common)
        else:
            theirs = hmm.GMMHMM(n_mix=ours.weights.shape[1], covariance_type=kind, **common)
            arrays["weights_"] = ours.weights
    elif isinstance(ours, Poisson) and not ours.observation_space.covariates:
        theirs = hmm.PoissonHMM(**common)
        arrays = {"lambdas_": ours.rates}
    elif isinstance(ours, Multinomial):
        from trellium.interop.hmmlearn_multinomial import MultinomialHMM

        theirs = MultinomialHMM(n_trials=ours.trials, **common)
        arrays = {"emissionprob_": ours.table}
    elif isinstance(ours, Categorical):
        theirs = hmm.CategoricalHMM(**common)
        arrays = {"emissionprob_": ours.table}
    else:
        raise TrelliumError(f"hmmlearn has no {type(ours).__name__} emissions")
    theirs.n_features = ours.observation_space.size
    arrays |= {"startprob_": model.start, "transmat_": model.transitions}
    for name, array in arrays.items():
        setattr(theirs, name, array.copy())
    return theirs
