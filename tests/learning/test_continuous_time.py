"""Rates, exact entries and seen states, against SciPy's exponential, every path, and R's msm."""

import itertools
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from scipy.special import logsumexp, softmax
from scipy.stats import kstest, norm
from transplants import MISCLASSIFIED, SEEN, cav_fit

from trellium import (
    HMM,
    Bernoulli,
    Categorical,
    Gaussian,
    Poisson,
    Shards,
    StartLogit,
    TransitionLogit,
    TransitionRates,
    TrelliumError,
    baum_welch,
    fit,
    read_sequences,
    supervised,
)

ILLNESS = np.array([[-0.5, 0.4, 0.1], [0.2, -0.8, 0.6], [0, 0, 0]])
LEVELS = Gaussian([0, 3, 0], [1, 1, 1])


def generator(rates):
    rates = rates * ~np.eye(len(rates), dtype=bool)
    return rates - np.diag(rates.sum(axis=1))


def step(rates, gap, exact=()):
    chances = expm(generator(rates) * gap)
    weights = chances.copy()
    for state in exact:
        weights[:, state] = chances @ rates[:, state]
        weights[state, state] = 1
    return weights


def patients(model, count, seed, visits=8):
    rng = np.random.default_rng(seed)
    times = [rng.exponential(0.7, visits).cumsum() for _ in range(count)]
    covariates = None
    if model.width > 2:
        covariates = [np.full(visits, float(rng.integers(2))) for _ in times]
    drawn, states = model.sample(covariates=covariates, times=times, seed=rng)
    return [pd.DataFrame(own, columns=model.columns).infer_objects() for own in drawn], states


@pytest.fixture(scope="module")
def illness():
    rates = TransitionRates(ILLNESS, exact=[2])
    truth = HMM([1, 0, 0], rates, LEVELS, columns=["y", "t"], markers={2: 99})
    return truth, patients(truth, 300, 0)[0]


@pytest.mark.parametrize("gap", [0, 1e-12, 0.3, 7, 500, 1e15])
@pytest.mark.parametrize("seed", range(3))
def test_a_step_is_the_exponential(seed, gap):
    rng = np.random.default_rng(seed)
    rates = generator(rng.exponential(size=(4 + seed,) * 2))
    assert_allclose(TransitionRates(rates).over(gap), expm(rates * min(gap, 500)), 1e-10, 1e-25)


@pytest.mark.parametrize("gap", [1e-30, 0.01, 3, 400])
def test_repeated_eigenvalues_and_tiny_chances_keep_their_digits(gap):
    found = TransitionRates(np.eye(7, k=1)).over(gap)
    erlang = [np.exp(-gap) * gap**n / np.prod(range(1, n + 1)) for n in range(6)]
    assert_allclose(found[0, :6], erlang, 1e-11)
    assert not np.tril(found, -1).any()


def test_a_slow_state_beside_fast_ones():
    found = TransitionRates([[0, 1e9, 0], [1e9, 0, 2e-6], [0, 0, 0]]).over(1e6)
    assert found[0, 2] == pytest.approx(1 - np.exp(-1), 1e-9)


