"""Random fits that cross every family with every option, each with what must hold of its result.

To add an option, draw it in `draw_case`, and say there how it constrains the parameters.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from own_families import FirstOrAny, Logistic, Normal, Sticky, TiedNormal
from scipy import sparse

from trellium import (
    HMM,
    Bernoulli,
    Binomial,
    BinomialRegression,
    Categorical,
    Combined,
    Gamma,
    GammaDurations,
    Gaussian,
    GaussianMixture,
    GeometricDurations,
    Multinomial,
    NegativeBinomial,
    NegativeBinomialDurations,
    Poisson,
    Regression,
    StudentT,
    SwitchingMean,
    TransitionLogit,
    TransitionRates,
    VonMises,
)
from trellium.emissions import REGRESSIONS

DISTRIBUTIONS = "start", "moves", "jumps", "table", "weights"  # whose rows sum to 1
FRACTIONS = "probabilities", "zeros", "stays", "staying", "chance"
WITHOUT_DURATIONS = {"left_to_right", "stationary", "end", "transitions_on", "times"}


@dataclass
class Case:
    """A true model, data drawn from it, and the options that ask `fit` for a model like it."""

    name: str
    states: int
    family: object = None
    emissions: object = None
    observed: list = field(default_factory=lambda: ["y"])
    options: dict = field(default_factory=dict)  # of the family and the structure
    training: dict = field(default_factory=dict)  # lock, prior, labels and weights
    # For a parameter, an array whose equal cells must be equal in it; -1 where it cannot move
    ties: dict = field(default_factory=dict)
    flags: list | None = None  # the family's options, if the command knows the family
    scalable: bool = False  # whether a change of units only changes the parameters
    refusal: str | None = None  # what the error must name, if the options do not go together
    from_truth: bool = False  # whether `fit` is given the true model, for its locks or its families
    starts: int = 32
    truth: HMM = None
    frames: list = None


def numbered(shape, tied_axes=()):
    """Labels for a parameter that has one value along some axes."""
    own = [1 if axis in tied_axes else size for axis, size in enumerate(shape)]
    return np.broadcast_to(np.arange(np.prod(own)).reshape(own), shape).copy()


def levels(case, rng):
    """K x D means, far enough apart for one peak to stand out, and in no order."""
    columns = [4.0 * rng.permutation(case.states) for _ in case.observed]
    return np.column_stack(columns) + rng.normal(0, 0.2, (case.states, len(columns)))


def covariances(case, rng, shape, tied_axis):
    """Of a random kind, which goes into the case's options."""
    kind = rng.choice(["diag", "full", "tied", "spherical"])
    case.flags += ["--covariance", kind]
    variances = rng.uniform(0.5, 1.5, shape)
    if kind == "diag":
        return variances, {}
    if kind == "spherical":
        case.options["spherical"] = True
        case.ties["covariances"] = numbered(shape, [len(shape) - 1])
        return variances[..., :1] + np.zeros(shape), {"spherical": True}
    case.options["full"] = True
    labels = numbered((*shape, shape[-1]), [tied_axis] * (kind == "tied"))
    case.ties["covariances"] = np.minimum(labels, labels.swapaxes(-1, -2))
    if kind == "tied":
        case.options["tied"] = True
        variances = variances.take([0], tied_axis) + np.zeros(shape)
    return variances[..., None] * np.eye(shape[-1]) + 0.2, {"tied": kind == "tied"}


def gaussian(case, rng):
    means = levels(case, rng)
    spread, options = covariances(case, rng, means.shape, 0)
    case.scalable = True
    return Gaussian(means, spread, **options)


def mixture(case, rng):
    means = 3 * levels(case, rng)[:, None] + np.array([[-2.5], [2.5]])
    spread, options = covariances(case, rng, means.shape, 1)
    case.options["components"] = 2
    case.flags += ["--components", 2]
    case.scalable = True
    return GaussianMixture(rng.dirichlet([20, 20], case.states), means, spread, **options)


def regression(case, rng):
    size = len(case.observed)
    lags = int(rng.integers(2))
    covariates = ["x"] * int(rng.integers(not lags, 2))
    regressors = ["lags"] * (lags * size) + covariates
    shared = [name for name in dict.fromkeys(regressors) if rng.random() < 0.5]
    indices = [index for index, name in enumerate(regressors) if name in shared]
    labels = numbered((case.states, size, len(regressors)))
    labels[:, :, indices] = labels[:1, :, indices]
    case.ties["coefficients"] = labels
    case.options |= {"lags": lags, "emissions_on": covariates, "shared": shared}
    case.scalable = True
    spread, options = covariances(case, rng, (case.states, size), 0)
    coefficients = rng.uniform(-0.3, 0.3, labels.size)[labels]
    return Regression(levels(case, rng), coefficients, spread, lags, shared=indices, **options)


