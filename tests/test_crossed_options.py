"""What must hold of any fit, whatever its numbers. `pytest --cases 3000` draws that many."""

import warnings

import numpy as np
import pandas as pd
import pytest
from crossed_cases import DISTRIBUTIONS, FRACTIONS, draw_case, numbered
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from trellium import (
    HMM,
    FreeStart,
    StationaryStart,
    TrainingWarning,
    TransitionMatrix,
    TransitionRates,
    TrelliumError,
    baum_welch,
    count_parameters,
    fit,
    read_sequences,
)

CLOSE = 0.05  # in the objective
# Mixtures whose starts all waste a component, and gaps in full covariances far from zero
HARD = 64, 124, 1080


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", sorted({*range(metafunc.config.getoption("cases")), *HARD}))


def parameters(model):
    """By name, with the free start as "start" and a free matrix, with its end, as "moves"."""
    found = dict(model.emissions.parameters())
    for name, family in (("start", model.start_family), ("moves", model.transition_family)):
        own = family.parameters()
        is_free = isinstance(family, FreeStart | TransitionMatrix)
        if isinstance(family, TransitionRates):  # under another name than a Poisson's
            own = {"jumping": family.rates.clip(0)}
        if name == "moves" and model.emits is not None:
            ends = [] if model.end is None else [model.end]
            own = {name: np.column_stack([model.transitions.toarray(), *ends])}
        found |= {name: own["probabilities"]} if is_free else own
    return found


def changed(model, name, values):
    if name == "moves" and model.emits is not None:
        end = None if model.end is None else values[:, -1]
        return model.replace(transitions=sparse.csr_array(values[:, : len(values)]), end=end)
    if name in model.emissions.parameters():
        return model.replace(emissions=model.emissions.replace(**{name: values}))
    own = {"start": "probabilities", "moves": "probabilities", "jumping": "rates"}.get(name, name)
    if name in ("start", "chance"):
        return model.replace(start=model.start_family.replace(**{own: values}))
    return model.replace(transitions=model.transition_family.replace(**{own: values}))


def kind(name):
    own = name.rpartition(".")[2]
    return "rows" if own in DISTRIBUTIONS else "fractions" if own in FRACTIONS else None


def labels_of(case):
    """For each parameter: equal labels where cells must be equal, and -1 where they cannot move."""
    lock = case.training.get("lock")
    found = {}
    for name, values in parameters(case.truth).items():
        labels = case.ties.get(name, numbered(values.shape))
        emitting = name in case.emissions.parameters()
        held = (values == 0) & (kind(name) == "rows")
        if lock in (name, "emissions" if emitting else "transitions"):
            held[...] = True
        elif isinstance(lock, dict) and emitting:
            held[0] = True
        found[name] = np.where(np.isin(labels, labels[held]), -1, labels)
    return found


def directions(case, model):
    """One for each number that can move: a parameter's name, and a change to its values."""
    for name, labels in labels_of(case).items():
        values = parameters(model)[name]
        if kind(name) != "rows":
            yield from ((name, 1.0 * (labels == own)) for own in np.unique(labels[labels >= 0]))
            continue
        for row in np.arange(values.size).reshape(-1, values.shape[-1]):
            free = sorted(row[labels.flat[row] >= 0], key=lambda cell: -values.flat[cell])
            for cell in free[1:]:
                change = np.zeros(values.shape)
                change.flat[[cell, free[0]]] = 1, -1
                yield name, change


def objective(case, model):
    scores = model.score(case.frames, case.training.get("labels"))
    total = scores @ case.training.get("weights", np.ones(len(scores)))
    for name, values in parameters(model).items() if "prior" in case.training else ():
        if kind(name):
            chances = values if kind(name) == "rows" else values * (1 - values)
            total += np.log(chances[chances > 0]).sum()
    return total


def fitted(case, data=None, **changes):
    options = ({} if case.from_truth else case.options) | case.training | changes
    model = (case.truth,) if case.from_truth else (case.states, options.pop("family", case.family))
    if not (case.from_truth or isinstance(case.family, dict)):
        options.setdefault("columns", case.observed)
    return fit(case.frames if data is None else data, *model, starts=case.starts, **options)


def check_constraints_and_count(case, result):
    truth = parameters(case.truth)
    for name, labels in labels_of(case).items():
        values = parameters(result.model)[name]
        assert_array_equal(values[labels < 0], truth[name][labels < 0], name)
        for label in np.unique(labels[labels >= 0]):
            assert_allclose(
                values[labels == label], values[labels == label][0], 1e-12, 0, err_msg=name
            )
    if isinstance(case.truth.start_family, StationaryStart):
        assert_allclose(result.model.start @ result.model.transitions, result.model.start, 0, 1e-9)
    assert result.parameters == len(list(directions(case, result.model)))
    assert result.parameters == count_parameters(result.model, case.training.get("lock"))


def check_peak(case, result):
    model = result.model
    peak = objective(case, model)
    assert result.converged
    assert peak >= objective(case, case.truth) - CLOSE
    for name, change in directions(case, model):
        values = parameters(model)[name]
        size = 1 if kind(name) else abs(values[change != 0]).max() + 0.01
        for step in size * np.array([1e-2, -1e-2, 1e-3, -1e-3]):
            try:
                moved = changed(model, name, values + step * change)
            except TrelliumError:  # past the edge of the parameter's range
                continue
            if (
                (parameters(moved)[name] > 0).all()
                or "prior" not in case.training
                or not kind(name)
            ):
                assert objective(case, moved) < peak + CLOSE, (name, change, step)