@pytest.mark.parametrize("exact", [(), (2,)])
@pytest.mark.parametrize("seed", range(3))
def test_against_every_path(seed, exact):
    rng = np.random.default_rng(seed)
    slopes = rng.normal(size=(3, 3, 1))
    start = StartLogit([0, 0.5, 0], [[0], [-1], [0]], covariates=[1], closed=[2])
    family = TransitionRates(ILLNESS, slopes, exact, typical=[0.3])
    model = HMM(start, family, Gaussian([0, 1, 2], [1, 1, 1]), columns=["y", "x", "t"])
    y, x = rng.normal(size=(2, 5))
    times = rng.permutation([0, 0.5, 1, 9, 0.1]).cumsum()
    frame = pd.DataFrame({"t": times, "x": x, "y": y})

    paths = np.array(list(itertools.product(range(3), repeat=5)))
    weights = np.append(softmax([0, 0.5 - x[0]]), 0)[paths[:, 0]]
    for t in range(1, 5):
        rates = generator(ILLNESS * np.exp(slopes[:, :, 0] * (x[t] - 0.3)))
        weights *= step(rates, times[t] - times[t - 1], exact)[paths[:, t - 1], paths[:, t]]
    weights = weights.clip(0) * norm.pdf(y - paths).prod(axis=1)

    assert_allclose(model.score([frame]), np.log(weights.sum()))
    assert_allclose(model.score_backward([frame]), np.log(weights.sum()))
    assert_array_equal(model.decode([frame])[0], paths[weights.argmax()])
    assert_allclose(model.best_paths([frame], 3)[0].scores, np.log(np.sort(weights)[:-4:-1]))
    shares = [np.bincount(own, weights) / weights.sum() for own in paths.T]
    assert_allclose(model.posteriors([frame])[0], shares, atol=1e-12)
    stream = model.filter()
    for row in frame.to_dict("records"):
        stream.update(row)
    assert stream.log_likelihood == pytest.approx(np.log(weights.sum()))

    ahead = model.forecast(frame, times=[times[-1] + 2], covariates=[1.3]).states[0]
    assert_allclose(ahead, shares[-1] @ step(ILLNESS * np.exp(slopes[:, :, 0]), 2))
    assert_allclose(
        model.transitions_over(2, {"x": 1.3}), step(ILLNESS * np.exp(slopes[:, :, 0]), 2)
    )
    assert_allclose(model.transitions, expm(ILLNESS), atol=1e-15)


def direct_likelihood(frames, rates, means, variances):
    total = 0.0
    for frame in frames:
        alpha = np.array([1.0, 0, 0])
        for gap, y in zip(np.diff(frame.t, prepend=frame.t[0]), frame.y, strict=True):
            emitted = [0, 0, 1] if y == 99 else [*norm.pdf(y, means, np.sqrt(variances)), 0]
            alpha = alpha @ step(rates, gap, [2] * (y == 99)) * emitted
        total += np.log(alpha.sum())
    return total


def test_the_search_finds_the_truth_with_errors_that_are_the_curvature(illness):
    frames = illness[1][:60]
    result = fit(frames, 3, Gaussian, times="t", exact=[2], first_states=0)
    rates = result.model.transition_family.rates
    emissions = result.model.emissions
    assert result.parameters == 8
    assert dict(result.model.markers) == {2: 99}
    found = direct_likelihood(frames, rates, emissions.means[:2, 0], emissions.covariances[:2, 0])
    assert result.log_likelihood == pytest.approx(found)
    assert found > illness[0].score(frames).sum()

    locked = fit(frames, result.model, lock="emissions")
    arcs = np.argwhere(rates > 0)

    def height(move):
        moved = rates.copy()
        moved[tuple(arcs.T)] += move
        return (
            result.model.replace(transitions=TransitionRates(generator(moved), exact=[2]))
            .score(frames)
            .sum()
        )

    axes = np.eye(len(arcs)) * 1e-3
    bends = [
        [height(a - b) + height(b - a) - height(a + b) - height(-a - b) for a in axes] for b in axes
    ]
    errors = np.sqrt(np.linalg.inv(np.array(bends) / 4e-6).diagonal())
    assert_allclose(locked.standard_errors()["rates"][tuple(arcs.T)], errors, 0.01)


def test_every_way_of_showing_a_death_gives_one_fit(illness):
    frames = illness[1][:80]
    options = {"times": "t", "first_states": 0, "starts": 4}
    expected = fit(frames, 3, exact={2: 99}, **options)
    labels = [[2 if y == 99 else None for y in frame.y] for frame in frames]
    blanked = [frame.replace({"y": {99: np.nan}}) for frame in frames]
    for data, own in (frames, None), (frames, labels), (blanked, labels):
        result = fit(data, 3, exact=[2], labels=own, **options)
        assert result.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-3)
        assert result.parameters == expected.parameters


