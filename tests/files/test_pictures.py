"""The series by state and the states' densities, checked on what the figures hold."""

import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from matplotlib.legend import Legend
from scipy import stats

import trellium
from trellium import (
    HMM,
    Categorical,
    Combined,
    Emissions,
    Gamma,
    Gaussian,
    Poisson,
    TrelliumError,
    VonMises,
)
from trellium.data.table import as_table
from trellium.display import progress_bar
from trellium.reports.density_plot import plot_densities
from trellium.reports.model_plot import plot_model
from trellium.reports.overview import MOST_BINS, Overview
from trellium.reports.series_plot import plot_states

STEPS = [[0.95, 0.05], [0.1, 0.9]]
REGIMES = Gaussian([[0.0], [0.0]], [[1.0], [16.0]])


def model_of(emissions, **options):
    return HMM([0.5, 0.5], STEPS, emissions, **options)


def test_each_point_has_its_state_s_colour_at_its_date():
    model, days = model_of(REGIMES), pd.date_range("2024-01-01", periods=60, tz="UTC", name="day")
    series = pd.Series(model.sample(1, 60, seed=1).observations.values[:, 0], days)
    figure = plot_states(model, series, colours=["blue", "red"])
    dots = figure.axes[0].collections[0]
    np.testing.assert_allclose(dots.get_offsets(), np.c_[dates.date2num(days), series])
    assert dots.get_facecolors()[:, 0].tolist() == model.decode(series).values.tolist()
    assert figure.axes[-1].get_xlabel() == "day"
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_bins_lose_nothing_however_the_data_arrives():
    model = model_of(Categorical([[0.4, 0.1, 0.1, 0.4], [0.1, 0.4, 0.4, 0.1]], "ACGT"))
    sequences = list(model.sample(3, [9_000, 11, 40_000], seed=0).observations)
    overview = Overview(model)
    for sequence in sequences:
        overview.add(as_table([sequence]), model.decode([sequence]))
    bins, letters = overview.bins, np.concatenate(sequences)
    assert MOST_BINS / 2 < len(bins.starts) <= MOST_BINS
    strong = np.isin(letters, ["G", "C"])
    np.testing.assert_array_equal(bins.sums[:, 1], np.add.reduceat(strong, bins.starts))
    states = np.add.reduceat(model.decode(sequences).values, bins.starts)
    np.testing.assert_array_equal(bins.visits[:, 1], states)
    posteriors = np.add.reduceat(model.posteriors(sequences).values, bins.starts)
    np.testing.assert_allclose(bins.posteriors, posteriors, atol=0.05)


@pytest.mark.parametrize("batch", [[[1.0]], [[None, None]], [[], [1, None, 2], []]])
def test_tiny_and_missing_series_are_drawn(batch):
    assert plot_states(model_of(REGIMES), batch).axes
    assert plot_densities(model_of(REGIMES), batch).axes


def test_without_data_each_state_s_whole_density_shows():
    for line, deviation in zip(plot_model(model_of(REGIMES)).axes[1].lines, [1, 4], strict=True):
        x, y = line.get_data()
        np.testing.assert_allclose(y, stats.norm.pdf(x, 0, deviation), atol=1e-3)
        assert 11 < -x[0] < 14


def test_with_data_the_states_are_scaled_by_their_shares():
    model = model_of(Poisson([[2.0], [9.0]]))
    counts = model.sample(1, 300, seed=0).observations
    seen, *states = plot_densities(model, counts).axes[0].containers
    assert seen.datavalues[2] == np.mean(counts.values == 2)
    shares = model.posteriors(counts).values.mean(axis=0)
    for bars, share, rate in zip(states, shares, [2, 9], strict=True):
        expected = share * stats.poisson.pmf(range(len(bars)), rate)
        np.testing.assert_allclose(bars.datavalues, expected, atol=1e-4)


def test_each_column_has_its_own_family():
    gaits = Categorical([[0.9, 0.1], [0.2, 0.8]], ["walk", "run"])
    families = {"step": Gamma([1, 4], [1, 2]), "angle": VonMises([3, 0], [1, 2]), "gait": gaits}
    model = model_of(Combined(families), columns=families)
    _, angle, gait = plot_densities(model).axes
    x, y = angle.lines[0].get_data()
    np.testing.assert_allclose(y, stats.vonmises.pdf(x, 1, 3), atol=1e-3)
    np.testing.assert_allclose(gait.containers[1].datavalues, [0.2, 0.8])
    panel = plot_states(model, [[[1, 0.5, "run"], [2, None, "walk"]]], columns=["gait"]).axes[0]
    assert [label.get_text() for label in panel.get_yticklabels()] == ["walk", "run"]