def check_rising(case, result):
    if "prior" not in case.training:
        assert all(np.diff(history).min(initial=0) > -1e-6 for history in result.histories)
    model = case.truth
    for _ in range(3):
        stepped = baum_welch(model, case.frames, max_iterations=1, **case.training).model
        assert objective(case, stepped) > objective(case, model) - 1e-7
        model = stepped


def check_order_of_sequences(case, result, cli, folder):
    lists = {name: own[::-1] for name, own in case.training.items() if isinstance(own, list)}
    other = fitted(case, case.frames[::-1], **lists)
    assert objective(case, other.model) == pytest.approx(objective(case, result.model), abs=CLOSE)


def check_units_and_offsets(case, result, cli, folder):
    frames = [frame.copy() for frame in case.frames]
    for frame in frames:
        frame[case.observed] = (
            frame[case.observed] * 1e-3 + 50 if case.scalable else frame[case.observed]
        )
        for name in {"x", "z"} & set(frame):
            frame[name] = frame[name] * 1e3 + 1e8
    other = fitted(case, frames)
    counted = [frame[case.observed].notna() for frame in frames]
    if case.name == "regression":  # which counts whole rows alone
        numbers = other.observations * len(case.observed)
    else:
        numbers = np.array([own.sum().sum() for own in counted]) @ case.training.get(
            "weights", [1] * len(frames)
        )
    shift = case.scalable * numbers * np.log(1e3)
    assert other.log_likelihood - shift == pytest.approx(result.log_likelihood, abs=CLOSE)
    assert other.parameters == result.parameters


def check_case_of_names(case, result, cli, folder):
    other = fitted(case, [frame.rename(columns=str.upper) for frame in case.frames])
    assert other.log_likelihood == pytest.approx(result.log_likelihood, abs=1e-6)
    assert other.parameters == result.parameters


def check_doors(case, result, cli, folder):
    table = pd.concat([frame.assign(track=f"t{n}") for n, frame in enumerate(case.frames)])
    table.to_csv(folder / "data.csv", index=False)
    columns = list(case.frames[0])
    doors = [
        read_sequences(own, columns, sequence_column="track")
        for own in (table, folder / "data.csv")
    ]
    if case.name != "categorical" or len(columns) > 1:
        doors.append([frame.to_numpy() for frame in case.frames])
    for data in doors:
        assert fitted(case, data).log_likelihood == pytest.approx(result.log_likelihood, abs=1e-6)
    if case.flags is None or case.from_truth or case.training.keys() - {"prior"}:
        return
    arguments = ["data.csv", "--sequence-column", "track", "--states", case.states, *case.flags]
    if isinstance(case.family, dict):
        arguments += ["--columns", "y:gaussian,n:poisson,s:categorical"]
    else:
        family = "gaussian" if case.name == "regression" else case.name
        arguments += ["--columns", ",".join(case.observed), "--family", family]
    for name, value in (case.options | case.training).items():
        flag = f"--{name.replace('_', '-')}"
        value = [f"{i}-{j}" for i, j in np.argwhere(value)] if name == "allowed" else value
        if name in ("full", "tied", "spherical", "components") or not value:
            continue
        arguments += [flag] if value is True else [flag, ",".join(map(str, np.ravel(value)))]
    cli("fit", *arguments, "-o", "command.hmm")
    scores = HMM.load(folder / "command.hmm").score(case.frames)
    assert scores.sum() == pytest.approx(result.log_likelihood, abs=1e-6)


def check_quantiles(case, model):
    """Against the forecast's own density or masses, and never its distribution function."""
    if (
        case.name in ("categorical", "combined", "regression", "multinomial")
        or model.end is not None
        or "emissions_on" in case.options
    ):
        return
    ahead = [[0.5]] if "z" in case.frames[0] else None
    times = [case.frames[0].t.max() + 1] if "times" in case.options else None
    forecast = model.forecast(case.frames[0], 1, ahead, times=times)
    levels = np.array([0.05, 0.5, 0.95])
    found = forecast.quantile(levels)[:, 0, 0]
    states = np.random.default_rng(0).choice(len(model.states), 40_000, p=forecast.states[0])
    rows = states if model.emits is None else np.array(model.emits[:-1])[states]
    drawn = model.emissions.draw(rows, np.random.default_rng(1))[:, 0]
    assert ((drawn <= found[:, None]).mean(axis=1) > levels - 0.012).all()
    assert ((drawn < found[:, None]).mean(axis=1) < levels + 0.012).all()
    assert drawn.min() <= found.min() <= found.max() <= drawn.max()


def check_saving(case, result, folder):
    result.save(folder / "fit.hmm")
    loaded = HMM.load(folder / "fit.hmm")
    assert_array_equal(loaded.score(case.frames), result.model.score(case.frames))
    assert loaded.summary() == result.model.summary()
    assert count_parameters(loaded, case.training.get("lock")) == result.parameters


def test_every_family_with_every_option(seed, cli, tmp_path):
    case = draw_case(seed)
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", TrainingWarning)
    if case.refusal:
        with pytest.raises(TrelliumError, match=case.refusal):
            fitted(case)
        return
    result = fitted(case)
    check_constraints_and_count(case, result)
    check_peak(case, result)
    check_rising(case, result)
    check_quantiles(case, result.model)
    check_saving(case, result, tmp_path)
    # Each of these takes more fits, so a case gets one. Locked values have their units.
    invariances = [check_order_of_sequences, check_case_of_names, check_doors]
    invariances += [] if case.from_truth else [check_units_and_offsets] * 2
    invariances[np.random.default_rng(seed).integers(len(invariances))](case, result, cli, tmp_path)
