"""`fit` of a model with options, against the same fit from a number of states."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

from trellium import (
    HMM,
    Bernoulli,
    Categorical,
    Gaussian,
    Poisson,
    TransitionRates,
    TrelliumError,
    fit,
    read_sequences,
)
from trellium.cli.main import trellium

RATES = np.array([[0, 0.4, 0.1], [0.2, 0, 0.5], [0, 0, 0]])
GRADES = Categorical(np.eye(3), ["well", "ill", "dead"])
LEVELS = Gaussian([0, 4, 0], [1, 1, 1])
EXACT = TransitionRates(RATES, exact=[2])


def visits(emissions, **keywords):
    truth = HMM([1, 0, 0], EXACT, emissions, columns=["y", "t"], **keywords)
    rows = truth.sample(60, times=[0, 1, 1.5, 3, 4], seed=0).observations.to_frame()
    rows["sex"] = np.where(rows["sequence"] % 2, "f", "m")
    return [own.drop(columns="sequence") for _, own in rows.groupby("sequence")]


@pytest.fixture(scope="module")
def grades():
    return visits(GRADES)


@pytest.fixture(scope="module")
def trials():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=400), "room": rng.choice(["a", "b"], 400)})
    rows["hours"] = rng.uniform(1, 2, 400)
    rows["n"] = rng.poisson(rows["hours"] * np.exp(np.arange(400) // 7 % 2 * 2 + rows["x"] / 4))
    rows["hit"] = rng.integers(0, 2, 400)
    return [rows[first : first + 20] for first in range(0, 400, 20)]


def assert_same_fit(one, other):
    assert one.log_likelihood == pytest.approx(other.log_likelihood, abs=0.005)
    assert one.parameters == other.parameters


@pytest.mark.parametrize("chain", [TransitionRates(RATES), np.full((3, 3), 1 / 3)])
@pytest.mark.parametrize("on", [None, {"sex": [(0, 1)]}])
def test_a_model_by_hand_takes_times_and_exact_states(grades, chain, on):
    options = {"columns": ["y"], "times": "t", "exact": [2], "transitions_on": on}
    new = fit(grades, GRADES.symbols, seen=True, first_states=0, **options)
    assert_same_fit(fit(grades, HMM([1, 0, 0], chain, GRADES), **options), new)


def test_a_model_by_hand_finds_the_code_of_a_death():
    data = [own[["y", "t"]] for own in visits(LEVELS, markers={2: 999})]
    found = fit(data, HMM([1, 0, 0], TransitionRates(RATES), LEVELS), times="t", exact=[2])
    assert found.model.markers == {2: 999}
    assert_same_fit(found, fit(data, 3, times="t", exact={2: 999}, first_states=0))


def test_allowed_closes_and_opens_arcs(grades):
    options = {"columns": ["y"], "times": "t", "exact": [2], "lock": "transitions"}
    model = HMM([1, 0, 0], TransitionRates(np.triu(RATES)), GRADES)
    arcs = [(0, 1), (1, 0), (1, 2)]
    rates = fit(grades, model, allowed=arcs, **options).model.transition_family.rates
    assert_array_equal(np.argwhere(rates > 0), arcs)
    assert_allclose(rates[[0, 1], [1, 2]], [0.4, 0.5])


@pytest.mark.parametrize(
    ("family", "options"),
    [
        (Poisson, {"columns": ["n"], "emissions_on": ["room", "x"], "exposure": "hours"}),
        (Poisson, {"columns": ["n"], "transitions_on": ["room"], "start_on": ["x"], "lags": 1}),
        (Poisson, {"columns": ["n"], "times": "t", "transitions_on": {"x": [(0, 1)]}}),
        ({"n": Poisson, "hit": Bernoulli}, {"emissions_on": {"n": ["x"]}, "shared": ["x"]}),
    ],
)
def test_its_own_options_leave_a_model_as_it_is(trials, family, options):
    data = [own.assign(t=own["hours"].cumsum()) for own in trials]
    model = fit(data, 2, family, starts=1, **options).model
    again = fit(data, model, family, lock=["start", "transitions", "emissions"], **options)
    assert_allclose(again.model.score(data), model.score(data), rtol=1e-12)


def test_covariates_join_the_chain_of_a_model(trials):
    options = {"columns": ["n"], "exposure": "hours", "start_on": ["x"], "starts": 2}
    model = fit(trials, 2, Poisson, **options).model
    larger = fit(trials, model, transitions_on=["room"], starts=2)
    assert larger.model.columns == ("n", "hours", "room", "x")
    assert_same_fit(larger, fit(trials, 2, Poisson, transitions_on=["room"], **options))


@pytest.mark.parametrize(
    "options",
    [
        {"emissions_on": ["hours"]},
        {"emissions_on": ["x"], "shared": ["x"]},
        {"emissions_on": ["x"], "lags": 1},
        {"family": Gaussian},
        {"left_to_right": True},
        {"seen": True},
    ],
)
def test_other_emissions_are_refused(trials, options):
    model = fit(trials, 2, Poisson, columns=["n"], emissions_on=["x"], starts=1).model
    with pytest.raises(TrelliumError, match="structure already"):
        fit(trials, model, **options)


def test_a_chain_that_options_cannot_rebuild_is_named_as_the_cause():
    model = HMM([1, 0], [[0.8, 0.1], [0.1, 0.8]], Poisson([1, 5]), end=[0.1, 0.1])
    with pytest.raises(TrelliumError, match=r"first_states.* cannot change a model with an end"):
        fit([[0, 1, 6, 5]], model, first_states=[1])


def test_new_rates_keep_the_exact_states_unless_they_name_their_own():
    model = HMM([1, 0, 0], EXACT.replace(unit="day"), GRADES)
    family = model.replace(transitions=TransitionRates(2 * RATES)).transition_family
    assert (family.exact, family.unit) == ((2,), "day")
    assert not model.replace(transitions=TransitionRates(RATES, exact=[])).transition_family.exact
    assert not model.replace(transitions=TransitionRates(RATES.T)).transition_family.exact


def test_seen_states_keep_the_order_of_their_categories(grades):
    kind = pd.CategoricalDtype(GRADES.symbols)
    data = [own[["y", "t"]].astype({"y": kind}) for own in grades]
    model = fit(data, 3, times="t", seen=True, allowed=RATES > 0, exact=[2]).model
    assert model.states == ("well", "ill", "dead")


def test_deaths_that_are_only_blank_are_refused():
    data = [own[["y", "t"]] for own in visits(LEVELS, markers={2: None})]
    with pytest.raises(TrelliumError, match="blank rows only ever end"):
        fit(data, 3, times="t", exact=[2])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"y": ["well", "ill"], "t": [1, 1]}, "position 1: .*'well' to 'ill' in no time"),
        ({"y": ["ill", "dead", "ill"], "t": [1, 2, 3]}, "position 2: no arcs lead from 'dead'"),
    ],
)
def test_an_impossible_change_of_state_is_named(grades, rows, message):
    data = [*grades, pd.DataFrame(rows).assign(sex="f")]
    with pytest.raises(TrelliumError, match=f"sequence 60, {message}"):
        fit(data, 3, columns=["y"], times="t", seen=True, exact="dead")


def test_a_forecast_in_time_holds_the_last_covariates(grades):
    options = {"columns": ["y"], "times": "t", "seen": True, "exact": "dead"}
    model = fit(grades, GRADES.symbols, transitions_on={"sex": [(0, 1)]}, **options).model
    first = grades[0][:1].assign(sex="m")
    for given, sex in (None, "m"), ({"sex": "f"}, "f"):
        expected = model.transitions_over(2, {"sex": sex})[0]
        assert_allclose(model.forecast(first, covariates=given, times=[2]).states[0], expected)


def test_an_interval_may_be_a_duration_where_the_times_are_dates():
    model = HMM([1, 0, 0], EXACT.replace(unit="day"), GRADES)
    assert_allclose(model.transitions_over(pd.Timedelta(hours=36)), model.transitions_over(1.5))
    with pytest.raises(TrelliumError, match="must be a number"):
        model.transitions_over([1, 2])
    with pytest.raises(TrelliumError, match="no dates"):
        HMM([1, 0, 0], EXACT, GRADES).transitions_over(pd.Timedelta(hours=36))


def test_a_generator_replaces_the_rates_alone():
    model = HMM([1, 0, 0], EXACT, GRADES, columns=["y", "t"])
    family = model.replace(transitions=2 * EXACT.rates).transition_family
    assert_allclose(family.rates, 2 * EXACT.rates)
    assert family.exact == (2,)


def test_the_command_heads_every_column_of_a_sample(trials, tmp_path):
    data = [own.rename(columns={"n": "state"}) for own in [*trials, trials[0].assign(room="c")]]
    fit(data, 1, Poisson, columns=["state"], emissions_on=["room"]).save(tmp_path / "m.hmm")
    arguments = ["sample", "-m", str(tmp_path / "m.hmm"), "-o", str(tmp_path / "drawn.csv")]
    assert CliRunner().invoke(trellium, arguments).exit_code == 0
    drawn = pd.read_csv(tmp_path / "drawn.csv")
    assert list(drawn) == ["sequence", "true state", "state", "room=b", "room=c"]
    assert_allclose(drawn["room=c"], 1 / 21)


@pytest.mark.parametrize(("level", "message"), [("", "blank text"), ("a ", "'a' and 'a '")])
def test_levels_that_could_not_be_told_apart_are_refused(trials, level, message):
    data = [*trials, trials[0].assign(room=level)]
    with pytest.raises(TrelliumError, match=message):
        fit(data, 1, Poisson, columns=["n"], emissions_on=["room"])


@pytest.mark.parametrize("option", [{}, {"times": "date"}, {"time_column": "date"}])
def test_dates_may_be_named_among_the_columns(grades, tmp_path, option):
    rows = pd.concat([own.assign(patient=n) for n, own in enumerate(grades)], ignore_index=True)
    rows["t"] = np.ceil(rows["t"] * 100)
    rows["date"] = pd.Timestamp("2020-01-15") + pd.to_timedelta(rows["t"], "D")
    rows.to_csv(tmp_path / "visits.csv", index=False)
    options = {"seen": True, "exact": "dead"}
    data = read_sequences(rows, ["y", "t"], sequence_column="patient")
    in_days = fit(data, 3, times="t", **options)
    for source in rows, tmp_path / "visits.csv":
        data = read_sequences(source, ["y", "date"], sequence_column="patient", **option)
        assert_same_fit(fit(data, 3, times="date", **options), in_days)
