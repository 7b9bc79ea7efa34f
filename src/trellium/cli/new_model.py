"""From the options of `trellium fit` to a new model's family, shape and columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import click

from trellium import (
    Categorical,
    Emissions,
    Gaussian,
    GaussianMixture,
)
from trellium.cli.data import LoadedFiles
from trellium.data.reading import ReadOptions
from trellium.data.roles import Expected
from trellium.emissions import FAMILIES
from trellium.learning.new_columns import default_family
from trellium.learning.structure import FamilyChoice, Structure
from trellium.vocabulary import folded

Options = dict[str, Any]  # as click gives them

_FOR_A_NEW_MODEL = (
    *("family", "covariance", "components", "left_to_right", "band", "end", "end_in_last"),
    *("stationary", "lags", "mean_adjusted", "emissions_on", "shared", "transitions_on"),
    *("start_on", "exposure", "trials", "allowed", "first_states", "times", "exact", "seen"),
    *("seen_first", "misclassified"),
)
# The options of the family that each choice of --covariance switches on
_COVARIANCES = {"full": ["full"], "tied": ["full", "tied"], "spherical": ["spherical"]}


def family_options(
    options: Options, columns: Sequence[str] | None, *, fresh: bool
) -> tuple[FamilyChoice | None, Options]:
    """The family of a new model, unless the data is to decide, and its other options."""
    start = {name: options[name] for name in _FOR_A_NEW_MODEL if options.get(name) is not None}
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
    """Each column's family, if any is given as NAME:FAMILY. Any other colon is part of a name."""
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


def family_for(data: LoadedFiles, start: Options) -> FamilyChoice:
    """The family that `fit` would take, for a new model with these options."""
    others = dict(start)
    return default_family(data.shards.tables, Structure.taken_from(others), others)
