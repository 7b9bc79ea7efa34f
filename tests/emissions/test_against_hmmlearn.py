"""Every family that both libraries have, from the same start."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import FAMILIES, assert_same_model, family_model, ice_cream

from trellium import TrelliumError, baum_welch, from_hmmlearn, to_hmmlearn

hmm = pytest.importorskip("hmmlearn.hmm")
SHARED = [name for name in FAMILIES if name != "own"]


def their_data(batch):
    values = np.concatenate(batch)
    return values.reshape(len(values), -1), [len(sequence) for sequence in batch]


def sampled(name):
    return list(family_model(name).sample(length=[300, 41, 1, 150], seed=1).observations)


@pytest.mark.parametrize("name", SHARED)
def test_inference_agrees(name):
    model, batch = family_model(name, seed=5), sampled(name)
    theirs = to_hmmlearn(model)
    assert theirs.implementation == "log"
    assert_allclose(model.score(batch).sum(), theirs.score(*their_data(batch)), rtol=1e-12)
    assert_allclose(
        model.decode(batch).scores.sum(), theirs.decode(*their_data(batch))[0], rtol=1e-12
    )
    assert_allclose(
        model.posteriors(batch).values, theirs.predict_proba(*their_data(batch)), atol=1e-10
    )
    assert_same_model(from_hmmlearn(theirs), model)


@pytest.mark.parametrize("name", SHARED)
@pytest.mark.parametrize("prior", [None, 3.0])
def test_training_agrees(name, prior):
    model, batch = family_model(name, seed=5), sampled(name)
    theirs = to_hmmlearn(model)
    theirs.n_iter, theirs.tol = theirs.monitor_.n_iter, theirs.monitor_.tol = 6, -np.inf
    if isinstance(theirs, hmm.GaussianHMM):
        theirs.covars_prior = 0.0
    for attribute in ("startprob_prior", "transmat_prior", "emissionprob_prior", "weights_prior"):
        setattr(theirs, attribute, prior or 1.0)
    if name == "multinomial" and prior:
        prior = {"start": prior, "transitions": prior}  # hmmlearn has none for these emissions
    theirs.fit(*their_data(batch))
    fit = baum_welch(model, batch, max_iterations=6, tolerance=None, prior=prior)
    assert_allclose(fit.history, list(theirs.monitor_.history), rtol=1e-9)
    assert_same_model(fit.model, from_hmmlearn(theirs), 1e-6, 1e-9)


@pytest.mark.parametrize("kind", ["diag", "full", "tied", "spherical"])
@pytest.mark.parametrize("mixture", [False, True])
def test_a_model_fitted_there_comes_over_and_back(kind, mixture):
    batch = sampled("full")
    options = {"covariance_type": kind, "random_state": 0, "n_iter": 3}
    theirs = hmm.GMMHMM(3, n_mix=2, **options) if mixture else hmm.GaussianHMM(3, **options)
    expected = theirs.fit(*their_data(batch)).score(*their_data(batch))
    ours = from_hmmlearn(theirs)
    back = to_hmmlearn(ours)
    assert_allclose([ours.score(batch).sum(), back.score(*their_data(batch))], expected, rtol=1e-11)
    assert back.covariance_type == kind


@pytest.mark.parametrize("name", SHARED)
def test_a_converted_model_can_be_sampled_there(name):
    values, _ = to_hmmlearn(family_model(name)).sample(5, random_state=0)
    assert np.isfinite(family_model(name).score([values])).all()


def test_what_cannot_be_converted_is_refused():
    with pytest.raises(TrelliumError, match="no end distribution"):
        to_hmmlearn(ice_cream())
    with pytest.raises(TrelliumError, match="not a fitted"):
        from_hmmlearn(hmm.GaussianHMM(2))
