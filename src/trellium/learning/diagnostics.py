"""Whether chains of draws have mixed: R-hat and effective sizes (Vehtari and others 2021).

Both split each chain in two, and work on the normal scores of the draws' ranks.
"""

import numpy as np

from trellium.arrays import Floats


def r_hats(chains: Floats) -> Floats:
    """For each of the C columns of S x N x C `chains`. It is near 1 where they agree."""
    halves = _halves(chains)
    distances = abs(halves - np.median(halves, axis=(0, 1)))
    each = [_variances(_normal_scores(own)) for own in (halves, distances)]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.sqrt(np.fmax(*(pooled / within for within, pooled in each))))


def effective_sizes(chains: Floats) -> Floats:
    """For each column, how many independent draws would say as much about its middle."""
    scores = _normal_scores(_halves(chains))
    count, length, _ = scores.shape
    within, pooled = _variances(scores)
    spectra = np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * length, axis=1)
    covariances = np.fft.irfft(abs(spectra) ** 2, axis=1)[:, :length].mean(axis=0) / length
    with np.errstate(divide="ignore", invalid="ignore"):
        correlations = 1 - (within - covariances) / pooled
    correlations[0] = 1.0
    # Geyer's (1992) rule: the sums of pairs of lags count while they are positive, and must fall.
    pairs = correlations[0 : length - 1 : 2] + correlations[1:length:2]
    time = 2 * np.minimum.accumulate(pairs).clip(0).sum(axis=0) - 1
    return np.asarray(count * length / np.maximum(time, 1 / np.log10(count * length)))


def _halves(chains: Floats) -> Floats:
    half = chains.shape[1] // 2
    return np.concatenate([chains[:, :half], chains[:, -half:]])


def _normal_scores(chains: Floats) -> Floats:
    from scipy.special import ndtri

    draws = chains.reshape(-1, chains.shape[2])
    scores = np.empty(draws.shape)
    for column, own in enumerate(draws.T):
        ordered = np.sort(own)
        ranks = (ordered.searchsorted(own) + ordered.searchsorted(own, "right") + 1) / 2
        scores[:, column] = ndtri((ranks - 3 / 8) / (len(own) + 1 / 4))
    return scores.reshape(chains.shape)


def _variances(chains: Floats) -> tuple[Floats, Floats]:
    """Within a chain, and with the spread between the chains as well."""
    within = chains.var(axis=1, ddof=1).mean(axis=0)
    return within, within * (1 - 1 / chains.shape[1]) + chains.mean(axis=1).var(axis=0, ddof=1)
