"""Filling the cache of compiled kernels ahead of time.

What a kernel is compiled for depends on the types of its arguments. So this runs small jobs of
every kind through the public calls, which then ask for just what a user's jobs will.
"""

import itertools
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

import trellium
from trellium.errors import TrelliumError
from trellium.kernels.compiler import CAN_COMPILE, compiling_eagerly
from trellium.kernels.hmm.arithmetic import sums_by_row, weighted_moments

_TEXT = (
    "It was the best of times, it was the worst of times, it was the age of wisdom, it was the age "
    "of foolishness, it was the epoch of belief, it was the epoch of incredulity. It was the "
    "season of Light, it wasn't the season of Darkness. "
)


def compile_kernels(report: Callable[[str], object] | None = None) -> None:
    """Compile everything for this machine and keep it in the cache, so that no later job waits.

    It takes about a minute, and next to nothing where the cache is full already. `report` is called
    with the name of each part before that is compiled.
    """
    if not CAN_COMPILE:
        raise TrelliumError("nothing can be compiled while NUMBA_DISABLE_JIT is set")
    from trellium.kernels.numba_internals import can_cache

    if not can_cache(compile_kernels):
        raise TrelliumError("no folder for the cache can be written; NUMBA_CACHE_DIR can name one")
    parts = {
        "the algorithms": _algorithms,
        "the graphs": _graphs,
        "the families": _families,
        "durations and streams": _durations,
        "the tagger": _tagger,
        "the cipher solver": _ciphers,
    }
    with compiling_eagerly(), warnings.catch_warnings():
        warnings.simplefilter("ignore", trellium.TrainingWarning)
        for name, run in parts.items():
            if report is not None:
                report(name)
            run()


def _model(emissions: trellium.Emissions, states: int = 2) -> trellium.HMM:
    steps = np.full((states, states), 0.2 / states) + 0.8 * np.eye(states)
    return trellium.HMM(np.full(states, 1 / states), steps, emissions)


def _algorithms() -> None:
    """On the plain kernels, in one lane, and in all the lanes with either height of tile."""
    for states, count, length in [(2, 1, 5), (2, 1, 1000), (2, 64, 20), (3, 64, 20)]:
        model = _model(trellium.Categorical(np.full((states, 2), 0.5)), states)
        batch = model.sample(count, length, seed=0).observations
        for call in (model.score, model.decode, model.posteriors, model.forward, model.backward):
            call(batch)
        model.best_paths(batch, 2)
        model.sample_paths(batch, 2, seed=0)
        trellium.baum_welch(model, batch, max_iterations=2)
        for order in ("C", "F"):
            scores = np.zeros((count * length, states)).copy(order)
            trellium.forward(model.start, model.transitions, scores, [length] * count)
    model.explain([0, 1])


def _graphs() -> None:
    profile = trellium.profile_hmm(["ACGTACGTACGTACGTACGT", "ACGT--GTACGTACGTAC-T"])
    batch = profile.sample(3, seed=0).observations
    profile.score(list(batch) * 2)
    profile.decode(batch, silent=True)
    profile.decode(batch, beam=20)
    profile.best_paths(batch, 2)
    profile.sample_paths(batch, 2, seed=0)
    profile.explain("AC")
    start = np.arange(64) == 0
    band = np.eye(64) + np.eye(64, k=1)
    for call in (trellium.forward, trellium.forward_backward):
        call(start, band, np.zeros((4, 1)), emits=[0] * 64)


def _families() -> None:
    means = [[0.0, 1.0], [4.0, 5.0]]
    covariances = [[[2.0, 1.0], [1.0, 2.0]]] * 2
    families = [
        trellium.Gaussian([0, 4], [1, 1]),
        trellium.Gaussian(means, np.ones((2, 2))),
        trellium.Gaussian(means, covariances),
        trellium.GaussianMixture([[0.5, 0.5]] * 2, means, np.ones((2, 2))),
        trellium.Poisson([[1, 2], [8, 9]]),
        trellium.Gamma([[1, 2], [8, 9]], np.ones((2, 2))),
        trellium.NegativeBinomial([1, 9], [2, 2]),
        trellium.VonMises([[0, 1], [2, 3]], np.ones((2, 2))),
    ]
    for emissions in families:
        model = _model(emissions)
        series = np.array(model.sample(1, 300, seed=0).observations[0], np.float64)
        trellium.fit([series], model, starts=2, max_iterations=2)
        series[::7, 0] = np.nan
        trellium.baum_welch(model, [series], max_iterations=2)
    columns = np.random.default_rng(0).normal(size=(300, 2))
    trellium.fit([columns[:, 0]], 2, trellium.Gaussian, lags=1, starts=2).model.sample(1, 9, seed=0)
    leaving = 1 - np.eye(2)
    logit = trellium.TransitionLogit(-leaving, leaving[:, :, None])
    model = trellium.HMM([0.5, 0.5], logit, families[0])
    batch = model.sample(covariates=[columns[:, 1:]], seed=0).observations
    trellium.baum_welch(model, batch, max_iterations=2)
    model = trellium.HMM([0.5, 0.5], trellium.TransitionRates(leaving), families[0])
    trellium.baum_welch(model, model.sample(1, 300, seed=0).observations, max_iterations=2)
    for values, weights in itertools.product([columns**2, np.asfortranarray(columns**2)], repeat=2):
        weighted_moments(values, weights, leaving, 1)
    sums_by_row(np.arange(2), leaving, 2)


def _durations() -> None:
    markov = _model(trellium.Gaussian([0, 4], [1, 1]))
    model = markov.replace(transitions=trellium.GeometricDurations(1 - np.eye(2), [0.5, 0.5], 2))
    batch = model.sample(1, 9, seed=0).observations
    model.best_paths(batch, 2)
    for each in (markov, model):
        each.filter(lag=2).extend(batch[0])


def _tagger() -> None:
    english = trellium.Tagger.english()
    english.tag_sents_with_confidence([_TEXT.split()] * 400)
    with tempfile.TemporaryDirectory() as folder:  # only a treebank teaches it to split raw text
        path = Path(folder, "corpus.conllu")
        path.write_text("".join(map(_conllu, english.annotate(_TEXT * 20))), "utf-8")
        trellium.Tagger.train_files(path).annotate(_TEXT)
    english.adapted([english.tag(_TEXT.split())])  # which teaches its second look


def _conllu(sentence: trellium.Sentence) -> str:
    lines = [f"# text = {sentence.text}"]
    for number, word in enumerate(sentence, 1):
        lines.append("\t".join([str(number), word.text, word.text, str(word.upos), *"______"]))
    return "\n".join(lines) + "\n\n"


def _ciphers() -> None:
    trellium.decipher(trellium.encipher(_TEXT, seed=0))