def test_every_way_of_telling_the_time_gives_one_fit(illness, tmp_path, cli):
    frames = [frame.assign(t=(frame.t * 100).round()) for frame in illness[1][:80]]
    assert any((frame.t.diff() == 0).any() for frame in frames)
    options = {"exact": {2: 99}, "first_states": 0, "starts": 4}
    expected = fit(frames, 3, times="t", **options)
    dated = [
        own.assign(t=pd.Timestamp("2020-01-01") + pd.to_timedelta(own.t, "D")) for own in frames
    ]
    table = pd.concat([frame.assign(id=number) for number, frame in enumerate(dated)])
    table.to_csv(tmp_path / "visits.csv", index=False)
    doors = [
        dated,
        [frame.set_index("t") for frame in dated],
        [frame.set_index("t").y for frame in dated],
        [pl.from_pandas(frame) for frame in dated],
        [frame.to_numpy() for frame in frames],
        [frame.assign(t=pd.to_timedelta(frame.t, "D")) for frame in frames],
        read_sequences(table, sequence_column="id", times="t"),
        read_sequences(table, "y", sequence_column="id", time_column=False),
        read_sequences(tmp_path / "visits.csv", sequence_column="id", times="T"),
        Shards([dated[:30], dated[30:]]),
    ]
    for data in doors:
        result = fit(data, 3, times="t", **options)
        assert result.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-3)
    assert "Rates, a day" in result.summary()

    reading = "visits.csv", "--sequence-column", "id"
    flags = "--times", "t", "--exact", "dead=99", "--first-states", "well", "-o", "visits.hmm"
    cli("fit", *reading, "--state-names", "well,ill,dead", *flags)
    model = HMM.load(tmp_path / "visits.hmm")
    assert model.score(dated).sum() == pytest.approx(expected.log_likelihood, abs=1e-3)
    assert cli("decode", *reading, "-m", "visits.hmm").stdout.count("dead") == (table.y == 99).sum()
    lines = cli("forecast", *reading, "-m", "visits.hmm", "--after", "30").stdout.splitlines()
    ahead = model.forecast(dated[0], times=[dated[0].t.iloc[-1] + pd.Timedelta(30, "D")])
    assert_allclose(np.float64(lines[1].split(",")[2:5]), ahead.states[0], atol=1e-9)
    assert cli("sample", "-m", "visits.hmm", "--times", "0,1e-9", "-n", 3).stdout.count("\n") == 7


def test_rows_in_any_order_come_back_in_their_own(illness):
    truth, frames = illness
    frames = [frame for frame in frames[:20] if len(frame) > 3]
    expected = truth.posteriors(frames)
    shuffled = [frame.sample(frac=1, random_state=0) for frame in frames]
    for frame, found, own in zip(shuffled, truth.posteriors(shuffled), expected, strict=True):
        assert_allclose(found, own[frame.index], atol=1e-12)


def test_the_unit_of_time_changes_only_the_rates(illness):
    options = {"times": "t", "exact": {2: 99}, "first_states": 0, "starts": 4}
    years = fit(illness[1][:80], 3, **options)
    seconds = fit([frame.assign(t=frame.t * 3e9) for frame in illness[1][:80]], 3, **options)
    assert_allclose(seconds.model.expected_stay() / 3e9, years.model.expected_stay(), 1e-3)
    assert_allclose(
        seconds.standard_errors()["rates"] * 3e9, years.standard_errors()["rates"], 1e-2
    )
    assert "for ever" not in seconds.summary().split("\n")[4]


def test_a_sample_stops_at_the_moment_of_an_entry():
    rates = TransitionRates([[0, 0.5], [0, 0]], exact=[1])
    model = HMM([1, 0], rates, Categorical(np.eye(2), ["alive", "dead"]), columns=["s", "t"])
    drawn, states = model.sample(3000, times=[0, 1, 5, 1000], seed=0)
    assert all(list(own).count(1) == 1 == own[-1] for own in states)
    assert kstest([own[-1, 1] for own in drawn], "expon", (0, 2)).pvalue > 0.01


