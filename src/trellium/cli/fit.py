"""`trellium fit`"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click
import numpy as np

from trellium.cli.data import SHARD_SIZE, STEPWISE_BATCH_SIZE, LoadedFiles, expected_by, load_data
from trellium.cli.fit_values import (
    arc_list,
    covariates_on_arcs,
    given_locks,
    given_priors,
    names_by_column,
    one_by_column,
    shortest_stays,
    state_counts,
    states_with_codes,
)
from trellium.cli.new_model import data_options, family_for, family_options
from trellium.cli.options import json_option, name_list, plot_option, seed_option
from trellium.cli.outputs import check_model_output, check_picture_output, check_table_output
from trellium.cli.reading_options import reading_options, weight_option
from trellium.cli.trainers import Trainer
from trellium.cli.uncertainty import Uncertainty, uncertainty_options
from trellium.data.csv_writer import write_table
from trellium.data.reading import ReadOptions
from trellium.emissions import FAMILIES
from trellium.errors import TrelliumError
from trellium.files import extension, is_stream
from trellium.learning.result import Fit, figures_of
from trellium.learning.structure import Durations
from trellium.model.description import FitFigures, describe
from trellium.model.hmm import HMM, save_with_figures, with_text_names
from trellium.model.pair import model_files
from trellium.reports.estimates import estimate_rows
from trellium.reports.training_plot import plot_history


@click.command("fit")
@click.argument("data", nargs=-1, required=True)
@click.option("-m", "--model", "model_path", metavar="MODEL", help="Start from this model.")
@click.option(
    "--states",
    metavar="N",
    type=state_counts,
    help="Search for the best model of so many states. A range, as in 2-6, picks the number too.",
)
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="MODEL",
    help="The file to save; NAME.trans for text. With --each, a table.",
)
@click.option(
    "--lock",
    multiple=True,
    metavar="PART",
    callback=given_locks,
    help="Leave transitions, emissions, start, end or a parameter such as means as it is. "
    "PART:STATE locks one row. May be repeated.",
)
@click.option(
    "--restarts",
    type=click.IntRange(0),
    default=0,
    help="More runs from random starts. --states races 32 starts anyway, or more if this asks.",
)
@seed_option
@click.option("--max-iterations", type=click.IntRange(0), help="[default: 1000, or 500 with -m]")
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    help="Stop when the log-likelihood changes by less. 0 runs every iteration.  "
    "[default: 0.0001, or 0.001 with -m]",
)
@click.option(
    "--method",
    type=click.Choice(["baum-welch", "viterbi", "supervised", "stepwise"]),
    default="baum-welch",
    show_default=True,
    help="supervised counts the states that the data gives; stepwise updates in one pass.",
)
@click.option(
    "--prior",
    multiple=True,
    metavar="PRIOR",
    callback=given_priors,
    help="A Dirichlet concentration, where 2 adds one to each count; or normal:MEAN,SD for slopes, "
    "or gamma:SHAPE,RATE for rates. PART=PRIOR is for one part. May be repeated.",
)
@click.option(
    "--family",
    type=click.Choice(list(FAMILIES)),
    help="With --states: the emissions. By default, gaussian for measurements and "
    "categorical for text. "
    "--columns step:gamma,angle:vonmises gives one for each column.",
)
@click.option(
    "--covariance",
    type=click.Choice(["diag", "full", "tied", "spherical"]),
    help="For gaussian and mixture; diag by default.",
)
@click.option("--components", type=click.IntRange(1), help="For mixture: Gaussians per state.")
@click.option("--left-to-right", is_flag=True, help="With --states: never move back.")
@click.option("--band", type=click.IntRange(0), help="With --states: move at most so many at once.")
@click.option("--end", is_flag=True, help="With --states: learn where sequences end, too.")
@click.option("--end-in-last", is_flag=True, help="Like --end, but only the last state can end.")
@click.option(
    "--durations",
    type=click.Choice(get_args(Durations)),
    help="The distribution of a stay's length, in place of the geometric.",
)
@click.option(
    "--min-duration",
    metavar="N[,N...]",
    type=shortest_stays,
    help="The shortest stay, in all states or in each.",
)
@click.option(
    "--allowed", metavar="1-2,2-3", type=arc_list, help="The arcs that exist, besides staying."
)
@click.option(
    "--first-states", metavar="A,B", callback=name_list, help="The only ones to begin in."
)
@click.option("--times", metavar="NAME", help="A column of numbers or dates: fit rates in time.")
@click.option(
    "--exact",
    metavar="STATE[=CODE]",
    type=states_with_codes,
    help="With --times: entered at a row's very time, as death is. CODE stands for it in the data.",
)
@click.option("--seen", is_flag=True, help="The symbols are the states, seen without error.")
@click.option("--seen-first", is_flag=True, help="Only each sequence's first symbol is.")
@click.option(
    "--misclassified",
    metavar="1-2,2-1",
    type=arc_list,
    help="The symbols are the states, and these mistakes are possible: the truth, then the symbol.",
)
@click.option("--state-names", metavar="A,B", callback=name_list, help="In place of numbers.")
@click.option("--stationary", is_flag=True, help="With --states: start from the long-run shares.")
@click.option(
    "--lags", metavar="N", callback=one_by_column, help="Depend on so many earlier values."
)
@click.option("--mean-adjusted", is_flag=True, help="Lags are deviations from their states' means.")
@click.option(
    "--emissions-on",
    metavar="A,B",
    type=names_by_column,
    help="Covariates of the mean. Y=A is for the observed column Y alone, as also with --lags and "
    "the next two.",
)
@click.option(
    "--exposure", metavar="NAME", callback=one_by_column, help="What counts are in proportion to."
)
@click.option(
    "--trials", metavar="NAME", callback=one_by_column, help="A binomial's: a column, or a number."
)
@click.option(
    "--shared",
    metavar="A,lags",
    callback=name_list,
    help="Coefficients that all the states share.",
)
@click.option(
    "--transitions-on",
    metavar="A,B",
    type=covariates_on_arcs,
    help="Covariates of the transitions. A:1-2:1-3 acts on those arcs alone.",
)
@click.option("--start-on", metavar="A,B", callback=name_list, help="Covariates of the start.")
@click.option(
    "--each",
    is_flag=True,
    help="Fit each sequence by itself, and write a table with a row of estimates for each.",
)
@click.option("--standard-errors", is_flag=True, help="Work them out even where that is slow.")
@click.option("--criterion", type=click.Choice(["bic", "aic"]), default="bic", show_default=True)
@click.option("--held-out", metavar="DATA", help="Pick the number of states by this data instead.")
@click.option("--folds", type=click.IntRange(2), help="Or by cross-validation in so many folds.")
@click.option(
    "--same-rows-as", metavar="MODEL", help="Leave out the rows that it does, so the two compare."
)
@uncertainty_options
@click.option("--scheduler", metavar="ADDRESS", help="Count on this Dask scheduler's workers.")
@plot_option
@json_option
@weight_option
@reading_options
def command(
    data: tuple[str, ...],
    model_path: str | None,
    states: range | None,
    output: str,
    plot: str | None,
    as_json: bool,
    reading: ReadOptions,
    **options: Any,
) -> None:
    """Train a hidden Markov model on the sequences in DATA: .obs files, text or CSV.

    Progress is kept in MODEL.checkpoint. After an interruption, the same command goes on from it.

    \b
    Example:
      trellium fit examples/words.txt --states 2 -o letters.hmm
    """
    if options["method"] == "supervised":
        reading = replace(reading, labels=True)
    if names := options["state_names"]:
        if states and list(states) != [len(names)]:
            raise click.UsageError(f"--state-names names {len(names)} states, and --states others")
        states = range(len(names), len(names) + 1)
    _check_method(options, states, has_model=bool(model_path))
    inputs = *data, options["held_out"], *model_files(options["same_rows_as"])
    sources = *inputs, *model_files(model_path)
    uncertainty = Uncertainty(options, *sources, output)
    if options["each"]:
        if uncertainty.is_wanted or options["folds"]:
            raise click.UsageError("--each has --standard-errors, but no intervals, bands or folds")
        is_one_fit = options["method"] in ("supervised", "stepwise") or options["held_out"]
        if is_one_fit or plot or as_json or len(states or ()) > 1:
            cause = "takes one number of states and EM, without --held-out, --plot or --json"
            raise click.UsageError(f"--each {cause}")
        check_table_output(output, *sources)
        if extension(output) == ".hmm":
            raise click.UsageError("--each writes a table, and no model; end its name in .csv")
    elif output == "-":
        raise click.UsageError("name a file for the model")
    else:
        check_model_output(output, *inputs)  # the model of -m may be trained in place
    if plot:
        check_picture_output(plot, *sources, output)

    given = None
    if model_path:
        given = HMM.load(model_path, encoding=reading.encoding, seed=options["seed"])
    model = given and with_text_names(given)
    if given is None:
        options["times"] = reading.times
    elif reading.times not in (None, given.times):
        raise click.UsageError("--times goes with --states, not -m")
    family, start = family_options(options, reading.columns, fresh=given is None)
    if options["same_rows_as"]:
        if given or options["method"] in ("supervised", "stepwise"):
            raise click.UsageError("--same-rows-as goes with --states and EM")
        start["same_rows_as"] = HMM.load(options["same_rows_as"], encoding=reading.encoding)
    reading, expected = data_options(reading, family, start)
    checkpoint = None if options["each"] or is_stream(output) else Path(f"{output}.checkpoint")
    size = STEPWISE_BATCH_SIZE if options["method"] == "stepwise" else SHARD_SIZE
    with Trainer(options, checkpoint) as training:
        corpus = load_data(data, reading, expected_by(model) if model else expected, size)
        if family is None and model is None:
            with corpus.naming_lines():
                family = family_for(corpus, start)
        if options["each"]:
            names, fits = training.run_each(corpus, model, states, family, start)
            return _write_estimates(output, names, fits, options["standard_errors"])
        with corpus.naming_lines():
            fit, scores = training.run(corpus, model, states, family, start)

    fitted = figures_of(fit, however_slow=options["standard_errors"])
    trained = fit.model.replace(columns=fit.model.columns or corpus.columns)
    save_with_figures(_named_like(trained, given), output, fitted)
    if checkpoint:
        for suffix in ["", *(f".{count}" for count in scores)]:
            Path(f"{checkpoint}{suffix}").unlink(missing_ok=True)
    if plot:
        plot_history(fit, plot)
    figures = _summary(fit, fitted, corpus, scores)
    found = uncertainty.carry_out(fit)
    if as_json:
        click.echo(json.dumps(figures | found))
    else:
        estimates = "\n".join([describe(trained, 12, fitted), *uncertainty.as_text(found)])
        click.echo(_report(figures, corpus.describe(), estimates, output))


def _check_method(options: dict[str, Any], states: range | None, has_model: bool) -> None:
    """Refuse options that contradict each other about what is to be trained."""
    if (has_model and states) or not (has_model or states or options["method"] == "supervised"):
        raise click.UsageError("give either -m MODEL or --states N")
    if options["folds"] or options["held_out"]:
        flag = "--folds" if options["folds"] else "--held-out"
        if not states:
            raise click.UsageError(f"{flag} goes with --states")
        if options["state_names"]:
            raise click.UsageError(f"{flag} picks the number of states, which --state-names fixes")


def _write_estimates(
    output: str, names: list[dict[str, object]], fits: list[Fit | TrelliumError], with_errors: bool
) -> None:
    write_table(output, estimate_rows(names, fits, with_errors))
    if failed := sum(isinstance(fit, TrelliumError) for fit in fits):
        count = f"{failed:,} of {len(fits):,} sequences"
        click.echo(f"{count} could not be fitted; the column `notes` says why.", err=True)


def _named_like(trained: HMM, given: HMM | None) -> HMM:
    """Undo `with_text_names`, for a model whose names were numbers."""
    space = trained.emissions.observation_space
    if given is None or (old := given.emissions.observation_space).states != space.states:
        return trained
    emissions = trained.emissions
    if old.vocabulary is not None and old.size == space.size:
        emissions = emissions.replace(symbols=old.vocabulary)
    zeros = trained.estimated_zeros
    return trained.replace(states=given.states, emissions=emissions, estimated_zeros=zeros)


def _summary(
    fit: Fit, fitted: FitFigures, corpus: LoadedFiles, candidates: dict[int, float]
) -> dict[str, Any]:
    """What --json prints. `candidates` has the score of each number of states that was tried."""
    return {
        "log_likelihood": fit.log_likelihood,
        "converged": fit.converged,
        "iterations": len(fit.history),
        "states": len(fit.model.states),
        "sequences": corpus.sequences,
        "rows": corpus.rows,
        "observations": int(fit.observations) if fit.observations % 1 == 0 else fit.observations,
        "parameters": fit.parameters,
        "aic": fit.aic,
        "bic": fit.bic,
        "starts": len(fit.histories),
        "starts_at_best": fit.starts_at_best,
        "standard_errors": _errors(fit) if fitted.errors else None,
        "floored": fit.floored,
        "notes": fit.notes,
        "history": fit.history,
        "candidates": candidates,
    }


def _errors(fit: Fit) -> dict[str, Any]:
    """The standard errors for JSON, with None in place of NaN, which it lacks."""
    errors = fit.standard_errors().items()
    return {name: np.where(np.isnan(own), np.array(None), own).tolist() for name, own in errors}


def _report(figures: dict[str, Any], data: str, estimates: str, output: str) -> str:
    lines = [f"Read {data}."]
    if figures["candidates"] or figures["observations"] != figures["rows"]:
        lines.append(f"The likelihood is of {figures['observations']:,.10g} observations.")
    for count, score in figures["candidates"].items():
        lines.append(f"  --states {count}: {score:,.2f} (lower is better)")
    if figures["iterations"]:
        ending = "converged" if figures["converged"] else "stopped, not converged,"
        lines.append(f"Training {ending} after {figures['iterations']} iterations.")
    if figures["starts"] > 1:
        lines.append("{starts_at_best} of {starts} starts reached this peak.".format(**figures))
    saved = f"Saved the {figures['states']}-state model as {output}"
    return "\n".join([*lines, "", estimates, saved])
