"""From the options of `trellium fit` to the library's call for each way of training."""

import logging
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from trellium import (
    HMM,
    Categorical,
    Emissions,
    Fit,
    Gaussian,
    GaussianMixture,
    SequenceError,
    StepwiseEM,
    TrainingWarning,
    TrelliumError,
    baum_welch,
    choose_states,
    fit,
    fit_each,
    fit_supervised,
    initial_model,
)
from trellium.cli.data import LoadedFiles, load_data
from trellium.data.reading import ReadOptions
from trellium.data.roles import Expected
from trellium.data.symbols import sorted_names
from trellium.display import progress_bar
from trellium.emissions import FAMILIES
from trellium.learning.cluster import connect
from trellium.learning.fitting import STARTS
from trellium.learning.new_columns import default_family
from trellium.learning.shards import numbered_from
from trellium.learning.structure import FamilyChoice, Structure
from trellium.vocabulary import Name, folded

Options = dict[str, Any]  # as click gives them

_COVARIANCES = {"full": ["full"], "tied": ["full", "tied"], "spherical": ["spherical"]}


def family_options(
    options: Options, columns: Sequence[str] | None, *, fresh: bool
) -> tuple[FamilyChoice | None, Options]:
    """The family of a new model, unless the data is to decide, and its other options."""
    names = ["family", "covariance", "components", "left_to_right", "band", "end", "end_in_last"]
    names += [
        "stationary",
        "lags",
        "mean_adjusted",
        "emissions_on",
        "shared",
        "transitions_on",
        "start_on",
    ]
    names += ["exposure", "trials"]
    names += ["allowed", "first_states", "times", "exact", "seen", "seen_first", "misclassified"]
    start = {name: options[name] for name in names if options.get(name) is not None}
    start = {name: value for name, value in start.items() if value is not False and value != ()}
    stays = {name: options[name] for name in ("durations", "min_duration") if options.get(name)}
    if options["method"] == "stepwise" and not fresh:
        start |= stays
    if start and not fresh:
        option = next(iter(start)).replace("_", "-")
        raise click.UsageError(f"--{option} goes with --states, not -m")
    start |= stays
    if start.pop("end_in_last", False):
        start["end"] = "last"
    if start.pop("seen_first", False):
        start.setdefault("seen", "first")
    usual = FAMILIES.get(start.pop("family", ""))
    if usual is None and start.keys() & {"seen", "misclassified"}:
        usual = Categorical
    if usual is None and start.get("covariance") == "diag" and "components" not in start:
        usual = Gaussian  # the one covariance that is no option of the family's
    unmarked = usual or (GaussianMixture if "components" in start else Gaussian)
    each = _by_column(columns or (), unmarked) if fresh else {}
    used = set(each.values() or filter(None, [usual]))
    if "components" in start and used and GaussianMixture not in used:
        raise click.UsageError("--components goes with --family mixture")
    if "covariance" in start and used and not used & {Gaussian, GaussianMixture}:
        raise click.UsageError("--covariance goes with --family gaussian or mixture")
    covariance = dict.fromkeys(_COVARIANCES.get(start.pop("covariance", ""), []), True)
    return each or usual, start | covariance


def _by_column(columns: Sequence[str], usual: type[Emissions]) -> dict[str, type[Emissions]]:
    """Empty unless a column is given as NAME:FAMILY. Any other colon is part of a name."""
    found = {}
    for text in columns:
        name, _, family = text.rpartition(":")
        known = FAMILIES.get(family.strip().lower()) if name else None
        found[name.strip() if known else text] = known or usual
    return {} if list(found) == list(columns) else found


def data_options(
    reading: ReadOptions, family: FamilyChoice | None, start: Options
) -> tuple[ReadOptions, Expected]:
    """How to read the data for a new model. The observed columns are noted in `start`."""
    covariates = Structure.taken_from(dict(start)).covariates
    if other := start.get("same_rows_as"):
        stop = other.width - (other.times is not None)
        covariates += (other.columns or ())[other.emissions.observation_space.observed : stop]
    if isinstance(family, Mapping):
        observed = tuple(family)
        symbolic = tuple(name for name in family if family[name] is Categorical)
    elif covariates and reading.columns:
        others = set(map(folded, covariates))
        observed = tuple(name for name in reading.columns if folded(name) not in others)
        symbolic = observed if family is Categorical else ()
    elif covariates:
        raise click.UsageError("with covariates, name what is observed with --columns")
    elif family is None:
        needs_numbers = start.keys() & {"components", "full", "spherical"}
        return reading, Expected(numeric=True if needs_numbers else None)
    else:
        return reading, Expected(numeric=family is not Categorical)
    start["columns"] = observed
    covariates = [name for name in covariates if name not in observed]
    columns = (*observed, *{folded(name): name for name in covariates}.values())
    return replace(reading, columns=columns), Expected(numeric=True, symbol_columns=symbolic)


def _parse_lock(parts: Iterable[str]) -> dict[str, list[str] | bool]:
    lock: dict[str, list[str] | bool] = {}
    for part, colon, state in (text.partition(":") for text in parts):
        rows = lock.get(part, [])
        lock[part] = [*rows, state] if colon and isinstance(rows, list) else True
    return lock


