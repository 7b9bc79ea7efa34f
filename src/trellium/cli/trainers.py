"""From the options of `trellium fit` to the library's call for each way of training."""

import logging
import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import click

from trellium import (
    HMM,
    Categorical,
    Fit,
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
from trellium.cli.new_model import Options, data_options
from trellium.data.symbols import sorted_names
from trellium.display import progress_bar
from trellium.learning.cluster import connect
from trellium.learning.fitting import STARTS
from trellium.learning.shards import numbered_from
from trellium.learning.structure import FamilyChoice
from trellium.vocabulary import Name


class Trainer(ExitStack):
    """Trains as the `options` say. As a context, it holds the connection to any cluster.

    Its methods take a given `model`, or else the `counts` of states to try and the `family`.
    `start` has the other keywords for a new model, from `new_model.family_options`.
    """

    def __init__(self, options: Options, checkpoint: Path | None) -> None:
        super().__init__()
        self._options = options
        self._restrictions: Options = {
            "lock": options["lock"],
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
        places = zip(files, names, strict=True)
        return [{"file": file, "sequence": name} for file, name in places], fits

    def _states(self, count: int, data: LoadedFiles, start: Options) -> list[Name] | int:
        """The states' names, or their count if they are seen and so take the symbols' names."""
        if names := self._options["state_names"]:
            return list(names)
        if start.keys() & {"seen", "misclassified"}:
            return count
        return _state_names(count, data.states)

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


def _state_names(count: int, labels: set[str]) -> list[Name]:
    """The states that the labels name, then numbers for the rest."""
    names = sorted_names(labels)
    if len(names) > count:
        raise click.UsageError(f"the labels name {len(names)} states, more than --states {count}")
    spare = (str(number) for number in range(2 * count) if str(number) not in names)
    return [*names, *spare][:count]