def test_misclassified_states_with_a_covariate_on_one_arc(tmp_path):
    slopes = np.zeros((3, 3, 1))
    slopes[0, 1] = 0.8
    reports = Categorical([[0.9, 0.1, 0], [0.2, 0.8, 0], [0, 0, 1]], list("abc"))
    rates = TransitionRates(np.triu(ILLNESS, 1), slopes, [2])
    truth = HMM([0.7, 0.3, 0], rates, reports, "abc", columns=["s", "x", "t"], first_seen=True)
    frames, _ = patients(truth, 700, 1)
    for frame in frames:
        frame["x"] = np.where(frame.x, "smoker", "never")
    result = fit(
        frames,
        3,
        times="t",
        allowed=np.triu(np.ones((3, 3), bool)),
        exact="c",
        misclassified=[("a", "b"), ("b", "a")],
        seen="first",
        transitions_on={"x": [("a", "b")]},
    )
    errors = result.standard_errors()
    model = result.model
    assert result.parameters == 1 + 3 + 1 + 2
    assert np.count_nonzero(model.transition_family.slopes) == 1
    assert abs(model.transition_family.slopes[0, 1, 0] - 0.8) < 3 * errors["slopes"][0, 1, 0] < 0.5
    assert (abs(model.emissions.table - reports.table)[:2, :2] < 3 * errors["table"][:2, :2]).all()
    assert "x=smoker" in result.summary()

    result.save(tmp_path / "m.hmm")
    for copy in HMM.load(tmp_path / "m.hmm"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.score(frames), model.score(frames))
    drawn = model.sample(covariates=[frames[0][["x", "t"]]], seed=0).observations
    assert drawn[0][0, 1] == frames[0].x[0]
    with pytest.raises(TrelliumError, match="in column 'x', unknown level 'vaper'"):
        model.score([frames[0].assign(x="vaper")])


@pytest.mark.parametrize("names", [["well", "ill", "dead"], [0, 1, 2]])
@pytest.mark.parametrize("mistakes", [[(0, 1), (1, 0)], [(0, 1)], [(1, 0)]])
def test_misclassified_states_keep_their_names_from_any_seed(names, mistakes):
    reports = Categorical([[0.9, 0.1, 0], [0.1, 0.9, 0], [0, 0, 1]])
    truth = HMM([0.7, 0.3, 0], TransitionRates(ILLNESS, exact=[2]), reports, columns=["y", "t"])
    frames = [own.assign(y=np.take(names, own.y.astype(int))) for own in patients(truth, 80, 0)[0]]
    pairs = [(names[true], names[seen]) for true, seen in mistakes]
    options = {"times": "t", "exact": names[2], "misclassified": pairs}
    fits = [fit(frames, names, seed=seed, **options) for seed in range(4)]
    assert all((own.model.emissions.table.diagonal() > 0.7).all() for own in fits)
    assert np.ptp([own.log_likelihood for own in fits]) < 0.05


def test_zeros_in_the_emissions_are_not_moved_to_suit_the_arcs():
    reports = Categorical([[0.9, 0.1, 0], [0, 1, 0], [0, 0, 1]])
    model = HMM([0.7, 0.3, 0], TransitionRates(ILLNESS, exact=[2]), reports, columns=["y", "t"])
    frames = patients(model, 80, 1)[0]
    for seed in range(6):
        assert fit(frames, model, seed=seed, starts=8).log_likelihood > model.score(frames).sum()


def test_the_code_of_a_death_is_no_typical_value(illness):
    frames = illness[1][:80]
    values = pd.concat(frames).y
    result = fit(frames, 3, times="t", exact={2: 99}, lags=1, starts=2)
    assert result.model.emissions.typical[0][0] == pytest.approx(values[values != 99].mean(), 0.5)


def test_the_bootstrap_follows_up_those_who_died():
    """With one rate, and deaths seen at their times, its error is the rate over the root count."""
    deaths = np.random.default_rng(0).exponential(3, 150)
    frames = []
    for death in deaths:
        times = np.append(np.arange(min(death, 10)), min(death, 10))
        states = ["alive"] * (len(times) - 1) + ["dead" if death < 10 else "alive"]
        frames.append(pd.DataFrame({"state": states, "t": times}))
    result = fit(frames, 2, times="t", seen=True, exact="dead")
    rate = (deaths < 10).sum() / deaths.clip(0, 10).sum()
    drawn = result.draws(200, "bootstrap", seed=0).to_frame()["rates alive to dead"]
    assert drawn.std() == pytest.approx(rate / np.sqrt((deaths < 10).sum()), 0.15)


def gaps_between(*times):
    """In days, as a model sees them: from its chance of still being in its first state."""
    model = HMM(
        [1, 0], TransitionRates([[0, 0.01], [0, 0]]), Gaussian([0, 0], [1, 1]), columns=["y", "t"]
    )
    frames = [pd.DataFrame({"y": 0.5, "t": own}) for own in times]
    return -100 * np.diff(np.log(model.filtered(frames)[0][:, 0]))