class Trainer(ExitStack):
    """A context that holds the connection to the cluster, if there is one."""

    def __init__(self, options: Options, checkpoint: Path | None) -> None:
        super().__init__()
        self._options = options
        self._restrictions: Options = {
            "lock": _parse_lock(options["lock"]),
            "prior": options["prior"],
        }
        self._starts = max(STARTS, options["restarts"] + 1) if options["restarts"] else None
        names = ("seed", "max_iterations", "tolerance", "method")
        self._em = {name: options[name] for name in names if options[name] is not None}
        self._em |= self._restrictions | {"checkpoint": checkpoint}
        # The command prints a fit's notes with its other figures.
        self.enter_context(warnings.catch_warnings(action="ignore", category=TrainingWarning))
        if options["method"] in ("supervised", "stepwise"):
            if options["restarts"] or options["scheduler"]:
                raise click.UsageError(f"{options['method']} takes no --restarts or --scheduler")
        elif options["scheduler"]:
            logging.disable()  # Dask would log a traceback beside our own message
            self._em["client"] = self.enter_context(connect(options["scheduler"]))

    def run(
        self,
        data: LoadedFiles,
        model: HMM | None,
        counts: range | None,
        family: FamilyChoice | None,
        start: Options,
    ) -> tuple[Fit, dict[int, float]]:
        """The fit, and the score of each number of states if there was a choice."""
        method = self._options["method"]
        restarts = self._options["restarts"]
        shards = data.shards
        family = family or Categorical  # which a given model does not look at
        if counts and (len(counts) > 1 or self._options["held_out"] or self._options["folds"]):
            return self._choose(data, counts, family, start)
        if counts:
            states = self._states(counts[0], data, start)
            if method not in ("supervised", "stepwise"):
                return fit(shards, states, family, starts=self._starts, **start, **self._em), {}
            if method == "stepwise" or start.keys() & {"left_to_right", "band", "allowed"}:
                model = initial_model(shards, states, family, seed=self._options["seed"], **start)
                start = {}
        if method == "supervised":
            keywords = self._restrictions | start
            return fit_supervised(shards, None, family, model=model, **keywords), {}
        assert model is not None
        if method == "stepwise":
            return self._stepwise(model, data), {}
        if start:  # the given model is to have other stays
            return fit(shards, model, starts=restarts + 1, **start, **self._em), {}
        return baum_welch(model, shards, restarts=restarts, **self._em), {}

    def run_each(
        self,
        data: LoadedFiles,
        model: HMM | None,
        counts: range | None,
        family: FamilyChoice | None,
        start: Options,
    ) -> tuple[list[dict[str, object]], list[Fit | TrelliumError]]:
        """The name of each sequence, with its file if there are several, and its own fit."""
        names, tables = map(list, zip(*data.each_sequence(for_training=True), strict=True))
        states = model or self._states((counts or [0])[0], data, start)
        with data.naming_lines():
            fits = fit_each(tables, states, family, starts=self._starts, **start, **self._em)
        for number, outcome in enumerate(fits):
            if isinstance(outcome, SequenceError) and (lines := tables[number].origin.lines):
                fits[number] = lines.error(outcome, 0)
        files = [table.origin.lines and table.origin.lines.file for table in tables]
        if len(set(files)) == 1:
            return [{"sequence": name} for name in names], fits
        return [
            {"file": file, "sequence": name} for file, name in zip(files, names, strict=True)
        ], fits

    def _states(self, count: int, data: LoadedFiles, start: Options) -> list[Name] | int:
        """The states' names, or their count if they are seen and so take the symbols' names."""
        if names := self._options["state_names"]:
            return list(names)
        return (
            count if start.keys() & {"seen", "misclassified"} else _state_names(count, data.states)
        )

    def _choose(
        self, data: LoadedFiles, counts: range, family: FamilyChoice, start: Options
    ) -> tuple[Fit, dict[int, float]]:
        if data.states or self._options["method"] in ("supervised", "stepwise"):
            raise click.UsageError("picking the number of states takes unlabelled data and EM")
        held_out = None
        if path := self._options["held_out"]:
            expected = replace(data_options(data.reading, family, start)[1], numeric=data.numeric)
            held_out = load_data([path], data.reading, expected).shards
        own = {name: self._options[name] for name in ("criterion", "restarts", "folds")}
        choice = choose_states(
            data.shards, counts, family, held_out=held_out, start=start, **own, **self._em
        )
        return choice.fit, choice.scores

    def _stepwise(self, model: HMM, data: LoadedFiles) -> Fit:
        learner = StepwiseEM(model, **self._restrictions)
        first = 0
        with progress_bar("Updating", len(data.shards.tables), "batches") as advance:
            for table in data.shards.tables:
                with numbered_from(first):
                    learner.update(table)
                first += len(table)
                advance(1, "")
        return learner.result(data.shards)


def family_for(data: LoadedFiles, start: Options) -> FamilyChoice:
    """The one that `fit` would take, for a new model with these options."""
    others = dict(start)
    return default_family(data.shards.tables, Structure.taken_from(others), others)


def _state_names(count: int, labels: set[str]) -> list[Name]:
    """The states that the labels name, then numbers for the rest."""
    names = sorted_names(labels)
    if len(names) > count:
        raise click.UsageError(f"the labels name {len(names)} states, more than --states {count}")
    spare = (str(number) for number in range(2 * count) if str(number) not in names)
    return [*names, *spare][:count]
