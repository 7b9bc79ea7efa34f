"""`trellium forecast`"""

from collections.abc import Iterator

import click
import numpy as np

from trellium import HMM, Emissions, Forecast
from trellium.arrays import Floats
from trellium.cli.data import LoadedFiles, expected_by, load_data, read_covariates
from trellium.cli.options import comma_list, hmm_option, output_option
from trellium.cli.outputs import check_table_output
from trellium.cli.reading_options import reading_options
from trellium.data.batch import Batch
from trellium.data.csv_writer import write_table
from trellium.data.reading import ReadOptions
from trellium.data.table import Table, as_table
from trellium.data.times import as_elapsed
from trellium.errors import FileError, TrelliumError
from trellium.files import display_name
from trellium.learning.shards import numbered_from
from trellium.model import inputs
from trellium.model.hmm import with_text_names
from trellium.model.pair import model_files

_USUAL_LEVELS = (0.05, 0.5, 0.95)


def _levels(text: str) -> list[float]:
    try:
        return list(map(float, comma_list(text)))
    except ValueError:
        raise click.BadParameter("give probabilities, as in 0.025,0.975") from None


def _columns(model: HMM, forecast: Forecast, levels: list[float] | None) -> dict[str, np.ndarray]:
    space = model.emissions.observation_space
    found = {f"p({state})": own for state, own in zip(model.states, forecast.states.T, strict=True)}
    if space.alphabet is not None and not levels:
        symbols = zip(space.alphabet.names, forecast.mean.T, strict=True)
        return found | {f"p(symbol {symbol})": own for symbol, own in symbols}
    if levels is None:
        levels = [] if type(model.emissions).cdf is Emissions.cdf else list(_USUAL_LEVELS)
    quantiles = forecast.quantile(levels) if levels else np.empty(0)
    for index, name in enumerate(model.design.columns[: space.size]):
        if index not in space.symbols:
            found[f"{name} mean"] = forecast.mean[:, index]
            found |= {f"{name} q{q:g}": quantiles[i, :, index] for i, q in enumerate(levels)}
    return found


def _covariates(
    path: str, model: HMM, reading: ReadOptions, corpus: LoadedFiles, steps: int, has_times: bool
) -> list[Batch]:
    """The covariates of each sequence: by its name if the file has names, or else in turn."""
    given = read_covariates(path, model, reading, with_times=not has_times)
    observed = model.emissions.observation_space.observed

    def as_batch(values: Floats) -> Batch:
        names = model.columns and model.columns[observed:][: values.shape[1]]
        batch = Batch(values, np.array([0, len(values)]), names)
        batch.symbols = {index - observed: own for index, own in model.design.levels.items()}
        return batch

    with given.naming_lines():
        read = inputs.columns_in(model, as_table(given, for_training=False), not has_times)
    if given.names is None:
        if len(read.values) == corpus.sequences * steps:
            return list(map(as_batch, np.split(read.values, corpus.sequences)))
        return [as_batch(read.values)] * corpus.sequences
    by_name = dict(zip(given.names, read, strict=True))
    names = [name for table in corpus.shards.tables for name in table.origin.names or ()]
    takes_any = model.transition_family.is_timed and not has_times
    for name in names:
        count = len(by_name.get(name, ()))
        if count != steps and not (takes_any and count):
            cause = f"sequence {name!r} has {count} rows of covariates, for {steps} steps"
            raise FileError(display_name(path), None, cause)
    return [as_batch(by_name[name]) for name in names]


def _later(model: HMM, sequence: Table, after: list[str]) -> Floats:
    """The times that are so long `after` the last row of a sequence."""
    if not model.transition_family.is_timed:
        raise TrelliumError("this model goes by steps, and takes no times")
    return np.asarray(model.numbers(sequence).values[-1, -1] + as_elapsed(after))


@click.command("forecast")
@click.argument("data", nargs=-1, required=True)
@hmm_option
@output_option
@click.option(
    "--steps", type=click.IntRange(1), default=1, show_default=True, help="How far ahead."
)
@click.option("--quantiles", metavar="P,Q", type=_levels, help="[default: 0.05,0.5,0.95]")
@click.option(
    "--covariates",
    metavar="FILE",
    help="A table of the covariates: a row for each step, or for each step of each sequence, "
    "which the sequence column may name.",
)
@click.option(
    "--times",
    "moments",
    metavar="T,U",
    type=comma_list,
    help="In continuous time, in place of steps: the times to forecast, on the data's own clock.",
)
@click.option(
    "--after",
    metavar="T,U",
    type=comma_list,
    help="The same, but counted from each sequence's last row. Dates are counted in days.",
)
@reading_options
def command(
    data: tuple[str, ...],
    model_path: str,
    output: str,
    steps: int,
    quantiles: list[float] | None,
    covariates: str | None,
    moments: list[str] | None,
    after: list[str] | None,
    reading: ReadOptions,
) -> None:
    """Write a table of what is to follow each sequence in DATA: states, means and quantiles.

    \b
    Example:
      trellium forecast examples/diary.obs -m examples/ice_cream --steps 3
    """
    check_table_output(output, *data, covariates, *model_files(model_path))
    model = with_text_names(HMM.load(model_path, encoding=reading.encoding))
    corpus = load_data(data, reading, expected_by(model))
    if moments and after:
        raise click.UsageError("give either --times or --after")
    asked = moments or after
    steps = len(asked) if asked else steps
    heading = "after" if after else "time" if moments else "step"
    ahead = None
    if covariates:
        ahead = _covariates(covariates, model, reading, corpus, steps, has_times=bool(asked))

    def rows() -> Iterator[list[object]]:
        for number, (name, sequence) in enumerate(corpus.each_sequence()):
            with corpus.naming_lines(), numbered_from(number):
                past = model.filter().extend(sequence)
                times = moments if after is None else _later(model, sequence, after)
                forecast = past.forecast(steps, ahead[number] if ahead else None, times=times)
            columns = _columns(model, forecast, quantiles)
            if number == 0:
                yield ["sequence", heading, *columns]
            table = np.column_stack(list(columns.values())).tolist()
            for step, row in zip(asked or range(1, len(table) + 1), table, strict=True):
                yield [name, step, *(float(f"{value:.10g}") for value in row)]

    write_table(output, rows())