def test_times_without_a_year_or_a_day_carry_on():
    assert_allclose(gaps_between(["20 Dec", "28 Dec", "3 Jan"], ["21 Dec", "2 Jan"]), [8, 6])
    assert_allclose(gaps_between(["22:00", "23:00", "02:00"], ["23:00", "01:00"]), [1 / 24, 1 / 8])
    with pytest.raises(TrelliumError, match="may be of a later day"):
        gaps_between(["22:00", "03:00", "21:00", "01:00", "20:00"], ["23:00", "01:00"])


def test_a_gap_is_not_guessed_from_a_day_that_may_be_a_month():
    either = ["01/02/2024", "01/05/2024", "01/11/2024"]
    with pytest.raises(TrelliumError, match="which number is the day"):
        gaps_between(either)
    assert_allclose(gaps_between(either, ["13/01/2024"]), [90, 184])
    assert_allclose(gaps_between(["11/01/2023", "12/01/2023", "01/01/2024"]), [30, 31])
    model = HMM([1, 0], TransitionRates([[0, 1], [0, 0]]), Gaussian([0, 0], [1, 1]))
    with pytest.raises(TrelliumError, match="which number is the day"):
        model.sample(1, times=either)


def test_known_states_give_jumps_over_time():
    """With an exact entry and one living state, that is deaths over the time at risk."""
    frames = [pd.DataFrame({"y": [0.1 * t, t], "t": [0, t]}) for t in (1.0, 2.0, 4.0, 8.0)]
    labels = [[0, 1], [0, 1], [0, 0], [0, 1]]
    model = supervised(frames, labels, Gaussian, times="t", exact=[1])
    assert model.transition_family.rates[0, 1] == pytest.approx(3 / 15, 1e-4)


@pytest.mark.parametrize(
    "mask", [[[1, 1, 0], [0, 1, 1], [1, 0, 1]], [[0, 1, 1], [0, 1, 1], [1, 0, 1]]]
)
@pytest.mark.parametrize("options", [{}, {"transitions_on": "x"}, {"times": "x"}])
def test_only_the_allowed_arcs_exist(mask, options):
    mask = np.array(mask, bool)
    weights = mask * (1 + 4 * np.eye(3))
    truth = HMM([1, 0, 0], weights / weights.sum(1, keepdims=True), Gaussian([4, 0, 8], [1, 1, 1]))
    y = truth.sample(1, 400, seed=0).observations[0][:, 0]
    frame = pd.DataFrame({"y": y, "x": np.arange(400) / 100})
    result = fit(frame, 3, columns="y", allowed=mask, **options)
    family = result.model.transition_family
    if "times" in options:
        assert not family.rates[~mask & ~np.eye(3, dtype=bool)].any()
    else:
        assert_array_equal(family.table() > 0, mask)
        assert result.log_likelihood > truth.score([y])[0]
        assert result.parameters == 2 + 6 + 3 * (1 + len(options))


def test_covariates_on_the_start_are_a_logistic_regression():
    """The states are as good as seen, so each group's odds are those of its own first rows."""
    groups = ["a"] * 30 + ["b"] * 20
    firsts = [0] * 10 + [1] * 20 + [0] * 15 + [1] * 5
    noise = np.random.default_rng(0).normal(0, 0.01, (50, 3))
    frames = [
        pd.DataFrame({"y": s + e, "g": g}) for s, e, g in zip(firsts, noise, groups, strict=True)
    ]
    result = fit(frames, 2, start_on="g")
    assert_allclose(result.model.start_family.logits, [[0, np.log(2)]], atol=1e-3)
    assert_allclose(result.model.start_family.slopes[0, 1], np.log(1 / 3 / 2), atol=1e-3)
    odds_error = np.sqrt(1 / 10 + 1 / 20 + 1 / 15 + 1 / 5)
    assert result.standard_errors()["slopes"][0, 1, 0] == pytest.approx(odds_error, 0.01)
    states = result.model.sample(covariates=[["b"]] * 2000 + [["a", "a"]], seed=0).states
    assert states.values[:2000].mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("kind", ["rates", "logit"])
