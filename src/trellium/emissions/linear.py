"""What exponential families share: log-densities that are linear in some features of the data."""

import numpy as np

from trellium.arrays import Floats, for_kernel
from trellium.emissions.covariances import Moments
from trellium.kernels.compiler import CAN_COMPILE


def linear_logs(features: Floats, coefficients: Floats) -> Floats:
    """T x K, from F x T `features` and K x F `coefficients`. A feature of 0 or NaN adds nothing."""
    if not CAN_COMPILE:
        with np.errstate(invalid="ignore"):
            terms = coefficients[:, :, None] * features
        return np.asarray(terms.sum(axis=1, where=abs(features) > 0).T)
    from trellium.kernels.hmm.densities import linear

    logs = np.empty((len(coefficients), features.shape[1]))
    linear(for_kernel(features), for_kernel(coefficients), logs)
    return logs.T


def weighted_sums(values: Floats, weights: Floats) -> Floats:
    """2 x K x D: each state's weighted sums of T x D `values`, and the weight of those not NaN."""
    seen, means, _ = Moments.of(values, weights, np.zeros((weights.shape[1], values.shape[1])), 0)
    return np.array([seen * means, seen])
