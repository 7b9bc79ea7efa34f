"""`trellium eval`"""

import json
from dataclasses import replace
from pathlib import Path

import click

from trellium.cli.options import encoding_option, json_option
from trellium.cli.tagging_options import counted, tag_field_option, tagged_format_option
from trellium.files import check_extension, check_output, display_name
from trellium.model.pair import model_files
from trellium.reports.evaluation import (
    describe_evaluation,
    describe_raw,
    raw_scores_as_dict,
    write_page,
)
from trellium.tagging.evaluation import Evaluation, align
from trellium.tagging.experiments import cross_validate
from trellium.tagging.formats.corpus import CorpusReader
from trellium.tagging.formats.sentences import COLUMNS, main_column
from trellium.tagging.pipeline import ENGLISH, Pipeline
from trellium.tagging.raw_evaluation import evaluate_raw
from trellium.tagging.tag_model import TaggerOptions


@click.command("eval")
@click.argument("gold")
@click.argument("predicted", required=False)
@click.option(
    "-m",
    "--model",
    "model_path",
    metavar="MODEL",
    help="A tagger to run. Beside PREDICTED, it only says which words were seen in training.  "
    "[default: the bundled English one]",
)
@click.option(
    "--raw", is_flag=True, help="Start from the text of GOLD, a treebank, and score the split too."
)
@click.option(
    "--folds",
    type=click.IntRange(2, 1000),
    metavar="N",
    help="Cross-validate on GOLD, with MODEL's options if given, and list the disputed gold tags.",
)
@json_option
@click.option("--report", metavar="PAGE.html", help="Write a page for exploring the mistakes.")
@click.option(
    "--column",
    type=click.Choice(COLUMNS),
    help="Which of CoNLL-U's tags to compare.  [default: the tagger's, or upos]",
)
@tag_field_option
@tagged_format_option
@encoding_option
def command(
    gold: str,
    predicted: str | None,
    model_path: str | None,
    raw: bool,
    folds: int | None,
    as_json: bool,
    report: str | None,
    column: str | None,
    tag_field: int | None,
    format: str | None,
    encoding: str,
) -> None:
    """Measure the tags in PREDICTED, or those that a tagger gives, against GOLD.

    \b
    Examples:
      trellium eval gold.tt tagged.tt
      trellium eval test.conllu -m my.model --report mistakes.html
      trellium eval test.conllu -m my.model --raw
      trellium eval corpus.tt --folds 10
    """
    if gold == predicted == "-":
        raise click.UsageError("Only one of GOLD and PREDICTED can be standard input.")
    if raw and (predicted or report or folds):
        raise click.UsageError("--raw takes GOLD and a tagger: no PREDICTED, --report or --folds.")
    if folds and predicted:
        raise click.UsageError("--folds trains and tags on GOLD alone, without PREDICTED.")
    if column == "all" and not raw:
        raise click.UsageError("Compare one --column at a time, or all of them with --raw.")
    if report:
        check_output(report, gold, predicted, *model_files(model_path))
        check_extension(report, "a web page", ".html")
    needs_tagger = model_path or not (predicted or folds)
    pipeline = Pipeline.load(model_path, lazily=True) if needs_tagger else None
    if pipeline and raw:
        pipeline = pipeline.for_column(column or ("all" if pipeline.morphology else None))
        reader = CorpusReader(format, pipeline.options.column, encoding)
        scores = evaluate_raw(pipeline, counted(reader.treebank(gold), "Evaluating"))
        click.echo(json.dumps(raw_scores_as_dict(scores)) if as_json else describe_raw(scores))
        return

    if pipeline and pipeline.morphology:
        pipeline = pipeline.for_column(column)
    column = column or main_column(pipeline.options.column if pipeline else "upos")
    reader = CorpusReader(format, column, encoding, tag_field)
    batches = counted(reader.tagged(gold), "Evaluating")
    evaluation = Evaluation(bool(report))
    if folds:
        options = pipeline.options if pipeline else TaggerOptions.complete()
        cross_validate(batches, replace(options, column=column), folds, evaluation)
    elif predicted:
        given = reader.tagged(predicted)
        for batch, tags in align(batches, given, column, display_name(predicted)):
            unseen = None
            if pipeline:
                unseen = pipeline.model.words.look_up(batch.words).unseen_positions
            evaluation.add(batch, column, tags, unseen)
    elif pipeline:
        evaluation.add_tagged(batches, column, pipeline)
    if report:
        # Names without their folders, since the page may be passed on.
        tagger_name = Path(display_name(predicted or model_path or ENGLISH)).name
        gold_name = Path(display_name(gold)).name
        title = f"{gold_name} in {folds} folds" if folds else f"{tagger_name} against {gold_name}"
        write_page(report, evaluation, title)
    as_text = json.dumps(evaluation.as_dict()) if as_json else describe_evaluation(evaluation)
    click.echo(as_text)