def test_memory_does_not_grow_with_the_matrices_of_all_steps(kind):
    rng = np.random.default_rng(0)
    states = 12
    length = 150_000
    leaving = 1 - np.eye(states)
    family = TransitionRates(0.01 * leaving)
    if kind == "logit":
        family = TransitionLogit(-4 * leaving, 1e-6 * leaving[:, :, None])
    model = HMM(np.full(states, 1 / states), family, Gaussian(np.arange(states), np.ones(states)))
    series = np.column_stack([rng.uniform(0, states, length), rng.random(length).cumsum()])
    short = baum_welch(model, [series[:9000]], max_iterations=1, tolerance=None)
    assert short.history[0] == pytest.approx(logsumexp(model.forward([series[:9000]])[0][-1]))
    tracemalloc.start()
    baum_welch(model, [series], max_iterations=1, tolerance=None)
    model.decode([series])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < length * states**2 * 8 / 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exact": [1]}, "only with times"),
        ({"times": "when"}, "no column of times called 'when'"),
        ({"times": "t", "exact": [5]}, "exact: unknown state 5"),
        ({"times": "t", "exact": [1], "allowed": [(1, 0)]}, "cannot be left"),
        ({"times": "t", "allowed": [[1, 2], [0, 1]]}, "2 x 2 booleans"),
        ({"times": "t", "end": True}, "cannot have an end"),
        ({"times": "t", "transitions_on": "t"}, "copy it to another column"),
        ({"times": "t", "seen": True}, "names 4 states"),
        ({"times": "x"}, "time goes back"),
        ({"times": "same"}, "no time passes"),
        ({"times": "t", "allowed": [(0, 1)], "transitions_on": {"x": [(1, 0)]}}, "no arc"),
    ],
)
def test_refusals(options, message):
    frame = pd.DataFrame({"y": [1.0, 2, 3, 4], "t": range(4), "x": [0, 1, 0, 1], "same": 7})
    with pytest.raises(TrelliumError, match=message):
        fit(frame, 2, None if "seen" in options else Gaussian, columns="y", **options)


@pytest.mark.parametrize(
    ("options", "deviance", "count", "name", "cell", "value", "error"),
    [
        (SEEN, 3986.087077, 7, "rates", (0, 1), np.exp(-2.070899), 0.071059 * np.exp(-2.070899)),
        (SEEN | {"exact": 4}, 3968.797881, 7, "stays", 2, 2.28790, 0.27435),
        (
            SEEN | {"exact": 4, "transitions_on": {"sex": [(1, 2), (1, 4)]}},
            *(3960.136557, 9, "slopes", (0, 1, 0), np.log(0.5184), np.log(0.8385 / 0.3204) / 3.92),
        ),
        (MISCLASSIFIED, 3933.737901, 9, "table", (0, 1), 0.026906, 0.007235),
        (
            MISCLASSIFIED | {"transitions_on": {"dage": [(1, 2)]}},
            *(3914.896959, 10, "slopes", (0, 1, 0), 0.0271689, 0.0061132),
        ),
    ],
)
def test_heart_transplants_as_in_msm(data, options, deviance, count, name, cell, value, error):
    result = cav_fit(data, **options)
    model = result.model
    found = model.transition_family.parameters() | model.emissions.parameters()
    found["stays"] = model.expected_stay()
    assert result.log_likelihood == pytest.approx(-deviance / 2, abs=0.001)
    assert result.parameters == count
    assert found[name][cell] == pytest.approx(value, abs=error / 100)
    assert result.standard_errors()[name][cell] == pytest.approx(error, 0.02)


def test_misclassification_at_given_values_and_after_five_years(data):
    model = cav_fit(data, **MISCLASSIFIED).model
    assert_allclose(model.transitions_over(5)[0], [0.519476, 0.159907, 0.087555, 0.233063], 1e-3)
    rates = [[0, 0.148, 0, 0.0171], [0, 0, 0.202, 0.081], [0, 0, 0, 0.126], [0, 0, 0, 0]]
    table = [[0.9, 0.1, 0, 0], [0.1, 0.8, 0.1, 0], [0, 0.1, 0.9, 0], [0, 0, 0, 1]]
    given = model.replace(
        transitions=TransitionRates(rates, exact=[3]),
        emissions=model.emissions.replace(table=table),
    )
    visits = [own for _, own in pd.read_csv(data / "series" / "cav.csv").groupby("PTNUM")]
    assert -2 * given.score(visits).sum() == pytest.approx(4165.847118, abs=1e-5)