def switching_mean(case, rng):
    case.observed = ["y"]
    shared = ["lags"] * int(rng.integers(2))
    case.options |= {"lags": 1, "mean_adjusted": True, "shared": shared}
    case.family = Gaussian
    case.scalable = True
    labels = numbered((case.states, 1, 1), [0] * len(shared))
    case.ties["coefficients"] = labels
    spread, options = covariances(case, rng, (case.states, 1), 0)
    weights = rng.uniform(-0.3, 0.3, case.states)[labels]
    return SwitchingMean(levels(case, rng), weights, spread, shared=[0] * len(shared), **options)


def gamma(case, rng):
    means = np.exp(levels(case, rng) / 2.5)
    zeros = np.full(means.shape, 0.15) if rng.random() < 0.5 else None
    return Gamma(means, rng.uniform(4, 8, means.shape), zeros)


def bernoulli(case, rng):
    case.observed = list("abcde")
    marks = np.arange(5) % case.states == rng.permutation(case.states)[:, None]
    return Bernoulli(np.where(marks, 0.9, 0.08))


def peaked_rows(case, rng, width):
    return 0.75 * np.eye(width)[rng.permutation(width)[: case.states]] + 0.25 / width


def multinomial(case, rng):
    case.observed = list("abc")
    return Multinomial(peaked_rows(case, rng, 3), 6)


def categorical(case, rng):
    case.observed = ["y"]
    return Categorical(peaked_rows(case, rng, 4), list("pqrs"))


def combined(case, rng):
    case.observed = ["y", "n", "s"]
    means = levels(case, rng)
    families = {
        "y": Gaussian(means[:, 0], np.ones(case.states)),
        "n": Poisson(np.exp(means[:, 1] / 3)),
        "s": Categorical(peaked_rows(case, rng, 3), list("pqr")),
    }
    case.family = {name: type(family) for name, family in families.items()}
    return Combined(families)


def own(kind):
    def build(case, rng):
        means = levels(case, rng)
        case.flags = None
        if kind is TiedNormal:
            case.ties["variances"] = numbered(means.shape, [0])
        return kind(means, np.full(means.shape, 0.6))

    return build


def student(case, rng):
    means = levels(case, rng)
    case.scalable = True
    return StudentT(means, np.full(means.shape, 0.7), np.full(means.shape, 4.0))


def negative_binomial(case, rng):
    means = np.exp(0.5 + levels(case, rng) / 2.5)
    return NegativeBinomial(means, np.full(means.shape, 6.0))


def von_mises(case, rng):
    means = levels(case, rng) / 2 - 2
    return VonMises(means, np.full(means.shape, 5.0))


FAMILIES = {
    "gaussian": gaussian,
    "regression": regression,
    "categorical": categorical,
    "poisson": lambda case, rng: Poisson(np.exp(levels(case, rng) / 2.5)),
    "mixture": mixture,
    "negbinomial": negative_binomial,
    "bernoulli": bernoulli,
    "gamma": gamma,
    "vonmises": von_mises,
    "t": student,
    "multinomial": multinomial,
    "combined": combined,
    "own": own(Normal),
    "own tied": own(TiedNormal),
    "own without closed form": own(Logistic),
}


def with_regressors(case, rng):
    """The same family, on x, and perhaps on a lag and a column n of exposures or trials."""
    plain = case.emissions
    case.family = type(plain)
    lags = int(rng.integers(2))
    size = len(case.observed)
    labels = numbered((case.states, size, lags * size + 1))
    case.options |= {"lags": lags, "emissions_on": ["x"], "shared": ["x"] * int(rng.integers(2))}
    options = {"lags": lags, "shared": [lags * size] * len(case.options["shared"])}
    labels[:, :, options["shared"]] = labels[:1, :, options["shared"]]
    case.ties["coefficients"] = labels
    slopes = rng.uniform(-0.3, 0.3, labels.size)[labels] / size
    means, *others = plain.parameters().values()
    case.scalable = False
    if case.name == "bernoulli":
        case.name, case.family, case.options["trials"] = "binomial", Binomial, "n"
        return BinomialRegression(np.log(means / (1 - means)), slopes, **options)
    if case.name in ("poisson", "negbinomial"):
        case.options["exposure"], options["is_exposed"] = "n", True
    intercepts = means if case.name == "t" else np.log(means)
    return REGRESSIONS[case.family](intercepts, slopes, *others, **options)


