"""`trellium compare`"""

import json
import math
import sys
from dataclasses import asdict
from typing import Any

import click

from trellium.cli.data import expected_by, load_data
from trellium.cli.options import json_option, seed_option
from trellium.cli.reading_options import reading_options, weight_option
from trellium.data.reading import ReadOptions
from trellium.errors import FileError
from trellium.learning.choice import as_fit
from trellium.learning.comparison import compare, default_method
from trellium.learning.notes import without_warnings
from trellium.learning.result import Fit
from trellium.model.hmm import load_with_notes, with_text_names


@click.command("compare")
@click.argument("smaller")
@click.argument("larger")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--method",
    type=click.Choice(["chi-squared", "bootstrap"]),
    help="For the p-value.  [default: bootstrap if the numbers of states or components differ]",
)
@click.option(
    "--draws",
    type=click.IntRange(1),
    default=199,
    show_default=True,
    help="How many data sets the bootstrap draws.",
)
@seed_option
@json_option
@weight_option
@reading_options
def command(
    smaller: str, larger: str, data: tuple[str, ...], reading: ReadOptions, **options: Any
) -> None:
    """Test whether the LARGER model explains DATA better than the SMALLER. Both were fitted to it.

    \b
    Example:
      trellium compare plain.hmm windy.hmm examples/weather.csv --sequence-column station
    """
    paths = smaller, larger
    loaded = [load_with_notes(path, reading.encoding) for path in paths]
    models = [with_text_names(own.model) for own in loaded]
    corpora = [load_data(data, reading, expected_by(model), sys.maxsize) for model in models]
    fits: list[Fit] = []
    with without_warnings():
        for own, other in (0, 1), (1, 0):
            with corpora[own].naming_lines():
                fit = as_fit(models[own], corpora[own].shards)
                saved = loaded[own].fitted
                if saved and saved.observations < fit.observations:  # it had --same-rows-as
                    rows = models[other], corpora[other].shards
                    fit = as_fit(models[own], corpora[own].shards, rows_of=rows)
            if saved and not math.isclose(saved.log_likelihood, fit.log_likelihood, abs_tol=1e-4):
                cause = "this model was fitted to other observations"
                advice = "give the data and the options of its fit"
                raise FileError(paths[own], None, f"{cause}; {advice}")
            fits.append(fit)
        method = options["method"] or default_method(*fits)
        for path, fit, (_, saved, _) in zip(paths, fits, loaded, strict=True):
            if saved and saved.had_priors and options["method"] != "chi-squared":
                cause = "it had a prior, which the bootstrap needs and no file holds"
                advice = "compare in Python, or give --method chi-squared for a rough test"
                raise FileError(path, None, f"{cause}; {advice}")
            if saved and saved.parameters != fit.parameters:
                if method == "bootstrap":
                    cause = "the bootstrap needs its locks, which no file holds"
                    raise FileError(path, None, cause)
                # Only the saved count of parameters leaves out those that were locked.
                vars(fit)["parameters"] = saved.parameters
        test = compare(*fits, method=method, count=options["draws"], seed=options["seed"])
    click.echo(json.dumps(asdict(test)) if options["as_json"] else test.summary())
