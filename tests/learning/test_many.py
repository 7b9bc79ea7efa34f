"""`fit_each`, in this process, in others, on a cluster and by command."""

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from oracles import assert_same_model
from own_families import Normal

from trellium import (
    HMM,
    Categorical,
    Fit,
    Gaussian,
    Poisson,
    SequenceError,
    TrainingWarning,
    TrelliumError,
    fit,
    fit_each,
    read_sequences,
)
from trellium.learning import many
from trellium.threads import thread_limit

TRUTH = HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], Gaussian([0, 4], [1, 1]))
BATCHES = [[series] for series in TRUTH.sample(8, 80, seed=0).observations]


def assert_as_by_fit(fits, batches, *arguments, **options):
    for ours, batch in zip(fits, batches, strict=True):
        assert_same_model(ours.model, fit(batch, *arguments, **options).model, 1e-9)


def test_each_is_what_fit_finds():
    fits = fit_each(iter(BATCHES), iter("ab"), tied=True, seed=3)
    assert_as_by_fit(fits, BATCHES, ["a", "b"], tied=True, seed=3)


def test_processes_give_the_same_and_leave_a_family_loadable(monkeypatch, tmp_path):
    class Local(Normal):
        def expectations(self):
            return self.means

    monkeypatch.setattr(many, "_TRIAL_SECONDS", 0)
    monkeypatch.setattr(many, "_WORTH_PROCESSES", 0)
    started = []
    in_processes = many._in_processes
    monkeypatch.setattr(many, "_in_processes", lambda *a: started.append(1) or in_processes(*a))
    with thread_limit(2):
        fits = fit_each(BATCHES, 2, Local, starts=3)
    assert started
    assert_as_by_fit(fits, BATCHES, 2, Local, starts=3)
    assert np.isfinite(fits[-1].standard_errors()["means"]).all()
    fits[-1].save(tmp_path / "m.hmm")
    assert type(HMM.load(tmp_path / "m.hmm").emissions) is Local


def test_a_cluster_gives_the_same():
    with Client(
        processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None
    ) as client:
        fits = fit_each(BATCHES, 2, client=client)
    assert_as_by_fit(fits, BATCHES, 2)


def test_one_bad_data_set_loses_no_other():
    batches = [[[1, 2, 9, 8]], [[1, -2, 3]], [[]], [[0, 1, 7, 9]]]
    with pytest.warns(TrainingWarning, match="2 of 4 data sets have an error.*number 1"):
        fits = fit_each(batches, 2, Poisson)
    assert [type(each) for each in fits] == [Fit, SequenceError, TrelliumError, Fit]
    assert fits[1].position == 1
    with pytest.raises(TrelliumError, match="no option 'ful'"):
        fit_each(BATCHES, 2, Gaussian, ful=True)
    assert fit_each([], 2) == []


def test_notes_give_one_warning():
    with pytest.warns(TrainingWarning, match="8 of 8 data sets have notes") as caught:
        fit_each(BATCHES, 2, max_iterations=1)
    assert len(caught) == 1


@pytest.fixture
def table():
    frames = [pd.DataFrame({"id": f"s{n}", "y": b[0][:, 0]}) for n, b in enumerate(BATCHES[:3])]
    return pd.concat(frames, ignore_index=True)


def test_each_sequence_of_a_dataset_keeps_its_labels(table):
    table["known"] = np.where(table.y > 4.5, "a", None)
    data = read_sequences(table, "y", sequence_column="id", label_column="known")
    by_column = fit_each(data, ["a", "b"])
    by_argument = fit_each(BATCHES[:3], ["a", "b"], labels=[[own] for own in data.labels])
    for ours, theirs in zip(by_column, by_argument, strict=True):
        assert ours.model.emissions.means[0, 0] > 3
        assert ours.log_likelihood == pytest.approx(theirs.log_likelihood)


def test_the_command_writes_a_row_for_each_sequence(table, cli, tmp_path):
    empty = pd.DataFrame({"id": "=void", "y": [np.nan, np.nan]})
    pd.concat([table, empty]).to_csv(tmp_path / "d.csv", index=False)
    options = "--sequence-column", "id", "--states", 2, "--each", "--standard-errors"
    assert "1 of 4" in cli("fit", "d.csv", *options, "-o", "each.csv").stderr
    rows = pd.read_csv(tmp_path / "each.csv", index_col="sequence")
    result = fit(BATCHES[1], 2)
    assert rows.loc["s1", "log_likelihood"] == pytest.approx(result.log_likelihood)
    assert rows.loc["s1", "transitions 0 to 1"] == pytest.approx(result.model.transitions[0, 1])
    assert rows.loc["s1", "means 1 error"] == pytest.approx(result.standard_errors()["means"][1, 0])
    assert rows.loc["'=void", "notes"].startswith("not fitted")
    assert "table" in cli("fit", "d.csv", *options, "-o", "each.json", fails=True).stderr


def test_a_row_names_the_level_that_its_dummies_are_measured_from(cli, tmp_path):
    rows = {"id": [*"aaaabbbb"], "room": [*"pqpqqrqr"], "y": [0.5, 1, 0, 2, 3, 7, 4, 6]}
    pd.DataFrame(rows).to_csv(tmp_path / "d.csv", index=False)
    options = "--sequence-column", "id", "--columns", "y", "--emissions-on", "room"
    cli("fit", "d.csv", *options, "--states", 1, "--each", "-o", "each.csv")
    assert pd.read_csv(tmp_path / "each.csv")["reference level of room"].tolist() == ["p", "q"]


@pytest.mark.parametrize("family", [None, {"y": Gaussian, "s": Categorical}])
def test_a_sequence_has_its_own_symbols_and_notes(family):
    days = pd.date_range("2020", periods=400)
    symbols = list("wwxxxyyyzz" * 4 + "uuuuuvvvvv" * 4)
    symbols[50] = None
    table = pd.DataFrame({"id": ["a"] * 40 + ["b"] * 40, "s": symbols})
    table["y"] = np.random.default_rng(0).normal(size=80)
    table["date"] = [*days[:40], *days[:-21:-1], *days[19::-1]]
    columns = list(family or "s")
    with pytest.warns(TrainingWarning, match="gap"):
        ours = fit_each(read_sequences(table, columns, sequence_column="id"), 2, family)[1]
        alone = fit(read_sequences(table[40:], columns), 2, family)
    assert (ours.parameters, ours.notes) == (alone.parameters, alone.notes)
    assert ours.bic == pytest.approx(alone.bic)


def test_rows_of_several_files_name_theirs(table, cli, tmp_path):
    for name in ("s0", "s1"):
        table[table.id == name].y.to_csv(tmp_path / f"{name}.csv", index=False)
    command = "fit", "s0.csv", "s1.csv", "--states", 2, "--each", "-o"
    cli(*command, "each.csv")
    assert pd.read_csv(tmp_path / "each.csv").file.tolist() == ["s0.csv", "s1.csv"]
    assert "a table" in cli(*command, "each.hmm", fails=True).stderr