def draw_chain(case, rng):
    """The true start, transitions and end."""
    states = case.states
    shape = rng.choice(["free", "free", "left_to_right", "band", "own"])
    arcs = np.ones((states, states), bool)
    start = np.full(states, 1 / states)
    if shape == "own":
        case.from_truth = True
        start = [FirstOrAny([0.5]), "stationary", start][rng.integers(3)]
        return start, Sticky(rng.uniform(0.8, 0.95, states)), None
    if shape == "left_to_right":
        case.options["left_to_right"] = True
        arcs = np.triu(arcs)
        start = np.eye(states)[0]
    if shape == "band":
        case.options["band"] = 1
        arcs = np.tril(np.triu(arcs, -1), 1)
    if shape == "left_to_right":
        matrix = np.eye(states) * 30 + np.eye(states, k=1) + 0.1 * arcs
    else:
        matrix = np.eye(states) * 12 + arcs * rng.uniform(0.5, 1.5, arcs.shape)
    matrix /= matrix.sum(axis=1, keepdims=True)

    extras = [name for name in ("stationary", "end", "transitions_on") if rng.random() < 0.2]
    case.options |= {name: ["z"] if name == "transitions_on" else True for name in extras}
    if len(extras) > 1 or (shape == "left_to_right" and extras == ["stationary"]):
        case.refusal = "stationary|end"
    elif extras == ["stationary"]:
        start = "stationary"
    elif extras == ["end"]:
        return start, matrix * 0.98, np.full(states, 0.02)
    elif extras:
        moving = arcs & ~np.eye(states, dtype=bool)
        logits = np.log(np.where(moving, matrix / matrix.diagonal()[:, None], 1))
        slopes = rng.normal(0, 0.5, (states, states, 1)) * moving[:, :, None]
        case.ties["logits"] = np.where(moving, numbered(arcs.shape), -1)
        case.ties["slopes"] = case.ties["logits"][:, :, None]
        return start, TransitionLogit(logits, slopes, closed=np.argwhere(~arcs)), None
    return start, matrix, None


def draw_durations(case, rng, matrix):
    """In place of a true matrix, with its arcs as the jumps."""
    jumps = matrix * (1 - np.eye(case.states))
    jumps /= jumps.sum(axis=1, keepdims=True)
    means = rng.uniform(4, 9, case.states)
    case.options["min_duration"] = minimum = int(rng.integers(2, 4))
    kind = [None, "negbinomial", "gamma"][rng.integers(3)]
    if kind is None:
        return GeometricDurations(jumps, 1 - 1 / means, minimum)
    case.options["durations"] = kind
    family = GammaDurations if kind == "gamma" else NegativeBinomialDurations
    return family(jumps, means, rng.uniform(2, 4, case.states), minimum)


def draw_rates(case, matrix):
    """In place of a true matrix, with its arcs."""
    moving = (matrix > 0) & ~np.eye(case.states, dtype=bool)
    case.options["times"] = "t"
    case.ties["jumping"] = np.where(moving, numbered(matrix.shape), -1)
    return TransitionRates(matrix * moving)


def as_graph(case, model):
    """A stay in state 0 goes on in a tied copy, and one in state 1 ends by a silent state."""
    states = case.states
    copy, silent = states, states + 1
    end = np.zeros(states) if model.end is None else model.end
    moves = np.zeros((states + 2, states + 3))
    moves[:states, :states] = model.transitions
    moves[:states, -1] = end
    moves[copy] = moves[0]
    moves[copy, [0, copy]] = 0, moves[0, 0]
    moves[0] = np.eye(states + 3)[copy]
    leaving = model.transitions[1] * (np.arange(states) != 1)
    moves[1, :states] -= leaving
    moves[1, silent] = leaving.sum()
    moves[silent, :states] = leaving / leaving.sum()
    case.from_truth = True
    return HMM(
        np.append(model.start, [0, 0]),
        sparse.csr_array(moves[:, :-1]),
        model.emissions,
        end=None if model.end is None else moves[:, -1],
        columns=model.columns,
        emits=[*range(states), 0, None],
    )


