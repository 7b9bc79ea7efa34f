"""`trellium eval`"""

import json
from pathlib import Path

import click

from trellium.cli.corpora import counted, tagged_format_option
from trellium.cli.options import encoding_option, json_option
from trellium.files import check_output, display_name
from trellium.formats.passage import COLUMNS
from trellium.reports.evaluation_page import write_page
from trellium.reports.evaluation_text import describe_evaluation
from trellium.tagging.alignment import align
from trellium.tagging.corpus import tagged_passages
from trellium.tagging.evaluation import Evaluation
from trellium.tagging.tagger import Tagger


@click.command("eval")
@click.argument("gold")
@click.argument("predicted", required=False)
@click.option(
    "-m",
    "--model",
    "model_path",
    metavar="MODEL",
    help="A tagger to run. Beside PREDICTED, it only says which words were seen in training.",
)
@json_option
@click.option("--report", metavar="PAGE.html", help="Write a page for exploring the mistakes.")
@click.option(
    "--column",
    type=click.Choice(COLUMNS),
    help="Which of CoNLL-U's tags to compare.  [default: the tagger's, or upos]",
)
@tagged_format_option
@encoding_option
def command(
    gold: str,
    predicted: str | None,
    model_path: str | None,
    as_json: bool,
    report: str | None,
    column: str | None,
    format: str | None,
    encoding: str,
) -> None:
    """Measure the tags in PREDICTED, or those that a tagger gives, against GOLD.

    \b
    Examples:
      trellium eval gold.tt tagged.tt
      trellium eval test.conllu -m my.model --report mistakes.html
    """
    if not (predicted or model_path):
        raise click.UsageError("Give a file of PREDICTED tags, or a tagger with -m.")
    if gold == predicted == "-":
        raise click.UsageError("Only one of GOLD and PREDICTED can be standard input.")
    if report:
        check_output(report, gold, predicted, model_path)
    tagger = Tagger.load(model_path) if model_path else None
    column = column or (tagger.options.column if tagger else "upos")
    passages = counted(tagged_passages(gold, format, column, encoding), "Evaluating")
    if predicted:
        evaluation = Evaluation(examples=bool(report))
        theirs = tagged_passages(predicted, format, column, encoding)
        for passage, tags in align(passages, theirs, display_name(predicted)):
            evaluation.add(passage, tags, tagger.unseen(passage.words) if tagger else None)
    elif tagger:
        evaluation = tagger.evaluate_passages(passages, examples=bool(report))
    if report:
        # Names without their folders, since the page may be passed on.
        names = (Path(display_name(path)).name for path in (predicted or str(model_path), gold))
        title = " against ".join(names)
        write_page(report, evaluation, title)
    as_text = json.dumps(evaluation.as_dict()) if as_json else describe_evaluation(evaluation)
    click.echo(as_text)