class Laplace(Emissions):
    statistics = updated = None

    def __init__(self, centres):
        self.centres = np.asarray(centres, float)

    def log_density(self, values):
        return stats.laplace.logpdf(values, self.centres[:, 0])

    def draw(self, states, rng):
        return rng.laplace(self.centres[states])


def test_a_family_without_a_cdf_is_drawn_from_draws():
    x, y = plot_densities(model_of(Laplace([[0], [3]]))).axes[0].lines[1].get_data()
    np.testing.assert_allclose(y, stats.laplace.pdf(x, 3), atol=0.04)


def test_the_commands_draw_and_text_stays_text(command, tmp_path):
    formula = r"$\frac{$"  # which Matplotlib could not parse
    model_of(REGIMES, states=[formula, "_b"], columns=[formula]).save(tmp_path / "m.hmm")
    rows = "".join(f"{day:02}/01/2024,{formula}{day // 5},{day % 7}\n" for day in range(1, 20))
    (tmp_path / "a.csv").write_text(f"Date,id,{formula}\n{rows}")
    reading = "--sequence-column", "id"
    table = command("decode", "a.csv", "-m", "m.hmm", *reading, "--plot", "s.svg")
    assert table == command("decode", "a.csv", "-m", "m.hmm", *reading)
    assert "19/01/2024" in (tmp_path / "s.svg").read_text()
    command("show", "m.hmm", "--data", "a.csv", *reading, "--plot", "d.svg")
    for name in "s.svg", "d.svg":
        assert all(f"<!-- {text} -->" in (tmp_path / name).read_text() for text in (formula, " _b"))
    assert "--data goes with --plot" in command("show", "m.hmm", "--data", "a.csv", fails=True)
    with pytest.raises(TrelliumError, match="one colour for each"):
        plot_states(model_of(REGIMES), [[1]], colours=["red"])


def test_progress_shows_in_a_notebook(monkeypatch, capsys):
    stream = type("OutStream", (), {"__module__": "ipykernel.iostream", "isatty": lambda _: False})
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr("trellium.display._DELAY", 0)
    with progress_bar("Training", 2, "steps") as advance:
        advance(1, "")
    assert "Training" in capsys.readouterr().out


def test_a_state_whose_name_begins_with_an_underscore_is_in_every_legend():
    model = HMM([0.5, 0.5], STEPS, REGIMES, states=["_calm", "wild"])
    coins = model.replace(emissions=Categorical([[0.5, 0.5], [0.1, 0.9]], "HT"))
    for figure in plot_states(model, [[0.1, 3.0, 2.0]]), plot_densities(model), plot_model(coins):
        (legend,) = figure.findobj(Legend)
        # Matplotlib 3.9 would drop the name without its space.
        assert [text.get_text() for text in legend.get_texts()] == [" _calm", "wild"]


@pytest.mark.parametrize("name", ["plot_densities", "plot_responses"])
def test_visits_are_drawn_in_the_order_of_the_models_own_time(name):
    rng = np.random.default_rng(0)
    visits = pd.DataFrame(rng.normal(size=(60, 2)), columns=["y", "x"])
    visits["yr"] = rng.random(60).cumsum()
    model = trellium.initial_model([visits], 2, "gaussian", times="yr", emissions_on=["x"])
    plot = getattr(trellium, name)
    shuffled = visits.sample(frac=1, random_state=0)
    assert plot(model, [shuffled] * 2)._repr_png_() == plot(model, [visits] * 2)._repr_png_()


@pytest.mark.parametrize(
    "name", ["plot_states", "plot_densities", "plot_model", "plot_stays", "aic"]
)
def test_a_fit_in_place_of_its_model_is_named(name):
    batch = [[0.1, 0.2, 0.4, 5.0, 5.3, 5.1]]
    with pytest.raises(trellium.TrelliumError, match=r"a fit's \.model, not a Fit"):
        getattr(trellium, name)(trellium.fit(batch, 1), batch)
