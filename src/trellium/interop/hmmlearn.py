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
    if model.end is not None:
        raise TrelliumError("hmmlearn has no end distribution")
    if model.covariate_columns:
        raise TrelliumError("hmmlearn has no transitions on covariates")
    model.require_markov("hmmlearn")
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
    elif isinstance(ours, Poisson):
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
    for name, array in {
        "startprob_": model.start,
        "transmat_": model.transitions,
        **arrays,
    }.items():
        setattr(theirs, name, array.copy())
    return theirs