def draw_training(case, rng, states):
    """Locks, a prior, labels and weights."""
    training = case.training
    names = list(case.emissions.parameters())
    if case.flags is None or isinstance(case.truth.transition_family, Sticky):
        case.starts = 8  # a numerical M-step is slow
    locks = ["transitions", "emissions", str(rng.choice(names)), {"emissions": [0]}]
    if locks[2] == "rates" and "times" in case.options:  # which would be ambiguous
        locks[2] = "emissions"
    if rng.random() < 0.35 and not case.refusal:
        training["lock"] = locks[rng.integers(len(locks))]
        case.from_truth = True
    if rng.random() < 0.25:
        training["prior"] = 2
    if rng.random() < 0.2:
        training["labels"] = [
            [int(s) if rng.random() < 0.1 else None for s in own] for own in states
        ]
    if rng.random() < 0.2:
        training["weights"] = rng.choice([0.5, 1, 2], len(states)).tolist()


def draw_case(seed):
    """The families take turns, so that any run of a few dozen seeds has them all."""
    rng = np.random.default_rng(seed)
    name = list(FAMILIES)[seed % len(FAMILIES)]
    case = Case(name, int(rng.integers(2, 4)), observed=["y", "w"][: rng.integers(1, 3)], flags=[])
    is_adjusted = name == "regression" and seed % 4 == 0
    case.emissions = (switching_mean if is_adjusted else FAMILIES[name])(case, rng)
    if name in ("poisson", "negbinomial", "bernoulli", "gamma", "t") and seed // len(FAMILIES) % 2:
        case.emissions = with_regressors(case, rng)
    case.family = case.family or (Gaussian if name == "regression" else type(case.emissions))
    start, transitions, end = draw_chain(case, rng)
    if is_adjusted and isinstance(transitions, TransitionLogit):
        case.refusal = "mean-adjusted"
        transitions = transitions.matrix()
    if (
        seed % 7 == 3
        and not is_adjusted
        and isinstance(transitions, np.ndarray)
        and not case.options.keys() & WITHOUT_DURATIONS
    ):
        transitions = draw_durations(case, rng, transitions)
    is_plain = isinstance(transitions, np.ndarray) and end is None and not is_adjusted
    if seed % 5 == 2 and is_plain and not case.refusal:
        transitions = draw_rates(case, transitions)
    if seed % 4 == 1 and "band" in case.options:  # the same arcs, by their other name
        case.options["allowed"] = np.tril(np.triu(np.ones((case.states,) * 2, bool), -1), 1)
        del case.options["band"]
    is_odd = case.family is not Gaussian and not case.from_truth and rng.random() < 0.03
    if is_odd and name in ("mixture", "vonmises", "multinomial"):
        case.options["lags"] = 1
        case.refusal = f"no lags|{case.refusal or 'no lags'}"

    covariates = case.options.get("emissions_on", []) + ["z"] * isinstance(
        transitions, TransitionLogit
    )
    is_exposed = bool(case.options.keys() & {"exposure", "trials"})
    covariates[1:1] = ["n"] * is_exposed
    is_timed = "times" in case.options
    columns = case.observed + covariates + ["t"] * is_timed
    case.truth = HMM(start, transitions, case.emissions, end=end, columns=columns)
    has_matrix = isinstance(transitions, np.ndarray) and isinstance(start, np.ndarray)
    can_unfold = has_matrix and not (is_adjusted or case.refusal or "left_to_right" in case.options)
    if seed % 11 in (2, 6) and can_unfold:
        case.truth = as_graph(case, case.truth)
    lengths = rng.integers(50, 110, 10).tolist()
    times = [rng.exponential(1, length).cumsum() for length in lengths] if is_timed else None
    if covariates:
        given = [rng.normal(size=(length, len(covariates))) for length in lengths]
        for rows in given if is_exposed else ():
            rows[:, 1] = rng.integers(2, 6, len(rows))
        observations, states = case.truth.sample(covariates=given, times=times, seed=rng)
    else:
        observations, states = case.truth.sample(length=lengths, times=times, seed=rng)
    frames = [
        pd.DataFrame(np.reshape(own, (len(own), -1)), columns=columns) for own in observations
    ]
    case.frames = [frame.infer_objects() for frame in frames]
    with_gaps = rng.random() < 0.3
    for frame in case.frames:
        if "transitions_on" in case.options and "z" not in frame:
            frame["z"] = rng.normal(size=len(frame))
        if with_gaps:
            rows = rng.random((len(frame), 1)) < 0.08
            cells = (
                rng.random((len(frame), len(case.observed))) < 0.05 * case.emissions.handles_gaps
            )
            frame[case.observed] = frame[case.observed].mask(rows | cells)
    draw_training(case, rng, states)
    return case
