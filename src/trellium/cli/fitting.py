"""From the options of `trellium fit` to the library's calls."""

import logging
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from trellium.cli.data import TrainingData, load_data
from trellium.datasets.reading import ReadOptions
from trellium.datasets.rows import Expected
from trellium.datasets.symbols import names_used
from trellium.emissions import (
    Categorical,
    Emissions,
    Gaussian,
    GaussianMixture,
    Multinomial,
    Poisson,
)
from trellium.learning.cluster import connect
from trellium.learning.corpus import numbered_from
from trellium.learning.selection import choose_states, count_parameters, total_score
from trellium.learning.starting import initial_model
from trellium.learning.stepwise import StepwiseEM
from trellium.learning.supervised import supervised
from trellium.learning.training import Fit, baum_welch
from trellium.model import HMM
from trellium.progress import progress_bar

FAMILIES: dict[str, type[Emissions]] = {
    "categorical": Categorical,
    "gaussian": Gaussian,
    "mixture": GaussianMixture,
    "poisson": Poisson,
    "multinomial": Multinomial,
}
_COVARIANCES = {"full": ["full"], "tied": ["full", "tied"], "spherical": ["spherical"]}


def family_options(
    options: dict[str, Any], reading: ReadOptions, first_file: str, *, fresh: bool
) -> tuple[type[Emissions], dict[str, Any]]:
    """The family of a new model, and the other arguments for `initial_model`."""
    names = ("family", "covariance", "components", "left_to_right", "band", "end")
    start = {name: options[name] for name in names if options[name] is not None}
    start = {name: value for name, value in start.items() if value is not False}
    if start and not fresh:
        raise click.UsageError(
            f"--{next(iter(start)).replace('_', '-')} goes with --states, not -m"
        )
    usual = "mixture" if "components" in start else "gaussian"
    if fresh and not start.keys() & {"family", "components", "covariance"}:
        usual = usual if reading.format_of(first_file) == "csv" else "categorical"
    family = FAMILIES[start.pop("family", usual)]
    if "components" in start and family is not GaussianMixture:
        raise click.UsageError("--components goes with --family mixture")
    if "covariance" in start and family not in (Gaussian, GaussianMixture):
        raise click.UsageError("--covariance goes with --family gaussian or mixture")
    return family, start | dict.fromkeys(_COVARIANCES.get(start.pop("covariance", ""), []), True)


def _parse_lock(parts: Iterable[str]) -> dict[str, Any]:
    lock: dict[str, Any] = {}
    for part, colon, state in (text.partition(":") for text in parts):
        rows = lock.get(part, [])
        lock[part] = [*rows, state] if colon and rows is not True else True
    return lock


class Training(ExitStack):
    """A context that holds the connection to the cluster, if there is one."""

    def __init__(self, options: dict[str, Any], checkpoint: Path | None) -> None:
        super().__init__()
        self._options, self._checkpoint = options, checkpoint
        self._rules = {"lock": _parse_lock(options["lock"]), "prior": options["prior"]}
        names = ("restarts", "seed", "max_iterations", "tolerance", "method")
        self._settings = {name: options[name] for name in names} | self._rules
        if options["method"] in ("supervised", "stepwise"):
            if options["restarts"] or options["scheduler"]:
                raise click.UsageError(f"{options['method']} takes no --restarts or --scheduler")
        elif options["scheduler"]:
            logging.disable()  # Dask would log a traceback beside our own message
            self._settings["client"] = self.enter_context(connect(options["scheduler"]))

    def run(
        self,
        data: TrainingData,
        model: HMM | None,
        counts: range | None,
        family: type[Emissions],
        start: dict[str, Any],
    ) -> tuple[Fit, dict[int, float]]:
        """The fit, and the score of each number of states if there was a choice."""
        method = self._options["method"]
        if counts and (len(counts) > 1 or self._options["held_out"]):
            return self._choose(data, counts, family, start)
        if counts and (method != "supervised" or start.keys() & {"left_to_right", "band"}):
            states = _state_names(counts[0], data.states)
            model = initial_model(data.shards, states, family, seed=self._options["seed"], **start)
            start = {}
        if method == "supervised":
            model = supervised(data.shards, None, family, model=model, **self._rules, **start)
            return self._as_fit(model, data, []), {}
        assert model is not None
        if method == "stepwise":
            return self._stepwise(model, data), {}
        return baum_welch(model, data.shards, checkpoint=self._checkpoint, **self._settings), {}

    def _choose(
        self, data: TrainingData, counts: range, family: type[Emissions], start: dict[str, Any]
    ) -> tuple[Fit, dict[int, float]]:
        if data.states or self._options["method"] in ("supervised", "stepwise"):
            raise click.UsageError("picking the number of states takes unlabelled data and EM")
        held_out = None
        if path := self._options["held_out"]:
            expected = Expected(numeric=family is not Categorical)
            held_out = load_data([path], data.reading, expected).shards
        settings: dict[str, Any] = {"criterion": self._options["criterion"], "start": start}
        settings["checkpoint"] = self._checkpoint
        choice = choose_states(
            data.shards, counts, family, held_out=held_out, **settings, **self._settings
        )
        return choice.fit, choice.scores

    def _stepwise(self, model: HMM, data: TrainingData) -> Fit:
        learner = StepwiseEM(model, **self._rules)
        with progress_bar("Updating", len(data.firsts), "batches") as advance:
            for first, part in zip(data.firsts, data.shards.parts, strict=True):
                with numbered_from(first):
                    learner.update(*part)
                advance(1, "")
        return self._as_fit(learner.model, data, learner.history)

    def _as_fit(self, model: HMM, data: TrainingData, history: list[float]) -> Fit:
        parameters = count_parameters(model, self._rules["lock"])
        total = total_score(model, data.shards)
        return Fit(model, not history, total, history, [history], parameters)


def _state_names(count: int, labels: set[str]) -> list[Any]:
    """The states that the labels name, then numbers for the rest."""
    names = names_used([[list(labels)]])
    if len(names) > count:
        raise click.UsageError(f"the labels name {len(names)} states, more than --states {count}")
    spare = (str(number) for number in range(2 * count) if str(number) not in names)
    return [*names, *spare][:count]