def test_lung_transplants_as_in_msm(data):
    visits = [own for _, own in pd.read_csv(data / "series" / "fev.csv").groupby("ptnum")]
    options = {"columns": "fev", "times": "days", "exact": [2], "left_to_right": True}
    result = fit(visits, 3, Gaussian, **options)
    assert (result.log_likelihood, result.parameters) == pytest.approx(
        (-51815.81254 / 2, 7), abs=1e-3
    )
    assert_allclose(result.model.emissions.means[:2, 0], [97.35699, 49.42256], 1e-4)
    assert_allclose(result.standard_errors()["means"][:2, 0], [0.35636, 0.57434], 0.02)
    rate = result.model.transition_family.rates[0, 1]
    assert result.standard_errors()["rates"][0, 1] / rate == pytest.approx(0.098290, 0.02)

    result = fit(visits, 3, Gaussian, emissions_on="acute", shared="acute", **options)
    assert (result.log_likelihood, result.parameters) == pytest.approx(
        (-51597.89087 / 2, 8), abs=1e-3
    )
    assert result.model.emissions.coefficients[0, 0, 0] == pytest.approx(-8.791636, abs=0.005)
    assert result.standard_errors()["coefficients"][0, 0, 0] == pytest.approx(0.591667, 0.02)


def test_a_trial_with_covariates_on_the_start_as_in_depmix(data):
    visits = [own for _, own in pd.read_csv(data / "series" / "respiratory.csv").groupby("subject")]
    plain = fit(visits, 2, Bernoulli, columns="outcome")
    assert plain.log_likelihood == pytest.approx(-241.277005, abs=0.01)
    result = fit(visits, 2, Bernoulli, columns="outcome", start_on=["active", "baseline"])
    assert (result.log_likelihood, result.parameters) == pytest.approx((-220.679155, 7), abs=0.01)
    assert_allclose(result.model.start_family.slopes[0, 1], [1.397821, 4.050458], 1e-3)
    assert_allclose(result.standard_errors()["slopes"][0, 1], [0.595057, 1.258585], 0.02)
    assert result.standard_errors()["logits"][0, 1] == pytest.approx(0.476447, 0.02)


def test_reaction_times_as_in_depmix(data):
    series = [own for _, own in pd.read_csv(data / "series" / "speed.csv").groupby("series")]
    families = {"rt": Gaussian, "correct": Bernoulli}
    result = fit(series, 2, families)
    assert (result.log_likelihood, result.parameters) == pytest.approx((-296.107777, 9), abs=0.01)
    earlier = [own.assign(Pacc=own.Pacc.shift()) for own in series]
    result = fit(earlier, 2, families, transitions_on="Pacc")
    assert (result.log_likelihood, result.parameters) == pytest.approx((-248.972202, 11), abs=0.01)


def test_rates_of_counts_and_of_jumps_are_told_apart():
    truth = HMM([0.5, 0.5], TransitionRates([[0, 0.1], [0.2, 0]]), Poisson([1, 9]))
    counts = truth.sample(1, 500, seed=0).observations
    with pytest.raises(TrelliumError, match=r"not one of .*transitions\.rates.*emissions\.rates"):
        fit(counts, truth, lock="rates")
    errors = fit(counts, truth, lock="transitions.rates").standard_errors()
    assert np.isnan(errors["transitions.rates"]).all() and (errors["emissions.rates"] > 0).all()


def saved_visits():
    slopes = np.arange(9).reshape(3, 3, 1) / 10 * (ILLNESS > 0)[:, :, None]
    rates = TransitionRates(ILLNESS, slopes, [2], [1], [0.4], [(0, 2, 0)], 0.5, "day")
    start = StartLogit([0, -1, 0], [[0], [0.5], [0]], [1], [0.4], [2])
    reading = {"columns": ["y", "x", "t"], "levels": {"x": ["no", "yes"]}, "markers": {2: 99}}
    return HMM(start, rates, LEVELS, ["well", "ill", "dead"], **reading)


def test_a_model_saved_in_format_3_still_opens():
    loaded = HMM.load(Path(__file__).parents[1] / "saved" / "format3-visits.hmm")
    frame = pd.DataFrame({"y": [0, 2.5, 99], "x": "yes", "t": [0, 1, 2.5]})
    assert_allclose(loaded.score([frame]), saved_visits().score([frame]))
    assert loaded.summary() == saved_visits().summary()
